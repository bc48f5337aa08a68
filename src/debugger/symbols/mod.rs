//! What the debugger works out about a program once, to show it in the user's terms.

mod assignment;
mod explain;
mod location;
mod places;
mod sources;
mod templates;
mod types;
mod views;

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

pub use assignment::Assignment;
pub use explain::explain;
pub use location::Location;
pub use places::Places;
pub use sources::{Source, Sources};
pub use templates::template_values;
pub use views::{element_starting_at, is_hidden, missed_view};

use self::assignment::{FrameWrite, Past};
use crate::machine::{Launch, Pc, Program, RegisterId};
use crate::ptx::Type;
use crate::ptx::dwarf::{DebugInfo, SourceVariable};

pub struct Symbols {
    program: Arc<Program>,
    register_types: Vec<Type>,
    shared_type: Option<Type>,
    tensor_memory_type: Option<Type>,
    debug_info: Arc<OnceLock<DebugInfo>>,
    places: OnceLock<Arc<Places>>,
    /// For each function, worked out when it is first looked at.
    functions: Vec<OnceLock<FunctionSymbols>>,
    /// A cache: the code that can have run before the instruction that was asked about last.
    last_past: Mutex<Option<Arc<Past>>>,
}

struct FunctionSymbols {
    /// Its registers in the order of their names, each with where it is live.
    registers: Vec<(RegisterId, Range<Pc>)>,
    /// The source variables that can be visible in it, as indices into the debug information.
    variables: Vec<usize>,
    frame_writes: OnceLock<Vec<FrameWrite>>,
}

/// Sorts `%r2` before `%r10`.
fn natural_order(name: &str) -> (&str, Option<u64>) {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem, name[stem.len()..].parse().ok())
}

impl Symbols {
    pub fn new(launch: &Launch) -> Self {
        let program = &launch.program;
        let register_types = types::of_registers(program);
        Self {
            program: program.clone(),
            shared_type: types::of_shared_memory(program, &register_types),
            tensor_memory_type: types::of_tensor_memory(program),
            register_types,
            debug_info: Arc::default(),
            places: OnceLock::new(),
            functions: program.functions.iter().map(|_| OnceLock::new()).collect(),
            last_past: Mutex::default(),
        }
    }

    /// Changes to another launch's program. The debug information is kept if the module is the same.
    pub fn follow(&mut self, launch: &Launch) {
        if Arc::ptr_eq(&self.program, &launch.program) {
            return;
        }
        let old = std::mem::replace(self, Self::new(launch));
        if Arc::ptr_eq(&old.program.module, &launch.program.module) {
            self.debug_info = old.debug_info;
        }
    }

    /// The type that a register seems to hold.
    pub fn register_type(&self, id: RegisterId) -> Type {
        self.register_types[id.0 as usize]
    }

    /// The type that most accesses to shared memory have.
    pub fn shared_type(&self) -> Option<Type> {
        self.shared_type
    }

    /// The type that tensor memory is shown in. `None` if the kernel has no such memory.
    pub fn tensor_memory_type(&self) -> Option<Type> {
        self.tensor_memory_type
    }

    pub fn places(&self) -> &Arc<Places> {
        self.places.get_or_init(|| Places::new(&self.program).into())
    }

    /// Debug sections that do not parse give no variables; the kernel runs all the same.
    pub fn debug_info(&self) -> &DebugInfo {
        self.debug_info.get_or_init(|| DebugInfo::new(&self.program.module).unwrap_or_default())
    }

    fn function(&self, pc: Pc) -> &FunctionSymbols {
        let program = &self.program;
        let index = program.function_id_at(pc).0 as usize;
        self.functions[index].get_or_init(|| {
            let function = &program.functions[index];
            let mut registers: Vec<_> = function.register_ids().zip(program.live_ranges(function)).collect();
            registers.sort_by_cached_key(|&(id, _)| natural_order(&program.register(id).name));
            let is_here = |variable: &SourceVariable| {
                variable.scope.as_ref().is_none_or(|(first, _)| function.labels.contains_key(first))
            };
            let variables = self.debug_info().variables.iter().enumerate().filter(|(_, variable)| is_here(variable));
            let variables = variables.map(|(index, _)| index).collect();
            FunctionSymbols { registers, variables, frame_writes: OnceLock::new() }
        })
    }

    /// The registers of the function that `pc` is in, by name, and whether each is live there.
    pub fn registers(&self, pc: Pc) -> impl Iterator<Item = (RegisterId, bool)> {
        self.function(pc).registers.iter().map(move |(id, live)| (*id, live.contains(&pc)))
    }

    /// The source variables of the function that `pc` is in, or else of the kernel; and the module's.
    pub fn source_variables(&self, pc: Option<Pc>) -> impl Iterator<Item = &SourceVariable> {
        self.function(pc.unwrap_or(0)).variables.iter().map(|&index| &self.debug_info().variables[index])
    }

    fn past(&self, pc: Pc) -> Arc<Past> {
        let mut last = self.last_past.lock().expect("no thread panics");
        last.take_if(|past| past.pc != pc);
        last.get_or_insert_with(|| Past::of(&self.program, pc).into()).clone()
    }

    /// Whether no path from the start of its function to `pc` writes a register.
    pub fn is_never_written_before(&self, id: RegisterId, pc: Pc) -> bool {
        !self.past(pc).may_have_written(&self.program, id)
    }

    /// Whether a source variable that lives in a register has been set at `pc`.
    pub fn register_assignment(&self, id: RegisterId, pc: Pc) -> Assignment {
        let is_live = self.registers(pc).any(|register| register == (id, true));
        self.past(pc).register_assignment(&self.program, id, is_live)
    }

    /// The same, for one that lives in some bytes of a PTX variable.
    pub fn memory_assignment(&self, variable: &str, bytes: Range<u64>, pc: Pc) -> Assignment {
        let unit = &self.program.ir;
        let writes =
            self.function(pc).frame_writes.get_or_init(|| assignment::frame_writes(unit, unit.function_at(pc)));
        self.past(pc).memory_assignment(unit, writes, variable, bytes)
    }
}
