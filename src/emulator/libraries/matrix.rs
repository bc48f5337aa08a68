//! Where a call's operands lie in the program's memory. A vector is a matrix of one column.

use std::ops::Range;

use super::dense::{Dense, Number};
use super::element::Element;
use crate::emulator::failure::{Outcome, Status};
use crate::emulator::memory::DeviceMemory;
use crate::record::wire::View;
use crate::trace::host::Area;

#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    /// What cuBLAS's documentation calls it.
    pub name: &'static str,
    pub address: u64,
    pub element: Element,
    /// Rows, then columns.
    pub shape: [usize; 2],
    /// In elements.
    pub strides: [i64; 2],
    pub batch: Batch,
    pub structure: Structure,
    pub is_conjugated: bool,
    /// Whether it may lie in ordinary memory, as the result of `dot` may.
    pub may_be_on_host: bool,
}

/// Where the matrices of a batch are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Batch {
    /// This many elements apart.
    Strided(i64),
    /// The address is that of an array of their addresses.
    Listed,
}

/// `cublasFillMode_t`: the triangle of a matrix that is in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FillMode {
    Lower,
    Upper,
}

/// Which elements are in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structure {
    General,
    Symmetric(FillMode),
    Triangular { fill: FillMode, has_unit_diagonal: bool },
}

#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    Given(Number),
    /// One element, or one for each row or column.
    InMemory(Matrix),
}

impl FillMode {
    fn holds(self, row: usize, column: usize) -> bool {
        if self == Self::Lower { row >= column } else { row <= column }
    }

    fn other(self) -> Self {
        if self == Self::Lower { Self::Upper } else { Self::Lower }
    }
}

impl Matrix {
    pub fn column_major(name: &'static str, address: u64, element: Element, shape: [usize; 2], leading: i64) -> Self {
        Self {
            name,
            address,
            element,
            shape,
            strides: [1, leading],
            batch: Batch::Strided(0),
            structure: Structure::General,
            is_conjugated: false,
            may_be_on_host: false,
        }
    }

    /// With a negative step, the vector starts at its highest address, as in BLAS.
    pub fn vector(name: &'static str, address: u64, element: Element, length: usize, step: i64) -> Self {
        Self { strides: [step, 0], ..Self::column_major(name, address, element, [length, 1], 0) }
    }

    pub fn single(name: &'static str, address: u64, element: Element) -> Self {
        Self::vector(name, address, element, 1, 1)
    }

    pub fn transposed(self) -> Self {
        let ([rows, columns], [down, across]) = (self.shape, self.strides);
        let structure = match self.structure {
            Structure::General => Structure::General,
            Structure::Symmetric(fill) => Structure::Symmetric(fill.other()),
            Structure::Triangular { fill, has_unit_diagonal } => {
                Structure::Triangular { fill: fill.other(), has_unit_diagonal }
            }
        };
        Self { shape: [columns, rows], strides: [across, down], structure, ..self }
    }

    /// One matrix of the batch.
    pub fn item(self, index: usize, memory: &DeviceMemory) -> Outcome<Self> {
        let address = match self.batch {
            Batch::Strided(stride) => {
                self.address.wrapping_add_signed(stride.wrapping_mul(index as i64 * self.element.size() as i64))
            }
            Batch::Listed => crate::trace::little_endian(&memory.read(self.listed(index))?),
        };
        Ok(Self { address, batch: Batch::Strided(0), ..self })
    }

