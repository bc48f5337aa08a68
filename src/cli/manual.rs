//! `wys completions` and `wys man`

use std::path::PathBuf;

use clap::CommandFactory;

use super::{Cli, Exit, Result, console, stepper};
use crate::trace::TraceError;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Program {
    Wys,
    WysTui,
}

impl Program {
    fn command(self) -> clap::Command {
        match self {
            Self::Wys => Cli::command(),
            Self::WysTui => stepper::Args::command(),
        }
    }
}

#[derive(clap::Args)]
pub struct CompletionArgs {
    shell: clap_complete::Shell,
    /// The command to complete
    #[arg(value_enum, default_value_t = Program::Wys)]
    program: Program,
}

pub fn completions(args: &CompletionArgs) -> Result {
    let (mut command, mut script) = (args.program.command(), Vec::new());
    let name = command.get_name().to_owned();
    clap_complete::generate(args.shell, &mut command, name, &mut script);
    console::print(script)?;
    Ok(Exit::Fine)
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// Where to, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub fn man(ManArgs { directory }: &ManArgs) -> Result {
    let write = |program: Program| clap_mangen::generate_to(program.command(), directory);
    std::fs::create_dir_all(directory)
        .and_then(|()| [Program::Wys, Program::WysTui].into_iter().try_for_each(write))
        .map_err(|error| TraceError::file(directory.display(), error))?;
    Ok(Exit::Fine)
}
