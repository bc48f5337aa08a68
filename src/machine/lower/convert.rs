//! `cvt`. The conversions that compilers commonly emit are vectorised; the rest go lane by lane.

use super::float::{self, format_of, is_pair, lift};
use super::{Decoder, Lowered};
use crate::machine::op::Op;
use crate::machine::registers::{Slot, Width};
use crate::numeric::convert::{self, FloatToFloat, Integer, Source};
use crate::numeric::float::{Arithmetic, Clamp};
use crate::numeric::format::{Format, Rounding};
use crate::numeric::half::{Bf16, F16, Half, narrow_small, widen_small};
use crate::numeric::{double, single};
use crate::ptx::{Kind, Type};

/// Evaluates `$body` with `$R` as a constant, so that a vectorised op has no choice left to make.
macro_rules! by_rounding {
    ($rounding:expr, $R:ident => $body:expr) => {
        by_rounding!(@ $rounding, $R, $body, TowardZero, Down, Up)
    };
    (@ $rounding:expr, $R:ident, $body:expr, $($mode:ident),*) => {
        match $rounding {
            $(Rounding::$mode => {
                const $R: Rounding = Rounding::$mode;
                $body
            })*
            _ => {
                const $R: Rounding = Rounding::NearestEven;
                $body
            }
        }
    };
}

pub fn integer_of(ty: Type) -> Option<Integer> {
    let is_number = matches!(ty.kind(), Kind::Signed | Kind::Unsigned) && !matches!(ty, Type::S16x2 | Type::U16x2);
    is_number.then_some(Integer { bits: ty.bits(), signed: ty.kind() == Kind::Signed })
}

/// Takes `.rni`, `.rzi`, `.rmi` or `.rpi`.
fn whole_rounding(d: &mut Decoder) -> Option<Rounding> {
    use Rounding::*;
    d.choice(&[("rni", NearestEven), ("rzi", TowardZero), ("rmi", Down), ("rpi", Up)])
}

pub fn cvt(d: &mut Decoder) -> Lowered {
    let (to, from) = (d.ty()?, d.ty()?);
    match (integer_of(to), format_of(to), integer_of(from), format_of(from)) {
        (Some(part), ..) if from == Type::S32 && d.flag("pack") => pack(d, part),
        _ if to.bits() < 8 || from.bits() < 8 => d.unknown_form(),
        (Some(range), _, Some(source), _) if d.flag("sat") => {
            d.scalar(to, [from], move |[a]| range.saturate(source.read(a)))
        }
        (Some(_), _, Some(_), _) => between_integers(d, to, from),
        (Some(range), _, _, Some(format)) if !is_pair(from) => to_integer(d, (to, range), (from, format)),
        (_, Some(format), Some(source), _) if !is_pair(to) => from_integer(d, (to, format), (from, source)),
        (_, Some(format), _, Some(source)) => between_floats(d, (to, format), (from, source)),
        _ => d.unknown_form(),
    }
}

fn slots(d: &mut Decoder, to: Type, from: Type) -> Lowered<(Slot, Slot)> {
    d.slots(to, &[from]).map(|(to, from)| (to, from[0]))
}

fn pack(d: &mut Decoder, part: Integer) -> Lowered {
    let (word, pack) = (Type::B32, move |a, b, rest| u64::from(convert::pack(part, a as i32, b as i32, rest as u32)));
    match (d.flag("sat"), part.bits) {
        (true, 16) => d.scalar(word, [word; 2], move |[a, b]| pack(a, b, 0)),
        (true, ..16) if d.flag("b32") => d.scalar(word, [word; 3], move |[a, b, rest]| pack(a, b, rest)),
        _ => d.unknown_form(),
    }
}

/// Extends the sign of the narrower type, and then clears what an unsigned type has no bits for.
fn between_integers(d: &mut Decoder, to: Type, from: Type) -> Lowered {
    let limit = |ty: Type| if ty.kind() == Kind::Unsigned { ty.mask() } else { u64::MAX };
    let mask = limit(to) & if from.bits() < to.bits() { limit(from) } else { u64::MAX };
    let spare = 32u32.saturating_sub(to.bits().min(from.bits()));
    let extend = move |word: u32| (word << spare) as i32 >> spare;
    let (to, a) = slots(d, to, from)?;
    Ok(match (to.width, a.width) {
        (Width::Word, Width::Word) if spare == 0 => super::moves::copy(to, a),
        (Width::Word, Width::Word) => lift!(to, |a| extend(a) & mask as i32),
        (Width::Double, Width::Word) if from == Type::U32 => Op::unary(to.typed(), a.typed(), |a: u32| u64::from(a)),
        (Width::Double, Width::Word) if from == Type::S32 => Op::unary(to.typed(), a.typed(), |a: i32| i64::from(a)),
        (Width::Word, _) => Op::unary(to.typed(), a.typed(), move |a: u64| extend(a as u32) & mask as i32),
        (_, Width::Word) => lift!(to, |a| i64::from(extend(a)) & mask as i64),
        _ => super::moves::copy(to, a),
    })
}

