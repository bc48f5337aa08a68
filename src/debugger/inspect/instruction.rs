//! The instruction that the focused thread is about to execute, and the values that it reads.

use super::memory::{self, Address};
use crate::debugger::debuggee::Debuggee;
use crate::debugger::expression::{Format, Number, Scope};
use crate::debugger::symbols::explain;
use crate::debugger::thread::Thread;
use crate::ir::{Atomic, Instruction, Operand, Operation, Pc, RegisterId, TensorMemoryOp, Transfer, Warp, WarpOp};
use crate::numeric::tensor::tcgen05;
use crate::ptx::{Kind, Type};
use crate::replay::last_writer::Cell;
use crate::trace::Scalar;

#[derive(Clone, Debug)]
pub struct CurrentInstruction {
    pub ptx: String,
    /// What it does, in its own operands.
    pub meaning: String,
    /// Whether its guard is false for the focused thread.
    pub is_skipped: bool,
    /// Memory first, then registers.
    pub inputs: Vec<Input>,
    pub address: Option<Address>,
}

/// Something that an instruction reads.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    /// `None` where there is no memory.
    pub value: Option<Number>,
    /// False for a guard, an address, or an operand that only picks a lane.
    pub is_data: bool,
    pub cell: Cell,
    /// For an element that a load reads, the register that gets it.
    pub loaded_into: Option<RegisterId>,
}

/// `None` once the thread has exited.
pub fn current_instruction(debuggee: &Debuggee) -> Option<CurrentInstruction> {
    let pc = debuggee.pc()?;
    let instruction = debuggee.program().instruction(pc);
    let mut inputs = memory_inputs(debuggee, instruction);
    for input in register_inputs(debuggee, pc, instruction) {
        if inputs.iter().all(|known| known.name != input.name) {
            inputs.push(input);
        }
    }
    Some(CurrentInstruction {
        ptx: debuggee.program().text(pc),
        meaning: explain(debuggee.program(), pc),
        is_skipped: !guard_holds(debuggee, pc),
        inputs,
        address: effective_address(debuggee).map(|address| memory::address(debuggee, address)),
    })
}

/// Whether the focused thread would execute an instruction now. One without a guard is always executed.
pub fn guard_holds(debuggee: &Debuggee, pc: Pc) -> bool {
    let guard = debuggee.program().instruction(pc).guard.as_ref();
    guard.is_none_or(|guard| debuggee.timeline.view().operand(guard, debuggee.focus().lane) != Some(0))
}

/// The generic address that the current instruction's first memory operand has for the focused thread.
pub fn effective_address(debuggee: &Debuggee) -> Option<u64> {
    debuggee.timeline.view().address(debuggee.pc()?, debuggee.focus().lane)
}

/// The type and the addresses of the elements that a load or an atomic reads, one for each of its results. Other
/// instructions read memory that no one lane names.
fn read_elements(debuggee: &Debuggee, instruction: &Instruction) -> Option<(Type, Vec<u64>)> {
    match instruction.operation {
        Operation::Load(Transfer { ty, .. }) | Operation::Atomic(Atomic { ty, .. }) => {
            let start = effective_address(debuggee)?;
            let count = instruction.results.len().max(instruction.source_parts(0).len());
            Some((ty, (0..count).map(|index| start.wrapping_add((index * ty.size()) as u64)).collect()))
        }
        Operation::TensorMemory(TensorMemoryOp::Load(transfer, reduction)) => {
            let (launch, Thread { warp, lane }) = (debuggee.launch(), debuggee.focus());
            let address = debuggee.timeline.view().operand(instruction.source(0)?, lane)?;
            let first = tcgen05::Cell::at(launch.cluster_of(warp.block).1, address as u32).for_warp(warp.warp);
            // A register that packs two cells is followed to the first.
            let cell = |register| transfer.cell_of_access(first, lane, register * transfer.cells_per_register());
            let registers = 0..instruction.results.len() - usize::from(reduction.is_some());
            Some((Type::B32, registers.map(|register| launch.program.layout.of_cell(cell(register))).collect()))
        }
        _ => None,
    }
}

fn memory_inputs(debuggee: &Debuggee, instruction: &Instruction) -> Vec<Input> {
    let Some((ty, addresses)) = read_elements(debuggee, instruction) else { return Vec::new() };
    let Thread { warp, lane } = debuggee.focus();
    let element = |(index, address): (usize, u64)| {
        let cell = Cell::in_memory(debuggee.launch(), warp, lane, address, ty.size() as u64)?;
        let loaded_into = instruction.results.get(index).and_then(Operand::register);
        // The register's type says more than the `.b32` of a load. Of 128 bits, the low half is shown.
        let held = loaded_into.map(|id| debuggee.symbols.register_type(id)).filter(|held| held.bits() == ty.bits());
        let shown = Some(held.unwrap_or(ty)).filter(|ty| ty.bits() <= 64).unwrap_or(Type::B64);
        let value = memory::elements(debuggee, address, shown, 1).pop();
        let value = value.map(|value| debuggee.innermost_scope().number(value, Format::Natural));
        Some(Input { name: memory::element_name(debuggee, address, shown), value, is_data: true, cell, loaded_into })
    };
    addresses.into_iter().enumerate().filter_map(element).collect()
}

fn register_inputs(debuggee: &Debuggee, pc: Pc, instruction: &Instruction) -> Vec<Input> {
    let scope = debuggee.innermost_scope();
    // A register that is only moved about has no type, but the buffer that it is stored to may have one.
    let is_store = matches!(instruction.operation, Operation::Store(_));
    let stored_as = effective_address(debuggee).filter(|_| is_store).map(|address| scope.type_at(address));
    let input = |id: RegisterId, lane: usize, is_data: bool| {
        let own = Scope { lane, ..scope }.register_value(id);
        let is_float_there = |ty: &Type| is_data && ty.kind() == Kind::Float && ty.bits() == own.ty.bits();
        let value = stored_as.filter(is_float_there).map_or(own, |ty| Scalar::new(ty, own.bits));
        Input {
            name: scope.program().register(id).name.clone(),
            value: Some(scope.number(value, Format::Natural)),
            is_data,
            cell: Cell::Register { id, warp: scope.warp.id, lane },
            loaded_into: None,
        }
    };
    let is_shuffle = matches!(instruction.operation, Operation::Warp(Warp { op: WarpOp::Shuffle(_), .. }));
    let mut inputs = Vec::new();
    for (index, source) in instruction.sources.iter().enumerate() {
        let Some(id) = source.used_register() else { continue };
        if is_shuffle && index == 0 {
            let lane = scope.warp.shuffled_lane(pc, scope.lane);
            let theirs = input(id, lane, true);
            inputs.push(Input { name: format!("{} of lane {lane}", theirs.name), ..theirs });
        } else {
            inputs.push(input(id, scope.lane, !is_shuffle));
        }
    }
    let in_addresses = instruction.addresses.iter().filter_map(|address| address.used_register());
    inputs.extend(in_addresses.chain(instruction.guard_register()).map(|id| input(id, scope.lane, false)));
    inputs
}
