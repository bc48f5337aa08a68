//! Where a command stopped, why, and what happened on the way.

use super::values::in_full;
use crate::checks::{Finding, FindingSide};
use crate::debugger::breakpoints::{LogEntry, Piece};
use crate::debugger::command::Direction;
use crate::debugger::inspect::{CurrentPlace, SourceText};
use crate::debugger::reply::{Event, Stop, StopReason, TrailStep, WatchHit};
use crate::debugger::results::{Divergence, LaterWriter, Unexpected};
use crate::trace::TraceError;

/// The moment and the thread, then the PTX line and the source line.
pub fn place(place: &CurrentPlace) -> Vec<String> {
    let CurrentPlace { moment, kernel, thread, provenance, is_isolated, code } = place;
    let isolated = if *is_isolated { ", isolated" } else { "" };
    let mut lines = vec![format!("launch {} ({kernel}), {thread}, {moment} [{provenance}{isolated}]", moment.launch)];
    if let Some(code) = code {
        lines.push(format!("  {}:{}: {}", code.module, code.ptx_line, code.ptx));
        lines.extend(code.source.as_ref().map(|SourceText { at, text }| match text {
            Ok(Some(text)) => format!("  {at}: {}", text.trim()),
            Ok(None) => format!("  {at}"),
            Err(TraceError::File { cause, .. }) => format!("  {at} (not shown: {cause})"),
            Err(error) => format!("  {at} (not shown: {error})"),
        }));
    }
    lines
}

/// `None` where the place says it all.
pub fn reason(stop: &Stop) -> Option<String> {
    Some(match &stop.reason {
        StopReason::Step | StopReason::Arrived | StopReason::LaunchStart => return None,
        StopReason::Breakpoint(breakpoint) => format!("{breakpoint}."),
        StopReason::Watchpoint(hit) => watch_hit(hit),
        StopReason::BadCondition(breakpoint, cause) => {
            format!("{breakpoint}: the condition cannot be tested: {cause}.")
        }
        StopReason::MakesNonFinite(made) => format!("This instruction makes {made}."),
        StopReason::LoadsNonFinite => "This instruction loads a NaN or an infinity.".into(),
        StopReason::NonFiniteWithoutPtx { launch, kernel, made } => {
            format!("Launch {launch} ({kernel}), which has no PTX, {made}.")
        }
        StopReason::Fault { fault, report } if fault.cause.bad_access().is_some() => {
            format!("{report}\n`ignore` goes on past it: a read gives zeros, and a write is dropped.")
        }
        StopReason::Fault { report, .. } => report.clone(),
        StopReason::Findings(findings) => findings.iter().flat_map(finding).collect::<Vec<_>>().join("\n"),
        StopReason::ThreadExited => "The thread has exited.".into(),
        StopReason::ThreadStart => "This is the thread's first instruction.".into(),
        StopReason::ThreadEnd => "The thread had exited; this is its last instruction.".into(),
        StopReason::OtherThread(Direction::Forward) => format!("Going on with {}.", stop.place.thread),
        StopReason::OtherThread(Direction::Backward) => format!("Going back with {}.", stop.place.thread),
        StopReason::TraceStart => "This is the start of the trace.".into(),
        StopReason::TraceEnd => "This is the end of the trace.".into(),
        StopReason::IsolatedBlockFinished => "The isolated block has finished. The launch's result needs the others: \
             `isolate off` or `boundary` runs them."
            .into(),
        StopReason::BlockFarAhead { block, instructions } => format!(
            "Block {block} is about {} million instructions ahead. `isolate` runs it alone, at once; any other \
             command runs up to it first.",
            instructions / 1_000_000
        ),
        StopReason::Origin(step) => format!("{} was written by {}.", step.value, trail_writer(step)),
        StopReason::Retraced(value) => format!("Back where {value} was asked about."),
        StopReason::PrintsLine(line) => format!("A thread of this warp prints line {line} here."),
        StopReason::Interrupted => "Interrupted.".into(),
    })
}

/// The instruction that a step of the trail led to.
pub fn trail_writer(TrailStep { launch, thread, ptx_line, source, .. }: &TrailStep) -> String {
    let source = source.as_ref().map_or_else(String::new, |source| format!(" ({source})"));
    format!("PTX line {ptx_line}{source}, {thread}, launch {launch}")
}

fn watch_hit(WatchHit { number, expression, ptx_line, statement, has_written, value }: &WatchHit) -> String {
    let value = value.as_ref().map_or_else(|cause| format!("({cause})"), in_full);
    if let Some(statement) = statement {
        format!("Watchpoint {number}: {statement} has assigned {expression} = {value}")
    } else if *has_written {
        format!("Watchpoint {number}: PTX line {ptx_line} has written {expression} = {value}")
    } else {
        format!("Watchpoint {number}: PTX line {ptx_line} is about to write {expression}, now {value}")
    }
}

