//! Data races in shared and global memory, and asynchronous copies and products that are not waited for.
//!
//! Two accesses race if they overlap, one writes, they are not both strong in scopes that hold each other, and neither
//! happens before the other. So a race is found whether or not this schedule gave the right answer. The method is that
//! of FastTrack (Flanagan and Freund, 2009), with epochs for whole warps and blocks as in BARRACUDA (Eizenberg et al.,
//! 2017): [`happens_before`] keeps the [`vector_clock`]s, [`shadow`] and [`archive`] the earlier accesses to each word,
//! and [`detector`] compares them.
//!
//! Most accesses are spared the work for each lane. Regions that the launch never writes are left out, [`lines`] keeps
//! a warp's access to consecutive elements as one record, [`shared`] puts off reads until something could race with
//! them, and [`in_flight`] keeps the tiles of a pipeline whole. Races that cannot go wrong on a GPU are notes, as
//! [`harmless`] and [`racing_reads`] say.
//!
//! A race that needs another order of locks, tickets or flags shows only in a run with such an order.

mod archive;
mod classes;
mod detector;
mod happens_before;
mod harmless;
mod in_flight;
mod lines;
mod messages;
mod numbering;
mod racing_reads;
mod shadow;
mod shared;
mod tensor_memory;
mod tickets;
mod vector_clock;

use std::ops::Range;
use std::rc::Rc;

use archive::{Archive, WordId};
use classes::AccessClass;
use detector::{Detector, History, Race};
use happens_before::{HappensBefore, Work};
use harmless::HarmlessRaces;
use in_flight::Accessor;
use lines::GlobalShadow;
use messages::Harm;
use numbering::Numbering;
pub use racing_reads::{Follower, RacingReads};
use racing_reads::{Word, Writer};
use shadow::{Record, RecordPool};
use shared::{Deferred, DeferredShape, Guest, SharedShadow, Zones, zones_of};
use tensor_memory::TensorRaces;
use tickets::ControlDependence;
use vector_clock::{Actor, Restriction};

use super::Setup;
use crate::checks::calling_context::{CallingContext, CallingContexts};
use crate::checks::code::{Category, is_discard};
use crate::checks::observer::{
    Area, BatchReads, Checker, ClusterStart, Extent, MemoryAccess, Observation, Subscription, reset_slots,
};
use crate::checks::report::Findings;
use crate::ir::{
    AccessKind, AddressSpace, Asynchrony, Barrier, BlockBarrierOp, Collective, Instruction, Operation, Pc, Queue,
    ThreadScope,
};
use crate::machine::memory::RegionId;
use crate::machine::{Event, Launch, Mask, first_lane, lanes_of, lanes_where};

/// The least memory for the older records of words, and again for the archive.
const LEAST_HISTORY_BYTES: usize = 120 << 20;
/// Each byte of the regions that a launch uses allows each of the two this many more.
const HISTORY_PER_BYTE: usize = 2;
/// See [`Setup::keeps_all_values`].
const LARGE_REGION: u64 = 16 << 20;

/// An access of a bulk copy, which is held back until the copy names the mbarrier that ends it.
struct PendingAccess {
    kind: AccessKind,
    area: Area,
    base: u64,
    bytes: Range<usize>,
}

pub struct Races<'r> {
    launch: &'r Launch,
    /// See [`Setup`].
    written: Option<&'r [RegionId]>,
    keeps_all_values: bool,
    needs_all_values: bool,
    /// The ids of the regions, by their indices.
    regions: Vec<RegionId>,
    numbering: Numbering,
    /// By calling context.
    classes: Vec<AccessClass>,
    order: HappensBefore,
    harmless: HarmlessRaces,
    racing_reads: &'r mut RacingReads,
    /// By region; `None` for one that is only read.
    global: Vec<Option<GlobalShadow>>,
    /// By block slot.
    shared: Vec<SharedShadow>,
    tensor: Option<TensorRaces>,
    history: History,
    pending: Vec<PendingAccess>,
    zone_shift: u32,
    is_clustered: bool,
    has_releases: bool,
    /// Whether the program synchronises only by barriers of warps and blocks.
    has_only_barriers: bool,
    /// Why some accesses were not checked.
    gap: Option<String>,
}

