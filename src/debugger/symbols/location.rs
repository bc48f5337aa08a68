//! Places in the code as the user names them, and their instructions.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::debugger::error::LocationError;
use crate::debugger::triton::statement_at;
use crate::ir::{AddressSpace, Control, Function, Pc, Unit};
use crate::ptx::{self, Module, Statement, demangle};
use crate::trace::{ModuleId, Trace, brief_name, suggestion};

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    PtxLine(u32),
    /// `file` is the end of a path. As it is typed, it may be empty, for the file of the selected frame.
    SourceLine {
        file: String,
        line: u32,
    },
    /// The start of each function of this name, or of every kernel.
    Entry(Option<String>),
}

/// As it is typed.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PtxLine(line) => write!(f, "{line}"),
            Self::SourceLine { file, line } => write!(f, "{file}:{line}"),
            Self::Entry(name) => f.write_str(name.as_deref().unwrap_or("entry")),
        }
    }
}

fn is_named(function: &str, wanted: &str) -> bool {
    let brief = brief_name(function);
    function == wanted || brief == wanted || brief.ends_with(&format!("::{wanted}")) || demangle(function) == wanted
}

/// The numbers of a module's `.file`s whose paths end with `file`.
fn file_numbers(module: &Module, file: &str) -> Vec<u32> {
    let files = module.files().iter().filter(|(_, path)| Path::new(path).ends_with(file));
    files.map(|(&number, _)| number).collect()
}

/// The module at hand, and then all that can be read. Each is parsed only when it is reached.
fn modules<'a>(trace: &'a Trace, current: &Arc<Module>) -> impl Iterator<Item = Arc<Module>> + use<'a> {
    let all = (0..trace.module_count()).filter_map(|index| trace.module(ModuleId(index)).ok());
    std::iter::once(current.clone()).chain(all)
}

impl Location {
    /// The module that this is a line of, if it is given as `FILE.ptx:LINE`.
    pub fn ptx_module(&self, trace: &Trace, current: &Arc<Module>) -> Option<Arc<Module>> {
        let Self::SourceLine { file, .. } = self else { return None };
        if !file.ends_with(".ptx") {
            return None;
        }
        modules(trace, current).find(|module| Path::new(module.name()).ends_with(file))
    }

    /// The whole path of the source that ends with `file`.
    pub fn path_of(trace: &Trace, current: &Arc<Module>, file: &str) -> Result<String, LocationError> {
        let path =
            |module: Arc<Module>| file_numbers(&module, file).first().map(|number| module.files()[number].clone());
        modules(trace, current).find_map(path).ok_or_else(|| no_such_file(current, file))
    }

    /// The location as it will be kept: a line without code stands for the next line that has some.
    pub fn resolve(&self, trace: &Trace, current: &Arc<Module>) -> Result<Self, LocationError> {
        match self {
            Self::PtxLine(line) => next_ptx_line(current, *line).map(Self::PtxLine),
            Self::SourceLine { file, line } if file.ends_with(".ptx") && Path::new(current.name()).ends_with(file) => {
                next_ptx_line(current, *line).map(Self::PtxLine)
            }
            Self::SourceLine { file, line } => {
                // A Triton statement can be stopped at though the compiler has left no code of it.
                let statement = file.ends_with(".py").then(|| statement_at(trace, file, *line)).flatten();
                let line = statement.map_or_else(|| next_source_line(trace, current, file, *line), Ok)?;
                Ok(Self::SourceLine { file: file.clone(), line })
            }
            Self::Entry(Some(name)) => find_function(trace, current, name).map(|()| self.clone()),
            Self::Entry(None) => Ok(self.clone()),
        }
    }

    /// The instructions of a kernel at which a thread reaches this location.
    pub fn instructions(&self, unit: &Unit) -> Vec<Pc> {
        let functions = unit.functions.iter().map(Arc::as_ref);
        match self {
            Self::PtxLine(line) => {
                let starts_by_line =
                    |function: &&Function| unit.module.line_of(unit.declaration(function).span.start) <= *line;
                let first = |function: &Function| function.code.clone().find(|&pc| unit.instruction(pc).line >= *line);
                functions.filter(starts_by_line).filter_map(first).collect()
            }
            Self::SourceLine { file, line } => {
                let numbers = file_numbers(&unit.module, file);
                line_entries(unit, |place| place.line == *line && numbers.contains(&place.file))
            }
            Self::Entry(Some(name)) => {
                let named = functions.filter(|function| is_named(&unit.declaration(function).name, name));
                named.map(|function| function.code.start).collect()
            }
            Self::Entry(None) => vec![0],
        }
    }
}

/// The first line of the first instruction that ends on `line` or later, in the function around that line.
fn next_ptx_line(module: &Module, line: u32) -> Result<u32, LocationError> {
    let lines = |span: &ptx::Span| module.line_of(span.start)..=module.line_of(span.end - 1);
    let mut defined = module.functions().iter().filter(|function| function.body.is_some());
    let Some(function) = defined.find(|function| lines(&function.span).contains(&line)) else {
        return Err(LocationError::OutsideFunctions { module: module.name().into(), line });
    };
    for statement in module.statements(function)? {
        if let Statement::Instruction(instruction) = statement
            && *lines(&instruction.span).end() >= line
        {
            return Ok(*lines(&instruction.span).start());
        }
    }
    Err(LocationError::NoInstructionFrom(line))
}

