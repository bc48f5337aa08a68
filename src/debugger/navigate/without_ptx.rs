//! Looking for a NaN or an infinity in the launches without PTX, which the timeline only passes.

use std::ops::Range;

use super::navigator::Navigator;
use crate::checks::made_without_ptx;
use crate::debugger::command::Direction;
use crate::debugger::error::Error;
use crate::debugger::reply::StopReason;
use crate::replay::{Backend, all_cores};
use crate::trace::brief_name;

/// The launches without PTX that come just before the present one.
pub fn launches_before(navigator: &Navigator) -> Range<usize> {
    let timeline = &navigator.debuggee.timeline;
    timeline.history.previous_runnable(timeline.number()).map_or(0, |previous| previous + 1)..timeline.number()
}

/// Those that come just after it.
pub fn launches_after(navigator: &Navigator) -> Range<usize> {
    let timeline = &navigator.debuggee.timeline;
    timeline.number() + 1..timeline.history.next_runnable(timeline.number()).unwrap_or(timeline.trace().launches.len())
}

/// Goes to the start of the first launch with PTX after one without; or if there is none, to the end of the last.
pub fn go_beside(navigator: &mut Navigator, launch: usize) -> Result<(), Error> {
    let timeline = navigator.timeline();
    let next = timeline.history.next_runnable(launch).map(|next| (next, 0));
    let previous = timeline.history.previous_runnable(launch).map(|previous| (previous, u64::MAX));
    if let Some((beside, clock)) = next.or(previous) {
        timeline.enter_unless_inside(beside)?;
        timeline.seek(clock)?;
        timeline.keep_focus_alive();
    }
    Ok(())
}

/// The first of some launches without PTX, in a direction, that made a NaN or an infinity when it was recorded. If the
/// last search stopped at one of them, this goes on from there.
pub fn find_non_finite(
    navigator: &mut Navigator,
    mut launches: Range<usize>,
    direction: Direction,
) -> Result<Option<StopReason>, Error> {
    match (navigator.debuggee.launch_without_ptx.filter(|shown| launches.contains(shown)), direction) {
        (Some(shown), Direction::Forward) => launches.start = shown + 1,
        (Some(shown), Direction::Backward) => launches.end = shown,
        (None, _) => {}
    }
    if launches.is_empty() {
        return Ok(None);
    }
    let timeline = navigator.timeline();
    let mut backend = Backend::interpreter(timeline.history.fuses(), all_cores());
    let mut walker = timeline.history.recorded_start(launches.start)?;
    let mut found = None;
    for launch in launches {
        walker.go_to(launch, &mut backend, &timeline.progress.interrupt)?;
        timeline.check_interrupt()?;
        found = made_without_ptx(&walker)?.map(|made| (launch, made)).or(found);
        if found.is_some() && direction == Direction::Forward {
            break;
        }
    }
    let Some((launch, made)) = found else { return Ok(None) };
    let trace = walker.trace();
    navigator.debuggee.launch_without_ptx = Some(launch);
    let kernel = brief_name(&trace.launches[launch].kernel);
    Ok(Some(StopReason::NonFiniteWithoutPtx { launch, kernel, made: made.to_string() }))
}
