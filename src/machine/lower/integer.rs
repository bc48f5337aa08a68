//! Integer arithmetic.

use super::{Decoder, Lowered};
use crate::machine::op::Op;
use crate::machine::registers::{Mask, Reg, Slot, Value, Width};
use crate::numeric::integer::{self, Integer};
use crate::ptx::{Kind, Type};

/// Evaluates `$body` with `$T` as the Rust type of an integer type.
macro_rules! by_type {
    ($d:ident, $ty:expr, $T:ident => $body:expr) => {
        by_type!(@ $d, $ty, $T, $body, U16 | B16 => u16, S16 => i16, U32 | B32 => u32, S32 => i32, U64 | B64 => u64, S64 => i64)
    };
    (@ $d:ident, $ty:expr, $T:ident, $body:expr, $($($name:ident)|+ => $rust:ty),*) => {
        match $ty {
            $($(Type::$name)|+ => {
                type $T = $rust;
                $body
            })*
            _ => $d.unknown_form(),
        }
    };
}

/// The same for operations whose low bits depend only on their operands' low bits: two Rust types serve for all.
macro_rules! by_width {
    ($d:ident, $ty:expr, $T:ident => $body:expr) => {
        super::integer::by_type!(@ $d, $ty, $T, $body, U16 | S16 | B16 | U32 | S32 | B32 => u32, U64 | S64 | B64 => u64)
    };
}

pub(super) use {by_type, by_width};

/// `f` on each half of `.s16x2` or `.u16x2` operands.
fn on_halves(d: &mut Decoder, ty: Type, f: impl Fn(i32, i32) -> i32 + Send + Sync + 'static) -> Lowered {
    let half = move |word: u64, index| integer::field::<16>(word as u32, index, ty.kind() == Kind::Signed);
    d.scalar(ty, [ty; 2], move |[a, b]| {
        [0, 1].map(|i| u64::from(f(half(a, i), half(b, i)) as u16) << (16 * i)).iter().sum()
    })
}

pub fn add_sub(d: &mut Decoder) -> Lowered {
    let (ty, is_add) = (d.ty()?, d.opcode() == "add");
    match ty {
        Type::S32 if d.flag("sat") => d.scalar(ty, [ty; 2], move |[a, b]| {
            integer::saturate_s32(if is_add { a as i64 + b as i64 } else { a as i64 - b as i64 })
        }),
        Type::S16x2 | Type::U16x2 if is_add => on_halves(d, ty, |a, b| a + b),
        _ if is_add => by_width!(d, ty, T => d.binary([ty; 3], T::wrapping_add)),
        _ => by_width!(d, ty, T => d.binary([ty; 3], T::wrapping_sub)),
    }
}

fn twice_as_wide(d: &Decoder, ty: Type) -> Lowered<Type> {
    Ok(match ty {
        Type::U16 => Type::U32,
        Type::S16 => Type::S32,
        Type::U32 => Type::U64,
        Type::S32 => Type::S64,
        _ => return d.unknown_form(),
    })
}

/// Evaluates `$body` with `$T` as the Rust type of the factors of a `.wide` product, and `$W` as that of the product.
macro_rules! by_wide_type {
    ($ty:expr, $T:ident, $W:ident => $body:expr) => {
        by_wide_type!(@ $ty, $T, $W, $body, Type::U16 => u16 u32, Type::S16 => i16 i32, Type::U32 => u32 u64, _ => i32 i64)
    };
    (@ $ty:expr, $T:ident, $W:ident, $body:expr, $($pattern:pat => $narrow:ident $wide:ident),*) => {
        match $ty {
            $($pattern => {
                type $T = $narrow;
                type $W = $wide;
                $body
            })*
        }
    };
}

