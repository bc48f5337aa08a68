//! f16 and bf16, computed in f32 without branches, so that a loop over lanes vectorises.
//!
//! A value is the low 16 bits of a `u32`. An f32 is wide enough that a sum or product rounded to it first still rounds
//! to the right half.

use std::hint::select_unpredictable as select;

use super::format::Format;
use super::single;

const NAN: u32 = Format::F16.nan() as u32;

pub trait Half {
    const FORMAT: Format;

    /// Exact, and ignores the high 16 bits.
    fn widen(bits: u32) -> f32;

    /// Rounds to nearest even.
    fn narrow(value: f32) -> u32;

    #[inline(always)]
    fn neg(a: u32) -> u32 {
        select(Self::widen(a).is_nan(), NAN, (a ^ 0x8000) & 0xffff)
    }

    #[inline(always)]
    fn max(a: u32, b: u32) -> u32 {
        Self::narrow(single::max(Self::widen(a), Self::widen(b)))
    }

    #[inline(always)]
    fn add(a: u32, b: u32) -> u32 {
        Self::narrow(Self::widen(a) + Self::widen(b))
    }

    #[inline(always)]
    fn sub(a: u32, b: u32) -> u32 {
        Self::narrow(Self::widen(a) - Self::widen(b))
    }

    #[inline(always)]
    fn mul(a: u32, b: u32) -> u32 {
        Self::narrow(Self::widen(a) * Self::widen(b))
    }

    #[inline(always)]
    fn fma(a: u32, b: u32, c: u32) -> u32 {
        Self::narrow(single::fma_to_odd(Self::widen(a), Self::widen(b), Self::widen(c)))
    }
}

pub struct F16;
pub struct Bf16;

/// How much larger an f32's biased exponent is than an f16's, in place.
const REBIAS: u32 = (127 - 15) << 23;

impl Half for F16 {
    const FORMAT: Format = Format::F16;

    #[inline(always)]
    fn widen(bits: u32) -> f32 {
        let magnitude = bits & 0x7fff;
        let subnormal = magnitude as i32 as f32 / (1 << 24) as f32;
        let normal = (magnitude << 13) + select(magnitude < 0x7c00, REBIAS, 2 * REBIAS);
        f32::from_bits((bits & 0x8000) << 16 | select(magnitude < 0x400, subnormal.to_bits(), normal))
    }

    #[inline(always)]
    fn narrow(value: f32) -> u32 {
        let magnitude = value.abs().to_bits();
        // The last place of 0.5 is the smallest f16, so this addition rounds as a subnormal does.
        let subnormal = (value.abs() + 0.5).to_bits() - 0.5f32.to_bits();
        let normal = shift_to_nearest(magnitude, 13).wrapping_sub(REBIAS >> 13).min(0x7c00);
        let rounded = select(magnitude < REBIAS + (1 << 23), subnormal, normal);
        select(value.is_nan(), NAN, value.to_bits() >> 16 & 0x8000 | rounded)
    }
}

impl Half for Bf16 {
    const FORMAT: Format = Format::BF16;

    #[inline(always)]
    fn widen(bits: u32) -> f32 {
        f32::from_bits(bits << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> u32 {
        select(value.is_nan(), NAN, shift_to_nearest(value.to_bits(), 16))
    }
}

#[inline(always)]
fn shift_to_nearest(bits: u32, shift: u32) -> u32 {
    bits.wrapping_add((1 << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift
}
