//! The video instructions, whose operands name parts of registers.

use super::compare::comparison;
use super::float::lift;
use super::moves::copy;
use super::{Decoder, Lowered, invalid};
use crate::machine::op::Op;
use crate::machine::registers::Slot;
use crate::numeric::convert::Integer;
use crate::numeric::video::{Adjustment, Field, MultiplyAdd, Operation, Part, Scalar};
use crate::ptx::{Operand, Type};

/// A selector such as `.h1` or `.b3210`: the width of the parts that it names, and their indices, last first.
struct Selector {
    bits: u32,
    indices: Vec<u32>,
}

/// An operand without its selector, and the selector.
fn split<'a>(d: &mut Decoder, operand: &Operand<'a>) -> Lowered<(Operand<'a>, Option<Selector>)> {
    let (Operand::Name { name, suffix: Some(suffix) }, None) = (operand, d.register(operand)) else {
        return Ok((operand.clone(), None));
    };
    let indices: Option<Vec<u32>> = suffix.chars().skip(1).map(|digit| digit.to_digit(8)).collect();
    let (bits, mut indices) = match (suffix.chars().next(), indices) {
        (Some('b'), Some(indices)) => (8, indices),
        (Some('h'), Some(indices)) => (16, indices),
        _ => return Ok((operand.clone(), None)),
    };
    indices.reverse();
    Ok((Operand::Name { name, suffix: None }, Some(Selector { bits, indices })))
}

fn bad_selector<T>(d: &Decoder) -> Lowered<T> {
    invalid(format!("an operand of `{}` has a selector that it cannot have", d.name()))
}

/// Takes a type, and says whether it is signed.
fn signedness(d: &mut Decoder) -> Lowered<bool> {
    d.choice(&[("s32", true), ("u32", false)]).map_or_else(|| d.unknown_form(), Ok)
}

/// The instruction's registers, and the selectors of `d`, `a` and `b`. Without a `c`, it is zero.
fn registers(d: &mut Decoder, operands: &[Operand]) -> Lowered<(Slot, [Slot; 3], [Option<Selector>; 3])> {
    let [to, a, b, rest @ ..] = operands else { return invalid(format!("`{}` has too few operands", d.name())) };
    let ((to, to_part), (a, a_part), (b, b_part)) = (split(d, to)?, split(d, a)?, split(d, b)?);
    let (a, b) = (d.source(&a, Type::B32)?, d.source(&b, Type::B32)?);
    let c = match rest {
        [] => d.constant(0, a.width),
        [c] => d.source(c, Type::B32)?,
        _ => return invalid(format!("`{}` has too many operands", d.name())),
    };
    Ok((d.destination(&to, Type::B32)?, [a, b, c], [to_part, a_part, b_part]))
}

fn op(to: Slot, sources: [Slot; 3], f: impl Fn(u32, u32, u32) -> u32 + Send + Sync + 'static) -> Lowered {
    Ok(Op::scalar(to, sources.map(|slot| (slot, Type::B32)), move |[a, b, c]| f(a as u32, b as u32, c as u32).into()))
}

/// The one part that a scalar instruction's operand names.
fn field(d: &Decoder, selector: Option<Selector>, signed: bool) -> Lowered<Field> {
    let Selector { bits, indices } = selector.unwrap_or(Selector { bits: 32, indices: vec![0] });
    match indices[..] {
        [index] if index < 32 / bits => Ok(Field { kind: Integer { bits, signed }, index }),
        _ => bad_selector(d),
    }
}

/// The operation that `name` stands for, and whether `d`, `a` and `b` are signed.
fn operation(d: &mut Decoder, name: &str) -> Lowered<(Operation, [bool; 3])> {
    let operation = match name {
        "vadd" => Operation::Add,
        "vsub" => Operation::Sub,
        "vabsdiff" => Operation::AbsDiff,
        "vmin" => Operation::Min,
        "vmax" => Operation::Max,
        "vavrg" => Operation::Average,
        "vset" => {
            let (a, b) = (signedness(d)?, signedness(d)?);
            return Ok((Operation::Set(comparison(d, Type::S32)?), [a, a, b]));
        }
        _ => match d.choice(&[("wrap", true), ("clamp", false)]) {
            Some(wrap) if d.syntax.modifiers.get(2) == Some(&"u32") => Operation::Shift { left: name == "vshl", wrap },
            _ => return d.unknown_form(),
        },
    };
    Ok((operation, [signedness(d)?, signedness(d)?, signedness(d)?]))
}

