//! Watching a run. An observer is a type parameter, so a plain run pays nothing for it, and an observed run goes at full
//! speed between the instructions that the observer asks for.

use std::ops::ControlFlow;

use super::memory::{Access, AddressSpace, LocalMemory, Memory, SharedMemory};
use super::program::Pc;
use super::registers::{Mask, Registers};
use super::{Launch, Position, Program, WarpId};
use crate::ir::Operand;

/// What can be seen from one warp.
#[derive(Clone, Copy)]
pub struct WarpView<'a> {
    pub launch: &'a Launch,
    pub id: WarpId,
    pub registers: &'a Registers,
    pub local: &'a LocalMemory,
    pub shared: &'a SharedMemory,
    pub memory: &'a Memory,
}

impl WarpView<'_> {
    /// Reads at a generic address as a lane would, but with no effect on anything. `None` if it is out of bounds.
    pub fn peek(&self, lane: usize, address: u64, bytes: &mut [u8]) -> Option<()> {
        let rest = match self.launch.resolve(0, AddressSpace::Generic, address) {
            (AddressSpace::Local, offset) => {
                let fits = offset + bytes.len() as u64 <= self.local.size().into();
                return fits.then(|| self.local.read(lane, offset as u32, bytes));
            }
            (AddressSpace::Cluster, offset) => self.shared.bytes_from(offset as u32)?,
            (AddressSpace::Tensor, offset) => self.shared.tensor_bytes_from(offset as u32)?,
            (AddressSpace::Param, offset) => self.launch.params().get(offset as usize..)?,
            _ => {
                let region = self.memory.region_at(address)?;
                return region.peek(address - region.address, bytes);
            }
        };
        bytes.copy_from_slice(rest.get(..bytes.len())?);
        Some(())
    }

    /// The generic address that an instruction's first memory operand has in one lane.
    pub fn address(&self, pc: Pc, lane: usize) -> Option<u64> {
        let operand = self.launch.program.address(pc)?;
        let (_, rank) = self.launch.cluster_of(self.id.block);
        Some(self.launch.generic(rank, operand.space, operand.of(self.registers, lane)))
    }
}

/// One instruction, as one split of a warp executes it.
pub struct Step<'a> {
    pub warp: WarpView<'a>,
    pub pc: Pc,
    /// The lanes at the instruction.
    pub lanes: Mask,
    /// Those of them whose guard holds.
    pub active: Mask,
    /// After a collective: every lane that took part, including those at another instruction.
    pub partners: Mask,
    /// How many calls deep they are, and the local address at which their stack ends.
    pub depth: u32,
    pub stack_top: u32,
    /// How many instructions all warps, and this warp, executed before it.
    pub clock: u64,
    pub count: u64,
}

impl Step<'_> {
    pub fn position(&self) -> Position {
        Position { launch: self.warp.launch.number, warp: self.warp.id, count: self.count }
    }

    /// What an operand holds in one lane; 0 if it is left out or has no value, as a sink has none.
    #[inline]
    pub fn value<'o>(&self, operand: impl Into<Option<&'o Operand>>, lane: usize) -> u64 {
        operand.into().and_then(|operand| self.warp.operand(operand, lane)).unwrap_or(0)
    }

    /// The generic address that the instruction's first memory operand has in one lane.
    pub fn address(&self, lane: usize) -> Option<u64> {
        self.warp.address(self.pc, lane)
    }
}

/// What happens to a block's barriers and threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The whole warp has come to a barrier that waits for this many threads, or else for the whole block.
    Arrive { barrier: usize, threads: Option<u32>, waits: bool },
    /// The barrier lets go the warps that have arrived since it last opened.
    Open { barrier: usize },
    /// The step's lanes exit, which leaves these in the warp.
    Exit { live: Mask },
}

pub trait Observer {
    /// The first instruction from `pc` on that the observer wants to hear of in this warp; `Pc::MAX` for none.
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc;

    /// Whether [`Self::after`] must be called at all.
    #[inline(always)]
    fn wants_after(&self) -> bool {
        true
    }

    /// Whether [`Self::after`] needs the accesses of an instruction of interest, which then goes a slower way.
    #[inline(always)]
    fn wants_accesses(&self, _pc: Pc) -> bool {
        true
    }

    /// `Break` stops the machine here. When it runs again, this is called again.
    fn before(&mut self, _step: &Step) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// Called once the instruction has had its effect, which for lanes that wait for others is later than `before`.
    /// `Break` stops the machine before the next instruction of any warp.
    fn after(&mut self, _step: &Step, _accesses: &[Access]) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// Called whether or not the step that brings the event about is of interest.
    #[inline(always)]
    fn event(&mut self, _step: &Step, _event: Event) {}
}

/// Observes nothing.
impl Observer for () {
    #[inline(always)]
    fn next_of_interest(&self, _: WarpId, _: Pc) -> Pc {
        Pc::MAX
    }
}

/// A set of instructions, in the form that [`Observer::next_of_interest`] needs.
#[derive(Clone, Debug, Default)]
pub struct PcSet {
    next: Vec<Pc>,
}

impl PcSet {
    pub fn new(program: &Program, is_marked: impl Fn(Pc) -> bool) -> Self {
        let mut next = vec![Pc::MAX; program.instructions.len() + 1];
        for pc in (0..program.instructions.len()).rev() {
            next[pc] = if is_marked(pc as Pc) { pc as Pc } else { next[pc + 1] };
        }
        Self { next }
    }

    #[inline]
    pub fn next(&self, pc: Pc) -> Pc {
        self.next.get(pc as usize).copied().unwrap_or(Pc::MAX)
    }
}

/// An observer, and whether it has ever stopped the machine. A stop after a step looks like any other.
pub struct Latch<O> {
    observer: O,
    pub has_stopped: bool,
}

impl<O> Latch<O> {
    pub fn new(observer: O) -> Self {
        Self { observer, has_stopped: false }
    }

    fn note(&mut self, flow: ControlFlow<()>) -> ControlFlow<()> {
        self.has_stopped |= flow.is_break();
        flow
    }
}

impl<O: Observer> Observer for Latch<O> {
    #[inline(always)]
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc {
        self.observer.next_of_interest(warp, pc)
    }

    #[inline(always)]
    fn wants_after(&self) -> bool {
        self.observer.wants_after()
    }

    #[inline(always)]
    fn wants_accesses(&self, pc: Pc) -> bool {
        self.observer.wants_accesses(pc)
    }

    fn before(&mut self, step: &Step) -> ControlFlow<()> {
        let flow = self.observer.before(step);
        self.note(flow)
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        let flow = self.observer.after(step, accesses);
        self.note(flow)
    }

    #[inline(always)]
    fn event(&mut self, step: &Step, event: Event) {
        self.observer.event(step, event);
    }
}