    /// Where the address of one matrix of a listed batch is.
    pub fn listed(&self, index: usize) -> Range<u64> {
        let start = self.address.saturating_add(8 * index as u64);
        start..start.saturating_add(8)
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Each dimension's extent, and its stride in bytes, the smaller stride first.
    fn dimensions(&self) -> [(u64, u64); 2] {
        let stride = |axis: usize| self.strides[axis].unsigned_abs().saturating_mul(self.element.size());
        let mut dimensions = [0, 1].map(|axis| (self.shape[axis] as u64, stride(axis)));
        dimensions.sort_by_key(|&(_, stride)| stride);
        dimensions
    }

    /// From its first byte to its last.
    pub fn span(&self) -> Range<u64> {
        let reach = self.dimensions().map(|(extent, stride)| extent.saturating_sub(1).saturating_mul(stride));
        let size = if self.is_empty() { 0 } else { reach.into_iter().fold(self.element.size(), u64::saturating_add) };
        self.address..self.address.saturating_add(size)
    }

    pub fn area(&self) -> Area {
        let repeats = self.dimensions().into_iter().filter(|&(_, stride)| stride != 0);
        repeats.fold(Area::bytes(self.address, self.element.size()), |area, (extent, stride)| {
            area.repeated(extent, stride)
        })
    }

    pub fn view(&self) -> Option<View> {
        let rank = if self.shape[1] == 1 { 1 } else { 2 };
        Some(View {
            name: self.name.into(),
            address: self.address + self.offset(0, 0) as u64,
            element: self.element.name_in_ptx()?.into(),
            shape: self.shape[..rank].iter().map(|&extent| extent as u64).collect(),
            strides: self.strides[..rank].into(),
        })
    }

    /// Of an element, from the start of the span.
    #[inline]
    fn offset(&self, row: usize, column: usize) -> usize {
        let along = |axis: usize, index: usize| {
            let steps = if self.strides[axis] < 0 { self.shape[axis].saturating_sub(1 + index) } else { index };
            steps * self.strides[axis].unsigned_abs() as usize
        };
        (along(0, row) + along(1, column)) * self.element.size() as usize
    }

    pub fn read(&self, memory: &DeviceMemory) -> Outcome<Dense> {
        let bytes = memory.read(self.span())?;
        // Strides of 0 let a matrix have more elements than memory has bytes.
        let count = (self.shape[0] as u64).saturating_mul(self.shape[1] as u64);
        crate::trace::limits::check_fits(count.saturating_mul(8)).map_err(|_| Status::MemoryAllocation)?;
        let stored = |row, column| self.element.decode(&bytes[self.offset(row, column)..]);
        Ok(Dense::from_fn(self.shape, self.element.is_complex(), |row, column| {
            let number = match self.structure {
                Structure::Symmetric(fill) if !fill.holds(row, column) => stored(column, row),
                Structure::Triangular { has_unit_diagonal: true, .. } if row == column => Number::ONE,
                Structure::Triangular { fill, .. } if !fill.holds(row, column) => Number::ZERO,
                _ => stored(row, column),
            };
            if self.is_conjugated { number.conjugate() } else { number }
        }))
    }

    /// Writes only the elements that its structure keeps in memory.
    pub fn write(&self, memory: &mut DeviceMemory, values: &Dense) -> Outcome {
        let fill = match self.structure {
            Structure::General => None,
            Structure::Symmetric(fill) | Structure::Triangular { fill, .. } => Some(fill),
        };
        memory.change(self.span(), |bytes| {
            for column in 0..self.shape[1] {
                for row in (0..self.shape[0]).filter(|&row| fill.is_none_or(|fill| fill.holds(row, column))) {
                    self.element.encode(values.at(row, column), &mut bytes[self.offset(row, column)..]);
                }
            }
        })
    }
}

impl Scalar {
    pub const ONE: Self = Self::Given(Number::ONE);
    pub const ZERO: Self = Self::Given(Number::ZERO);

    pub fn read(&self, memory: &DeviceMemory) -> Outcome<Dense> {
        match self {
            Self::Given(number) => Ok(Dense::single(*number)),
            Self::InMemory(matrix) => matrix.read(memory),
        }
    }

    /// What a zero multiplies is not read, so it may be unset or missing.
    pub fn is_zero(&self, memory: &DeviceMemory) -> Outcome<bool> {
        Ok(self.read(memory)?.elements().all(|number| number == Number::ZERO))
    }

    pub fn matrix(&mut self) -> Option<&mut Matrix> {
        match self {
            Self::Given(_) => None,
            Self::InMemory(matrix) => Some(matrix),
        }
    }
}
