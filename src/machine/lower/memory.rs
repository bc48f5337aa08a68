//! Loads and stores.

use bytemuck::Pod;

use super::moves::copy;
use super::names::Symbol;
use super::{Decoder, Lowered};
use crate::machine::context::{Context, Poll};
use crate::machine::lanes::split;
use crate::machine::memory::{AccessKind, Address, AddressSpace, Patterned, Pointer, Steps};
use crate::machine::op::Op;
use crate::machine::preset::Preset;
use crate::machine::registers::{Lanes, Mask, Reg, Registers, Slot, Value, Width, each_lane};
use crate::ptx::{Operand, Type};

pub const SCOPES: [&str; 4] = ["cta", "cluster", "gpu", "sys"];

/// A Rust type that an address register can be read as.
pub trait Base: Pointer + Value<Stored = Lanes<Self>> {
    /// Where compilers point with a register of this width.
    const USUAL_SPACE: AddressSpace;
}

impl Base for u32 {
    const USUAL_SPACE: AddressSpace = AddressSpace::Shared;
}

impl Base for u64 {
    const USUAL_SPACE: AddressSpace = AddressSpace::Global;
}

/// Takes the modifiers that only steer caches. Returns the operands, less the cache policy if there is one.
pub fn without_cache_hints<'a>(d: &mut Decoder<'_, 'a, '_>) -> &'a [Operand<'a>] {
    let has_policy = d.flag("L2::cache_hint");
    while d.take(|name| (name.starts_with("L1::") || name.starts_with("L2::")).then_some(())).is_some() {}
    &d.syntax.operands[..d.syntax.operands.len().saturating_sub(has_policy.into())]
}

/// Notes that the instruction looks at memory that others may be changing.
pub fn poll(d: &mut Decoder, space: AddressSpace) {
    let whom = match space {
        AddressSpace::Global | AddressSpace::Generic => Poll::Grid,
        AddressSpace::Shared | AddressSpace::Cluster => Poll::Cluster,
        _ => return,
    };
    d.after.push(Op::new(move |cx, _| {
        cx.poll(whom);
        Ok(())
    }));
}

pub fn is_global(space: AddressSpace) -> bool {
    matches!(space, AddressSpace::Global | AddressSpace::Generic)
}

/// The state space, vector length and type of an `ld` or `st`, and whether it orders itself with other threads' accesses.
fn form(d: &mut Decoder) -> Lowered<(AddressSpace, usize, Type, bool)> {
    let is_strong = d.one_of(&["volatile", "relaxed", "acquire", "release"]).is_some() | d.flag("cv");
    d.ignore(&["weak", "mmio", "nc", "ca", "cg", "cs", "lu", "wb", "wt"]);
    d.ignore(&SCOPES);
    let (space, length, ty) = (d.space(), d.vector_length(), d.ty()?);
    if ty.bits() < 8 || length * ty.size() > 32 {
        return d.unknown_form();
    }
    Ok((space, length, ty, is_strong))
}

/// Evaluates `$op::<A, T, N>` with `A` the type of the address and `N` the number of registers.
macro_rules! by_shape {
    ($d:ident, $op:ident::<$T:ty>($at:ident, $slots:ident), $($N:literal)*) => {
        match ($at.base.width, $slots.len()) {
            $((Width::Word, $N) => Ok($op::<u32, $T, $N>($at, &$slots)),
            (_, $N) => Ok($op::<u64, $T, $N>($at, &$slots)),)*
            _ => $d.unknown_form(),
        }
    };
}

/// 128-bit registers as pairs of 64-bit ones.
pub fn split_quads(slots: Vec<Slot>) -> Vec<Slot> {
    if slots.iter().any(|slot| slot.width == Width::Quad) {
        slots.into_iter().flat_map(Slot::halves).collect()
    } else {
        slots
    }
}

pub fn load(d: &mut Decoder) -> Lowered {
    let [to, from] = without_cache_hints(d) else { return d.operands::<2>().and_then(|_| d.unknown_form()) };
    let (space, length, ty, is_strong) = form(d)?;
    let results = split_quads(d.destinations(to, ty, length)?);
    if let Some(op) = load_kernel_param(d, from, ty, &results) {
        return Ok(op);
    }
    let at = d.address(from, space)?;
    if is_strong {
        poll(d, at.space);
        if is_global(at.space) {
            d.depends_on_block_order();
        }
    }
    match ty {
        Type::S8 => by_shape!(d, load_op::<i8>(at, results), 1 2 4),
        Type::S16 => by_shape!(d, load_op::<i16>(at, results), 1 2 4),
        _ if ty.bits() == 8 => by_shape!(d, load_op::<u8>(at, results), 1 2 4),
        _ if ty.bits() == 16 => by_shape!(d, load_op::<u16>(at, results), 1 2 4),
        _ if ty.bits() == 32 => by_shape!(d, load_op::<u32>(at, results), 1 2 4 8),
        _ => by_shape!(d, load_op::<u64>(at, results), 1 2 4),
    }
}