/// Whether it is a barrier that may leave out some threads of its warp or block.
fn is_partial_barrier(instruction: &Instruction) -> bool {
    match instruction.operation {
        Operation::Barrier(Barrier::Block { op, .. }) => {
            op == BlockBarrierOp::Arrive || instruction.source(1).is_some()
        }
        Operation::Barrier(Barrier::Warp) => {
            instruction.members().and_then(|mask| mask.constant()).is_none_or(|mask| mask as Mask != Mask::MAX)
        }
        _ => false,
    }
}

impl<'r> Races<'r> {
    /// An error says why the launch cannot be checked.
    pub fn new(setup: &Setup<'r>, racing_reads: &'r mut RacingReads) -> Result<Self, String> {
        let Setup { launch, code, written, order, keeps_all_values, .. } = *setup;
        let numbering = Numbering::new(launch).ok_or("it has more than 2^31 threads")?;
        if code.ir.instructions.len() > CallingContexts::MOST {
            return Err(format!("it has more than {} instructions", CallingContexts::MOST));
        }
        // The machine makes no write for a `discard`, so the pre-pass has not seen where it goes.
        let written = written.filter(|_| !code.any(is_discard));
        let synchronous = code.ir.instructions.iter().filter(|instruction| instruction.effects.asynchrony.is_none());
        let orders = synchronous.filter_map(|instruction| instruction.effects.order);
        let has_releases = orders.clone().any(|order| order.releases());
        let narrowest_scope = orders.map(|order| order.scope).min().unwrap_or(ThreadScope::Device);
        let has_only_barriers = !has_releases
            && !code.any(|it| {
                matches!(Category::of(it), Category::Asynchronous | Category::Fence | Category::ClusterArrive)
            });
        let needs_archive = !has_only_barriers || code.any(is_partial_barrier);
        Ok(Self {
            launch,
            written,
            keeps_all_values,
            needs_all_values: false,
            regions: Vec::new(),
            numbering,
            classes: classes::classify(code),
            order: HappensBefore::new(launch, narrowest_scope),
            harmless: HarmlessRaces::default(),
            racing_reads,
            global: Vec::new(),
            shared: Vec::new(),
            tensor: TensorRaces::new(code),
            history: History {
                pool: RecordPool::new(LEAST_HISTORY_BYTES),
                archive: needs_archive.then(|| Archive::new(LEAST_HISTORY_BYTES)),
                dependence: ControlDependence::default(),
                races: Vec::new(),
                has_undecided_pair: false,
                list: Vec::new(),
                reverses_lanes: order.reverses_lanes(),
            },
            pending: Vec::new(),
            zone_shift: launch.shared_end().div_ceil(Zones::BITS).next_power_of_two().ilog2(),
            is_clustered: launch.cluster.volume() > 1,
            has_releases,
            has_only_barriers,
            gap: None,
        })
    }

    /// Takes in an access that `actor` makes: the step's warp, or one of its agents.
    #[inline]
    fn access_by(&mut self, at: &mut Observation, access: &MemoryAccess, actor: Actor) {
        let step = at.step;
        while self.classes.len() <= step.context.0 as usize {
            let pc = at.contexts().pc(CallingContext(self.classes.len() as u32));
            self.classes.push(self.classes[pc as usize]);
        }
        let kind = match access.kind {
            AccessKind::Read => AccessKind::Read,
            _ if self.classes[step.pc as usize].is_atomic => AccessKind::Atomic,
            _ => AccessKind::Write,
        };
        let record = Record::new(step.clock, step.context, kind, self.numbering.number(actor));
        if let Area::Shared(rank) = access.area {
            let zones = zones_of(access.start..access.end, self.zone_shift);
            let outlasts_barriers = self.is_clustered || Numbering::is_agent(record);
            let block = at.slot.block_of_rank(rank);
            if outlasts_barriers {
                self.note_guest(at, access, rank, record);
            }
            let meets_agents = Numbering::is_agent(record) || !self.shared[block].in_flight.is_empty();
            if meets_agents && self.meet_in_flight(at, access, block, record) {
                return;
            }
            let shadow = &mut self.shared[block];
            let is_deferred = !outlasts_barriers && shadow.can_defer(kind, zones);
            shadow.note_use(kind, zones, outlasts_barriers);
            if is_deferred {
                let shape = DeferredShape::Single(access.size);
                return shadow.defer(Deferred { record, zones, lanes: access.lanes, addresses: *access.lows, shape });
            }
        }
        self.check(at, access, record);
    }

