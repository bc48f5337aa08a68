//! How memory came to be what each launch starts from, so that any launch can be started again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::probe::{Hit, Probe, Search, Thread, Wanted};
use super::{Error, Settings};
use crate::machine::{Loader, Machine, Memory, Options, Pc, SLICE, Slot, Status};
use crate::replay::{self, Backend, Ending, Ran};
use crate::trace::{Trace, TraceError};

/// A change that the user made at some moment of a launch. It is made again whenever that moment is passed.
#[derive(Clone, Debug)]
pub struct Edit {
    pub clock: u64,
    pub thread: Thread,
    pub change: Change,
}

#[derive(Clone, Debug)]
pub enum Change {
    Register(Slot, u64),
    Memory {
        address: u64,
        bytes: Vec<u8>,
    },
    /// Lets this instruction's bad accesses through.
    Forgive(Pc),
}

impl Edit {
    /// `None` if there is nothing there to change.
    pub fn apply(&self, machine: &mut Machine, memory: &mut Memory) -> Option<()> {
        let Thread { warp, lane } = self.thread;
        match &self.change {
            Change::Register(slot, bits) => machine.registers_mut(warp)?.set(*slot, lane, *bits),
            Change::Memory { address, bytes } => machine.poke(memory, warp, lane, *address, bytes)?,
            Change::Forgive(pc) => machine.forgiven.push(*pc),
        }
        Some(())
    }
}

/// How one launch was run.
#[derive(Clone, Debug, Default)]
pub struct Course {
    /// In the order of their clocks.
    pub edits: Vec<Edit>,
    /// The one cluster that ran.
    pub isolated: Option<u64>,
    pub on_gpu: bool,
}

pub struct History {
    pub trace: Arc<Trace>,
    pub loader: Loader,
    /// The launch that started from the recorded state. Each later one starts from the result of the one before.
    pub base: usize,
    courses: BTreeMap<usize, Course>,
    /// Memory at the start of some launches after the base.
    snapshots: BTreeMap<usize, Memory>,
    /// Instructions run since the last snapshot, which decides whether another is worth its time.
    work: u64,
    snapshot_cap: usize,
    interpreter: Backend,
    gpu: Option<Backend>,
    device: u32,
    /// Whether the user has been told why there is no GPU.
    pub has_missed_gpu: bool,
}

impl History {
    pub fn new(trace: Arc<Trace>, settings: &Settings) -> Self {
        let loader = Loader::new(Options { fuse: settings.fuse, keep_registers: true });
        let interpreter =
            Backend::interpreter(settings.fuse, std::thread::available_parallelism().map_or(1, usize::from));
        let (base, courses, snapshots, work, gpu, has_missed_gpu) = Default::default();
        Self {
            trace,
            loader,
            base,
            courses,
            snapshots,
            work,
            snapshot_cap: settings.history_bytes / 4,
            interpreter,
            gpu,
            device: settings.device,
            has_missed_gpu,
        }
    }

    pub fn course(&self, launch: usize) -> &Course {
        const PLAIN: &Course = &Course { edits: Vec::new(), isolated: None, on_gpu: false };
        self.courses.get(&launch).unwrap_or(PLAIN)
    }

    /// Changes how a launch runs, and with that forgets all that came of it.
    pub fn revise(&mut self, launch: usize) -> &mut Course {
        self.courses.split_off(&(launch + 1));
        self.snapshots.split_off(&(launch + 1));
        self.courses.entry(launch).or_default()
    }

    /// Forgets every edit and result. Returns memory as the recording has it before `launch`.
    pub fn rebase(&mut self, launch: usize, interrupt: &AtomicBool) -> Result<Memory, replay::Error> {
        let mut memory = replay::memory_before(&self.trace, launch, &mut self.interpreter, interrupt)?;
        self.loader.launch(&mut memory, launch)?;
        self.base = launch;
        self.courses.clear();
        self.snapshots.clear();
        Ok(memory)
    }

