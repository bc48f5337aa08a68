//! Running all threads, through as many launches as it takes.

use super::navigator::Navigator;
use super::probes::{FindingProbe, NanProbe, PositionProbe};
use super::statements::{self, Waypoint};
use super::without_ptx::{find_non_finite, go_beside, launches_after, launches_before};
use crate::checks::Finding;
use crate::debugger::breakpoints::BreakpointProbe;
use crate::debugger::command::Direction;
use crate::debugger::debuggee::Debuggee;
use crate::debugger::edit;
use crate::debugger::error::Error;
use crate::debugger::reply::{Event, StopReason};
use crate::debugger::thread::Thread;
use crate::debugger::timeline::{Forward, Found, Hit, Probe};
use crate::debugger::triton::ClusterProbe;
use crate::machine::Status;
use crate::replay::Ending;

/// What a run stops at, besides breakpoints and either end of the trace.
#[derive(Clone, Copy, Debug)]
pub struct StopAt<'a> {
    /// Without this they are let through, as by `ignore`. Nothing can go on past any other fault.
    pub bad_accesses: bool,
    pub nans: bool,
    pub findings: &'a [Finding],
}

pub fn resume(navigator: &mut Navigator, direction: Direction, stop_at: StopAt) -> Result<StopReason, Error> {
    match direction {
        Direction::Forward => forward(navigator, Forward::default(), stop_at),
        Direction::Backward => backward(navigator, stop_at),
    }
}

/// If a launch without PTX is shown, the search starts at its start; or after it, if the last search stopped there.
pub fn until_nan(navigator: &mut Navigator, direction: Direction, stop_at: StopAt) -> Result<StopReason, Error> {
    let stop_at = StopAt { nans: true, ..stop_at };
    let last_stop = navigator.debuggee.launch_without_ptx;
    let Some(shown) = navigator.debuggee.shown_without_ptx.filter(|&shown| Some(shown) != last_stop) else {
        return resume(navigator, direction, stop_at);
    };
    go_beside(navigator, shown)?;
    // A search leaves out the launch of the last stop, and all that it passed on the way there.
    match direction {
        Direction::Forward => {
            navigator.debuggee.launch_without_ptx = shown.checked_sub(1);
            start(navigator, stop_at)
        }
        Direction::Backward => {
            navigator.debuggee.launch_without_ptx = Some(shown);
            backward(navigator, stop_at)
        }
    }
}

/// Runs forward, and may stop at the present instruction.
pub fn start(navigator: &mut Navigator, stop_at: StopAt) -> Result<StopReason, Error> {
    forward(navigator, Forward::FROM_NOW, stop_at)
}

fn forward(navigator: &mut Navigator, mut options: Forward, stop_at: StopAt) -> Result<StopReason, Error> {
    // The debugger opens at the first launch that has PTX, so those before it have yet to be looked at.
    let before = launches_before(navigator);
    let is_among_them = before.start == 0 || navigator.debuggee.launch_without_ptx.is_some();
    if stop_at.nans && is_among_them && navigator.timeline().clock() == 0 {
        if let Some(reason) = find_non_finite(navigator, before, Direction::Forward)? {
            return Ok(reason);
        }
        options.includes_now |= navigator.debuggee.launch_without_ptx.is_some();
    }
    loop {
        if *navigator.debuggee.status() == Status::Finished {
            let passed = launches_after(navigator);
            let reason = navigator.leave_launch()?;
            if stop_at.nans
                && matches!(reason, StopReason::LaunchStart | StopReason::TraceEnd)
                && let Some(reason) = find_non_finite(navigator, passed, Direction::Forward)?
            {
                return Ok(reason);
            }
            match reason {
                StopReason::LaunchStart => options = Forward::FROM_NOW,
                reason => return Ok(reason),
            }
        }
        let waypoint = statements::next_waypoint(navigator)?;
        // Several statements may share one moment.
        if let Some(Waypoint::Statement(statement, position)) = waypoint
            && position.count <= navigator.timeline().executed()
        {
            match statements::reach(navigator, statement, true) {
                Some(reason) => return Ok(reason),
                None => continue,
            }
        }
        if let Some(hit) = search_launch(navigator, Some(options), stop_at, waypoint)? {
            if let (Found::Goal, Some(waypoint)) = (&hit.found, waypoint) {
                options = Forward::default();
                match waypoint {
                    Waypoint::AfterCluster(_) => navigator.timeline().focus = hit.thread,
                    Waypoint::Statement(at, _) if let Some(reason) = statements::reach(navigator, at, true) => {
                        return Ok(reason);
                    }
                    Waypoint::Statement(..) => {}
                }
                continue;
            }
            // A NaN is found once it has been made, and is shown before that.
            let shows_before = matches!(hit.found, Found::MadeNonFinite(_) | Found::LoadedNonFinite);
            return stop_at_hit(navigator, hit, shows_before);
        }
        if let Some(fault) = navigator.check_for_end()? {
            let ignored = (!stop_at.bad_accesses).then(|| edit::ignore_bad_access(navigator.timeline()));
            let Some(Ok(ptx_line)) = ignored else { return Ok(fault) };
            navigator.events.push(Event::Ignoring { ptx_line, was_on_the_way: true });
            options = Forward::default();
        }
    }
}

