//! Commands that move through time, in either direction.

use std::collections::VecDeque;
use std::fmt;

use smallvec::SmallVec;

use super::breakpoints::{PointProbe, Trigger};
use super::command::{Direction, Goal, Stride};
use super::facts::Facts;
use super::probe::{Hit, Probe, Sighting, Thread, ThreadProbe, Why};
use super::timeline::Forward;
use super::{Debugger, Error};
use crate::machine::memory::Access;
use crate::machine::{
    Machine, Marks, Mask, Pc, Position, Program, RegisterId, Role, Status, Step, WarpId, WarpStatus, first_lane,
    lanes_where,
};
use crate::ptx::Kind;
use crate::trace::Scalar;

/// A moment and a thread, named so that they can be found again however the launch is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub launch: usize,
    /// `None` for the end of the launch.
    pub position: Option<Position>,
    pub focus: Thread,
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some(position) => write!(f, "position {position}"),
            None => write!(f, "the end of launch {}", self.launch),
        }
    }
}

/// The files and lines of an instruction's inlined calls, outermost first.
type Lines = SmallVec<[(u32, u32); 4]>;

fn lines_of(program: &Program, pc: Pc) -> Lines {
    let mut lines: Lines = program.places(pc).map(|place| (place.file, place.line)).collect();
    lines.reverse();
    lines
}

/// Which code counts as one source line while stepping.
#[derive(Clone)]
struct Level {
    /// Deeper calls are passed over, and so are inlined ones beyond this many.
    depth: u32,
    inlines: usize,
    /// If any, code from other files counts as part of the line that calls it.
    files: Option<Vec<u32>>,
}

impl Level {
    /// `None` for an instruction that is passed over.
    fn line(&self, program: &Program, pc: Pc, depth: u32) -> Option<(u32, Lines)> {
        let mut lines = (depth <= self.depth).then(|| lines_of(program, pc))?;
        if depth == self.depth {
            lines.truncate(self.inlines);
        }
        if let Some(files) = &self.files {
            lines.truncate(lines.iter().rposition(|(file, _)| files.contains(file))? + 1);
        }
        (!lines.is_empty()).then_some((depth, lines))
    }

    fn line_at(&self, step: &Step) -> Option<(u32, Lines)> {
        self.line(&step.warp.launch.program, step.pc, step.depth)
    }
}

impl Debugger {
    pub(super) fn moment(&self) -> Moment {
        let position = match self.status() {
            Status::Faulted(fault) => Some(fault.position),
            _ => self.timeline.machine.next().map(|(position, _)| position),
        };
        Moment { launch: self.launch().number, position, focus: self.focus() }
    }

    /// The present moment; `None` at the end of a launch.
    pub fn position(&self) -> Option<Position> {
        self.moment().position
    }

    /// Moves the focus to the thread that runs next, unless it is on one that is running.
    pub(super) fn follow_machine(&mut self) {
        if let Some((position, path)) = self.timeline.machine.next().filter(|_| self.pc().is_none()) {
            let lane = if path.lanes & self.focus().mask() != 0 { self.focus().lane } else { first_lane(path.lanes) };
            self.timeline.focus = Thread { warp: position.warp, lane };
        }
    }

    pub(super) fn depth(&self) -> u32 {
        let WarpStatus::Started(warp) = self.timeline.machine.warp(self.focus().warp) else { return 0 };
        warp.paths.of_lane(self.focus().lane).map_or(0, |path| path.depth)
    }

    pub(super) fn stride(&mut self, direction: Direction, stride: Stride, times: u64) -> Result<(), Error> {
        if stride == Stride::Instruction {
            let outcome = if direction == Direction::Forward { self.step(times) } else { self.back(times) };
            self.settle();
            return outcome;
        }
        for _ in 0..times {
            if !self.stride_once(direction, stride)? {
                break;
            }
        }
        Ok(())
    }

    fn step(&mut self, times: u64) -> Result<(), Error> {
        if times > 0 && self.pc().is_none() {
            return self.hand_over();
        }
        let mut left = times;
        let counted = |_: &Step| {
            left -= 1;
            left == 0
        };
        if times > 0 { self.advance_thread(None, counted).map(drop) } else { Ok(()) }
    }

    /// Goes on from a thread that has exited to whatever runs next.
    fn hand_over(&mut self) -> Result<(), Error> {
        match self.status() {
            Status::Finished => drop(self.leave_launch()?),
            Status::Faulted(_) => self.report_halt()?,
            Status::Stopped => {
                self.follow_machine();
                self.note(format!("Going on with {}.", self.focus().describe(self.launch())));
            }
        }
        Ok(())
    }

