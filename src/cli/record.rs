//! `wys record`, and the recording that other commands make of a program.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use regex::Regex;

use super::build::choose_architecture_for_pytorch;
use super::fresh::{Purpose, Recorded, Recording, Running};
use super::limits::{self, Limited, SignalHold, TemporaryDirectory};
use super::progress::{Progress, amount};
use super::run::BackendName;
use super::{Exit, Result, test_runner};
use crate::card::Card;
use crate::emulator::{Emulator, Policy, install_shims};
use crate::record::program::{Ended, Harness, Stop, install_build_settings, install_hook, unbuffer_output};
use crate::record::remote::Server;
use crate::record::{Destination, Recorder, Summary, Writer, is_named_as_test};
use crate::trace::LossKind;

pub type Args = Limited<Options>;

#[derive(clap::Args)]
pub struct Options {
    /// The directory to write the trace to
    #[arg(short, long, value_name = "TRACE", required_unless_present = "test_runner")]
    out: Option<PathBuf>,
    #[command(flatten)]
    running: Running,
    /// Run the program in the interpreter as this card, such as sm_100 [default: one that fits the program's PTX]
    #[arg(long, value_name = "sm_NN")]
    arch: Option<Card>,
    /// Save only the kernels whose names match
    #[arg(long, value_name = "REGEX")]
    kernel: Option<Regex>,
    /// Save only these of their launches, counted from 0: N, A..B (both included), A.. or ..B
    #[arg(long, value_name = "A..B", value_parser = super::run::parse_range)]
    launches: Option<RangeInclusive<usize>>,
    /// Save only the launches that a Python program makes inside `with wys.recording():`
    #[arg(long)]
    marked: bool,
    /// For `pytest --wys`: the program checks its tests itself, and wys the other launches, with these options
    #[arg(long, hide = true, conflicts_with = "out")]
    test_runner: Option<String>,
    /// On a GPU, wait this long for a launch that may be waiting in turn; then go on without its result [default: 2]
    #[arg(long, value_name = "SECONDS", value_parser = limits::parse_seconds)]
    launch_wait: Option<Duration>,
    /// On a GPU, stop saving launches that have no PTX once they have taken this much [default: 256]
    #[arg(long, value_name = "MiB")]
    no_ptx_limit: Option<u32>,
    /// Leave the source files and the program's output out of the trace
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
    args.run(|options| {
        let mut program = Command::new(&options.command[0]);
        program.args(&options.command[1..]);
        let Some(out) = &options.out else {
            return test_runner::serve(&mut program, options.arch, options.test_runner.as_deref().unwrap_or_default());
        };
        let usual = options.running.recording(out, Purpose::Keep, options.arch);
        if usual.card.is_some() && usual.backend == BackendName::Gpu {
            return Err("--arch is for the interpreter, since a GPU cannot imitate another".into());
        }
        let recording = Recording {
            kernels: options.kernel.clone(),
            launches: options.launches.clone().unwrap_or(usual.launches),
            launch_wait: options.launch_wait.unwrap_or(usual.launch_wait),
            no_ptx_limit: options.no_ptx_limit.map(|mebibytes| u64::from(mebibytes) << 20),
            saves_marked_only: options.marked,
            saves_sources: !options.no_sources,
            replaces: options.force,
            ..usual
        };
        match record(&recording, &mut program)? {
            Recorded { was_stopped: true, .. } if limits::is_time_up() => Ok(Exit::CouldNot),
            Recorded { status: status @ 1.., .. } => std::process::exit(status),
            Recorded { launches: 0, .. } if !filters(&recording).is_empty() => Ok(Exit::CouldNot),
            Recorded { is_whole: true, .. } => Ok(Exit::Fine),
            _ => Ok(Exit::CouldNot),
        }
    })
}

