//! Comparing memory with the recorded result, and with what the user expects.
//!
//! At the end of each launch only bits are compared, which is cheap. Whether a difference from the recording is a mismatch
//! takes further runs to judge, and is left to `mismatch`.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::error::Error;
use super::timeline::Timeline;
use crate::compare::{changed_regions, shape_of};
use crate::machine::Memory;
use crate::machine::memory::RegionId;
use crate::replay::walk::Walker;
use crate::trace::{Difference, Expectation, Scalar, Trace, TraceError};

/// A buffer that is not as a file of `--expect` has it.
#[derive(Clone, Debug)]
pub struct Unexpected {
    /// The last launch with PTX before the comparison.
    pub launch: usize,
    pub buffer: String,
    pub difference: Difference,
    /// The address of the first wrong element.
    pub address: u64,
    /// What changed that element after `launch` had ended, if anything did.
    pub later_writer: Option<LaterWriter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaterWriter {
    Host { before_launch: usize },
    LaunchWithoutPtx(usize),
}

/// The bits and the text in which a launch's result is not the recorded one. They have not been judged.
#[derive(Clone, Debug)]
pub struct Divergence {
    pub launch: usize,
    /// Each with the buffer's name.
    pub buffers: Vec<(String, Difference)>,
    pub text_differs: bool,
}

pub struct Results {
    pub expectations: Vec<Expectation>,
    /// The launch that was followed last, and the recording at its end, unless a result up to there is missing.
    recorded: Option<(usize, Option<Walker>)>,
    /// In the order of their launches.
    unexpected: Vec<Unexpected>,
    /// The launches that have diverged from the recording.
    diverged: BTreeSet<usize>,
}

/// The recording at the end of a launch, reached from the end of an earlier one or else from the start, with none run.
fn recording_after(trace: &Arc<Trace>, earlier: Option<Walker>, number: usize) -> Result<Option<Walker>, TraceError> {
    let mut is_at_end = earlier.is_some();
    let mut walker = earlier.map_or_else(|| Walker::new(trace), Ok)?;
    while !is_at_end || walker.number() < number {
        if is_at_end {
            walker.advance()?;
        }
        if !walker.take_recorded_result()? {
            return Ok(None);
        }
        is_at_end = true;
    }
    walker.load_module()?;
    Ok(Some(walker))
}

impl Results {
    pub fn new(expectations: Vec<Expectation>) -> Self {
        Self { expectations, recorded: None, unexpected: Vec::new(), diverged: BTreeSet::new() }
    }

    /// Makes the recorded result of the timeline's launch ready. No data is read until it is looked at.
    pub fn follow(&mut self, timeline: &Timeline) {
        let number = timeline.number();
        let walker = match self.recorded.take().filter(|&(last, _)| last <= number) {
            Some((_, None)) => None,
            earlier => recording_after(timeline.trace(), earlier.and_then(|(_, walker)| walker), number).ok().flatten(),
        };
        self.recorded = Some((number, walker));
    }

    fn recorded(&self) -> Option<&Memory> {
        let walker = self.recorded.as_ref()?.1.as_ref()?;
        walker.launch().after.as_ref().map(|_| &walker.memory)
    }

    pub fn first_unexpected(&self) -> Option<&Unexpected> {
        self.unexpected.first()
    }

    pub fn first_diverged(&self) -> Option<usize> {
        self.diverged.first().copied()
    }

    /// Whether anything up to the end of this launch is known to be other than recorded or expected.
    pub fn has_changed_by(&self, launch: usize) -> bool {
        let first_unexpected = self.first_unexpected().map(|unexpected| unexpected.launch);
        first_unexpected.into_iter().chain(self.first_diverged()).any(|first| first <= launch)
    }

    pub fn forget_from(&mut self, launch: usize) {
        self.unexpected.retain(|unexpected| unexpected.launch < launch);
        self.diverged.split_off(&launch);
    }

    /// The expectations that are due after the timeline's launch, or after one of the launches without PTX that follow
    /// it; each with the launch after which it is.
    pub fn due<'a>(&'a self, timeline: &Timeline) -> Vec<(&'a Expectation, usize)> {
        let number = timeline.number();
        let launches = number..timeline.history.next_runnable(number).unwrap_or(usize::MAX);
        let all =
            self.expectations.iter().map(|expectation| (expectation, expectation.launch(timeline.trace(), usize::MAX)));
        all.filter(|(_, last)| launches.contains(last)).collect()
    }

    /// At the end of a launch, finds what is not as expected, and what is not as recorded.
    pub fn compare(&mut self, timeline: &mut Timeline) -> Result<(Vec<Unexpected>, Option<Divergence>), Error> {
        let number = timeline.number();
        self.follow(timeline);
        self.forget_from(number);
        let mut unexpected = Vec::new();
        for (expectation, last) in self.due(timeline) {
            unexpected.extend(check_expectation(timeline, expectation, last)?);
        }
        self.unexpected.extend(unexpected.iter().cloned());
        // After an edit, the recording says nothing about what is right.
        let divergence = match self.recorded().filter(|_| !timeline.is_edited()) {
            Some(recorded) => divergence(timeline, recorded)?,
            None => None,
        };
        self.diverged.extend(divergence.as_ref().map(|_| number));
        Ok((unexpected, divergence))
    }

