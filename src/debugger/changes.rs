//! Finding out what a command has changed, by comparing the debuggee with how it was before.

use super::debuggee::Debuggee;
use super::inspect;
use super::reply::Event;
use super::thread::Thread;
use crate::machine::RegisterId;

/// The debuggee before a command.
pub struct Before {
    pub launch: usize,
    clock: u64,
    focus: Thread,
    output_length: usize,
    edits_dropped: usize,
    registers: Vec<u64>,
    /// The registers that the focused thread's next instruction writes.
    about_to_write: Vec<RegisterId>,
}

/// The focused thread's value of every register of the program.
fn register_values(debuggee: &Debuggee) -> Vec<u64> {
    let scope = debuggee.innermost_scope();
    let count = if scope.pc.is_some() { debuggee.program().registers.len() as u32 } else { 0 };
    (0..count).map(|index| scope.register_value(RegisterId(index)).bits).collect()
}

impl Before {
    pub fn of(debuggee: &Debuggee) -> Self {
        let timeline = &debuggee.timeline;
        let next = debuggee.pc().filter(|&pc| inspect::guard_holds(debuggee, pc));
        Self {
            launch: timeline.number(),
            clock: timeline.clock(),
            focus: timeline.focus,
            output_length: timeline.output().len(),
            edits_dropped: timeline.history.plans.edits_dropped(),
            registers: register_values(debuggee),
            about_to_write: next.map_or_else(Vec::new, |pc| debuggee.program().instruction(pc).writes.to_vec()),
        }
    }

    pub fn has_moved(&self, debuggee: &Debuggee) -> bool {
        !self.is_same_thread(debuggee) || debuggee.timeline.clock() != self.clock
    }

    fn is_same_thread(&self, debuggee: &Debuggee) -> bool {
        (debuggee.launch().number, debuggee.focus()) == (self.launch, self.focus)
    }

    /// The focused thread's registers that have another value now. After a single step, also those that were written
    /// with the value that they had.
    pub fn changed_registers(&self, debuggee: &Debuggee, was_single_step: bool) -> Vec<RegisterId> {
        if !self.is_same_thread(debuggee) {
            return Vec::new();
        }
        let values = register_values(debuggee).into_iter().zip(&self.registers);
        let differing = (0..).zip(values).filter(|(_, (now, before))| now != *before);
        let mut changed: Vec<_> = differing.map(|(index, _)| RegisterId(index)).collect();
        if was_single_step {
            changed.extend(&self.about_to_write);
            changed.sort_unstable();
            changed.dedup();
        }
        changed
    }

    /// What kernels have printed since.
    pub fn new_output(&self, debuggee: &Debuggee) -> String {
        debuggee.output().get(self.output_length..).unwrap_or_default().to_owned()
    }

    pub fn dropped_edits(&self, debuggee: &Debuggee) -> Option<Event> {
        let plans = &debuggee.timeline.history.plans;
        let count = plans.edits_dropped().saturating_sub(self.edits_dropped);
        (count > 0).then(|| Event::EditsDropped { count, remaining: plans.edit_count() })
    }
}