/// `product = a * b`, as the instruction's `.lo` or `.hi` says.
fn half_product(d: &mut Decoder, ty: Type, [product, a, b]: [Slot; 3]) -> Lowered {
    match d.one_of(&["lo", "hi"]) {
        Some("lo") => by_width!(d, ty, T => Ok(Op::binary(product.typed(), a.typed(), b.typed(), T::wrapping_mul))),
        Some(_) => by_type!(d, ty, T => Ok(Op::binary(product.typed(), a.typed(), b.typed(), T::mul_hi))),
        None => d.unknown_form(),
    }
}

pub fn mul(d: &mut Decoder) -> Lowered {
    let ty = d.ty()?;
    if d.flag("wide") {
        let types = [twice_as_wide(d, ty)?, ty, ty];
        return by_wide_type!(ty, T, W => d.binary(types, |a: T, b: T| W::from(a) * W::from(b)));
    }
    let (product, factors) = d.slots(ty, &[ty; 2])?;
    half_product(d, ty, [product, factors[0], factors[1]])
}

pub fn mad(d: &mut Decoder) -> Lowered {
    let ty = d.ty()?;
    match d.one_of(&["lo", "hi", "wide"]) {
        Some("lo") => by_width!(d, ty, T => d.ternary([ty; 4], |a: T, b: T, c: T| a.wrapping_mul(b).wrapping_add(c))),
        Some("hi") if ty == Type::S32 && d.flag("sat") => {
            d.scalar(ty, [ty; 3], |[a, b, c]| integer::saturate_s32(((a as i64 * b as i64) >> 32) + c as i64))
        }
        Some("hi") => by_type!(d, ty, T => d.ternary([ty; 4], |a: T, b: T, c: T| a.mul_hi(b).wrapping_add(c))),
        Some(_) => {
            let wide = twice_as_wide(d, ty)?;
            by_wide_type!(ty, T, W => d.ternary([wide, ty, ty, wide], |a: T, b: T, c: W| c.wrapping_add(W::from(a) * W::from(b))))
        }
        None => d.unknown_form(),
    }
}

pub fn mul24(d: &mut Decoder) -> Lowered {
    let (ty @ (Type::U32 | Type::S32), Some(shift)) = (d.ty()?, d.choice(&[("lo", 0), ("hi", 16)])) else {
        return d.unknown_form();
    };
    let product = move |a, b| integer::mul24(a, b, ty == Type::S32) >> shift;
    match d.opcode() {
        "mul24" => d.scalar(ty, [ty; 2], move |[a, b]| product(a, b) as u64),
        _ if ty == Type::S32 && d.flag("sat") => {
            d.scalar(ty, [ty; 3], move |[a, b, c]| integer::saturate_s32(product(a, b) + c as i64))
        }
        _ => d.scalar(ty, [ty; 3], move |[a, b, c]| (product(a, b) as u64).wrapping_add(c)),
    }
}

pub fn div_rem(d: &mut Decoder) -> Lowered {
    let ty = d.ty()?;
    match d.opcode() {
        "div" => by_type!(d, ty, T => d.binary([ty; 3], <T as Integer>::div)),
        _ => by_type!(d, ty, T => d.binary([ty; 3], <T as Integer>::rem)),
    }
}

pub fn abs_neg(d: &mut Decoder) -> Lowered {
    match (d.opcode(), d.ty()?) {
        ("neg", ty) => by_width!(d, ty, T => d.unary([ty; 2], T::wrapping_neg)),
        (_, ty) => by_type!(@ d, ty, T, d.unary([ty; 2], T::wrapping_abs), S16 => i16, S32 => i32, S64 => i64),
    }
}

pub fn min_max(d: &mut Decoder) -> Lowered {
    let (ty, is_min) = (d.ty()?, d.opcode() == "min");
    let floor = if matches!(ty, Type::S32 | Type::S16x2) && d.flag("relu") { 0 } else { i32::MIN };
    let pick = move |a: i32, b: i32| (if is_min { a.min(b) } else { a.max(b) }).max(floor);
    match ty {
        Type::S16x2 | Type::U16x2 => on_halves(d, ty, pick),
        _ if floor == 0 => d.scalar(ty, [ty; 2], move |[a, b]| pick(a as i32, b as i32) as u64),
        _ if is_min => by_type!(d, ty, T => d.binary([ty; 3], <T as Ord>::min)),
        _ => by_type!(d, ty, T => d.binary([ty; 3], <T as Ord>::max)),
    }
}

