//! Happens-before, as PTX's memory model builds it.
//!
//! A thread knows its own past, its warp's up to the last `bar.warp.sync` of all lanes, and its block's up to the last
//! barrier of all warps. Those three need no clocks. All other synchronisation passes [`Knowledge`]: a release leaves it
//! at an address, once for each scope that it reaches, and an acquire picks up that of the scopes that it reaches.
//! Asynchronous accesses are made by agents, of which nobody knows anything until a wait says so.
//!
//! It errs towards order. Lanes that release together publish for each other. A fence also completes a pattern that
//! another thread of the block began, if a barrier lies between them or it is an acquire.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::knowledge::{Actor, ByLane, Fact, Knowledge};
use crate::checks::site::Scope;
use crate::checks::touch::Touch;
use crate::checks::watch::{Moment, Seat, Start, renew};
use crate::machine::memory::AccessKind;
use crate::machine::{Asynchrony, BarrierUse, LANES, Launch, Mask, Queue, WarpId, first_lane, lanes_of, lanes_where};
use crate::numeric::tensor::mbarrier::Mbarrier;

/// The kinds of asynchronous work that are waited for separately.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Work {
    Queue(Queue),
    /// The reads of [`Queue::Bulk`], which end before its writes.
    BulkReads,
    /// All that one instruction does for the mbarrier at this address.
    Barrier(u64),
}

type ByScope = [Knowledge; 3];
const SCOPES: [Scope; 3] = [Scope::Block, Scope::Cluster, Scope::Device];

#[derive(Default)]
struct Warp {
    /// When all its lanes last met.
    synced: u64,
    /// What its lanes have learnt since the block last met.
    learnt: ByLane,
    /// What it knew at its last fence of each scope or wider.
    fenced: ByScope,
    /// For each queue, when lanes closed the groups that they have not waited for.
    commits: [VecDeque<(Mask, u64)>; 3],
    /// When it issued each `wgmma`.
    products: Vec<u64>,
    /// The lanes that have waited at the cluster's barrier an odd number of times.
    cluster_parity: Mask,
}

#[derive(Default)]
struct NamedBarrier {
    /// The seats of the warps that wait, and what those that did not wait have brought.
    waiters: Vec<(usize, u32)>,
    brought: Knowledge,
    is_for_all: bool,
}

#[derive(Default)]
struct Block {
    /// When all its warps last met, and all else that they knew by then.
    synced: u64,
    known: Knowledge,
    barriers: [NamedBarrier; 16],
    fenced: ByScope,
    /// What its relaxed reads have seen, which a fence of each scope would acquire.
    seen: ByScope,
    released: FxHashMap<u64, Knowledge>,
}

#[derive(Default)]
struct Phases {
    current: Knowledge,
    ended: Knowledge,
    is_odd: bool,
}

#[derive(Default)]
struct Cluster {
    /// By the parity of the barrier's phase.
    arrived: [Knowledge; 2],
    released: FxHashMap<u64, Knowledge>,
    mbarriers: FxHashMap<u64, Phases>,
}

pub struct Order {
    warps: Vec<Warp>,
    blocks: Vec<Block>,
    clusters: Vec<Cluster>,
    released: FxHashMap<u64, Knowledge>,
    /// The scopes at which anything in the program could pick up a release.
    scopes: Vec<Scope>,
    is_clustered: bool,
    numbers: FxHashMap<(WarpId, Work), u32>,
    /// Whose work each agent is.
    pub agents: Vec<(WarpId, Work)>,
}

/// What one warp knows.
pub struct View<'v> {
    block: u32,
    warp: u32,
    own: &'v Warp,
    shared: &'v Block,
}

