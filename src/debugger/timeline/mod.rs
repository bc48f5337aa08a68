//! Moving through time. Within a launch, time is a clock: how many instructions its warps have executed.
//!
//! Going back restores a checkpoint and runs forward. That gives the same state every time, because the machine has one
//! schedule and the user's edits are made again at their clocks. This file has the state and the way from one launch to
//! another; `seek` moves within a launch.

mod aside;
mod checkpoints;
mod fast_forward;
mod history;
mod plans;
mod progress;
mod search;
mod seek;
mod snapshots;
mod write_index;
mod writers;

use std::sync::Arc;
use std::time::Duration;

pub use plans::{Change, Edit};
pub use progress::Progress;
pub use search::{Found, Hit, Match, Probe, Tripwire};
pub use seek::Forward;
pub use writers::{LastWrite, WrittenRegions};

use self::checkpoints::Checkpoints;
use self::history::History;
use self::plans::Start;
use self::search::ExitState;
use super::error::Error;
use super::thread::{Moment, Thread};
use crate::machine::memory::{AddressSpace, LocalMemory, SharedMemory};
use crate::machine::{Launch, Machine, Memory, Pc, Registers, Split, Status, Warp, WarpStatus, WarpView, first_lane};
use crate::replay::walk::Walker;
use crate::replay::{Ending, Ran};
use crate::trace::Trace;

/// Where the memory that the debugger shows came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Provenance {
    Recorded,
    Interpreted,
    /// With the device's name.
    Gpu(String),
    Edited,
}

/// The first slice of a launch, in instructions. It is small, since one instruction can be a whole matrix product.
const FIRST_SLICE: u64 = 256;

pub struct Timeline {
    pub history: History,
    pub memory: Memory,
    pub machine: Machine,
    pub status: Status,
    /// The thread that the user is looking at.
    pub focus: Thread,
    pub progress: Arc<Progress>,
    /// Set if a backend ran the launch, so that the machine stands at its end without having been through it.
    was_run_whole: bool,
    exit: Option<ExitState>,
    checkpoints: Checkpoints,
    /// How many of this launch's edits lie in the past.
    edits_made: usize,
    /// How many instructions to run between looks at the time and the interrupt.
    slice: u64,
    since_checkpoint: Duration,
    /// Set once this launch has turned out not to run on several threads.
    needs_one_thread: bool,
    /// Stands in for a warp when no thread has the focus.
    no_warp: (Registers, LocalMemory, SharedMemory),
}

impl Timeline {
    /// At the first instruction of a launch, with memory as it was recorded.
    pub fn new(
        trace: Arc<Trace>,
        launch: usize,
        fuse: bool,
        history_bytes: usize,
        progress: Arc<Progress>,
    ) -> Result<Self, Error> {
        let snapshot_bytes = history_bytes / 4;
        let mut history = History::new(trace, fuse, snapshot_bytes, progress.interrupt.clone());
        let mut memory = history.recorded_start(launch)?.memory;
        let machine = history.machine(launch, &mut memory)?;
        history.plans.enter(launch, Start::Recorded);
        let mut timeline = Self::of(history, memory, machine, progress, history_bytes - snapshot_bytes);
        timeline.begin()?;
        Ok(timeline)
    }

    /// It is not ready until [`Self::begin`].
    fn of(
        history: History,
        memory: Memory,
        machine: Machine,
        progress: Arc<Progress>,
        checkpoint_bytes: usize,
    ) -> Self {
        Self {
            history,
            memory,
            machine,
            status: Status::Stopped,
            focus: Thread::default(),
            progress,
            was_run_whole: false,
            exit: None,
            checkpoints: Checkpoints::new(checkpoint_bytes),
            edits_made: 0,
            slice: FIRST_SLICE,
            since_checkpoint: Duration::ZERO,
            needs_one_thread: false,
            no_warp: Default::default(),
        }
    }

    pub fn trace(&self) -> &Arc<Trace> {
        &self.history.trace
    }

    pub fn launch(&self) -> &Arc<Launch> {
        &self.machine.launch
    }

    pub fn number(&self) -> usize {
        self.machine.launch.number
    }

    pub fn clock(&self) -> u64 {
        self.machine.clock()
    }

    pub fn moment(&self) -> Moment {
        let position = match &self.status {
            Status::Faulted(fault) => Some(fault.position),
            Status::Stopped | Status::Finished => self.machine.next().map(|(position, _)| position),
        };
        Moment { launch: self.number(), position, focus: self.focus }
    }

    /// The focused thread's warp, while it runs.
    pub fn warp(&self) -> Option<&Warp> {
        match self.machine.warp(self.focus.warp) {
            WarpStatus::Started(warp) => Some(warp),
            WarpStatus::NotStarted | WarpStatus::Finished => None,
        }
    }

