//! Putting a program together, function by function.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::allocation::{self, FixedRegisters};
use super::emitter::{Emitted, Emitter};
use super::state::State;
use super::symbols::SymbolTable;
use super::{ops, reconvergence};
use crate::ir::{self, FunctionId, FusedPair, Liveness, Operand, Operation, RegisterId, Unit, Value};
use crate::machine::code::Code;
use crate::machine::flow::Control;
use crate::machine::memory::Address;
use crate::machine::op::Op;
use crate::machine::program::{Function, Holder, Program};
use crate::machine::registers::Slot;

/// What to lower, and how.
pub struct Request<'r> {
    pub unit: Arc<Unit>,
    pub symbols: Arc<SymbolTable>,
    pub keep_registers: bool,
    /// In the order of the sums.
    pub fused: Vec<FusedPair>,
    pub order_matters: bool,
    /// Without it, each register gets a slot of its own.
    pub register_allocation: Option<FixedRegisters<'r>>,
}

struct Builder<'r> {
    state: State<'r>,
    /// These three are by instruction.
    ops: Vec<Op>,
    controls: Vec<Control>,
    addresses: Vec<Option<Address>>,
}

pub fn build(request: Request) -> Program {
    let unit = &*request.unit;
    let count = unit.instructions.len();
    let mut builder = Builder {
        state: State::new(unit, &request.symbols, &request.fused, request.keep_registers),
        ops: Vec::with_capacity(count),
        controls: Vec::with_capacity(count),
        addresses: Vec::with_capacity(count),
    };
    if let Some(fixed) = request.register_allocation.filter(|fixed| !fixed.watched.is_empty()) {
        builder.state.slots.allocation = fixed.earlier.allocation;
    }
    let recursive = unit.recursive_functions();
    let mut functions: Vec<_> = (0..)
        .zip(&unit.functions)
        .map(|(id, function)| {
            builder.function(function, request.register_allocation, recursive.contains(&FunctionId(id)))
        })
        .collect();
    let Builder { state: State { slots, .. }, ops, controls, addresses } = builder;

    // A shuffle in a function can read from a lane that never calls it.
    let shuffled = unit.functions[1..].iter().flat_map(|function| shuffled_registers(unit, function));
    functions[0].zeroed.extend(shuffled.map(|id| slots.of(id)).chain(slots.carry));

    Program {
        layout: request.symbols.layout,
        function_ids: (0..).zip(&unit.functions).map(|(id, own)| (own.declaration, FunctionId(id))).collect(),
        functions,
        order_matters: request.order_matters,
        slots: slots.of_registers,
        code: Code::new(ops),
        controls,
        addresses,
        allocation: slots.allocation,
        presets: slots.presets,
        fused: request.fused,
        symbols: request.symbols,
        ir: request.unit,
    }
}

impl<'r> Builder<'r> {
    fn function(
        &mut self,
        function: &'r Arc<ir::Function>,
        fixed: Option<FixedRegisters>,
        is_recursive: bool,
    ) -> Function {
        let unit = self.state.unit;
        // With `keep_registers`, nothing depends on liveness.
        let liveness = (!self.state.keep_registers).then(|| Liveness::when_fused(unit, function, self.state.fused));
        match fixed.zip(liveness.as_ref()) {
            Some((fixed, liveness)) => allocation::linear_scan(&mut self.state, function, liveness, fixed),
            None => allocation::one_slot_each(&mut self.state, function),
        }
        ops::fused::place_factors(&mut self.state, function, liveness.as_ref());
        self.state.address_bases.clear();

        for pc in function.code.clone() {
            let Emitted { op, control, address } = Emitter::new(&mut self.state, pc).emit(ops::lower);
            self.ops.push(op);
            self.controls.push(control);
            self.addresses.push(address);
        }
        reconvergence::rank(&function.graph, &mut self.controls);

        let watched = fixed.map_or(&[][..], |fixed| fixed.watched);
        let shown: FxHashSet<_> = shuffled_registers(unit, function).chain(watched.iter().copied()).collect();
        let may_be_seen_unset = |id: &RegisterId| {
            shown.contains(id) || liveness.as_ref().is_none_or(|liveness| liveness.is_live_on_entry(*id))
        };
        let hidden = std::mem::take(&mut self.state.slots.hidden);
        Function {
            params: function.params.iter().map(|param| self.holder(param)).collect(),
            returns: function.returns.iter().map(|result| self.holder(result)).collect(),
            frame_base: self.state.slots.frame_base.take().map(Slot::typed),
            zeroed: function.register_ids().filter(may_be_seen_unset).map(|id| self.state.slots.of(id)).collect(),
            saved: if is_recursive { self.slots_to_save(function, hidden) } else { Vec::new() },
            ir: function.clone(),
        }
    }

    /// Where a param or a result of a function is held.
    fn holder(&self, operand: &Operand) -> Holder {
        match operand.value {
            Value::Param(id) => Holder::in_frame(self.state.unit.variable(id)),
            _ => {
                Holder::Register(self.state.slots.of(operand.register().expect("a param is a register or a `.param`")))
            }
        }
    }

    /// Each slot that the function writes, once.
    fn slots_to_save(&self, function: &ir::Function, hidden: Vec<Slot>) -> Vec<Slot> {
        let mut is_covered: FxHashSet<Slot> = self.state.slots.presets.iter().map(|&(slot, _)| slot).collect();
        let own = function.register_ids().map(|id| self.state.slots.of(id));
        own.filter(|&slot| is_covered.insert(slot)).chain(hidden).collect()
    }
}

/// The registers that a `shfl` reads from other lanes, perhaps from a lane that never set its own.
fn shuffled_registers(unit: &Unit, function: &ir::Function) -> impl Iterator<Item = RegisterId> {
    unit.instructions_in(function.code.clone()).filter_map(|(_, instruction)| match instruction.operation {
        Operation::Warp(ir::Warp { op: ir::WarpOp::Shuffle(_), .. }) => instruction.sources[0].register(),
        _ => None,
    })
}
