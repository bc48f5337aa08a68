//! How the special-function unit interpolates.
//!
//! The top bits of a position pick a row of a table, the 17 below them feed a quadratic, and the sum is cut toward zero
//! (Oberman and Siu, "A High-Performance Area-Efficient Multifunction Interpolator", 2005).

use std::hint::select_unpredictable as select;

use crate::numeric::double::power_of_two;

pub const OFFSET_BITS: u32 = 17;
pub const FRACTION: u32 = (1 << 23) - 1;

pub struct Table<const ROWS: usize> {
    /// Added to every sum, in units of 2^-40.
    pub bias: i32,
    /// The value at the start of the row, in units of 2^-26; then its slope and curvature, in units of 2^-40.
    pub rows: [[i32; 3]; ROWS],
}

impl<const ROWS: usize> Table<ROWS> {
    /// The row, and the offset within it.
    #[inline(always)]
    fn locate(&self, position: u32) -> ([i32; 3], i32) {
        let row = (position >> OFFSET_BITS).min(ROWS as u32 - 1);
        (self.rows[row as usize], (position % (1 << OFFSET_BITS)) as i32)
    }

    /// The whole sum. It has at most 42 bits, so an f64 holds it.
    #[inline(always)]
    pub fn exact(&self, position: u32) -> f64 {
        let ([value, slope, curvature], x) = self.locate(position);
        let correction = f64::from(slope) * f64::from(x) + f64::from(curvature) * f64::from(square(x));
        f64::from(value) * power_of_two(-26) + (correction + f64::from(self.bias)) * power_of_two(-40)
    }

    /// The sum times 2^`scale`, for a table whose sums all lie from 2^`binade` to twice that. It needs only 32-bit
    /// integers, which makes it faster than [`Self::exact`].
    #[inline(always)]
    pub fn scaled(&self, position: u32, binade: i32, scale: i32) -> f32 {
        let ([value, slope, curvature], x) = self.locate(position);
        let fine = slope * (x & 511) + curvature * square(x) + self.bias;
        let sum = value + ((slope * (x >> 9) + (fine >> 9)) >> 5);
        // The significand's leading one adds itself to the exponent.
        let bits = ((126 + binade + scale) << 23) + (sum >> (3 + binade));
        f32::from_bits(select(bits > FRACTION as i32, bits as u32, 0))
    }
}

/// `x * x / 2^19`, without the partial products that weigh less than one.
#[inline(always)]
fn square(x: i32) -> i32 {
    let high = x >> 9;
    let mut sum = (high * high) >> 1;
    for bit in 2..9 {
        sum += -(x >> bit & 1) & high >> (9 - bit);
    }
    sum
}

/// Rounds toward zero.
#[inline(always)]
pub fn cut(value: f64) -> f32 {
    f64::from_bits(value.to_bits() & !((1 << 29) - 1)) as f32
}
