//! The debugger's state, and what each command does with it.

mod info;
mod without_ptx;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::breakpoints::{Breakpoint, Breakpoints, Log, Trigger};
use super::catch::{Catch, Catcher};
use super::changes::Before;
use super::command::{Command, Direction, Filter, Goal, Stride, Travel, Verb};
use super::debuggee::Debuggee;
use super::displays::{Displayed, Displays};
use super::error::{Error, ExpressionError};
use super::expression::{Detail, Expression, Format, Scope};
use super::inspect::{self, Register, Variable};
use super::navigate::{Navigator, focus, goto, mismatch, origin, run, statements, step};
use super::other_side::OtherSide;
use super::reply::{Answer, Bookmark, Event, Failure, OtherValue, Outcome, Reply, Stop, StopReason, TrailStep};
use super::results::Results;
use super::settings::Settings;
use super::symbols::Location;
use super::thread::{Coordinates, Moment, Thread};
use super::timeline::{Progress, Timeline};
use super::why::{self, Derivation, MarkedDebuggee, Question};
use super::{completion, edit, placeholder, reload};
use crate::checks::{self, Profile};
use crate::machine::lanes_of;
use crate::trace::{Dim3, Expectation, Recipe, Scalar, Trace, suggestion};

pub struct Debugger {
    debuggee: Debuggee,
    settings: Settings,
    breakpoints: Breakpoints,
    catcher: Catcher,
    displays: Displays,
    results: Results,
    trail: Vec<TrailStep>,
    /// The last answer of `why`, whose rows commands refer to.
    derivation: Derivation,
    /// What gave that answer, if it is about a Triton variable.
    marked: Option<MarkedDebuggee>,
    bookmarks: BTreeMap<String, Moment>,
    other_side: Option<OtherSide>,
    /// A thread that was chosen and has not been run to: it is so far ahead that the user may rather isolate its block.
    pending: Option<Thread>,
    /// Whether the user has been told why there is no GPU.
    has_missed_gpu: bool,
}

impl Debugger {
    /// Stands at the first instruction of a launch; by default, of the first that has PTX.
    pub fn new(
        trace: Arc<Trace>,
        launch: Option<usize>,
        settings: Settings,
        progress: Arc<Progress>,
    ) -> Result<Self, Error> {
        let recorded = Expectation::lend_shapes(trace, &settings.expectations);
        let trace = placeholder::with_runnable_launch(recorded.clone())?;
        let launch = launch.or_else(|| trace.launches.iter().position(|launch| launch.no_ptx.is_none())).unwrap_or(0);
        let timeline = Timeline::new(trace, launch, settings.fuse, settings.history_bytes, progress)?;
        let mut results = Results::new(settings.expectations.clone());
        results.follow(&timeline);
        let mut debuggee = Debuggee::new(timeline, recorded);
        debuggee.follow_statements(false)?;
        Ok(Self {
            debuggee,
            settings,
            breakpoints: Breakpoints::default(),
            catcher: Catcher::default(),
            displays: Displays::default(),
            results,
            trail: Vec::new(),
            derivation: Derivation::default(),
            marked: None,
            bookmarks: BTreeMap::new(),
            other_side: None,
            pending: None,
            has_missed_gpu: false,
        })
    }

    /// The present, for [`inspect`] to read.
    pub fn debuggee(&self) -> &Debuggee {
        &self.debuggee
    }

    pub fn progress(&self) -> &Arc<Progress> {
        &self.debuggee.timeline.progress
    }

    pub fn breakpoints(&self) -> &[Breakpoint] {
        &self.breakpoints.list
    }

    /// The expressions of `display`, with their values in the selected frame.
    pub fn displays(&self) -> Vec<Displayed> {
        self.displays.values(&self.debuggee)
    }

    /// Whether any launch of the trace can be stepped.
    pub fn has_ptx(&self) -> bool {
        !placeholder::has_placeholder(self.debuggee.trace())
    }

