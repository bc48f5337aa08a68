//! Wrong masks in `shfl.sync`, `vote.sync`, `bar.warp.sync` and their kin.
//!
//! A lane must be in its own mask, and every lane that the mask names must come with the same mask, or else have
//! exited. One that goes round the instruction and does more before it exits is an error, unless all that it does is
//! store a constant: compilers make that of an early `return`, so it is a note. A shuffle from a lane that takes no
//! part gives an undefined value, which is reported if it is used.
//!
//! A mask that is too narrow but consistent, such as one from `activemask`, is legal and is not reported.

use std::rc::Rc;

use crate::checks::calling_context::CallingContext;
use crate::checks::code::{Category, Code, is_shuffle};
use crate::checks::observer::{
    Area, BatchReads, Checker, ClusterStart, MemoryAccess, Observation, Subscription, reset_slots,
};
use crate::checks::report::{Draft, DraftSide, FindingKey, Kind};
use crate::checks::taint::{Origin, Taint, Tracker, Use};
use crate::ir::{Instruction, Operand, Operation, Pc};
use crate::machine::{Lanes, Mask, Position, Width, each_lane, first_lane, lanes_of, lanes_where};

/// What the lanes of a warp gave when each last came to an instruction with a mask.
#[derive(Default)]
struct Arrivals {
    masks: Lanes<Mask>,
    /// The lanes that shuffles read.
    sources: Lanes<u8>,
    contexts: Lanes<CallingContext>,
    /// How many instructions the warp had executed.
    counts: Lanes<u64>,
}

pub struct Masks {
    tracker: Tracker,
    has_shuffles: bool,
    warps: Vec<Arrivals>,
    /// Whether the step is the whole warp with the full mask, which cannot be wrong.
    is_whole_warp: bool,
}

/// Whether a store may also be storing a default. A compiler joins the store of `if (...) { *out = constant; return; }`
/// with a later one to the same place, so that one register holds either the constant or the result.
fn may_store_default(code: &Code, pc: Pc) -> bool {
    let store = code.at(pc);
    let Some(value) = store.source(0).and_then(Operand::register) else { return false };
    let sets_constant =
        |&pc: &Pc| code.at(pc).operation == Operation::Move && code.at(pc).sources[0].constant().is_some();
    let writers = code.ir.def_use.writers(value);
    Category::of(store) == Category::Store && writers.len() > 1 && writers.iter().any(sets_constant)
}

#[inline]
fn masks_of(at: &Observation, operand: &Operand) -> Lanes<Mask> {
    match (operand.constant(), operand.register().map(|id| at.code.program.slot(id))) {
        (Some(mask), _) => [mask as Mask; _],
        (_, Some(slot)) if slot.width == Width::Word => *at.step.warp.registers.read::<u32>(slot.typed()),
        _ => each_lane(|lane| at.step.value(operand, lane) as Mask),
    }
}

impl Masks {
    pub fn new(code: &Code) -> Self {
        Self {
            tracker: Tracker::new(code),
            has_shuffles: code.any(is_shuffle),
            warps: Vec::new(),
            is_whole_warp: false,
        }
    }

    fn arrive(&mut self, at: &mut Observation, masks: &Lanes<Mask>) {
        let step = at.step;
        self.is_whole_warp = masks.iter().fold(step.active, |all, mask| all & mask) == Mask::MAX;
        if self.is_whole_warp {
            return;
        }
        let arrivals = &mut self.warps[at.slot.warp];
        for lane in lanes_of(step.active) {
            let source = if is_shuffle(at.instruction) { step.warp.shuffled_lane(step.pc, lane) } else { lane };
            arrivals.masks[lane] = masks[lane];
            arrivals.sources[lane] = source as u8;
            arrivals.contexts[lane] = step.context;
            arrivals.counts[lane] = step.count;
        }
        if let Some(lane) = lanes_of(step.active).find(|&lane| masks[lane] & 1 << lane == 0) {
            at.report(FindingKey::error(Kind::WarpMask, step.context), |step| {
                step.draft(lane, format!("lane {lane} is not in its own mask, {:#010x}", masks[lane]), "takes part")
            });
        }
    }

