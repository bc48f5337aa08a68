//! Finding the hits of all breakpoints in one launch.

use super::breakpoint::{Breakpoint, Trigger};
use super::log::Log;
use super::{Breakpoints, first_of_all};
use crate::debugger::error::ExpressionError;
use crate::debugger::expression::{Node, Scope};
use crate::debugger::symbols::{Sources, Symbols};
use crate::debugger::thread::Thread;
use crate::debugger::timeline::{Found, Match, Probe, Tripwire};
use crate::machine::memory::Access;
use crate::machine::{Launch, Mask, Pc, PcSet, Slot, Step, WarpId, first_lane, lanes_of};
use crate::replay::last_writer::{Cell, WriteFilter};

/// What testing any breakpoint needs.
#[derive(Clone, Copy)]
struct Context<'a> {
    symbols: &'a Symbols,
    sources: &'a Sources,
    counts_hits: bool,
}

impl<'a> Context<'a> {
    fn scope(self, step: &Step<'a>, lanes: Mask) -> Scope<'a> {
        Scope {
            symbols: self.symbols,
            sources: self.sources,
            triton: None,
            warp: step.warp,
            lane: first_lane(lanes),
            pc: Some(step.pc),
            skipped_inlines: 0,
            without_ptx: None,
            may_be_preset: true,
        }
    }
}

/// A breakpoint, made ready for one launch.
struct Armed<'a> {
    breakpoint: &'a mut Breakpoint,
    only: Option<Thread>,
    /// Its condition, bound at each instruction that it has been tested at.
    conditions: Vec<(Pc, Node)>,
}

impl Armed<'_> {
    /// Whether the run stops, now that these lanes have triggered it.
    fn test(&mut self, step: &Step, lanes: Mask, context: Context, log: &mut Log) -> Option<Match> {
        let number = self.breakpoint.number;
        let lanes = lanes & self.lanes_of(step.warp.id);
        if lanes == 0 {
            return None;
        }
        let lanes = match self.lanes_meeting_condition(step, lanes, context) {
            Ok(0) => return None,
            Ok(lanes) => lanes,
            Err(cause) => return Match::of(lanes, Found::BadCondition(number, cause.into())),
        };
        if context.counts_hits && self.breakpoint.count_hit_and_skip() {
            return None;
        }
        if let Some(message) = &self.breakpoint.filter.log {
            if context.counts_hits {
                log.write(message, &context.scope(step, lanes));
            }
            return None;
        }
        Match::of(lanes, Found::Breakpoint(number))
    }

    /// The lanes of a warp whose hits count.
    fn lanes_of(&self, warp: WarpId) -> Mask {
        self.only.map_or(Mask::MAX, |thread| if thread.warp == warp { thread.mask() } else { 0 })
    }

    /// False only if [`Self::test`] would neither stop, count nor log. A fast-forward does not keep the registers of a
    /// condition that has yet to be bound.
    fn may_fire(&self, step: &Step, lanes: Mask) -> bool {
        let lanes = lanes & self.lanes_of(step.warp.id);
        let test = self.conditions.iter().find(|(pc, _)| *pc == step.pc);
        lanes != 0 && test.is_none_or(|(_, test)| !matches!(test.holds(&step.warp, lanes), Ok(0)))
    }

    fn lanes_meeting_condition(&mut self, step: &Step, lanes: Mask, context: Context) -> Result<Mask, ExpressionError> {
        let Some(condition) = &self.breakpoint.filter.condition else { return Ok(lanes) };
        if let Some((_, test)) = self.conditions.iter().find(|(pc, _)| *pc == step.pc) {
            return test.holds(&step.warp, lanes);
        }
        let test = context.scope(step, lanes).bind_condition(condition)?;
        if test.has_snapshot() {
            let in_lane =
                |lane: usize| context.scope(step, 1 << lane).bind_condition(condition)?.holds(&step.warp, 1 << lane);
            return lanes_of(lanes).try_fold(0, |holding, lane| Ok(holding | in_lane(lane)?));
        }
        let holding = test.holds(&step.warp, lanes);
        self.conditions.push((step.pc, test));
        holding
    }
}

