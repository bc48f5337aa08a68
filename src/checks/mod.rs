//! Finding bugs by watching the machine run.
//!
//! Each launch runs once under all checkers: [`bounds`], [`race`], [`uninitialised`], [`barriers`], [`masks`],
//! [`products`] and, if asked, [`nan`]. What the machine itself refuses is worded in [`faults`]. [`profile`] counts the
//! same events instead.

mod barriers;
mod bounds;
mod defined;
mod faults;
mod finding;
mod masks;
mod nan;
mod products;
mod profile;
mod propagate;
mod race;
mod site;
mod spot;
mod taint;
mod touch;
mod uninitialised;
mod watch;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use defined::Defined;
use finding::Findings;
pub use finding::{Finding, Gap, Kind, Report, Side, Suppression};
pub use profile::{Counts, Profile, profile};
use site::Sites;
use touch::Regions;
use watch::{Checker, Watch};

use crate::machine::memory::RegionId;
use crate::machine::{Cause, Launch, Loader, Machine, Memory, Options, SLICE, Status};
use crate::replay::{Backend, Error, memory_before};
use crate::trace::{Trace, TraceError};

/// A launch is given up after this many bad accesses, since the zeros that they read may keep it in a loop.
const MOST_BAD_ACCESSES: u32 = 100_000;

/// In instructions. A launch that may never end should get to the checks, so that an interrupt has something to show.
const LONGEST_REHEARSAL: u64 = 1 << 28;

#[derive(Clone, Debug, Default)]
pub struct CheckOptions {
    /// Look for the instructions that make NaNs and infinities.
    pub nan: bool,
    /// `None` for all.
    pub launches: Option<RangeInclusive<usize>>,
    pub suppressions: Vec<Suppression>,
}

/// Checks a trace's launches, each from its recorded state. If it is interrupted, the report has a gap that says so.
pub fn check(trace: &Arc<Trace>, options: &CheckOptions, interrupt: &AtomicBool) -> Result<Report, Error> {
    let (first, last) = options.launches.clone().map_or((0, usize::MAX), RangeInclusive::into_inner);
    let last = if last == usize::MAX { trace.launches.len().saturating_sub(1) } else { trace.launch(last)?.number };
    let mut loader = Loader::new(Options { keep_registers: false, ..Options::default() });
    let mut memory = memory_before(trace, first, &mut Backend::interpreter(loader.options.fuse, 1), interrupt)?;
    let (mut findings, mut defined) = (Findings::new(options.suppressions.clone()), Defined::default());
    for recorded in &trace.launches[first..=last] {
        if recorded.number > first {
            memory.prepare(recorded)?;
        }
        defined.prepare(trace, recorded)?;
        if let Some(reason) = &recorded.no_ptx {
            // Among launches that can be checked, those of a library are only passed over.
            if recorded.after.is_none() || trace.launches[first..=last].iter().all(|launch| launch.no_ptx.is_some()) {
                findings.gap(recorded.number, reason);
            } else if trace.launches[first..recorded.number].iter().all(|launch| launch.no_ptx.is_none()) {
                findings.caveat(recorded.number, "there is no PTX to check; it and any others like it are passed over");
            }
            memory.apply(recorded, recorded.after.as_deref().unwrap_or_default())?;
            defined.assume_all();
            continue;
        }
        let launch = loader.launch(&mut memory, recorded.number)?;
        let written = rehearse(&launch, &mut memory, interrupt)?;
        // The next launch starts from the recorded state, so that its positions mean the same in the debugger.
        let is_recorded = recorded.after.is_some() || recorded.fault.is_some();
        memory.keep_history(is_recorded && recorded.number < last);
        let is_finished = watch(&launch, &mut memory, written, &mut defined, options, &mut findings, interrupt)?;
        if recorded.number == last {
            break;
        }
        if interrupt.load(Relaxed) || !is_finished && !is_recorded {
            findings.gap(recorded.number + 1, "it and all later launches need the result of the one before");
            break;
        }
        if !is_finished {
            defined.assume_all();
        }
        let mut undo = memory.take_undo();
        undo.spare(RegionId::Heap);
        memory.undo(&undo)?;
        memory.apply(recorded, recorded.after.as_deref().unwrap_or_default())?;
    }
    Ok(findings.report)
}

