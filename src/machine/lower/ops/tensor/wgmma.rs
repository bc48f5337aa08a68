//! `wgmma`. Each warp computes its own 16 rows as it issues the instruction.

use std::cell::Cell;

use super::fragment::{Fragment, illegal, need_all_lanes};
use super::matrix_move::{Row, row_lanes, transpose_all};
use super::mma::Metadata;
use crate::ir::{MatrixFamily, MatrixMultiply, MultiplyMethod};
use crate::machine::context::Context;
use crate::machine::lower::emitter::Emitter;
use crate::machine::memory::{Address, AddressSpace, RANK_SHIFT};
use crate::machine::op::{Op, Outcome};
use crate::machine::registers::{self, Mask, Slot, each_lane};
use crate::numeric::tensor::Register;
use crate::numeric::tensor::TensorCore;
use crate::numeric::tensor::wgmma::{Descriptor, negate};

thread_local! {
    /// For copies of A, B and C. It is kept, since they can take 33 KiB.
    static ROOM: Cell<Vec<registers::Row>> = Cell::default();
}

/// An operand that is a matrix descriptor.
struct InShared {
    descriptor: Address,
    is_transposed: bool,
}

impl InShared {
    fn new(base: Slot, is_transposed: bool) -> Self {
        let descriptor = Address { space: AddressSpace::Shared, base, offset: 0, hint: 0, is_reused: false };
        Self { descriptor, is_transposed }
    }

    /// Fills `count` registers with core matrices, four at a time. `block` gives the line block and the k block of each.
    #[inline(always)]
    fn read(
        &self,
        cx: &mut Context,
        room: &mut [Register],
        count: usize,
        block: impl Fn(u32) -> (u32, u32),
    ) -> Outcome {
        let descriptor = Descriptor::new(self.descriptor.of(cx.registers, 0), self.is_transposed);
        let own_block = cx.memory.rank << RANK_SHIFT;
        for (first, registers) in (0..count as u32).step_by(4).zip(room.as_chunks_mut::<4>().0) {
            let addresses = each_lane(
                #[inline(always)]
                |lane| {
                    let (line_block, k_block) = block(first + lane as u32 / 8);
                    descriptor.core_matrix_row(line_block, k_block, lane as u32 % 8) | own_block
                },
            );
            let lanes = row_lanes((count - first as usize).min(4));
            cx.memory.load_into::<u32, Row>(&self.descriptor, &addresses, lanes, bytemuck::cast_mut(registers))?;
        }
        if self.is_transposed {
            transpose_all(&mut room[..count]);
        }
        Ok(())
    }
}

enum Left {
    Registers(Fragment<u32>),
    Shared(InShared),
}

pub fn lower(e: &mut Emitter, multiply: &MatrixMultiply) -> Op {
    let (MatrixFamily::Wgmma { a_in_shared, transposes_a, transposes_b, negates }, MultiplyMethod::TensorCore(product)) =
        (multiply.family, multiply.method)
    else {
        unreachable!("it is a `wgmma`, which only a tensor core computes");
    };
    let left = match a_in_shared {
        true => Left::Shared(InShared::new(e.source(0), transposes_a)),
        false => Left::Registers(Fragment::source(e, 0)),
    };
    let right = InShared::new(e.source(1), transposes_b);
    let old = Fragment::<u32>::source(e, 2);
    let metadata = Metadata::of(e, multiply);
    let adds = e.predicate(&e.instruction.source_parts(MatrixMultiply::ADDS_C)[0]);
    let result = Fragment::<u32>::results(e);
    // B is made of core matrices, each of 8 columns and 16 bytes of k.
    let k_blocks: usize = if metadata.is_some() { 4 } else { 2 };
    let b_registers = multiply.shape.n / 8 * k_blocks;
    Op::vectorised(
        #[inline(always)]
        move |cx, active: Mask| {
            need_all_lanes(active)?;
            let warp = cx.warp.warp;
            if warp | 3 >= cx.launch.warps_per_block() {
                return illegal(0, "`wgmma` needs a whole warpgroup of four warps");
            }
            let mut room = ROOM.take();
            room.resize(4 + result.len() + b_registers.next_multiple_of(4), registers::Row([0; 32]));
            let (a, rest) = bytemuck::cast_slice_mut(&mut room).split_at_mut(4);
            let (c, b) = rest.split_at_mut(result.len());
            match &left {
                Left::Registers(fragment) => _ = fragment.read(cx.registers, a),
                Left::Shared(matrix) => matrix.read(cx, a, 4, |index| (warp % 4 * 2 + index % 2, index / 2))?,
            }
            right.read(cx, b, b_registers, |index| {
                (index >> k_blocks.trailing_zeros(), index & (k_blocks as u32 - 1))
            })?;
            if negates {
                negate(product.a, a);
            }
            if adds.lanes(cx.registers) & 1 != 0 {
                old.read(cx.registers, c);
            } else {
                c.fill([0; 32]);
            }
            let sparsity = metadata.map(|metadata| metadata.read(cx.registers, a)).transpose()?;
            product.accumulate(&TensorCore::WGMMA, a, &b[..b_registers], sparsity.as_ref(), c);
            result.write(cx.registers, c);
            ROOM.set(room);
            cx.warpgroups.issue(warp);
            Ok(())
        },
    )
}
