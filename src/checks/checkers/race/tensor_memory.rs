//! Races in tensor memory.
//!
//! Every access to it is asynchronous. A load or store ends at its warp's `tcgen05.wait`, and a load also once one of
//! its registers is used. A product, copy or shift ends for those who wait for a `tcgen05.commit` after it.
//!
//! The manual promises less than compilers and libraries rely on, in two ways. They take products, copies and shifts to
//! run in the order in which they start, so this does too. And they leave out `tcgen05.fence`, so that is only a note.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::happens_before::{HappensBefore, WarpOrder, Work};
use super::vector_clock::{Actor, Restriction};
use crate::checks::calling_context::CallingContext;
use crate::checks::code::{Code, is_move};
use crate::checks::observer::{ClusterStart, MemoryAccess, Observation, reset_slots};
use crate::checks::report::{DraftSide, FindingKey, Fix, Kind};
use crate::ir::{
    AccessKind, Direction, Instruction, MemoryOrder, Operation, Pc, Queue, Semantics, TensorMemoryOp, ThreadScope,
};
use crate::machine::{LANES, WarpId, first_lane, lanes_of};
use crate::numeric::tensor::tcgen05::{self, COLUMNS, LANE_BYTES};

/// Instructions reach whole bands of this many lanes, so a band's column has one history.
const BAND: usize = 16;
const BANDS: usize = tcgen05::LANES as usize / BAND;

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Load,
    Store,
    /// A product, copy or shift, which this agent does.
    TensorCore(Actor),
    Deallocation,
}

/// One step that reaches tensor memory.
struct Use {
    unit: Unit,
    context: CallingContext,
    pc: Pc,
    warp: WarpId,
    warp_slot: usize,
    lane: usize,
    started: u64,
    /// When its own warp knew that a load or store had ended.
    ended: Cell<Option<u64>>,
}

#[derive(Clone, Default)]
struct History {
    write: Option<Rc<Use>>,
    /// The last of each warp and unit since then.
    reads: SmallVec<[Rc<Use>; 2]>,
}

#[derive(Default)]
struct Warp {
    /// Its loads and stores that have not ended, oldest first.
    in_flight: Vec<Rc<Use>>,
    /// When it last had a `tcgen05.fence::after_thread_sync`.
    fenced: u64,
}

pub struct TensorRaces {
    /// By block slot, and then by band and column. Empty until it is used.
    blocks: Vec<Vec<History>>,
    warps: Vec<Warp>,
    /// For each instruction that uses a loaded register, the loads that it may come from.
    consumers: FxHashMap<Pc, Vec<Pc>>,
    /// The step whose accesses are coming, and the earlier ones that it has been compared with.
    current: Option<(Rc<Use>, Vec<Rc<Use>>)>,
    /// Triton's users cannot add a fence.
    notes_fences: bool,
}

fn as_tensor_op(instruction: &Instruction) -> Option<TensorMemoryOp> {
    if let Operation::TensorMemory(op) = instruction.operation { Some(op) } else { None }
}

/// Whether a lane is ordered after what any of an actor's lanes did at some time. Tensor memory has no scopes.
fn knows(order: &WarpOrder, lane: usize, actor: Actor, lanes: Range<usize>, time: u64) -> bool {
    let narrowly = order.restricted_lanes(lane, Restriction::NarrowScope, actor, time);
    lanes.into_iter().any(|earlier| narrowly >> earlier & 1 != 0 || order.follows(lane, actor, earlier, time))
}

impl Use {
    fn name(&self, code: &Code) -> &'static str {
        match as_tensor_op(code.at(self.pc)) {
            Some(TensorMemoryOp::Load(..)) => "`tcgen05.ld`",
            Some(TensorMemoryOp::Store(_)) => "`tcgen05.st`",
            Some(TensorMemoryOp::Copy { .. }) => "`tcgen05.cp`",
            Some(TensorMemoryOp::Shift { .. }) => "`tcgen05.shift`",
            Some(TensorMemoryOp::Deallocate) => "`tcgen05.dealloc`",
            _ => "`tcgen05.mma`",
        }
    }

    fn is_before(&self, later: &Self, order: &WarpOrder) -> bool {
        let issuer = self.lane..self.lane + 1;
        match (self.unit, later.unit) {
            (Unit::TensorCore(_), Unit::TensorCore(_)) => {
                self.warp == later.warp || knows(order, later.lane, self.warp.into(), issuer, self.started)
            }
            (Unit::TensorCore(agent), _) => knows(order, later.lane, agent, issuer, self.started),
            _ => self.ended.get().is_some_and(|time| knows(order, later.lane, self.warp.into(), 0..LANES, time)),
        }
    }
}

