//! Following the values of [`RacingReads`] until one is used.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::classes::{AccessClass, classify};
use super::racing_reads::RacingReads;
use crate::checks::code::{Category, Code, is_wgmma};
use crate::checks::observer::{Area, Checker, ClusterStart, MemoryAccess, Observation, Subscription, reset_slots};
use crate::checks::taint::{Detour, Origin, Taint, Tracker, Use};
use crate::ir::{AccessKind, Instruction, IntegerOp, Operation, Pc};
use crate::machine::{Mask, lanes_of};

/// Follows the values of racing reads, in a run that repeats the one which found them.
pub struct Follower<'f> {
    /// Those of the window that the run is in.
    reads: &'f RefCell<RacingReads>,
    is_used: &'f Cell<bool>,
    classes: Vec<AccessClass>,
    tracker: Tracker,
    /// By branch; `None` for one that decides more than the values of registers.
    detours: FxHashMap<Pc, Option<Rc<Detour>>>,
    /// For each warp, the detours that some of its lanes are on because of a tainted condition.
    pending: Vec<Vec<(Rc<Detour>, Mask)>>,
}

/// Whether the tracker loses none of the taint on an instruction's sources. Anything else counts as a use.
fn passes_taint_on(instruction: &Instruction) -> bool {
    match (Category::of(instruction), &instruction.operation) {
        (_, Operation::Call(_) | Operation::SystemCall(_) | Operation::Stack(_)) => false,
        (_, Operation::Integer(IntegerOp::WithCarry { .. }, _)) => false,
        (Category::Load | Category::Store, _) => !instruction.addresses.is_empty(),
        (Category::Other | Category::MatrixTransfer | Category::WarpCollective, _) => true,
        _ => is_wgmma(instruction),
    }
}

fn whole_taint(at: &Observation, lane: usize, bits: u128) -> Taint {
    let origin = Origin { context: at.step.context, position: at.step.position(), details: [0; _] };
    Taint::new(&Rc::new(origin), lane, bits)
}

impl<'f> Follower<'f> {
    pub fn new(code: &Code, reads: &'f RefCell<RacingReads>, is_used: &'f Cell<bool>) -> Self {
        let (classes, tracker) = (classify(code), Tracker::new(code));
        Self { reads, is_used, classes, tracker, detours: FxHashMap::default(), pending: Vec::new() }
    }

    fn sink(&self) -> impl Fn(&mut Observation, &Taint, usize, Use) + use<'f> {
        let is_used = self.is_used;
        move |_, _, _, _| is_used.set(true)
    }

    /// Returns whether the step is a tainted branch that only chooses how to compute some registers.
    fn starts_detour(&mut self, at: &Observation) -> bool {
        let (Operation::Branch(_), Some(guard)) = (&at.instruction.operation, at.instruction.guard_register()) else {
            return false;
        };
        let (pc, lanes) = (at.step.pc, self.tracker.tainted_lanes(at, guard) & at.step.lanes);
        if lanes == 0 {
            return false;
        }
        let Some(detour) = self.detours.entry(pc).or_insert_with(|| Detour::at(at.code, pc).map(Rc::new)) else {
            return false;
        };
        self.pending[at.slot.warp].push((detour.clone(), lanes));
        true
    }

    /// Taints all that either way could have set, in the lanes that come to the end of a detour.
    fn end_detours(&mut self, at: &mut Observation) {
        let step = at.step;
        for (detour, lanes) in self.pending[at.slot.warp].iter_mut().filter(|(detour, _)| detour.end == step.pc) {
            for lane in lanes_of(*lanes & step.lanes) {
                let taint = whole_taint(at, lane, u128::MAX);
                detour.written.iter().for_each(|&id| self.tracker.taint(at, id, lane, taint.clone()));
            }
            *lanes &= !step.lanes;
        }
        self.pending[at.slot.warp].retain(|&(_, lanes)| lanes != 0);
    }

    fn keep_following(&self, at: &mut Observation) {
        if !self.pending[at.slot.warp].is_empty() {
            at.follow(true);
        }
    }

    fn taint_racing_lanes(&mut self, at: &mut Observation, access: &MemoryAccess) {
        let racing_bytes = self.reads.borrow_mut().racing_bytes(at, access);
        let mut any_taint = None;
        let mut racing = Vec::new();
        for lane in lanes_of(access.lanes).filter(|&lane| racing_bytes[lane] != 0) {
            let bits = lanes_of(racing_bytes[lane].into()).fold(0, |bits, byte| bits | 0xff << (8 * byte));
            let taint = any_taint.get_or_insert_with(|| whole_taint(at, lane, bits));
            racing.extend(taint.with_bits(bits).map(|taint| (lane, taint)));
        }
        if !self.tracker.load(at, access, &racing) {
            self.is_used.set(true);
        }
    }
}

impl Checker for Follower<'_> {
    fn subscribe(&self, _: Pc, instruction: &Instruction) -> Subscription {
        Subscription { accesses: Category::of(instruction).accesses_memory(), ..Subscription::default() }
    }

    fn start(&mut self, start: &ClusterStart) {
        self.tracker.start(start);
        reset_slots(&mut self.pending, &start.warps, Vec::clear);
    }

    fn before(&mut self, at: &mut Observation) {
        self.end_detours(at);
        let mut sources = at.instruction.reads.iter();
        if !passes_taint_on(at.instruction)
            && sources.any(|&id| self.tracker.tainted_lanes(at, id) & at.step.active != 0)
        {
            self.is_used.set(true);
        }
        if !self.starts_detour(at) {
            self.tracker.before(at, &self.sink());
        }
        self.keep_following(at);
    }

    fn access(&mut self, at: &mut Observation, access: &MemoryAccess) {
        let stored = self.tracker.access(at, access, &self.sink());
        if matches!(access.area, Area::Global(_)) && !stored.is_empty() {
            self.is_used.set(true);
        }
        let is_guess = self.classes[at.step.pc as usize].seeds_swap;
        if access.kind == AccessKind::Read && access.area != Area::Local && !is_guess {
            self.taint_racing_lanes(at, access);
        }
        self.keep_following(at);
    }
}
