//! What the commands that ask something answer.

use super::stops::{place, trail_writer};
use super::tensors::in_rows;
use super::values::{hex, in_full, input_value};
use crate::debugger::debuggee::Frame;
use crate::debugger::expression::{Content, Unavailable};
use crate::debugger::inspect::{
    Area, Block, CurrentInstruction, Input, Lane, Listing, MemoryDump, Param, ParamValue, Variable,
};
use crate::debugger::reply::{Answer, LaunchSummary, OutsideWriter, RegisterValue};
use crate::trace::{View, brief_name, columns, dense_strides, host};

/// A deeper backtrace shows only its innermost and its outermost frames.
const MAX_FRAMES: usize = 100;
/// A tree's values are from earlier moments, often from other rounds of a loop than the present one.
const WHY_FOOTER: &str = "`print` shows the present. To look round at a row's own moment, `goto #N` first.";

pub(super) fn answer(answer: &Answer) -> Vec<String> {
    match answer {
        Answer::Value(Variable { name, value }) if value.shape.len() > 1 => {
            [format!("{name} = {}", value.type_name)].into_iter().chain(in_rows(value)).collect()
        }
        Answer::Value(Variable { name, value }) => {
            // A buffer is often named after the param that points to it, and `out = out` says little.
            let is_namesake =
                matches!(&value.content, Content::Pointer(number) if number.points_to.as_ref() == Some(name));
            let hint = is_namesake.then(|| format!("`print {name}[0:8]` shows what it points to."));
            [format!("{name} = {}", in_full(value))].into_iter().chain(hint).collect()
        }
        Answer::Assigned { target, value } => vec![format!("{target} = {value}")],
        Answer::Memory(dump) => memory(dump),
        Answer::Backtrace { frames, selected } => backtrace(frames, *selected),
        Answer::BreakpointSet(breakpoint) => vec![format!("{breakpoint}.")],
        Answer::Deleted(count) => vec![format!("Breakpoints deleted: {count}.")],
        Answer::Undisplayed(count) => vec![format!("Displays deleted: {count}.")],
        Answer::BookmarkSet(bookmark) => vec![format!("Bookmark `{}` is at {}.", bookmark.name, bookmark.moment)],
        Answer::Exported { tensor, path } => {
            let shape =
                if tensor.shape.len() > 1 { format!(", in the shape {:?}", tensor.shape) } else { String::new() };
            vec![format!("Wrote {} elements of {} to {}{shape}.", tensor.length(), tensor.ty, path.display())]
        }
        Answer::RecordedLaunch(launch) => super::recorded::recorded_launch(launch),
        Answer::Listing(found) => listing(found),
        Answer::Displays(all) => or_else(all.iter().map(ToString::to_string).collect(), "Nothing is displayed."),
        Answer::ChooseInput(inputs) if inputs.is_empty() => {
            vec!["This instruction reads only constants and params: the trail ends here.".into()]
        }
        Answer::ChooseInput(inputs) => {
            ["Which input? Say `origin #N`:".into()].into_iter().chain(numbered(inputs)).collect()
        }
        Answer::NoInstruction(value, writer) => {
            let next = match writer {
                OutsideWriter::LaunchWithoutPtx { launch, .. } => {
                    format!(" `launch {launch}` shows what it was given.")
                }
                _ => String::new(),
            };
            vec![format!("{value}: {}.{next}", outside_writer(writer))]
        }
        Answer::Help(verbs) => table(verbs, |verb| [verb.synopsis(), verb.usage().help.into()]),
        Answer::Position(here, fault) => place(here).into_iter().chain(fault.iter().map(ToString::to_string)).collect(),
        Answer::Registers(registers) => {
            or_else(table(registers, register), "No register is live; `info registers all` shows every one.")
        }
        Answer::Params(params) => or_else(table(params, param_columns), "The kernel has no params."),
        Answer::Locals(_, Some(why)) => vec![format!("Triton's variables cannot be shown, since {why}.")],
        Answer::Locals(locals, None) => {
            or_else(table(locals, local), "No source variables here; they need a build with -G.")
        }
        Answer::Lanes(lanes) => table(lanes, lane),
        Answer::Warps(block) => warps(block),
        Answer::Instruction(Some(current)) => instruction(current),
        Answer::Instruction(None) => vec!["The thread has exited.".into()],
        Answer::Buffers { areas, shapes, views } => {
            let rows = areas.iter().zip(shapes).map(|(found, shape)| area(found, shape)).chain(views.iter().map(view));
            or_else(table(rows, |row| row), "There are no buffers.")
        }
        Answer::Launches { launches, current } => {
            table(launches.iter().enumerate(), |(number, summary)| launch(summary, number, *current))
        }
        Answer::Breakpoints(breakpoints) => {
            let lines = breakpoints.iter().map(|breakpoint| format!("{breakpoint}; hits: {}", breakpoint.hits));
            or_else(lines.collect(), "There are no breakpoints.")
        }
        Answer::Bookmarks(bookmarks) => {
            let lines = bookmarks.iter().map(|bookmark| format!("{}: {}", bookmark.name, bookmark.moment));
            or_else(lines.collect(), "There are no bookmarks.")
        }
        Answer::Why(derivation) => {
            derivation.lines().into_iter().chain((derivation.rows.len() > 1).then(|| WHY_FOOTER.into())).collect()
        }
        Answer::Trail(steps) => {
            let lines = steps.iter().map(|step| format!("{} <- {}", step.value, trail_writer(step)));
            or_else(lines.collect(), "The trail is empty.")
        }
        Answer::Output(output) => {
            or_else(output.lines().map(String::from).collect(), "No kernel has printed anything.")
        }
    }
}

