//! The program that is being debugged, as the user sees it: a moment, a thread, and a frame of that thread.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use super::error::{Error, LocationError};
use super::expression::Scope;
use super::symbols::{Location, Sources, Symbols};
use super::thread::{Coordinates, Moment, Thread};
use super::timeline::{Provenance, Timeline};
use super::triton::{NoTiles, Route, RoutePosition, Statement, Statements};
use crate::checks::{self, CheckOptions, Report};
use crate::machine::{Launch, Memory, Pc, Program, RegisterId, Registers, SourceLine, Status};
use crate::ptx::Place;
use crate::trace::{Trace, brief_name};

pub struct Debuggee {
    pub(super) timeline: Timeline,
    /// The timeline's trace, without the placeholder launch that it gets if it has no PTX.
    pub(super) recorded: Arc<Trace>,
    pub(super) symbols: Symbols,
    pub sources: Sources,
    pub(super) statements: Statements,
    /// An index into [`Self::frames`].
    selected_frame: usize,
    /// The selected frame's registers, if a recursive call has put them aside.
    saved_registers: Option<Registers>,
    /// The focused thread's registers that the last command changed.
    pub(super) changed: Vec<RegisterId>,
    /// The launch without PTX that the last stop was for. The timeline stands beside it, since it cannot stand in it.
    pub(super) launch_without_ptx: Option<usize>,
    /// The launch without PTX whose tensors the user has before them. `launch N` shows one from any distance.
    pub(super) shown_without_ptx: Option<usize>,
}

/// One level of a thread's calls, which may be an inlined one.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub function: String,
    pub pc: Pc,
    pub ptx_line: u32,
    pub source: Option<SourceLine>,
    pub is_inlined: bool,
    /// How many real calls lie inside it, and how many inlined ones inside it at `pc`.
    pub(super) calls: usize,
    pub(super) inlines: usize,
}

impl Debuggee {
    pub(super) fn new(timeline: Timeline, recorded: Arc<Trace>) -> Self {
        let mut debuggee = Self {
            symbols: Symbols::new(timeline.launch()),
            sources: Sources::new(timeline.trace().clone()),
            timeline,
            recorded,
            statements: Statements::default(),
            selected_frame: 0,
            saved_registers: None,
            changed: Vec::new(),
            launch_without_ptx: None,
            shown_without_ptx: None,
        };
        debuggee.catch_up();
        debuggee
    }

    /// After the timeline has moved: changes to its program, and selects the default frame.
    pub(super) fn catch_up(&mut self) {
        self.symbols.follow(&self.timeline.machine.launch);
        self.selected_frame = self.default_frame();
        self.saved_registers = None;
    }

    /// In a Triton kernel, works out the focused block's statements. See [`Statements::follow`].
    pub(super) fn follow_statements(&mut self, needs_order: bool) -> Result<(), Error> {
        self.symbols.follow(&self.timeline.machine.launch);
        self.statements.follow(&mut self.timeline, &self.symbols, &self.sources, needs_order)
    }

    /// The focused warp's way through the statements of a Triton kernel, and where it is on that.
    pub(super) fn route(&self) -> Option<(Arc<Route>, RoutePosition)> {
        let route = self.statements.route(&self.timeline)?;
        Some((route.clone(), self.statements.route_position(&self.timeline, route)))
    }

    /// The timeline has come to the moment of a statement on the route.
    pub(super) fn arrive_at_statement(&mut self, statement: usize) {
        self.statements.pin(&self.timeline, statement);
        self.catch_up();
    }

    /// Goes back to showing the line of the instruction, if that of a statement is shown.
    pub(super) fn leave_statement(&mut self) {
        if self.statements.pinned(&self.timeline).is_some() {
            self.statements.unpin();
            self.catch_up();
        }
    }

    /// The statement that the selected frame is at, or about to come to.
    pub(super) fn selected_statement(&self) -> Option<&Statement> {
        let route = self.statements.route(&self.timeline)?;
        let calls =
            || route.calls(self.statements.route_position(&self.timeline, route)).map(|(_, statement)| statement);
        let source = self.frame().and_then(|frame| frame.source);
        let at_frame = source.and_then(|at| calls().find(|statement| statement.lines.contains(&at.file, at.line)));
        at_frame.or_else(|| calls().next())
    }

    /// Whether the selected frame's Triton function has a variable of this name at any of the block's statements.
    pub(super) fn function_assigns(&self, name: &str) -> bool {
        let (Some((route, _)), Some(own)) = (self.route(), self.selected_statement()) else { return false };
        let statements = route.statements.iter().filter(|statement| statement.function == own.function);
        statements.flat_map(|statement| &statement.variables).any(|variable| variable.name == name)
    }

