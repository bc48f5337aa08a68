//! Naming elements of global memory, one or many at once.

use std::collections::BTreeSet;

use crate::machine::Memory;
use crate::machine::memory::RegionId;
use crate::replay::walk::RegionBytes;
use crate::trace::{Difference, Trace, View};

/// What a replay's memory says about one region. The memory itself is too large to keep.
pub struct Region {
    pub id: RegionId,
    pub was_written: bool,
    size: u64,
    /// All of it, in one dimension.
    flat: View,
}

/// In the order of their addresses.
pub struct Regions(Vec<Region>);

impl Regions {
    pub fn of(memory: &Memory) -> Self {
        let summary = |region: &crate::machine::memory::Region| {
            let ty = Difference::element_type(region.ty, region.size);
            let flat = View::dense(region.name.clone(), region.address, ty, vec![region.size / ty.size() as u64]);
            Region { id: region.id, was_written: region.was_written(), size: region.size, flat }
        };
        let mut regions: Vec<_> = memory.regions().map(summary).collect();
        regions.sort_by_key(|region| (region.flat.address, region.size));
        Self(regions)
    }

    pub fn at(&self, address: u64) -> Option<&Region> {
        let before = &self.0[..self.0.partition_point(|region| region.flat.address <= address)];
        before.last().filter(|region| address - region.flat.address < region.size)
    }
}

impl Region {
    pub fn location(&self, address: u64, size: u64) -> RegionBytes {
        let offset = address - self.flat.address;
        RegionBytes { region: self.id, bytes: offset..offset + size }
    }

    /// The tensor as which the user knows an address of this region.
    pub fn tensor_at(&self, trace: &Trace, launch: usize, address: u64) -> View {
        trace.tensor_at(launch, address).unwrap_or_else(|| self.flat.clone())
    }
}

/// A slice that has just the elements at these addresses, as in `a[3, 0:64]` or `b[7:512:64]`, if there is one.
pub fn slice_of(tensor: &View, addresses: &BTreeSet<u64>) -> Option<String> {
    let elements = addresses.iter().map(|&address| tensor.coordinates_of(address));
    let elements: BTreeSet<Vec<u64>> = elements.collect::<Option<_>>()?;
    let along = |axis: usize| BTreeSet::from_iter(elements.iter().map(|coordinates| coordinates[axis]));
    let axes: Vec<Vec<u64>> = (0..tensor.shape.len()).map(|axis| Vec::from_iter(along(axis))).collect();
    let is_box = axes.iter().try_fold(1usize, |count, axis| count.checked_mul(axis.len())) == Some(elements.len());
    let ranges: Vec<String> = axes.iter().map(|axis| range_of(axis)).collect::<Option<_>>().filter(|_| is_box)?;
    Some(format!("{}[{}]", tensor.name, ranges.join(", ")))
}

/// Rising numbers as a range, if they are evenly spaced.
fn range_of(numbers: &[u64]) -> Option<String> {
    let (&first, &last) = (numbers.first()?, numbers.last()?);
    let Some(step) = numbers.get(1).map(|second| second - first) else { return Some(first.to_string()) };
    let is_even = numbers.windows(2).all(|pair| pair[1] - pair[0] == step);
    is_even.then(|| if step == 1 { format!("{first}:{}", last + 1) } else { format!("{first}:{}:{step}", last + 1) })
}
