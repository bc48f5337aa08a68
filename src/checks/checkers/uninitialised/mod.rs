//! Reads of global, shared and local memory that nothing has written.
//!
//! A bit for each byte says whether it has been written: for global memory by the host or by any launch so far, for
//! shared memory since its block started, and for local memory since its function was called. Reading such a byte is no
//! fault in itself. The value is followed by a [`Tracker`], and the read is reported once the value decides a branch or
//! an address, or is printed or written to global memory.
//!
//! A plain copy to global memory of less than a whole word, or of something that is partly good, is taken for padding:
//! those bytes just stay uninitialised there. [`Form`] says what is still a plain copy. A bulk copy counts as one copy
//! for each 16 bytes.

mod bulk_copy;
mod bytes;
mod padding;
mod shadow;
mod stack;
mod tensor_core;

use std::rc::Rc;
use std::sync::Arc;

use bulk_copy::{BulkCopy, CHUNK, ChunkTaints};
use bytes::DefinedBytes;
use padding::Padding;
pub use shadow::{DefinedChanges, DefinedMemory};
use stack::{StackShadow, function_entries, is_alloca};
use tensor_core::TensorCoreReads;

use crate::checks::code::{Category, Code, as_matrix_multiply, is_bulk_copy, is_discard};
use crate::checks::observer::{
    Area, BatchReads, Checker, ClusterStart, Extent, LocatedStep, MemoryAccess, Observation, Subscription,
    describe_address, reset_slots,
};
use crate::checks::report::{Draft, FindingKey, Findings, Kind};
use crate::checks::taint::{Form, Origin, Taint, Tracker, Use, low_bits};
use crate::ir::{
    AccessKind, AddressSpace, Asynchrony, AtomicOp, Instruction, MAX_LOCAL, MbarrierOp, Operation, Pc, Queue,
    TensorMemoryOp,
};
use crate::machine::memory::TENSOR_MEMORY_SIZE;
use crate::machine::{Lanes, Launch, Mask, each_lane, first_lane, lanes_of};

/// An access that spans more bytes than this is looked up lane by lane.
const LONGEST_SPAN: usize = 2048;
const FREES_COLUMNS: Operation = Operation::TensorMemory(TensorMemoryOp::Deallocate);
const MOST_SMALL_COPIES: usize = 1024;

/// A copy of a few uninitialised bytes to global memory, which is padding unless their whole word ends up so.
struct SmallCopy {
    region: usize,
    word: usize,
    key: FindingKey,
    draft: Draft,
}

/// Words the findings.
#[derive(Clone, Copy)]
struct Reporter {
    launch_without_ptx: Option<usize>,
}

impl Reporter {
    fn draft(self, step: LocatedStep, taint: &Taint, lane: usize, how: Use) -> Draft {
        let mut summary = format!("read of {}, which is uninitialised", describe_address(&step.warp, taint.detail()));
        let is_global = step.warp.launch.program.layout.space_of(taint.detail()) == AddressSpace::Global;
        if let Some(number) = self.launch_without_ptx.filter(|_| is_global) {
            summary += &format!(", unless a launch without PTX, such as {number}, stored what was already there");
        }
        taint.draft(step, summary, "reads it", lane, how).with_address(taint.detail())
    }

    fn report(self, at: &mut Observation, taint: &Taint, lane: usize, how: Use) {
        if how != Use::Opaque {
            let key = FindingKey::error(Kind::Uninitialised, taint.origin.context);
            at.report(key, |step| self.draft(step, taint, lane, how));
        } else if as_matrix_multiply(at.instruction).is_some() {
            // The other opaque uses are bulk copies, which this checker follows itself.
            at.report_gap("an uninitialised value could not be followed through a matrix product");
        }
    }

    fn sink(self) -> impl Fn(&mut Observation, &Taint, usize, Use) {
        move |at, taint, lane, how| self.report(at, taint, lane, how)
    }
}

pub struct Uninitialised<'u> {
    launch: &'u Launch,
    at_start: &'u DefinedMemory,
    /// By the index of the region.
    global: &'u mut Vec<(Extent, DefinedBytes)>,
    /// By slot.
    shared: Vec<DefinedBytes>,
    tensor: Vec<DefinedBytes>,
    stacks: Vec<StackShadow>,
    function_entries: Vec<Pc>,
    padding: Arc<Padding>,
    /// What the current `alloca` asks for.
    alloca_sizes: Lanes<u64>,
    tracker: Tracker,
    reporter: Reporter,
    /// What the lanes of the current `cp.async` have read.
    async_copy: Vec<(usize, Taint)>,
    bulk_copy: BulkCopy,
    tensor_core: TensorCoreReads,
    small_copies: Vec<SmallCopy>,
}

