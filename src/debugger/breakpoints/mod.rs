//! Breakpoints and watchpoints. A watchpoint is a breakpoint that a write triggers.

mod breakpoint;
mod log;
mod probe;
mod statements;

pub use breakpoint::{Breakpoint, Trigger, Watched, WatchedVariable};
pub use log::{Log, LogEntry, LogMessage, Piece};
pub use probe::BreakpointProbe;

use super::command::Filter;
use super::debuggee::Debuggee;
use super::error::{Error, ExpressionError};
use super::expression::{Detail, Expression, Format, Scope};
use super::inspect;
use super::symbols::Location;
use super::thread::Coordinates;
use super::triton;
use crate::machine::Pc;

#[derive(Default)]
pub struct Breakpoints {
    pub list: Vec<Breakpoint>,
    pub log: Log,
    last_number: u32,
}

impl Breakpoints {
    pub fn get(&self, number: u32) -> Option<&Breakpoint> {
        self.list.iter().find(|breakpoint| breakpoint.number == number)
    }

    pub fn is_watchpoint(&self, number: u32) -> bool {
        self.get(number).is_some_and(|breakpoint| breakpoint.trigger.watched().is_some())
    }

    /// Adds one as it is given, whether or not the trace has such a place.
    pub fn add(&mut self, trigger: Trigger, filter: Filter, thread: Option<Coordinates>) -> Breakpoint {
        self.last_number += 1;
        let breakpoint = Breakpoint { number: self.last_number, trigger, filter, thread, hits: 0, is_temporary: false };
        self.list.push(breakpoint.clone());
        breakpoint
    }

    fn add_for_focus(&mut self, debuggee: &Debuggee, trigger: Trigger, filter: &Filter) -> Breakpoint {
        self.add(trigger, filter.clone(), filter.this_thread.then(|| debuggee.coordinates()))
    }

    /// Without a location, at the current instruction.
    pub fn add_at(
        &mut self,
        debuggee: &Debuggee,
        location: Option<&Location>,
        filter: &Filter,
    ) -> Result<Breakpoint, Error> {
        let program = debuggee.program();
        let location = location.map(|location| debuggee.with_file(location)).transpose()?;
        let location = location.as_ref();
        let named_module = location.and_then(|location| location.ptx_module(debuggee.trace(), &program.module));
        let module = named_module.as_ref().unwrap_or(&program.module);
        let location = match location {
            Some(location) => location.resolve(debuggee.trace(), module)?,
            None => Location::PtxLine(program.instruction(debuggee.pc().ok_or(Error::ThreadExited)?).line),
        };
        let is_here = module.name() == program.module.name();
        let first = location.instructions(program).first().copied().filter(|_| is_here);
        let trigger = Trigger::Reach { location, module: module.name().into() };
        let added = self.add_for_focus(debuggee, trigger, filter);
        if let Err(mistake) = check_condition(debuggee, &added, first) {
            self.list.pop();
            self.last_number -= 1;
            return Err(mistake.into());
        }
        Ok(added)
    }

    /// As [`Self::add_at`], for one that stops a run only once.
    pub fn add_temporary(
        &mut self,
        debuggee: &Debuggee,
        location: Option<&Location>,
        filter: &Filter,
    ) -> Result<Breakpoint, Error> {
        let added = Breakpoint { is_temporary: true, ..self.add_at(debuggee, location, filter)? };
        self.list.pop();
        self.list.push(added.clone());
        Ok(added)
    }

    pub fn add_watching(
        &mut self,
        debuggee: &Debuggee,
        value: &Expression,
        filter: &Filter,
    ) -> Result<Breakpoint, Error> {
        if let Some(watched) = triton_variable(debuggee, value) {
            return Ok(self.add(Trigger::Assign(watched.into()), filter.clone(), None));
        }
        let (cell, term) = inspect::cell(debuggee, value)?;
        // It is shown only when it is written, and then it is set.
        let term = term.assumed_set();
        debuggee.scope().value(&term, Format::Natural, Detail::FULL)?;
        let watched = Watched { text: value.text.clone(), cell, launch: debuggee.launch().number, term };
        Ok(self.add_for_focus(debuggee, Trigger::Write(watched.into()), filter))
    }

    /// Removes those of these numbers, or without any, all. Returns how many that was.
    pub fn delete(&mut self, numbers: &[u32]) -> Result<usize, Error> {
        if let Some(&unknown) = numbers.iter().find(|&&number| self.get(number).is_none()) {
            return Err(Error::NoSuchBreakpoint(unknown));
        }
        Ok(self.list.extract_if(.., |breakpoint| numbers.is_empty() || numbers.contains(&breakpoint.number)).count())
    }

    /// Returns how many there were.
    pub fn delete_watchpoints(&mut self) -> usize {
        self.list.extract_if(.., |breakpoint| matches!(breakpoint.trigger, Trigger::Write(_))).count()
    }
}

/// The first of the stops that breakpoints ask for at one place. The later ones are tested too, to count and log their hits.
fn first_of_all<T>(stops: impl Iterator<Item = T>) -> Option<T> {
    stops.reduce(|first, _| first)
}

/// The Triton variable that an expression is, or is a part of. It may be one that this function has yet to assign.
fn triton_variable(debuggee: &Debuggee, value: &Expression) -> Option<WatchedVariable> {
    let name = *value.names().first()?;
    let function = debuggee.selected_statement()?.function.clone();
    let scope = debuggee.scope();
    let is_known_here = scope.triton_variable(name).is_some();
    let is_unknown = || matches!(scope.bind(value), Err(ExpressionError::UnknownName { .. }));
    let is_in_memory = inspect::cell(debuggee, value).is_ok();
    let is_variable = is_known_here && !is_in_memory || is_unknown() && debuggee.function_assigns(name);
    is_variable.then(|| WatchedVariable { function, variable: name.into(), value: value.clone() })
}

/// Finds a mistake in a breakpoint's condition as it is set. `first` is its first instruction in this kernel.
fn check_condition(debuggee: &Debuggee, breakpoint: &Breakpoint, first: Option<Pc>) -> Result<(), ExpressionError> {
    let (Some(condition), Some(pc)) = (&breakpoint.filter.condition, first) else { return Ok(()) };
    let scope = Scope { pc: Some(pc), skipped_inlines: 0, ..debuggee.scope() };
    let builds: Vec<_> =
        triton::headers(debuggee.trace()).filter(|build| breakpoint.is_for_statements(build)).collect();
    if builds.is_empty() {
        let outcome = Scope { triton: scope.triton.filter(Result::is_err), ..scope }.bind_condition(condition);
        return outcome.map(drop);
    }
    // Triton's variables have their types only once they are assigned, so only the names can be checked.
    let is_variable = |name: &&str| builds.iter().any(|build| build.names().any(|known| known == *name));
    let is_index = |name: &&str| name.starts_with('%') || ["blockIdx", "blockDim", "gridDim"].contains(name);
    let others = condition.names().into_iter().filter(|name| !is_variable(name) && !is_index(name));
    match others.filter_map(|name| scope.bind(&name.parse().ok()?).err()).next() {
        Some(unknown @ ExpressionError::UnknownName { .. }) => Err(unknown),
        _ => Ok(()),
    }
}
