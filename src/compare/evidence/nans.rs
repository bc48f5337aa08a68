//! NaNs whose other bits differ. The driver's compiler may swap operands or drop an instruction, which changes them.

use std::ops::ControlFlow;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::Model;
use crate::compare::Reason;
use crate::compare::elements::{Output, Outputs, Ruling, RunResult};
use crate::compare::operands::{self, numbers_in, part};
use crate::compare::rerun::{Rerun, Steering};
use crate::ir::{DataFlow, Instruction, Operand, Pc};
use crate::machine::memory::Access;
use crate::machine::{Observer, PcSet, Step, WarpId, lanes_of};
use crate::ptx::{Kind, Type};
use crate::replay::Error;
use crate::trace::Scalar;

/// The NaNs that the launch's arithmetic gave. One that is only copied must keep its bits.
pub struct Nans {
    arithmetic: PcSet,
    made: FxHashSet<(Type, u64)>,
}

fn is_nan(ty: Type, bits: u64) -> bool {
    Scalar::new(ty, bits).float().is_some_and(f64::is_nan)
}

fn computed_floats(instruction: &Instruction) -> impl Iterator<Item = &Operand> {
    let is_computed = matches!(instruction.effects.data_flow, DataFlow::Computed | DataFlow::OtherLanes);
    instruction.results.iter().filter(move |result| is_computed && result.ty.kind() == Kind::Float)
}

/// Our numbers in which an element differs, if each is a NaN on both sides.
fn differing_nans(output: &Output, theirs: &[u8], element: usize) -> Option<SmallVec<[(Type, u64); 2]>> {
    let (ty, count) = numbers_in(output.ty);
    let [ours, theirs] = [output.usual, theirs].map(|contents| output.value(contents, element).bits);
    let pairs = (0..count).map(|index| [ours, theirs].map(|bits| part(ty, bits, index)));
    let differing = pairs.filter(|[ours, theirs]| ours != theirs);
    differing.map(|[ours, theirs]| (is_nan(ty, ours) && is_nan(ty, theirs)).then_some((ty, ours))).collect()
}

impl Nans {
    /// `None` if `other` has no NaN in the place of one of ours.
    pub fn find(rerun: &mut Rerun, outputs: &Outputs, other: &RunResult) -> Result<Option<Self>, Error> {
        let has_nans = |(output, theirs): (&Output, &[u8])| {
            output.ty.kind() == Kind::Float
                && output.members(&other.changed).any(|element| differing_nans(output, theirs, element).is_some())
        };
        if !outputs.list.iter().zip(other.contents.iter().map(|contents| &**contents)).any(has_nans) {
            return Ok(None);
        }
        let program = rerun.program();
        let arithmetic = PcSet::new(&program, |pc| computed_floats(program.ir.instruction(pc)).next().is_some());
        let mut nans = Self { arithmetic, made: FxHashSet::default() };
        Ok(rerun.observe(&mut nans)?.then_some(nans))
    }
}

impl Observer for Nans {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.arithmetic.next(pc)
    }

    fn wants_accesses(&self, _: Pc) -> bool {
        false
    }

    fn after(&mut self, step: &Step, _: &[Access]) -> ControlFlow<()> {
        for result in computed_floats(operands::instruction(step)) {
            let (ty, count) = numbers_in(result.ty);
            for lane in lanes_of(step.active) {
                let numbers = (0..count).map(|index| part(ty, step.value(result, lane), index));
                self.made.extend(numbers.filter(|&bits| is_nan(ty, bits)).map(|bits| (ty, bits)));
            }
        }
        ControlFlow::Continue(())
    }
}

impl Steering for Nans {}

impl Model for Nans {
    fn rule(&self, outputs: &Outputs, other: &RunResult) -> Ruling {
        let mut ruling = Ruling::default();
        for (output, theirs) in outputs.list.iter().zip(&other.contents) {
            for element in output.members(&other.changed) {
                let nans = differing_nans(output, theirs, element);
                if nans.is_some_and(|nans| nans.iter().all(|nan| self.made.contains(nan))) {
                    ruling.add(Reason::NanBits, element);
                }
            }
        }
        ruling
    }
}
