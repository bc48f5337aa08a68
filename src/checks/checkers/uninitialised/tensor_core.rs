//! Unset values on their way through a `tcgen05.mma`, `cp` or `shift`.
//!
//! A product reads all that it needs and then writes each row of D. A sum is tainted by its old value, its row of A and
//! its column of B, with their scales and metadata. A copy or shift writes what it has just read.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Uninitialised;
use crate::checks::observer::{Area, MemoryAccess, Observation};
use crate::checks::taint::Taint;
use crate::ir::AccessKind;
use crate::machine::first_lane;
use crate::machine::memory::{Layout, TENSOR_MEMORY_SIZE};
use crate::numeric::tensor::tcgen05::{LANE_BYTES, LANES, Place, Plan, Slab};

/// The taint on a row of A, and on each column of B that it multiplies.
type Lines = (Option<Taint>, Rc<[Option<Taint>]>);

/// What the current step has read.
#[derive(Default)]
pub struct TensorCoreReads {
    clock: u64,
    /// By the address of a byte, or of a whole cell of tensor memory.
    taints: FxHashMap<u64, Taint>,
    /// The address and size of the last read.
    last: (u64, usize),
    /// By the address of each row of D, once the writes have begun.
    rows: Option<FxHashMap<u64, Lines>>,
}

/// Taint is followed for each byte of shared memory and of scales, and otherwise for whole cells.
fn unit_of(access: &MemoryAccess) -> usize {
    if matches!(access.area, Area::Tensor(_)) && access.size > 4 { 4 } else { 1 }
}

impl TensorCoreReads {
    fn at(&self, layout: &Layout, place: Place) -> Option<&Taint> {
        let address = layout.of_place(place);
        self.taints.get(&address).or_else(|| self.taints.get(&(address & !3)).filter(|it| it.bits > 0xff))
    }

    fn first_of(&self, layout: &Layout, mut places: impl Iterator<Item = Place>) -> Option<Taint> {
        places.find_map(|place| self.at(layout, place)).cloned()
    }

    fn lines(&self, layout: &Layout, plan: &Plan) -> FxHashMap<u64, Lines> {
        let scales = 0..plan.description.scaling.map_or(0, |scaling| scaling.per_line as u32);
        let mut rows = FxHashMap::default();
        for slab in plan.slabs() {
            let of_column = |column| {
                let depth = plan.depth() << u32::from(plan.form.is_sparse);
                let elements = (0..depth).filter_map(|k| Some(plan.element_of_b(column, k)?.0));
                self.first_of(
                    layout,
                    elements.chain(scales.clone().map(|it| Place::Tensor(plan.scale_of_b(&slab, column, it)))),
                )
            };
            let columns: Rc<[_]> = slab.columns.clone().map(of_column).collect();
            for (row, sums) in (0..Slab::ROWS).filter_map(|row| Some((row, plan.sums(&slab, row)?))) {
                let elements = (0..plan.depth()).map(|k| plan.element_of_a(&slab, row, k).0);
                let metadata =
                    plan.metadata(&slab, row).into_iter().filter(|_| plan.form.is_sparse).map(|(cell, _)| cell);
                let others = scales.clone().map(|index| plan.scale_of_a(&slab, row, index)).chain(metadata);
                rows.insert(
                    layout.of_cell(sums),
                    (self.first_of(layout, elements.chain(others.map(Place::Tensor))), columns.clone()),
                );
            }
        }
        rows
    }

    /// The taint on each unit of a write, by its first byte.
    fn written(&mut self, at: &Observation, access: &MemoryAccess, lane: usize) -> Vec<Option<Taint>> {
        let (layout, address) = (&at.launch().program.layout, access.addresses[lane]);
        let cells = (0..access.size as u64).step_by(4);
        if self.taints.is_empty() {
            return vec![None; cells.count()];
        }
        if self.rows.is_none() {
            self.rows =
                Some(at.step.warp.tensor_plan(at.step.pc, lane).map(|it| self.lines(layout, &it)).unwrap_or_default());
        }
        if let Some((row, columns)) = self.rows.as_ref().and_then(|rows| rows.get(&address)) {
            let of_sum = |(offset, column): (u64, &Option<Taint>)| {
                self.taints.get(&(address + offset)).or(row.as_ref()).or(column.as_ref())?.computed(u32::MAX.into())
            };
            return cells.zip(columns.iter()).map(of_sum).collect();
        }
        // A copy that decompresses writes more bytes than it has read.
        let (source, size) = self.last;
        let of_byte = |offset: u64, byte: u64| {
            let taint = self.taints.get(&(source + (offset + byte) * size as u64 / access.size as u64))?;
            taint.with_bits(taint.bits << (8 * byte))
        };
        cells.map(|offset| (0..4).map(|byte| of_byte(offset, byte)).fold(None, Taint::join)).collect()
    }
}

impl Uninitialised<'_> {
    /// Follows the values of an access of a `tcgen05.mma`, `cp` or `shift`, given whether it reads an unset byte.
    pub(super) fn follow_tensor_core(&mut self, at: &mut Observation, access: &MemoryAccess, is_undefined: bool) {
        if self.tensor_core.clock != at.step.clock {
            self.tensor_core = TensorCoreReads { clock: at.step.clock, ..TensorCoreReads::default() };
        }
        let lane = first_lane(access.lanes);
        let is_idle = self.tracker.is_idle(at);
        if access.kind != AccessKind::Read {
            self.define(at, access);
            if !is_idle || !self.tensor_core.taints.is_empty() {
                for (start, taint) in (access.start..).step_by(4).zip(self.tensor_core.written(at, access, lane)) {
                    access.with_bytes(1 << lane, start..start + 4, |cell| {
                        self.tracker.store(at, cell, lane, taint.as_ref())
                    });
                }
            }
            return;
        }
        self.tensor_core.last = (access.addresses[lane], access.size);
        let unit = unit_of(access);
        for start in (access.start..access.end).step_by(unit).take_while(|_| is_undefined || !is_idle) {
            access.with_bytes(1 << lane, start..start + unit, |part| {
                let is_unset = is_undefined && self.undefined_lanes(at, part) != 0;
                let own =
                    is_unset.then(|| self.taint_read(at, part, 1 << lane).pop()).flatten().map(|(_, taint)| taint);
                let taint = Taint::join(own, self.tracker.in_memory(at, part, lane));
                self.tensor_core.taints.extend(taint.map(|taint| (part.addresses[lane], taint)));
            });
        }
    }

    /// After a `tcgen05.dealloc`, whoever allocates those columns finds them unset.
    pub(super) fn forget_columns(&mut self, at: &Observation) {
        let shadow = &mut self.tensor[at.slot.block];
        let size = TENSOR_MEMORY_SIZE as usize;
        if at.step.warp.shared.tensor_memory(at.slot.rank).is_none_or(|memory| memory.allocated_columns() == 0) {
            return *shadow = super::DefinedBytes::undefined(size);
        }
        let [start, count] = [0, 1].map(|index| 4 * at.step.value(at.instruction.source(index), 0) as usize);
        for first in (0..LANES as usize).map(|lane| lane * LANE_BYTES as usize + start) {
            shadow.undefine(first..first + count);
        }
    }
}
