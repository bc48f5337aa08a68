//! Whether the values of racing reads reach anything.
//!
//! Compilers let spare threads load what another thread updates, and then drop what they make of it. Such a race does no
//! harm. But a read is often seen to race only when the write comes, long after its value has gone. So the race checker
//! lists the words concerned in [`RacingReads`], and the launch is run again under a [`Follower`], which taints just the
//! reads that race. If none of that taint is used, all these races are notes. If any is, all stay errors, since taint
//! that merges keeps only one origin.

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::classes::{AccessClass, classify};
use super::harmless::Convergence;
use super::shadow::Record;
use super::vector_clock::VectorClock;
use crate::checks::code::{Category, Code, is_wgmma};
use crate::checks::observer::{Area, Checker, ClusterStart, MemoryAccess, Observation, Subscription, reset_slots};
use crate::checks::taint::{Detour, Origin, Taint, Tracker, Use};
use crate::ir::{AccessKind, Instruction, IntegerOp, Operation, Pc};
use crate::machine::{Mask, WarpId, lanes_of};

/// Beyond this many, racing reads are not followed.
const MOST_ENTRIES: usize = 1 << 22;

/// A word of global memory, or of the shared memory of one cluster.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Word {
    cluster: Option<u64>,
    index: u64,
}

impl Word {
    pub fn at(at: &Observation, area: Area, address: u64) -> Self {
        let is_global = matches!(area, Area::Global(_));
        Self { cluster: (!is_global).then(|| at.launch().cluster_of(at.step.warp.id.block).0), index: address / 4 }
    }
}

/// What some lanes of a warp were ordered after when they wrote.
pub struct Writer {
    pub warp: WarpId,
    pub time: u64,
    /// It leaves out each lane's own past.
    pub clock: VectorClock,
    pub convergences: [Convergence; 2],
}

struct RacingWrite {
    writer: Rc<Writer>,
    lane: u8,
    bytes: u8,
}

impl RacingWrite {
    fn races_with_earlier_read(&self, warp: WarpId, lane: usize, time: u64) -> bool {
        let Writer { clock, convergences, .. } = &*self.writer;
        let pair = 1 << lane | 1 << self.lane;
        let is_after_it = lane == usize::from(self.lane) || convergences.iter().any(|it| it.joins(pair, time));
        !(warp == self.writer.warp && is_after_it) && clock.covered_lanes(warp.into(), time) & 1 << lane == 0
    }
}

#[derive(Default)]
pub struct RacingReads {
    /// The reads that came after the write, by time and word: their lanes, and the bytes of the word.
    late_reads: FxHashMap<(u64, Word), (Mask, u8)>,
    /// The writes that came after a read, oldest first. Shadow memory keeps only some of a word's readers, so each read
    /// is compared with these when it is made again.
    late_writes: FxHashMap<Word, SmallVec<[RacingWrite; 1]>>,
    /// The one that the next lane's write can mostly share.
    pub(super) last_writer: Option<Rc<Writer>>,
    count: usize,
}

impl RacingReads {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// What is left undecided if none of the listed reads does harm.
    pub fn gap(&self) -> Option<String> {
        let why =
            || format!("it has over {MOST_ENTRIES} racing reads; those do no harm, and the rest were not followed");
        (!self.is_complete()).then(why)
    }

    /// Whether it has all of them.
    fn is_complete(&self) -> bool {
        self.count <= MOST_ENTRIES
    }

    pub(super) fn add_late_read(&mut self, word: Word, time: u64, lanes: Mask, bytes: u8) {
        self.count += 1;
        if self.is_complete() {
            let known = self.late_reads.entry((time, word)).or_default();
            *known = (known.0 | lanes, known.1 | bytes);
        }
    }

    pub(super) fn add_late_write(&mut self, word: Word, writer: Rc<Writer>, write: Record) {
        let (lane, bytes) = (write.lane() as u8, write.bytes());
        if self.is_complete() {
            let writes = self.late_writes.entry(word).or_default();
            if writes.last().is_none_or(|last| (last.writer.time, last.lane) != (writer.time, lane)) {
                writes.push(RacingWrite { writer, lane, bytes });
                self.count += 1;
            }
        }
    }

    /// The bytes of a word for which a lane's read of it races.
    fn racing_bytes(&self, word: Word, warp: WarpId, lane: usize, time: u64) -> u8 {
        let late = self.late_reads.get(&(time, word)).filter(|(lanes, _)| lanes & 1 << lane != 0);
        let mut racing = late.map_or(0, |&(_, bytes)| bytes);
        let writes = self.late_writes.get(&word).map_or(&[][..], SmallVec::as_slice);
        // Only the next write of each byte counts. A later one follows it, or else races with it.
        let mut left = Record::WHOLE_WORD;
        for write in &writes[writes.partition_point(|write| write.writer.time < time)..] {
            if write.races_with_earlier_read(warp, lane, time) {
                racing |= write.bytes & left;
            }
            left &= !write.bytes;
            if left == 0 {
                break;
            }
        }
        racing
    }
}

/// Follows the values of racing reads, in a run that repeats the one which found them.
pub struct Follower<'f> {
    reads: &'f RacingReads,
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
    pub fn new(code: &Code, reads: &'f RacingReads, is_used: &'f Cell<bool>) -> Self {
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
        let mut any_taint = None;
        let mut racing = Vec::new();
        for lane in lanes_of(access.lanes) {
            let start = access.addresses[lane];
            let end = start + access.size as u64;
            let mut bits = 0;
            for first in (start & !3..end).step_by(4) {
                let word = Word::at(at, access.area, first);
                let bytes = self.reads.racing_bytes(word, at.step.warp.id, lane, at.step.clock);
                let addresses = lanes_of(bytes.into()).map(|byte| first + byte as u64);
                for address in addresses.filter(|address| (start..end).contains(address)) {
                    bits |= 0xff << (8 * ((address - start) % 16));
                }
            }
            if bits != 0 {
                let taint = any_taint.get_or_insert_with(|| whole_taint(at, lane, bits));
                racing.extend(taint.with_bits(bits).map(|taint| (lane, taint)));
            }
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
