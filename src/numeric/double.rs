//! f64 arithmetic, rounded to nearest even, without branches, so that a loop over lanes vectorises.
//!
//! An operand that is a NaN passes through, quieted. Where there are several, which one wins is as an H100 chose in
//! kernels of one instruction; the driver's compiler is free to swap the operands.

use std::hint::select_unpredictable as select;

use super::format::Rounding;

/// What an invalid operation gives.
pub const NAN: f64 = f64::from_bits(0xfff8 << 48);

/// Adding this to a whole number leaves the integer in the low bits. Unlike `as`, it vectorises.
pub const ALIGN: f64 = (3u64 << 51) as f64;

/// The exponent must be that of a normal number.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[inline(always)]
pub fn quiet(nan: f64) -> f64 {
    f64::from_bits(nan.to_bits() | 1 << 51)
}

/// `result` if it is a number, or else the first NaN among `operands`, or else [`NAN`].
#[inline(always)]
pub fn pass_nan<const N: usize>(result: f64, operands: [f64; N]) -> f64 {
    let mut nan = NAN;
    for operand in operands.into_iter().rev() {
        nan = if operand.is_nan() { operand } else { nan };
    }
    if result.is_nan() { quiet(nan) } else { result }
}

#[inline(always)]
pub fn abs(a: f64) -> f64 {
    pass_nan(a.abs(), [a])
}

#[inline(always)]
pub fn neg(a: f64) -> f64 {
    pass_nan(-a, [a])
}

#[inline(always)]
pub fn add(a: f64, b: f64) -> f64 {
    pass_nan(a + b, [b, a])
}

#[inline(always)]
pub fn sub(a: f64, b: f64) -> f64 {
    pass_nan(a - b, [b, a])
}

#[inline(always)]
pub fn mul(a: f64, b: f64) -> f64 {
    pass_nan(a * b, [b, a])
}

#[inline(always)]
pub fn fma(a: f64, b: f64, c: f64) -> f64 {
    pass_nan(a.mul_add(b, c), [b, c, a])
}

#[inline(always)]
pub fn div(a: f64, b: f64) -> f64 {
    pass_nan(a / b, [a, b])
}

#[inline(always)]
pub fn sqrt(a: f64) -> f64 {
    pass_nan(a.sqrt(), [a])
}

/// Ignores one NaN, and puts -0 below +0.
#[inline(always)]
pub fn min(a: f64, b: f64) -> f64 {
    let lesser = if (a < b) | b.is_nan() { a } else { b };
    pass_nan(if a == b { f64::from_bits(a.to_bits() | b.to_bits()) } else { lesser }, [b])
}

#[inline(always)]
pub fn max(a: f64, b: f64) -> f64 {
    let greater = if (a > b) | b.is_nan() { a } else { b };
    pass_nan(if a == b { f64::from_bits(a.to_bits() & b.to_bits()) } else { greater }, [b])
}

/// `a`, rounded to a whole number.
#[inline(always)]
pub fn round(a: f64, rounding: Rounding) -> f64 {
    let whole = match rounding {
        Rounding::NearestEven => a.round_ties_even(),
        Rounding::NearestAway => a.round(),
        Rounding::TowardZero => a.trunc(),
        Rounding::Down => a.floor(),
        Rounding::Up => a.ceil(),
    };
    pass_nan(whole, [a])
}

/// The bits of the whole number `a`, clamped to the range of an s32 or u32. A NaN gives only the top bit.
#[inline(always)]
pub fn to_integer(a: f64, signed: bool) -> u32 {
    let (least, most) = if signed { (i32::MIN.into(), i32::MAX.into()) } else { (0.0, u32::MAX.into()) };
    select(a.is_nan(), 1 << 31, (a.max(least).min(most) + ALIGN).to_bits() as u32)
}
