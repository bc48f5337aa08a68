//! `wys run`

mod report;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;

use self::report::{Coverage, LaunchReport};
use super::session::{Expectations, Subject};
use super::{Exit, Result, console};
use crate::compare::Replay;
use crate::replay::{Backend, Ending, all_cores, save_results};
use crate::trace::{Expectation, Launch, Trace};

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
    #[arg(long, conflicts_with_all = ["backend", "out", "chain", "keep_going", "expect"])]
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

/// The launches that the user has chosen.
fn chosen_launches(args: &Args, trace: &Trace) -> Result<RangeInclusive<usize>> {
    let launches = match (&args.launches, std::env::var("WYS_LAUNCH_NUM")) {
        (None, Ok(number)) if trace.is_legacy => {
            parse_range(&number).map_err(|error| format!("WYS_LAUNCH_NUM={number}: {error}"))?
        }
        (launches, _) => launches.clone().unwrap_or(0..=usize::MAX),
    };
    let last = match *launches.end() {
        usize::MAX => trace.launches.len().saturating_sub(1),
        last => trace.launch(last)?.number,
    };
    let first = trace.launch(*launches.start())?;
    if let (true, Launch { no_ptx: Some(reason), .. }) = (first.number == last, first) {
        return Err(first.error(format!("it cannot be run: {reason}")).into());
    }
    Ok(first.number..=last)
}

fn expectations_for(args: &Args, trace: &Arc<Trace>, launches: &RangeInclusive<usize>) -> Result<Vec<Expectation>> {
    let expectations = args.expectations.read(trace)?;
    for buffer in expectations.iter().map(|expectation| trace.buffer(expectation.buffer)) {
        if buffer.lifetime.start > *launches.end() || buffer.lifetime.end <= *launches.start() {
            return Err(format!("none of these launches has the buffer `{}` that --expect names", buffer.name).into());
        }
    }
    Ok(expectations)
}

pub fn run(args: &Args) -> Result {
    let trace = args.subject.open()?;
    let interrupt = super::interrupt_flag();
    let launches = chosen_launches(args, &trace)?;
    let backend = match args.backend {
        BackendName::Cpu => Backend::interpreter(!args.no_fuse, args.jobs.map_or_else(all_cores, usize::from)),
        BackendName::Gpu => Backend::gpu(!args.no_fuse, args.device)?,
    };
    let recorded_sm = trace.device.as_ref().and_then(|device| device.sm);
    if let Some((here, recorded)) = backend.card().map(|card| card.intended_sm()).zip(recorded_sm)
        && here != recorded
    {
        console::warn(format_args!("note: the trace is from sm_{recorded}, and this sm_{here} may round differently"));
    }
    if args.profile {
        return super::profile::run(&trace, launches, backend, args.json, &interrupt);
    }
    let expectations = expectations_for(args, &trace, &launches)?;
    let last = *launches.end();
    let mut replay = Replay::new(&trace, *launches.start(), backend, args.chain, &interrupt)?;
    let mut coverage = Coverage::new(launches.clone().count());
    let mut exits = Vec::new();
    let mut reports = Vec::new();
    for launch in &trace.launches[launches] {
        let (exit, goes_on) = match replay.run_next(&interrupt) {
            Ok(outcome) => {
                if let (Some(out), Ending::Finished) = (&args.out, &outcome.ran.ending) {
                    save_results(&trace, replay.memory(), launch, out)?;
                }
                let due = expectations.iter().filter(|expectation| expectation.launch(&trace, last) == launch.number);
                let report = LaunchReport::new(launch, outcome, due, replay.memory())?;
                if args.json {
                    reports.push(report.to_json());
                } else {
                    report.lines().into_iter().try_for_each(console::say)?;
                }
                coverage.add(&report);
                // A later launch may have the mismatch that the user is looking for.
                (report.exit(), report.exit() == Exit::Fine || report.is_undecided())
            }
            Err(error) => {
                console::warn(format_args!("wys: {error}"));
                reports.push(json!({"launch": launch.number, "result": "error", "error": error.to_string()}));
                (Exit::CouldNot, false)
            }
        };
        exits.push(exit);
        if !goes_on && !args.keep_going {
            break;
        }
        if interrupt.load(Relaxed) && launch.number < last {
            console::warn(format_args!("wys: stopped before launch {}", launch.number + 1));
            exits.push(Exit::CouldNot);
            break;
        }
    }
    let mut summary = coverage.summary();
    if args.launches.is_none() && !trace.losses.is_empty() {
        let losses = trace.losses.iter().map(|loss| format!("the trace is not whole: {loss}"));
        summary = Some(summary.into_iter().chain(losses).collect::<Vec<_>>().join("; "));
        exits.push(Exit::CouldNot);
    }
    if coverage.run == 0 {
        exits.push(Exit::CouldNot);
    }
    if args.json {
        console::json(&json!({"launches": reports, "coverage": coverage, "losses": trace.losses}))?;
    } else if let Some(summary) = summary {
        console::say(summary)?;
    }
    // A launch that wys could not run or decide does not make another's mismatch less certain.
    Ok([Exit::KernelAtFault, Exit::CouldNot].into_iter().find(|exit| exits.contains(exit)).unwrap_or(Exit::Fine))
}
