//! From keys and the mouse to changes on the screen, and to jobs.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::app::{App, Job, Message, Overlay};
use super::keys::{Action, Effect};
use super::layout::{Pane, SLOTS};
use super::prompt::{Prompt, Purpose};
use super::theme::Theme;
use crate::debugger::Command;
use crate::debugger::command::{Filter, Goal, Info, Typed};
use crate::machine::LANES;

pub(super) fn run(command: Command) -> Option<Job> {
    Some(if command == Command::Quit { Job::Quit } else { Job::Commands(vec![command]) })
}

/// The commands that only the screen has.
pub const SCREEN_COMMANDS: [[&str; 2]; 3] = [
    ["view EXPR", "Show the memory that an expression is, or points to"],
    ["columns N", "Show memory as a matrix N wide"],
    ["theme NAME", "Change to dark, light, high-contrast, mono or a file"],
];

impl App {
    /// Takes one event. Returns the job that it asks for, if any.
    pub fn handle(&mut self, event: &Event) -> Option<Job> {
        match *event {
            Event::Key(key) if key.kind != KeyEventKind::Release => match self.overlay.take() {
                Some(overlay) => self.key_in_overlay(overlay, key),
                None => match self.keys.effect(key)?.clone() {
                    Effect::Command(command) => self.submit(command),
                    Effect::Action(action) => self.act(action),
                },
            },
            Event::Mouse(mouse) => self.mouse(mouse),
            _ => None,
        }
    }

    pub(super) fn is_interrupt(keys: &super::Keys, event: &Event) -> bool {
        matches!(event, Event::Key(key) if matches!(keys.effect(*key), Some(Effect::Action(Action::Dismiss) | Effect::Command(Command::Quit))))
    }

    pub(super) fn is_suspend(keys: &super::Keys, event: &Event) -> bool {
        matches!(event, Event::Key(key) if matches!(keys.effect(*key), Some(Effect::Action(Action::Suspend))))
    }

    fn submit(&mut self, command: Command) -> Option<Job> {
        match command {
            Command::Help(None) => self.act(Action::Help),
            Command::Origin(None) if self.debugger.likely_input().is_none() && !self.debugger.inputs().is_empty() => {
                self.overlay = Some(Overlay::ChooseInput);
                None
            }
            Command::Info(Info::Warps) => {
                self.focus(Pane::Warps);
                None
            }
            command => run(command),
        }
    }

    fn key_in_overlay(&mut self, overlay: Overlay, key: KeyEvent) -> Option<Job> {
        let action = self
            .keys
            .effect(key)
            .and_then(|effect| if let Effect::Action(action) = effect { Some(*action) } else { None });
        match (overlay, key.code) {
            (Overlay::ChooseWayToBlock, KeyCode::Char('i' | '*')) => run(Command::Isolate(None)),
            (Overlay::ChooseWayToBlock, KeyCode::Enter) => run(Command::Info(Info::Position)),
            (Overlay::ChooseWayToBlock, _) => {
                self.debugger.forget_distant();
                self.message = Message::default();
                None
            }
            (Overlay::ChooseInput, KeyCode::Char(digit @ '1'..='9')) => {
                run(Command::OriginOfInput(digit as usize - '0' as usize))
            }
            (Overlay::Prompt(prompt), KeyCode::Enter) => self.enter(prompt),
            (Overlay::Prompt(mut prompt), code) if action != Some(Action::Dismiss) => {
                match code {
                    KeyCode::Tab if prompt.purpose == Purpose::Command => {
                        self.message = Message { lines: prompt.complete(&self.debugger), is_error: false }
                    }
                    KeyCode::Up | KeyCode::Down => prompt.recall(&self.history, code == KeyCode::Up),
                    _ => prompt.edit(key),
                }
                self.overlay = Some(Overlay::Prompt(prompt));
                None
            }
            (Overlay::Pager { title, lines, top }, code) => {
                let page = self.page.get();
                let rows = match action {
                    Some(Action::Rows(rows)) => rows,
                    Some(Action::Pages(pages)) => pages * page as isize,
                    _ if code == KeyCode::Char(' ') => page as isize,
                    _ => return None,
                };
                self.overlay = Some(Overlay::Pager {
                    title,
                    top: top.saturating_add_signed(rows).min(lines.len().saturating_sub(page)),
                    lines,
                });
                None
            }
            _ => None,
        }
    }

    fn enter(&mut self, prompt: Prompt) -> Option<Job> {
        let line = prompt.text().trim().to_owned();
        self.message = Message::default();
        if prompt.purpose == Purpose::Search {
            self.search = line;
            return self.act(Action::SearchAgain(crate::debugger::Direction::Forward));
        }
        if line.is_empty() {
            return None;
        }
        self.history.retain(|earlier| *earlier != line);
        self.history.push(line.clone());
        let outcome = match line.split_once(' ').map_or((&*line, ""), |(name, rest)| (name, rest.trim())) {
            ("view", at) => at.parse().and_then(|at| self.view(&at)),
            ("columns", count) => count
                .parse()
                .ok()
                .filter(|&count| count > 0)
                .map(|count| self.memory.columns = Some(count))
                .ok_or("usage: columns N".into()),
            ("theme", name) => Theme::load(name).map(|theme| self.theme = theme),
            _ => match line.parse() {
                Ok(command) => return self.submit(command),
                Err(error) => Err(error),
            },
        };
        outcome.unwrap_or_else(|error| self.complain(error));
        None
    }

