//! Marks on their way through a bulk or tensor copy, which moves 16 bytes at a time.
//!
//! The machine tells of each run of such a copy as reads and then writes, so the bytes are matched by counting them. A
//! tensor copy may also swizzle them in shared memory, and put zeros before them.

use super::site::Site;
use super::taint::Taint;
use super::touch::{Area, Touch};
use super::watch::Moment;
use crate::machine::first_lane;
use crate::machine::memory::AccessKind;
use crate::numeric::tensor::tensor_map::{self, Encoded, TensorMap};
use crate::ptx::Operand;

pub const CHUNK: usize = 16;

pub fn is_bulk_copy(site: &Site) -> bool {
    site.opcode() == "cp" && site.has("bulk")
}

#[derive(Default)]
pub struct Transit {
    clock: u64,
    /// By their place in the run, in chunks.
    marks: Vec<(usize, Taint)>,
    /// How many bytes of the run have been read, and written.
    read: usize,
    written: Option<usize>,
}

/// The map of a tensor copy, and the first coordinate of its box.
fn tensor(at: &Moment, lane: usize) -> Option<(TensorMap, i32)> {
    let operand = at.site.addresses().find(|&operand| at.site.parts(operand).len() > 1)?;
    let Operand::Address { offset, .. } = at.site.syntax.operands[operand] else { return None };
    let [base, first] = [0, 1].map(|part| at.site.parts(operand)[part].value(at.registers(), lane));
    let mut bytes = [0; tensor_map::SIZE];
    at.step.warp.peek(lane, base.wrapping_add_signed(offset), &mut bytes)?;
    Some((Encoded::from_bytes(bytes).decode().ok()?, first as i32))
}

/// What a swizzle does to the places of an access's chunks, as the bits that it flips.
fn flip(map: Option<&TensorMap>, touch: &Touch) -> usize {
    let is_whole_span = |map: &&TensorMap| map.swizzle.span() as usize == touch.size;
    let (map, start) =
        (map.filter(is_whole_span).filter(|_| matches!(touch.area, Area::Shared(_))), touch.start as u32);
    map.map_or(0, |map| (map.swizzle.apply(start, 0) ^ start) as usize / CHUNK)
}

impl Transit {
    /// `marks` are those on the chunks of a read.
    pub fn read(&mut self, at: &Moment, touch: &Touch, marks: Vec<(usize, Taint)>) {
        // Only shared memory is read in several pieces.
        let is_shared = matches!(touch.area, Area::Shared(_));
        if self.clock != at.step.clock || self.written.is_some() || !is_shared {
            *self = Self { clock: at.step.clock, ..Self::default() };
        }
        if !is_shared && at.site.has("bulk_group") {
            // It is the map of a store.
            return;
        }
        let tensor = if marks.is_empty() { None } else { tensor(at, first_lane(touch.lanes)) };
        let zeros =
            tensor.as_ref().map_or(0, |(map, x)| x.min(&0).unsigned_abs() as usize * map.data_type.bytes() as usize);
        let (first, flip) = ((self.read + zeros) / CHUNK, flip(tensor.as_ref().map(|(map, _)| map), touch));
        self.marks.extend(marks.into_iter().map(|(chunk, taint)| (first + (chunk ^ flip), taint)));
        self.read += touch.size;
    }

    /// The marks on the chunks of a write.
    pub fn write(&mut self, at: &Moment, touch: &Touch) -> Vec<(usize, Taint)> {
        if touch.is_at_mbarrier() {
            // A linear multicast goes on to write the same bytes in the next block.
            self.written = if at.site.has("tensor") { self.written } else { Some(0) };
            return Vec::new();
        }
        let first = self.written.unwrap_or(0);
        self.written = Some(first + touch.size);
        // What a tensor store writes past the end of a row is not the kernel's doing.
        if self.marks.is_empty() || self.clock != at.step.clock || !first.is_multiple_of(CHUNK) {
            return Vec::new();
        }
        let flip = flip(tensor(at, first_lane(touch.lanes)).as_ref().map(|(map, _)| map), touch);
        let own = |(place, taint): &(usize, Taint)| {
            let chunk = place.checked_sub(first / CHUNK).filter(|chunk| chunk * CHUNK < touch.size)?;
            let is_reduction = touch.kind == AccessKind::Atomic;
            Some((chunk ^ flip, if is_reduction { taint.computed(taint.bits)? } else { taint.clone() }))
        };
        self.marks.iter().filter_map(own).collect()
    }
}
