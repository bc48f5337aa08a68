//! A tensor as an expression names it: a buffer, a view, an array or a Triton tile, or a slice of one of those.

use std::sync::Arc;

use crate::debugger::error::ExpressionError;
use crate::debugger::triton::Tile;
use crate::machine::WarpView;
use crate::ptx::Type;
use crate::trace::{Scalar, View, dense_strides};

/// It holds no copy of elements that are in memory, so it may be of any size.
#[derive(Clone, Debug)]
pub struct Tensor {
    /// That of the whole tensor, if this is a slice.
    pub name: String,
    pub ty: Type,
    pub shape: Vec<u64>,
    pub(super) elements: Elements,
    /// One for each dimension of the whole tensor.
    axes: Vec<Axis>,
    is_slice: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Elements {
    /// With the generic address of the whole tensor's first element.
    Memory(u64),
    Tile(Arc<Tile>),
}

/// What a slice keeps of one dimension of the whole tensor.
#[derive(Clone, Copy, Debug)]
struct Axis {
    /// In elements.
    stride: i64,
    first: u64,
    /// `None` if only `first` is kept, so that the slice lacks this dimension.
    step: Option<i64>,
}

/// One subscript, with its numbers computed. As in Python, a negative number counts from the end.
#[derive(Clone, Copy, Debug)]
pub(super) enum Selection {
    At(i64),
    Range { start: Option<i64>, stop: Option<i64>, step: i64 },
}

/// A coordinate along a dimension, which may be counted from the end.
pub(super) fn coordinate(given: i64, extent: u64) -> Result<u64, ExpressionError> {
    let from_start = if given < 0 { extent.checked_add_signed(given) } else { Some(given as u64) };
    from_start.filter(|&coordinate| coordinate < extent).ok_or(ExpressionError::OutOfRange { given, extent })
}

/// The first coordinate that a range keeps, and how many it keeps. As in Python, its ends are cut to fit.
fn range(start: Option<i64>, stop: Option<i64>, step: i64, extent: u64) -> (u64, u64) {
    let (extent, step) = (i128::from(extent), i128::from(step));
    let (low, high) = if step > 0 { (0, extent) } else { (-1, extent - 1) };
    let fit = |given: i64| (i128::from(given) + if given < 0 { extent } else { 0 }).clamp(low, high);
    let (from, to) = if step > 0 { (low, high) } else { (high, low) };
    let (from, to) = (start.map_or(from, fit), stop.map_or(to, fit));
    let distance = ((to - from) * step.signum()).max(0) as u64;
    (from.max(0) as u64, distance.div_ceil(step.unsigned_abs() as u64))
}

impl From<View> for Tensor {
    fn from(View { name, address, ty, shape, strides }: View) -> Self {
        Self::new(name, ty, shape, &strides, Elements::Memory(address))
    }
}

impl Tensor {
    fn new(name: String, ty: Type, shape: Vec<u64>, strides: &[i64], elements: Elements) -> Self {
        let axes = strides.iter().map(|&stride| Axis { stride, first: 0, step: Some(1) }).collect();
        Self { name, ty, shape, elements, axes, is_slice: false }
    }

    pub(in crate::debugger) fn of_tile(name: String, tile: &Arc<Tile>) -> Self {
        Self::new(name, tile.ty, tile.shape.clone(), &dense_strides(&tile.shape), Elements::Tile(tile.clone()))
    }

    /// Whether it is a Triton variable, or a slice of one.
    pub fn is_tile(&self) -> bool {
        matches!(self.elements, Elements::Tile(_))
    }

    pub(super) fn is_slice(&self) -> bool {
        self.is_slice
    }

    pub(super) fn holds_pointers(&self) -> bool {
        matches!(&self.elements, Elements::Tile(tile) if tile.pointee.is_some())
    }

    /// How many elements it has.
    pub fn length(&self) -> u64 {
        self.shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
    }

    /// Such as `f32[4, 64]`.
    pub fn type_name(&self) -> String {
        let element = match &self.elements {
            Elements::Tile(tile) if let Some(pointee) = tile.pointee => format!("{pointee}*"),
            _ => self.ty.to_string(),
        };
        if self.shape.is_empty() { element } else { format!("{element}{:?}", self.shape) }
    }

    /// Dimensions for which there is no selection are kept whole. A step is never 0.
    pub(super) fn slice(&self, selections: &[Selection]) -> Result<Self, ExpressionError> {
        self.check_rank(selections.len())?;
        let mut slice = Self { shape: Vec::new(), is_slice: true, ..self.clone() };
        let kept = slice.axes.iter_mut().filter_map(|axis| Some((axis.step?, axis)));
        for (index, ((own_step, axis), &extent)) in kept.zip(&self.shape).enumerate() {
            let whole = Selection::Range { start: None, stop: None, step: 1 };
            let (first, step) = match *selections.get(index).unwrap_or(&whole) {
                Selection::At(given) => (coordinate(given, extent)?, None),
                Selection::Range { start, stop, step } => {
                    let (first, count) = range(start, stop, step, extent);
                    slice.shape.push(count);
                    (first, Some(own_step.saturating_mul(step)))
                }
            };
            axis.first = axis.first.wrapping_add_signed(own_step.wrapping_mul(first as i64));
            axis.step = step;
        }
        Ok(slice)
    }