    /// The lanes that run with the focused thread, unless it has exited.
    pub fn split(&self) -> Option<Split> {
        let warp = self.warp()?;
        warp.splits.iter().find(|split| split.lanes & self.focus.mask() != 0).copied()
    }

    /// The instruction that the focused thread is at, unless it has exited.
    pub fn pc(&self) -> Option<Pc> {
        self.split().map(|split| split.pc)
    }

    /// How many calls deep the focused thread is.
    pub fn depth(&self) -> u32 {
        self.split().map_or(0, |split| split.depth)
    }

    /// What the focused thread left, if it has exited and had the focus then.
    fn exit(&self) -> Option<&ExitState> {
        self.exit.as_ref().filter(|exit| exit.thread == self.focus && exit.clock < self.clock())
    }

    /// The instruction that the focused thread is at, or exited at.
    pub fn last_pc(&self) -> Option<Pc> {
        self.pc().or(self.exit().map(|exit| exit.pc))
    }

    /// What the focused thread sees.
    pub fn view(&self) -> WarpView<'_> {
        self.machine.view(self.focus.warp, &self.memory).unwrap_or_else(|| {
            let (registers, local, shared) = match self.exit() {
                Some(exit) => (&exit.registers, &exit.local, &exit.shared),
                None => (&self.no_warp.0, &self.no_warp.1, &self.no_warp.2),
            };
            WarpView { launch: self.launch(), id: self.focus.warp, registers, local, shared, memory: &self.memory }
        })
    }

    /// Moves the focus to a thread that runs next, in the same lane if it can.
    pub fn focus_next_to_run(&mut self) {
        if let Some((position, split)) = self.machine.next() {
            let lane = if split.lanes & self.focus.mask() != 0 { self.focus.lane } else { first_lane(split.lanes) };
            self.focus = Thread { warp: position.warp, lane };
        }
    }

    /// As [`Self::focus_next_to_run`], unless the focus is on a thread that is running.
    pub fn keep_focus_alive(&mut self) {
        if self.pc().is_none() {
            self.focus_next_to_run();
        }
    }

    pub fn is_isolated(&self) -> bool {
        self.history.plans.isolated(self.number()).is_some()
    }

    /// How many clusters have started, the ones that isolation leaves out included.
    pub fn clusters_passed(&self) -> u64 {
        self.launch().cluster_count() - self.machine.clusters_waiting()
    }

    /// Whether the present comes after an edit of this launch.
    pub fn has_edits_in_launch(&self) -> bool {
        self.edits_made > 0
    }

    /// Whether the present comes after any edit.
    pub fn is_edited(&self) -> bool {
        self.has_edits_in_launch() || self.history.plans.has_edits_before(self.number())
    }

    pub fn provenance(&self) -> Provenance {
        let plans = &self.history.plans;
        let number = self.number();
        let starts_as_recorded = plans.start_of(number) == Start::Recorded;
        let last_whole = if self.was_run_whole { Some(number) } else { self.history.previous_runnable(number) };
        let follows_a_result = number == 0 || self.trace().launches[number - 1].after.is_some();
        if self.is_edited() {
            Provenance::Edited
        } else if last_whole.is_some_and(|launch| plans.is_on_gpu(launch)) {
            Provenance::Gpu(self.history.gpu_name().unwrap_or_default().into())
        } else if starts_as_recorded && follows_a_result && self.clock() == 0 && !self.was_run_whole {
            Provenance::Recorded
        } else {
            Provenance::Interpreted
        }
    }

    /// All that kernels have printed up to now.
    pub fn output(&self) -> String {
        let earlier = self.history.plans.outputs_before(self.number()).map(|(_, output)| output);
        earlier.chain([self.machine.output.as_str()]).collect()
    }

    /// The bytes spent on going back.
    pub fn history_size(&self) -> usize {
        self.checkpoints.heap_size() + self.history.heap_size()
    }

    /// Goes to the first instruction of a launch.
    pub fn enter(&mut self, launch: usize) -> Result<(), Error> {
        let walker = self.history.start(launch)?;
        self.start(walker, self.history.plans.start_of(launch))
    }

    /// As [`Self::enter`], unless the machine is somewhere in that launch already.
    pub fn enter_unless_inside(&mut self, launch: usize) -> Result<(), Error> {
        if launch != self.number() || self.was_run_whole { self.enter(launch) } else { Ok(()) }
    }

    /// Forgets every edit and result, and goes to the first instruction of a launch as it was recorded.
    pub fn restart_from_recording(&mut self, launch: usize) -> Result<(), Error> {
        let mut walker = self.history.recorded_start(launch)?;
        // A launch that cannot be run must not cost the user their edits.
        self.history.machine(launch, &mut walker.memory)?;
        self.history.forget_all();
        self.start(walker, Start::Recorded)
    }

    /// Starts this launch again, without its edits, with only this cluster or with all.
    pub fn restart_isolating(&mut self, cluster: Option<u64>) -> Result<(), Error> {
        let number = self.number();
        let plan = self.history.revise(number);
        plan.edits.clear();
        plan.isolated = cluster;
        plan.on_gpu = false;
        // Undoing what has been run keeps the buffers that have been read, which may be large.
        if self.checkpoints.restore(0, &mut self.memory)?.is_none() {
            return self.enter(number);
        }
        self.machine = self.history.machine(number, &mut self.memory)?;
        self.begin()
    }

    /// From the end of this launch to the start of the next that has PTX.
    pub fn cross(&mut self, next: usize) -> Result<(), Error> {
        let number = self.number();
        self.history.plans.enter(number, Start::Recorded).output = self.machine.output.clone();
        if self.history.plans.get(next).is_some_and(|plan| plan.start == Start::Recorded) {
            return self.enter(next);
        }
        // A launch that cannot be run must not cost the user the present state.
        self.history.machine(next, &mut self.memory)?;
        self.history.add_work(self.clock());
        let mut walker = Walker::resume(&self.history.trace, number, std::mem::take(&mut self.memory));
        walker.memory.keep_history(false);
        match self.history.carry(&mut walker, next) {
            Ok(()) => self.start(walker, Start::Carried),
            Err(error) => {
                // Memory is halfway to the next launch, so this one is rebuilt. That must not be interrupted too.
                self.progress.interrupt.store(false, std::sync::atomic::Ordering::Relaxed);
                self.enter(number)?;
                self.seek(u64::MAX)?;
                Err(error)
            }
        }
    }

    fn start(&mut self, mut walker: Walker, start: Start) -> Result<(), Error> {
        let launch = walker.number();
        self.machine = self.history.machine(launch, &mut walker.memory)?;
        self.memory = walker.memory;
        self.history.plans.end_isolation_before(launch);
        // The interpreter's result may not be the GPU's, from which later launches started.
        if self.history.plans.enter(launch, start).on_gpu {
            self.history.revise(launch).on_gpu = false;
        }
        self.begin()
    }

    /// Sets up for a new machine, which stands at the start of its launch.
    fn begin(&mut self) -> Result<(), Error> {
        self.memory.forget_writes();
        self.memory.keep_history(true);
        self.status = Status::Stopped;
        self.was_run_whole = false;
        self.exit = None;
        self.edits_made = 0;
        self.slice = FIRST_SLICE;
        self.needs_one_thread = false;
        self.checkpoints.clear();
        self.checkpoint();
        self.seek(0)?;
        self.focus = Thread::default();
        self.focus_next_to_run();
        Ok(())
    }

    /// Runs this launch from its start on a backend. If it finishes, the timeline stands at its end; otherwise nothing
    /// changes.
    pub fn run_whole(&mut self, on_gpu: bool) -> Result<Ran, Error> {
        let number = self.number();
        let mut walker = self.history.start(number)?;
        walker.memory.forget_writes();
        let ran = self.history.run_whole(&mut walker, on_gpu)?;
        if ran.ending != Ending::Finished {
            return Ok(ran);
        }
        let plan = self.history.revise(number);
        plan.make_whole();
        plan.on_gpu = on_gpu;
        self.edits_made = plan.edits.len();
        self.machine = Machine::new(self.launch().clone());
        self.machine.restrict_to(0..0);
        self.machine.output = ran.output.clone();
        self.memory = walker.memory;
        self.status = Status::Finished;
        self.was_run_whole = true;
        self.exit = None;
        self.checkpoints.clear();
        Ok(ran)
    }

    /// Interprets a launch that a backend has run, so that there is a past to go back into.
    pub fn fill_in(&mut self) -> Result<(), Error> {
        if self.was_run_whole {
            let focus = self.focus;
            self.enter(self.number())?;
            self.focus = focus;
            self.seek(u64::MAX)?;
        }
        Ok(())
    }

    /// Changes the present. Whatever was done later is forgotten.
    pub fn edit(&mut self, change: Change) -> Result<(), Error> {
        if self.was_run_whole {
            return Err(Error::RunAsWhole);
        }
        let is_global = |address| self.launch().program.layout.space_of(address) == AddressSpace::Global;
        let is_input = self.clock() == 0 && matches!(change, Change::Memory { address, .. } if is_global(address));
        let edit = Edit { clock: self.clock(), thread: self.focus, change, is_input };
        edit.apply(&mut self.machine, &mut self.memory).ok_or(Error::NotEditable)?;
        let number = self.number();
        self.history.revise(number);
        self.history.plans.add_edit(number, self.edits_made, edit);
        self.edits_made += 1;
        // The edit may have mended what the faulting instruction tripped over.
        if matches!(self.status, Status::Faulted(_)) && self.machine.next().is_some() {
            self.status = Status::Stopped;
        }
        Ok(())
    }
}
