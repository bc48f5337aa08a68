//! How a tensor core adds floating-point products.
//!
//! Products are exact, and are not normalised: a product's exponent is the sum of its factors'. The products and the
//! old sum are aligned to the largest of their exponents, cut toward zero to a fixed number of fraction bits, and
//! added at once. Zeros take no part in the alignment. An f32 result is truncated and an f16 result is rounded to
//! nearest even; a zero is always positive.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i16x32, i32x16, mask32x16, u32x16};

use super::tile::{Band, Operands, Sums};
use crate::numeric::format::{Finite, Format, Rounding};
use crate::numeric::half::{F16, Half};

/// The exponent of a zero: it loses every comparison, even when added to that of the largest number.
pub(super) const ZERO: i32 = -1000;
/// The exponent of an infinity or NaN: it wins every comparison, even when added to that of a zero.
const NOT_FINITE: i32 = 3000;
/// With its largest exponent in this range, every term that counts, and the result, is a normal f32.
const ORDINARY: std::ops::RangeInclusive<i32> = -100..=120;
/// Sixteen aligned products and the old sum add up to less than 2^31 + 2^26, so a 32-bit sum of them that is smaller
/// than this has not wrapped.
const UNWRAPPED: u32 = (1 << 31) - (1 << 26);

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) as u32) << 23)
}

/// The values of 16 operands, and the unbiased exponent fields that they came with.
#[derive(Clone, Copy)]
pub struct Factors<S: Simd> {
    pub values: f32x16<S>,
    pub exponents: i32x16<S>,
}

/// Unpacks the low bits of each word. The format is no wider than f32.
#[inline(always)]
pub fn factors<S: Simd>(format: Format, words: u32x16<S>) -> Factors<S> {
    let magnitude = (words & (format.sign_bit() as u32 - 1)).cast_signed();
    let is_finite = magnitude.simd_le(format.largest() as i32);
    // The arithmetic shift keeps the sign on top, and puts the fraction where an f32 has it.
    let spare = 8 - format.exponent_bits;
    let mask = 1 << 31 | (format.sign_bit() as u32 - 1) << (23 - format.fraction_bits);
    let mut values =
        f32x16::from_bits(((words << (32 - format.width())).cast_signed() >> spare).cast_unsigned() & mask);
    if spare != 0 {
        let rebiased = values * power_of_two(127 - format.bias());
        values = is_finite.select(rebiased, f32x16::from_bits(rebiased.to_bits() | f32::INFINITY.to_bits()));
    }
    let fields = (magnitude >> format.fraction_bits).max(1) - format.bias();
    let exponents = magnitude.simd_eq(0).select(i32x16::splat(words.simd, ZERO), fields);
    Factors { values, exponents: is_finite.select(exponents, i32x16::splat(words.simd, NOT_FINITE)) }
}

/// The value and the exponent of one operand.
#[inline]
pub fn factor(format: Format, bits: u32) -> (f32, i32) {
    dispatch!(Level::baseline(), simd => {
        let Factors { values, exponents } = factors(format, u32x16::splat(simd, bits));
        (values[0], exponents[0])
    })
}

/// The kind of sum.
#[derive(Clone, Copy)]
pub struct Adder {
    /// Whether sums are f16 and not f32.
    pub half: bool,
    /// The fraction bits that each aligned term keeps, at most 25. An f32 result keeps no more.
    pub kept: i32,
    /// Terms are never aligned to an exponent below this.
    pub lowest_exponent: i32,
}

impl Adder {
    /// Adds the products of operands, as [`factors`] gave them, to a band of sums. Each word of `exponents` holds two:
    /// that of an even and of an odd column of B, or the same one of A twice.
    #[inline(always)]
    pub fn add<S: Simd, const LEFT: usize, const RIGHT: usize>(
        self,
        simd: S,
        values: Operands<2, LEFT, RIGHT>,
        exponents: Operands<1, LEFT, RIGHT>,
        sums: &Sums,
    ) -> Sums {
        let mut of_products = i16x32::splat(simd, i16::MIN);
        exponents.for_each(
            simd,
            #[inline(always)]
            |_, a, b| of_products = of_products.max(a.bitcast::<i16x32<S>>() + b.bitcast::<i16x32<S>>()),
        );
        let of_products: i32x16<S> = of_products.bitcast();
        let (even, odd) = (u32x16::load_array(simd, sums[0]), u32x16::load_array(simd, sums[1]));
        let (even, odd) = match self.half {
            true => (factors(Format::F16, even), factors(Format::F16, odd)),
            false => (factors(Format::F32, even), factors(Format::F32, odd)),
        };
        let old = [even.values, odd.values];
        let top = [even.exponents.max(of_products << 16 >> 16), odd.exponents.max(of_products >> 16)];
        self.add_ordinary(simd, values, old, top).unwrap_or_else(|| {
            let [old, top] = [old.map(|old| old.to_bits().to_array()), top.map(|top| top.cast_unsigned().to_array())];
            self.add_all(values, &old, &top)
        })
    }