impl View<'_> {
    /// All that the block did before this is known to all of it.
    pub fn block_synced(&self) -> u64 {
        self.shared.synced
    }

    /// Whether what `other_lane` of `actor` did at `time` happens before what `lane` does now.
    #[inline]
    pub fn follows(&self, lane: usize, actor: Actor, other_lane: usize, time: u64) -> bool {
        if let Actor::Warp { block, warp } = actor
            && block == self.block
            && (time < self.shared.synced || warp == self.warp && (lane == other_lane || time < self.own.synced))
        {
            return true;
        }
        self.own.learnt.of(1 << lane).chain([&self.shared.known]).any(|known| known.covers(actor, other_lane, time))
    }

    /// The same for an access that goes past the caches, and so needs no fence after seeing a flag.
    pub fn has_seen(&self, actor: Actor, lane: usize, time: u64) -> bool {
        self.shared.seen.iter().any(|seen| seen.covers(actor, lane, time))
    }
}

fn actor(id: WarpId) -> Actor {
    Actor::Warp { block: id.block as u32, warp: id.warp }
}

impl Order {
    pub fn new(launch: &Launch, narrowest: Scope) -> Self {
        let is_clustered = launch.cluster.volume() > 1;
        let narrowest = if narrowest == Scope::Cluster && !is_clustered { Scope::Block } else { narrowest };
        let is_needed = |&scope: &Scope| scope >= narrowest && (scope != Scope::Cluster || is_clustered);
        let (warps, blocks, clusters, released, numbers, agents) = Default::default();
        let scopes = SCOPES.into_iter().filter(is_needed).collect();
        Self { warps, blocks, clusters, released, scopes, is_clustered, numbers, agents }
    }

    pub fn start(&mut self, start: &Start, is_plain: bool) {
        // Most kernels use barriers alone, and many have short blocks.
        if is_plain {
            renew(&mut self.warps, &start.warps, |warp| warp.learnt.clear());
            renew(&mut self.blocks, &start.blocks, |block| block.known = Knowledge::default());
        } else {
            renew(&mut self.warps, &start.warps, |warp| *warp = Warp::default());
            renew(&mut self.blocks, &start.blocks, |block| *block = Block::default());
            renew(&mut self.clusters, &(start.cluster..start.cluster + 1), |cluster| *cluster = Cluster::default());
        }
    }