    fn back(&mut self, mut times: u64) -> Result<(), Error> {
        let mut has_moved = false;
        while times > 0 {
            let mut clocks = VecDeque::new();
            let collect = |step: &Step| {
                clocks.push_back(step.clock);
                clocks.drain(..clocks.len().saturating_sub(times as usize));
                true
            };
            if !self.retreat_thread(None, collect)? {
                if !has_moved {
                    return self.hand_back();
                }
                self.note("This is the thread's first instruction.");
                break;
            }
            self.timeline.seek(clocks[0])?;
            (times, has_moved) = (times - clocks.len() as u64, true);
        }
        Ok(())
    }

    /// Goes back from a thread's first instruction to whatever ran before it.
    fn hand_back(&mut self) -> Result<(), Error> {
        if self.clock() == 0 && !self.enter_previous_end()? {
            return Ok(());
        }
        self.timeline.seek(self.clock().saturating_sub(1))?;
        if let Some((position, path)) = self.timeline.machine.next() {
            self.timeline.focus = Thread { warp: position.warp, lane: first_lane(path.lanes) };
        }
        self.note(format!("Going back with {}.", self.focus().describe(self.launch())));
        Ok(())
    }

    /// Runs until the focused thread, having executed the instruction that it is at, comes to one that `accept` takes.
    /// Returns false if something else stopped it.
    fn advance_thread(&mut self, marks: Option<Marks>, accept: impl FnMut(&Step) -> bool) -> Result<bool, Error> {
        let thread = self.focus();
        let is_waiting = match self.timeline.machine.warp(thread.warp) {
            WarpStatus::Started(warp) => {
                warp.paths.of_lane(thread.lane).is_some_and(|path| path.wait(&self.launch().program).is_some())
            }
            _ => false,
        };
        let options = Forward { stops_at_exit: true, ..Forward::default() };
        if !is_waiting {
            self.timeline
                .find_next(&mut ThreadProbe::new(thread, |_: &Step| true), Forward { includes_now: true, ..options })?;
        }
        let mut points = PointProbe::new(&mut self.points, self.timeline.launch(), &self.facts);
        points.only = Some(thread);
        let options = Forward { includes_now: false, ..options };
        match self.timeline.find_next(&mut (ThreadProbe { thread, marks, accept }, points), options)? {
            Some(hit) => return Ok(self.report_hit(&hit)),
            None if self.pc().is_none() && !matches!(self.status(), Status::Faulted(_)) => {
                self.note("The thread has exited.")
            }
            None => {}
        }
        self.report_halt().map(|()| false)
    }

    /// Goes back to the focused thread's last instruction that `accept` takes. Returns false, and stays, if there is none.
    pub(super) fn retreat_thread(
        &mut self,
        marks: Option<Marks>,
        accept: impl FnMut(&Step) -> bool,
    ) -> Result<bool, Error> {
        self.timeline.fill_in()?;
        let (thread, now) = (self.focus(), self.clock());
        let hit = self.timeline.find_previous(&mut ThreadProbe { thread, marks, accept })?;
        self.timeline.seek(hit.as_ref().map_or(now, |hit| hit.clock))?;
        Ok(hit.is_some())
    }

