//! What is kept from one run to the next: each trace's breakpoints and typed commands, and how the screen is arranged.
//! It lies in the user's own directory.

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use super::state::{App, Arrangement};
use crate::debugger::command::Filter;
use crate::debugger::{Coordinates, Trigger};
use crate::trace::Dim3;

const MAX_HISTORY: usize = 200;

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    /// Only for people who look at the file.
    trace: String,
    breakpoints: Vec<Breakpoint>,
    history: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Breakpoint {
    module: String,
    at: String,
    condition: Option<String>,
    skip: u64,
    /// Its block and thread.
    only: Option<(Dim3, Dim3)>,
}

/// The user's file of keys, if there is one.
pub fn user_keys() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("wys/keys.yaml")).filter(|path| path.exists())
}

fn state_directory() -> Option<PathBuf> {
    let directories = etcetera::choose_base_strategy().ok()?;
    Some(directories.state_dir().unwrap_or_else(|| directories.data_dir()).join("wys"))
}

/// A full disk must not cost what was kept before.
fn replace(file: &Path, contents: &impl Serialize) -> io::Result<()> {
    let directory = file.parent().ok_or(io::ErrorKind::NotFound)?;
    std::fs::create_dir_all(directory)?;
    let mut draft = tempfile::NamedTempFile::new_in(directory)?;
    serde_yaml::to_writer(&mut draft, contents).map_err(io::Error::other)?;
    Ok(draft.persist(file).map(drop)?)
}

/// How the user likes the screen, whatever is on it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Preferences {
    for_traces: Arrangement,
    /// For a `.cu` file, a script or a program.
    for_programs: Arrangement,
    folded: bool,
}

impl Default for Preferences {
    fn default() -> Self {
        Self { for_traces: Arrangement::Both, for_programs: Arrangement::SourceFirst, folded: false }
    }
}

impl Preferences {
    fn file() -> Option<PathBuf> {
        Some(state_directory()?.join("screen.yaml"))
    }

    /// A file that cannot be read counts as none: a key press sets each of these again.
    pub fn load() -> Self {
        let text = Self::file().and_then(|file| std::fs::read_to_string(file).ok());
        text.and_then(|text| serde_yaml::from_str(&text).ok()).unwrap_or_default()
    }

    pub fn apply(&self, app: &mut App, is_program: bool) {
        app.arrange(if is_program { self.for_programs } else { self.for_traces });
        app.fold(self.folded);
    }

    /// Keeps what the user has changed since these were applied.
    pub fn save_changes(self, app: &App, is_program: bool) -> io::Result<()> {
        let mut now = Self { folded: app.is_folded, ..self };
        *(if is_program { &mut now.for_programs } else { &mut now.for_traces }) = app.arrangement;
        Self::file().filter(|_| now != self).map_or(Ok(()), |file| replace(&file, &now))
    }
}

/// Where what belongs to one trace or `.ptx` file is kept.
pub struct Store {
    subject: PathBuf,
    file: PathBuf,
}

impl Store {
    pub fn of(subject: &Path) -> Option<Self> {
        let subject = subject.canonicalize().ok()?;
        let subject = if subject.ends_with("trace.yaml") { subject.parent()?.into() } else { subject };
        let name = format!("{:016x}.yaml", twox_hash::XxHash3_64::oneshot(subject.as_os_str().as_encoded_bytes()));
        Some(Self { file: state_directory()?.join(name), subject })
    }

    pub fn restore(&self, app: &mut App) -> Result<(), Box<dyn Error>> {
        let Ok(text) = std::fs::read_to_string(&self.file) else { return Ok(()) };
        let saved: Saved = serde_yaml::from_str(&text).map_err(|error| format!("{}: {error}", self.file.display()))?;
        app.history = saved.history;
        for Breakpoint { module, at, condition, skip, only } in saved.breakpoints {
            let filter = Filter {
                condition: condition.map(|text| text.parse()).transpose()?,
                this_thread: only.is_some(),
                skip,
                log: None,
            };
            let thread = only.map(|(block, thread)| Coordinates { block, thread });
            app.debugger.restore_breakpoint(module, at.parse()?, filter, thread);
        }
        if let count @ 1.. = app.debugger.breakpoints().len() {
            app.message.lines.push(format!("Breakpoints kept from the last run: {count}. `:delete` removes them."));
        }
        Ok(())
    }

    pub fn save(&self, app: &App) -> io::Result<()> {
        let breakpoints =
            app.debugger.breakpoints().iter().filter(|breakpoint| !breakpoint.is_temporary).filter_map(|breakpoint| {
                let Trigger::Reach { location, module } = &breakpoint.trigger else { return None };
                let condition = breakpoint.filter.condition.as_ref().map(|condition| condition.text.clone());
                Some(Breakpoint {
                    module: module.clone(),
                    at: location.to_string(),
                    condition,
                    skip: breakpoint.filter.skip,
                    only: breakpoint.thread.map(|Coordinates { block, thread }| (block, thread)),
                })
            });
        let history = app.history[app.history.len().saturating_sub(MAX_HISTORY)..].to_vec();
        let saved = Saved { trace: self.subject.display().to_string(), breakpoints: breakpoints.collect(), history };
        if saved.breakpoints.is_empty() && saved.history.is_empty() && !self.file.exists() {
            return Ok(());
        }
        replace(&self.file, &saved)
    }
}
