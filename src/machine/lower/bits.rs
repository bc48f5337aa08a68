//! Logic, shifts and bit fields.

use super::integer::{by_type, by_width};
use super::{Decoder, Lowered};
use crate::machine::op::Op;
use crate::machine::registers::{Mask, Slot, Width};
use crate::numeric::integer::{self, Integer};
use crate::ptx::Kind;
use crate::ptx::Type::{self, B32, B64, Pred, S32, S64, U32, U64};

/// `f` of whole masks.
pub fn on_predicates<const N: usize>(
    d: Slot,
    sources: [Slot; N],
    f: impl Fn([Mask; N]) -> Mask + Send + Sync + 'static,
) -> Op {
    let (d, sources) = (d.typed::<bool>(), sources.map(Slot::typed::<bool>));
    Op::new(move |cx, active| {
        let result = f(sources.map(|source| *cx.registers.read(source)));
        cx.registers.write(d, &result, active);
        Ok(())
    })
}

pub fn logic(d: &mut Decoder) -> Lowered {
    macro_rules! apply {
        ($operator:tt) => {
            match d.ty()? {
                Pred => d.slots(Pred, &[Pred; 2]).map(|(p, sources)| on_predicates(p, [sources[0], sources[1]], |[a, b]| a $operator b)),
                ty => by_width!(d, ty, T => d.binary([ty; 3], |a: T, b: T| a $operator b)),
            }
        };
    }
    match d.opcode() {
        "and" => apply!(&),
        "or" => apply!(|),
        _ => apply!(^),
    }
}

pub fn not(d: &mut Decoder) -> Lowered {
    match (d.opcode(), d.ty()?) {
        ("not", Pred) => d.slots(Pred, &[Pred]).map(|(p, sources)| on_predicates(p, [sources[0]], |[a]| !a)),
        ("not", ty) => by_width!(d, ty, T => d.unary([ty; 2], |a: T| !a)),
        (_, ty @ (Type::B16 | B32 | B64)) => d.scalar(ty, [ty], |[a]| (a == 0).into()),
        _ => d.unknown_form(),
    }
}

pub fn lop3(d: &mut Decoder) -> Lowered {
    let (B32, combine) = (d.ty()?, d.one_of(&["or", "and"])) else { return d.unknown_form() };
    let operands = if combine.is_some() { &d.operands::<6>()?[..] } else { d.operands::<5>()? };
    let (a, b, c) = (d.source(&operands[1], B32)?, d.source(&operands[2], B32)?, d.source(&operands[3], B32)?);
    let table = d.immediate(&operands[4])? as u8;
    let (result, flag) = d.destination_pair(&operands[0], [B32, Pred])?;
    if let (Some(combine), Some(flag)) = (combine, flag) {
        let (other, is_or) = (d.source(&operands[5], Pred)?, combine == "or");
        d.after.push(Op::scalar(flag, [(result, B32), (other, Pred)], move |[result, other]| {
            (if is_or { result != 0 || other != 0 } else { result != 0 && other != 0 }).into()
        }));
    }
    Ok(Op::ternary(result.typed(), a.typed(), b.typed(), c.typed(), move |a, b, c| integer::lop3(a, b, c, table)))
}

pub fn shift(d: &mut Decoder) -> Lowered {
    let ty = d.ty()?;
    let (to, sources) = d.slots(ty, &[ty, U32])?;
    let amount = match d.immediate(&d.syntax.operands[2]) {
        // The assembler reads a literal amount at the width of the instruction.
        Ok(literal) if ty.bits() == 16 => d.constant(literal as u64 & ty.mask(), Width::Word),
        _ => sources[1],
    };
    match d.opcode() {
        "shl" => by_width!(d, ty, T => Ok(Op::binary(to.typed(), sources[0].typed(), amount.typed(), T::shift_left))),
        _ => by_type!(d, ty, T => Ok(Op::binary(to.typed(), sources[0].typed(), amount.typed(), T::shift_right))),
    }
}

