//! Waiting for a program: accepting its connections, and ending it when the user asks.

use std::ffi::c_int;
use std::fs::File;
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};
use std::{io, thread};

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGINT, SIGKILL, SIGQUIT, SIGSEGV, SIGTERM, SIGTRAP};
use signal_hook::low_level::signal_name;

use super::descendants::Descendants;
use crate::trace::{Loss, LossKind};

/// How often the program and the request to stop are looked at.
const TICK_MILLISECONDS: c_int = 5;
/// How long a process that has outlived the program, and is not using CUDA, has to start using it or to end.
const WAIT_FOR_ORPHANS: Duration = Duration::from_secs(2);

/// Why a program is to end early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// wys got this signal.
    Signal(c_int),
    Timeout,
    /// The user interrupted the debugger, which has the keyboard.
    Cancelled,
    /// It has made all the launches that were asked for.
    Enough,
}

impl Stop {
    /// How long the program has to end by itself, before it is killed. It may have work to save.
    fn grace(self) -> Duration {
        Duration::from_secs(match self {
            Self::Signal(_) => 10,
            Self::Timeout | Self::Cancelled => 2,
            Self::Enough => 0,
        })
    }

    /// The signal that wys must send to the program, unless the terminal has already sent it to both.
    fn signal_to_send(self) -> Option<c_int> {
        match self {
            Self::Signal(SIGINT | SIGQUIT) if is_in_foreground() => None,
            Self::Signal(signal) => Some(signal),
            Self::Timeout | Self::Cancelled => Some(SIGTERM),
            Self::Enough => Some(SIGKILL),
        }
    }
}

fn is_in_foreground() -> bool {
    // SAFETY: neither call takes a pointer, and the descriptor is open.
    File::open("/dev/tty").is_ok_and(|terminal| unsafe { libc::tcgetpgrp(terminal.as_raw_fd()) == libc::getpgrp() })
}

pub struct Ended {
    /// As a shell reports it: 128 + N for signal N.
    pub status: i32,
    pub stop: Option<Stop>,
    pub has_used_cuda: bool,
    pub losses: Vec<Loss>,
}

/// The connections that are being served.
struct Connections<'scope> {
    open: Vec<(UnixStream, ScopedJoinHandle<'scope, io::Result<()>>)>,
    has_had_any: bool,
    losses: Vec<Loss>,
}

type Serve<'a> = &'a (dyn Fn(UnixStream) -> io::Result<()> + Sync);

