//! What a kernel takes a pointer param to point to. PTX does not say, so this asks its name, its DWARF and its code.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::ir::{
    self, AtomicOp, Base, DataFlow, Instruction, IntegerOp, Operand, Operation, Pc, RegisterId, Symbol, Unit,
};
use crate::ptx::dwarf::{DebugInfo, Shape, VariableLocation};
use crate::ptx::{Function, Kind, Module, Type};
use crate::trace::signature::CType;
use crate::trace::value::Scalar;

/// How many copies a value is followed through, to the instruction that computes with it.
const MAX_COPIES: u32 = 4;

pub enum Pointee {
    /// The source says so.
    Declared(Type),
    /// The kernel computes with elements of these types; or, where it only moves them, they have these widths.
    Used(Vec<Type>),
    Unknown,
}

/// The pointee of each param in `pointers`, which are indices.
pub fn pointees(module: &Arc<Module>, kernel: &Function, pointers: &[usize]) -> Vec<Pointee> {
    let signature = CType::of_params(&kernel.name, kernel.params.len());
    let unit = ir::decode(module, kernel).ok();
    let debug_info = DebugInfo::new(module).unwrap_or_default();
    let derived: Vec<_> =
        unit.iter().flat_map(|unit| pointers.iter().map(|&param| derived_from(unit, param))).collect();
    let pointee = |(index, &param): (usize, &usize)| {
        if let Some(ty) = signature[param].pointee() {
            return Pointee::Declared(ty);
        }
        let Some(unit) = &unit else { return Pointee::Unknown };
        if let Some(ty) = type_in_dwarf(unit, &debug_info, param) {
            return Pointee::Declared(ty);
        }
        // A register that holds several of the pointers says nothing certain of any.
        let is_own = |register| derived.iter().filter(|set| set.contains(&register)).count() == 1;
        used_types(unit, |register| derived[index].contains(&register) && is_own(register))
    };
    pointers.iter().enumerate().map(pointee).collect()
}

/// The registers that the kernel loads a param into.
fn loaded_into(unit: &Unit, param: usize) -> Vec<RegisterId> {
    let symbol = Base::Symbol(Symbol::KernelParam(param as u32));
    let loads = unit.instructions.iter().filter(|load| load.addresses.iter().any(|address| address.base == symbol));
    loads.flat_map(|load| load.writes.iter().copied()).collect()
}

fn type_in_dwarf(unit: &Unit, debug_info: &DebugInfo, param: usize) -> Option<Type> {
    let registers = loaded_into(unit, param);
    let labels = &unit.functions[0].labels;
    debug_info.variables.iter().find_map(|variable| {
        let is_in_kernel = variable.scope.as_ref().is_some_and(|(start, _)| labels.contains_key(start));
        let holds_param = variable.locations.iter().any(|(_, location)| match location {
            VariableLocation::Register(name) => {
                is_in_kernel && registers.iter().any(|&id| unit.register(id).name == *name)
            }
            VariableLocation::Memory(name, _) => *name == unit.kernel().params[param].name,
            VariableLocation::Constant(_) => false,
        });
        let Shape::Pointer(target) = &variable.shape else { return None };
        if let (Shape::Scalar(ty), true) = (&**target, holds_param) { Some(*ty) } else { None }
    })
}

/// The sources of which an instruction's result is a copy, or to which it adds an offset.
fn pointer_sources(instruction: &Instruction) -> &[Operand] {
    match instruction.operation {
        Operation::Integer(IntegerOp::Add { .. }, _) => &instruction.sources,
        Operation::Integer(IntegerOp::Mad { .. }, _) => instruction.source_parts(2),
        _ => instruction.copied().map_or(&[], std::slice::from_ref),
    }
}

/// The registers that may hold a param plus an offset.
fn derived_from(unit: &Unit, param: usize) -> FxHashSet<RegisterId> {
    let mut found = FxHashSet::default();
    let mut pending = loaded_into(unit, param);
    while let Some(register) = pending.pop() {
        if found.insert(register) {
            let readers = unit.def_use.readers(register).iter().map(|&pc| unit.instruction(pc));
            for reader in readers.filter(|reader| names(pointer_sources(reader), register).next().is_some()) {
                pending.extend(&reader.writes);
            }
        }
    }
    found
}

