//! Breakpoints and watchpoints.

use std::fmt;
use std::path::Path;

use super::command::{Filter, Location, Typed};
use super::expression::{Node, Place, Scope, Term};
use super::facts::Facts;
use super::probe::{Cell, Probe, Sighting, Thread, Why, WriteProbe};
use super::{Debugger, Error};
use crate::machine::memory::{Access, AddressSpace};
use crate::machine::{Launch, Marks, Mask, Pc, Program, Slot, Step, WarpId};
use crate::ptx::{self, demangle};
use crate::trace::{Dim3, brief_name, suggestion};

#[derive(Clone, Debug)]
pub enum Trigger {
    /// A PTX line is one of this module.
    Reach { location: Location, module: String },
    /// Only global memory outlasts its launch.
    Write { text: String, term: Term, cell: Cell, launch: usize },
}

#[derive(Clone, Debug)]
pub struct Point {
    pub number: u32,
    pub trigger: Trigger,
    pub filter: Filter,
    /// The block and thread that it is limited to.
    pub thread: Option<(Dim3, Dim3)>,
    pub hits: u64,
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.trigger {
            Trigger::Reach { location: Location::PtxLine(line), module } => {
                write!(f, "Breakpoint {} at {module}:{line}", self.number)
            }
            Trigger::Reach { location, .. } => write!(f, "Breakpoint {} at {location}", self.number),
            Trigger::Write { text, .. } => write!(f, "Watchpoint {} on {text}", self.number),
        }?;
        if let Some((block, thread)) = self.thread {
            write!(f, " for thread {thread} of block {block}")?;
        }
        if self.filter.skip > 0 {
            write!(f, " skip {}", self.filter.skip)?;
        }
        self.filter.condition.iter().try_for_each(|condition| write!(f, " if {}", condition.text))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PtxLine(line) => write!(f, "{line}"),
            Self::SourceLine { file, line } => write!(f, "{file}:{line}"),
            Self::Entry(name) => f.write_str(name.as_deref().unwrap_or("entry")),
        }
    }
}

#[derive(Default)]
pub struct Points {
    pub list: Vec<Point>,
    last_number: u32,
}

impl Points {
    fn add(&mut self, trigger: Trigger, filter: &Filter, thread: (Dim3, Dim3)) -> String {
        self.last_number += 1;
        let thread = filter.this_thread.then_some(thread);
        let point = Point { number: self.last_number, trigger, filter: filter.clone(), thread, hits: 0 };
        let reply = format!("{point}.");
        self.list.push(point);
        reply
    }

    /// Removes the watchpoints, and says how many there were.
    pub fn drop_watchpoints(&mut self) -> usize {
        self.list.extract_if(.., |point| matches!(point.trigger, Trigger::Write { .. })).count()
    }

    pub fn delete(&mut self, numbers: &[u32]) -> Result<String, Error> {
        if let Some(unknown) = numbers.iter().find(|&&number| self.list.iter().all(|point| point.number != number)) {
            return Err(format!("there is no breakpoint {unknown}").into());
        }
        let before = self.list.len();
        self.list.retain(|point| !numbers.is_empty() && !numbers.contains(&point.number));
        Ok(format!("Deleted {}.", before - self.list.len()))
    }
}

fn is_named(function: &str, wanted: &str) -> bool {
    let brief = brief_name(function);
    function == wanted || brief == wanted || brief.ends_with(&format!("::{wanted}")) || demangle(function) == wanted
}

fn is_file(path: &str, wanted: &str) -> bool {
    Path::new(path).ends_with(wanted)
}

impl Location {
    /// The instructions of a program at which a thread reaches this location.
    pub(super) fn instructions(&self, program: &Program) -> Vec<Pc> {
        match self {
            Self::PtxLine(line) => {
                let starts_by = |function: &&crate::machine::Function| {
                    program.module.line_of(program.declaration(function).span.start) <= *line
                };
                let first = |function: &crate::machine::Function| {
                    function.code.clone().find(|&pc| program.instruction(pc).line >= *line)
                };
                program.functions.iter().filter(starts_by).filter_map(first).collect()
            }
            Self::Entry(None) => vec![0],
            Self::Entry(Some(name)) => program
                .functions
                .iter()
                .filter(|function| is_named(&program.declaration(function).name, name))
                .map(|function| function.code.start)
                .collect(),
            Self::SourceLine { file, line } => {
                let numbers: Vec<u32> = program
                    .module
                    .files()
                    .iter()
                    .filter(|(_, path)| is_file(path, file))
                    .map(|(&number, _)| number)
                    .collect();
                line_entries(program, |place| place.line == *line && numbers.contains(&place.file))
            }
        }
    }
}

