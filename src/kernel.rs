//! Running one kernel from Rust.

use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytemuck::Pod;

use crate::checks::{self, CheckOptions};
use crate::machine::{self, Loader, Options, Status};
use crate::ptx::{Module, Type};
use crate::replay::all_cores;
use crate::replay::walk::Walker;
use crate::trace::document::{self, Alloc, Param, Patch};
use crate::trace::{Dim3, Draft, Trace, TraceError, choose_kernel};

/// What errors call the PTX.
const MODULE: &str = "kernel.ptx";

/// A number that a buffer can hold.
pub trait Element: Pod {
    /// Its name in PTX, such as `f32`. The debugger shows the buffer in that type.
    const TYPE: &str;
}

macro_rules! elements {
    ($($ty:ty: $name:literal),*) => { $(impl Element for $ty { const TYPE: &str = $name; })* };
}

elements!(u8: "u8", u16: "u16", u32: "u32", u64: "u64", i8: "s8", i16: "s16", i32: "s32", i64: "s64", f32: "f32", f64: "f64");

/// A kernel, and how to launch it. Params are given in order, by [`scalar`](Self::scalar), [`buffer`](Self::buffer)
/// and [`output`](Self::output).
#[derive(Clone, Debug)]
#[must_use]
pub struct Kernel {
    ptx: String,
    launch: document::LaunchEntry,
    files: Vec<(String, Vec<u8>)>,
    timeout: Duration,
}

impl Kernel {
    /// The kernel of this name, mangled or plain, in a module of PTX. By default it is one block of 32 threads.
    pub fn new(ptx: impl Into<String>, name: &str) -> Self {
        let launch = document::LaunchEntry {
            module: MODULE.into(),
            kernel: name.into(),
            grid: Dim3::ONE,
            block: Dim3([32, 1, 1]),
            ..document::LaunchEntry::default()
        };
        Self { ptx: ptx.into(), launch, files: Vec::new(), timeout: Duration::MAX }
    }

    /// Blocks in the grid.
    pub fn grid(mut self, x: u32, y: u32, z: u32) -> Self {
        self.launch.grid = Dim3([x, y, z]);
        self
    }

    /// Threads in a block.
    pub fn block(mut self, x: u32, y: u32, z: u32) -> Self {
        self.launch.block = Dim3([x, y, z]);
        self
    }

    /// Bytes of dynamic shared memory.
    pub fn shared(mut self, bytes: u32) -> Self {
        self.launch.shared = bytes;
        self
    }

    /// Gives up on a run or a check after this long. By default there is no limit.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Adds a param that is passed by value: a number, or a struct.
    pub fn scalar(mut self, value: impl Pod) -> Self {
        self.launch.params.push(Param::Bytes(bytemuck::bytes_of(&value).into()));
        self
    }

    /// Adds a param that points to a new buffer with these contents.
    pub fn buffer<T: Element>(mut self, name: &str, contents: &[T]) -> Self {
        let file = format!("data/{}.bin", self.launch.params.len());
        self.launch.before.push(Patch { buffer: Some(name.into()), file: file.clone(), ..Patch::default() });
        self.files.push((file, bytemuck::cast_slice(contents).into()));
        self.output::<T>(name, contents.len())
    }

    /// Adds a param that points to a new buffer of `length` elements. They read as zeros, and count as uninitialised.
    pub fn output<T: Element>(mut self, name: &str, length: usize) -> Self {
        let size = length.saturating_mul(size_of::<T>()) as u64;
        self.launch.alloc.push(Alloc { name: name.into(), size, ty: Type::from_name(T::TYPE), ..Alloc::default() });
        self.launch.params.push(Param::Pointer { buffer: name.into(), offset: 0 });
        self
    }

    /// Runs it to its end. It may use several threads, but gives the same result each time.
    pub fn run(&self) -> Result<Results, Error> {
        let mut walker = Walker::new(&self.trace()?)?;
        let launch =
            walker.load_allocated(&mut Loader::new(Options { keep_registers: false, ..Options::default() }), &[])?;
        let run = self.timed(|interrupt| machine::run_to_end(&launch, &mut walker.memory, all_cores(), interrupt));
        match run.status {
            Status::Finished => {}
            Status::Stopped => {
                let place = run.stopped_at.map(|(position, pc)| launch.describe(position, pc));
                return Err(Error::TimedOut(place.unwrap_or_default()));
            }
            Status::Faulted(fault) if fault.cause.is_kernel_bug() => return Err(Error::Fault(fault.report(&launch))),
            Status::Faulted(fault) => return Err(Error::CannotRun(fault.report(&launch))),
        }
        let regions = walker.memory.visible_regions(launch.module);
        let buffers = regions.map(|region| Ok((region.name.clone(), region.bytes()?.into())));
        Ok(Results { buffers: buffers.collect::<Result<_, TraceError>>()?, printed: run.output })
    }