impl TensorRaces {
    /// `None` if the program has no `tcgen05`.
    pub fn new(code: &Code) -> Option<Self> {
        let mut consumers = FxHashMap::<_, Vec<_>>::default();
        let loads = code.instructions().filter(|(_, it)| matches!(as_tensor_op(it), Some(TensorMemoryOp::Load(..))));
        for (pc, load) in loads {
            // A `mov` may become no instruction at all.
            let copies = code.ir.slice(load.writes.iter().copied(), Direction::Forward, |_, it| is_move(it));
            let readers = copies.into_iter().flat_map(|id| code.ir.def_use.readers(id));
            for &reader in readers.filter(|&&reader| !is_move(code.at(reader))) {
                consumers.entry(reader).or_default().push(pc);
            }
        }
        let notes_fences = !code.ir.module.files().values().any(|file| file.ends_with(".py"));
        let races = Self { blocks: Vec::new(), warps: Vec::new(), consumers, current: None, notes_fences };
        code.any(|it| as_tensor_op(it).is_some()).then_some(races)
    }

    /// Whether [`Self::after`] must be called for an instruction.
    pub fn follows(&self, pc: Pc, instruction: &Instruction) -> bool {
        as_tensor_op(instruction).is_some() || self.consumers.contains_key(&pc)
    }

    pub fn start(&mut self, start: &ClusterStart) {
        reset_slots(&mut self.blocks, &start.blocks, Vec::clear);
        reset_slots(&mut self.warps, &start.warps, |warp| *warp = Warp::default());
    }

    /// Ends the loads whose registers the step uses. A warp's loads end in order.
    fn consume(&mut self, at: &Observation) {
        let in_flight = &self.warps[at.slot.warp].in_flight;
        let Some(loads) = self.consumers.get(&at.step.pc).filter(|_| !in_flight.is_empty()) else { return };
        if let Some(last) = in_flight.iter().rfind(|load| loads.contains(&load.pc)).map(|load| load.started) {
            self.end(at, |it| it.unit == Unit::Load && it.started <= last);
        }
    }

    fn end(&mut self, at: &Observation, has_ended: impl Fn(&Use) -> bool) {
        // The warp itself knows before this very step.
        let time = at.step.clock.saturating_sub(1);
        self.warps[at.slot.warp].in_flight.extract_if(.., |it| has_ended(it)).for_each(|it| it.ended.set(Some(time)));
    }

    /// The step as a use, which is made at its first access.
    fn current(&mut self, at: &Observation, order: &mut HappensBefore, lane: usize) -> Rc<Use> {
        let step = at.step;
        if let Some((current, _)) =
            self.current.as_ref().filter(|(it, _)| (it.started, it.warp) == (step.clock, step.warp.id))
        {
            return current.clone();
        }
        self.consume(at);
        let unit = match as_tensor_op(at.instruction) {
            Some(TensorMemoryOp::Load(..)) => Unit::Load,
            Some(TensorMemoryOp::Store(_)) => Unit::Store,
            Some(TensorMemoryOp::Deallocate) => Unit::Deallocation,
            _ => Unit::TensorCore(order.agent(step.warp.id, Work::Queue(Queue::TensorCore))),
        };
        let (warp, warp_slot) = (step.warp.id, at.slot.warp);
        let (context, pc, started) = (step.context, step.pc, step.clock);
        let new = Rc::new(Use { unit, context, pc, warp, warp_slot, lane, started, ended: Cell::new(None) });
        if matches!(unit, Unit::Load | Unit::Store) {
            self.warps[warp_slot].in_flight.push(new.clone());
        }
        self.current = Some((new.clone(), Vec::new()));
        new
    }

    /// Takes in an access to the tensor memory of the block with this rank.
    pub fn access(&mut self, at: &mut Observation, access: &MemoryAccess, rank: u32, order: &mut HappensBefore) {
        let current = self.current(at, order, first_lane(access.lanes));
        let mut last = None;
        for offset in lanes_of(access.lanes).map(|lane| access.offset(lane)) {
            let (lane, byte) = (offset / LANE_BYTES as usize, offset % LANE_BYTES as usize);
            let place = (lane / BAND, byte / 4..(byte + access.size).div_ceil(4));
            if last.replace(place.clone()) != Some(place.clone()) {
                self.reach(at, order, (rank, place), (&current, access.kind));
            }
        }
    }

    fn reach(
        &mut self,
        at: &mut Observation,
        order: &HappensBefore,
        (rank, (band, columns)): (u32, (usize, Range<usize>)),
        (current, kind): (&Rc<Use>, AccessKind),
    ) {
        let block = &mut self.blocks[at.slot.block_of_rank(rank)];
        block.resize_with(BANDS * COLUMNS as usize, History::default);
        let histories = &mut block[band * COLUMNS as usize..][columns.clone()];
        let is_current = |it: &Rc<Use>| Rc::ptr_eq(it, current);
        let is_read = kind == AccessKind::Read;
        let is_entered =
            |it: &History| if is_read { it.reads.iter().any(is_current) } else { it.write.iter().any(is_current) };
        // Another lane of the band has been here.
        if histories.first().is_some_and(is_entered) && histories.last().is_some_and(is_entered) {
            return;
        }
        let Some((_, compared)) = &mut self.current else { return };
        let order = order.of_warp(at.slot, at.step.warp.id);
        for (column, history) in columns.zip(histories) {
            let reads = if is_read { &[][..] } else { &history.reads };
            let earlier_uses =
                history.write.iter().map(|write| (write, true)).chain(reads.iter().map(|read| (read, false)));
            for (earlier, has_written) in earlier_uses.filter(|(earlier, _)| !is_current(earlier)) {
                if compared.iter().any(|known| Rc::ptr_eq(known, earlier)) {
                    continue;
                }
                compared.push(earlier.clone());
                let conflict = Conflict { earlier, has_written, later: current, is_read, lane: band * BAND, column };
                if !earlier.is_before(current, &order) {
                    conflict.report_race(at);
                } else if self.notes_fences && conflict.lacks_fence(&self.warps[at.slot.warp]) {
                    conflict.note_missing_fence(at);
                }
            }
            if is_read {
                history.reads.retain(|read| (read.warp, read.unit) != (current.warp, current.unit));
                history.reads.push(current.clone());
            } else {
                history.reads.clear();
                history.write = Some(current.clone());
            }
        }
    }

