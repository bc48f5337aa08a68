//! Breakpoints on the statements of a Triton kernel, and watchpoints on its variables.

use super::{Breakpoint, Breakpoints, Trigger, first_of_all};
use crate::debugger::debuggee::Debuggee;
use crate::debugger::expression::{Detail, Expression, Format};
use crate::debugger::inspect;
use crate::debugger::reply::{StopReason, WatchHit};
use crate::debugger::symbols::Location;
use crate::debugger::triton::{Header, Route, Statement};

impl Breakpoint {
    /// Whether the statements of a marked build trigger it. One that asks about single threads is left to instructions.
    pub(super) fn is_for_statements(&self, build: &Header) -> bool {
        match &self.trigger {
            Trigger::Reach { location: Location::SourceLine { file, line }, .. } => {
                self.thread.is_none()
                    && !self.filter.condition.as_ref().is_some_and(Expression::names_thread_state)
                    && build.statements().any(|lines| lines.contains(file, *line))
            }
            Trigger::Assign(watched) => build.names().any(|name| name == watched.variable),
            Trigger::Reach { .. } | Trigger::Write(_) => false,
        }
    }

    /// Whether the block triggers it by coming to the statement with this index.
    fn is_at_statement(&self, index: usize, statement: &Statement) -> bool {
        match &self.trigger {
            Trigger::Reach { location: Location::SourceLine { file, line }, .. } => {
                statement.lines.contains(file, *line)
            }
            Trigger::Assign(watched) => {
                let mut variables = statement.variables.iter();
                statement.function == watched.function
                    && variables.any(|variable| variable.since == index && variable.name == watched.variable)
            }
            Trigger::Reach { .. } | Trigger::Write(_) => false,
        }
    }
}

impl Breakpoints {
    /// The numbers of those that the statements of a marked build trigger.
    pub fn for_statements(&self, build: &Header) -> Vec<u32> {
        let found = self.list.iter().filter(|breakpoint| breakpoint.is_for_statements(build));
        found.map(|breakpoint| breakpoint.number).collect()
    }

    pub fn any_at_statement(&self, numbers: &[u32], index: usize, statement: &Statement) -> bool {
        numbers.iter().filter_map(|&number| self.get(number)).any(|found| found.is_at_statement(index, statement))
    }

    /// Whether any of these stops a run, now that the debuggee is at the statement with this index.
    pub fn test_statement(
        &mut self,
        numbers: &[u32],
        debuggee: &Debuggee,
        route: &Route,
        index: usize,
        counts_hits: bool,
    ) -> Option<StopReason> {
        let scope = debuggee.scope();
        let statement = &route.statements[index];
        first_of_all(self.list.iter_mut().filter_map(|breakpoint| {
            if !numbers.contains(&breakpoint.number) || !breakpoint.is_at_statement(index, statement) {
                return None;
            }
            let test = |condition| scope.bind_condition(condition)?.holds(&scope.warp, 1 << scope.lane);
            match breakpoint.filter.condition.as_ref().map(test) {
                Some(Ok(0)) => return None,
                Some(Err(cause)) => return Some(StopReason::BadCondition(breakpoint.clone(), cause)),
                Some(Ok(_)) | None => {}
            }
            if counts_hits && breakpoint.count_hit_and_skip() {
                return None;
            }
            match (&breakpoint.filter.log, &breakpoint.trigger) {
                (Some(message), _) if counts_hits => self.log.write(message, &scope),
                (Some(_), _) => {}
                (None, Trigger::Assign(watched)) => {
                    return Some(StopReason::Watchpoint(WatchHit {
                        number: breakpoint.number,
                        expression: watched.value.text.clone(),
                        ptx_line: debuggee.frame().map_or(0, |frame| frame.ptx_line),
                        statement: Some(route.statements[route.assigning(index)].lines.first()),
                        has_written: true,
                        value: inspect::evaluate(&scope, &watched.value, Format::Natural, Detail::BRIEF),
                    }));
                }
                (None, _) => return Some(StopReason::Breakpoint(breakpoint.clone())),
            }
            None
        }))
    }
}
