//! Starting again with code that the user has edited.

use std::sync::Arc;

use super::command::Location;
use super::{Debugger, Error, Thread, Trigger};
use crate::diff::pairs;
use crate::trace::{ModuleId, Trace};

/// The number in `new` of a line of `old`; if it is gone, of the line after the last one before it that is not.
fn moved(line: u32, old: &[&str], new: &[&str]) -> u32 {
    let kept = pairs(old, new).into_iter().rfind(|&(old, _)| old < line as usize);
    kept.map_or(1, |(old, new)| new as u32 + 1 + u32::from(old as u32 + 1 != line))
}

fn module_lines(trace: &Trace, name: &str) -> Option<Arc<[String]>> {
    let id = (0..trace.module_count()).map(ModuleId).find(|&id| trace.module_name(id) == name)?;
    Some(trace.module(id).ok()?.text().lines().map(String::from).collect())
}

impl Debugger {
    /// If the new code cannot be used, all stays as it was.
    pub(super) fn reload(&mut self) -> Result<(), Error> {
        let recipe = self.settings.recipe.clone().ok_or("this trace was not read from a file")?;
        let (number, (block, thread)) = (self.launch().number, self.focus().coordinates(self.launch()));
        let fresh = Self::new(recipe.open()?.into(), Some(number), self.settings.clone(), self.progress().clone())?;
        let mut old = std::mem::replace(self, fresh);
        self.points = std::mem::take(&mut old.points);
        let dropped = self.points.drop_watchpoints();
        for point in &mut self.points.list {
            let Trigger::Reach { location, module } = &mut point.trigger else { continue };
            let (line, texts) = match location {
                Location::PtxLine(line) => (line, [&old.trace, &self.trace].map(|trace| module_lines(trace, module))),
                Location::SourceLine { file, line } => {
                    let mut paths = old.launch().program.module.files().values();
                    let path = paths.find(|path| std::path::Path::new(path).ends_with(&file));
                    (line, [&old.sources, &self.sources].map(|sources| sources.get(path?).ok()))
                }
                Location::Entry(_) => continue,
            };
            if let [Some(before), Some(after)] = &texts {
                let [before, after] = [before, after].map(|lines| Vec::from_iter(lines.iter().map(|line| line.trim())));
                *line = moved(*line, &before, &after);
            }
            point.hits = 0;
        }
        let (name, kept) = (recipe.overrides.module.unwrap_or(recipe.path), self.points.list.len());
        self.note(format!("Read {} again; launch {number} starts anew. Breakpoints kept: {kept}.", name.display()));
        if dropped > 0 {
            self.note("The watchpoints are dropped, since what they watched may have moved.");
        }
        match Thread::at(self.launch(), block, thread) {
            Some(_) => self.choose(Some(block), Some(thread)),
            None => Ok(()),
        }
    }
}
