//! `atom` and `red`.

use bytemuck::Pod;

use super::memory::{self, Base, SCOPES};
use super::{Decoder, Lowered, invalid};
use crate::machine::memory::{Address, AddressSpace};
use crate::machine::op::Op;
use crate::machine::registers::{Lanes, Registers, Slot, Value, Width, lanes_of};
use crate::numeric::atomic;
use crate::numeric::format::Format;
use crate::ptx::{Kind, Type};

pub const OPERATIONS: [&str; 10] = ["add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"];

/// The new value of one element, from the old one and the operand; told whether it lies in global memory.
pub type Combine = Box<dyn Fn(u64, u64, bool) -> u64 + Send + Sync>;

/// What an operation other than `cas` does to an element of type `ty`.
pub fn combine(operation: &str, ty: Type) -> Option<Combine> {
    let format = super::float::format_of(ty).filter(|format| matches!(format.width(), 16 | 32 | 64));
    let is_less =
        move |a, b| if ty.kind() == Kind::Signed { (ty.extend(a) as i64) < ty.extend(b) as i64 } else { a < b };
    let greatest = operation == "max";
    let each: Combine = match (operation, format) {
        ("add", Some(format)) => Box::new(move |old, operand, in_global| atomic::add(format, in_global, old, operand)),
        ("min" | "max", Some(format)) => {
            Box::new(move |old, operand, _| atomic::extremum(format, greatest, old, operand))
        }
        _ if ty.kind() == Kind::Float => return None,
        ("add", _) => Box::new(move |old, operand, _| old.wrapping_add(operand) & ty.mask()),
        ("min" | "max", _) => {
            Box::new(move |old, operand, _| if is_less(old, operand) == greatest { operand } else { old })
        }
        ("and", _) => Box::new(|old, operand, _| old & operand),
        ("or", _) => Box::new(|old, operand, _| old | operand),
        ("xor", _) => Box::new(|old, operand, _| old ^ operand),
        ("inc", _) => Box::new(|old, limit, _| if old >= limit { 0 } else { old + 1 }),
        ("dec", _) => Box::new(|old, limit, _| if old == 0 || old > limit { limit } else { old - 1 }),
        ("exch", _) => Box::new(|_, operand, _| operand),
        _ => return None,
    };
    Some(match ty {
        Type::F16x2 | Type::Bf16x2 => Box::new(move |old, operand, in_global| {
            each(old & 0xffff, operand & 0xffff, in_global) | each(old >> 16, operand >> 16, in_global) << 16
        }),
        _ => each,
    })
}

pub fn lower(d: &mut Decoder) -> Lowered {
    let operands = memory::without_cache_hints(d);
    d.ignore(&SCOPES);
    d.ignore(&["relaxed", "acquire", "release", "acq_rel", "noftz"]);
    let (space, length, ty) = (d.space(), d.vector_length(), d.ty()?);
    let Some(operation) = d.one_of(&OPERATIONS).filter(|_| ty.bits() >= 16 && length * ty.size() <= 16) else {
        return d.unknown_form();
    };
    let (result, address, values) = match (d.opcode(), operands) {
        ("atom", [result, address, values @ ..]) => (Some(result), address, values),
        ("red", [address, values @ ..]) => (None, address, values),
        _ => return invalid(format!("`{}` has too few operands", d.name())),
    };
    if values.len() != if operation == "cas" { 2 } else { 1 } {
        return invalid(format!("`{}` has the wrong number of operands", d.name()));
    }
    let values = values.iter().map(|value| d.sources(value, ty, length)).collect::<Lowered<Vec<_>>>()?;
    let at = d.written_address(address, space)?;
    let results = result.map_or(Ok(Vec::new()), |result| d.destinations(result, ty, length))?;
    if result.is_some() {
        memory::poll(d, at.space);
    }
    if memory::is_global(at.space) {
        note_order(d, operation, ty);
    }
    match at.base.width {
        Width::Word => with_base::<u32>(operation, ty, at, values, results),
        _ => with_base::<u64>(operation, ty, at, values, results),
    }
    .map_or_else(|| d.unknown_form(), Ok)
}

/// Blocks may apply one kind of integer operation in any order, as long as none of them looks at the result.
fn note_order(d: &mut Decoder, operation: &'static str, ty: Type) {
    let commutes = ty.kind() != Kind::Float && matches!(operation, "add" | "min" | "max" | "and" | "or" | "xor");
    let class = (operation, ty.bits(), matches!(operation, "min" | "max") && ty.kind() == Kind::Signed);
    if !commutes || *d.builder.reduction.get_or_insert(class) != class {
        d.depends_on_block_order();
    }
    d.body.fetches.push(d.pc);
}

