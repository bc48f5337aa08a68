//! From a place to what it held when it was read.

use smallvec::{SmallVec, smallvec};

use super::Flow;
use super::datum::{Bits, Datum, Definition, Place, Reader, Target, Unknown};
use crate::debugger::why::log::{AccessId, Forgotten, StepId};
use crate::ir::{Control, Operand, RegisterId, Value};
use crate::machine::Preset;
use crate::machine::memory::AddressSpace;
use crate::ptx::Type;
use crate::replay::last_writer::Cell;
use crate::trace::{Scalar, little_endian};

/// Several, if the bytes were written in parts.
pub type Contents = SmallVec<[Datum; 1]>;

impl Flow {
    pub fn contents(&self, place: Place) -> Contents {
        match place {
            Place::Operand { reader, operand, bits } => smallvec![self.in_operand(reader, &operand, bits)],
            Place::Memory { reader, access, address, size } => self.in_memory(reader, access, address, size),
        }
    }

    pub(super) fn in_operand(&self, reader: Reader, operand: &Operand, bits: Bits) -> Datum {
        match operand.value {
            Value::Constant(value) => Datum::Constant(bits.of(value)),
            Value::Special(special) | Value::SpecialPlus(special, _) => {
                let value =
                    Preset::of_special(special).map(|preset| preset.value(&self.log.launch, reader.warp, reader.lane));
                Datum::Special(special, value)
            }
            Value::Param(variable) => self.in_param_variable(reader, variable, bits),
            Value::Register(_) | Value::RegisterPlus(..) | Value::AddressOf { .. } | Value::Sink => {
                operand.used_register().map_or(Datum::Constant(None), |id| self.in_register(reader, id, bits))
            }
        }
    }

    fn in_register(&self, reader: Reader, id: RegisterId, bits: Bits) -> Datum {
        let program = self.program();
        let writer = self.log.last_step(reader.warp, program.def_use.writers(id), reader.step, |step| {
            step.active & 1 << reader.lane != 0 && step.depth == reader.depth
        });
        let Ok(writer) = writer else { return Datum::Unknown(Unknown::Forgotten) };
        if self.is_edited_between(writer, reader.step, Cell::Register { id, warp: reader.warp, lane: reader.lane }) {
            return Datum::Unknown(Unknown::Edited);
        }
        if let Some(argument) = self.argument_in_register(reader, id, bits, writer) {
            return argument;
        }
        let Some(step) = writer else { return Datum::Unknown(Unknown::Unset) };
        let instruction = self.log.instruction(step);
        let index = instruction.results.iter().rposition(|result| result.register() == Some(id));
        let index = index.expect("it writes the register");
        match instruction.effects.control {
            Control::Call => self.returned(self.reader(step, reader.lane), index, bits),
            _ => Datum::Defined(Definition { step, lane: reader.lane, target: Target::Result { index, bits } }),
        }
    }

    fn in_memory(&self, reader: Reader, before: AccessId, address: u64, size: u64) -> Contents {
        let layout = &self.program().layout;
        match layout.space_of(address) {
            AddressSpace::Global => smallvec![Datum::Global { reader, address, size }],
            AddressSpace::Param => smallvec![Datum::Param { offset: address - layout.param, size }],
            _ => self.written_before(reader, before, address, size),
        }
    }

    /// The writes in this log that some memory held.
    pub fn written_before(&self, reader: Reader, before: AccessId, address: u64, size: u64) -> Contents {
        let last = match self.log.last_write((reader.warp, reader.lane), address, size, before) {
            Ok(last) => last,
            Err(Forgotten) => return smallvec![Datum::Unknown(Unknown::Forgotten)],
        };
        let writer = last.map(|(access, _)| self.log.access(access).step);
        let cell = Cell::in_memory(&self.log.launch, reader.warp, reader.lane, address, size);
        if cell.is_some_and(|cell| self.is_edited_between(writer, reader.step, cell)) {
            return smallvec![Datum::Unknown(Unknown::Edited)];
        }
        let Some((access, lane)) = last else { return smallvec![Datum::Unknown(Unknown::Unset)] };
        let write = self.log.access(access);
        let start = write.access.addresses[lane].max(address);
        let end = (write.access.addresses[lane] + u64::from(write.access.size)).min(address + size);
        let target = Target::Memory { access, address: start, size: end - start };
        let mut contents: Contents = smallvec![Datum::Defined(Definition { step: write.step, lane, target })];
        for rest in [address..start, end..address + size].into_iter().filter(|rest| !rest.is_empty()) {
            contents.extend(self.written_before(reader, before, rest.start, rest.end - rest.start));
        }
        contents
    }

    fn is_edited_between(&self, writer: Option<StepId>, reader: StepId, cell: Cell) -> bool {
        let clocks = writer.map_or(0, |step| self.log.clock(step) + 1)..=self.log.clock(reader);
        self.edits.iter().any(|edit| clocks.contains(&edit.clock) && edit.changes(cell, &self.log.launch))
    }

    /// The bits of a datum, if the log has them.
    pub fn value(&self, datum: Datum) -> Option<u64> {
        let number = |bytes: &[u8], offset: u64, size: u64| {
            bytes.get(offset as usize..(offset + size) as usize).filter(|_| size <= 8).map(little_endian)
        };
        match datum {
            Datum::Defined(Definition { step, lane, target: Target::Result { index, bits } }) => {
                bits.of(self.log.result(step, index, lane)?)
            }
            Datum::Defined(Definition { lane, target: Target::Memory { access, address, size }, .. }) => {
                number(self.log.data(access, lane), address - self.log.access(access).access.addresses[lane], size)
            }
            Datum::Param { offset, size } => number(self.log.launch.params(), offset, size),
            Datum::Special(_, value) | Datum::Constant(value) => value,
            Datum::Global { .. } | Datum::Unknown(_) => None,
        }
    }

    pub fn scalar_at(&self, place: Place, ty: Type) -> Option<Scalar> {
        let [datum] = self.contents(place)[..] else { return None };
        let bits = self.value(datum)?;
        Some(Scalar::new(
            ty,
            match place {
                Place::Operand { operand, .. } => match operand.value {
                    Value::RegisterPlus(_, offset) | Value::SpecialPlus(_, offset) => bits.wrapping_add_signed(offset),
                    Value::AddressOf { .. } => return None,
                    _ => bits ^ u64::from(operand.is_negated),
                },
                Place::Memory { .. } => bits,
            },
        ))
    }

    pub fn operand_scalar(&self, reader: Reader, operand: &Operand) -> Option<Scalar> {
        self.scalar_at(Place::whole(reader, operand), operand.ty)
    }

    pub(super) fn operand_value(&self, reader: Reader, operand: &Operand) -> Option<u64> {
        self.operand_scalar(reader, operand).map(|scalar| scalar.bits)
    }
}
