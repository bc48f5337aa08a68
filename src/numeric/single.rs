//! f32 arithmetic on the host's floating-point unit, without branches, so that a loop over lanes vectorises.
//!
//! Results round to nearest even unless a function says otherwise. The `_ftz` functions treat subnormals as zeros.

use std::hint::select_unpredictable as select;
use std::ops::{Add, Sub};

use super::double;
use super::format::{Format, Rounding};

/// The only NaN that f32 arithmetic gives.
pub const NAN: f32 = f32::from_bits(Format::F32.nan() as u32);

#[inline(always)]
pub fn canonical(x: f32) -> f32 {
    select(x.is_nan(), NAN, x)
}

/// Whether `x` is subnormal or zero.
#[inline(always)]
pub fn is_tiny(x: f32) -> bool {
    x.abs() < f32::MIN_POSITIVE
}

#[inline(always)]
pub fn flush(x: f32) -> f32 {
    select(is_tiny(x), 0f32.copysign(x), x)
}

/// `.sat`: clamps to [+0, 1], and turns a NaN into +0.
#[inline(always)]
pub fn saturate(x: f32) -> f32 {
    let above_zero = if x > 0.0 { x } else { 0.0 };
    if above_zero < 1.0 { above_zero } else { 1.0 }
}

#[inline(always)]
pub fn abs(a: f32) -> f32 {
    canonical(a.abs())
}

#[inline(always)]
pub fn neg(a: f32) -> f32 {
    canonical(-a)
}

#[inline(always)]
pub fn add(a: f32, b: f32) -> f32 {
    canonical(a + b)
}

#[inline(always)]
pub fn sub(a: f32, b: f32) -> f32 {
    canonical(a - b)
}

#[inline(always)]
pub fn mul(a: f32, b: f32) -> f32 {
    canonical(a * b)
}

#[inline(always)]
pub fn fma(a: f32, b: f32, c: f32) -> f32 {
    canonical(a.mul_add(b, c))
}

#[inline(always)]
pub fn div(a: f32, b: f32) -> f32 {
    canonical(a / b)
}

#[inline(always)]
pub fn sqrt(a: f32) -> f32 {
    // Given `canonical(a.sqrt())`, the optimiser would keep the host's NaN in place of ours.
    select(a >= 0.0, a.abs().sqrt().copysign(a), NAN)
}

/// Ignores one NaN, and puts -0 below +0.
#[inline(always)]
pub fn min(a: f32, b: f32) -> f32 {
    let lesser = if (a < b) | b.is_nan() { a } else { b };
    canonical(if a == b { f32::from_bits(a.to_bits() | b.to_bits()) } else { lesser })
}

#[inline(always)]
pub fn max(a: f32, b: f32) -> f32 {
    let greater = if (a > b) | b.is_nan() { a } else { b };
    canonical(if a == b { f32::from_bits(a.to_bits() & b.to_bits()) } else { greater })
}

/// `.NaN`: `result`, if both operands are numbers.
#[inline(always)]
pub fn unless_nan(a: f32, b: f32, result: f32) -> f32 {
    if a.is_nan() | b.is_nan() { NAN } else { result }
}

/// A sum that is subnormal is also exact, so flushing it needs no second look.
#[inline(always)]
pub fn add_ftz(a: f32, b: f32) -> f32 {
    flush(add(flush(a), flush(b)))
}

#[inline(always)]
pub fn mul_ftz(a: f32, b: f32) -> f32 {
    let (a, b) = (flush(a), flush(b));
    flush_by_double(a * b, (a + a) * b)
}

#[inline(always)]
pub fn fma_ftz(a: f32, b: f32, c: f32) -> f32 {
    let (a, b, c) = (flush(a), flush(b), flush(c));
    flush_by_double(a.mul_add(b, c), (a + a).mul_add(b, c + c))
}

#[inline(always)]
pub fn div_ftz(a: f32, b: f32) -> f32 {
    let (a, b) = (flush(a), flush(b));
    flush_by_double(a / b, (a + a) / b)
}

