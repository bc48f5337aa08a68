//! `wys run`

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;

use super::session::{Expectations, Subject};
use super::{Exit, Result, console};
use crate::machine::Memory;
use crate::machine::memory::RegionId;
use crate::replay::{Backend, Ending, Mismatch, Outcome, Replay, write_results};
use crate::trace::{Difference, Expectation, Launch, brief_name};

#[derive(clap::Args)]
pub struct Args {
    /// The launches to run: N, A..B (both included), A.. or ..B
    #[arg(long, value_name = "A..B", value_parser = parse_range)]
    launches: Option<RangeInclusive<usize>>,
    /// What runs the kernels
    #[arg(long, value_enum, default_value_t)]
    backend: BackendName,
    /// The GPU to use, as CUDA numbers them
    #[arg(long, value_name = "N", default_value_t = 0)]
    device: u32,
    /// Threads for the interpreter [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Write every buffer after launch N to DIR/N/
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Go on after a launch that fails or differs
    #[arg(long)]
    keep_going: bool,
    /// Start each launch from the computed result of the one before, not from the recorded one
    #[arg(long)]
    chain: bool,
    /// Round every `mul`, where the driver would fuse it with an `add`
    #[arg(long)]
    no_fuse: bool,
    /// Instead of comparing, count executions, active lanes, bank conflicts and sectors for each line
    #[arg(long, conflicts_with_all = ["backend", "out", "chain", "keep_going"])]
    profile: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    expectations: Expectations,
    #[command(flatten)]
    subject: Subject,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum BackendName {
    /// The interpreter
    #[default]
    Cpu,
    /// A real GPU, through the CUDA driver
    Gpu,
}

pub(super) fn parse_range(text: &str) -> Result<RangeInclusive<usize>> {
    let bound = |text: &str, open| if text.is_empty() { Ok(open) } else { text.parse() };
    let range = match text.split_once("..") {
        Some((first, last)) => bound(first, 0)?..=bound(last, usize::MAX)?,
        None => text.parse()?..=text.parse()?,
    };
    if range.is_empty() { Err("the first launch comes after the last".into()) } else { Ok(range) }
}

pub fn run(args: &Args) -> Result {
    let (trace, interrupt) = (args.subject.open()?, super::interrupt_flag()?);
    let launches = match (&args.launches, std::env::var("WYS_LAUNCH_NUM")) {
        (None, Ok(number)) if trace.is_legacy => {
            Some(parse_range(&number).map_err(|error| format!("WYS_LAUNCH_NUM={number}: {error}"))?)
        }
        (launches, _) => launches.clone(),
    };
    let (first, last) = match launches.map(RangeInclusive::into_inner) {
        Some((first, last)) if last != usize::MAX => (first, trace.launch(last)?.number),
        range => (range.map_or(0, |(first, _)| first), trace.launches.len().saturating_sub(1)),
    };
    if let (true, launch @ Launch { no_ptx: Some(reason), .. }) = (first == last, trace.launch(first)?) {
        return Err(launch.error(format!("it cannot be run: {reason}")).into());
    }
    let jobs = args.jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    let backend = match args.backend {
        BackendName::Cpu => Backend::interpreter(!args.no_fuse, jobs),
        BackendName::Gpu => Backend::gpu(!args.no_fuse, args.device)?,
    };
    if args.profile {
        return super::profile::run(&trace, first..=last, backend, args.json, &interrupt);
    }
    let expectations = args.expectations.read(&trace)?;
    if let Some(buffer) = expectations
        .iter()
        .map(|expectation| trace.buffer(expectation.buffer))
        .find(|buffer| buffer.lifetime.start > last || buffer.lifetime.end <= first)
    {
        return Err(format!("none of these launches has the buffer `{}` that --expect names", buffer.name).into());
    }
    let mut replay = Replay::new(&trace, first, backend, args.chain, &interrupt)?;
    let (mut worst, mut reports) = (Exit::Fine, Vec::new());
    for launch in &trace.launches[first..=last] {
        let exit = match replay.run_next(&interrupt) {
            Ok(outcome) => {
                if let (Some(out), Ending::Finished) = (&args.out, &outcome.ran.ending) {
                    write_results(&replay.memory, launch, out)?;
                }
                let is_due = |expectation: &&Expectation| {
                    outcome.ran.ending == Ending::Finished && expectation.launch(&trace, last) == launch.number
                };
                let expected = expectations
                    .iter()
                    .filter(is_due)
                    .map(|expectation| Expected::new(expectation, &replay.memory))
                    .collect::<Result<Vec<_>>>()?;
                if args.json {
                    reports.push(to_json(launch, &outcome, &expected))
                } else {
                    print(launch, &outcome, &expected)?
                }
                judge(launch, &outcome, &expected)
            }
            Err(error) => {
                console::warn(format_args!("wys: {error}"));
                reports.push(json!({"launch": launch.number, "result": "error", "error": error.to_string()}));
                Exit::CouldNot
            }
        };
        worst = worst.max(exit);
        if exit != Exit::Fine && !args.keep_going {
            break;
        }
        if interrupt.load(Relaxed) && launch.number < last {
            console::warn(format_args!("wys: stopped before launch {}", launch.number + 1));
            worst = Exit::CouldNot;
            break;
        }
    }
    if args.json {
        console::json(&json!({"launches": reports}))?;
    }
    Ok(worst)
}

/// How a buffer compares with `--expect`.
struct Expected {
    name: String,
    difference: Option<Difference>,
}

impl Expected {
    fn new(expectation: &Expectation, memory: &Memory) -> Result<Self> {
        let region = memory.region(RegionId::Buffer(expectation.buffer));
        Ok(Self { name: region.name.clone(), difference: expectation.difference(region.bytes()?) })
    }
}

fn has_real_mismatch(outcome: &Outcome) -> bool {
    outcome.mismatches.iter().flatten().any(|mismatch| mismatch.excuse.is_none())
}

fn judge(launch: &Launch, outcome: &Outcome, expected: &[Expected]) -> Exit {
    match &outcome.ran.ending {
        Ending::Failed(failure) if failure.is_kernel_bug => Exit::KernelAtFault,
        Ending::Failed(_) | Ending::Interrupted(_) => Exit::CouldNot,
        Ending::Finished if has_real_mismatch(outcome) || launch.fault.is_some() => Exit::KernelAtFault,
        Ending::Finished if expected.iter().any(|buffer| buffer.difference.is_some()) => Exit::KernelAtFault,
        Ending::Finished => Exit::Fine,
    }
}

fn print(launch: &Launch, outcome: &Outcome, expected: &[Expected]) -> Result<()> {
    if !outcome.ran.output.is_empty() {
        console::say(outcome.ran.output.strip_suffix('\n').unwrap_or(&outcome.ran.output))?;
    }
    let summary = match (&outcome.ran.ending, &outcome.mismatches, &launch.fault) {
        (Ending::Failed(failure), ..) => failure.report.clone(),
        (Ending::Interrupted(Some(place)), ..) => format!("stopped at {place}"),
        (Ending::Interrupted(None), ..) => "stopped".into(),
        _ if launch.no_ptx.is_some() => "has no PTX, so its recorded result is used".into(),
        (_, _, Some(fault)) => format!("finished here, but failed with {fault} when it was recorded"),
        (_, None, _) => "finished; no result is recorded to compare with".into(),
        (_, Some(_), _) if has_real_mismatch(outcome) => "differs from the recording".into(),
        (_, Some(mismatches), _) if mismatches.is_empty() => "matches the recording".into(),
        _ => "matches the recording where it must".into(),
    };
    console::say(format_args!("launch {} ({}): {summary}", launch.number, brief_name(&launch.kernel)))?;
    launch.notes.iter().try_for_each(|note| console::say(format_args!("  note: {note}")))?;
    for mismatch in outcome.mismatches.iter().flatten() {
        console::say(format_args!("  {}: {mismatch}", if mismatch.excuse.is_some() { "note" } else { "mismatch" }))?;
    }
    for Expected { name, difference } in expected {
        match difference {
            Some(difference) => {
                console::say(format_args!("  mismatch: {}", difference.describe(name, "the reference")))?
            }
            None => console::say(format_args!("  {name} agrees with the reference"))?,
        }
    }
    Ok(())
}

fn difference_json(name: &str, difference: &Difference) -> serde_json::Value {
    json!({
        "buffer": name,
        "type": difference.got.ty,
        "element": difference.first,
        "got": difference.got.to_string(),
        "expected": difference.expected.to_string(),
        "differing": difference.count,
        "elements": difference.elements,
    })
}

fn to_json(launch: &Launch, outcome: &Outcome, expected: &[Expected]) -> serde_json::Value {
    let (result, fault) = match (&outcome.ran.ending, &outcome.mismatches) {
        (Ending::Failed(failure), _) => ("fault", Some(failure)),
        (Ending::Interrupted(_), _) => ("interrupted", None),
        _ if launch.no_ptx.is_some() => ("no-ptx", None),
        _ if judge(launch, outcome, expected) != Exit::Fine => ("mismatch", None),
        (_, Some(_)) => ("match", None),
        (_, None) => ("finished", None),
    };
    let mismatch = |mismatch: &Mismatch| {
        let mut report = difference_json(&mismatch.name, &mismatch.difference);
        report["excuse"] = json!(mismatch.excuse);
        report
    };
    json!({
        "launch": launch.number,
        "kernel": launch.kernel,
        "result": result,
        "fault": fault,
        "stopped_at": if let Ending::Interrupted(place) = &outcome.ran.ending { place } else { &None },
        "notes": launch.notes,
        "recorded_fault": launch.fault,
        "mismatches": outcome.mismatches.iter().flatten().map(mismatch).collect::<Vec<_>>(),
        "unexpected": expected.iter().filter_map(|buffer| Some(difference_json(&buffer.name, buffer.difference.as_ref()?))).collect::<Vec<_>>(),
        "instructions": outcome.ran.instructions,
        "stdout": outcome.ran.output,
    })
}
