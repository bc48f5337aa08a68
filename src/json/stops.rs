//! Where a command stopped, why, and what happened on the way.

use serde_json::{Value as Json, json};

use super::{merged, values};
use crate::debugger::inspect::CurrentPlace;
use crate::debugger::reply::{Followed, TrailStep};
use crate::debugger::{Event, Moment, Provenance, Stop, StopReason, text};
use crate::trace::Difference;

pub fn position(moment: &Moment) -> Json {
    moment.position.map(|position| position.to_string()).into()
}

pub fn place(place: &CurrentPlace) -> Json {
    let code = place.code.as_ref();
    let source = code.and_then(|code| code.source.as_ref()).map(|source| {
        let text = source.text.as_ref().ok().and_then(Option::as_ref);
        json!({"file": source.at.file, "line": source.at.line, "text": text})
    });
    json!({
        "position": position(&place.moment),
        "launch": place.moment.launch,
        "kernel": place.kernel,
        "block": place.thread.block,
        "thread": place.thread.thread,
        "memory": match place.provenance {
            Provenance::Recorded => "recorded",
            Provenance::Interpreted => "interpreted",
            Provenance::Gpu(_) => "gpu",
            Provenance::Edited => "edited",
        },
        "isolated": place.is_isolated,
        "source": source,
        "ptx": code.map(|code| json!({"file": code.module, "line": code.ptx_line, "text": code.ptx})),
    })
}

pub fn stop(stop: &Stop) -> Json {
    let reason = match &stop.reason {
        StopReason::Step => json!({"reason": "step"}),
        StopReason::Arrived => json!({"reason": "arrived"}),
        StopReason::LaunchStart => json!({"reason": "launch-start"}),
        StopReason::Breakpoint(breakpoint) => json!({"reason": "breakpoint", "number": breakpoint.number}),
        StopReason::Watchpoint(hit) => json!({
            "reason": "watchpoint",
            "number": hit.number,
            "written": hit.has_written,
            "watched": hit.value.as_ref().ok().map(values::value),
        }),
        StopReason::BadCondition(breakpoint, _) => json!({"reason": "bad-condition", "number": breakpoint.number}),
        StopReason::MakesNonFinite(_) => json!({"reason": "makes-nan"}),
        StopReason::LoadsNonFinite => json!({"reason": "loads-nan"}),
        StopReason::NonFiniteWithoutPtx { launch, .. } => json!({"reason": "made-nan-without-ptx", "made_by": launch}),
        StopReason::Fault { fault, .. } => json!({"reason": "fault", "kind": fault.cause.kind()}),
        StopReason::Findings(findings) => json!({"reason": "finding", "kind": findings[0].kind.name()}),
        StopReason::ThreadExited => json!({"reason": "thread-exited"}),
        StopReason::ThreadStart => json!({"reason": "thread-start"}),
        StopReason::ThreadEnd => json!({"reason": "thread-end"}),
        StopReason::OtherThread(_) => json!({"reason": "other-thread"}),
        StopReason::TraceStart => json!({"reason": "trace-start"}),
        StopReason::TraceEnd => json!({"reason": "trace-end"}),
        StopReason::IsolatedBlockFinished => json!({"reason": "isolated-block-finished"}),
        StopReason::BlockFarAhead { instructions, .. } => {
            json!({"reason": "block-far-ahead", "instructions": instructions})
        }
        StopReason::Origin(step) => json!({"reason": "origin", "followed": followed(&step.value)}),
        StopReason::Retraced(value) => json!({"reason": "retraced", "followed": followed(value)}),
        StopReason::PrintsLine(line) => json!({"reason": "prints-line", "output_line": line}),
        StopReason::Interrupted => json!({"reason": "interrupted"}),
    };
    let mut fields = merged(reason, place(&stop.place));
    fields["text"] = text::reason(stop).into();
    fields
}

pub fn followed(followed: &Followed) -> Json {
    let mut fields = values::variable(&followed.variable);
    if let Some(expected) = followed.expected {
        fields["expected"] = values::scalar(expected);
    }
    fields
}

