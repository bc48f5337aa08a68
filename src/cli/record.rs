//! `wys record`

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use indicatif::{HumanBytes, ProgressBar};
use regex::Regex;

use super::{Exit, Result, console};
use crate::record::program::{Ended, Harness};
use crate::record::remote::Server;
use crate::record::{Recorder, Summary, Writer};

#[derive(clap::Args)]
pub struct Args {
    /// The directory to write the trace to
    #[arg(short, long, value_name = "TRACE")]
    out: PathBuf,
    /// What runs the program's kernels
    #[arg(long, value_enum, default_value_t)]
    backend: BackendName,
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

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum BackendName {
    /// A real GPU
    #[default]
    Gpu,
}

/// Ends the process with the program's status, unless that is 0.
pub fn run(args: &Args) -> Result {
    let (ended, summary) = match args.backend {
        BackendName::Gpu => on_gpu(args)?,
    };
    report(&args.out, &summary, &ended);
    // As a shell reports a signal.
    match ended.status.code().or(ended.status.signal().map(|signal| 128 + signal)) {
        Some(status @ 1..) => std::process::exit(status),
        _ if ended.errors.is_empty() && ended.processes > 0 => Ok(Exit::Fine),
        _ => Ok(Exit::CouldNot),
    }
}

fn on_gpu(args: &Args) -> Result<(Ended, Summary)> {
    let (writer, harness) = (Writer::new(&args.out, args.force)?, Harness::new()?);
    let (first, last) = args.launches.clone().map_or((0, usize::MAX), RangeInclusive::into_inner);
    let spinner = ProgressBar::new_spinner();
    let shown = spinner.clone();
    let server = Server {
        recorder: Recorder::new(writer, Some(harness.compiled()), !args.no_sources).into(),
        kernels: args.kernel.clone(),
        launches: first as u64..(last as u64).saturating_add(1),
        progress: Box::new(move |summary| shown.set_message(format!("wys: {}", amount(summary)))),
    };
    let ended = harness.run(&args.command[0], &args.command[1..], &server);
    spinner.finish_and_clear();
    Ok((ended?, server.recorder().summary.clone()))
}

fn amount(summary: &Summary) -> String {
    let plural = if summary.launches == 1 { "" } else { "es" };
    format!("{} launch{plural}, {}", summary.launches, HumanBytes(summary.bytes))
}

fn report(out: &Path, summary: &Summary, ended: &Ended) {
    let say = |text: String| console::warn(format_args!("wys: {text}"));
    if let Some(signal) = ended.status.signal() {
        say(format!("the program was ended by {}", signal_hook::low_level::signal_name(signal).unwrap_or("a signal")));
    }
    ended.errors.iter().for_each(|error| say(format!("recording stopped: {error}")));
    summary.notes.iter().for_each(|note| say(format!("note: {note}")));
    for (reason, (count, first)) in &summary.without_ptx {
        let others = if *count > 1 { format!(" and {} more", count - 1) } else { String::new() };
        say(format!("a launch of {first}{others} can be listed but not run: {reason}"));
    }
    if !summary.sources.is_empty() {
        say(format!(
            "the trace holds these sources (`--no-sources` leaves them out):\n  {}",
            summary.sources.join("\n  ")
        ));
    }
    say(match (summary.launches, ended.processes) {
        (1.., _) => format!("saved {} to {}", amount(summary), out.display()),
        (_, 0) => "nothing is saved: the program never started CUDA, which needs an NVIDIA GPU and its driver".into(),
        _ if ended.errors.is_empty() => "nothing is saved: the program made no launch that was asked for".into(),
        _ => "nothing is saved".into(),
    });
}
