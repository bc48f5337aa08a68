//! Where the things that a kernel names are, and so which of its operands are known before a warp starts.

use std::ops::Range;

use crate::ir::{self, Base, Instruction, Operand, Operation, Symbol, Unit, Value};
use crate::machine::memory::{Layout, Variables};
use crate::machine::preset::Preset;
use crate::ptx::{self, Space, Type};
use crate::trace;

pub struct SymbolTable {
    pub layout: Layout,
    /// For each of the module's variables that global memory holds, its address in its own space.
    statics: Vec<u64>,
    kernel_params: Vec<Range<u64>>,
}

/// An address in a symbol's own space.
#[derive(Clone, Copy)]
pub enum SymbolAddress {
    Fixed(u64),
    /// From the start of the block's shared memory, or of its dynamic part.
    Shared {
        offset: u32,
        dynamic: bool,
    },
    /// From the start of a function's frame. The kernel's own frame starts at 0, so its variables are `Fixed`.
    Frame(u32),
}

impl SymbolAddress {
    /// The address as a preset, unless it differs from one call of a function to the next.
    pub fn preset(self) -> Option<Preset> {
        match self {
            Self::Fixed(address) => Some(Preset::Constant(address)),
            Self::Shared { offset, dynamic } => Some(Preset::Shared { offset, dynamic }),
            Self::Frame(_) => None,
        }
    }
}

impl SymbolTable {
    pub fn new(variables: &Variables, kernel: &ptx::Function) -> Self {
        let layout = variables.layout;
        let in_own_space = |(index, variable): (usize, &ptx::Variable)| match variables.address(index) {
            Some(address) if variable.space == Space::Const => address - layout.constant,
            address => address.unwrap_or(0),
        };
        let statics = variables.module.variables().iter().enumerate().map(in_own_space).collect();
        Self { layout, statics, kernel_params: trace::param_ranges(kernel).collect() }
    }

    /// The place `offset` bytes into a symbol.
    pub fn locate(&self, unit: &Unit, symbol: Symbol, offset: u64) -> SymbolAddress {
        let start = match symbol {
            Symbol::Static(index) => self.statics[index as usize],
            Symbol::KernelParam(index) => self.kernel_params[index as usize].start,
            Symbol::Function(index) => Layout::function_address(index as usize),
            Symbol::Variable(id) => {
                let ir::Variable { space, offset: start, scope, .. } = unit.variable(id);
                let within = start.unwrap_or(0).wrapping_add(offset as u32);
                match space {
                    Space::Shared => return SymbolAddress::Shared { offset: within, dynamic: start.is_none() },
                    _ if !unit.functions[0].code.contains(&scope.start) => return SymbolAddress::Frame(within),
                    _ => start.unwrap_or(0).into(),
                }
            }
        };
        SymbolAddress::Fixed(start.wrapping_add(offset))
    }

    /// The preset that holds an operand's value, and the type of that preset.
    pub fn preset_of(&self, unit: &Unit, operand: &Operand) -> Option<(Preset, Type)> {
        match operand.value {
            Value::Constant(bits) => Some((Preset::Constant(bits), operand.ty)),
            Value::Special(special) => Some((Preset::of_special(special)?, special.ty())),
            Value::AddressOf { symbol, offset, index: None } => {
                Some((self.locate(unit, symbol, offset).preset()?, operand.ty))
            }
            Value::AddressOf { index: Some(_), .. } => None,
            Value::Register(_) | Value::RegisterPlus(..) | Value::SpecialPlus(..) => None,
            Value::Param(_) | Value::Sink => None,
        }
    }

    /// A kernel's params never change, so a load of one by name is a move from presets: one for each result, or for
    /// each half of a 128-bit one.
    pub fn loaded_params(&self, instruction: &Instruction) -> Option<impl ExactSizeIterator<Item = Preset> + use<>> {
        let Operation::Load(transfer) = instruction.operation else { return None };
        let ir::Address { base: Base::Symbol(Symbol::KernelParam(index)), index: None, offset, .. } =
            instruction.addresses[0]
        else {
            return None;
        };
        let param = &self.kernel_params[index as usize];
        let start = param.start.checked_add(offset)?;
        let end = start.checked_add((transfer.ty.size() * instruction.results.len()) as u64)?;
        let bytes = u32::try_from(start).ok()?..u32::try_from(end).ok().filter(|_| end <= param.end)?;
        let ty = if transfer.ty == Type::B128 { Type::B64 } else { transfer.ty };
        Some(bytes.step_by(ty.size()).map(move |offset| Preset::Param { offset, ty }))
    }
}