fn backward(navigator: &mut Navigator, stop_at: StopAt) -> Result<StopReason, Error> {
    let after = launches_after(navigator);
    let is_past_them =
        *navigator.debuggee.status() == Status::Finished && after.end == navigator.debuggee.trace().launches.len();
    if stop_at.nans
        && is_past_them
        && let Some(reason) = find_non_finite(navigator, after, Direction::Backward)?
    {
        return Ok(reason);
    }
    if navigator.breakpoints.list.is_empty() && !stop_at.nans && stop_at.findings.is_empty() {
        // Nothing can stop it on the way, so the launches between need not be run.
        let timeline = navigator.timeline();
        let first = (0..timeline.number()).find(|&launch| timeline.history.is_runnable(launch));
        timeline.enter_unless_inside(first.unwrap_or(timeline.number()))?;
        timeline.seek(0)?;
    }
    loop {
        if let Some(reason) = search_back(navigator, stop_at)? {
            return Ok(reason);
        }
        let timeline = navigator.timeline();
        timeline.seek(0)?;
        timeline.focus = Thread::default();
        timeline.keep_focus_alive();
        if stop_at.nans
            && let Some(reason) = find_non_finite(navigator, launches_before(navigator), Direction::Backward)?
        {
            return Ok(reason);
        }
        if !navigator.enter_previous_end()? {
            return Ok(StopReason::TraceStart);
        }
    }
}

/// Goes back to the last hit in this launch, of an instruction or of a statement.
fn search_back(navigator: &mut Navigator, stop_at: StopAt) -> Result<Option<StopReason>, Error> {
    navigator.timeline().fill_in()?;
    let timeline = navigator.timeline();
    let now = if timeline.status == Status::Stopped { timeline.clock() } else { u64::MAX };
    let hit = search_launch(navigator, None, stop_at, None)?;
    if !navigator.breakpoints_in_marked_build().is_empty() {
        navigator.timeline().seek(now)?;
        if let Some(reason) = statements::run_back(navigator, hit.as_ref())? {
            return Ok(Some(reason));
        }
    }
    hit.map(|hit| stop_at_hit(navigator, hit, true)).transpose()
}

/// The next hit in this launch; or without options for going `forward`, the last. A waypoint is hit as [`Found::Goal`].
fn search_launch(
    navigator: &mut Navigator,
    forward: Option<Forward>,
    stop_at: StopAt,
    waypoint: Option<Waypoint>,
) -> Result<Option<Hit>, Error> {
    navigator.debuggee.catch_up();
    let left_out =
        if forward.is_some() { navigator.statement_breakpoints() } else { navigator.breakpoints_in_marked_build() };
    let Debuggee { timeline, symbols, sources, .. } = &mut *navigator.debuggee;
    let launch = timeline.launch().clone();
    let mut breakpoints = BreakpointProbe::new(navigator.breakpoints, &left_out, &launch, symbols, sources);
    if forward.is_none() {
        breakpoints = breakpoints.without_counting();
    }
    let nans = stop_at.nans.then(|| NanProbe::new(&launch.program, symbols));
    let waypoint = waypoint.map(|waypoint| match waypoint {
        Waypoint::Statement(_, position) => (Some(PositionProbe(position)), None),
        Waypoint::AfterCluster(last) => {
            (None, Some(ClusterProbe { launch: launch.clone(), clusters: last + 1..u64::MAX }))
        }
    });
    // Breakpoints alone allow a fast-forward, which a pair of probes does not.
    let probe: &mut dyn Probe = match (nans, FindingProbe::new(stop_at.findings, &launch), waypoint) {
        (None, None, None) => &mut breakpoints,
        (nans, findings, waypoint) => &mut ((nans, findings), (breakpoints, waypoint)),
    };
    match forward {
        Some(options) => timeline.find_next(probe, options),
        None => timeline.find_previous(probe),
    }
}

pub(super) fn stop_at_hit(navigator: &mut Navigator, hit: Hit, before_instruction: bool) -> Result<StopReason, Error> {
    navigator.debuggee.statements.unpin();
    navigator.timeline().focus = hit.thread;
    if before_instruction {
        navigator.timeline().seek(hit.clock)?;
    }
    let reason = navigator.reason_for(hit);
    navigator.stop_for(reason)
}

/// Runs this launch from its start on a backend, and stops at the next.
pub fn to_boundary(navigator: &mut Navigator, on_gpu: bool) -> Result<StopReason, Error> {
    let timeline = navigator.timeline();
    let launch = timeline.number();
    let gpu = timeline.history.gpu_name().filter(|_| on_gpu).map(String::from);
    match timeline.run_whole(on_gpu)?.ending {
        Ending::Interrupted(place) => Err(Error::Interrupted(place)),
        Ending::Failed(failure) if on_gpu => {
            navigator.events.push(Event::LaunchFailedOnGpu { launch, report: failure.report });
            Ok(StopReason::Arrived)
        }
        Ending::Failed(_) => {
            timeline.seek(u64::MAX)?;
            navigator.stop_for(StopReason::Arrived)
        }
        Ending::Finished => {
            navigator.events.push(Event::LaunchRan { launch, gpu });
            navigator.check_for_end()?;
            navigator.leave_launch()
        }
    }
}
