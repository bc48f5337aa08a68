//! Gathering the evidence about each difference, cheapest kind first, and weighing it.

use std::borrow::Cow;
use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashSet;

use super::cause::{Reason, Verdict};
use super::comparison::{BufferDifference, Comparison, TextDifference, shape_of};
use super::elements::{ElementSet, Outputs, Ruling, RunResult};
use super::inquiry::{Inquiry, UsualRun};
use super::rerun::Rerun;
use super::types::stored_floats;
use crate::checks::RaceVerdict;
use crate::machine::Memory;
use crate::machine::memory::{Region, RegionId};
use crate::ptx::Type;
use crate::replay::walk::Walker;
use crate::replay::{Backend, Ending, Error, all_cores};
use crate::trace::{Difference, Scalar, Tolerance, TraceError};

/// What the two sides have in one buffer or variable.
pub struct Contents<'a> {
    region: &'a Region,
    /// The type to read it in.
    ty: Type,
    /// Empty if it is not known.
    shape: Vec<u64>,
    ours: &'a [u8],
    theirs: Cow<'a, [u8]>,
}

impl<'a> Contents<'a> {
    /// Our side is what `region` holds.
    pub fn new(region: &'a Region, theirs: Cow<'a, [u8]>) -> Result<Self, TraceError> {
        let ty = Difference::element_type(region.ty, region.size);
        Ok(Self { region, ty, shape: Vec::new(), ours: region.bytes()?, theirs })
    }

    /// The address of the first byte that differs.
    fn first_difference(&self) -> Option<u64> {
        let mut pairs = self.ours.iter().zip(&*self.theirs);
        let offset = (*self.ours != *self.theirs).then(|| pairs.position(|(ours, theirs)| ours != theirs))??;
        Some(self.region.address + offset as u64)
    }

    fn difference(
        &self,
        differing: impl Iterator<Item = (u64, Scalar, Scalar)>,
        reason: Reason,
    ) -> Option<BufferDifference> {
        let difference = Difference::of(differing, self.ours.len().div_ceil(self.ty.size()) as u64, &self.shape)?;
        Some(BufferDifference { region: self.region.id, name: self.region.name.clone(), difference, reason })
    }
}

/// Where our side's result comes from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// The interpreter, from the launch's start. It left this memory, after this many instructions.
    Interpreter { memory: &'a Memory, instructions: u64 },
    /// The interpreter, from memory that an earlier launch had left otherwise than the recording.
    Chained,
    /// A GPU or a recording. Then both sides are held against a run of the interpreter.
    Elsewhere,
}

/// Two results of one launch.
pub struct Case<'a> {
    /// All that either side has written, whether it differs or not.
    pub buffers: Vec<Contents<'a>>,
    pub our_text: &'a str,
    /// `None` if what the other side printed is not known.
    pub their_text: Option<&'a str>,
    pub origin: Origin<'a>,
    pub tolerance: Tolerance,
    pub fuse: bool,
    /// The addresses of ours that earlier launches have left in memory.
    pub carried_addresses: &'a FxHashSet<u64>,
}

impl Case<'_> {
    /// Whether the two sides have the same bits and the same text.
    pub fn is_identical(&self) -> bool {
        self.differing_text().is_none() && self.buffers.iter().all(|buffer| *buffer.ours == *buffer.theirs)
    }

    /// Reads each buffer that has no type as the floats that the kernel stores where it differs, if it does.
    fn infer_types(&mut self, rerun: &mut Rerun) -> Result<(), Error> {
        let untyped = self.buffers.iter_mut().filter(|buffer| buffer.region.ty.is_none());
        let (addresses, buffers): (Vec<u64>, Vec<_>) =
            untyped.filter_map(|buffer| Some((buffer.first_difference()?, buffer))).unzip();
        for (buffer, stored) in buffers.into_iter().zip(stored_floats(rerun, &addresses)?) {
            buffer.ty = Difference::element_type(stored, buffer.region.size);
        }
        Ok(())
    }

    fn differing_text(&self) -> Option<&str> {
        self.their_text.filter(|&theirs| theirs != self.our_text)
    }

    fn buffer(&self, region: RegionId) -> &Contents<'_> {
        self.buffers.iter().find(|buffer| buffer.region.id == region).expect("the outputs are the case's buffers")
    }

    /// Every difference, under one reason.
    fn all_under(&self, reason: Reason) -> Comparison {
        let difference = |buffer: &Contents| {
            let differing = Difference::each(buffer.ours, &buffer.theirs, buffer.ty);
            buffer.difference(differing.filter(|&(_, ours, theirs)| !self.tolerance.accepts(ours, theirs)), reason)
        };
        Comparison {
            buffers: self
                .buffers
                .iter()
                .filter(|buffer| *buffer.ours != *buffer.theirs)
                .filter_map(difference)
                .collect(),
            text: self.differing_text().map(|theirs| TextDifference::new(self.our_text, theirs, reason)),
            race: None,
        }
    }
}

/// Finds out why two results differ. `start` stands at the start of their launch, and is left there.
///
/// A launch without PTX cannot be run, so nothing excuses a difference in one.
pub fn judge(mut case: Case, start: &mut Walker, interrupt: &AtomicBool) -> Result<Comparison, Error> {
    if case.is_identical() {
        return Ok(Comparison::default());
    }
    for buffer in &mut case.buffers {
        buffer.shape = shape_of(start.trace(), buffer.region.id).to_vec();
    }
    if start.launch().no_ptx.is_some() {
        return Ok(case.all_under(Reason::NoEvidence));
    }
    match investigate(&mut case, start, interrupt) {
        Err(Error::Interrupted(_)) => Ok(case.all_under(Reason::Interrupted)),
        other => other,
    }
}

