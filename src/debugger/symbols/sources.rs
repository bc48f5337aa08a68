//! Source files, read when they are first shown.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::machine::Program;
use crate::trace::{ModuleId, Trace, TraceError};

/// The lines of a file.
pub type Source = Arc<[String]>;

type KernelName = (ModuleId, String);

pub struct Sources {
    trace: Arc<Trace>,
    files: Mutex<FxHashMap<String, Result<Source, TraceError>>>,
    param_names: Mutex<FxHashMap<KernelName, Arc<[String]>>>,
}

impl Sources {
    pub fn new(trace: Arc<Trace>) -> Self {
        Self { trace, files: Mutex::default(), param_names: Mutex::default() }
    }

    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// The file that `.file` calls `path`, or why it cannot be shown.
    pub fn get(&self, path: &str) -> Result<Source, TraceError> {
        let read = || Ok(self.trace.source(path)?.lines().map(String::from).collect());
        self.files.lock().expect("no thread panics").entry(path.into()).or_insert_with(read).clone()
    }

    /// What the source calls the first params of a launch. It is empty if that is not known.
    pub fn param_names(&self, number: usize) -> Arc<[String]> {
        let launch = &self.trace.launches[number];
        let read = || self.trace.param_names(number).unwrap_or_default().into();
        let mut known = self.param_names.lock().expect("no thread panics");
        known.entry((launch.module, launch.kernel.clone())).or_insert_with(read).clone()
    }

    /// The name of the Python function that a line is in. Triton's functions do not nest.
    pub fn python_function(&self, path: &str, line: u32) -> Option<String> {
        let lines = self.get(path).ok()?;
        let heading =
            lines.get(..line as usize)?.iter().rev().find_map(|line| line.trim_start().strip_prefix("def "))?;
        Some(heading.split('(').next()?.trim().into())
    }

    /// Whether the program's `.file` of this number can be shown.
    pub fn has_file(&self, program: &Program, number: u32) -> bool {
        program.module.files().get(&number).is_some_and(|path| self.get(path).is_ok())
    }
}
