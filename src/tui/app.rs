//! The state of the screen, and keeping it in step with the debugger.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use ratatui::layout::Rect;

use super::cursor::Cursor;
use super::keys::Keys;
use super::layout::{Pane, SLOTS};
use super::panes::{Listing, MemoryView};
use super::prompt::Prompt;
use super::theme::Theme;
use crate::checks::{self, CheckOptions, Counts, Finding};
use crate::debugger::expression::Format;
use crate::debugger::{Command, Debugger, Error};
use crate::machine::{RegisterId, Status};

/// Work that may take long, and so is done off the thread that draws.
#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    Commands(Vec<Command>),
    /// Commands that go to a finding, and what to say there.
    Finding(Vec<Command>, Vec<String>),
    Check,
    Profile,
    Suspend,
    Quit,
}

/// What has the keyboard instead of the panes.
pub enum Overlay {
    /// Text to scroll through.
    Pager {
        title: String,
        lines: Vec<String>,
        top: usize,
    },
    Prompt(Prompt),
    /// Which of the instruction's inputs to follow.
    ChooseInput,
    /// Whether to run to a block that is far ahead, or to isolate it.
    ChooseWayToBlock,
}

#[derive(Default)]
pub struct Message {
    pub lines: Vec<String>,
    pub is_error: bool,
}

/// More lines than this go to the pager.
const MAX_MESSAGE_LINES: usize = 6;

pub struct App {
    pub debugger: Debugger,
    pub(super) theme: Theme,
    pub(super) keys: Keys,
    /// The pane that each slot shows, and the slot that has the keyboard.
    pub(super) tabs: [Pane; SLOTS.len()],
    pub(super) slot: usize,
    pub(super) is_zoomed: bool,
    pub(super) cursors: [Cursor; Pane::COUNT],
    pub(super) listing: Listing,
    pub(super) memory: MemoryView,
    /// The register that the cursor is on, whose row changes as others become live.
    pub(super) register: Option<RegisterId>,
    pub(super) formats: BTreeMap<RegisterId, Format>,
    pub(super) findings: Option<Vec<Finding>>,
    /// The launch that was profiled, and its counts by PTX line.
    pub(super) profile: Option<(usize, BTreeMap<u32, Counts>)>,
    pub(super) search: String,
    pub(super) history: Vec<String>,
    pub(super) message: Message,
    pub(super) overlay: Option<Overlay>,
    /// Where the names of the tabs were drawn, for the mouse; and the pager's height.
    pub(super) tab_areas: RefCell<Vec<(Rect, Pane)>>,
    pub(super) page: Cell<usize>,
}

impl App {
    pub fn new(debugger: Debugger, theme: Theme, keys: Keys) -> Self {
        let (listing, tabs) = (Listing::new(&debugger), SLOTS.map(|tabs| tabs[0]));
        let message = Message { lines: [debugger.trace.notes.clone(), debugger.caveats()].concat(), is_error: false };
        let (slot, is_zoomed, cursors, memory, register, formats, findings, profile, search, history) =
            Default::default();
        let (overlay, tab_areas, page) = Default::default();
        let mut app = Self {
            debugger,
            theme,
            keys,
            tabs,
            slot,
            is_zoomed,
            cursors,
            listing,
            memory,
            register,
            formats,
            findings,
            profile,
            search,
            history,
            message,
            overlay,
            tab_areas,
            page,
        };
        app.follow_debugger();
        app
    }

    pub(super) fn pane(&self) -> Pane {
        self.tabs[self.slot]
    }

    /// Whether the program has what a pane shows.
    pub(super) fn has(&self, pane: Pane) -> bool {
        match pane {
            Pane::Source => self.listing.why_no_source.is_none(),
            Pane::Locals => {
                self.debugger.scope().debug_info().variables.iter().any(|variable| variable.scope.is_some())
            }
            _ => true,
        }
    }

    pub(super) fn cursor(&self, pane: Pane) -> &Cursor {
        &self.cursors[pane as usize]
    }

    pub(super) fn cursor_mut(&mut self, pane: Pane) -> &mut Cursor {
        &mut self.cursors[pane as usize]
    }

    pub(super) fn show(&mut self, pane: Pane) {
        self.tabs[pane.slot()] = pane;
    }

    pub(super) fn focus(&mut self, pane: Pane) {
        self.show(pane);
        self.slot = pane.slot();
    }

