//! `wgmma`: matrix descriptors, which say where in shared memory a fragment lies.
//!
//! Matrices are made of core matrices of 8 lines by 16 bytes, and a core matrix is just what one register of an `mma`
//! fragment holds. So each warp of a warpgroup does an `mma` on its own 16 rows, for every 8 columns.

use super::tcgen05::InvalidProduct;
use super::{Element, Register, Swizzle};

/// Where a matrix lies in shared memory. Its lines are the rows of A or the columns of B.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    pub start: u32,
    pub leading_offset: u32,
    pub stride_offset: u32,
    pub base_offset: u32,
    pub swizzle: Swizzle,
    /// Whether neighbours in memory are in neighbouring lines, and not along k.
    pub transposed: bool,
    /// Whether a line that reaches the end of its span goes on at the address `leading_offset`.
    pub continues_elsewhere: bool,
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
            continues_elsewhere: false,
        }
    }

    /// A descriptor of `tcgen05`, which has one more swizzle.
    pub fn for_tcgen05(bits: u64, transposed: bool) -> Result<Self, InvalidProduct> {
        let common = Self { continues_elsewhere: bits >> 52 & 1 != 0, ..Self::new(bits, transposed) };
        match bits >> 61 {
            _ if bits >> 46 & 7 != 1 => Err(InvalidProduct::Version(bits)),
            0 | 2 | 4 | 6 => Ok(common),
            1 => Ok(Self { swizzle: Swizzle::Bytes128In32s, ..common }),
            _ => Err(InvalidProduct::Swizzle(bits)),
        }
    }

    /// The address of a 16-byte chunk: the `index`th of a line, or if the matrix is [`Self::transposed`], the `index`th
    /// across the lines at one k. `outer` is that line, or that k.
    #[inline(always)]
    pub fn chunk(&self, outer: u32, index: u32) -> u32 {
        let span = self.swizzle.span();
        // A block has one span of each of a few `outer`s: as many as the swizzle's pattern has.
        let height = 128u32 >> self.swizzle.atom().trailing_zeros();
        let (to_next_outer, to_next_span) = match self.transposed && self.swizzle == Swizzle::None {
            true => (self.leading_offset, self.stride_offset),
            false => (self.stride_offset, self.leading_offset),
        };
        let in_span = (self.start & (span - 1)) + 16 * index;
        let in_line = if self.continues_elsewhere && in_span >= span {
            self.leading_offset + (in_span - span)
        } else {
            self.start + ((16 * index) >> span.trailing_zeros()) * to_next_span + ((16 * index) & (span - 1))
        };
        let address = in_line + (outer >> height.trailing_zeros()) * to_next_outer + (outer & (height - 1)) * span;
        self.swizzle.apply(address & 0x3ffff, self.base_offset)
    }

    /// The address of one of the eight chunks of a core matrix, which has lines from `8 * line_block`, and bytes along k
    /// from `16 * k_block`. If the matrix is [`Self::transposed`], so is what they hold.
    #[inline(always)]
    pub fn core_matrix_row(&self, line_block: u32, k_block: u32, row: u32) -> u32 {
        let (block, index) = if self.transposed { (k_block, line_block) } else { (line_block, k_block) };
        self.chunk(8 * block + row, index)
    }
}

/// Flips the sign of every element, as a scale of -1 does.
pub fn negate(element: Element, fragment: &mut [Register]) {
    let signs = element.sign_bits();
    fragment.as_flattened_mut().iter_mut().for_each(|word| *word ^= signs);
}
