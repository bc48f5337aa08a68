//! The Memory pane's place in memory, and how it reads what is there.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;

use super::matrix::{Look, MatrixView, row_major_index};
use crate::debugger::Debuggee;
use crate::debugger::expression::Tensor;
use crate::debugger::inspect::{self, Area};
use crate::ptx::Type;
use crate::trace::{Difference, Scalar, View, coordinates, dense_strides, element_name};

/// The types that the user can turn through.
const TYPES: [Type; 13] = [
    Type::F32,
    Type::S32,
    Type::U32,
    Type::F16,
    Type::Bf16,
    Type::F64,
    Type::S64,
    Type::U64,
    Type::S16,
    Type::U16,
    Type::S8,
    Type::U8,
    Type::E4m3,
];

/// How many bytes on each side of the cursor are kept, to show what a command wrote.
const REMEMBERED: u64 = 1 << 13;

#[derive(Default)]
pub struct MemoryView {
    /// The generic address of the cursor.
    address: Option<u64>,
    /// The type that the user has chosen for the area that starts at this address.
    ty: Option<(u64, Type)>,
    /// The tensor in which the cursor was last moved, and its index there. Tensors may overlap, and a broadcast one
    /// has many elements at one address, so the address alone does not say this.
    tensor: Option<(View, u64)>,
    pub matrix: MatrixView,
    /// How each buffer, by its name, came out wrong at the end of a launch.
    pub differences: BTreeMap<String, Difference>,
    /// Bytes from before the last command, and the address of the first.
    earlier: Vec<u8>,
    earlier_address: u64,
}

/// The area in view, the tensor that it is shown as, and the index of the element at the cursor.
pub struct MemoryPlace {
    pub area: Area,
    pub tensor: View,
    pub index: u64,
}

impl MemoryPlace {
    pub fn address_of(&self, index: u64) -> u64 {
        let steps = coordinates(index, &self.tensor.shape).into_iter().zip(&self.tensor.strides);
        let offset: i64 = steps.map(|(coordinate, stride)| coordinate as i64 * stride).sum();
        self.tensor.address.wrapping_add_signed(offset * self.tensor.ty.size() as i64)
    }

    pub fn is_dense(&self) -> bool {
        self.tensor.strides == dense_strides(&self.tensor.shape)
    }

    fn length(&self) -> u64 {
        self.tensor.shape.iter().product()
    }
}

/// The row-major index of the element that holds a byte.
fn index_in(tensor: &View, address: u64) -> Option<u64> {
    Some(row_major_index(&tensor.coordinates_of(address)?, &tensor.shape))
}

impl MemoryView {
    pub fn place(&self, debuggee: &Debuggee) -> Option<MemoryPlace> {
        let (mut area, address) = match self.address.and_then(|address| inspect::area_at(debuggee, address)) {
            Some(area) => (area, self.address?),
            None => inspect::areas(debuggee).into_iter().next().map(|area| (area.clone(), area.extent.start))?,
        };
        let chosen_type =
            self.ty.filter(|&(start, ty)| start == area.extent.start && ty.size() as u64 <= area.extent.size);
        let with_index = |tensor: View| index_in(&tensor, address).map(|index| (tensor, index));
        let kept = self.tensor.clone().filter(|(tensor, _)| area.contains(tensor.address));
        let of_trace = || {
            let launch = debuggee.launch().number;
            let has_map = self.matrix.look == Look::Wrong && self.differences.contains_key(&area.extent.name);
            // A map of wrong elements is of the whole buffer.
            let mut whole =
                debuggee.trace().tensors(launch).filter(|tensor| has_map && tensor.name == area.extent.name);
            whole.next().or_else(|| debuggee.trace().tensor_at(launch, address)).and_then(with_index)
        };
        let shaped = kept.or_else(of_trace).filter(|(tensor, _)| {
            tensor.shape.len() > 1 && self.matrix.columns.is_none() && chosen_type.is_none_or(|(_, ty)| ty == tensor.ty)
        });
        area.ty = chosen_type.map_or(area.ty, |(_, ty)| ty);
        let (tensor, index) = shaped.unwrap_or_else(|| {
            let index = ((address - area.extent.start) / area.ty.size() as u64).min(area.length().saturating_sub(1));
            let shape = if self.matrix.columns.is_none() { area.shape() } else { vec![area.length()] };
            (View::dense(area.extent.name.clone(), area.extent.start, area.ty, shape), index)
        });
        Some(MemoryPlace { area, tensor, index })
    }

    /// The elements of the tensor in view that came out wrong, if it is a whole buffer and any did.
    pub fn wrong_elements(&self, place: &MemoryPlace) -> Option<&FixedBitSet> {
        let difference = self.differences.get(&place.area.extent.name)?;
        (place.is_dense() && difference.elements == place.length()).then_some(&difference.members)
    }

    /// Returns false, and stays, if there is nothing at the address.
    pub fn go_to(&mut self, debuggee: &Debuggee, address: u64) -> bool {
        if inspect::address(debuggee, address).extent().is_none() {
            return false;
        }
        let area_start = |view: &Self| view.place(debuggee).map(|place| place.area.extent.start);
        let before = area_start(self);
        self.address = Some(address);
        self.tensor =
            self.tensor.take().and_then(|(tensor, _)| index_in(&tensor, address).map(|index| (tensor, index)));
        if area_start(self) != before {
            self.matrix.columns = None;
        }
        true
    }