fn table<T, const N: usize>(items: impl IntoIterator<Item = T>, row: impl Fn(T) -> [String; N]) -> Vec<String> {
    columns(&items.into_iter().map(row).collect::<Vec<_>>())
}

fn or_else(lines: Vec<String>, when_empty: &str) -> Vec<String> {
    if lines.is_empty() { vec![when_empty.into()] } else { lines }
}

fn memory(MemoryDump { start, ty, elements, is_cut_short }: &MemoryDump) -> Vec<String> {
    let per_row = if ty.size() == 8 { 4 } else { 8 };
    let label = |index: usize| start.relative((index * ty.size()) as u64);
    let mut lines = Vec::new();
    for (row, numbers) in elements.chunks(per_row).enumerate() {
        let numbers: Vec<_> = numbers.iter().map(ToString::to_string).collect();
        lines.push(format!("{}: {}", label(row * per_row), numbers.join(" ")));
    }
    lines.extend(is_cut_short.then(|| format!("{}: no memory", label(elements.len()))));
    lines
}

fn backtrace(frames: &[Frame], selected: usize) -> Vec<String> {
    let line = |(index, frame): (usize, &Frame)| {
        let mark = if index == selected { '>' } else { ' ' };
        let inlined = if frame.is_inlined { " (inlined)" } else { "" };
        let source = frame.source.as_ref().map_or_else(String::new, |source| format!(" at {source}"));
        format!("{mark}#{index} {}{inlined}{source}, PTX line {}", frame.function, frame.ptx_line)
    };
    let mut lines: Vec<String> = frames.iter().enumerate().map(line).collect();
    if lines.len() > MAX_FRAMES {
        let hidden = MAX_FRAMES / 2..lines.len() - MAX_FRAMES / 2;
        lines.splice(hidden.clone(), [format!(" ... {} more", hidden.len())]);
    }
    lines
}

fn numbered(inputs: &[Input]) -> impl Iterator<Item = String> {
    inputs.iter().zip(1..).map(|(input, number)| format!("  #{number} {} = {}", input.name, input_value(input)))
}

/// What an instruction does for the focused thread.
pub fn explanation(instruction: &CurrentInstruction) -> String {
    let skipped = if instruction.is_skipped { "skipped, as its guard is false: " } else { "" };
    format!("{skipped}{}", instruction.meaning)
}

/// Its PTX, what it does, and the values that it reads.
pub fn instruction(instruction: &CurrentInstruction) -> Vec<String> {
    let mut lines = vec![instruction.ptx.clone(), explanation(instruction)];
    lines.extend(numbered(&instruction.inputs));
    lines.extend(instruction.address.as_ref().map(|address| format!("  address {address}")));
    lines
}

