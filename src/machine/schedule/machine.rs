//! The scheduler.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use super::cluster::{Cluster, WarpSlot};
use super::deadlock::deadlock;
use super::order::ThreadOrder;
use crate::machine::context::Context;
use crate::machine::execute::{SliceEnd, TimeSlice};
use crate::machine::memory::{GlobalView, Memory, Port};
use crate::machine::observer::Observer;
use crate::machine::program::Pc;
use crate::machine::sync::spin::{Remedy, Round, StallDetector};
use crate::machine::warp::{self, SplitState, Warp};
use crate::machine::{Fault, LANES, Launch, WarpId};

/// Instructions to run between two looks at an interrupt flag: a few milliseconds.
pub const INTERRUPT_INTERVAL: u64 = 1 << 18;

/// After this many rounds in which nothing was written, time slices are no longer cut short. Warps that spin then come
/// back to the same state, which is how a deadlock is seen.
const MOST_IDLE_CUT_ROUNDS: u32 = 48;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Finished,
    /// Just before an instruction, because of the clock or the observer.
    Stopped,
    Faulted(Box<Fault>),
}

/// A request to stop between two clusters, when none is running. The machine stops at the first such moment at which
/// the clock, or the number of the next cluster, has reached these.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gap {
    pub clock: u64,
    pub cluster: u64,
}

/// The state of a launch apart from global memory. A clone is a checkpoint.
#[derive(Clone)]
pub struct Machine {
    pub launch: Arc<Launch>,
    /// What the launch has printed.
    pub output: String,
    /// Instructions whose bad reads give zeros, and whose bad writes are dropped.
    pub suppressed: Vec<Pc>,
    pub gap: Option<Gap>,
    order: ThreadOrder,
    clock: u64,
    /// How many instructions have written to global or shared memory.
    writes: u64,
    pub(super) running: Vec<Cluster>,
    /// The clusters that have not started.
    pub(super) waiting: Range<u64>,
    cursor: Cursor,
    /// The clock when the cursor came to its cluster.
    clock_at_first_slot: u64,
    round: Round,
    /// How many rounds in a row have written nothing.
    idle_rounds: u32,
    stall: StallDetector,
    repeats: u64,
    has_asked_for_clusters: bool,
    spare: Spare,
}

/// The warp whose time slice it is.
#[derive(Clone, Copy, Default)]
struct Cursor {
    /// An index into the running clusters.
    cluster: usize,
    /// How many of that cluster's warps have had their time slice in this round.
    slot: usize,
    /// In another order than the usual: the clock at which the present time slice ends, once it has begun.
    slice_end: Option<u64>,
}

/// Memory to use again, which a checkpoint does not need.
#[derive(Default)]
struct Spare {
    #[allow(clippy::vec_box, reason = "they move to and from warp slots, which hold boxes")]
    warps: Vec<Box<Warp>>,
    cluster: Option<Cluster>,
}

impl Clone for Spare {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Machine {
    pub fn new(launch: Arc<Launch>) -> Self {
        Self {
            waiting: 0..launch.cluster_count(),
            order: launch.order,
            launch,
            output: String::new(),
            suppressed: Vec::new(),
            gap: None,
            clock: 0,
            writes: 0,
            running: Vec::new(),
            cursor: Cursor::default(),
            clock_at_first_slot: 0,
            round: Round::default(),
            idle_rounds: 0,
            stall: StallDetector::default(),
            repeats: 0,
            has_asked_for_clusters: false,
            spare: Spare::default(),
        }
    }

    /// Goes on in another order than the launch's own.
    pub fn in_order(self, order: ThreadOrder) -> Self {
        Self { order, cursor: Cursor { cluster: self.cursor.cluster, ..Cursor::default() }, ..self }
    }

    /// The number of the next cluster, if it has stopped at a [`Gap`].
    pub fn next_after_gap(&self) -> Option<u64> {
        (self.running.is_empty() && !self.waiting.is_empty()).then_some(self.waiting.start)
    }

