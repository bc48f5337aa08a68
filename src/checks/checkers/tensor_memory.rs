//! Tensor memory that is never deallocated, and loads and stores that name another warp's lanes.
//!
//! The machine itself stops at an access to columns that are not allocated. Races are the race checker's.

use crate::checks::calling_context::CallingContext;
use crate::checks::code::Code;
use crate::checks::observer::{Checker, ClusterStart, Observation, Subscription, reset_slots};
use crate::checks::report::{DraftSide, FindingKey, Fix, Kind};
use crate::ir::{Instruction, Operation, Pc, TensorMemoryOp};
use crate::machine::{Event, WarpId, first_lane};
use crate::numeric::tensor::tcgen05::{Cell, LANES, QUARTER};

#[derive(Default)]
pub struct TensorMemoryRules {
    /// For each block, its last allocation.
    allocations: Vec<Option<(CallingContext, WarpId)>>,
}

impl TensorMemoryRules {
    /// `None` if the program has no `tcgen05`.
    pub fn new(code: &Code) -> Option<Self> {
        code.any(|it| matches!(it.operation, Operation::TensorMemory(_))).then(Self::default)
    }
}

/// A GPU gives a warp its own quarter whatever the address says, so libraries give the first quarter's to all warps.
fn check_quarter(at: &mut Observation) {
    let lane = Cell::at(0, at.step.value(at.instruction.source(0), 0) as u32).lane;
    let warp = at.step.warp.id.warp;
    let own = warp % 4 * QUARTER..(warp % 4 + 1) * QUARTER;
    if (QUARTER..LANES).contains(&lane) && !own.contains(&lane) {
        at.report(FindingKey::error(Kind::OutOfBounds, at.step.context), |step| {
            let summary = format!(
                "warp {warp} names lane {lane} of tensor memory, but can reach only {} to {}",
                own.start,
                own.end - 1
            );
            step.draft(0, summary, "gets its own lanes instead").with_fix(Fix::OwnLanes)
        });
    }
}

impl Checker for TensorMemoryRules {
    fn subscribe(&self, _: Pc, instruction: &Instruction) -> Subscription {
        use TensorMemoryOp::{Allocate, Load, Store};
        let before = matches!(instruction.operation, Operation::TensorMemory(Allocate { .. } | Load(..) | Store(_)));
        Subscription { before, ..Subscription::default() }
    }

    fn start(&mut self, start: &ClusterStart) {
        reset_slots(&mut self.allocations, &start.blocks, |allocation| *allocation = None);
    }

    fn before(&mut self, at: &mut Observation) {
        match at.instruction.operation {
            Operation::TensorMemory(TensorMemoryOp::Allocate { .. }) => {
                self.allocations[at.slot.block] = Some((at.step.context, at.step.warp.id));
            }
            _ => check_quarter(at),
        }
    }

    fn wants_events(&self) -> bool {
        true
    }

    fn event(&mut self, at: &mut Observation, event: Event) {
        if event != (Event::Exit { live: 0 }) || at.warps[at.block_warp_slots()].iter().any(|warp| warp.live != 0) {
            return;
        }
        let left = at.step.warp.shared.tensor_memory(at.slot.rank).map_or(0, |memory| memory.allocated_columns());
        let Some((context, warp)) = self.allocations[at.slot.block].filter(|_| left > 0) else { return };
        at.report(FindingKey::error(Kind::Illegal, context), |step| {
            let summary = format!("a block exits with {left} columns of tensor memory that it never deallocated");
            let allocation = DraftSide::new(context, warp, 0, "allocates tensor memory");
            step.draft(first_lane(step.lanes), summary, "is the last to exit").and(allocation).with_fix(Fix::Deallocate)
        });
    }
}
