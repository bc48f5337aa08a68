//! What the debugger works out about a program once, to show it well.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::machine::memory::AddressSpace;
use crate::machine::{Pc, Program, RegisterId};
use crate::ptx::dwarf::{DebugInfo, SourceVariable};
use crate::ptx::{Kind, Type};

pub struct Facts {
    pub program: Arc<Program>,
    /// The type that most accesses to shared memory have.
    pub shared_type: Option<Type>,
    register_types: Vec<Type>,
    debug_info: Arc<OnceLock<DebugInfo>>,
    /// For each function, worked out when it is first looked at.
    functions: Vec<OnceLock<FunctionFacts>>,
}

struct FunctionFacts {
    /// Its registers by name, each with where it is live.
    registers: Vec<(RegisterId, Range<Pc>)>,
    /// The source variables that can be visible in it.
    variables: Vec<usize>,
}

impl Facts {
    /// Facts about another kernel of the same module lend theirs on its debug information.
    pub fn new(program: &Arc<Program>, earlier: Option<&Self>) -> Self {
        let same_module = earlier.filter(|earlier| Arc::ptr_eq(&earlier.program.module, &program.module));
        let register_types = register_types(program);
        let mut votes = FxHashMap::<Type, usize>::default();
        for (pc, instruction) in (0..).zip(&program.instructions) {
            let is_shared = instruction.address.is_some_and(|address| address.space == AddressSpace::Shared);
            let value = if program.opcode(pc) == "st" { instruction.reads.first() } else { instruction.writes.first() };
            if let Some(ty) = value.filter(|_| is_shared).map(|id| register_types[id.0 as usize]) {
                *votes.entry(ty).or_default() += 1;
            }
        }
        Self {
            program: program.clone(),
            shared_type: votes.into_iter().max_by_key(|&(ty, count)| (count, ty.name())).map(|(ty, _)| ty),
            register_types,
            debug_info: same_module.map(|earlier| earlier.debug_info.clone()).unwrap_or_default(),
            functions: program.functions.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    /// The type that a register seems to hold.
    pub fn register_type(&self, id: RegisterId) -> Type {
        self.register_types[id.0 as usize]
    }

    /// Debug sections that do not parse give no variables; the kernel runs all the same.
    pub fn debug_info(&self) -> &DebugInfo {
        self.debug_info.get_or_init(|| DebugInfo::new(&self.program.module).unwrap_or_default())
    }

    fn function(&self, pc: Pc) -> &FunctionFacts {
        let program = &self.program;
        let index = program.functions.partition_point(|function| function.code.end <= pc);
        self.functions[index].get_or_init(|| {
            let function = &program.functions[index];
            let mut registers: Vec<_> =
                function.registers.clone().map(RegisterId).zip(program.live_ranges(function)).collect();
            registers.sort_by_cached_key(|&(id, _)| {
                let name = &*program.register(id).name;
                let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
                (stem, name[stem.len()..].parse::<u64>().ok())
            });
            let is_here = |variable: &SourceVariable| {
                variable.scope.as_ref().is_none_or(|(first, _)| function.labels.contains_key(first))
            };
            let variables = self.debug_info().variables.iter().enumerate().filter(|(_, variable)| is_here(variable));
            FunctionFacts { registers, variables: variables.map(|(index, _)| index).collect() }
        })
    }

    /// The registers of the function that `pc` is in, by name, and whether each is live there.
    pub fn registers(&self, pc: Pc) -> impl Iterator<Item = (RegisterId, bool)> {
        self.function(pc).registers.iter().map(move |(id, live)| (*id, live.contains(&pc)))
    }

    /// The source variables of the function that `pc` is in, and the module's.
    pub fn source_variables(&self, pc: Option<Pc>) -> impl Iterator<Item = &SourceVariable> {
        self.function(pc.unwrap_or(0)).variables.iter().map(|&index| &self.debug_info().variables[index])
    }
}

/// Declared and telling uses first; a register that is only moved takes the type of what it is moved to or from.
fn register_types(program: &Program) -> Vec<Type> {
    let declared = |ty: Type| Some(ty).filter(|ty| ty.kind() != Kind::Bits);
    let mut types: Vec<_> =
        program.registers.iter().map(|register| declared(register.ty).or(register.used_as)).collect();
    let is_move = |&pc: &Pc| matches!(program.opcode(pc), "mov" | "selp" | "shfl");
    let moves = (0..program.instructions.len() as Pc).filter(is_move).flat_map(|pc| {
        let instruction = program.instruction(pc);
        let sources =
            &instruction.reads[..instruction.reads.len().min(if instruction.shuffle.is_some() { 1 } else { 2 })];
        instruction
            .writes
            .first()
            .into_iter()
            .flat_map(move |to| sources.iter().map(|from| (from.0 as usize, to.0 as usize)))
    });
    let moves: Vec<_> =
        moves.filter(|&(from, to)| program.registers[from].ty.bits() == program.registers[to].ty.bits()).collect();
    for &(from, to) in moves.iter().chain(moves.iter().rev()).chain(&moves) {
        (types[from], types[to]) = (types[from].or(types[to]), types[to].or(types[from]));
    }
    let fallback = |ty: Type| Type::from_name(&format!("s{}", ty.bits())).unwrap_or(ty);
    types.into_iter().zip(&program.registers).map(|(ty, register)| ty.unwrap_or(fallback(register.ty))).collect()
}
