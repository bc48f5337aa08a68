//! What the commands that ask something answer.

use serde_json::{Value as Json, json};

use super::{merged, stops, values};
use crate::debugger::command::Verb;
use crate::debugger::expression::Unavailable;
use crate::debugger::inspect::{
    Area, Block, CurrentInstruction, Input, Lane, Listing, MemoryDump, Param, ParamValue, RecordedLaunch,
    RecordedTensor, Snapshot, WarpPhase,
};
use crate::debugger::reply::{Bookmark, LaunchSummary, OutsideWriter, RegisterValue};
use crate::debugger::{Answer, Breakpoint, Frame, Trigger};
use crate::machine::lanes_of;
use crate::trace::{View, host};

fn list<T>(items: &[T], item: impl Fn(&T) -> Json) -> Json {
    items.iter().map(item).collect()
}

pub fn answer(answer: &Answer) -> Json {
    match answer {
        Answer::Value(variable) => values::variable(variable),
        Answer::Assigned { target, value } => json!({
            "name": target,
            "type": value.ty.to_string(),
            "value": values::scalar(*value),
            "bits": values::hex(value.bits),
            "text": value.to_string(),
        }),
        Answer::Memory(dump) => memory(dump),
        Answer::Backtrace { frames, selected } => json!({"frames": list(frames, frame), "selected": selected}),
        Answer::BreakpointSet(set) => json!({"breakpoint": breakpoint(set)}),
        Answer::Deleted(count) | Answer::Undisplayed(count) => json!({"deleted": count}),
        Answer::BookmarkSet(set) => json!({"bookmark": bookmark(set)}),
        Answer::Exported { tensor, path } => {
            json!({"name": tensor.name, "type": tensor.ty.to_string(), "shape": tensor.shape, "path": path.to_string_lossy()})
        }
        Answer::RecordedLaunch(launch) => recorded_launch(launch),
        Answer::Listing(Listing { file, first_line, lines, current }) => {
            json!({"file": file, "first_line": first_line, "lines": lines, "line": current})
        }
        Answer::Displays(displays) => json!({"displays": list(displays, values::displayed)}),
        Answer::ChooseInput(inputs) => json!({"inputs": list(inputs, input)}),
        Answer::NoInstruction(value, writer) => {
            json!({"followed": stops::followed(value), "writer": outside_writer(writer)})
        }
        Answer::Help(verbs) => json!({"commands": list(verbs, verb)}),
        Answer::Position(place, fault) => {
            json!({"place": stops::place(place), "fault": fault.as_ref().map(|cause| cause.kind())})
        }
        Answer::Registers(registers) => json!({"registers": list(registers, register)}),
        Answer::Params(params) => json!({"params": list(params, param)}),
        Answer::Locals(locals, why) => {
            json!({"locals": list(locals, values::variable), "no_tiles": why.as_ref().map(ToString::to_string)})
        }
        Answer::Lanes(lanes) => json!({"lanes": list(lanes, lane)}),
        Answer::Warps(block) => warps(block),
        Answer::Instruction(current) => json!({"instruction": current.as_ref().map(instruction)}),
        Answer::Buffers { areas, shapes, views } => {
            let buffers: Json = areas.iter().zip(shapes).map(|(found, shape)| area(found, shape)).collect();
            json!({"buffers": buffers, "views": list(views, view)})
        }
        Answer::Launches { launches, current } => json!({"launches": list(launches, launch), "selected": current}),
        Answer::Breakpoints(breakpoints) => json!({"breakpoints": list(breakpoints, breakpoint)}),
        Answer::Bookmarks(bookmarks) => json!({"bookmarks": list(bookmarks, bookmark)}),
        Answer::Why(derivation) => super::why::derivation(derivation),
        Answer::Trail(steps) => json!({"trail": list(steps, stops::trail_step)}),
        Answer::Output(output) => json!({"printed": output.lines().collect::<Json>()}),
    }
}

fn memory(dump: &MemoryDump) -> Json {
    json!({
        "address": values::hex(dump.start.value),
        "type": dump.ty.to_string(),
        "elements": list(&dump.elements, |number| values::scalar(number.scalar)),
        "memory_ended": dump.is_cut_short,
    })
}

fn frame(frame: &Frame) -> Json {
    json!({"function": frame.function, "inlined": frame.is_inlined, "source": frame.source, "ptx_line": frame.ptx_line})
}

fn breakpoint(breakpoint: &Breakpoint) -> Json {
    let trigger = match &breakpoint.trigger {
        Trigger::Reach { location, .. } => json!({"location": location.to_string()}),
        Trigger::Write(watched) => json!({"watches": watched.text}),
        Trigger::Assign(watched) => json!({"watches": watched.value.text}),
    };
    let fields = json!({
        "number": breakpoint.number,
        "condition": breakpoint.filter.condition.as_ref().map(|condition| &condition.text),
        "skip": breakpoint.filter.skip,
        "only": breakpoint.thread.map(|only| json!({"block": only.block, "thread": only.thread})),
        "hits": breakpoint.hits,
        "temporary": breakpoint.is_temporary,
    });
    merged(trigger, fields)
}