/// A kernel's params never change, so a load of one by name is a move from a preset.
fn load_kernel_param(d: &mut Decoder, from: &Operand, ty: Type, results: &[Slot]) -> Option<Op> {
    let Operand::Address { base: Some(name), offset: within, .. } = *from else { return None };
    let Symbol::KernelParam { variable, offset } = d.symbol(name)? else { return None };
    let ty = if ty == Type::B128 { Type::B64 } else { ty };
    let within = u32::try_from(within)
        .ok()
        .filter(|&within| u64::from(within) + (ty.size() * results.len()) as u64 <= variable.size())?;
    let offsets = (offset.checked_add(within)?..).step_by(ty.size());
    let moves = results
        .iter()
        .zip(offsets)
        .map(|(&slot, offset)| copy(slot, d.builder.preset(Preset::Param { offset, ty }, slot.width)));
    Some(Op::sequence(moves.collect()))
}

fn load_op<A: Base, T: Value + Pod, const N: usize>(at: Address, results: &[Slot]) -> Op {
    let (base, results) = (at.base.typed::<A>(), std::array::from_fn::<_, N, _>(|index| results[index].typed::<T>()));
    let any_addresses = Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            let values = cx.memory.load::<A, [T; N]>(&at, cx.registers.read(base), active)?;
            set_all(
                cx.registers,
                results,
                active,
                #[inline(always)]
                |lane| values[lane],
            );
            Ok(())
        },
    );
    if const { !has_quick_way::<T, N>() } {
        return any_addresses;
    }
    let slower = match at.space {
        _ if const { !has_quick_local_way::<T, N>() } => any_addresses,
        AddressSpace::Local => return local_load::<A, T>(at, results[0], any_addresses),
        AddressSpace::Generic => local_load::<A, T>(at, results[0], any_addresses),
        _ => any_addresses,
    };
    let steps = Steps::<A>::new(size_of::<[T; N]>());
    let any_pattern = Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            if cx.memory.global.is_logging {
                cx.memory.observe_once(&at, cx.registers.read(base), active, size_of::<[T; N]>(), AccessKind::Read);
            }
            let Some(places) = cx.memory.pattern_to_read::<A, _>(&at, cx.registers.spread(base, &steps)) else {
                return slower.run(cx, active);
            };
            set_from_pattern(cx.registers, results, active, places);
            Ok(())
        },
    );
    if const { size_of::<T>() < 4 } {
        return any_pattern;
    }
    if !at.is_reused || at.space != A::USUAL_SPACE {
        return any_pattern;
    }
    Op::or_else(
        #[inline(always)]
        move |cx, active| {
            let spread = cx.registers.known_spread(base).filter(|_| !cx.memory.global.is_logging)?;
            let places = cx.memory.pattern_to_read::<A, _>(&Address { space: A::USUAL_SPACE, ..at }, spread)?;
            set_from_pattern(cx.registers, results, active, places);
            Some(())
        },
        any_pattern,
    )
}

/// An inactive lane often follows the pattern too, and reading for it does no harm.
#[inline(always)]
fn set_from_pattern<T: Value + Pod, const N: usize>(
    registers: &mut Registers,
    results: [Reg<T>; N],
    active: Mask,
    places: Patterned<[T; N]>,
) {
    match places {
        Patterned::Contiguous(places) => set_all(
            registers,
            results,
            active,
            #[inline(always)]
            |lane| places.get(lane),
        ),
        Patterned::Same(places) => set_all(
            registers,
            results,
            active,
            #[inline(always)]
            |lane| places.get(lane),
        ),
    }
}

/// A load that is quick if all lanes give one local address, as they do for arguments and for variables under `-G`.
fn local_load<A: Base, T: Value + Pod>(at: Address, result: Reg<T>, slower: Op) -> Op {
    let base = at.base.typed::<A>();
    Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            let address = cx.memory.one_local_address(&at, cx.registers.read(base), active, size_of::<T>());
            let Some(address) = address.filter(|_| !cx.memory.global.is_logging) else { return slower.run(cx, active) };
            let mut values = [T::zeroed(); _];
            cx.memory.local.load_uniform(address, &mut values);
            set_all(
                cx.registers,
                [result],
                active,
                #[inline(always)]
                |lane| [values[lane]],
            );
            Ok(())
        },
    )
}

fn local_store<A: Base, T: Value + Pod>(at: Address, source: Reg<T>, slower: Op) -> Op {
    let base = at.base.typed::<A>();
    Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            let address = cx.memory.one_local_address(&at, cx.registers.read(base), active, size_of::<T>());
            let Some(address) = address.filter(|_| !cx.memory.global.is_logging) else { return slower.run(cx, active) };
            let row = cx.registers.read(source);
            cx.memory.local.store_uniform(
                address,
                &each_lane(
                    #[inline(always)]
                    |lane| T::get(row, lane),
                ),
                active,
            );
            Ok(())
        },
    )
}

const fn has_quick_local_way<T, const N: usize>() -> bool {
    N == 1 && size_of::<T>() >= 4
}

