//! Products with block scales, as MMA-Sim (arXiv 2511.10909) describes them.
//!
//! The sum is that of `fused_sum.rs`, with the exponents of two scales added to each product's. Packed fp4 differs: each
//! 16 products are first added exactly, and count as one term with the exponent of its scales.

use multiversion::multiversion;

use super::fused_sum::{ZERO, factor};
use super::product::{Product, Sparsity, partner};
use super::{Element, Register};
use crate::numeric::double;
use crate::numeric::format::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    Ue8m0,
    Ue4m3,
}

impl Scale {
    /// The value and its exponent.
    pub fn unpack(self, byte: u8) -> (f64, i32) {
        match (self, i32::from(byte) - 127) {
            (Self::Ue8m0, 128) => (f64::NAN, 0),
            (Self::Ue8m0, exponent) => (power_of_two(exponent), exponent),
            (Self::Ue4m3, _) => {
                let (value, exponent) = factor(Format::E4M3, u32::from(byte) & 0x7f);
                (value.into(), exponent)
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scaling {
    pub scale: Scale,
    /// How many scales a row of A, or a column of B, has.
    pub per_line: usize,
}

/// Terms that are not finite have exponents out of range, and then any positive number will do.
#[inline(always)]
fn power_of_two(exponent: i32) -> f64 {
    double::power_of_two(exponent.clamp(-500, 500))
}

/// The value and exponent of each element that lies in these bytes.
fn elements_of(element: Element, bytes: &[u8]) -> impl Iterator<Item = (f32, i32)> {
    let format = element.format().expect("only floats are scaled");
    let (bits, padding) = (element.bits(), element.padding());
    (0..8 * bytes.len() / bits).map(move |k| factor(format, u32::from(bytes[k * bits / 8]) >> (k * bits % 8 + padding)))
}

/// Columns are multiplied this many at a time, as one vector.
pub const COLUMNS: usize = 8;
type Across<T> = [T; COLUMNS];

/// [`COLUMNS`] columns of B, taken apart. Values and exponents are by k.
pub struct Columns {
    values: Vec<Across<f32>>,
    exponents: Vec<Across<i32>>,
    scales: Vec<Across<(f64, i32)>>,
}

impl Columns {
    /// `bytes` and `scales` have one column after another.
    pub fn new(element: Element, scaling: Scaling, bytes: &[u8], scales: &[u8]) -> Self {
        let depth = 8 * bytes.len() / COLUMNS / element.bits();
        let (mut values, mut exponents) = (vec![[0.0; COLUMNS]; depth], vec![[0; COLUMNS]; depth]);
        for (column, bytes) in bytes.chunks_exact(bytes.len() / COLUMNS).enumerate() {
            for (k, unpacked) in elements_of(element, bytes).enumerate() {
                (values[k][column], exponents[k][column]) = unpacked;
            }
        }
        let of_block =
            |block| std::array::from_fn(|column| scaling.scale.unpack(scales[column * scaling.per_line + block]));
        Self { values, exponents, scales: (0..scaling.per_line).map(of_block).collect() }
    }
}

/// A row of A, taken apart.
pub struct Row {
    /// Each element's value and exponent, and the k of its partner in B.
    elements: Vec<(f32, i32, usize)>,
    scales: Vec<(f64, i32)>,
    is_grouped: bool,
}

impl Row {
    pub fn new(element: Element, scale: Scale, bytes: &[u8], scales: &[u8], metadata: Option<u64>) -> Self {
        let with_partner = |(k, (value, exponent))| (value, exponent, partner(element, metadata, k));
        Self {
            elements: elements_of(element, bytes).enumerate().map(with_partner).collect(),
            scales: scales.iter().map(|&byte| scale.unpack(byte)).collect(),
            is_grouped: element == Element::E2m1,
        }
    }
}

const GROUP: usize = 16;

/// Adds the products of a row and some columns to their f32 sums.
#[multiversion(targets("x86_64+avx2+fma"))]
pub fn accumulate(row: &Row, columns: &Columns, sums: &mut Across<u32>) {
    let (kept_bits, lowest_exponent) = if row.is_grouped { (35, -139) } else { (25, -133) };
    let old = sums.map(|sum| factor(Format::F32, sum));
    let mut top = old.map(|(_, exponent)| exponent.max(lowest_exponent));
    let mut terms = [[0.0; COLUMNS]; 32];
    let mut count = 0;
    let blocks = row.elements.chunks_exact(row.elements.len() / row.scales.len());
    for ((block, &(a_scale, a_exponent)), b_scales) in blocks.zip(&row.scales).zip(&columns.scales) {
        let scales = b_scales.map(|(b_scale, _)| a_scale * b_scale);
        let mut largest = [ZERO; COLUMNS];
        for group in block.chunks_exact(if row.is_grouped { GROUP } else { 1 }) {
            let mut sum = [0f32; COLUMNS];
            for &(a, exponent, k) in group {
                for column in 0..COLUMNS {
                    sum[column] += a * columns.values[k][column];
                    largest[column] = largest[column].max(exponent + columns.exponents[k][column]);
                }
            }
            terms[count] = std::array::from_fn(|column| f64::from(sum[column]) * scales[column]);
            count += 1;
        }
        for column in 0..COLUMNS {
            let is_zero = largest[column] < ZERO / 2;
            let own = if row.is_grouped && !is_zero { 0 } else { largest[column] };
            top[column] = top[column].max(own + a_exponent + b_scales[column].1);
        }
    }
    let units = top.map(|top| power_of_two(kept_bits - top));
    let mut totals: Across<f64> = std::array::from_fn(|column| (f64::from(old[column].0) * units[column]).trunc());
    for term in &terms[..count] {
        for column in 0..COLUMNS {
            totals[column] += (term[column] * units[column]).trunc();
        }
    }
    *sums = std::array::from_fn(|column| truncated(totals[column] / units[column]));
}

/// Rounds toward zero, but overflows to infinity. A zero is always positive.
#[inline(always)]
fn truncated(exact: f64) -> u32 {
    let nearest = exact as f32;
    let went_up = f64::from(nearest).abs() > exact.abs() && exact.abs() < 2f64.powi(128);
    match nearest.to_bits() - u32::from(went_up) {
        _ if exact.is_nan() => Format::F32.nan() as u32,
        0x8000_0000 => 0,
        bits => bits,
    }
}

/// The scales that a warp gives to an `mma`: a register of each lane, and which of its bytes and lanes count.
#[derive(Clone, Copy)]
pub struct ScaleFragment<'r> {
    pub register: &'r Register,
    pub first_byte: usize,
    pub thread: usize,
}

/// The lane that has the scales of a row of A, given the instruction's choice among each four.
pub fn lane_of_row_scales(row: usize, thread: usize) -> usize {
    4 * (row % 8) + 2 * (thread % 2) + row / 8
}

pub fn lane_of_column_scales(column: usize, thread: usize) -> usize {
    4 * column + thread % 4
}

impl ScaleFragment<'_> {
    fn bytes(self, lane: usize, count: usize) -> impl Iterator<Item = u8> {
        self.register[lane].to_le_bytes().into_iter().skip(self.first_byte).take(count)
    }
}

/// `mma.m16n8` with `.block_scale`: adds A × B to C, in place.
pub fn multiply(
    product: &Product,
    scaling: Scaling,
    [a, b]: [&[Register]; 2],
    [a_scales, b_scales]: [ScaleFragment; 2],
    sparsity: Option<&Sparsity>,
    c: &mut [Register],
) {
    let line = |register: &Register, line: usize| bytemuck::cast::<_, [[u8; 16]; 8]>(*register)[line];
    let bytes: Vec<_> = (0..COLUMNS).flat_map(|column| b.iter().map(move |register| line(register, column))).collect();
    let of_column = |column| b_scales.bytes(lane_of_column_scales(column, b_scales.thread), scaling.per_line);
    let scales: Vec<_> = (0..COLUMNS).flat_map(of_column).collect();
    let columns = Columns::new(product.b, scaling, bytes.as_flattened(), &scales);
    for index in 0..16 {
        let (half, group) = (index / 8, index % 8);
        let bytes = [line(&a[half], group), line(&a[2 + half], group)];
        let scales: Vec<_> = a_scales.bytes(lane_of_row_scales(index, a_scales.thread), scaling.per_line).collect();
        let metadata = sparsity.map(|sparsity| sparsity.of_row(index));
        let row = Row::new(product.a, scaling.scale, bytes.as_flattened(), &scales, metadata);
        let mut sums = std::array::from_fn(|column| c[2 * half + column % 2][4 * group + column / 2]);
        accumulate(&row, &columns, &mut sums);
        for (column, sum) in sums.into_iter().enumerate() {
            c[2 * half + column % 2][4 * group + column / 2] = sum;
        }
    }
}
