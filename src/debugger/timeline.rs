//! Moving through time. A moment is a launch and a clock: how many instructions its warps have executed.
//!
//! Going back restores a checkpoint and runs forward. That gives the same state every time, because the machine has one
//! schedule and the user's edits are made again at their clocks.

mod scout;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::checkpoints::Checkpoints;
use super::history::{Change, Edit, History};
use super::probe::{Hit, Probe, Remains, Search, Thread, Wanted};
use super::{Error, Settings};
use crate::machine::{Gap, Launch, Machine, Memory, Status, WarpStatus};
use crate::trace::Trace;

/// What another thread may see of a long command, and how it stops one.
#[derive(Debug, Default)]
pub struct Progress {
    pub interrupt: Arc<AtomicBool>,
    pub launch: AtomicUsize,
    pub instructions: AtomicU64,
    pub clusters_started: AtomicU64,
    pub clusters: AtomicU64,
}

impl Progress {
    /// How far the interpreter has come, if it is what runs.
    pub fn describe(&self) -> String {
        let (started, clusters) = (self.clusters_started.load(Relaxed), self.clusters.load(Relaxed));
        match self.instructions.load(Relaxed) {
            0 => String::new(),
            count => format!(
                ": launch {}, block {started} of {clusters}, {}M instructions",
                self.launch.load(Relaxed),
                count / 1_000_000
            ),
        }
    }
}

/// How long the machine runs between checkpoints, and between looks at the interrupt.
const PERIOD: Duration = Duration::from_millis(4);

pub struct Timeline {
    pub history: History,
    pub memory: Memory,
    pub machine: Machine,
    pub status: Status,
    /// The thread that the user is looking at.
    pub focus: Thread,
    pub progress: Arc<Progress>,
    /// Set if a backend ran the launch, so that the machine stands at its end without having been through it.
    pub was_skipped: bool,
    remains: Option<Remains>,
    checkpoints: Checkpoints,
    checkpoint_cap: usize,
    edits_made: usize,
    /// Instructions that take about [`PERIOD`], and the time that they have taken since the last checkpoint.
    slice: u64,
    unsaved: Duration,
}

