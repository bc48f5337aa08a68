//! `cp.async.bulk`, `cp.reduce.async.bulk`, `st.async` and `red.async`, and where such instructions deliver their bytes.

use super::super::atomic::{Combine, combine};
use super::super::memory::without_cache_hints;
use super::mbarrier::{change, in_cluster};
use super::{Decoder, Lowered, group_control, illegal, tma, wrong_operands};
use crate::machine::asynchrony::{Asynchrony, Queue};
use crate::machine::context::Context;
use crate::machine::memory::{Address, AddressSpace, MAX_SHARED, RANK_SHIFT};
use crate::machine::op::{Op, Outcome};
use crate::machine::registers::{Reg, lanes_of};
use crate::ptx::{Kind, Operand, Type};

const OPERATIONS: [&str; 8] = ["add", "min", "max", "inc", "dec", "and", "or", "xor"];
const BY_BARRIER: &str = "mbarrier::complete_tx::bytes";

/// A destination in shared memory, and the barrier that counts the bytes.
pub struct Delivery {
    to: Address,
    barrier: Address,
    /// For a multicast: the blocks that get the bytes, each at the same place and on its own barrier.
    blocks: Option<Reg<u16>>,
}

impl Delivery {
    fn new(
        d: &mut Decoder,
        space: AddressSpace,
        [to, barrier]: [&Operand; 2],
        blocks: Option<&Operand>,
    ) -> Lowered<Self> {
        d.info().asynchrony = Some(Asynchrony::IssueOnBarrier);
        let blocks = blocks.map(|blocks| d.source(blocks, Type::B16)).transpose()?.map(|slot| slot.typed());
        Ok(Self { to: d.written_address(to, space)?, barrier: d.address(barrier, space)?, blocks })
    }

    /// Calls `write` with each destination, and then counts `size` bytes on its barrier.
    pub fn deliver(
        &self,
        cx: &mut Context,
        lane: usize,
        size: u64,
        mut write: impl FnMut(&mut Context, &Address, u64) -> Outcome,
    ) -> Outcome {
        let (to, address) = in_cluster(cx, &self.to, lane, "the destination")?;
        let (barrier, barrier_address) = in_cluster(cx, &self.barrier, lane, "an mbarrier")?;
        let mut deliver = |cx: &mut Context, address, barrier_address| {
            write(cx, &to, address)?;
            change(cx, &(barrier, [barrier_address; 32]), 1 << lane, |_, barrier| {
                barrier.advance(-(size as i64), 0, false)
            })
            .map(drop)
        };
        let Some(blocks) = self.blocks else { return deliver(cx, address, barrier_address) };
        lanes_of(cx.registers.lane(blocks, lane).into()).try_for_each(|rank| {
            let in_block = |address: u64| (address % (1 << RANK_SHIFT)) | (rank as u64) << RANK_SHIFT;
            deliver(cx, in_block(address), in_block(barrier_address))
        })
    }
}

/// How arriving elements combine with those that are there.
pub struct Reduction {
    combine: Combine,
    size: usize,
    /// Whether it adds as `red.global` does. For f32 that means flushing, which only some tensor maps ask for.
    is_like_global: bool,
}

impl Reduction {
    pub fn new(operation: &str, ty: Type, flushes: bool) -> Option<Self> {
        let exists = match operation {
            "min" | "max" => !matches!(ty, Type::F32 | Type::F64),
            "inc" | "dec" => ty == Type::U32,
            _ => true,
        };
        let combine = combine(operation, ty).filter(|_| exists && (ty.bits() >= 32 || ty.kind() == Kind::Float))?;
        Some(Self { combine, size: ty.size(), is_like_global: ty != Type::F32 || flushes })
    }

    fn of_instruction(d: &mut Decoder, operation: &str, ty: Type) -> Lowered<Self> {
        d.ignore(&["noftz"]);
        Self::new(operation, ty, false).filter(|_| (16..=64).contains(&ty.bits())).map_or_else(|| d.unknown_form(), Ok)
    }

    fn apply(&self, old: &mut [u8], operands: &[u8]) {
        let value = |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        for (old, operand) in old.chunks_exact_mut(self.size).zip(operands.chunks_exact(self.size)) {
            old.copy_from_slice(
                &(self.combine)(value(old), value(operand), self.is_like_global).to_le_bytes()[..self.size],
            );
        }
    }
}

/// Writes bytes, or combines them with those that are there.
pub fn put(
    cx: &mut Context,
    at: &Address,
    lane: usize,
    address: u64,
    align: usize,
    bytes: &[u8],
    reduction: Option<&Reduction>,
) -> Outcome {
    match reduction {
        Some(reduction) => {
            cx.memory.modify(at, lane, address, align, &mut bytes.to_vec(), |old| reduction.apply(old, bytes))
        }
        None => cx.memory.write(at, lane, address, align, bytes),
    }
}

