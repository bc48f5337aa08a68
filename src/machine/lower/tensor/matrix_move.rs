//! `ldmatrix`, `stmatrix` and `movmatrix`. Eight lanes give the addresses of a matrix's rows, which fill one register.

use super::{Decoder, Fragment, Lowered, for_whole_warp, lane_addresses, need_all_lanes};
use crate::machine::op::Op;
use crate::machine::registers::Mask;
use crate::numeric::tensor::Register;
use crate::numeric::tensor::mma;
use crate::ptx::Type;

/// The 16 bytes of a row.
pub type Row = [u32; 4];

/// The number of matrices, and whether they are transposed.
fn form(d: &mut Decoder) -> Lowered<(usize, bool)> {
    for_whole_warp(d);
    let count = d.choice(&[("x1", 1), ("x2", 2), ("x4", 4)]).or((d.opcode() == "movmatrix").then_some(1));
    match count {
        Some(count) if d.flag("m8n8") && d.flag("b16") => Ok((count, d.flag("trans"))),
        _ => d.unknown_form(),
    }
}

/// The lanes that give the addresses for this many matrices.
pub fn row_lanes(count: usize) -> Mask {
    Mask::MAX >> (32 - 8 * count)
}

#[inline(always)]
pub fn transpose_all(matrices: &mut [Register]) {
    for matrix in matrices {
        *matrix = mma::transpose(matrix);
    }
}

pub fn load(d: &mut Decoder) -> Lowered {
    let ((count, is_transposed), space, [to, from]) = (form(d)?, d.space(), d.operands()?);
    let (fragment, at) = (Fragment::<u32>::destination(d, to, count)?, d.address(from, space)?);
    Ok(Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            need_all_lanes(active)?;
            let (at, addresses) = lane_addresses(&at, cx.registers);
            let mut rows = cx.memory.load::<u64, Row>(&at, &addresses, row_lanes(count))?;
            let matrices = bytemuck::cast_slice_mut(&mut rows[..8 * count]);
            if is_transposed {
                transpose_all(matrices);
            }
            fragment.write(cx.registers, matrices);
            Ok(())
        },
    ))
}

pub fn store(d: &mut Decoder) -> Lowered {
    let ((count, is_transposed), space, [to, from]) = (form(d)?, d.space(), d.operands()?);
    let (at, fragment) = (d.written_address(to, space)?, Fragment::<u32>::source(d, from, count)?);
    Ok(Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            need_all_lanes(active)?;
            let mut rows = [Row::default(); 32];
            let matrices = fragment.read(cx.registers, bytemuck::cast_slice_mut(&mut rows));
            if is_transposed {
                transpose_all(matrices);
            }
            let (at, addresses) = lane_addresses(&at, cx.registers);
            cx.memory.store(&at, &addresses, &rows, row_lanes(count))
        },
    ))
}

pub fn transpose(d: &mut Decoder) -> Lowered {
    let (1, true) = form(d)? else { return d.unknown_form() };
    let (result, sources) = d.slots(Type::B32, &[Type::B32])?;
    let (result, source) = (result.typed::<u32>(), sources[0].typed::<u32>());
    Ok(Op::new(move |cx, active| {
        need_all_lanes(active)?;
        cx.registers.write(result, &mma::transpose(cx.registers.read(source)), active);
        Ok(())
    }))
}
