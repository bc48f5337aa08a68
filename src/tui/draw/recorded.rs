//! A launch without PTX: its tensors, and one of them before and after.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::lists::widest;
use super::matrix::Matrix;
use crate::debugger::inspect::RecordedLaunch;
use crate::debugger::text;
use crate::ptx::demangle;
use crate::trace::element_name;
use crate::trace::host::Frame as HostFrame;
use crate::tui::state::{App, Pane};
use crate::tui::theme::Role;

impl App {
    /// Returns what is left out.
    pub(super) fn draw_tensors(&self, frame: &mut Frame, area: Rect) -> String {
        let Some(recorded) = &self.recorded else { return String::new() };
        let RecordedLaunch { tensors, left_out, .. } = &recorded.launch;
        let rows: Vec<_> = tensors.iter().map(text::recorded_columns).collect();
        let [names, types, changes] = [0, 1, 2].map(|column| widest(rows.iter().map(|row| &row[column])));
        let selected = self.cursor(Pane::Tensors).row;
        self.draw_list(frame, Pane::Tensors, area, rows.len(), "The trace has none of its tensors.", |index| {
            let [name, ty, change, held] = &rows[index];
            let tensor = &tensors[index];
            let last = tensor.after.as_ref().unwrap_or(&tensor.before);
            Line::from(vec![
                self.span(if index == selected { "▶" } else { " " }, Role::Key),
                self.span(format!("{name:names$}  "), Role::Register),
                self.span(format!("{ty:types$}  "), Role::Dim),
                self.span(format!("{change:changes$}  "), if tensor.changed > 0 { Role::Changed } else { Role::Dim }),
                self.span(held, if last.nans + last.infinities > 0 { Role::Error } else { Role::Text }),
            ])
        });
        if left_out.is_empty() { String::new() } else { format!("too large to show: {}", left_out.join(", ")) }
    }

    /// `pane` is Before or After.
    pub(super) fn draw_snapshot(&self, frame: &mut Frame, pane: Pane, area: Rect) {
        let Some((recorded, tensor)) = self.recorded.as_ref().zip(self.recorded_tensor()) else { return };
        let Some(snapshot) = (if pane == Pane::Before { Some(&tensor.before) } else { tensor.after.as_ref() }) else {
            return self
                .draw_list(frame, pane, area, 0, "The trace has no result of this launch.", |_| Line::default());
        };
        let view = &tensor.view;
        let mut heading = vec![self.span(element_name(&view.name, recorded.index, &view.shape), Role::Pointer)];
        heading
            .extend(tensor.element(snapshot, recorded.index).map(|value| self.span(format!(" = {value}"), Role::Text)));
        let is_new = self.debuggee().trace().buffer(tensor.buffer).lifetime.start == recorded.launch.number;
        let may_be_stale = pane == Pane::Before && is_new && tensor.changed > 0;
        let matrix = Matrix {
            pane,
            view: &recorded.matrix,
            ty: view.ty,
            shape: &view.shape,
            index: recorded.index,
            read: &|indexes| indexes.map(|index| tensor.element(snapshot, index)).collect(),
            style: &|index, value| {
                let has_changed = value.is_finite() && tensor.element(&tensor.before, index) != Some(value);
                if has_changed { self.theme[Role::Changed] } else { Style::new() }
            },
            wrong: None,
            heading,
            description: if may_be_stale { "old bytes?".into() } else { String::new() },
        };
        self.draw_matrix(frame, area, matrix);
    }

    /// What stands in the place of the current instruction.
    pub(super) fn recorded_lines(&self, launch: &RecordedLaunch) -> Vec<Line<'static>> {
        let caller = HostFrame::users(&launch.stack).map(|frame| format!(" From {}.", self.host_frame(frame)));
        let kernel = demangle(&self.debuggee().trace().launches[launch.number].kernel);
        vec![
            self.span(format!("■ No PTX, so it cannot be stepped.{}", caller.unwrap_or_default()), Role::Text).into(),
            self.span(format!("  {kernel}"), Role::Dim).into(),
        ]
    }
}
