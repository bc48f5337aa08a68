//! Going to the instruction that gives the first wrong result.
//!
//! A result is wrong if `--expect` has another, or if `wys run` would call it a mismatch. One that `wys run` would leave
//! undecided is gone to only if nothing is wrong.

use super::navigator::Navigator;
use super::{focus, goto, origin};
use crate::compare::{Comparison, TextDifference, Verdict, judge_launch};
use crate::debugger::error::{Error, MismatchCoverage};
use crate::debugger::expression::{Format, Value};
use crate::debugger::inspect::Variable;
use crate::debugger::reply::{Answer, Event, Followed, Outcome, OutsideWriter, StopReason, TrailStep};
use crate::debugger::results::{LaterWriter, Unexpected};
use crate::debugger::thread::{Moment, Thread};
use crate::replay::last_writer::Cell;
use crate::trace::Difference;

/// What a search through the launches comes to.
enum SearchResult {
    Unexpected(Unexpected),
    /// A launch, and how it compares with its recording.
    Judged(usize, Comparison),
    /// A launch did not finish.
    Stopped(StopReason),
    Nothing(MismatchCoverage),
}

/// Searches from this launch on, or from an earlier one whose result has been seen to differ.
pub fn go_to_first(navigator: &mut Navigator, trail: &mut Vec<TrailStep>) -> Result<Outcome, Error> {
    if navigator.debuggee.is_isolated() {
        focus::end_isolation(navigator)?;
    }
    let start = navigator.debuggee.moment();
    let finding = search(navigator)?;
    // What was noticed on the way has now been judged.
    navigator
        .events
        .retain(|event| !matches!(event, Event::Unexpected(_) | Event::Diverged(_) | Event::InputsMayBeStale { .. }));
    match finding {
        SearchResult::Unexpected(unexpected) => go_to_unexpected(navigator, trail, unexpected),
        SearchResult::Judged(launch, comparison) => go_to_difference(navigator, trail, launch, comparison),
        SearchResult::Stopped(reason) => Ok(Outcome::Stopped(reason)),
        SearchResult::Nothing(compared) => {
            navigator.seek_moment(start)?;
            Err(Error::NoMismatch(compared.into()))
        }
    }
}

fn search(navigator: &mut Navigator) -> Result<SearchResult, Error> {
    let trace = navigator.debuggee.trace().clone();
    let first_unexpected = navigator.results.first_unexpected().map(|unexpected| unexpected.launch);
    let known = first_unexpected.into_iter().chain(navigator.results.first_diverged());
    let first_launch = known.fold(navigator.timeline().number(), usize::min);
    navigator.timeline().enter_unless_inside(first_launch)?;
    let mut compared = MismatchCoverage {
        first_launch,
        launches: trace.launches.len() - first_launch,
        is_recording_interpreted: trace.is_interpreted,
        ..MismatchCoverage::default()
    };
    let mut undecided = None;
    loop {
        if navigator.debuggee.is_isolated() {
            focus::end_isolation(navigator)?;
        }
        navigator.timeline().seek(u64::MAX)?;
        if let Some(fault) = navigator.check_for_end()? {
            return Ok(SearchResult::Stopped(fault));
        }
        if let Some(unexpected) = navigator.results.first_unexpected() {
            return Ok(SearchResult::Unexpected(unexpected.clone()));
        }
        let launch = navigator.timeline().number();
        let due = navigator.results.due(&navigator.debuggee.timeline);
        compared.expected.extend(due.iter().map(|(expectation, _)| trace.buffer(expectation.buffer).name.clone()));
        if let Some(comparison) = judge(navigator)? {
            compared.with_recording += 1;
            match comparison.verdict() {
                Verdict::Same => {}
                Verdict::Explained => compared.explained.extend(comparison.cause().map(|cause| (launch, cause))),
                Verdict::Undecided => undecided = undecided.or(Some(SearchResult::Judged(launch, comparison))),
                Verdict::Mismatch => return Ok(SearchResult::Judged(launch, comparison)),
            }
        }
        if !matches!(navigator.leave_launch()?, StopReason::LaunchStart) {
            let names = navigator.results.expectations.iter().map(|expectation| &trace.buffer(expectation.buffer).name);
            compared.not_reached = names.filter(|name| !compared.expected.contains(name)).cloned().collect();
            return Ok(undecided.unwrap_or(SearchResult::Nothing(compared)));
        }
    }
}

