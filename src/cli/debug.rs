//! `wys debug`

use std::fmt::Display;
use std::io::{self, BufRead, IsTerminal};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Exit, Result, console, limits, session, streams};
use crate::debugger::{Command, Debugger, Failure, Progress, Reply, inspect, text};
use crate::json::{self, Pages};
use crate::machine::Status;
use crate::trace::text_of;

#[derive(clap::Args)]
pub struct Args {
    /// A command to run; without any, commands are read from standard input. `help` lists them
    #[arg(short = 'e', long = "execute", value_name = "COMMAND")]
    commands: Vec<String>,
    /// Print one JSON object on one line for each command
    #[arg(long)]
    json: bool,
    /// The most items of one list in such an object, or 0 for all. The command `more` gives the next ones
    #[arg(long, value_name = "N", default_value_t = 100, requires = "json")]
    limit: usize,
    #[command(flatten)]
    session: session::Args,
}

pub fn run(args: &Args) -> Result {
    let progress = Progress { interrupt: super::interrupt_flag(), ..Progress::default() };
    let open = || args.session.open(Arc::new(progress));
    let (mut debugger, opening) = if args.json { streams::with_output_on_standard_error(open)?? } else { open()? };
    let mut pages = args.json.then(|| Pages::new(NonZeroUsize::new(args.limit)));
    debugger.launch_notes().iter().map(text::event).for_each(console::warn);
    for command in &opening {
        let outcome = debugger.execute(command);
        let lines = text::lines(outcome.as_ref().unwrap_or_else(|failure| &failure.so_far));
        if args.json {
            lines.iter().for_each(console::warn);
        } else {
            lines.iter().try_for_each(console::say)?;
        }
        outcome?;
    }
    let is_interactive = !args.json && args.commands.is_empty() && io::stdin().is_terminal();
    if is_interactive && opening.is_empty() {
        console::say(text::place(&inspect::place(debugger.debuggee())).join("\n"))?;
    }
    let mut lines: Box<dyn Iterator<Item = io::Result<String>>> = if args.commands.is_empty() {
        Box::new(io::stdin().lock().split(b'\n').map(|line| Ok(text_of(&line?))))
    } else {
        Box::new(args.commands.iter().cloned().map(Ok))
    };
    let mut exit = Exit::Fine;
    while !limits::is_time_up() {
        if is_interactive {
            console::print("(wys) ")?;
        }
        let Some(line) = lines.next().transpose()? else { return Ok(exit) };
        if is_interactive {
            // A Ctrl-C at the prompt is not meant for this command.
            debugger.progress().interrupt.store(false, Relaxed);
        }
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let ending = match &mut pages {
            Some(pages) => answer_in_json(&mut debugger, line, pages)?,
            None => answer_in_text(&mut debugger, line)?,
        };
        match ending {
            Ending::Quit => return Ok(exit),
            Ending::Failed => exit = Exit::CouldNot,
            Ending::Unfinished if !is_interactive => exit = Exit::CouldNot,
            Ending::Unfinished | Ending::Done => {}
        }
    }
    Err("the time of `--timeout` is up".into())
}

/// How a command ended.
enum Ending {
    Done,
    /// It was interrupted, or ran into something that wys cannot run.
    Unfinished,
    Failed,
    Quit,
}

impl Ending {
    fn of(debugger: &Debugger, command: &Command, outcome: &std::result::Result<Reply, Box<Failure>>) -> Self {
        let is_stuck = matches!(debugger.debuggee().status(), Status::Faulted(fault) if !fault.cause.is_kernel_bug());
        match outcome {
            Err(_) => Self::Failed,
            Ok(_) if *command == Command::Quit => Self::Quit,
            Ok(reply) if reply.was_interrupted() || is_stuck => Self::Unfinished,
            Ok(_) => Self::Done,
        }
    }
}

fn answer_in_text(debugger: &mut Debugger, line: &str) -> io::Result<Ending> {
    let complain = |error: &dyn Display| console::warn(format_args!("wys: {line}: {error}"));
    let Ok(command) = line.parse::<Command>().inspect_err(|error| complain(error)) else { return Ok(Ending::Failed) };
    let outcome = debugger.execute(&command);
    text::lines(outcome.as_ref().unwrap_or_else(|failure| &failure.so_far)).iter().try_for_each(console::say)?;
    if let Err(failure) = &outcome {
        complain(failure);
    }
    Ok(Ending::of(debugger, &command, &outcome))
}

fn answer_in_json(debugger: &mut Debugger, line: &str, pages: &mut Pages) -> io::Result<Ending> {
    let (mut object, ending) = match line.parse::<Command>() {
        _ if line == Pages::MORE => match pages.more() {
            Some(page) => (page, Ending::Done),
            None => (json::error(&"there is no more: the last answer's lists were whole"), Ending::Failed),
        },
        Ok(command) => {
            let outcome = debugger.execute(&command);
            (pages.first(json::outcome(&outcome)), Ending::of(debugger, &command, &outcome))
        }
        Err(error) => (json::error(&error), Ending::Failed),
    };
    object.insert("command".into(), line.into());
    console::json_line(&object)?;
    Ok(ending)
}
