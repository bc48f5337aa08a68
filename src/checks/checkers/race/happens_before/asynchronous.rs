//! Happens-before for asynchronous copies and `wgmma`.
//!
//! The machine does such work at once, but on a GPU it goes on beside its warp. So its accesses are made by an *agent*,
//! which nobody is ordered after until a wait for its group, or for its mbarrier, says so.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::HappensBefore;
use crate::checks::checkers::race::vector_clock::{Actor, Epoch, Restriction, VectorClock};
use crate::checks::observer::Observation;
use crate::ir::{
    Barrier, BlockBarrierOp, DataFlow, GroupOp, Instruction, MbarrierOp, MemoryOrder, Operation, Queue, ThreadScope,
};
use crate::machine::memory::RANK_SHIFT;
use crate::machine::{LANES, Mask, WarpId, lanes_of, lanes_where};
use crate::numeric::tensor::mbarrier::Mbarrier;

/// The kinds of a warp's asynchronous work that are waited for separately. Each has its own agent.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Work {
    Queue(Queue),
    /// The reads of [`Queue::Bulk`], which end before its writes.
    BulkReads,
    /// The copies that end with the mbarrier at this address.
    Mbarrier(u64),
}

/// A warp's groups of asynchronous work.
#[derive(Default)]
pub struct Groups {
    /// For each queue, the groups that have not been waited for: the lanes that closed each, and when.
    commits: [VecDeque<(Mask, u64)>; 3],
    /// When the warp issued each `wgmma`.
    products: Vec<u64>,
}

impl Groups {
    /// Ends all but the last `pending` groups of each waiting lane. Returns the newest that ended, with its lanes.
    fn wait(&mut self, queue: Queue, waiting: Mask, pending: u32, reads_only: bool) -> SmallVec<[(Mask, u64); 2]> {
        let commits = &mut self.commits[queue as usize];
        let mut newer_groups = [0; LANES];
        let mut searching = waiting;
        let mut ended = SmallVec::new();
        for (lanes, time) in commits.iter_mut().rev() {
            let done = *lanes & searching & lanes_where(|lane| newer_groups[lane] >= pending);
            lanes_of(*lanes).for_each(|lane| newer_groups[lane] += 1);
            // A newer group that has ended stands for this one.
            *lanes &= !(waiting & !searching);
            // If only its reads have ended, the group is kept for a later wait.
            if !reads_only {
                *lanes &= !done;
            }
            if done != 0 {
                searching &= !done;
                ended.push((done, *time));
            }
        }
        commits.retain(|&(lanes, _)| lanes != 0);
        ended
    }
}

/// Whether the step's lanes do nothing but arithmetic before they wait at a barrier of their block.
fn leads_straight_to_barrier(at: &Observation) -> bool {
    let is_arithmetic = |it: &&Instruction| matches!(it.effects.data_flow, DataFlow::Copied | DataFlow::Computed);
    let next = at.code.ir.instructions[at.step.pc as usize + 1..].iter().find(|it| !is_arithmetic(it));
    next.is_some_and(|next| {
        next.guard.is_none()
            && matches!(next.operation, Operation::Barrier(Barrier::Block { op: BlockBarrierOp::Sync, .. }))
    })
}

/// What a wait learns if its scope is its block, and what more it learns if its scope is the cluster.
type ByWaitScope = [VectorClock; 2];

#[derive(Default)]
pub struct MbarrierClocks {
    /// All that has arrived, in any phase.
    arrived: ByWaitScope,
    /// All that arrived in phases that have ended.
    completed: ByWaitScope,
    is_phase_odd: bool,
}

impl HappensBefore {
    pub fn agent(&mut self, warp: WarpId, work: Work) -> Actor {
        Actor::Agent(*self.agent_numbers.entry((warp, work)).or_insert_with(|| {
            self.agents.push(warp);
            self.agents.len() as u32 - 1
        }))
    }

    pub fn issue_product(&mut self, at: &Observation) {
        self.warps[at.slot.warp].groups.products.push(at.step.clock);
    }

