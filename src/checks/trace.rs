//! Checking a trace, launch by launch.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::checkers::{DefinedMemory, SMALLEST_WATCHED_BUFFER, check_without_ptx};
use super::children::check_family;
use super::explain::explain;
use super::launch::LaunchOptions;
use super::orders::Explorer;
use super::program::{self, UnsetCopies};
use super::repeats::{Recall, Repeats};
use super::report::{BlindSpot, Findings, Report, Suppression};
use crate::machine::{Loader, Options};
use crate::replay::walk::Walker;
use crate::replay::{Backend, Error, all_cores};
use crate::trace::host::Frame;
use crate::trace::{LossKind, Trace};

#[derive(Clone, Debug, Default)]
pub struct CheckOptions {
    /// Look for the instructions that make NaNs and infinities.
    pub nan: bool,
    /// `None` for all.
    pub launches: Option<RangeInclusive<usize>>,
    pub suppressions: Vec<Suppression>,
    /// Report memory that the program never frees.
    pub leaks: bool,
    /// How many other orders of threads to try. `None` tries a few, briefly, for kernels that poll or lock.
    pub schedules: Option<u32>,
    /// How many threads to use; `None` for one on each core.
    pub jobs: Option<usize>,
}

/// Checks a trace's launches, each from its recorded state. If it is interrupted, it reports what it has found so far.
pub fn check(trace: &Arc<Trace>, options: &CheckOptions, interrupt: &AtomicBool) -> Result<Report, Error> {
    check_with_progress(trace, options, interrupt, &mut |_, _| {})
}

/// The same, and calls `progress` after each launch, with its number and the report so far.
pub fn check_with_progress(
    trace: &Arc<Trace>,
    options: &CheckOptions,
    interrupt: &AtomicBool,
    progress: &mut dyn FnMut(usize, &Report),
) -> Result<Report, Error> {
    let mut findings = Findings::new(options.suppressions.clone());
    // A program's only launch may have been refused.
    if trace.launches.is_empty() {
        findings.report.coverage.losses = losses(trace);
        program::check(trace, 0..0, options.leaks, &mut findings, interrupt)?;
        return Ok(findings.report);
    }
    let (first, last) = options.launches.clone().map_or((0, usize::MAX), RangeInclusive::into_inner);
    let last = if last == usize::MAX { trace.launches.len().saturating_sub(1) } else { trace.launch(last)?.number };
    let mut loader = Loader::new(Options { keep_registers: false, ..Options::default() });
    let mut walker = Walker::at(trace, first, &mut Backend::interpreter(loader.options.fuse, 1), interrupt)?;
    let mut defined = DefinedMemory::default();
    let mut copies = UnsetCopies::default();
    let mut explorer = Explorer::new(options.schedules, trace.schedule);
    let mut repeats = Repeats::default();
    let has_large_buffer = trace.buffers.iter().any(|buffer| buffer.size >= SMALLEST_WATCHED_BUFFER);
    let jobs = options.jobs.unwrap_or_else(all_cores);
    for recorded in &trace.launches[first..=last] {
        let number = recorded.number;
        copies.start_launch(&mut walker, &mut defined)?;
        repeats.note_buffers(recorded);
        let mut has_finished = false;
        let known = findings.report.findings.len();
        if recorded.no_ptx.is_some() {
            findings.report.coverage.without_ptx += 1;
            if options.nan {
                check_without_ptx(&walker, &mut findings)?;
            }
            if number < last {
                defined.pass_launch_without_ptx(&mut walker)?;
            }
        } else {
            let launch = walker.load(&mut loader)?;
            let options = LaunchOptions {
                trace,
                seeks_nans: options.nan,
                has_large_buffer,
                jobs,
                orders: &explorer.orders_for(&launch),
                // The next launch starts from the recorded state, so that its positions mean the same in the debugger.
                keeps_history: number < last && walker.result_source().is_in_trace(),
                ran_beside_others: recorded.ran_beside_others || program::may_wait_for_later_work(trace, number),
            };
            let memory = &mut walker.memory;
            let recall = repeats.recall(recorded, &launch, memory, &defined, &mut findings)?;
            has_finished = matches!(recall, Recall::Repeated)
                || check_family(&launch, memory, options, &mut defined, &mut findings, interrupt)?;
            let coverage = &mut findings.report.coverage;
            let has_gap = coverage.gaps.last().is_some_and(|gap| gap.launch == number);
            *(if has_gap { &mut coverage.incomplete } else { &mut coverage.checked }) += 1;
            if let Recall::New(Some(before)) = recall
                && has_finished
                && !has_gap
            {
                repeats.remember(before, memory, &defined, &findings);
            }
            if !has_finished {
                defined.assume_all_defined();
            }
        }
        findings.report.findings[known..].iter_mut().try_for_each(|finding| explain(trace, finding))?;
        progress(number, &findings.report);
        if number == last {
            break;
        }
        let why_not_reached = if interrupt.load(Relaxed) {
            "the check was interrupted before it"
        } else if !walker.settle(has_finished)? {
            "it and all later launches need the result of the one before"
        } else {
            walker.advance()?;
            continue;
        };
        findings.add_gap(number + 1, why_not_reached);
        findings.report.coverage.not_reached = last - number;
        break;
    }

    let coverage = &mut findings.report.coverage;
    coverage.not_selected = trace.launches.len() - (last + 1 - first);
    coverage.losses = losses(trace);
    if first > 0 {
        coverage.blind_spots.insert(BlindSpot::EarlierBuffers);
    }
    let is_python = |frame: &Frame| frame.file.as_ref().is_some_and(|file| file.ends_with(".py"));
    if options.nan && trace.is_interpreted && (first..=last).flat_map(|it| trace.launch_stack(it)).any(is_python) {
        coverage.blind_spots.insert(BlindSpot::HostOperators);
    }
    let reached = first..last + 1 - coverage.not_reached;
    copies.finish(trace, &mut defined, &mut findings)?;
    program::check(trace, reached, options.leaks, &mut findings, interrupt)?;
    Ok(findings.report)
}

/// Why the trace may lack launches. A recorded fault is one reason, even if it is suppressed or is not found again.
fn losses(trace: &Trace) -> Vec<String> {
    let mut losses: Vec<_> = trace.losses.iter().map(ToString::to_string).collect();
    if trace.losses.iter().all(|loss| loss.kind != LossKind::Fault) {
        let faults = trace.launches.iter().filter_map(|launch| Some((launch.number, launch.fault.as_ref()?)));
        losses
            .extend(faults.map(|(number, fault)| format!("launch {number} failed with {fault} when it was recorded")));
    }
    losses
}
