//! Earlier states of the current launch. They thin out with distance, so a short way back is always a short replay.

use crate::machine::memory::{Heap, Undo};
use crate::machine::{Machine, Memory};
use crate::trace::TraceError;

struct Checkpoint {
    machine: Machine,
    heap: Heap,
    /// How many of the launch's edits had been made.
    edits: usize,
    /// Brings memory back here from the next checkpoint. The newest one's is still in the memory's own journal.
    undo: Undo,
    size: usize,
}

#[derive(Default)]
pub struct Checkpoints {
    /// Oldest first.
    list: Vec<Checkpoint>,
}

impl Checkpoints {
    /// Keeps the present state, and lets others go so as to stay within `cap` bytes.
    pub fn add(&mut self, machine: &Machine, memory: &mut Memory, edits: usize, cap: usize) {
        let undo = memory.take_undo();
        if let Some(newest) = self.list.last_mut() {
            newest.undo.absorb(undo);
        }
        let (heap, size) = (memory.heap().clone(), machine.heap_size());
        self.list.push(Checkpoint { machine: machine.clone(), heap, edits, undo: Undo::default(), size });
        let clock = |checkpoint: &Checkpoint| checkpoint.machine.clock();
        for index in (1..self.list.len().saturating_sub(1)).rev() {
            let (earlier, later) = (clock(&self.list[index - 1]), clock(&self.list[index + 1]));
            if (later - earlier) * 2 <= machine.clock() - later {
                let dropped = self.list.remove(index);
                self.list[index - 1].undo.absorb(dropped.undo);
            }
        }
        while self.heap_size() > cap && self.list.len() > 1 {
            self.list.remove(0);
        }
    }

    pub fn heap_size(&self) -> usize {
        self.list.iter().map(|checkpoint| checkpoint.size + checkpoint.undo.heap_size()).sum()
    }

    /// The states that are kept, newest first.
    pub fn machines(&self) -> impl Iterator<Item = &Machine> {
        self.list.iter().rev().map(|checkpoint| &checkpoint.machine)
    }

    /// Goes back to the last checkpoint not after `clock`, if one is left. Returns its machine and its count of edits.
    pub fn restore(&mut self, clock: u64, memory: &mut Memory) -> Result<Option<(Machine, usize)>, TraceError> {
        let Some(index) = self.list.iter().rposition(|checkpoint| checkpoint.machine.clock() <= clock) else {
            return Ok(None);
        };
        let latest = memory.take_undo();
        memory.undo(&latest)?;
        for checkpoint in self.list[index..].iter_mut().rev() {
            memory.undo(&std::mem::take(&mut checkpoint.undo))?;
        }
        self.list.truncate(index + 1);
        let Checkpoint { machine, heap, edits, .. } = &self.list[index];
        *memory.heap() = heap.clone();
        Ok(Some((machine.clone(), *edits)))
    }
}
