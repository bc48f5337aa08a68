//! From syntax tree to [`Program`].
//!
//! Decoding is strict: an instruction must use up every modifier. One that does not, or that is ill-typed, becomes an op
//! that stops the launch when it is reached, so that the rest of a module stays usable. Only the functions that the kernel
//! can reach are lowered.
//!
//! To add an instruction, write a function of a [`Decoder`] that returns its op, and list it in `opcodes.rs`.

mod approx;
mod atomic;
mod bits;
mod blackwell;
mod compare;
mod control;
mod convert;
mod decoder;
mod definitions;
mod float;
mod function;
mod fusion;
mod graph;
mod integer;
mod liveness;
mod memory;
mod moves;
mod names;
mod opcodes;
mod operand;
mod packing;
mod printf;
mod sync;
mod system;
mod tensor;
mod values;
mod video;
mod warp;

use decoder::{Decoder, Lowered, invalid, unsupported};
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::Code;
use super::flow::{Callee, Flow};
use super::memory::{MAX_SHARED, RESERVED_SHARED, Variables};
use super::op::Op;
use super::preset::Preset;
use super::program::{FunctionId, Variable};
use super::registers::{Slot, Width};
use super::{Options, Pc, Program, RegisterId};
use crate::ptx::{self, Module, ParseError, Space};

pub fn lower(variables: &Variables, kernel: &ptx::Function, options: Options) -> Result<Program, ParseError> {
    Builder::new(variables, options).build(kernel)
}

/// The same kernel with the same instructions and schedule, but faster, since its registers are packed. Only the
/// `watched` ones can be looked at, and they have the same slots as in `plain`.
pub fn pack(variables: &Variables, plain: &Program, fuse: bool, watched: &[RegisterId]) -> Result<Program, ParseError> {
    let mut builder = Builder::new(variables, Options { fuse, keep_registers: false });
    (builder.slots, builder.watched) = (packing::slots(&mut builder, plain, watched), watched.to_vec());
    builder.build(plain.kernel())
}

/// What the functions of one program share while they are lowered.
struct Builder<'m> {
    module: &'m Module,
    variables: &'m Variables,
    options: Options,
    program: Program,
    /// By instruction.
    ops: Vec<Op>,
    /// By register, if they have been chosen beforehand.
    slots: Vec<Slot>,
    /// Registers that keep their values whatever the options say.
    watched: Vec<RegisterId>,
    /// The module's index of each function that has been given an id.
    queue: Vec<usize>,
    presets: FxHashMap<(Preset, Width), Slot>,
    /// Registers that any instruction may use for the time that it runs.
    scratch: Vec<Slot>,
    carry: Option<Slot>,
    /// Where the module-level shared variables that are used have been put, by their index.
    shared_offsets: FxHashMap<usize, Preset>,
    dynamic_align: u32,
    /// How many memory operands there have been.
    hints: u8,
    /// The operation, width and signedness of the global atomics so far. Blocks may run in any order only if there is just one.
    reduction: Option<(&'static str, u32, bool)>,
}

impl<'m> Builder<'m> {
    fn new(variables: &'m Variables, options: Options) -> Self {
        let module = &variables.module;
        let program = Program {
            module: module.clone(),
            layout: variables.layout,
            instructions: Vec::new(),
            functions: Vec::new(),
            registers: Vec::new(),
            variables: Vec::new(),
            lines: Default::default(),
            order_matters: false,
            reads_clock: false,
            static_shared: RESERVED_SHARED..RESERVED_SHARED,
            dynamic_shared_start: 0,
            code: Code::default(),
            controls: Vec::new(),
            allocation: Default::default(),
            presets: Vec::new(),
            function_ids: FxHashMap::default(),
        };
        let (ops, slots, watched, queue, presets, scratch, carry, shared_offsets, hints, reduction) =
            Default::default();
        Self {
            module,
            variables,
            options,
            program,
            ops,
            slots,
            watched,
            queue,
            presets,
            scratch,
            carry,
            shared_offsets,
            dynamic_align: 16,
            hints,
            reduction,
        }
    }

