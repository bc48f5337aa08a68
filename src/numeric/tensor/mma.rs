//! `mma` and `mma.sp`, and what the other instructions on fragments share.

use std::sync::LazyLock;

use super::product::{Product, Sparsity};
use super::{Element, Fp8, Register, TensorCore};
use crate::numeric::format::{Format, Rounding, Unpacked};
use crate::numeric::half::{F16, Half};
use crate::numeric::single;

/// Each register of A makes its 16 rows this many bytes longer.
const BYTES_PER_REGISTER: usize = size_of::<Register>() / 16;

/// Adds A × B to C, in place. The lengths of the fragments give the shape.
pub fn multiply(
    product: &Product,
    core: &TensorCore,
    a: &[Register],
    b: &[Register],
    sparsity: Option<&Sparsity>,
    c: &mut [Register],
) {
    if product.a.is_fp8() && product.b.is_fp8() && core.fp8 == Fp8::ThroughF16 {
        multiply_through_f16(product, core, a, b, sparsity, c);
    } else if let [upper] = a {
        // The shapes with 8 rows.
        let mut all_rows = [c[0], c[1], [0; 32], [0; 32]];
        product.accumulate(core, &[*upper, [0; 32]], b, None, &mut all_rows);
        c.copy_from_slice(&all_rows[..2]);
    } else if a.len() * BYTES_PER_REGISTER > core.step_bytes && product.sum != Element::S32 {
        for (step, (a, b)) in a.chunks(a.len() / 2).zip(b.chunks(b.len() / 2)).enumerate() {
            product.accumulate(core, a, b, sparsity.map(|sparsity| sparsity.step(step)).as_ref(), c);
        }
    } else {
        product.accumulate(core, a, b, sparsity, c);
    }
}

/// An H100 or B200 has no `mma` on fp8. So the compiler converts to f16, multiplies the low and then the high
/// halves of A's words starting from zero, and adds C last with an ordinary rounded addition.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
fn multiply_through_f16(
    product: &Product,
    core: &TensorCore,
    a: &[Register],
    b: &[Register],
    sparsity: Option<&Sparsity>,
    c: &mut [Register],
) {
    let widen_a = widen(product.a);
    let widen_b = widen(product.b);
    let mut left = [[0; 32]; 4];
    let mut right = [[0; 32]; 4];
    let mut dots = [[0; 32]; 4];
    for half in 0..2 {
        for (wide, word) in left.as_flattened_mut().iter_mut().zip(a.as_flattened()) {
            *wide = widen_a(word >> (16 * half));
        }
        for (index, wide) in right[..b.len()].as_flattened_mut().iter_mut().enumerate() {
            // A sparse half of a word chooses among all four elements of one word of B.
            let (word, part) = if sparsity.is_some() { (index & !1 | half, index & 1) } else { (index, half) };
            *wide = widen_b(b.as_flattened()[word] >> (16 * part));
        }
        let sparsity = sparsity.map(|sparsity| sparsity.half(half));
        let in_f16 = Product { a: Element::F16, b: Element::F16, ..*product };
        in_f16.accumulate(core, &left[..a.len()], &right[..b.len()], sparsity.as_ref(), &mut dots[..c.len()]);
    }
    for (sum, &dot) in c.as_flattened_mut().iter_mut().zip(dots.as_flattened()) {
        *sum = match product.sum {
            Element::F16 => F16::add(*sum, dot) | F16::add(*sum >> 16, dot >> 16) << 16,
            _ => single::add(f32::from_bits(*sum), f32::from_bits(dot)).to_bits(),
        };
    }
}

/// A function from the two fp8 numbers in the low half of a word to two f16 numbers.
fn widen(element: Element) -> impl Fn(u32) -> u32 {
    static TABLES: LazyLock<[[u16; 256]; 2]> = LazyLock::new(|| {
        [Format::E4M3, Format::E5M2].map(|format| {
            std::array::from_fn(|bits| match format.unpack(bits as u64) {
                Unpacked::Finite(value) => Format::F16.round(value, Rounding::NearestEven),
                Unpacked::Infinite { negative } => Format::F16.zero(negative) | Format::F16.infinity(),
                Unpacked::Nan => Format::F16.nan(),
            } as u16)
        })
    });
    let table = &TABLES[usize::from(element == Element::E5m2)];
    |word| u32::from(table[word as usize & 0xff]) | u32::from(table[word as usize >> 8 & 0xff]) << 16
}

/// Element `index` of a lane's f16 or f32 fragment.
#[inline]
pub(super) fn get(element: Element, fragment: &[Register], lane: usize, index: usize) -> f32 {
    match element {
        Element::F16 => F16::widen(fragment[index / 2][lane] >> (16 * (index % 2))),
        _ => f32::from_bits(fragment[index][lane]),
    }
}

/// Fills an f16 or f32 fragment with the value for each lane and element, rounded to nearest even.
pub(super) fn fill(element: Element, fragment: &mut [Register], value: impl Fn(usize, usize) -> f32) {
    for (index, register) in fragment.iter_mut().enumerate() {
        for (lane, word) in register.iter_mut().enumerate() {
            *word = match element {
                Element::F16 => F16::narrow(value(lane, 2 * index)) | F16::narrow(value(lane, 2 * index + 1)) << 16,
                _ => single::canonical(value(lane, index)).to_bits(),
            };
        }
    }
}

/// Transposes an 8 × 8 matrix of 16-bit elements, as `movmatrix` and the `.trans` of `ldmatrix` and `stmatrix` do.
#[inline(always)]
pub fn transpose(matrix: &Register) -> Register {
    bytemuck::must_cast(wide::i16x8::transpose(bytemuck::must_cast(*matrix)))
}

/// How `ldmatrix` and `stmatrix` spread matrices of bytes. Each lane gives the address of one row of 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteShape {
    /// `ldmatrix.m8n16`
    Rows,
    /// `ldmatrix.m16n16.trans`
    TransposedSquare,
    /// `stmatrix.m16n8.trans`
    TransposedRows,
}

impl ByteShape {
    /// The register, the lane and the byte there that hold an element.
    #[inline]
    pub const fn position(self, row: usize, column: usize) -> (usize, usize, usize) {
        match self {
            Self::Rows => (row / 8, row % 8 * 4 + column / 4, column % 4),
            Self::TransposedSquare => (row / 16 * 2 + column / 8, column % 8 * 4 + row % 16 / 4, row % 4),
            Self::TransposedRows => (row / 8, column % 8 * 4 + row % 8 / 2, column / 8 * 2 + row % 2),
        }
    }
}
