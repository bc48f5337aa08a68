//! Rebuilding the memory that any launch starts from, by running the launches before it as their plans say.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::plans::{Change, Plan, Plans, Start};
use super::snapshots::Snapshots;
use crate::debugger::error::Error;
use crate::gpu::GpuError;
use crate::machine::{INTERRUPT_INTERVAL, Launch, Loader, Machine, Memory, Options, RegisterId, Status};
use crate::replay::binding;
use crate::replay::walk::Walker;
use crate::replay::{Backend, Ending, Ran, all_cores};
use crate::trace::{Patch, Target, Trace, TraceError};

pub struct History {
    pub trace: Arc<Trace>,
    pub plans: Plans,
    loader: Loader,
    interpreter: Backend,
    gpu: Option<Backend>,
    interrupt: Arc<AtomicBool>,
    /// Of launches that start from the result of another, and of launches as the recording has them.
    carried: Snapshots,
    recorded: Snapshots,
    /// The recording at the end of the last launch without PTX that was passed.
    recording: Option<Walker>,
}

impl History {
    pub(super) fn new(trace: Arc<Trace>, fuse: bool, snapshot_bytes: usize, interrupt: Arc<AtomicBool>) -> Self {
        Self {
            trace,
            plans: Plans::default(),
            loader: Loader::new(Options { fuse, keep_registers: true }),
            interpreter: Backend::interpreter(fuse, all_cores()),
            gpu: None,
            interrupt,
            carried: Snapshots::new(snapshot_bytes - snapshot_bytes / 4),
            recorded: Snapshots::new(snapshot_bytes / 4),
            recording: None,
        }
    }

    pub fn is_runnable(&self, launch: usize) -> bool {
        self.trace.launches[launch].no_ptx.is_none()
    }

    pub fn next_runnable(&self, launch: usize) -> Option<usize> {
        (launch + 1..self.trace.launches.len()).find(|&next| self.is_runnable(next))
    }

    pub fn previous_runnable(&self, launch: usize) -> Option<usize> {
        (0..launch).rfind(|&previous| self.is_runnable(previous))
    }

    /// The plan of a launch that is about to be changed. All that came of it is forgotten.
    pub(super) fn revise(&mut self, launch: usize) -> &mut Plan {
        self.carried.forget_from(launch + 1);
        self.plans.revise(launch)
    }

    pub(super) fn forget_all(&mut self) {
        self.plans.clear();
        self.carried.forget_from(0);
    }

    /// Whether products are fused into sums.
    pub fn fuses(&self) -> bool {
        self.loader.options.fuse
    }

    /// The start of a launch as the recording has it.
    pub fn recorded_start(&mut self, launch: usize) -> Result<Walker, Error> {
        self.trace.launch(launch)?;
        let mut walker = match self.recorded.at_or_before(launch) {
            Some((number, memory)) => Walker::resume(&self.trace, number, memory.fork()?),
            None => Walker::new(&self.trace)?,
        };
        while walker.number() < launch {
            walker.step_toward(launch, &mut self.interpreter, &self.interrupt)?;
            self.recorded.offer(&walker)?;
        }
        Ok(walker)
    }

    /// The start of a launch as the plans have it.
    pub fn start(&mut self, launch: usize) -> Result<Walker, Error> {
        self.trace.launch(launch)?;
        let mut first = launch;
        let snapshot = self.carried.at_or_before(launch);
        while snapshot.is_none_or(|(number, _)| number != first)
            && self.plans.start_of(first) == Start::Carried
            && let Some(previous) = self.previous_runnable(first)
        {
            first = previous;
        }
        let mut walker = match snapshot.filter(|&(number, _)| number == first) {
            Some((_, memory)) => Walker::resume(&self.trace, first, memory.fork()?),
            None => self.recorded_start(first)?,
        };
        while walker.number() < launch {
            self.rerun(&mut walker)?;
            let next = self.next_runnable(walker.number()).map_or(launch, |next| next.min(launch));
            self.carry(&mut walker, next)?;
        }
        Ok(walker)
    }

    /// From the start of a launch to its end, with all its blocks, and with the edits that fit that.
    fn rerun(&mut self, walker: &mut Walker) -> Result<(), Error> {
        let launch = walker.number();
        let on_gpu = self.plans.is_on_gpu(launch);
        // The edits of an isolated run belong to its clocks, which mean other moments when all blocks run.
        let is_whole = on_gpu || self.plans.edits(launch).is_empty() || self.plans.isolated(launch).is_some();
        let output = if is_whole {
            let ran = self.run_whole(walker, on_gpu)?;
            match ran.ending {
                Ending::Finished => ran.output,
                Ending::Interrupted(place) => return Err(Error::Interrupted(place)),
                Ending::Failed(failure) => return Err(Error::RerunFailed { launch, report: failure.report }),
            }
        } else {
            let mut machine = self.machine(launch, &mut walker.memory)?;
            if let Status::Faulted(fault) = self.play(&mut machine, &mut walker.memory)? {
                return Err(Error::RerunFailed { launch, report: fault.report(&machine.launch) });
            }
            machine.output
        };
        self.plans.enter(launch, self.plans.start_of(launch)).output = output;
        Ok(())
    }