impl<'u> Uninitialised<'u> {
    pub fn new(launch: &'u Launch, code: &Code, at_start: &'u DefinedMemory, changes: &'u mut DefinedChanges) -> Self {
        let function_entries = function_entries(code);
        let padding =
            if function_entries.is_empty() { Arc::default() } else { at_start.padding(launch.module, code.ir) };
        Self {
            launch,
            at_start,
            global: &mut changes.0,
            reporter: Reporter { launch_without_ptx: at_start.launch_without_ptx },
            shared: Vec::new(),
            tensor: Vec::new(),
            stacks: Vec::new(),
            function_entries,
            padding,
            alloca_sizes: Lanes::default(),
            tracker: Tracker::new(code),
            async_copy: Vec::new(),
            bulk_copy: BulkCopy::default(),
            tensor_core: TensorCoreReads::default(),
            small_copies: Vec::new(),
        }
    }

    /// `None` for local memory.
    #[inline]
    fn shadow(&mut self, at: &Observation, area: Area) -> Option<&mut DefinedBytes> {
        match area {
            Area::Global(region) => Some(&mut self.global[region].1),
            Area::Shared(rank) => Some(&mut self.shared[at.slot.block_of_rank(rank)]),
            Area::Tensor(rank) => Some(&mut self.tensor[at.slot.block_of_rank(rank)]),
            Area::Local => None,
        }
    }

    /// The lanes that access an undefined byte.
    #[inline]
    fn undefined_lanes(&mut self, at: &Observation, access: &MemoryAccess) -> Mask {
        let span = access.start..access.end;
        match self.shadow(at, access.area) {
            None => self.stacks[at.slot.warp].undefined_lanes(access),
            Some(shadow) if shadow.is_complete() || span.len() <= LONGEST_SPAN && shadow.are_defined(span) => 0,
            Some(shadow) => {
                let is_undefined =
                    |&lane: &usize| !shadow.are_defined(access.offset(lane)..access.offset(lane) + access.size);
                lanes_of(access.lanes).filter(is_undefined).fold(0, |all, lane| all | 1 << lane)
            }
        }
    }

    #[inline]
    fn define(&mut self, at: &Observation, access: &MemoryAccess) {
        match self.shadow(at, access.area) {
            None => self.stacks[at.slot.warp].define(access),
            Some(shadow) if shadow.is_complete() => {}
            Some(shadow) if access.is_dense() => shadow.define(access.start..access.end),
            Some(shadow) => lanes_of(access.lanes)
                .for_each(|lane| shadow.define(access.offset(lane)..access.offset(lane) + access.size)),
        }
    }

    /// The taint on what each of these lanes reads.
    fn taint_read(&mut self, at: &Observation, access: &MemoryAccess, lanes: Mask) -> Vec<(usize, Taint)> {
        let step = at.step;
        let origin = Rc::new(Origin { context: step.context, position: step.position(), details: *access.addresses });
        let mut is_defined = |lane: usize, byte: usize| match self.shadow(at, access.area) {
            Some(shadow) => shadow.is_defined(byte),
            None => self.stacks[at.slot.warp].is_defined(lane, byte),
        };
        let taint_of = |lane: usize| {
            let undefined = (0..access.size).filter(|byte| !is_defined(lane, access.offset(lane) + byte));
            let bits = undefined.fold(0, |bits, byte| bits | 0xff << (8 * (byte % 16)));
            (bits != 0).then(|| (lane, Taint::new(&origin, lane, bits)))
        };
        lanes_of(lanes).filter_map(taint_of).collect()
    }

    /// Follows the values of an access, given the lanes that read undefined bytes.
    #[inline(never)]
    fn follow_access(&mut self, at: &mut Observation, access: &MemoryAccess, undefined: Mask) {
        let mut written = self.tracker.access(at, access, &self.reporter.sink());
        if undefined != 0 {
            written.extend(self.read_undefined(at, access, undefined));
        }
        if access.kind == AccessKind::Read {
            return;
        }
        self.define(at, access);
        for (lane, taint) in self.async_copy.drain(..).filter(|(lane, _)| access.lanes & 1 << lane != 0) {
            self.tracker.store(at, access, lane, Some(&taint));
        }
        if let Area::Global(region) = access.area {
            written.iter().for_each(|(lane, taint)| self.write_to_global(at, access, region, *lane, taint));
        }
    }

