//! The thread that reads requests. It answers those that must not wait for a run, and queues the others.

use std::io::BufRead;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use emmy_dap_types::requests::Command as Request;
use emmy_dap_types::responses::ThreadsResponse;
use emmy_dap_types::types::Thread;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::Host;
use super::wire::{self, Client, Ticket};
use crate::debugger::Progress;

/// The one request that is wys's own. It runs a command, and answers as `wys debug --json` does.
const COMMAND_REQUEST: &str = "wys/command";

/// How long the adapter may go on once the editor has left. VS Code kills it after two seconds.
const GRACE: Duration = Duration::from_millis(1500);

pub enum Job {
    Request(Ticket, Box<Request>),
    Command {
        ticket: Ticket,
        line: String,
        frame: Option<i64>,
    },
    /// Where a pause came among the requests. It is meant for the runs before it.
    Pause,
    Disconnect(Option<Ticket>),
}

/// What the reader and the adapter both use.
#[derive(Default)]
pub struct Shared {
    pub progress: Arc<Progress>,
    /// As of the last stop. An editor asks for them before it can pause.
    threads: Mutex<Vec<Thread>>,
    /// How many pauses and disconnects are in the queue.
    pauses: AtomicUsize,
}

impl Shared {
    pub fn publish(&self, threads: Vec<Thread>) {
        *self.threads.lock().unwrap_or_else(PoisonError::into_inner) = threads;
    }

    /// Before a run. The debugger clears its interrupt after each command, so a pause may have to set it again.
    pub fn arm(&self) {
        self.progress.interrupt.store(false, SeqCst);
        if self.pauses.load(SeqCst) > 0 {
            self.progress.interrupt.store(true, SeqCst);
        }
    }

    fn pause(&self) {
        self.pauses.fetch_add(1, SeqCst);
        self.progress.interrupt.store(true, SeqCst);
    }

    pub fn end_pause(&self) {
        self.pauses.fetch_sub(1, SeqCst);
        self.arm();
    }
}

pub fn receive(mut input: impl BufRead, client: &Client, shared: &Shared, jobs: &Sender<Job>, host: Host) {
    let mut farewell = None;
    while let Ok(Some(content)) = wire::read_message(&mut input) {
        if content.len() as u64 > wire::LONGEST_MESSAGE {
            client.refuse(&Ticket::default(), format_args!("a message may have {} bytes", wire::LONGEST_MESSAGE));
            continue;
        }
        let message: Json = match serde_json::from_slice(&content) {
            Ok(message) => message,
            Err(error) => {
                client.refuse(&Ticket::default(), format_args!("the message is not JSON: {error}"));
                continue;
            }
        };
        let ticket = Ticket::of(&message);
        let job = match ticket.command.as_str() {
            "threads" => {
                let threads = shared.threads.lock().unwrap_or_else(PoisonError::into_inner).clone();
                client.respond(&ticket, json!(ThreadsResponse { threads }));
                continue;
            }
            "disconnect" => {
                shared.pause();
                farewell = Some(ticket);
                break;
            }
            "pause" => {
                client.respond(&ticket, Json::Null);
                shared.pause();
                Ok(Job::Pause)
            }
            COMMAND_REQUEST => match message["arguments"]["command"].as_str() {
                Some(line) => {
                    let frame = message["arguments"]["frameId"].as_i64();
                    Ok(Job::Command { ticket: ticket.clone(), line: line.into(), frame })
                }
                None => Err("it needs the argument `command`".into()),
            },
            _ => Request::deserialize(&message)
                .map(|request| Job::Request(ticket.clone(), request.into()))
                .map_err(|error| error.to_string()),
        };
        match job {
            Ok(job) => drop(jobs.send(job)),
            // The reason would list every request of the protocol.
            Err(why) if why.starts_with(&format!("unknown variant `{}`", ticket.command)) => {
                client.refuse(&ticket, format_args!("there is no request `{}`", ticket.command));
            }
            Err(why) => client.refuse(&ticket, format_args!("cannot read the request `{}`: {why}", ticket.command)),
        }
    }
    let _ = jobs.send(Job::Disconnect(farewell.clone()));
    // The process ends meanwhile, unless the adapter is busy with what no flag interrupts, such as a program's own run.
    thread::sleep(GRACE);
    farewell.inspect(|ticket| client.respond(ticket, Json::Null));
    (host.abandon)();
}