    /// From the end of a launch to the start of a later one, past those between, which have no PTX.
    pub(super) fn carry(&mut self, walker: &mut Walker, to: usize) -> Result<(), Error> {
        let from = walker.number();
        walker.advance()?;
        while walker.number() < to {
            self.finish_without_ptx(walker, from)?;
            walker.advance()?;
        }
        Ok(self.carried.offer(walker)?)
    }

    /// From the start of a launch without PTX to its end. `last_run` is the last launch before it that was run.
    ///
    /// Its recorded patches may be wider than what it changed. They must not put recorded values back over those that an
    /// edit or other code has given, so only the changes are taken.
    pub fn finish_without_ptx(&mut self, walker: &mut Walker, last_run: usize) -> Result<(), Error> {
        let may_differ = |patch: &Patch| match &patch.target {
            Target::Buffer(id) => self.trace.buffer(*id).lifetime.start <= last_run,
            Target::Symbol(_) => true,
        };
        if !walker.launch().after.iter().flatten().any(may_differ) {
            return Ok(walker.finish(&mut self.interpreter, &self.interrupt)?);
        }
        let mut recording = match self.recording.take().filter(|recording| recording.number() < walker.number()) {
            Some(mut recording) => {
                recording.advance()?;
                recording.go_to(walker.number(), &mut self.interpreter, &self.interrupt)?;
                recording
            }
            None => self.recorded_start(walker.number())?,
        };
        let changes = recording.recorded_changes()?;
        recording.take_recorded_result()?;
        for patch in walker.launch().after.clone().iter().flatten() {
            binding::resolve(&self.trace, &mut walker.memory, recording.launch(), &patch.target)?;
        }
        for (id, ranges) in changes.iter() {
            let region = recording.memory.region(id);
            let bytes = region.bytes()?;
            for range in ranges {
                walker.memory.poke(region.address + range.start, &bytes[range.start as usize..range.end as usize]);
            }
        }
        self.recording = Some(recording);
        Ok(())
    }

    /// Runs a launch from its start, with its edits, as far as it goes.
    fn play(&mut self, machine: &mut Machine, memory: &mut Memory) -> Result<Status, Error> {
        for edit in self.plans.edits(machine.launch.number) {
            run_until(machine, memory, edit.clock, &self.interrupt)?;
            edit.apply(machine, memory);
        }
        let status = run_until(machine, memory, u64::MAX, &self.interrupt)?;
        self.add_work(machine.clock());
        Ok(status)
    }

    /// A launch lowered so that every register keeps its value.
    pub fn load(&mut self, launch: usize, memory: &mut Memory) -> Result<Arc<Launch>, TraceError> {
        binding::load(&self.trace, memory, launch, &mut self.loader)
    }

    /// A launch lowered for speed, in which only the `watched` registers keep their values.
    pub(super) fn load_allocated(
        &mut self,
        launch: usize,
        memory: &mut Memory,
        watched: &[RegisterId],
    ) -> Result<Arc<Launch>, TraceError> {
        binding::load_allocated(&self.trace, memory, launch, &mut self.loader, watched)
    }

    /// A machine at the start of `launch`.
    pub(super) fn machine(&mut self, launch: usize, memory: &mut Memory) -> Result<Machine, TraceError> {
        self.trace.launch(launch)?.check_inputs()?;
        let mut machine = Machine::new(self.load(launch, memory)?);
        if let Some(cluster) = self.plans.isolated(launch) {
            machine.restrict_to(cluster..cluster + 1);
        }
        Ok(machine)
    }

    /// Starts the GPU backend if it has not been.
    pub fn open_gpu(&mut self, device: u32) -> Result<(), GpuError> {
        if self.gpu.is_none() {
            self.gpu = Some(Backend::gpu(self.fuses(), device)?);
        }
        Ok(())
    }

    pub fn gpu_name(&self) -> Option<&str> {
        self.gpu.as_ref()?.device_name()
    }

    /// Runs a launch on a backend, with those of its edits that are inputs.
    pub(super) fn run_whole(&mut self, walker: &mut Walker, on_gpu: bool) -> Result<Ran, Error> {
        let launch = walker.number();
        for edit in self.plans.edits(launch).iter().filter(|edit| edit.is_input) {
            if let Change::Memory { address, bytes } = &edit.change {
                walker.load_module()?;
                walker.memory.poke(*address, bytes);
            }
        }
        let backend = self.gpu.as_mut().filter(|_| on_gpu).unwrap_or(&mut self.interpreter);
        let ran = backend.run_at(walker, &self.interrupt)?;
        // A GPU might not give the same result twice, so its result is always worth keeping.
        self.add_work(ran.instructions.unwrap_or(u64::MAX));
        Ok(ran)
    }

    pub(super) fn add_work(&mut self, instructions: u64) {
        self.carried.add_work(instructions);
    }

    pub(super) fn heap_size(&self) -> usize {
        self.carried.heap_size() + self.recorded.heap_size()
    }
}

fn run_until(machine: &mut Machine, memory: &mut Memory, until: u64, interrupt: &AtomicBool) -> Result<Status, Error> {
    loop {
        let status = machine.run(memory, &mut (), until.min(machine.clock() + INTERRUPT_INTERVAL));
        if status != Status::Stopped || machine.clock() >= until {
            return Ok(status);
        }
        if interrupt.load(Relaxed) {
            return Err(Error::Interrupted(None));
        }
    }
}
