//! Stopping on Ctrl-C, on `--timeout`, and before memory runs out.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use signal_hook::consts::SIGINT;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Exit, Result, console};
use crate::trace::limits;

/// How often memory is looked at.
const TICK: Duration = Duration::from_millis(50);
/// How long work that does not heed the interrupt, such as parsing, may go on once the time is up.
const GRACE: Duration = Duration::from_secs(10);

static INTERRUPT: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static IS_TIME_UP: AtomicBool = AtomicBool::new(false);

/// A flag that Ctrl-C and `--timeout` set. A Ctrl-C while it is set ends the process.
pub fn interrupt_flag() -> Result<Arc<AtomicBool>> {
    signal_hook::flag::register_conditional_default(SIGINT, INTERRUPT.clone())?;
    signal_hook::flag::register(SIGINT, INTERRUPT.clone())?;
    Ok(INTERRUPT.clone())
}

pub fn is_time_up() -> bool {
    IS_TIME_UP.load(Relaxed)
}

fn give_up(why: &str) -> ! {
    crate::tui::give_back();
    console::warn(format_args!("wys: {why}"));
    std::process::exit(Exit::CouldNot as i32)
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct MemoryLimit {
    /// Give up on using more memory than this [default: nine tenths of the machine's]
    #[arg(long, value_name = "MiB", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Limits")]
    max_memory: Option<u32>,
}

impl MemoryLimit {
    /// Each limit of its own guards against one way to ask for too much. This guards against all the others.
    pub fn enforce(&self) {
        self.max_memory.inspect(|&mib| limits::set_memory(u64::from(mib) << 20));
        spawn(|| {
            let (Ok(mut system), this) = (System::new(), Pid::from_u32(std::process::id())) else { return };
            while system.process(this).is_none_or(|this| this.memory() <= limits::memory()) {
                sleep(TICK);
                let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
                system.refresh_processes_specifics(ProcessesToUpdate::Some(&[this]), false, wanted);
            }
            give_up(&format!("out of memory: {}", limits::describe_memory()))
        });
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

fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl<A: clap::Args> Limited<A> {
    pub fn run(&self, command: impl FnOnce(&A) -> Result) -> Result {
        self.memory.enforce();
        if let Some(timeout) = self.timeout {
            spawn(move || {
                sleep(timeout);
                IS_TIME_UP.store(true, Relaxed);
                // The debugger clears the flag after each command.
                let since = Instant::now();
                while since.elapsed() < GRACE {
                    INTERRUPT.store(true, Relaxed);
                    sleep(TICK);
                }
                give_up("the time of `--timeout` is up")
            });
        }
        command(&self.own)
    }
}
