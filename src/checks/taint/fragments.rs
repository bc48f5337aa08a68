//! Which bits of which registers an access fills or stores, and which sums of a product depend on which factors.

use smallvec::{SmallVec, smallvec};

use super::value::{Form, RegisterTaints, ResultTaints, Taint, low_bits, sign_extended};
use crate::checks::code::as_matrix_multiply;
use crate::checks::observer::MemoryAccess;
use crate::ir::{
    AsyncCopy, Holder, Instruction, MatrixFamily, MatrixMultiply, MatrixOp, MultiplyMethod, Operand, Operation,
    RegisterId, TensorMemoryOp,
};
use crate::machine::{LANES, Step};
use crate::numeric::tensor::Element;
use crate::numeric::tensor::wmma::Matrix;
use crate::ptx::Kind;

/// Some bits of a register, and where they lie among the bytes that one lane accesses.
pub struct Piece {
    pub register: Option<RegisterId>,
    pub lane: usize,
    bit_in_register: u32,
    bit_in_access: u32,
    width: u32,
    is_signed: bool,
}

impl Piece {
    /// The taint on the register, given that on the access.
    pub fn loaded(&self, access: &Taint) -> Option<Taint> {
        let bits = access.bits >> self.bit_in_access & low_bits(self.width);
        let form = match access.form {
            Form::Masked | Form::Computed => access.form,
            _ if bits != low_bits(self.width) => Form::Mixed,
            _ if self.width < 32 => Form::Narrow,
            _ => Form::Word,
        };
        let bits = if self.is_signed { sign_extended(bits, self.width) } else { bits };
        Some(access.with_bits(bits << self.bit_in_register)?.with_form(form))
    }

    /// The taint on the access, given that on the register.
    pub fn stored(&self, register: &Taint) -> Option<Taint> {
        let bits = register.bits >> self.bit_in_register & low_bits(self.width);
        let was_widened = matches!(register.form, Form::Narrow | Form::Word) && bits != low_bits(self.width);
        let form = if was_widened { Form::Masked } else { register.form };
        Some(register.with_bits(bits << self.bit_in_access)?.with_form(form))
    }
}

/// The pieces of what `lane` accesses, which is loaded to or stored from these operands.
pub fn pieces(
    instruction: &Instruction,
    access: &MemoryAccess,
    lane: usize,
    operands: &[Operand],
) -> SmallVec<[Piece; 4]> {
    let piece = |index: usize, width: u32| Piece {
        register: operands.get(index).and_then(Operand::register),
        lane,
        bit_in_register: 0,
        bit_in_access: 0,
        width,
        is_signed: false,
    };
    match instruction.operation {
        // The lane gives the address of one row of eight elements, which other lanes hold.
        Operation::Matrix(MatrixOp::Load { transposes } | MatrixOp::Store { transposes }) => {
            let element = |column: usize| {
                let Holder { lane, register, first_bit, width } = Holder::of_square(lane, column, transposes);
                Piece {
                    lane,
                    bit_in_register: first_bit,
                    bit_in_access: width * column as u32,
                    ..piece(register, width)
                }
            };
            (0..8).map(element).collect()
        }
        Operation::Matrix(MatrixOp::LoadBytes { shape, .. } | MatrixOp::StoreBytes(shape)) => {
            let width = match instruction.operation {
                Operation::Matrix(MatrixOp::LoadBytes { padded: Some(padded), .. }) => padded as u32,
                _ => 8,
            };
            let element = |column: usize| {
                let (register, lane, byte) = shape.position(lane, column);
                let (bit_in_register, bit_in_access) = (8 * byte as u32, width * column as u32);
                Piece { lane, bit_in_register, bit_in_access, ..piece(register, width) }
            };
            (0..16).map(element).collect()
        }
        Operation::TensorMemory(TensorMemoryOp::Load(transfer, _) | TensorMemoryOp::Store(transfer)) => {
            let (register, bits) = transfer.bits_of_access(access.index);
            let own = Piece { bit_in_register: bits.start, ..piece(register, bits.len() as u32) };
            match instruction.operation {
                Operation::TensorMemory(TensorMemoryOp::Load(_, Some(_))) => {
                    smallvec![own, piece(operands.len() - 1, 32)]
                }
                _ => smallvec![own],
            }
        }
        // Its accesses fill the registers in order.
        Operation::Matrix(MatrixOp::LoadFragment { .. } | MatrixOp::StoreFragment { .. }) => {
            let byte = access.index * access.size;
            let register_size = access.size.max(4);
            let bit_in_register = 8 * (byte % register_size) as u32;
            smallvec![Piece { bit_in_register, ..piece(byte / register_size, 8 * access.size as u32) }]
        }
        _ => {
            let element = |(index, operand): (usize, &Operand)| {
                let width = 8 * operand.ty.size() as u32;
                let is_signed = operand.ty.kind() == Kind::Signed;
                Piece { bit_in_access: index as u32 * width % 128, is_signed, ..piece(index, width) }
            };
            operands.iter().enumerate().map(element).collect()
        }
    }
}

