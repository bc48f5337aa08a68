//! Ending early: on a signal, on `--timeout`, and before memory runs out. No temporary directory is left behind.
//!
//! One watchdog thread looks at all three. A signal handler only notes the signal, so that whoever is in charge of it,
//! the watchdog or a recording, acts on it exactly once.

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use signal_hook::consts::SIGINT;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Exit, Result, console};
use crate::trace::limits;

const TICK: Duration = Duration::from_millis(25);
/// How long work that does not heed the interrupt, such as parsing, may go on once the time is up.
const GRACE: Duration = Duration::from_secs(10);

static INTERRUPT: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// The last signal that nobody has acted on, or 0.
static PENDING_SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static STATE: Mutex<State> =
    Mutex::new(State { deadline: None, heeds_interrupt: false, holds: 0, temporary: Vec::new() });

struct State {
    deadline: Option<Instant>,
    /// Whether the command stops by itself when [`INTERRUPT`] is set.
    heeds_interrupt: bool,
    /// How many [`SignalHold`]s there are.
    holds: usize,
    temporary: Vec<PathBuf>,
}

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A flag that Ctrl-C and `--timeout` set. A Ctrl-C while it is set ends the process.
pub fn interrupt_flag() -> Arc<AtomicBool> {
    state().heeds_interrupt = true;
    INTERRUPT.clone()
}

pub fn is_time_up() -> bool {
    state().deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

/// Lets the command work for this long from now, whatever has interrupted it so far.
pub fn set_time_limit(limit: Duration) {
    let mut state = state();
    state.deadline = Instant::now().checked_add(limit);
    INTERRUPT.store(false, Relaxed);
}

/// While this exists, signals are left to its owner, and do not end the process.
pub struct SignalHold(());

pub fn hold_signals() -> SignalHold {
    catch_signals();
    state().holds += 1;
    SignalHold(())
}

impl SignalHold {
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "nothing is recorded there"))]
    pub fn take_signal(&self) -> Option<c_int> {
        take_signal()
    }
}

impl Drop for SignalHold {
    fn drop(&mut self) {
        let mut state = state();
        take_signal();
        state.holds -= 1;
    }
}

fn take_signal() -> Option<c_int> {
    Some(PENDING_SIGNAL.swap(0, Relaxed) as c_int).filter(|&signal| signal != 0)
}

/// The signals that end a process. One that `nohup` or the like has turned off stays off, for programs too.
#[cfg(unix)]
fn ending_signals() -> impl Iterator<Item = c_int> {
    let is_ignored = |signal| {
        // SAFETY: zeros are a valid `sigaction`, and with a null new action the call only fills in the old one.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
        }
    };
    let others = [libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT].into_iter().filter(move |&signal| !is_ignored(signal));
    others.chain([SIGINT])
}

#[cfg(not(unix))]
fn ending_signals() -> impl Iterator<Item = c_int> {
    [SIGINT].into_iter()
}

fn catch_signals() {
    static CAUGHT: Once = Once::new();
    CAUGHT.call_once(|| {
        for signal in ending_signals() {
            let registered = signal_hook::flag::register_usize(signal, PENDING_SIGNAL.clone(), signal as usize);
            registered.expect("these signals can be caught");
        }
    });
}

impl State {
    fn clean_up(&self) {
        crate::tui::give_back();
        for directory in &self.temporary {
            let _ = fs::remove_dir_all(directory);
        }
    }

    fn give_up(&self, why: &str) -> ! {
        self.clean_up();
        console::warn(format_args!("wys: {why}"));
        std::process::exit(Exit::CouldNot as i32)
    }

    fn act_on_signal(&self) {
        let Some(signal) = take_signal() else { return };
        let is_first_ctrl_c = signal == SIGINT && self.heeds_interrupt && !INTERRUPT.swap(true, Relaxed);
        if !is_first_ctrl_c {
            self.clean_up();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    }

    fn act_on_deadline(&self) {
        let Some(overdue) = self.deadline.and_then(|deadline| Instant::now().checked_duration_since(deadline)) else {
            return;
        };
        // On every tick, since the debugger clears the flag after each command.
        INTERRUPT.store(true, Relaxed);
        if overdue > GRACE && self.holds == 0 {
            self.give_up("the time is up");
        }
    }
}

fn memory_in_use(system: &mut System) -> u64 {
    let this = Pid::from_u32(std::process::id());
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[this]), false, wanted);
    system.process(this).map_or(0, sysinfo::Process::memory)
}

fn watchdog() {
    let mut system = System::new().ok();
    loop {
        thread::sleep(TICK);
        let is_out_of_memory = system.as_mut().is_some_and(|system| memory_in_use(system) > limits::memory());
        let state = state();
        if is_out_of_memory {
            state.give_up(&format!("out of memory: {}", limits::describe_memory()));
        }
        if state.holds == 0 {
            state.act_on_signal();
        }
        state.act_on_deadline();
    }
}

/// A temporary directory that only the user can enter. It goes when this is dropped, and when wys ends early.
pub struct TemporaryDirectory(PathBuf);

impl TemporaryDirectory {
    pub fn new() -> io::Result<Self> {
        catch_signals();
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let mut state = state();
        let path = builder.prefix("wys-").tempdir()?.keep();
        state.temporary.push(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Leaves it there after all.
    pub fn keep(&self) {
        state().temporary.retain(|path| *path != self.0);
    }
}

impl Drop for TemporaryDirectory {
    fn drop(&mut self) {
        for path in state().temporary.extract_if(.., |path| *path == self.0) {
            let _ = fs::remove_dir_all(path);
        }
    }
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct MemoryLimit {
    /// Give up on using more memory than this [default: nine tenths of the machine's]
    #[arg(long, value_name = "MiB", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Limits")]
    max_memory: Option<u32>,
}

impl MemoryLimit {
    /// Starts the watchdog. It catches the ways to use too much memory that have no limit of their own.
    pub fn enforce(&self) {
        if let Some(mebibytes) = self.max_memory {
            limits::set_memory(u64::from(mebibytes) << 20);
        }
        thread::spawn(watchdog);
    }
}

/// A command's own options, and the limits to run it under.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Limited<A: clap::Args> {
    #[command(flatten)]
    own: A,
    /// Stop after this long, and say where
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, help_heading = "Limits")]
    timeout: Option<Duration>,
    #[command(flatten)]
    memory: MemoryLimit,
}

pub fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl<A: clap::Args> Limited<A> {
    pub fn run(&self, command: impl FnOnce(&A) -> Result) -> Result {
        catch_signals();
        if let Some(timeout) = self.timeout {
            set_time_limit(timeout);
        }
        self.memory.enforce();
        command(&self.own)
    }
}
