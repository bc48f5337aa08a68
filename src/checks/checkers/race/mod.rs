//! Data races in shared and global memory, and asynchronous copies and products that are not waited for.
//!
//! Two accesses race if they overlap, one writes, they are not both strong in scopes that hold each other, and neither
//! happens before the other. So a race is found whether or not this schedule gave the right answer. The method is that
//! of FastTrack (Flanagan and Freund, 2009), with epochs for whole warps and blocks as in BARRACUDA (Eizenberg et al.,
//! 2017): [`happens_before`] keeps the [`vector_clock`]s, [`shadow`] and [`archive`] the earlier accesses to each word,
//! and [`detector`] compares them. [`accesses`] and [`agents`] feed it, and [`triage`] grades what it finds.
//!
//! Most accesses are spared the work for each lane. Regions that the launch never writes are left out, [`lines`] keeps
//! a warp's access to consecutive elements as one record, [`shared`] puts off reads until something could race with
//! them, and [`in_flight`] keeps the tiles of a pipeline whole. Races that cannot go wrong on a GPU are notes, as
//! [`harmless`] and [`racing_reads`] say.
//!
//! A race that needs another order of locks, tickets or flags shows only in a run with such an order.

mod accesses;
mod agents;
mod archive;
mod classes;
mod detector;
mod follower;
mod guests;
mod happens_before;
mod harmless;
mod in_flight;
mod late_writes;
mod lines;
mod messages;
mod numbering;
mod racing_reads;
mod shadow;
mod shared;
mod tensor_memory;
mod tickets;
mod triage;
mod vector_clock;

use rustc_hash::FxHashSet;

use agents::PendingAccess;
use archive::Archive;
use classes::AccessClass;
use detector::History;
pub use follower::Follower;
use happens_before::HappensBefore;
use harmless::HarmlessRaces;
use in_flight::Accessor;
use lines::GlobalShadow;
use numbering::Numbering;
pub use racing_reads::RacingReads;
use shadow::{Record, RecordPool};
use shared::{Deferred, DeferredShape, SharedShadow, Zones, zones_of};
use tensor_memory::TensorRaces;
use tickets::ControlDependence;

use super::Setup;
use crate::checks::calling_context::CallingContexts;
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
use crate::machine::{Event, Launch, Mask, first_lane};

/// The least memory for the older records of words, and again for the archive.
const LEAST_HISTORY_BYTES: usize = 120 << 20;
/// Each byte of the regions that a launch uses allows each of the two this many more.
const HISTORY_PER_BYTE: usize = 2;
/// See [`Setup::keeps_all_values`].
const LARGE_REGION: u64 = 16 << 20;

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
    regions_with_racing_reads: FxHashSet<usize>,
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
            regions_with_racing_reads: FxHashSet::default(),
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
            Category::WarpCollective => {
                self.harmless.note_convergence(at);
                self.order.note_convergence(at);
            }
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