pub fn scalar(d: &mut Decoder) -> Lowered {
    let (operation, signed) = operation(d, d.opcode())?;
    let second = d.choice(&[("add", Operation::Add), ("min", Operation::Min), ("max", Operation::Max)]);
    let (to, sources, [to_part, a, b]) = registers(d, &d.syntax.operands)?;
    if usize::from(second.is_some()) + usize::from(to_part.is_some()) != d.syntax.operands.len() - 3 {
        return invalid(format!("`{}` takes a fourth operand for either a second operation or a merge", d.name()));
    }
    let (part, a, b) = (field(d, to_part, signed[0])?, field(d, a, signed[1])?, field(d, b, signed[2])?);
    let scalar = Scalar { operation, d: part, a, b, saturate: d.flag("sat"), second };
    op(to, sources, move |a, b, c| scalar.apply(a, b, c))
}

pub fn vmad(d: &mut Decoder) -> Lowered {
    let operands = d.operands::<4>()?;
    let [_, a, b, c] = operands.each_ref().map(|operand| matches!(operand, Operand::Negated(_)));
    let adjustment = match (d.flag("po"), a != b, c) {
        (false, false, false) => Adjustment::None,
        (true, false, false) => Adjustment::PlusOne,
        (false, true, false) => Adjustment::NegateProduct,
        (false, false, true) => Adjustment::NegateAddend,
        _ => return invalid("`vmad` may add one, negate its product or negate its addend, but only one of these"),
    };
    let bare = operands
        .each_ref()
        .map(|operand| if let Operand::Negated(inner) = operand { &**inner } else { operand }.clone());
    let (to, sources, [None, a, b]) = registers(d, &bare)? else { return bad_selector(d) };
    let signed = [signedness(d)?, signedness(d)?, signedness(d)?];
    let (a, b) = (field(d, a, signed[1])?, field(d, b, signed[2])?);
    let scale = d.choice(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0);
    let vmad = MultiplyAdd { a, b, adjustment, scale, saturate: d.flag("sat") };
    op(to, sources, move |a, b, c| vmad.apply(a, b, c))
}

/// The instructions that end in 2 or 4.
pub fn simd(d: &mut Decoder) -> Lowered {
    let (name, count) = d.opcode().split_at(d.opcode().len() - 1);
    let (count, bits) = if count == "2" { (2, 16) } else { (4, 8) };
    let (operation, signed) = operation(d, name)?;
    let (to, sources, [mask, a, b]) = registers(d, d.operands::<4>()?)?;
    let indices = |selector: Option<Selector>, first: u32, limit: u32| match selector {
        None => Some((first..first + count).collect()),
        Some(Selector { bits: found, indices }) => {
            (found == bits && indices.iter().all(|&index| index < limit)).then_some(indices)
        }
    };
    let (Some(mask), Some(a), Some(b)) =
        (indices(mask, 0, count), indices(a, 0, 2 * count), indices(b, count, 2 * count))
    else {
        return bad_selector(d);
    };
    if mask.is_empty() || [a.len(), b.len()] != [count as usize; 2] {
        return bad_selector(d);
    }
    let field = |operand: usize, index| Field { kind: Integer { bits, signed: signed[operand] }, index: index % count };
    let (saturate, accumulate, so_far) = (d.flag("sat"), d.flag("add"), d.scratch(to.width));
    let mut ops = vec![copy(so_far, sources[2])];
    for index in (0..count).filter(|index| mask.contains(index)) {
        // The parts of `b` are numbered after those of `a`.
        let [a, b] = [a[index as usize], b[index as usize]];
        let part = Part { operation, d: field(0, index), a: field(1, a), b: field(2, b), saturate, accumulate };
        let [a, b] = [a, b].map(|part| sources[(part / count) as usize]);
        ops.push(lift!(so_far, |a, b, so_far| part.apply(a, b, so_far)));
    }
    ops.push(copy(to, so_far));
    Ok(Op::sequence(ops))
}
