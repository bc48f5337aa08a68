//! Writing a trace directory that is valid at every moment.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::{FxHashMap, FxHashSet};
use tempfile::NamedTempFile;
use twox_hash::XxHash3_128;
use zstd::bulk::Compressor;

use super::destination::{Destination, FOLDERS, INDEX};
use super::names::Names;
use crate::trace::document::{Document, LaunchEntry, VERSION};
use crate::trace::{Loss, LossKind};

/// Fast, since the program waits.
const COMPRESSION_LEVEL: i32 = 1;
/// A trace has this loss from its first byte until it is finished, since a full disk would not take it later.
const UNFINISHED: &str = "the recording did not finish: wys was killed or is still running, or the disk was full";

pub struct Writer {
    directory: PathBuf,
    /// The document without its launches. What is added to it is written with the next launch.
    pub header: Document,
    /// `trace.yaml`, from the first launch on.
    index: Option<Index>,
    /// The hashes of the data files.
    data: Mutex<FxHashSet<u128>>,
    /// The names of the text files, by their hashes.
    texts: FxHashMap<u128, String>,
    /// The names given out in each folder.
    names: FxHashMap<&'static str, Names>,
    reserved_names: BTreeSet<PathBuf>,
    /// Bytes in all files but the index.
    stored: AtomicU64,
}

struct Index {
    file: File,
    header_length: u64,
    /// [`Writer::header_entries`] when the header was written.
    header_entries: usize,
    /// Bytes of all launches but the last, which may still be rewritten.
    settled_length: u64,
    last_launch: String,
    /// After a failed write, later launches could name buffers that the file lacks.
    has_failed: bool,
}

impl Writer {
    /// Nothing is written before the first launch.
    pub fn new(destination: &Destination) -> Self {
        let losses = vec![Loss::new(LossKind::Unfinished, UNFINISHED)];
        Self {
            directory: destination.path().into(),
            header: Document { version: VERSION, streamed: true, losses, ..Document::default() },
            index: None,
            data: Mutex::default(),
            texts: FxHashMap::default(),
            names: FxHashMap::default(),
            reserved_names: destination.foreign_files(),
            stored: AtomicU64::new(0),
        }
    }

