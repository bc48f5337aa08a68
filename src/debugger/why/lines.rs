//! The line that each instruction of a program is shown as.

use std::cell::OnceCell;

use crate::debugger::symbols::Sources;
use crate::ir::{FunctionId, Operation, Pc, Unit, is_library_file};
use crate::machine::Program;
use crate::ptx::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Line {
    Source {
        file: u32,
        line: u32,
    },
    /// In a kernel without line information, each instruction is one.
    Ptx(Pc),
    /// Float arithmetic that the compiler has moved into this basic block, and left with line 0. It may be the end of an
    /// earlier line or the start of a later one, so it counts as a line of its own.
    Moved {
        function: FunctionId,
        block: usize,
    },
}

/// The best lines that a kernel has.
#[derive(Clone, Copy)]
enum Level {
    Users,
    /// All of the kernel is a library's, as CUB's are.
    Library,
    Ptx,
}

pub struct Lines {
    level: Level,
    /// The user's files that can be shown. A line in one of those is better than an inner one in another.
    shown_files: Vec<u32>,
    known: Vec<OnceCell<Option<Line>>>,
}

impl Lines {
    pub fn new(unit: &Program, sources: &Sources) -> Self {
        let level = if unit.all_code().any(|pc| unit.user_place(pc).is_some()) {
            Level::Users
        } else if unit.all_code().any(|pc| unit.place(pc).is_some()) {
            Level::Library
        } else {
            Level::Ptx
        };
        let files = unit.module.files().iter().filter(|(_, path)| !is_library_file(path));
        let shown_files = files.map(|(&number, _)| number).filter(|&number| sources.has_file(unit, number)).collect();
        Self { level, shown_files, known: vec![OnceCell::new(); unit.instructions.len()] }
    }

    /// `None` in a library's function, and for an instruction that the compiler made up.
    pub fn at(&self, unit: &Unit, pc: Pc) -> Option<Line> {
        let source = |Place { file, line, .. }| Line::Source { file, line };
        *self.known[pc as usize].get_or_init(|| match self.level {
            Level::Users => {
                let shown = unit.places(pc).find(|place| self.shown_files.contains(&place.file));
                shown.or_else(|| unit.user_place(pc)).map(source).or_else(|| moved_arithmetic(unit, pc))
            }
            Level::Library => unit.place(pc).map(source),
            Level::Ptx => Some(Line::Ptx(pc)),
        })
    }
}

fn moved_arithmetic(unit: &Unit, pc: Pc) -> Option<Line> {
    let instruction = unit.instruction(pc);
    let has_line_zero = instruction.location.is_some() && unit.place(pc).is_none();
    let block = unit.function_at(pc).graph.block_of(pc);
    (has_line_zero && matches!(instruction.operation, Operation::Float(..)))
        .then(|| Line::Moved { function: unit.function_id_at(pc), block })
}
