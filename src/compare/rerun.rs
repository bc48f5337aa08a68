//! Running one launch again and again from its start, each time in another way.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::elements::{Outputs, RunResult};
use crate::checks::{RaceVerdict, find_race};
use crate::ir::{Pc, RegisterId};
use crate::machine::memory::{Access, AccessKind};
use crate::machine::{
    INTERRUPT_INTERVAL, Launch, Loader, Machine, Memory, Observer, Options, PcSet, Program, Status, Step, WarpId,
    lanes_of,
};
use crate::replay::walk::Walker;
use crate::replay::{Error, has_unlisted_children, run_and_undo};
use crate::trace::TraceError;

/// A kernel that counts on the usual order may spin for ever in another. So a run is given up once it is this many times
/// as long as the usual one.
const LONGEST_RUN: u64 = 20;

/// An observer that also changes the run.
pub trait Steering: Observer {
    /// The clock at which it next wants the machine stopped, apart from when it breaks.
    fn next_stop(&self) -> u64 {
        u64::MAX
    }

    /// Called whenever the machine has stopped. `Break` ends the run there, as if it had finished.
    fn at_stop(&mut self, _machine: &mut Machine, _memory: &mut Memory) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

impl Steering for () {}

pub struct Rerun<'a> {
    /// At the start of the launch, and put back there after each run.
    start: &'a mut Walker,
    fuse: bool,
    /// The launch with every register kept, for observers that read them.
    pub launch: Arc<Launch>,
    /// The same, for the runs that need only its result.
    pub allocated: Arc<Launch>,
    most_instructions: u64,
    interrupt: &'a AtomicBool,
}

impl<'a> Rerun<'a> {
    /// `instructions` is the length of the usual run.
    pub fn new(
        start: &'a mut Walker,
        fuse: bool,
        instructions: u64,
        interrupt: &'a AtomicBool,
    ) -> Result<Self, TraceError> {
        let launch = start.load(&mut Loader::new(Options { fuse, keep_registers: true }))?;
        let allocated = start.load_allocated(&mut Loader::new(Options { fuse, keep_registers: false }), &[])?;
        let most_instructions = instructions.saturating_mul(LONGEST_RUN).saturating_add(16 * INTERRUPT_INTERVAL);
        Ok(Self { start, fuse, launch, allocated, most_instructions, interrupt })
    }

    pub fn program(&self) -> Arc<Program> {
        self.launch.program.clone()
    }

    /// Whether the launch's result includes that of child launches, which are not run here.
    pub fn lacks_children(&self) -> bool {
        has_unlisted_children(self.start.launch(), &self.launch.program)
    }

    /// The launch with fusing off if it is on, and the reverse.
    pub fn with_other_fusing(&mut self) -> Result<Arc<Launch>, TraceError> {
        self.start.load_allocated(&mut Loader::new(Options { fuse: !self.fuse, keep_registers: false }), &[])
    }

    pub fn find_race(&mut self) -> Result<RaceVerdict, Error> {
        let verdict = find_race(&self.launch, &mut self.start.memory, self.most_instructions, self.interrupt)?;
        if self.interrupt.load(Relaxed) { Err(Error::Interrupted(None)) } else { Ok(verdict) }
    }

    /// Runs the launch as usual, for an observer. Returns whether it finished.
    pub fn observe(&mut self, observer: &mut impl Steering) -> Result<bool, Error> {
        let machine = Machine::new(self.launch.clone());
        Ok(self.run(machine, observer, |_, _| Ok(()))?.is_some())
    }

    /// What a run leaves in the outputs. `None` if it does not finish.
    pub fn result<'o>(
        &mut self,
        machine: Machine,
        steering: &mut impl Steering,
        outputs: &Outputs<'o>,
    ) -> Result<Option<RunResult<'o>>, Error> {
        self.run(machine, steering, |machine, memory| outputs.snapshot(memory, &machine.output))
    }

    /// Runs a machine, and lets `read` look at the end before memory is put back. `None` if it does not finish.
    pub fn run<T>(
        &mut self,
        mut machine: Machine,
        steering: &mut impl Steering,
        read: impl FnOnce(&Machine, &Memory) -> Result<T, TraceError>,
    ) -> Result<Option<T>, Error> {
        let found = run_and_undo(&mut self.start.memory, |memory| {
            let has_finished = loop {
                let until = steering.next_stop().min(machine.clock() + INTERRUPT_INTERVAL);
                match machine.run(memory, steering, until) {
                    Status::Finished => break true,
                    Status::Faulted(_) => break false,
                    Status::Stopped if machine.clock() >= self.most_instructions => break false,
                    Status::Stopped if self.interrupt.load(Relaxed) => break false,
                    Status::Stopped if steering.at_stop(&mut machine, memory).is_break() => break true,
                    Status::Stopped => {}
                }
            };
            has_finished.then(|| read(&machine, memory)).transpose()
        })?;
        if self.interrupt.load(Relaxed) { Err(Error::Interrupted(None)) } else { Ok(found?) }
    }
}

/// New values for registers. An observer cannot set them itself, so it collects them and stops the machine.
#[derive(Default)]
pub struct RegisterEdits(Vec<(WarpId, RegisterId, usize, u64)>);

impl RegisterEdits {
    pub fn set(&mut self, step: &Step, register: RegisterId, lane: usize, bits: u64) {
        self.0.push((step.warp.id, register, lane, bits));
    }

    pub fn stop_if_any(&self) -> ControlFlow<()> {
        if self.0.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    pub fn apply(&mut self, machine: &mut Machine) {
        let program = machine.launch.program.clone();
        for (warp, register, lane, bits) in self.0.drain(..) {
            if let Some(registers) = machine.registers_mut(warp) {
                registers.set(program.slot(register), lane, bits);
            }
        }
    }
}

/// Each write among a step's accesses, as the access and one of its lanes.
pub fn writes(accesses: &[Access]) -> impl Iterator<Item = (&Access, usize)> {
    let writes = accesses.iter().filter(|access| access.kind != AccessKind::Read);
    writes.flat_map(|access| lanes_of(access.lanes).map(move |lane| (access, lane)))
}

/// Shows a function each step that may write memory, until it breaks.
pub struct OnWrites<F> {
    stores: PcSet,
    listener: F,
    is_done: bool,
}

impl<F: FnMut(&Step, &[Access]) -> ControlFlow<()>> OnWrites<F> {
    pub fn new(program: &Program, listener: F) -> Self {
        let stores = PcSet::new(program, |pc| program.ir.instruction(pc).effects.writes_memory);
        Self { stores, listener, is_done: false }
    }
}

impl<F: FnMut(&Step, &[Access]) -> ControlFlow<()>> Observer for OnWrites<F> {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.stores.next(pc)
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        let flow = (self.listener)(step, accesses);
        self.is_done |= flow.is_break();
        flow
    }
}

impl<F: FnMut(&Step, &[Access]) -> ControlFlow<()>> Steering for OnWrites<F> {
    fn at_stop(&mut self, _: &mut Machine, _: &mut Memory) -> ControlFlow<()> {
        if self.is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
