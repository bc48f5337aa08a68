//! The register that is selected, and the grid in which the Lanes pane shows it.

use rustc_hash::FxHashSet;

use super::app::App;
use super::layout::Pane;
use crate::debugger::expression::Format;
use crate::debugger::inspect::{self, Register};
use crate::machine::{LANES, Pc, RegisterId};
use crate::ptx::Type;

/// The narrowest that a lane's entry may be.
const LANE_WIDTH: u16 = 14;

/// Lanes go down one column and then the next.
pub struct LaneGrid {
    pub columns: usize,
    pub first_lane: usize,
}

impl App {
    /// First those of the current instruction, then what has just changed, then the others of the current source line.
    pub(in crate::tui) fn registers(&self) -> Vec<Register> {
        let debuggee = self.debuggee();
        let mut registers = inspect::registers(debuggee);
        let Some(frame) = debuggee.frame() else { return registers };
        let program = debuggee.program();
        let used_by = |pc: Pc| self.listing.registers_of(pc);
        let own: Vec<RegisterId> = used_by(frame.pc).collect();
        let place = |pc: Pc| program.place(pc).map(|place| (place.file, place.line));
        let is_of_line = |&pc: &Pc| place(pc).is_some() && place(pc) == place(frame.pc);
        let earlier = (0..frame.pc).rev().take_while(is_of_line);
        let later = (frame.pc..program.instructions.len() as Pc).take_while(is_of_line);
        let of_line: FxHashSet<RegisterId> = earlier.chain(later).flat_map(used_by).collect();
        let rank = |register: &Register| match own.iter().position(|&id| id == register.id) {
            Some(position) => (0, position),
            None if register.is_step_result => (1, 0),
            None if !register.is_live => (5, 0),
            None if of_line.contains(&register.id) => (2, 0),
            None if register.value.ty != Type::Pred => (3, 0),
            None => (4, 0),
        };
        registers.sort_by_key(rank);
        registers
    }

    pub(in crate::tui) fn selected_register(&self) -> Option<RegisterId> {
        let registers = self.registers();
        registers.get(self.register_row(&registers)).map(|register| register.id)
    }

    /// The register that the user has moved to; until then, the first.
    pub(in crate::tui) fn register_row(&self, registers: &[Register]) -> usize {
        let is_shown_in_lanes = self.is_shown(Pane::Lanes);
        let chosen = self.register.filter(|_| self.pane() == Pane::Registers || is_shown_in_lanes);
        registers.iter().position(|register| Some(register.id) == chosen).unwrap_or(0)
    }

    pub(in crate::tui) fn shift_register(&mut self, by: isize) {
        let registers = self.registers();
        let row = self.register_row(&registers).saturating_add_signed(by);
        self.register = registers.get(row).or(registers.last()).map(|register| register.id);
    }

    pub(in crate::tui) fn format_of(&self, id: RegisterId) -> Format {
        self.formats.get(&id).copied().unwrap_or_default()
    }

    pub(in crate::tui) fn next_register_format(&mut self) {
        let Some(id) = self.selected_register() else { return };
        let format = self.format_of(id).next();
        self.formats.insert(id, format);
        self.say(format!("{}: {}", self.debuggee().program().register(id).name, format.name()));
    }

    pub(in crate::tui) fn lane_grid(&self) -> LaneGrid {
        let cursor = self.cursor(Pane::Lanes);
        let height = usize::from(cursor.area().height.max(1));
        let columns = LANES.div_ceil(height).min((cursor.area().width / LANE_WIDTH).into()).max(1);
        LaneGrid { columns, first_lane: (cursor.row / height + 1).saturating_sub(columns) * height }
    }

    /// The last lane of the focused warp that is a thread.
    pub(in crate::tui) fn last_lane(&self) -> usize {
        let debuggee = self.debuggee();
        debuggee.launch().threads_of(debuggee.focus().warp.warp).count_ones() as usize - 1
    }

    pub(in crate::tui) fn lane_at(&self, row: usize, column: usize) -> usize {
        let area = self.cursor(Pane::Lanes).area();
        let LaneGrid { columns, first_lane } = self.lane_grid();
        let grid_column = column * columns / usize::from(area.width);
        (first_lane + grid_column * usize::from(area.height) + row).min(self.last_lane())
    }
}
