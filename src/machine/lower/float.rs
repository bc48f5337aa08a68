//! Float arithmetic that rounds as IEEE 754 says.
//!
//! The forms that compilers commonly emit are vectorised. Every other mix of modifiers shares one path, lane by lane.

use super::{Decoder, Lowered};
use crate::machine::op::Op;
use crate::machine::registers::Slot;
use crate::numeric::float::{Arithmetic, Clamp, Class, Extremum};
use crate::numeric::format::{Format, Rounding};
use crate::numeric::half::{Bf16, F16, Half};
use crate::numeric::{double, single};
use crate::ptx::Type;

/// A vectorised op. The body is forced inline, since only then is it compiled for the widest vectors at hand.
macro_rules! lift {
    ($to:expr, |$a:ident| $body:expr) => {
        Op::unary(
            $to.typed(),
            $a.typed(),
            #[inline(always)]
            move |$a| $body,
        )
    };
    ($to:expr, |$a:ident, $b:ident| $body:expr) => {
        Op::binary(
            $to.typed(),
            $a.typed(),
            $b.typed(),
            #[inline(always)]
            move |$a, $b| $body,
        )
    };
    ($to:expr, |$a:ident, $b:ident, $c:ident| $body:expr) => {
        Op::ternary(
            $to.typed(),
            $a.typed(),
            $b.typed(),
            $c.typed(),
            #[inline(always)]
            move |$a, $b, $c| $body,
        )
    };
}

/// The same, for a function of [`Half`] on any of the four half-precision types.
macro_rules! lift_halves {
    ($ty:expr, $to:expr, $f:ident($($x:ident),*)) => {
        match $ty {
            Type::F16 => lift!($to, |$($x),*| F16::$f($($x),*)),
            Type::Bf16 => lift!($to, |$($x),*| Bf16::$f($($x),*)),
            Type::F16x2 => lift!($to, |$($x),*| F16::$f($($x),*) | F16::$f($(high($x)),*) << 16),
            _ => lift!($to, |$($x),*| Bf16::$f($($x),*) | Bf16::$f($(high($x)),*) << 16),
        }
    };
}

pub(super) use lift;

#[inline(always)]
pub fn high(pair: u32) -> u32 {
    pair >> 16
}

/// The format of a float type, or of each of its two parts.
pub fn format_of(ty: Type) -> Option<Format> {
    Some(match ty {
        Type::F64 => Format::F64,
        Type::F32 => Format::F32,
        Type::Tf32 => Format::TF32,
        Type::F16 | Type::F16x2 => Format::F16,
        Type::Bf16 | Type::Bf16x2 => Format::BF16,
        Type::E4m3 | Type::E4m3x2 => Format::E4M3,
        Type::E5m2 | Type::E5m2x2 => Format::E5M2,
        _ => return None,
    })
}

pub fn is_pair(ty: Type) -> bool {
    matches!(ty, Type::F16x2 | Type::Bf16x2 | Type::E4m3x2 | Type::E5m2x2)
}

/// Takes `.rn`, `.rz`, `.rm` or `.rp`.
pub fn rounding(d: &mut Decoder) -> Option<Rounding> {
    d.choice(&[
        ("rn", Rounding::NearestEven),
        ("rz", Rounding::TowardZero),
        ("rm", Rounding::Down),
        ("rp", Rounding::Up),
    ])
}

/// Takes `.sat` or `.relu`.
pub fn clamp(d: &mut Decoder) -> Clamp {
    d.choice(&[("sat", Clamp::Unit), ("relu", Clamp::Positive)]).unwrap_or(Clamp::None)
}

/// A float type, and how an instruction computes in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    pub ty: Type,
    pub arithmetic: Arithmetic,
}

/// The forms that have fast paths. All but the directed ones round to nearest even, and none clamps.
#[derive(Clone, Copy)]
enum Common {
    Single,
    SingleFtz,
    Directed(Rounding),
    DirectedFtz(Rounding),
    Double,
    Half,
}

impl Form {
    /// Takes the type and `.ftz`.
    pub fn exact(d: &mut Decoder) -> Lowered<Self> {
        let ty = d.ty()?;
        let Some(format @ (Format::F64 | Format::F32 | Format::F16 | Format::BF16)) = format_of(ty) else {
            return d.unknown_form();
        };
        let flush = (ty != Type::F64 || matches!(d.opcode(), "rcp" | "rsqrt")) && d.flag("ftz");
        Ok(Self { ty, arithmetic: Arithmetic { flush, ..Arithmetic::plain(format) } })
    }

