//! Taint on its way through a bulk or tensor copy, which moves chunks of 16 bytes.
//!
//! The machine tells of each run of such a copy as reads and then writes, so the chunks are matched by counting them. A
//! tensor copy may also swizzle them in shared memory, and put zeros before them.

use crate::checks::observer::{Area, MemoryAccess, Observation};
use crate::checks::taint::Taint;
use crate::ir::{AccessKind, AsyncCopy, Asynchrony, Instruction, Operation, Queue};
use crate::machine::first_lane;
use crate::numeric::tensor::tensor_map::{self, TensorMap};

pub const CHUNK: usize = 16;

/// Tainted chunks, each with its index.
pub type ChunkTaints = Vec<(usize, Taint)>;

/// The run of a copy that is under way.
#[derive(Default)]
pub struct BulkCopy {
    clock: u64,
    /// By their place in the run.
    taints: ChunkTaints,
    bytes_read: usize,
    /// `None` until the writes begin.
    bytes_written: Option<usize>,
}

fn is_tensor_copy(instruction: &Instruction) -> bool {
    matches!(instruction.operation, Operation::AsyncCopy(AsyncCopy::TensorLoad { .. } | AsyncCopy::TensorStore { .. }))
}

fn tensor_map_of(at: &Observation, lane: usize) -> Option<TensorMap> {
    let address = at.instruction.addresses.get(1).filter(|_| is_tensor_copy(at.instruction))?;
    let base = at.step.warp.registers.get(at.code.program.slot(address.register()?), lane);
    let mut bytes = [0; tensor_map::SIZE];
    at.step.warp.peek(lane, base.wrapping_add(address.offset), &mut bytes)?;
    at.step.warp.launch.tensor_map(bytes).decode().ok()
}

/// The bits that a map's swizzle flips in the indices of an access's chunks.
fn swizzle_bits(map: Option<&TensorMap>, access: &MemoryAccess) -> usize {
    match map {
        Some(map) if matches!(access.area, Area::Shared(_)) && map.swizzle.span() as usize == access.size => {
            let start = access.start as u32;
            (map.swizzle.apply(start, 0) ^ start) as usize / CHUNK
        }
        _ => 0,
    }
}

impl BulkCopy {
    /// `taints` are those on the chunks of the read.
    pub fn read(&mut self, at: &Observation, access: &MemoryAccess, taints: ChunkTaints) {
        // Only shared memory is read in several pieces.
        let is_shared = matches!(access.area, Area::Shared(_));
        if self.clock != at.step.clock || self.bytes_written.is_some() || !is_shared {
            *self = Self { clock: at.step.clock, ..Self::default() };
        }
        let is_map_of_store = !is_shared && at.instruction.effects.asynchrony == Some(Asynchrony::Issue(Queue::Bulk));
        if is_map_of_store {
            return;
        }
        if !taints.is_empty() {
            let lane = first_lane(access.lanes);
            let map = tensor_map_of(at, lane);
            // A box that starts left of the tensor begins with zeros.
            let zeros = map.as_ref().map_or(0, |map| {
                let first_column = at.step.value(at.instruction.source(0), lane) as i32;
                first_column.min(0).unsigned_abs() as usize * map.data_type.bytes() as usize
            });
            let first = (self.bytes_read + zeros) / CHUNK;
            let swizzle = swizzle_bits(map.as_ref(), access);
            self.taints.extend(taints.into_iter().map(|(chunk, taint)| (first + (chunk ^ swizzle), taint)));
        }
        self.bytes_read += access.size;
    }

    /// The taint on the chunks of a write.
    pub fn write(&mut self, at: &Observation, access: &MemoryAccess) -> ChunkTaints {
        if access.is_at_mbarrier() {
            // A linear multicast goes on to write the same bytes in the next block.
            if !is_tensor_copy(at.instruction) {
                self.bytes_written = Some(0);
            }
            return Vec::new();
        }
        let start = self.bytes_written.unwrap_or(0);
        self.bytes_written = Some(start + access.size);
        // What a tensor store writes past the end of a row is not the kernel's doing.
        if self.taints.is_empty() || self.clock != at.step.clock || !start.is_multiple_of(CHUNK) {
            return Vec::new();
        }
        let swizzle = swizzle_bits(tensor_map_of(at, first_lane(access.lanes)).as_ref(), access);
        let in_access = |(place, taint): &(usize, Taint)| {
            let chunk = place.checked_sub(start / CHUNK).filter(|chunk| chunk * CHUNK < access.size)?;
            let is_reduction = access.kind == AccessKind::Atomic;
            Some((chunk ^ swizzle, if is_reduction { taint.computed(taint.bits)? } else { taint.clone() }))
        };
        self.taints.iter().filter_map(in_access).collect()
    }
}