    /// How many launches the trace has of its own.
    pub fn launch_count(&self) -> usize {
        self.debuggee.recorded.launches.len()
    }

    pub fn has_expectations(&self) -> bool {
        !self.settings.expectations.is_empty()
    }

    /// The values that `origin` has followed, first to last.
    pub fn trail(&self) -> &[TrailStep] {
        &self.trail
    }

    /// The bytes spent on going back.
    pub fn history_size(&self) -> usize {
        self.debuggee.timeline.history_size()
    }

    /// What should be at a generic address, by the reference or else by this launch's recorded result, if not `value`.
    pub fn expected_instead(&self, address: u64, value: Scalar) -> Option<Scalar> {
        self.results.expected_instead(self.debuggee.memory(), address, value)
    }

    /// Whether `--expect` says what is right at a generic address. A recording only says what happened.
    pub fn has_reference_at(&self, address: u64) -> bool {
        self.debuggee.memory().region_at(address).is_some_and(|region| self.results.expectation_of(region.id).is_some())
    }

    /// What the other side of `diff` had in a register at this moment.
    pub fn other_value(&self, register: &Register, format: Format) -> Option<OtherValue> {
        self.other_side.as_ref()?.value(&self.debuggee, register, format)
    }

    /// What the trace says must be known about the current launch. A command that comes to another gives these itself.
    pub fn launch_notes(&self) -> Vec<Event> {
        let launch = self.debuggee.launch().number;
        let notes = &self.debuggee.trace().launches[launch].notes;
        notes.iter().map(|note| Event::LaunchNote { launch, note: note.clone() }).collect()
    }

