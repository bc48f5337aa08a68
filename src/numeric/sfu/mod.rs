//! The `.approx` and `.full` instructions.
//!
//! Each is what the driver's compiler makes of it: the special-function [`unit`], which knows no subnormals, with some
//! scaling around it where the instruction has no `.ftz`.

mod tables;
mod unit;

use super::format::{Format, Rounding, Unpacked};
use super::half::{Bf16, F16, Half};
use super::{double, single};
use unit::{Operand, power_of_two};

/// Lifts every subnormal f32 into the normal range.
const LIFT: f32 = (1 << 24) as f32;
/// Above this, a reciprocal is subnormal.
const HUGE: f32 = 1.0 / f32::MIN_POSITIVE;

/// The unit's f32 result.
#[inline]
fn cut(value: f64) -> f32 {
    let kept = f64::from_bits(value.to_bits() & !((1 << 29) - 1));
    single::canonical(if kept.abs() < f32::MIN_POSITIVE.into() { 0f64.copysign(kept) } else { kept } as f32)
}

#[inline]
fn is_tiny(a: f32) -> bool {
    a.abs() < f32::MIN_POSITIVE
}

/// `scale` for a subnormal, and otherwise 1.
#[inline]
fn if_tiny(a: f32, scale: f32) -> f32 {
    if is_tiny(a) { scale } else { 1.0 }
}

/// What a divisor is multiplied by, so that neither it nor its reciprocal is subnormal.
#[inline]
fn divisor_scale(b: f32) -> f32 {
    if b.abs() > HUGE { 0.25 } else { if_tiny(b, LIFT) }
}

#[inline]
pub fn rcp_ftz(a: f32) -> f32 {
    cut(Operand::from(a).rcp())
}

#[inline]
pub fn rcp(a: f32) -> f32 {
    single::mul(rcp_ftz(a * divisor_scale(a)), divisor_scale(a))
}

#[inline]
pub fn rsqrt_ftz(a: f32) -> f32 {
    cut(Operand::from(a).rsqrt())
}

#[inline]
pub fn rsqrt(a: f32) -> f32 {
    single::mul(rsqrt_ftz(a * if_tiny(a, LIFT)), if_tiny(a, 4096.0))
}

#[inline]
pub fn sqrt_ftz(a: f32) -> f32 {
    cut(Operand::from(a).sqrt())
}

#[inline]
pub fn sqrt(a: f32) -> f32 {
    single::mul(sqrt_ftz(a * if_tiny(a, LIFT)), if_tiny(a, 1.0 / 4096.0))
}

#[inline]
pub fn lg2_ftz(a: f32) -> f32 {
    cut(Operand::from(a).lg2())
}

#[inline]
pub fn lg2(a: f32) -> f32 {
    single::sub(lg2_ftz(a * if_tiny(a, LIFT)), if is_tiny(a) { 24.0 } else { 0.0 })
}

#[inline]
pub fn ex2_ftz(a: f32) -> f32 {
    cut(Operand::from(a).ex2())
}

#[inline]
pub fn ex2(a: f32) -> f32 {
    let underflows = a < -126.0;
    let power = ex2_ftz(if underflows { a * 0.5 } else { a });
    if underflows { power * power } else { power }
}

/// The same with and without `.ftz`.
#[inline]
pub fn sin(a: f32) -> f32 {
    cut(turns(a).sin())
}

#[inline]
pub fn cos(a: f32) -> f32 {
    cut(turns(a).cos())
}

#[inline]
fn turns(radians: f32) -> Operand {
    cut(f64::from(radians) * f64::from(std::f32::consts::FRAC_1_PI / 2.0)).into()
}

#[inline]
pub fn tanh(a: f32) -> f32 {
    single::canonical(if a.abs() >= 1.0 / 256.0 { cut(Operand::from(a).tanh()) } else { a })
}

#[inline]
pub fn div_ftz(a: f32, b: f32) -> f32 {
    single::mul_ftz(a, rcp_ftz(b))
}

#[inline]
pub fn div(a: f32, b: f32) -> f32 {
    single::mul(a * if_tiny(b, LIFT), rcp_ftz(b * if_tiny(b, LIFT)))
}

#[inline]
pub fn div_full_ftz(a: f32, b: f32) -> f32 {
    let scale = if b.abs() > HUGE { 0.25 } else { 1.0 };
    div_ftz(single::mul_ftz(a, scale), b * scale)
}

#[inline]
pub fn div_full(a: f32, b: f32) -> f32 {
    single::mul(a * divisor_scale(b), rcp_ftz(b * divisor_scale(b)))
}

/// The unit's f64 result, which has only a high word.
fn cut_f64(value: f64) -> f64 {
    let high = if value.is_nan() { Format::F64.nan() } else { Format::F64.flush(value.to_bits()) };
    f64::from_bits(high >> 32 << 32)
}

pub fn rcp_ftz_f64(a: f64) -> f64 {
    cut_f64(Operand::from(a).rcp())
}

pub fn rsqrt_ftz_f64(a: f64) -> f64 {
    cut_f64(Operand::from(a).rsqrt())
}

/// The unit's estimate, refined by one step of third order.
pub fn rsqrt_f64(a: f64) -> f64 {
    if a.is_subnormal() && a > 0.0 {
        return rsqrt_f64(a * power_of_two(54)) * power_of_two(27);
    }
    if !a.is_normal() || a < 0.0 {
        return double::div(1.0, double::sqrt(a));
    }
    let estimate = rsqrt_ftz_f64(a);
    let error = a.mul_add(-(estimate * estimate), 1.0);
    error.mul_add(0.375, 0.5).mul_add(estimate * error, estimate)
}

/// The unit's half-precision result: the f32 result, cut further.
fn cut_half<H: Half>(value: f32) -> u32 {
    let (format, nearest) = (H::FORMAT, H::narrow(value));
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