    /// See [`SharedShadow::meet_in_flight`].
    #[inline(never)]
    fn meet_in_flight(&mut self, at: &Observation, access: &MemoryAccess, block: usize, record: Record) -> bool {
        let contents = if record.is_write() { self.contents(at, access) } else { &[] };
        let zone_shift = self.zone_shift;
        let (mut detector, _, shared) = self.detector(at, access);
        shared[block].meet_in_flight(&mut detector, access, record, contents, zone_shift)
    }

    /// The detector for the area of an access, and the shadows that it works on.
    #[inline(always)]
    fn detector<'d, 'o>(
        &'d mut self,
        at: &'d Observation<'o>,
        access: &MemoryAccess,
    ) -> (Detector<'d, 'o>, &'d mut [Option<GlobalShadow>], &'d mut [SharedShadow]) {
        let order = self.order.of_warp(at.slot, at.step.warp.id);
        let (first_word, expiry) = if let Area::Shared(rank) = access.area {
            let block = at.slot.block_of_rank(rank);
            let started = self.shared[block].started;
            // A barrier ends a warp's accesses, unless other blocks can reach the memory. It never ends an agent's.
            let synced = if self.is_clustered { 0 } else { order.block_synced() };
            (WordId::shared(block), [synced.max(started), started])
        } else {
            (WordId::global(access.base), [0; 2])
        };
        let detector = Detector {
            at,
            numbering: self.numbering,
            classes: &self.classes,
            agents: &self.order.agents,
            order,
            first_word,
            is_shared: matches!(access.area, Area::Shared(_)),
            expiry,
            history: &mut self.history,
            known_write: None,
        };
        (detector, &mut self.global, &mut self.shared)
    }

    #[inline(never)]
    fn check(&mut self, at: &mut Observation, access: &MemoryAccess, record: Record) {
        let contents = if record.is_write() { self.contents(at, access) } else { &[] };
        if let Area::Global(region) = access.area {
            let Some(shadow) = &mut self.global[region] else { return };
            let effects = &at.instruction.effects;
            let is_ordinary = effects.order.is_none() && effects.asynchrony.is_none();
            if is_ordinary && shadow.try_enter(access, record, contents).is_some() {
                return;
            }
            for offset in lanes_of(access.lanes).map(|lane| access.offset(lane)) {
                shadow.expand(offset..offset + access.size, &mut self.history.pool);
            }
        }
        let zone_shift = self.zone_shift;
        let (mut detector, global, shared) = self.detector(at, access);
        let heads = match access.area {
            Area::Global(region) => global[region].as_mut().map(|shadow| shadow.words.heads()),
            Area::Shared(rank) => {
                let zones = zones_of(access.start..access.end, zone_shift);
                shared[at.slot.block_of_rank(rank)].flush(&mut detector, zones, access.base)
            }
            Area::Local | Area::Tensor(_) => None,
        };
        let Some(heads) = heads else { return };
        detector.check(heads, record, access, contents);
        for index in 0..self.history.races.len() {
            self.report(at, access, self.history.races[index]);
        }
        self.history.races.clear();
    }

    fn report(&mut self, at: &mut Observation, access: &MemoryAccess, race: Race) {
        let Race { earlier, later, .. } = race;
        if let Area::Global(region) = access.area {
            self.needs_all_values |= self.global[region].as_ref().is_some_and(|shadow| shadow.has_lost_values);
        }
        // A GPU merges the stores of one instruction, so nothing can be learnt from such a race.
        if race.is_same_value && earlier.is_same_step(later) {
            return;
        }
        let other = self.numbering.owner(&self.order.agents, earlier);
        let classes = [earlier, later].map(|record| self.classes[record.context().0 as usize]);
        // Every `tl.sum` would have such a note.
        if race.is_same_value && classes[1].stores_copies && earlier.context() == later.context() {
            return;
        }
        let is_followable = |record: Record, class: AccessClass| !record.modifies() && class.is_followable;
        let harm = match self.harmless.reason(at, &race, other, classes) {
            Some(reason) => Harm::None(reason),
            None if is_followable(earlier, classes[0]) || is_followable(later, classes[1]) => Harm::IfUsed,
            None => Harm::Certain,
        };
        if harm == Harm::IfUsed {
            self.note_racing_read(at, access, &race);
        }
        messages::report_race(at, &race, access.base, other, classes, harm);
    }

