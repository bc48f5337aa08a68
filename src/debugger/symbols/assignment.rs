//! Whether the location of a source variable holds its value yet.
//!
//! Debug information gives a variable its location for a whole block, from before the instruction that sets it. So the
//! instructions that can have come before the present one are searched for a write to that location.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::ir::{
    Base, BitOp, Function, Instruction, IntegerOp, Logic, Operand, Operation, Pc, PointerOp, ReachingDefinitions,
    RegisterId, Symbol, Unit, Value, Variable, VariableId,
};
use crate::ptx::Space;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Assignment {
    Set,
    /// It is set on some of the paths that lead here.
    MaybeSet,
    /// Only these of its bytes have been written.
    Partly(Vec<Range<u64>>),
    Unset,
    /// It is a param that has yet to be copied to its location, from this byte of a PTX param.
    InParam {
        name: String,
        offset: u64,
    },
}

/// The part of a function that can have been executed, in one call, when it comes to an instruction.
pub struct Past {
    pub pc: Pc,
    /// The blocks that can have been executed to their ends.
    blocks: FixedBitSet,
}

impl Past {
    pub fn of(unit: &Unit, pc: Pc) -> Self {
        let graph = &unit.function_at(pc).graph;
        let mut blocks = FixedBitSet::with_capacity(graph.blocks.len());
        let mut pending = vec![graph.block_of(pc)];
        while let Some(block) = pending.pop() {
            pending.extend(graph.blocks[block].predecessors.iter().filter(|&&earlier| !blocks.put(earlier)));
        }
        Self { pc, blocks }
    }

    /// `earlier` is an instruction of the same function.
    fn includes(&self, unit: &Unit, earlier: Pc) -> bool {
        let graph = &unit.function_at(self.pc).graph;
        let block = graph.block_of(earlier);
        self.blocks.contains(block) || (earlier < self.pc && block == graph.block_of(self.pc))
    }

    /// Whether anything can have written a register of the function.
    pub fn may_have_written(&self, unit: &Unit, id: RegisterId) -> bool {
        is_param(unit.function_at(self.pc), id) || unit.def_use.writers(id).iter().any(|&pc| self.includes(unit, pc))
    }

    /// For a variable that lives in a register, which the function may still read if it `is_live`.
    pub fn register_assignment(&self, unit: &Unit, id: RegisterId, is_live: bool) -> Assignment {
        let function = unit.function_at(self.pc);
        if !self.may_have_written(unit, id) {
            return loaded_param(unit, id)
                .map_or(Assignment::Unset, |(name, offset)| Assignment::InParam { name, offset });
        }
        let definitions = ReachingDefinitions::new(unit, function).all(self.pc, id);
        match definitions.filter(|definitions| definitions.includes_entry && !is_param(function, id)) {
            None => Assignment::Set,
            // It belongs to the body of a loop, and holds at most what the last round left.
            Some(definitions) if !is_live && definitions.writers.iter().all(|&pc| pc >= self.pc) => Assignment::Unset,
            Some(_) => Assignment::MaybeSet,
        }
    }

    /// For a variable that lives in these bytes of a PTX variable. Only those of the function's own frame start unset.
    pub fn memory_assignment(&self, unit: &Unit, writes: &[FrameWrite], name: &str, bytes: Range<u64>) -> Assignment {
        let is_named = |variable: &Variable| variable.name == name && variable.scope.contains(&self.pc);
        let Some(index) =
            unit.variables.iter().position(|variable| variable.space == Space::Local && is_named(variable))
        else {
            return Assignment::Set;
        };
        let touches = |write: &&FrameWrite| write.variable.0 as usize == index && bytes.contains(&write.offset);
        let mut written = Vec::new();
        for write in writes.iter().filter(touches) {
            let start = write.offset - bytes.start;
            match (self.includes(unit, write.pc), write.size) {
                (true, Some(size)) => written.push(start..start + size),
                (true, None) => return Assignment::Set,
                (false, _) => {}
            }
        }
        // The prologue copies a struct member by member, so a param is read where it came from until the last is copied.
        let first_writes = writes.iter().filter(touches).map_while(|write| Some((write, write.param.as_ref()?)));
        for (write, (name, offset)) in first_writes {
            if let Some(offset) = offset.checked_sub(write.offset - bytes.start)
                && !self.includes(unit, write.pc)
            {
                return Assignment::InParam { name: name.clone(), offset };
            }
        }
        if written.is_empty() { Assignment::Unset } else { Assignment::Partly(written) }
    }
}

fn is_param(function: &Function, id: RegisterId) -> bool {
    function.params.iter().any(|param| param.register() == Some(id))
}

/// Compilers give the code that takes in a function's params the place of its first instruction.
fn is_in_prologue(unit: &Unit, pc: Pc) -> bool {
    unit.place(pc) == unit.place(unit.function_at(pc).code.start)
}