/// Each form with a quick way takes long to compile, so only those that compilers often emit have one.
const fn has_quick_way<T, const N: usize>() -> bool {
    N == 1 || size_of::<T>() >= 4 && size_of::<[T; N]>() <= 16
}

#[inline(always)]
fn set_all<T: Value + Pod, const N: usize>(
    registers: &mut Registers,
    results: [Reg<T>; N],
    active: Mask,
    values: impl Fn(usize) -> [T; N],
) {
    if const { N > 1 && size_of::<T>() >= 4 && size_of::<[T; N]>() <= 16 } {
        for (result, row) in results.into_iter().zip(&split(values)) {
            registers.write(result, bytemuck::cast_ref(row), active);
        }
        return;
    }
    for (index, result) in results.into_iter().enumerate() {
        registers.compute(
            result,
            active,
            #[inline(always)]
            |_, lane| values(lane)[index],
        );
    }
}

pub fn store(d: &mut Decoder) -> Lowered {
    let [to, from] = without_cache_hints(d) else { return d.operands::<2>().and_then(|_| d.unknown_form()) };
    let (space, length, ty, is_strong) = form(d)?;
    let (sources, at) = (split_quads(d.sources(from, ty, length)?), d.written_address(to, space)?);
    // Such stores from two blocks to one address are no race, and the last one wins.
    if is_strong && is_global(at.space) {
        d.depends_on_block_order();
    }
    match ty.bits() {
        8 => by_shape!(d, store_op::<u8>(at, sources), 1 2 4),
        16 => by_shape!(d, store_op::<u16>(at, sources), 1 2 4),
        32 => by_shape!(d, store_op::<u32>(at, sources), 1 2 4 8),
        _ => by_shape!(d, store_op::<u64>(at, sources), 1 2 4),
    }
}

fn store_op<A: Base, T: Value + Pod, const N: usize>(at: Address, sources: &[Slot]) -> Op {
    let (base, sources) = (at.base.typed::<A>(), std::array::from_fn::<_, N, _>(|index| sources[index].typed::<T>()));
    let any_addresses = Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            let rows = sources.map(|source| cx.registers.read(source));
            let values = each_lane(
                #[inline(always)]
                |lane| joined::<T, N>(rows, lane),
            );
            cx.memory.store(&at, cx.registers.read(base), &values, active)
        },
    );
    if const { !has_quick_way::<T, N>() } {
        return any_addresses;
    }
    let slower = match at.space {
        _ if const { !has_quick_local_way::<T, N>() } => any_addresses,
        AddressSpace::Local => return local_store::<A, T>(at, sources[0], any_addresses),
        AddressSpace::Generic => local_store::<A, T>(at, sources[0], any_addresses),
        _ => any_addresses,
    };
    let steps = Steps::<A>::new(size_of::<[T; N]>());
    let any_pattern = Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            if active != Mask::MAX {
                return slower.run(cx, active);
            }
            if cx.memory.global.is_logging {
                cx.memory.observe_once(&at, cx.registers.read(base), active, size_of::<[T; N]>(), AccessKind::Write);
            }
            cx.registers.spread(base, &steps);
            store_by_known_pattern(cx, &at, base, sources).map_or_else(|| slower.run(cx, active), Ok)
        },
    );
    if const { size_of::<T>() < 4 } {
        return any_pattern;
    }
    if !at.is_reused || at.space != A::USUAL_SPACE {
        return any_pattern;
    }
    Op::or_else(
        #[inline(always)]
        move |cx, active| {
            (active == Mask::MAX && !cx.memory.global.is_logging).then_some(())?;
            store_by_known_pattern(cx, &Address { space: A::USUAL_SPACE, ..at }, base, sources)
        },
        any_pattern,
    )
}

#[inline(always)]
fn store_by_known_pattern<A: Base, T: Value + Pod, const N: usize>(
    cx: &mut Context,
    at: &Address,
    base: Reg<A>,
    sources: [Reg<T>; N],
) -> Option<()> {
    let (spread, rows) = (cx.registers.known_spread(base)?, sources.map(|source| cx.registers.read(source)));
    cx.memory
        .store_contiguous::<A, _>(
            at,
            spread,
            #[inline(always)]
            |lane| joined::<T, N>(rows, lane),
        )
        .then_some(())
}

#[inline(always)]
fn joined<T: Value + Pod, const N: usize>(rows: [&T::Stored; N], lane: usize) -> [T; N] {
    let mut value = [T::zeroed(); N];
    for (part, row) in value.iter_mut().zip(&rows) {
        *part = T::get(row, lane);
    }
    value
}

/// Instructions that only advise a cache. A policy is opaque, so any value will do for one.
pub fn cache_hint(d: &mut Decoder) -> Lowered {
    without_cache_hints(d);
    d.space();
    d.ignore(&["L1", "L2", "tensormap", "fractional", "range", "cvt"]);
    match d.syntax.operands.first().filter(|_| d.opcode() == "createpolicy") {
        Some(policy) => {
            let ty = d.ty()?;
            Ok(copy(d.destination(policy, ty)?, d.constant(0, Width::of(ty))))
        }
        None => Ok(Op::nothing()),
    }
}