    fn note_racing_read(&mut self, at: &Observation, access: &MemoryAccess, &Race { earlier, later, word, .. }: &Race) {
        let (warp, time) = (at.step.warp.id, at.step.clock);
        let word = Word::at(at, access.area, access.base + 4 * word as u64);
        if !later.modifies() {
            let (order, actor) = (self.order.of_warp(at.slot, warp), self.numbering.actor(earlier));
            let lanes =
                lanes_where(|lane| order.unordered_pair(1 << lane, actor, earlier.lanes(), earlier.time()).is_some());
            return self.racing_reads.add_late_read(word, time, lanes, earlier.bytes());
        }
        let writer = match &self.racing_reads.last_writer {
            Some(writer) if writer.time == time && self.order.lanes_have_one_clock(at) => writer.clone(),
            _ => {
                let clock = self.order.acquired_by_lane(at, later.lane());
                Rc::new(Writer { warp, time, clock, convergences: self.harmless.convergences(at) })
            }
        };
        self.racing_reads.last_writer = Some(writer.clone());
        self.racing_reads.add_late_write(word, writer, later);
    }

    /// What memory holds from the start of an access on.
    #[inline]
    fn contents<'o>(&self, at: &Observation<'o>, access: &MemoryAccess) -> &'o [u8] {
        let view = at.step.warp;
        let contents = match access.area {
            Area::Global(region) => {
                view.memory.region(self.regions[region]).bytes().ok().map(|all| &all[access.start..])
            }
            _ => view.shared.bytes_from((access.base + access.start as u64 - self.launch.program.layout.shared) as u32),
        };
        contents.unwrap_or_default()
    }

    /// Shared memory ends with its block, which must therefore be ordered after all others who use it.
    fn note_guest(&mut self, at: &mut Observation, access: &MemoryAccess, rank: u32, record: Record) {
        let asynchrony = at.instruction.effects.asynchrony;
        let is_bulk_store = asynchrony == Some(Asynchrony::Issue(Queue::Bulk));
        let is_from_another_block = rank != at.slot.rank && asynchrony.is_none();
        if is_bulk_store || is_from_another_block {
            let lane = first_lane(access.lanes);
            let guest = Guest { record: record.in_lane(lane), address: access.addresses[lane] };
            let shadow = &mut self.shared[at.slot.block_of_rank(rank)];
            if shadow.has_exited {
                return messages::report_access_after_exit(at, guest);
            }
            shadow.guests.retain(|old| (old.record.actor_number(), old.record.lane()) != (record.actor_number(), lane));
            shadow.guests.push(guest);
        }
    }

    fn exit_block(&mut self, at: &mut Observation) {
        let shadow = &mut self.shared[at.slot.block];
        shadow.has_exited = true;
        if shadow.guests.is_empty() {
            return;
        }
        let clock = self.order.acquired_by_block(at);
        for guest @ Guest { record, .. } in shadow.guests.drain(..) {
            let actor = self.numbering.actor(record);
            let ordered = clock.covered_lanes(actor, record.time())
                | clock.restricted_lanes(Restriction::SharedMemory, actor, record.time())
                | clock.restricted_lanes(Restriction::NarrowScope, actor, record.time());
            if record.lanes() & !ordered == 0 {
                continue;
            }
            if clock.is_unsure_of(record.time()) {
                self.history.has_undecided_pair = true;
            } else {
                messages::report_early_exit(at, guest, self.numbering.owner(&self.order.agents, record));
            }
        }
    }

    fn asynchronous_access(&mut self, at: &mut Observation, access: &MemoryAccess, asynchrony: Asynchrony) {
        let id = at.step.warp.id;
        match asynchrony {
            Asynchrony::Issue(queue) => {
                let is_bulk_read = queue == Queue::Bulk && access.kind == AccessKind::Read;
                let agent = self.order.agent(id, if is_bulk_read { Work::BulkReads } else { Work::Queue(queue) });
                self.access_by(at, access, agent);
            }
            Asynchrony::Mbarrier(op) => {
                // This comes first, since a wait must follow the initialisation without the help of what it waits for.
                self.access_by(at, access, id.into());
                let Some(order) = at.instruction.effects.order else { return };
                let mut left = access.lanes;
                while left != 0 {
                    let address = access.addresses[first_lane(left)];
                    let lanes = left & lanes_where(|lane| access.addresses[lane] == address);
                    self.order.use_mbarrier(at, address, lanes, op, order);
                    left &= !lanes;
                }
            }
            Asynchrony::IssueOnBarrier => {
                if access.is_at_mbarrier() && self.pending.iter().any(|pending| pending.kind != AccessKind::Read) {
                    self.complete_copy(at, access);
                } else {
                    let MemoryAccess { kind, area, base, start, end, .. } = *access;
                    match self.pending.last_mut() {
                        // A tensor copy comes row by row.
                        Some(last) if (last.kind, last.area, last.bytes.end) == (kind, area, start) => {
                            last.bytes.end = end
                        }
                        _ => self.pending.push(PendingAccess { kind, area, base, bytes: start..end }),
                    }
                }
            }
            Asynchrony::Group(_) => {}
        }
    }

    /// Takes in a copy's pending accesses, now that it has counted their bytes on an mbarrier.
    fn complete_copy(&mut self, at: &mut Observation, count: &MemoryAccess) {
        let mbarrier = count.addresses[first_lane(count.lanes)];
        let agent = self.order.agent(at.step.warp.id, Work::Mbarrier(mbarrier));
        for PendingAccess { kind, area, base, bytes } in std::mem::take(&mut self.pending) {
            let access = MemoryAccess { kind, area, base, ..*count };
            access.with_bytes(count.lanes, bytes, |access| self.access_by(at, access, agent));
        }
        self.order.complete_copy(at, mbarrier, count.lanes);
    }

    fn warp_barrier(&mut self, at: &Observation) {
        let mut left = at.step.active;
        while left != 0 {
            let lane = first_lane(left);
            let members = at.step.value(at.instruction.members(), lane) as Mask & at.step.partners;
            self.order.sync_lanes(at, members, at.step.clock + 1);
            left &= !members & !(1 << lane);
        }
    }
}

