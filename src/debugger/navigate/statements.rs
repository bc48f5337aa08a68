//! Moving through a Triton kernel by its statements, in the order of the source, and stopping at them.
//!
//! A breakpoint on a statement is hit once for the whole block, each time that the block runs it.

use std::sync::Arc;

use super::navigator::Navigator;
use super::run::stop_at_hit;
use crate::debugger::breakpoints::BreakpointProbe;
use crate::debugger::command::{Direction, Stride};
use crate::debugger::debuggee::Debuggee;
use crate::debugger::error::Error;
use crate::debugger::expression::Expression;
use crate::debugger::inspect;
use crate::debugger::reply::{Event, StopReason};
use crate::debugger::symbols::Location;
use crate::debugger::thread::Thread;
use crate::debugger::timeline::{Forward, Hit};
use crate::debugger::triton::{ClusterProbe, NoTiles, Route, RoutePosition, Statement, is_triton};
use crate::machine::{Position, Status, WarpId};

/// Where a run must pause, to see whether a statement's breakpoint stops it.
#[derive(Clone, Copy, Debug)]
pub enum Waypoint {
    /// A statement of the focused block, with its moment.
    Statement(usize, Position),
    /// The start of any cluster after this one.
    AfterCluster(u64),
}

fn position(navigator: &Navigator, route: &Route, statement: usize) -> Position {
    Position { launch: navigator.debuggee.launch().number, warp: route.warp, count: route.stop(statement) }
}

/// One stride by statements. `None` if the kernel is not stepped so.
pub fn stride(navigator: &mut Navigator, direction: Direction, stride: Stride) -> Result<Option<StopReason>, Error> {
    if !matches!(stride, Stride::Line | Stride::IntoLine | Stride::OutOfFunction) {
        return Ok(None);
    }
    if direction == Direction::Forward && navigator.debuggee.pc().is_none() {
        return go_on_with_next_block(navigator);
    }
    navigator.debuggee.follow_statements(true)?;
    let Some((route, here)) = navigator.debuggee.route() else { return Ok(None) };
    let Some(depth) = navigator.debuggee.selected_statement().map(|statement| statement.depth) else { return Ok(None) };
    let is_goal = |statement: &Statement| match stride {
        Stride::Line => statement.depth <= depth,
        Stride::OutOfFunction => statement.depth < depth,
        _ => true,
    };
    walk(navigator, &route, here, direction, is_goal).map(Some)
}

/// After a block's last statement. Its other warps would only repeat the same statements.
fn go_on_with_next_block(navigator: &mut Navigator) -> Result<Option<StopReason>, Error> {
    let timeline = navigator.timeline();
    let launch = timeline.launch().clone();
    if !is_triton(&launch.program) || timeline.status != Status::Stopped {
        return Ok(None);
    }
    let clusters = timeline.focus.cluster(&launch) + 1..u64::MAX;
    let reason = match timeline.find_next(&mut ClusterProbe { launch, clusters }, Forward::FROM_NOW)? {
        Some(hit) => {
            timeline.focus = hit.thread;
            StopReason::OtherThread(Direction::Forward)
        }
        None => navigator.check_for_end()?.map_or_else(|| navigator.leave_launch(), Ok)?,
    };
    Ok(Some(leave(navigator, reason)))
}

/// `None` unless the location is a statement of the focused block's marked build.
pub fn until(navigator: &mut Navigator, direction: Direction, goal: &Location) -> Result<Option<StopReason>, Error> {
    let (Location::SourceLine { file, line }, Some((route, here))) = (goal, navigator.debuggee.route()) else {
        return Ok(None);
    };
    let is_goal = |statement: &Statement| statement.lines.contains(file, *line);
    if navigator.debuggee.why_no_tiles().is_some() || !route.statements.iter().any(is_goal) {
        return Ok(None);
    }
    walk(navigator, &route, here, direction, is_goal).map(Some)
}

/// Goes to the statement that assigned a Triton variable. `None` if the expression is about anything else.
pub fn to_assignment(navigator: &mut Navigator, value: &Expression) -> Result<Option<StopReason>, Error> {
    let debuggee = &*navigator.debuggee;
    let variable = value.names().first().and_then(|name| debuggee.scope().triton_variable(name));
    let is_in_memory = inspect::cell(debuggee, value).is_ok();
    let (Some(variable), Some((route, _)), false) = (variable, debuggee.route(), is_in_memory) else { return Ok(None) };
    let statement = route.assigning(variable.since);
    jump(navigator, &route, statement)?;
    navigator.stop_for(StopReason::Step).map(Some)
}