/// It may have several lines.
pub fn event(event: &Event) -> String {
    match event {
        Event::LaunchNote { launch, note } => format!("Note on launch {launch}: {note}"),
        Event::Unexpected(found) => unexpected(found),
        Event::Mismatch(found) => {
            let details = found.difference.details(&found.buffer).into_iter().map(|line| format!("\n  {line}"));
            format!("{}.{}", found.difference.describe(&found.buffer, "the reference"), details.collect::<String>())
        }
        Event::Diverged(found) => divergence(found),
        Event::Judged { launch, comparison } => {
            let lines = comparison.lines("the recording").into_iter().map(|line| format!("Launch {launch}: {line}."));
            lines.collect::<Vec<_>>().join("\n")
        }
        Event::InputsMayBeStale { launch } => format!(
            "Warning: what the host and launches without PTX wrote before launch {launch} is as recorded, though it \
             may have depended on a result that has changed."
        ),
        Event::EditsDropped { remaining: 0, .. } => "The edits are dropped.".into(),
        Event::EditsDropped { count, remaining } => format!("Edits dropped: {count}. Edits kept: {remaining}."),
        Event::Ignoring { ptx_line, was_on_the_way } => format!(
            "{}For the rest of this launch, a bad read at PTX line {ptx_line} gives zeros, and a bad write is dropped.",
            if *was_on_the_way { "There is a bad access on the way. " } else { "" }
        ),
        Event::LaunchRan { launch, gpu: Some(name) } => format!("Launch {launch} ran on the GPU ({name})."),
        Event::LaunchRan { launch, gpu: None } => format!("Launch {launch} ran on the interpreter."),
        Event::LaunchFailedOnGpu { launch, report } => format!("Launch {launch} {report}"),
        Event::NoGpu(why) => format!("No GPU: {why}"),
        Event::Isolated { block, with_cluster } => format!(
            "{} {block} runs alone, without what other blocks write.",
            if *with_cluster { "The cluster of block" } else { "Block" }
        ),
        Event::IsolationEnded => "The launch starts again with all its blocks.".into(),
        Event::ThreadNeverStarts(thread) => {
            format!("The launch stops before {thread} starts; `isolate` can run its block alone.")
        }
        Event::Compared(report) => report.lines().join("\n"),
        Event::OtherSideShown(name) => format!("Beside each logged register is the value that {name} had."),
        Event::Reloaded { path, launch, breakpoints } => {
            format!("Read {} again; launch {launch} starts anew. Breakpoints kept: {breakpoints}.", path.display())
        }
        Event::AsRecorded { launch, is_after: true } => format!("As recorded after launch {launch}:"),
        Event::AsRecorded { launch, is_after: false } => format!("As recorded before launch {launch}:"),
        Event::NotOfShownLaunch { shown, launch } => {
            format!("Launch {shown} has no PTX, so this is about launch {launch}, where the debugger stands.")
        }
        Event::FlatIndex { tensor, shape } => {
            format!(
                "One index counts through all of `{tensor}`, whose shape is {shape:?}; `{tensor}[N, :]` picks a row."
            )
        }
        Event::EmptySlice { tensor, shape } => format!("The slice is empty: `{tensor}` has the shape {shape:?}."),
        Event::WatchpointsDropped => "The watchpoints are dropped, since what they watched may have moved.".into(),
        Event::ExpectationDropped(buffer) => {
            format!("`--expect {buffer}` is dropped: there is no longer a buffer of that name and size.")
        }
        Event::Checked(report) => {
            let verdict = format!("The checks of the trace as recorded: {}.", report.verdict());
            [verdict].into_iter().chain(report.coverage.details()).collect::<Vec<_>>().join("\n")
        }
        Event::NoTiles { block, why } => {
            format!("Breakpoints cannot use Triton's variables in block {block}, and perhaps in others: {why}.")
        }
        Event::Logged(entry) => logged(entry),
        Event::LogCut { left_out } => {
            format!("{left_out} more messages are left out; a condition would choose among them.")
        }
    }
}

fn logged(LogEntry { thread, pieces }: &LogEntry) -> String {
    let pieces = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => text.clone(),
        Piece::Value(Ok(value)) => value.to_string(),
        Piece::Value(Err(cause)) => format!("({cause})"),
    });
    format!("{thread}: {}", pieces.collect::<String>())
}

/// Its kind and summary, and then a line for each thread that has a part in it.
pub fn finding(finding: &Finding) -> Vec<String> {
    let mut lines = vec![format!("{}: {}", finding.kind.name(), finding.summary)];
    for FindingSide { thread, block, action, ptx_line, places, .. } in &finding.sides {
        let source = places.first().map_or_else(String::new, |source| format!(" ({source})"));
        lines.push(format!("  thread {thread} of block {block} {action} at PTX line {ptx_line}{source}"));
    }
    lines
}

fn unexpected(Unexpected { launch, buffer, difference, later_writer, .. }: &Unexpected) -> String {
    let difference = difference.describe(buffer, "the reference");
    match later_writer {
        None => format!("Launch {launch}: {difference}. `mismatch` goes to the store."),
        Some(LaterWriter::LaunchWithoutPtx(launch)) => format!("Launch {launch}, which has no PTX: {difference}."),
        Some(LaterWriter::Host { before_launch }) => format!("Before launch {before_launch}: {difference}."),
    }
}

fn divergence(Divergence { launch, buffers, text_differs }: &Divergence) -> String {
    let mut clauses: Vec<_> =
        buffers.iter().map(|(name, difference)| difference.describe(name, "the recording")).collect();
    clauses.extend(text_differs.then(|| "the printed text is not the recorded one".into()));
    let lines: Vec<_> = clauses.iter().map(|clause| format!("Launch {launch}: {clause}.")).collect();
    lines.join("\n") + " `mismatch` says whether that is wrong, and goes there."
}
