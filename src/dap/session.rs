//! An open debugger: running its commands, and telling the editor of each stop.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use emmy_dap_types::events::{ContinuedEventBody, Event, StoppedEventBody};
use emmy_dap_types::requests::InitializeArguments;
use emmy_dap_types::responses::ExceptionInfoResponse;
use emmy_dap_types::types::{ExceptionBreakMode, ExceptionDetails, OutputEventCategory, StoppedEventReason};

use super::Result;
use super::frames::{View, thread_id};
use super::memory::CodeAddresses;
use super::reception::Shared;
use super::sources::Sources;
use super::variables::Opened;
use super::wire::Client;
use crate::debugger::{self, Command, Debugger, Failure, Reply, Stop, StopReason, inspect, text};

/// How long a command of the console may take before it counts as a run.
const PATIENCE: Duration = Duration::from_millis(300);

/// What the editor counts lines and columns from.
#[derive(Clone, Copy)]
pub struct Numbering {
    pub first_line: i64,
    pub first_column: i64,
}

impl Default for Numbering {
    fn default() -> Self {
        Self { first_line: 1, first_column: 1 }
    }
}

impl Numbering {
    pub fn of(arguments: &InitializeArguments) -> Self {
        Self {
            first_line: arguments.lines_start_at1.unwrap_or(true).into(),
            first_column: arguments.columns_start_at1.unwrap_or(true).into(),
        }
    }

    pub fn editor_line(self, line: u32) -> i64 {
        i64::from(line) - 1 + self.first_line
    }

    pub fn own_line(self, line: i64) -> Result<u32> {
        let own = line.checked_add(1 - self.first_line).and_then(|own| u32::try_from(own).ok());
        Ok(own.filter(|&own| own > 0).ok_or_else(|| format!("there is no line {line}"))?)
    }
}

pub struct Session {
    pub debugger: Debugger,
    pub client: Client,
    pub numbering: Numbering,
    pub sources: Sources,
    pub code: CodeAddresses,
    /// The branches that the editor has been given since the last stop. Its reference to one is the index plus 1.
    pub opened: Vec<Opened>,
    /// The thread and the frame of the last stop. The debugger's own focus follows whatever the editor asks about.
    pub stopped_in: View,
    /// Set by `reload`, until the breakpoints have been placed in the new code.
    pub has_new_code: bool,
    shared: Arc<Shared>,
    last_stop: Option<Stop>,
    /// Whether a `stopped` event is due: the editor thinks that the debuggee is running, or does not know that it has moved.
    owes_stop: bool,
}

impl Session {
    pub fn new(debugger: Debugger, client: Client, shared: Arc<Shared>, numbering: Numbering) -> Self {
        let mut session = Self {
            sources: Sources::new(&debugger),
            stopped_in: View::of(&debugger),
            debugger,
            client,
            numbering,
            code: CodeAddresses::default(),
            opened: Vec::new(),
            has_new_code: false,
            shared,
            last_stop: None,
            owes_stop: false,
        };
        session.debugger.launch_notes().iter().for_each(|note| session.say(&text::event(note)));
        session.note_place();
        session
    }

    pub fn say(&self, line: &str) {
        self.client.print(OutputEventCategory::Console, line);
    }

    /// Runs a command, and shows what kernels printed. The editor hears of a stop at the next [`Self::announce`].
    pub fn execute(&mut self, command: &Command) -> std::result::Result<Reply, Box<Failure>> {
        let outcome = self.debugger.execute(command);
        let reply = outcome.as_ref().unwrap_or_else(|failure| &failure.so_far);
        if !reply.output.is_empty() {
            self.client.print(OutputEventCategory::Stdout, reply.output.strip_suffix('\n').unwrap_or(&reply.output));
        }
        if reply.events.iter().any(|event| matches!(event, debugger::Event::Reloaded { .. })) {
            self.sources.follow(&self.debugger);
            self.has_new_code = true;
        }
        if let Some(stop) = &reply.stop {
            self.last_stop = Some(stop.clone());
            self.owes_stop = true;
            self.note_place();
        }
        outcome
    }

    /// As [`Self::execute`], with what happened on the way and why it stopped written to the console.
    pub fn execute_and_tell(&mut self, command: &Command) -> Result<Reply> {
        let outcome = self.execute(command);
        let reply = outcome.as_ref().unwrap_or_else(|failure| &failure.so_far);
        reply.events.iter().for_each(|event| self.say(&text::event(event)));
        // An editor shows these two by itself.
        let is_news = |stop: &&Stop| !matches!(stop.reason, StopReason::Breakpoint(_) | StopReason::Interrupted);
        reply.stop.iter().filter(is_news).filter_map(text::reason).for_each(|reason| self.say(&reason));
        Ok(outcome?)
    }

