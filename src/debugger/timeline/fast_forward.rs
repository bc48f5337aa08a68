//! Passing whole blocks at the speed of a plain run.
//!
//! Keeping every register's value costs time, and is of no use in a block that nobody will stop in. So in a gap between
//! clusters, machines with allocated registers run ahead, on all cores if the kernel allows that. If nothing trips the
//! probe's [`Tripwire`], the timeline takes their place. Otherwise their writes are undone, and that stretch is run again
//! with every register.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use super::Timeline;
use super::search::{Search, Tripwire};
use crate::debugger::error::Error;
use crate::machine::memory::Access;
use crate::machine::{Gap, Latch, Launch, Observer, Passage, Pc, Program, RegisterId, Status, Step, WarpId};
use crate::replay::all_cores;

/// A stretch on one thread is given up if no gap comes within this many slices.
const MAX_SLICES: u64 = 8;
/// A stretch on several gives each this many slices of work, and at least this many clusters, to even out their loads.
const SLICES_PER_WORKER: u64 = 16;
const CLUSTERS_PER_WORKER: u64 = 8;

/// When to try a fast-forward. One that is undone has wasted its time, so each doubles the wait for the next.
pub struct Backoff {
    not_before: u64,
    slices: u64,
    /// The cluster that tripped the wire, which is run with every register.
    tripped_at: Option<u64>,
}

impl Backoff {
    pub fn new(clock: u64, slice: u64) -> Self {
        Self { not_before: clock + slice, slices: 1, tripped_at: None }
    }

    pub fn allows(&self, clock: u64, slice: u64, until: u64) -> bool {
        clock >= self.not_before && until.saturating_sub(clock) > 2 * slice
    }

    fn back_off(&mut self, clock: u64, slice: u64) {
        self.slices *= 2;
        self.not_before = clock + self.slices * slice;
    }
}

/// Stops the machine where the wire is tripped.
struct Watcher<'a>(&'a dyn Tripwire);

impl Observer for Watcher<'_> {
    #[inline(always)]
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc {
        self.0.next_candidate(warp, pc)
    }

    fn wants_after(&self) -> bool {
        self.0.watches_writes()
    }

    fn before(&mut self, step: &Step) -> ControlFlow<()> {
        if self.0.is_tripped_before(step) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        if self.0.is_tripped_after(step, accesses) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// The registers that must keep their values for a tripwire.
fn watched_registers(tripwire: &dyn Tripwire, program: &Program) -> Option<Vec<RegisterId>> {
    let id_of = |slot| (0..program.registers.len() as u32).map(RegisterId).find(|&id| program.slot(id) == slot);
    tripwire.registers().into_iter().map(id_of).collect()
}

/// One try at passing clusters.
struct Stretch<'a> {
    allocated: &'a Arc<Launch>,
    tripwire: &'a dyn Tripwire,
    /// The first cluster that it must not run, and the clock that it must not pass.
    limit: u64,
    until: u64,
}

impl Timeline {
    /// From a gap between clusters, goes on for as long as the probe matches nothing.
    pub(super) fn fast_forward(&mut self, search: &Search, until: u64, backoff: &mut Backoff) -> Result<(), Error> {
        let launch = self.launch().clone();
        let only_warp = search.probe.only_warp();
        // The cluster of a probe's only warp is never passed, so that probe has nothing to see.
        let tripwire = if only_warp.is_some() { Some(&() as &dyn Tripwire) } else { search.probe.tripwire() };
        let watched = tripwire.and_then(|tripwire| watched_registers(tripwire, &launch.program));
        let (Some(tripwire), Some(watched), false) = (tripwire, watched, search.is_over()) else {
            backoff.not_before = u64::MAX;
            return Ok(());
        };
        let allocated = self.history.load_allocated(launch.number, &mut self.memory, &watched)?;
        while let Some(next) = self.machine.next_after_gap() {
            // These clusters need every register, since the debugger may show them. So does the launch's last cluster.
            let shown = only_warp.into_iter().chain([search.focus.warp]).map(|warp| launch.cluster_of(warp.block).0);
            let last = next + self.machine.clusters_waiting() - 1;
            let limit = shown.chain(backoff.tripped_at).filter(|&cluster| cluster >= next).fold(last, u64::min);
            if limit == next || !backoff.allows(self.clock(), self.slice, until) || self.check_interrupt().is_err() {
                break;
            }
            self.checkpoint();
            let stretch = Stretch { allocated: &allocated, tripwire, limit, until };
            let goes_on = match self.parallel_end(next, &stretch) {
                Some(end) => self.pass_in_parallel(end, &stretch, backoff)?,
                None => self.pass_on_one_thread(&stretch, backoff)?,
            };
            if !goes_on {
                return Ok(());
            }
        }
        backoff.not_before = self.clock() + 1;
        Ok(())
    }

