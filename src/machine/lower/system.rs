//! The functions that the driver provides, and instructions that speak to the system.

use super::names::Symbol;
use super::{Decoder, Lowered, invalid, printf, unsupported};
use crate::machine::Cause;
use crate::machine::context::{Context, Poll};
use crate::machine::memory::{Address, AddressSpace};
use crate::machine::op::{Op, Outcome};
use crate::machine::registers::{Slot, Width, first_lane, lanes_of};
use crate::ptx::{Operand, Type};

/// An argument or result of a system call.
#[derive(Clone, Copy)]
enum Passed {
    Register(Slot),
    Param(Address, usize),
}

/// One lane's view of memory through generic pointers.
pub struct Caller<'c, 'a, 'm> {
    pub cx: &'c mut Context<'a, 'm>,
    lane: usize,
    generic: Address,
}

impl Caller<'_, '_, '_> {
    pub fn number(&mut self, address: u64, size: usize) -> Outcome<u64> {
        let mut bytes = [0; 8];
        self.cx.memory.read(&self.generic, self.lane, address, 1, &mut bytes[..size])?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// A C string, or its first `limit` bytes.
    pub fn string(&mut self, address: u64, limit: usize) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < limit {
            match self.number(address.wrapping_add(bytes.len() as u64), 1)? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(bytes)
    }

    pub fn fail<T>(&self, cause: Cause) -> Outcome<T> {
        Err(cause.in_lane(self.lane))
    }
}

type Service = fn(&mut Caller, &[u64]) -> Outcome<u64>;

pub fn call(d: &mut Decoder, name: &str, results: &[Operand], arguments: &[Operand]) -> Lowered {
    let (service, count): (Service, _) = match name {
        "vprintf" => (|caller, arguments| printf::print(caller, arguments[0], arguments[1]), 2),
        "__assertfail" => (assert_fail, 5),
        "malloc" => (|caller, arguments| allocate(caller, arguments[0], 1), 1),
        "__cuda_syscall_aligned_malloc" => (|caller, arguments| allocate(caller, arguments[0], arguments[1]), 2),
        "free" => (free, 1),
        _ => return unsupported(format!("a call of `{name}`, which the module does not define")),
    };
    if arguments.len() != count || results.len() > 1 {
        return invalid(format!("`{name}` takes {count} arguments"));
    }
    if name.ends_with("malloc") || name == "free" {
        d.depends_on_block_order();
    }
    let arguments = arguments.iter().map(|operand| passed(d, operand, false)).collect::<Lowered<Vec<_>>>()?;
    let result = results.first().map(|operand| passed(d, operand, true)).transpose()?;
    let generic = Address {
        space: AddressSpace::Generic,
        base: d.constant(0, Width::Double),
        offset: 0,
        hint: 0,
        is_reused: false,
    };
    d.info().address = None;
    Ok(Op::new(move |cx, active| {
        for lane in lanes_of(active) {
            let fetch = |argument: &Passed| match *argument {
                Passed::Register(slot) => Ok(cx.registers.get(slot, lane)),
                Passed::Param(at, size) => {
                    let mut bytes = [0; 8];
                    cx.memory.read(&at, lane, at.of(cx.registers, lane), 1, &mut bytes[..size])?;
                    Ok(u64::from_le_bytes(bytes))
                }
            };
            let values = arguments.iter().map(fetch).collect::<Outcome<Vec<u64>>>()?;
            let value = service(&mut Caller { cx, lane, generic }, &values)?;
            match result {
                Some(Passed::Register(slot)) => cx.registers.set(slot, lane, value),
                Some(Passed::Param(at, size)) => {
                    cx.memory.write(&at, lane, at.of(cx.registers, lane), 1, &value.to_le_bytes()[..size])?
                }
                None => {}
            }
        }
        Ok(())
    }))
}

fn passed(d: &mut Decoder, operand: &Operand, is_result: bool) -> Lowered<Passed> {
    if let Some(Symbol::Frame { variable, .. }) = operand.name().and_then(|name| d.symbol(name)) {
        let operand = Operand::Address { base: operand.name(), offset: 0, rest: Vec::new() };
        d.info().stores |= is_result;
        return Ok(Passed::Param(d.address(&operand, AddressSpace::Local)?, variable.size().min(8) as usize));
    }
    let ty = d.declared_type(operand).unwrap_or(Type::B64);
    if is_result { d.destination(operand, ty) } else { d.source(operand, ty) }.map(Passed::Register)
}

fn assert_fail(caller: &mut Caller, arguments: &[u64]) -> Outcome<u64> {
    let mut text = |index: usize| {
        caller.string(arguments[index], usize::MAX).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    let cause = Cause::Assert { condition: text(0)?, file: text(1)?, line: arguments[2] as u32, function: text(3)? };
    caller.fail(cause)
}

fn allocate(caller: &mut Caller, size: u64, align: u64) -> Outcome<u64> {
    Ok(caller.cx.memory.global.memory.heap().allocate(size, align).unwrap_or(0))
}

fn free(caller: &mut Caller, arguments: &[u64]) -> Outcome<u64> {
    let global = &mut caller.cx.memory.global;
    if arguments[0] != 0 && !global.memory.heap().free(arguments[0]) {
        return caller.fail(Cause::Illegal(format!("`free` of {:#x}, which is not a live allocation", arguments[0])));
    }
    global.forget_windows();
    Ok(0)
}

pub fn trap(d: &mut Decoder) -> Lowered {
    let [] = d.operands()?;
    Ok(Op::new(|_, active| Err(Cause::Trap.in_lane(first_lane(active)))))
}

pub fn nanosleep(d: &mut Decoder) -> Lowered {
    let (Type::U32, [duration]) = (d.ty()?, d.operands()?) else { return d.unknown_form() };
    let duration = d.source(duration, Type::U32)?;
    Ok(Op::new(move |cx, active| {
        cx.state.time += cx.registers.get(duration, first_lane(active));
        cx.poll(Poll::Cluster);
        Ok(())
    }))
}

/// Launches run one after another, and registers are never short.
pub fn no_effect(d: &mut Decoder) -> Lowered {
    d.ignore(&["launch_dependents", "wait", "inc", "dec", "sync", "aligned", "u32", "mask"]);
    Ok(Op::nothing())
}
