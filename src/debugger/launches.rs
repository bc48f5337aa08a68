//! Choosing a launch, a block and a thread, and passing from one launch to another.

use std::fmt;

use super::command::Command;
use super::history::Change;
use super::probe::{Thread, ThreadProbe};
use super::timeline::Forward;
use super::{Debugger, Error};
use crate::machine::{Status, Step, WarpStatus};
use crate::replay::Ending;
use crate::trace::Dim3;

/// Where the memory that the debugger shows came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Provenance {
    Recorded,
    Interpreted,
    /// With the device's name.
    Gpu(String),
    Edited,
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Recorded => f.write_str("recorded"),
            Self::Interpreted => f.write_str("interpreted"),
            Self::Gpu(_) => f.write_str("from the GPU"),
            Self::Edited => f.write_str("edited"),
        }
    }
}

/// A block that is not reached within this many instructions, a fraction of a second, is far ahead.
const NEAR: u64 = 2_000_000;
/// It is run to all the same if the way there seems to be no longer than this.
const WORTH_RUNNING: u64 = 20_000_000;

impl Debugger {
    pub fn provenance(&self) -> Provenance {
        let (history, number) = (&self.timeline.history, self.launch().number);
        let last_whole = if self.timeline.was_skipped {
            Some(number)
        } else {
            number.checked_sub(1).filter(|&last| last >= history.base)
        };
        match last_whole {
            _ if self.timeline.has_edits() => Provenance::Edited,
            Some(last) if history.course(last).on_gpu => Provenance::Gpu(history.gpu_name()),
            None if self.clock() == 0 && (number == 0 || self.trace.launches[number - 1].after.is_some()) => {
                Provenance::Recorded
            }
            _ => Provenance::Interpreted,
        }
    }

    pub fn is_isolated(&self) -> bool {
        self.timeline.history.course(self.launch().number).isolated.is_some()
    }

    pub(super) fn restart_from_recording(&mut self, number: usize) -> Result<(), Error> {
        self.trace.launch(number)?;
        let had_edits = self.timeline.has_edits();
        self.timeline.restart_from_recording(number)?;
        self.earlier_output.clear();
        self.results.forget_from(0);
        if had_edits {
            self.note("The edits are dropped.");
        }
        Ok(())
    }

    /// From the end of this launch to the start of the next. Returns false if there is no going on.
    pub(super) fn leave_launch(&mut self) -> Result<bool, Error> {
        let number = self.launch().number;
        if self.is_isolated() {
            self.note("The isolated block has finished. The launch's result needs the others: `isolate off` or `boundary` runs them.");
            return Ok(false);
        }
        let Some(next) = self.timeline.history.next_runnable(number) else {
            self.note("This is the end of the trace.");
            return Ok(false);
        };
        let host_writes = self.trace.launches[number + 1..=next]
            .iter()
            .any(|launch| !launch.before.is_empty() || launch.number < next);
        let is_changed = self.timeline.has_edits() || self.results.has_mismatch_by(number);
        self.earlier_output.insert(number, self.timeline.machine.output.clone());
        self.timeline.cross(next)?;
        if host_writes && is_changed {
            self.note(format!("Warning: what was written before launch {next} is as recorded, and may have depended on a result that has changed."));
        }
        Ok(true)
    }

    /// Goes to the end of the launch before this one. Returns false if there is none.
    pub(super) fn enter_previous_end(&mut self) -> Result<bool, Error> {
        let Some(previous) = self.timeline.history.previous_runnable(self.launch().number) else {
            self.note("This is the start of the trace.");
            return Ok(false);
        };
        self.timeline.enter(previous)?;
        self.timeline.seek(u64::MAX).map(|()| true)
    }

    pub(super) fn run_to_boundary(&mut self) -> Result<(), Error> {
        let (number, interrupt) = (self.launch().number, self.progress().interrupt.clone());
        let history = &mut self.timeline.history;
        let gpu = history.find_gpu();
        let (old, mut memory) = (history.course(number).clone(), history.memory_before(number, &interrupt)?);
        let layout = self.timeline.machine.launch.program.layout;
        let is_global = |address| layout.space_of(address) == crate::machine::memory::AddressSpace::Global;
        let course = history.revise(number);
        // A backend cannot stop in the middle of a launch to make an edit.
        course.edits.retain(|edit| {
            edit.clock == 0 && matches!(edit.change, Change::Memory { address, .. } if is_global(address))
        });
        (course.isolated, course.on_gpu) = (None, gpu.is_ok());
        let dropped = old.edits.len() - course.edits.len();
        memory.forget_writes();
        let ran = history.run_whole(number, &mut memory, gpu.is_ok(), &interrupt);
        if !ran.as_ref().is_ok_and(|ran| ran.ending == Ending::Finished) {
            *history.revise(number) = old;
        }
        let ran = ran?;
        match (ran.ending, &gpu) {
            (Ending::Interrupted(_), _) => return Err(Error::Interrupted),
            (Ending::Failed(failure), Ok(_)) => {
                self.notes.extend(format!("Launch {number} {}", failure.report).lines().map(String::from));
                return Ok(());
            }
            (Ending::Failed(_), Err(_)) => {
                self.timeline.seek(u64::MAX)?;
                return self.report_halt();
            }
            (Ending::Finished, Ok(name)) => self.note(format!("Launch {number} ran on the GPU ({name}).")),
            (Ending::Finished, Err(why)) => {
                self.note(format!("Launch {number} ran on the interpreter."));
                if !std::mem::replace(&mut self.timeline.history.has_missed_gpu, true) {
                    self.note(format!("No GPU: {why}"));
                }
            }
        }
        if dropped > 0 {
            self.note("It ran from its start, without the edits that were made along the way.");
        }
        self.timeline.skip_to_end(memory, ran.output);
        self.results.forget_from(number);
        self.compare_results()?;
        self.leave_launch().map(drop)
    }

