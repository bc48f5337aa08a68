//! One pass through a tensor core: `C += A × B` for 16 rows and any number of blocks of 8 columns.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i32x16, u32x16};

use super::tile::{self, Aligned, LeftSlice, Operands, Picks, Sums};
use super::unpack::{Left, Right, unpack};
use super::{Element, Register, TensorCore};

/// Which elements of B those of a sparse A multiply.
///
/// Word `w` of a row of A draws on words `2w` and `2w + 1` of B. It has two parts of 16 bits, or four of 8 if its
/// elements are that small, and two bits of metadata choose each part's partner among four.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sparsity([LeftSlice<u8>; 2]);

impl Sparsity {
    /// For an A of that many registers. `selector` says which lanes of each four hold the metadata.
    pub fn new(element: Element, registers: usize, metadata: &Register, selector: usize) -> Self {
        let mut choices = [[0; 64]; 2];
        for (pair, choices) in choices.iter_mut().enumerate() {
            for (row, choices) in choices.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let word = |thread: usize| metadata[4 * (row % 8) + thread % 4];
                *choices = if element.bits() >= 16 {
                    let nibbles = word(selector * registers / 2 + pair) >> (16 * (row / 8));
                    [0, 4, 8, 12].map(|shift| (nibbles >> shift) as u8)
                } else {
                    word(2 * (selector + pair) + row / 8).to_le_bytes()
                };
            }
        }
        Self(choices)
    }

    /// From the metadata of each row, as [`partner`] reads it.
    pub fn of_rows(element: Element, rows: &[u64; 16]) -> Self {
        let bits_per_word = if element.bits() >= 16 { 4 } else { 8 };
        Self([0, 4].map(|first| std::array::from_fn(|at| (rows[at / 4] >> ((first + at % 4) * bits_per_word)) as u8)))
    }

    /// The inverse, for elements of 8 bits or fewer.
    pub fn of_row(&self, row: usize) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|word| self.0[word / 4][4 * row + word % 4]))
    }

    /// Whether a tf32 of `a` that is not zero gets the halves of its partner from two places, which is undefined.
    pub fn splits_a_tf32(&self, a: &[Register]) -> bool {
        let mut pairs = a.as_flattened().iter().zip(self.0.as_flattened());
        pairs.any(|(word, choice)| word << 1 != 0 && !matches!(choice & 0xf, 0b0100 | 0b1110))
    }

    /// The choices of the low (0) or high (1) two of four parts.
    pub(super) fn half(mut self, half: usize) -> Self {
        self.0.as_flattened_mut().iter_mut().for_each(|choice| *choice >>= 4 * half);
        self
    }

    /// The choices of the first (0) or second (1) two of four registers of A.
    pub(super) fn step(self, step: usize) -> Self {
        Self([self.0[step]; 2])
    }

    #[inline(always)]
    fn picks<const SLICES: usize>(&self, element: Element) -> Picks<SLICES> {
        let per_word = element.per_register() as u8;
        let mut picks = [[0; 64]; SLICES];
        for (slice, picks) in (0u8..).zip(&mut picks) {
            let pair = slice / per_word;
            let index = slice % per_word;
            for (place, pick) in picks.iter_mut().enumerate() {
                let choice = |part: u8| self.0[usize::from(pair) % 2][place] >> (2 * part) & 3;
                let (word, partner) = match per_word {
                    1 => (choice(0) / 2, 0),
                    2 => (choice(index) / 2, choice(index) % 2),
                    4 => (index / 2, choice(index)),
                    _ => (index / 4, 2 * choice(index / 2) + index % 2),
                };
                let word = 8 * pair + 2 * (place as u8 % 4) + word;
                *pick = 4 * (word / 4 * per_word + partner) + word % 4;
            }
        }
        picks
    }
}

/// The k in B that the `k`th stored element of a row of A multiplies, given the row's metadata if A is sparse.
pub fn partner(element: Element, metadata: Option<u64>, k: usize) -> usize {
    let Some(metadata) = metadata else { return k };
    let choice = |index: usize| (metadata >> (2 * index)) as usize & 3;
    match element.bits() {
        32 => 2 * k + choice(2 * k) / 2,
        4 => k / 4 * 8 + 2 * choice(k / 2) + k % 2,
        _ => k / 2 * 4 + choice(k),
    }
}

/// The types and modifiers of a matrix product. `a` and `b` have the same width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Product {
    pub a: Element,
    pub b: Element,
    /// F16, F32 or S32.
    pub sum: Element,
    /// `.satfinite`, for integers.
    pub saturate: bool,
    /// `.xor.popc` and not `.and.popc`, for single bits.
    pub xor: bool,
}

impl Product {
    /// Adds A × B to C in one step. A has 2 or 4 registers. `b` and `c` hold one `mma` fragment for each 8 columns.
    pub fn accumulate(
        &self,
        core: &TensorCore,
        a: &[Register],
        b: &[Register],
        sparsity: Option<&Sparsity>,
        c: &mut [Register],
    ) {
        self.accumulate_at(Level::new(), core, a, b, sparsity, c);
    }

    fn accumulate_at(
        &self,
        level: Level,
        core: &TensorCore,
        a: &[Register],
        b: &[Register],
        sparsity: Option<&Sparsity>,
        c: &mut [Register],
    ) {
        let a: &[LeftSlice<u32>] = a.as_flattened().as_chunks().0;
        let multiply = match (a.len() * self.a.per_register(), sparsity.is_some()) {
            _ if self.a == Element::B1 => return dispatch!(level, simd => count_bits(simd, self.xor, a, b, c)),
            (1, false) => multiply::<1, 1>,
            (2, false) => multiply::<2, 2>,
            (4, false) => multiply::<4, 4>,
            (8, false) => multiply::<8, 8>,
            (_, false) => multiply::<16, 16>,
            (1, true) => multiply::<1, 2>,
            (2, true) => multiply::<2, 4>,
            (4, true) => multiply::<4, 8>,
            (8, true) => multiply::<8, 16>,
            (_, true) => multiply::<16, 32>,
        };
        multiply(level, self, core, a, b, sparsity, c);
    }
}