    /// Returns the taint on what an atomic operation writes back.
    fn read_undefined(&mut self, at: &mut Observation, access: &MemoryAccess, undefined: Mask) -> Vec<(usize, Taint)> {
        let mut read = self.taint_read(at, access, undefined);
        match at.instruction.effects.asynchrony {
            Some(Asynchrony::Issue(Queue::Copies)) => self.async_copy.append(&mut read),
            Some(Asynchrony::Mbarrier(MbarrierOp::Initialise)) => {}
            Some(Asynchrony::Mbarrier(_)) => {
                at.report(FindingKey::error(Kind::Uninitialised, at.step.context), |step| {
                    let lane = first_lane(undefined);
                    let place = describe_address(&step.warp, access.addresses[lane]);
                    step.draft(lane, format!("the mbarrier at {place} was never initialised"), "uses it")
                })
            }
            _ => _ = self.tracker.load(at, access, &read),
        }
        let Operation::Atomic(atomic) = at.instruction.operation else { return Vec::new() };
        // `and` is how some code clears the bits that it will use.
        if matches!(atomic.op, AtomicOp::Exchange | AtomicOp::And) {
            return Vec::new();
        }
        for (lane, taint) in &mut read {
            // An operation on part of a word leaves the rest as it was.
            if taint.bits == low_bits(8 * access.size as u32) {
                taint.form = Form::Computed;
            }
            self.tracker.store(at, access, *lane, Some(taint));
        }
        read
    }

    /// Follows the values of an access of a bulk copy, which one lane makes.
    #[inline(never)]
    fn follow_bulk_copy(&mut self, at: &mut Observation, access: &MemoryAccess, undefined: Mask) {
        let lane = first_lane(access.lanes);
        let start = access.offset(lane);
        let bytes_of = |chunk: usize| start + chunk * CHUNK..start + access.size.min((chunk + 1) * CHUNK);
        let mut taints = ChunkTaints::new();
        if access.kind != AccessKind::Write && (undefined != 0 || !self.tracker.is_idle(at)) {
            for chunk in 0..access.size.div_ceil(CHUNK) {
                access.with_bytes(1 << lane, bytes_of(chunk), |part| {
                    let own = self.taint_read(at, part, undefined).pop().map(|(_, taint)| taint);
                    taints.extend(Taint::join(own, self.tracker.in_memory(at, part, lane)).map(|taint| (chunk, taint)));
                });
            }
        }
        if access.kind == AccessKind::Read {
            return self.bulk_copy.read(at, access, taints);
        }
        // A reduction computes from what was there.
        taints.iter_mut().for_each(|(_, taint)| taint.form = Form::Computed);
        taints.extend(self.bulk_copy.write(at, access));
        self.tracker.access(at, access, &self.reporter.sink());
        self.define(at, access);
        for (chunk, taint) in taints {
            access.with_bytes(1 << lane, bytes_of(chunk), |part| {
                match (part.area, taint.with_bits(taint.bits & low_bits(8 * part.size as u32))) {
                    (Area::Global(region), Some(taint)) => self.write_to_global(at, part, region, lane, &taint),
                    (_, taint) => self.tracker.store(at, part, lane, taint.as_ref()),
                }
            });
        }
    }

    fn write_to_global(
        &mut self,
        at: &mut Observation,
        access: &MemoryAccess,
        region: usize,
        lane: usize,
        taint: &Taint,
    ) {
        let all_bits = low_bits(8 * access.size as u32);
        let is_wholly_tainted = taint.bits & all_bits == all_bits;
        if taint.form >= Form::Masked || is_wholly_tainted && access.size >= 4 {
            return self.reporter.report(at, taint, lane, Use::Store);
        }
        let offset = access.offset(lane);
        let (_, shadow) = &mut self.global[region];
        let padding = (0..access.size.min(16)).filter(|byte| (taint.bits >> (8 * byte)) as u8 == 0xff);
        padding.for_each(|byte| shadow.undefine(offset + byte..offset + byte + 1));
        if is_wholly_tainted && self.small_copies.len() < MOST_SMALL_COPIES {
            let key = FindingKey::error(Kind::Uninitialised, taint.origin.context);
            let draft = self.reporter.draft(at.step, taint, lane, Use::Store);
            self.small_copies.push(SmallCopy { region, word: offset / 4, key, draft });
        }
    }
}

