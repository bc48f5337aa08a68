//! CUDA's runtime and driver without a GPU: running a whole program with the interpreter as its device.
//!
//! A shim for CUDA's libraries (`shim/`, which `build.rs` compiles) sends each call here. [`api`] reads its arguments
//! from the program's memory and answers it, from the state of that process's [`Gpu`]. What a call puts in a stream is
//! done before the call returns, which is one of the orders that CUDA allows. Only a kernel's output and its fault are
//! held back until the program waits, as on a GPU. [`execution`] runs each kernel, and has the recorder save it.

mod api;
mod enums;
mod execution;
mod failure;
mod gpu;
mod hardware;
mod host;
mod install;
mod libraries;
mod logging;
mod memory;
mod protocol;
mod reporter;
mod task;
mod watch;

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use rustc_hash::FxHashMap;

use self::api::{Api, Served};
use self::failure::{Outcome, Status};
use self::gpu::{Gpu, Work};
pub use self::install::install_shims;
use self::logging::Origin;
use self::protocol::{Call, HOST_ACCESS, Hello, Order};
use self::reporter::Reporter;
use crate::card::Card;
use crate::record::remote::{Link, Server};
use crate::record::wire;
use crate::trace::host::Action;

/// How launches are run, and which are saved.
#[derive(Clone, Copy)]
pub struct Policy {
    /// Whether a kernel goes on past a bad access, which then reads zeros or writes nothing.
    pub passes_bad_accesses: bool,
    /// Whether only the launches inside `wys.recording()` blocks are saved.
    pub saves_marked_only: bool,
}

impl Policy {
    /// A side trace is made to be checked.
    const OF_SIDE_TRACES: Self = Self { passes_bad_accesses: true, saves_marked_only: false };
}

/// What all the processes of one program share.
pub struct Emulator<'s> {
    reporter: Reporter<'s>,
    policy: Policy,
    /// How many devices the program sees.
    devices: i32,
    /// The card that the user has chosen.
    card: Option<Card>,
    processes: Mutex<FxHashMap<u32, Weak<Attached>>>,
    is_stopped: AtomicBool,
}

/// A process, for as long as it has a connection.
struct Attached {
    gpu: Mutex<Gpu>,
    has_ended: AtomicBool,
    /// Stops its kernels, once it has ended or the user has asked.
    interrupt: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'s> Emulator<'s> {
    /// `warn` tells the user something while the program runs.
    pub fn new(server: &'s Server, warn: &'s (dyn Fn(&str) + Sync), policy: Policy) -> Self {
        let reporter = Reporter { server, warn };
        Self { reporter, policy, card: None, devices: 1, processes: Mutex::default(), is_stopped: false.into() }
    }

    /// Without a card, each process gets one that fits its PTX.
    pub fn on_card(self, card: Option<Card>) -> Self {
        Self { card, ..self }
    }

    /// The program then sees this many devices, all of the same card.
    pub fn with_devices(self, devices: i32) -> Self {
        Self { devices, ..self }
    }

    /// Stops the kernels that are running, and all later ones. A process that waits for one could not end otherwise.
    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
        for process in lock(&self.processes).values().filter_map(Weak::upgrade) {
            process.interrupt.store(true, Relaxed);
        }
    }

    /// Answers one connection's calls, until its process ends.
    pub fn serve(&self, socket: UnixStream) -> io::Result<()> {
        Link::open(socket, |link| {
            let Hello { process, library } = link.receive()?;
            let process = self.attach(process, link)?;
            let api = Api::of_library(&library);
            let mut value = 0;
            let ending = loop {
                match link.request(&Order::Return { value }) {
                    Ok(call) => value = self.answer(&process, api, &call, link),
                    Err(error) => break Err(error),
                }
            };
            process.interrupt.store(true, Relaxed);
            if !process.has_ended.swap(true, Relaxed) {
                let gpu = &mut lock(&process.gpu);
                // A program is ended after its last wanted launch, with whatever it has yet to free.
                if !self.is_stopped.load(Relaxed) && gpu.launches < self.reporter.server.launches.end {
                    let watched = gpu.watch.is_complete();
                    self.log(gpu, &Origin::default(), Action::Exit { watched });
                }
            }
            if !std::mem::take(&mut lock(&process.gpu).output).is_empty() {
                self.reporter
                    .warn("what a kernel printed is lost, as on a GPU: the program ended without waiting for it");
            }
            ending
        })
    }