    pub(super) fn choose(&mut self, block: Option<Dim3>, thread: Option<Dim3>) -> Result<(), Error> {
        let chosen = self.thread_at(block, thread)?;
        if self.is_isolated()
            && self.launch().cluster_of(chosen.warp.block).0 != self.launch().cluster_of(self.focus().warp.block).0
        {
            self.set_isolation(Some(chosen.warp.block))?;
        }
        if self.distant.replace(chosen).is_some_and(|distant| distant.warp.block == chosen.warp.block) {
            return Ok(());
        }
        if self.go_to_thread(chosen, Some(self.clock() + NEAR))? {
            return Ok(());
        }
        let started = self.launch().cluster_count() - self.timeline.machine.clusters_waiting();
        let to_go = (self.clock() / started.max(1))
            .saturating_mul((self.launch().cluster_of(chosen.warp.block).0 + 1).saturating_sub(started));
        if to_go <= WORTH_RUNNING {
            return self.go_to_thread(chosen, None).map(drop);
        }
        self.distant = Some(chosen);
        let block = chosen.coordinates(self.launch()).0;
        self.note(format!("Block {block} is about {} million instructions ahead. `isolate` runs it alone, at once; any other command runs up to it first.", to_go / 1_000_000));
        Ok(())
    }

    /// Missing coordinates are those of the thread that was chosen last.
    fn thread_at(&self, block: Option<Dim3>, thread: Option<Dim3>) -> Result<Thread, Error> {
        let (launch, present) = (self.launch(), self.distant.unwrap_or(self.focus()).coordinates(self.launch()));
        let (block, thread) = (block.unwrap_or(present.0), thread.unwrap_or(present.1));
        Thread::at(launch, block, thread).ok_or_else(|| match launch.grid.index(block) {
            None => format!("there is no block {block} in a grid of {}", launch.grid).into(),
            Some(_) => format!("there is no thread {thread} in a block of {}", launch.block).into(),
        })
    }

    /// Runs to a thread that was chosen earlier, unless the command makes that needless.
    pub(super) fn reach_distant(&mut self, command: &Command) -> Result<(), Error> {
        use Command::*;
        match command {
            Block(_) | Thread(_) | Isolate(_) | Help(_) | Quit => {}
            Launch(_) | Goto(_) | GotoBookmark(_) | Boundary | Unisolate | Reload => self.distant = None,
            _ => self.run_to_distant()?,
        }
        Ok(())
    }

    fn run_to_distant(&mut self) -> Result<(), Error> {
        if let Some(thread) = self.distant {
            self.go_to_thread(thread, None)?;
            self.settle();
        }
        Ok(())
    }

    /// Focuses a thread: at its first instruction if it has not started, and at its last if it has exited.
    /// Returns false if it has not started by `until`.
    fn go_to_thread(&mut self, thread: Thread, until: Option<u64>) -> Result<bool, Error> {
        self.distant = None;
        self.timeline.fill_in()?;
        let before = std::mem::replace(&mut self.timeline.focus, thread);
        if let WarpStatus::NotStarted = self.timeline.machine.warp(thread.warp) {
            let options = Forward { includes_now: true, stops_at_exit: false, until };
            if self.timeline.find_next(&mut ThreadProbe::new(thread, |_: &Step| true), options)?.is_none() {
                self.timeline.focus = before;
                self.follow_machine();
                if *self.status() != Status::Stopped {
                    self.note(format!(
                        "The launch stops before {} starts; `isolate` can run its block alone.",
                        thread.describe(self.launch())
                    ));
                    self.report_halt()?;
                }
                return Ok(*self.status() != Status::Stopped);
            }
        } else if self.pc().is_none() && self.retreat_thread(None, |_| true)? {
            self.note("The thread had exited; this is its last instruction.");
        }
        Ok(true)
    }

    /// Restarts the launch with only this block's cluster, or with all.
    pub(super) fn set_isolation(&mut self, block: Option<u64>) -> Result<(), Error> {
        let (number, cluster) = (self.launch().number, block.map(|block| self.launch().cluster_of(block).0));
        let course = self.timeline.history.revise(number);
        let had_edits = !std::mem::take(&mut course.edits).is_empty();
        (course.isolated, course.on_gpu) = (cluster, false);
        self.timeline.restart()?;
        if had_edits {
            self.note("This launch's edits are dropped.");
        }
        Ok(())
    }

    pub(super) fn isolate(&mut self, block: Option<Dim3>) -> Result<(), Error> {
        let thread = self.thread_at(block, None)?;
        self.set_isolation(Some(thread.warp.block))?;
        let what = if self.launch().cluster.volume() > 1 { "The cluster of block" } else { "Block" };
        self.note(format!(
            "{what} {} runs alone, without what other blocks write.",
            thread.coordinates(self.launch()).0
        ));
        self.go_to_thread(thread, None).map(drop)
    }

    pub(super) fn unisolate(&mut self) -> Result<(), Error> {
        if !self.is_isolated() {
            return Err("no block is isolated".into());
        }
        self.note("The launch starts again with all its blocks.");
        self.set_isolation(None)
    }
}