/// The first line of a source file, from `line` on, that has code in any module.
fn next_source_line(trace: &Trace, current: &Arc<Module>, file: &str, line: u32) -> Result<u32, LocationError> {
    let mut is_known = false;
    let mut nearest = None;
    for module in modules(trace, current) {
        let numbers = file_numbers(&module, file);
        if numbers.is_empty() {
            continue;
        }
        is_known = true;
        let later = module.source_places().filter(|place| place.line >= line && numbers.contains(&place.file));
        nearest = later.map(|place| place.line).chain(nearest).min();
        if nearest == Some(line) {
            break;
        }
    }
    if !is_known {
        return Err(no_such_file(current, file));
    }
    nearest.ok_or_else(|| LocationError::NoCodeFrom { file: file.into(), line })
}

fn no_such_file(current: &Module, file: &str) -> LocationError {
    let names = current.files().values().filter_map(|path| Path::new(path).file_name()?.to_str());
    LocationError::NoSuchFile { file: file.into(), suggestion: suggestion(file, names) }
}

fn find_function(trace: &Trace, current: &Arc<Module>, name: &str) -> Result<(), LocationError> {
    let defines_it = |module: Arc<Module>| module.functions().iter().any(|function| is_named(&function.name, name));
    if trace.launches.iter().any(|launch| launch.kernel == name) || modules(trace, current).any(defines_it) {
        return Ok(());
    }
    let kernels: Vec<_> = current.kernels().map(|kernel| brief_name(&kernel.name)).collect();
    let suggestion = suggestion(name, kernels.iter().map(String::as_str));
    Err(LocationError::NoSuchFunction { name: name.into(), suggestion })
}

/// Where control comes to a source line. An optimiser deals a line's code out among others, so a basic block has at
/// most one such instruction. Arithmetic that was moved ahead of a loop, a store or a barrier is passed over, since a
/// stop there would show memory as it is before the lines above.
fn line_entries(unit: &Unit, is_line: impl Fn(ptx::Place) -> bool) -> Vec<Pc> {
    let is_on_line = |pc: Pc| unit.places(pc).any(&is_line);
    let mut entries = Vec::new();
    for graph in unit.functions.iter().map(|function| &function.graph) {
        let has_access =
            |index: usize| graph.blocks[index].code.clone().any(|pc| is_on_line(pc) && is_access(unit, pc));
        // A loop runs from a block to the last one that branches back to it.
        let is_loop_with_access = |head: usize| {
            graph.blocks[head].predecessors.iter().max().is_some_and(|&last| (head..=last).any(has_access))
        };
        for (index, block) in graph.blocks.iter().enumerate() {
            let Some(first) = entry_in(unit, block.code.clone(), is_on_line) else { continue };
            let only_computes = |pc: Pc| !is_access(unit, pc) && !has_effect(unit, pc);
            let is_hoisted = !is_on_line(block.code.end - 1)
                && block.code.clone().filter(|&pc| is_on_line(pc)).all(only_computes)
                && (index + 1..graph.blocks.len()).any(is_loop_with_access);
            // A loop within the line comes to it again each time round.
            let comes_from_outside =
                |&earlier: &usize| earlier >= index || !is_on_line(graph.blocks[earlier].code.end - 1);
            let is_entered =
                index == 0 || first > block.code.start || block.predecessors.iter().any(comes_from_outside);
            if is_entered && !is_hoisted {
                entries.push(first);
            }
        }
    }
    entries
}

/// A line's first instruction in a basic block, after any store or barrier that precedes its first access to memory.
fn entry_in(unit: &Unit, code: Range<Pc>, is_on_line: impl Fn(Pc) -> bool) -> Option<Pc> {
    let first = code.clone().find(|&pc| is_on_line(pc))?;
    let own_effect = (first..code.end).find(|&pc| is_on_line(pc) && (is_access(unit, pc) || has_effect(unit, pc)));
    let Some(access) = own_effect.filter(|&pc| is_access(unit, pc)) else { return Some(first) };
    let others_effect = (first..access).rfind(|&pc| has_effect(unit, pc));
    (others_effect.unwrap_or(first)..=access).find(|&pc| is_on_line(pc))
}

/// Whether an instruction names an address in memory that threads can share.
fn is_access(unit: &Unit, pc: Pc) -> bool {
    let mut addresses = unit.instruction(pc).addresses.iter();
    addresses.any(|address| !matches!(address.space, AddressSpace::Param | AddressSpace::Local))
}

/// Whether an instruction does more than give its own thread a value.
fn has_effect(unit: &Unit, pc: Pc) -> bool {
    let effects = &unit.instruction(pc).effects;
    effects.writes_memory || effects.collective.is_some() || effects.control != Control::Next
}