    /// Runs a command whose request has been answered already.
    pub fn run(&mut self, command: &Command) {
        if command.moves() {
            self.shared.arm();
            self.owes_stop = true;
            self.last_stop = None;
        }
        if let Err(error) = self.execute_and_tell(command) {
            self.client.print(OutputEventCategory::Stderr, &error.to_string());
        }
    }

    /// As [`Self::execute`], for a command that the editor does not know to be a run. If it takes long, the editor is
    /// told so, and then offers to pause it.
    pub fn execute_pausably(&mut self, command: &Command) -> std::result::Result<Reply, Box<Failure>> {
        let client = self.client.clone();
        let thread_id = thread_id(self.stopped_in.lane);
        let continued = move || Event::Continued(ContinuedEventBody { thread_id, all_threads_continued: Some(true) });
        let (running, ended) = mpsc::channel::<()>();
        let timer = thread::spawn(move || {
            let is_slow = ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout);
            if is_slow {
                client.event(continued());
            }
            is_slow
        });
        self.shared.arm();
        let outcome = self.execute(command);
        drop(running);
        if timer.join().expect("the timer does not panic") {
            self.owes_stop = true;
        } else if self.owes_stop {
            // Without this, the thread of the stop before would still show that stop's reason.
            self.client.event(continued());
        }
        outcome
    }

    fn note_place(&mut self) {
        self.stopped_in = View::of(&self.debugger);
        self.opened.clear();
        self.shared.publish(self.threads());
    }

    pub fn stop_on_entry(&mut self) {
        self.owes_stop = false;
        self.send_stop(StoppedEventReason::Entry, None, None);
    }

    /// Tells the editor of a stop that it does not know of yet.
    pub fn announce(&mut self, breakpoint_id: impl Fn(u32) -> Option<i64>) {
        if !std::mem::take(&mut self.owes_stop) {
            return;
        }
        let Some(stop) = &self.last_stop else { return self.send_stop(StoppedEventReason::Goto, None, None) };
        let (reason, number) = match &stop.reason {
            StopReason::Breakpoint(hit) | StopReason::BadCondition(hit, _) => {
                (StoppedEventReason::Breakpoint, Some(hit.number))
            }
            // The crate's own name for this reason is not the protocol's.
            StopReason::Watchpoint(hit) => (StoppedEventReason::String("data breakpoint".into()), Some(hit.number)),
            StopReason::Interrupted => (StoppedEventReason::Pause, None),
            StopReason::Step
            | StopReason::ThreadExited
            | StopReason::ThreadStart
            | StopReason::OtherThread(_)
            | StopReason::LaunchStart => (StoppedEventReason::Step, None),
            StopReason::TraceStart => (StoppedEventReason::String("start of trace".into()), None),
            StopReason::TraceEnd => (StoppedEventReason::String("end of trace".into()), None),
            reason if exception_id(reason).is_some() => (StoppedEventReason::Exception, None),
            _ => (StoppedEventReason::Goto, None),
        };
        self.send_stop(reason, text::reason(stop), number.and_then(breakpoint_id));
    }

    fn send_stop(&self, reason: StoppedEventReason, text: Option<String>, breakpoint: Option<i64>) {
        self.client.event(Event::Stopped(StoppedEventBody {
            reason,
            description: None,
            text,
            thread_id: Some(thread_id(self.stopped_in.lane)),
            preserve_focus_hint: None,
            all_threads_stopped: Some(true),
            hit_breakpoint_ids: breakpoint.map(|id| vec![id]),
        }));
    }

    pub fn exception_info(&mut self) -> Result<ExceptionInfoResponse> {
        self.select_frame(None)?;
        let found = self.last_stop.as_ref().and_then(|stop| Some((stop, exception_id(&stop.reason)?)));
        let (stop, id) = found.ok_or("the debugger has not stopped at a fault, a NaN or a finding")?;
        let description = text::reason(stop);
        let instruction = inspect::current_instruction(self.debugger.debuggee());
        let details = ExceptionDetails {
            message: description.clone(),
            stack_trace: instruction.map(|instruction| text::instruction(&instruction).join("\n")),
            ..ExceptionDetails::default()
        };
        Ok(ExceptionInfoResponse {
            exception_id: id.into(),
            description,
            break_mode: ExceptionBreakMode::Always,
            details: Some(details),
        })
    }
}

/// The kind of a stop that an editor shows as an exception.
fn exception_id(reason: &StopReason) -> Option<&'static str> {
    match reason {
        StopReason::Fault { fault, .. } => Some(fault.cause.kind()),
        StopReason::Findings(findings) => Some(findings[0].kind.name()),
        StopReason::MakesNonFinite(_) | StopReason::LoadsNonFinite | StopReason::NonFiniteWithoutPtx { .. } => {
            Some("nan")
        }
        _ => None,
    }
}
