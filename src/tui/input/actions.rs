//! What the keys do while a pane has the keyboard.

use crate::debugger::command::{Filter, Goal, Info};
use crate::debugger::expression::Format;
use crate::debugger::why::Row;
use crate::debugger::{Command, Direction, Location};
use crate::machine::LANES;
use crate::tui::jobs::Job;
use crate::tui::keys::Action;
use crate::tui::state::{
    App, Arrangement, Look, MatrixView, Message, Overlay, Pager, PagerContent, Pane, Prompt, Purpose,
};

/// `index + by`, if that is below `count`.
fn shifted(index: u64, by: i64, count: u64) -> Option<u64> {
    index.checked_add_signed(by).filter(|&index| index < count)
}

/// `index + by`, going round at either end.
fn rotated(index: usize, by: isize, count: usize) -> usize {
    (index as isize + by).rem_euclid(count as isize) as usize
}

impl App {
    /// The job for a command, unless the screen has its own way to answer it.
    pub(super) fn submit(&mut self, command: Command) -> Option<Job> {
        match command {
            Command::Help(None) => return self.act(Action::Help),
            Command::Info(Info::Warps) => self.focus(Pane::Warps),
            // The debugger stands in another launch than the one on the screen, so it would answer about that.
            Command::Move(direction, ..) if self.recorded.is_some() => {
                return self.shift_launch(if direction == Direction::Forward { 1 } else { -1 });
            }
            Command::Print(element, _) if self.recorded.is_some() => _ = self.select_recorded_element(&element),
            Command::Why(element) | Command::Origin(element) if self.recorded.is_some() => {
                if element.is_none_or(|element| self.select_recorded_element(&element)) {
                    return self.follow_recorded_tensor();
                }
            }
            Command::Export(_) | Command::Examine(_) | Command::Set(..) if self.recorded.is_some() => {
                let (shown, own) = (self.shown_launch(), self.debuggee().launch().number);
                self.complain(format!(
                    "Launch {shown} has no PTX, so that would act on launch {own}. `launch {own}` goes there."
                ));
            }
            command => return Some(command.into()),
        }
        None
    }

    pub(super) fn act(&mut self, action: Action) -> Option<Job> {
        let pane = self.pane();
        match action {
            Action::ToggleBreakpoint => return Some(self.toggle_breakpoint()),
            Action::RunToCursor(direction) => {
                return Some(Command::Until(direction, Goal::Location(self.location_at_cursor())).into());
            }
            Action::Watch => return Some(Command::Watch(self.required_value()?, Filter::default()).into()),
            Action::ToggleDisplay => return self.toggle_display(),
            Action::Origin | Action::Why if self.recorded.is_some() && pane != Pane::Why => {
                return self.follow_recorded_tensor();
            }
            Action::Origin => return Some(Command::Origin(self.selected_value()).into()),
            Action::Why => return self.why(),
            Action::ShiftThread(by) => return self.shift_thread(by),
            Action::ShiftBlock(by) => return self.shift_block(by),
            Action::ShiftLaunch(by) => return self.shift_launch(by),
            Action::Choose => return self.choose(pane),
            Action::Check if self.checked.as_ref().is_some_and(|checked| !checked.was_interrupted) => {
                return self.act(Action::Show(Pane::Findings));
            }
            Action::Check => return Some(Job::Check),
            Action::Suspend => return Some(Job::Suspend),
            Action::Profile => {
                let was_shown =
                    self.profile.take().is_some_and(|(number, _)| number == self.debuggee().launch().number);
                return (!was_shown).then_some(Job::Profile);
            }

            Action::Edit => {
                let target = self.required_value()?.text;
                self.ask(Purpose::Command, format!("set {target} = "));
            }
            Action::Prompt(text) => self.ask(Purpose::Command, text.into()),
            Action::Search => self.ask(Purpose::Search, String::new()),
            Action::SearchAgain(direction) => self.search_again(direction),
            Action::Rows(rows) => self.move_cursor(pane, rows, 0),
            Action::Columns(columns) => self.move_cursor(pane, 0, columns),
            Action::Pages(pages) => self.move_cursor(pane, pages * self.cursor(pane).area().height as isize, 0),
            Action::Home => self.follow_debugger(),
            Action::NextPane(by) => self.next_pane(by),
            Action::NextTab(by) => self.next_tab(by)?,
            Action::Show(pane) => {
                self.focus(pane);
                self.follow_list();
            }
            Action::NextArrangement => self.next_arrangement(),
            Action::Fold => {
                self.fold(!self.is_folded);
                self.say(if self.is_folded {
                    "The PTX is shown without .loc, comments, and labels that no instruction names."
                } else {
                    "The PTX is shown whole."
                });
            }
            Action::Zoom => self.is_zoomed = !self.is_zoomed,
            Action::NextFormat if matches!(pane, Pane::Registers | Pane::Lanes) => self.next_register_format(),
            Action::NextFormat => {
                self.show(Pane::Memory);
                self.memory.next_type(self.debugger.debuggee());
            }
            Action::NextView => match self.matrix_pane() {
                Pane::Memory => self.memory.next_look(self.debugger.debuggee()),
                _ => self.matrix_mut().next_look(&[Look::Values, Look::Heat, Look::Hex]),
            },
            Action::NextArea(by) => match self.matrix_pane() {
                Pane::Memory => self.memory.shift_area(self.debugger.debuggee(), by),
                Pane::Tile => self.tile.shift_tile(self.debugger.debuggee(), by),
                _ => self.shift_recorded_tensor(by),
            },
            Action::Widen(by) => self.matrix_mut().widen(by),
            Action::Help => self.overlay = Some(Overlay::Pager(Pager::new(PagerContent::Help))),
            Action::Dismiss => {
                if pane.is_list() {
                    self.focus_code();
                    self.follow_code();
                }
                self.message = Message::default();
                self.is_zoomed = false;
                self.search.clear();
            }
        }
        None
    }

