//! A kernel and the functions that it can reach, lowered.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Cause;
use super::asynchrony::Asynchrony;
use super::code::Code;
use super::flow::{Control, Flow};
use super::memory::{Address, Layout};
use super::preset::Preset;
use super::registers::{Allocation, Reg, Slot};
use crate::numeric::integer::Shuffle;
use crate::ptx::{self, LineTable, LocationId, Module, Place, Space, Span, Type};

/// The index of an instruction in its program.
pub type Pc = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegisterId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// Fuse `mul` with `add` where the driver's compiler would.
    pub fuse: bool,
    /// Keep every register's value, also once the kernel has no more use for it.
    pub keep_registers: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { fuse: true, keep_registers: true }
    }
}

#[derive(Debug)]
pub struct Register {
    pub name: String,
    pub ty: Type,
    pub slot: Slot,
    /// The most telling type that an instruction uses it as: compilers declare most registers as plain bits.
    pub used_as: Option<Type>,
    /// Where its name is visible.
    pub scope: Range<Pc>,
}

/// A variable in shared memory or on the stack.
#[derive(Debug)]
pub struct Variable {
    pub name: String,
    /// [`Space::Shared`]; or [`Space::Local`] or [`Space::Param`], which both lie in the frame.
    pub space: Space,
    pub ty: Type,
    /// From the start of shared memory, or of the frame. `None` for an array in dynamic shared memory.
    pub offset: Option<u32>,
    pub size: u32,
    pub scope: Range<Pc>,
}

/// Where a function's argument or result is held.
#[derive(Clone, Copy, Debug)]
pub enum Holder {
    Register(Slot),
    Frame { offset: u32, size: u32 },
}

#[derive(Debug)]
pub struct Function {
    /// Its index among the module's functions.
    pub declaration: usize,
    pub code: Range<Pc>,
    pub registers: Range<u32>,
    pub params: Vec<Holder>,
    pub returns: Vec<Holder>,
    /// The labels of its body, which debug information refers to.
    pub labels: FxHashMap<String, Pc>,
    pub frame_size: u32,
    pub(super) frame_align: u32,
    /// Holds the local address of its frame, if any instruction needs that.
    pub frame_base: Option<Reg<u32>>,
    /// Registers to zero on entry, so that reading an unset one gives the same in every run.
    pub(super) zeroed: Vec<Slot>,
    /// Registers that lanes read from each other, perhaps from a lane that never set its own.
    pub(super) exchanged: Vec<RegisterId>,
    /// Registers that lowering has added to those of the PTX.
    pub(super) hidden: Vec<Slot>,
    /// Registers to save on entry, because the function may already be running.
    pub(super) saved: Vec<Slot>,
}

/// What is known about an instruction without running it.
#[derive(Clone, Debug, Default)]
pub struct Instruction {
    pub span: Span,
    pub line: u32,
    pub location: Option<LocationId>,
    pub guard: Option<RegisterId>,
    pub reads: SmallVec<[RegisterId; 4]>,
    pub writes: SmallVec<[RegisterId; 4]>,
    /// Its first memory operand.
    pub address: Option<Address>,
    /// Whether it may write memory.
    pub stores: bool,
    pub asynchrony: Option<Asynchrony>,
    /// For a `shfl`, its mode and the operands that choose the lane.
    pub shuffle: Option<(Shuffle, [Slot; 2])>,
    /// For an `add` that was fused, the `mul` whose exact product it uses.
    pub fused_with: Option<Pc>,
    /// Whether one more use of its result could change what is fused: it is a fused product, a copy of one, or unused.
    pub is_fused_away: bool,
    /// Why it stops the launch when it is reached, if it does.
    pub refusal: Option<Box<Cause>>,
    /// For a plain copy, its result and its source.
    pub(super) copies: Option<[Slot; 2]>,
}

/// What an instruction does to the flow of control.
#[derive(Clone, Copy, Debug)]
pub enum Role<'p> {
    Plain,
    Branch,
    Call { arguments: &'p [Holder], results: &'p [Holder] },
    Return,
    Barrier,
}

/// A line of a source file, by the path that `.file` gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

