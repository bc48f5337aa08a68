//! Device memory at the addresses that a trace's buffers have, so that the pointers inside its data stay valid.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::GpuError;
use super::fingerprint::merged;
use super::protocol::Request;
use super::worker::Session;
use crate::machine::memory::Region;
use crate::trace::Trace;

/// The driver ignores the address asked for unless it and the size are multiples of this.
const RESERVATION_UNIT: u64 = 32 << 20;
/// The unit in which it maps memory.
const PAGE: u64 = 2 << 20;

pub struct Addresses {
    /// Ranges that cover every buffer of the trace, and that are not reserved yet. A copy may not span two of them.
    unreserved: Vec<Range<u64>>,
    mapped_pages: FxHashSet<u64>,
}

fn rounded_out(address: u64, size: u64, unit: u64) -> Range<u64> {
    address / unit * unit..(address + size).next_multiple_of(unit)
}

impl Addresses {
    pub fn new(trace: &Trace) -> Self {
        let buffers = trace.buffers.iter().filter(|buffer| buffer.size > 0);
        let unreserved = merged(buffers.map(|buffer| rounded_out(buffer.address, buffer.size, RESERVATION_UNIT)));
        Self { unreserved, mapped_pages: FxHashSet::default() }
    }

    /// Makes sure that the device has memory at all of a buffer's addresses.
    pub fn back(&mut self, session: &mut Session, buffer: &Region) -> Result<(), GpuError> {
        if let Some(index) = self.unreserved.iter().position(|range| range.contains(&buffer.address))
            && !session.call::<bool>(&Request::Reserve(self.unreserved.swap_remove(index)))?
        {
            return Err(GpuError::Placement { buffer: buffer.name.clone(), address: buffer.address });
        }
        let pages = rounded_out(buffer.address, buffer.size, PAGE).step_by(PAGE as usize);
        let missing = merged(pages.filter(|&page| self.mapped_pages.insert(page)).map(|page| page..page + PAGE));
        missing.into_iter().try_for_each(|range| session.call(&Request::Map(range)))
    }
}
