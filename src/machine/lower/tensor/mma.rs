//! `mma` and `mma.sp`.

use super::{
    Decoder, Fragment, Lowered, Word, for_whole_warp, illegal, invalid, need_all_lanes, shape, wrong_operands,
};
use crate::machine::context::Context;
use crate::machine::op::{Op, Outcome};
use crate::machine::registers::{Reg, Registers};
use crate::numeric::format::Rounding;
use crate::numeric::tensor::product::{Product, Sparsity};
use crate::numeric::tensor::scalar_mma::{QuadMma, multiply_f64};
use crate::numeric::tensor::wmma::Shape;
use crate::numeric::tensor::{Element, Register, mma};
use crate::ptx::{Operand, Type};

/// Takes the next `N` modifiers that are types.
pub fn elements<const N: usize>(d: &mut Decoder) -> Lowered<[Element; N]> {
    let found: Vec<_> = std::iter::from_fn(|| d.choice(&Element::NAMES)).collect();
    found.try_into().or_else(|_| d.unknown_form())
}

/// Takes the modifiers that go with these types, which must be ones that a tensor core multiplies.
pub fn product(d: &mut Decoder, [sum, a, b]: [Element; 3]) -> Lowered<Product> {
    use Element::*;
    let mut product = Product { a, b, sum, saturate: false, xor: false };
    match (sum, a, b) {
        (F16 | F32, F16, F16) | (F16 | F32, E4m3 | E5m2, E4m3 | E5m2) | (F32, Bf16, Bf16) | (F32, Tf32, Tf32) => {}
        (S32, S8 | U8, S8 | U8) | (S32, S4 | U4, S4 | U4) => product.saturate = d.flag("satfinite"),
        (S32, B1, B1) if d.flag("popc") && (d.has("and") || d.has("xor")) => {
            product.xor = d.one_of(&["and", "xor"]) == Some("xor")
        }
        _ => return d.unknown_form(),
    }
    Ok(product)
}

/// The last two operands of a sparse product.
#[derive(Clone, Copy)]
pub struct Metadata {
    register: Reg<u32>,
    selector: usize,
    element: Element,
}

impl Metadata {
    pub fn new(d: &mut Decoder, [register, selector]: [&Operand; 2], element: Element, a_len: usize) -> Lowered<Self> {
        let selectors = if element.bits() >= 16 { 8 } else { 4 } / a_len;
        let Some(selector) = d.immediate(selector)?.try_into().ok().filter(|&selector| selector < selectors) else {
            return invalid(format!("the sparsity selector of `{}` must be below {selectors}", d.name()));
        };
        Ok(Self { register: d.source(register, Type::B32)?.typed(), selector, element })
    }

    pub fn read(self, registers: &Registers, a: &[Register]) -> Outcome<Sparsity> {
        let sparsity = Sparsity::new(self.element, a.len(), registers.read(self.register), self.selector);
        if self.element == Element::Tf32 && sparsity.splits_a_tf32(a) {
            return illegal(0, "each four bits of tf32 sparsity metadata must be 0b0100 or 0b1110");
        }
        Ok(sparsity)
    }
}

/// The first four operands, D, A, B and C, with that many registers each.
pub fn fragments<T: Word>(d: &mut Decoder, counts: [usize; 4], operand_count: usize) -> Lowered<[Fragment<T>; 4]> {
    let operands = &d.syntax.operands;
    if operands.len() != operand_count {
        return wrong_operands(d);
    }
    let [a, b, c] = [1, 2, 3].map(|index| Fragment::source(d, &operands[index], counts[index]));
    Ok([Fragment::destination(d, &operands[0], counts[0])?, a?, b?, c?])
}

