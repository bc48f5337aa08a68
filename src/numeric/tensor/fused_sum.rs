//! How a tensor core adds floating-point products.
//!
//! Products are exact, and are not normalised: a product's exponent is the sum of its factors'. The products and the
//! old sum are aligned to the largest of their exponents, cut toward zero to a fixed number of fraction bits, and
//! added at once. Zeros take no part in the alignment. An f32 result is truncated and an f16 result is rounded to
//! nearest even; a zero is always positive.

use super::tile::{Aligned, Operands, Tile, filled, flat, flat_mut};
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

/// An operand's value, and the unbiased exponent field that it came with. The format is no wider than f32.
#[inline(always)]
pub fn factor(format: Format, bits: u32) -> (f32, i32) {
    let magnitude = (bits & (format.sign_bit() as u32 - 1)) as i32;
    let finite = magnitude <= format.largest() as i32;
    // The arithmetic shift keeps the sign on top, and puts the fraction where an f32 has it.
    let spare = 8 - format.exponent_bits;
    let mask = 1 << 31 | (format.sign_bit() as u32 - 1) << (23 - format.fraction_bits);
    let mut value = f32::from_bits(((bits << (32 - format.width())) as i32 >> spare) as u32 & mask);
    if spare != 0 {
        let rebiased = value * power_of_two(127 - format.bias());
        value = f32::from_bits(rebiased.to_bits() | if finite { 0 } else { f32::INFINITY.to_bits() });
    }
    let exponent = if magnitude == 0 { ZERO } else { (magnitude >> format.fraction_bits).max(1) - format.bias() };
    (value, if finite { exponent } else { NOT_FINITE })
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
    /// Adds the products of operands, as [`factor`] gave them, to a tile.
    #[inline(always)]
    pub fn add<const LEFT: usize, const RIGHT: usize>(
        self,
        values: Operands<f32, LEFT, RIGHT>,
        exponents: Operands<i32, LEFT, RIGHT>,
        sums: &mut Tile<u32>,
    ) {
        let sums = flat_mut(sums);
        let (Aligned(old), Aligned(top)) = (&mut Aligned([0.0; 128]), &mut Aligned(filled(0)));
        let terms = old.iter_mut().zip(flat_mut(top)).zip(&*sums);
        if self.half {
            terms.for_each(|((old, top), &sum)| (*old, *top) = factor(Format::F16, sum));
        } else {
            terms.for_each(|((old, top), &sum)| (*old, *top) = factor(Format::F32, sum));
        }
        exponents.fold(top, &filled(()), |top, a, b, ()| top.max(a + b));
        let top = flat(top);
        let mut ordinary = true;
        for top in top {
            ordinary &= (*top < ZERO / 2) | ORDINARY.contains(top);
        }
        if !(ordinary && self.add_ordinary(values, old, top, sums)) {
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = self.add_any(values, index, old[index].into(), top[index]);
            }
        }
    }

    /// One sum of any terms, whose largest exponent is `top`.
    #[inline(never)]
    fn add_any<const LEFT: usize, const RIGHT: usize>(
        self,
        values: Operands<f32, LEFT, RIGHT>,
        index: usize,
        old: f64,
        top: i32,
    ) -> u32 {
        let terms = values.terms(index).map(|(a, b)| f64::from(a) * f64::from(b)).chain([old]);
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

    /// [`Self::add_any`] for a whole tile in 32-bit arithmetic, when each `top` is [`ORDINARY`] or that of zeros.
    /// Returns false, with nothing changed, if a sum may not have fitted.
    #[inline(always)]
    fn add_ordinary<const LEFT: usize, const RIGHT: usize>(
        self,
        values: Operands<f32, LEFT, RIGHT>,
        old: &[f32; 128],
        top: &[i32],
        sums: &mut [u32],
    ) -> bool {
        // SAFETY: an ordinary `top` means that every operand is finite. A term is below 2^(top + 2), so below 2^27
        // when scaled. A checked conversion here would make every matrix instruction several times slower.
        let cut = |scaled: f32| unsafe { scaled.to_int_unchecked::<i32>() };
        let lowest_exponent = self.lowest_exponent.max(*ORDINARY.start());
        let (Aligned(scale), Aligned(aligned)) = (&mut Aligned(filled(0.0)), &mut Aligned(filled(0)));
        for (index, (scale, aligned)) in flat_mut(scale).iter_mut().zip(flat_mut(aligned)).enumerate() {
            *scale = power_of_two(self.kept - top[index].max(lowest_exponent));
            *aligned = cut(old[index] * *scale);
        }
        values.fold(aligned, scale, |sum, a, b, scale| sum.wrapping_add(cut(a * b * scale)));
        let mut largest = 0;
        for sum in flat(aligned) {
            largest = sum.unsigned_abs().max(largest);
        }
        if largest > UNWRAPPED || LEFT > 4 && self.kept > 24 && may_have_wrapped(values, scale) {
            return false;
        }
        let results = sums.iter_mut().zip(flat(aligned)).zip(flat(scale));
        if self.half {
            results.for_each(|((result, &sum), &scale)| *result = rounded_to_half(sum, scale));
        } else {
            results.for_each(|((result, &sum), &scale)| *result = truncated(sum, scale) & self.f32_mask());
        }
        true
    }

    /// The bits that an f32 result keeps.
    #[inline(always)]
    fn f32_mask(self) -> u32 {
        !0 << (23 - self.kept).max(0)
    }
}

/// The leading 24 bits of a number.
#[inline(always)]
fn leading_bits(magnitude: i32) -> f32 {
    // With the bit after those cleared, the conversion rounds down.
    (magnitude & !(magnitude >> 24)) as f32
}

/// The bits of the f32 `sum / scale`, rounded toward zero. `scale` is a power of two.
#[inline(always)]
fn truncated(sum: i32, scale: f32) -> u32 {
    let unit = f32::from_bits(2 * 1f32.to_bits() - scale.to_bits());
    (leading_bits(sum.wrapping_abs()) * unit).to_bits() | sum as u32 & 1 << 31
}

/// The same as an f16, rounded to nearest even.
#[inline(always)]
fn rounded_to_half(sum: i32, scale: f32) -> u32 {
    // Only the last 7 bits can have been lost. If any were, an odd last bit stands in for them.
    let magnitude = sum.wrapping_abs();
    let inexact = leading_bits(magnitude) - (magnitude & !0x7f) as f32 != (magnitude & 0x7f) as f32;
    let half = F16::narrow(f32::from_bits(truncated(sum, scale) | u32::from(inexact)));
    if half == 0x8000 { 0 } else { half }
}

/// 32 products can wrap far enough to look small again. Their sum in floating point shows whether they may have.
#[inline(always)]
fn may_have_wrapped<const LEFT: usize, const RIGHT: usize>(
    values: Operands<f32, LEFT, RIGHT>,
    scale: &Tile<f32>,
) -> bool {
    let mut estimates = filled(0.0);
    values.fold(&mut estimates, scale, |sum, a, b, scale| sum + a * b * scale);
    flat(&estimates).iter().any(|estimate| estimate.abs() > UNWRAPPED as f32)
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
