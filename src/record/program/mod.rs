//! Running a program with a library of wys's inside it, and serving the connections that the library makes.

mod build;
mod descendants;
mod hook;
mod python;
mod supervisor;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

pub use build::{has_built_cuda, install_build_settings, resume_build_step, unbuffer_output};
pub use hook::install_hook;
pub use python::install_python_startup;
pub use supervisor::{Ended, Stop, run_alone};

use super::wire::{COMPILED, DIRECTORY_VARIABLE, SOCKET};

/// The address of a Unix socket has room for 107 bytes.
const MAX_DIRECTORY_LENGTH: usize = 107 - SOCKET.len() - 1;

/// The directory with the files that a program needs to be recorded.
pub struct Harness {
    /// As the program is told of it.
    directory: PathBuf,
    _keeps_alias_valid: File,
}

impl Harness {
    /// `directory` must be empty, and private: the program runs code from it.
    pub fn new(directory: &Path) -> io::Result<Self> {
        let handle = File::open(directory)?;
        // `LD_PRELOAD` is split at spaces and colons, and `$` starts a substitution there. Such a directory, or one
        // that is too long for a socket, gets an alias in `/proc`.
        let is_usable = |path: &str| path.len() <= MAX_DIRECTORY_LENGTH && !path.contains([' ', ':', '$']);
        let directory = match directory.to_str().is_some_and(is_usable) {
            true => directory.into(),
            false => Path::new("/proc/self").canonicalize()?.join(format!("fd/{}", handle.as_raw_fd())),
        };
        Ok(Self { directory, _keeps_alias_valid: handle })
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Writes a file for the program, and returns its path.
    pub fn add_file(&self, name: &str, contents: &[u8]) -> io::Result<PathBuf> {
        let path = self.directory.join(name);
        let written = fs::write(&path, contents);
        written.map_err(|error| io::Error::other(format!("cannot write to {}: {error}", env::temp_dir().display())))?;
        Ok(path)
    }

    /// The directory described at [`COMPILED`].
    pub fn compiled(&self) -> PathBuf {
        self.directory.join(COMPILED)
    }

    /// Runs a program and its children to their end, with a thread in `serve` for each connection that they make.
    /// `poll_stop` is asked every few milliseconds whether to end them early.
    pub fn run(
        &self,
        program: &mut Command,
        poll_stop: &dyn Fn() -> Option<Stop>,
        serve: &(dyn Fn(UnixStream) -> io::Result<()> + Sync),
    ) -> io::Result<Ended> {
        let listener = UnixListener::bind(self.directory.join(SOCKET))?;
        supervisor::run(program.env(DIRECTORY_VARIABLE, &self.directory), &listener, poll_stop, serve)
    }
}

/// Puts entries at the start of a variable that is a list, as `PATH` is.
pub fn prepend_paths(program: &mut Command, variable: &str, paths: Vec<PathBuf>) -> io::Result<()> {
    let already_set = program.get_envs().find(|&(name, _)| name == OsStr::new(variable)).and_then(|(_, list)| list);
    let rest = already_set.map_or_else(|| paths_in(variable), |list| env::split_paths(list).collect());
    program.env(variable, env::join_paths([paths, rest].concat()).map_err(io::Error::other)?);
    Ok(())
}

fn paths_in(variable: &str) -> Vec<PathBuf> {
    match env::var_os(variable) {
        Some(list) if !list.is_empty() => env::split_paths(&list).collect(),
        _ => Vec::new(),
    }
}
