//! Happens-before, as PTX's memory model builds it.
//!
//! A thread is ordered after its own past, its warp's up to the last `bar.warp.sync` of all lanes, and its block's up
//! to the last barrier of all warps. Those three take only a time each. All other synchronisation passes a
//! [`VectorClock`]: a release leaves it at an address, once for each scope that it reaches, and an acquire joins those
//! of its scopes. [`asynchronous`] adds the agents that make asynchronous accesses.
//!
//! Where it is not exact, it errs towards order. Lanes that release together publish for each other. A fence also
//! completes a pattern that another thread of the block began, if a barrier lies between them or it is an acquire.

mod asynchronous;

use rustc_hash::FxHashMap;

pub use asynchronous::Work;
use asynchronous::{Groups, MbarrierClocks};

use super::vector_clock::{Actor, Epoch, Joiner, LaneClocks, Restriction, VectorClock};
use crate::checks::observer::{Area, ClusterStart, MemoryAccess, Observation, WarpSlot, reset_slots};
use crate::ir::{AccessKind, Fence, Instruction, MemoryOrder, Operation, Semantics, ThreadScope};
use crate::machine::{LANES, Launch, Mask, WarpId, first_lane, lanes_of, lanes_where};

/// A clock for each of [`SCOPES`]. With one device, the system's scope is the device's.
type ByScope = [VectorClock; 3];
const SCOPES: [ThreadScope; 3] = [ThreadScope::Block, ThreadScope::Cluster, ThreadScope::Device];

fn scope_index(scope: ThreadScope) -> usize {
    scope.min(ThreadScope::Device) as usize
}

/// The clock that has been released at each address.
type Released = FxHashMap<u64, VectorClock>;

#[derive(Default)]
struct Warp {
    /// When all its lanes last met.
    synced: u64,
    /// What its lanes have acquired since the block last met.
    acquired: LaneClocks,
    /// What each lane's partners in shuffles and votes had acquired by then. The memory model does not pass that on.
    acquired_by_partners: LaneClocks,
    /// Its clock at its last release fence of each scope or wider.
    fenced: ByScope,
    /// What its own releases have left at each address, by scope. A later strong store there carries that on.
    released: FxHashMap<(u64, usize), VectorClock>,
    groups: Groups,
    /// The lanes that have waited at the cluster's barrier an odd number of times.
    cluster_parity: Mask,
}

#[derive(Default)]
struct NamedBarrier {
    /// The warps that wait at it, by their numbers in the block.
    waiters: Vec<u32>,
    /// The clock of the warps that have arrived without waiting.
    arrived: VectorClock,
    is_for_whole_block: bool,
}

#[derive(Default)]
struct Block {
    /// When all its warps last met.
    synced: u64,
    /// What they had acquired by then.
    acquired: VectorClock,
    barriers: [NamedBarrier; 16],
    fenced: ByScope,
    /// What its relaxed reads have observed, which a fence of each scope would acquire.
    observed: ByScope,
    released: Released,
}

#[derive(Default)]
struct Cluster {
    /// The clock of its barrier, by the parity of the phase.
    arrived: [VectorClock; 2],
    released: Released,
    mbarriers: FxHashMap<u64, MbarrierClocks>,
}

pub struct HappensBefore {
    joiner: Joiner,
    warps: Vec<Warp>,
    blocks: Vec<Block>,
    clusters: Vec<Cluster>,
    released: Released,
    /// The scopes at which anything in the program could acquire, narrowest first.
    scopes: Vec<ThreadScope>,
    is_clustered: bool,
    has_relaxed_stores: bool,
    has_restricted_clocks: bool,
    agent_numbers: FxHashMap<(WarpId, Work), u32>,
    /// Whose work each agent is.
    pub agents: Vec<WarpId>,
}

/// What one warp is ordered after.
pub struct WarpOrder<'o> {
    id: WarpId,
    warp: &'o Warp,
    block: &'o Block,
    /// Whether anything has been released with a [`Restriction`].
    pub has_restricted_clocks: bool,
}

