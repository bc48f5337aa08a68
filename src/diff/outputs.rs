//! Comparing what a launch left in one buffer on the two sides.

use serde::Serialize;

use super::report::as_text;
use crate::machine::memory::{Region, RegionId};
use crate::ptx::Type;
use crate::replay::Mismatch;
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
    pub buffer: String,
    #[serde(rename = "type")]
    pub ty: Type,
    pub differing: u64,
    pub elements: u64,
    /// The first few; never none.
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
        let (mut differing, mut first, mut largest_error) = (0, Vec::new(), None::<Deviation>);
        for (index, ours_here, theirs) in Difference::each(ours, theirs, ty) {
            let start = index as usize * ty.size();
            if !tolerance.accepts(ours_here, theirs) && counts(start..ours.len().min(start + ty.size())) {
                let error = Deviation::between(ours_here, theirs);
                largest_error = largest_error.into_iter().chain(error).reduce(Deviation::max);
                first.extend((first.len() < ELEMENTS_SHOWN).then_some(Element {
                    index,
                    ours: ours_here,
                    theirs,
                    error,
                }));
                differing += 1;
            }
        }
        let (buffer, elements) = (region.name.clone(), region.size.div_ceil(ty.size() as u64));
        (differing > 0).then_some(Self { region: region.id, buffer, ty, differing, elements, first, largest_error })
    }

    /// Where in the buffer the first byte that differs is.
    pub(super) fn offset(&self) -> u64 {
        let Element { index, ours, theirs, .. } = self.first[0];
        index * self.ty.size() as u64 + u64::from((ours.bits ^ theirs.bits).trailing_zeros() / 8)
    }

    pub(super) fn mismatch(&self) -> Mismatch {
        let Element { index, ours, theirs, .. } = self.first[0];
        let difference =
            Difference { first: index, got: ours, expected: theirs, count: self.differing, elements: self.elements };
        Mismatch { region: self.region, name: self.buffer.clone(), difference, excuse: None }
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