    /// The last word of a command that is being typed, and the words that start with it and could stand there.
    pub fn complete<'a>(&self, typed: &'a str) -> (&'a str, Vec<String>) {
        completion::complete(&self.debuggee, &self.bookmarks, typed)
    }

    /// Sets a breakpoint that was kept from an earlier run, on a line of any module.
    pub fn restore_breakpoint(
        &mut self,
        module: String,
        location: Location,
        filter: Filter,
        thread: Option<Coordinates>,
    ) {
        self.breakpoints.add(Trigger::Reach { location, module }, filter, thread);
    }

    pub fn catch(&mut self, wanted: Catch) {
        self.catcher.wanted = wanted;
    }

    /// Focuses a lane of the focused warp, and selects one of its frames. Unlike `thread`, this never moves in time.
    pub fn look_at(&mut self, lane: usize, frame: Option<usize>) -> Result<(), Error> {
        let debuggee = &mut self.debuggee;
        if !lanes_of(debuggee.launch().threads_of(debuggee.focus().warp.warp)).any(|known| known == lane) {
            return Err(Error::NoSuchLane(lane));
        }
        debuggee.timeline.focus.lane = lane;
        debuggee.catch_up();
        frame.filter(|&index| index != debuggee.frame_index()).map_or(Ok(()), |index| debuggee.select_frame(index))
    }

    /// The directories that the trace's PTX and sources may lie in.
    pub fn source_directories(&self) -> Vec<PathBuf> {
        let Some(Recipe { path, overrides, .. }) = &self.settings.recipe else { return Vec::new() };
        let own = if path.is_dir() { Some(path.as_path()) } else { path.parent() };
        overrides.source_dirs.iter().cloned().chain(own.map(PathBuf::from)).collect()
    }

    /// For a front end that can stop showing a launch without PTX by itself: says which one it shows, if any.
    pub fn set_shown_without_ptx(&mut self, launch: Option<usize>) {
        self.debuggee.shown_without_ptx = launch;
    }

    /// After [`StopReason::BlockFarAhead`], gives up the thread that was chosen.
    pub fn cancel_choice(&mut self) {
        self.pending = None;
    }

    /// Runs this launch from its start, apart from the timeline, and counts what each instruction does.
    pub fn profile(&mut self) -> Result<Profile, Error> {
        let timeline = &mut self.debuggee.timeline;
        let number = timeline.number();
        let mut memory = timeline.history.start(number)?.memory;
        let launch = timeline.history.load(number, &mut memory)?;
        Ok(checks::profile(&launch, &mut memory, crate::replay::all_cores(), &timeline.progress.interrupt))
    }

    /// Carries out a command. Whatever comes of it, the debugger is left at a moment that can be shown.
    pub fn execute(&mut self, command: &Command) -> Result<Reply, Box<Failure>> {
        let before = Before::of(&self.debuggee);
        let mut reply = Reply::default();
        let mut outcome = self.run_to_pending(command, &mut reply.events);
        if let Ok(Outcome::Done) = outcome {
            outcome = self.dispatch_among_statements(command, &mut reply.events);
        }
        if let Err(Error::Interrupted(_)) = outcome {
            self.debuggee.timeline.keep_focus_alive();
            outcome = Ok(Outcome::Stopped(StopReason::Interrupted));
        }
        self.progress().interrupt.store(false, Relaxed);
        self.catch_up(command, &outcome, &before);

        let mut reason = before.has_moved(&self.debuggee).then_some(StopReason::Arrived);
        let mut error = None;
        match outcome {
            Ok(Outcome::Stopped(own)) => reason = Some(own),
            Ok(Outcome::Answered(answer)) => reply.answer = Some(answer),
            Ok(Outcome::Done) => {}
            Err(Error::Expression(ExpressionError::UnknownName { name, .. }))
                if self.debuggee.function_assigns(&name) =>
            {
                error = Some(Error::NotAssigned(name));
            }
            Err(own) => error = Some(own),
        }
        match &reason {
            Some(StopReason::NonFiniteWithoutPtx { launch, .. }) => reply.answer = self.recorded_launch(*launch).ok(),
            Some(_) => self.debuggee.launch_without_ptx = None,
            None => {}
        }
        if let Some(Answer::RecordedLaunch(launch)) = &reply.answer {
            self.debuggee.shown_without_ptx = Some(launch.number);
        } else if reason.is_some() || matches!(command, Command::Set(..)) {
            self.debuggee.shown_without_ptx = None;
        }
        reply.stop = reason.map(|reason| Stop { reason, place: inspect::place(&self.debuggee) });
        reply.displays = if reply.stop.is_some() { self.displays() } else { Vec::new() };
        reply.output = before.new_output(&self.debuggee);
        let Log { entries, left_out } = std::mem::take(&mut self.breakpoints.log);
        reply.events.extend(entries.into_iter().map(Event::Logged));
        reply.events.extend((left_out > 0).then_some(Event::LogCut { left_out }));
        reply.events.extend(before.dropped_edits(&self.debuggee));
        if self.debuggee.launch().number != before.launch {
            reply.events.extend(self.launch_notes());
        }
        match error {
            None => Ok(reply),
            Some(error) => Err(Failure { error, so_far: reply }.into()),
        }
    }

    /// Brings all that depends on the present up to date after a command.
    fn catch_up(&mut self, command: &Command, outcome: &Result<Outcome, Error>, before: &Before) {
        let has_moved = before.has_moved(&self.debuggee);
        // Stepping by lines chooses the frame itself, and so do `frame`, `up` and `down`.
        let has_chosen_frame = matches!(command, Command::Move(..) | Command::Frame(_) | Command::Up | Command::Down)
            && !matches!(outcome, Err(_) | Ok(Outcome::Stopped(StopReason::Interrupted)));
        if !has_chosen_frame && (has_moved || matches!(outcome, Ok(Outcome::Stopped(_)))) {
            self.debuggee.catch_up();
        }
        if let Ok(Outcome::Stopped(StopReason::Breakpoint(hit))) = outcome
            && let Trigger::Reach { location: Location::SourceLine { file, line }, .. } = &hit.trigger
        {
            self.debuggee.select_line(file, *line);
        }
        if let Ok(Outcome::Stopped(StopReason::Breakpoint(hit))) = outcome {
            self.breakpoints.list.retain(|breakpoint| !(breakpoint.is_temporary && breakpoint.number == hit.number));
        }
        if has_moved || matches!(command, Command::Set(..)) {
            let was_single_step = *command == Command::Move(Direction::Forward, Stride::Instruction, 1);
            self.debuggee.changed = before.changed_registers(&self.debuggee, was_single_step);
        }
        self.results.follow(&self.debuggee.timeline);
    }

    fn navigator<'a>(&'a mut self, events: &'a mut Vec<Event>) -> Navigator<'a> {
        Navigator {
            debuggee: &mut self.debuggee,
            breakpoints: &mut self.breakpoints,
            results: &mut self.results,
            events,
        }
    }

    /// Runs to a thread that was chosen earlier, unless the command makes that needless. A fault on the way is a stop.
    fn run_to_pending(&mut self, command: &Command, events: &mut Vec<Event>) -> Result<Outcome, Error> {
        match command.verb().usage().travel {
            Travel::ToThread | Travel::Unrelated => {}
            Travel::Elsewhere => self.pending = None,
            Travel::Stays | Travel::FromHere => {
                if let Some(thread) = self.pending.take() {
                    let reason = focus::reach(&mut self.navigator(events), thread)?;
                    self.debuggee.catch_up();
                    if let StopReason::Fault { .. } = reason {
                        return Ok(Outcome::Stopped(reason));
                    }
                }
            }
        }
        Ok(Outcome::Done)
    }

    /// Carries out a command, with the focused block's Triton variables at hand before it and after it.
    fn dispatch_among_statements(&mut self, command: &Command, events: &mut Vec<Event>) -> Result<Outcome, Error> {
        if self.pending.is_none() {
            self.debuggee.follow_statements(false)?;
        }
        let outcome = self.dispatch(command, events)?;
        // Any other command that moves has gone to an instruction, though that may have a statement's moment.
        let is_at_instruction = matches!(command.verb().usage().travel, Travel::Elsewhere | Travel::ToThread)
            || matches!(outcome, Outcome::Stopped(StopReason::Origin(_) | StopReason::Fault { .. }));
        if is_at_instruction {
            self.debuggee.leave_statement();
        }
        if self.pending.is_none() {
            self.debuggee.follow_statements(false)?;
        }
        if let (&Command::GotoRow(row), Outcome::Stopped(StopReason::Arrived)) = (command, &outcome)
            && let Some(statement) = self.marked.as_ref().and_then(|marked| marked.statement(row))
            && self.debuggee.route().is_some_and(|(route, _)| statement < route.statements.len())
        {
            self.debuggee.arrive_at_statement(statement);
        }
        Ok(outcome)
    }

    fn dispatch(&mut self, command: &Command, events: &mut Vec<Event>) -> Result<Outcome, Error> {
        use Outcome::{Answered, Done, Stopped};
        if let Some(outcome) = self.ask_launch_without_ptx(command, events)? {
            return Ok(outcome);
        }
        events.extend(self.warn_of_shown_launch(command));
        let Self { debuggee, breakpoints, catcher, displays, results, trail, bookmarks, settings, .. } = self;
        let navigator = &mut Navigator { debuggee, breakpoints, results, events };
        Ok(match command {
            &Command::Move(direction, stride, times) => Stopped(step::stride(navigator, direction, stride, times)?),
            &Command::Continue(direction) => {
                let stop_at = catcher.stop_at(navigator.debuggee, navigator.events)?;
                Stopped(run::resume(navigator, direction, stop_at)?)
            }
            Command::Start => {
                let stop_at = catcher.stop_at(navigator.debuggee, navigator.events)?;
                Stopped(run::start(navigator, stop_at)?)
            }
            Command::Until(direction, goal) => Stopped(match goal {
                Goal::Location(location) => step::until_location(navigator, *direction, location)?,
                Goal::Barrier => step::until_barrier(navigator, *direction)?,
                Goal::Nan => {
                    let stop_at = catcher.stop_at(navigator.debuggee, navigator.events)?;
                    run::until_nan(navigator, *direction, stop_at)?
                }
            }),
            Command::Boundary => Stopped(self.run_to_boundary(events)?),
            &Command::Launch(number) if navigator.debuggee.trace().launch(number)?.no_ptx.is_some() => {
                Answered(self.recorded_launch(number)?)
            }
            &Command::Launch(number) => Stopped(goto::launch(navigator, number)?),
            Command::Restart => {
                let first = navigator.debuggee.trace().launches.iter().position(|launch| launch.no_ptx.is_none());
                let reason = goto::launch(navigator, first.unwrap_or(0))?;
                breakpoints.list.iter_mut().for_each(|breakpoint| breakpoint.hits = 0);
                trail.clear();
                Stopped(reason)
            }
            &Command::Goto(position) => Stopped(goto::position(navigator, position)?),
            Command::GotoBookmark(name) => {
                let moment = bookmarks.get(name).ok_or_else(|| Error::NoSuchBookmark {
                    name: name.clone(),
                    suggestion: suggestion(name, bookmarks.keys().map(String::as_str)),
                })?;
                Stopped(goto::moment(navigator, *moment)?)
            }
            Command::Bookmark(name) => {
                bookmarks.insert(name.clone(), debuggee.moment());
                Answered(Answer::BookmarkSet(Bookmark { name: name.clone(), moment: debuggee.moment() }))
            }

            &Command::Block(block) => Stopped(self.choose(Some(block), None, events)?),
            &Command::Thread(thread) => Stopped(self.choose(None, Some(thread), events)?),
            &Command::Isolate(block) => {
                let thread = self.chosen_thread(block, None)?;
                self.pending = None;
                Stopped(focus::isolate(&mut self.navigator(events), thread)?)
            }
            Command::Unisolate => {
                self.pending = None;
                Stopped(focus::end_isolation(navigator)?)
            }
            &Command::Frame(index) => select_frame(debuggee, index)?,
            Command::Up => select_frame(debuggee, debuggee.frame_index() + 1)?,
            Command::Down => {
                select_frame(debuggee, debuggee.frame_index().checked_sub(1).ok_or(Error::InnermostFrame)?)?
            }

            Command::Origin(Some(value)) => match statements::to_assignment(navigator, value)? {
                Some(reason) => Stopped(reason),
                None => origin::of_value(navigator, trail, value)?,
            },
            Command::Origin(None) => origin::of_input(navigator, trail, None)?,
            &Command::OriginOfInput(number) => origin::of_input(navigator, trail, Some(number))?,
            Command::Why(Some(value)) => match MarkedDebuggee::open(debuggee, value)? {
                Some((marked, question)) => self.explain_in_marked_build(marked, &question)?,
                None => self.explain(&Question::of_expression(&self.debuggee, value)?)?,
            },
            Command::Why(None) => {
                let question =
                    Question::of_bad_address(debuggee).or_else(|| Question::of_next_write(debuggee, trail.last()));
                self.explain(&question.ok_or(Error::NothingToExplain)?)?
            }
            &Command::WhyRow(number) => {
                let question = self.derivation.question(number)?;
                match self.marked.take() {
                    Some(marked) => self.explain_in_marked_build(marked, &question)?,
                    None => self.explain(&question)?,
                }
            }
            &Command::GotoRow(number) => Stopped(goto::moment(navigator, self.derivation.moment(number)?)?),
            Command::Retrace => Stopped(origin::retrace(navigator, trail)?),
            Command::Mismatch => mismatch::go_to_first(navigator, trail)?,
            Command::Diff => {
                self.other_side = OtherSide::compare(navigator, settings)?;
                Stopped(StopReason::Arrived)
            }
            Command::Reload => Stopped(self.reload(events)?),

            Command::Break(location, filter) => {
                Answered(Answer::BreakpointSet(breakpoints.add_at(debuggee, location.as_ref(), filter)?))
            }
            Command::BreakOnce(location, filter) => {
                Answered(Answer::BreakpointSet(breakpoints.add_temporary(debuggee, location.as_ref(), filter)?))
            }
            Command::Watch(value, filter) => {
                Answered(Answer::BreakpointSet(breakpoints.add_watching(debuggee, value, filter)?))
            }
            Command::Delete(numbers) => Answered(Answer::Deleted(breakpoints.delete(numbers)?)),
            Command::Set(target, value) => {
                let value = edit::assign(debuggee, target, value)?;
                results.forget_from(debuggee.launch().number);
                Answered(Answer::Assigned { target: target.text.clone(), value })
            }
            Command::Ignore => {
                let ptx_line = edit::ignore_bad_access(&mut debuggee.timeline)?;
                events.push(Event::Ignoring { ptx_line, was_on_the_way: false });
                Done
            }

            Command::Print(expression, format) => print(&debuggee.scope(), expression, *format, events)?,
            Command::Display(added) => {
                added.iter().for_each(|(expression, format)| displays.add(expression.clone(), *format));
                let mut values = displays.values(debuggee);
                Answered(Answer::Displays(if added.is_some() { values.split_off(values.len() - 1) } else { values }))
            }
            Command::Undisplay(numbers) => Answered(Answer::Undisplayed(displays.remove(numbers)?)),
            Command::List(location) => Answered(Answer::Listing(inspect::listing(debuggee, location.as_ref())?)),
            Command::Examine(examine) => Answered(Answer::Memory(inspect::dump(debuggee, examine)?)),
            Command::Backtrace => match debuggee.frames() {
                frames if frames.is_empty() => return Err(Error::ThreadExited),
                frames => Answered(Answer::Backtrace { frames, selected: debuggee.frame_index() }),
            },
            Command::Export(export) => {
                Answered(Answer::Exported { tensor: inspect::export(debuggee, export)?, path: export.path.clone() })
            }
            Command::Info(topic) => Answered(self.info(topic)?),
            Command::Help(verb) => Answered(Answer::Help(verb.map_or_else(|| Verb::ALL.to_vec(), |verb| vec![verb]))),
            Command::Quit => Done,
        })
    }

    fn recorded_launch(&self, number: usize) -> Result<Answer, Error> {
        let launch = inspect::recorded_launch(self.debuggee.trace(), number, &self.progress().interrupt)?;
        Ok(Answer::RecordedLaunch(launch.into()))
    }

    fn explain(&mut self, question: &Question) -> Result<Outcome, Error> {
        self.derivation = why::derive(&mut self.debuggee, question)?;
        self.marked = None;
        Ok(Outcome::Answered(Answer::Why(self.derivation.clone())))
    }

    fn explain_in_marked_build(&mut self, mut marked: MarkedDebuggee, question: &Question) -> Result<Outcome, Error> {
        // The rows of the last answer must not outlive the debuggee that they belong to.
        self.derivation = Derivation::default();
        self.derivation = marked.derive(question)?;
        self.marked = Some(marked);
        Ok(Outcome::Answered(Answer::Why(self.derivation.clone())))
    }

    fn run_to_boundary(&mut self, events: &mut Vec<Event>) -> Result<StopReason, Error> {
        let gpu = self.debuggee.timeline.history.open_gpu(self.settings.device);
        let reason = run::to_boundary(&mut self.navigator(events), gpu.is_ok())?;
        if let Err(why) = gpu
            && !std::mem::replace(&mut self.has_missed_gpu, true)
        {
            events.push(Event::NoGpu(why.to_string()));
        }
        Ok(reason)
    }

    /// Missing coordinates are those of the thread that was chosen last.
    fn chosen_thread(&self, block: Option<Dim3>, thread: Option<Dim3>) -> Result<Thread, Error> {
        focus::thread_like(self.debuggee.launch(), self.pending.unwrap_or(self.debuggee.focus()), block, thread)
    }

    fn choose(
        &mut self,
        block: Option<Dim3>,
        thread: Option<Dim3>,
        events: &mut Vec<Event>,
    ) -> Result<StopReason, Error> {
        let thread = self.chosen_thread(block, thread)?;
        let is_same_block = self.pending.take().is_some_and(|pending| pending.warp.block == thread.warp.block);
        let navigator = &mut self.navigator(events);
        let reason =
            if is_same_block { focus::far_ahead(navigator, thread) } else { focus::choose(navigator, thread)? };
        self.pending = matches!(reason, StopReason::BlockFarAhead { .. }).then_some(thread);
        Ok(reason)
    }

    /// If the new code cannot be used, all stays as it was.
    fn reload(&mut self, events: &mut Vec<Event>) -> Result<StopReason, Error> {
        let progress = self.progress().clone();
        let reopened = reload::reopen(self.debuggee.trace(), &self.settings, &progress.interrupt)?;
        // An edited program may make fewer launches.
        let launch = Some(self.debuggee.launch().number)
            .filter(|&number| reopened.trace.launches.get(number).is_some_and(|launch| launch.no_ptx.is_none()));
        let fresh = Self::new(reopened.trace, launch, reopened.settings, progress)?;
        let old = std::mem::replace(self, fresh);
        self.breakpoints = old.breakpoints;
        self.displays = old.displays;
        self.catcher.wanted = old.catcher.wanted;
        let watchpoints = self.breakpoints.delete_watchpoints();
        for breakpoint in &mut self.breakpoints.list {
            reload::move_breakpoint(breakpoint, &old.debuggee, &self.debuggee);
        }
        let launch = self.debuggee.launch().number;
        events.push(Event::Reloaded { path: reopened.path, launch, breakpoints: self.breakpoints.list.len() });
        events.extend(reopened.dropped_expectations.into_iter().map(Event::ExpectationDropped));
        events.extend((watchpoints > 0).then_some(Event::WatchpointsDropped));
        let Coordinates { block, thread } = old.debuggee.coordinates();
        match self.chosen_thread(Some(block), Some(thread)) {
            Ok(_) => self.choose(Some(block), Some(thread), events),
            Err(_) => Ok(StopReason::LaunchStart),
        }
    }
}