pub fn trail_step(step: &TrailStep) -> Json {
    json!({
        "followed": followed(&step.value),
        "asked_at": position(&step.asked_at),
        "launch": step.launch,
        "block": step.thread.block,
        "thread": step.thread.thread,
        "ptx_line": step.ptx_line,
        "source": step.source,
    })
}

fn difference(buffer: &str, difference: &Difference) -> Json {
    json!({
        "buffer": buffer,
        "count": difference.count,
        "first": difference.first,
        "coordinates": difference.coordinates(),
        "worst": difference.worst_json(),
        "pattern": difference.pattern,
        "value": values::scalar(difference.got),
        "expected": values::scalar(difference.expected),
    })
}

pub fn event(event: &Event) -> Json {
    let fields = match event {
        Event::LaunchNote { launch, .. } => json!({"kind": "launch-note", "launch": launch}),
        Event::Unexpected(found) => {
            let differences = [difference(&found.buffer, &found.difference)];
            json!({"kind": "unexpected", "launch": found.launch, "differences": differences})
        }
        Event::Mismatch(found) => {
            let differences = [difference(&found.buffer, &found.difference)];
            json!({"kind": "mismatch", "launch": found.launch, "differences": differences})
        }
        Event::Diverged(found) => {
            let differences: Json = found.buffers.iter().map(|(name, found)| difference(name, found)).collect();
            json!({"kind": "diverged", "launch": found.launch, "differences": differences})
        }
        Event::Judged { launch, comparison } => {
            let differences: Json =
                comparison.buffers.iter().map(|found| difference(&found.name, &found.difference)).collect();
            json!({"kind": "judged", "launch": launch, "differences": differences})
        }
        Event::InputsMayBeStale { launch } => json!({"kind": "inputs-may-be-stale", "launch": launch}),
        Event::EditsDropped { .. } => json!({"kind": "edits-dropped"}),
        Event::Ignoring { ptx_line, .. } => json!({"kind": "ignoring", "ptx_line": ptx_line}),
        Event::LaunchRan { launch, gpu } => json!({"kind": "launch-ran", "launch": launch, "gpu": gpu}),
        Event::LaunchFailedOnGpu { launch, .. } => json!({"kind": "launch-failed-on-gpu", "launch": launch}),
        Event::NoGpu(_) => json!({"kind": "no-gpu"}),
        Event::Isolated { .. } => json!({"kind": "isolated"}),
        Event::IsolationEnded => json!({"kind": "isolation-ended"}),
        Event::ThreadNeverStarts(_) => json!({"kind": "thread-never-starts"}),
        Event::Compared(_) => json!({"kind": "compared"}),
        Event::OtherSideShown(_) => json!({"kind": "other-side-shown"}),
        Event::Reloaded { launch, .. } => json!({"kind": "reloaded", "launch": launch}),
        Event::AsRecorded { launch, is_after } => json!({"kind": "as-recorded", "launch": launch, "after": is_after}),
        Event::NotOfShownLaunch { shown, launch } => {
            json!({"kind": "not-of-shown-launch", "shown": shown, "launch": launch})
        }
        Event::FlatIndex { tensor, shape } => json!({"kind": "flat-index", "tensor": tensor, "shape": shape}),
        Event::EmptySlice { tensor, shape } => json!({"kind": "empty-slice", "tensor": tensor, "shape": shape}),
        Event::WatchpointsDropped => json!({"kind": "watchpoints-dropped"}),
        Event::ExpectationDropped(_) => json!({"kind": "expectation-dropped"}),
        Event::Checked(_) => json!({"kind": "checked"}),
        Event::NoTiles { block, .. } => json!({"kind": "no-tiles", "block": block}),
        Event::Logged(_) => json!({"kind": "logged"}),
        Event::LogCut { .. } => json!({"kind": "log-cut"}),
    };
    merged(fields, json!({"text": text::event(event)}))
}
