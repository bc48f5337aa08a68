//! A register across a warp, and a map of blocks, warps and threads.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use crate::debugger::command::Typed;
use crate::debugger::{WarpPhase, WarpRow};
use crate::machine::{LANES, WarpId, lanes_of};
use crate::tui::app::App;
use crate::tui::layout::Pane;
use crate::tui::theme::Role;

/// The narrowest that a lane's entry may be.
const LANE_WIDTH: u16 = 14;

fn symbol(phase: WarpPhase) -> (&'static str, Role) {
    match phase {
        WarpPhase::NotStarted => ("·", Role::Dim),
        WarpPhase::Running => ("█", Role::Register),
        WarpPhase::Diverged => ("▒", Role::Number),
        WarpPhase::Waiting => ("w", Role::Changed),
        WarpPhase::Done => ("✓", Role::Dim),
    }
}

impl App {
    /// Lanes go down one column and then the next. Returns how many columns fit, and the first lane in view.
    fn lane_grid(&self, area: Rect) -> (usize, usize) {
        let height = usize::from(area.height.max(1));
        let columns = LANES.div_ceil(height).min((area.width / LANE_WIDTH).into()).max(1);
        (columns, (self.cursor(Pane::Lanes).row / height + 1).saturating_sub(columns) * height)
    }

    pub(in crate::tui) fn lane_at(&self, row: usize, column: usize) -> usize {
        let area = self.cursor(Pane::Lanes).area();
        let (columns, first) = self.lane_grid(area);
        let last = self.debugger.launch().threads_of(self.debugger.focus().warp.warp).count_ones() as usize - 1;
        (first + column * columns / usize::from(area.width) * usize::from(area.height) + row).min(last)
    }

    pub(super) fn draw_lanes(&self, frame: &mut Frame, area: Rect) {
        let [header, area] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        let (debugger, program, register) = (&self.debugger, &self.debugger.launch().program, self.selected_register());
        let value: Option<Typed> = register.and_then(|id| program.register(id).name.parse().ok());
        let rows = debugger
            .lanes(value.as_ref(), register.map(|id| self.format_of(id)).unwrap_or_default())
            .unwrap_or_default();
        let active = rows.iter().filter(|row| row.is_active).fold(0, |mask, row| mask | row.thread.mask());
        let name = self.span(value.map_or_else(String::new, |value| value.text), Role::Register);
        frame.render_widget(
            Line::from(vec![
                name,
                self.span(format!(" in warp {}, active {active:08x}", debugger.focus().warp.warp), Role::Dim),
            ]),
            header,
        );
        self.cursor(Pane::Lanes).window_at(0, area, 0);
        let (columns, first) = self.lane_grid(area);
        let places = Layout::horizontal(vec![Constraint::Fill(1); columns]).split(area);
        for (row, place) in rows.iter().skip(first).zip(places.iter().flat_map(|column| column.rows())) {
            let elsewhere = match row.pc {
                _ if row.is_active => String::new(),
                Some(pc) => format!(" @{}", program.instruction(pc).line),
                None => " exited".into(),
            };
            let mark = if row.thread == debugger.focus() { '▶' } else { ' ' };
            let value =
                self.span(row.value.as_deref().unwrap_or_default(), if row.is_active { Role::Text } else { Role::Dim });
            let mut line = Line::from(vec![
                self.span(format!("{mark}{:2} ", row.thread.lane), Role::Related),
                value,
                self.span(elsewhere, Role::Label),
            ]);
            if self.pane() == Pane::Lanes && row.thread.lane == self.cursor(Pane::Lanes).row {
                line = line.style(self.theme[Role::Cursor]);
            }
            frame.render_widget(line, place);
        }
    }

    pub(super) fn draw_warps(&self, frame: &mut Frame, area: Rect) {
        let (debugger, launch, focus) = (&self.debugger, self.debugger.launch(), self.debugger.focus());
        let [area, legend] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(area);
        let phases = [
            (WarpPhase::Running, "run"),
            (WarpPhase::Diverged, "diverged"),
            (WarpPhase::Waiting, "wait"),
            (WarpPhase::Done, "done"),
            (WarpPhase::NotStarted, "not started"),
        ];
        let entry =
            |(phase, name)| [self.span(symbol(phase).0, symbol(phase).1), self.span(format!(" {name} "), Role::Dim)];
        frame.render_widget(phases.into_iter().flat_map(entry).collect::<Line>(), legend);
        self.draw_list(frame, Pane::Warps, area, launch.warps_per_block() as usize + 1, "", |index| {
            let Some(warp) = (index as u32).checked_sub(1) else { return self.block_strip(area.width) };
            let row = debugger.warp_row(WarpId { block: focus.warp.block, warp });
            let label =
                self.span(format!("{}{warp:2} ", if warp == focus.warp.warp { '▶' } else { ' ' }), Role::Related);
            let threads = lanes_of(launch.threads_of(warp)).map(|lane| self.thread_cell(&row, lane));
            [label]
                .into_iter()
                .chain(threads)
                .chain([self.span(format!(" {}", debugger.describe_warp(&row)), Role::Dim)])
                .collect()
        });
    }

    fn thread_cell(&self, row: &WarpRow, lane: usize) -> Span<'static> {
        let phase = match row.groups.iter().position(|(lanes, ..)| lanes & 1 << lane != 0) {
            Some(group) if row.groups[group].2.is_some() => WarpPhase::Waiting,
            Some(0) => WarpPhase::Running,
            Some(_) => WarpPhase::Diverged,
            None if row.phase == WarpPhase::NotStarted => WarpPhase::NotStarted,
            None => WarpPhase::Done,
        };
        self.span(symbol(phase).0, symbol(phase).1)
    }

    /// One symbol for each block around the focused one.
    fn block_strip(&self, width: u16) -> Line<'static> {
        let (launch, focused) = (self.debugger.launch(), self.debugger.focus().warp.block);
        let room = u64::from(width.saturating_sub(18)).max(8);
        let first = focused.saturating_sub(room / 2).min(launch.grid.volume().saturating_sub(room));
        let cell = |block: u64| {
            let phases: Vec<_> = (0..launch.warps_per_block())
                .map(|warp| self.debugger.warp_row(WarpId { block, warp }).phase)
                .collect();
            let (text, role) =
                symbol(if phases.iter().all(|&phase| phase == phases[0]) { phases[0] } else { WarpPhase::Running });
            self.span(text, if block == focused { Role::Key } else { role })
        };
        let cells = (first..launch.grid.volume().min(first + room)).map(cell);
        [self.span(format!("blocks {first}: "), Role::Dim)].into_iter().chain(cells).collect()
    }
}
