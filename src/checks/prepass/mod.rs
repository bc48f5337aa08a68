//! A run of the launch that is then undone.
//!
//! It goes at nearly full speed, and tells the checkers what they can leave out. It is also where a deadlock is proved
//! that the scheduler cannot see, since the proof means leaving the one schedule.

mod spin;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use spin::SpinSurvey;

use super::checkers::NanScreen;
use super::code::Code;
use crate::ir::Pc;
use crate::machine::memory::{Access, RegionId};
use crate::machine::{Cause, INTERRUPT_INTERVAL, Launch, Machine, Memory, Observer, Status, Step, ThreadOrder, WarpId};
use crate::replay::run_and_undo;
use crate::trace::TraceError;

/// A stall is counted in instructions since a cluster last finished. After this long a one the pre-pass gives up, so
/// that a launch which may never end gets to the checkers, and an interrupt has something to show.
const LONGEST_STALL: u64 = 1 << 28;
/// The first stall that is surveyed for spinning. Each survey doubles it.
const FIRST_SURVEYED_STALL: u64 = INTERRUPT_INTERVAL;
/// A survey is slow, so it takes this fraction of the stall, within the limits below.
const STALL_PER_SURVEY: u64 = 256;
const SHORTEST_SURVEY: u64 = 1 << 12;
const LONGEST_SURVEY: u64 = 1 << 16;
/// How many instructions each warp gets to show that it spins.
const INSTRUCTIONS_PER_WARP: u64 = 256;

pub enum Outcome {
    /// It wrote only these regions. Reads of any other cannot race, and most reads are such.
    Finished {
        written: Vec<RegionId>,
        instructions: u64,
    },
    /// Threads spin from the clock `since` on. `stuck` has let in all who could end that.
    Deadlocked {
        since: u64,
        stuck: Box<Machine>,
    },
    Unknown,
}

impl Outcome {
    pub fn written_regions(&self) -> Option<&[RegionId]> {
        if let Self::Finished { written, .. } = self { Some(written) } else { None }
    }
}

pub fn regions_written_to(memory: &Memory) -> Vec<RegionId> {
    memory.written_regions().map(|region| region.id).collect()
}

/// The regions that a launch writes, if it finishes within `most_instructions`.
pub fn written_regions(
    launch: &Arc<Launch>,
    memory: &mut Memory,
    most_instructions: u64,
    interrupt: &AtomicBool,
) -> Result<Option<Vec<RegionId>>, TraceError> {
    run_and_undo(memory, |memory| {
        let mut prepass = PrePass::new(Machine::new(launch.clone()), memory, None, interrupt);
        prepass.run(most_instructions);
        (prepass.status == Status::Finished).then(|| regions_written_to(prepass.memory))
    })
}

/// Runs `machine` from the start of its launch, for about `most_instructions` at most.
pub fn run<'p>(
    machine: Machine,
    most_instructions: u64,
    memory: &mut Memory,
    code: &'p Code<'p>,
    mut nan_screen: Option<&mut NanScreen<'p>>,
    interrupt: &AtomicBool,
) -> Result<Outcome, TraceError> {
    let outcome = run_and_undo(memory, |memory| {
        PrePass::new(machine, memory, nan_screen.as_deref_mut(), interrupt).finish(code, most_instructions)
    })?;
    if let Some(screen) = nan_screen.filter(|_| outcome.written_regions().is_none()) {
        screen.suspect_all();
    }
    Ok(outcome)
}

struct Observers<'o, 'p> {
    nan_screen: Option<&'o mut NanScreen<'p>>,
    survey: Option<SpinSurvey<'p>>,
}

impl Observer for Observers<'_, '_> {
    #[inline]
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        match (&self.survey, &self.nan_screen) {
            (Some(_), _) => pc,
            (None, Some(screen)) => screen.watched.next(pc),
            (None, None) => Pc::MAX,
        }
    }

    #[inline]
    fn wants_accesses(&self, _: Pc) -> bool {
        self.survey.is_some()
    }

    #[inline]
    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        if let Some(screen) = &mut self.nan_screen {
            screen.after(step);
        }
        if let Some(survey) = &mut self.survey {
            survey.after(step, accesses);
        }
        ControlFlow::Continue(())
    }
}

struct PrePass<'o, 'p> {
    machine: Machine,
    memory: &'o mut Memory,
    observers: Observers<'o, 'p>,
    status: Status,
    interrupt: &'o AtomicBool,
}

impl<'o, 'p> PrePass<'o, 'p> {
    fn new(
        machine: Machine,
        memory: &'o mut Memory,
        nan_screen: Option<&'o mut NanScreen<'p>>,
        interrupt: &'o AtomicBool,
    ) -> Self {
        let observers = Observers { nan_screen, survey: None };
        Self { machine, memory, observers, status: Status::Stopped, interrupt }
    }