    pub fn group_operation(&mut self, at: &Observation, operation: GroupOp) {
        let commits = &mut self.warps[at.slot.warp].groups.commits;
        let group = (at.step.active, at.step.clock);
        match operation {
            GroupOp::Commit(queue) => commits[queue as usize].push_back(group),
            GroupOp::WaitForAllCopies => {
                commits[Queue::Copies as usize].push_back(group);
                self.wait(at, Queue::Copies, 0, false);
            }
            GroupOp::Wait { queue, pending, reads_only } => self.wait(at, queue, pending, reads_only),
            GroupOp::FenceRegisters => {}
        }
    }

    fn wait(&mut self, at: &Observation, queue: Queue, pending: u32, reads_only: bool) {
        let id = at.step.warp.id;
        for (lanes, time) in self.warps[at.slot.warp].groups.wait(queue, at.step.active, pending, reads_only) {
            match queue {
                // The barrier will pool what the lanes have learnt, so they need no clock each until then.
                Queue::Copies if leads_straight_to_barrier(at) => {
                    let agent = self.agent(id, Work::Queue(queue));
                    self.acquire(at, lanes, &[Epoch::of(agent, lanes, time)]);
                }
                // A lane learns only of its own copies.
                Queue::Copies => {
                    let agent = self.agent(id, Work::Queue(queue));
                    lanes_of(lanes).for_each(|lane| self.acquire(at, 1 << lane, &[Epoch::of(agent, 1 << lane, time)]));
                }
                Queue::Bulk => {
                    let works = [Work::BulkReads, Work::Queue(queue)];
                    let epochs = works.map(|work| Epoch::of(self.agent(id, work), lanes, time));
                    self.acquire(at, lanes, if reads_only { &epochs[..1] } else { &epochs });
                }
                _ => {
                    let epochs = self.products_of_warpgroup(at, time);
                    self.acquire(at, lanes, &epochs);
                }
            }
        }
    }

    fn acquire(&mut self, at: &Observation, lanes: Mask, epochs: &[Epoch]) {
        let mut clock = VectorClock::default();
        epochs.iter().for_each(|&epoch| clock.add(epoch));
        self.warps[at.slot.warp].acquired.join(&mut self.joiner, lanes, &clock);
    }

    /// The warps of a warpgroup multiply together, so the products that one issued before `time` have ended for all.
    fn products_of_warpgroup(&mut self, at: &Observation, time: u64) -> SmallVec<[Epoch; 4]> {
        let id = at.step.warp.id;
        let count = self.warps[at.slot.warp].groups.products.partition_point(|&issued| issued < time);
        let first = id.warp / 4 * 4;
        let epoch_of = |warp| {
            let issued = &self.warps[at.slot_of_warp(warp)].groups.products;
            let end = issued.iter().take(count).next_back().map_or(0, |last| last + 1);
            Epoch::of(self.agent(WarpId { warp, ..id }, Work::Queue(Queue::Products)), Mask::MAX, end)
        };
        (first..at.launch().warps_per_block().min(first + 4)).map(epoch_of).collect()
    }

    /// The clock of some lanes, with their asynchronous work of one kind so far.
    fn clock_with_work(&mut self, at: &Observation, lanes: Mask, work: Work) -> VectorClock {
        let mut clock = self.clock_at(at, lanes);
        clock.add(Epoch::of(self.agent(at.step.warp.id, work), lanes, at.step.clock + 1));
        clock
    }

    /// The copies that these lanes have just made end with the current phase of the mbarrier at `address`.
    pub fn complete_copy(&mut self, at: &Observation, address: u64, lanes: Mask) {
        let clock = self.clock_with_work(at, lanes, Work::Mbarrier(address));
        self.update_mbarrier(at, address, &clock, false);
    }