pub fn sad(d: &mut Decoder) -> Lowered {
    let ty = d.ty()?;
    if !matches!(ty.bits(), 16 | 32 | 64) {
        return d.unknown_form();
    }
    let distance =
        move |a: u64, b: u64| if ty.kind() == Kind::Signed { (a as i64).abs_diff(b as i64) } else { a.abs_diff(b) };
    d.scalar(ty, [ty; 3], move |[a, b, c]| distance(a, b).wrapping_add(c))
}

pub fn dot(d: &mut Decoder) -> Lowered {
    let types = [d.ty()?, d.ty()?];
    if types.iter().any(|ty| !matches!(ty, Type::U32 | Type::S32)) {
        return d.unknown_form();
    }
    let (signed, word) = (types.map(|ty| ty == Type::S32), Type::B32);
    match (d.opcode(), d.choice(&[("lo", 0), ("hi", 2)])) {
        ("dp4a", None) => d.ternary([word; 4], move |a, b, c| integer::dp4a(a, b, c, signed)),
        ("dp2a", Some(first)) => d.scalar(word, [word; 3], move |[a, b, c]| {
            integer::dp2a(a as u32, b as u32, c as i32, signed, first) as u64
        }),
        _ => d.unknown_form(),
    }
}

/// `add.cc`, `addc`, `sub.cc`, `subc`, `mad.cc` and `madc`. As in the hardware, a subtraction adds the complement, so
/// after one the flag means "no borrow".
pub fn with_carry(d: &mut Decoder) -> Lowered {
    let (ty, opcode) = (d.ty()?, d.opcode());
    if !matches!(ty.bits(), 32 | 64) {
        return d.unknown_form();
    }
    let (is_sub, is_mad) = (opcode.starts_with("sub"), opcode.starts_with("mad"));
    let (sum, mut terms) = d.slots(ty, &vec![ty; if is_mad { 3 } else { 2 }])?;
    if is_mad {
        let product = d.scratch(sum.width);
        let multiply = half_product(d, ty, [product, terms[0], terms[1]])?;
        d.before.push(multiply);
        terms = [product, terms[2]].into_iter().collect();
    }
    let flag = *d.builder.carry.get_or_insert_with(|| d.builder.program.allocation.add(Width::Bit));
    let carry_in = if opcode.ends_with('c') { flag } else { d.constant(is_sub.into(), Width::Bit) };
    let carry_out = if d.flag("cc") { flag } else { d.scratch(Width::Bit) };
    by_width!(d, ty, T => {
        let invert = if is_sub { T::MAX } else { 0 };
        Ok(add_with_carry([sum, terms[0], terms[1]], [carry_in.typed(), carry_out.typed()], move |a: T, b: T, carry| {
            let partial = a.wrapping_add(b ^ invert);
            let total = partial.wrapping_add(carry.into());
            (total, (partial < a) | (total < partial))
        }))
    })
}

fn add_with_carry<T: Value>(
    slots: [Slot; 3],
    [carry_in, carry_out]: [Reg<bool>; 2],
    add: impl Fn(T, T, bool) -> (T, bool) + Send + Sync + 'static,
) -> Op {
    let [sum, a, b] = slots.map(Slot::typed::<T>);
    Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            let (a, b, carries) = (cx.registers.read(a), cx.registers.read(b), cx.registers.read(carry_in));
            let of = |lane| add(T::get(a, lane), T::get(b, lane), bool::get(carries, lane));
            let (sums, carries): (_, Mask) = (T::collect(|lane| of(lane).0), bool::collect(|lane| of(lane).1));
            cx.registers.write(sum, &sums, active);
            cx.registers.write(carry_out, &carries, active);
            Ok(())
        },
    )
}
