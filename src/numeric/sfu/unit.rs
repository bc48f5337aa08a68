//! The special-function unit itself: what one `MUFU` machine instruction computes.
//!
//! The top bits of a position pick a row of a table, the 17 below them feed a quadratic, and the sum is cut toward zero
//! (Oberman and Siu, "A High-Performance Area-Efficient Multifunction Interpolator", 2005). The sum has at most 44
//! bits, so an f64 holds it exactly. The functions here return that uncut value, and have no branches.

use super::tables::{EX2, LG2, RCP, RSQRT, SIN, SQRT, TANH};

const OFFSET_BITS: u32 = 17;
const FRACTION: u32 = (1 << 23) - 1;

pub struct Table<const ROWS: usize> {
    /// Added to every sum, in units of 2^-40.
    pub bias: i32,
    /// The value at the start of the row, in units of 2^-26; then its slope and curvature, in units of 2^-40.
    pub rows: [[i32; 3]; ROWS],
}

impl<const ROWS: usize> Table<ROWS> {
    #[inline]
    fn at(&self, position: u32) -> f64 {
        let [value, slope, curvature] = self.rows[(position >> OFFSET_BITS).min(ROWS as u32 - 1) as usize];
        let x = (position % (1 << OFFSET_BITS)) as i32;
        let correction = f64::from(slope) * f64::from(x) + f64::from(curvature) * f64::from(square(x));
        f64::from(value) * power_of_two(-26) + (correction + f64::from(self.bias)) * power_of_two(-40)
    }
}

/// `x * x / 2^19`, without the partial products that weigh less than one.
#[inline]
fn square(x: i32) -> i32 {
    let high = x >> 9;
    let mut sum = (high * high) >> 1;
    for bit in 2..9 {
        sum += -(x >> bit & 1) & high >> (9 - bit);
    }
    sum
}

#[inline]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// An operand as the unit reads it: to 23 fraction bits, with subnormals as zeros.
#[derive(Clone, Copy)]
pub struct Operand {
    value: f64,
    exponent: i32,
    fraction: u32,
}

impl From<f32> for Operand {
    #[inline]
    fn from(x: f32) -> Self {
        let value = crate::numeric::single::flush(x).into();
        Self { value, exponent: (x.to_bits() >> 23 & 0xff) as i32 - 127, fraction: x.to_bits() & FRACTION }
    }
}

impl From<f64> for Operand {
    /// Reads only the high word.
    #[inline]
    fn from(x: f64) -> Self {
        let high = (x.to_bits() >> 32) as u32;
        let value = f64::from_bits(u64::from(high) << 32);
        let value = if value.abs() < f64::MIN_POSITIVE { 0f64.copysign(value) } else { value };
        Self { value, exponent: (high >> 20 & 0x7ff) as i32 - 1023, fraction: high << 3 & FRACTION }
    }
}

impl Operand {
    #[inline]
    pub fn rcp(self) -> f64 {
        let result = RCP.at(self.fraction << 1) * power_of_two(-self.exponent.min(1023));
        self.unless_special(result.copysign(self.value), [f64::INFINITY, 0.0].map(|x| x.copysign(self.value)))
    }

    #[inline]
    pub fn rsqrt(self) -> f64 {
        let significand = if self.root_position() == 0 { 1.0 } else { RSQRT.at(self.root_position()) };
        let result = significand * power_of_two(-(self.exponent >> 1));
        self.unless_negative(self.unless_special(result, [f64::INFINITY.copysign(self.value), 0.0]))
    }

    #[inline]
    pub fn sqrt(self) -> f64 {
        let result = SQRT.at(self.root_position()) * power_of_two(self.exponent >> 1);
        self.unless_negative(self.unless_special(result, [self.value; 2]))
    }

    #[inline]
    pub fn lg2(self) -> f64 {
        // The sum keeps 36 fraction bits, and a negative one is negated by flipping its bits.
        let fraction = (LG2.at(self.fraction) * power_of_two(36)).floor() * power_of_two(-36);
        let sum = f64::from(self.exponent) + fraction + if self.exponent < 0 { power_of_two(-36) } else { 0.0 };
        let result = if self.value == 1.0 { 0.0 } else { sum };
        self.unless_negative(self.unless_special(result, [f64::NEG_INFINITY, f64::INFINITY]))
    }

    #[inline]
    pub fn ex2(self) -> f64 {
        // Past 255 every format has overflowed or underflowed.
        let magnitude = fixed_point(self.value.abs().min(255.0), 23) as i32;
        // A negative operand is negated by flipping its bits, unless it is whole.
        let negated = -magnitude - i32::from(magnitude as u32 & FRACTION != 0);
        let fixed = if self.value < 0.0 { negated } else { magnitude };
        let result = EX2.at(fixed as u32 & FRACTION) * power_of_two((fixed >> 23) - 1);
        if self.value.is_nan() { f64::NAN } else { result }
    }

    /// The operand is in whole turns.
    #[inline]
    pub fn sin(self) -> f64 {
        self.wave(0) * 1f64.copysign(self.value)
    }

    #[inline]
    pub fn cos(self) -> f64 {
        self.wave(1)
    }

    #[inline]
    fn wave(self, quarters_ahead: u32) -> f64 {
        let turns = self.value.abs();
        let phase = fixed_point(turns - turns.floor(), 25).wrapping_add(quarters_ahead << 23);
        let height = SIN.at(if phase & 1 << 23 == 0 { phase } else { !phase } & FRACTION);
        let result = if phase & 1 << 24 == 0 { height } else { -height };
        if self.value.is_finite() { result } else { f64::NAN }
    }

    /// The table covers magnitudes from 2^-8 to 8.
    #[inline]
    pub fn tanh(self) -> f64 {
        /// For each binade, its first row and how many fraction bits pick a row.
        static BINADES: [(u32, u32); 11] =
            [(0, 0), (1, 0), (2, 0), (3, 1), (5, 1), (7, 2), (11, 2), (15, 2), (19, 3), (27, 4), (43, 3)];
        let (first_row, row_bits) = BINADES[(self.exponent + 8).clamp(0, 10) as usize];
        let magnitude = TANH.at((first_row << OFFSET_BITS) + (self.fraction >> (23 - OFFSET_BITS - row_bits)));
        if self.exponent < 3 { magnitude } else { 1.0 }.copysign(self.value)
    }

    /// The roots' tables cover two binades.
    #[inline]
    fn root_position(self) -> u32 {
        (self.exponent as u32 & 1) << 23 | self.fraction
    }

    #[inline]
    fn unless_special(self, result: f64, [at_zero, at_infinity]: [f64; 2]) -> f64 {
        let beyond = if self.value.is_nan() { f64::NAN } else { at_infinity };
        let result = if self.value.is_finite() { result } else { beyond };
        if self.value == 0.0 { at_zero } else { result }
    }

    #[inline]
    fn unless_negative(self, result: f64) -> f64 {
        if self.value < 0.0 { f64::NAN } else { result }
    }
}

/// A small positive number, cut to `places` fraction bits. Unlike `as`, this vectorises.
#[inline]
fn fixed_point(value: f64, places: i32) -> u32 {
    ((value * power_of_two(places)).floor() + power_of_two(52)).to_bits() as u32
}
