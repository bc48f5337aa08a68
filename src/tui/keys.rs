//! The one table of keys, which feeds the handling of input, the help screen and the footer.

use std::collections::BTreeMap;
use std::path::Path;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::debugger::{Command, Direction};

/// What a key does besides running a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    ToggleBreakpoint,
    RunToCursor(Direction),
    Watch,
    Origin,
    Edit,
    /// Opens the prompt with this text in it.
    Prompt(&'static str),
    ShiftThread(i64),
    ShiftBlock(i64),
    ShiftLaunch(i64),
    Rows(isize),
    Columns(isize),
    Pages(isize),
    Choose,
    Home,
    NextPane(isize),
    NextTab(isize),
    Zoom,
    Search,
    SearchAgain(Direction),
    NextFormat,
    NextView,
    NextArea(isize),
    Widen(isize),
    Check,
    Profile,
    Help,
    Dismiss,
    Suspend,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Action(Action),
    Command(Command),
}

/// One of a binding's two ways: its name, its keys, and its action. Without an action, the name is a command.
type Way = (&'static str, &'static [&'static str], Option<Action>);

pub struct Binding {
    pub ways: &'static [Way],
    pub help: &'static str,
    /// What the footer calls it, if it is there.
    pub footer: &'static str,
}

const fn bind(ways: &'static [Way], help: &'static str, footer: &'static str) -> Binding {
    Binding { ways, help, footer }
}

use Action::*;
use Direction::{Backward, Forward};

/// The end of any list.
const FAR: isize = isize::MAX / 4;

#[rustfmt::skip]
pub const GROUPS: &[(&str, &[Binding])] = &[
    ("Run (with Shift: backward)", &[
        bind(&[("step", &["s"], None), ("back", &["S"], None)], "one instruction", "step"),
        bind(&[("next", &["n"], None), ("reverse-next", &["N"], None)], "one source line, over calls", "next"),
        bind(&[("into", &["i"], None), ("reverse-into", &["I"], None)], "one source line, into calls", ""),
        bind(&[("finish", &["f"], None), ("reverse-finish", &["F"], None)], "out of this function", ""),
        bind(&[("continue", &["c"], None), ("reverse-continue", &["C"], None)], "continue to a breakpoint, a fault or the end", "continue"),
        bind(&[("run-to-cursor", &["u"], Some(RunToCursor(Forward))), ("back-to-cursor", &["U"], Some(RunToCursor(Backward)))], "up to the cursor", ""),
        bind(&[("until barrier", &["r"], None), ("reverse-until barrier", &["R"], None)], "to a barrier", ""),
        bind(&[("until nan", &["x"], None), ("reverse-until nan", &["X"], None)], "to a new NaN or infinity", ""),
        bind(&[("boundary", &["g"], None)], "run this launch on the GPU, stop at the next", "GPU"),
        bind(&[("dismiss", &["esc", "ctrl-c"], Some(Dismiss))], "interrupt a run; close a window", ""),
    ]),
    ("Ask why", &[
        bind(&[("toggle-breakpoint", &["b"], Some(ToggleBreakpoint))], "breakpoint at the cursor", "break"),
        bind(&[("watch-selected", &["w"], Some(Watch))], "watch the selected register or cell", ""),
        bind(&[("origin-of-selected", &["o"], Some(Origin)), ("retrace", &["O"], None)], "go to what wrote the selected value, or an input of this instruction; go back", "origin"),
        bind(&[("mismatch", &["m"], None)], "go to the store of the first wrong element", ""),
        bind(&[("diff", &["d"], None)], "go to where the GPU first differs; show its registers", ""),
        bind(&[("reload", &["ctrl-r"], None)], "read the edited module again", ""),
        bind(&[("edit-selected", &["e"], Some(Edit))], "change the selected register or cell", ""),
        bind(&[("ignore", &["!"], None)], "go on past a bad access", ""),
        bind(&[("check", &["K"], Some(Check))], "look for races and other bugs", ""),
        bind(&[("profile", &["p"], Some(Profile))], "show counts for each line", ""),
    ]),
    ("Choose", &[
        bind(&[("ask-thread", &["t"], Some(Prompt("thread "))), ("ask-block", &["T"], Some(Prompt("block ")))], "a thread; a block", "thread"),
        bind(&[("ask-launch", &["L"], Some(Prompt("launch ")))], "a launch", ""),
        bind(&[("previous-thread", &["<"], Some(ShiftThread(-1))), ("next-thread", &[">"], Some(ShiftThread(1)))], "the previous or next thread", ""),
        bind(&[("previous-block", &["{"], Some(ShiftBlock(-1))), ("next-block", &["}"], Some(ShiftBlock(1)))], "the previous or next block", ""),
        bind(&[("previous-launch", &["("], Some(ShiftLaunch(-1))), ("next-launch", &[")"], Some(ShiftLaunch(1)))], "the previous or next launch", ""),
        bind(&[("isolate", &["*"], None)], "run this block alone", ""),
        bind(&[("ask-bookmark", &["M"], Some(Prompt("bookmark "))), ("ask-goto", &["G"], Some(Prompt("goto ")))], "set a bookmark; go to one, or to a position", ""),
    ]),
    ("Look", &[
        bind(&[("next-pane", &["tab"], Some(NextPane(1))), ("previous-pane", &["backtab"], Some(NextPane(-1)))], "another pane", "pane"),
        bind(&[("previous-tab", &["["], Some(NextTab(-1))), ("next-tab", &["]"], Some(NextTab(1)))], "another tab: Lanes, Warps, Output, Stack...", ""),
        bind(&[("cursor-up", &["up", "k"], Some(Rows(-1))), ("cursor-down", &["down", "j"], Some(Rows(1)))], "move the cursor", ""),
        bind(&[("cursor-left", &["left", "h"], Some(Columns(-1))), ("cursor-right", &["right", "l"], Some(Columns(1)))], "move or scroll sideways", ""),
        bind(&[("page-up", &["pageup"], Some(Pages(-1))), ("page-down", &["pagedown"], Some(Pages(1)))], "by a page", ""),
        bind(&[("top", &["home"], Some(Rows(-FAR))), ("bottom", &["end"], Some(Rows(FAR)))], "to either end", ""),
        bind(&[("choose", &["enter"], Some(Choose))], "go to the selected thing; follow a pointer", ""),
        bind(&[("current-line", &["."], Some(Home))], "back to the current line", ""),
        bind(&[("zoom", &["z"], Some(Zoom))], "give the pane the whole screen", ""),
        bind(&[("search", &["/"], Some(Search))], "search the PTX or the source", ""),
        bind(&[("next-match", &[";"], Some(SearchAgain(Forward))), ("previous-match", &[","], Some(SearchAgain(Backward)))], "the next or previous match", ""),
        bind(&[("next-format", &["v"], Some(NextFormat))], "another type for the register or the memory", ""),
        bind(&[("next-view", &["V"], Some(NextView))], "memory as values, hex or a heat map", ""),
        bind(&[("next-buffer", &["a"], Some(NextArea(1))), ("previous-buffer", &["A"], Some(NextArea(-1)))], "another buffer or variable", ""),
        bind(&[("fewer-columns", &["-"], Some(Widen(-1))), ("more-columns", &["+"], Some(Widen(1)))], "columns of memory", ""),
    ]),
    ("Other", &[
        bind(&[("prompt", &[":"], Some(Prompt("")))], "type a command; Tab completes", "command"),
        bind(&[("show-help", &["?", "f1"], Some(Help))], "this screen", "help"),
        bind(&[("suspend", &["ctrl-z"], Some(Suspend))], "suspend", ""),
        bind(&[("quit", &["q"], None)], "quit", "quit"),
    ]),
];

const NAMED_KEYS: [&str; 16] = [
    "enter",
    "tab",
    "backtab",
    "esc",
    "space",
    "backspace",
    "delete",
    "insert",
    "up",
    "down",
    "left",
    "right",
    "home",
    "end",
    "pageup",
    "pagedown",
];

/// A key's name as a user's file has it.
pub fn key_name(key: KeyEvent) -> String {
    let name = match key.code {
        KeyCode::Char(' ') => "space".into(),
        KeyCode::Char(c) => c.into(),
        KeyCode::F(number) => format!("f{number}"),
        other => format!("{other:?}").to_lowercase(),
    };
    let prefix = |modifier, text| if key.modifiers.contains(modifier) { text } else { "" };
    format!("{}{}{name}", prefix(KeyModifiers::CONTROL, "ctrl-"), prefix(KeyModifiers::ALT, "alt-"))
}

#[derive(Clone)]
pub struct Keys {
    /// By key: the name of what it does, and that.
    bound: BTreeMap<String, (String, Effect)>,
}

fn ways() -> impl Iterator<Item = &'static Way> {
    GROUPS.iter().flat_map(|(_, bindings)| *bindings).flat_map(|binding| binding.ways)
}

fn effect(name: &str) -> Result<Effect, String> {
    let action = ways().find(|(known, ..)| *known == name).and_then(|&(_, _, action)| action);
    action.map_or_else(|| name.parse().map(Effect::Command), |action| Ok(Effect::Action(action)))
}

impl Default for Keys {
    fn default() -> Self {
        let each = |&(name, keys, _): &Way| {
            keys.iter().filter_map(move |&key| Some((key.into(), (name.into(), effect(name).ok()?))))
        };
        Self { bound: ways().flat_map(each).collect() }
    }
}

impl Keys {
    /// The default keys, changed by a file of `KEY: ACTION` lines.
    pub fn load(path: &Path) -> Result<Self, String> {
        let read = || {
            let text = crate::trace::read_text(path).map_err(|error| error.to_string())?;
            let file: BTreeMap<String, String> = serde_yaml::from_str(&text).map_err(|error| error.to_string())?;
            let mut keys = Self::default();
            for (key, name) in file {
                let bare = key.trim_start_matches("ctrl-").trim_start_matches("alt-");
                if bare.chars().count() != 1
                    && !NAMED_KEYS.contains(&bare)
                    && bare.strip_prefix('f').is_none_or(|number| number.parse::<u8>().is_err())
                {
                    return Err(format!(
                        "`{key}` is not a key; there are single characters, f1 to f12, and {}",
                        NAMED_KEYS.join(", ")
                    ));
                }
                match &*name {
                    "none" => keys.bound.remove(&key),
                    _ => keys
                        .bound
                        .insert(key.clone(), (name.clone(), effect(&name).map_err(|cause| format!("{key}: {cause}"))?)),
                };
            }
            Ok(keys)
        };
        read().map_err(|cause: String| format!("{}: {cause}", path.display()))
    }

    pub fn effect(&self, key: KeyEvent) -> Option<&Effect> {
        self.bound.get(&key_name(key)).map(|(_, effect)| effect)
    }

    /// One key for each of a binding's ways: its usual one, or else one that the user has given it.
    pub fn describe(&self, binding: &Binding) -> Vec<&str> {
        let key_of = |&(name, usual, _): &Way| {
            let keys = self.bound.iter().filter(|(_, (bound, _))| bound == name).map(|(key, _)| key.as_str());
            keys.min_by_key(|key| usual.iter().position(|usual| usual == key).unwrap_or(usize::MAX))
        };
        binding.ways.iter().filter_map(key_of).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_bound_twice_and_every_command_is_known() {
        assert_eq!(Keys::default().bound.len(), ways().map(|(_, keys, _)| keys.len()).sum::<usize>());
    }

    #[test]
    fn a_file_binds_and_unbinds() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let load = |text: &str| {
            std::fs::write(file.path(), text).unwrap();
            Keys::load(file.path())
        };
        let keys = load("f10: next\nn: none\nctrl-b: toggle-breakpoint\ny: step 10\n").unwrap();
        assert_eq!(keys.effect(KeyCode::Char('n').into()), None);
        assert_eq!(keys.effect(KeyCode::Char('y').into()), Some(&Effect::Command("step 10".parse().unwrap())));
        assert_eq!(
            keys.effect(KeyEvent::new(KeyCode::Char('b'), KeyModifiers::CONTROL)),
            Some(&Effect::Action(ToggleBreakpoint))
        );
        assert_eq!(keys.describe(&GROUPS[0].1[1]), ["f10", "N"]);
        assert!(load("pgdn: next").err().unwrap().contains("`pgdn` is not a key"));
        assert!(load("y: nxt").err().unwrap().contains("did you mean `next`?"));
    }
}
