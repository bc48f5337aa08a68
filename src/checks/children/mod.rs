//! Checking a launch together with the launches that it makes.
//!
//! The checkers watch one grid at a time. What they cannot see is a race between a grid and its children, which may start
//! as soon as they are asked for, or between children in different streams. `races` looks for those.

mod footprint;
mod happens_before;
mod races;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::checkers::DefinedMemory;
use super::launch::{LaunchOptions, check_launch};
use super::report::Findings;
use crate::machine::memory::RegionId;
use crate::machine::{Launch, Loader, Memory, Options};
use crate::replay::UnlistedChildren;
use crate::trace::TraceError;

const NOT_LISTED: &str = " (in a child launch, which can be stepped only in a trace recorded with `--backend cpu`)";

/// As [`check_launch`], with the launch's descendants, unless the trace lists those as launches of their own.
pub fn check_family(
    launch: &Arc<Launch>,
    memory: &mut Memory,
    options: LaunchOptions,
    defined: &mut DefinedMemory,
    findings: &mut Findings,
    interrupt: &AtomicBool,
) -> Result<bool, TraceError> {
    if !launch.program.launches_children() {
        return check_launch(launch, memory, options, defined, findings, interrupt);
    }
    let mut loader = Loader::new(Options { keep_registers: false, ..Options::default() });
    races::find(launch, memory, &mut loader, findings, interrupt)?;
    let mut has_finished = check_launch(launch, memory, options, defined, findings, interrupt)?;
    let recorded = options.trace.launch(launch.number)?;
    if !has_finished || recorded.lists_children() {
        return Ok(has_finished);
    }

    // The caller may undo the launch's own run, so the descendants get other memory.
    let mut later = memory.fork()?;
    let mut children = UnlistedChildren::of(recorded);
    let known = findings.report.findings.len();
    while has_finished && let Some(child) = children.next(launch, &mut later, &mut loader)? {
        if child.program.launches_children() {
            races::find(&child, &mut later, &mut loader, findings, interrupt)?;
        }
        let options = LaunchOptions { keeps_history: false, ..options };
        has_finished = check_launch(&child, &mut later, options, defined, findings, interrupt)?;
    }
    findings.report.findings[known..].iter_mut().for_each(|finding| finding.summary += NOT_LISTED);
    if options.keeps_history {
        // The recorded result has all else that they leave.
        *memory.heap() = later.heap().clone();
        memory.copy_region(&later, RegionId::Heap)?;
    } else {
        *memory = later;
    }
    Ok(has_finished)
}
