//! The `.approx` and `.full` instructions.
//!
//! Each is what the driver's compiler makes of it: the special-function [`unit`], which knows no subnormals, with some
//! scaling around it where the instruction has no `.ftz`.

mod mufu;
mod tables;
mod unit;

use std::hint::select_unpredictable as select;

use super::double::{self, power_of_two};
use super::format::{Format, Rounding, Unpacked};
use super::half::{Bf16, F16, Half};
use super::single::{self, is_tiny};
pub use mufu::{ex2 as ex2_ftz, lg2 as lg2_ftz, rcp as rcp_ftz, rsqrt as rsqrt_ftz, sqrt as sqrt_ftz, tanh};

/// Lifts every subnormal f32 into the normal range.
const LIFT: f32 = (1 << 24) as f32;
/// Above this, a reciprocal is subnormal.
const HUGE: f32 = 1.0 / f32::MIN_POSITIVE;

/// `scale` for a subnormal, and otherwise 1.
#[inline(always)]
fn if_tiny(a: f32, scale: f32) -> f32 {
    select(is_tiny(a), scale, 1.0)
}

#[inline(always)]
pub fn rcp(a: f32) -> f32 {
    Division::reciprocal_of(false).apply(1.0, a)
}

#[inline(always)]
pub fn rsqrt(a: f32) -> f32 {
    single::mul(rsqrt_ftz(a * if_tiny(a, LIFT)), if_tiny(a, 4096.0))
}

#[inline(always)]
pub fn sqrt(a: f32) -> f32 {
    single::mul(sqrt_ftz(a * if_tiny(a, LIFT)), if_tiny(a, 1.0 / 4096.0))
}

#[inline(always)]
pub fn lg2(a: f32) -> f32 {
    single::sub(lg2_ftz(a * if_tiny(a, LIFT)), select(is_tiny(a), 24.0, 0.0))
}

#[inline(always)]
pub fn ex2(a: f32) -> f32 {
    let underflows = a < -126.0;
    let power = ex2_ftz(a * select(underflows, 0.5, 1.0));
    single::mul(power, select(underflows, power, 1.0))
}

/// The same with and without `.ftz`.
#[inline(always)]
pub fn sin(a: f32) -> f32 {
    mufu::sin(turns(a))
}

#[inline(always)]
pub fn cos(a: f32) -> f32 {
    mufu::cos(turns(a))
}

#[inline(always)]
fn turns(radians: f32) -> f32 {
    unit::cut(f64::from(radians) * f64::from(std::f32::consts::FRAC_1_PI / 2.0))
}

/// `div.approx` or `div.full`: the product of a scaled dividend and the reciprocal of a divisor scaled alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Division {
    pub full: bool,
    pub flush: bool,
}

impl Division {
    /// The division of one that `rcp.approx` is.
    pub const fn reciprocal_of(flush: bool) -> Self {
        Self { full: !flush, flush }
    }

    /// Keeps the divisor from being subnormal, and for `.full` its reciprocal too.
    #[inline(always)]
    fn scale(self, b: f32) -> f32 {
        select(self.full & (b.abs() > HUGE), 0.25, select(self.flush, 1.0, if_tiny(b, LIFT)))
    }

    #[inline(always)]
    pub fn dividend(self, a: f32, b: f32) -> f32 {
        select(self.flush, single::mul_ftz(a, self.scale(b)), a * self.scale(b))
    }

    #[inline(always)]
    pub fn reciprocal(self, b: f32) -> f32 {
        rcp_ftz(b * self.scale(b))
    }

    /// The driver's compiler works out the reciprocal of a constant itself, and rounds it correctly.
    pub fn folded_reciprocal(self, b: f32) -> f32 {
        single::div_ftz(1.0, b * self.scale(b))
    }

    /// The quotient of two constants.
    pub fn folded(self, a: f32, b: f32) -> f32 {
        self.multiply(self.dividend(a, b), self.folded_reciprocal(b))
    }

    #[inline(always)]
    pub fn apply(self, a: f32, b: f32) -> f32 {
        self.multiply(self.dividend(a, b), self.reciprocal(b))
    }

    #[inline(always)]
    fn multiply(self, dividend: f32, reciprocal: f32) -> f32 {
        if self.flush { single::mul_ftz(dividend, reciprocal) } else { single::mul(dividend, reciprocal) }
    }
}

/// What the driver's compiler makes of an approximate function of a constant: the `exact` one, rounded. It leaves to
/// the unit those whose result is not a normal number.
pub fn folded(exact: fn(f64) -> f64, a: f32, flush: bool) -> Option<f32> {
    Some(exact(if flush { single::flush(a) } else { a }.into()) as f32).filter(|result| result.is_normal())
}

#[inline(always)]
pub fn rcp_ftz_f64(a: f64) -> f64 {
    on_high_word(a, mufu::rcp, -2)
}

#[inline(always)]
pub fn rsqrt_ftz_f64(a: f64) -> f64 {
    on_high_word(a, mufu::rsqrt, -1)
}

/// The unit reads and writes only the high word of an f64. `function` raises to the power `halves / 2`.
#[inline(always)]
fn on_high_word(a: f64, function: fn(f32) -> f32, halves: i32) -> f64 {
    let high_word = |bits: u64| f64::from_bits(Format::F64.flush(bits) >> 32 << 32);
    let a = high_word(a.to_bits());
    let fours = if a.is_normal() { ((a.abs().to_bits() >> 52) as i32 - 1023) >> 1 } else { 0 };
    let result = f64::from(function((a * power_of_two(-2 * fours)) as f32)) * power_of_two(halves * fours);
    high_word(if result.is_nan() { Format::F64.nan() } else { result.to_bits() })
}

/// The unit's estimate, refined by one step of third order.
#[inline(always)]
pub fn rsqrt_f64(a: f64) -> f64 {
    let (x, scale) = select(a.is_subnormal(), (a * power_of_two(54), power_of_two(27)), (a, 1.0));
    let estimate = rsqrt_ftz_f64(x);
    let error = x.mul_add(-(estimate * estimate), 1.0);
    let refined = error.mul_add(0.375, 0.5).mul_add(estimate * error, estimate) * scale;
    select(a > 0.0 && a < f64::INFINITY, refined, double::div(1.0, double::sqrt(a)))
}

/// The unit's half-precision result: the f32 result, cut further.
fn cut_half<H: Half>(value: f32) -> u32 {
    let format = H::FORMAT;
    let nearest = H::narrow(value);
    match Format::F32.unpack(value.to_bits().into()) {
        Unpacked::Finite(finite) if value < power_of_two(format.bias() + 1) as f32 => {
            format.round(finite, Rounding::TowardZero) as u32
        }
        _ => nearest,
    }
}

pub fn ex2_f16(a: u32) -> u32 {
    cut_half::<F16>(ex2_ftz(F16::widen(a)))
}

pub fn ex2_ftz_bf16(a: u32) -> u32 {
    cut_half::<Bf16>(ex2_ftz(Bf16::widen(a)))
}

pub fn tanh_half<H: Half>(a: u32) -> u32 {
    cut_half::<H>(tanh(H::widen(a)))
}
