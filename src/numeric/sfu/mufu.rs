//! What one `MUFU`, the machine instruction of the special-function unit, computes on an f32.
//!
//! Subnormal operands and results are zeros. A loop over lanes vectorises only if no table is read under a branch,
//! hence `select`.

use std::hint::select_unpredictable as select;

use super::tables::{EX2, LG2, RCP, RSQRT, SIN, SQRT, TANH};
use super::unit::{FRACTION, OFFSET_BITS, cut};
use crate::numeric::double::power_of_two;
use crate::numeric::single::{NAN, canonical, is_tiny};

#[inline(always)]
fn exponent(x: f32) -> i32 {
    (x.to_bits() >> 23 & 0xff) as i32 - 127
}

#[inline(always)]
fn fraction(x: f32) -> u32 {
    x.to_bits() & FRACTION
}

/// The low 32 bits of the magnitude of `x`, cut to `places` fraction bits.
#[inline(always)]
fn fixed_point(x: f32, places: i32) -> u32 {
    let significand = fraction(x) | 1 << 23;
    let shift = exponent(x) + places - 23;
    significand << shift.clamp(0, 31) >> (-shift).clamp(0, 31)
}

/// The roots' tables cover two binades.
#[inline(always)]
fn root_position(x: f32) -> u32 {
    (exponent(x) as u32 & 1) << 23 | fraction(x)
}

/// `result`, for a function that is defined on positive numbers.
#[inline(always)]
fn on_positives(x: f32, result: f32, at_zero: f32, at_infinity: f32) -> f32 {
    let result = select(x == f32::INFINITY, at_infinity, result);
    let result = select(x > 0.0, result, NAN);
    select(is_tiny(x), at_zero, result)
}

#[inline(always)]
pub fn rcp(x: f32) -> f32 {
    let magnitude = RCP.scaled(fraction(x) << 1, -1, -exponent(x));
    let result = select(is_tiny(x), f32::INFINITY, magnitude).copysign(x);
    select(x.is_nan(), NAN, result)
}

#[inline(always)]
pub fn rsqrt(x: f32) -> f32 {
    let result = RSQRT.scaled(root_position(x), -1, -(exponent(x) >> 1));
    // The table falls one place short at a power of four, where the unit is exact.
    let result = f32::from_bits(result.to_bits() + u32::from(root_position(x) == 0));
    on_positives(x, result, f32::INFINITY.copysign(x), 0.0)
}

#[inline(always)]
pub fn sqrt(x: f32) -> f32 {
    on_positives(x, SQRT.scaled(root_position(x), 0, exponent(x) >> 1), 0f32.copysign(x), f32::INFINITY)
}

#[inline(always)]
pub fn lg2(x: f32) -> f32 {
    // The sum keeps 36 fraction bits, and a negative one is negated by flipping its bits.
    let fraction = (LG2.exact(fraction(x)) * power_of_two(36)).floor() + f64::from(exponent(x) < 0);
    let result = cut(f64::from(exponent(x)) + fraction * power_of_two(-36));
    on_positives(x, select(x == 1.0, 0.0, result), f32::NEG_INFINITY, f32::INFINITY)
}

#[inline(always)]
pub fn ex2(x: f32) -> f32 {
    let magnitude = fixed_point(f32::from_bits(x.abs().to_bits().min(128f32.to_bits())), 23);
    // A negative operand is negated by flipping its bits, unless it is whole.
    let negated = (!magnitude).wrapping_add(u32::from(magnitude & FRACTION == 0));
    let fixed = select(x < 0.0, negated, magnitude);
    let result = EX2.scaled(fixed & FRACTION, 1, (fixed as i32 >> 23) - 1);
    select(x.is_nan(), NAN, result)
}

#[inline(always)]
pub fn sin(turns: f32) -> f32 {
    wave(turns, 0, turns.is_sign_negative())
}

#[inline(always)]
pub fn cos(turns: f32) -> f32 {
    wave(turns, 1, false)
}

/// The table covers a quarter of a turn.
#[inline(always)]
fn wave(turns: f32, quarters_ahead: u32, negated: bool) -> f32 {
    let phase = fixed_point(turns, 25).wrapping_add(quarters_ahead << 23);
    let height = cut(SIN.exact(select(phase & 1 << 23 == 0, phase, !phase) & FRACTION));
    let result = select((phase & 1 << 24 != 0) == negated, height, -height);
    select(turns.is_finite(), result, NAN)
}

/// The table covers magnitudes from 2^-8 to 8. Anything smaller is returned as it is, even a subnormal.
#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    /// For each binade, its first row and how many fraction bits pick a row.
    static BINADES: [(u32, u32); 11] =
        [(0, 0), (1, 0), (2, 0), (3, 1), (5, 1), (7, 2), (11, 2), (15, 2), (19, 3), (27, 4), (43, 3)];
    let (first_row, row_bits) = BINADES[(exponent(x) + 8).clamp(0, 10) as usize];
    let magnitude = cut(TANH.exact((first_row << OFFSET_BITS) + (fraction(x) >> (23 - OFFSET_BITS - row_bits))));
    let magnitude = select(x.abs() < 8.0, magnitude, 1.0);
    canonical(select(x.abs() >= 1.0 / 256.0, magnitude.copysign(x), x))
}