    /// The cluster at which a stretch on several threads should end, if one is worth trying.
    fn parallel_end(&self, next: u64, stretch: &Stretch) -> Option<u64> {
        let workers = all_cores() as u64;
        if self.needs_one_thread || workers < 2 || self.is_isolated() {
            return None;
        }
        let per_cluster = self.clock().div_ceil(next.max(1)).max(1);
        let wanted = workers * CLUSTERS_PER_WORKER.max(SLICES_PER_WORKER * self.slice / per_cluster);
        // Clusters differ in length, so it aims well short of a clock that it must not pass.
        let room = (stretch.until - self.clock()) / per_cluster / 2;
        let count = wanted.min(room).min(stretch.limit - next);
        (count >= 2 && count * per_cluster >= self.slice).then_some(next + count)
    }

    /// Returns whether another stretch should be tried at once.
    fn pass_in_parallel(&mut self, end: u64, stretch: &Stretch, backoff: &mut Backoff) -> Result<bool, Error> {
        let clock = self.clock();
        let mut ahead = self.machine.continued_as(stretch.allocated.clone());
        let watcher = || Watcher(stretch.tripwire);
        let passage = ahead.pass_clusters(&mut self.memory, end, all_cores(), &self.progress.interrupt, watcher)?;
        if ahead.clock() > stretch.until {
            self.checkpoints.restore(clock, &mut self.memory)?;
            backoff.back_off(clock, self.slice);
            return Ok(false);
        }
        self.machine = ahead.continued_as(self.launch().clone());
        match passage {
            Passage::Whole => {}
            Passage::NeedsOneThread => self.needs_one_thread = true,
            Passage::CutShort => {
                backoff.tripped_at = self.machine.next_after_gap();
                backoff.back_off(self.clock(), self.slice);
            }
        }
        Ok(passage != Passage::CutShort)
    }

    /// Returns whether another stretch should be tried at once.
    fn pass_on_one_thread(&mut self, stretch: &Stretch, backoff: &mut Backoff) -> Result<bool, Error> {
        let clock = self.clock();
        let mut ahead = self.machine.continued_as(stretch.allocated.clone());
        ahead.gap = Some(Gap { clock: clock + self.slice, cluster: stretch.limit });
        let mut watcher = Latch::new(Watcher(stretch.tripwire));
        let started = Instant::now();
        let status = ahead.run(&mut self.memory, &mut watcher, stretch.until.min(clock + MAX_SLICES * self.slice));
        let is_at_gap = status == Status::Stopped && ahead.next_after_gap().is_some_and(|next| next <= stretch.limit);
        // A spinning warp may be noticed at another lap when registers share rows, which would change the schedule.
        let has_spun = ahead.repeats() != self.machine.repeats();
        if !is_at_gap || watcher.has_stopped || has_spun {
            self.checkpoints.restore(clock, &mut self.memory)?;
            backoff.back_off(ahead.clock(), self.slice);
            return Ok(false);
        }
        self.machine = ahead.continued_as(self.launch().clone());
        if self.clock() >= clock + self.slice {
            self.adapt_slice(started.elapsed());
        }
        Ok(true)
    }
}
