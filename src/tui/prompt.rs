//! The line that the user types into, with history and completion.

use crossterm::event::{Event, KeyEvent};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::input::SCREEN_COMMANDS;
use crate::debugger::{Debugger, command};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Command,
    Search,
}

pub struct Prompt {
    pub purpose: Purpose,
    pub input: Input,
    /// How far back in the history it is, and what had been typed before going there.
    recalled: Option<(usize, String)>,
}

const MAX_SUGGESTIONS: usize = 40;

impl Prompt {
    pub fn new(purpose: Purpose, text: String) -> Self {
        Self { purpose, input: Input::new(text), recalled: None }
    }

    pub fn text(&self) -> &str {
        self.input.value()
    }

    pub fn edit(&mut self, key: KeyEvent) {
        self.recalled = None;
        self.input.handle_event(&Event::Key(key));
    }

    /// Goes to an earlier or later line that starts as the typed text does.
    pub fn recall(&mut self, history: &[String], is_earlier: bool) {
        let (depth, typed) = self.recalled.take().unwrap_or_else(|| (0, self.text().into()));
        let lines: Vec<&String> =
            [&typed].into_iter().chain(history.iter().rev().filter(|line| line.starts_with(&typed))).collect();
        let depth = if is_earlier { (depth + 1).min(lines.len() - 1) } else { depth.saturating_sub(1) };
        self.input = Input::new(lines[depth].clone());
        self.recalled = Some((depth, typed));
    }

    /// Completes the last word as far as it is certain. Returns a line of the choices, if there are several.
    pub fn complete(&mut self, debugger: &Debugger) -> Vec<String> {
        let text = self.text().to_owned();
        let (before, word) =
            text.split_at(text.trim_end_matches(|c: char| c.is_alphanumeric() || "%_$.-".contains(c)).len());
        let mut choices: Vec<String> = match before.trim() {
            "" | "help" => command::names()
                .chain(SCREEN_COMMANDS.iter().filter_map(|[usage, _]| usage.split(' ').next().map(String::from)))
                .collect(),
            "info" | "i" => command::INFO_TOPICS.map(String::from).into(),
            _ => debugger.names(),
        };
        choices.retain(|choice| choice.starts_with(word));
        choices.sort();
        choices.dedup();
        let (Some(first), Some(last)) = (choices.first(), choices.last()) else { return Vec::new() };
        let common: String = first.chars().zip(last.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c).collect();
        let space = if choices.len() == 1 && before.is_empty() { " " } else { "" };
        self.input = Input::new(format!("{before}{common}{space}"));
        let more = if choices.len() > MAX_SUGGESTIONS { " ..." } else { "" };
        (choices.len() > 1)
            .then(|| choices[..choices.len().min(MAX_SUGGESTIONS)].join("  ") + more)
            .into_iter()
            .collect()
    }
}
