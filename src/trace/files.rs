//! The files that a trace names. None of them may lie outside its directory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::TraceError;

/// A directory, and files that exist only in memory because the trace was put together from something else.
#[derive(Debug)]
pub struct Files {
    directory: PathBuf,
    made: FxHashMap<String, Vec<u8>>,
}

impl Files {
    pub fn new(directory: &Path) -> Result<Self, TraceError> {
        let directory = if directory.as_os_str().is_empty() { Path::new(".") } else { directory };
        let directory = directory.canonicalize().map_err(|error| TraceError::file(directory.display(), error))?;
        Ok(Self { directory, made: FxHashMap::default() })
    }

    pub fn add(&mut self, name: impl Into<String>, bytes: Vec<u8>) {
        self.made.insert(name.into(), bytes);
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn file(self: &Arc<Self>, name: &str) -> DataFile {
        DataFile { files: self.clone(), name: name.into() }
    }

    fn open(&self, name: &str) -> io::Result<File> {
        let path = self.directory.join(name).canonicalize()?;
        if !path.starts_with(&self.directory) {
            return Err(io::Error::other("it lies outside the trace's directory"));
        }
        if !path.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        File::open(path)
    }
}

/// One file of a trace, not yet read. It is decompressed if its name ends in `.zst`.
#[derive(Clone, Debug)]
pub struct DataFile {
    files: Arc<Files>,
    name: Arc<str>,
}

impl DataFile {
    pub fn name(&self) -> &str {
        &self.name
    }

    fn is_compressed(&self) -> bool {
        self.name.ends_with(".zst")
    }

    fn error(&self, cause: io::Error) -> TraceError {
        TraceError::file(&self.name, cause)
    }

    fn reader(&self) -> io::Result<Box<dyn Read + '_>> {
        let stored: Box<dyn Read> = match self.files.made.get(&*self.name) {
            Some(bytes) => Box::new(Cursor::new(bytes)),
            None => Box::new(self.files.open(&self.name)?),
        };
        Ok(if self.is_compressed() { Box::new(zstd::Decoder::new(stored)?) } else { stored })
    }

    /// The file itself, if its bytes on disk are its contents, so that it can be mapped.
    pub fn plain(&self) -> Option<File> {
        let is_plain = !self.is_compressed() && !self.files.made.contains_key(&*self.name);
        is_plain.then(|| self.files.open(&self.name).ok()).flatten()
    }

    /// How many bytes it holds, if that is known without reading it all. Of several zstd frames, it counts the first.
    pub fn size(&self) -> Option<u64> {
        if !self.is_compressed() {
            return Some(self.plain()?.metadata().ok()?.len());
        }
        let mut header = Vec::new();
        self.files.open(&self.name).ok()?.take(32).read_to_end(&mut header).ok()?;
        zstd::zstd_safe::get_frame_content_size(&header).ok()?
    }

    /// How many bytes it holds, for which it may have to be read.
    pub fn measure(&self) -> Result<u64, TraceError> {
        let length = match self.plain() {
            Some(file) => file.metadata().map(|metadata| metadata.len()),
            None => self.reader().and_then(|mut reader| io::copy(&mut reader, &mut io::sink())),
        };
        length.map_err(|cause| self.error(cause))
    }

    /// Fails if the file cannot be opened.
    pub fn check(&self) -> Result<(), TraceError> {
        self.reader().map(drop).map_err(|cause| self.error(cause))
    }

    /// Reads the whole file into the start of `room`, and returns its length. It is an error if it does not fit.
    pub fn read_into(&self, room: &mut [u8]) -> Result<usize, TraceError> {
        let mut read = || {
            // zstd uses all the room it is given as scratch, so it must not see the bytes after its own.
            let (mut reader, mut filled) = (BufReader::with_capacity(1 << 17, self.reader()?), 0);
            while let piece @ [_, ..] = reader.fill_buf()? {
                let (length, fit) = (piece.len(), room.len());
                let too_long =
                    || io::Error::other(format!("it holds more than the {fit} bytes that fit where it goes"));
                room.get_mut(filled..filled + length).ok_or_else(too_long)?.copy_from_slice(piece);
                filled += length;
                reader.consume(length);
            }
            Ok(filled)
        };
        read().map_err(|cause| self.error(cause))
    }

    /// Reads as much of the file as fits into the start of `room`.
    pub fn read_start(&self, mut room: &mut [u8]) -> Result<(), TraceError> {
        let fit = room.len() as u64;
        self.reader()
            .and_then(|reader| io::copy(&mut reader.take(fit), &mut room))
            .map(drop)
            .map_err(|cause| self.error(cause))
    }

    pub fn text(&self) -> Result<String, TraceError> {
        const MAX_TEXT: u64 = 1 << 31;
        let mut bytes = Vec::new();
        let length = self.reader().and_then(|reader| reader.take(MAX_TEXT).read_to_end(&mut bytes));
        match length.map_err(|cause| self.error(cause))? as u64 {
            MAX_TEXT => Err(TraceError::file(&self.name, "it holds 2 GiB of text or more")),
            _ => Ok(text_of(bytes)),
        }
    }
}

pub(super) fn text_of(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