/// Runs a program, and tells the user how that went.
pub fn record(recording: &Recording, program: &mut Command) -> Result<Recorded> {
    if recording.devices.is_some() && recording.backend == BackendName::Gpu {
        return Err(
            "--devices is for the interpreter; add `--backend cpu`, or choose GPUs with CUDA_VISIBLE_DEVICES".into()
        );
    }
    let signals = limits::hold_signals();
    let mut destination = Destination::claim(recording.out, recording.replaces)?;
    let (ended, summary) = run_program(recording, program, &destination, &signals)?;
    // A fault is the program's own way to end, so a trace that has it holds the whole run.
    let is_whole = summary.losses.iter().all(|loss| loss.kind == LossKind::Fault);
    if summary.launches > 0 && is_whole && ended.status == 0 {
        destination.commit().map_err(|error| {
            format!("the old trace could not be replaced by the one in {}: {error}", destination.path().display())
        })?;
    }
    report(recording, &summary, &ended, &destination);
    if let Some(file) = test_file_run_as_script(program).filter(|_| summary.launches == 0) {
        let ways = format!("`wys-tui -- pytest {file}` steps through them, and `pytest --wys {file}` checks them");
        recording.say(format!("Python alone runs no tests; {ways}"));
    }
    Ok(Recorded {
        status: ended.status,
        launches: summary.launches,
        has_refusals: summary.has_refusals,
        is_whole: is_whole && ended.has_used_cuda,
        was_stopped: ended.stop.is_some_and(|stop| stop != Stop::Enough),
        must_exit: matches!(ended.stop, Some(Stop::Signal(signal)) if signal != libc::SIGINT),
    })
}

fn run_program(
    recording: &Recording,
    program: &mut Command,
    destination: &Destination,
    signals: &SignalHold,
) -> Result<(Ended, Summary)> {
    let directory = TemporaryDirectory::new()?;
    let harness = Harness::new(directory.path())?;
    let mut writer = Writer::new(destination);
    writer.header.interpreted = recording.backend == BackendName::Cpu;
    prepare_environment(recording, &harness, program)?;
    // A test runner draws its own progress.
    let is_shown = recording.log.is_none() && recording.purpose != Purpose::ServeTests;
    let progress = Arc::new(Progress::new(recording.stop_after, is_shown));
    let follower = progress.clone();
    let first = *recording.launches.start();
    let last = recording.stop_after.map_or(usize::MAX, |count| first.saturating_add(count - 1));
    let mut recorder = Recorder::new(writer, Some(harness.compiled()), recording.saves_sources);
    if let Some(bytes) = recording.no_ptx_limit {
        recorder.limit_launches_without_ptx(bytes);
    }
    if recording.saves_sources && matches!(recording.purpose, Purpose::Keep | Purpose::Debug) {
        recorder.keep_output(program, recording.log)?;
    }
    let server = Server {
        recorder: recorder.into(),
        kernels: recording.kernels.clone(),
        launches: first as u64..(last.min(*recording.launches.end()) as u64).saturating_add(1),
        launch_wait: recording.launch_wait,
        progress: Box::new(move |summary| follower.note_launch(summary)),
    };
    let poll_stop = || {
        let is_cancelled = recording.interrupt.is_some_and(|flag| flag.load(Relaxed));
        let signal = signals.take_signal().map(Stop::Signal);
        let enough = progress.tick().then_some(Stop::Enough);
        enough.or(signal).or(limits::is_time_up().then_some(Stop::Timeout)).or(is_cancelled.then_some(Stop::Cancelled))
    };
    let ended = match recording.backend {
        BackendName::Gpu => {
            install_hook(&harness, program)?;
            harness.run(program, &poll_stop, &|socket| server.serve(socket))
        }
        BackendName::Cpu => {
            install_shims(&harness, program)?;
            let warn = |text: &str| {
                // What becomes of a program that is being killed is no news.
                if !progress.has_enough() {
                    progress.suspend(|| recording.say(text));
                }
            };
            let policy = Policy {
                passes_bad_accesses: recording.purpose == Purpose::Check,
                saves_marked_only: recording.saves_marked_only,
            };
            if let Some(caveat) =
                recording.card.and_then(|card| card.caveat()).filter(|_| recording.purpose == Purpose::Keep)
            {
                recording.say(caveat);
            }
            let emulator = Emulator::new(&server, &warn, policy)
                .on_card(recording.card)
                .with_devices(recording.devices.unwrap_or(1));
            harness.run(program, &|| poll_stop().inspect(|_| emulator.stop()), &|socket| emulator.serve(socket))
        }
    };
    progress.finish();
    let ended = ended?;
    let mut recorder = server.into_recorder();
    for loss in &ended.losses {
        recorder.lose(loss.clone());
    }
    if ended.stop == Some(Stop::Enough) {
        recorder.note("`--stop-after` ended the program after these launches".into())?;
    }
    Ok((ended, recorder.close()))
}