impl WarpOrder<'_> {
    /// All that the block did before this time is ordered before all that it does from now on.
    pub fn block_synced(&self) -> u64 {
        self.block.synced
    }

    /// Whether a barrier of the whole block, or of the whole warp, has come since an actor's instruction.
    #[inline]
    pub fn has_met_since(&self, actor: Actor, time: u64) -> bool {
        matches!(actor, Actor::Warp { block, warp } if u64::from(block) == self.id.block
            && (time < self.block.synced || warp == self.id.warp && time < self.warp.synced))
    }

    /// Whether every warp of the block is ordered after these lanes' instruction.
    pub fn block_follows(&self, actor: Actor, lanes: Mask, time: u64) -> bool {
        matches!(actor, Actor::Warp { block, .. } if u64::from(block) == self.id.block && time < self.block.synced)
            || lanes & !self.block.acquired.covered_lanes(actor, time) == 0
    }

    /// One of this warp's `lanes`, and one of `earlier_lanes` whose instruction at `time` it is not ordered after.
    #[inline]
    pub fn unordered_pair(&self, lanes: Mask, actor: Actor, earlier_lanes: Mask, time: u64) -> Option<[usize; 2]> {
        if self.has_met_since(actor, time) {
            return None;
        }
        let unknown_to_block = earlier_lanes & !self.block.acquired.covered_lanes(actor, time);
        let is_own_warp = actor == Actor::from(self.id);
        let pair_among = |lanes: Mask, unknown: Mask| {
            let others = |lane: usize| if is_own_warp { unknown & !(1 << lane) } else { unknown };
            let lane = lanes_of(if unknown == 0 { 0 } else { lanes }).find(|&lane| others(lane) != 0)?;
            Some([lane, first_lane(others(lane))])
        };
        let mut ungrouped = lanes;
        for (group, clock) in self.warp.acquired.groups(if unknown_to_block == 0 { 0 } else { lanes }) {
            ungrouped &= !group;
            if let Some(pair) = pair_among(group, unknown_to_block & !clock.covered_lanes(actor, time)) {
                return Some(pair);
            }
        }
        pair_among(ungrouped, unknown_to_block)
    }

    /// Whether `lane` is ordered after what `earlier_lane` of an actor did at `time`.
    pub fn follows(&self, lane: usize, actor: Actor, earlier_lane: usize, time: u64) -> bool {
        self.unordered_pair(1 << lane, actor, 1 << earlier_lane, time).is_none()
    }

    /// Whether `lane` has met, at a shuffle or vote, a lane that was ordered after these lanes' instruction.
    pub fn partner_follows(&self, lane: usize, actor: Actor, earlier_lanes: Mask, time: u64) -> bool {
        let mut clocks = self.warp.acquired_by_partners.groups(1 << lane);
        clocks.any(|(_, clock)| earlier_lanes & !clock.covered_lanes(actor, time) == 0)
    }

    /// The lanes of an actor whose instruction at `time` came before a release that a relaxed read of the block has
    /// seen.
    pub fn observed_lanes(&self, actor: Actor, time: u64) -> Mask {
        self.block.observed.iter().fold(0, |lanes, clock| lanes | clock.covered_lanes(actor, time))
    }

    /// The lanes of an actor whose access at `time`, which is of this kind, has been released to `lane` in that way.
    pub fn restricted_lanes(&self, lane: usize, restriction: Restriction, actor: Actor, time: u64) -> Mask {
        let own = self.warp.acquired.groups(1 << lane).map(|(_, clock)| clock);
        let clocks = own.chain([&self.block.acquired]).chain(&self.block.observed);
        clocks.fold(0, |lanes, clock| lanes | clock.restricted_lanes(restriction, actor, time))
    }

    /// Whether a lane may be ordered after more of that time than its clocks show.
    pub fn is_unsure_of(&self, lane: usize, time: u64) -> bool {
        let own = self.warp.acquired.groups(1 << lane).map(|(_, clock)| clock);
        own.chain([&self.block.acquired]).chain(&self.block.observed).any(|clock| clock.is_unsure_of(time))
    }
}

impl HappensBefore {
    /// `narrowest` is the narrowest scope among the program's strong accesses and fences.
    pub fn new(launch: &Launch, narrowest: ThreadScope) -> Self {
        let is_clustered = launch.cluster.volume() > 1;
        let narrowest = match narrowest {
            ThreadScope::Cluster if !is_clustered => ThreadScope::Block,
            scope => scope.min(ThreadScope::Device),
        };
        let is_relaxed_store = |it: &Instruction| matches!(it.operation, Operation::Store(store) if store.order.is_some_and(|order| !order.releases()));
        let is_needed = |&scope: &ThreadScope| scope >= narrowest && (scope != ThreadScope::Cluster || is_clustered);
        Self {
            joiner: Joiner::default(),
            warps: Vec::new(),
            blocks: Vec::new(),
            clusters: Vec::new(),
            released: Released::default(),
            scopes: SCOPES.into_iter().filter(is_needed).collect(),
            is_clustered,
            has_relaxed_stores: launch.program.ir.instructions.iter().any(is_relaxed_store),
            has_restricted_clocks: false,
            agent_numbers: FxHashMap::default(),
            agents: Vec::new(),
        }
    }