    /// A machine that goes on from a [`Gap`] with another lowering of the same launch.
    pub fn continued_as(&self, launch: Arc<Launch>) -> Self {
        assert!(self.running.is_empty(), "the registers of one lowering mean nothing to another");
        Self { launch, gap: None, ..self.clone() }
    }

    /// How often the state of spinning warps has been seen to repeat. Unlike all else in the schedule, when that is seen
    /// can depend on how registers are allocated.
    pub fn repeats(&self) -> u64 {
        self.repeats
    }

    /// Whether it has tried to start a cluster before the running ones had finished.
    pub(in crate::machine) fn has_asked_for_clusters(&self) -> bool {
        self.has_asked_for_clusters
    }

    /// Leaves only these clusters to run after those that are running.
    pub fn restrict_to(&mut self, clusters: Range<u64>) {
        self.waiting = clusters;
    }

    /// At a [`Gap`]: counts the next clusters as run, since other machines have run them.
    pub(in crate::machine) fn skip_clusters(&mut self, count: u64, instructions: u64, output: &str) {
        self.waiting.start += count;
        self.clock += instructions;
        self.clock_at_first_slot = self.clock;
        self.output += output;
    }

    /// How many instructions all warps have executed.
    pub fn clock(&self) -> u64 {
        self.clock
    }

    /// Runs until the launch ends, or is about to execute an instruction with the clock at `until`.
    pub fn run(&mut self, memory: &mut Memory, observer: &mut impl Observer, until: u64) -> Status {
        self.run_on(&mut GlobalView::new(memory), observer, until)
    }

    pub(in crate::machine) fn run_on(
        &mut self,
        global: &mut GlobalView,
        observer: &mut impl Observer,
        until: u64,
    ) -> Status {
        global.writes = self.writes;
        global.is_reversed = self.order.reverses_lanes();
        let status = self.run_rounds(&self.launch.clone(), global, observer, until.max(self.clock));
        self.writes = global.writes;
        status.unwrap_or_else(Status::Faulted)
    }

    fn run_rounds<O: Observer>(
        &mut self,
        launch: &Launch,
        global: &mut GlobalView,
        observer: &mut O,
        mut until: u64,
    ) -> Result<Status, Box<Fault>> {
        loop {
            if self.cursor.cluster == self.running.len() {
                if let (Some(gap), Some(next)) = (self.gap, self.next_after_gap())
                    && (self.clock >= gap.clock || next >= gap.cluster)
                {
                    return Ok(Status::Stopped);
                }
                self.end_round(launch, global.writes)?;
                if self.running.is_empty() {
                    return Ok(Status::Finished);
                }
            }
            let slots = self.running[self.cursor.cluster].warp_slots.len();
            while self.cursor.slot < slots {
                let slice_end = if self.order == ThreadOrder::Usual { u64::MAX } else { self.slice_end() };
                let (end, is_stop_wanted) = self.run_time_slice(launch, global, observer, until.min(slice_end))?;
                if is_stop_wanted {
                    until = self.clock;
                }
                // At the end of its slice a warp gives way first, so that a run stops where the next one would begin.
                if end == SliceEnd::Stopped && self.clock < slice_end {
                    return Ok(Status::Stopped);
                }
                self.cursor.slot += 1;
                self.cursor.slice_end = None;
            }
            if self.running[self.cursor.cluster].unfinished == 0 {
                self.spare.cluster = Some(self.running.remove(self.cursor.cluster));
            } else if self.clock == self.clock_at_first_slot {
                return Err(deadlock(launch, &self.running[self.cursor.cluster..=self.cursor.cluster]));
            } else {
                self.cursor.cluster += 1;
            }
            self.cursor.slot = 0;
            self.clock_at_first_slot = self.clock;
        }
    }

