//! Writing a trace directory that is valid at every moment.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use serde_yaml::Value;
use xxhash_rust::xxh3::xxh3_128;
use zstd::bulk::Compressor;

use super::ledger::Names;
use crate::trace::document::{Document, Launch, VERSION};

const FOLDERS: [&str; 3] = ["data", "modules", "sources"];
/// Fast, since the program waits.
const COMPRESSION_LEVEL: i32 = 1;

pub struct Writer {
    directory: PathBuf,
    /// Without its launches. It only grows, and what is added is written with the next launch.
    pub header: Document,
    header_entries: usize,
    /// `trace.yaml` from the first launch on, and the header that it has.
    file: Option<(File, String)>,
    is_open: bool,
    /// Bytes of the launches that are finished, and of the one that is not.
    lengths: [u64; 2],
    data: Mutex<FxHashSet<u128>>,
    texts: FxHashMap<u128, String>,
    /// By folder.
    names: FxHashMap<&'static str, Names>,
    size: AtomicU64,
}

impl Writer {
    /// Checks that a trace may go in `directory`. Nothing there changes before the first launch.
    pub fn new(directory: &Path, replace: bool) -> io::Result<Self> {
        let refuse = |cause: &str| io::Error::other(format!("{} {cause}", directory.display()));
        let is_empty = directory.read_dir().map_or(!directory.exists(), |mut entries| entries.next().is_none());
        match (directory.join("trace.yaml").exists(), replace) {
            (true, false) => return Err(refuse("already holds a trace; `--force` replaces it")),
            (false, _) if !is_empty => return Err(refuse("exists, and is neither an empty directory nor a trace")),
            _ => {}
        }
        fs::create_dir_all(directory).map_err(|error| refuse(&format!("cannot be made: {error}")))?;
        let header = Document { version: VERSION, streamed: true, ..Document::default() };
        let (file, is_open, lengths, data, texts, names, size) = Default::default();
        Ok(Self {
            directory: directory.into(),
            header,
            header_entries: 0,
            file,
            is_open,
            lengths,
            data,
            texts,
            names,
            size,
        })
    }

    /// Clears out the trace that is being replaced.
    pub fn open(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.is_open, true) {
            for folder in FOLDERS.map(|folder| self.directory.join(folder)) {
                folder.exists().then(|| fs::remove_dir_all(&folder)).transpose()?;
                fs::create_dir(folder)?;
            }
            self.write_header()?;
        }
        Ok(())
    }

    /// Bytes written so far.
    pub fn size(&self) -> u64 {
        self.size.load(Relaxed) + self.lengths[0]
    }

    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.size.fetch_add(bytes.len() as u64, Relaxed);
        fs::write(self.directory.join(name), bytes)
    }

    /// The name of a data file that holds `bytes`.
    pub fn store(&self, bytes: &[u8]) -> io::Result<String> {
        let hash = xxh3_128(bytes);
        let name = format!("data/{hash:032x}.zst");
        if self.data.lock().expect("no thread panics").insert(hash) {
            let written = compress(bytes).and_then(|packed| self.write(&name, &packed));
            written.inspect_err(|_| _ = self.data.lock().expect("no thread panics").remove(&hash))?;
        }
        Ok(name)
    }

    /// The name of a file in `folder` that holds `bytes`, as like `wanted` as it can be.
    pub fn store_text(&mut self, folder: &'static str, wanted: &Path, bytes: &[u8]) -> io::Result<String> {
        let hash = xxh3_128(bytes);
        if !self.texts.contains_key(&hash) {
            let stem = self.names.entry(folder).or_default().fresh(&wanted.with_extension("").to_string_lossy(), false);
            let extension = wanted.extension().filter(|&extension| extension != "zst").unwrap_or("txt".as_ref());
            let name = format!("{folder}/{stem}.{}", extension.display());
            self.write(&name, bytes)?;
            self.texts.insert(hash, name);
        }
        Ok(self.texts[&hash].clone())
    }

    /// Rewrites `trace.yaml` if its header has changed.
    pub fn write_header(&mut self) -> io::Result<()> {
        let entries = usize::from(self.header.device.is_some()) + self.header.sources.len() + self.header.notes.len();
        if !self.is_open || self.file.is_some() && entries == self.header_entries {
            return Ok(());
        }
        let header = serde_yaml::to_string(&self.header).map_err(io::Error::other)?;
        let header = format!("{}\n", header.trim_end().trim_end_matches(" []"));
        let draft = self.directory.join("trace.yaml.new");
        let mut file = File::options().read(true).write(true).create(true).truncate(true).open(&draft)?;
        file.write_all(header.as_bytes())?;
        if let Some((old, old_header)) = &mut self.file {
            old.seek(SeekFrom::Start(old_header.len() as u64))?;
            io::copy(old, &mut file)?;
        }
        fs::rename(draft, self.directory.join("trace.yaml"))?;
        (self.file, self.header_entries) = (Some((file, header)), entries);
        Ok(())
    }

    /// Adds a launch, or rewrites the unfinished one, which only ever grows.
    pub fn write_launch(&mut self, launch: &Launch) -> io::Result<()> {
        self.write_header()?;
        let (text, (file, header)) = (list_item(launch)?, self.file.as_mut().ok_or(io::ErrorKind::NotFound)?);
        file.seek(SeekFrom::Start(header.len() as u64 + self.lengths[0]))?;
        file.write_all(text.as_bytes())?;
        self.lengths[1] = text.len() as u64;
        Ok(())
    }

    /// Leaves the last launch as it is written.
    pub fn close_launch(&mut self) {
        self.lengths[0] += std::mem::take(&mut self.lengths[1]);
    }
}

fn compress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        /// Making one takes longer than packing a small buffer does.
        static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    }
    COMPRESSOR
        .with_borrow_mut(|packer| packer.set_compression_level(COMPRESSION_LEVEL).and_then(|()| packer.compress(bytes)))
}

impl Drop for Writer {
    fn drop(&mut self) {
        // It goes only if it is empty.
        let _ = fs::remove_dir(&self.directory);
    }
}

/// A launch with one line for each field, or for each of a field's buffers, patches or params.
fn list_item(launch: &impl Serialize) -> io::Result<String> {
    let Value::Mapping(fields) = serde_yaml::to_value(launch).map_err(io::Error::other)? else {
        unreachable!("it is a struct")
    };
    let mut text = String::new();
    for (key, value) in &fields {
        text += &format!("{} {}:", if text.is_empty() { "  -" } else { "   " }, key.as_str().unwrap_or_default());
        match value.as_sequence().filter(|items| items.first().is_some_and(Value::is_mapping)) {
            Some(items) => text.extend(items.iter().map(|item| format!("\n      - {}", flow(item)))),
            None => text += &format!(" {}", flow(value)),
        }
        text.push('\n');
    }
    Ok(text)
}

/// A value on one line, which serde_yaml cannot write.
fn flow(value: &Value) -> String {
    let field = |(key, value): (&Value, &Value)| match (key.as_str(), value.as_u64()) {
        (Some("address"), Some(address)) => format!("address: {address:#x}"),
        (key, _) => format!("{}: {}", key.unwrap_or_default(), flow(value)),
    };
    let escaped = |c: char| match c {
        '"' | '\\' | '\n' => c.escape_default().to_string(),
        ' '..='~' => c.to_string(),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    match value {
        Value::Mapping(fields) => format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(", ")),
        Value::Sequence(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::String(text) => format!("\"{}\"", text.chars().map(escaped).collect::<String>()),
        Value::Number(number) => number.to_string(),
        other => other.as_bool().unwrap_or_default().to_string(),
    }
}