    /// Shows the memory that an expression is, or points to.
    pub(super) fn view(&mut self, at: &Typed) -> Result<(), String> {
        let (address, ty) = self.debugger.locate(at).map_err(|error| error.to_string())?;
        if !self.memory.go_to(&self.debugger, address) {
            return Err(format!(
                "`{}` points to {}, where there is nothing to show",
                at.text,
                self.debugger.describe_address(address)
            ));
        }
        self.memory.read_as(&self.debugger, ty);
        self.focus(Pane::Memory);
        Ok(())
    }

    fn act(&mut self, action: Action) -> Option<Job> {
        let (pane, launch) = (self.pane(), self.debugger.launch());
        let focus = self.debugger.focus();
        let shifted = |index: u64, by: i64, count: u64| index.checked_add_signed(by).filter(|&index| index < count);
        match action {
            Action::ToggleBreakpoint => return self.toggle_breakpoint(),
            Action::RunToCursor(direction) => {
                return run(Command::Until(direction, Goal::Location(self.location_at_cursor())));
            }
            Action::Watch => return self.selected().and_then(|value| run(Command::Watch(value, Filter::default()))),
            Action::Origin if matches!(pane, Pane::Registers | Pane::Locals | Pane::Memory | Pane::Lanes) => {
                return self.selected().and_then(|value| run(Command::Origin(Some(value))));
            }
            Action::Origin => return self.submit(Command::Origin(None)),
            Action::Edit => {
                self.overlay = self
                    .selected()
                    .map(|value| Overlay::Prompt(Prompt::new(Purpose::Command, format!("set {} = ", value.text))))
            }
            Action::Prompt(text) => self.overlay = Some(Overlay::Prompt(Prompt::new(Purpose::Command, text.into()))),
            Action::Search => self.overlay = Some(Overlay::Prompt(Prompt::new(Purpose::Search, String::new()))),
            Action::SearchAgain(direction) => self.search_again(direction),
            Action::ShiftThread(by) => {
                let index =
                    shifted(u64::from(focus.warp.warp) * LANES as u64 + focus.lane as u64, by, launch.block.volume())?;
                return run(Command::Thread(launch.block.point(index)));
            }
            Action::ShiftBlock(by) => {
                return run(Command::Block(launch.grid.point(shifted(focus.warp.block, by, launch.grid.volume())?)));
            }
            Action::ShiftLaunch(by) => {
                let mut others = std::iter::successors(Some(launch.number as u64), |&number| {
                    shifted(number, by, self.debugger.trace.launches.len() as u64)
                });
                return run(Command::Launch(others.find(|&number| {
                    number != launch.number as u64 && self.debugger.trace.launches[number as usize].no_ptx.is_none()
                })? as usize));
            }
            Action::Rows(rows) => self.move_cursor(pane, rows, 0),
            Action::Columns(columns) => self.move_cursor(pane, 0, columns),
            Action::Pages(pages) => self.move_cursor(pane, pages * self.cursor(pane).area().height as isize, 0),
            Action::Choose => return self.choose(pane),
            Action::Home => self.follow_debugger(),
            Action::NextPane(by) => {
                let shown = |slot: &usize| self.has(self.tabs[*slot]);
                self.slot = (1..SLOTS.len() as isize)
                    .map(|steps| (self.slot as isize + steps * by).rem_euclid(SLOTS.len() as isize) as usize)
                    .find(shown)?;
            }
            Action::NextTab(by) => {
                // The code has no tabs, so from there the key turns those that are wanted most.
                let slot = if SLOTS[self.slot].len() == 1 { Pane::Memory.slot() } else { self.slot };
                let at = SLOTS[slot].iter().position(|&tab| tab == self.tabs[slot])?;
                self.tabs[slot] = SLOTS[slot][(at as isize + by).rem_euclid(SLOTS[slot].len() as isize) as usize];
            }
            Action::Zoom => self.is_zoomed ^= true,
            Action::NextFormat if matches!(pane, Pane::Registers | Pane::Lanes) => self.next_register_format(),
            Action::NextFormat | Action::NextView | Action::NextArea(_) | Action::Widen(_) => {
                self.show(Pane::Memory);
                self.memory.act(&self.debugger, action);
            }
            Action::Check => return Some(Job::Check),
            Action::Profile => {
                return self
                    .profile
                    .take()
                    .filter(|(number, _)| *number == self.debugger.launch().number)
                    .is_none()
                    .then_some(Job::Profile);
            }
            Action::Help => self.overlay = Some(Overlay::Pager { title: "Help".into(), lines: self.help(), top: 0 }),
            Action::Dismiss => (self.message, self.is_zoomed, self.search) = Default::default(),
            Action::Suspend => return Some(Job::Suspend),
        }
        None
    }

