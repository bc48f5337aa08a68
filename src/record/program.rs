//! Running a program with the hook, or the stand-ins for CUDA, inside it.

use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{env, fs, io, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

use super::wire::{COMPILED, CUPTI_VARIABLE, DIRECTORY_VARIABLE, SOCKET};

const HOOK: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libwys_hook.so"));
const PYTHON_HOOK: &str = include_str!("sitecustomize.py");
macro_rules! built {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))),*] };
}
const STAND_INS: [(&str, &[u8]); 3] = built!("libcudart.so.13", "libcudart.so.12", "libcuda.so.1");

/// The files that a program needs to be recorded. They go when it is dropped.
pub struct Harness(TempDir);

pub struct Ended {
    pub status: ExitStatus,
    pub has_used_cuda: bool,
    /// Why some of its processes were not recorded to their end.
    pub errors: Vec<io::Error>,
}

impl Harness {
    pub fn new() -> io::Result<Self> {
        Ok(Self(tempfile::Builder::new().prefix("wys-").tempdir()?))
    }

    /// Has the CUDA driver load the hook.
    pub fn hook(&self, program: &mut Command) -> io::Result<()> {
        fs::create_dir(self.compiled())?;
        fs::create_dir(self.path("python"))?;
        fs::write(self.path("python/sitecustomize.py"), PYTHON_HOOK)?;
        fs::write(self.path("libwys_hook.so"), HOOK)?;
        program.env("CUDA_INJECTION64_PATH", self.path("libwys_hook.so"));
        put_first(program, CUPTI_VARIABLE, cupti_libraries())?;
        put_first(program, "PYTHONPATH", vec![self.path("python")])
    }

    /// Puts the stand-ins in the place of CUDA's libraries. One that is loaded first wins over any search path.
    pub fn stand_in(&self, program: &mut Command) -> io::Result<()> {
        STAND_INS.iter().try_for_each(|(name, library)| fs::write(self.path(name), library))?;
        // AddressSanitizer would refuse to come after them.
        put_first(program, "ASAN_OPTIONS", vec!["verify_asan_link_order=0".into()])?;
        put_first(program, "LD_PRELOAD", STAND_INS.map(|(name, _)| self.path(name)).into())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn compiled(&self) -> PathBuf {
        self.path(COMPILED)
    }

    /// Runs a program and its children to their end, and has each connection that they make served.
    pub fn run(&self, program: &mut Command, serve: impl Fn(UnixStream) -> io::Result<()> + Sync) -> io::Result<Ended> {
        let (listener, serve) = (UnixListener::bind(self.path(SOCKET))?, &serve);
        let mut signals = Signals::new([SIGINT, SIGQUIT, SIGTERM, SIGHUP])?;
        let mut child = program
            .env(DIRECTORY_VARIABLE, self.0.path())
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot run {}: {error}", program.get_program().display())))?;
        let (id, has_ended, signal_handle) = (child.id(), &AtomicBool::new(false), signals.handle());
        thread::scope(|scope| {
            scope.spawn(move || signals.forever().for_each(|signal| pass_on(signal, id, has_ended)));
            let acceptor = scope.spawn(|| {
                let sockets = listener.incoming().flatten().take_while(|_| !has_ended.load(SeqCst));
                sockets.map(|socket| scope.spawn(|| serve(socket))).collect::<Vec<_>>()
            });
            let status = child.wait();
            has_ended.store(true, SeqCst);
            let _wakes_the_acceptor = UnixStream::connect(self.path(SOCKET));
            let served = acceptor.join().unwrap_or_default();
            let has_used_cuda = !served.is_empty();
            let results = served
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|_| Err(io::Error::other("wys panicked"))));
            let errors = results.filter_map(Result::err).collect();
            signal_handle.close();
            Ok(Ended { status: status?, has_used_cuda, errors })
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

fn put_first(program: &mut Command, variable: &str, paths: Vec<PathBuf>) -> io::Result<()> {
    program.env(variable, env::join_paths([paths, paths_in(variable)].concat()).map_err(io::Error::other)?);
    Ok(())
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