pub fn lower(d: &mut Decoder) -> Lowered {
    for_whole_warp(d);
    let is_sparse = d.one_of(&["sp", "sp::ordered_metadata"]).is_some();
    let (shape @ Shape { m, n, k }, [sum, a, b, c]) = (shape(d)?, elements(d)?);
    let layouts = [(); 2].map(|()| d.one_of(&["row", "col"]));
    if let ((8, 8, 4), [Element::F16, Element::F16], [Some(rows), Some(columns)], false) =
        ((m, n, k), [a, b], layouts, is_sparse)
    {
        return in_quads(d, QuadMma { a_by_rows: rows == "row", b_by_columns: columns == "col", c, d: sum });
    }
    if layouts != [Some("row"), Some("col")] || c != sum {
        return d.unknown_form();
    }
    if [sum, a, b] == [Element::F64; 3] && !is_sparse {
        return in_f64(d, shape);
    }
    let product = product(d, [sum, a, b])?;
    let stored_k = if is_sparse { k / 2 } else { k };
    let exists = match (m, n, stored_k * a.bits()) {
        (8, 8, 128) => sum == Element::S32 && !is_sparse,
        (16, 8, bits) if is_sparse && a.is_fp8() => bits == 256 && sum == Element::F32,
        (16, 8, 128 | 256) => !(is_sparse && a == Element::B1),
        _ => false,
    };
    if !exists {
        return d.unknown_form();
    }
    let counts = [sum.registers(m * n), a.registers(m * stored_k), b.registers(k * n), sum.registers(m * n)];
    let [result, left, right, old] = fragments(d, counts, if is_sparse { 6 } else { 4 })?;
    let operands = &d.syntax.operands;
    let metadata = is_sparse.then(|| Metadata::new(d, [&operands[4], &operands[5]], a, left.len())).transpose()?;
    Ok(Op::vectorised(
        #[inline(always)]
        move |cx, active| {
            need_all_lanes(active)?;
            let [a, b, c] = &mut [[[0; 32]; 4]; 3];
            let (a, b, c) = (left.read(cx.registers, a), right.read(cx.registers, b), old.read(cx.registers, c));
            mma::multiply(
                &product,
                a,
                b,
                metadata.map(|metadata| metadata.read(cx.registers, a)).transpose()?.as_ref(),
                c,
            );
            result.write(cx.registers, c);
            Ok(())
        },
    ))
}

/// An op that computes D from copies of A, B and C.
pub fn on_copies<T: Word>(
    [result, left, right, old]: [Fragment<T>; 4],
    multiply: impl Fn([&[[T; 32]]; 3], &mut [[T; 32]]) + Send + Sync + 'static,
) -> Op {
    Op::new(move |cx: &mut Context, active| {
        need_all_lanes(active)?;
        let [a, b, c, d] = &mut [[[T::zeroed(); 32]; 8]; 4];
        multiply(
            [left.read(cx.registers, a), right.read(cx.registers, b), old.read(cx.registers, c)],
            &mut d[..result.len()],
        );
        result.write(cx.registers, d);
        Ok(())
    })
}

fn in_quads(d: &mut Decoder, form: QuadMma) -> Lowered {
    if !matches!((form.d, form.c), (Element::F16 | Element::F32, Element::F16) | (Element::F32, Element::F32)) {
        return d.unknown_form();
    }
    let fragments = fragments(d, [form.d.registers(256), 2, 2, form.c.registers(256)], 4)?;
    Ok(on_copies(fragments, move |sources, result| form.multiply(sources, result)))
}

pub fn in_f64(d: &mut Decoder, Shape { m, n, k }: Shape) -> Lowered {
    if !matches!((m, n, k), (8, 8, 4) | (16, 8, 4 | 8 | 16)) {
        return d.unknown_form();
    }
    let modes =
        [("rn", Rounding::NearestEven), ("rz", Rounding::TowardZero), ("rm", Rounding::Down), ("rp", Rounding::Up)];
    let rounding = d.choice(&modes).unwrap_or(Rounding::NearestEven);
    Ok(on_copies(
        fragments(d, [m * n, m * k, k * n, m * n].map(|elements| elements / 32), 4)?,
        move |[a, b, c], result| {
            result.copy_from_slice(c);
            multiply_f64(rounding, a, b, result);
        },
    ))
}
