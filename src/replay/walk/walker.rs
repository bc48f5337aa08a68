//! Memory at one launch of a trace, and the steps to the next.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::writes::Writes;
use crate::machine::memory::RegionId;
use crate::machine::{self, Loader, Memory, RegisterId};
use crate::replay::binding;
use crate::replay::{Backend, Ending, Error, Ran};
use crate::trace::{Launch, ModuleId, Patch, Trace, TraceError};

/// Where the memory that a launch leaves for the next one comes from.
#[derive(Clone, Copy, Debug)]
pub enum ResultSource<'a> {
    /// The trace holds everything that it changed.
    Recorded(&'a [Patch]),
    /// It changes nothing. It faulted when it was recorded; or it was cut off, and later launches bring their own inputs;
    /// or it is GPGPU-Sim's, whose launches stand alone.
    Unchanged,
    /// It has to be run.
    Computed,
    /// It has neither a recorded result nor PTX, for this reason. No later launch can be reached.
    Unknown(&'a str),
}

impl<'a> ResultSource<'a> {
    pub fn of(trace: &Trace, launch: &'a Launch) -> Self {
        match (&launch.after, &launch.no_ptx) {
            (Some(after), _) => Self::Recorded(after),
            _ if launch.fault.is_some() || launch.is_cut_off || trace.is_legacy => Self::Unchanged,
            (None, None) => Self::Computed,
            (None, Some(reason)) => Self::Unknown(reason),
        }
    }

    /// Whether the next launch can start without this one having been run.
    pub fn is_in_trace(self) -> bool {
        matches!(self, Self::Recorded(_) | Self::Unchanged)
    }
}

/// Stands at one launch of a trace.
///
/// It arrives at the launch's start. [`Self::finish`] brings memory to its end, and [`Self::advance`] to the start of the
/// next. A caller that runs the launch itself then either advances at once, to carry its own result on, or first calls
/// [`Self::settle`], to go on as every other command does.
pub struct Walker {
    trace: Arc<Trace>,
    number: usize,
    pub memory: Memory,
}

impl Walker {
    /// At the start of launch 0.
    pub fn new(trace: &Arc<Trace>) -> Result<Self, TraceError> {
        trace.check_size()?;
        let mut memory = Memory::default();
        binding::prepare(trace, &mut memory, trace.launch(0)?)?;
        Ok(Self::resume(trace, 0, memory))
    }

    /// At the start of launch `number`. An earlier launch is run only if the trace does not have its result.
    pub fn at(trace: &Arc<Trace>, number: usize, backend: &mut Backend, interrupt: &AtomicBool) -> Result<Self, Error> {
        trace.launch(number)?;
        let mut walker = Self::new(trace)?;
        walker.go_to(number, backend, interrupt)?;
        Ok(walker)
    }

    /// At launch `number`, with memory that the caller has kept from an earlier walker there.
    pub fn resume(trace: &Arc<Trace>, number: usize, memory: Memory) -> Self {
        Self { trace: trace.clone(), number, memory }
    }

    /// A copy that shares nothing with this one. Regions that have not been read yet cost nothing.
    pub fn fork(&self) -> Result<Self, TraceError> {
        Ok(Self::resume(&self.trace, self.number, self.memory.fork()?))
    }

    /// A copy that walks `variant`: this trace with other PTX for `module`, and perhaps more buffers at the end.
    pub fn fork_for_variant(&self, variant: &Arc<Trace>, module: ModuleId) -> Result<Self, TraceError> {
        let memory = binding::fork_for_variant(&self.trace, &self.memory, variant, module)?;
        Ok(Self::resume(variant, self.number, memory))
    }

    pub fn trace(&self) -> &Arc<Trace> {
        &self.trace
    }

    pub fn number(&self) -> usize {
        self.number
    }

    pub fn launch(&self) -> &Launch {
        &self.trace.launches[self.number]
    }

    pub fn result_source(&self) -> ResultSource<'_> {
        ResultSource::of(&self.trace, self.launch())
    }

    /// Gives the variables of this launch's module their memory, so that they can be shown or compared.
    pub fn load_module(&mut self) -> Result<(), TraceError> {
        let module = self.launch().module;
        binding::load_module(&self.trace, &mut self.memory, module).map(drop)
    }

    /// This launch, lowered and ready to run on [`Self::memory`].
    pub fn load(&mut self, loader: &mut Loader) -> Result<Arc<machine::Launch>, TraceError> {
        binding::load(&self.trace, &mut self.memory, self.number, loader)
    }

    /// As [`Self::load`], but faster to run. Of its registers, only the `watched` ones show their values.
    pub fn load_allocated(
        &mut self,
        loader: &mut Loader,
        watched: &[RegisterId],
    ) -> Result<Arc<machine::Launch>, TraceError> {
        binding::load_allocated(&self.trace, &mut self.memory, self.number, loader, watched)
    }

    /// All that the host set between the last launch and this one.
    pub fn host_writes(&mut self) -> Result<Writes, TraceError> {
        let launch = &self.trace.launches[self.number];
        Writes::covered_by(&self.trace, &mut self.memory, launch, &launch.before)
    }

    /// At the start of a launch: the elements that its recorded result changes, which are all that a launch without PTX
    /// counts as having written. Its patches may cover more.
    pub fn recorded_changes(&mut self) -> Result<Writes, TraceError> {
        let launch = &self.trace.launches[self.number];
        Writes::changed_by(&self.trace, &mut self.memory, launch, launch.after.as_deref().unwrap_or_default())
    }

    /// From the start of this launch to its end, if the trace has its result. Returns whether it has.
    pub fn take_recorded_result(&mut self) -> Result<bool, TraceError> {
        let launch = &self.trace.launches[self.number];
        let source = ResultSource::of(&self.trace, launch);
        if let ResultSource::Recorded(after) = source {
            binding::apply(&self.trace, &mut self.memory, launch, after)?;
        }
        Ok(source.is_in_trace())
    }

    /// From the start of this launch to its end. It is run only if the trace does not have its result.
    pub fn finish(&mut self, backend: &mut Backend, interrupt: &AtomicBool) -> Result<(), Error> {
        self.finish_for(self.number + 1, backend, interrupt)
    }

    /// As [`Self::finish`], on the way to launch `wanted`.
    fn finish_for(&mut self, wanted: usize, backend: &mut Backend, interrupt: &AtomicBool) -> Result<(), Error> {
        let why = match self.result_source() {
            ResultSource::Recorded(_) if matches!(backend, Backend::Interpreter { .. }) && self.may_share_heap()? => {
                self.keep_start();
                let ending = backend.run_at(self, interrupt)?.ending;
                self.settle(ending == Ending::Finished)?;
                return if let Ending::Interrupted(place) = ending { Err(Error::Interrupted(place)) } else { Ok(()) };
            }
            ResultSource::Recorded(_) | ResultSource::Unchanged => {
                self.take_recorded_result()?;
                return Ok(());
            }
            ResultSource::Unknown(reason) => format!("it cannot be run: {reason}"),
            ResultSource::Computed => match backend.run_at(self, interrupt)?.ending {
                Ending::Finished => return Ok(()),
                Ending::Interrupted(place) => return Err(Error::Interrupted(place)),
                Ending::Failed(failure) => failure.report,
            },
        };
        Err(Error::EarlierLaunch { wanted, earlier: self.number, why })
    }

    /// Whether it may hand child launches memory from the device heap, which no recorded result has.
    fn may_share_heap(&self) -> Result<bool, TraceError> {
        const ALLOCATORS: [&str; 3] = ["malloc", "__cuda_syscall_aligned_malloc", "__cudaCDP2Malloc"];
        if !self.launch().lists_children() {
            return Ok(false);
        }
        let module = self.trace.module(self.launch().module)?;
        Ok(ALLOCATORS.iter().any(|name| module.function_index(name).is_some()))
    }

    /// Call this at the start of a launch, before running it, if [`Self::settle`] is to follow. Where the trace's result
    /// will replace that of the run, memory then keeps what the run overwrites.
    pub fn keep_start(&mut self) {
        self.memory.keep_history(self.result_source().is_in_trace());
    }

    /// After the caller's own run: leaves memory as [`Self::finish`] would have. Returns false if that takes a run to the
    /// end of the launch, and there was none.
    pub fn settle(&mut self, run_finished: bool) -> Result<bool, TraceError> {
        let mut undo = self.memory.take_undo();
        self.memory.keep_history(false);
        if self.result_source().is_in_trace() {
            // No trace holds the device heap, so the run's is the only one that a later launch can have.
            undo.spare(RegionId::Heap);
            self.memory.undo(&undo)?;
        }
        Ok(self.take_recorded_result()? || run_finished)
    }

    /// From the end of this launch to the start of the next, with memory as it is.
    pub fn advance(&mut self) -> Result<(), TraceError> {
        let next = self.trace.launch(self.number + 1)?;
        self.number = next.number;
        binding::prepare(&self.trace, &mut self.memory, next)
    }

    /// From the start of this launch to the start of launch `number`, unless it is there or further already.
    pub fn go_to(&mut self, number: usize, backend: &mut Backend, interrupt: &AtomicBool) -> Result<(), Error> {
        while self.number < number {
            self.step_toward(number, backend, interrupt)?;
        }
        Ok(())
    }

    /// From the start of this launch to the start of the next, on the way to launch `wanted`.
    pub fn step_toward(&mut self, wanted: usize, backend: &mut Backend, interrupt: &AtomicBool) -> Result<(), Error> {
        self.finish_for(wanted, backend, interrupt)?;
        Ok(self.advance()?)
    }
}

impl Backend {
    /// Runs the launch at whose start the walker stands, on the walker's memory.
    pub fn run_at(&mut self, walker: &mut Walker, interrupt: &AtomicBool) -> Result<Ran, Error> {
        self.launch(&walker.trace, &mut walker.memory, walker.number, interrupt)
    }
}
