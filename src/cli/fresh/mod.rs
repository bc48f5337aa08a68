//! Traces that are made on the spot: the options and the outcome that all commands which run a program share.

mod checked;
mod command;
mod early;
mod source;

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use regex::Regex;

pub use self::checked::{CheckedProgram, Program};
pub use self::command::is_source;
pub use self::source::Source;
#[cfg(target_os = "linux")]
use super::record::record;
use super::run::BackendName;
use super::{Result, console};
use crate::card::Card;

/// A kernel that keeps a GPU busy for longer would take the interpreter an hour, or is waiting for another.
const USUAL_LAUNCH_WAIT: Duration = Duration::from_secs(2);

pub fn has_gpu() -> bool {
    // The driver's device, or its library under WSL.
    let has_driver = ["/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"].iter().any(|path| Path::new(path).exists());
    let is_hidden = std::env::var_os("CUDA_VISIBLE_DEVICES").is_some_and(|list| list.is_empty() || list == "-1");
    has_driver && !is_hidden
}

/// The options of every command that runs a program.
#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Running {
    /// What runs the program's kernels [default: gpu if there is one]
    #[arg(long, value_enum)]
    backend: Option<BackendName>,
    /// End the program once this many launches are saved
    #[arg(long, value_name = "N")]
    stop_after: Option<NonZeroUsize>,
    /// Without a GPU, how many devices the program sees [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..=16))]
    devices: Option<i32>,
}

impl Running {
    fn is_given(&self) -> bool {
        self.backend.is_some() || self.stop_after.is_some() || self.devices.is_some()
    }

    /// `card` is that of `--arch`. Only the interpreter can imitate one, so it then runs the program.
    pub fn recording<'a>(&self, out: &'a Path, purpose: Purpose, card: Option<Card>) -> Recording<'a> {
        let backend =
            self.backend.unwrap_or(if card.is_none() && has_gpu() { BackendName::Gpu } else { BackendName::Cpu });
        Recording {
            card,
            stop_after: self.stop_after.map(NonZeroUsize::get),
            devices: self.devices,
            ..Recording::new(out, backend, purpose)
        }
    }
}

/// What a program is recorded for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "nothing is recorded there"))]
    Keep,
    Debug,
    /// In the interpreter the program then goes on past bad accesses, so that its later launches are checked too.
    Check,
    /// The program is a test runner, which records and checks each test itself.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "nothing is recorded there"))]
    ServeTests,
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "nothing is recorded there"))]
pub struct Recording<'a> {
    pub out: &'a Path,
    pub backend: BackendName,
    pub purpose: Purpose,
    pub kernels: Option<Regex>,
    pub launches: RangeInclusive<usize>,
    /// How many launches are saved before the program is killed.
    pub stop_after: Option<usize>,
    /// How many the interpreter stands in for.
    pub devices: Option<i32>,
    /// The card that it imitates, if not one that fits the program's PTX.
    pub card: Option<Card>,
    /// Whether the trace should have what only the debugger needs.
    pub is_for_debugger: bool,
    pub launch_wait: Duration,
    /// The bytes that launches without PTX may take, if not the usual amount.
    pub no_ptx_limit: Option<u64>,
    pub saves_marked_only: bool,
    pub saves_sources: bool,
    pub replaces: bool,
    /// Where messages go in place of standard error.
    pub log: Option<&'a File>,
    /// Ends the program when it is set.
    pub interrupt: Option<&'a AtomicBool>,
}

impl<'a> Recording<'a> {
    /// Of every launch, with its sources.
    pub fn new(out: &'a Path, backend: BackendName, purpose: Purpose) -> Self {
        Self {
            out,
            backend,
            purpose,
            kernels: None,
            launches: 0..=usize::MAX,
            stop_after: None,
            devices: None,
            card: None,
            is_for_debugger: matches!(purpose, Purpose::Keep | Purpose::Debug),
            launch_wait: USUAL_LAUNCH_WAIT,
            no_ptx_limit: None,
            saves_marked_only: false,
            saves_sources: true,
            replaces: false,
            log: None,
            interrupt: None,
        }
    }

    pub fn say(&self, message: impl Display) {
        match self.log {
            Some(mut log) => drop(writeln!(log, "wys: {message}")),
            None => console::warn(format_args!("wys: {message}")),
        }
    }

    /// Records a program, for this command to open. It fails if that gives no launch.
    fn record_launches(&self, program: &mut Command) -> Result<Recorded> {
        let recorded = record(self, program)?;
        if recorded.must_exit {
            return Err("a signal ended the program and this command".into());
        }
        if recorded.launches == 0 && !(recorded.has_refusals && self.purpose == Purpose::Check) {
            return Err("there is no launch to look at".into());
        }
        if recorded.status != 0 && !recorded.was_stopped {
            self.say(format_args!("the program ended with status {}", recorded.status));
        }
        Ok(recorded)
    }
}

pub struct Recorded {
    /// The program's exit status.
    pub status: i32,
    pub launches: usize,
    /// Whether CUDA refused a call, which the trace has even if it has no launch.
    pub has_refusals: bool,
    /// Whether wys served and saved all that the program did.
    pub is_whole: bool,
    /// Whether the user ended the program early.
    pub was_stopped: bool,
    /// Whether that was by a signal which is meant for wys too, such as SIGTERM.
    pub must_exit: bool,
}

#[cfg(not(target_os = "linux"))]
fn record(_: &Recording, _: &mut Command) -> Result<Recorded> {
    Err("recording a program needs Linux".into())
}
