//! Comparing, and choosing between values: `setp`, `set`, `selp` and `slct`.

use super::bits::on_predicates;
use super::float::{Form, format_of, high, is_pair, lift};
use super::integer::by_type;
use super::{Decoder, Lowered};
use crate::machine::op::Op;
use crate::machine::registers::{Choice, Mask, Slot, Value, Width, Word, lanes_where};
use crate::numeric::compare::Comparison;
use crate::numeric::format::Format;
use crate::numeric::half::{Bf16, F16, Half};
use crate::numeric::single;
use crate::ptx::{Kind, Type};

/// Takes a comparison that operands of type `ty` can have.
pub fn comparison(d: &mut Decoder, ty: Type) -> Lowered<Comparison> {
    use Comparison::*;
    let any = d.choice(&[("eq", Eq), ("ne", Ne), ("lt", Lt), ("le", Le), ("gt", Gt), ("ge", Ge)]);
    let found = any.or_else(|| match ty.kind() {
        Kind::Float => d.choice(&[
            ("equ", Equ),
            ("neu", Neu),
            ("ltu", Ltu),
            ("leu", Leu),
            ("gtu", Gtu),
            ("geu", Geu),
            ("num", Num),
            ("nan", Nan),
        ]),
        Kind::Signed => None,
        _ => d.choice(&[("lo", Lt), ("ls", Le), ("hi", Gt), ("hs", Ge)]),
    });
    found.map_or_else(|| d.unknown_form(), Ok)
}

/// A comparison of two registers. Swapping and inverting reduce all relations to a few, which saves compiling the rest.
#[derive(Clone, Copy)]
struct Test {
    relation: Comparison,
    operands: [Slot; 2],
    invert: Mask,
}

impl Test {
    fn swapped(self, relation: Comparison) -> Self {
        Self { relation, operands: [self.operands[1], self.operands[0]], ..self }
    }

    fn inverted(self, relation: Comparison) -> Self {
        Self { relation, invert: !self.invert, ..self }
    }

    fn op<T: Value>(self, to: Slot, holds: impl Fn(T, T) -> bool + Send + Sync + 'static) -> Op {
        let (to, [a, b], invert) = (to.typed::<bool>(), self.operands.map(Slot::typed::<T>), self.invert);
        Op::vectorised(
            #[inline(always)]
            move |cx, active| {
                let (a, b) = (cx.registers.read(a), cx.registers.read(b));
                let result = lanes_where(|lane| holds(T::get(a, lane), T::get(b, lane))) ^ invert;
                cx.registers.write(to, &result, active);
                Ok(())
            },
        )
    }

    fn on_integers<T: Value + Ord>(self, to: Slot) -> Op {
        use Comparison::*;
        match self.relation {
            Eq => self.op(to, |a: T, b| a == b),
            Lt => self.op(to, |a: T, b| a < b),
            Gt => self.swapped(Lt).on_integers::<T>(to),
            Le => self.inverted(Gt).on_integers::<T>(to),
            Ge => self.inverted(Lt).on_integers::<T>(to),
            _ => self.inverted(Eq).on_integers::<T>(to),
        }
    }

    /// Compares what `read` makes of the operands.
    fn on_floats<T: Value + PartialOrd>(self, to: Slot, read: impl Fn(T) -> T + Send + Sync + 'static) -> Op {
        use Comparison::*;
        let simpler = match self.relation {
            Eq => return self.op(to, move |a, b| Eq.holds(read(a), read(b))),
            Ne => return self.op(to, move |a, b| Ne.holds(read(a), read(b))),
            Lt => return self.op(to, move |a, b| Lt.holds(read(a), read(b))),
            Le => return self.op(to, move |a, b| Le.holds(read(a), read(b))),
            Num => return self.op(to, |a: T, b| Num.holds(a, b)),
            Gt => self.swapped(Lt),
            Ge => self.swapped(Le),
            Equ => self.inverted(Ne),
            Neu => self.inverted(Eq),
            Ltu => self.inverted(Ge),
            Leu => self.inverted(Gt),
            Gtu => self.inverted(Le),
            Geu => self.inverted(Lt),
            Nan => self.inverted(Num),
        };
        simpler.on_floats(to, read)
    }

    fn on_singles(self, to: Slot, flush: bool) -> Op {
        if flush { self.on_floats(to, single::flush) } else { self.on_floats(to, |a: f32| a) }
    }
}

/// What `setp` and `set` share: the comparison of their second and third operands.
struct Condition {
    ty: Type,
    flush: bool,
    test: Test,
}

impl Condition {
    fn new(d: &mut Decoder) -> Lowered<Self> {
        let (ty, flush) = match d.peek_type().map(Type::kind) {
            Some(Kind::Float) => Form::exact(d).map(|form| (form.ty, form.arithmetic.flush))?,
            _ => (d.ty()?, false),
        };
        let [a, b] = if ["and", "or", "xor"].iter().any(|join| d.has(join)) {
            d.operands().map(|[_, a, b, _]| [a, b])?
        } else {
            d.operands().map(|[_, a, b]| [a, b])?
        };
        let test = Test { relation: comparison(d, ty)?, operands: [d.source(a, ty)?, d.source(b, ty)?], invert: 0 };
        Ok(Self { ty, flush, test })
    }

