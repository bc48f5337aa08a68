//! What an instruction asks of memory.

use std::fmt;

use super::layout::AddressSpace;
use crate::machine::registers::{Lanes, Mask, Registers, Slot, Width};

/// A memory operand.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub space: AddressSpace,
    pub base: Slot,
    pub offset: u64,
    /// Where the operand remembers the buffer that it used last.
    pub hint: u8,
}

impl Address {
    /// One lane's address, in the operand's own space.
    #[inline]
    pub fn of(&self, registers: &Registers, lane: usize) -> u64 {
        let address = registers.get(self.base, lane).wrapping_add(self.offset);
        if self.base.width == Width::Word { address & u64::from(u32::MAX) } else { address }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Read,
    Write,
    Atomic,
}

impl fmt::Display for AccessKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Atomic => "atomic operation",
        })
    }
}

/// What one instruction did to memory, for observers.
#[derive(Clone, Debug)]
pub struct Access {
    pub kind: AccessKind,
    /// Bytes for each lane.
    pub size: u32,
    pub lanes: Mask,
    /// Generic addresses.
    pub addresses: Lanes<u64>,
}