    fn attach(&self, id: u32, link: &mut Link) -> io::Result<Arc<Attached>> {
        let mut processes = lock(&self.processes);
        if let Some(known) = processes.get(&id).and_then(Weak::upgrade).filter(|known| !known.has_ended.load(Relaxed)) {
            return Ok(known);
        }
        let new = Arc::new(Attached {
            gpu: Gpu::new(hardware::Hardware::for_process(self.card, id), self.devices, id, link)?.into(),
            has_ended: false.into(),
            interrupt: self.is_stopped.load(Relaxed).into(),
        });
        processes.insert(id, Arc::downgrade(&new));
        Ok(new)
    }

    fn answer(&self, process: &Attached, api: Api, call: &Call, link: &mut Link) -> u64 {
        if call.name == HOST_ACCESS {
            return self.log_access(&mut lock(&process.gpu), call) as u64;
        }
        let mut gpu = lock(&process.gpu);
        let served = api::serve(&mut gpu, api, call, link);
        let origin = Origin::of(call, &mut gpu);
        if std::mem::take(&mut gpu.has_been_reset) {
            self.log(&mut gpu, &origin, Action::WaitForDevice { context: None });
        }
        drop(gpu);
        let outcome =
            served.and_then(|Served { value, work }| self.perform_all(process, origin, work, link).map(|()| value));
        let mut gpu = lock(&process.gpu);
        outcome.and_then(|value| Ok(gpu.protect(link).map(|()| value)?)).unwrap_or_else(|failure| {
            self.log_failure(&mut gpu, api, call, &failure);
            let status = self.with_current_trace(&mut gpu, |_, reporter, _| reporter.report(failure));
            if api != Api::Driver {
                gpu.thread(call.thread).last_error = status;
            }
            status as u64
        })
    }

    /// Gives `work` the reporter and the policy of the trace that the process is writing.
    fn with_current_trace<T>(&self, gpu: &mut Gpu, work: impl FnOnce(&mut Gpu, &Reporter, Policy) -> T) -> T {
        match gpu.side_trace.clone() {
            // The program reads that trace and tells the user itself.
            Some(side) => work(gpu, &Reporter { server: &side.server, warn: &|_| {} }, Policy::OF_SIDE_TRACES),
            None => work(gpu, &self.reporter, self.policy),
        }
    }

    fn perform_all(&self, process: &Attached, mut origin: Origin, work: Vec<Work>, link: &mut Link) -> Outcome {
        let mut left = Vec::from_iter(work.into_iter().rev());
        while let Some(work) = left.pop() {
            let mut gpu = lock(&process.gpu);
            self.log_work(&mut gpu, &mut origin, &work);
            match work {
                // A task may yield itself again for ever, as a graph's loop does.
                Work::Task(task) if gpu.fault.is_none() && !process.interrupt.load(Relaxed) => {
                    let next =
                        self.with_current_trace(&mut gpu, |gpu, reporter, policy| task.perform(gpu, reporter, policy));
                    left.extend(next?.into_iter().rev());
                }
                work => self.perform(process, gpu, &work, link)?,
            }
        }
        Ok(())
    }

    fn perform(&self, process: &Attached, mut gpu: MutexGuard<Gpu>, work: &Work, link: &mut Link) -> Outcome {
        match (work, gpu.fault) {
            (Work::Wait, fault) => {
                gpu.print(link)?;
                gpu.has_shown_fault = fault.is_some();
                fault.map_or(Ok(()), |status| Err(status.into()))
            }
            (&Work::Host { function, data, stream }, fault) if fault.is_none() || stream.is_some() => {
                gpu.print(link)?;
                gpu.protect(link)?;
                // The function may wait for a thread that is about to call CUDA.
                drop(gpu);
                let status = fault.unwrap_or(Status::Success) as u64;
                let words = stream.map_or(vec![data], |stream| vec![stream, status, data]);
                let _returned: u64 = link.request(&Order::Invoke { function, words })?;
                Ok(())
            }
            (Work::Host { .. } | Work::Enter(_) | Work::Name(_) | Work::Log(_) | Work::Task(_), _) | (_, Some(_)) => {
                Ok(())
            }
            (Work::Kernel(launch), _) => self.with_current_trace(&mut gpu, |gpu, reporter, policy| {
                gpu.with_descendants(launch, |gpu, launch| {
                    execution::run(gpu, launch, reporter, policy, &process.interrupt)
                })
            }),
            (Work::Copy(copy), _) => gpu.memory.copy(copy),
            (Work::Fill(fill), _) => gpu.memory.fill(fill),
            (&Work::Record(event), _) => gpu.streams.record_time(event),
        }
    }
}