fn with_base<A: Base>(
    operation: &str,
    ty: Type,
    at: Address,
    values: Vec<Vec<Slot>>,
    results: Vec<Slot>,
) -> Option<Op> {
    let (operands, result) = ([values[0][0], values[values.len() - 1][0]], results.first().copied());
    let size = ty.size() * values[0].len();
    if values[0].len() == 1 && matches!(size, 4 | 8) {
        return on_words::<A>(operation, ty, at, operands, result);
    }
    let change: Change = match (operation, ty, values[0].len()) {
        ("cas", _, 1) => Box::new(|old, [expected, new], _| if old == expected { new } else { old }),
        ("exch", _, 1) => Box::new(|_, [new, _], _| new),
        (_, Type::B128, _) => return None,
        _ => {
            let combine = combine(operation, ty)?;
            Box::new(move |old, [operand, _], in_global| {
                let element = |shift| {
                    combine((old >> shift) as u64 & ty.mask(), (operand >> shift) as u64 & ty.mask(), in_global)
                };
                (0..8 * size)
                    .step_by(ty.bits() as usize)
                    .fold(0, |new, shift| new | u128::from(element(shift)) << shift)
            })
        }
    };
    Some(match size {
        2 => general::<A, 2>(at, ty, values, results, change),
        4 => general::<A, 4>(at, ty, values, results, change),
        8 => general::<A, 8>(at, ty, values, results, change),
        _ => general::<A, 16>(at, ty, values, results, change),
    })
}

fn on_words<A: Base>(operation: &str, ty: Type, at: Address, operands: [Slot; 2], result: Option<Slot>) -> Option<Op> {
    let change: Box<dyn Fn(u64, [u64; 2], bool) -> u64 + Send + Sync> = match (operation, ty) {
        ("add", Type::U32 | Type::S32) => {
            return Some(common::<A, u32>(at, operands, result, |old, [a, _], _| old.wrapping_add(a)));
        }
        ("add", Type::F32) if at.space == AddressSpace::Global => {
            return Some(common::<A, u32>(at, operands, result, add_singles::<true>));
        }
        ("add", Type::F32) if at.space != AddressSpace::Generic => {
            return Some(common::<A, u32>(at, operands, result, add_singles::<false>));
        }
        ("cas", _) => Box::new(|old, [expected, new], _| if old == expected { new } else { old }),
        _ => {
            let combine = combine(operation, ty)?;
            Box::new(move |old, [operand, _], in_global| combine(old, operand, in_global))
        }
    };
    Some(match ty.size() {
        4 => common::<A, u32>(at, operands, result, move |old, [a, b], in_global| {
            change(old.into(), [a.into(), b.into()], in_global) as u32
        }),
        _ => common::<A, u64>(at, operands, result, change),
    })
}

#[inline(always)]
fn add_singles<const IN_GLOBAL: bool>(old: u32, [operand, _]: [u32; 2], _: bool) -> u32 {
    atomic::add(Format::F32, IN_GLOBAL, old.into(), operand.into()) as u32
}

/// `f` gives the new value from the old one and the operands; it is told whether they lie in global memory.
fn common<A: Base, T: Value<Stored = Lanes<T>> + Pod + PartialEq>(
    at: Address,
    operands: [Slot; 2],
    result: Option<Slot>,
    f: impl Fn(T, [T; 2], bool) -> T + Send + Sync + 'static,
) -> Op {
    let (base, [a, b], result) = (at.base.typed::<A>(), operands.map(Slot::typed::<T>), result.map(Slot::typed::<T>));
    Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            let (bases, a, b) = (cx.registers.read(base), cx.registers.read(a), cx.registers.read(b));
            let layout = &cx.launch.program.layout;
            let in_global = |lane: usize| match at.space {
                AddressSpace::Generic => layout.space_of(bases[lane].plus(at.offset).widen()) == AddressSpace::Global,
                space => space == AddressSpace::Global,
            };
            let old = cx.memory.update(
                &at,
                bases,
                active,
                #[inline(always)]
                |lane, old| f(old, [a[lane], b[lane]], in_global(lane)),
            )?;
            if let Some(result) = result {
                cx.registers.write(result, &old, active);
            }
            Ok(())
        },
    )
}

/// The new contents of all that one lane addresses, from the old and the operands; told whether they are global.
type Change = Box<dyn Fn(u128, [u128; 2], bool) -> u128 + Send + Sync>;

fn general<A: Base, const SIZE: usize>(
    at: Address,
    ty: Type,
    values: Vec<Vec<Slot>>,
    results: Vec<Slot>,
    change: Change,
) -> Op {
    let (values, results) =
        (values.into_iter().map(memory::split_quads).collect::<Vec<_>>(), memory::split_quads(results));
    let bits = ty.bits().min(64);
    let joined = move |registers: &Registers, parts: &[Slot], lane| {
        parts.iter().rev().fold(0, |all: u128, &part| all << bits | u128::from(registers.get(part, lane) & ty.mask()))
    };
    let widened = |bytes: [u8; SIZE]| bytes.iter().rev().fold(0, |all: u128, &byte| all << 8 | u128::from(byte));
    Op::new(move |cx, active| {
        let (registers, launch) = (&*cx.registers, cx.launch);
        let old = cx.memory.update(&at, registers.read(at.base.typed::<A>()), active, |lane, old: [u8; SIZE]| {
            let operands = [0, 1].map(|index| values.get(index).map_or(0, |parts| joined(registers, parts, lane)));
            let in_global = launch.resolve(0, at.space, at.of(registers, lane)).0 == AddressSpace::Global;
            let new = change(widened(old), operands, in_global).to_le_bytes();
            std::array::from_fn(|index| new[index])
        })?;
        for (&result, shift) in results.iter().zip((0..).step_by(bits as usize)) {
            lanes_of(active).for_each(|lane| cx.registers.set(result, lane, (widened(old[lane]) >> shift) as u64));
        }
        Ok(())
    })
}