    pub(super) fn ask(&mut self, purpose: Purpose, text: String) {
        self.overlay = Some(Overlay::Prompt(Prompt::new(purpose, text)));
    }

    /// Goes to a thread of the focused block.
    pub(super) fn to_thread(&self, warp: usize, lane: usize) -> Job {
        Command::Thread(self.debuggee().launch().block.point((warp * LANES + lane) as u64)).into()
    }

    fn shift_thread(&self, by: i64) -> Option<Job> {
        let block = self.debuggee().launch().block;
        let index = block.index(self.debuggee().coordinates().thread)?;
        Some(Command::Thread(block.point(shifted(index, by, block.volume())?)).into())
    }

    fn shift_block(&self, by: i64) -> Option<Job> {
        let grid = self.debuggee().launch().grid;
        Some(Command::Block(grid.point(shifted(self.debuggee().focus().warp.block, by, grid.volume())?)).into())
    }

    fn shift_launch(&self, by: i64) -> Option<Job> {
        let count = self.debugger.launch_count();
        Some(Command::Launch(shifted(self.shown_launch() as u64, by, count as u64)? as usize).into())
    }

    pub(super) fn toggle_breakpoint(&self) -> Job {
        let pane = self.code_pane();
        let location = self.location_at_cursor();
        let line = match self.debuggee().resolve(&location) {
            Ok(Location::PtxLine(line) | Location::SourceLine { line, .. }) => line,
            Ok(Location::Entry(_)) | Err(_) => self.line_at_cursor(pane),
        };
        let marks = self.breakpoint_marks(pane).into_iter().filter(|mark| mark.line == line);
        let numbers: Vec<u32> = marks.map(|mark| mark.number).collect();
        if numbers.is_empty() {
            Command::Break(Some(location), Filter::default()).into()
        } else {
            Command::Delete(numbers).into()
        }
    }

    fn next_pane(&mut self, by: isize) {
        let slots = self.slots();
        let own = slots.iter().position(|slot| slot.tabs.contains(&self.pane())).unwrap_or(0);
        self.focus(self.shown_in(&slots[rotated(own, by, slots.len())]));
        self.follow_list();
    }