    /// Opens a buffer as the map of its wrong elements, at the first of them.
    pub fn show_wrong(&mut self, debuggee: &Debuggee, buffer: &str) -> Option<()> {
        let area = inspect::areas(debuggee).into_iter().find(|area| area.extent.name == buffer)?;
        let Difference { first, got, .. } = *self.differences.get(buffer)?;
        self.tensor = None;
        self.matrix.look = Look::Wrong;
        self.go_to(debuggee, area.extent.start + first * got.ty.size() as u64);
        self.read_as(debuggee, got.ty);
        Some(())
    }

    pub fn read_as(&mut self, debuggee: &Debuggee, ty: Type) {
        self.ty = self.place(debuggee).map(|place| (place.area.extent.start, ty));
    }

    /// Shows the memory at the cursor with the shape and strides of a view or an array that starts there.
    pub fn take_layout(&mut self, tensor: &Tensor) -> Option<()> {
        let address = self.address?;
        let stride = |axis: usize| {
            let mut next = vec![0; tensor.shape.len()];
            next[axis] = u64::from(tensor.shape[axis] > 1);
            Some(tensor.address_of(&next)?.wrapping_sub(address) as i64 / tensor.ty.size() as i64)
        };
        let strides = (0..tensor.shape.len()).map(stride).collect::<Option<_>>()?;
        let view = View { name: tensor.name.clone(), address, ty: tensor.ty, shape: tensor.shape.clone(), strides };
        self.tensor = Some((view, 0));
        self.matrix.columns = None;
        Some(())
    }

    fn select(&mut self, place: MemoryPlace, index: u64) {
        self.address = Some(place.address_of(index));
        self.tensor = (place.tensor.shape.len() > 1).then_some((place.tensor, index));
    }

    pub fn shift(&mut self, debuggee: &Debuggee, rows: isize, columns: isize) {
        if let Some(place) = self.place(debuggee) {
            let index = self.matrix.shifted(place.index, rows, columns, place.length());
            self.select(place, index);
        }
    }

    pub fn click(&mut self, debuggee: &Debuggee, row: usize, x: usize) {
        if let Some(place) = self.place(debuggee) {
            let index = self.matrix.clicked(row, x, place.length());
            self.select(place, index);
        }
    }

    pub fn next_type(&mut self, debuggee: &Debuggee) {
        let Some(place) = self.place(debuggee) else { return };
        let next = TYPES.iter().position(|&ty| ty == place.tensor.ty).map_or(0, |index| (index + 1) % TYPES.len());
        self.read_as(debuggee, TYPES[next]);
    }

    pub fn next_look(&mut self, debuggee: &Debuggee) {
        let has_map = self.place(debuggee).is_some_and(|place| self.differences.contains_key(&place.area.extent.name));
        if self.matrix.look == Look::Wrong && !has_map {
            self.matrix.look = Look::Values;
        }
        let looks = [Look::Values, Look::Hex, Look::Heat, Look::Wrong];
        self.matrix.next_look(if has_map { &looks } else { &looks[..3] });
    }

    pub fn shift_area(&mut self, debuggee: &Debuggee, by: isize) {
        let Some(place) = self.place(debuggee) else { return };
        let areas = inspect::areas(debuggee);
        let index = areas.iter().position(|other| other.extent == place.area.extent).unwrap_or(0) as isize;
        if let Some(next) = (index + by).checked_rem_euclid(areas.len() as isize) {
            self.go_to(debuggee, areas[next as usize].extent.start);
        }
    }

    /// An expression for the element at the cursor: by the tensor's name, unless that means something else here.
    pub fn selected(&self, debuggee: &Debuggee) -> Option<String> {
        let place = self.place(debuggee)?;
        let View { name, ty, shape, .. } = &place.tensor;
        let address = place.address_of(place.index);
        let names_it = |text: &String| {
            let Ok(pointer) = format!("&{text}").parse() else { return false };
            inspect::locate(debuggee, &pointer).ok() == Some((address, *ty))
        };
        let by_name = [name.clone(), format!("'{name}'")].map(|name| element_name(&name, place.index, shape));
        Some(by_name.into_iter().find(names_it).unwrap_or_else(|| format!("*({ty}*){address:#x}")))
    }

    /// Keeps the bytes around the cursor, before a command that may change them.
    pub fn remember(&mut self, debuggee: &Debuggee) {
        let Some(place) = self.place(debuggee) else { return self.earlier.clear() };
        let area = &place.area;
        let offset = (place.address_of(place.index) - area.extent.start).saturating_sub(REMEMBERED);
        let count = (area.extent.size - offset).min(2 * REMEMBERED);
        self.earlier_address = area.extent.start + offset;
        let bytes = inspect::elements(debuggee, self.earlier_address, Type::B8, count);
        self.earlier = bytes.into_iter().map(|byte| byte.bits as u8).collect();
    }

    pub fn has_changed(&self, address: u64, value: Scalar) -> bool {
        let from_there = self.earlier.get(address.wrapping_sub(self.earlier_address) as usize..);
        from_there.and_then(|bytes| bytes.get(..value.ty.size())).is_some_and(|old| old != value.to_bytes())
    }
}