fn prepare_environment(recording: &Recording, harness: &Harness, program: &mut Command) -> Result<()> {
    install_build_settings(harness, program)?;
    if recording.backend == BackendName::Cpu {
        choose_architecture_for_pytorch(program);
    }
    if recording.stop_after.is_some() {
        unbuffer_output(program);
    }
    if recording.saves_marked_only && recording.backend == BackendName::Gpu {
        program.env("WYS_RECORD_MARKED", "1");
    }
    // Triton kernels are then built a second time, for the debugger to show their variables.
    if recording.is_for_debugger && std::env::var_os("WYS_TILES").is_none() {
        program.env("WYS_TILES", "1");
    }
    Ok(())
}

fn report(recording: &Recording, summary: &Summary, ended: &Ended, destination: &Destination) {
    let is_kept = recording.purpose == Purpose::Keep;
    // Without a launch, there is a trace only if the host's own calls give `wys check` something to report.
    let is_of_use = summary.launches > 0 || summary.has_refusals && (is_kept || recording.purpose == Purpose::Check);
    // A command that goes on to open the trace shows its notes and losses then.
    let is_opened = !is_kept && is_of_use;
    if !is_opened {
        summary.notes.iter().for_each(|note| recording.say(format!("note: {note}")));
    }
    for loss in summary.losses.iter().filter(|loss| !is_opened || loss.kind == LossKind::Unfinished) {
        recording.say(format!("the recording is not whole: {loss}"));
    }
    for (reason, (count, first)) in &summary.without_ptx {
        let others = if *count > 1 { format!(" and {} more", count - 1) } else { String::new() };
        recording.say(format!("a launch of {first}{others} can be listed but not run: {reason}"));
    }
    if recording.purpose == Purpose::ServeTests {
        if summary.launches > 0 {
            recording.say("checking the launches outside any test, and those of processes that tests started");
        }
        return;
    }
    if !is_of_use {
        return recording.say(format!("nothing is saved{}", why_nothing_is_saved(recording, summary, ended)));
    }
    if !is_kept {
        return;
    }
    if !summary.sources.is_empty() {
        let sources = summary.sources.join("\n  ");
        recording.say(format!("the trace holds these sources (`--no-sources` leaves them out):\n  {sources}"));
    }
    let trace = destination.path().display();
    if summary.launches == 0 {
        recording.say(format!("saved no launch, but the program's calls; `wys check {trace}` says which went wrong"));
    } else {
        let how = if recording.backend == BackendName::Cpu { ", run by the interpreter," } else { "" };
        recording.say(format!("saved {}{how} to {trace}", amount(summary.launches, summary.bytes)));
    }
    if destination.has_old_trace() {
        let reason = match (ended.status, summary.launches) {
            (0, 0) => "the new one has no launch",
            (0, _) => "the new one is not whole",
            _ => "the program failed",
        };
        recording.say(format!("the old trace stays in {}, since {reason}", recording.out.display()));
    }
}

fn why_nothing_is_saved(recording: &Recording, summary: &Summary, ended: &Ended) -> String {
    let filters = filters(recording);
    match (ended.has_used_cuda, recording.backend) {
        (false, BackendName::Cpu) => ": the program never started CUDA".into(),
        (false, BackendName::Gpu) => {
            ": the program never started CUDA, which needs an NVIDIA GPU and its driver; `--backend cpu` needs neither"
                .into()
        }
        (true, _) if !summary.losses.is_empty() => String::new(),
        (true, _) if filters.is_empty() => ": the program made no launch".into(),
        (true, _) => format!(": none of the program's launches matched {}", filters.join(" and ")),
    }
}

/// The options that could leave out every launch.
fn filters(recording: &Recording) -> Vec<String> {
    let first = *recording.launches.start();
    let filters = [
        recording.kernels.as_ref().map(|pattern| format!("`--kernel '{pattern}'`")),
        (first > 0).then(|| format!("`--launches`, which starts at {first}")),
        recording.saves_marked_only.then(|| "`--marked`".into()),
    ];
    filters.into_iter().flatten().collect()
}

/// The script that a command gives to Python, if it is named as pytest's files are.
fn test_file_run_as_script(program: &Command) -> Option<&str> {
    let is_python = Path::new(program.get_program()).file_name()?.to_str()?.starts_with("python");
    let script = program.get_args().find(|&argument| argument != "--")?.to_str()?;
    (is_python && is_named_as_test(script.as_ref())).then_some(script)
}