    fn can_go_on(&self) -> bool {
        self.status == Status::Stopped && !self.interrupt.load(Relaxed)
    }

    fn run(&mut self, instructions: u64) {
        let end = self.machine.clock().saturating_add(instructions);
        while self.can_go_on() && self.machine.clock() < end {
            let until = end.min(self.machine.clock() + INTERRUPT_INTERVAL);
            self.status = match self.observers {
                Observers { nan_screen: None, survey: None } => self.machine.run(self.memory, &mut (), until),
                _ => self.machine.run(self.memory, &mut self.observers, until),
            };
        }
    }

    fn finish(mut self, code: &'p Code<'p>, most_instructions: u64) -> Outcome {
        let mut clusters_finished = 0;
        let mut stall_start = 0;
        let mut next_surveyed_stall = FIRST_SURVEYED_STALL;
        // From this clock on, the run has left the one schedule.
        let mut first_spin = None;
        while self.can_go_on() && self.machine.clock() < most_instructions.min(stall_start + LONGEST_STALL) {
            self.run(INTERRUPT_INTERVAL);
            if self.machine.clusters_finished() != clusters_finished {
                clusters_finished = self.machine.clusters_finished();
                stall_start = self.machine.clock();
            } else if self.machine.clock() - stall_start >= next_surveyed_stall {
                let length = (next_surveyed_stall / STALL_PER_SURVEY).clamp(SHORTEST_SURVEY, LONGEST_SURVEY);
                next_surveyed_stall *= 2;
                if self.survey(code, |prepass| prepass.run(length)).is_some_and(|survey| survey.mostly_spins()) {
                    let since = *first_spin.get_or_insert(self.machine.clock());
                    if self.is_deadlocked(code, length) {
                        return Outcome::Deadlocked { since, stuck: Box::new(self.machine) };
                    }
                }
            }
        }
        match (self.status, first_spin) {
            (Status::Finished, None) => {
                Outcome::Finished { written: regions_written_to(self.memory), instructions: self.machine.clock() }
            }
            (Status::Faulted(fault), Some(since)) if matches!(fault.cause, Cause::Deadlock(_)) => {
                Outcome::Deadlocked { since, stuck: Box::new(self.machine) }
            }
            _ => Outcome::Unknown,
        }
    }

    /// Does `run` twice: to learn what steers the threads, and to see whether that repeats.
    fn survey(&mut self, code: &'p Code<'p>, run: impl Fn(&mut Self)) -> Option<SpinSurvey<'p>> {
        self.observers.survey = Some(SpinSurvey::new(code));
        run(self);
        self.observers.survey = self.observers.survey.take().map(SpinSurvey::into_second_round);
        run(self);
        self.observers.survey.take().filter(|survey| self.can_go_on() && survey.has_watched_all_that_steers())
    }

    /// Whether the running threads spin, even with all others let in and all taking short turns.
    fn is_deadlocked(&mut self, code: &'p Code<'p>, least_length: u64) -> bool {
        const ATTEMPTS: usize = 3;
        const ADMISSIONS_PER_SURVEY: usize = 4;
        let launch = self.machine.launch.clone();
        let warps_per_cluster = launch.cluster.volume() * u64::from(launch.warps_per_block());
        self.machine = self.machine.clone().in_order(ThreadOrder::Interleaved(0));
        (0..ATTEMPTS).any(|_| {
            self.machine.let_others_in();
            let running = launch.cluster_count() - self.machine.clusters_finished() - self.machine.clusters_waiting();
            self.run(least_length.max(INSTRUCTIONS_PER_WARP * running * warps_per_cluster));

            let busy_warps = self.machine.free_lanes().filter(|&(_, lanes)| lanes != 0).count() as u64;
            let length = least_length.max(INSTRUCTIONS_PER_WARP * busy_warps);
            let finished_before = self.machine.clusters_finished();
            let survey = self.survey(code, |prepass| {
                for _ in 0..ADMISSIONS_PER_SURVEY {
                    prepass.machine.let_others_in();
                    prepass.run(length);
                }
            });
            survey.is_some_and(|survey| {
                self.machine.clusters_finished() == finished_before
                    && survey.all_spin(self.machine.free_lanes())
                    && self.run_to_poll(&survey, length)
            })
        })
    }

    /// Lets the warp that the finding will be about run on to where it polls, which says most about its loop.
    /// Returns whether the launch is still running.
    fn run_to_poll(&mut self, survey: &SpinSurvey, most_steps: u64) -> bool {
        let warp = self.machine.deadlock().position.warp;
        for _ in 0..most_steps {
            if self.machine.next().is_some_and(|(position, split)| position.warp == warp && survey.polls(split.pc)) {
                break;
            }
            self.run(1);
        }
        self.can_go_on()
    }
}