    pub fn use_mbarrier(&mut self, at: &Observation, address: u64, lanes: Mask, op: MbarrierOp, order: MemoryOrder) {
        match op {
            MbarrierOp::Initialise => {
                self.clusters[at.slot.cluster].mbarriers.remove(&address);
            }
            MbarrierOp::Arrive { .. } => {
                let [clock, from_afar] = self.released_by_arrival(at, address, lanes, order);
                let clocks = self.clusters[at.slot.cluster].mbarriers.entry(address).or_default();
                self.joiner.join(&mut clocks.arrived[1], &from_afar);
                self.update_mbarrier(at, address, &clock, true);
            }
            MbarrierOp::ArriveAfterCopies { .. } => {
                let clock = self.clock_with_work(at, lanes, Work::Queue(Queue::Copies));
                self.update_mbarrier(at, address, &clock, false);
            }
            MbarrierOp::Test { .. } => {
                let has_passed = |&lane: &usize| at.step.value(at.instruction.results.first(), lane) != 0;
                let passed = lanes_of(lanes).filter(has_passed).fold(0, |all, lane| all | 1 << lane);
                let Some(clocks) = self.clusters[at.slot.cluster].mbarriers.get(&address) else { return };
                for (index, clock) in clocks.completed.iter().enumerate().filter(|_| passed != 0) {
                    if order.acquires() && super::SCOPES[index] <= order.scope {
                        self.warps[at.slot.warp].acquired.join(&mut self.joiner, passed, clock);
                    } else {
                        self.joiner.join(&mut self.blocks[at.slot.block].observed[index], clock);
                    }
                }
            }
            MbarrierOp::Invalidate | MbarrierOp::ExpectBytes | MbarrierOp::CompleteBytes | MbarrierOp::PendingCount => {
                self.update_mbarrier(at, address, &VectorClock::default(), false);
            }
            MbarrierOp::ArriveAfterTensorCore => {
                let clock = self.clock_with_work(at, lanes, Work::Queue(Queue::TensorCore));
                self.update_mbarrier(at, address, &clock, true);
            }
        }
    }

    fn released_by_arrival(&mut self, at: &Observation, address: u64, lanes: Mask, order: MemoryOrder) -> ByWaitScope {
        let rank = (address - at.launch().program.layout.shared) >> RANK_SHIFT;
        if rank == u64::from(at.slot.rank) {
            let clock =
                if order.releases() { self.clock_at(at, lanes) } else { self.fenced(at.slot, ThreadScope::Block) };
            return [clock, VectorClock::default()];
        }
        // Data passes between blocks only if both sides have the cluster's scope. Libraries free a buffer without it.
        let narrow = if order.releases() {
            self.restricted_clock_of(at.slot, at.step.warp.id, lanes, at.step.clock + 1, Some(Restriction::NarrowScope))
        } else {
            self.has_restricted_clocks = true;
            self.fenced(at.slot, ThreadScope::Block).restricted_to(Restriction::NarrowScope)
        };
        let reaches_it = order.releases() && order.scope > ThreadScope::Block;
        [narrow, if reaches_it { self.clock_at(at, lanes) } else { self.fenced(at.slot, ThreadScope::Cluster) }]
    }

    /// Adds a clock to an mbarrier's current phase, and notices whether the step has ended that phase.
    fn update_mbarrier(&mut self, at: &Observation, address: u64, clock: &VectorClock, is_arrival: bool) {
        let mut bytes = [0; 8];
        at.step.warp.peek(0, address, &mut bytes);
        let state = Mbarrier::from_bits(u64::from_le_bytes(bytes));
        let clocks = self.clusters[at.slot.cluster].mbarriers.entry(address).or_default();
        self.joiner.join(&mut clocks.arrived[0], clock);
        // One instruction's lanes can end two phases, which leaves the parity as it was.
        let has_just_begun = is_arrival && state.pending == state.expected && state.bytes == 0;
        if clocks.is_phase_odd != state.odd || has_just_begun {
            clocks.completed = clocks.arrived.clone();
            clocks.is_phase_odd = state.odd;
        }
    }
}
