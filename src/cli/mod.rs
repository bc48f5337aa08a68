//! The `wys` and `wys-tui` commands.

#[cfg(target_os = "linux")]
mod build;
mod check;
mod console;
mod dap;
mod debug;
mod diff;
mod extract;
mod fresh;
mod info;
mod limits;
mod manual;
mod profile;
#[cfg(target_os = "linux")]
mod progress;
#[cfg(target_os = "linux")]
mod record;
mod run;
mod sarif;
mod session;
mod stepper;
mod streams;
#[cfg(target_os = "linux")]
mod test_runner;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Parser, Subcommand};

use self::limits::{Limited, interrupt_flag};
use crate::machine::Position;
use crate::trace::{Dim3, Overrides, Trace};

/// Runs and debugs recorded CUDA kernel launches, with or without a GPU.
///
/// Exit status: 0 fine; 1 the kernel is at fault; 2 wys could not do the job.
#[derive(Parser)]
#[command(name = "wys", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[expect(clippy::large_enum_variant, reason = "a process has one")]
enum Command {
    /// Run launches, and compare their results with the recorded ones
    Run(Limited<run::Args>),
    /// Find memory errors, races, uninitialised reads and barrier misuse
    Check(Limited<check::Args>),
    /// Debug without a screen, by the commands of the `:` prompt
    Debug(Limited<debug::Args>),
    /// Serve an editor by the Debug Adapter Protocol, on standard input and output
    Dap(dap::Args),
    /// Find the first launch, element and instruction at which two runs differ
    Diff(Limited<diff::Args>),
    /// List a trace's launches and buffers
    Info(Limited<info::Args>),
    /// List or write out the PTX inside an executable, library or fatbin
    Extract(Limited<extract::Args>),
    /// Make a trace by running an unmodified CUDA program
    #[cfg(target_os = "linux")]
    Record(record::Args),
    /// Run a build so that its binaries suit wys: with the shared runtime, PTX and line information
    #[cfg(target_os = "linux")]
    Build(build::Args),
    /// Print the script that completes a command's options in a shell
    Completions(manual::CompletionArgs),
    /// Write the man pages
    Man(manual::ManArgs),
}

/// The exit status. The worst of several is their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Fine = 0,
    KernelAtFault = 1,
    CouldNot = 2,
}

type Result<T = Exit> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub fn main() -> ExitCode {
    finish(resume_build_step().and_then(|()| dispatch(Cli::parse().command)))
}

fn dispatch(command: Command) -> Result {
    match command {
        Command::Run(args) => args.run(run::run),
        Command::Check(args) => args.run(check::run),
        Command::Debug(args) => args.run(debug::run),
        Command::Dap(args) => dap::run(&args),
        Command::Diff(args) => args.run(diff::run),
        Command::Info(args) => args.run(info::run),
        Command::Extract(args) => args.run(extract::run),
        #[cfg(target_os = "linux")]
        Command::Record(args) => record::run(&args),
        #[cfg(target_os = "linux")]
        Command::Build(args) => build::run(&args),
        Command::Completions(args) => manual::completions(&args),
        Command::Man(args) => manual::man(&args),
    }
}

/// The compilers and linkers of a build that wys runs start wys again, to have their arguments adapted.
fn resume_build_step() -> Result<()> {
    #[cfg(target_os = "linux")]
    crate::record::program::resume_build_step()?;
    Ok(())
}

pub fn tui_main() -> ExitCode {
    finish(resume_build_step().and_then(|()| stepper::run(stepper::Args::parse())))
}

fn finish(result: Result) -> ExitCode {
    let exit = result.unwrap_or_else(|error| {
        // Whoever closed the pipe has read all that they want.
        if error.downcast_ref::<std::io::Error>().is_none_or(|error| error.kind() != std::io::ErrorKind::BrokenPipe) {
            console::warn(format_args!("wys: {error}"));
        }
        Exit::CouldNot
    });
    ExitCode::from(exit as u8)
}

fn open_with(path: &Path, overrides: &Overrides) -> Result<Arc<Trace>> {
    refuse_program(path)?;
    Ok(noted(Trace::open_with(path, overrides)?))
}

/// For a path that is given as a trace, and is an executable or a source.
fn refuse_program(path: &Path) -> Result<()> {
    let mut start = [0; 4];
    let is_read = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    let shown = path.display();
    let command = match path.extension().and_then(|extension| extension.to_str()) {
        _ if !is_read => return Ok(()),
        Some("cu") => {
            let way = format!("`wys check {shown}` builds and checks it, and `wys-tui {shown}` steps through it");
            return Err(format!("{shown} is a source, not a trace; {way}").into());
        }
        Some("py") => format!("python3 {shown}"),
        _ if !start.starts_with(b"\x7fELF") && !start.starts_with(b"#!") => return Ok(()),
        _ if path.components().count() == 1 => format!("./{shown}"),
        _ => shown.to_string(),
    };
    let ways = format!("`wys check -- {command}` runs and checks it, and `wys-tui -- {command}` steps through it");
    Err(format!("{shown} is a program, not a trace; {ways}").into())
}

/// Tells the user what there is to know about a trace that has been opened.
fn noted(trace: Trace) -> Arc<Trace> {
    trace.notes.iter().for_each(|note| console::warn(format_args!("note: {note}")));
    Arc::new(trace)
}

/// What opens the debugger on a thread at a position.
fn tui_command_at(trace: &Path, overrides: &Overrides, position: Position, Dim3([x, y, z]): Dim3) -> String {
    format!("{} --at {position} --thread {x},{y},{z}", tui_command(trace, overrides))
}

fn tui_command(trace: &Path, overrides: &Overrides) -> String {
    let words = [trace.display().to_string()].into_iter().chain(overrides.arguments());
    let quoted: Vec<_> = words.map(|word| shlex::try_quote(&word).map_or(word.clone(), String::from)).collect();
    format!("wys-tui {}", quoted.join(" "))
}