impl Checker for Races<'_> {
    fn subscribe(&self, pc: Pc, instruction: &Instruction) -> Subscription {
        use Category::*;
        let category = Category::of(instruction);
        let is_local = instruction.addresses.first().is_some_and(|address| address.space == AddressSpace::Local);
        Subscription {
            before: category == MatrixTransfer || instruction.effects.collective == Some(Collective::Warpgroup),
            accesses: category.accesses_memory() && !is_local,
            after: match category {
                _ if self.tensor.as_ref().is_some_and(|tensor| tensor.follows(pc, instruction)) => true,
                MatrixTransfer | Asynchronous | OtherAccess | Fence => true,
                ClusterArrive | ClusterWait | WarpBarrier | WarpCollective => true,
                Load | Store | Atomic | Param | BlockBarrier | Other => false,
            },
        }
    }

    fn start(&mut self, start: &ClusterStart) {
        self.order.start(start, self.has_only_barriers);
        self.harmless.start(start);
        self.tensor.iter_mut().for_each(|tensor| tensor.start(start));
        reset_slots(&mut self.shared, &start.blocks, |shadow| {
            if let Err(error) = shadow.reset(self.launch.shared_end() as usize, start.clock) {
                self.gap = Some(error.to_string());
            }
        });
    }

    fn add_region(&mut self, Extent { id, size, .. }: Extent) {
        let is_written = self.written.is_none_or(|written| written.contains(&id));
        let keeps_values = self.keeps_all_values || size < LARGE_REGION;
        let shadow = is_written.then(|| GlobalShadow::new(size as usize, keeps_values)).transpose();
        self.global.push(shadow.inspect_err(|error| self.gap = Some(error.to_string())).unwrap_or(None));
        self.regions.push(id);
        let bytes = HISTORY_PER_BYTE * size as usize;
        self.history.pool.allow(bytes);
        self.history.archive.iter_mut().for_each(|archive| archive.allow(bytes));
    }

    /// The lanes of a matrix instruction meet before it.
    fn before(&mut self, at: &mut Observation) {
        self.order.sync_lanes(at, Mask::MAX, at.step.clock);
    }

    fn can_skip(&mut self, at: &Observation, reads: &BatchReads) -> bool {
        if let Area::Global(region) = reads.area {
            return self.global[region].is_none();
        }
        let shadow = &mut self.shared[at.slot.block];
        let zones = zones_of(reads.start..reads.end, self.zone_shift);
        if !shadow.can_defer(AccessKind::Read, zones) {
            return false;
        }
        let step = at.step;
        if !shadow.in_flight.is_empty() {
            let order = self.order.of_warp(at.slot, step.warp.id);
            let accessor = Accessor::new(at, &order, self.numbering, reads.area, step.active);
            if !shadow.in_flight.precedes(&accessor, false, &(reads.start..reads.end)) {
                return false;
            }
        }
        let record =
            Record::new(step.clock, step.context, AccessKind::Read, self.numbering.number(step.warp.id.into()));
        let shape = DeferredShape::Batch(reads.loads.clone());
        shadow.note_use(AccessKind::Read, zones, false);
        shadow.defer(Deferred { record, zones, lanes: step.active, addresses: *reads.bases, shape });
        true
    }

    fn access(&mut self, at: &mut Observation, access: &MemoryAccess) {
        let effects = &at.instruction.effects;
        match (access.area, effects.asynchrony) {
            (Area::Local, _) => {}
            (Area::Tensor(rank), _) => {
                self.tensor.iter_mut().for_each(|it| it.access(at, access, rank, &mut self.order))
            }
            (Area::Global(region), _) if self.global[region].is_none() => {}
            (_, Some(asynchrony)) => self.asynchronous_access(at, access, asynchrony),
            (area, None) => {
                if let Some(order) = effects.order {
                    if self.has_releases {
                        self.order.strong_access(at, access, order);
                    }
                    if let Area::Global(_) = area {
                        self.harmless.note_strong_global_access(at);
                    }
                }
                self.access_by(at, access, at.step.warp.id.into());
            }
        }
    }

    fn after(&mut self, at: &mut Observation) {
        self.tensor.iter_mut().for_each(|tensor| tensor.after(at, &mut self.order));
        let effects = &at.instruction.effects;
        match at.category() {
            Category::Asynchronous => {
                self.pending.clear();
                if !matches!(effects.asynchrony, Some(Asynchrony::Issue(_))) {
                    self.shared[at.slot.block].in_flight.close_tiles();
                }
                match effects.asynchrony {
                    Some(Asynchrony::Issue(Queue::Products)) => self.order.issue_product(at),
                    Some(Asynchrony::Group(operation)) => self.order.group_operation(at, operation),
                    Some(Asynchrony::Issue(_) | Asynchrony::IssueOnBarrier | Asynchrony::Mbarrier(_)) | None => {}
                }
            }
            Category::WarpCollective => self.harmless.note_convergence(at),
            Category::Fence => effects.order.into_iter().for_each(|order| self.order.fence(at, order)),
            Category::ClusterArrive => {
                if let Operation::Barrier(Barrier::ClusterArrive(semantics)) = at.instruction.operation {
                    self.order.arrive_at_cluster(at, semantics);
                }
            }
            Category::ClusterWait => self.order.wait_for_cluster(at),
            Category::WarpBarrier => self.warp_barrier(at),
            Category::MatrixTransfer | Category::OtherAccess => {
                if effects.collective == Some(Collective::Warp) {
                    self.order.sync_lanes(at, Mask::MAX, at.step.clock + 1);
                }
            }
            Category::Load | Category::Store | Category::Atomic | Category::Param => {}
            Category::BlockBarrier | Category::Other => {}
        }
    }

    fn wants_events(&self) -> bool {
        true
    }

    fn event(&mut self, at: &mut Observation, event: Event) {
        match event {
            Event::Arrive { barrier, threads, waits } => self.order.arrive_at_barrier(at, barrier, threads, waits),
            Event::Open { barrier } => {
                if self.order.open_barrier(at, barrier) {
                    let shadow = &mut self.shared[at.slot.block];
                    shadow.pass_barrier();
                    if !self.is_clustered && !shadow.in_flight.is_empty() {
                        shadow.in_flight.retire(&self.order.of_warp(at.slot, at.step.warp.id), self.numbering);
                    }
                }
            }
            Event::Exit { live } => {
                if at.step.clock > Record::LATEST_TIME {
                    self.gap = Some(format!("it runs for more than {} instructions", Record::LATEST_TIME));
                }
                let may_have_guests = !self.has_only_barriers || self.is_clustered;
                if live == 0 && may_have_guests && at.warps[at.block_warp_slots()].iter().all(|warp| warp.live == 0) {
                    self.exit_block(at);
                }
            }
        }
    }

    fn needs_whole_launch(&self) -> bool {
        !self.racing_reads.is_empty() || self.needs_all_values
    }

    fn needs_all_values(&self) -> bool {
        self.needs_all_values
    }

    fn finish(&mut self, launch: &Launch, findings: &mut Findings) {
        let why = if self.history.pool.has_dropped_records {
            Some("its earlier accesses did not all fit in memory".into())
        } else if self.history.has_undecided_pair {
            Some("it synchronises in more ways than could be followed".into())
        } else {
            self.gap.take()
        };
        if let Some(why) = why {
            findings.add_gap(launch.number, format!("races may be missed: {why}"));
        }
    }
}
