//! Fragments as the vectors that the inner loop of a product runs over.
//!
//! In a fragment, lanes come in 8 groups of 4. Group `g` holds rows `g` and `g + 8` of A, C and D, and column `g` of B.
//! Its four lanes take turns at the words along k, and at pairs of columns of C and D.
//!
//! Sums stay in that order. The order of k does not matter to a sum, so operands stay nearly where they are too, in
//! *slices* of four k: the same element of the words of four lanes. Everything here is inlined into callers that are
//! compiled for each instruction set.

use fearless_simd::prelude::*;
use fearless_simd::{u8x64, u32x4, u32x16};

use super::Register;

/// Four rows, with one value for each of their four lanes. That is one vector of the widest kind.
pub type Band<T> = [T; 16];

/// The sums of four rows and 8 columns: those of the even columns, and those of the odd ones.
pub type Sums = [Band<u32>; 2];

/// A slice of A: four k for each of 16 rows.
pub type LeftSlice<T> = [T; 64];

/// A slice of B, for half of its columns: four columns for each of four k.
pub type RightSlice = [u32; 16];

/// For each operand in the slices of a sparse A, the row among the slices of B that it multiplies.
pub type Picks<const SLICES: usize> = [LeftSlice<u8>; SLICES];

/// Keeps the vectors of an array on the stack from straddling cache lines.
#[repr(align(64))]
pub struct Aligned<T>(pub T);

#[inline(always)]
pub fn halves<S: Simd>(simd: S, register: &Register) -> [u32x16<S>; 2] {
    [u32x16::from_slice(simd, &register[..16]), u32x16::from_slice(simd, &register[16..])]
}

/// Puts the words of a register of B in the order of slices: that of the even columns, and that of the odd ones.
#[inline(always)]
pub fn right_words<S: Simd>(simd: S, register: &Register) -> [u32x16<S>; 2] {
    let [low, high] = halves(simd, register);
    // Each round moves the lowest bit of a word's index to the top: first the two of its lane, then its column's parity.
    let (even_lanes, odd_lanes) = low.deinterleave(high);
    let (low, high) = even_lanes.deinterleave(odd_lanes);
    let (even_columns, odd_columns) = low.deinterleave(high);
    [even_columns, odd_columns]
}

/// Reads a band from the 4 registers that hold 16 rows, or the 2 that hold them in f16, which lands in the low halves.
#[inline(always)]
pub fn read_sums(registers: &[Register], band: usize) -> Sums {
    let part = |register: usize| -> Band<u32> { registers[register].as_chunks().0[band % 2] };
    match registers {
        [_, _] => [part(band / 2), part(band / 2).map(|word| word >> 16)],
        _ => [part(band / 2 * 2), part(band / 2 * 2 + 1)],
    }
}

/// The inverse of [`read_sums`].
#[inline(always)]
pub fn write_sums([even, odd]: &Sums, registers: &mut [Register], band: usize) {
    if let [_, _] = registers {
        registers[band / 2].as_chunks_mut::<16>().0[band % 2] = std::array::from_fn(|at| even[at] | odd[at] << 16);
    } else {
        registers[band / 2 * 2].as_chunks_mut().0[band % 2] = *even;
        registers[band / 2 * 2 + 1].as_chunks_mut().0[band % 2] = *odd;
    }
}

/// One quantity, such as the value or the exponent, of the operands that go into one band of sums.
///
/// B comes in two `HALVES`, the even and the odd columns, or in one if each word holds both. If B is deeper, A is sparse.
#[derive(Clone, Copy)]
pub struct Operands<'a, const HALVES: usize, const LEFT: usize, const RIGHT: usize> {
    pub left: &'a [LeftSlice<u32>; LEFT],
    pub right: &'a [[RightSlice; RIGHT]; HALVES],
    pub picks: &'a Picks<LEFT>,
    pub band: usize,
}

impl<const HALVES: usize, const LEFT: usize, const RIGHT: usize> Operands<'_, HALVES, LEFT, RIGHT> {
    /// Where a slice of A has the operand of one of the band's rows that a lane holds.
    #[inline(always)]
    fn place(&self, row: usize, lane: usize) -> usize {
        16 * (self.band % 4) + 4 * row + lane
    }

    /// The four columns of B that an operand of A multiplies.
    #[inline(always)]
    fn partners(&self, half: usize, slice: usize, row: usize, lane: usize) -> &[u32; 4] {
        let picked = usize::from(self.picks[slice][self.place(row, lane)]) % (4 * RIGHT);
        &self.right[half].as_flattened().as_chunks().0[if LEFT == RIGHT { 4 * slice + lane } else { picked }]
    }

    /// The two factors of each term of one sum.
    pub fn terms(&self, half: usize, index: usize) -> impl Iterator<Item = (u32, u32)> {
        let (row, column) = (index / 4, index % 4);
        (0..4 * LEFT).map(move |k| {
            let (slice, lane) = (k / 4, k % 4);
            (self.left[slice][self.place(row, lane)], self.partners(half, slice, row, lane)[column])
        })
    }

    /// For each k and each half, gives `step` that half's number and the factors of its 16 sums.
    #[inline(always)]
    pub fn for_each<S: Simd>(&self, simd: S, mut step: impl FnMut(usize, u32x16<S>, u32x16<S>)) {
        for slice in 0..LEFT {
            let left = u32x16::from_slice(simd, &self.left[slice][self.place(0, 0)..][..16]);
            for lane in 0..4 {
                let bytes_of_lane = u32x16::splat(simd, 0x0302_0100 + 0x0404_0404 * lane as u32);
                let a = left.swizzle_dyn_within_blocks(bytes_of_lane.bitcast::<u8x64<S>>());
                for half in 0..HALVES {
                    step(half, a, self.partners_of_band(simd, half, slice, lane));
                }
            }
        }
    }

    #[inline(always)]
    fn partners_of_band<S: Simd>(&self, simd: S, half: usize, slice: usize, lane: usize) -> u32x16<S> {
        let of_row = |row| u32x4::load_array_ref(simd, self.partners(half, slice, row, lane));
        if LEFT == RIGHT {
            u32x16::block_splat(of_row(0))
        } else {
            of_row(0).combine(of_row(1)).combine(of_row(2).combine(of_row(3)))
        }
    }
}