/// Goes to the nearest statement that is a goal. Going forward, the focused thread's breakpoints stop it on the way.
fn walk(
    navigator: &mut Navigator,
    route: &Route,
    here: RoutePosition,
    direction: Direction,
    is_goal: impl Fn(&Statement) -> bool,
) -> Result<StopReason, Error> {
    let (RoutePosition::At(index) | RoutePosition::Before(index)) = here;
    if direction == Direction::Backward {
        let Some(goal) = route.statements[..index].iter().rposition(is_goal) else {
            navigator.debuggee.statements.unpin();
            navigator.seek_position(Position { count: 0, ..position(navigator, route, 0) })?;
            navigator.debuggee.catch_up();
            return Ok(StopReason::ThreadStart);
        };
        return jump(navigator, route, goal).and_then(|()| navigator.stop_for(StopReason::Step));
    }
    let breakpoints = navigator.statement_breakpoints();
    let first = index + usize::from(here == RoutePosition::At(index));
    for (index, statement) in route.statements.iter().enumerate().skip(first) {
        let is_there = is_goal(statement);
        if !is_there && !navigator.breakpoints.any_at_statement(&breakpoints, index, statement) {
            continue;
        }
        let count = route.stop(index);
        if count > navigator.timeline().executed() {
            match navigator.advance_thread(None, |step| step.count >= count)? {
                StopReason::Step => navigator.debuggee.arrive_at_statement(index),
                reason => return Ok(leave(navigator, reason)),
            }
        } else {
            jump(navigator, route, index)?;
        }
        // As between instructions, a step that ends on a breakpoint is only a step. A watchpoint has news all the same.
        let is_tested = |number: &u32| !is_there || navigator.breakpoints.is_watchpoint(*number);
        let tested: Vec<u32> = breakpoints.iter().copied().filter(is_tested).collect();
        let hit = navigator.breakpoints.test_statement(&tested, navigator.debuggee, route, index, true);
        if let Some(reason) = hit.or(is_there.then_some(StopReason::Step)) {
            return Ok(reason);
        }
    }
    let reason = navigator.advance_thread(None, |_| false)?;
    Ok(leave(navigator, reason))
}

/// For a stop that is not at a statement.
fn leave(navigator: &mut Navigator, reason: StopReason) -> StopReason {
    navigator.debuggee.statements.unpin();
    navigator.debuggee.catch_up();
    reason
}

/// Goes to a statement's moment, and stops at nothing on the way but a fault.
fn jump(navigator: &mut Navigator, route: &Route, statement: usize) -> Result<(), Error> {
    if navigator.seek_position(position(navigator, route, statement))? {
        navigator.debuggee.arrive_at_statement(statement);
    } else {
        navigator.debuggee.catch_up();
    }
    Ok(())
}

/// The focused block's route, if its statements have their variables. If not, the user is told why, once.
fn route_for_breakpoints(navigator: &mut Navigator) -> Result<Option<Arc<Route>>, Error> {
    navigator.debuggee.catch_up();
    navigator.debuggee.follow_statements(false)?;
    match navigator.debuggee.why_no_tiles() {
        None => return Ok(navigator.debuggee.route().map(|(route, _)| route)),
        Some(NoTiles::NoThread) => {}
        Some(_) if navigator.events.iter().any(|event| matches!(event, Event::NoTiles { .. })) => {}
        Some(why) => navigator.events.push(Event::NoTiles { block: navigator.debuggee.coordinates().block, why }),
    }
    Ok(None)
}

/// The next place at which a run forward must pause. `None` if no breakpoint is on a statement of this launch.
pub fn next_waypoint(navigator: &mut Navigator) -> Result<Option<Waypoint>, Error> {
    let breakpoints = navigator.breakpoints_in_marked_build();
    if breakpoints.is_empty() {
        return Ok(None);
    }
    let next_block = Waypoint::AfterCluster(navigator.debuggee.focus().cluster(navigator.debuggee.launch()));
    let Some(route) = route_for_breakpoints(navigator)? else { return Ok(Some(next_block)) };
    let timeline = &navigator.debuggee.timeline;
    let first = match (navigator.debuggee.statements.pinned(timeline), timeline.executed()) {
        (Some(pinned), _) => pinned + 1,
        (None, 0) => 0,
        (None, executed) => route.first_from(executed + 1),
    };
    let mut later = route.statements.iter().enumerate().skip(first);
    let next = later.find(|(index, statement)| navigator.breakpoints.any_at_statement(&breakpoints, *index, statement));
    Ok(Some(next.map_or(next_block, |(index, _)| Waypoint::Statement(index, position(navigator, &route, index)))))
}