pub struct BreakpointProbe<'a> {
    context: Context<'a>,
    log: &'a mut Log,
    candidates: PcSet,
    reached: Vec<(Vec<Pc>, Armed<'a>)>,
    watched: Vec<(WriteFilter, Armed<'a>)>,
    /// The one thread whose hits count, while that thread is being stepped.
    only: Option<Thread>,
}

impl<'a> BreakpointProbe<'a> {
    /// The breakpoints whose numbers are `left_out` are tested at statements instead.
    pub fn new(
        breakpoints: &'a mut Breakpoints,
        left_out: &[u32],
        launch: &Launch,
        symbols: &'a Symbols,
        sources: &'a Sources,
    ) -> Self {
        let mut reached = Vec::new();
        let mut watched = Vec::new();
        for breakpoint in breakpoints.list.iter_mut().filter(|breakpoint| !left_out.contains(&breakpoint.number)) {
            let only = match breakpoint.thread.map(|coordinates| Thread::at(launch, coordinates)) {
                Some(None) => continue,
                thread => thread.flatten(),
            };
            let pcs = breakpoint.instructions(&launch.program);
            let cell = match &breakpoint.trigger {
                Trigger::Write(watch) if watch.launch == launch.number || matches!(watch.cell, Cell::Global { .. }) => {
                    Some(watch.cell)
                }
                Trigger::Write(_) | Trigger::Assign(_) | Trigger::Reach { .. } => None,
            };
            let armed = Armed { breakpoint, only, conditions: Vec::new() };
            if let Some(cell) = cell {
                watched.push((WriteFilter::new(cell, launch), armed));
            } else if !pcs.is_empty() {
                reached.push((pcs, armed));
            }
        }
        let candidates = if reached.is_empty() {
            PcSet::default()
        } else {
            PcSet::new(&launch.program, |pc| reached.iter().any(|(pcs, _)| pcs.contains(&pc)))
        };
        let context = Context { symbols, sources, counts_hits: true };
        Self { context, log: &mut breakpoints.log, candidates, reached, watched, only: None }
    }

    pub fn only_for(self, thread: Thread) -> Self {
        Self { only: Some(thread), ..self }
    }

    /// Hits are counted, and skipped, only on the way forward.
    pub fn without_counting(mut self) -> Self {
        self.context.counts_hits = false;
        self
    }

    fn lanes(&self) -> Mask {
        self.only.map_or(Mask::MAX, Thread::mask)
    }
}

impl Probe for BreakpointProbe<'_> {
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc {
        if self.only.is_some_and(|thread| thread.warp != warp) {
            return Pc::MAX;
        }
        let writes = self.watched.iter().map(|(filter, _)| filter.next_candidate(warp, pc));
        writes.fold(self.candidates.next(pc), Pc::min)
    }

    fn before(&mut self, step: &Step) -> Option<Match> {
        let lanes = step.lanes & self.lanes();
        let here = self.reached.iter_mut().filter(|(pcs, _)| pcs.contains(&step.pc));
        first_of_all(here.filter_map(|(_, armed)| armed.test(step, lanes, self.context, self.log)))
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> Option<Match> {
        let lanes = self.lanes();
        let here =
            self.watched.iter_mut().filter(|(filter, _)| filter.next_candidate(step.warp.id, step.pc) == step.pc);
        first_of_all(here.filter_map(|(filter, armed)| {
            armed.test(step, lanes & 1 << filter.writer(step, accesses)?, self.context, self.log)
        }))
    }

    fn only_warp(&self) -> Option<WarpId> {
        self.only.map(|thread| thread.warp)
    }

    fn wants_after(&self) -> bool {
        !self.watched.is_empty()
    }

    fn tripwire(&self) -> Option<&dyn Tripwire> {
        Some(self)
    }
}

impl Tripwire for BreakpointProbe<'_> {
    fn next_candidate(&self, warp: WarpId, pc: Pc) -> Pc {
        self.next_of_interest(warp, pc)
    }

    fn registers(&self) -> Vec<Slot> {
        let armed = self.reached.iter().map(|(_, armed)| armed).chain(self.watched.iter().map(|(_, armed)| armed));
        armed.flat_map(|armed| &armed.conditions).flat_map(|(_, condition)| condition.registers()).collect()
    }

    fn is_tripped_before(&self, step: &Step) -> bool {
        self.reached.iter().any(|(pcs, armed)| pcs.contains(&step.pc) && armed.may_fire(step, step.lanes))
    }

    fn watches_writes(&self) -> bool {
        !self.watched.is_empty()
    }

    fn is_tripped_after(&self, step: &Step, accesses: &[Access]) -> bool {
        let mut here =
            self.watched.iter().filter(|(filter, _)| filter.next_candidate(step.warp.id, step.pc) == step.pc);
        here.any(|(filter, armed)| filter.writer(step, accesses).is_some_and(|lane| armed.may_fire(step, 1 << lane)))
    }
}