    /// Looks for races, bad accesses, uninitialised reads and barrier misuse, as `wys check` does.
    ///
    /// An empty list means that the whole launch was checked, and is clean. If nothing was found in a launch that could
    /// be checked only in part, that is an error, which says why.
    pub fn check(&self) -> Result<Vec<Finding>, Error> {
        let trace = self.trace()?;
        let (report, has_timed_out) = self.timed(|interrupt| {
            let report = checks::check(&trace, &CheckOptions::default(), interrupt);
            (report, interrupt.load(Relaxed))
        });
        let report = report.map_err(|error| Error::CannotRun(error.to_string()))?;
        if report.findings.is_empty() && !report.is_clean() {
            let reasons: Vec<_> = report.coverage.gaps.iter().map(|gap| &*gap.why).collect();
            let why = format!("it was not fully checked: {}", reasons.join("; "));
            return Err(if has_timed_out { Error::TimedOut(why) } else { Error::CannotRun(why) });
        }
        let finding = |found: checks::Finding| Finding {
            kind: found.kind.name(),
            summary: found.summary,
            ptx_lines: found.sides.iter().map(|side| side.ptx_line).collect(),
            source_lines: found.places.into_iter().map(|place| (place.file, place.line)).collect(),
        };
        Ok(report.findings.into_iter().map(finding).collect())
    }

    /// Writes the launch as a trace, which `wys-tui` opens, to a directory that is new or empty.
    pub fn save(&self, directory: impl AsRef<Path>) -> Result<(), Error> {
        Ok(self.draft()?.save(directory.as_ref())?)
    }

    fn draft(&self) -> Result<Draft, TraceError> {
        let module = Module::parse(MODULE, self.ptx.clone())?;
        let kernel =
            choose_kernel(&module, Some(&self.launch.kernel)).map_err(|cause| TraceError::file(MODULE, cause))?;
        let launch = document::LaunchEntry { kernel: kernel.name.clone(), ..self.launch.clone() };
        Ok(Draft::of(&module, launch, self.files.clone()))
    }

    fn trace(&self) -> Result<Arc<Trace>, TraceError> {
        Ok(self.draft()?.open()?.into())
    }

    /// Does work that heeds a flag, which is set when the time is up.
    fn timed<T>(&self, work: impl FnOnce(&AtomicBool) -> T) -> T {
        let interrupt = &AtomicBool::new(false);
        let (sender, receiver) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let has_timed_out = receiver.recv_timeout(self.timeout) == Err(mpsc::RecvTimeoutError::Timeout);
                interrupt.store(has_timed_out, Relaxed);
            });
            // Dropping the sender wakes the timer, even if the work panics.
            let _sender = sender;
            work(interrupt)
        })
    }
}

/// What a launch left.
#[derive(Clone, Debug)]
pub struct Results {
    buffers: Vec<(String, Vec<u8>)>,
    printed: String,
}

impl Results {
    /// The contents of a buffer, or of a `.global` variable of the module.
    ///
    /// # Panics
    ///
    /// If there is none of this name, or if it does not hold a whole number of `T`s.
    #[track_caller]
    pub fn buffer<T: Pod>(&self, name: &str) -> Vec<T> {
        let Some((_, bytes)) = self.buffers.iter().find(|(known, _)| known == name) else {
            panic!("there is no buffer `{name}`")
        };
        assert!(bytes.len().is_multiple_of(size_of::<T>()), "`{name}` has {} bytes", bytes.len());
        bytemuck::pod_collect_to_vec(bytes)
    }

    /// What the kernel wrote with `printf`.
    pub fn printed(&self) -> &str {
        &self.printed
    }
}

/// A bug that [`Kernel::check`] has found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// As in `wys check --json`: `race`, `out-of-bounds`, `uninitialised` and so on.
    pub kind: &'static str,
    /// One line, for people.
    pub summary: String,
    /// The line of each instruction that has a part in it.
    pub ptx_lines: Vec<u32>,
    /// Their files and lines in the source, if the PTX was compiled with `-lineinfo`.
    pub source_lines: Vec<(String, u32)>,
}

/// Why a launch has no results. Each holds a report for people.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The kernel did what it must not, such as an access out of bounds, a failed `assert` or a deadlock.
    #[error("{0}")]
    Fault(String),
    /// The PTX or the launch is invalid, or wys does not support it or could not check all of it.
    #[error("{0}")]
    CannotRun(String),
    /// The [`timeout`](Kernel::timeout) came first.
    #[error("timed out: {0}")]
    TimedOut(String),
}

/// A test shows its error this way, and the report has several lines.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<TraceError> for Error {
    fn from(error: TraceError) -> Self {
        Self::CannotRun(error.to_string())
    }
}
