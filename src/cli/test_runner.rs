//! The process that `pytest --wys` runs under. The plugin checks each test's launches; this checks all the others.

use std::process::Command;

use super::fresh::{Purpose, Recording};
use super::limits::TemporaryDirectory;
use super::record::record;
use super::run::BackendName;
use super::{Exit, Result};
use crate::card::Card;

/// Ends with the runner's status, or with that of `wys check` if the runner's is 0.
pub fn serve(runner: &mut Command, card: Option<Card>, check_options: &str) -> Result {
    let check_options = shlex::split(check_options).ok_or("--wys-check has a quote that is not closed")?;
    let directory = TemporaryDirectory::new()?;
    let recording = Recording { card, ..Recording::new(directory.path(), BackendName::Cpu, Purpose::ServeTests) };
    let recorded = record(&recording, runner)?;

    let mut check_status = 0;
    if recorded.launches > 0 {
        let mut check = Command::new(std::env::current_exe()?);
        let ended = check.arg("check").arg(directory.path()).args(check_options).status()?;
        check_status = ended.code().unwrap_or(Exit::CouldNot as i32);
    }
    if check_status != 0 {
        recording.say(format!("these launches fail the run; their trace is in {}", directory.path().display()));
        directory.keep();
    }
    drop(directory);
    match if recorded.status == 0 { check_status } else { recorded.status } {
        0 => Ok(Exit::Fine),
        status => std::process::exit(status),
    }
}