    /// One stride other than a plain step. Returns false if something else stopped it.
    fn stride_once(&mut self, direction: Direction, stride: Stride) -> Result<bool, Error> {
        let program = self.launch().program.clone();
        let Some(frame) = self.frame().filter(|_| self.pc().is_some()) else {
            return self.stride(direction, Stride::Instruction, 1).map(|()| false);
        };
        let deeper = self
            .frame
            .checked_sub(1)
            .filter(|_| frame.calls == 0 && (direction, stride) == (Direction::Forward, Stride::IntoLine));
        if let Some(deeper) = deeper.filter(|&deeper| deeper >= self.default_frame()) {
            return self.select_frame(deeper).map(|()| true);
        }
        let (depth, lines) = (self.depth() - frame.calls as u32, lines_of(&program, frame.pc));
        let mut level = Level { depth, inlines: (lines.len() - frame.inlines).max(1), files: None };
        let start = level.line(&program, frame.pc, depth);
        let has_lines = program.function_at(frame.pc).code.clone().any(|pc| program.place(pc).is_some());
        let arrived = match stride {
            Stride::OutOfFunction => {
                let outer = &lines[..level.inlines - 1];
                let is_outside = |step: &Step| {
                    level
                        .line_at(step)
                        .is_some_and(|(_, lines)| lines.len() < level.inlines || !lines.starts_with(outer))
                };
                self.move_thread(direction, None, |step| step.depth < depth || step.depth == depth && is_outside(step))?
            }
            Stride::IntoLine if !has_lines => self.move_thread(direction, None, |_| true)?,
            Stride::IntoLine => {
                let files: Vec<u32> = program
                    .module
                    .files()
                    .iter()
                    .filter(|(_, path)| self.sources.get(path).is_ok())
                    .map(|(&number, _)| number)
                    .collect();
                level = Level {
                    depth: u32::MAX,
                    inlines: usize::MAX,
                    files: Some(files).filter(|files| !files.is_empty()),
                };
                self.move_by_line(direction, &level, level.line(&program, frame.pc, depth))?
            }
            Stride::Line if has_lines => self.move_by_line(direction, &level, start.clone())?,
            _ => self.move_thread(direction, None, |step| step.depth <= depth)?,
        };
        self.settle();
        // A line that starts with an inlined call is shown as that line, not as the callee's.
        if let Some(pc) = self.pc().filter(|_| arrived && self.depth() == depth && stride != Stride::OverCall) {
            let now = lines_of(&program, pc);
            let shared = now.iter().zip(&lines[..lines.len() - frame.inlines]).take_while(|(a, b)| a == b).count();
            let shown = (shared + 1)
                .min(if stride == Stride::OutOfFunction { level.inlines - 1 } else { level.inlines })
                .max(1);
            self.frame = self.frame.max(now.len().saturating_sub(shown));
        }
        Ok(arrived)
    }

    fn move_thread(
        &mut self,
        direction: Direction,
        marks: Option<Marks>,
        accept: impl FnMut(&Step) -> bool,
    ) -> Result<bool, Error> {
        match direction {
            Direction::Forward => self.advance_thread(marks, accept),
            Direction::Backward if self.retreat_thread(marks, accept)? => Ok(true),
            Direction::Backward => self.go_to_thread_start().map(|()| false),
        }
    }

    fn go_to_thread_start(&mut self) -> Result<(), Error> {
        let position = Position { launch: self.launch().number, warp: self.focus().warp, count: 0 };
        self.seek_position(position)?;
        self.note("This is the thread's first instruction.");
        Ok(())
    }

    fn move_by_line(
        &mut self,
        direction: Direction,
        level: &Level,
        start: Option<(u32, Lines)>,
    ) -> Result<bool, Error> {
        let differs_from = |line: Option<(u32, Lines)>| {
            move |step: &Step| level.line_at(step).is_some_and(|found| Some(found) != line)
        };
        if direction == Direction::Forward {
            return self.advance_thread(None, differs_from(start));
        }
        // To the last instruction of the line before, past that line's start, and on to its start again.
        let program = self.launch().program.clone();
        let present_line = |debugger: &Self| debugger.pc().and_then(|pc| level.line(&program, pc, debugger.depth()));
        if !self.move_thread(direction, None, |step| level.line_at(step).is_some())? {
            return Ok(false);
        }
        let line = present_line(self);
        if !self.retreat_thread(None, differs_from(line.clone()))? {
            self.go_to_thread_start()?;
            self.notes.pop();
        }
        let mut start = ThreadProbe::new(self.focus(), |step: &Step| level.line_at(step) == line);
        self.timeline.find_next(&mut start, Forward { includes_now: true, ..Forward::default() }).map(|_| true)
    }

    pub(super) fn until(&mut self, direction: Direction, goal: &Goal) -> Result<(), Error> {
        let program = self.launch().program.clone();
        let pcs = match goal {
            Goal::Nan => return self.run_on(direction, true),
            Goal::Barrier => {
                (0..program.instructions.len() as Pc).filter(|&pc| matches!(program.role(pc), Role::Barrier)).collect()
            }
            Goal::Location(location) => self.resolve(location)?.instructions(&program),
        };
        if pcs.is_empty() {
            return Err(if *goal == Goal::Barrier {
                "this kernel has no barrier"
            } else {
                "this kernel has no code there; set a breakpoint and continue"
            }
            .into());
        }
        if direction == Direction::Forward && self.pc().is_none() {
            return Err("the thread has exited; choose another, or go back".into());
        }
        self.move_thread(direction, Some(Marks::new(&program, |pc| pcs.contains(&pc))), |_| true).map(drop)
    }