fn to_integer(d: &mut Decoder, (to, range): (Type, Integer), (from, format): (Type, Format)) -> Lowered {
    let Some(rounding) = whole_rounding(d) else { return d.unknown_form() };
    let source = Source { format, flush: from == Type::F32 && d.flag("ftz") };
    // The result saturates whether or not it is asked to.
    d.ignore(&["sat"]);
    let (result, a) = slots(d, to, from)?;
    Ok(match from {
        Type::F32 if range.bits == 32 && !flush_shows(source, rounding) => {
            by_rounding!(rounding, R => lift!(result, |a| single::to_integer(single::round(a, R), range.signed)))
        }
        Type::F64 if range.bits == 32 => {
            by_rounding!(rounding, R => lift!(result, |a| double::to_integer(double::round(a, R), range.signed)))
        }
        _ => Op::scalar(result, [(a, from)], move |[a]| convert::float_to_integer(a, source, range, rounding)),
    })
}

/// Whether flushing a subnormal changes the whole number that it rounds to.
fn flush_shows(source: Source, rounding: Rounding) -> bool {
    source.flush && matches!(rounding, Rounding::Down | Rounding::Up)
}

fn from_integer(d: &mut Decoder, (to, format): (Type, Format), (from, source): (Type, Integer)) -> Lowered {
    let Some(rounding) = float::rounding(d) else { return d.unknown_form() };
    // No whole number is subnormal.
    d.ignore(&["ftz"]);
    let how = Arithmetic { rounding, clamp: float::clamp(d), ..Arithmetic::plain(format) };
    let (result, a) = slots(d, to, from)?;
    macro_rules! cast {
        ($From:ty => $To:ty) => {
            Op::unary(result.typed(), a.typed(), |a: $From| a as $To)
        };
    }
    Ok(match (from, to, how == Arithmetic::plain(format)) {
        (Type::U16, Type::F32, true) => cast!(u16 => f32),
        (Type::S16, Type::F32, true) => cast!(i16 => f32),
        (Type::U32, Type::F32, true) => cast!(u32 => f32),
        (Type::S32, Type::F32, true) => cast!(i32 => f32),
        (Type::U64, Type::F32, true) => cast!(u64 => f32),
        (Type::S64, Type::F32, true) => cast!(i64 => f32),
        (Type::U32, Type::F64, true) => cast!(u32 => f64),
        (Type::S32, Type::F64, true) => cast!(i32 => f64),
        (Type::U64, Type::F64, true) => cast!(u64 => f64),
        (Type::S64, Type::F64, true) => cast!(i64 => f64),
        _ => Op::scalar(result, [(a, from)], move |[a]| convert::integer_to_float(source.read(a), how)),
    })
}

