//! What each pane shows.

mod code;
mod lists;
mod memory;
mod warps;

pub use code::Listing;
pub use memory::MemoryView;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use super::app::App;
use super::layout::Pane;
use super::theme::Role;

impl App {
    /// Draws a pane's contents, and returns what its title should add to its name.
    pub(super) fn draw_pane(&self, frame: &mut Frame, pane: Pane, area: Rect) -> String {
        match pane {
            Pane::Ptx => return self.draw_ptx(frame, area),
            Pane::Source => return self.draw_source(frame, area),
            Pane::Memory => self.draw_memory(frame, area),
            Pane::Lanes => self.draw_lanes(frame, area),
            Pane::Warps => self.draw_warps(frame, area),
            Pane::Registers => return self.draw_registers(frame, area),
            Pane::Locals => self.draw_locals(frame, area),
            Pane::Params => self.draw_params(frame, area),
            Pane::Stack => self.draw_stack(frame, area),
            Pane::Launches => self.draw_launches(frame, area),
            Pane::Trail => self.draw_trail(frame, area),
            Pane::Findings => self.draw_findings(frame, area),
            Pane::Output => self.draw_output(frame, area),
        }
        String::new()
    }

    /// Draws the rows of a list that are in view. An empty list shows `when_empty`.
    fn draw_list(
        &self,
        frame: &mut Frame,
        pane: Pane,
        area: Rect,
        length: usize,
        when_empty: &str,
        row: impl Fn(usize) -> Line<'static>,
    ) {
        self.draw_rows(
            frame,
            pane,
            area,
            (self.cursor(pane).row.min(length.saturating_sub(1)), length),
            when_empty,
            row,
        );
    }

    fn draw_rows(
        &self,
        frame: &mut Frame,
        pane: Pane,
        area: Rect,
        (selected, length): (usize, usize),
        when_empty: &str,
        row: impl Fn(usize) -> Line<'static>,
    ) {
        let cursor = self.cursor(pane);
        for (index, place) in cursor.window_at(selected, area, length).zip(area.rows()) {
            let mut line = Paragraph::new(row(index)).scroll((0, cursor.indent as u16));
            if index == selected && self.pane() == pane {
                line = line.style(self.theme[Role::Cursor]);
            }
            frame.render_widget(line, place);
        }
        if length == 0 {
            frame.render_widget(
                Paragraph::new(self.span(when_empty, Role::Dim)).wrap(ratatui::widgets::Wrap { trim: true }),
                area,
            );
        }
    }
}
