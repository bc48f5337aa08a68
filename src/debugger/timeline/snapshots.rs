//! Copies of memory at the starts of some launches. They thin out with distance, as checkpoints do within a launch, so
//! going back through n launches walks over about n log n.

use std::collections::BTreeMap;

use crate::machine::Memory;
use crate::replay::walk::Walker;
use crate::trace::TraceError;

const MAX_SNAPSHOTS: usize = 64;
/// Passing a launch, however short, takes about as long as this many instructions.
const WORK_OF_LAUNCH: u64 = 500;
/// Copying a region takes about as long as copying this many more bytes.
const BYTES_OF_REGION: usize = 1024;

pub struct Snapshots {
    /// Each with its size.
    by_launch: BTreeMap<usize, (Memory, usize)>,
    most_bytes: usize,
    /// Instructions run since the last snapshot, and how many it takes before another is worth its time.
    work: u64,
    work_wanted: u64,
}

impl Snapshots {
    pub fn new(most_bytes: usize) -> Self {
        Self { by_launch: BTreeMap::new(), most_bytes, work: 0, work_wanted: 0 }
    }

    /// The last launch up to this one that has a snapshot, and its memory.
    pub fn at_or_before(&self, launch: usize) -> Option<(usize, &Memory)> {
        self.by_launch.range(..=launch).next_back().map(|(&number, (memory, _))| (number, memory))
    }

    pub fn forget_from(&mut self, launch: usize) {
        self.by_launch.split_off(&launch);
    }

    pub fn add_work(&mut self, instructions: u64) {
        self.work = self.work.saturating_add(instructions);
    }

    /// Keeps a copy of memory at the start of a launch, if copying is much quicker than coming there again.
    pub fn offer(&mut self, walker: &Walker) -> Result<(), TraceError> {
        self.add_work(WORK_OF_LAUNCH);
        if self.work < self.work_wanted {
            return Ok(());
        }
        let size = walker.memory.fork_size() + walker.memory.regions().count() * BYTES_OF_REGION;
        self.work_wanted = size as u64 / 4;
        if size <= self.most_bytes && self.work >= self.work_wanted {
            self.work = 0;
            self.by_launch.insert(walker.number(), (walker.memory.fork()?, size));
            while self.heap_size() > self.most_bytes || self.by_launch.len() > MAX_SNAPSHOTS {
                self.drop_one(walker.number());
            }
        }
        Ok(())
    }

    /// Drops one that lies ahead, or else the one that leaves the smallest gap for its distance from `now`.
    fn drop_one(&mut self, now: usize) {
        let launches: Vec<usize> = [0].into_iter().chain(self.by_launch.keys().copied()).collect();
        let loss = |around: &&[usize]| (around[2] - around[0]) as f64 / (now - around[2] + 1) as f64;
        let last = launches[launches.len() - 1];
        let least_needed = || launches.windows(3).min_by(|a, b| loss(a).total_cmp(&loss(b))).map(|around| around[1]);
        self.by_launch.remove(&if last > now { last } else { least_needed().unwrap_or(last) });
    }

    pub fn heap_size(&self) -> usize {
        self.by_launch.values().map(|(_, size)| size).sum()
    }
}