fn clamps(d: &mut Decoder) -> Lowered<bool> {
    d.choice(&[("clamp", true), ("wrap", false)]).map_or_else(|| d.unknown_form(), Ok)
}

pub fn funnel_shift(d: &mut Decoder) -> Lowered {
    use integer::{bit_count, funnel_left, funnel_right};
    match (d.ty()?, d.one_of(&["l", "r"]), clamps(d)?) {
        (B32, Some("l"), true) => d.ternary([B32; 4], |a, b, c| funnel_left(a, b, bit_count(c, true))),
        (B32, Some("l"), false) => d.ternary([B32; 4], |a, b, c| funnel_left(a, b, bit_count(c, false))),
        (B32, Some(_), true) => d.ternary([B32; 4], |a, b, c| funnel_right(a, b, bit_count(c, true))),
        (B32, Some(_), false) => d.ternary([B32; 4], |a, b, c| funnel_right(a, b, bit_count(c, false))),
        _ => d.unknown_form(),
    }
}

pub fn prmt(d: &mut Decoder) -> Lowered {
    match (d.ty()?, d.choice(&integer::PRMT_MODES)) {
        (B32, None) => d.ternary([B32; 4], integer::prmt),
        (B32, Some(selectors)) => d.scalar(B32, [B32; 3], move |[a, b, c]| {
            integer::prmt(a as u32, b as u32, selectors[c as usize & 3]).into()
        }),
        _ => d.unknown_form(),
    }
}

pub fn scan(d: &mut Decoder) -> Lowered {
    let ty = d.ty()?;
    match d.opcode() {
        _ if !matches!(ty, B32 | B64 | U32 | U64 | S32 | S64) => d.unknown_form(),
        "popc" => by_width!(d, ty, T => d.unary([U32, ty], T::count_ones)),
        "clz" => by_width!(d, ty, T => d.unary([U32, ty], T::leading_zeros)),
        "brev" => by_width!(d, ty, T => d.unary([ty; 2], T::reverse_bits)),
        _ => {
            let as_shift = d.flag("shiftamt");
            d.scalar(U32, [ty], move |[a]| integer::bfind(a, ty.bits(), ty.kind() == Kind::Signed, as_shift).into())
        }
    }
}

pub fn bfe(d: &mut Decoder) -> Lowered {
    match d.ty()? {
        U32 => d.ternary([U32; 4], integer::bfe_u32),
        S32 => d.ternary([S32; 4], integer::bfe_s32),
        ty @ (U64 | S64) => {
            d.scalar(ty, [ty, U32, U32], move |[a, b, c]| integer::bfe_64(a, b as u32, c as u32, ty == S64))
        }
        _ => d.unknown_form(),
    }
}

pub fn bfi(d: &mut Decoder) -> Lowered {
    match d.ty()? {
        B32 => d.quaternary([B32; 5], integer::bfi_32),
        B64 => d.quaternary([B64, B64, B64, U32, U32], integer::bfi_64),
        _ => d.unknown_form(),
    }
}

pub fn mask(d: &mut Decoder) -> Lowered {
    let (ty, clamp) = (d.ty()?, clamps(d)?);
    match d.opcode() {
        _ if Width::of(ty) != Width::Word => d.unknown_form(),
        "bmsk" => d.scalar(B32, [B32; 2], move |[a, b]| integer::bmsk(a as u32, b as u32, clamp).into()),
        _ => d.scalar(B32, [B32; 2], move |[a, b]| integer::szext(a as u32, b as u32, clamp, ty == S32).into()),
    }
}

pub fn fns(d: &mut Decoder) -> Lowered {
    let B32 = d.ty()? else { return d.unknown_form() };
    d.scalar(B32, [B32; 3], |[mask, base, offset]| integer::fns(mask as u32, base as u32, offset as i32).into())
}