    pub fn start(&mut self, start: &ClusterStart, has_only_barriers: bool) {
        // Most kernels use barriers alone, and many have short blocks, for which a full reset would be slow.
        if has_only_barriers {
            reset_slots(&mut self.warps, &start.warps, |warp| {
                warp.acquired.clear();
                warp.acquired_by_partners.clear();
            });
            reset_slots(&mut self.blocks, &start.blocks, |block| block.acquired = VectorClock::default());
        } else {
            reset_slots(&mut self.warps, &start.warps, |warp| *warp = Warp::default());
            reset_slots(&mut self.blocks, &start.blocks, |block| *block = Block::default());
            reset_slots(&mut self.clusters, &start.clusters(), |cluster| *cluster = Cluster::default());
        }
    }

    #[inline]
    pub fn of_warp(&self, slot: &WarpSlot, id: WarpId) -> WarpOrder<'_> {
        WarpOrder {
            id,
            warp: &self.warps[slot.warp],
            block: &self.blocks[slot.block],
            has_restricted_clocks: self.has_restricted_clocks,
        }
    }

    /// All that these lanes of a warp are ordered after, and all that they did before `time`.
    fn clock_of(&mut self, slot: &WarpSlot, id: WarpId, lanes: Mask, time: u64) -> VectorClock {
        self.restricted_clock_of(slot, id, lanes, time, None)
    }

    /// The same, with only some of the accesses of their own block.
    #[inline]
    fn restricted_clock_of(
        &mut self,
        slot: &WarpSlot,
        id: WarpId,
        lanes: Mask,
        time: u64,
        restriction: Option<Restriction>,
    ) -> VectorClock {
        self.has_restricted_clocks |= restriction.is_some();
        let (warp, block) = (&self.warps[slot.warp], &self.blocks[slot.block]);
        let mut clock = block.acquired.clone();
        warp.acquired.join_into(&mut self.joiner, &mut clock, lanes);
        clock.add(Epoch::of_block(id.block as u32, block.synced).restricted_to(restriction));
        clock.add(Epoch::of(id.into(), lanes, time).restricted_to(restriction));
        if warp.synced > block.synced {
            clock.add(Epoch::of(id.into(), Mask::MAX, warp.synced).restricted_to(restriction));
        }
        clock
    }

    /// The clock of some lanes of a step, which covers the step itself.
    fn clock_at(&mut self, at: &Observation, lanes: Mask) -> VectorClock {
        self.clock_of(at.slot, at.step.warp.id, lanes, at.step.clock + 1)
    }

    /// All that one lane of a step is ordered after, apart from its own past.
    pub fn acquired_by_lane(&mut self, at: &Observation, lane: usize) -> VectorClock {
        self.clock_of(at.slot, at.step.warp.id, 1 << lane, 0)
    }

    /// Whether that is the same for all lanes of the step.
    pub fn lanes_have_one_clock(&self, at: &Observation) -> bool {
        self.warps[at.slot.warp].acquired.groups(at.step.active).all(|(lanes, _)| lanes == at.step.active)
    }

    /// All that any warp of the step's block has acquired.
    pub fn acquired_by_block(&mut self, at: &Observation) -> VectorClock {
        let mut clock = self.blocks[at.slot.block].acquired.clone();
        for warp in &self.warps[at.block_warp_slots()] {
            warp.acquired.join_into(&mut self.joiner, &mut clock, Mask::MAX);
        }
        clock
    }

    /// Some lanes of a warp meet, which orders all that they did before `time`.
    pub fn sync_lanes(&mut self, at: &Observation, lanes: Mask, time: u64) {
        let warp = &mut self.warps[at.slot.warp];
        let mut clock = VectorClock::default();
        warp.acquired.join_into(&mut self.joiner, &mut clock, lanes);
        if at.warps[at.slot.warp].live & !lanes == 0 {
            warp.synced = time;
        } else {
            clock.add(Epoch::of(at.step.warp.id.into(), lanes, time));
        }
        if !clock.is_empty() {
            warp.acquired.set(lanes, clock);
        }
    }

    /// For a shuffle or vote. See [`WarpOrder::partner_follows`].
    pub fn note_convergence(&mut self, at: &Observation) {
        let warp = &mut self.warps[at.slot.warp];
        let mut clock = VectorClock::default();
        warp.acquired.join_into(&mut self.joiner, &mut clock, at.step.partners);
        if !clock.is_empty() {
            warp.acquired_by_partners.join(&mut self.joiner, at.step.partners, &clock);
        }
    }

    pub fn arrive_at_barrier(&mut self, at: &Observation, barrier: usize, threads: Option<u32>, waits: bool) {
        let clock = (!waits).then(|| self.clock_at(at, Mask::MAX));
        let block = &mut self.blocks[at.slot.block];
        for (of_block, of_warp) in block.fenced.iter_mut().zip(&self.warps[at.slot.warp].fenced) {
            self.joiner.join(of_block, of_warp);
        }
        let barrier = &mut block.barriers[barrier];
        let block_size = at.launch().warps_per_block() * LANES as u32;
        barrier.is_for_whole_block = threads.is_none_or(|threads| threads >= block_size);
        match clock {
            Some(clock) => self.joiner.join(&mut barrier.arrived, &clock),
            None => barrier.waiters.push(at.step.warp.id.warp),
        }
    }

    /// Returns whether the whole block has met.
    pub fn open_barrier(&mut self, at: &Observation, number: usize) -> bool {
        let time = at.step.clock + 1;
        let barrier = &mut self.blocks[at.slot.block].barriers[number];
        let mut waiters = std::mem::take(&mut barrier.waiters);
        let mut arrived = std::mem::take(&mut barrier.arrived);
        let has_block_met = barrier.is_for_whole_block && arrived.is_empty();
        if has_block_met {
            self.blocks[at.slot.block].acquired = self.acquired_by_block(at);
            self.blocks[at.slot.block].synced = time;
            self.warps[at.block_warp_slots()].iter_mut().for_each(|warp| warp.acquired.clear());
        } else {
            for &warp in &waiters {
                let slot = WarpSlot { warp: at.slot_of_warp(warp), ..*at.slot };
                let clock = self.clock_of(&slot, WarpId { warp, ..at.step.warp.id }, Mask::MAX, time);
                self.joiner.join(&mut arrived, &clock);
            }
            for &warp in &waiters {
                self.warps[at.slot_of_warp(warp)].acquired.set(Mask::MAX, arrived.clone());
            }
        }
        // Its allocation is used again.
        waiters.clear();
        self.blocks[at.slot.block].barriers[number].waiters = waiters;
        has_block_met
    }

    pub fn fence(&mut self, at: &Observation, order: MemoryOrder) {
        let scopes = ..=scope_index(order.scope);
        let restriction = match at.instruction.operation {
            Operation::Fence(Fence::SharedOnly(_)) => Some(Restriction::SharedMemory),
            Operation::Fence(Fence::MbarrierInit(_)) => Some(Restriction::MbarrierInits),
            _ => None,
        };
        self.has_restricted_clocks |= restriction.is_some();
        let restricted = |clock: &VectorClock| restriction.map_or(clock.clone(), |it| clock.restricted_to(it));
        if order.acquires() {
            for observed in &self.blocks[at.slot.block].observed[scopes] {
                self.warps[at.slot.warp].acquired.join(&mut self.joiner, at.step.active, &restricted(observed));
            }
        }
        if order.releases() {
            let clock = restricted(&self.clock_at(at, at.step.active));
            for fenced in &mut self.warps[at.slot.warp].fenced[scopes] {
                self.joiner.join(fenced, &clock);
            }
        }
    }

    /// What a relaxed write publishes at a scope: all that came before earlier fences.
    fn fenced(&mut self, slot: &WarpSlot, scope: ThreadScope) -> VectorClock {
        let mut clock = self.blocks[slot.block].fenced[scope_index(scope)].clone();
        self.joiner.join(&mut clock, &self.warps[slot.warp].fenced[scope_index(scope)]);
        clock
    }

    /// The part that a strong access plays in release and acquire patterns.
    pub fn strong_access(&mut self, at: &Observation, access: &MemoryAccess, order: MemoryOrder) {
        let writes = access.kind != AccessKind::Read;
        // A thread cannot rely on what an atomic operation saw if it never looks at the result.
        let reads = at.code.is_result_used(at.instruction) || !writes;
        let is_shared = matches!(access.area, Area::Shared(_));
        let own_clock = (writes && order.releases()).then(|| self.clock_at(at, at.step.active));
        for index in 0..self.scopes.partition_point(|&scope| scope <= order.scope) {
            let scope = self.scopes[index];
            let published = match &own_clock {
                Some(clock) => clock.clone(),
                None if writes => self.fenced(at.slot, scope),
                None => VectorClock::default(),
            };
            let block = &mut self.blocks[at.slot.block];
            let released = match scope {
                ThreadScope::Block => &mut block.released,
                ThreadScope::Device if !is_shared => &mut self.released,
                // Shared memory is not seen beyond the cluster, so a narrower scope has done all that this one would.
                ThreadScope::Device if self.scopes.len() > 1 && (self.is_clustered || index > 0) => continue,
                // Each cluster has the same shared addresses, so they cannot go in the device's map.
                _ => &mut self.clusters[at.slot.cluster].released,
            };
            let own_releases = &mut self.warps[at.slot.warp].released;
            if access.kind == AccessKind::Write && !released.is_empty() {
                // Only atomic operations carry on the releases of others (PTX manual, "Observation order").
                for address in lanes_of(access.lanes).map(|lane| access.addresses[lane]) {
                    match own_releases.get(&(address, index)) {
                        Some(own) => released.insert(address, own.clone()),
                        None => released.remove(&address),
                    };
                }
            }
            if let Some(clock) = own_clock.as_ref().filter(|_| self.has_relaxed_stores) {
                own_releases
                    .extend(lanes_of(access.lanes).map(|lane| ((access.addresses[lane], index), clock.clone())));
            }
            if !published.is_empty() {
                release(&mut self.joiner, released, access, &published);
            }
            if reads {
                for_each_released(released, access, |lanes, clock| match order.acquires() {
                    true => self.warps[at.slot.warp].acquired.join(&mut self.joiner, lanes, clock),
                    false => self.joiner.join(&mut block.observed[scope_index(scope)], clock),
                });
            }
        }
    }

    pub fn arrive_at_cluster(&mut self, at: &Observation, semantics: Semantics) {
        let clock = match semantics {
            Semantics::Relaxed => self.fenced(at.slot, ThreadScope::Cluster),
            _ => self.clock_at(at, at.step.active),
        };
        let parity = self.warps[at.slot.warp].cluster_parity >> first_lane(at.step.active) & 1;
        self.joiner.join(&mut self.clusters[at.slot.cluster].arrived[parity as usize], &clock);
    }

    pub fn wait_for_cluster(&mut self, at: &Observation) {
        let (warp, lanes) = (&mut self.warps[at.slot.warp], at.step.active);
        let parity = warp.cluster_parity >> first_lane(lanes) & 1;
        warp.acquired.join(&mut self.joiner, lanes, &self.clusters[at.slot.cluster].arrived[parity as usize]);
        warp.cluster_parity ^= lanes;
    }
}

