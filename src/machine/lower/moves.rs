//! Moves between registers, and conversions of addresses.

use super::bits::on_predicates;
use super::integer::by_width;
use super::{Decoder, Lowered, invalid};
use crate::machine::Cause;
use crate::machine::memory::{AddressSpace, RANK_SHIFT};
use crate::machine::op::Op;
use crate::machine::registers::{Slot, Width, first_lane, lanes_of};
use crate::ptx::{Operand, Type};

/// Copies between two registers of one width.
pub fn copy(to: Slot, from: Slot) -> Op {
    let op = match to.width {
        _ if to == from => return Op::nothing(),
        Width::Bit => on_predicates(to, [from], |[a]| a),
        Width::Word => Op::unary(to.typed(), from.typed(), |a: u32| a),
        Width::Double => Op::unary(to.typed(), from.typed(), |a: u64| a),
        Width::Quad => {
            Op::sequence(to.halves().into_iter().zip(from.halves()).map(|(to, from)| copy(to, from)).collect())
        }
    };
    op.copying(to, from)
}

pub fn mov(d: &mut Decoder) -> Lowered {
    let (length, ty, [to, from]) = (d.vector_length(), d.ty()?, d.operands()?);
    if length > 1 {
        let (sources, results) = (d.sources(from, ty, length)?, d.destinations(to, ty, length)?);
        // By way of scratch registers, since the two vectors may overlap.
        let held: Vec<Slot> = sources.iter().map(|source| d.scratch(source.width)).collect();
        let moves = held.iter().zip(&sources).chain(results.iter().zip(&held));
        return Ok(Op::sequence(moves.map(|(&to, &from)| copy(to, from)).collect()));
    }
    match (d.elements(to).len(), d.elements(from).len()) {
        (1, 1) => d.slots(ty, &[ty]).map(|(to, from)| copy(to, from[0])),
        (1, count) => {
            let part = part_type(ty, count)?;
            let parts = d.sources(from, part, count)?;
            Ok(pack(d.destination(to, ty)?, &parts, part))
        }
        (count, _) => {
            let (part, whole) = (part_type(ty, count)?, d.source(from, ty)?);
            let (parts, operands) = (d.destinations(to, part, count)?, d.elements(to));
            let wanted = (0..count).filter(|&index| operands[index] != Operand::Sink);
            Ok(Op::sequence(wanted.map(|index| extract(parts[index], whole, index as u32 * part.bits())).collect()))
        }
    }
}

fn part_type(whole: Type, count: usize) -> Lowered<Type> {
    let part = [Type::B8, Type::B16, Type::B32, Type::B64]
        .into_iter()
        .find(|part| part.bits() as usize * count == whole.bits() as usize);
    part.filter(|_| count <= 4).map_or_else(|| invalid(format!(".{whole} cannot be made of {count} parts")), Ok)
}

fn pack(whole: Slot, parts: &[Slot], part: Type) -> Op {
    let join = move |values: &[u64]| values.iter().rev().fold(0, |all, value| all << part.bits() | value);
    match (whole.width, parts) {
        (Width::Quad, _) => Op::sequence(
            whole
                .halves()
                .into_iter()
                .zip(parts.chunks(parts.len() / 2))
                .map(|(half, parts)| pack(half, parts, part))
                .collect(),
        ),
        (Width::Double, &[low, high]) => Op::binary(whole.typed(), low.typed(), high.typed(), |low: u32, high: u32| {
            u64::from(high) << 32 | u64::from(low)
        }),
        (_, &[low, high]) if part == Type::B16 => {
            Op::binary(whole.typed(), low.typed(), high.typed(), |low: u16, high: u32| high << 16 | u32::from(low))
        }
        (_, &[low, high]) => Op::scalar(whole, [(low, part), (high, part)], move |values| join(&values)),
        (_, &[a, b, c, e]) => Op::scalar(whole, [a, b, c, e].map(|slot| (slot, part)), move |values| join(&values)),
        _ => copy(whole, parts[0]),
    }
}

/// The bits of `whole` from `shift` up. Those beyond the part's own width do no harm.
fn extract(part: Slot, whole: Slot, shift: u32) -> Op {
    match (whole.width, part.width) {
        (Width::Quad, _) => extract(part, whole.halves()[shift as usize / 64], shift % 64),
        (Width::Double, Width::Double) => copy(part, whole),
        (Width::Double, _) => Op::unary(part.typed(), whole.typed(), move |a: u64| (a >> shift) as u32),
        _ => Op::unary(part.typed(), whole.typed(), move |a: u32| a >> shift),
    }
}

pub fn cvta(d: &mut Decoder) -> Lowered {
    let (to_space, space, ty) = (d.flag("to"), if d.flag("param") { AddressSpace::Param } else { d.space() }, d.ty()?);
    let window = d.builder.program.layout.window(space);
    let distance = if to_space { window.wrapping_neg() } else { window };
    if space == AddressSpace::Generic {
        return d.unknown_form();
    }
    if distance == 0 && matches!(ty, Type::U32 | Type::U64) {
        return d.slots(ty, &[ty]).map(|(to, from)| copy(to, from[0]));
    }
    by_width!(d, ty, T => d.unary([ty; 2], move |address: T| address.wrapping_add(distance as T)))
}

fn address_type(d: &Decoder) -> Type {
    if d.builder.module.address_size() == 32 { Type::U32 } else { Type::U64 }
}

pub fn isspacep(d: &mut Decoder) -> Lowered {
    let (wanted, layout) = (if d.flag("param") { AddressSpace::Param } else { d.space() }, d.builder.program.layout);
    let (result, sources) = d.slots(Type::Pred, &[address_type(d)])?;
    Ok(Op::new(move |cx, active| {
        for lane in lanes_of(active) {
            let address = cx.registers.get(sources[0], lane);
            let holds = match (wanted, cx.memory.resolve(AddressSpace::Generic, address)) {
                (AddressSpace::Shared, (AddressSpace::Cluster, shared)) => {
                    shared >> RANK_SHIFT == u64::from(cx.memory.rank)
                }
                (AddressSpace::Global, (AddressSpace::Param, _)) => true,
                (AddressSpace::Const, _) => layout.is_constant(address),
                (_, (space, _)) => space == wanted && !layout.is_constant(address),
            };
            cx.registers.set(result, lane, holds.into());
        }
        Ok(())
    }))
}

/// `mapa` and `getctarank`. The rank lies in the same bits of a shared address and of a generic one.
pub fn cluster_address(d: &mut Decoder) -> Lowered {
    const RANK: u64 = 0xf << RANK_SHIFT;
    d.flag("shared::cluster");
    let ty = d.ty()?;
    if d.opcode() == "getctarank" {
        return d.scalar(Type::U32, [ty], |[address]| (address & RANK) >> RANK_SHIFT);
    }
    let (result, sources) = d.slots(ty, &[ty, Type::U32])?;
    let (address, rank) = (sources[0], sources[1]);
    let check = Op::new(move |cx, active| match lanes_of(active).map(|lane| cx.registers.get(rank, lane)).max() {
        Some(rank @ 16..) => {
            Err(Cause::Illegal(format!("no cluster has a block of rank {rank}")).in_lane(first_lane(active)))
        }
        _ => Ok(()),
    });
    d.before.push(check);
    Ok(Op::scalar(result, [(address, ty), (rank, Type::U32)], |[address, rank]| address & !RANK | rank << RANK_SHIFT))
}