/// Where control comes to a source line. An optimiser deals a line's code out among others, so in a straight run of code
/// only its first instruction counts.
fn line_entries(program: &Program, is_line: impl Fn(ptx::Place) -> bool) -> Vec<Pc> {
    let count = program.instructions.len();
    let is_on_line: Vec<bool> = (0..count as Pc).map(|pc| program.places(pc).any(&is_line)).collect();
    let (mut starts_run, mut is_entered) = (vec![false; count + 1], vec![false; count + 1]);
    for (pc, is_on_line) in is_on_line.iter().enumerate() {
        let successors = program.successors(pc as Pc);
        for next in successors.iter().map(|&next| next as usize) {
            starts_run[next] |=
                successors[..] != [pc as Pc + 1] || matches!(program.role(pc as Pc), crate::machine::Role::Branch);
            // A loop within the line comes to it again each time round.
            is_entered[next] |= !is_on_line || next <= pc;
        }
    }
    for function in &program.functions {
        (starts_run[function.code.start as usize], is_entered[function.code.start as usize]) = (true, true);
    }
    let mut has_seen = false;
    let is_entry = |&pc: &usize| {
        let is_first = is_on_line[pc] && (starts_run[pc] || !has_seen);
        has_seen = is_on_line[pc] || has_seen && !starts_run[pc];
        is_first && is_entered[pc]
    };
    (0..count).filter(is_entry).map(|pc| pc as Pc).collect()
}

impl Debugger {
    pub fn points(&self) -> &[Point] {
        &self.points.list
    }

    /// The breakpoints of this launch's program, each with an instruction that it is at.
    pub fn breakpoint_instructions(&self) -> Vec<(&Point, Pc)> {
        let program = &self.launch().program;
        self.points
            .list
            .iter()
            .flat_map(|point| point.instructions(program).into_iter().map(move |pc| (point, pc)))
            .collect()
    }

    /// The location as it will be kept: a line without code stands for the next line that has some.
    pub fn resolve(&self, location: &Location) -> Result<Location, Error> {
        let program = &self.launch().program;
        let module = &program.module;
        let modules =
            || (0..self.trace.module_count()).filter_map(|index| self.trace.module(crate::trace::ModuleId(index)).ok());
        match location {
            Location::SourceLine { file, line } if file.ends_with(".ptx") && is_file(module.name(), file) => {
                self.resolve(&Location::PtxLine(*line))
            }
            &Location::PtxLine(line) => {
                let within = |function: &&ptx::Function| {
                    function.body.is_some()
                        && (module.line_of(function.span.start)..=module.line_of(function.span.end - 1)).contains(&line)
                };
                let function = module
                    .functions()
                    .iter()
                    .find(within)
                    .ok_or(format!("line {line} of {} is not in a function", module.name()))?;
                let lines = module.statements(function).map_err(|error| error.to_string())?.into_iter().filter_map(
                    |statement| match statement {
                        ptx::Statement::Instruction(instruction) => {
                            Some(module.line_of(instruction.span.start)..=module.line_of(instruction.span.end - 1))
                        }
                        _ => None,
                    },
                );
                let found = lines.into_iter().find(|lines| *lines.end() >= line);
                Ok(Location::PtxLine(
                    *found
                        .ok_or(format!("there is no instruction from line {line} to the end of its function"))?
                        .start(),
                ))
            }
            Location::SourceLine { file, line } => {
                let mut with_code = None;
                for module in [module.clone()]
                    .into_iter()
                    .chain(modules())
                    .filter(|module| module.files().values().any(|path| is_file(path, file)))
                {
                    let is_here = |number: u32| module.files().get(&number).is_some_and(|path| is_file(path, file));
                    let next = module
                        .source_places()
                        .filter(|place| place.line >= *line && is_here(place.file))
                        .map(|place| place.line)
                        .min();
                    with_code = Some(with_code.flatten().into_iter().chain(next).min());
                    if next == Some(*line) {
                        break;
                    }
                }
                let names = module.files().values().filter_map(|path| Path::new(path).file_name()?.to_str());
                let with_code =
                    with_code.ok_or(format!("no `.file` of the trace is `{file}`{}", suggestion(file, names)))?;
                Ok(Location::SourceLine {
                    file: file.clone(),
                    line: with_code.ok_or(format!("{file} has no code from line {line} on"))?,
                })
            }
            Location::Entry(Some(name)) => {
                let has_it = |module: std::sync::Arc<ptx::Module>| {
                    module.functions().iter().any(|function| is_named(&function.name, name))
                };
                if self.trace.launches.iter().any(|launch| launch.kernel == *name)
                    || has_it(module.clone())
                    || modules().any(has_it)
                {
                    return Ok(location.clone());
                }
                let kernels: Vec<_> = module.kernels().map(|kernel| brief_name(&kernel.name)).collect();
                Err(format!("there is no function `{name}`{}", suggestion(name, kernels.iter().map(String::as_str)))
                    .into())
            }
            Location::Entry(None) => Ok(location.clone()),
        }
    }

