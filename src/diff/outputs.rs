//! Comparing what a launch left in one buffer on the two sides.

use serde::Serialize;

use super::report::as_text;
use crate::machine::memory::{Region, RegionId};
use crate::ptx::Type;

use crate::trace::{Deviation, Difference, Scalar, Tolerance};

const ELEMENTS_SHOWN: usize = 3;

#[derive(Clone, Debug, Serialize)]
pub struct Element {
    pub index: u64,
    #[serde(serialize_with = "as_text")]
    pub ours: Scalar,
    #[serde(serialize_with = "as_text")]
    pub theirs: Scalar,
    pub error: Option<Deviation>,
}

#[derive(Clone, Debug, Serialize)]
pub struct BufferDifference {
    #[serde(skip)]
    pub(super) region: RegionId,
    /// The index and both values of every element that differs, until the difference has been explained.
    #[serde(skip)]
    pub(super) all: Vec<(u64, Scalar, Scalar)>,
    pub buffer: String,
    #[serde(rename = "type")]
    pub ty: Type,
    pub differing: u64,
    pub elements: u64,
    /// A few, from the first that has no excuse on; never none.
    pub first: Vec<Element>,
    pub largest_error: Option<Deviation>,
}

impl BufferDifference {
    /// Compares the elements of `region` that `counts` says to with `theirs`, read as `hint` if that is a fitting type.
    pub(super) fn new(
        region: &Region,
        [ours, theirs]: [&[u8]; 2],
        hint: Option<Type>,
        tolerance: Tolerance,
        counts: impl Fn(std::ops::Range<usize>) -> bool,
    ) -> Option<Self> {
        let ty = Difference::element_type(hint, region.size);
        let is_wrong = |&(index, a, b): &(u64, Scalar, Scalar)| {
            let start = index as usize * ty.size();
            !tolerance.accepts(a, b) && counts(start..ours.len().min(start + ty.size()))
        };
        let all: Vec<_> = Difference::each(ours, theirs, ty).filter(is_wrong).collect();
        let largest_error = all.iter().filter_map(|&(_, a, b)| Deviation::between(a, b)).reduce(Deviation::max);
        let (buffer, differing, elements) =
            (region.name.clone(), all.len() as u64, region.size.div_ceil(ty.size() as u64));
        let mut found =
            Self { region: region.id, all, buffer, ty, differing, elements, first: Vec::new(), largest_error };
        found.start_at(0);
        (differing > 0).then_some(found)
    }

    /// Makes the first element the one that holds this byte, or the next that differs.
    pub(super) fn start_at(&mut self, offset: u64) {
        let skipped = self.all.partition_point(|&(index, ..)| index < offset / self.ty.size() as u64);
        let element = |&(index, ours, theirs)| Element { index, ours, theirs, error: Deviation::between(ours, theirs) };
        self.first = self.all[skipped..].iter().take(ELEMENTS_SHOWN).map(element).collect();
    }

    /// Gives the elements that differ the other side's values.
    pub(super) fn apply_to(&self, bytes: &mut [u8]) {
        for (index, _, theirs) in &self.all {
            let element = bytes.iter_mut().skip(*index as usize * self.ty.size());
            element.zip(theirs.to_bytes()).for_each(|(byte, new)| *byte = new);
        }
    }

    /// Where in the buffer the first byte that differs is.
    pub(super) fn offset(&self) -> u64 {
        let Element { index, ours, theirs, .. } = self.first[0];
        index * self.ty.size() as u64 + u64::from((ours.bits ^ theirs.bits).trailing_zeros() / 8)
    }

    pub(super) fn lines(&self, sides: [&str; 2]) -> Vec<String> {
        let Self { buffer, ty, differing, elements, .. } = self;
        let verb = if *differing == 1 { "differs" } else { "differ" };
        let largest = self.largest_error.map_or(String::new(), |error| format!(", by at most {error}"));
        let element = |Element { index, ours, theirs, error }: &Element| {
            let error = error.map_or(String::new(), |error| format!(" ({error})"));
            format!("  {buffer}[{index}]: {} has {ours}, and {} has {theirs}{error}", sides[0], sides[1])
        };
        let title = format!("{buffer}: {differing} of {elements} {ty} elements {verb}{largest}");
        [title].into_iter().chain(self.first.iter().map(element)).collect()
    }
}