    fn build(mut self, kernel: &ptx::Function) -> Result<Program, ParseError> {
        self.function_id(self.module.function_index(&kernel.name).expect("the kernel is one of the module's"));
        while let Some(&declaration) = self.queue.get(self.program.functions.len()) {
            function::lower(&mut self, declaration)?;
        }
        Ok(self.finish())
    }

    /// The slot for the next register.
    fn next_slot(&mut self, width: Width) -> Slot {
        self.slots.get(self.program.registers.len()).copied().unwrap_or_else(|| self.program.allocation.add(width))
    }

    /// The id of the module's `declaration`th function, which will be lowered if it has not been.
    fn function_id(&mut self, declaration: usize) -> FunctionId {
        *self.program.function_ids.entry(declaration).or_insert_with(|| {
            self.queue.push(declaration);
            FunctionId(self.queue.len() as u32 - 1)
        })
    }

    fn preset(&mut self, preset: Preset, width: Width) -> Slot {
        *self.presets.entry((preset, width)).or_insert_with(|| {
            let slot = self.program.allocation.add(width);
            self.program.presets.push((slot, preset));
            slot
        })
    }

    /// Gives a shared variable its place, and returns its address.
    fn place_shared(&mut self, variable: &ptx::Variable) -> Preset {
        let limited = |bytes: u64| bytes.min(MAX_SHARED.into()) as u32;
        let (size, align) = (limited(variable.size()), limited(variable.align()));
        let offset = (!variable.is_extern).then(|| self.program.static_shared.end.next_multiple_of(align));
        match offset {
            Some(offset) => self.program.static_shared.end = (offset + size).min(2 * MAX_SHARED),
            None => self.dynamic_align = self.dynamic_align.max(align),
        }
        let (name, ty) = (variable.name.clone(), variable.ty);
        self.program.variables.push(Variable { name, space: Space::Shared, ty, offset, size, scope: 0..Pc::MAX });
        Preset::Shared { offset: offset.unwrap_or(0), dynamic: offset.is_none() }
    }

    fn finish(mut self) -> Program {
        self.program.dynamic_shared_start = self.program.static_shared.end.next_multiple_of(self.dynamic_align);
        // A shuffle in a function can read from a lane that never calls it.
        let exchanged = self.program.functions[1..].iter().flat_map(|function| &function.exchanged);
        let exchanged: Vec<Slot> = exchanged.map(|&id| self.program.register(id).slot).collect();
        self.program.functions[0].zeroed.extend(exchanged.into_iter().chain(self.carry));
        for id in self.recursive_functions() {
            let function = &mut self.program.functions[id];
            let registers = &self.program.registers[function.registers.start as usize..function.registers.end as usize];
            let mut is_covered: FxHashSet<Slot> = self.presets.values().copied().collect();
            function
                .saved
                .extend(registers.iter().map(|register| register.slot).filter(|&slot| is_covered.insert(slot)));
            function.saved.append(&mut function.hidden);
        }
        Program { code: Code::new(self.ops), ..self.program }
    }

    fn recursive_functions(&self) -> Vec<usize> {
        let Program { functions, controls, .. } = &self.program;
        let callees = |function: &super::Function| {
            let mut callees = Vec::new();
            for control in &controls[function.code.start as usize..function.code.end as usize] {
                match &control.flow {
                    Flow::Call(call) if let Callee::Direct(id) = call.callee => callees.push(id.0 as usize),
                    Flow::Call(_) => return (1..functions.len()).collect(),
                    _ => {}
                }
            }
            callees
        };
        let callees: Vec<Vec<usize>> = functions.iter().map(callees).collect();
        let reaches_itself = |&start: &usize| {
            let (mut seen, mut stack) = (vec![false; functions.len()], callees[start].clone());
            while let Some(next) = stack.pop().filter(|_| !seen[start]) {
                if !std::mem::replace(&mut seen[next], true) {
                    stack.extend(&callees[next]);
                }
            }
            seen[start]
        };
        (1..functions.len()).filter(reaches_itself).collect()
    }
}
