//! `wys diff`

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::run::parse_range;
use super::session::{Subject, parse_tolerance};
use super::{Exit, Result, console, fresh};
use crate::diff::{self, Other, Settings};
use crate::replay::Backend;
use crate::trace::{Recipe, Tolerance, Trace};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// A second trace of the same program, to compare the first with
    #[arg(conflicts_with_all = ["against", "other_module", "module"])]
    second: Option<PathBuf>,
    /// The launches to compare: N, A..B (both included), A.. or ..B
    #[arg(long, value_name = "A..B", value_parser = parse_range)]
    launches: Option<RangeInclusive<usize>>,

    /// What to compare the interpreter with [default: the GPU, if there is one]
    #[arg(long, value_enum)]
    against: Option<Against>,
    /// As --module, for the other side alone
    #[arg(long, value_name = "FILE")]
    other_module: Option<PathBuf>,
    /// The GPU to use, as CUDA numbers them
    #[arg(long, value_name = "N", default_value_t = 0)]
    device: u32,
    /// Floats may differ by ATOL + RTOL * |the other side's|
    #[arg(long, default_value_t = 0.0, value_parser = parse_tolerance)]
    rtol: f64,
    /// See --rtol
    #[arg(long, default_value_t = 0.0, value_parser = parse_tolerance)]
    atol: f64,
    /// Floats may differ by this many units in the last place
    #[arg(long, value_name = "N", default_value_t = 0)]
    ulps: u64,
    /// Round every `mul` on both sides, where the driver would fuse it with an `add`
    #[arg(long)]
    no_fuse: bool,
    /// The most that the log of register writes may take
    #[arg(long, value_name = "MIB", default_value_t = Settings::default().log_size >> 20, value_parser = clap::value_parser!(u64).range(1..=65536))]
    log_size: u64,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Against {
    /// A real GPU
    Gpu,
    /// The results in the trace
    Recording,
    /// The interpreter, running --other-module
    Cpu,
}

fn other(args: &Args, trace: &Arc<Trace>, settings: &Settings) -> Result<Other> {
    let recipe = args.subject.recipe()?;
    let edited = args.other_module.as_ref().map(|module| recipe.open_with_module(module)).transpose()?.map(Arc::new);
    let backend = match (args.against, &edited) {
        (Some(Against::Recording), Some(_)) => return Err("a recording cannot run --other-module".into()),
        (Some(Against::Cpu), None) => return Err("--against cpu needs --other-module".into()),
        (Some(Against::Recording), None) => None,
        (Some(Against::Cpu), _) => Some(settings.interpreter()),
        (Some(Against::Gpu), _) => Some(Backend::gpu(settings.fuse, args.device)?),
        (None, _) => {
            let (other, why_not_gpu) = Other::best(trace, edited, settings, args.device);
            match why_not_gpu {
                // Two modules need no GPU, so there is nothing to mend on a machine that has none.
                Some(_) if args.other_module.is_some() && !fresh::has_gpu() => {
                    console::warn("note: the interpreter runs both modules")
                }
                Some(why) => console::warn(format_args!("note: comparing with {}, since {why}", other.name())),
                None => {}
            }
            return Ok(other);
        }
    };
    Ok(Other { backend, trace: edited.unwrap_or_else(|| trace.clone()) })
}

/// The interpreter can agree only with a GPU that it imitates. So it imitates this one, unless `--arch` says otherwise.
fn imitating_the_gpu(trace: Arc<Trace>, other: &Other, recipe: &mut Recipe) -> Result<Arc<Trace>> {
    match other.backend.as_ref().and_then(Backend::card) {
        Some(card) if recipe.overrides.arch.is_none() && card.intended_sm() != trace.card.intended_sm() => {
            console::warn(format_args!("note: the interpreter imitates this GPU, as {card}"));
            recipe.overrides.arch = Some(card);
            Ok(Arc::new(recipe.open()?))
        }
        _ => Ok(trace),
    }
}

pub fn run(args: &Args) -> Result {
    let (trace, interrupt) = (args.subject.open()?, super::interrupt_flag());
    let mut recipe = args.subject.recipe()?;
    let tolerance = Tolerance { relative: args.rtol, absolute: args.atol, ulps: args.ulps };
    let settings = Settings { tolerance, fuse: !args.no_fuse, log_size: args.log_size << 20, ..Settings::default() };
    let launches = args.launches.clone().unwrap_or(0..=usize::MAX);
    trace.launch(if *launches.end() == usize::MAX { *launches.start() } else { *launches.end() })?;
    let report = match &args.second {
        Some(second) => diff::compare_traces(
            [&trace, &super::open_with(second, &recipe.overrides)?],
            launches,
            &settings,
            &interrupt,
        )?,
        None => {
            let mut other = other(args, &trace, &settings)?;
            let trace = imitating_the_gpu(trace, &other, &mut recipe)?;
            diff::compare(&trace, &mut other, launches, &settings, &interrupt)?.0
        }
    };
    let stop = report.difference.as_ref().and_then(diff::LaunchDifference::stop);
    let command = stop
        .filter(|_| recipe.bare.is_none())
        .map(|(position, thread)| super::tui_command_at(&recipe.path, &recipe.overrides, position, thread));
    if args.json {
        let mut value = json!(report);
        value["command"] = command.into();
        console::json(&value)?;
    } else {
        report
            .lines()
            .into_iter()
            .chain(command.map(|command| format!("  to see it: {command}")))
            .try_for_each(console::say)?;
    }
    Ok(match (&report.difference, report.launches) {
        (Some(_), _) => Exit::KernelAtFault,
        (None, 0) => return Err("no launch could be compared".into()),
        // Two traces have a gap only where they differ in their launches or their inputs.
        (None, _) if args.second.is_some() && !report.gaps.is_empty() => Exit::CouldNot,
        (None, _) if report.undecided.is_empty() && report.losses.is_empty() => Exit::Fine,
        (None, _) => Exit::CouldNot,
    })
}
