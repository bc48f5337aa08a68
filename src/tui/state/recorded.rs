//! The launch without PTX that the screen shows in place of the debugger's moment.

use super::app::{App, Message};
use super::layout::Pane;
use super::listing::Listing;
use super::matrix::{MatrixView, row_major_index};
use crate::debugger::expression::Expression;
use crate::debugger::inspect::{RecordedLaunch, RecordedTensor};
use crate::machine::SourceLine;
use crate::trace::host::Frame;
use crate::trace::{Launch, Scalar, Target, element_count};

pub struct RecordedView {
    pub launch: RecordedLaunch,
    /// The element at the cursor, which the panes Before and After share.
    pub index: u64,
    pub matrix: MatrixView,
}

/// The line of the user's own code that made a call.
pub fn host_line(stack: &[Frame]) -> Option<SourceLine> {
    let frame = Frame::users(stack)?;
    Some(SourceLine { file: frame.file.clone()?, line: frame.line.filter(|&line| line > 0)? })
}

fn have_as_many_rows(a: &RecordedTensor, b: &RecordedTensor) -> bool {
    a.view.shape.first() == b.view.shape.first()
}

fn row_length(tensor: &RecordedTensor) -> u64 {
    tensor.view.shape.iter().skip(1).product::<u64>().max(1)
}

impl App {
    pub(in crate::tui) fn show_recorded(&mut self, launch: RecordedLaunch) {
        let notable = launch.tensors.first().and_then(|tensor| tensor.notable).unwrap_or(0);
        let (row, index) = self.same_element_in(&launch).unwrap_or((0, notable));
        self.cursor_mut(Pane::Launches).row = launch.number;
        self.cursor_mut(Pane::Tensors).row = row;
        self.recorded = Some(RecordedView { launch, index, matrix: MatrixView::default() });
        self.follow_code();
        self.show(Pane::After);
        self.focus(Pane::Tensors);
    }

    /// The row and the index that the element at the cursor has in another launch, if that has its tensor.
    fn same_element_in(&self, launch: &RecordedLaunch) -> Option<(usize, u64)> {
        let (own, index) = (self.recorded_tensor()?, self.recorded.as_ref()?.index);
        let is_same = |other: &RecordedTensor| {
            (other.buffer, other.view.address, &other.view.shape) == (own.buffer, own.view.address, &own.view.shape)
        };
        Some((launch.tensors.iter().position(is_same)?, index))
    }

    /// Puts the cursor on an element such as `x[2, 5]`, or on a whole tensor. Returns whether there is one.
    pub(in crate::tui) fn select_recorded_element(&mut self, element: &Expression) -> bool {
        let found = element.as_literal_element().and_then(|(name, coordinates)| {
            let tensors = &self.recorded.as_ref()?.launch.tensors;
            let row = tensors.iter().position(|tensor| tensor.view.name == name)?;
            let shape = &tensors[row].view.shape;
            let fits = [0, shape.len()].contains(&coordinates.len())
                && coordinates.iter().zip(shape).all(|(at, end)| at < end);
            fits.then(|| (row, row_major_index(&coordinates, shape)))
        });
        match (found, &mut self.recorded) {
            (Some((row, index)), Some(recorded)) => {
                recorded.index = index;
                self.cursor_mut(Pane::Tensors).row = row;
            }
            _ => self.complain(format!(
                "`{}` is no element of this launch's tensors. With no PTX, only those have names, as in `x[2, 5]`.",
                element.text
            )),
        }
        found.is_some()
    }

    /// Puts the cursor on the element at an address, if the launch has changed a tensor that has one there.
    pub(in crate::tui) fn select_recorded_address(&mut self, address: u64) {
        let Some(recorded) = &mut self.recorded else { return };
        let mut changed = recorded.launch.tensors.iter().enumerate().filter(|(_, tensor)| tensor.changed > 0);
        let found = changed.find_map(|(row, RecordedTensor { view, .. })| {
            Some((row, row_major_index(&view.coordinates_of(address)?, &view.shape)))
        });
        if let Some((row, index)) = found {
            recorded.index = index;
            self.cursor_mut(Pane::Tensors).row = row;
        }
    }

    pub(in crate::tui) fn leave_recorded(&mut self) {
        if self.recorded.take().is_some() {
            self.listing = Listing::new(self.debuggee(), self.is_folded);
            self.follow_code();
            if !self.pane().is_list() {
                self.focus_code();
            }
        }
    }

    /// The number of the launch that is on the screen.
    pub(in crate::tui) fn shown_launch(&self) -> usize {
        self.recorded.as_ref().map_or(self.debuggee().launch().number, |recorded| recorded.launch.number)
    }

    pub(in crate::tui) fn recorded_tensor(&self) -> Option<&RecordedTensor> {
        self.recorded.as_ref()?.launch.tensors.get(self.cursor(Pane::Tensors).row)
    }

    pub(in crate::tui) fn recorded_length(&self) -> u64 {
        self.recorded_tensor().and_then(|tensor| element_count(&tensor.view.shape)).unwrap_or(0)
    }

    /// The cursor stays on its element if the other tensor has the same shape, as an operator's inputs mostly have.
    /// Otherwise it stays in its row, if both have as many.
    pub(in crate::tui) fn shift_recorded_tensor(&mut self, by: isize) {
        let Some(recorded) = &self.recorded else { return };
        let tensors = &recorded.launch.tensors;
        let row = self.cursor(Pane::Tensors).row.saturating_add_signed(by).min(tensors.len().saturating_sub(1));
        let Some(new) = tensors.get(row) else { return };
        let index = match self.recorded_tensor() {
            Some(old) if old.view.shape == new.view.shape => recorded.index,
            Some(old) if have_as_many_rows(old, new) => recorded.index / row_length(old) * row_length(new),
            _ => new.notable.unwrap_or(0),
        };
        self.cursor_mut(Pane::Tensors).row = row;
        self.message = Message::default();
        if let Some(recorded) = &mut self.recorded {
            recorded.index = index;
        }
    }

    /// If the launch changed the selected tensor, the row of the input that best explains the element at the cursor:
    /// of those with the same shape, the one that is furthest from zero there; or else one with as many rows.
    pub(in crate::tui) fn recorded_input(&self) -> Option<usize> {
        let (recorded, result) = (self.recorded.as_ref()?, self.recorded_tensor().filter(|it| it.changed > 0)?);
        let magnitude = |input: &RecordedTensor| {
            let element =
                input.element(&input.before, recorded.index).filter(|_| input.view.shape == result.view.shape);
            element.and_then(Scalar::float).map_or(-1.0, f64::abs)
        };
        let inputs = recorded.launch.tensors.iter().enumerate().filter(|(_, tensor)| tensor.changed == 0);
        let by_rank = |a: &RecordedTensor, b: &RecordedTensor| {
            magnitude(a).total_cmp(&magnitude(b)).then(have_as_many_rows(a, result).cmp(&have_as_many_rows(b, result)))
        };
        inputs.rev().max_by(|(_, a), (_, b)| by_rank(a, b)).map(|(row, _)| row)
    }

    /// The last launch before this one that changed the buffer of the selected tensor.
    pub(in crate::tui) fn recorded_writer(&self) -> Option<usize> {
        let target = Target::Buffer(self.recorded_tensor()?.buffer);
        let has_changed_it = |launch: &Launch| launch.after.iter().flatten().any(|patch| patch.target == target);
        self.debuggee().trace().launches[..self.shown_launch()].iter().rposition(has_changed_it)
    }
}
