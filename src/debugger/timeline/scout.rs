//! Passing whole blocks at the speed of a plain run.
//!
//! Keeping every register's value costs time, and is of no use in a block that nobody will stop in. So between blocks a
//! scout runs ahead with packed registers. If it meets nothing, the timeline takes its place. Otherwise its writes are
//! undone, and that stretch is run again with every register.

use std::time::Instant;

use super::Timeline;
use crate::debugger::Error;
use crate::debugger::probe::{Probe, Search, Wanted};
use crate::machine::{Gap, RegisterId, Status};

/// When to send a scout. One that fails has wasted its time, so each failure doubles the wait for the next.
pub struct Scouting {
    not_before: u64,
    wait: u64,
}

impl Scouting {
    pub fn new(clock: u64, slice: u64) -> Self {
        Self { not_before: clock + slice, wait: 1 }
    }

    pub fn is_due(&self, clock: u64, slice: u64, until: u64) -> bool {
        clock >= self.not_before && until.saturating_sub(clock) > 2 * slice
    }
}

impl Timeline {
    /// From a gap between clusters, goes on as far as scouts meet nothing.
    pub(super) fn scout(&mut self, search: &mut Search, until: u64, scouting: &mut Scouting) -> Result<(), Error> {
        let (plain, only, is_over) = (self.launch().clone(), search.probe.only_warp(), search.is_over());
        let (probe, focus): (&mut dyn Probe, _) = (if only.is_some() { &mut () } else { search.probe }, search.focus);
        let id_of = |slot| plain.program.registers.iter().position(|register| register.slot == slot);
        let watched: Option<Vec<_>> = probe
            .scouted_registers()
            .and_then(|slots| slots.into_iter().map(|slot| Some(RegisterId(id_of(slot)? as u32))).collect());
        let Some(watched) = watched.filter(|_| !is_over) else {
            scouting.not_before = u64::MAX;
            return Ok(());
        };
        let packed = self.history.loader.packed_launch(&mut self.memory, plain.number, &watched)?;
        while let Some(next) = self.machine.next_after_gap() {
            // The debugger shows what these leave behind.
            let shown = only.into_iter().chain([focus.warp]).map(|warp| plain.cluster_of(warp.block).0);
            let limit =
                shown.filter(|&cluster| cluster >= next).fold(next + self.machine.clusters_waiting() - 1, u64::min);
            let clock = self.clock();
            if limit == next || !scouting.is_due(clock, self.slice, until) || self.report_progress() {
                break;
            }
            self.checkpoint();
            let (mut scout, mut ahead) =
                (self.machine.continued_as(packed.clone()), Search::new(probe, Wanted::FirstAfter(None), focus));
            scout.gap = Some(Gap { clock: clock + self.slice, cluster: limit });
            let started = Instant::now();
            ahead.probe.set_scouting(true);
            let status = scout.run(&mut self.memory, &mut ahead, until.min(clock + 8 * self.slice));
            ahead.probe.set_scouting(false);
            let is_at_gap = status == Status::Stopped && scout.next_after_gap().is_some_and(|next| next <= limit);
            if is_at_gap && ahead.hit.is_none() && scout.repeats() == self.machine.repeats() {
                self.machine = scout.continued_as(plain.clone());
                if self.clock() >= clock + self.slice {
                    self.pace(started.elapsed());
                }
            } else {
                self.checkpoints.restore(clock, &mut self.memory)?;
                scouting.wait *= 2;
                scouting.not_before = scout.clock() + scouting.wait * self.slice;
                return Ok(());
            }
        }
        scouting.not_before = self.clock() + 1;
        Ok(())
    }
}
