//! Keys while the prompt, the pager or a question has the keyboard.

use std::error::Error;
use std::num::NonZeroU32;

use crossterm::event::{KeyCode, KeyEvent};

use crate::debugger::command::Info;
use crate::debugger::{Command, Direction};
use crate::tui::jobs::Job;
use crate::tui::keys::Action;
use crate::tui::state::{App, Message, Overlay, Pager, Prompt, Purpose, ScreenCommand};
use crate::tui::theme::Theme;

impl App {
    /// The overlay has been taken away, and is put back if it is to stay.
    pub(super) fn key_in_overlay(&mut self, overlay: Overlay, key: KeyEvent) -> Option<Job> {
        match (overlay, key.code) {
            (Overlay::ChooseWayToBlock, KeyCode::Char('i' | '*')) => return Some(Command::Isolate(None).into()),
            // Any command that needs the thread runs up to it.
            (Overlay::ChooseWayToBlock, KeyCode::Enter) => return Some(Command::Info(Info::Position).into()),
            (Overlay::ChooseWayToBlock, _) => {
                self.debugger.cancel_choice();
                self.message = Message::default();
            }
            (Overlay::ChooseInput, code) => {
                let number = code.as_char()?.to_digit(10).filter(|&number| number > 0)?;
                return Some(Command::OriginOfInput(number as usize).into());
            }
            (Overlay::Prompt(prompt), KeyCode::Enter) => return self.enter(&prompt),
            (Overlay::Prompt(prompt), _) => self.key_in_prompt(prompt, key),
            (Overlay::Pager(pager), _) => self.key_in_pager(pager, key),
        }
        None
    }

    fn key_in_prompt(&mut self, mut prompt: Prompt, key: KeyEvent) {
        match key.code {
            _ if self.keys.action(key) == Some(Action::Dismiss) => return,
            KeyCode::Tab if prompt.purpose == Purpose::Command => {
                self.message =
                    Message { lines: prompt.complete(&self.debugger).into_iter().collect(), is_error: false };
            }
            KeyCode::Up | KeyCode::Down => prompt.recall(&self.history, key.code == KeyCode::Up),
            _ => prompt.edit(key),
        }
        self.overlay = Some(Overlay::Prompt(prompt));
    }

    /// Any key that does not scroll closes it. One that starts a command still does, or that command's letters would act as keys.
    fn key_in_pager(&mut self, mut pager: Pager, key: KeyEvent) {
        let page = pager.page.get() as isize;
        match self.keys.action(key) {
            Some(Action::Rows(rows)) => pager.scroll(rows),
            Some(Action::Pages(pages)) => pager.scroll(pages * page),
            Some(Action::Prompt(text)) => return self.ask(Purpose::Command, text.into()),
            _ if key.code == KeyCode::Char(' ') => pager.scroll(page),
            _ => return,
        }
        self.overlay = Some(Overlay::Pager(pager));
    }

    fn enter(&mut self, prompt: &Prompt) -> Option<Job> {
        let line = prompt.text().trim();
        self.message = Message::default();
        if prompt.purpose == Purpose::Search {
            self.search = line.into();
            self.search_again(Direction::Forward);
            return None;
        }
        if line.is_empty() {
            return None;
        }
        self.history.retain(|earlier| earlier != line);
        self.history.push(line.into());
        self.run_line(line).unwrap_or_else(|error| {
            self.complain(error);
            None
        })
    }

    fn run_line(&mut self, line: &str) -> Result<Option<Job>, Box<dyn Error>> {
        let (name, argument) = line.split_once(' ').unwrap_or((line, ""));
        let argument = argument.trim();
        match ScreenCommand::ALL.into_iter().find(|command| command.name() == name) {
            None => return Ok(self.submit(line.parse()?)),
            Some(ScreenCommand::View) if self.recorded.is_some() => {
                _ = self.select_recorded_element(&argument.parse()?)
            }
            Some(ScreenCommand::View) => self.view(&argument.parse()?)?,
            Some(command @ ScreenCommand::Columns) => {
                let count: NonZeroU32 = argument.parse().map_err(|_| format!("usage: {}", command.synopsis()))?;
                self.matrix_mut().columns = Some(count.get().into());
            }
            Some(ScreenCommand::Theme) => self.theme = Theme::load(argument)?,
        }
        Ok(None)
    }
}
