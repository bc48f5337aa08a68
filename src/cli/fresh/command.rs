//! The command that runs a `.cu` file, a Python script or a program.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::Recording;
use crate::card::HOPPER;
use crate::cli::Result;
use crate::cli::run::BackendName;
use crate::trace::text_of;

/// The option for building a `.cu` file.
#[derive(Clone, clap::Args)]
#[group(skip)]
pub(super) struct NvccFlags {
    /// More for nvcc's command line, such as '-Iinclude -DN=8 other.cu'; may be repeated
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    nvcc: Vec<String>,
}

impl NvccFlags {
    pub fn is_given(&self) -> bool {
        !self.nvcc.is_empty()
    }

    /// For a program that nvcc is not to build.
    pub fn refuse(&self) -> Result<()> {
        if self.is_given() { Err("--nvcc is for a .cu file".into()) } else { Ok(()) }
    }
}

/// Whether a path that is given in the place of a trace is a `.cu` file or a Python script.
pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "cu" || extension == "py") && !path.is_dir()
}

/// The command that runs `source`: a `.cu` file, which is compiled into `directory`; a Python script; or a program.
pub(super) fn command_for(
    source: &Path,
    flags: &NvccFlags,
    directory: &Path,
    recording: &Recording,
) -> Result<Command> {
    let extension = source.extension().and_then(|extension| extension.to_str());
    if matches!(extension, Some("cu" | "py")) {
        source.metadata().map_err(|error| format!("{}: {error}", source.display()))?;
    }
    if extension == Some("cu") {
        return compile(source, &flags.nvcc, directory, recording).map(Command::new);
    }
    flags.refuse()?;
    Ok(match extension {
        Some("py") => {
            let mut python = Command::new("python3");
            python.arg("--").arg(source);
            python
        }
        _ => Command::new(source),
    })
}

/// Returns the path of the executable.
fn compile(source: &Path, flags: &[String], directory: &Path, recording: &Recording) -> Result<PathBuf> {
    let executable = directory.join(source.file_stem().unwrap_or_default()).with_added_extension("out");
    let mut nvcc = Command::new("nvcc");
    nvcc.args(["-G", "-g"]).arg(source).args(nvcc_flags(flags, recording)?).arg("-o").arg(&executable);
    recording.say(format_args!("compiling {}", source.display()));
    let built = nvcc.output().map_err(|error| format!("cannot run nvcc, which must be on PATH: {error}"))?;
    let messages = text_of(&[built.stdout, built.stderr].concat());
    if !built.status.success() {
        let way_out = "`--nvcc FLAGS` adds to its command line";
        return Err(format!("nvcc could not build {}; {way_out}\n{}", source.display(), messages.trim_end()).into());
    }
    if !messages.is_empty() {
        recording.say(format_args!("nvcc says:\n{}", messages.trim_end()));
    }
    Ok(executable)
}

fn nvcc_flags(given: &[String], recording: &Recording) -> Result<Vec<String>> {
    const ARCHITECTURE_OPTIONS: [&str; 4] = ["-arch", "--gpu-architecture", "-gencode", "--generate-code"];
    let mut flags = Vec::new();
    for text in given {
        flags.extend(shlex::split(text).ok_or(format!("--nvcc {text}: a quote is not closed"))?);
    }
    if recording.backend == BackendName::Cpu {
        if !flags.iter().any(|flag| ARCHITECTURE_OPTIONS.iter().any(|option| flag.starts_with(option))) {
            flags.push(format!("-arch={}", recording.card.unwrap_or(HOPPER).nvcc_target()));
        }
        flags.extend(["-cudart", "shared"].map(String::from));
    }
    Ok(flags)
}