/// Whether a run that has come to a statement stops there.
pub fn reach(navigator: &mut Navigator, statement: usize, counts_hits: bool) -> Option<StopReason> {
    navigator.debuggee.arrive_at_statement(statement);
    let (route, _) = navigator.debuggee.route()?;
    let breakpoints = navigator.breakpoints_in_marked_build();
    navigator.breakpoints.test_statement(&breakpoints, navigator.debuggee, &route, statement, counts_hits)
}

/// The last instruction that any breakpoint stops at, in this cluster or an earlier one, and before the clock `end`.
fn last_instruction_hit(navigator: &mut Navigator, cluster: u64, end: u64) -> Result<Option<Hit>, Error> {
    let Debuggee { timeline, symbols, sources, .. } = &mut *navigator.debuggee;
    let launch = timeline.launch().clone();
    let mut later = ClusterProbe { launch: launch.clone(), clusters: cluster + 1..u64::MAX };
    timeline.find_next(&mut later, Forward::FROM_NOW)?;
    timeline.seek(timeline.clock().min(end))?;
    let probe = BreakpointProbe::new(navigator.breakpoints, &[], &launch, symbols, sources);
    timeline.find_previous(&mut probe.without_counting())
}

/// Goes back to the last statement of this launch at which a breakpoint stops a run, unless `instruction_hit` comes later. In a
/// block without variables, instructions trigger the breakpoints, as they do going forward.
pub fn run_back(navigator: &mut Navigator, instruction_hit: Option<&Hit>) -> Result<Option<StopReason>, Error> {
    let breakpoints = navigator.breakpoints_in_marked_build();
    let timeline = navigator.timeline();
    let launch = timeline.launch().clone();
    let isolated = timeline.history.plans.isolated(launch.number);
    let is_over = timeline.status == Status::Finished;
    let last = isolated.unwrap_or(if is_over { launch.cluster_count() - 1 } else { timeline.focus.cluster(&launch) });
    let first = isolated.or(instruction_hit.map(|hit| hit.thread.cluster(&launch))).unwrap_or(0);
    let now = timeline.clock();
    // The clusters from this one on are known to have no instruction that a breakpoint stops at.
    let mut without_hits = u64::MAX;
    for cluster in (first..=last).rev() {
        let timeline = navigator.timeline();
        let is_inside = timeline.focus.cluster(&launch) == cluster && timeline.pc().is_some();
        if !is_inside {
            timeline.focus = Thread { warp: WarpId { block: launch.block_of(cluster, 0), warp: 0 }, ..timeline.focus };
            navigator.retreat_thread(None, |_| true)?;
        }
        let Some(route) = route_for_breakpoints(navigator)? else {
            if cluster < without_hits {
                match last_instruction_hit(navigator, cluster, now)? {
                    Some(hit) if instruction_hit.is_some_and(|known| known.clock >= hit.clock) => return Ok(None),
                    Some(hit) if hit.thread.cluster(&launch) == cluster => {
                        return stop_at_hit(navigator, hit, true).map(Some);
                    }
                    hit => without_hits = hit.map_or(0, |hit| hit.thread.cluster(&launch) + 1),
                }
                // The next cluster is looked for backward from here.
                navigator.timeline().seek(now)?;
            }
            continue;
        };
        let timeline = &navigator.debuggee.timeline;
        let end = match navigator.debuggee.statements.pinned(timeline) {
            _ if !is_inside => route.statements.len(),
            Some(pinned) => pinned,
            None => route.first_from(timeline.executed()),
        };
        for (index, statement) in route.statements[..end].iter().enumerate().rev() {
            if !navigator.breakpoints.any_at_statement(&breakpoints, index, statement) {
                continue;
            }
            navigator.seek_position(position(navigator, &route, index))?;
            if instruction_hit.is_some_and(|hit| hit.clock > navigator.timeline().clock()) {
                return Ok(None);
            }
            if let Some(reason) = reach(navigator, index, false) {
                return Ok(Some(reason));
            }
        }
    }
    Ok(None)
}
