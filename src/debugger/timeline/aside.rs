//! Runs of any launch that leave the present where it is.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Timeline;
use super::history::History;
use super::search::{Hit, Probe, Search, Wanted};
use crate::debugger::error::Error;
use crate::debugger::thread::Thread;
use crate::machine::memory::RegionId;
use crate::machine::{Launch, Memory};
use crate::replay::Ending;

/// What a run with a probe has left.
pub struct Replayed<P> {
    pub probe: P,
    pub last_hit: Option<Hit>,
    pub launch: Arc<Launch>,
    /// Its regions know whether the run wrote to them.
    pub memory: Memory,
}

impl Timeline {
    /// The clock up to which a replay of this launch comes to the present.
    pub fn clock_in_replay(&self) -> u64 {
        if self.was_run_whole { u64::MAX } else { self.clock() }
    }

    /// Runs a launch from its start, with its edits, up to a clock.
    pub fn replay<P: Probe>(
        &mut self,
        launch: usize,
        until: u64,
        probe: impl FnOnce(&Arc<Launch>) -> P,
    ) -> Result<Replayed<P>, Error> {
        let mut memory = self.history.start(launch)?.memory;
        let machine = self.history.machine(launch, &mut memory)?;
        let mut probe = probe(&machine.launch);
        // Another timeline borrows the history. It only goes forward, so it has no use for checkpoints.
        let placeholder = History::new(self.trace().clone(), self.history.fuses(), 0, self.progress.interrupt.clone());
        let history = std::mem::replace(&mut self.history, placeholder);
        let mut other = Self::of(history, memory, machine, self.progress.clone(), 0);
        let mut search = Search::new(&mut probe, Wanted::Last, Thread::default());
        let outcome = other.begin().and_then(|()| other.advance(&mut search, until));
        self.history = other.history;
        outcome?;
        Ok(Replayed { last_hit: search.hit, probe, launch: other.machine.launch, memory: other.memory })
    }

    /// The first block of a cluster of any launch.
    pub fn first_block(&mut self, launch: usize, cluster: u64) -> Result<u64, Error> {
        Ok(self.replay(launch, 0, |_| ())?.launch.block_of(cluster, 0))
    }

    /// The regions that a whole launch may write to. Unless it has edits, finding them takes only a plain run.
    pub fn regions_written_by(&mut self, launch: usize) -> Result<FxHashSet<RegionId>, Error> {
        let memory = if self.history.plans.edits(launch).is_empty() {
            let mut walker = self.history.start(launch)?;
            walker.memory.forget_writes();
            if let Ending::Interrupted(place) = self.history.run_whole(&mut walker, false)?.ending {
                return Err(Error::Interrupted(place));
            }
            walker.memory
        } else {
            self.replay(launch, u64::MAX, |_| ())?.memory
        };
        Ok(memory.written_regions().map(|region| region.id).collect())
    }
}