fn between_floats(d: &mut Decoder, (to, format): (Type, Format), (from, source): (Type, Format)) -> Lowered {
    let whole = if to == from { whole_rounding(d) } else { None };
    let ties_away = (to == Type::Tf32 && d.flag("rna")).then_some(Rounding::NearestAway);
    let rounding = whole.or(ties_away).or_else(|| float::rounding(d)).unwrap_or(Rounding::NearestEven);
    let flush = (to == Type::F32 || from == Type::F32) && d.flag("ftz");
    let conversion = FloatToFloat {
        // On the way to f16, `.ftz` is ignored.
        from: Source { format: source, flush: flush && from == Type::F32 && to != Type::F16 },
        to: Arithmetic { format, rounding, flush: flush && to == Type::F32, clamp: float::clamp(d) },
        whole: whole.is_some(),
        finite: d.flag("satfinite"),
    };
    let join = move |high, low| conversion.apply(high) << format.width() | conversion.apply(low);
    // Of the fp8 conversions, only those that saturate exist.
    let is_common = is_plain(FloatToFloat { finite: conversion.finite != (format.width() == 8), ..conversion });
    match (is_pair(to), is_pair(from)) {
        (true, true) => {
            let (result, a) = slots(d, to, from)?;
            Ok(match (to, from) {
                (Type::F16x2, Type::E4m3x2) if is_common => lift!(result, |a| widen_fp8_pair(Format::E4M3, a)),
                (Type::F16x2, Type::E5m2x2) if is_common => lift!(result, |a| widen_fp8_pair(Format::E5M2, a)),
                _ => Op::scalar(result, [(a, from)], move |[a]| {
                    join(a >> source.width(), a & (2 * source.sign_bit() - 1))
                }),
            })
        }
        (true, false) => {
            let (result, [a, b]) = d.slots(to, &[from; 2]).map(|(to, from)| (to, [from[0], from[1]]))?;
            Ok(match (to, from == Type::F32 && is_common) {
                (Type::F16x2, true) => lift!(result, |a, b| F16::narrow(a) << 16 | F16::narrow(b)),
                (Type::Bf16x2, true) => lift!(result, |a, b| Bf16::narrow(a) << 16 | Bf16::narrow(b)),
                (Type::E4m3x2, true) => lift!(result, |a, b| narrow_fp8_pair(Format::E4M3, a, b)),
                (Type::E5m2x2, true) => lift!(result, |a, b| narrow_fp8_pair(Format::E5M2, a, b)),
                _ => Op::scalar(result, [(a, from), (b, from)], move |[a, b]| join(a, b)),
            })
        }
        (false, true) => d.unknown_form(),
        (false, false) if from == Type::Tf32 => d.unknown_form(),
        (false, false) => {
            let (result, a) = slots(d, to, from)?;
            Ok(vectorised(conversion, result, a)
                .unwrap_or_else(|| Op::scalar(result, [(a, from)], move |[a]| conversion.apply(a))))
        }
    }
}

#[inline(always)]
fn narrow_fp8_pair(format: Format, high: f32, low: f32) -> u32 {
    narrow_small(format, high, format.largest()) << 8 | narrow_small(format, low, format.largest())
}

#[inline(always)]
fn widen_fp8_pair(format: Format, pair: u32) -> u32 {
    F16::narrow(widen_small(format, pair >> 8)) << 16 | F16::narrow(widen_small(format, pair))
}

fn is_plain(FloatToFloat { from, to, whole, finite }: FloatToFloat) -> bool {
    to == Arithmetic::plain(to.format) && !(from.flush || whole || finite)
}

fn vectorised(conversion: FloatToFloat, to: Slot, a: Slot) -> Option<Op> {
    let FloatToFloat { from, to: Arithmetic { format, rounding, clamp, .. }, whole, finite } = conversion;
    let plain = is_plain(conversion);
    Some(match (from.format, format, clamp) {
        (Format::F32, Format::F32, Clamp::None) if whole && !flush_shows(from, rounding) => {
            by_rounding!(rounding, R => lift!(to, |a| single::round(a, R)))
        }
        (Format::F32, Format::F32, Clamp::None) if whole => {
            by_rounding!(rounding, R => lift!(to, |a| single::round(single::flush(a), R)))
        }
        (Format::F64, Format::F64, Clamp::None) if whole => {
            by_rounding!(rounding, R => lift!(to, |a| double::round(a, R)))
        }
        (Format::F32, Format::F32, Clamp::Unit) if !whole && from.flush => {
            lift!(to, |a| single::saturate(single::flush(a)))
        }
        (Format::F32, Format::F32, Clamp::Unit) if !whole => lift!(to, |a| single::saturate(a)),
        (Format::F32, Format::TF32, Clamp::None) if rounding == Rounding::NearestAway => {
            lift!(to, |a| convert::tf32_ties_away(a, finite))
        }
        // The host keeps a NaN's sign and payload just as the GPU does.
        (Format::F32, Format::F64, _) if plain => Op::unary(to.typed(), a.typed(), |a: f32| f64::from(a)),
        (Format::F64, Format::F32, _) if plain => Op::unary(to.typed(), a.typed(), |a: f64| a as f32),
        (Format::F32, Format::F64, Clamp::None) if from.flush => {
            lift!(to, |a| f64::from(single::canonical(single::flush(a))))
        }
        (Format::F64, Format::F32, Clamp::None)
            if conversion.to.flush && rounding == Rounding::NearestEven && !finite =>
        {
            lift!(to, |a| single::narrow_ftz(a))
        }
        (Format::F16, Format::F32, _) if plain => lift!(to, |a| single::canonical(F16::widen(a))),
        (Format::BF16, Format::F32, _) if plain => lift!(to, |a| Bf16::widen(a)),
        (Format::F32, Format::F16, _) if plain => lift!(to, |a| F16::narrow(a)),
        (Format::F32, Format::BF16, _) if plain => lift!(to, |a| Bf16::narrow(a)),
        _ => return None,
    })
}