impl Checker for Uninitialised<'_> {
    fn subscribe(&self, pc: Pc, instruction: &Instruction) -> Subscription {
        let allocates = is_alloca(&instruction.operation);
        let before = allocates || self.function_entries.binary_search(&pc).is_ok();
        Subscription {
            before,
            accesses: Category::of(instruction).accesses_memory(),
            after: allocates || instruction.operation == FREES_COLUMNS,
        }
    }

    fn start(&mut self, start: &ClusterStart) {
        let valid = self.launch.shared_range();
        reset_slots(&mut self.shared, &start.blocks, |shadow| {
            *shadow = DefinedBytes::undefined(valid.end as usize);
            // No kernel writes the reserved bytes, so the shadow would never become complete.
            shadow.define(0..valid.start as usize);
        });
        reset_slots(&mut self.tensor, &start.blocks, |shadow| {
            *shadow = DefinedBytes::undefined(TENSOR_MEMORY_SIZE as usize)
        });
        reset_slots(&mut self.stacks, &start.warps, StackShadow::clear);
        self.tracker.start(start);
    }

    fn add_region(&mut self, region: Extent) {
        self.global.push((region, self.at_start.of_region(region)));
    }

    fn before(&mut self, at: &mut Observation) {
        if self.function_entries.binary_search(&at.step.pc).is_ok() {
            self.stacks[at.slot.warp].enter_function(at.code, &at.step, &self.padding);
        }
        if is_alloca(&at.instruction.operation) {
            self.alloca_sizes = each_lane(|lane| at.step.value(at.instruction.source(0), lane));
        }
        self.tracker.before(at, &self.reporter.sink());
    }

    fn can_skip(&mut self, at: &Observation, reads: &BatchReads) -> bool {
        let span = reads.start..reads.end;
        let is_short = span.len() <= LONGEST_SPAN * reads.loads.len();
        self.tracker.is_idle(at)
            && self
                .shadow(at, reads.area)
                .is_some_and(|shadow| shadow.is_complete() || is_short && shadow.are_defined(span))
    }

    fn access(&mut self, at: &mut Observation, access: &MemoryAccess) {
        let undefined = if access.kind == AccessKind::Write { 0 } else { self.undefined_lanes(at, access) };
        if let Area::Global(region) = access.area
            && is_discard(at.instruction)
        {
            let lines = lanes_of(access.lanes).map(|lane| access.offset(lane)..access.offset(lane) + access.size);
            lines.for_each(|bytes| self.global[region].1.undefine(bytes));
        } else if is_bulk_copy(at.instruction) {
            self.follow_bulk_copy(at, access, undefined);
        } else if at.instruction.effects.asynchrony == Some(Asynchrony::Issue(Queue::TensorCore)) {
            self.follow_tensor_core(at, access, undefined != 0);
        } else if undefined != 0 || !self.tracker.is_idle(at) || !self.async_copy.is_empty() {
            self.follow_access(at, access, undefined);
        } else if access.kind == AccessKind::Write {
            self.define(at, access);
        }
    }

    fn after(&mut self, at: &mut Observation) {
        if at.instruction.operation == FREES_COLUMNS {
            self.forget_columns(at);
        }
        for lane in lanes_of(if is_alloca(&at.instruction.operation) { at.step.active } else { 0 }) {
            let start = at.step.value(at.instruction.results.first(), lane).min(MAX_LOCAL.into());
            let end = start.saturating_add(self.alloca_sizes[lane]).min(MAX_LOCAL.into());
            self.stacks[at.slot.warp].undefine(1 << lane, start as usize..end as usize);
        }
    }

    fn needs_whole_launch(&self) -> bool {
        !self.small_copies.is_empty()
    }

    fn finish(&mut self, launch: &Launch, findings: &mut Findings) {
        for SmallCopy { region, word, key, draft } in self.small_copies.drain(..) {
            if (4 * word..4 * word + 4).all(|byte| !self.global[region].1.is_defined(byte)) {
                findings.add(launch, key, draft.position, || draft);
            }
        }
    }
}