    /// The part whose first coordinate is this.
    pub fn row(&self, index: u64) -> Option<Self> {
        self.slice(&[Selection::At(index.try_into().ok()?)]).ok()
    }

    pub(super) fn check_rank(&self, subscripts: usize) -> Result<(), ExpressionError> {
        if subscripts <= self.shape.len() {
            return Ok(());
        }
        Err(ExpressionError::TooManySubscripts { name: self.name.clone(), shape: self.shape.clone() })
    }

    /// How many elements the first lies after the whole tensor's first, and the stride of each dimension.
    pub(super) fn layout(&self) -> (i64, impl Iterator<Item = i64>) {
        let first = self.axes.iter().map(|axis| axis.stride.wrapping_mul(axis.first as i64)).fold(0, i64::wrapping_add);
        (first, self.axes.iter().filter_map(|axis| Some(axis.stride.wrapping_mul(axis.step?))))
    }

    /// How many elements one lies after the whole tensor's first. `None` if there is no such element.
    fn offset_of(&self, coordinates: &[u64]) -> Option<i64> {
        let fits = coordinates.len() == self.shape.len() && coordinates.iter().zip(&self.shape).all(|(at, n)| at < n);
        let (first, strides) = self.layout();
        let steps = strides.zip(coordinates).map(|(stride, &coordinate)| stride.wrapping_mul(coordinate as i64));
        fits.then(|| steps.fold(first, i64::wrapping_add))
    }

    /// An element's generic address. Those of a tile have none.
    pub fn address_of(&self, coordinates: &[u64]) -> Option<u64> {
        let Elements::Memory(start) = self.elements else { return None };
        Some(start.wrapping_add_signed(self.offset_of(coordinates)?.wrapping_mul(self.ty.size() as i64)))
    }

    /// The address of the first element, if all lie in memory in row-major order with no gaps.
    fn contiguous_start(&self) -> Option<u64> {
        let is_contiguous = self.layout().1.eq(dense_strides(&self.shape));
        self.address_of(&vec![0; self.shape.len()]).filter(|_| is_contiguous)
    }

    /// An element as an expression names it in the whole tensor: `qk[3, 5]`.
    pub fn element_name(&self, coordinates: &[u64]) -> String {
        let mut given = coordinates.iter();
        let in_whole = self.axes.iter().map(|axis| match axis.step {
            Some(step) => axis.first.wrapping_add_signed(step.wrapping_mul(*given.next().unwrap_or(&0) as i64)),
            None => axis.first,
        });
        if self.axes.is_empty() { self.name.clone() } else { format!("{}{:?}", self.name, Vec::from_iter(in_whole)) }
    }

    /// An element as a lane sees it. `None` if there is no such element, or no memory there.
    pub(in crate::debugger) fn get(&self, warp: &WarpView, lane: usize, coordinates: &[u64]) -> Option<Scalar> {
        match &self.elements {
            Elements::Tile(tile) => tile.get(self.offset_of(coordinates)? as u64),
            Elements::Memory(_) => {
                let bytes = &mut [0; 8][..self.ty.size().min(8)];
                warp.peek(lane, self.address_of(coordinates)?, bytes)?;
                Some(Scalar::from_bytes(self.ty, bytes))
            }
        }
    }

    /// All elements, in row-major order.
    pub(in crate::debugger) fn all(&self, warp: &WarpView, lane: usize) -> impl Iterator<Item = Option<Scalar>> {
        let mut coordinates = vec![0; self.shape.len()];
        (0..self.length()).map(move |_| {
            let element = self.get(warp, lane, &coordinates);
            for (coordinate, &extent) in coordinates.iter_mut().zip(&self.shape).rev() {
                *coordinate = if *coordinate + 1 == extent { 0 } else { *coordinate + 1 };
                if *coordinate != 0 {
                    break;
                }
            }
            element
        })
    }

    /// A faster [`Self::all`], which stops with `None` at an element that is missing.
    pub(in crate::debugger) fn for_each(
        &self,
        warp: &WarpView,
        lane: usize,
        visit: &mut impl FnMut(Scalar),
    ) -> Option<()> {
        let size = self.ty.size();
        self.for_each_run(warp, lane, |run| {
            run.chunks_exact(size).for_each(|element| visit(Scalar::from_bytes(self.ty, &element[..size.min(8)])));
        })
    }

    /// As [`Self::for_each`], but gives the bytes of one or more elements at a time.
    pub(in crate::debugger) fn for_each_run(
        &self,
        warp: &WarpView,
        lane: usize,
        mut visit: impl FnMut(&[u8]),
    ) -> Option<()> {
        /// Elements that are read from memory at once.
        const RUN: u64 = 1 << 12;
        let size = self.ty.size();
        let Some(start) = self.contiguous_start() else {
            for element in self.all(warp, lane) {
                visit(&u128::from(element?.bits).to_le_bytes()[..size]);
            }
            return Some(());
        };
        let mut bytes = Vec::new();
        for first in (0..self.length()).step_by(RUN as usize) {
            bytes.resize((self.length() - first).min(RUN) as usize * size, 0);
            warp.peek(lane, start.wrapping_add(first * size as u64), &mut bytes)?;
            visit(&bytes);
        }
        Some(())
    }
}