/// Joins `published` into the clock at each address of an access.
fn release(joiner: &mut Joiner, released: &mut Released, access: &MemoryAccess, published: &VectorClock) {
    // Neighbouring addresses have mostly seen the same releases, and so can go on sharing one clock.
    let mut before = VectorClock::default();
    let mut after = published.clone();
    for lane in lanes_of(access.lanes) {
        let clock = released.entry(access.addresses[lane]).or_default();
        if !clock.is_copy_of(&before) && !clock.is_copy_of(&after) {
            before.clone_from(clock);
            after.clone_from(clock);
            joiner.join(&mut after, published);
        }
        clock.clone_from(&after);
    }
}

/// Calls `visit` with each clock that lanes of an access find at their addresses.
fn for_each_released(released: &Released, access: &MemoryAccess, mut visit: impl FnMut(Mask, &VectorClock)) {
    let mut found = [None; LANES];
    for lane in lanes_of(access.lanes) {
        found[lane] = released.get(&access.addresses[lane]);
    }
    let mut left = lanes_where(|lane| found[lane].is_some());
    while let Some(clock) = lanes_of(left).find_map(|lane| found[lane]) {
        let lanes = left & lanes_where(|lane| found[lane].is_some_and(|own| own.is_copy_of(clock)));
        visit(lanes, clock);
        left &= !lanes;
    }
}