    /// Compares the operands, or their high halves.
    fn evaluate(&self, d: &mut Decoder, to: Slot, high_half: bool) -> Lowered {
        let &Self { ty, flush, test } = self;
        match format_of(ty) {
            None => by_type!(d, ty, T => Ok(test.on_integers::<T>(to))),
            Some(Format::F64) => Ok(test.on_floats(to, |a: f64| a)),
            Some(Format::F32) => Ok(test.on_singles(to, flush)),
            Some(format) => {
                let operands = test.operands.map(|half| {
                    let wide = d.scratch(Width::Word);
                    let part = move |pair: u32| if high_half { high(pair) } else { pair };
                    d.before.push(match format {
                        Format::BF16 => lift!(wide, |half| Bf16::widen(part(half))),
                        _ if flush => lift!(wide, |half| F16::widen(Format::F16.flush(part(half).into()) as u32)),
                        _ => lift!(wide, |half| F16::widen(part(half))),
                    });
                    wide
                });
                Ok(Test { operands, ..test }.on_singles(to, false))
            }
        }
    }

    /// Two scratch predicates, which ops that run first fill in: the condition and its opposite, or the conditions on
    /// the two halves of a pair. Each is joined with the last operand, if there is one.
    fn both(&self, d: &mut Decoder) -> Lowered<[Slot; 2]> {
        let [first, second] = [(); 2].map(|()| d.scratch(Width::Bit));
        let test = self.evaluate(d, first, false)?;
        let other =
            if is_pair(self.ty) { self.evaluate(d, second, true)? } else { on_predicates(second, [first], |[a]| !a) };
        d.before.extend([test, other]);
        if let Some(join) = d.one_of(&["and", "or", "xor"]) {
            let last = d.source(&d.syntax.operands[3], Type::Pred)?;
            d.before.extend([first, second].map(|to| match join {
                "and" => on_predicates(to, [to, last], |[a, b]| a & b),
                "or" => on_predicates(to, [to, last], |[a, b]| a | b),
                _ => on_predicates(to, [to, last], |[a, b]| a ^ b),
            }));
        }
        Ok([first, second])
    }
}

pub fn setp(d: &mut Decoder) -> Lowered {
    let condition = Condition::new(d)?;
    let (p, q) = d.destination_pair(&d.syntax.operands[0], [Type::Pred; 2])?;
    if q.is_none() && d.syntax.operands.len() == 3 {
        return condition.evaluate(d, p, false);
    }
    let copies = [p].into_iter().chain(q).zip(condition.both(d)?).map(|(to, from)| super::moves::copy(to, from));
    Ok(Op::sequence(copies.collect()))
}

pub fn set(d: &mut Decoder) -> Lowered {
    let (ty, condition) = (d.ty()?, Condition::new(d)?);
    if !matches!(ty.bits(), 16 | 32) {
        return d.unknown_form();
    }
    // With a half-precision result, `.ftz` is accepted on any source.
    d.ignore(&["ftz"]);
    let truth = format_of(ty).map_or(ty.extend(u64::MAX), Format::one) as u32;
    let [if_first, if_second] = if is_pair(condition.ty) { [truth & 0xffff, truth << 16] } else { [truth, 0] };
    let [first, second] = condition.both(d)?;
    let to = d.destination(&d.syntax.operands[0], ty)?;
    let when = |holds: bool, bits: u32| if holds { bits } else { 0 };
    Ok(lift!(to, |first, second| when(first, if_first) | when(second, if_second)))
}

/// `to = if condition { a } else { b }`
pub fn select(to: Slot, [a, b]: [Slot; 2], condition: Slot) -> Op {
    fn of<T: Value + Word>(to: Slot, [a, b]: [Slot; 2], condition: Slot) -> Op {
        Op::ternary(to.typed(), a.typed(), b.typed(), condition.typed(), |a: T, b: T, first: Choice| first.pick(a, b))
    }
    if to.width == Width::Word { of::<u32>(to, [a, b], condition) } else { of::<u64>(to, [a, b], condition) }
}

pub fn selp(d: &mut Decoder) -> Lowered {
    let ty = d.ty()?;
    if !matches!(ty.bits(), 16 | 32 | 64) {
        return d.unknown_form();
    }
    let (to, sources) = d.slots(ty, &[ty, ty, Type::Pred])?;
    Ok(select(to, [sources[0], sources[1]], sources[2]))
}

pub fn slct(d: &mut Decoder) -> Lowered {
    let (ty, sign) = (d.ty()?, d.ty()?);
    let takes_first: fn(u32) -> bool = match sign {
        _ if !matches!(ty.bits(), 16 | 32 | 64) => return d.unknown_form(),
        Type::S32 => |c| c as i32 >= 0,
        Type::F32 if d.flag("ftz") => |c| single::flush(f32::from_bits(c)) >= 0.0,
        Type::F32 => |c| f32::from_bits(c) >= 0.0,
        _ => return d.unknown_form(),
    };
    d.scalar(ty, [ty, ty, sign], move |[a, b, c]| if takes_first(c as u32) { a } else { b })
}