/// The product of an A with `LEFT` slices and a B with `RIGHT`.
fn multiply<const LEFT: usize, const RIGHT: usize>(
    level: Level,
    product: &Product,
    core: &TensorCore,
    a: &[LeftSlice<u32>],
    b: &[Register],
    sparsity: Option<&Sparsity>,
    c: &mut [Register],
) {
    dispatch!(level, simd => multiply_with::<_, LEFT, RIGHT>(simd, product, core, a, b, sparsity, c));
}

#[inline(always)]
fn multiply_with<S: Simd, const LEFT: usize, const RIGHT: usize>(
    simd: S,
    product: &Product,
    core: &TensorCore,
    a: &[LeftSlice<u32>],
    b: &[Register],
    sparsity: Option<&Sparsity>,
    c: &mut [Register],
) {
    let adder = core.adder(product);
    let picks = &match sparsity {
        Some(sparsity) if LEFT != RIGHT => sparsity.picks(product.a),
        _ => [[0; 64]; LEFT],
    };
    let Aligned([left, left_exponents]) = &mut Aligned([[[0; _]; LEFT]; 2]);
    let Aligned((right, right_exponents)) = &mut Aligned(([[[0; _]; RIGHT]; 2], [[[0; _]; RIGHT]; 1]));
    unpack(simd, product.a, a.as_flattened().as_chunks().0, Left { values: left, exponents: left_exponents });
    // Unlike `chunks_exact`, this needs no division, which is slow beside so short a product.
    let (mut later_b, mut later_c) = (b, c);
    let c_registers = if product.sum == Element::F16 { 2 } else { 4 };
    while let Some(b) = later_b.split_off(..a.len() * RIGHT / LEFT)
        && let Some(c) = later_c.split_off_mut(..c_registers)
    {
        let [even, odd] = right;
        unpack(simd, product.b, b, Right { even, odd, exponents: &mut right_exponents[0] });
        for band in 0..4 {
            let values = Operands { left, right, picks, band };
            let exponents = Operands { left: left_exponents, right: right_exponents, picks, band };
            let old = &tile::read_sums(c, band);
            let new = match product.sum {
                Element::S32 => add_integers(simd, values, product.saturate, old),
                _ => adder.add(simd, values, exponents, old),
            };
            tile::write_sums(&new, c, band);
        }
    }
}

#[inline(always)]
fn add_integers<S: Simd, const LEFT: usize, const RIGHT: usize>(
    simd: S,
    values: Operands<2, LEFT, RIGHT>,
    saturate: bool,
    sums: &Sums,
) -> Sums {
    // A dot product is below 2^22 in magnitude, so it is exact in f32.
    let mut dots = [f32x16::splat(simd, 0.0); 2];
    values.for_each(
        simd,
        #[inline(always)]
        |half, a, b| dots[half] += f32x16::from_bits(a) * f32x16::from_bits(b),
    );
    let mut results = *sums;
    for (result, dots) in results.iter_mut().zip(dots) {
        let (old, dots) = (u32x16::load_array(simd, *result).cast_signed(), dots.to_int::<i32x16<S>>());
        *result = if saturate { old.saturating_add(dots) } else { old + dots }.cast_unsigned().to_array();
    }
    results
}

/// The product of single bits, which go through the inner loop a word at a time.
#[inline(always)]
fn count_bits<S: Simd>(simd: S, xor: bool, a: &[LeftSlice<u32>], b: &[Register], c: &mut [Register]) {
    for (b, c) in b.chunks_exact(a.len()).zip(c.chunks_exact_mut(4)) {
        for (a, b) in a.iter().zip(b) {
            let right = &tile::right_words(simd, b).map(|half| [half.to_array()]);
            for band in 0..4 {
                let mut sums = tile::read_sums(c, band);
                Operands { left: &[*a], right, picks: &[[0; 64]], band }.for_each(
                    simd,
                    #[inline(always)]
                    |half, a, b| {
                        let counts = if xor { a ^ b } else { a & b }.count_ones();
                        sums[half] = (u32x16::load_array(simd, sums[half]) + counts).to_array();
                    },
                );
                tile::write_sums(&sums, c, band);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The recordings of a GPU test only the best instruction set that this machine has.
    #[test]
    fn the_oldest_instruction_set_gives_the_same_bits_as_the_newest() {
        use Element::*;
        let mut random = fastrand::Rng::with_seed(1);
        for (factor, sum) in [(F16, F16), (F16, F32), (Bf16, F32), (Tf32, F32), (E4m3, F32), (S8, S32), (B1, S32)] {
            let product = Product { a: factor, b: factor, sum, saturate: factor == S8, xor: false };
            // Without the top bit of each exponent, no number is infinite and no sum overflows.
            for mask in [u32::MAX, 0xbfbf_bfbf].repeat(20) {
                let registers: [Register; 10] = [(); _].map(|()| [(); _].map(|()| random.u32(..) & mask));
                let (a, b, c) = (&registers[..4], &registers[4..6], &registers[6..][..4 / sum.per_register()]);
                let [oldest, newest] = [Level::baseline(), Level::new()].map(|level| {
                    let mut sums = c.to_vec();
                    product.accumulate_at(level, &TensorCore::HOPPER, a, b, None, &mut sums);
                    sums
                });
                assert_eq!(oldest, newest, "{factor:?} into {sum:?}");
            }
        }
    }
}
