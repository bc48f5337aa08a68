//! Looking for a moment. A probe says what to look for; the timeline finds its first or its last hit.

use std::ops::ControlFlow;

use crate::machine::memory::{Access, AccessKind, LocalMemory, SharedMemory};
use crate::machine::{
    Event, LANES, Launch, Marks, Mask, Observer, Pc, Program, RegisterId, Registers, Slot, Step, WarpId, first_lane,
    lanes_where,
};
use crate::trace::Dim3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    pub warp: WarpId,
    pub lane: usize,
}

impl Thread {
    pub fn at(launch: &Launch, block: Dim3, thread: Dim3) -> Option<Self> {
        let (block, index) = (launch.grid.index(block)?, launch.block.index(thread)? as usize);
        Some(Self { warp: WarpId { block, warp: (index / LANES) as u32 }, lane: index % LANES })
    }

    pub fn mask(self) -> Mask {
        1 << self.lane
    }

    /// Its block and its place in it.
    pub fn coordinates(self, launch: &Launch) -> (Dim3, Dim3) {
        launch.coordinates(self.warp, self.lane)
    }

    pub fn describe(self, launch: &Launch) -> String {
        let (block, thread) = self.coordinates(launch);
        format!("thread {thread} of block {block}")
    }
}

/// What a probe found, and in which lanes.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub lanes: Mask,
    pub why: Why,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Why {
    /// What the command was looking for.
    Arrived,
    /// A breakpoint or watchpoint, by its number.
    Point(u32),
    /// The condition of one could not be evaluated.
    BadCondition(u32, String),
}

impl Sighting {
    pub fn of(lanes: Mask) -> Option<Self> {
        (lanes != 0).then_some(Self { lanes, why: Why::Arrived })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    /// When the instruction was about to be executed.
    pub clock: u64,
    pub pc: Pc,
    pub thread: Thread,
    pub why: Why,
}

pub trait Probe {
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc;

    fn before(&mut self, _step: &Step) -> Option<Sighting> {
        None
    }

    fn after(&mut self, _step: &Step, _accesses: &[Access]) -> Option<Sighting> {
        None
    }

    fn wants_after(&self) -> bool {
        true
    }

    /// The one warp that can be hit, if there is one: a search need not replay times when it was not running.
    fn only_warp(&self) -> Option<WarpId> {
        None
    }

    /// The registers that it reads while it scouts; `None` if it cannot scout.
    fn scouted_registers(&self) -> Option<Vec<Slot>> {
        None
    }

    /// While it scouts, it changes nothing, and sights whatever it is unsure of.
    fn set_scouting(&mut self, _is_scouting: bool) {}
}

/// Finds nothing.
impl Probe for () {
    fn next_of_interest(&self, _: WarpId, _: Pc) -> Pc {
        Pc::MAX
    }

    fn scouted_registers(&self) -> Option<Vec<Slot>> {
        Some(Vec::new())
    }
}

/// Finds what either finds.
impl<A: Probe, B: Probe> Probe for (A, B) {
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc {
        self.0.next_of_interest(warp, pc).min(self.1.next_of_interest(warp, pc))
    }

    fn before(&mut self, step: &Step) -> Option<Sighting> {
        let first = wants(&self.0, step).then(|| self.0.before(step)).flatten();
        first.or_else(|| wants(&self.1, step).then(|| self.1.before(step)).flatten())
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> Option<Sighting> {
        let first = wants(&self.0, step).then(|| self.0.after(step, accesses)).flatten();
        first.or_else(|| wants(&self.1, step).then(|| self.1.after(step, accesses)).flatten())
    }

    fn only_warp(&self) -> Option<WarpId> {
        self.0.only_warp().filter(|&warp| self.1.only_warp() == Some(warp))
    }
}

fn wants(probe: &impl Probe, step: &Step) -> bool {
    probe.next_of_interest(step.warp.id, step.pc) == step.pc
}

/// The instructions of one thread that `accept` says yes to.
pub struct ThreadProbe<F> {
    pub thread: Thread,
    /// The instructions to try; all, without any.
    pub marks: Option<Marks>,
    pub accept: F,
}

impl<F: FnMut(&Step) -> bool> ThreadProbe<F> {
    pub fn new(thread: Thread, accept: F) -> Self {
        Self { thread, marks: None, accept }
    }
}

impl<F: FnMut(&Step) -> bool> Probe for ThreadProbe<F> {
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc {
        if warp == self.thread.warp { self.marks.as_ref().map_or(pc, |marks| marks.next(pc)) } else { Pc::MAX }
    }

    fn before(&mut self, step: &Step) -> Option<Sighting> {
        Sighting::of(step.lanes & self.thread.mask()).filter(|_| (self.accept)(step))
    }