    /// Whether [`Self::compare`] has found the bits and the text of the timeline's launch to be as recorded.
    pub fn is_as_recorded(&self, timeline: &Timeline) -> bool {
        self.recorded().is_some() && !timeline.is_edited() && !self.diverged.contains(&timeline.number())
    }

    pub fn expectation_of(&self, region: RegionId) -> Option<&Expectation> {
        self.expectations.iter().find(|expectation| RegionId::Buffer(expectation.buffer) == region)
    }

    /// What should be at a generic address, by the reference or else by this launch's recorded result, if not `value`.
    pub fn expected_instead(&self, memory: &Memory, address: u64, value: Scalar) -> Option<Scalar> {
        let region = memory.region_at(address)?;
        let offset = address - region.address;
        if let Some(expectation) = self.expectation_of(region.id) {
            return expectation.objection(region.bytes().ok()?, offset as usize / expectation.ty.size());
        }
        // No trace holds the device heap.
        let recorded = element_at(self.recorded().filter(|_| region.id != RegionId::Heap)?, address, value)?;
        (recorded != value).then_some(recorded)
    }
}

/// What global memory holds at an address, in the type of another value.
fn element_at(memory: &Memory, address: u64, like: Scalar) -> Option<Scalar> {
    let region = memory.region_at(address)?;
    let bytes = &mut [0; 8][..like.ty.size()];
    region.peek(address - region.address, bytes)?;
    Some(Scalar::from_bytes(like.ty, bytes))
}

fn divergence(timeline: &mut Timeline, recorded: &Memory) -> Result<Option<Divergence>, TraceError> {
    let launch = timeline.number();
    let mut walker = Walker::resume(&timeline.history.trace, launch, std::mem::take(&mut timeline.memory));
    let changed = changed_regions(&mut walker);
    timeline.memory = walker.memory;
    let mut buffers = Vec::new();
    for id in changed? {
        let region = timeline.memory.region(id);
        let [ours, theirs] = [region.bytes()?, recorded.region(id).bytes()?];
        if ours != theirs {
            let ty = Difference::element_type(region.ty, region.size);
            let elements = region.size.div_ceil(ty.size() as u64);
            let difference =
                Difference::of(Difference::each(ours, theirs, ty), elements, shape_of(timeline.trace(), id));
            buffers.extend(difference.map(|difference| (region.name.clone(), difference)));
        }
    }
    let text_differs =
        timeline.trace().launches[launch].stdout.as_ref().is_some_and(|text| *text != timeline.machine.output);
    Ok((text_differs || !buffers.is_empty()).then_some(Divergence { launch, buffers, text_differs }))
}

/// Compares a buffer as it will be after launch `last`. Any launches from the timeline's to that one have no PTX.
fn check_expectation(
    timeline: &mut Timeline,
    expectation: &Expectation,
    last: usize,
) -> Result<Option<Unexpected>, Error> {
    let launch = timeline.number();
    let id = RegionId::Buffer(expectation.buffer);
    let later = (last > launch).then(|| look_ahead(timeline, last, |_, _| {})).transpose()?;
    let region = later.as_ref().unwrap_or(&timeline.memory).region(id);
    let Some(difference) = expectation.difference(region.bytes()?) else { return Ok(None) };
    let buffer = region.name.clone();
    let address = region.address + difference.first * difference.got.ty.size() as u64;
    let mut later_writer = None;
    if later.is_some() {
        let element = |memory: &Memory| {
            memory.region_at(address).filter(|region| region.id == id)?;
            element_at(memory, address, difference.got)
        };
        let mut known = element(&timeline.memory);
        look_ahead(timeline, last, |writer, memory| {
            if std::mem::replace(&mut known, element(memory)) != known {
                later_writer = Some(writer);
            }
        })?;
    }
    Ok(Some(Unexpected { launch, buffer, difference, address, later_writer }))
}

/// A copy of memory, taken from the end of the timeline's launch to the end of a later one that has no PTX. `observe`
/// sees it after each thing that may have written it.
fn look_ahead(
    timeline: &mut Timeline,
    last: usize,
    mut observe: impl FnMut(LaterWriter, &Memory),
) -> Result<Memory, Error> {
    let number = timeline.number();
    let mut walker = Walker::resume(timeline.trace(), number, timeline.memory.fork()?);
    while walker.number() < last {
        walker.advance()?;
        observe(LaterWriter::Host { before_launch: walker.number() }, &walker.memory);
        timeline.history.finish_without_ptx(&mut walker, number)?;
        observe(LaterWriter::LaunchWithoutPtx(walker.number()), &walker.memory);
    }
    Ok(walker.memory)
}