    /// Bytes written so far.
    pub fn size(&self) -> u64 {
        let launches = self.index.as_ref().map_or(0, |index| index.settled_length + index.last_launch.len() as u64);
        self.stored.load(Relaxed) + launches
    }

    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let path = self.directory.join(name);
        fs::write(&path, bytes).inspect_err(|_| drop(fs::remove_file(&path)))?;
        self.stored.fetch_add(bytes.len() as u64, Relaxed);
        Ok(())
    }

    /// The name of a data file that holds `bytes`.
    pub fn store(&self, bytes: &[u8]) -> io::Result<String> {
        let hash = XxHash3_128::oneshot(bytes);
        let is_compressed = is_worth_compressing(bytes);
        let name = format!("data/{hash:032x}.{}", if is_compressed { "zst" } else { "bin" });
        let write = || if is_compressed { self.write(&name, &compress(bytes)?) } else { self.write(&name, bytes) };
        let known = || self.data.lock().expect("no thread panics");
        let is_new = known().insert(hash);
        if is_new && let Err(error) = write() {
            known().remove(&hash);
            return Err(error);
        }
        Ok(name)
    }

    /// The name of a file in `folder` that holds `bytes`, as like `wanted` as it can be.
    pub fn store_text(&mut self, folder: &'static str, wanted: &Path, bytes: &[u8]) -> io::Result<String> {
        let hash = XxHash3_128::oneshot(bytes);
        if let Some(name) = self.texts.get(&hash) {
            return Ok(name.clone());
        }
        let name = self.unused_name(folder, wanted);
        self.write(&name, bytes)?;
        self.texts.insert(hash, name.clone());
        Ok(name)
    }

    fn unused_name(&mut self, folder: &'static str, wanted: &Path) -> String {
        let stem = wanted.with_extension("");
        // A reader would try to decompress a `.zst`.
        let extension = wanted.extension().filter(|&extension| extension != "zst").unwrap_or("txt".as_ref());
        let names = self.names.entry(folder).or_default();
        loop {
            let name = format!("{folder}/{}.{}", names.like(&stem.to_string_lossy()), extension.display());
            if !self.reserved_names.contains(Path::new(&name)) {
                return name;
            }
        }
    }

    /// Makes the directory a trace if it is not one yet, and names a new file in it as the host log.
    pub fn create_host_log(&mut self) -> io::Result<File> {
        if self.index.is_none() {
            self.start_launch()?;
        }
        let name = self.unused_name("data", "host.jsonl".as_ref());
        let file = File::create(self.directory.join(&name))?;
        self.header.host = Some(name);
        self.rewrite_index().map(|()| file)
    }

    /// The header only grows, so this changes whenever the header does.
    fn header_entries(&self) -> usize {
        let Document { device, sources, source_hashes, notes, .. } = &self.header;
        usize::from(device.is_some()) + sources.len() + source_hashes.len() + notes.len()
    }

    /// Rewrites `trace.yaml` if its header has changed.
    pub fn write_header(&mut self) -> io::Result<()> {
        match &self.index {
            Some(index) if index.header_entries != self.header_entries() => self.rewrite_index(),
            _ => Ok(()),
        }
    }

    /// Replaces `trace.yaml` in one step by a copy with the current header.
    fn rewrite_index(&mut self) -> io::Result<()> {
        let header = serde_yaml::to_string(&self.header).map_err(io::Error::other)?;
        // The launches follow, in place of an empty list.
        let header = format!("{}\n", header.trim_end().trim_end_matches(" []"));
        let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        let mut draft: NamedTempFile = tempfile::Builder::new().prefix(INDEX).make_in(&self.directory, create)?;
        draft.as_file_mut().write_all(header.as_bytes())?;
        if let Some(old) = &mut self.index {
            old.file.seek(SeekFrom::Start(old.header_length))?;
            io::copy(&mut old.file, draft.as_file_mut())?;
        }
        let file = draft.persist(self.directory.join(INDEX))?;
        let header_length = header.len() as u64;
        let header_entries = self.header_entries();
        self.index = Some(match self.index.take() {
            Some(old) => Index { file, header_length, header_entries, ..old },
            None => {
                let last_launch = String::new();
                Index { file, header_length, header_entries, settled_length: 0, last_launch, has_failed: false }
            }
        });
        Ok(())
    }

    /// Leaves the last launch as it is written. The next [`Self::write_launch`] adds one after it.
    pub fn start_launch(&mut self) -> io::Result<()> {
        match &mut self.index {
            Some(Index { has_failed: true, .. }) => Err(io::Error::other("an earlier launch could not be written")),
            Some(index) => {
                index.settled_length += std::mem::take(&mut index.last_launch).len() as u64;
                Ok(())
            }
            None => {
                for folder in FOLDERS {
                    fs::create_dir_all(self.directory.join(folder))?;
                }
                self.rewrite_index()
            }
        }
    }

    /// Writes the launch that was started last, over its earlier and shorter text if it has one.
    pub fn write_launch(&mut self, launch: &LaunchEntry) -> io::Result<()> {
        self.write_last(std::slice::from_ref(launch))
    }

    /// Replaces the last launches, which are as `written`, by versions that say more.
    pub fn rewrite_launches(&mut self, written: &[LaunchEntry], longer: &[LaunchEntry]) -> io::Result<()> {
        let Some(index) = self.index.as_mut().filter(|index| !index.has_failed && !written.is_empty()) else {
            return Ok(());
        };
        let text = serde_yaml::to_string(written).map_err(io::Error::other)?;
        index.settled_length = index.settled_length + index.last_launch.len() as u64 - text.len() as u64;
        index.last_launch = text;
        self.write_last(longer)
    }

    fn write_last(&mut self, launches: &[LaunchEntry]) -> io::Result<()> {
        let header_written = self.write_header();
        let index = self.index.as_mut().ok_or(io::ErrorKind::NotFound)?;
        let list_items = serde_yaml::to_string(launches).map_err(io::Error::other);
        let written = header_written.and(list_items).and_then(|text| index.replace_last_launch(text));
        index.has_failed = written.is_err();
        written
    }

    /// Gives the trace its true losses, in place of the one that says that it is unfinished.
    pub fn finish(&mut self, losses: Vec<Loss>) -> io::Result<()> {
        self.header.losses = losses;
        if self.index.is_some() { self.rewrite_index() } else { Ok(()) }
    }
}

impl Index {
    /// If the new text does not fit on the disk, the old text is put back, since half a launch could be misread.
    fn replace_last_launch(&mut self, text: String) -> io::Result<()> {
        let start = self.header_length + self.settled_length;
        let write = |mut file: &File, text: &str| {
            file.seek(SeekFrom::Start(start))?;
            file.write_all(text.as_bytes())
        };
        if let Err(error) = write(&self.file, &text) {
            self.file.set_len(start + self.last_launch.len() as u64)?;
            write(&self.file, &self.last_launch)?;
            return Err(error);
        }
        self.last_launch = text;
        Ok(())
    }
}

/// A tensor of floats hardly shrinks, and compressing it takes longer than its kernel ran. Samples tell that in advance.
fn is_worth_compressing(bytes: &[u8]) -> bool {
    const SAMPLES: usize = 16;
    const SAMPLE: usize = 512;
    if bytes.len() < 16 * SAMPLES * SAMPLE {
        return true;
    }
    let samples = Vec::from_iter(bytes.chunks_exact(bytes.len() / SAMPLES).map(|part| &part[..SAMPLE])).concat();
    compress(&samples).is_ok_and(|compressed| compressed.len() < samples.len() * 3 / 4)
}

fn compress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        /// Making one takes longer than compressing a small buffer does.
        static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    }
    COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.set_compression_level(COMPRESSION_LEVEL)?;
        compressor.compress(bytes)
    })
}