/// How the launch that has just finished compares with its recording; `None` if that cannot be said.
fn judge(navigator: &Navigator) -> Result<Option<Comparison>, Error> {
    let timeline = &navigator.debuggee.timeline;
    let number = timeline.number();
    if timeline.is_edited() || timeline.trace().launches[number].after.is_none() {
        return Ok(None);
    }
    // After a launch has diverged, later ones have started from other memory than `wys run` gives them.
    if navigator.results.is_as_recorded(timeline) && !navigator.results.has_changed_by(number) {
        return Ok(Some(Comparison::default()));
    }
    let comparison = judge_launch(timeline.trace(), number, timeline.history.fuses(), &timeline.progress.interrupt)?;
    timeline.check_interrupt()?;
    Ok(comparison)
}

fn go_to_end_of(navigator: &mut Navigator, launch: usize) -> Result<(), Error> {
    let now = navigator.debuggee.moment();
    let focus = if launch == now.launch { now.focus } else { Thread::default() };
    navigator.seek_moment(Moment { launch, position: None, focus })?;
    navigator.debuggee.catch_up();
    Ok(())
}

fn wrong_element(navigator: &Navigator, buffer: &str, address: u64, difference: &Difference) -> Followed {
    let value = Value::of(navigator.debuggee.scope().number(difference.got, Format::Natural));
    Followed {
        variable: Variable { name: difference.element(buffer, difference.first), value },
        expected: Some(difference.expected),
        cell: Cell::Global { address, size: difference.got.ty.size() as u64 },
    }
}

fn go_to_unexpected(
    navigator: &mut Navigator,
    trail: &mut Vec<TrailStep>,
    unexpected: Unexpected,
) -> Result<Outcome, Error> {
    // The search may have come to another kernel.
    navigator.debuggee.catch_up();
    let element = wrong_element(navigator, &unexpected.buffer, unexpected.address, &unexpected.difference);
    navigator.events.push(Event::Mismatch(unexpected.clone().into()));
    let writer = match unexpected.later_writer {
        None => return origin::follow(navigator, trail, element),
        Some(LaterWriter::Host { before_launch }) => OutsideWriter::Host { before_launch },
        Some(LaterWriter::LaunchWithoutPtx(launch)) => {
            OutsideWriter::without_ptx(navigator.debuggee.trace(), launch, false)
        }
    };
    Ok(Outcome::Answered(Answer::NoInstruction(element.into(), writer)))
}

fn go_to_difference(
    navigator: &mut Navigator,
    trail: &mut Vec<TrailStep>,
    launch: usize,
    comparison: Comparison,
) -> Result<Outcome, Error> {
    // It was judged from its recorded start, so that is the run to show.
    if navigator.results.first_diverged().is_some_and(|first| first < launch) {
        goto::launch(navigator, launch)?;
    }
    go_to_end_of(navigator, launch)?;
    let buffer = comparison.gravest_buffer().filter(|buffer| buffer.reason.verdict() == comparison.verdict()).cloned();
    let text = comparison.text.clone();
    navigator.events.push(Event::Judged { launch, comparison: comparison.into() });
    match (buffer, text) {
        (Some(buffer), _) => {
            let start = navigator.debuggee.memory().region(buffer.region).address;
            let address = start + buffer.difference.first * buffer.difference.got.ty.size() as u64;
            let element = wrong_element(navigator, &buffer.name, address, &buffer.difference);
            origin::follow(navigator, trail, element)
        }
        (None, Some(text)) if text.ours.is_some() => go_to_print(navigator, &text).map(Outcome::Stopped),
        (None, _) => Ok(Outcome::Stopped(StopReason::Arrived)),
    }
}

/// From the end of a launch, goes back to the call that starts a line of its output. It bisects the launch's clocks.
fn go_to_print(navigator: &mut Navigator, text: &TextDifference) -> Result<StopReason, Error> {
    let timeline = navigator.timeline();
    let earlier_lines = timeline.machine.output.split_inclusive('\n').take(text.line - 1);
    let start: usize = earlier_lines.map(str::len).sum();
    let mut before = 0;
    let mut after = timeline.clock();
    while after - before > 1 {
        let middle = before.midpoint(after);
        timeline.seek(middle)?;
        if timeline.machine.output.len() > start { after = middle } else { before = middle }
    }
    timeline.seek(before)?;
    timeline.focus_next_to_run();
    Ok(StopReason::PrintsLine(text.line))
}