    /// The register, variable or cell that the cursor is on.
    fn selected(&mut self) -> Option<Typed> {
        let text = match self.pane() {
            Pane::Memory => self.memory.selected(&self.debugger),
            Pane::Locals => {
                self.debugger.locals().into_iter().nth(self.cursor(Pane::Locals).row).map(|[name, ..]| name)
            }
            Pane::Registers | Pane::Lanes => {
                self.selected_register().map(|id| self.debugger.launch().program.register(id).name.clone())
            }
            _ => None,
        };
        let value = text.and_then(|text| text.parse().ok());
        if value.is_none() {
            self.complain("Select a register, a variable or a cell of memory first: Tab goes to their panes.");
        }
        value
    }

    fn move_cursor(&mut self, pane: Pane, rows: isize, columns: isize) {
        match pane {
            Pane::Memory => self.memory.shift(&self.debugger, rows, columns),
            Pane::Lanes => {
                let (height, last) = (
                    self.cursor(pane).area().height as isize,
                    self.debugger.launch().threads_of(self.debugger.focus().warp.warp).count_ones() as usize - 1,
                );
                self.cursor_mut(pane).row =
                    self.cursor(pane).row.saturating_add_signed(rows + columns * height).min(last);
            }
            Pane::Registers if rows != 0 => self.shift_register(rows),
            _ => {
                let cursor = self.cursor_mut(pane);
                cursor.shift(rows);
                cursor.indent = cursor.indent.saturating_add_signed(8 * columns).min(1000);
                self.link_code(pane);
            }
        }
    }

    fn choose(&mut self, pane: Pane) -> Option<Job> {
        let (row, launch, warp) = (self.cursor(pane).row, self.debugger.launch(), self.debugger.focus().warp);
        let thread = |warp: usize, lane: usize| run(Command::Thread(launch.block.point((warp * LANES + lane) as u64)));
        let value = match pane {
            Pane::Launches => return run(Command::Launch(row)),
            Pane::Stack => return run(Command::Frame(row)),
            Pane::Lanes => return thread(warp.warp as usize, row),
            Pane::Warps => return thread(row.checked_sub(1)?, 0),
            Pane::Trail => {
                return Some(Job::Commands(vec![Command::Retrace; self.debugger.trail.len().saturating_sub(row + 1)]));
            }
            Pane::Findings => return self.go_to_finding(row),
            Pane::Ptx | Pane::Source | Pane::Output => return None,
            Pane::Params => format!("param_{row}").parse().ok()?,
            Pane::Registers | Pane::Locals | Pane::Memory => self.selected()?,
        };
        match self.view(&value) {
            Err(_) if pane == Pane::Registers => self.focus(Pane::Lanes),
            Err(error) => self.complain(error),
            Ok(()) => {}
        }
        None
    }

    fn mouse(&mut self, mouse: MouseEvent) -> Option<Job> {
        let wheel = match mouse.kind {
            MouseEventKind::ScrollUp => -3,
            MouseEventKind::ScrollDown => 3,
            MouseEventKind::Down(MouseButton::Left) => 0,
            _ => return None,
        };
        if let Some(overlay) = &mut self.overlay {
            if let Overlay::Pager { lines, top, .. } = overlay {
                *top = top.saturating_add_signed(wheel).min(lines.len().saturating_sub(self.page.get()));
            }
            return None;
        }
        let at = Position::new(mouse.column, mouse.row);
        let tab = self.tab_areas.borrow().iter().find(|(area, _)| area.contains(at)).map(|&(_, pane)| pane);
        if let Some(pane) = tab.filter(|_| wheel == 0) {
            self.focus(pane);
            return None;
        }
        let is_shown = |pane: &Pane| self.tab_areas.borrow().iter().any(|(_, tab)| tab == pane);
        let pane = self.tabs.into_iter().filter(is_shown).find(|&pane| self.cursor(pane).area().contains(at))?;
        if wheel != 0 {
            self.move_cursor(pane, wheel, 0);
            return None;
        }
        let (area, was_focused) = (self.cursor(pane).area(), self.pane() == pane);
        let (column, row) = (usize::from(at.x - area.x), self.cursor(pane).top() + usize::from(at.y - area.y));
        self.focus(pane);
        match pane {
            Pane::Memory => self.memory.click(&self.debugger, row, column),
            Pane::Lanes => self.cursor_mut(pane).row = self.lane_at(row, column),
            Pane::Registers => self.register = self.debugger.registers().get(row).map(|row| row.id).or(self.register),
            _ if was_focused && self.cursor(pane).row == row && !matches!(pane, Pane::Ptx | Pane::Source) => {
                return self.choose(pane);
            }
            _ => {
                self.cursor_mut(pane).row = row;
                self.move_cursor(pane, 0, 0);
            }
        }
        // A click on a line's number sets a breakpoint.
        if matches!(pane, Pane::Ptx | Pane::Source) && column < self.gutter_width(pane) {
            self.toggle_breakpoint()
        } else {
            None
        }
    }
}
