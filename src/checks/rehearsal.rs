//! A run of the launch that is then undone. It goes at nearly full speed, and tells the checkers what they can leave out.
//! It is also where a deadlock is proved that the scheduler cannot see, since that means leaving the one schedule.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::nan::Screen;
use super::site::Sites;
use super::spins::Survey;
use crate::machine::memory::{Access, RegionId};
use crate::machine::{Cause, Launch, Machine, Memory, Observer, Order, Pc, SLICE, Status, Step, WarpId};
use crate::replay::Error;

/// In instructions since a cluster last finished. A launch that may never end should get to the checks, so that an
/// interrupt has something to show.
const LONGEST_STALL: u64 = 1 << 28;
/// The first stall that is looked into. Each look doubles it.
const SHORTEST_STALL: u64 = SLICE;
const SURVEYED_SHARE: u64 = 256;
const SHORTEST_SURVEY: u64 = 1 << 12;
const LONGEST_SURVEY: u64 = 1 << 16;

pub enum Rehearsal {
    /// It wrote only these regions. Reads of any other cannot race, and most reads are such.
    Finished(Vec<RegionId>),
    /// From this clock on, threads spin. The machine has let in all who could end that, and is stuck.
    Stuck(u64, Box<Machine>),
    Unknown,
}

struct Scout<'s, 'p> {
    screen: Option<&'s mut Screen<'p>>,
    survey: Option<Survey<'p>>,
}

impl Observer for Scout<'_, '_> {
    #[inline]
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        if self.survey.is_some() { pc } else { self.screen.as_ref().map_or(Pc::MAX, |screen| screen.marks.next(pc)) }
    }

    #[inline]
    fn wants_accesses(&self, _: Pc) -> bool {
        self.survey.is_some()
    }

    #[inline]
    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        self.screen.iter_mut().for_each(|screen| screen.after(step));
        self.survey.iter_mut().for_each(|survey| survey.after(step, accesses));
        ControlFlow::Continue(())
    }
}

struct Stage<'s, 'p> {
    machine: Machine,
    memory: &'s mut Memory,
    sites: &'p Sites<'p>,
    scout: Scout<'s, 'p>,
    status: Status,
    interrupt: &'s AtomicBool,
}

impl<'p> Stage<'_, 'p> {
    fn goes_on(&self) -> bool {
        self.status == Status::Stopped && !self.interrupt.load(Relaxed)
    }

    fn run(&mut self, length: u64) {
        let until = self.machine.clock() + length;
        while self.goes_on() && self.machine.clock() < until {
            let until = until.min(self.machine.clock() + SLICE);
            self.status = match self.scout {
                Scout { screen: None, survey: None } => self.machine.run(self.memory, &mut (), until),
                _ => self.machine.run(self.memory, &mut self.scout, until),
            };
        }
    }

    /// Does `run` twice: to learn what steers the threads, and to see whether that repeats.
    fn survey(&mut self, run: impl Fn(&mut Self)) -> Option<Survey<'p>> {
        self.scout.survey = Some(Survey::new(self.sites));
        run(self);
        self.scout.survey = self.scout.survey.take().map(Survey::sequel);
        run(self);
        self.scout.survey.take().filter(|survey| self.goes_on() && survey.is_closed())
    }

    /// Whether the running threads spin, even with all others let in and all taking short turns.
    fn is_stuck(&mut self, length: u64) -> bool {
        self.machine = self.machine.clone().in_order(Order::Interleaved(0));
        (0..3).any(|_| {
            self.machine.let_others_in();
            let unfinished = self.machine.launch.cluster_count() - self.machine.clusters_finished();
            let running = (unfinished - self.machine.clusters_waiting()) * self.machine.launch.cluster.volume();
            self.run(length.max(256 * running * u64::from(self.machine.launch.warps_per_block())));
            let busy = self.machine.free_lanes().filter(|&(_, lanes)| lanes != 0).count() as u64;
            let (finished, length) = (self.machine.clusters_finished(), length.max(256 * busy));
            let survey = self.survey(|stage| {
                for _ in 0..4 {
                    stage.machine.let_others_in();
                    stage.run(length);
                }
            });
            let has_none_finished = self.machine.clusters_finished() == finished;
            let proof = survey.filter(|survey| has_none_finished && survey.all_spin(self.machine.free_lanes()));
            proof.is_some_and(|survey| self.go_to_poll(&survey, length))
        })
    }

    /// Lets the warp that the finding will be about run on to where it polls, which says most about its loop.
    /// Returns whether the launch is still running.
    fn go_to_poll(&mut self, survey: &Survey, most_steps: u64) -> bool {
        let warp = self.machine.deadlock().position.warp;
        for _ in 0..most_steps {
            if self.machine.next().is_some_and(|(position, path)| position.warp == warp && survey.polls(path.pc)) {
                break;
            }
            self.run(1);
        }
        self.goes_on()
    }

    fn rehearse(mut self) -> Rehearsal {
        let (mut finished, mut since, mut patience, mut first_spin) = (0, 0, SHORTEST_STALL, None);
        while self.goes_on() && self.machine.clock() - since < LONGEST_STALL {
            self.run(SLICE);
            if self.machine.clusters_finished() != finished {
                (finished, since) = (self.machine.clusters_finished(), self.machine.clock());
            } else if self.machine.clock() - since >= patience {
                let length = (patience / SURVEYED_SHARE).clamp(SHORTEST_SURVEY, LONGEST_SURVEY);
                patience *= 2;
                if self.survey(|stage| stage.run(length)).is_some_and(|survey| survey.mostly_spins()) {
                    let clock = *first_spin.get_or_insert(self.machine.clock());
                    if self.is_stuck(length) {
                        return Rehearsal::Stuck(clock, Box::new(self.machine));
                    }
                }
            }
        }
        match (self.status, first_spin) {
            (Status::Finished, None) => {
                let written = self.memory.regions().filter(|region| region.was_written());
                Rehearsal::Finished(written.map(|region| region.id).collect())
            }
            (Status::Faulted(fault), Some(clock)) if matches!(fault.cause, Cause::Deadlock(_)) => {
                Rehearsal::Stuck(clock, Box::new(self.machine))
            }
            _ => Rehearsal::Unknown,
        }
    }
}

pub fn rehearse<'p>(
    launch: &Arc<Launch>,
    memory: &mut Memory,
    sites: &'p Sites<'p>,
    screen: Option<&mut Screen<'p>>,
    interrupt: &AtomicBool,
) -> Result<Rehearsal, Error> {
    let heap = memory.heap().clone();
    memory.forget_writes();
    memory.keep_history(true);
    let (machine, scout) = (Machine::new(launch.clone()), Scout { screen, survey: None });
    let rehearsal = Stage { machine, memory, sites, scout, status: Status::Stopped, interrupt }.rehearse();
    let undo = memory.take_undo();
    memory.undo(&undo)?;
    *memory.heap() = heap;
    Ok(rehearsal)
}