pub fn lower(d: &mut Decoder) -> Lowered {
    use AddressSpace::{Cluster, Global, Shared};
    if let Some(op) = group_control(d, Queue::Bulk)? {
        return Ok(op);
    }
    let mut operands = without_cache_hints(d).to_vec();
    if d.flag("prefetch") {
        d.ignore(&["L2", "global", "tensor", "1d", "2d", "3d", "4d", "5d", "tile", "im2col"]);
        return Ok(Op::nothing());
    }
    let operation = if d.flag("reduce") {
        d.one_of(&OPERATIONS).map_or_else(|| d.unknown_form(), |found| Ok(Some(found)))?
    } else {
        None
    };
    let blocks = if d.has("shared::cluster") && d.flag("multicast::cluster") { operands.pop() } else { None };
    let (to_space, from_space, is_tensor) = (d.space(), d.space(), d.flag("tensor"));
    // The barrier follows the size, which a tensor copy does not have.
    let barrier_place = if is_tensor { 2 } else { 3 };
    let delivery = match (to_space, from_space) {
        (Shared | Cluster, Global) | (Cluster, Shared) if d.flag(BY_BARRIER) && operands.len() > barrier_place => {
            let barrier = operands.remove(barrier_place);
            Some(Delivery::new(d, to_space, [&operands[0], &barrier], blocks.as_ref())?)
        }
        (Global, Shared) if d.flag("bulk_group") && blocks.is_none() => {
            (d.info().asynchrony, d.info().stores) = (Some(Asynchrony::Issue(Queue::Bulk)), true);
            None
        }
        _ => return d.unknown_form(),
    };
    if operation.is_some() && to_space == Global {
        d.depends_on_block_order();
    }
    match (is_tensor, delivery, operation) {
        (true, Some(delivery), None) if from_space == Global => tma::load(d, delivery, &operands),
        (true, None, _) => tma::store(d, operation, &operands),
        (false, delivery, _) if operation.is_none() || from_space == Shared => {
            linear(d, delivery, from_space, operation, &operands)
        }
        _ => d.unknown_form(),
    }
}

/// A copy of consecutive bytes, to global memory unless there is a `delivery`.
fn linear(
    d: &mut Decoder,
    delivery: Option<Delivery>,
    from_space: AddressSpace,
    operation: Option<&str>,
    operands: &[Operand],
) -> Lowered {
    let [to, from, size] = operands else { return wrong_operands(d) };
    let reduction =
        operation.map(|operation| d.ty().and_then(|ty| Reduction::of_instruction(d, operation, ty))).transpose()?;
    let to = if let Some(delivery) = &delivery { delivery.to } else { d.address(to, AddressSpace::Global)? };
    let (from, size) = (d.address(from, from_space)?, d.source(size, Type::U32)?.typed::<u32>());
    Ok(Op::new(move |cx, active| {
        lanes_of(active).try_for_each(|lane| {
            let size = match cx.registers.lane(size, lane) {
                0 => return Ok(()),
                size if size % 16 == 0 && size <= MAX_SHARED => size,
                size => {
                    return illegal(
                        lane,
                        format!("a bulk copy's size must be a multiple of 16 that fits in shared memory, not {size}"),
                    );
                }
            };
            let mut bytes = vec![0; size as usize];
            cx.memory.read(&from, lane, from.of(cx.registers, lane), 16, &mut bytes)?;
            let write =
                |cx: &mut Context, to: &Address, address| put(cx, to, lane, address, 16, &bytes, reduction.as_ref());
            match &delivery {
                Some(delivery) => delivery.deliver(cx, lane, size.into(), write),
                None => write(cx, &to, to.of(cx.registers, lane)),
            }
        })
    }))
}

/// `st.async` and `red.async`.
pub fn from_registers(d: &mut Decoder) -> Lowered {
    d.ignore(&["weak", "relaxed", "cluster"]);
    let (space, length, ty) = (d.space(), d.vector_length(), d.ty()?);
    let size = length * ty.size();
    if !d.flag(BY_BARRIER)
        || !matches!(space, AddressSpace::Cluster | AddressSpace::Generic)
        || !matches!(ty.bits(), 32 | 64)
        || size > 16
    {
        return d.unknown_form();
    }
    let reduction = match (d.opcode(), d.one_of(&OPERATIONS)) {
        ("st", None) => None,
        ("red", Some(operation)) => Some(Reduction::of_instruction(d, operation, ty)?),
        _ => return d.unknown_form(),
    };
    let [to, value, barrier] = d.operands()?;
    let (delivery, values) = (Delivery::new(d, space, [to, barrier], None)?, d.sources(value, ty, length)?);
    Ok(Op::new(move |cx, active| {
        lanes_of(active).try_for_each(|lane| {
            let mut bytes = [0; 16];
            for (bytes, &value) in bytes.chunks_mut(ty.size()).zip(&values) {
                bytes.copy_from_slice(&cx.registers.get(value, lane).to_le_bytes()[..ty.size()]);
            }
            delivery.deliver(cx, lane, size as u64, |cx, to, address| {
                put(cx, to, lane, address, size, &bytes[..size], reduction.as_ref())
            })
        })
    }))
}
