//! `wys record`

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;

use indicatif::{HumanBytes, ProgressBar};
use regex::Regex;

use super::fresh::{BackendChoice, Recorded, Recording};
use super::run::BackendName;
use super::{Exit, Result, console};
use crate::record::cpu::Emulator;
use crate::record::program::{Ended, Harness};
use crate::record::remote::Server;
use crate::record::{Recorder, Summary, Writer};

const INTERPRETED_NOTE: &str = "this trace was recorded without a GPU: its results came from the interpreter";

#[derive(clap::Args)]
pub struct Args {
    /// The directory to write the trace to
    #[arg(short, long, value_name = "TRACE")]
    out: PathBuf,
    #[command(flatten)]
    backend: BackendChoice,
    /// Save only the kernels whose names match
    #[arg(long, value_name = "REGEX")]
    kernel: Option<Regex>,
    /// Save only these of their launches, counted from 0: N, A..B (both included), A.. or ..B
    #[arg(long, value_name = "A..B", value_parser = super::run::parse_range)]
    launches: Option<RangeInclusive<usize>>,
    /// Leave the source files out of the trace
    #[arg(long)]
    no_sources: bool,
    /// Replace the trace that is there
    #[arg(long)]
    force: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// Ends the process with the program's status, unless that is 0.
pub fn run(args: &Args) -> Result {
    let recording = Recording {
        out: &args.out,
        backend: args.backend.chosen(),
        kernels: args.kernel.clone(),
        launches: args.launches.clone(),
        saves_sources: !args.no_sources,
        replaces: args.force,
        is_for_later: true,
    };
    match record(&recording, Command::new(&args.command[0]).args(&args.command[1..]))? {
        Recorded { status: status @ 1.., .. } => std::process::exit(status),
        Recorded { is_whole: true, .. } => Ok(Exit::Fine),
        _ => Ok(Exit::CouldNot),
    }
}

fn say(text: impl std::fmt::Display) {
    console::warn(format_args!("wys: {text}"));
}

/// Runs a program, and tells the user how that went.
pub fn record(recording: &Recording, program: &mut Command) -> Result<Recorded> {
    let (mut writer, harness) = (Writer::new(recording.out, recording.replaces)?, Harness::new()?);
    writer.header.notes.extend((recording.backend == BackendName::Cpu).then(|| INTERPRETED_NOTE.into()));
    let (first, last) = recording.launches.clone().map_or((0, usize::MAX), RangeInclusive::into_inner);
    let spinner = ProgressBar::new_spinner();
    let shown = spinner.clone();
    let server = Server {
        recorder: Recorder::new(writer, Some(harness.compiled()), recording.saves_sources).into(),
        kernels: recording.kernels.clone(),
        launches: first as u64..(last as u64).saturating_add(1),
        progress: Box::new(move |summary| shown.set_message(format!("wys: {}", amount(summary)))),
    };
    let warn = |text: &str| spinner.suspend(|| say(text));
    let emulator = Emulator::new(&server, &warn);
    let ended = match recording.backend {
        BackendName::Gpu => harness.hook(program).and_then(|()| harness.run(program, |socket| server.serve(socket))),
        BackendName::Cpu => {
            harness.stand_in(program).and_then(|()| harness.run(program, |socket| emulator.serve(socket)))
        }
    };
    spinner.finish_and_clear();
    let (ended, refusals, summary) = (ended?, emulator.into_refusals(), server.recorder().summary.clone());
    report(recording, &summary, &ended, !refusals.is_empty());
    for refusal in &refusals {
        server.recorder().note(refusal.lines().next().unwrap_or_default().into())?;
    }
    Ok(Recorded {
        // As a shell reports a signal.
        status: ended.status.code().or(ended.status.signal().map(|signal| 128 + signal)).unwrap_or(0),
        launches: summary.launches,
        is_whole: ended.has_used_cuda && ended.errors.is_empty() && refusals.is_empty(),
    })
}

fn amount(summary: &Summary) -> String {
    let plural = if summary.launches == 1 { "" } else { "es" };
    format!("{} launch{plural}, {}", summary.launches, HumanBytes(summary.bytes))
}

fn report(recording: &Recording, summary: &Summary, ended: &Ended, was_refused: bool) {
    if let Some(signal) = ended.status.signal() {
        say(format!("the program was ended by {}", signal_hook::low_level::signal_name(signal).unwrap_or("a signal")));
    }
    ended.errors.iter().for_each(|error| say(format!("recording stopped: {error}")));
    // Whoever opens the trace next shows its notes.
    if recording.is_for_later || summary.launches == 0 {
        summary.notes.iter().for_each(|note| say(format!("note: {note}")));
    }
    for (reason, (count, first)) in &summary.without_ptx {
        let others = if *count > 1 { format!(" and {} more", count - 1) } else { String::new() };
        say(format!("a launch of {first}{others} can be listed but not run: {reason}"));
    }
    if recording.is_for_later && !summary.sources.is_empty() {
        say(format!(
            "the trace holds these sources (`--no-sources` leaves them out):\n  {}",
            summary.sources.join("\n  ")
        ));
    }
    let is_interpreted = recording.backend == BackendName::Cpu;
    let how = if is_interpreted { ", run by the interpreter," } else { "" };
    match (summary.launches, ended.has_used_cuda) {
        (1.., _) if !recording.is_for_later => {}
        (1.., _) => say(format!("saved {}{how} to {}", amount(summary), recording.out.display())),
        (_, false) if is_interpreted => say("nothing is saved: the program never started CUDA"),
        (_, false) => {
            say("nothing is saved: the program never started CUDA, which needs an NVIDIA GPU and its driver; \
             `--backend cpu` needs neither")
        }
        _ if ended.errors.is_empty() && !was_refused => {
            say("nothing is saved: the program made no launch that was asked for")
        }
        _ => say("nothing is saved"),
    }
    if was_refused {
        say("the program did not run as it would on a GPU, for the reason above");
    }
}