    /// Why there are no Triton variables here, if there are none.
    pub fn why_no_tiles(&self) -> Option<NoTiles> {
        self.statements.why_no_tiles(&self.timeline).cloned()
    }

    pub fn trace(&self) -> &Arc<Trace> {
        self.timeline.trace()
    }

    /// Runs the checks on the launches that the trace really has.
    pub fn check(&self) -> Result<Report, Error> {
        Ok(checks::check(&self.recorded, &CheckOptions::default(), &self.timeline.progress.interrupt)?)
    }

    pub fn launch(&self) -> &Launch {
        self.timeline.launch()
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.timeline.launch().program
    }

    pub fn memory(&self) -> &Memory {
        &self.timeline.memory
    }

    pub fn status(&self) -> &Status {
        &self.timeline.status
    }

    pub fn moment(&self) -> Moment {
        self.timeline.moment()
    }

    pub fn focus(&self) -> Thread {
        self.timeline.focus
    }

    pub fn coordinates(&self) -> Coordinates {
        self.focus().coordinates(self.launch())
    }

    /// The instruction that the focused thread is at, unless it has exited.
    pub fn pc(&self) -> Option<Pc> {
        self.timeline.pc()
    }

    pub fn provenance(&self) -> Provenance {
        self.timeline.provenance()
    }

    pub fn is_isolated(&self) -> bool {
        self.timeline.is_isolated()
    }

    /// All that kernels have printed up to now.
    pub fn output(&self) -> String {
        self.timeline.output()
    }

    /// The same, for each launch that has been run or begun.
    pub fn output_by_launch(&self) -> Vec<(usize, String)> {
        let timeline = &self.timeline;
        let earlier = timeline.history.plans.outputs_before(timeline.number());
        let all = earlier.chain([(timeline.number(), timeline.machine.output.as_str())]);
        all.map(|(launch, text)| (launch, text.to_owned())).collect()
    }

    /// The location as a breakpoint would keep it: a line without code stands for the next line that has some.
    pub fn resolve(&self, location: &Location) -> Result<Location, LocationError> {
        self.with_file(location)?.resolve(self.trace(), &self.program().module)
    }

    /// Gives `:LINE` the file of the selected frame: its bare name, unless another file has that too.
    pub(super) fn with_file(&self, location: &Location) -> Result<Location, LocationError> {
        let line = match location {
            Location::SourceLine { file, line } if file.is_empty() => *line,
            other => return Ok(other.clone()),
        };
        let program = self.program();
        let nearby = || program.user_place(program.nearest_with_line(self.timeline.last_pc().unwrap_or(0)));
        let first = || program.all_code().find_map(|pc| program.user_place(pc));
        let source = self.frame().and_then(|frame| frame.source);
        let source = source.or_else(|| nearby().or_else(first).map(|place| program.source_line(place)));
        let path = source.ok_or(LocationError::NoCurrentFile(line))?.file;
        let name = Path::new(&path).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let namesakes = program.module.files().values().filter(|other| Path::new(other).ends_with(&name)).count();
        Ok(Location::SourceLine { file: if namesakes == 1 { name } else { path }, line })
    }

    /// The focused thread's frames, innermost first.
    pub fn frames(&self) -> Vec<Frame> {
        self.frames_from_inside().collect()
    }

    fn frames_from_inside(&self) -> impl Iterator<Item = Frame> {
        let pcs: Vec<Pc> = match self.timeline.warp().filter(|_| self.pc().is_some()) {
            Some(warp) => warp.stack(self.focus().lane).iter().map(|frame| frame.pc).collect(),
            None => self.timeline.last_pc().into_iter().collect(),
        };
        let of_statement = self.frames_of_statement();
        let of_code = pcs.into_iter().enumerate().flat_map(|(calls, pc)| self.frames_at(pc, calls));
        let of_code = of_statement.is_none().then_some(of_code);
        of_statement.into_iter().flatten().chain(of_code.into_iter().flatten())
    }

    /// Those of the Triton statement that a command has gone to, whose line need not be that of the instruction.
    fn frames_of_statement(&self) -> Option<Vec<Frame>> {
        let here = RoutePosition::At(self.statements.pinned(&self.timeline)?);
        let pc = self.pc()?;
        let frames =
            self.statements.route(&self.timeline)?.calls(here).enumerate().map(|(inlines, (_, statement))| Frame {
                function: statement.function.to_string(),
                pc,
                ptx_line: self.program().instruction(pc).line,
                source: Some(statement.lines.first()),
                is_inlined: statement.caller.is_some(),
                calls: 0,
                inlines,
            });
        Some(frames.collect())
    }