    /// The clock at which the warp at the cursor must give way. Its time slice begins here, unless it has begun.
    fn slice_end(&mut self) -> u64 {
        if let Some(end) = self.cursor.slice_end {
            return end;
        }
        let is_cut = matches!(self.order, ThreadOrder::Interleaved(_)) || self.idle_rounds < MOST_IDLE_CUT_ROUNDS;
        let length = self.current_warp().filter(|_| is_cut).and_then(|warp| self.order.slice_length(warp, self.clock));
        let slot = self.slot_at_cursor(&self.running[self.cursor.cluster]);
        if let WarpSlot::Started(warp) = &mut self.running[self.cursor.cluster].warp_slots[slot]
            && is_cut
            && warp.splits.any(SplitState::Ready)
            && self.order.switches_lanes(self.clock)
        {
            warp.splits.yield_running();
        }
        *self.cursor.slice_end.insert(length.map_or(u64::MAX, |length| self.clock + length))
    }

    /// Gives the warp at the cursor its time slice. Also returns whether the observer asked for a stop after a step.
    #[inline(always)]
    fn run_time_slice<O: Observer>(
        &mut self,
        launch: &Launch,
        global: &mut GlobalView,
        observer: &mut O,
        until: u64,
    ) -> Result<(SliceEnd, bool), Box<Fault>> {
        let slot = self.slot_at_cursor(&self.running[self.cursor.cluster]);
        let cluster = &mut self.running[self.cursor.cluster];
        let (rank, index) = match cluster.blocks.len() {
            1 => (0, slot as u32),
            _ => (slot as u32 / launch.warps_per_block(), slot as u32 % launch.warps_per_block()),
        };
        let block = &mut cluster.blocks[rank as usize];
        let slot = &mut cluster.warp_slots[slot];
        if let WarpSlot::NotStarted = slot {
            let mut warp = self.spare.warps.pop().unwrap_or_else(|| Box::new(Warp::new(launch)));
            warp::start(&mut warp, launch, index, &block.values);
            *slot = WarpSlot::Started(warp);
        }
        let WarpSlot::Started(warp) = slot else { return Ok((SliceEnd::Finished, false)) };
        if warp.splits.is_at_barrier() && !block.barriers.is_released(index) {
            return Ok((SliceEnd::Paused, false));
        }
        let Warp { registers, local, state, splits } = &mut **warp;
        let cx = Context {
            registers,
            memory: Port { global, shared: &mut cluster.shared, local, launch, rank, stack_top: 0 },
            launch,
            warp: WarpId { block: block.number, warp: index },
            state,
            cluster_barrier: &mut cluster.barrier,
            warpgroups: &mut block.warpgroups,
            waiting: &mut self.waiting,
            output: &mut self.output,
            partners: 0,
            ops_left: 0,
        };
        let issued_by_others = self.clock - splits.issued;
        let mut slice = TimeSlice {
            cx,
            program: &launch.program,
            splits,
            barriers: &mut block.barriers,
            round: &mut self.round,
            observer,
            suppressed: &self.suppressed,
            clock: self.clock,
            until,
            is_stop_wanted: false,
            issued_by_others,
        };
        let end = slice.run();
        let is_stop_wanted = slice.is_stop_wanted;
        self.clock = slice.clock;
        splits.issued = self.clock - issued_by_others;
        if let Ok(SliceEnd::Finished) = end
            && let WarpSlot::Started(warp) = std::mem::replace(slot, WarpSlot::Finished)
        {
            self.spare.warps.push(warp);
            cluster.unfinished -= 1;
        }
        Ok((end?, is_stop_wanted))
    }