    /// Takes the rounding and the clamp too.
    pub fn rounded(d: &mut Decoder) -> Lowered<Self> {
        let Self { ty, arithmetic } = Self::exact(d)?;
        let (rounding, clamp) = match rounding(d) {
            // Half-precision arithmetic rounds only to nearest.
            Some(rounding) if rounding == Rounding::NearestEven || arithmetic.format.width() > 16 => {
                (rounding, clamp(d))
            }
            None if matches!(d.opcode(), "add" | "sub" | "mul") => (Rounding::NearestEven, clamp(d)),
            _ => return d.unknown_form(),
        };
        // `rcp.rn.ftz.f64` and its kin keep their subnormals.
        let flush = arithmetic.flush && ty != Type::F64;
        Ok(Self { ty, arithmetic: Arithmetic { rounding, flush, clamp, ..arithmetic } })
    }

    fn common(self) -> Option<Common> {
        let Arithmetic { rounding, flush, clamp: Clamp::None, .. } = self.arithmetic else { return None };
        Some(match (self.ty, rounding, flush) {
            (Type::F32, Rounding::NearestEven, false) => Common::Single,
            (Type::F32, Rounding::NearestEven, true) => Common::SingleFtz,
            (Type::F32, _, false) => Common::Directed(rounding),
            (Type::F32, _, true) => Common::DirectedFtz(rounding),
            (Type::F64, Rounding::NearestEven, false) => Common::Double,
            (_, Rounding::NearestEven, false) => Common::Half,
            _ => return None,
        })
    }

    /// The op of this form without its clamp, and then the clamp, if that has a fast path.
    fn clamped(self, to: Slot, unclamped: impl FnOnce(Self) -> Op) -> Option<Op> {
        let plain = Self { arithmetic: Arithmetic { clamp: Clamp::None, ..self.arithmetic }, ..self };
        let clamp = match (self.arithmetic.clamp, plain.common()?) {
            (Clamp::Unit, _) if self.ty == Type::F32 => lift!(to, |to| single::saturate(to)),
            (Clamp::Positive, Common::Half) => lift_halves!(self.ty, to, positive(to)),
            _ => return None,
        };
        Some(Op::sequence(vec![unclamped(plain), clamp]))
    }

