//! Memory in any space, as an array or a matrix.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::matrix::Matrix;
use crate::debugger::expression::Format;
use crate::debugger::inspect;
use crate::machine::Status;
use crate::trace::{Scalar, element_name};
use crate::tui::state::{App, MemoryPlace, Pane};
use crate::tui::theme::Role;

impl App {
    pub(super) fn draw_memory(&self, frame: &mut Frame, area: Rect) {
        let Some(place) = self.memory.place(self.debuggee()) else {
            return self.draw_list(frame, Pane::Memory, area, 0, "There is no memory.", |_| Line::default());
        };
        let tensor = &place.tensor;
        let matrix = Matrix {
            pane: Pane::Memory,
            view: &self.memory.matrix,
            ty: tensor.ty,
            shape: &tensor.shape,
            index: place.index,
            read: &|indexes| self.read_memory(&place, indexes),
            style: &|index, value| self.memory_style(place.address_of(index), value),
            wrong: self.memory.wrong_elements(&place),
            heading: self.memory_heading(&place),
            description: format!("{} {}{:?}", place.area.space, tensor.ty, tensor.shape),
        };
        self.draw_matrix(frame, area, matrix);
    }

    fn read_memory(&self, place: &MemoryPlace, indexes: Range<u64>) -> Vec<Option<Scalar>> {
        let read = |index, count| inspect::elements(self.debuggee(), place.address_of(index), place.tensor.ty, count);
        if place.is_dense() {
            read(indexes.start, indexes.end - indexes.start).into_iter().map(Some).collect()
        } else {
            indexes.map(|index| read(index, 1).pop()).collect()
        }
    }

    fn memory_style(&self, address: u64, value: Scalar) -> Style {
        let is_unexpected = self.debugger.expected_instead(address, value).is_some();
        let has_finished = *self.debuggee().status() == Status::Finished;
        // Each lies over those before it.
        let layers = [
            (value.is_finite() && self.memory.has_changed(address, value), Role::Changed),
            (is_unexpected && !has_finished, Role::Pending),
            (is_unexpected && has_finished, Role::Wrong),
        ];
        let roles = layers.into_iter().filter(|&(applies, _)| applies);
        roles.fold(Style::new(), |style, (_, role)| style.patch(self.theme[role]))
    }

    /// The element at the cursor, in full.
    fn memory_heading(&self, place: &MemoryPlace) -> Vec<Span<'static>> {
        let debuggee = self.debuggee();
        let MemoryPlace { tensor, index, .. } = place;
        let name = match self.memory.matrix.columns.filter(|_| tensor.shape.len() < 2) {
            Some(columns) => format!("{}[{}][{}]", tensor.name, index / columns, index % columns),
            None => element_name(&tensor.name, *index, &tensor.shape),
        };
        let mut spans = vec![self.span(name, Role::Pointer)];
        if let Some(Some(value)) = self.read_memory(place, *index..index + 1).pop() {
            spans.push(self.span(format!(" = {}", debuggee.scope().number(value, Format::Natural)), Role::Text));
            if let Some(expected) = self.debugger.expected_instead(place.address_of(*index), value) {
                let verb = match (self.debugger.has_reference_at(place.address_of(*index)), debuggee.status()) {
                    (false, _) => "was recorded as",
                    (true, Status::Finished) => "should be",
                    (true, _) => "should end as",
                };
                spans.push(self.span(format!(", {verb} {expected}"), Role::Changed));
            }
        }
        spans
    }
}