impl<'scope> Connections<'scope> {
    /// Waits one tick for a connection, and starts to serve it.
    fn accept(&mut self, listener: &UnixListener, scope: &'scope Scope<'scope, '_>, serve: Serve<'scope>) {
        let mut request = libc::pollfd { fd: listener.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one `pollfd`.
        if unsafe { libc::poll(&mut request, 1, TICK_MILLISECONDS) } <= 0 {
            return;
        }
        self.has_had_any = true;
        let started = listener.accept().and_then(|(socket, _)| {
            let served = socket.try_clone()?;
            Ok((socket, thread::Builder::new().spawn_scoped(scope, move || serve(served))?))
        });
        match started {
            Ok(connection) => self.open.push(connection),
            Err(error) => self.lose(error),
        }
    }

    /// Closes the connections whose threads have ended.
    fn prune(&mut self) {
        for (_socket, thread) in Vec::from_iter(self.open.extract_if(.., |(_, thread)| thread.is_finished())) {
            if let Err(error) = thread.join().unwrap_or_else(|_| Err(io::Error::other("wys panicked"))) {
                self.lose(error);
            }
        }
    }

    fn lose(&mut self, error: io::Error) {
        let loss = Loss::new(LossKind::Unserved, format!("a process could not be recorded: {error}"));
        if !self.losses.contains(&loss) {
            self.losses.push(loss);
        }
    }

    fn shut_down(&self) {
        for (socket, _) in &self.open {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

fn start(program: &mut Command) -> io::Result<Child> {
    program.spawn().map_err(|error| {
        let path = Path::new(program.get_program());
        let way = way_to_run(path, &error).map(|way| format!("; {way}")).unwrap_or_default();
        io::Error::other(format!("cannot run {}: {error}{way}", path.display()))
    })
}

/// For a file that is there, and could not be started.
fn way_to_run(path: &Path, error: &io::Error) -> Option<String> {
    let shown = path.display();
    match path.extension().and_then(|extension| extension.to_str()) {
        _ if !path.is_file() => None,
        Some("cu") => Some(format!(
            "it is a source, which `wys check {shown}` builds and checks, and `wys build -- nvcc {shown} -o app` only builds"
        )),
        Some("py") => Some(format!("for a script, write `python3 {shown}`")),
        _ => (error.kind() == io::ErrorKind::NotFound && path.components().count() == 1)
            .then(|| format!("it is not on PATH, so write `./{shown}` for the one in this directory")),
    }
}

/// As a shell reports it: 128 + N for signal N.
fn shell_status(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(0)
}

/// Runs a program that makes no connections, such as a build, and returns its status as a shell reports it.
/// It gets the signals that `poll_signal` gives. Ending its children is left to it.
pub fn run_alone(program: &mut Command, poll_signal: &dyn Fn() -> Option<c_int>) -> io::Result<i32> {
    let mut child = start(program)?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(shell_status(status));
        }
        if let Some(signal) = poll_signal().and_then(|signal| Stop::Signal(signal).signal_to_send()) {
            // SAFETY: it takes no pointers.
            unsafe { libc::kill(child.id() as libc::pid_t, signal) };
        }
        thread::sleep(Duration::from_millis(TICK_MILLISECONDS as u64));
    }
}

pub fn run(
    program: &mut Command,
    listener: &UnixListener,
    poll_stop: &dyn Fn() -> Option<Stop>,
    serve: Serve,
) -> io::Result<Ended> {
    let descendants = Descendants::track();
    let mut child = start(program)?;
    thread::scope(|scope| {
        let mut connections = Connections { open: Vec::new(), has_had_any: false, losses: Vec::new() };
        let mut stop = None;
        let mut kill_at = None;
        let mut last_busy = Instant::now();
        let (status, survivors) = loop {
            connections.accept(listener, scope, serve);
            connections.prune();
            let status = child.try_wait().inspect_err(|_| connections.shut_down())?;
            // Asked after the program, so that a Ctrl-C which has ended that is never missed.
            match (poll_stop(), stop) {
                (Some(first), None) => {
                    stop = Some(first);
                    kill_at = Some(Instant::now() + first.grace());
                    first.signal_to_send().inspect(|&signal| descendants.signal(signal));
                }
                (Some(Stop::Signal(SIGINT) | Stop::Enough), Some(_)) => kill_at = Some(Instant::now()),
                _ => {}
            }
            if kill_at.is_some_and(|time| Instant::now() >= time) {
                descendants.signal(SIGKILL);
                connections.shut_down();
            }
            let Some(status) = status.filter(|_| connections.open.is_empty()) else {
                last_busy = Instant::now();
                continue;
            };
            let survivors = descendants.survivors();
            if survivors.is_empty() || last_busy.elapsed() > WAIT_FOR_ORPHANS {
                break (status, survivors);
            }
        };
        let mut losses = connections.losses;
        losses.extend(loss_by_early_end(stop, status));
        if stop.is_some() {
            descendants.signal(SIGKILL);
        } else if let Some(orphan) = survivors.first() {
            let cause = format!("`{}` has outlived the program, and what it goes on to launch is lost", orphan.name);
            losses.push(Loss::new(LossKind::Unserved, cause));
        }
        let status = if stop == Some(Stop::Enough) { 0 } else { shell_status(status) };
        Ok(Ended { status, stop, has_used_cuda: connections.has_had_any, losses })
    })
}

fn loss_by_early_end(stop: Option<Stop>, status: ExitStatus) -> Option<Loss> {
    let name = |signal| signal_name(signal).unwrap_or("a signal");
    let (kind, culprit) = match (stop, status.signal()) {
        (Some(Stop::Signal(SIGINT) | Stop::Cancelled), _) => (LossKind::Stopped, "Ctrl-C"),
        (Some(Stop::Timeout), _) => (LossKind::Stopped, "`--timeout`"),
        (None, Some(crash @ (SIGSEGV | SIGBUS | SIGABRT | SIGFPE | SIGILL | SIGTRAP))) => {
            (LossKind::Fault, name(crash))
        }
        (Some(Stop::Signal(signal)), _) | (None, Some(signal)) => (LossKind::Stopped, name(signal)),
        (Some(Stop::Enough), _) | (None, None) => return None,
    };
    Some(Loss::new(kind, format!("the program was ended by {culprit}")))
}