fn bookmark(Bookmark { name, moment }: &Bookmark) -> Json {
    json!({"name": name, "launch": moment.launch, "position": stops::position(moment)})
}

fn view(View { name, address, ty, shape, strides }: &View) -> Json {
    json!({"name": name, "type": ty.to_string(), "shape": shape, "strides": strides, "address": values::hex(*address)})
}

fn area(area: &Area, shape: &[u64]) -> Json {
    json!({
        "name": area.extent.name,
        "space": area.space.to_string(),
        "type": area.ty.to_string(),
        "length": area.length(),
        "shape": shape,
        "address": values::hex(area.extent.start),
    })
}

fn input(input: &Input) -> Json {
    merged(json!({"name": input.name}), values::number(input.value.as_ref(), Unavailable::Unreadable))
}

pub fn outside_writer(writer: &OutsideWriter) -> Json {
    match writer {
        OutsideWriter::Nothing => json!({"kind": "nothing"}),
        OutsideWriter::User => json!({"kind": "user"}),
        OutsideWriter::Initialiser => json!({"kind": "initialiser"}),
        OutsideWriter::Host { before_launch } => json!({"kind": "host", "launch": before_launch}),
        OutsideWriter::Allocation { before_launch } => json!({"kind": "allocation", "launch": before_launch}),
        OutsideWriter::LaunchWithoutPtx { launch, or_host, .. } => {
            json!({"kind": "launch-without-ptx", "launch": launch, "or_host": or_host})
        }
    }
}

fn verb(verb: &Verb) -> Json {
    let usage = verb.usage();
    json!({"names": usage.names, "arguments": usage.arguments, "help": usage.help})
}

fn register(register: &RegisterValue) -> Json {
    let value = values::number(register.value.as_ref(), Unavailable::NotSetYet);
    let mut fields = merged(value, json!({"name": register.name, "type": register.ty.to_string()}));
    if let Some(other) = &register.other {
        let number = other.differing.as_ref().or(register.value.as_ref());
        fields["other"] = number.map(|number| values::scalar(number.scalar)).into();
    }
    fields
}

fn param(param: &Param) -> Json {
    let value = match &param.value {
        ParamValue::Number(number) => json!({"value": values::scalar(number.scalar)}),
        ParamValue::Pointer { buffer, offset } => json!({"points_to": format!("{buffer}{offset:+}")}),
        ParamValue::Bytes { pointers } => json!({"pointers": pointers}),
    };
    merged(json!({"name": param.name, "type": param.ty.to_string(), "bytes": hex::encode(&param.bytes)}), value)
}

fn lane(lane: &Lane) -> Json {
    let fields = json!({"lane": lane.lane, "thread": lane.thread, "ptx_line": lane.ptx_line, "active": lane.is_active});
    merged(fields, lane.value.as_ref().map_or(json!({}), values::value))
}

fn warps(block: &Block) -> Json {
    let warps = list(&block.warps, |warp| {
        let state = match warp.phase {
            WarpPhase::NotStarted => "not-started",
            WarpPhase::Running => "running",
            WarpPhase::Diverged => "diverged",
            WarpPhase::Waiting => "waiting",
            WarpPhase::Done => "done",
        };
        let splits = list(&warp.splits, |split| {
            let lanes: Json = lanes_of(split.lanes).collect();
            json!({"lanes": lanes, "ptx_line": split.ptx_line, "waiting": split.waiting})
        });
        json!({"state": state, "splits": splits})
    });
    json!({"block": block.block, "blocks": block.blocks, "blocks_started": block.blocks_started, "warps": warps})
}

fn instruction(instruction: &CurrentInstruction) -> Json {
    json!({
        "ptx": instruction.ptx,
        "meaning": instruction.meaning,
        "skipped": instruction.is_skipped,
        "inputs": list(&instruction.inputs, input),
        "address": instruction.address.as_ref().map(|address| values::hex(address.value)),
    })
}

fn launch(launch: &LaunchSummary) -> Json {
    let stack = list(&launch.stack, host_frame);
    json!({"kernel": launch.kernel, "grid": launch.grid, "block": launch.block, "has_ptx": launch.has_ptx, "stack": stack})
}

fn host_frame(frame: &host::Frame) -> Json {
    json!({"function": frame.function, "file": frame.file, "line": frame.line, "module": frame.module})
}

fn recorded_launch(RecordedLaunch { number, kernel, stack, tensors, left_out }: &RecordedLaunch) -> Json {
    let snapshot = |found: &Snapshot| json!({"range": found.range, "nans": found.nans, "infinities": found.infinities});
    let tensors = list(tensors, |RecordedTensor { view: tensor, before, after, changed, .. }| {
        merged(
            view(tensor),
            json!({"changed": changed, "before": snapshot(before), "after": after.as_ref().map(snapshot)}),
        )
    });
    json!({"launch": number, "kernel": kernel, "stack": list(stack, host_frame), "tensors": tensors, "left_out": left_out})
}