    #[cold]
    #[inline(never)]
    fn add_all<const LEFT: usize, const RIGHT: usize>(
        self,
        values: Operands<2, LEFT, RIGHT>,
        old: &Sums,
        top: &Sums,
    ) -> Sums {
        std::array::from_fn(|half| {
            std::array::from_fn(|index| {
                let value = |bits: u32| f64::from(f32::from_bits(bits));
                let products = values.terms(half, index).map(|(a, b)| value(a) * value(b));
                self.add_any(products.chain([value(old[half][index])]), top[half][index] as i32)
            })
        })
    }

    /// One sum of any terms, whose largest exponent is `top`.
    fn add_any(self, terms: impl Iterator<Item = f64>, top: i32) -> u32 {
        let format = if self.half { Format::F16 } else { Format::F32 };
        if top > NOT_FINITE / 2 {
            let sum: f64 = terms.sum();
            return if sum.is_nan() { format.nan() } else { format.zero(sum < 0.0) | format.infinity() } as u32;
        }
        let exponent = top.max(self.lowest_exponent) - self.kept;
        let scale = 2f64.powi(-exponent);
        let sum: i64 = terms.map(|term| (term * scale) as i64).sum();
        let exact = Finite { negative: sum < 0, significand: sum.unsigned_abs(), exponent };
        let bits = if self.half {
            format.round(exact, Rounding::NearestEven)
        } else if (sum as f64 / scale).abs() >= 2f64.powi(128) {
            format.zero(exact.negative) | format.infinity()
        } else {
            format.round(exact, Rounding::TowardZero) & u64::from(self.f32_mask())
        };
        if format.magnitude(bits) == 0 { 0 } else { bits as u32 }
    }

    /// [`Self::add_any`] for a whole band in 32-bit arithmetic. Returns `None` unless each `top` is [`ORDINARY`] or that
    /// of zeros, and each sum is known to have fitted.
    #[inline(always)]
    fn add_ordinary<S: Simd, const LEFT: usize, const RIGHT: usize>(
        self,
        simd: S,
        values: Operands<2, LEFT, RIGHT>,
        old: [f32x16<S>; 2],
        top: [i32x16<S>; 2],
    ) -> Option<Sums> {
        if (is_unusual(top[0]) | is_unusual(top[1])).any_true() {
            return None;
        }
        let lowest_exponent = self.lowest_exponent.max(*ORDINARY.start());
        let scale_for = |top: i32x16<S>| ((-top.max(lowest_exponent) + (self.kept + 127)) << 23).bitcast::<f32x16<S>>();
        let scale = [scale_for(top[0]), scale_for(top[1])];
        // A term is below 2^(top + 2), so below 2^27 when it is scaled. The conversion cuts it toward zero.
        let mut sums: [i32x16<S>; 2] = [(old[0] * scale[0]).to_int(), (old[1] * scale[1]).to_int()];
        values.for_each(
            simd,
            #[inline(always)]
            |half, a, b| {
                sums[half] += (f32x16::from_bits(a) * f32x16::from_bits(b) * scale[half]).to_int::<i32x16<S>>()
            },
        );
        let largest = sums[0].unsigned_abs().max(sums[1].unsigned_abs());
        if largest.simd_gt(UNWRAPPED).any_true() || LEFT > 4 && self.kept > 24 && may_have_wrapped(simd, values, scale)
        {
            return None;
        }
        Some([self.results(sums[0], scale[0]), self.results(sums[1], scale[1])])
    }

    /// The bits of each `sum / scale`.
    #[inline(always)]
    fn results<S: Simd>(self, sums: i32x16<S>, scale: f32x16<S>) -> Band<u32> {
        if self.half { rounded_to_half(sums, scale) } else { (truncated(sums, scale) & self.f32_mask()).to_array() }
    }

