//! Going from a value to the instruction that wrote it. The steps so taken form a trail.

use super::calls::cross_call;
use super::navigator::Navigator;
use crate::debugger::error::Error;
use crate::debugger::expression::{Detail, Expression, Format, Unavailable, Value};
use crate::debugger::inspect::{self, Input, Variable};
use crate::debugger::reply::{Answer, Followed, Outcome, OutsideWriter, StopReason, TrailStep};
use crate::debugger::thread::Moment;
use crate::debugger::timeline::{Hit, LastWrite, Timeline, WrittenRegions};
use crate::replay::last_writer::Cell;
use crate::replay::walk::RegionBytes;

pub fn of_value(navigator: &mut Navigator, trail: &mut Vec<TrailStep>, value: &Expression) -> Result<Outcome, Error> {
    let (cell, _) = inspect::cell(navigator.debuggee, value)?;
    let name = value.text.clone();
    let value = inspect::evaluate(&navigator.debuggee.scope(), value, Format::Natural, Detail::BRIEF)?;
    follow(navigator, trail, Followed { variable: Variable { name, value }, expected: None, cell })
}

/// Follows the current instruction's input of this number, counted from 1; or else the one that must be meant.
pub fn of_input(
    navigator: &mut Navigator,
    trail: &mut Vec<TrailStep>,
    number: Option<usize>,
) -> Result<Outcome, Error> {
    let instruction = inspect::current_instruction(navigator.debuggee).ok_or(Error::ThreadExited)?;
    let inputs = instruction.inputs;
    let input = match number {
        Some(number) => inputs.get(number.wrapping_sub(1)).ok_or(Error::NoSuchInput { count: inputs.len() })?,
        None => match likely_input(trail, &inputs) {
            Some(input) => input,
            None => return Ok(Outcome::Answered(Answer::ChooseInput(inputs))),
        },
    };
    let value =
        input.value.clone().map_or_else(|| Value::unavailable(String::new(), Unavailable::Unreadable), Value::of);
    // The instruction's registers are those of the innermost frame.
    navigator.debuggee.catch_up();
    let variable = Variable { name: input.name.clone(), value };
    follow(navigator, trail, Followed { variable, expected: None, cell: input.cell })
}

/// The input that the value being followed came from, if just one can be meant.
fn likely_input<'a>(trail: &[TrailStep], inputs: &'a [Input]) -> Option<&'a Input> {
    if let Some(Cell::Register { id, .. }) = trail.last().map(|step| step.value.cell)
        && let Some(element) = inputs.iter().find(|input| input.loaded_into == Some(id))
    {
        return Some(element);
    }
    let only = |candidates: Vec<&'a Input>| if let [input] = candidates[..] { Some(input) } else { None };
    let data = || inputs.iter().filter(|input| input.is_data);
    let is_not_finite = |input: &&Input| input.value.as_ref().is_some_and(|value| !value.scalar.is_finite());
    only(data().collect()).or_else(|| only(data().filter(is_not_finite).collect()))
}

pub(super) fn follow(navigator: &mut Navigator, trail: &mut Vec<TrailStep>, value: Followed) -> Result<Outcome, Error> {
    navigator.timeline().fill_in()?;
    let asked_at = navigator.debuggee.moment();
    let now = navigator.timeline().clock();
    let mut found = find_writer(navigator, value.cell)?;
    let timeline = navigator.timeline();
    if timeline.is_edited_since(&found, value.cell, asked_at.launch, now) {
        found = Err(OutsideWriter::User);
    }
    let (launch, hit) = match found {
        Ok(found) => found,
        Err(writer) => {
            timeline.focus = asked_at.focus;
            timeline.seek(now)?;
            return Ok(Outcome::Answered(Answer::NoInstruction(value.into(), writer)));
        }
    };
    go_to_writer(timeline, trail, value, asked_at, launch, &hit)
}

/// Goes to the instruction that was found to have written a value, and adds that step to the trail.
pub fn go_to_writer(
    timeline: &mut Timeline,
    trail: &mut Vec<TrailStep>,
    value: Followed,
    asked_at: Moment,
    launch: usize,
    hit: &Hit,
) -> Result<Outcome, Error> {
    timeline.enter_unless_inside(launch)?;
    timeline.focus = hit.thread;
    timeline.seek(hit.clock)?;
    let program = &timeline.launch().program;
    let step = TrailStep {
        value,
        asked_at,
        launch,
        thread: hit.thread.coordinates(timeline.launch()),
        ptx_line: program.instruction(hit.pc).line,
        source: program.place(hit.pc).map(|place| program.source_line(place)),
    };
    trail.push(step.clone());
    Ok(Outcome::Stopped(StopReason::Origin(step.into())))
}

pub fn retrace(navigator: &mut Navigator, trail: &mut Vec<TrailStep>) -> Result<StopReason, Error> {
    let step = trail.last().ok_or(Error::EmptyTrail)?.clone();
    let has_arrived = navigator.seek_moment(step.asked_at)?;
    trail.pop();
    if has_arrived { Ok(StopReason::Retraced(step.value.into())) } else { navigator.stop_for(StopReason::Arrived) }
}

/// It leaves the timeline at some earlier clock.
fn find_writer(navigator: &mut Navigator, mut cell: Cell) -> Result<LastWrite, Error> {
    let debuggee = &*navigator.debuggee;
    let focus = debuggee.focus();
    let mut depth = None;
    match &mut cell {
        Cell::Register { warp, lane, .. } if (*warp, *lane) == (focus.warp, focus.lane) => {
            depth = debuggee.frame().map(|frame| debuggee.timeline.depth() - frame.calls as u32);
        }
        Cell::Local { address, warp, lane, .. } if (*warp, *lane) == (focus.warp, focus.lane) => {
            *address = cross_call(navigator, *address)?;
        }
        _ => {}
    }
    let timeline = navigator.timeline();
    match (timeline.find_last_write(cell, depth)?, cell) {
        (Some(hit), _) => Ok(Ok((timeline.number(), hit))),
        (None, Cell::Global { address, size }) => find_earlier_writer(navigator, address, size),
        (None, _) => Ok(Err(OutsideWriter::Nothing)),
    }
}

/// What wrote global memory before this launch started.
fn find_earlier_writer(navigator: &mut Navigator, address: u64, size: u64) -> Result<LastWrite, Error> {
    let timeline = navigator.timeline();
    let region = timeline.memory.region_at(address).ok_or_else(|| Error::NoMemoryAt(format!("{address:#x}")))?;
    let offset = address - region.address;
    let location = RegionBytes { region: region.id, bytes: offset..offset + size };
    timeline.writer_before(timeline.number(), location, address, &mut WrittenRegions::default())
}
