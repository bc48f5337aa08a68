//! Running a program with the hook inside it.

use std::ffi::OsString;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{env, fs, io, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

use super::remote::Server;
use super::wire::{COMPILED, CUPTI_VARIABLE, DIRECTORY_VARIABLE, SOCKET};

const HOOK: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libwys_hook.so"));
const PYTHON_HOOK: &str = include_str!("sitecustomize.py");

/// The files that a program needs to be recorded. They go when it is dropped.
pub struct Harness(TempDir);

pub struct Ended {
    pub status: ExitStatus,
    /// How many of its processes started CUDA.
    pub processes: usize,
    /// Why some were not recorded to their end.
    pub errors: Vec<io::Error>,
}

impl Harness {
    pub fn new() -> io::Result<Self> {
        let harness = Self(tempfile::Builder::new().prefix("wys-").tempdir()?);
        fs::create_dir(harness.compiled())?;
        fs::create_dir(harness.path("python"))?;
        fs::write(harness.path("python/sitecustomize.py"), PYTHON_HOOK)?;
        fs::write(harness.path("libwys_hook.so"), HOOK)?;
        Ok(harness)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn compiled(&self) -> PathBuf {
        self.path(COMPILED)
    }

    /// Runs a program and its children to their end.
    pub fn run(&self, program: &OsString, arguments: &[OsString], server: &Server) -> io::Result<Ended> {
        let listener = UnixListener::bind(self.path(SOCKET))?;
        let python_path = [self.path("python")].into_iter().chain(paths_in("PYTHONPATH"));
        let mut signals = Signals::new([SIGINT, SIGQUIT, SIGTERM, SIGHUP])?;
        let mut child = Command::new(program)
            .args(arguments)
            .env("CUDA_INJECTION64_PATH", self.path("libwys_hook.so"))
            .env(DIRECTORY_VARIABLE, self.0.path())
            .env(CUPTI_VARIABLE, env::join_paths(cupti_libraries()).map_err(io::Error::other)?)
            .env("PYTHONPATH", env::join_paths(python_path).map_err(io::Error::other)?)
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot run {}: {error}", program.display())))?;
        let (id, has_ended, signal_handle) = (child.id(), &AtomicBool::new(false), signals.handle());
        thread::scope(|scope| {
            scope.spawn(move || signals.forever().for_each(|signal| pass_on(signal, id, has_ended)));
            let acceptor = scope.spawn(|| {
                let sockets = listener.incoming().flatten().take_while(|_| !has_ended.load(SeqCst));
                sockets.map(|socket| scope.spawn(|| server.serve(socket))).collect::<Vec<_>>()
            });
            let status = child.wait();
            has_ended.store(true, SeqCst);
            let _wakes_the_acceptor = UnixStream::connect(self.path(SOCKET));
            let served = acceptor.join().unwrap_or_default();
            let processes = served.len();
            let results = served
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|_| Err(io::Error::other("wys panicked"))));
            let errors = results.filter_map(Result::err).collect();
            signal_handle.close();
            Ok(Ended { status: status?, processes, errors })
        })
    }
}

/// wys outlives the program, to report on it. The terminal sends its own signals to both.
fn pass_on(signal: i32, child: u32, has_ended: &AtomicBool) {
    if has_ended.load(SeqCst) {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    } else if matches!(signal, SIGTERM | SIGHUP) {
        // SAFETY: it takes no pointers.
        unsafe { libc::kill(child as libc::pid_t, signal) };
    }
}

fn paths_in(variable: &str) -> Vec<PathBuf> {
    env::var_os(variable)
        .filter(|list| !list.is_empty())
        .map(|list| env::split_paths(&list).collect())
        .unwrap_or_default()
}

/// CUPTI in the toolkits and Python environments that the user's settings point to, the likeliest first.
fn cupti_libraries() -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().flat_map(paths_in);
    let programs =
        paths_in("PATH").into_iter().filter(|bin| ["nvcc", "python3"].iter().any(|name| bin.join(name).exists()));
    let roots =
        named.chain(programs.filter_map(|bin| bin.parent().map(Path::to_owned))).chain(["/usr/local/cuda".into()]);
    let places = ["lib64", "lib", "extras/CUPTI/lib64", "lib/python3*/site-packages/nvidia/*/lib"];
    let patterns = roots.flat_map(|root| {
        places.map(|place| format!("{}/{place}/libcupti.so.??", glob::Pattern::escape(&root.to_string_lossy())))
    });
    patterns.flat_map(|pattern| glob::glob(&pattern)).flatten().flatten().collect()
}
