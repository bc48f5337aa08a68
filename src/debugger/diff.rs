//! Going to where the GPU first differs, and showing its registers from there on.

use std::sync::Arc;

use super::expression::Format;
use super::{Debugger, Error, RegisterRow};
use crate::diff::{self, Other, Readings};
use crate::machine::{Position, WarpStatus};
use crate::replay::Backend;
use crate::trace::Scalar;

/// The other side's registers in one launch.
pub struct Compared {
    launch: usize,
    /// A word for that side.
    label: &'static str,
    readings: Readings,
}

impl Debugger {
    pub(super) fn diff(&mut self) -> Result<(), Error> {
        let (trace, first, interrupt) = (self.trace.clone(), self.launch().number, self.progress().interrupt.clone());
        let settings = diff::Settings { fuse: self.settings.fuse, ..Default::default() };
        let edited = self.settings.recipe.as_ref().zip(self.settings.other_module.as_ref());
        let edited = edited.map(|(recipe, module)| recipe.open_with_module(module)).transpose()?.map(Arc::new);
        let (mut other, why_no_gpu) = Other::best(&trace, edited, &settings, self.settings.device);
        let label = if matches!(other.backend, Some(Backend::Gpu(_))) { "GPU" } else { "other" };
        let (report, readings) = diff::compare(&trace, &mut other, first..=usize::MAX, &settings, &interrupt)?;
        self.notes.extend(report.lines());
        self.notes.extend(why_no_gpu.map(|why| format!("No GPU: {why}")));
        let (launch, readings) = match &report.difference {
            Some(difference) => {
                self.restart_from_recording(difference.launch)?;
                if let Some((position, thread)) = difference.stop() {
                    self.goto_position(position)?;
                    self.choose(None, Some(thread))?;
                }
                (difference.launch, readings)
            }
            None if other.backend.is_none() => return Ok(()),
            None => (first, diff::readings(&trace, &mut other, (first, self.focus().warp), &settings, &interrupt)??),
        };
        if readings.has(self.focus().warp, self.focus().lane) {
            self.note(format!("Beside each logged register is the value that {} had.", other.name()));
        }
        self.compared = Some(Compared { launch, label, readings });
        Ok(())
    }

    /// What the other side of `diff` had in a register at this moment, in words, and whether that differs from ours.
    pub fn other_value(&self, row: &RegisterRow, format: Format) -> Option<(String, bool)> {
        let (launch, focus) = (self.launch().number, self.focus());
        let is_same_run = self.timeline.history.is_plain() && !self.is_isolated() && self.frame_registers.is_none();
        let Compared { label, readings, .. } =
            self.compared.as_ref().filter(|compared| compared.launch == launch && is_same_run)?;
        let count = match self.timeline.machine.warp(focus.warp) {
            WarpStatus::Started(warp) => warp.paths.issued,
            WarpStatus::NotStarted => 0,
            WarpStatus::Finished => u64::MAX,
        };
        let (ours, theirs) = readings.value(Position { launch, warp: focus.warp, count }, focus.lane, row.id)?;
        // After a recursive call, the register holds an earlier value than the last that was written.
        let value = Scalar::new(row.value.ty, theirs);
        (Scalar::new(row.value.ty, ours) == row.value).then(|| match value == row.value {
            true => (format!("{label} same"), false),
            false => (format!("{label} {}", self.scope().brief(value, format)), true),
        })
    }
}