    /// Reports a lane that the mask of `lane` names, and that did not come with the same one.
    fn check_members(&self, at: &mut Observation, lane: usize, agreeing: Mask) {
        let (step, arrivals) = (at.step, &self.warps[at.slot.warp]);
        let mask = arrivals.masks[lane];
        let absent = mask & at.launch().threads_of(step.warp.id.warp) & !step.partners;
        let is_past = |earlier, later| at.code.is_past(earlier, later);
        let (other, context, is_note) = if let Some(other) = lanes_of(mask & step.partners & !agreeing).next() {
            (other, arrivals.contexts[other], false)
        } else if let Some((other, work)) = at.lane_that_bypassed(at.slot.warp, absent, step.context, is_past) {
            (other, work, may_store_default(at.code, at.contexts().pc(work)))
        } else {
            return;
        };
        at.report(FindingKey { is_note, ..FindingKey::error(Kind::WarpMask, step.context) }, |step| {
            let summary = format!("the mask {mask:#010x} names lane {other}, which does not come with that mask");
            let action = match absent & 1 << other {
                0 => format!("gives the mask {:#010x}", arrivals.masks[other]),
                _ => "went round it to here".into(),
            };
            let position = Position { count: arrivals.counts[lane], ..step.position() };
            Draft::new(step.context, position, lane, summary, format!("gives the mask {mask:#010x}"))
                .and(DraftSide::new(context, step.warp.id, other, action))
        });
    }

    /// Taints the results of the lanes that a shuffle gave the value of a lane that took no part.
    fn taint_undefined_results(&mut self, at: &mut Observation) {
        let (step, arrivals) = (at.step, &self.warps[at.slot.warp]);
        let has_no_source = |lane: usize| arrivals.masks[lane] & step.partners & 1 << arrivals.sources[lane] == 0;
        let undefined = lanes_where(has_no_source) & step.active;
        let Some(result) = at.instruction.results[0].register().filter(|_| undefined != 0) else { return };
        let position = Position { count: arrivals.counts[first_lane(undefined)], ..step.position() };
        let origin = Rc::new(Origin { context: step.context, position, details: arrivals.sources.map(u64::from) });
        for lane in lanes_of(undefined) {
            self.tracker.taint(at, result, lane, Taint::new(&origin, lane, u32::MAX.into()));
        }
    }
}

fn report(at: &mut Observation, taint: &Taint, lane: usize, how: Use) {
    if how == Use::Opaque {
        return at.report_gap("a value that a shuffle left undefined could not be followed");
    }
    at.report(FindingKey::error(Kind::WarpMask, taint.origin.context), |step| {
        let summary =
            format!("a shuffle reads lane {}, which takes no part in it, and the value is used", taint.detail());
        taint.draft(step, summary, "gets an undefined value", lane, how)
    });
}

impl Checker for Masks {
    fn subscribe(&self, _: Pc, instruction: &Instruction) -> Subscription {
        let has_mask = instruction.members().is_some();
        let accesses = self.has_shuffles && Category::of(instruction).accesses_memory();
        Subscription { before: has_mask, accesses, after: has_mask }
    }

    fn start(&mut self, start: &ClusterStart) {
        self.tracker.start(start);
        // A lane's arrival is always written before it is read.
        reset_slots(&mut self.warps, &start.warps, |_| {});
    }

    fn before(&mut self, at: &mut Observation) {
        if let Some(operand) = at.instruction.members().filter(|_| at.step.active != 0) {
            self.arrive(at, &masks_of(at, operand));
        }
        self.tracker.before(at, &report);
    }

    fn can_skip(&mut self, at: &Observation, _: &BatchReads) -> bool {
        self.tracker.is_idle(at)
    }

    fn access(&mut self, at: &mut Observation, access: &MemoryAccess) {
        if self.tracker.is_idle(at) {
            return;
        }
        for (lane, taint) in self.tracker.access(at, access, &report) {
            if let Area::Global(_) = access.area {
                report(at, &taint, lane, Use::Store);
            }
        }
    }

    fn after(&mut self, at: &mut Observation) {
        if at.instruction.members().is_none() || std::mem::take(&mut self.is_whole_warp) {
            return;
        }
        let mut left = at.step.active;
        while left != 0 {
            let (lane, masks) = (first_lane(left), &self.warps[at.slot.warp].masks);
            let agreeing = lanes_where(|other| masks[other] == masks[lane]);
            self.check_members(at, lane, agreeing);
            left &= !agreeing;
        }
        if is_shuffle(at.instruction) {
            self.taint_undefined_results(at);
        }
    }
}