pub struct Program {
    pub module: Arc<Module>,
    pub layout: Layout,
    pub instructions: Vec<Instruction>,
    /// The kernel comes first.
    pub functions: Vec<Function>,
    pub registers: Vec<Register>,
    pub variables: Vec<Variable>,
    pub lines: LineTable,
    /// Whether the order in which blocks run could show in the result of a kernel without races.
    pub order_matters: bool,
    /// Whether it reads a clock, which no two devices agree on.
    pub reads_clock: bool,
    /// The addresses that static shared memory takes.
    pub static_shared: Range<u32>,
    pub dynamic_shared_start: u32,
    pub(super) code: Code,
    pub(super) controls: Vec<Control>,
    pub(super) allocation: Allocation,
    pub(super) presets: Vec<(Slot, Preset)>,
    /// By index among the module's functions.
    pub(super) function_ids: FxHashMap<usize, FunctionId>,
}

impl Program {
    pub fn instruction(&self, pc: Pc) -> &Instruction {
        &self.instructions[pc as usize]
    }

    pub fn register(&self, id: RegisterId) -> &Register {
        &self.registers[id.0 as usize]
    }

    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }

    pub fn function_at(&self, pc: Pc) -> &Function {
        &self.functions[self.functions.partition_point(|function| function.code.end <= pc)]
    }

    pub fn declaration(&self, function: &Function) -> &ptx::Function {
        &self.module.functions()[function.declaration]
    }

    pub fn kernel(&self) -> &ptx::Function {
        self.declaration(&self.functions[0])
    }

    /// The registers that an instruction is sure to write. A guard need not be a register: it may be a special one.
    pub(super) fn overwrites(&self, pc: Pc) -> &[RegisterId] {
        if self.controls[pc as usize].guard.is_none() { &self.instruction(pc).writes } else { &[] }
    }

    /// The instructions of the same function that can come straight after this one.
    pub fn successors(&self, pc: Pc) -> SmallVec<[Pc; 2]> {
        let control = &self.controls[pc as usize];
        let mut next: SmallVec<_> = match &control.flow {
            Flow::Branch(target) => [target.pc].into_iter().collect(),
            Flow::Switch { targets, .. } => targets.iter().map(|target| target.pc).collect(),
            Flow::Return | Flow::Exit => SmallVec::new(),
            _ => return [pc + 1].into_iter().collect(),
        };
        next.extend(control.guard.map(|_| pc + 1));
        next
    }

    pub fn role(&self, pc: Pc) -> Role<'_> {
        match &self.controls[pc as usize].flow {
            Flow::Branch(_) | Flow::Switch { .. } => Role::Branch,
            Flow::Call(call) => Role::Call { arguments: &call.arguments, results: &call.results },
            Flow::Return | Flow::Exit => Role::Return,
            Flow::Barrier(_) | Flow::Wait(_) => Role::Barrier,
            _ => Role::Plain,
        }
    }

    /// The opcode with its modifiers, such as `add.s32`.
    pub fn mnemonic(&self, pc: Pc) -> &str {
        let text = &self.module.text()[self.instruction(pc).span.clone()];
        let mut words = text.split(|c: char| c.is_whitespace() || ";{([".contains(c)).filter(|word| !word.is_empty());
        words.nth(text.starts_with('@').into()).filter(|&word| word != "}").unwrap_or("ret")
    }

    pub fn opcode(&self, pc: Pc) -> &str {
        self.mnemonic(pc).split('.').next().unwrap_or_default()
    }

    /// The instruction as it is written, on one line.
    pub fn text(&self, pc: Pc) -> String {
        self.module.text()[self.instruction(pc).span.clone()].split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// The innermost source place of an instruction, unless the compiler made it up.
    pub fn place(&self, pc: Pc) -> Option<Place> {
        self.places(pc).next()
    }

    /// The source place of an instruction, then each call that it was inlined at.
    pub fn places(&self, pc: Pc) -> impl Iterator<Item = Place> {
        self.instruction(pc).location.into_iter().flat_map(|id| self.lines.places(id)).filter(|place| place.line != 0)
    }

    pub fn source_line(&self, place: Place) -> SourceLine {
        let file = self.module.files().get(&place.file).cloned().unwrap_or_else(|| format!("(file {})", place.file));
        SourceLine { file, line: place.line }
    }

    pub fn source_lines(&self, pc: Pc) -> Vec<SourceLine> {
        self.places(pc).map(|place| self.source_line(place)).collect()
    }
}
