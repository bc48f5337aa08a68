//! Differences that may come from an instruction whose last bits are not known for the card.
//!
//! The launch is run again with the results of those instructions moved by as much as another card's may differ. That
//! shows how far each element can move. Nothing shows that the other side's value is right, so an element that is near
//! enough is undecided, and never accepted.

mod perturbation;
mod uncertainty;

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use self::perturbation::Perturbation;
use self::uncertainty::Uncertainty;
use crate::card::Basis;
use crate::compare::elements::{Element, ElementSet, Outputs, RunResult};
use crate::compare::operands::{self, numbers_in, part};
use crate::compare::rerun::{OnWrites, Rerun, writes};
use crate::ir::{Operation, Pc};
use crate::machine::memory::Access;
use crate::machine::{Machine, PcSet, Step};
use crate::ptx::{Kind, Type};
use crate::replay::Error;
use crate::trace::{Deviation, Scalar};

/// The two runs of a pair move every result in opposite directions. The first pair moves all away from zero and toward
/// it, and the others choose at random.
const PAIRS_OF_RUNS: u64 = 6;
/// Random errors partly cancel, so an element may be this many times as far from ours as any run took it.
const MARGIN: f64 = 8.0;
/// A relative error that no later rounding hides. It shows which elements depend on the instructions at all.
const GROSS_ERROR: f64 = 1.0 / 16.0;

/// The instructions of a launch whose last bits are not known.
pub struct UncertainInstructions {
    uncertainties: FxHashMap<Pc, Uncertainty>,
    marks: PcSet,
}

/// What those instructions may have done to a result.
pub struct LastBits {
    /// The elements that are computed from them.
    pub dependent: ElementSet,
    /// Those of them whose difference is no more than their errors can make.
    pub near: ElementSet,
}

impl UncertainInstructions {
    /// `None` if the launch has none.
    pub fn find(rerun: &Rerun) -> Option<Self> {
        let program = rerun.program();
        let card = &rerun.launch.card;
        let uncertainty = |pc| Some((pc, Uncertainty::about(&program.ir.instruction(pc).operation, card)?));
        let uncertainties: FxHashMap<_, _> = program.ir.all_code().filter_map(uncertainty).collect();
        let marks = PcSet::new(&program, |pc| uncertainties.contains_key(&pc));
        (!uncertainties.is_empty()).then_some(Self { uncertainties, marks })
    }

    /// The results of those runs of a pair that finish.
    fn run_pair<'a>(
        &self,
        rerun: &mut Rerun,
        outputs: &Outputs<'a>,
        pair: u64,
        least_relative_error: f64,
    ) -> Result<Vec<RunResult<'a>>, Error> {
        let mut results = Vec::new();
        for is_opposite in [false, true] {
            let rng = (pair > 0).then(|| fastrand::Rng::with_seed(pair));
            let mut perturbation = Perturbation::new(self, least_relative_error, rng, is_opposite);
            results.extend(rerun.result(Machine::new(rerun.launch.clone()), &mut perturbation, outputs)?);
        }
        Ok(results)
    }

    /// Weighs the `asked` elements of `theirs`.
    pub fn weigh(
        &self,
        rerun: &mut Rerun,
        outputs: &Outputs,
        theirs: &RunResult,
        asked: &ElementSet,
    ) -> Result<LastBits, Error> {
        let mut found = LastBits { dependent: outputs.empty_set(), near: outputs.empty_set() };
        for result in self.run_pair(rerun, outputs, 1, GROSS_ERROR)? {
            found.dependent.union_with(&result.changed);
        }
        let mut results = Vec::new();
        for pair in 0..PAIRS_OF_RUNS {
            for result in self.run_pair(rerun, outputs, pair, 0.0)? {
                found.dependent.union_with(&result.changed);
                results.push(result);
            }
            let candidates = asked.intersection(&found.dependent);
            found.near.extend(candidates.filter(|&element| is_near(outputs, theirs, &results, element)));
            if asked.is_subset(&found.near) {
                break;
            }
        }
        Ok(found)
    }

    /// Whether their errors can change what the launch prints.
    pub fn can_change_text(&self, rerun: &mut Rerun, outputs: &Outputs, usual_text: &str) -> Result<bool, Error> {
        for pair in 0..PAIRS_OF_RUNS {
            if self.run_pair(rerun, outputs, pair, 0.0)?.iter().any(|result| result.printed != usual_text) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The elements that hold tensor maps which the launch has written, if the card's layout of those is not known.
pub fn unknown_map_bytes(rerun: &mut Rerun, outputs: &Outputs) -> Result<ElementSet, Error> {
    let mut elements = outputs.empty_set();
    let program = rerun.program();
    let writes_map = |operation: &Operation| matches!(operation, Operation::TensorMap(_));
    let is_known = rerun.launch.card.provenance.tensor_maps == Some(Basis::Measured);
    if !is_known && program.ir.instructions.iter().any(|instruction| writes_map(&instruction.operation)) {
        rerun.observe(&mut OnWrites::new(&program, |step: &Step, accesses: &[Access]| {
            for (access, lane) in writes(accesses).filter(|_| writes_map(&operands::instruction(step).operation)) {
                elements.extend(outputs.elements_at(access.addresses[lane], access.size as usize));
            }
            ControlFlow::Continue(())
        }))?;
    }
    Ok(elements)
}

/// Whether an element of `theirs` is about as near to the usual one as those of the perturbed runs.
fn is_near(outputs: &Outputs, theirs: &RunResult, runs: &[RunResult], element: Element) -> bool {
    let declared = outputs.list[outputs.index_of(element)].ty;
    // Nothing says what an untyped buffer holds, so any of the usual things will do.
    let readings: &[Type] = match (declared.kind(), declared.bits()) {
        (Kind::Bits, 8) => &[Type::S8, Type::U8],
        (Kind::Bits, 16) => &[Type::F16, Type::Bf16],
        (Kind::Bits, 32) => &[Type::F32, Type::F16x2, Type::Bf16x2],
        (Kind::Bits, _) => &[Type::F64],
        _ => &[declared],
    };
    readings.iter().any(|&reading| {
        let (ty, count) = numbers_in(reading);
        (0..count).all(|index| {
            let read = |bits| Scalar::new(ty, part(ty, bits, index));
            let perturbed = runs.iter().map(|run| read(outputs.bits(run, element)));
            is_number_near(read(outputs.usual_bits(element)), read(outputs.bits(theirs, element)), perturbed)
        })
    })
}

fn is_number_near(ours: Scalar, theirs: Scalar, mut perturbed: impl Iterator<Item = Scalar>) -> bool {
    let value = |number: Scalar| number.float().or(number.integer().map(|integer| integer as f64)).unwrap_or(f64::NAN);
    let distance = |number| (value(number) - value(ours)).abs();
    // A later rounding may have hidden every small error from the runs, though not the card's.
    let hidden_ulps = if ours.ty.bits() >= 32 { 4 } else { 1 };
    let is_neighbour = Deviation::between(ours, theirs).is_some_and(|deviation| deviation.ulps <= hidden_ulps);
    ours == theirs
        || is_neighbour
        || perturbed
            .any(|number| number == theirs || number.is_finite() && distance(theirs) <= MARGIN * distance(number))
}
