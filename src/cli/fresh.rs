//! Traces that are made on the spot, from a program or from its source.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use regex::Regex;
use tempfile::TempDir;

#[cfg(target_os = "linux")]
use super::record::record;
use super::run::BackendName;
use super::{Result, console};

#[derive(clap::Args)]
pub struct BackendChoice {
    /// What runs the program's kernels [default: gpu if there is one]
    #[arg(long, value_enum)]
    backend: Option<BackendName>,
}

impl BackendChoice {
    pub fn chosen(&self) -> BackendName {
        // The driver's device, or its library under WSL.
        let has_driver =
            ["/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"].iter().any(|path| Path::new(path).exists());
        let is_hidden = std::env::var_os("CUDA_VISIBLE_DEVICES").is_some_and(|list| list.is_empty() || list == "-1");
        self.backend.unwrap_or(if has_driver && !is_hidden { BackendName::Gpu } else { BackendName::Cpu })
    }
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "nothing is recorded there"))]
pub struct Recording<'a> {
    pub out: &'a Path,
    pub backend: BackendName,
    pub kernels: Option<Regex>,
    pub launches: Option<RangeInclusive<usize>>,
    pub saves_sources: bool,
    pub replaces: bool,
    /// False if this command goes on to open the trace.
    pub is_for_later: bool,
}

pub struct Recorded {
    /// The program's.
    pub status: i32,
    pub launches: usize,
    /// Whether wys did all that the program asked of it.
    pub is_whole: bool,
}

#[cfg(not(target_os = "linux"))]
fn record(_: &Recording, _: &mut Command) -> Result<Recorded> {
    Err("recording a program needs Linux".into())
}

/// Records a program, for this command to open. It fails if that gives no launch.
pub fn trace_of(program: &mut Command, out: &Path, backend: BackendName, kernels: Option<Regex>) -> Result<Recorded> {
    let recording =
        Recording { out, backend, kernels, launches: None, saves_sources: true, replaces: false, is_for_later: false };
    match record(&recording, program)? {
        Recorded { launches: 0, .. } => Err("there is no launch to look at".into()),
        recorded => {
            if recorded.status != 0 {
                console::warn(format_args!("wys: the program ended with status {}", recorded.status));
            }
            Ok(recorded)
        }
    }
}

pub fn scratch() -> Result<TempDir> {
    Ok(tempfile::Builder::new().prefix("wys-").tempdir()?)
}

/// Has the signals that a recording caught end wys again.
pub fn heed_signals() -> Result<()> {
    #[cfg(unix)]
    for signal in [libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
        signal_hook::flag::register_conditional_default(signal, std::sync::Arc::new(true.into()))?;
    }
    Ok(())
}

/// How to build and run a `.cu` file.
#[derive(clap::Args)]
#[command(next_help_heading = "For a .cu file")]
pub struct Source {
    /// More for nvcc's command line, such as '-Iinclude -DN=8 other.cu'; may be repeated
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    nvcc: Vec<String>,
    #[command(flatten)]
    backend: BackendChoice,
    /// The program's arguments
    #[arg(index = 2, last = true, value_name = "ARGUMENT")]
    arguments: Vec<OsString>,
    /// Holds the program and its trace until wys ends.
    #[arg(skip)]
    directory: OnceLock<TempDir>,
}

impl Source {
    pub fn is_given(&self) -> bool {
        !self.nvcc.is_empty() || !self.arguments.is_empty() || self.backend.backend.is_some()
    }

    /// Builds and records a program, and returns where its trace is.
    pub fn trace(&self, source: &Path, save: Option<&Path>, kernels: Option<&str>) -> Result<PathBuf> {
        source.metadata().map_err(|error| format!("{}: {error}", source.display()))?;
        let (kernels, backend, scratch) = (kernels.map(Regex::new).transpose()?, self.backend.chosen(), scratch()?);
        let directory = self.directory.get_or_init(|| scratch).path();
        let program = directory.join(source.file_stem().unwrap_or_default()).with_added_extension("out");
        self.compile(source, &program, backend)?;
        let out = save.map_or_else(|| directory.join("trace"), PathBuf::from);
        trace_of(Command::new(program).args(&self.arguments), &out, backend, kernels).map(|_| out)
    }

    fn compile(&self, source: &Path, program: &Path, backend: BackendName) -> Result<()> {
        let split = |flags: &String| shlex::split(flags).ok_or(format!("--nvcc {flags}: a quote is not closed"));
        let flags = self.nvcc.iter().map(split).collect::<std::result::Result<Vec<_>, _>>()?.concat();
        let mut nvcc = Command::new("nvcc");
        nvcc.arg("-G").arg(source).args(&flags).arg("-o").arg(program).stdout(std::io::stderr());
        if backend == BackendName::Cpu {
            let names = ["-arch", "--gpu-architecture", "-gencode", "--generate-code"];
            let has_architecture = flags.iter().any(|flag| names.iter().any(|name| flag.starts_with(name)));
            nvcc.args(["-cudart", "shared"]).args((!has_architecture).then_some("-arch=sm_90a"));
        }
        console::warn(format_args!("wys: compiling {}", source.display()));
        match nvcc.status() {
            Ok(status) if status.success() => Ok(()),
            Ok(_) => {
                Err(format!("nvcc could not build {}; `--nvcc FLAGS` adds to its command line", source.display())
                    .into())
            }
            Err(error) => Err(format!("cannot run nvcc, which must be on PATH: {error}").into()),
        }
    }
}