fn names(operands: &[Operand], register: RegisterId) -> impl Iterator<Item = &Operand> {
    operands.iter().filter(move |operand| operand.register() == Some(register))
}

fn used_types(unit: &Unit, is_pointer: impl Fn(RegisterId) -> bool) -> Pointee {
    let mut numbers = Vec::new();
    let mut widths = Vec::new();
    for (pc, access) in unit.instructions_in(unit.all_code()) {
        if !access.addresses.iter().any(|address| address.register().is_some_and(&is_pointer)) {
            continue;
        }
        let (ty, is_load) = match access.operation {
            Operation::Load(transfer) => (transfer.ty, true),
            Operation::Store(transfer) => (transfer.ty, false),
            // Floats are often compared and swapped as integers, but never added so.
            Operation::Atomic(atomic) if atomic.op == AtomicOp::Add || atomic.ty.kind() == Kind::Float => {
                numbers.push(atomic.ty);
                continue;
            }
            _ => continue,
        };
        // Compilers move floats as unsigned integers too, so only a float type is telling.
        if ty.kind() == Kind::Float {
            numbers.push(ty);
        }
        widths.extend(Type::from_name(&format!("b{}", ty.bits())));
        let data = if is_load { &access.results } else { &access.sources };
        for register in data.iter().filter_map(Operand::register) {
            for computed in computed_as(unit, pc, register, is_load, MAX_COPIES) {
                // An integer is often wider in a register than in memory.
                let in_memory = || Type::from_name(&format!("s{}", ty.bits()));
                numbers.extend(if computed.kind() == Kind::Float { Some(computed) } else { in_memory() });
            }
        }
    }
    let element = |ty: Type| Scalar::new(ty, 0).halves().map_or(ty, |[half, _]| half.ty);
    let mut types = Vec::new();
    for ty in if numbers.is_empty() { widths } else { numbers }.into_iter().map(element) {
        if !types.contains(&ty) {
            types.push(ty);
        }
    }
    if types.is_empty() { Pointee::Unknown } else { Pointee::Used(types) }
}

/// The number types as which the value loaded at `pc` is used, or as which the value stored there was computed.
fn computed_as(unit: &Unit, pc: Pc, register: RegisterId, is_loaded: bool, copies_left: u32) -> Vec<Type> {
    // A register may be used again for another type, so only the text between two of its writers counts.
    let writers = unit.def_use.writers(register).iter().copied();
    let neighbours: Vec<Pc> = if is_loaded {
        let next_write = writers.filter(|&writer| writer > pc).min().unwrap_or(Pc::MAX);
        unit.def_use.readers(register).iter().copied().filter(|&reader| pc < reader && reader <= next_write).collect()
    } else {
        writers.filter(|&writer| writer < pc).max().into_iter().collect()
    };
    let mut types = Vec::new();
    for neighbour in neighbours {
        let instruction = unit.instruction(neighbour);
        let (near, far) = match is_loaded {
            true => (&instruction.sources, &instruction.results),
            false => (&instruction.results, &instruction.sources),
        };
        let takes_packed_bytes =
            matches!(instruction.operation, Operation::Integer(IntegerOp::Dot4 { .. } | IntegerOp::Dot2 { .. }, _));
        let is_bitwise = matches!(instruction.operation, Operation::Bits(..));
        match instruction.effects.data_flow {
            DataFlow::Computed if !takes_packed_bytes && !is_bitwise => {
                let is_number = |ty: &Type| matches!(ty.kind(), Kind::Float | Kind::Signed | Kind::Unsigned);
                types.extend(names(near, register).map(|operand| operand.ty).filter(is_number));
            }
            DataFlow::Copied if copies_left > 0 => {
                for copy in far.iter().filter_map(Operand::register) {
                    types.extend(computed_as(unit, neighbour, copy, is_loaded, copies_left - 1));
                }
            }
            _ => {}
        }
    }
    types
}
