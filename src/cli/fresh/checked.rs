//! Recording a program for `wys check`.

use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use regex::Regex;

use super::command::{NvccFlags, command_for};
use super::{Purpose, Recording, Running, early};
use crate::card::Card;
use crate::checks::CheckOptions;
use crate::cli::Result;
use crate::cli::limits::{self, TemporaryDirectory};

/// The least and the most time for checking the launches of a program that was stopped.
const OVERTIME: RangeInclusive<Duration> = Duration::from_secs(2)..=Duration::from_secs(10);

/// The trace of a program that has just run.
pub struct Fresh {
    /// The program's exit status.
    pub status: i32,
    path: PathBuf,
    temporary: TemporaryDirectory,
}

impl Fresh {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Has a temporary trace outlast this command.
    pub fn keep(&mut self) {
        if self.path == self.temporary.path() {
            self.temporary.keep();
        }
    }
}

/// What `wys check` runs.
pub enum Program<'a> {
    Executable(&'a OsStr),
    /// A `.cu` file or a Python script.
    Source(&'a Path),
}

/// How `wys check` runs a program.
#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "For a program, or a .cu or .py file")]
pub struct CheckedProgram {
    #[command(flatten)]
    nvcc: NvccFlags,
    #[command(flatten)]
    running: Running,
    /// Save and check only the kernels whose names match
    #[arg(long, value_name = "REGEX")]
    kernel: Option<Regex>,
    /// Keep the program's trace in this new directory [default: a temporary one, kept only if something is found]
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
}

impl CheckedProgram {
    pub fn is_given(&self) -> bool {
        self.nvcc.is_given() || self.running.is_given() || self.kernel.is_some() || self.save.is_some()
    }

    /// Records a program, which is then to be checked with these options. If `reserves_output`, what the program prints
    /// goes to standard error.
    pub fn record(
        &self,
        program: Program,
        arguments: &[OsString],
        reserves_output: bool,
        options: &CheckOptions,
        card: Option<Card>,
    ) -> Result<Fresh> {
        let temporary = TemporaryDirectory::new()?;
        let path = self.save.as_deref().unwrap_or(temporary.path()).to_owned();
        let usual = self.running.recording(&path, Purpose::Check, card);
        // The launches before the first to check are saved too, so that all keep their numbers.
        let (first, last) = options.launches.clone().unwrap_or(usual.launches).into_inner();
        let recording = Recording {
            kernels: self.kernel.clone(),
            launches: 0..=last,
            stop_after: usual.stop_after.map(|count| count.saturating_add(first)),
            is_for_debugger: self.save.is_some(),
            ..usual
        };
        let build = TemporaryDirectory::new()?;
        let mut command = match program {
            Program::Executable(name) => self.nvcc.refuse().map(|()| Command::new(name))?,
            Program::Source(source) => command_for(source, &self.nvcc, build.path(), &recording)?,
        };
        command.args(arguments);
        if reserves_output {
            command.stdout(std::io::stderr());
        }
        let started = Instant::now();
        let recorded = early::report_during(&path, options, || recording.record_launches(&mut command))?;
        // The user wants the findings and a prompt end, and the last launch may be one that never ends.
        if recorded.was_stopped {
            limits::set_time_limit(started.elapsed().clamp(*OVERTIME.start(), *OVERTIME.end()));
        }
        Ok(Fresh { status: recorded.status, path, temporary })
    }
}