pub fn outside_writer(writer: &OutsideWriter) -> String {
    match writer {
        OutsideWriter::Nothing => "nothing has written it".into(),
        OutsideWriter::User => "you set it".into(),
        OutsideWriter::Initialiser => "it has its initial value".into(),
        OutsideWriter::Host { before_launch } => format!("the host wrote it before launch {before_launch}"),
        OutsideWriter::LaunchWithoutPtx { launch, kernel, or_host: false } => {
            format!("launch {launch} ({kernel}) wrote it, and the trace has no PTX for that")
        }
        OutsideWriter::LaunchWithoutPtx { launch, kernel, or_host: true } => {
            format!("launch {launch} ({kernel}), which has no PTX, wrote it; or else the host did, before that")
        }
        OutsideWriter::Allocation { before_launch } => {
            format!("nothing has written it since it was allocated before launch {before_launch}")
        }
    }
}

fn register(RegisterValue { name, ty, value, other }: &RegisterValue) -> [String; 5] {
    [
        name.clone(),
        ty.to_string(),
        value.as_ref().map_or_else(|| Unavailable::NotSetYet.to_string(), ToString::to_string),
        value.as_ref().map(|value| hex(value.scalar)).unwrap_or_default(),
        other.as_ref().map(ToString::to_string).unwrap_or_default(),
    ]
}

/// Its name, type, value and bytes.
pub fn param_columns(Param { name, ty, value, bytes }: &Param) -> [String; 4] {
    let (ty, value) = match value {
        ParamValue::Number(number) => (ty.to_string(), number.to_string()),
        ParamValue::Pointer { buffer, offset } => (ty.to_string(), format!("{buffer}{offset:+}")),
        ParamValue::Bytes { pointers } => {
            let pointers = if pointers.is_empty() { String::new() } else { format!("{{{}}}", pointers.join(", ")) };
            (format!("{ty}[{}]", bytes.len() / ty.size()), pointers)
        }
    };
    [name.clone(), ty, value, hex::encode(bytes)]
}

fn local(Variable { name, value }: &Variable) -> [String; 3] {
    [name.clone(), value.type_name.clone(), value.to_string()]
}

fn lane(lane: &Lane) -> [String; 4] {
    let place = match lane.ptx_line {
        Some(line) if lane.is_active => format!("active at line {line}"),
        Some(line) => format!("at line {line}"),
        None => "exited".into(),
    };
    let value = lane.value.as_ref().map(ToString::to_string).unwrap_or_default();
    [format!("lane {}", lane.lane), format!("thread {}", lane.thread), place, value]
}

fn warps(Block { block, warps, blocks_started, blocks }: &Block) -> Vec<String> {
    let mut lines = vec![format!("block {block}; {blocks_started} of {blocks} blocks have started")];
    lines.extend(warps.iter().enumerate().map(|(number, warp)| format!("  warp {number}: {warp}")));
    lines
}

fn listing(Listing { first_line, lines, current, .. }: &Listing) -> Vec<String> {
    let width = (*first_line as usize + lines.len() - 1).to_string().len();
    let row = |(number, text): (u32, &String)| {
        let mark = if Some(number) == *current { '>' } else { ' ' };
        format!("{mark}{number:>width$}  {text}").trim_end().to_owned()
    };
    (*first_line..).zip(lines).map(row).collect()
}

fn area(area: &Area, shape: &[u64]) -> [String; 4] {
    [
        area.extent.name.clone(),
        area.space.to_string(),
        format!("{}{shape:?}", area.ty),
        format!("{:#x}", area.extent.start),
    ]
}

fn view(View { name, address, ty, shape, strides }: &View) -> [String; 4] {
    let strides = if *strides == dense_strides(shape) { String::new() } else { format!(", strides {strides:?}") };
    [name.clone(), "view".into(), format!("{ty}{shape:?}"), format!("{address:#x}{strides}")]
}

fn launch(launch: &LaunchSummary, number: usize, current: usize) -> [String; 4] {
    let mark = if number == current { '>' } else { ' ' };
    let remark = if launch.has_ptx { "" } else { "(no PTX) " };
    let caller = host::Frame::users(&launch.stack).map_or_else(String::new, |frame| format!(", from {frame}"));
    let kernel = format!("{remark}{}{caller}", brief_name(&launch.kernel));
    [format!("{mark}{number}"), launch.grid.to_string(), launch.block.to_string(), kernel]
}
