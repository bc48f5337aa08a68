//! The weighted sum of a filtered fetch.

use half::f16;

use super::addressing::WEIGHT_BITS;
use super::{Channel, Tap, Texture};
use crate::numeric::double::power_of_two;
use crate::numeric::single::flush;

/// A kind of float, as far as blending depends on it.
#[derive(Clone, Copy)]
struct Format {
    /// With the leading one.
    significant_bits: i32,
    /// That of the smallest normal number, as [`exponent`] counts.
    least_exponent: i32,
    nan: u32,
}

const SINGLE: Format = Format { significant_bits: 24, least_exponent: -125, nan: 0x7fff_ffff };
const HALF: Format = Format { significant_bits: 11, least_exponent: -13, nan: 0x7fff_e000 };
/// How many bits the texels of a plane keep beyond those of the largest; and how many the planes' sums keep.
const TEXEL_GUARD_BITS: i32 = 4;
const PLANE_GUARD_BITS: i32 = 14;

/// The least `e` for which `|value| < 2^e`.
fn exponent(value: f64) -> i32 {
    (value.to_bits() >> 52 & 0x7ff) as i32 - 1022
}

/// Makes `value` a multiple of `2^exponent`.
fn quantize(value: f64, exponent: i32, round: impl Fn(f64) -> f64) -> f64 {
    round(value * power_of_two(-exponent)) * power_of_two(exponent)
}

impl Format {
    /// The unit works in fixed point, on few enough bits that every step here is exact in an `f64`.
    #[inline]
    fn blend(self, taps: &[Tap], value: impl Fn(&Tap) -> f32) -> u32 {
        let plain_sum: f64 = taps.iter().map(|tap| f64::from(value(tap))).sum();
        if !plain_sum.is_finite() {
            return if plain_sum.is_nan() { self.nan } else { (plain_sum as f32).to_bits() };
        }
        let top_exponent = |taps: &[Tap]| {
            let exponents = taps.iter().filter(|tap| tap.weight > 0).map(|tap| exponent(value(tap).into()));
            exponents.fold(self.least_exponent, i32::max)
        };
        let plane_sum = |plane: &[Tap]| {
            let unit = top_exponent(plane) - self.significant_bits - TEXEL_GUARD_BITS;
            let terms = plane.iter().map(|tap| quantize(value(tap).into(), unit, f64::trunc) * f64::from(tap.weight));
            terms.sum::<f64>() * power_of_two(-(WEIGHT_BITS as i32))
        };
        // The planes' sums are shifted by four bits at a time.
        let unit = (top_exponent(taps) + 2).div_euclid(4) * 4 - self.significant_bits - PLANE_GUARD_BITS;
        let planes = taps.chunk_by(|first, second| first.plane == second.plane);
        let sum: f64 = planes.map(|plane| quantize(plane_sum(plane), unit, f64::floor)).sum();
        let last_place = exponent(sum).max(self.least_exponent) - self.significant_bits;
        flush(quantize(sum, last_place, f64::round) as f32).to_bits()
    }
}

/// Integers are blended to 16 bits, which are then read as one such texel would be.
fn blend_integers(channel: Channel, sum: i32) -> f32 {
    let wide = match channel {
        Channel::U8 => (sum * 257 + 128) >> WEIGHT_BITS,
        // This is nearly `sum * 32767 / (127 * 256)`.
        Channel::S8 => sum + ((sum + (sum >> 12 << 4) + 64) >> 7),
        _ => (sum + 128) >> WEIGHT_BITS,
    };
    let largest = if channel.is_signed() { f32::from(i16::MAX) } else { f32::from(u16::MAX) };
    (wide as f32 / largest).max(-1.0)
}

impl Texture<'_> {
    /// The words of one of the texels of `tld4`. Floats go through the filter, which may change their last bits.
    pub fn gathered_value(&self, tap: Tap) -> [u32; 4] {
        if self.texels.channel.is_float() || self.is_normalized() { self.blend(&[tap]) } else { self.value(tap.texel) }
    }

    /// The words of a fetch whose taps have their texels. CUDA filters only what is read as floats.
    pub fn blend(&self, taps: &[Tap]) -> [u32; 4] {
        let channel = self.texels.channel;
        let mut words = [0; 4];
        for (index, word) in (0..self.texels.channels).zip(&mut words) {
            let bits = |tap: &Tap| channel.read(tap.texel, index);
            *word = match channel {
                Channel::F16 => HALF.blend(taps, |tap| f16::from_bits(bits(tap) as u16).to_f32()),
                _ if self.is_normalized() => {
                    let sum = taps.iter().map(|tap| bits(tap).cast_signed() * i32::from(tap.weight)).sum();
                    blend_integers(channel, sum).to_bits()
                }
                _ => SINGLE.blend(taps, |tap| flush(f32::from_bits(bits(tap)))),
            };
        }
        words
    }
}