/// The operands whose values an access writes to memory.
pub fn stored_operands<'i>(instruction: &'i Instruction, access: &MemoryAccess) -> &'i [Operand] {
    match instruction.operation {
        Operation::Atomic(_) => &instruction.sources,
        Operation::Texture(_) => instruction.source_parts(0),
        Operation::Store(_) | Operation::Matrix(MatrixOp::Store { .. }) => instruction.source_parts(0),
        Operation::Matrix(MatrixOp::StoreBytes(_)) => instruction.source_parts(0),
        Operation::TensorMemory(TensorMemoryOp::Store(_)) => instruction.source_parts(1),
        Operation::Matrix(MatrixOp::StoreFragment { .. }) => instruction.source_parts(1),
        // Every second access of it is to an mbarrier.
        Operation::AsyncCopy(AsyncCopy::FromRegisters { .. }) if access.index.is_multiple_of(2) => {
            instruction.source_parts(0)
        }
        _ => &[],
    }
}

/// Appends the taint on the result of a `movmatrix`.
pub fn transposed(instruction: &Instruction, taints: &RegisterTaints, results: &mut ResultTaints) {
    let Some(result) = instruction.results[0].register() else { return };
    for (lane, taint) in taints.each_lane(&instruction.sources[0]) {
        for half in (0..2).filter(|half| (taint.bits >> (16 * half)) as u16 != 0) {
            let (row, column) = Holder::place_in_square(lane, 0, half, false);
            let holder = Holder::of_square(row, column, true);
            results.extend(taint.with_bits(mask_of(holder)).map(|taint| (result, holder.lane, taint)));
        }
    }
}

/// A row of A or a column of B. Each sum depends on one of each.
type Line = (Matrix, usize);

/// The tainted lines of a product's factors.
#[derive(Default)]
struct TaintedLines(Vec<(Line, Taint)>);

impl TaintedLines {
    fn add(&mut self, line: Line, taint: &Taint) {
        if self.0.iter().all(|&(known, _)| known != line) {
            self.0.push((line, taint.clone()));
        }
    }
}

/// An `mma`, `wmma.mma` or `wgmma.mma_async`, which computes `D = A * B + C`.
#[derive(Clone, Copy)]
pub struct Product<'i> {
    instruction: &'i Instruction,
    multiply: &'i MatrixMultiply,
}

impl<'i> Product<'i> {
    pub fn of(instruction: &'i Instruction) -> Option<Self> {
        Some(Self { instruction, multiply: as_matrix_multiply(instruction)? })
    }

    /// Of D, A, B and C.
    pub fn elements(&self) -> [Element; 4] {
        self.multiply.elements
    }

    /// The registers of A, B and C. A factor in shared memory has none, and nor has a C that is not added.
    pub fn registers(&self, step: &Step) -> [&'i [Operand]; 3] {
        let [a, b, c] = [0, 1, 2].map(|source| self.instruction.source_parts(source));
        let MatrixFamily::Wgmma { a_in_shared, .. } = self.multiply.family else { return [a, b, c] };
        let adds_c = step.value(self.instruction.source(MatrixMultiply::ADDS_C), 0) != 0;
        [if a_in_shared { &[] } else { a }, &[], if adds_c { c } else { &[] }]
    }

    fn is_a_in_shared(&self) -> bool {
        matches!(self.multiply.family, MatrixFamily::Wgmma { a_in_shared: true, .. })
    }

    /// Which factor the `index`th access of a `wgmma` reads.
    fn factor_read_by(&self, index: usize) -> Matrix {
        if self.is_a_in_shared() && index == 0 { Matrix::A } else { Matrix::B }
    }

    pub fn element_read_by(&self, index: usize) -> Element {
        self.multiply.element(self.factor_read_by(index))
    }

    /// False for the form in which groups of eight lanes each multiply matrices of their own.
    pub(super) fn can_be_followed(&self) -> bool {
        !matches!(self.multiply.method, MultiplyMethod::Quads(_))
    }

