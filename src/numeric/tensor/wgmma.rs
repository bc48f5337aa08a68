//! `wgmma`: matrix descriptors, which say where in shared memory a fragment lies.
//!
//! Matrices are made of core matrices of 8 lines by 16 bytes, and a core matrix is just what one register of an `mma`
//! fragment holds. So each warp of a warpgroup does an `mma` on its own 16 rows, for every 8 columns.

use super::{Element, Register, Swizzle};

/// Where a matrix lies in shared memory. Its lines are the rows of A or the columns of B.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    pub start: u32,
    pub leading_offset: u32,
    pub stride_offset: u32,
    pub base_offset: u32,
    pub swizzle: Swizzle,
    /// Whether neighbours in memory are in neighbouring lines, and not along k. Only for 16-bit elements.
    pub transposed: bool,
}

impl Descriptor {
    pub fn new(bits: u64, transposed: bool) -> Self {
        let bytes = |shift: u32| ((bits >> shift) as u32 & 0x3fff) << 4;
        Self {
            start: bytes(0),
            leading_offset: bytes(16),
            stride_offset: bytes(32),
            base_offset: (bits >> 49) as u32 & 7,
            swizzle: [Swizzle::None, Swizzle::Bytes128, Swizzle::Bytes64, Swizzle::Bytes32][(bits >> 62) as usize],
            transposed,
        }
    }

    /// The addresses of the eight 16-byte chunks of a core matrix: lines from `8 * line_block`, and bytes along k from
    /// `16 * k_block`. If the matrix is [`Self::transposed`], so is what they hold.
    #[inline]
    pub fn core_matrix(&self, line_block: u32, k_block: u32) -> [u32; 8] {
        // The chunks of `1 << shift` core matrices lie side by side in each span of the swizzle.
        let shift = self.swizzle as u32;
        let (along, across) = match (self.transposed, self.swizzle) {
            (true, Swizzle::Bytes32 | Swizzle::Bytes64 | Swizzle::Bytes128) => (line_block, k_block),
            _ => (k_block, line_block),
        };
        let block = across * self.stride_offset + (along >> shift) * self.leading_offset;
        let first = self.start + block + 16 * (along & ((1 << shift) - 1));
        std::array::from_fn(|chunk| {
            self.swizzle.apply((first + chunk as u32 * self.swizzle.span()) & 0x3ffff, self.base_offset)
        })
    }
}

/// Flips the sign of every element, as a scale of -1 does.
pub fn negate(element: Element, fragment: &mut [Register]) {
    let signs: u32 = (1..=element.per_register()).map(|end| 1 << (end * element.bits() - 1)).sum();
    fragment.as_flattened_mut().iter_mut().for_each(|word| *word ^= signs);
}