/// The name and byte of the function's own param that a register first gets, by a load and the prologue's copies.
fn loaded_param(unit: &Unit, mut id: RegisterId) -> Option<(String, u64)> {
    let mut pc = *unit.def_use.writers(id).first()?;
    while let Some(source) = unit.instruction(pc).copied().and_then(Operand::register) {
        let earlier = *unit.def_use.writers(source).first()?;
        if earlier >= pc || !is_in_prologue(unit, pc) {
            return None;
        }
        id = source;
        pc = earlier;
    }
    let load = unit.instruction(pc);
    let (Operation::Load(transfer), [address]) = (&load.operation, &load.addresses[..]) else { return None };
    let is_own = |variable| unit.function_at(pc).params.iter().any(|param| param.value == Value::Param(variable));
    let name = match address.base {
        _ if address.index.is_some() => return None,
        Base::Symbol(Symbol::KernelParam(index)) => &unit.kernel().params[index as usize].name,
        Base::Symbol(Symbol::Variable(variable)) if is_own(variable) => &unit.variable(variable).name,
        Base::Symbol(_) | Base::Register(_) | Base::Zero => return None,
    };
    let element = load.results.iter().position(|result| result.register() == Some(id))?;
    Some((name.clone(), address.offset.wrapping_add((element * transfer.ty.size()) as u64)))
}

/// An instruction that may write to a variable in its function's frame.
pub struct FrameWrite {
    pc: Pc,
    variable: VariableId,
    offset: u64,
    /// `None` if the address escapes here. Then any of the source variable that it points into may be written.
    size: Option<u64>,
    /// For a store in the prologue, the name and byte of the param that it copies.
    param: Option<(String, u64)>,
}

/// A known place in a frame.
type Pointer = (VariableId, u64);

/// Follows the addresses of a function's frame through the registers that hold them, to where they are used.
pub fn frame_writes(unit: &Unit, function: &Function) -> Vec<FrameWrite> {
    let mut pointers = FxHashMap::<RegisterId, Pointer>::default();
    let mut writes = Vec::new();
    for pc in function.graph.code_in_order() {
        let instruction = unit.instruction(pc);
        let pointer_in = |operand: &Operand| match operand.value {
            Value::AddressOf { symbol: Symbol::Variable(variable), offset, .. } => Some((variable, offset)),
            _ => pointers.get(&operand.used_register()?).copied(),
        };
        if let Some((id, pointer)) = derived_pointer(unit, instruction, pointer_in) {
            pointers.insert(id, pointer);
            continue;
        }
        let escaping = instruction.sources.iter().filter_map(pointer_in);
        writes.extend(escaping.map(|(variable, offset)| FrameWrite { pc, variable, offset, size: None, param: None }));
        for address in instruction.addresses.iter().filter(|_| instruction.effects.writes_memory) {
            let (variable, start) = match address.base {
                Base::Symbol(Symbol::Variable(variable)) => (variable, 0),
                Base::Register(id) if let Some(&pointer) = pointers.get(&id) => pointer,
                Base::Symbol(_) | Base::Register(_) | Base::Zero => continue,
            };
            let offset = start.wrapping_add(address.offset);
            let (Operation::Store(transfer), None) = (&instruction.operation, address.index) else {
                writes.push(FrameWrite { pc, variable, offset, size: None, param: None });
                continue;
            };
            // A vector store may cover several source variables.
            let size = transfer.ty.size() as u64;
            for (index, element) in (0..).zip(instruction.source_parts(0)) {
                let param =
                    element.register().filter(|_| is_in_prologue(unit, pc)).and_then(|id| loaded_param(unit, id));
                writes.push(FrameWrite {
                    pc,
                    variable,
                    offset: offset.wrapping_add(index * size),
                    size: Some(size),
                    param,
                });
            }
        }
    }
    writes
}

/// The register that an instruction sets to a known place in the frame, if it is the only one to set that register.
fn derived_pointer(
    unit: &Unit,
    instruction: &Instruction,
    pointer_in: impl Fn(&Operand) -> Option<Pointer>,
) -> Option<(RegisterId, Pointer)> {
    let &[id] = &instruction.writes[..] else { return None };
    unit.def_use.only_writer(id)?;
    let (variable, offset) = pointer_in(instruction.source(0)?)?;
    let is_copy = matches!(
        instruction.operation,
        Operation::Move | Operation::Pointer(PointerOp::ToGeneric(_) | PointerOp::FromGeneric(_))
    );
    if is_copy {
        return Some((id, (variable, offset)));
    }
    // LLVM writes an `or` for an addition that cannot carry.
    let adds = matches!(
        instruction.operation,
        Operation::Integer(IntegerOp::Add { .. }, _) | Operation::Bits(BitOp::Logic(Logic::Or), _)
    );
    let step = instruction.source(1)?.constant().filter(|_| adds)?;
    Some((id, (variable, offset.wrapping_add(step))))
}
