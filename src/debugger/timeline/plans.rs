//! How each launch is run: what it starts from, and what the user has changed in it.
//!
//! A plan is fixed when its launch is first entered. So a moment shows the same values whenever it is come back to.

use std::collections::{BTreeMap, BTreeSet};

use crate::debugger::thread::Thread;
use crate::machine::{Machine, Memory, Pc, Slot};

/// A change that the user made at some moment of a launch. It is made again whenever that moment is passed.
#[derive(Clone, Debug)]
pub struct Edit {
    pub clock: u64,
    pub thread: Thread,
    pub change: Change,
    /// Whether it changes global memory before the launch's first instruction. Only such an edit means the same however
    /// the launch is run: on a backend, or with other blocks.
    pub is_input: bool,
}

#[derive(Clone, Debug)]
pub enum Change {
    Register(Slot, u64),
    /// At a generic address.
    Memory {
        address: u64,
        bytes: Vec<u8>,
    },
    /// Lets this instruction's bad accesses through.
    IgnoreBadAccesses(Pc),
}

impl Edit {
    /// `None` if there is nothing there to change.
    pub(super) fn apply(&self, machine: &mut Machine, memory: &mut Memory) -> Option<()> {
        let Thread { warp, lane } = self.thread;
        match &self.change {
            Change::Register(slot, bits) => machine.registers_mut(warp)?.set(*slot, lane, *bits),
            Change::Memory { address, bytes } => machine.poke(memory, warp, lane, *address, bytes)?,
            Change::IgnoreBadAccesses(pc) => machine.suppressed.push(*pc),
        }
        Some(())
    }
}

/// The memory that a launch starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Recorded,
    /// The result of the launch before it.
    Carried,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub start: Start,
    /// In the order of their clocks.
    pub edits: Vec<Edit>,
    /// The one cluster that runs.
    pub isolated: Option<u64>,
    pub on_gpu: bool,
    /// What it printed, once it has been left at its end.
    pub output: String,
}

impl Plan {
    const fn new(start: Start) -> Self {
        Self { start, edits: Vec::new(), isolated: None, on_gpu: false, output: String::new() }
    }

    /// Makes it the plan of a run of all blocks, without a stop.
    pub(super) fn make_whole(&mut self) {
        self.isolated = None;
        self.edits.retain(|edit| edit.is_input);
    }

    /// Whether the user has done something to it that later launches must start from.
    fn is_changed(&self) -> bool {
        !self.edits.is_empty() || self.on_gpu
    }
}

#[derive(Default)]
pub struct Plans {
    entered: BTreeMap<usize, Plan>,
    /// The launches whose plans may have more than a start and an output. They are few, even in a long trace.
    revised: BTreeSet<usize>,
    /// Counts those that have been dropped too.
    edits_ever_made: usize,
}

impl Plans {
    /// A launch that has not been entered starts from the recording, which is there at once, unless an earlier one has
    /// been changed.
    pub fn start_of(&self, launch: usize) -> Start {
        match self.entered.get(&launch) {
            Some(plan) => plan.start,
            None if self.revised_before(launch).any(Plan::is_changed) => Start::Carried,
            None => Start::Recorded,
        }
    }

    fn revised_before(&self, launch: usize) -> impl Iterator<Item = &Plan> {
        self.revised.range(..launch).map(|number| &self.entered[number])
    }

    pub fn get(&self, launch: usize) -> Option<&Plan> {
        self.entered.get(&launch)
    }

    pub fn edits(&self, launch: usize) -> &[Edit] {
        self.get(launch).map_or(&[], |plan| &plan.edits)
    }

    pub fn isolated(&self, launch: usize) -> Option<u64> {
        self.get(launch)?.isolated
    }

    pub fn is_on_gpu(&self, launch: usize) -> bool {
        self.get(launch).is_some_and(|plan| plan.on_gpu)
    }

    /// The launch's plan. One that it did not have starts so.
    pub(super) fn enter(&mut self, launch: usize, start: Start) -> &mut Plan {
        self.entered.entry(launch).or_insert_with(|| Plan::new(start))
    }

    /// The plan of a launch that is about to be changed. Those of later launches depended on it, and are dropped.
    pub(super) fn revise(&mut self, launch: usize) -> &mut Plan {
        self.entered.split_off(&(launch + 1));
        self.revised.split_off(&(launch + 1));
        let start = self.start_of(launch);
        self.revised.insert(launch);
        self.enter(launch, start)
    }

    /// Adds an edit to a launch in place of all but its first `kept`.
    pub(super) fn add_edit(&mut self, launch: usize, kept: usize, edit: Edit) {
        self.edits_ever_made += 1;
        let edits = &mut self.revise(launch).edits;
        edits.truncate(kept);
        edits.push(edit);
    }

    /// A launch that has been left for a later one has been run with all its blocks.
    pub(super) fn end_isolation_before(&mut self, launch: usize) {
        for number in self.revised.range(..launch) {
            if let Some(plan) = self.entered.get_mut(number).filter(|plan| plan.isolated.is_some()) {
                plan.make_whole();
            }
        }
    }

    pub(super) fn clear(&mut self) {
        self.entered.clear();
        self.revised.clear();
    }

    /// Whether every launch is run as it was recorded, on the interpreter.
    pub fn is_unchanged(&self) -> bool {
        !self.revised_before(usize::MAX).any(Plan::is_changed)
    }

    pub fn has_edits_before(&self, launch: usize) -> bool {
        self.revised_before(launch).any(|plan| !plan.edits.is_empty())
    }

    pub fn edit_count(&self) -> usize {
        self.revised_before(usize::MAX).map(|plan| plan.edits.len()).sum()
    }

    pub fn edits_dropped(&self) -> usize {
        self.edits_ever_made - self.edit_count()
    }

    /// What the launches before this one have printed, with the number of each.
    pub fn outputs_before(&self, launch: usize) -> impl Iterator<Item = (usize, &str)> {
        self.entered.range(..launch).map(|(&number, plan)| (number, plan.output.as_str()))
    }
}