    pub fn after(&mut self, at: &mut Observation, order: &mut HappensBefore) {
        self.consume(at);
        match as_tensor_op(at.instruction) {
            Some(TensorMemoryOp::WaitForLoads) => self.end(at, |it| it.unit == Unit::Load),
            Some(TensorMemoryOp::WaitForStores) => self.end(at, |it| it.unit == Unit::Store),
            // With these, even relaxed operations synchronise.
            Some(TensorMemoryOp::FenceBeforeSync) => {
                order.fence(at, MemoryOrder { semantics: Semantics::Release, scope: ThreadScope::Cluster });
            }
            Some(TensorMemoryOp::FenceAfterSync) => {
                order.fence(at, MemoryOrder { semantics: Semantics::Acquire, scope: ThreadScope::Cluster });
                self.warps[at.slot.warp].fenced = at.step.clock;
            }
            Some(TensorMemoryOp::Deallocate) => self.deallocate(at, order),
            _ => {}
        }
    }

    /// Freeing columns counts as writing them, and ends their history.
    fn deallocate(&mut self, at: &mut Observation, order: &mut HappensBefore) {
        let [start, count] = [0, 1].map(|index| at.step.value(at.instruction.source(index), 0) as usize);
        let current = self.current(at, order, 0);
        for band in 0..BANDS {
            self.reach(at, order, (at.slot.rank, (band, start..start + count)), (&current, AccessKind::Write));
            self.blocks[at.slot.block][band * COLUMNS as usize + start..][..count].fill(History::default());
        }
    }
}

/// Two uses of one cell, of which at least one writes it.
struct Conflict<'u> {
    earlier: &'u Use,
    has_written: bool,
    later: &'u Use,
    is_read: bool,
    lane: usize,
    column: usize,
}

impl Conflict<'_> {
    fn key(&self) -> FindingKey {
        FindingKey { kind: Kind::Race, is_note: false, context: self.earlier.context, other: Some(self.later.context) }
    }

    fn earlier_side(&self, action: &str) -> DraftSide {
        DraftSide::new(self.earlier.context, self.earlier.warp, self.earlier.lane, action)
    }

    fn report_race(&self, at: &mut Observation) {
        let (earlier, later) = (self.earlier.name(at.code), self.later.name(at.code));
        let does = match self.later.unit {
            Unit::Deallocation => "frees",
            _ if self.is_read => "reads",
            _ => "overwrites",
        };
        let did = if self.has_written { "writes" } else { "reads" };
        let fix = match (self.earlier.unit, self.earlier.ended.get()) {
            (Unit::TensorCore(_), _) => Fix::WaitForCommit,
            (_, None) => Fix::WaitForTensorMemory,
            (_, Some(_)) => Fix::SyncBlock,
        };
        at.report(self.key(), |step| {
            let place = format!("tmem[{}, {}]", self.lane, self.column);
            let summary = format!("a {later} {does} {place} while the {earlier} that {did} it may be in flight");
            let earlier = self.earlier_side(&format!("starts the {earlier}, unordered"));
            step.draft(self.later.lane, summary, format!("{does} it")).and(earlier).with_fix(fix)
        });
    }

    /// Whether the later use depends on a synchronisation, with no fence after that.
    fn lacks_fence(&self, warp: &Warp) -> bool {
        let is_own = self.earlier.warp_slot == self.later.warp_slot;
        let needs_sync = match (self.earlier.unit, self.later.unit) {
            (_, Unit::Deallocation) => false,
            (Unit::TensorCore(_), Unit::Load | Unit::Store) => true,
            _ => !is_own,
        };
        needs_sync && warp.fenced < self.earlier.started
    }

    fn note_missing_fence(&self, at: &mut Observation) {
        let (earlier, later) = (self.earlier.name(at.code), self.later.name(at.code));
        at.report(FindingKey::note(Kind::Race, self.earlier.context), |step| {
            let summary = format!(
                "a {later} has waited for a {earlier}, but has no `tcgen05.fence::after_thread_sync` since; the \
                 manual asks for one, though NVIDIA's libraries leave it out"
            );
            step.draft(self.later.lane, summary, "uses tensor memory").and(self.earlier_side("used it before"))
        });
    }
}