/// The regions that a launch writes, from a plain run that is then undone; `None` if that run does not finish.
/// Reads of any other region cannot race, and most reads are such.
fn rehearse(launch: &Arc<Launch>, memory: &mut Memory, interrupt: &AtomicBool) -> Result<Option<Vec<RegionId>>, Error> {
    let heap = memory.heap().clone();
    memory.forget_writes();
    memory.keep_history(true);
    let (mut machine, mut status) = (Machine::new(launch.clone()), Status::Stopped);
    while status == Status::Stopped && machine.clock() < LONGEST_REHEARSAL && !interrupt.load(Relaxed) {
        status = machine.run(memory, &mut (), machine.clock() + SLICE);
    }
    let written = memory.regions().filter(|region| region.was_written()).map(|region| region.id).collect();
    let undo = memory.take_undo();
    memory.undo(&undo)?;
    *memory.heap() = heap;
    Ok((status == Status::Finished).then_some(written))
}

/// Runs a launch under all checkers. Returns whether it finished.
fn watch(
    launch: &Arc<Launch>,
    memory: &mut Memory,
    written: Option<Vec<RegionId>>,
    defined: &mut Defined,
    options: &CheckOptions,
    findings: &mut Findings,
    interrupt: &AtomicBool,
) -> Result<bool, Error> {
    findings.start_launch(launch);
    let (sites, regions) = (Sites::new(&launch.program).map_err(TraceError::from)?, Regions::new(memory));
    let mut checkers: Vec<Box<dyn Checker>> = vec![
        Box::new(bounds::Bounds::new(launch, &sites, memory)),
        Box::new(uninitialised::Uninitialised::new(launch, &sites, &regions, defined)),
        Box::new(barriers::Barriers::default()),
        Box::new(masks::Masks::new(&sites)),
        Box::new(products::Products::default()),
    ];
    match race::Races::new(launch, &sites, &regions, written.as_deref()) {
        Ok(races) => checkers.push(Box::new(races)),
        Err(why) => findings.gap(launch.number, format!("it was not checked for races: {why}")),
    }
    if options.nan {
        checkers.push(Box::new(nan::Nans::new(&sites)));
    }
    let (mut watch, mut machine) =
        (Watch::new(launch, &sites, &regions, checkers, findings), Machine::new(launch.clone()));
    let mut bad_accesses = 0;
    let stop = loop {
        // A bad access is let through only once, so that the next is counted too.
        let length = if machine.forgiven.is_empty() { SLICE } else { 1 };
        let status = machine.run(memory, &mut watch, machine.clock() + length);
        let forgiven = std::mem::take(&mut machine.forgiven);
        let fault = match status {
            Status::Finished => break None,
            _ if interrupt.load(Relaxed) => {
                break Some(format!("it was interrupted at {}", machine.whereabouts().unwrap_or("a fault".into())));
            }
            Status::Stopped => continue,
            Status::Faulted(fault) => fault,
        };
        match &fault.cause {
            Cause::Trace(error) => return Err(error.clone().into()),
            cause if !cause.is_kernel_bug() => break Some(fault.report(launch)),
            _ => faults::report(&fault, &machine, &sites, watch.findings),
        }
        bad_accesses += 1;
        let can_go_on = fault.cause.bad_access().is_some() && !forgiven.contains(&fault.pc);
        if !can_go_on || bad_accesses == MOST_BAD_ACCESSES {
            break Some(format!("it cannot go on past the fault at position {}", fault.position));
        }
        machine.forgiven.push(fault.pc);
    };
    watch.finish();
    stop.iter().for_each(|why| findings.gap(launch.number, why));
    Ok(stop.is_none())
}
