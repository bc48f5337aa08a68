//! `cp.async.bulk`, `cp.reduce.async.bulk`, `st.bulk`, `st.async` and `red.async`, and where such instructions deliver their
//! bytes.

use super::fragment::illegal;
use super::mbarrier::{change, in_cluster};
use crate::ir::AtomicOp;
use crate::machine::context::Context;
use crate::machine::lower::emitter::Emitter;
use crate::machine::lower::ops::atomic::{Combine, combine};
use crate::machine::memory::{Address, AddressSpace, MAX_SHARED, RANK_SHIFT};
use crate::machine::op::{Op, Outcome};
use crate::machine::registers::{Reg, Slot, lanes_of};
use crate::ptx::{Type, little_endian};

/// A destination in shared memory, and the barrier that counts the bytes.
pub struct Delivery {
    to: Address,
    barrier: Address,
    /// For a multicast: the blocks that get the bytes, each at the same place and on its own barrier.
    blocks: Option<Blocks>,
    /// Whether those barriers are all in the even, or all in the odd, block of a pair.
    counts_by_pairs: bool,
}

#[derive(Clone, Copy)]
enum Blocks {
    Mask(Reg<u16>),
    All,
}

/// The same place in the shared memory of the block with this rank.
pub fn in_block(address: u64, rank: u32) -> u64 {
    (address % (1 << RANK_SHIFT)) | u64::from(rank) << RANK_SHIFT
}

impl Delivery {
    /// The destination is an instruction's first address, the barrier its last, and the mask of blocks its second
    /// source.
    pub fn new(e: &mut Emitter) -> Self {
        Self {
            to: e.address(0),
            barrier: e.address(e.instruction.addresses.len() - 1),
            blocks: e.optional_source(1).map(|mask| Blocks::Mask(mask.typed())),
            counts_by_pairs: false,
        }
    }

    pub fn counting_by_pairs(self, counts_by_pairs: bool) -> Self {
        Self { counts_by_pairs, ..self }
    }

    pub fn into_all_blocks(self) -> Self {
        Self { blocks: Some(Blocks::All), ..self }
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
        let [to, barrier] = [to, barrier].map(|at| match self.blocks {
            Some(_) => Address { space: AddressSpace::Cluster, ..at },
            None => at,
        });
        let mut deliver = |cx: &mut Context, address, barrier_address| {
            write(cx, &to, address)?;
            change(cx, &(barrier, [barrier_address; 32]), 1 << lane, |_, barrier| {
                barrier.advance(-(size as i64), 0, false)
            })
            .map(drop)
        };
        let ranks = match self.blocks {
            None => return deliver(cx, address, barrier_address),
            Some(Blocks::Mask(mask)) => cx.registers.lane(mask, lane).into(),
            Some(Blocks::All) => (1 << cx.launch.cluster.volume()) - 1,
        };
        lanes_of(ranks).map(|rank| rank as u32).try_for_each(|rank| {
            let parity = (barrier_address >> RANK_SHIFT) as u32 & 1;
            let counter = if self.counts_by_pairs { rank & !1 | parity } else { rank };
            deliver(cx, in_block(address, rank), in_block(barrier_address, counter))
        })
    }
}

/// How arriving elements combine with those that are there.
pub struct Reduction {
    combine: Combine,
    size: usize,
}

impl Reduction {
    /// `op` must apply in bulk to `ty`. Unlike `red`, an f32 addition `flushes` only if a tensor map asks for that.
    pub fn new(op: AtomicOp, ty: Type, flushes: bool) -> Self {
        Self { combine: combine(op, ty, !flushes), size: ty.size() }
    }

    fn apply(&self, old: &mut [u8], operands: &[u8]) {
        for (old, operand) in old.chunks_exact_mut(self.size).zip(operands.chunks_exact(self.size)) {
            let new = (self.combine)(little_endian(old), little_endian(operand), true);
            old.copy_from_slice(&new.to_le_bytes()[..self.size]);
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

/// A copy of consecutive bytes, to global memory unless it has a barrier.
pub fn linear(e: &mut Emitter, reduction: Option<(AtomicOp, Type)>, has_barrier: bool) -> Op {
    let reduction = reduction.map(|(op, ty)| Reduction::new(op, ty, false));
    let delivery = has_barrier.then(|| Delivery::new(e));
    let to = delivery.as_ref().map_or_else(|| e.address(0), |delivery| delivery.to);
    let from = e.address(1);
    let size = e.source(0).typed::<u32>();
    let byte_mask = e.optional_source(2).map(Slot::typed::<u16>);
    Op::new(move |cx, active| {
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
            if let Some(mask) = byte_mask {
                let (start, mask) = (to.of(cx.registers, lane), cx.registers.lane(mask, lane));
                let mut chosen = (0..).zip(bytes).filter(|(index, _)| mask >> (index % 16) & 1 != 0);
                return chosen.try_for_each(|(index, byte)| cx.memory.write(&to, lane, start + index, 1, &[byte]));
            }
            let write =
                |cx: &mut Context, to: &Address, address| put(cx, to, lane, address, 16, &bytes, reduction.as_ref());
            match &delivery {
                Some(delivery) => delivery.deliver(cx, lane, size.into(), write),
                None => write(cx, &to, to.of(cx.registers, lane)),
            }
        })
    })
}

/// `st.bulk`, which is an ordinary store for all its size.
pub fn clear(e: &mut Emitter) -> Op {
    let (to, size) = (e.address(0), e.source(0));
    Op::new(move |cx, active| {
        lanes_of(active).try_for_each(|lane| {
            let (to, address) = in_cluster(cx, &to, lane, "the destination")?;
            match cx.registers.get(size, lane) {
                0 => Ok(()),
                size if size % 8 == 0 && size <= 1 << RANK_SHIFT => {
                    cx.memory.write(&to, lane, address, 8, &vec![0; size as usize])
                }
                size => {
                    illegal(lane, format!("the size of `st.bulk` must be a multiple of 8 up to 16 MiB, not {size}"))
                }
            }
        })
    })
}

/// `st.async` and `red.async`.
pub fn from_registers(e: &mut Emitter, ty: Type, reduction: Option<AtomicOp>) -> Op {
    let reduction = reduction.map(|op| Reduction::new(op, ty, false));
    let delivery = Delivery::new(e);
    let values = e.source_parts(0);
    let size = values.len() * ty.size();
    Op::new(move |cx, active| {
        lanes_of(active).try_for_each(|lane| {
            let mut bytes = [0; 16];
            for (bytes, &value) in bytes.chunks_mut(ty.size()).zip(&values) {
                bytes.copy_from_slice(&cx.registers.get(value, lane).to_le_bytes()[..ty.size()]);
            }
            delivery.deliver(cx, lane, size as u64, |cx, to, address| {
                put(cx, to, lane, address, size, &bytes[..size], reduction.as_ref())
            })
        })
    })
}
