//! Work that may take long, and what its reply does to the screen.

use std::sync::atomic::Ordering::Relaxed;

use super::state::{App, Checked, Message, Overlay, Pager, PagerContent, Pane};
use crate::debugger::command::Goal;
use crate::debugger::{Answer, Command, Direction, Error, Event, Location, Reply, StopReason, text};
use crate::machine::Status;

/// More lines than this go to the pager.
const MAX_MESSAGE_LINES: usize = 6;

/// Work that is done on another thread than the one that draws.
#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    Commands(Vec<Command>),
    /// Go to the finding, or the side of one, that is selected.
    Finding,
    /// Show a launch without PTX, at an element that it wrote.
    RecordedElement {
        launch: usize,
        address: u64,
    },
    Check,
    Profile,
    Suspend,
    Quit,
}

impl From<Command> for Job {
    fn from(command: Command) -> Self {
        if command == Command::Quit { Self::Quit } else { Self::Commands(vec![command]) }
    }
}

impl App {
    /// Does a job, however long it takes.
    pub fn perform(&mut self, job: &Job) {
        self.message = Message::default();
        let outcome = match job {
            Job::Commands(commands) => self.execute_all(commands),
            Job::Finding => self.go_to_finding(),
            &Job::RecordedElement { launch, address } => {
                self.execute(&Command::Launch(launch)).map(|_| self.select_recorded_address(address))
            }
            Job::Check => self.check(),
            Job::Profile => self.profile(),
            Job::Suspend | Job::Quit => Ok(()),
        };
        self.debugger.progress().interrupt.store(false, Relaxed);
        if let Err(error) = outcome {
            self.message.lines.extend(error.to_string().lines().map(String::from));
            self.message.is_error = true;
        }
        if self.overlay.is_none() && self.message.lines.len() > MAX_MESSAGE_LINES {
            let lines = std::mem::take(&mut self.message.lines);
            self.overlay = Some(Overlay::Pager(Pager::new(PagerContent::Reply(lines))));
        }
    }

    /// It ends at the first that fails or is interrupted.
    fn execute_all(&mut self, commands: &[Command]) -> Result<(), Error> {
        for command in commands {
            if self.execute(command)?.was_interrupted() {
                break;
            }
        }
        Ok(())
    }

    fn execute(&mut self, command: &Command) -> Result<Reply, Error> {
        if command.moves() || matches!(command, Command::Set(..)) {
            self.memory.remember(self.debugger.debuggee());
        }
        self.debugger.set_shown_without_ptx(self.recorded.as_ref().map(|recorded| recorded.launch.number));
        let outcome = self.debugger.execute(command);
        let reply = outcome.as_ref().unwrap_or_else(|failure| &failure.so_far);
        if reply.stop.is_some() || !self.listing.is_of(self.debuggee()) {
            self.follow_debugger();
        } else if !matches!(command, Command::Print(..) | Command::Why(_) | Command::WhyRow(_)) {
            self.refresh_values();
        }
        // The user who moves on from a list wants to see the values again.
        if reply.stop.is_some() && self.pane().is_list() && !matches!(command, Command::GotoRow(_)) {
            self.focus_code();
        }
        if matches!(command, Command::Set(..) | Command::Reload) {
            self.memory.differences.clear();
        }
        self.show_reply(reply);
        self.keep_differences(reply, *command == Command::Mismatch);
        outcome.map_err(|failure| failure.error)
    }

    fn show_reply(&mut self, reply: &Reply) {
        let is_answer_shown = match &reply.answer {
            Some(Answer::ChooseInput(inputs)) if !inputs.is_empty() => {
                self.overlay = Some(Overlay::ChooseInput);
                true
            }
            Some(Answer::Why(derivation)) => {
                self.derivation = Some(derivation.clone());
                self.cursor_mut(Pane::Why).row = 0;
                self.cursor_mut(Pane::Why).indent = 0;
                self.focus(Pane::Why);
                self.preview_source();
                true
            }
            Some(Answer::RecordedLaunch(launch)) => {
                self.show_recorded((**launch).clone());
                true
            }
            Some(Answer::Displays(displays)) if !displays.is_empty() => {
                self.show(Pane::Watch);
                true
            }
            _ => false,
        };
        match reply.stop.as_ref().map(|stop| &stop.reason) {
            Some(StopReason::BlockFarAhead { .. }) => self.overlay = Some(Overlay::ChooseWayToBlock),
            Some(StopReason::Origin(_) | StopReason::Retraced(_)) => self.show_trail(),
            _ => {}
        }
        if reply.events.iter().any(|event| matches!(event, Event::Reloaded { .. })) {
            // These were about the old code.
            self.checked = None;
            self.profile = None;
            self.derivation = None;
        }
        if !reply.output.is_empty() {
            self.show(Pane::Output);
        }
        self.message.is_error = reply.stop.is_some() && matches!(self.debuggee().status(), Status::Faulted(_));
        // The message leaves out what the panes show.
        let mut rest = reply.clone();
        rest.answer.take_if(|_| is_answer_shown);
        let is_mismatch = reply.events.iter().any(|event| matches!(event, Event::Mismatch(_)));
        rest.stop.take_if(|stop| is_mismatch && matches!(stop.reason, StopReason::Origin(_)));
        self.message.lines.extend(text::messages(&rest));
    }

