//! The values of the IR's operands in a running warp, for observers and the debugger.

use super::symbols::SymbolAddress;
use crate::ir::{self, Operand, Operation, Pc, RegisterId, Value};
use crate::machine::WarpView;
use crate::machine::preset::Preset;

impl WarpView<'_> {
    /// The value that an operand of the warp's program now has in one lane: the low 64 bits of its type. A clock, a
    /// sink and a `.param` have none.
    #[inline]
    pub fn operand(&self, operand: &Operand, lane: usize) -> Option<u64> {
        let bits = match operand.value {
            Value::Register(id) => self.register(id, lane),
            Value::Constant(bits) => bits,
            value => self.computed_value(value, lane)?,
        };
        Some((bits ^ u64::from(operand.is_negated)) & operand.ty.mask())
    }

    #[inline]
    fn register(&self, id: RegisterId, lane: usize) -> u64 {
        self.registers.get(self.launch.program.slot(id), lane)
    }

    fn computed_value(&self, value: Value, lane: usize) -> Option<u64> {
        let program = &self.launch.program;
        let of_preset = |preset: Preset| preset.value(self.launch, self.id, lane);
        Some(match value {
            Value::Register(id) => self.register(id, lane),
            Value::RegisterPlus(id, offset) => self.register(id, lane).wrapping_add_signed(offset),
            Value::Constant(bits) => bits,
            Value::Special(special) => of_preset(Preset::of_special(special)?),
            Value::SpecialPlus(special, offset) => of_preset(Preset::of_special(special)?).wrapping_add_signed(offset),
            Value::AddressOf { symbol, offset, index } => {
                let start = match (program.symbols.locate(program, symbol, offset), symbol) {
                    (SymbolAddress::Frame(within), ir::Symbol::Variable(id)) => {
                        let base = program.function_at(program.variable(id).scope.start).frame_base?;
                        self.registers.lane(base, lane).wrapping_add(within).into()
                    }
                    (location, _) => of_preset(location.preset()?),
                };
                let distance = index.map_or(0, |ir::Index { register, stride }| {
                    let elements = program.register(register).ty.extend(self.register(register, lane));
                    elements.wrapping_mul(stride.into())
                });
                start.wrapping_add(distance)
            }
            Value::Param(_) | Value::Sink => return None,
        })
    }

    /// The lane that a lane reads in the `shfl` at `pc`, which has yet to run. For any other instruction, its own.
    pub fn shuffled_lane(&self, pc: Pc, lane: usize) -> usize {
        let instruction = self.launch.program.instruction(pc);
        let Operation::Warp(ir::Warp { op: ir::WarpOp::Shuffle(mode), .. }) = instruction.operation else {
            return lane;
        };
        let [b, c] = [1, 2].map(|index| self.operand(&instruction.sources[index], lane).unwrap_or(0) as u32);
        mode.source(lane as u32, b, c).0 as usize
    }
}