    /// The path for any modifiers, which applies `f` to each part of a pair.
    pub fn general<const N: usize>(
        self,
        to: Slot,
        sources: [Slot; N],
        f: impl Fn(Arithmetic, [u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Op {
        let Self { ty, arithmetic } = self;
        Op::scalar(to, sources.map(|slot| (slot, ty)), move |values| match is_pair(ty) {
            true => {
                f(arithmetic, values.map(|pair| pair & 0xffff)) | f(arithmetic, values.map(|pair| pair >> 16)) << 16
            }
            false => f(arithmetic, values),
        })
    }

    /// The registers of an instruction whose operands are all of this type.
    pub fn slots<const N: usize>(self, d: &mut Decoder) -> Lowered<(Slot, [Slot; N])> {
        let (to, sources) = d.slots(self.ty, &[self.ty; N])?;
        Ok((to, std::array::from_fn(|index| sources[index])))
    }

    /// The registers of a `div`, or of an `rcp` as a division of one.
    pub fn quotient_slots(self, d: &mut Decoder) -> Lowered<(Slot, [Slot; 2])> {
        match d.opcode() {
            "rcp" => self.slots(d).map(|(to, [b])| (to, [d.constant(self.arithmetic.format.one(), b.width), b])),
            _ => self.slots(d),
        }
    }

    pub fn neg(self, to: Slot, a: Slot) -> Op {
        match self.common() {
            Some(Common::Single) => lift!(to, |a| single::neg(a)),
            Some(Common::SingleFtz) => lift!(to, |a| single::neg(single::flush(a))),
            Some(Common::Double) => lift!(to, |a| double::neg(a)),
            Some(Common::Half) => lift_halves!(self.ty, to, neg(a)),
            _ => self.general(to, [a], |how, [a]| how.neg(a)),
        }
    }

    pub fn add(self, to: Slot, [a, b]: [Slot; 2]) -> Op {
        match self.common() {
            Some(Common::Single) => lift!(to, |a, b| single::add(a, b)),
            Some(Common::SingleFtz) => lift!(to, |a, b| single::add_ftz(a, b)),
            Some(Common::Directed(rounding)) => lift!(to, |a, b| single::fma_directed(a, 1.0, b, rounding)),
            Some(Common::Double) => lift!(to, |a, b| double::add(a, b)),
            Some(Common::Half) => lift_halves!(self.ty, to, add(a, b)),
            _ if let Some(op) = self.clamped(to, |form| form.add(to, [a, b])) => op,
            _ => self.general(to, [a, b], |how, [a, b]| how.add(a, b)),
        }
    }

    pub fn sub(self, to: Slot, [a, b]: [Slot; 2]) -> Op {
        match self.common() {
            Some(Common::Single) => lift!(to, |a, b| single::sub(a, b)),
            Some(Common::SingleFtz) => lift!(to, |a, b| single::add_ftz(a, single::neg(b))),
            Some(Common::Double) => lift!(to, |a, b| double::sub(a, b)),
            Some(Common::Half) => lift_halves!(self.ty, to, sub(a, b)),
            _ => self.general(to, [a, b], |how, [a, b]| how.sub(a, b)),
        }
    }

    pub fn mul(self, to: Slot, [a, b]: [Slot; 2]) -> Op {
        match self.common() {
            Some(Common::Single) => lift!(to, |a, b| single::mul(a, b)),
            Some(Common::SingleFtz) => lift!(to, |a, b| single::mul_ftz(a, b)),
            Some(Common::Directed(rounding)) => lift!(to, |a, b| single::mul_directed(a, b, rounding)),
            Some(Common::Double) => lift!(to, |a, b| double::mul(a, b)),
            Some(Common::Half) => lift_halves!(self.ty, to, mul(a, b)),
            _ if let Some(op) = self.clamped(to, |form| form.mul(to, [a, b])) => op,
            _ => self.general(to, [a, b], |how, [a, b]| how.mul(a, b)),
        }
    }

    pub fn fma(self, to: Slot, [a, b, c]: [Slot; 3]) -> Op {
        match self.common() {
            Some(Common::Single) => lift!(to, |a, b, c| single::fma(a, b, c)),
            Some(Common::SingleFtz) => lift!(to, |a, b, c| single::fma_ftz(a, b, c)),
            Some(Common::Directed(rounding)) => lift!(to, |a, b, c| single::fma_directed(a, b, c, rounding)),
            Some(Common::Double) => lift!(to, |a, b, c| double::fma(a, b, c)),
            Some(Common::Half) => lift_halves!(self.ty, to, fma(a, b, c)),
            Some(Common::DirectedFtz(rounding)) => lift!(to, |a, b, c| single::fma_directed_ftz(a, b, c, rounding)),
            None if let Some(op) = self.clamped(to, |form| form.fma(to, [a, b, c])) => op,
            None => self.general(to, [a, b, c], |how, [a, b, c]| how.fma(a, b, c)),
        }
    }
}

pub fn add_sub_mul(d: &mut Decoder) -> Lowered {
    let form = Form::rounded(d)?;
    let (to, sources) = form.slots(d)?;
    Ok(match d.opcode() {
        "add" => form.add(to, sources),
        "sub" => form.sub(to, sources),
        _ => form.mul(to, sources),
    })
}

/// `fma` and `mad`.
pub fn fma(d: &mut Decoder) -> Lowered {
    let form = Form::rounded(d)?;
    let (to, sources) = form.slots(d)?;
    if form.arithmetic.format.width() == 16 && d.flag("oob") {
        return Ok(form.general(to, sources, |how, [a, b, c]| how.fma_in_bounds(a, b, c)));
    }
    Ok(form.fma(to, sources))
}

/// `div` and `rcp`.
pub fn div(d: &mut Decoder) -> Lowered {
    let form = Form::rounded(d)?;
    let (to, [a, b]) = form.quotient_slots(d)?;
    Ok(match form.common() {
        Some(Common::Single) => lift!(to, |a, b| single::div(a, b)),
        Some(Common::SingleFtz) => lift!(to, |a, b| single::div_ftz(a, b)),
        Some(Common::Double) => lift!(to, |a, b| double::div(a, b)),
        _ => form.general(to, [a, b], |how, [a, b]| how.div(a, b)),
    })
}

pub fn sqrt(d: &mut Decoder) -> Lowered {
    let form = Form::rounded(d)?;
    let (to, [a]) = form.slots(d)?;
    Ok(match form.common() {
        Some(Common::Single) => lift!(to, |a| single::sqrt(a)),
        Some(Common::SingleFtz) => lift!(to, |a| single::sqrt(single::flush(a))),
        Some(Common::Double) => lift!(to, |a| double::sqrt(a)),
        _ => form.general(to, [a], |how, [a]| how.sqrt(a)),
    })
}

pub fn abs_neg(d: &mut Decoder) -> Lowered {
    let form = Form::exact(d)?;
    let (to, [a]) = form.slots(d)?;
    Ok(match form.common() {
        _ if d.opcode() == "neg" => form.neg(to, a),
        Some(Common::Single) => lift!(to, |a| single::abs(a)),
        Some(Common::SingleFtz) => lift!(to, |a| single::abs(single::flush(a))),
        Some(Common::Double) => lift!(to, |a| double::abs(a)),
        Some(Common::Half) => lift_halves!(form.ty, to, abs(a)),
        _ => form.general(to, [a], |how, [a]| how.abs(a)),
    })
}

pub fn min_max(d: &mut Decoder) -> Lowered {
    use single::flush;
    let (form, greatest, keep_nan) = (Form::exact(d)?, d.opcode() == "max", d.flag("NaN"));
    if d.syntax.operands.len() == 4 {
        let (which, of_magnitudes) = (Extremum { greatest, keep_nan, xor_sign: false }, d.flag("abs"));
        let (to, sources) = form.slots::<3>(d)?;
        return Ok(form.general(to, sources, move |how, values| {
            let [a, b, c] = values.map(|value| if of_magnitudes { how.abs(value) } else { value });
            how.extremum(which, how.extremum(which, a, b), c)
        }));
    }
    let which = Extremum { greatest, keep_nan, xor_sign: d.has("abs") && d.flag("xorsign") && d.flag("abs") };
    let (to, [a, b]) = form.slots(d)?;
    Ok(match (form.common().filter(|_| !which.xor_sign), greatest, keep_nan) {
        (Some(Common::Single), false, false) => lift!(to, |a, b| single::min(a, b)),
        (Some(Common::Single), true, false) => lift!(to, |a, b| single::max(a, b)),
        (Some(Common::Single), false, true) => lift!(to, |a, b| single::unless_nan(a, b, single::min(a, b))),
        (Some(Common::Single), true, true) => lift!(to, |a, b| single::unless_nan(a, b, single::max(a, b))),
        (Some(Common::SingleFtz), false, false) => lift!(to, |a, b| single::min(flush(a), flush(b))),
        (Some(Common::SingleFtz), true, false) => lift!(to, |a, b| single::max(flush(a), flush(b))),
        (Some(Common::Double), false, false) => lift!(to, |a, b| double::min(a, b)),
        (Some(Common::Double), true, false) => lift!(to, |a, b| double::max(a, b)),
        (Some(Common::Half), false, false) => lift_halves!(form.ty, to, min(a, b)),
        (Some(Common::Half), true, false) => lift_halves!(form.ty, to, max(a, b)),
        _ => form.general(to, [a, b], move |how, [a, b]| how.extremum(which, a, b)),
    })
}

/// The sign comes from the first source.
pub fn copysign(d: &mut Decoder) -> Lowered {
    match d.ty()? {
        ty @ Type::F32 => d.binary([ty; 3], |sign: f32, magnitude: f32| magnitude.copysign(sign)),
        ty @ Type::F64 => d.binary([ty; 3], |sign: f64, magnitude: f64| magnitude.copysign(sign)),
        _ => d.unknown_form(),
    }
}

pub fn testp(d: &mut Decoder) -> Lowered {
    let class = d.choice(&[
        ("finite", Class::Finite),
        ("infinite", Class::Infinite),
        ("number", Class::Number),
        ("notanumber", Class::NotANumber),
        ("normal", Class::Normal),
        ("subnormal", Class::Subnormal),
    ]);
    match (class, d.ty()?) {
        (Some(class), ty @ Type::F32) => d.scalar(Type::Pred, [ty], move |[a]| class.contains(Format::F32, a).into()),
        (Some(class), ty @ Type::F64) => d.scalar(Type::Pred, [ty], move |[a]| class.contains(Format::F64, a).into()),
        _ => d.unknown_form(),
    }
}