    fn only_warp(&self) -> Option<WarpId> {
        Some(self.thread.warp)
    }
}

/// Somewhere that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    Register(RegisterId, Thread),
    Global {
        address: u64,
        size: u64,
    },
    /// By generic address, in the cluster of this block.
    Shared {
        address: u64,
        size: u64,
        block: u64,
    },
    Local {
        address: u64,
        size: u64,
        thread: Thread,
    },
}

/// The instructions that write to a cell.
pub struct WriteProbe {
    cell: Cell,
    marks: Marks,
    /// For shared memory, the blocks that can reach it.
    blocks: Vec<u64>,
}

impl WriteProbe {
    pub fn new(cell: Cell, launch: &Launch) -> Self {
        let program = &launch.program;
        let blocks = match cell {
            Cell::Shared { block, .. } => (0..launch.cluster.volume() as u32)
                .map(|rank| launch.block_of(launch.cluster_of(block).0, rank))
                .collect(),
            _ => Vec::new(),
        };
        Self { cell, marks: Marks::new(program, |pc| cell.may_be_written_by(program, pc)), blocks }
    }
}

impl Cell {
    fn may_be_written_by(self, program: &Program, pc: Pc) -> bool {
        use crate::machine::memory::AddressSpace::*;
        let instruction = program.instruction(pc);
        // Only a plain store or atomic is sure to write nothing but the operand that is known.
        let space = instruction
            .address
            .filter(|_| matches!(program.opcode(pc), "st" | "atom" | "red") && instruction.asynchrony.is_none());
        match (self, space.map_or(Generic, |address| address.space)) {
            (Self::Register(id, _), _) => instruction.writes.contains(&id),
            (_, Generic)
            | (Self::Global { .. }, Global)
            | (Self::Shared { .. }, Shared | Cluster)
            | (Self::Local { .. }, Local) => instruction.stores,
            _ => false,
        }
    }
}

impl Probe for WriteProbe {
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc {
        let can_write = match self.cell {
            Cell::Shared { .. } => self.blocks.contains(&warp.block),
            _ => self.only_warp().is_none_or(|only| only == warp),
        };
        if can_write { self.marks.next(pc) } else { Pc::MAX }
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> Option<Sighting> {
        let (address, size, lanes) = match self.cell {
            Cell::Register(_, thread) => return Sighting::of(step.active & thread.mask()),
            Cell::Global { address, size } | Cell::Shared { address, size, .. } => (address, size, Mask::MAX),
            Cell::Local { address, size, thread } => (address, size, thread.mask()),
        };
        let writes = accesses.iter().filter(|access| access.kind != AccessKind::Read);
        let writer = writes.rev().find_map(|access| access.last_writer(touching(access, address, size) & lanes));
        Sighting::of(1 << writer?)
    }

    fn only_warp(&self) -> Option<WarpId> {
        match self.cell {
            Cell::Register(_, thread) | Cell::Local { thread, .. } => Some(thread.warp),
            _ => None,
        }
    }

    fn scouted_registers(&self) -> Option<Vec<Slot>> {
        Some(Vec::new())
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn touching(access: &Access, address: u64, size: u64) -> Mask {
    let own = u64::from(access.size);
    let (first, span) = (address.wrapping_sub(own.saturating_sub(1)), (size + own).saturating_sub(1));
    access.lanes & lanes_where(|lane| access.addresses[lane].wrapping_sub(first) < span)
}

/// What a thread left when it exited, since its warp's memory goes to the next warp.
#[derive(Clone)]
pub struct Remains {
    pub thread: Thread,
    /// The instruction that it exited at, and when.
    pub pc: Pc,
    pub clock: u64,
    pub registers: Registers,
    pub local: LocalMemory,
    pub shared: SharedMemory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// Stop at the first hit, but not at one that is about to happen at this clock: the machine is there already.
    FirstAfter(Option<u64>),
    Last,
}

/// The debugger's one observer.
pub struct Search<'a> {
    pub probe: &'a mut dyn Probe,
    pub wanted: Wanted,
    pub hit: Option<Hit>,
    pub focus: Thread,
    pub stops_at_exit: bool,
    pub remains: Option<Remains>,
    pub wants_after: bool,
}

impl<'a> Search<'a> {
    pub fn new(probe: &'a mut dyn Probe, wanted: Wanted, focus: Thread) -> Self {
        Self { wants_after: probe.wants_after(), probe, wanted, hit: None, focus, stops_at_exit: false, remains: None }
    }

    pub fn is_over(&self) -> bool {
        self.wanted != Wanted::Last && self.hit.is_some() || self.stops_at_exit && self.remains.is_some()
    }

    #[inline(always)]
    fn note(&mut self, step: &Step, sighting: Option<Sighting>) -> ControlFlow<()> {
        if let Some(Sighting { lanes, why }) = sighting.filter(|_| !self.is_over()) {
            // The focus stays in its lane if it can.
            let lane = if lanes & self.focus.mask() != 0 { self.focus.lane } else { first_lane(lanes) };
            self.hit = Some(Hit { clock: step.clock, pc: step.pc, thread: Thread { warp: step.warp.id, lane }, why });
        }
        if self.is_over() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Observer for Search<'_> {
    #[inline(always)]
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc {
        if self.is_over() { pc } else { self.probe.next_of_interest(warp, pc) }
    }

    #[inline(always)]
    fn wants_after(&self) -> bool {
        self.wants_after
    }

    #[inline(always)]
    fn before(&mut self, step: &Step) -> ControlFlow<()> {
        let is_new = self.wanted != Wanted::FirstAfter(Some(step.clock)) && !self.is_over();
        let sighting = is_new.then(|| self.probe.before(step)).flatten();
        self.note(step, sighting)
    }

    #[inline(always)]
    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        let sighting = self.probe.after(step, accesses);
        self.note(step, sighting)
    }

    #[inline]
    fn event(&mut self, step: &Step, event: Event) {
        if matches!(event, Event::Exit { .. }) && step.warp.id == self.focus.warp && step.lanes & self.focus.mask() != 0
        {
            let (registers, local, shared) =
                (step.warp.registers.clone(), step.warp.local.clone(), step.warp.shared.clone());
            self.remains =
                Some(Remains { thread: self.focus, pc: step.pc, clock: step.clock, registers, local, shared });
        }
    }
}