    pub(super) fn add_breakpoint(&mut self, location: Option<&Location>, filter: &Filter) -> Result<String, Error> {
        let program = &self.launch().program;
        let here = || {
            self.pc()
                .map(|pc| Location::PtxLine(program.instruction(pc).line))
                .ok_or("the thread has exited, so say where")
        };
        let location = self.resolve(&location.cloned().map_or_else(here, Ok)?)?;
        for pc in location.instructions(program).into_iter().take(1) {
            let scope = Scope { pc: Some(pc), skipped_inlines: 0, present: None, ..self.scope() };
            filter
                .condition
                .as_ref()
                .map(|condition| scope.condition(scope.bind(&condition.expression)?))
                .transpose()?;
        }
        let trigger = Trigger::Reach { location, module: program.module.name().into() };
        Ok(self.points.add(trigger, filter, self.focus().coordinates(self.timeline.launch())))
    }

    /// Sets a breakpoint that was kept from an earlier run, on a line of any module.
    pub fn restore_breakpoint(&mut self, module: String, location: Location, filter: &Filter, thread: (Dim3, Dim3)) {
        self.points.add(Trigger::Reach { location, module }, filter, thread);
    }

    /// The register or memory that an expression names now, and the term that reads it.
    pub(super) fn cell(&self, value: &Typed) -> Result<(Cell, Term), Error> {
        let scope = self.scope();
        let term = scope.bind(&value.expression)?;
        match (&term.place, scope.address(&term).transpose()?) {
            (&Place::Register(id), _) => Ok((Cell::Register(id, self.focus()), term)),
            (_, Some(address)) => {
                let cell = self.cell_at(address, scope.debug_info().size_of(&term.shape), self.focus());
                Ok((
                    cell.ok_or(format!(
                        "`{}` is a param of the kernel: the host gave it, and nothing writes it",
                        value.text
                    ))?,
                    Term::at(term.shape, Node::Constant(address)),
                ))
            }
            _ => Err(format!("`{}` is not a register or a place in memory", value.text).into()),
        }
    }

    /// `None` for a kernel's param.
    pub(super) fn cell_at(&self, address: u64, size: u64, thread: Thread) -> Option<Cell> {
        match self.launch().program.layout.space_of(address) {
            AddressSpace::Cluster => Some(Cell::Shared { address, size, block: thread.warp.block }),
            AddressSpace::Local => Some(Cell::Local { address, size, thread }),
            AddressSpace::Param => None,
            _ => Some(Cell::Global { address, size }),
        }
    }

    pub(super) fn add_watchpoint(&mut self, value: &Typed, filter: &Filter) -> Result<String, Error> {
        let (cell, term) = self.cell(value)?;
        self.scope().show(&term, Default::default())?;
        let trigger = Trigger::Write { text: value.text.clone(), term, cell, launch: self.launch().number };
        Ok(self.points.add(trigger, filter, self.focus().coordinates(self.timeline.launch())))
    }
}

impl Point {
    fn instructions(&self, program: &Program) -> Vec<Pc> {
        match &self.trigger {
            Trigger::Reach { location: Location::PtxLine(_), module } if module != program.module.name() => Vec::new(),
            Trigger::Reach { location, .. } => location.instructions(program),
            Trigger::Write { .. } => Vec::new(),
        }
    }
}

/// A point, made ready for one launch.
struct Armed<'a> {
    point: &'a mut Point,
    /// The one thread that it is for.
    only: Option<Thread>,
    /// Its condition at each instruction that it has been tested at.
    conditions: Vec<(Pc, Node)>,
}

