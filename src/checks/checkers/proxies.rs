//! Shared memory that threads store to, and that a tensor core or a bulk copy then reads with no `fence.proxy.async`
//! between.
//!
//! Any such fence in the cluster that comes between the two in this schedule counts, whoever executes it. Compilers and
//! libraries leave the fence out after `cp.async`, and after initialising an mbarrier, so those need none here.

use crate::checks::calling_context::CallingContext;
use crate::checks::code::{Category, Code, is_bulk_copy, is_wgmma};
use crate::checks::observer::{
    Area, Checker, ClusterStart, MemoryAccess, Observation, Subscription, describe_address, reset_slots,
};
use crate::checks::report::{DraftSide, FindingKey, Kind};
use crate::ir::{AccessKind, AddressSpace, Asynchrony, Fence, Instruction, Operation, Pc, Proxy, Queue};
use crate::machine::{WarpId, lanes_of};

/// The least that the asynchronous proxy reads.
const CHUNK: usize = 16;

#[derive(Clone, Copy)]
struct Store {
    clock: u64,
    context: CallingContext,
    warp: WarpId,
    lane: usize,
}

#[derive(Clone, Copy, Default)]
struct ClusterClocks {
    last_fence: u64,
    last_store: u64,
}

#[derive(Default)]
pub struct Proxies {
    /// For each block and each chunk, the last ordinary store, unless an asynchronous one has come since.
    stores: Vec<Vec<Option<Store>>>,
    clusters: Vec<ClusterClocks>,
}

fn reads_shared_asynchronously(instruction: &Instruction) -> bool {
    let mut reads = instruction.addresses.iter().filter(|address| address.access == AccessKind::Read);
    is_wgmma(instruction)
        || uses_tensor_core(instruction)
        || is_bulk_copy(instruction)
            && reads.any(|read| matches!(read.space, AddressSpace::Shared | AddressSpace::Cluster))
}

fn uses_tensor_core(instruction: &Instruction) -> bool {
    instruction.effects.asynchrony == Some(Asynchrony::Issue(Queue::TensorCore))
}

fn chunks_of(access: &MemoryAccess, lane: usize) -> std::ops::Range<usize> {
    access.offset(lane) / CHUNK..(access.offset(lane) + access.size).div_ceil(CHUNK)
}

impl Proxies {
    /// `None` if nothing reads shared memory through the asynchronous proxy.
    pub fn new(code: &Code) -> Option<Self> {
        code.any(reads_shared_asynchronously).then(Self::default)
    }

    fn write(&mut self, at: &Observation, access: &MemoryAccess, block: usize) {
        let (step, stores) = (at.step, &mut self.stores[block]);
        let is_ordinary = at.category() != Category::Asynchronous;
        if !is_ordinary && stores.is_empty() {
            return;
        }
        stores.resize(stores.len().max(access.end.div_ceil(CHUNK)), None);
        for lane in lanes_of(access.lanes) {
            let store = Store { clock: step.clock, context: step.context, warp: step.warp.id, lane };
            stores[chunks_of(access, lane)].fill(is_ordinary.then_some(store));
        }
        if is_ordinary {
            self.clusters[at.slot.cluster].last_store = step.clock;
        }
    }

    fn read(&self, at: &mut Observation, access: &MemoryAccess, block: usize) {
        let ClusterClocks { last_fence, last_store } = self.clusters[at.slot.cluster];
        if last_store <= last_fence || !reads_shared_asynchronously(at.instruction) {
            return;
        }
        let unfenced = |(lane, chunk): (usize, usize)| {
            let store = self.stores[block].get(chunk)?.filter(|store| store.clock > last_fence)?;
            Some((lane, chunk, store))
        };
        let mut chunks =
            lanes_of(access.lanes).flat_map(|lane| chunks_of(access, lane).map(move |chunk| (lane, chunk)));
        let Some((lane, chunk, store)) = chunks.find_map(unfenced) else { return };
        let reader = match at.instruction {
            it if is_wgmma(it) => "a `wgmma`",
            it if uses_tensor_core(it) => "a `tcgen05` instruction",
            _ => "a bulk copy",
        };
        at.report(FindingKey::error(Kind::Race, at.step.context), |step| {
            let place = describe_address(&step.warp, access.base + (chunk * CHUNK) as u64);
            let summary = format!("{reader} reads {place} with no `fence.proxy.async` since it was written");
            let writer = DraftSide::new(store.context, store.warp, store.lane, "writes");
            step.draft(lane, summary, "starts an asynchronous read").and(writer)
        });
    }
}

impl Checker for Proxies {
    fn subscribe(&self, _: Pc, instruction: &Instruction) -> Subscription {
        let writes = instruction.effects.writes_memory && Category::of(instruction).accesses_memory();
        let is_fence = match instruction.operation {
            Operation::Fence(Fence::Proxy(Proxy::Async(space))) => space != AddressSpace::Global,
            _ => false,
        };
        Subscription { before: false, accesses: writes || reads_shared_asynchronously(instruction), after: is_fence }
    }

    fn start(&mut self, start: &ClusterStart) {
        reset_slots(&mut self.stores, &start.blocks, Vec::clear);
        reset_slots(&mut self.clusters, &start.clusters(), |clocks| *clocks = ClusterClocks::default());
    }

    fn access(&mut self, at: &mut Observation, access: &MemoryAccess) {
        let Area::Shared(rank) = access.area else { return };
        let block = at.slot.block_of_rank(rank);
        match access.kind {
            AccessKind::Read => self.read(at, access, block),
            AccessKind::Write | AccessKind::Atomic => self.write(at, access, block),
        }
    }

    fn after(&mut self, at: &mut Observation) {
        self.clusters[at.slot.cluster].last_fence = at.step.clock;
    }
}
