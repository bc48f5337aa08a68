//! Branches, calls and returns.

use super::names::Symbol;
use super::{Decoder, Lowered, invalid, system};
use crate::machine::flow::{Call, Callee, Flow};
use crate::machine::op::Op;
use crate::machine::program::Holder;
use crate::machine::registers::lanes_of;
use crate::ptx::{self, Operand, Type};

fn name_of<'a>(d: &Decoder, operand: &Operand<'a>) -> Lowered<&'a str> {
    operand.name().map_or_else(|| invalid(format!("`{}` needs a name as its target", d.name())), Ok)
}

fn with_flow(d: &mut Decoder, flow: Flow) -> Lowered {
    d.flag("uni");
    d.flow = flow;
    Ok(Op::nothing())
}

pub fn branch(d: &mut Decoder) -> Lowered {
    let [target] = d.operands()?;
    with_flow(d, Flow::Branch(d.label(name_of(d, target)?)?))
}

pub fn switch(d: &mut Decoder) -> Lowered {
    let [index, list] = d.operands()?;
    let (true, Some(Symbol::Targets { labels: labels @ [_, ..], .. })) = (d.flag("idx"), d.symbol(name_of(d, list)?))
    else {
        return invalid("`brx.idx` needs a list of `.branchtargets`");
    };
    let names = labels.iter().flat_map(|&(stem, count)| {
        (0..count.unwrap_or(1)).map(move |number| if count.is_some() { format!("{stem}{number}") } else { stem.into() })
    });
    let targets = names.map(|label| d.label(&label)).collect::<Lowered<_>>()?;
    let index = d.source(index, Type::U32)?.typed();
    with_flow(d, Flow::Switch { index, targets })
}

pub fn leave(d: &mut Decoder) -> Lowered {
    let [] = d.operands()?;
    with_flow(d, if d.opcode() == "ret" { Flow::Return } else { Flow::Exit })
}

pub fn call<'a>(d: &mut Decoder<'_, 'a, '_>) -> Lowered {
    let (results, rest) = match d.syntax.operands.as_slice() {
        [Operand::List(results), rest @ ..] => (results.as_slice(), rest),
        rest => (&[][..], rest),
    };
    let (target, arguments) = match rest {
        [target, Operand::List(arguments), ..] => (target, arguments.as_slice()),
        [target, ..] => (target, &[][..]),
        [] => return invalid("`call` needs a function"),
    };
    let module = d.builder.module;
    let types = |list: &[ptx::Variable]| list.iter().map(|formal| formal.ty).collect::<Vec<_>>();
    let (callee, params, returns) = match d.declared_type(target) {
        Some(ty) => {
            // The pointer may have been made by another kernel, so any function can be its target.
            let functions = module.functions().iter().enumerate();
            for (index, _) in functions.filter(|(_, function)| !function.is_kernel && function.body.is_some()) {
                d.builder.function_id(index);
            }
            let params = match rest.last().and_then(|prototype| d.symbol(prototype.name()?)) {
                Some(Symbol::Targets { params, .. }) => params.to_vec(),
                _ => Vec::new(),
            };
            (Callee::Indirect(d.source(target, ty)?), params, Vec::new())
        }
        None => {
            let name = name_of(d, target)?;
            let Some(index) = module.function_index(name).filter(|&index| module.functions()[index].body.is_some())
            else {
                d.flag("uni");
                return system::call(d, name, results, arguments);
            };
            let declaration = &module.functions()[index];
            if declaration.is_kernel {
                return invalid(format!("`{name}` is a kernel, which cannot be called"));
            }
            (Callee::Direct(d.builder.function_id(index)), types(&declaration.params), types(&declaration.returns))
        }
    };
    let mut holders = |operands: &[Operand<'a>], formals: &[Type], is_result| -> Lowered<Vec<Holder>> {
        let mut holders = Vec::new();
        for (index, operand) in operands.iter().enumerate() {
            for element in d.elements(operand) {
                holders.push(holder(d, &element, formals.get(index).copied(), is_result)?);
            }
        }
        Ok(holders)
    };
    let (arguments, results) = (holders(arguments, &params, false)?, holders(results, &returns, true)?);
    if !d.before.is_empty() {
        return super::unsupported("an argument that is neither a register, a constant nor a `.param`");
    }
    d.info().stores = true;
    with_flow(d, Flow::Call(Call { callee, arguments, results }.into()))
}

fn holder(d: &mut Decoder, operand: &Operand, formal: Option<Type>, is_result: bool) -> Lowered<Holder> {
    if let Some(Symbol::Frame { variable, offset }) = operand.name().and_then(|name| d.symbol(name)) {
        return Ok(Holder::Frame { offset, size: variable.size() as u32 });
    }
    let ty = d.declared_type(operand).or(formal).unwrap_or(Type::B32);
    if is_result { d.destination(operand, ty) } else { d.source(operand, ty) }.map(Holder::Register)
}

/// `alloca`, `stacksave` and `stackrestore`. The lanes of a call share one stack top: the highest that any needs.
pub fn stack(d: &mut Decoder) -> Lowered {
    let (ty, operands) = (d.ty()?, d.syntax.operands.as_slice());
    let (result, amount, align) = match (d.opcode(), operands) {
        ("stacksave", [result]) => (Some(result), None, 1),
        ("stackrestore", [top]) => (None, Some(top), 1),
        ("alloca", [result, size]) => (Some(result), Some(size), 8),
        ("alloca", [result, size, align]) => (Some(result), Some(size), d.immediate(align)?.clamp(1, 1 << 23) as u32),
        _ => return invalid(format!("`{}` has the wrong number of operands", d.name())),
    };
    let amount = amount.map(|amount| d.source(amount, ty)).transpose()?;
    let result = result.map(|result| d.destination(result, ty)).transpose()?;
    d.flow = Flow::Stack;
    Ok(Op::new(move |cx, active| {
        let of_lane = |lane| amount.map_or(0, |amount| cx.registers.get(amount, lane).min(1 << 30) as u32);
        let most = lanes_of(active).map(of_lane).max().unwrap_or(0);
        let start = if result.is_some() { cx.memory.stack_top.next_multiple_of(align) } else { 0 };
        cx.memory.stack_top = start + most;
        result.into_iter().for_each(|result| cx.registers.fill(result, start.into(), active));
        Ok(())
    }))
}