    /// The bits that an f32 result keeps.
    #[inline(always)]
    fn f32_mask(self) -> u32 {
        !0 << (23 - self.kept).max(0)
    }
}

#[inline(always)]
fn is_unusual<S: Simd>(top: i32x16<S>) -> mask32x16<S> {
    top.simd_gt(*ORDINARY.end()) | top.simd_lt(*ORDINARY.start()) & top.simd_ge(ZERO / 2)
}

/// The leading 24 bits of each number.
#[inline(always)]
fn leading_bits<S: Simd>(magnitude: i32x16<S>) -> f32x16<S> {
    // With the bit after those cleared, the conversion rounds down.
    (magnitude & !(magnitude >> 24)).to_float()
}

/// The bits of each f32 `sum / scale`, rounded toward zero. `scale` is a power of two.
#[inline(always)]
fn truncated<S: Simd>(sums: i32x16<S>, scale: f32x16<S>) -> u32x16<S> {
    let unit = f32x16::from_bits(u32x16::splat(sums.simd, 2 * 1f32.to_bits()) - scale.to_bits());
    (leading_bits(sums.abs()) * unit).to_bits() | sums.cast_unsigned() & (1 << 31)
}

/// The same as f16, rounded to nearest even.
#[inline(always)]
fn rounded_to_half<S: Simd>(sums: i32x16<S>, scale: f32x16<S>) -> Band<u32> {
    // Only the last 7 bits can have been lost. If any were, an odd last bit stands in for them.
    let magnitude = sums.abs();
    let kept_of_last = leading_bits(magnitude) - (magnitude & !0x7f).to_float::<f32x16<S>>();
    let is_exact = kept_of_last.simd_eq((magnitude & 0x7f).to_float::<f32x16<S>>());
    let singles = truncated(sums, scale);
    let mut halves = is_exact.select(singles, singles | 1).to_array();
    for bits in &mut halves {
        let half = F16::narrow(f32::from_bits(*bits));
        *bits = if half == 0x8000 { 0 } else { half };
    }
    halves
}

/// 32 products can wrap far enough to look small again. Their sum in floating point shows whether they may have.
#[inline(always)]
fn may_have_wrapped<S: Simd, const LEFT: usize, const RIGHT: usize>(
    simd: S,
    values: Operands<2, LEFT, RIGHT>,
    scale: [f32x16<S>; 2],
) -> bool {
    let mut estimates = [f32x16::splat(simd, 0.0); 2];
    values.for_each(
        simd,
        #[inline(always)]
        |half, a, b| estimates[half] += f32x16::from_bits(a) * f32x16::from_bits(b) * scale[half],
    );
    estimates[0].abs().max(estimates[1].abs()).simd_gt(UNWRAPPED as f32).any_true()
}

#[cfg(test)]
mod tests {
    use super::super::product::Product;
    use super::super::{Element, TensorCore};
    use super::*;
    use crate::numeric::format::Unpacked;

    #[test]
    fn factors_agree_with_the_general_unpacking() {
        for format in [Format::F16, Format::BF16, Format::E4M3, Format::E5M2] {
            for bits in 0..1 << format.width() {
                let (value, exponent) = factor(format, bits);
                match format.unpack(bits.into()) {
                    Unpacked::Finite(finite) => {
                        assert_eq!(u64::from(value.to_bits()), Format::F32.round(finite, Rounding::Up));
                        let expected = finite.exponent + format.fraction_bits as i32;
                        assert_eq!(exponent, if value == 0.0 { ZERO } else { expected });
                    }
                    other => assert_eq!((value.is_nan(), exponent), (other == Unpacked::Nan, NOT_FINITE)),
                }
            }
        }
    }

    #[test]
    fn the_largest_significands_do_not_overflow_the_sum() {
        let almost_two = [0x3fff_3fff; 32];
        let product = Product { a: Element::F16, b: Element::F16, sum: Element::F32, saturate: false, xor: false };
        let mut sums = [[1.75f32.to_bits(); 32]; 4];
        product.accumulate(&TensorCore::HOPPER, &[almost_two; 4], &[almost_two; 2], None, &mut sums);
        assert_eq!(sums, [[(65.6875f32 + 2f32.powi(-16)).to_bits(); 32]; 4]);
    }
}