    fn sums_per_lane(&self) -> usize {
        self.instruction.results.len() * self.multiply.element(Matrix::Sum).per_register()
    }

    fn taint_sum(&self, lane: usize, sum: usize, taint: &Taint, results: &mut ResultTaints) {
        let holder = Holder::new(self.multiply.element(Matrix::Sum), lane, sum);
        let result = self.instruction.results[holder.register].register();
        if let (Some(id), Some(taint)) = (result, taint.computed(mask_of(holder))) {
            results.push((id, lane, taint));
        }
    }

    /// Taints every sum that depends on one of these lines.
    fn spread(&self, TaintedLines(lines): &TaintedLines, results: &mut ResultTaints) {
        for lane in (0..LANES).filter(|_| !lines.is_empty()) {
            for sum in 0..self.sums_per_lane() {
                let (row, column) = self.multiply.position_of_sum(lane, sum);
                let feeds_it = |(line, _): &&(Line, Taint)| [(Matrix::A, row), (Matrix::B, column)].contains(line);
                if let Some((_, taint)) = lines.iter().find(feeds_it) {
                    self.taint_sum(lane, sum, taint, results);
                }
            }
        }
    }

    /// Adds the lines whose block scales are tainted.
    fn add_scaled_lines(&self, step: &Step, taints: &RegisterTaints, lines: &mut TaintedLines) {
        let shape = self.multiply.shape;
        let all = (0..shape.m).map(|row| (Matrix::A, row)).chain((0..shape.n).map(|column| (Matrix::B, column)));
        for (factor, line) in all {
            let parts = self.instruction.source_parts(MatrixMultiply::source_of_scales(factor));
            let selectors = [1, 2].map(|index| step.value(parts.get(index), 0) as usize);
            let Some(holder) = self.multiply.holder_of_scales(factor, line, selectors) else { return };
            let taint = taints.of_operand(&parts[0], holder.lane);
            if let Some(taint) = taint.filter(|taint| taint.bits & mask_of(holder) != 0) {
                lines.add((factor, line), taint);
            }
        }
    }

    /// Appends the taint that the sums get from registers.
    pub(super) fn results(&self, step: &Step, taints: &RegisterTaints, results: &mut ResultTaints) {
        let [a, b, c] = self.registers(step);
        let mut lines = TaintedLines::default();
        for (factor, operands) in [(Matrix::A, a), (Matrix::B, b)] {
            for (register, operand) in operands.iter().enumerate() {
                for (lane, taint) in taints.each_lane(operand) {
                    if let Some(line) = self.multiply.line_in(factor, register, lane) {
                        lines.add((factor, line), taint);
                    }
                }
            }
        }
        self.add_scaled_lines(step, taints, &mut lines);
        for sum in 0..self.sums_per_lane() {
            let holder = Holder::new(self.elements()[3], 0, sum);
            let addends = c.get(holder.register).into_iter().flat_map(|addend| taints.each_lane(addend));
            for (lane, taint) in addends.filter(|(_, taint)| taint.bits & mask_of(holder) != 0) {
                self.taint_sum(lane, sum, taint, results);
            }
        }
        self.spread(&lines, results);
    }

    /// The taint that the sums of a `wgmma` get from what lanes read, each one row of an 8 by 8 core matrix.
    pub(super) fn results_of_read(&self, access: &MemoryAccess, read: &[(usize, Taint)]) -> ResultTaints {
        let mut results = ResultTaints::new();
        let MatrixFamily::Wgmma { transposes_a, transposes_b, .. } = self.multiply.family else { return results };
        let factor = self.factor_read_by(access.index);
        let is_transposed = if factor == Matrix::A { transposes_a } else { transposes_b };
        let first_core = 4 * (access.index - usize::from(factor == Matrix::B && self.is_a_in_shared()));
        let mut lines = TaintedLines::default();
        for (lane, taint) in read {
            // A row that is not transposed is part of a single line.
            let is_tainted = |&column: &usize| match is_transposed {
                true => (taint.bits >> (16 * column)) as u16 != 0,
                false => column == 0,
            };
            for column in (0..8).filter(is_tainted) {
                let holder = Holder::of_square(*lane, column, is_transposed);
                if let Some(line) = self.multiply.line_in(factor, first_core + holder.register, holder.lane) {
                    lines.add((factor, line), taint);
                }
            }
        }
        self.spread(&lines, &mut results);
        results
    }
}

/// The bits that an element takes in its register.
fn mask_of(holder: Holder) -> u128 {
    low_bits(holder.width) << holder.first_bit
}