    /// Keeps which elements came out wrong, for the Memory pane's map. After `mismatch`, it opens that map.
    fn keep_differences(&mut self, reply: &Reply, opens_map: bool) {
        for event in &reply.events {
            let found = match event {
                Event::Unexpected(found) | Event::Mismatch(found) => vec![(&found.buffer, &found.difference)],
                Event::Judged { comparison, .. } => {
                    comparison.gravest_buffer().map(|buffer| (&buffer.name, &buffer.difference)).into_iter().collect()
                }
                _ => Vec::new(),
            };
            for (name, difference) in found {
                self.memory.differences.insert(name.clone(), difference.clone());
                if opens_map && self.memory.show_wrong(self.debugger.debuggee(), name).is_some() {
                    self.show(Pane::Memory);
                }
            }
        }
    }

    fn show_trail(&mut self) {
        let length = self.debugger.trail().len();
        self.show(if length == 0 { Pane::Launches } else { Pane::Trail });
        self.cursor_mut(Pane::Trail).row = length.saturating_sub(1);
        // The next step along the trail starts from the instruction, not from what was selected.
        self.focus_code();
    }

    fn check(&mut self) -> Result<(), Error> {
        let report = self.debuggee().check()?;
        let verdict = report.verdict();
        let has_entries = !report.findings.is_empty() || !report.notes.is_empty();
        self.say(format!("{verdict}.{}", if has_entries { " Enter goes to the one that is selected." } else { "" }));
        self.message.lines.extend(report.coverage.details());
        let findings = report.findings.into_iter().chain(report.notes).collect();
        let was_interrupted = self.debugger.progress().is_interrupted();
        self.checked = Some(Checked { findings, verdict, was_interrupted });
        self.cursor_mut(Pane::Findings).row = 0;
        self.focus(Pane::Findings);
        self.preview_source();
        Ok(())
    }

    fn go_to_finding(&mut self) -> Result<(), Error> {
        let Some(row) = self.selected_finding() else { return Ok(()) };
        let (finding, side) = (row.finding().clone(), row.side().cloned());
        if let Some(seed) = finding.schedule.filter(|&seed| Some(seed) != self.debuggee().trace().schedule) {
            self.complain(format!(
                "This happens in another order of threads: open the trace with `--schedule {seed}`."
            ));
            return Ok(());
        }
        let restarted = self.execute(&Command::Launch(finding.launch))?;
        let Some(side) = side else { return Ok(()) };
        let start = Command::Goto(side.position.unwrap_or(finding.position));
        self.execute_all(&[start, Command::Thread(side.thread), Command::Block(side.block)])?;
        // The checks do not keep the moment of an earlier access, so it is the last time that its thread was at its line.
        // Two lanes of one instruction race at the same moment.
        let is_same_warp = self.debuggee().focus().warp == finding.position.warp;
        let is_at_line = self.debuggee().frame().is_some_and(|frame| frame.ptx_line == side.ptx_line);
        if side.position.is_none() && !(is_same_warp && is_at_line) {
            self.execute(&Command::Until(Direction::Backward, Goal::Location(Location::PtxLine(side.ptx_line))))?;
        }
        self.complain(format!(
            "{}: thread {} of block {} {} here.",
            finding.kind.name(),
            side.thread,
            side.block,
            side.action
        ));
        let dropped = restarted.events.iter().filter(|event| matches!(event, Event::EditsDropped { .. }));
        self.message.lines.extend(dropped.map(text::event));
        self.focus(Pane::Findings);
        Ok(())
    }

    fn profile(&mut self) -> Result<(), Error> {
        let profile = self.debugger.profile()?;
        self.profile = Some((self.debuggee().launch().number, profile.by_ptx_line()));
        self.say("Beside each line: times run by a warp, mean active lanes, and bank conflicts (c) or sectors a request (s).");
        if profile.status != Status::Finished {
            self.message.lines.push("The launch did not finish, so the counts are of a part of it.".into());
        }
        Ok(())
    }
}
