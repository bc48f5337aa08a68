//! The focused thread's calls, inlined ones included.

use std::borrow::Cow;

use super::expression::Scope;
use super::{Debugger, Error};
use crate::machine::{Pc, SourceLine, WarpStatus};
use crate::ptx::{Place, SourceFrame};
use crate::trace::brief_name;

#[derive(Clone, Debug)]
pub struct Frame {
    pub function: String,
    pub pc: Pc,
    pub source: Option<SourceLine>,
    pub is_inlined: bool,
    /// How many real calls lie inside it, and how many inlined ones inside it at `pc`.
    pub(super) calls: usize,
    pub(super) inlines: usize,
}

/// Deep recursion shows its innermost and its outermost frames.
const MAX_LISTED: usize = 100;

impl Debugger {
    /// Innermost first.
    pub fn frames(&self) -> Vec<Frame> {
        let program = &self.launch().program;
        let pcs: Vec<Pc> = match self.timeline.machine.warp(self.focus().warp) {
            WarpStatus::Started(warp) if self.pc().is_some() => {
                warp.stack(self.focus().lane).iter().map(|frame| frame.pc).collect()
            }
            _ => self.view().1.into_iter().collect(),
        };
        let mut frames = Vec::new();
        for (calls, pc) in pcs.into_iter().enumerate() {
            let own = || brief_name(&program.declaration(program.function_at(pc)).name);
            let mut levels =
                program.instruction(pc).location.map_or_else(Vec::new, |id| program.lines.frames(id, &program.module));
            levels.retain(|level| level.place.line != 0);
            if levels.is_empty() {
                frames.push(Frame { function: own(), pc, source: None, is_inlined: false, calls, inlines: 0 });
            }
            frames.extend(levels.into_iter().enumerate().map(|(inlines, SourceFrame { place, inlined })| {
                let (is_inlined, source) = (inlined.is_some(), Some(program.source_line(place)));
                Frame {
                    function: inlined.map_or_else(own, |name| brief_name(&name)),
                    pc,
                    source,
                    is_inlined,
                    calls,
                    inlines,
                }
            }));
        }
        frames
    }

    pub fn frame_index(&self) -> usize {
        self.frame
    }

    pub fn frame(&self) -> Option<Frame> {
        self.frames().into_iter().nth(self.frame)
    }

    pub(super) fn has_source(&self, place: Place) -> bool {
        self.launch().program.module.files().get(&place.file).is_some_and(|path| self.sources.get(path).is_ok())
    }

    /// The innermost level of this instruction whose source can be shown.
    pub(super) fn default_frame(&self) -> usize {
        self.view()
            .1
            .and_then(|pc| self.launch().program.places(pc).position(|place| self.has_source(place)))
            .unwrap_or(0)
    }

    pub(super) fn select_frame(&mut self, index: usize) -> Result<(), Error> {
        let frames = self.frames();
        let frame =
            frames.get(index).ok_or(format!("there is no frame {index}: the backtrace has {}", frames.len()))?;
        self.frame = index;
        self.frame_registers = match self.timeline.machine.warp(self.focus().warp) {
            WarpStatus::Started(warp) => {
                match warp.registers_after_returns(&self.launch().program, self.focus().lane, frame.calls) {
                    Cow::Owned(registers) => Some(registers),
                    Cow::Borrowed(_) => None,
                }
            }
            _ => None,
        };
        Ok(())
    }

    /// Where the names of an expression are looked up: the selected frame.
    pub fn scope(&self) -> Scope<'_> {
        let ((mut view, _), frame) = (self.view(), self.frame());
        view.registers = self.frame_registers.as_ref().unwrap_or(view.registers);
        let (pc, skipped_inlines) = (frame.as_ref().map(|frame| frame.pc), frame.map_or(0, |frame| frame.inlines));
        Scope {
            launch: self.launch(),
            memory: self.memory(),
            facts: &self.facts,
            pc,
            skipped_inlines,
            present: Some((view, self.focus().lane)),
        }
    }

    pub(super) fn backtrace(&self) -> Result<Vec<String>, Error> {
        let (frames, program) = (self.frames(), &self.launch().program);
        let describe = |(index, frame): (usize, &Frame)| {
            let (mark, inlined) =
                (if index == self.frame { '>' } else { ' ' }, if frame.is_inlined { " (inlined)" } else { "" });
            let source = frame.source.as_ref().map_or_else(String::new, |source| format!(" at {source}"));
            format!(
                "{mark}#{index} {}{inlined}{source}, PTX line {}",
                frame.function,
                program.instruction(frame.pc).line
            )
        };
        let mut lines: Vec<String> = frames.iter().enumerate().map(describe).collect();
        if lines.len() > MAX_LISTED {
            let hidden = MAX_LISTED / 2..lines.len() - MAX_LISTED / 2;
            lines.splice(hidden.clone(), [format!(" ... {} more", hidden.len())]);
        }
        if lines.is_empty() { Err("the thread has exited, so it has no stack".into()) } else { Ok(lines) }
    }
}