    /// `continue` and `reverse-continue`, which with `nan` stop at a new NaN or infinity too.
    pub(super) fn run_on(&mut self, direction: Direction, nan: bool) -> Result<(), Error> {
        let mut includes_now = false;
        loop {
            if direction == Direction::Forward && *self.status() == Status::Finished {
                if !self.leave_launch()? {
                    return Ok(());
                }
                includes_now = true;
            }
            self.refresh_facts();
            let mut points = PointProbe::new(&mut self.points, self.timeline.launch(), &self.facts);
            points.counts = direction == Direction::Forward;
            let mut probe = (NanProbe::new(&self.facts, nan), points);
            let probe: &mut dyn Probe = if nan { &mut probe } else { &mut probe.1 };
            let hit = match direction {
                Direction::Forward => self.timeline.find_next(probe, Forward { includes_now, ..Forward::default() })?,
                Direction::Backward => self.timeline.find_previous(probe)?,
            };
            match (hit, direction) {
                (Some(hit), _) => {
                    self.timeline.focus = hit.thread;
                    if hit.why == Why::Arrived || direction == Direction::Backward {
                        self.timeline.seek(hit.clock)?;
                    }
                    if self.report_hit(&hit) {
                        self.note("This instruction gives a NaN or an infinity, and has none among its registers.");
                    }
                    return self.report_halt();
                }
                (None, Direction::Forward) => {
                    self.report_halt()?;
                    if *self.status() != Status::Finished {
                        return Ok(());
                    }
                }
                (None, Direction::Backward) => {
                    self.timeline.seek(0)?;
                    self.timeline.focus = Thread::default();
                    self.follow_machine();
                    if !self.enter_previous_end()? {
                        return Ok(());
                    }
                }
            }
        }
    }

    /// Says why the run stopped, unless it just came to where it was going, which is what it returns.
    fn report_hit(&mut self, hit: &Hit) -> bool {
        let (Why::Point(number) | Why::BadCondition(number, _)) = hit.why else { return true };
        let Some(point) = self.points.list.iter().find(|point| point.number == number) else { return false };
        let line = self.launch().program.instruction(hit.pc).line;
        let note = match (&hit.why, &point.trigger) {
            (Why::BadCondition(_, cause), _) => format!("{point}: the condition cannot be tested: {cause}."),
            (_, Trigger::Write { text, term, .. }) => {
                let value = self.scope().show(term, Default::default()).unwrap_or_else(|cause| format!("({cause})"));
                match hit.clock < self.clock() {
                    true => format!("Watchpoint {number}: PTX line {line} has written {text} = {value}"),
                    false => format!("Watchpoint {number}: PTX line {line} is about to write {text}, now {value}"),
                }
            }
            _ => format!("{point}."),
        };
        self.note(note);
        false
    }

    /// Says what ended the launch, if anything has.
    pub(super) fn report_halt(&mut self) -> Result<(), Error> {
        match self.status().clone() {
            Status::Stopped => {}
            Status::Finished => self.compare_results()?,
            Status::Faulted(fault) => {
                self.timeline.focus = Thread { warp: fault.position.warp, lane: fault.lane };
                self.notes.extend(fault.report(self.timeline.launch()).lines().map(String::from));
                if fault.cause.bad_access().is_some() {
                    self.note("`ignore` goes on past it: a read gives zeros, and a write is dropped.");
                }
            }
        }
        Ok(())
    }

    /// Goes to a position of this launch. Returns false, at the launch's end or fault, if its warp never gets there.
    pub(super) fn seek_position(&mut self, position: Position) -> Result<bool, Error> {
        let Position { warp, count, .. } = position;
        let issued = |machine: &Machine| match machine.warp(warp) {
            WarpStatus::NotStarted => Some(0),
            WarpStatus::Started(warp) => Some(warp.paths.issued),
            WarpStatus::Finished => None,
        };
        self.timeline.rewind_until(|machine| issued(machine).is_some_and(|issued| issued <= count))?;
        // The warp cannot execute more instructions than the clock counts, so most of the way needs no watching.
        while let Some(left @ 1000..) = issued(&self.timeline.machine).map(|issued| count - issued)
            && *self.status() == Status::Stopped
        {
            self.timeline.seek(self.clock().saturating_add(left))?;
        }
        let options = Forward { includes_now: true, ..Forward::default() };
        Ok(self.timeline.find_next(&mut PositionProbe(position), options)?.is_some())
    }

