//! Matrices that `wmma` loads or stores, whose rows do not start at multiples of 16 bytes.
//!
//! CUDA requires that alignment. The machine moves a fragment a word at a time, as a GPU does in global memory, and so
//! does not fault. But from shared memory a GPU moves whole rows: an H200 faults on rows that are 36 or 40 bytes apart.

use crate::checks::observer::{Checker, Observation, Subscription, describe_address};
use crate::checks::report::{FindingKey, Fix, Kind};
use crate::ir::{Instruction, MatrixOp, Operation, Pc};
use crate::machine::first_lane;

const ROW_ALIGNMENT: u64 = 16;

pub struct FragmentRows;

/// `None` for any other instruction, and for elements so narrow that a packed row can be shorter than the alignment.
fn element_size(instruction: &Instruction) -> Option<u64> {
    match instruction.operation {
        Operation::Matrix(MatrixOp::LoadFragment { fragment, .. } | MatrixOp::StoreFragment { fragment, .. }) => {
            Some(fragment.element.bits() as u64 / 8).filter(|&size| size > 1)
        }
        _ => None,
    }
}

impl Checker for FragmentRows {
    fn subscribe(&self, _: Pc, instruction: &Instruction) -> Subscription {
        Subscription { before: element_size(instruction).is_some(), ..Subscription::default() }
    }

    fn before(&mut self, at: &mut Observation) {
        let Some(size) = element_size(at.instruction).filter(|_| at.step.active != 0) else { return };
        let lane = first_lane(at.step.active);
        let Some(start) = at.step.address(lane) else { return };
        let stride = at.step.value(at.instruction.source(0), lane) * size;
        if !start.is_multiple_of(ROW_ALIGNMENT) || !stride.is_multiple_of(ROW_ALIGNMENT) {
            at.report(FindingKey::error(Kind::Misaligned, at.step.context), |step| {
                let start = describe_address(&step.warp, start);
                let summary = format!("`wmma` on a matrix at {start}, whose rows are {stride} bytes apart");
                step.draft(lane, summary, "uses it").with_fix(Fix::AlignRows)
            });
        }
    }
}
