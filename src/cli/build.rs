//! `wys build`

use std::ffi::OsString;
use std::process::Command;

use super::fresh::has_gpu;
use super::limits::{self, TemporaryDirectory};
use super::{Exit, Result, console};
use crate::record::program::{Harness, has_built_cuda, install_build_settings, run_alone};

#[derive(clap::Args)]
pub struct Args {
    /// The build, such as `make -j8`, `cmake --build build`, `nvcc app.cu` or `pip install .`
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Ends the process with the build's status, unless that is 0.
pub fn run(args: &Args) -> Result {
    match build(&args.command)? {
        0 => Ok(Exit::Fine),
        status => std::process::exit(status),
    }
}

fn build(words: &[OsString]) -> Result<i32> {
    let directory = TemporaryDirectory::new()?;
    let harness = Harness::new(directory.path())?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    install_build_settings(&harness, &mut command)?;
    if !has_gpu() {
        choose_architecture_for_pytorch(&mut command);
    }
    let signals = limits::hold_signals();
    let status = run_alone(&mut command, &|| signals.take_signal())?;
    if status == 0 && !has_built_cuda(&harness) {
        console::warn(
            "wys: this compiled no CUDA. What is up to date is not built again, so clean first, \
             as with `make -B` or `cmake --build DIR --clean-first`",
        );
    }
    Ok(status)
}

/// PyTorch builds an extension for the GPUs that it sees, and fails if there are none.
pub fn choose_architecture_for_pytorch(command: &mut Command) {
    const VARIABLE: &str = "TORCH_CUDA_ARCH_LIST";
    if std::env::var_os(VARIABLE).is_none() {
        command.env(VARIABLE, "9.0+PTX");
    }
}