    /// The frames of one real call: those inlined at `pc`, and then the function's own.
    fn frames_at(&self, pc: Pc, calls: usize) -> Vec<Frame> {
        let program = self.program();
        let instruction = program.instruction(pc);
        let own = Frame {
            function: brief_name(&program.declaration(program.function_at(pc)).name),
            pc,
            ptx_line: instruction.line,
            source: None,
            is_inlined: false,
            calls,
            inlines: 0,
        };
        let places = self.symbols.places().at(pc);
        if places.is_empty() {
            return vec![own];
        }
        let mut levels = instruction.location.map_or_else(Vec::new, |id| program.lines.frames(id, &program.module));
        levels.retain(|level| level.place.line != 0);
        let frames = places.iter().enumerate().map(|(inlines, &place)| {
            let source = program.source_line(place);
            let declared = levels.get(inlines).and_then(|level| level.inlined.as_deref()).map(brief_name);
            let is_inlined = declared.is_some() || inlines + 1 < places.len();
            // Triton gives its inlined functions no names of their own.
            let in_python = || self.sources.python_function(&source.file, source.line);
            let inlined = (is_inlined && source.file.ends_with(".py")).then(in_python).flatten().or(declared);
            let function =
                inlined.unwrap_or_else(|| if is_inlined { "(inlined)".into() } else { own.function.clone() });
            Frame { function, source: Some(source), is_inlined, inlines, ..own }
        });
        frames.collect()
    }

    pub fn frame_index(&self) -> usize {
        self.selected_frame
    }

    /// The selected frame.
    pub fn frame(&self) -> Option<Frame> {
        self.frames_from_inside().nth(self.selected_frame)
    }

    /// The innermost level of this instruction that is in the user's own files, and if possible has a source to show.
    pub(super) fn default_frame(&self) -> usize {
        let places = self.symbols.places();
        let Some(pc) = self.timeline.last_pc().filter(|_| self.statements.pinned(&self.timeline).is_none()) else {
            return 0;
        };
        let is_users = |place: &Place| !places.is_library(place.file);
        let has_source = |place: &Place| self.sources.has_file(self.program(), place.file);
        let first = |is_wanted: &dyn Fn(&Place) -> bool| places.at(pc).iter().position(is_wanted);
        first(&|place| is_users(place) && has_source(place)).or(first(&is_users)).or(first(&has_source)).unwrap_or(0)
    }

    pub(super) fn select_frame(&mut self, index: usize) -> Result<(), Error> {
        let Some(frame) = self.frames_from_inside().nth(index) else {
            return Err(Error::NoSuchFrame { index, count: self.frames().len() });
        };
        let restored = self
            .timeline
            .warp()
            .map(|warp| warp.registers_after_returns(self.program(), self.focus().lane, frame.calls));
        self.saved_registers = match restored {
            Some(Cow::Owned(registers)) => Some(registers),
            Some(Cow::Borrowed(_)) | None => None,
        };
        self.selected_frame = index;
        Ok(())
    }

    /// Selects the level of this instruction that is on a line. A line that starts with an inlined call has several.
    pub(super) fn select_line(&mut self, file: &str, line: u32) {
        let is_there = |source: SourceLine| source.line == line && Path::new(&source.file).ends_with(file);
        let levels = self.frames_from_inside().take_while(|frame| frame.calls == 0);
        let found = levels.map(|frame| frame.source).position(|source| source.is_some_and(is_there));
        self.selected_frame = found.unwrap_or(self.selected_frame);
    }

    /// Whether a recursive call has put the selected frame's registers aside.
    pub(super) fn has_saved_registers(&self) -> bool {
        self.saved_registers.is_some()
    }

    /// Where the names of an expression are looked up: in the selected frame.
    pub fn scope(&self) -> Scope<'_> {
        let mut scope = self.innermost_scope();
        scope.warp.registers = self.saved_registers.as_ref().unwrap_or(scope.warp.registers);
        if let Some(frame) = self.frame() {
            scope.pc = Some(frame.pc);
            scope.skipped_inlines = frame.inlines;
        }
        scope.triton = match self.statements.why_no_tiles(&self.timeline) {
            None => self.selected_statement().map(|statement| Ok(&statement.variables[..])),
            Some(NoTiles::NotTriton) => None,
            Some(why) => Some(Err(why)),
        };
        scope
    }

    /// The scope of the current instruction, whichever frame is selected.
    pub(super) fn innermost_scope(&self) -> Scope<'_> {
        let timeline = &self.timeline;
        let lane = timeline.focus.lane;
        Scope {
            symbols: &self.symbols,
            sources: &self.sources,
            triton: None,
            warp: timeline.view(),
            lane,
            pc: timeline.last_pc(),
            skipped_inlines: 0,
            without_ptx: None,
            may_be_preset: timeline.has_edits_in_launch(),
        }
    }
}
