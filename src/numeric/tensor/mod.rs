//! The tensor cores, and the bit layouts of the asynchronous units beside them.
//!
//! Every matrix instruction but the [`scalar_mma`] forms comes down to one [`product::Product`] on registers laid out
//! as `mma.m16n8` has them. [`mma`], [`wmma`], [`wgmma`] and [`tcgen05`] only say where those registers come from.
//! Products with block scales are [`scaled`].

mod element;
mod fused_sum;
mod generation;
pub mod map_arguments;
pub mod mbarrier;
pub mod mma;
pub mod product;
pub mod scalar_mma;
pub mod scaled;
pub mod tcgen05;
pub mod tensor_box;
pub mod tensor_map;
mod tile;
mod unpack;
pub mod wgmma;
pub mod wmma;

pub use element::Element;
pub use generation::{Fp8, TensorCore};

/// One register of each lane of a warp.
pub type Register = [u32; 32];

/// How shared memory is permuted to avoid bank conflicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Swizzle {
    None,
    Bytes32,
    Bytes64,
    Bytes128,
    /// Blackwell can also keep pieces of 32 or 64 bytes together.
    Bytes128In32s,
    Bytes128In64s,
}

impl Swizzle {
    /// Those that Hopper has, by their numbers in a tensor map.
    pub const ALL: [Self; 4] = [Self::None, Self::Bytes32, Self::Bytes64, Self::Bytes128];

    /// The bytes among which 16-byte chunks trade places.
    pub const fn span(self) -> u32 {
        // These two follow the order of the variants. A `match` or a table would keep loops over addresses
        // from being vectorised.
        let number = self as u32;
        16 << if number < 3 { number } else { 3 }
    }

    /// The bytes that stay together.
    pub const fn atom(self) -> u32 {
        16 << (self as u32).saturating_sub(3)
    }

    /// From a `CUtensorMapSwizzle`. wys lacks number 5, which also exchanges the halves of chunks.
    pub fn from_driver(number: u32) -> Option<Self> {
        match number {
            4 => Some(Self::Bytes128In32s),
            6 => Some(Self::Bytes128In64s),
            _ => Self::ALL.get(number as usize).copied(),
        }
    }

    /// Where the byte with this shared-memory address really lies, if the pattern starts at that 128-byte line.
    #[inline]
    pub const fn apply(self, address: u32, first_line: u32) -> u32 {
        address ^ ((address >> 7).wrapping_sub(first_line).wrapping_mul(self.atom()) & (self.span() - 1))
    }
}
