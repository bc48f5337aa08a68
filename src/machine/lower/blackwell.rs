//! Plain instructions that need `sm_100`. No H100 runs them, so they follow the manual, with the H100's NaNs.

use super::float::{self, Form, format_of};
use super::{Decoder, Lowered};
use crate::machine::op::Op;
use crate::machine::registers::{Slot, Width};
use crate::numeric::float::Arithmetic;
use crate::numeric::format::{Format, Rounding};
use crate::numeric::half::{Bf16, F16, Half};
use crate::ptx::Type;

pub fn is_mixed(d: &Decoder) -> bool {
    d.has("f32") && (d.has("f16") || d.has("bf16"))
}

fn apply(form: Form, opcode: &str, to: Slot, sources: &[Slot]) -> Op {
    match (opcode, sources) {
        (_, &[a, b, c]) => form.fma(to, [a, b, c]),
        ("add", _) => form.add(to, [sources[0], sources[1]]),
        ("sub", _) => form.sub(to, [sources[0], sources[1]]),
        _ => form.mul(to, [sources[0], sources[1]]),
    }
}

fn source_count(d: &Decoder) -> usize {
    if d.opcode() == "fma" { 3 } else { 2 }
}

/// `add`, `sub`, `mul` and `fma` on two f32 in one register.
pub fn on_pairs(d: &mut Decoder) -> Lowered {
    d.flag("f32x2");
    let (rounding, flush) = (float::rounding(d).unwrap_or(Rounding::NearestEven), d.flag("ftz"));
    let form = Form { ty: Type::F32, arithmetic: Arithmetic { rounding, flush, ..Arithmetic::plain(Format::F32) } };
    let (to, sources) = d.slots(Type::B64, &vec![Type::B64; source_count(d)])?;
    let [low, high] = [0, 32].map(|shift| {
        let (result, parts) = (d.scratch(Width::Word), Vec::from_iter(sources.iter().map(|_| d.scratch(Width::Word))));
        for (part, pair) in parts.iter().zip(&sources) {
            d.before.push(Op::scalar(*part, [(*pair, Type::B64)], move |[pair]| pair >> shift));
        }
        d.before.push(apply(form, d.opcode(), result, &parts));
        (result, Type::B32)
    });
    Ok(Op::scalar(to, [low, high], |[low, high]| high << 32 | low))
}

/// `add`, `sub` and `fma` in f32, with halves for all operands but the last.
pub fn mixed(d: &mut Decoder) -> Lowered {
    let (form, half) = (Form::rounded(d)?, d.ty()?);
    let widen = match format_of(half) {
        Some(Format::F16) => F16::widen,
        Some(Format::BF16) => Bf16::widen,
        _ => return d.unknown_form(),
    };
    let types = [half, half, Type::F32];
    let (to, mut sources) = d.slots(Type::F32, &types[3 - source_count(d)..])?;
    for source in sources.iter_mut().rev().skip(1) {
        let narrow = std::mem::replace(source, d.scratch(Width::Word));
        d.before.push(Op::scalar(*source, [(narrow, half)], move |[bits]| widen(bits as u32).to_bits().into()));
    }
    Ok(apply(form, d.opcode(), to, &sources))
}
