//! `wgmma`. Each warp computes its own 16 rows as it issues the instruction.

use super::matrix_move::{Row, row_lanes, transpose_all};
use super::mma::{Metadata, elements, product};
use super::{
    Decoder, Fragment, Lowered, for_whole_warp, group_control, illegal, invalid, need_all_lanes, shape, wrong_operands,
};
use crate::machine::asynchrony::{Asynchrony, Queue};
use crate::machine::context::Context;
use crate::machine::flow::Flow;
use crate::machine::memory::{Address, AddressSpace, RANK_SHIFT};
use crate::machine::op::{Op, Outcome};
use crate::machine::registers::Mask;
use crate::numeric::tensor::wgmma::{Descriptor, negate};
use crate::numeric::tensor::wmma::Shape;
use crate::numeric::tensor::{Element, Register};
use crate::ptx::{Operand, Type};

pub fn lower(d: &mut Decoder) -> Lowered {
    for_whole_warp(d);
    if d.flag("mma_async") {
        return multiply(d);
    }
    if d.flag("fence") {
        d.info().asynchrony = Some(Asynchrony::FenceRegisters);
        return Ok(Op::nothing());
    }
    if d.has("wait_group") {
        d.flow = Flow::Wait(Box::new(|cx, _| cx.warpgroups.have_caught_up_with(cx.warp.warp)));
    }
    group_control(d, Queue::Products)?.map_or_else(|| d.unknown_form(), Ok)
}

/// An operand that is a matrix descriptor.
struct InShared {
    descriptor: Address,
    is_transposed: bool,
}

impl InShared {
    fn new(d: &mut Decoder, operand: &Operand, is_transposed: bool) -> Lowered<Self> {
        let base = d.source(operand, Type::B64)?;
        Ok(Self {
            descriptor: Address { space: AddressSpace::Shared, base, offset: 0, hint: 0, is_reused: false },
            is_transposed,
        })
    }

    /// Fills registers with core matrices. `block` gives the line block and the k block of each.
    #[inline(always)]
    fn read(&self, cx: &mut Context, registers: &mut [Register], block: impl Fn(u32) -> (u32, u32)) -> Outcome {
        let descriptor = Descriptor::new(self.descriptor.of(cx.registers, 0), self.is_transposed);
        for (first, registers) in (0..).step_by(4).zip(registers.chunks_mut(4)) {
            let mut addresses = [[0; 8]; 4];
            for (index, addresses) in (first..).zip(&mut addresses) {
                let (line_block, k_block) = block(index);
                *addresses =
                    descriptor.core_matrix(line_block, k_block).map(|address| address | cx.memory.rank << RANK_SHIFT);
            }
            let rows = cx.memory.load::<u32, Row>(
                &self.descriptor,
                bytemuck::cast_ref(&addresses),
                row_lanes(registers.len()),
            )?;
            registers.copy_from_slice(bytemuck::cast_slice(&rows[..8 * registers.len()]));
        }
        if self.is_transposed {
            transpose_all(registers);
        }
        Ok(())
    }
}

enum Left {
    Registers(Fragment<u32>),
    Shared(InShared),
}

/// Takes the next operand, a constant that is `[no, yes]`, if the instruction has it.
fn switch<'a>(
    d: &Decoder,
    operands: &mut impl Iterator<Item = &'a Operand<'a>>,
    exists: bool,
    [no, yes]: [i64; 2],
) -> Lowered<bool> {
    match exists.then(|| operands.next().map(|operand| d.immediate(operand))) {
        None => Ok(false),
        Some(Some(Ok(value))) if value == no || value == yes => Ok(value == yes),
        Some(Some(_)) => invalid(format!("an operand of `{}` must be {no} or {yes}", d.name())),
        Some(None) => wrong_operands(d),
    }
}

fn multiply(d: &mut Decoder) -> Lowered {
    d.info().asynchrony = Some(Asynchrony::Issue(Queue::Products));
    let (is_sparse, Shape { m, n, k }, types @ [sum, element, _]) = (d.flag("sp"), shape(d)?, elements(d)?);
    let (product, k_blocks) = (product(d, types)?, if is_sparse { 4 } else { 2 });
    let is_supported = element.bits() >= 8 || element == Element::B1 && !is_sparse && !product.xor;
    if m != 64 || !(8..=256).contains(&n) || n % 8 != 0 || k * element.bits() != 128 * k_blocks || !is_supported {
        return d.unknown_form();
    }
    let (sums, a, b, metadata, adds, rest) = match &d.syntax.operands[..] {
        [sums, a, b, metadata, selector, adds, rest @ ..] if is_sparse => {
            (sums, a, b, Some(Metadata::new(d, [metadata, selector], element, 4)?), adds, rest)
        }
        [sums, a, b, adds, rest @ ..] if !is_sparse => (sums, a, b, None, adds, rest),
        _ => return wrong_operands(d),
    };
    let (mut rest, is_in_registers) = (rest.iter(), d.elements(a).len() > 1);
    let negates =
        switch(d, &mut rest, sum != Element::S32, [1, -1])? ^ switch(d, &mut rest, sum != Element::S32, [1, -1])?;
    let left = match switch(d, &mut rest, element.bits() == 16 && !is_in_registers, [0, 1])? {
        _ if is_in_registers => Left::Registers(Fragment::source(d, a, 4)?),
        is_transposed => Left::Shared(InShared::new(d, a, is_transposed)?),
    };
    let is_transposed = switch(d, &mut rest, element.bits() == 16, [0, 1])?;
    if rest.next().is_some() {
        return wrong_operands(d);
    }
    let (right, adds, count) = (InShared::new(d, b, is_transposed)?, d.guard(adds)?, sum.registers(16 * n));
    let (old, result) = (Fragment::<u32>::source(d, sums, count)?, Fragment::<u32>::destination(d, sums, count)?);
    Ok(Op::vectorised(
        #[inline(always)]
        move |cx, active: Mask| {
            need_all_lanes(active)?;
            let warp = cx.warp.warp;
            if warp | 3 >= cx.launch.warps_per_block() {
                return illegal(0, "`wgmma` needs a whole warpgroup of four warps");
            }
            let mut room = vec![[0; 32]; 4 + n / 8 * k_blocks + count];
            let (a, room) = room.split_at_mut(4);
            let (b, c) = room.split_at_mut(n / 8 * k_blocks);
            match &left {
                Left::Registers(fragment) => _ = fragment.read(cx.registers, a),
                Left::Shared(matrix) => matrix.read(cx, a, |index| (warp % 4 * 2 + index % 2, index / 2))?,
            }
            right.read(cx, b, |index| (index >> k_blocks.ilog2(), index & (k_blocks as u32 - 1)))?;
            if negates {
                negate(element, a);
            }
            if adds.lanes(cx.registers) & 1 != 0 {
                old.read(cx.registers, c);
            }
            product.accumulate(a, b, metadata.map(|metadata| metadata.read(cx.registers, a)).transpose()?.as_ref(), c);
            result.write(cx.registers, c);
            cx.warpgroups.issue(warp);
            Ok(())
        },
    ))
}