    pub(super) fn goto_position(&mut self, position: Position) -> Result<(), Error> {
        let (recorded, before) = (self.trace.launch(position.launch)?, self.moment());
        let shape = recorded.shape(recorded.kernel_in(&*self.trace.module(recorded.module)?)?)?;
        if position.warp.block >= shape.grid.volume() || u64::from(position.warp.warp) * 32 >= shape.block.volume() {
            return Err(format!(
                "launch {} has no warp {} of block {}",
                position.launch, position.warp.warp, position.warp.block
            )
            .into());
        }
        // With nothing of the user's to carry forward, the recorded state is as good, and is there at once.
        if position.launch > self.launch().number && self.timeline.history.is_plain() {
            self.restart_from_recording(position.launch)?;
        }
        let focus = Thread { warp: position.warp, lane: self.focus().lane };
        // The checks go on past bad accesses, so a position that they report may lie beyond some.
        while !self.go_to(Moment { launch: position.launch, position: Some(position), focus })? {
            if !self.can_ignore() {
                self.go_to(before)?;
                return Err(format!("that warp never gets to position {position}").into());
            }
            let consequence = self.ignore()?;
            self.note(format!("There is a bad access on the way. {consequence}"));
        }
        if let Some((_, path)) = self.timeline.machine.next().filter(|(_, path)| path.lanes & focus.mask() == 0) {
            self.timeline.focus.lane = first_lane(path.lanes);
        }
        Ok(())
    }

    pub(super) fn goto_bookmark(&mut self, name: &str) -> Result<(), Error> {
        let hint = || crate::trace::suggestion(name, self.bookmarks.keys().map(String::as_str));
        let moment = *self.bookmarks.get(name).ok_or_else(|| format!("there is no bookmark `{name}`{}", hint()))?;
        if self.go_to(moment)? { Ok(()) } else { self.report_halt() }
    }

    /// Returns false if the moment does not come.
    pub(super) fn go_to(&mut self, moment: Moment) -> Result<bool, Error> {
        let isolated = self.timeline.history.course(moment.launch).isolated;
        if moment.launch != self.launch().number || self.timeline.was_skipped {
            self.timeline.enter(moment.launch)?;
        }
        if let Some(block) = moment
            .position
            .map(|position| position.warp.block)
            .filter(|&block| isolated.is_some_and(|cluster| cluster != self.launch().cluster_of(block).0))
        {
            self.set_isolation(Some(block))?;
        }
        self.timeline.focus = moment.focus;
        match moment.position {
            Some(position) => self.seek_position(position),
            None => self.timeline.seek(u64::MAX).map(|()| true),
        }
    }
}

struct PositionProbe(Position);

impl Probe for PositionProbe {
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc {
        if warp == self.0.warp { pc } else { Pc::MAX }
    }

    fn before(&mut self, step: &Step) -> Option<Sighting> {
        Sighting::of(step.lanes).filter(|_| step.count == self.0.count)
    }
}

/// Instructions that give a NaN or an infinity when none of their operands is one. A load counts, and a move does not.
struct NanProbe<'a> {
    facts: &'a Facts,
    marks: Marks,
    had_one: Option<Mask>,
}

impl<'a> NanProbe<'a> {
    fn new(facts: &'a Facts, is_on: bool) -> Self {
        let program = &facts.program;
        let is_float = |&id: &RegisterId| facts.register_type(id).kind() == Kind::Float;
        let computes = |pc| {
            program.instruction(pc).writes.iter().any(is_float)
                && !matches!(program.opcode(pc), "mov" | "selp" | "shfl")
        };
        Self { facts, marks: if is_on { Marks::new(program, computes) } else { Marks::default() }, had_one: None }
    }

    fn lanes_not_finite(&self, step: &Step, registers: &[RegisterId]) -> Mask {
        let floats = registers.iter().filter(|&&id| self.facts.register_type(id).kind() == Kind::Float);
        floats.fold(0, |lanes, &id| {
            let (slot, ty) = (self.facts.program.register(id).slot, self.facts.register_type(id));
            lanes | lanes_where(|lane| !Scalar::new(ty, step.warp.registers.get(slot, lane)).is_finite())
        })
    }
}

impl Probe for NanProbe<'_> {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.marks.next(pc)
    }

    fn before(&mut self, step: &Step) -> Option<Sighting> {
        self.had_one = Some(self.lanes_not_finite(step, &self.facts.program.instruction(step.pc).reads));
        None
    }

    fn after(&mut self, step: &Step, _: &[Access]) -> Option<Sighting> {
        let made = self.lanes_not_finite(step, &self.facts.program.instruction(step.pc).writes);
        // There is no `before` for the instruction that a search starts at, which is the one that the last search found.
        Sighting::of(made & step.active & !self.had_one.take()?)
    }
}