    pub fn say(&mut self, line: impl Into<String>) {
        self.message = Message { lines: vec![line.into()], is_error: false };
    }

    pub fn complain(&mut self, line: impl ToString) {
        self.message = Message { lines: vec![line.to_string()], is_error: true };
    }

    /// Does a job, however long it takes.
    pub fn perform(&mut self, job: &Job) {
        self.message = Message::default();
        let outcome = match job {
            Job::Commands(commands) => commands.iter().try_for_each(|command| self.execute(command)),
            Job::Finding(commands, lines) => {
                let outcome = commands.iter().try_for_each(|command| self.execute(command));
                outcome.map(|()| {
                    let on_the_way = std::mem::take(&mut self.message.lines);
                    self.message = Message { lines: [lines.clone(), on_the_way].concat(), is_error: true };
                })
            }
            Job::Check => self.check(),
            Job::Profile => self.debugger.profile().map(|profile| {
                self.profile = Some((self.debugger.launch().number, profile.by_ptx_line()));
                let part = if profile.status == Status::Finished { "" } else { " The launch did not finish, so they are of a part of it." };
                self.say(format!("Beside each line: times run by a warp, mean active lanes, and bank conflicts (c) or sectors a request (s).{part}"));
            }),
            Job::Suspend | Job::Quit => Ok(()),
        };
        self.debugger.progress().interrupt.store(false, Relaxed);
        if let Err(error) = outcome {
            self.complain(error);
        }
        if self.debugger.distant().is_some() {
            self.overlay = Some(Overlay::ChooseWayToBlock);
        } else if self.message.lines.len() > MAX_MESSAGE_LINES {
            self.overlay =
                Some(Overlay::Pager { title: "Reply".into(), lines: std::mem::take(&mut self.message.lines), top: 0 });
        }
    }

    fn execute(&mut self, command: &Command) -> Result<(), Error> {
        self.memory.remember(&self.debugger, command);
        let trail = self.debugger.trail.len();
        let reply = self.debugger.execute(command);
        if reply.as_ref().map_or(command.moves(), |reply| reply.has_moved) || !self.listing.is_of(&self.debugger) {
            self.follow_debugger();
        }
        if self.debugger.trail.len() != trail {
            self.show(if self.debugger.trail.is_empty() { Pane::Launches } else { Pane::Trail });
            self.cursor_mut(Pane::Trail).row = self.debugger.trail.len().saturating_sub(1);
            // The next step along the trail starts from the instruction, not from what was selected.
            self.focus(Pane::Ptx);
        }
        let reply = reply?;
        if !reply.output.is_empty() {
            self.show(Pane::Output);
            self.cursor_mut(Pane::Output).row = usize::MAX;
        }
        self.message.is_error = reply.has_moved && matches!(self.debugger.status(), Status::Faulted(_));
        self.message.lines.extend(reply.lines);
        Ok(())
    }

    fn check(&mut self) -> Result<(), Error> {
        let report =
            checks::check(&self.debugger.trace, &CheckOptions::default(), &self.debugger.progress().interrupt)?;
        self.say(match report.findings.len() {
            0 if report.gaps.is_empty() => "The checks found nothing.".into(),
            count => format!("Findings: {count}. Enter goes to one."),
        });
        self.message
            .lines
            .extend(report.gaps.iter().map(|gap| format!("Launch {} was not wholly checked: {}", gap.launch, gap.why)));
        self.findings = Some(report.findings.into_iter().chain(report.notes).collect());
        self.cursor_mut(Pane::Findings).row = 0;
        self.focus(Pane::Findings);
        Ok(())
    }

    /// Brings every cursor to the present moment.
    pub(super) fn follow_debugger(&mut self) {
        if !self.listing.is_of(&self.debugger) {
            self.listing = Listing::new(&self.debugger);
            (self.register, self.formats) = Default::default();
            if !self.has(self.pane()) {
                self.focus(Pane::Ptx);
            }
        }
        self.follow_code();
        self.cursor_mut(Pane::Launches).row = self.debugger.launch().number;
        self.cursor_mut(Pane::Stack).row = self.debugger.frame_index();
        self.cursor_mut(Pane::Warps).row = self.debugger.focus().warp.warp as usize + 1;
        self.cursor_mut(Pane::Lanes).row = self.debugger.focus().lane;
        if let Some(address) = self.debugger.effective_address().filter(|_| self.pane() != Pane::Memory) {
            self.memory.go_to(&self.debugger, address);
        }
    }
}