/// The GPU flushes what is tiny at full precision, which a result just below the smallest normal has only when doubled.
#[inline(always)]
fn flush_by_double(result: f32, doubled: f32) -> f32 {
    select(doubled.abs() < 2.0 * f32::MIN_POSITIVE, 0f32.copysign(result), canonical(result))
}

/// `a * b`, rounded toward zero, down or up.
#[inline(always)]
pub fn mul_directed(a: f32, b: f32, rounding: Rounding) -> f32 {
    fma_directed(a, b, if rounding == Rounding::Down { 0.0 } else { -0.0 }, rounding)
}

/// `a * b + c`, rounded toward zero, down or up.
#[inline(always)]
pub fn fma_directed(a: f32, b: f32, c: f32, rounding: Rounding) -> f32 {
    // Rounding down is rounding the negated sum up, which also gives an exact zero its sign.
    let flip = |x: f32| if rounding == Rounding::Down { -x } else { x };
    let (nearest, excess) = fma_with_excess(flip(a), b, flip(c));
    let grows = (rounding != Rounding::TowardZero) & nearest.is_sign_positive();
    let bits = nearest.to_bits() + u32::from(grows & (excess > 0.0)) - u32::from(!grows & (excess < 0.0));
    canonical(flip(f32::from_bits(bits)))
}

#[inline(always)]
pub fn fma_directed_ftz(a: f32, b: f32, c: f32, rounding: Rounding) -> f32 {
    let (a, b, c) = (flush(a), flush(b), flush(c));
    flush_by_double(fma_directed(a, b, c, rounding), fma_directed(a + a, b, c + c, rounding))
}

/// `cvt.rn.ftz.f32.f64`, which keeps the payload of a NaN.
#[inline(always)]
pub fn narrow_ftz(a: f64) -> f32 {
    select(a.is_nan(), a as f32, flush_by_double(a as f32, (a + a) as f32))
}

/// `a * b + c`, with the last bit set if it is inexact, so that rounding it to a narrower format rounds only once.
#[inline(always)]
pub fn fma_to_odd(a: f32, b: f32, c: f32) -> f32 {
    let (nearest, excess) = fma_with_excess(a, b, c);
    to_odd(nearest, excess < 0.0, excess > 0.0)
}

/// The same for `a + b`, which must not overflow.
#[inline(always)]
pub fn add_to_odd(a: f32, b: f32) -> f32 {
    let (sum, lost) = two_sum(a, b);
    let excess = lost * 1f32.copysign(sum);
    to_odd(sum, excess < 0.0, excess > 0.0)
}

#[inline(always)]
fn to_odd(nearest: f32, is_too_large: bool, is_too_small: bool) -> f32 {
    f32::from_bits((nearest.to_bits() - u32::from(is_too_large)) | u32::from(is_too_large | is_too_small))
}

/// Knuth's two-sum: the rounded sum, and what rounding lost.
#[inline(always)]
fn two_sum<T: Copy + Add<Output = T> + Sub<Output = T>>(a: T, b: T) -> (T, T) {
    let sum = a + b;
    let b_kept = sum - a;
    (sum, (a - (sum - b_kept)) + (b - b_kept))
}

/// An f32 next to `a * b + c`, and by about how much the true magnitude exceeds it (NaN if an operand is not finite).
#[inline(always)]
fn fma_with_excess(a: f32, b: f32, c: f32) -> (f32, f64) {
    let (sum, lost) = two_sum(f64::from(a) * f64::from(b), f64::from(c));
    let nearest = sum as f32;
    (nearest, ((sum - f64::from(nearest)) + lost) * 1f64.copysign(sum))
}

/// `a`, rounded to a whole number.
#[inline(always)]
pub fn round(a: f32, rounding: Rounding) -> f32 {
    canonical(match rounding {
        Rounding::NearestEven => a.round_ties_even(),
        Rounding::NearestAway => a.round(),
        Rounding::TowardZero => a.trunc(),
        Rounding::Down => a.floor(),
        Rounding::Up => a.ceil(),
    })
}

/// The bits of the whole number `a`, clamped to the range of an s32 or u32. A NaN gives zero.
#[inline(always)]
pub fn to_integer(a: f32, signed: bool) -> u32 {
    select(a.is_nan(), 0, double::to_integer(a.into(), signed))
}