    fn next_tab(&mut self, by: isize) -> Option<()> {
        let slots = self.slots();
        let own = slots.iter().find(|slot| slot.tabs.contains(&self.pane()));
        // From the code, or from a pane without tabs, the key turns those that are wanted most.
        let own = own.filter(|slot| slot.tabs.len() > 1 && !self.pane().is_code());
        let slot = own.or_else(|| slots.iter().find(|slot| slot.tabs.contains(&Pane::Output)))?;
        let shown = slot.tabs.iter().position(|&tab| tab == self.shown_in(slot))?;
        self.show(slot.tabs[rotated(shown, by, slot.tabs.len())]);
        Some(())
    }

    /// The Source pane shows the selected row's line while a list has the keyboard, and otherwise the current one.
    fn follow_list(&mut self) {
        if self.pane().is_list() {
            self.preview_source();
        } else if self.listing.source_path() != self.current_line().as_ref().map(|line| &line.file) {
            self.follow_code();
        }
    }

    fn next_arrangement(&mut self) {
        let (next, name) = match self.arrangement {
            Arrangement::Both => (Arrangement::SourceFirst, "Source first"),
            Arrangement::SourceFirst => (Arrangement::PtxFirst, "PTX first"),
            Arrangement::PtxFirst => (Arrangement::Both, "PTX and source"),
        };
        self.arrange(next);
        self.say(format!("{name}{}.", if self.has(Pane::Source) { "" } else { ", once there is a source to show" }));
    }

    /// The pane that the keys for a matrix are meant for, which is brought into view.
    fn matrix_pane(&mut self) -> Pane {
        let pane = match self.pane() {
            _ if self.recorded.is_some() => Pane::After,
            pane @ (Pane::Memory | Pane::Tile) => pane,
            _ if self.is_shown(Pane::Tile) => Pane::Tile,
            _ => Pane::Memory,
        };
        self.show(pane);
        pane
    }

    pub(super) fn matrix_mut(&mut self) -> &mut MatrixView {
        match (self.matrix_pane(), &mut self.recorded) {
            (_, Some(recorded)) => &mut recorded.matrix,
            (Pane::Tile, _) => &mut self.tile.matrix,
            _ => &mut self.memory.matrix,
        }
    }

    /// Of the selected value; or else of what this instruction computes, or `origin` or `mismatch` has just followed.
    fn why(&mut self) -> Option<Job> {
        if self.pane() == Pane::Why {
            let index = self.cursor(Pane::Why).row;
            let row = self.derivation.as_ref().and_then(|derivation| derivation.rows.get(index));
            return Some(match row.and_then(Row::writer_without_ptx) {
                Some((launch, address)) => Job::RecordedElement { launch, address },
                None => Command::WhyRow(index + 1).into(),
            });
        }
        Some(Command::Why(self.selected_value()).into())
    }

    /// From a launch's result to its input, and from an input to the launch that made it.
    fn follow_recorded_tensor(&mut self) -> Option<Job> {
        if let Some(input) = self.recorded_input() {
            let shape_of = |app: &Self| app.recorded_tensor().map(|tensor| tensor.view.shape.clone());
            let result_shape = shape_of(self);
            self.shift_recorded_tensor(input as isize - self.cursor(Pane::Tensors).row as isize);
            let doubt = if shape_of(self) == result_shape { "" } else { "; wys cannot tell which elements it used" };
            self.say(format!("The launch was given this{doubt}. `why` goes on to the launch that made it."));
            return None;
        }
        let writer = self.recorded_writer();
        if writer.is_none() {
            self.say("No earlier launch of the trace changed this tensor, so it came from the host or from before the trace.");
        }
        writer.map(|number| Command::Launch(number).into())
    }

    fn toggle_display(&mut self) -> Option<Job> {
        if self.pane() == Pane::Watch {
            let watched = self.watched.get(self.cursor(Pane::Watch).drawn_row())?;
            return Some(Command::Undisplay(vec![watched.number]).into());
        }
        let value = self.selection();
        if value.is_none() {
            self.ask(Purpose::Command, "display ".into());
        }
        Some(Command::Display(Some((value?, Format::Natural))).into())
    }
}
