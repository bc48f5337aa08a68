//! Building and recording a `.cu` file, a Python script or a program for the debugger.

use std::ffi::OsString;
use std::fs::File;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use regex::Regex;

use super::command::{NvccFlags, command_for};
use super::{Purpose, Recording, Running};
use crate::card::Card;
use crate::cli::Result;
use crate::cli::limits::TemporaryDirectory;
use crate::cli::run::parse_range;
use crate::trace::read_text;

/// How to build and run a `.cu` file, or to run a `.py` file.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "For a program, or a .cu or .py file")]
pub struct Source {
    #[command(flatten)]
    nvcc: NvccFlags,
    #[command(flatten)]
    running: Running,
    /// Save only these launches, counted from 0: N, A..B (both included), A.. or ..B
    #[arg(long, value_name = "A..B", value_parser = parse_range)]
    launches: Option<RangeInclusive<usize>>,
    /// The program's arguments; or, if no file is named, a program and its arguments
    #[arg(index = 2, last = true, value_name = "ARGUMENT")]
    arguments: Vec<OsString>,
    /// That of `--arch`.
    #[arg(skip)]
    card: Option<Card>,
    /// Each holds one build of the program, and its trace.
    #[arg(skip)]
    directories: Arc<Mutex<Vec<TemporaryDirectory>>>,
}

impl Source {
    pub fn is_given(&self) -> bool {
        self.nvcc.is_given() || !self.arguments.is_empty() || self.launches.is_some() || self.running.is_given()
    }

    pub fn on_card(&self, card: Option<Card>) -> Self {
        Self { card, ..self.clone() }
    }

    pub fn take_first_argument(&mut self) -> Option<OsString> {
        (!self.arguments.is_empty()).then(|| self.arguments.remove(0))
    }

    /// Builds and records a program, and returns where its trace is.
    pub fn trace(&self, source: &Path, save: Option<&Path>, kernels: Option<&str>) -> Result<PathBuf> {
        let directory = TemporaryDirectory::new()?;
        let trace = save.map_or_else(|| directory.path().join("trace"), PathBuf::from);
        let recording = self.recording(&trace, kernels)?;
        let mut program = self.build(source, directory.path(), &recording)?;
        recording.record_launches(&mut program)?;
        self.hold(directory);
        Ok(trace)
    }

    /// As [`Self::trace`], into a new directory, for when the debugger has the terminal. `interrupt` ends the program.
    pub fn trace_again(&self, source: &Path, kernels: Option<&str>, interrupt: &AtomicBool) -> Result<PathBuf> {
        let directory = TemporaryDirectory::new()?;
        let trace = directory.path().join("trace");
        let log_path = directory.path().join("output");
        let log = File::options().append(true).create_new(true).open(&log_path)?;
        let recording = Recording { log: Some(&log), interrupt: Some(interrupt), ..self.recording(&trace, kernels)? };
        let recorded = self.build(source, directory.path(), &recording).and_then(|mut program| {
            program.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
            recording.record_launches(&mut program)
        });
        if let Err(error) = recorded {
            return Err(format!("{error}\n{}", read_text(&log_path)?.trim_end()).into());
        }
        self.hold(directory);
        Ok(trace)
    }

    fn recording<'a>(&self, trace: &'a Path, kernels: Option<&str>) -> Result<Recording<'a>> {
        let kernels = kernels.map(Regex::new).transpose()?;
        let usual = self.running.recording(trace, Purpose::Debug, self.card);
        Ok(Recording { kernels, launches: self.launches.clone().unwrap_or(usual.launches), ..usual })
    }

    /// Keeps a directory for as long as any clone of this lives.
    fn hold(&self, directory: TemporaryDirectory) {
        self.directories.lock().unwrap_or_else(PoisonError::into_inner).push(directory);
    }

    fn build(&self, source: &Path, directory: &Path, recording: &Recording) -> Result<Command> {
        let mut program = command_for(source, &self.nvcc, directory, recording)?;
        program.args(&self.arguments);
        Ok(program)
    }
}
