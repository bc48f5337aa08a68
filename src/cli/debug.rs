//! `wys debug`

use std::io::{IsTerminal, Write};
use std::sync::Arc;

use super::{Exit, Result, console, session};
use crate::debugger::{Command, Debugger, Progress};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: session::Args,
    /// A command to run; without any, commands are read from standard input. `help` lists them
    #[arg(short = 'e', long = "execute", value_name = "COMMAND")]
    commands: Vec<String>,
}

pub fn run(args: &Args) -> Result {
    let progress = Progress { interrupt: super::interrupt_flag()?, ..Progress::default() };
    let (mut debugger, opening) = args.session.open(Arc::new(progress))?;
    debugger.caveats().iter().for_each(console::warn);
    opening.iter().try_for_each(|command| execute(&mut debugger, command))?;
    let is_interactive = args.commands.is_empty() && std::io::stdin().is_terminal();
    if is_interactive && opening.is_empty() {
        console::say(debugger.whereabouts().join("\n"))?;
    }
    let mut lines: Box<dyn Iterator<Item = std::io::Result<String>>> = if args.commands.is_empty() {
        Box::new(std::io::stdin().lines())
    } else {
        Box::new(args.commands.iter().cloned().map(Ok))
    };
    let mut exit = Exit::Fine;
    loop {
        if is_interactive {
            write!(std::io::stdout(), "(wys) ").and_then(|()| std::io::stdout().flush())?;
        }
        let Some(line) = lines.next().transpose()? else { return Ok(exit) };
        let line = line.trim_start_matches('\u{feff}').trim();
        let outcome = match line.parse() {
            _ if line.is_empty() || line.starts_with('#') => continue,
            Ok(Command::Quit) => return Ok(exit),
            Ok(command) => execute(&mut debugger, &command),
            Err(error) => Err(error.into()),
        };
        match outcome {
            Err(error) if error.is::<std::io::Error>() => return Err(error),
            Err(error) => {
                console::warn(format_args!("wys: {line}: {error}"));
                exit = Exit::CouldNot;
            }
            Ok(()) => {}
        }
    }
}

fn execute(debugger: &mut Debugger, command: &Command) -> Result<()> {
    let reply = debugger.execute(command)?;
    let whereabouts = if reply.has_moved && debugger.distant().is_none() { debugger.whereabouts() } else { Vec::new() };
    let mut lines = reply.output.lines().chain(reply.lines.iter().chain(&whereabouts).map(String::as_str));
    Ok(lines.try_for_each(console::say)?)
}
