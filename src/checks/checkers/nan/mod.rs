//! The instruction that makes a NaN or an infinity.
//!
//! The [`rule`] says which instruction that is. Library functions make such values and drop them, so the value is
//! followed by a [`Tracker`] for as long as it is not finite. It is an error once it reaches global memory, an address
//! or a bulk copy, and else a note.
//!
//! It misses the infinities that a library builds with integer instructions.

mod producers;
mod rule;
mod screen;
mod values;
mod without_ptx;

use std::rc::Rc;

use producers::Method;
pub use rule::{NanInputs, NanRule, NonFinite, non_finite_lanes};
pub use screen::NanScreen;
pub use without_ptx::{MadeValue, check_without_ptx, made_without_ptx};

use crate::checks::calling_context::CallingContext;
use crate::checks::code::{Category, Code};
use crate::checks::observer::{Area, BatchReads, Checker, ClusterStart, MemoryAccess, Observation, Subscription};
use crate::checks::report::{Draft, FindingKey, Findings, Kind};
use crate::checks::taint::{Origin, Taint, Tracker, Use};
use crate::ir::{DataFlow, FloatOp, Instruction, Operation, Pc};
use crate::machine::{Launch, each_lane, first_lane, lanes_of};

pub struct Nans<'n> {
    screen: &'n NanScreen<'n>,
    tracker: Tracker,
    /// What the current instruction was given.
    inputs: NanInputs,
    /// A note for the first value that each instruction made, in case none of them is used.
    notes: Vec<(CallingContext, Draft)>,
}

fn summary(code: &Code, pc: Pc, made: NonFinite) -> String {
    if code.at(pc).effects.data_flow == DataFlow::Copied {
        return format!("a function gives {} for its input", made.name());
    }
    let opcode = code.ir.mnemonic(pc).split('.').next().unwrap_or_default();
    format!("`{opcode}` makes {made}")
}

fn report(at: &mut Observation, taint: &Taint, lane: usize, how: Use) {
    if how != Use::Branch {
        let (code, pc) = (at.code, at.contexts().pc(taint.origin.context));
        at.report(FindingKey::error(Kind::Nan, taint.origin.context), |step| {
            let made = NonFinite::from_detail(taint.detail());
            let fix = made.fix(&code.at(pc).operation);
            taint.draft(step, summary(code, pc, made), "makes it", lane, how).with_fix(fix)
        });
    }
}

impl<'n> Nans<'n> {
    /// `None` if no instruction is suspect.
    pub fn new(code: &Code, screen: &'n NanScreen<'n>) -> Option<Self> {
        let is_needed = code.ir.all_code().any(|pc| screen.is_suspect(pc));
        is_needed.then(|| Self { screen, tracker: Tracker::new(code), inputs: NanInputs::default(), notes: Vec::new() })
    }

    /// The taint for each lane in which the step has made something.
    fn taints(&mut self, at: &Observation, made: Option<NonFinite>) -> Vec<(usize, Taint)> {
        let (step, Some(made)) = (at.step, made) else { return Vec::new() };
        // Compilers set a default before they know whether it is needed, which is not worth a note.
        if self.screen.rule.may_make(step.pc) && self.notes.iter().all(|&(known, _)| known != step.context) {
            let summary = summary(at.code, step.pc, made);
            self.notes.push((step.context, step.draft(first_lane(made.lanes), summary, "makes it")));
        }
        let details = each_lane(|lane| made.detail(lane));
        let origin = Rc::new(Origin { context: step.context, position: step.position(), details });
        lanes_of(made.lanes).map(|lane| (lane, Taint::new(&origin, lane, u128::MAX))).collect()
    }
}

impl Checker for Nans<'_> {
    fn subscribe(&self, pc: Pc, instruction: &Instruction) -> Subscription {
        let is_suspect = self.screen.is_suspect(pc);
        Subscription { before: is_suspect, accesses: Category::of(instruction).accesses_memory(), after: is_suspect }
    }

    fn start(&mut self, start: &ClusterStart) {
        self.tracker.start(start);
    }

    fn before(&mut self, at: &mut Observation) {
        if self.screen.is_suspect(at.step.pc) {
            self.inputs = self.screen.rule.before(&at.step);
        }
        self.tracker.before(at, &report);
        // The answer to a question about a NaN is an ordinary one.
        if matches!(at.instruction.operation, Operation::Compare(_) | Operation::Float(FloatOp::Test(_), _)) {
            at.instruction.writes.iter().for_each(|&id| self.tracker.untaint(at, id, at.step.active));
        }
    }

    fn can_skip(&mut self, at: &Observation, _: &BatchReads) -> bool {
        self.tracker.is_idle(at)
    }

    fn access(&mut self, at: &mut Observation, access: &MemoryAccess) {
        let mut written = self.tracker.access(at, access, &report);
        if self.screen.is_suspect(at.step.pc) {
            let MemoryAccess { index, lanes, size, addresses, .. } = *access;
            let made = self.screen.rule.access(&at.step, &mut self.inputs, index, lanes, size, addresses);
            for (lane, taint) in self.taints(at, made) {
                self.tracker.store(at, access, lane, Some(&taint));
                written.push((lane, taint));
            }
        }
        if let Area::Global(_) = access.area {
            written.iter().for_each(|(lane, taint)| report(at, taint, *lane, Use::Store));
        }
    }

    fn after(&mut self, at: &mut Observation) {
        let (step, rule) = (at.step, &self.screen.rule);
        let Some(producer) = rule.producer(step.pc).filter(|it| !matches!(it.method, Method::AtomicSum)) else {
            return;
        };
        for (index, result) in at.instruction.results.iter().enumerate() {
            let Some(id) = result.register() else { continue };
            let not_finite = producer.floats.specials(&step.warp, &[*result]).not_finite;
            self.tracker.untaint(at, id, step.active & !not_finite);
            if not_finite != 0 && self.screen.is_suspect(step.pc) {
                let untainted = step.active & !self.tracker.tainted_lanes(at, id);
                for (lane, taint) in self.taints(at, rule.result(&step, &self.inputs, index, untainted)) {
                    self.tracker.taint(at, id, lane, taint);
                }
            }
        }
    }

    fn finish(&mut self, launch: &Launch, findings: &mut Findings) {
        // Where two values merge, only one origin is kept. So a value is known to be dropped only if none is used.
        let fate = match findings.has_error_of(Kind::Nan) {
            true => ", which may have merged with one that is reported as an error",
            false => ", which is then dropped",
        };
        for (context, mut draft) in self.notes.drain(..) {
            if !findings.has_on_same_line(launch, FindingKey::error(Kind::Nan, context)) {
                draft.summary += fate;
                findings.add(launch, FindingKey::note(Kind::Nan, context), draft.position, || draft);
            }
        }
    }
}
