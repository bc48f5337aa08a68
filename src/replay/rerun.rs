//! Running one launch again and again from its recorded state, each time in another way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::nudges::Nudge;
use super::{Backend, Error, memory_before};
use crate::machine::{Launch, Loader, Machine, Memory, Observer, Options, Order, SLICE, Status};
use crate::trace::Trace;

/// Each run gives the memory that it leaves; `None` if it does not finish.
pub struct Rerun<'a> {
    pub launch: Arc<Launch>,
    options: Options,
    start: Memory,
    /// A kernel that counts on the usual order may spin for ever in another.
    most_instructions: u64,
    interrupt: &'a AtomicBool,
}

impl<'a> Rerun<'a> {
    pub fn new(trace: &Arc<Trace>, number: usize, options: Options, interrupt: &'a AtomicBool) -> Result<Self, Error> {
        let mut start = memory_before(trace, number, &mut Backend::interpreter(options.fuse, 1), interrupt)?;
        let launch = Loader::new(options).launch(&mut start, number)?;
        Ok(Self { launch, options, start, most_instructions: u64::MAX, interrupt })
    }

    pub fn usual(&mut self, observer: &mut impl Observer) -> Option<Memory> {
        let (memory, instructions) = self.run(Machine::new(self.launch.clone()), observer, |_, _| {})?;
        self.most_instructions = 20 * instructions + 16 * SLICE;
        Some(memory)
    }

    pub fn in_other_order(&self, seed: u64) -> Option<Memory> {
        let order = if seed == 0 { Order::Reversed } else { Order::Interleaved(seed) };
        Some(self.run(Machine::new(self.launch.clone()).in_order(order), &mut (), |_, _| {})?.0)
    }

    pub fn nudged<N: Nudge>(&self, mut nudge: N) -> Option<Memory> {
        Some(self.run(Machine::new(self.launch.clone()), &mut nudge, |nudge, machine| nudge.edits().apply(machine))?.0)
    }

    /// With fusing off if it was on, and the reverse.
    pub fn with_other_fusing(&mut self) -> Option<Memory> {
        let mut loader = Loader::new(Options { fuse: !self.options.fuse, ..self.options });
        let launch = loader.launch(&mut self.start, self.launch.number).ok()?;
        let fuses =
            |launch: &Launch| launch.program.instructions.iter().any(|instruction| instruction.fused_with.is_some());
        (fuses(&launch) || fuses(&self.launch)).then(|| Some(self.run(Machine::new(launch), &mut (), |_, _| {})?.0))?
    }

    fn run<O: Observer>(
        &self,
        mut machine: Machine,
        observer: &mut O,
        at_stop: impl Fn(&mut O, &mut Machine),
    ) -> Option<(Memory, u64)> {
        let mut memory = self.start.fork().ok()?;
        loop {
            match machine.run(&mut memory, observer, machine.clock() + SLICE) {
                Status::Finished => return Some((memory, machine.clock())),
                Status::Stopped if machine.clock() < self.most_instructions && !self.interrupt.load(Relaxed) => {
                    at_stop(observer, &mut machine)
                }
                _ => return None,
            }
        }
    }
}