fn print(scope: &Scope, expression: &Expression, format: Format, events: &mut Vec<Event>) -> Result<Outcome, Error> {
    let value = inspect::evaluate(scope, expression, format, Detail::FULL)?;
    // As in NumPy, a range beyond the shape is no error, so the shape is the only clue to the mistake.
    if value.shape.contains(&0)
        && let Some(slice) = scope.shown_tensor(expression)?
        && let Some(whole) = slice.name.parse().ok().and_then(|name| scope.tensor(&name).ok())
    {
        events.push(Event::EmptySlice { tensor: slice.name, shape: whole.shape });
    }
    if value.shape.is_empty()
        && let Some((name, [_])) = expression.as_literal_element().as_ref().map(|(name, at)| (*name, &at[..]))
        && let Some(whole) = name.parse().ok().and_then(|name| scope.tensor(&name).ok())
        && whole.shape.len() > 1
    {
        events.push(Event::FlatIndex { tensor: name.into(), shape: whole.shape });
    }
    Ok(Outcome::Answered(Answer::Value(Variable { name: expression.text.clone(), value })))
}

fn select_frame(debuggee: &mut Debuggee, index: usize) -> Result<Outcome, Error> {
    debuggee.select_frame(index)?;
    Ok(Outcome::Stopped(StopReason::Arrived))
}