    fn end_round(&mut self, launch: &Launch, writes: u64) -> Result<(), Box<Fault>> {
        let mut round = std::mem::replace(&mut self.round, Round { writes_at_start: writes, ..Round::default() });
        self.cursor = Cursor::default();
        if self.running.is_empty() {
            // A cluster's schedule must not depend on which clusters the same machine ran before it.
            round.has_exits = true;
        }
        let is_idle = writes == round.writes_at_start && !round.has_exits;
        self.idle_rounds = if is_idle { self.idle_rounds.saturating_add(1) } else { 0 };
        let at_once = if launch.cooperative { usize::MAX } else { self.order.clusters_at_once(self.running.len()) };
        let remedy = self.stall.end_round(round, writes, launch.program.order_matters, || hash_state(&self.running));
        self.repeats += u64::from(matches!(remedy, Remedy::Either { .. }));
        while self.running.len() < at_once && self.start_cluster(launch) {}
        match remedy {
            Remedy::Nothing => {}
            Remedy::OtherLanes => self.yield_running_splits(),
            // Doubling keeps the wait at a barrier of the whole grid from growing with the square of its size.
            Remedy::MoreBlocks => {
                for _ in 0..self.running.len() {
                    self.start_cluster(launch);
                }
            }
            Remedy::Either { .. } if self.has_parked_splits(SplitState::Ready) => self.yield_running_splits(),
            Remedy::Either { .. } if self.start_cluster(launch) => self.stall = StallDetector::default(),
            // Before it is a deadlock, every split of a warp must have run and failed to end the wait.
            Remedy::Either { repeats }
                if self.has_parked_splits(SplitState::Yielded) && repeats <= 2 * LANES as u32 =>
            {
                self.yield_running_splits()
            }
            Remedy::Either { .. } => return Err(deadlock(launch, &self.running)),
        }
        Ok(())
    }

    /// Whether a GPU would have no room for another cluster beside those that are running.
    pub fn is_card_full(&self) -> bool {
        let needed = (self.running.len() as u64 + 1) * self.launch.cluster.volume();
        !self.running.is_empty() && needed > self.launch.most_resident_blocks().into()
    }

    /// Starts the next cluster, if there is one and a GPU would have room for it.
    pub(super) fn start_cluster(&mut self, launch: &Launch) -> bool {
        self.has_asked_for_clusters |= !self.running.is_empty();
        if self.is_card_full() {
            return false;
        }
        let next = if self.order == ThreadOrder::Reversed { self.waiting.next_back() } else { self.waiting.next() };
        let Some(number) = next else { return false };
        let mut cluster = self.spare.cluster.take().unwrap_or_else(|| Cluster::new(launch));
        cluster.start(launch, number);
        self.running.insert(self.order.place_in_round(number, self.running.len()), cluster);
        true
    }

    fn has_parked_splits(&self, state: SplitState) -> bool {
        self.running
            .iter()
            .flat_map(Cluster::warps)
            .any(|(_, warp)| warp.splits.running.is_some() && warp.splits.any(state))
    }

    pub(super) fn yield_running_splits(&mut self) {
        for slot in self.running.iter_mut().flat_map(|cluster| &mut cluster.warp_slots) {
            if let WarpSlot::Started(warp) = slot {
                warp.splits.yield_running();
            }
        }
    }

    /// The warp whose time slice it is.
    pub(super) fn current_warp(&self) -> Option<WarpId> {
        let cluster = self.running.get(self.cursor.cluster)?;
        let slot = self.slot_at_cursor(cluster);
        let per_block = self.launch.warps_per_block() as usize;
        Some(WarpId { block: cluster.blocks.get(slot / per_block)?.number, warp: (slot % per_block) as u32 })
    }

    #[inline(always)]
    fn slot_at_cursor(&self, cluster: &Cluster) -> usize {
        self.order.warp_of_turn(cluster.number, self.cursor.slot, cluster.warp_slots.len())
    }
}

/// A hash of all that running warps could change without writing to global or shared memory.
fn hash_state(clusters: &[Cluster]) -> u64 {
    let mut hasher = rustc_hash::FxHasher::default();
    for cluster in clusters {
        cluster.blocks.iter().for_each(|block| block.barriers.hash(&mut hasher));
        for (_, warp) in cluster.warps() {
            let Warp { registers, local, state, splits } = warp;
            (registers, local, state.time_read, splits.running, &splits.parked, &splits.frames).hash(&mut hasher);
        }
    }
    hasher.finish()
}