impl Armed<'_> {
    fn test(
        &mut self,
        step: &Step,
        mut lanes: Mask,
        facts: &Facts,
        counts: bool,
        is_scouting: bool,
    ) -> Option<Sighting> {
        let number = self.point.number;
        lanes &= self.only.map_or(Mask::MAX, |thread| if thread.warp == step.warp.id { thread.mask() } else { 0 });
        if let Some(condition) = self.point.filter.condition.as_ref().filter(|_| lanes != 0) {
            let mut holds = || {
                let known = self.conditions.iter().position(|(pc, _)| *pc == step.pc).unwrap_or(self.conditions.len());
                if known == self.conditions.len() {
                    if is_scouting {
                        return Ok(lanes);
                    }
                    let (launch, memory, present) =
                        (step.warp.launch, step.warp.memory, Some((step.warp, crate::machine::first_lane(lanes))));
                    let scope = Scope { launch, memory, facts, pc: Some(step.pc), skipped_inlines: 0, present };
                    self.conditions.push((step.pc, scope.condition(scope.bind(&condition.expression)?)?));
                }
                self.conditions[known].1.holds(&step.warp, lanes)
            };
            lanes = match holds() {
                Ok(holding) => holding,
                Err(cause) => return Some(Sighting { lanes, why: Why::BadCondition(number, cause) }),
            };
        }
        let counts = counts && !is_scouting;
        self.point.hits += u64::from(counts && lanes != 0);
        (lanes != 0 && (!counts || self.point.hits > self.point.filter.skip))
            .then_some(Sighting { lanes, why: Why::Point(number) })
    }
}

/// Finds the hits of all points in one launch.
pub struct PointProbe<'a> {
    facts: &'a Facts,
    marks: Marks,
    breakpoints: Vec<(Vec<Pc>, Armed<'a>)>,
    watchpoints: Vec<(WriteProbe, Armed<'a>)>,
    /// The one thread whose hits count, while that thread is being stepped.
    pub only: Option<Thread>,
    /// Hits are counted only on the way forward.
    pub counts: bool,
    is_scouting: bool,
}

impl<'a> PointProbe<'a> {
    pub fn new(points: &'a mut Points, launch: &Launch, facts: &'a Facts) -> Self {
        let (mut breakpoints, mut watchpoints) = (Vec::new(), Vec::new());
        for point in &mut points.list {
            let only = point.thread.map(|(block, thread)| Thread::at(launch, block, thread));
            if only == Some(None) {
                continue;
            }
            let (pcs, only, conditions) = (point.instructions(&launch.program), only.flatten(), Vec::new());
            match point.trigger {
                Trigger::Write { cell, launch: own, .. }
                    if own == launch.number || matches!(cell, Cell::Global { .. }) =>
                {
                    watchpoints.push((WriteProbe::new(cell, launch), Armed { point, only, conditions }));
                }
                _ if !pcs.is_empty() => breakpoints.push((pcs, Armed { point, only, conditions })),
                _ => {}
            }
        }
        let marks = if breakpoints.is_empty() {
            Marks::default()
        } else {
            Marks::new(&launch.program, |pc| breakpoints.iter().any(|(pcs, _)| pcs.contains(&pc)))
        };
        Self { facts, marks, breakpoints, watchpoints, only: None, counts: true, is_scouting: false }
    }

    fn lanes(&self) -> Mask {
        self.only.map_or(Mask::MAX, Thread::mask)
    }
}

impl Probe for PointProbe<'_> {
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc {
        if self.only.is_some_and(|thread| thread.warp != warp) {
            return Pc::MAX;
        }
        self.watchpoints.iter().fold(self.marks.next(pc), |next, (probe, _)| next.min(probe.next_of_interest(warp, pc)))
    }

    fn before(&mut self, step: &Step) -> Option<Sighting> {
        let lanes = step.lanes & self.lanes();
        let mut here = self.breakpoints.iter_mut().filter(|(pcs, _)| pcs.contains(&step.pc));
        here.find_map(|(_, armed)| armed.test(step, lanes, self.facts, self.counts, self.is_scouting))
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> Option<Sighting> {
        let lanes = self.lanes();
        let mut here =
            self.watchpoints.iter_mut().filter(|(probe, _)| probe.next_of_interest(step.warp.id, step.pc) == step.pc);
        here.find_map(|(probe, armed)| {
            armed.test(step, probe.after(step, accesses)?.lanes & lanes, self.facts, self.counts, self.is_scouting)
        })
    }

    fn only_warp(&self) -> Option<WarpId> {
        self.only.map(|thread| thread.warp)
    }

    fn wants_after(&self) -> bool {
        !self.watchpoints.is_empty()
    }

    fn scouted_registers(&self) -> Option<Vec<Slot>> {
        let armed =
            self.breakpoints.iter().map(|(_, armed)| armed).chain(self.watchpoints.iter().map(|(_, armed)| armed));
        Some(armed.flat_map(|armed| &armed.conditions).flat_map(|(_, condition)| condition.registers()).collect())
    }

    fn set_scouting(&mut self, is_scouting: bool) {
        self.is_scouting = is_scouting;
    }
}