impl Timeline {
    pub fn new(trace: Arc<Trace>, launch: usize, settings: &Settings, progress: Arc<Progress>) -> Result<Self, Error> {
        let mut history = History::new(trace, settings);
        // There is no moment to show yet, so an interrupt is an error like any other.
        let mut memory = history.rebase(launch, &progress.interrupt).map_err(|error| error.to_string())?;
        let machine = history.machine(launch, &mut memory)?;
        let (focus, was_skipped, remains, checkpoints, edits_made, slice, unsaved) = Default::default();
        let (status, checkpoint_cap) = (Status::Stopped, settings.history_bytes / 4 * 3);
        let mut timeline = Self {
            history,
            memory,
            machine,
            status,
            focus,
            progress,
            was_skipped,
            remains,
            checkpoints,
            checkpoint_cap,
            edits_made,
            slice,
            unsaved,
        };
        timeline.begin()?;
        Ok(timeline)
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

    /// What the focused thread left, if it has exited and was in focus then.
    pub fn remains(&self) -> Option<&Remains> {
        self.remains.as_ref().filter(|remains| remains.thread == self.focus && remains.clock < self.clock())
    }

    pub fn has_edits(&self) -> bool {
        self.edits_made > 0 || self.history.has_edits_before(self.number())
    }

    pub fn history_size(&self) -> usize {
        self.checkpoints.heap_size() + self.history.heap_size()
    }

    /// Goes to the first instruction of a launch.
    pub fn enter(&mut self, launch: usize) -> Result<(), Error> {
        let memory = self.history.memory_before(launch, &self.progress.interrupt)?;
        self.history.base = self.history.base.min(launch);
        self.start(launch, memory)
    }

    /// Goes to the first instruction of this launch.
    pub fn restart(&mut self) -> Result<(), Error> {
        let number = self.number();
        // Undoing what has been run keeps the buffers that have been read, which may be large.
        if self.checkpoints.restore(0, &mut self.memory)?.is_none() {
            return self.enter(number);
        }
        self.machine = self.history.machine(number, &mut self.memory)?;
        self.begin()
    }

    pub fn restart_from_recording(&mut self, launch: usize) -> Result<(), Error> {
        let memory = self.history.rebase(launch, &self.progress.interrupt)?;
        self.start(launch, memory)
    }

    /// Starts a launch on memory that is prepared for it.
    fn start(&mut self, launch: usize, mut memory: Memory) -> Result<(), Error> {
        if self.history.course(launch).on_gpu {
            self.history.revise(launch).on_gpu = false;
        }
        self.machine = self.history.machine(launch, &mut memory)?;
        self.memory = memory;
        self.begin()
    }

    fn begin(&mut self) -> Result<(), Error> {
        self.memory.forget_writes();
        self.memory.keep_history(true);
        (self.status, self.was_skipped, self.remains, self.edits_made) = (Status::Stopped, false, None, 0);
        (self.checkpoints, self.slice) = (Checkpoints::default(), 256);
        self.checkpoint();
        self.advance(&mut Search::new(&mut (), Wanted::Last, self.focus), 0)?;
        self.focus =
            Thread { warp: self.machine.next().map(|(position, _)| position.warp).unwrap_or_default(), lane: 0 };
        Ok(())
    }

    /// From the end of this launch to the start of the next, with memory as this one left it.
    pub fn cross(&mut self, next: usize) -> Result<(), Error> {
        let (trace, number) = (self.history.trace.clone(), self.number());
        // A launch that cannot be lowered must not cost the user the present state.
        self.history.loader.launch(&mut self.memory, next)?;
        self.history.add_work(self.clock());
        let mut memory = std::mem::replace(&mut self.memory, Memory::new(trace));
        memory.keep_history(false);
        if let Err(error) = self.history.pass(&mut memory, number, next) {
            self.enter(number)?;
            return Err(error.into());
        }
        self.start(next, memory)
    }

    /// Stands at the end of the launch, with the memory that a backend has left.
    pub fn skip_to_end(&mut self, memory: Memory, output: String) {
        self.machine = Machine::new(self.launch().clone());
        self.machine.restrict_to(0..0);
        self.machine.output = output;
        (self.memory, self.status, self.was_skipped, self.remains) = (memory, Status::Finished, true, None);
        (self.checkpoints, self.edits_made) = (Checkpoints::default(), self.history.course(self.number()).edits.len());
    }

    /// Goes through a launch that was skipped, so that there is a past to go back into.
    pub fn fill_in(&mut self) -> Result<(), Error> {
        if self.was_skipped {
            self.enter(self.number())?;
            self.seek(u64::MAX)?;
        }
        Ok(())
    }

    fn checkpoint(&mut self) {
        self.checkpoints.add(&self.machine, &mut self.memory, self.edits_made, self.checkpoint_cap);
        self.unsaved = Duration::ZERO;
    }

    /// Runs until the search is over, the launch is, or the clock reaches `until`.
    fn advance(&mut self, search: &mut Search, until: u64) -> Result<(), Error> {
        let mut scouting = scout::Scouting::new(self.clock(), self.slice);
        loop {
            let next_edit =
                self.history.course(self.number()).edits.get(self.edits_made).map_or(u64::MAX, |edit| edit.clock);
            let (from, started) = (self.clock(), Instant::now());
            self.machine.gap = (next_edit == u64::MAX && scouting.is_due(from, self.slice, until)).then(Gap::default);
            self.status = self.machine.run(&mut self.memory, search, until.min(next_edit).min(from + self.slice));
            let (took, clock) = (started.elapsed(), self.clock());
            if self.machine.gap.take().is_some()
                && self.status == Status::Stopped
                && self.machine.next_after_gap().is_some()
            {
                self.scout(search, until, &mut scouting)?;
                continue;
            }
            let due = self.history.course(self.number()).edits[self.edits_made..]
                .iter()
                .take_while(|edit| edit.clock == clock);
            self.edits_made += due.map(|edit| edit.apply(&mut self.machine, &mut self.memory)).count();
            if clock == from + self.slice {
                self.pace(took);
            }
            self.unsaved += took;
            // Copying a machine with many blocks running takes time too: about a nanosecond a byte.
            if self.status == Status::Stopped
                && self.unsaved > PERIOD
                && self.unsaved.as_nanos() > 4 * self.machine.heap_size() as u128
            {
                self.checkpoint();
            }
            let is_done = self.status != Status::Stopped || search.is_over() || clock >= until;
            if is_done || self.report_progress() {
                self.remains = search.remains.clone().or(self.remains.take());
                return if is_done { Ok(()) } else { Err(Error::Interrupted) };
            }
        }
    }

    /// Learns from the time that a whole slice took.
    fn pace(&mut self, took: Duration) {
        self.slice = if took < PERIOD { self.slice * 2 } else { self.slice.div_ceil(2) };
    }

    /// Returns whether the user wants to stop.
    pub fn report_progress(&self) -> bool {
        let (progress, clusters) = (&self.progress, self.launch().cluster_count());
        progress.launch.store(self.number(), Relaxed);
        progress.instructions.store(self.clock(), Relaxed);
        progress.clusters.store(clusters, Relaxed);
        progress.clusters_started.store(clusters - self.machine.clusters_waiting(), Relaxed);
        progress.interrupt.load(Relaxed)
    }

    /// Goes to a moment of this launch, or to its end if that comes first.
    pub fn seek(&mut self, clock: u64) -> Result<(), Error> {
        if clock < self.clock() {
            self.rewind(clock)?;
        }
        self.advance(&mut Search::new(&mut (), Wanted::Last, self.focus), clock)
    }

    /// Goes back to a moment of which `is_early_enough` holds, or to the start, unless it holds now.
    pub fn rewind_until(&mut self, is_early_enough: impl Fn(&Machine) -> bool) -> Result<(), Error> {
        if is_early_enough(&self.machine) {
            return Ok(());
        }
        let clock = self.checkpoints.machines().find(|machine| is_early_enough(machine)).map_or(0, Machine::clock);
        self.rewind(clock)
    }

    /// Goes back to `clock` or some time before it.
    fn rewind(&mut self, clock: u64) -> Result<(), Error> {
        match self.checkpoints.restore(clock, &mut self.memory)? {
            Some(restored) => (self.machine, self.edits_made) = restored,
            None => {
                let focus = self.focus;
                self.enter(self.number())?;
                self.focus = focus;
            }
        }
        self.unsaved = Duration::ZERO;
        self.advance(&mut Search::new(&mut (), Wanted::Last, self.focus), self.clock())
    }

    /// Runs to the probe's next hit in this launch, but not beyond `until`.
    pub fn find_next(&mut self, probe: &mut dyn Probe, options: Forward) -> Result<Option<Hit>, Error> {
        let wanted = Wanted::FirstAfter(Some(self.clock()).filter(|_| !options.includes_now));
        let mut search = Search { stops_at_exit: options.stops_at_exit, ..Search::new(probe, wanted, self.focus) };
        if !self.was_skipped {
            self.advance(&mut search, options.until.unwrap_or(u64::MAX))?;
        }
        Ok(search.hit)
    }

    /// Finds the probe's last hit in this launch before the present. It leaves the timeline at some earlier moment.
    pub fn find_previous(&mut self, probe: &mut dyn Probe) -> Result<Option<Hit>, Error> {
        self.fill_in()?;
        let mut end = self.clock();
        while end > 0 {
            let only = probe.only_warp();
            let had_finished =
                |machine: &Machine| only.is_some_and(|warp| matches!(machine.warp(warp), WarpStatus::Finished));
            let start = self
                .checkpoints
                .machines()
                .find(|machine| machine.clock() < end && !had_finished(machine))
                .map_or(0, Machine::clock);
            self.rewind(start)?;
            let start = self.clock();
            let had_not_started = only.is_some_and(|warp| matches!(self.machine.warp(warp), WarpStatus::NotStarted));
            let mut search = Search::new(probe, Wanted::Last, self.focus);
            // Once the one warp has finished there is nothing more to find.
            while self.status == Status::Stopped && self.clock() < end && !had_finished(&self.machine) {
                self.advance(&mut search, if only.is_some() { end.min(self.clock() + self.slice) } else { end })?;
                if self.report_progress() {
                    return Err(Error::Interrupted);
                }
            }
            if search.hit.is_some() || had_not_started {
                return Ok(search.hit);
            }
            end = start;
        }
        Ok(None)
    }

    /// Finds a probe's last hit in another launch, without going there.
    pub fn find_last_in<P: Probe>(
        &mut self,
        launch: usize,
        probe: impl FnOnce(&Launch) -> P,
    ) -> Result<Option<Hit>, Error> {
        self.progress.launch.store(launch, Relaxed);
        let mut memory = self.history.memory_before(launch, &self.progress.interrupt)?;
        let mut machine = self.history.machine(launch, &mut memory)?;
        let mut probe = probe(&machine.launch);
        self.history.play(&mut machine, &mut memory, &mut probe, &self.progress.interrupt)
    }

    /// Changes the present. Whatever was done later is forgotten.
    pub fn edit(&mut self, change: Change) -> Result<(), Error> {
        if self.was_skipped {
            return Err(
                "the launch was run as a whole, so there is no moment to change; step back into it first".into()
            );
        }
        let edit = Edit { clock: self.clock(), thread: self.focus, change };
        edit.apply(&mut self.machine, &mut self.memory)
            .ok_or("that cannot be changed: it is not a register or memory of a running thread")?;
        let edits = &mut self.history.revise(self.machine.launch.number).edits;
        edits.truncate(self.edits_made);
        edits.push(edit);
        self.edits_made += 1;
        if matches!(&self.status, Status::Faulted(_)) && self.machine.next().is_some() {
            self.status = Status::Stopped;
        }
        Ok(())
    }
}

/// How a search forward starts and ends.
#[derive(Clone, Copy, Debug, Default)]
pub struct Forward {
    /// Whether the instruction that is about to be executed can be the hit.
    pub includes_now: bool,
    /// Whether to stop when the focused thread exits.
    pub stops_at_exit: bool,
    pub until: Option<u64>,
}