    /// Whether every launch has been run as it was recorded, on the interpreter.
    pub fn is_plain(&self) -> bool {
        self.courses.values().all(|course| course.edits.is_empty() && !course.on_gpu)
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

    /// Brings memory from the end of a launch to the start of a later one, past launches that have no PTX to run.
    pub fn pass(&mut self, memory: &mut Memory, from: usize, to: usize) -> Result<(), TraceError> {
        for launch in &self.trace.launches[from + 1..to] {
            memory.prepare(launch)?;
            memory.apply(launch, launch.after.as_deref().unwrap_or_default())?;
        }
        memory.prepare(&self.trace.launches[to])?;
        self.offer_snapshot(to, memory)
    }

    /// Whether the user has changed anything in a launch before this one.
    pub fn has_edits_before(&self, launch: usize) -> bool {
        self.courses.range(..launch).any(|(_, course)| !course.edits.is_empty())
    }

    /// Memory as `launch` finds it.
    pub fn memory_before(&mut self, launch: usize, interrupt: &AtomicBool) -> Result<Memory, Error> {
        let (mut at, mut memory) = match self.snapshots.range(..=launch).next_back() {
            Some((&at, snapshot)) => (at, snapshot.fork()?),
            None => (
                self.base.min(launch),
                replay::memory_before(&self.trace, self.base.min(launch), &mut self.interpreter, interrupt)?,
            ),
        };
        while at < launch {
            self.rerun(at, &mut memory, interrupt)?;
            let next = self.next_runnable(at).unwrap_or(launch);
            self.pass(&mut memory, at, next)?;
            at = next;
        }
        Ok(memory)
    }

    fn rerun(&mut self, launch: usize, memory: &mut Memory, interrupt: &AtomicBool) -> Result<(), Error> {
        let course = self.course(launch).clone();
        if course.edits.is_empty() || course.on_gpu {
            return match self.run_whole(launch, memory, course.on_gpu, interrupt)?.ending {
                Ending::Finished => Ok(()),
                Ending::Interrupted(_) => Err(Error::Interrupted),
                Ending::Failed(failure) => {
                    Err(format!("launch {launch} failed when it was run again: {}", failure.report).into())
                }
            };
        }
        let mut machine = self.machine(launch, memory)?;
        self.play(&mut machine, memory, &mut (), interrupt).map(drop)
    }

    /// Runs a launch from its start to its end with its edits, and returns the probe's last hit.
    pub fn play(
        &mut self,
        machine: &mut Machine,
        memory: &mut Memory,
        probe: &mut dyn Probe,
        interrupt: &AtomicBool,
    ) -> Result<Option<Hit>, Error> {
        let mut search = Search::new(probe, Wanted::Last, Thread::default());
        for edit in &self.course(machine.launch.number).edits {
            run_until(machine, memory, &mut search, edit.clock, interrupt)?;
            edit.apply(machine, memory);
        }
        run_until(machine, memory, &mut search, u64::MAX, interrupt)?;
        self.add_work(machine.clock());
        Ok(search.hit)
    }

    /// A machine at the start of `launch`.
    pub fn machine(&mut self, launch: usize, memory: &mut Memory) -> Result<Machine, TraceError> {
        self.trace.launch(launch)?.check_inputs()?;
        let mut machine = Machine::new(self.loader.launch(memory, launch)?);
        if let Some(cluster) = self.course(launch).isolated {
            machine.restrict_to(cluster..cluster + 1);
        }
        Ok(machine)
    }

    /// Starts the GPU backend if it has not been. Returns the device's name, or why there is none.
    pub fn find_gpu(&mut self) -> Result<String, String> {
        if self.gpu.is_none() {
            self.gpu = Some(Backend::gpu(self.loader.options.fuse, self.device).map_err(|error| error.to_string())?);
        }
        Ok(self.gpu_name())
    }

    pub fn gpu_name(&self) -> String {
        self.gpu.as_ref().and_then(Backend::device_name).unwrap_or("GPU").into()
    }

    /// Runs a launch on a backend, with the edits that were made to global memory before it started.
    pub fn run_whole(
        &mut self,
        launch: usize,
        memory: &mut Memory,
        on_gpu: bool,
        interrupt: &AtomicBool,
    ) -> Result<Ran, Error> {
        for edit in &self.course(launch).edits {
            if let Change::Memory { address, bytes } = &edit.change {
                memory.load_module(self.trace.launches[launch].module)?;
                memory.poke(*address, bytes);
            }
        }
        let ran =
            self.gpu.as_mut().filter(|_| on_gpu).unwrap_or(&mut self.interpreter).run(memory, launch, interrupt)?;
        // A GPU might not give the same result twice, so its result is always worth keeping.
        self.add_work(ran.instructions.unwrap_or(u64::MAX));
        Ok(ran)
    }

    pub fn add_work(&mut self, instructions: u64) {
        self.work = self.work.saturating_add(instructions);
    }

    /// Keeps a copy of memory at the start of `launch`, if copying is much quicker than running up to there again.
    fn offer_snapshot(&mut self, launch: usize, memory: &Memory) -> Result<(), TraceError> {
        let size = memory.loaded_size();
        if size <= self.snapshot_cap && self.work >= size as u64 / 4 {
            self.work = 0;
            self.snapshots.insert(launch, memory.fork()?);
            while self.heap_size() > self.snapshot_cap || self.snapshots.len() > 64 {
                self.snapshots.pop_first();
            }
        }
        Ok(())
    }

    pub fn heap_size(&self) -> usize {
        self.snapshots.values().map(Memory::loaded_size).sum()
    }
}

fn run_until(
    machine: &mut Machine,
    memory: &mut Memory,
    search: &mut Search,
    until: u64,
    interrupt: &AtomicBool,
) -> Result<(), Error> {
    while machine.run(memory, search, until.min(machine.clock() + SLICE)) == Status::Stopped && machine.clock() < until
    {
        if interrupt.load(std::sync::atomic::Ordering::Relaxed) {
            return Err(Error::Interrupted);
        }
    }
    Ok(())
}