    #[inline]
    pub fn view(&self, seat: &Seat, id: WarpId) -> View<'_> {
        View { block: id.block as u32, warp: id.warp, own: &self.warps[seat.warp], shared: &self.blocks[seat.block] }
    }

    pub fn agent(&mut self, warp: WarpId, work: Work) -> Actor {
        Actor::Agent(*self.numbers.entry((warp, work)).or_insert_with(|| {
            self.agents.push((warp, work));
            self.agents.len() as u32 - 1
        }))
    }

    /// All that these lanes of the warp in a seat know, and have done before `time`.
    fn snapshot(&self, seat: &Seat, id: WarpId, lanes: Mask, time: u64) -> Knowledge {
        let (warp, block) = (&self.warps[seat.warp], &self.blocks[seat.block]);
        let mut known = block.known.clone();
        warp.learnt.of(lanes).for_each(|learnt| known.join(learnt));
        let own = [Fact::of(actor(id), lanes, time), Fact::of(actor(id), Mask::MAX, warp.synced)];
        known.learn([Fact::of_block(id.block as u32, block.synced)].into_iter().chain(own));
        known
    }

    /// All that the step's active lanes know, with the step itself.
    fn present(&self, at: &Moment) -> Knowledge {
        self.snapshot(at.seat, at.step.warp.id, at.step.active, at.step.clock + 1)
    }

    /// All that any warp of the step's block knows.
    pub fn of_whole_block(&self, at: &Moment) -> Knowledge {
        let (first, mut known) =
            (at.seat.warp - at.step.warp.id.warp as usize, self.blocks[at.seat.block].known.clone());
        let warps = &self.warps[first..][..at.launch().warps_per_block() as usize];
        warps.iter().flat_map(|warp| warp.learnt.of(Mask::MAX)).for_each(|learnt| known.join(learnt));
        known
    }

    /// Some lanes of a warp meet, which orders all that they did before `time`.
    pub fn meet(&mut self, at: &Moment, lanes: Mask, time: u64) {
        let (warp, mut known) = (&mut self.warps[at.seat.warp], Knowledge::default());
        warp.learnt.of(lanes).for_each(|learnt| known.join(learnt));
        if at.warps[at.seat.warp].live & !lanes == 0 {
            warp.synced = time;
        } else {
            known.learn([Fact::of(actor(at.step.warp.id), lanes, time)]);
        }
        if !known.is_empty() {
            warp.learnt.set(lanes, known);
        }
    }

    pub fn arrive(&mut self, at: &Moment, barrier: usize, threads: Option<u32>, waits: bool) {
        let (id, seat) = (at.step.warp.id, at.seat);
        let brought = (!waits).then(|| self.snapshot(seat, id, Mask::MAX, at.step.clock + 1));
        let block = &mut self.blocks[seat.block];
        block.fenced.iter_mut().zip(&self.warps[seat.warp].fenced).for_each(|(all, own)| all.join(own));
        let barrier = &mut block.barriers[barrier];
        barrier.is_for_all = threads.is_none_or(|threads| threads >= at.launch().warps_per_block() * LANES as u32);
        match brought {
            Some(brought) => barrier.brought.join(&brought),
            None => barrier.waiters.push((seat.warp, id.warp)),
        }
    }

    /// Returns whether the whole block has met.
    pub fn open(&mut self, at: &Moment, barrier: usize) -> bool {
        let (id, seat, time) = (at.step.warp.id, at.seat, at.step.clock + 1);
        let own = &mut self.blocks[seat.block].barriers[barrier];
        let (mut waiters, mut brought) = (std::mem::take(&mut own.waiters), std::mem::take(&mut own.brought));
        let is_whole = own.is_for_all && brought.is_empty();
        if is_whole {
            let first = seat.warp - id.warp as usize;
            let known = self.of_whole_block(at);
            self.warps[first..][..at.launch().warps_per_block() as usize]
                .iter_mut()
                .for_each(|warp| warp.learnt.clear());
            (self.blocks[seat.block].synced, self.blocks[seat.block].known) = (time, known);
        } else {
            for &(own, warp) in &waiters {
                brought.join(&self.snapshot(&Seat { warp: own, ..*seat }, WarpId { warp, ..id }, Mask::MAX, time));
            }
            waiters.iter().for_each(|&(own, _)| self.warps[own].learnt.set(Mask::MAX, brought.clone()));
        }
        waiters.clear();
        self.blocks[seat.block].barriers[barrier].waiters = waiters;
        is_whole
    }

    pub fn fence(&mut self, at: &Moment) {
        let scopes = ..=at.site.scope.unwrap_or(Scope::Device) as usize;
        for seen in self.blocks[at.seat.block].seen[scopes].iter().filter(|_| at.site.acquires) {
            self.warps[at.seat.warp].learnt.join(at.step.active, seen);
        }
        if at.site.releases {
            let present = self.present(at);
            self.warps[at.seat.warp].fenced[scopes].iter_mut().for_each(|fenced| fenced.join(&present));
        }
    }

    /// What a relaxed write publishes at a scope.
    fn fenced(&self, seat: &Seat, scope: Scope) -> Knowledge {
        let mut fenced = self.blocks[seat.block].fenced[scope as usize].clone();
        fenced.join(&self.warps[seat.warp].fenced[scope as usize]);
        fenced
    }

    /// The part that a strong access plays in release and acquire patterns.
    pub fn synchronise(&mut self, at: &Moment, touch: &Touch, widest: Scope, is_shared: bool) {
        let (seat, writes) = (at.seat, touch.kind != AccessKind::Read);
        let present = (writes && at.site.releases).then(|| self.present(at));
        for index in 0..self.scopes.partition_point(|&scope| scope <= widest) {
            let scope = self.scopes[index];
            let published =
                if writes { present.clone().unwrap_or_else(|| self.fenced(seat, scope)) } else { Knowledge::default() };
            let Block { released: in_block, seen, .. } = &mut self.blocks[seat.block];
            // Shared addresses are used again by each cluster.
            let released = match scope {
                Scope::Block => in_block,
                Scope::Device if !is_shared => &mut self.released,
                Scope::Device if self.scopes.len() > 1 && (self.is_clustered || index > 0) => continue,
                _ => &mut self.clusters[seat.cluster].released,
            };
            let mut last = (Knowledge::default(), published.clone());
            for lane in lanes_of(touch.lanes).filter(|_| !published.is_empty()) {
                // Neighbouring addresses have mostly seen the same releases, and so go on sharing one list.
                let known = released.entry(touch.addresses[lane]).or_default();
                if !known.is(&last.0) && !known.is(&last.1) {
                    last = (known.clone(), known.clone());
                    last.1.join(&published);
                }
                known.clone_from(&last.1);
            }
            let mut left = if touch.kind == AccessKind::Write || at.site.opcode() == "red" { 0 } else { touch.lanes };
            let mut found = [None; LANES];
            lanes_of(left).for_each(|lane| found[lane] = released.get(&touch.addresses[lane]));
            while left != 0 {
                let Some(known) = found[first_lane(left)] else {
                    left &= left - 1;
                    continue;
                };
                let is_same = |&lane: &usize| found[lane].is_some_and(|own| own.is(known));
                let lanes = lanes_of(left).filter(is_same).fold(0, |lanes, lane| lanes | 1 << lane);
                if at.site.acquires {
                    self.warps[seat.warp].learnt.join(lanes, known);
                } else {
                    seen[scope as usize].join(known);
                }
                left &= !lanes;
            }
        }
    }

    pub fn arrive_at_cluster(&mut self, at: &Moment) {
        let brought = if at.site.has("relaxed") { self.fenced(at.seat, Scope::Cluster) } else { self.present(at) };
        let parity = self.warps[at.seat.warp].cluster_parity >> first_lane(at.step.active) & 1;
        self.clusters[at.seat.cluster].arrived[parity as usize].join(&brought);
    }

    pub fn wait_for_cluster(&mut self, at: &Moment) {
        let (warp, lanes) = (&mut self.warps[at.seat.warp], at.step.active);
        let parity = warp.cluster_parity >> first_lane(lanes) & 1;
        warp.learnt.join(lanes, &self.clusters[at.seat.cluster].arrived[parity as usize]);
        warp.cluster_parity ^= lanes;
    }

    /// The part that an instruction plays in the queues of asynchronous work.
    pub fn queue(&mut self, at: &Moment, asynchrony: Asynchrony) {
        let (warp, step) = (&mut self.warps[at.seat.warp], at.step);
        match asynchrony {
            Asynchrony::Issue(Queue::Products) => warp.products.push(step.clock),
            Asynchrony::Commit(queue) => warp.commits[queue as usize].push_back((step.active, step.clock)),
            Asynchrony::WaitForAllCopies => {
                warp.commits[Queue::Copies as usize].push_back((step.active, step.clock));
                self.wait(at, Queue::Copies, 0, false);
            }
            Asynchrony::Wait { queue, pending, reads_only } => self.wait(at, queue, pending, reads_only),
            _ => {}
        }
    }

    fn wait(&mut self, at: &Moment, queue: Queue, pending: u32, reads_only: bool) {
        let (commits, id) = (&mut self.warps[at.seat.warp].commits[queue as usize], at.step.warp.id);
        let (mut newer, mut left, mut ended) = ([0; LANES], at.step.active, Vec::new());
        for (lanes, time) in commits.iter_mut().rev() {
            let done = *lanes & left & lanes_where(|lane| newer[lane] >= pending);
            lanes_of(*lanes).for_each(|lane| newer[lane] += 1);
            // The last group that has ended is kept for a later wait, since its writes may not have.
            *lanes &= !(at.step.active & !left) & if reads_only { Mask::MAX } else { !done };
            left &= !done;
            ended.extend((done != 0).then_some((done, *time)));
        }
        commits.retain(|&(lanes, _)| lanes != 0);
        if queue == Queue::Copies {
            // A lane learns only of its own copies.
            let each_lane = |(lanes, time)| lanes_of(lanes).map(move |lane| (1 << lane, time));
            ended = ended.into_iter().flat_map(each_lane).collect();
        }
        for (lanes, time) in ended {
            let mut facts = Vec::new();
            if queue == Queue::Products {
                // The warps of a group multiply together, so what has ended for one has ended for all.
                let count = self.warps[at.seat.warp].products.partition_point(|&issued| issued < time);
                for warp in (id.warp & !3..=id.warp | 3).filter(|&warp| warp < at.launch().warps_per_block()) {
                    let issued = &self.warps[at.seat.warp - id.warp as usize + warp as usize].products;
                    let time = issued.iter().take(count).next_back().map_or(0, |last| last + 1);
                    facts.push(Fact::of(self.agent(WarpId { warp, ..id }, Work::Queue(queue)), Mask::MAX, time));
                }
            } else {
                let works = [(Work::Queue(queue), !reads_only), (Work::BulkReads, queue == Queue::Bulk)];
                let works = works.into_iter().filter(|&(_, has_ended)| has_ended);
                facts.extend(works.map(|(work, _)| Fact::of(self.agent(id, work), lanes, time)));
            }
            let mut known = Knowledge::default();
            known.learn(facts);
            self.warps[at.seat.warp].learnt.join(lanes, &known);
        }
    }

    /// The lanes of a step use the mbarrier at `address`: as `usage` says, or else to end their copy with its phase.
    pub fn use_mbarrier(&mut self, at: &Moment, address: u64, lanes: Mask, usage: Option<BarrierUse>) {
        let (step, seat, mut bits) = (at.step, at.seat, [0; 8]);
        step.warp.peek(0, address, &mut bits);
        let barrier = Mbarrier::from_bits(u64::from_le_bytes(bits));
        let own = |order: &Self| order.snapshot(seat, step.warp.id, lanes, step.clock + 1);
        let with_work = |order: &mut Self, work| {
            let mut known = own(order);
            known.learn([Fact::of(order.agent(step.warp.id, work), lanes, step.clock + 1)]);
            known
        };
        let brought = match usage {
            None => with_work(self, Work::Barrier(address)),
            Some(BarrierUse::ArriveAfterCopies) => with_work(self, Work::Queue(Queue::Copies)),
            Some(BarrierUse::Arrive { releases: true }) => own(self),
            Some(BarrierUse::Arrive { releases: false }) => self.fenced(seat, Scope::Block),
            _ => Knowledge::default(),
        };
        let phases = self.clusters[seat.cluster].mbarriers.entry(address).or_default();
        phases.current.join(&brought);
        // One instruction's lanes can end two phases, which leaves the parity as it was.
        let is_fresh = barrier.pending == barrier.expected && barrier.bytes == 0;
        match usage {
            Some(BarrierUse::Initialise) => *phases = Phases::default(),
            Some(BarrierUse::Test { passed, acquires }) => match lanes & at.registers().read(passed) {
                0 => {}
                lanes if acquires => self.warps[seat.warp].learnt.join(lanes, &phases.ended),
                _ => self.blocks[seat.block].seen[0].join(&phases.ended),
            },
            _ if phases.is_odd != barrier.odd || is_fresh && matches!(usage, Some(BarrierUse::Arrive { .. })) => {
                (phases.ended, phases.is_odd) = (phases.current.clone(), barrier.odd)
            }
            _ => {}
        }
    }
}
