//! Source files, read when they are first shown.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::trace::Trace;

pub type Source = Arc<[String]>;

pub struct Sources {
    trace: Arc<Trace>,
    files: Mutex<FxHashMap<String, Result<Source, String>>>,
}

impl Sources {
    pub(super) fn new(trace: Arc<Trace>) -> Self {
        Self { trace, files: Mutex::default() }
    }

    /// The lines of the file that `.file` calls `path`, or why they cannot be had.
    pub fn get(&self, path: &str) -> Result<Source, String> {
        let read = || {
            let text = self.trace.source(path).map_err(|error| error.to_string())?;
            Ok(text.lines().map(String::from).collect())
        };
        self.files.lock().expect("no thread panics").entry(path.into()).or_insert_with(read).clone()
    }

    pub fn line(&self, path: &str, line: u32) -> Option<String> {
        self.get(path).ok()?.get(line.checked_sub(1)? as usize).cloned()
    }
}