fn investigate(case: &mut Case, start: &mut Walker, interrupt: &AtomicBool) -> Result<Comparison, Error> {
    if let Origin::Interpreter { memory, instructions } = case.origin {
        return weigh(case, UsualRun { memory, text: case.our_text, instructions }, start, interrupt);
    }
    let mut walker = start.fork()?;
    let ran = Backend::interpreter(case.fuse, all_cores()).run_at(&mut walker, interrupt)?;
    match ran.ending {
        Ending::Finished => {
            let instructions = ran.instructions.unwrap_or_default();
            weigh(case, UsualRun { memory: &walker.memory, text: &ran.output, instructions }, start, interrupt)
        }
        Ending::Interrupted(place) => Err(Error::Interrupted(place)),
        // No difference is excused in a kernel that goes wrong.
        Ending::Failed(failure) if failure.is_kernel_bug => Ok(case.all_under(Reason::NoEvidence)),
        Ending::Failed(_) => Ok(case.all_under(Reason::CannotRerun)),
    }
}

fn weigh(case: &mut Case, usual: UsualRun, start: &mut Walker, interrupt: &AtomicBool) -> Result<Comparison, Error> {
    let mut rerun = Rerun::new(start, case.fuse, usual.instructions, interrupt)?;
    case.infer_types(&mut rerun)?;
    let case = &*case;
    // A rerun has only the parent grid, so its results and its races say nothing of what the whole launch may leave.
    if rerun.lacks_children() {
        return Ok(case.all_under(Reason::HasChildren));
    }
    let outputs = Outputs::new(usual.memory, case.buffers.iter().map(|buffer| (buffer.region.id, buffer.ty)))?;
    let buffers: Vec<&Contents> = outputs.list.iter().map(|output| case.buffer(output.region)).collect();
    let ours = outputs.result(buffers.iter().map(|buffer| buffer.ours.into()).collect(), case.our_text.into());
    let their_text = case.their_text.unwrap_or(case.our_text).into();
    let theirs = outputs.result(buffers.iter().map(|buffer| Cow::from(&*buffer.theirs)).collect(), their_text);
    let differing = differing_elements(&outputs, [&ours, &theirs], case.tolerance);

    let mut ruling = Ruling::default();
    let mut text_reasons = Vec::new();
    for (side, is_inherited) in [(&theirs, false), (&ours, matches!(case.origin, Origin::Chained))] {
        let asks_about_text = case.differing_text().is_some() && side.printed != usual.text;
        let mut asked = differing.clone();
        asked.intersect_with(&side.changed);
        if is_inherited {
            ruling.add_all(Reason::Inherited, &asked);
            text_reasons.extend(asks_about_text.then_some(Reason::Inherited));
            continue;
        }
        let mut inquiry = Inquiry::new(&mut rerun, &outputs, usual, side, case.carried_addresses);
        ruling.merge(inquiry.rule_on_elements(asked)?);
        if asks_about_text {
            text_reasons.push(inquiry.rule_on_text()?);
        }
    }

    let text_reason = text_reasons.into_iter().min();
    let mut comparison = Comparison {
        buffers: group(&outputs, &buffers, &ruling),
        text: text_reason.map(|reason| TextDifference::new(case.our_text, &theirs.printed, reason)),
        race: None,
    };
    if let Verdict::Explained | Verdict::Undecided = comparison.verdict() {
        match rerun.find_race()? {
            RaceVerdict::RaceFree => {}
            RaceVerdict::Racy(finding) => {
                comparison = Comparison { race: Some(finding), ..case.all_under(Reason::Race) };
            }
            RaceVerdict::Unchecked(_) => comparison = case.all_under(Reason::RaceUnchecked),
        }
    }
    Ok(comparison)
}

/// The elements in which two results are further apart than the tolerance.
fn differing_elements(outputs: &Outputs, [ours, theirs]: [&RunResult; 2], tolerance: Tolerance) -> ElementSet {
    let mut differing = outputs.differing(|index| [&ours.contents[index], &theirs.contents[index]]);
    if tolerance != Tolerance::default() {
        for element in differing.clone().ones() {
            let index = outputs.index_of(element);
            let [a, b] = [ours, theirs].map(|side| outputs.list[index].value(&side.contents[index], element));
            differing.set(element, !tolerance.accepts(a, b));
        }
    }
    differing
}

/// One difference for each buffer and reason. An element with several reasons counts under the gravest.
fn group(outputs: &Outputs, buffers: &[&Contents], ruling: &Ruling) -> Vec<BufferDifference> {
    let mut differences = Vec::new();
    let mut counted = outputs.empty_set();
    for (reason, elements) in ruling.iter() {
        let mut fresh = elements.clone();
        fresh.difference_with(&counted);
        counted.union_with(elements);
        for (output, buffer) in outputs.list.iter().zip(buffers) {
            let values = output.members(&fresh).map(|element| {
                let index = (element - output.elements.start) as u64;
                (index, output.value(buffer.ours, element), output.value(&buffer.theirs, element))
            });
            differences.extend(buffer.difference(values, reason));
        }
    }
    differences.sort_by_key(|difference| difference.region);
    differences
}
