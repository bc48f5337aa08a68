//! From operands to slots. Whatever an operand is, the op sees a slot of the width of the operand's type.

use super::emitter::Emitter;
use super::symbols::SymbolAddress;
use crate::ir::{self, AddressSpace, Base, ClockBits, Index, Operand, Special, Value};
use crate::machine::context::Poll;
use crate::machine::flow::Guard;
use crate::machine::memory::Address;
use crate::machine::op::Op;
use crate::machine::preset::Preset;
use crate::machine::registers::{Mask, Slot, Width};
use crate::ptx::{Kind, Type};

/// How far the clock moves each time that it is read.
const TICK: u64 = 32;

impl Emitter<'_, '_> {
    /// The first result, and the first `N` sources, of an instruction without vectors.
    pub fn operands<const N: usize>(&mut self) -> (Slot, [Slot; N]) {
        let sources = std::array::from_fn(|index| self.slot_of(&self.instruction.sources[index]));
        (self.result(0), sources)
    }

    /// Source number `index`, which must be there.
    pub fn source(&mut self, index: usize) -> Slot {
        self.slot_of(&self.instruction.source_parts(index)[0])
    }

    pub fn optional_source(&mut self, index: usize) -> Option<Slot> {
        self.instruction.source(index).map(|operand| self.slot_of(operand))
    }

    /// Each element of source number `index`.
    pub fn source_parts(&mut self, index: usize) -> Vec<Slot> {
        self.instruction.source_parts(index).iter().map(|operand| self.slot_of(operand)).collect()
    }

    /// A slot to write result number `index` to. A wider register gets it extended.
    pub fn result(&mut self, index: usize) -> Slot {
        let operand = &self.instruction.results[index];
        let width = Width::of(operand.ty);
        let Some(id) = operand.register() else { return self.scratch(width) };
        let slot = self.state.slots.of(id);
        self.state.address_bases.remove(&slot);
        if slot.width == width {
            return slot;
        }
        let narrow = self.scratch(width);
        self.after.push(match operand.ty.kind() {
            Kind::Signed => Op::unary(slot.typed(), narrow.typed(), |a: i32| i64::from(a)),
            _ => Op::unary(slot.typed(), narrow.typed(), |a: u32| u64::from(a)),
        });
        narrow
    }

    pub fn optional_result(&mut self, index: usize) -> Option<Slot> {
        (index < self.instruction.results.len()).then(|| self.result(index))
    }

    pub fn results(&mut self) -> Vec<Slot> {
        (0..self.instruction.results.len()).map(|index| self.result(index)).collect()
    }

    pub fn constant(&mut self, bits: u64, width: Width) -> Slot {
        self.state.slots.preset(Preset::Constant(bits), width)
    }

    /// A predicate whose `!` is left to the op that tests it.
    pub fn predicate(&mut self, operand: &Operand) -> Guard {
        let predicate = self.slot_of(&Operand { is_negated: false, ..*operand }).typed();
        Guard { predicate, invert: if operand.is_negated { Mask::MAX } else { 0 } }
    }

    /// A slot that holds a source's value.
    pub fn slot_of(&mut self, operand: &Operand) -> Slot {
        let width = Width::of(operand.ty);
        if operand.is_negated {
            let predicate = self.predicate(operand).predicate.slot();
            return self.computed(width, |inverse| Op::on_predicates(inverse, [predicate], |[a]| !a));
        }
        let slot = match operand.value {
            Value::Register(id) => self.state.slots.of(id),
            Value::Constant(bits) => self.constant(bits, width),
            Value::Special(special) => self.special(special, width),
            Value::RegisterPlus(id, offset) => self.displaced(Operand::new(Value::Register(id), operand.ty), offset),
            Value::SpecialPlus(special, offset) => {
                self.displaced(Operand::new(Value::Special(special), operand.ty), offset)
            }
            Value::AddressOf { symbol, offset, index } => {
                let start = self.address_of(self.state.symbols.locate(self.state.unit, symbol, offset), width);
                self.indexed(start, index)
            }
            Value::Param(_) | Value::Sink => unreachable!("the decoder makes no such source, but for a call"),
        };
        self.resized(slot, width)
    }

    fn displaced(&mut self, base: Operand, offset: i64) -> Slot {
        let slot = self.slot_of(&base);
        self.computed(slot.width, |sum| Op::scalar(sum, [(slot, base.ty)], move |[a]| a.wrapping_add_signed(offset)))
    }

    /// An address in an array, moved on by as many elements as the index says.
    fn indexed(&mut self, start: Slot, index: Option<Index>) -> Slot {
        let Some(Index { register, stride }) = index else { return start };
        let sources = [(start, Type::U64), (self.state.slots.of(register), self.state.unit.register(register).ty)];
        self.computed(start.width, |sum| {
            Op::scalar(sum, sources, move |[start, index]| start.wrapping_add(index.wrapping_mul(stride.into())))
        })
    }

    /// A slot with the same value, cut or extended with zeros.
    fn resized(&mut self, slot: Slot, width: Width) -> Slot {
        if slot.width == width {
            return slot;
        }
        self.computed(width, |resized| match (slot.width, width) {
            (Width::Double, Width::Word) => Op::unary(resized.typed(), slot.typed(), |a: u64| a as u32),
            (Width::Word, Width::Double) => Op::unary(resized.typed(), slot.typed(), |a: u32| u64::from(a)),
            _ => Op::scalar(resized, [(slot, Type::B64)], |[a]| a),
        })
    }

    fn special(&mut self, special: Special, width: Width) -> Slot {
        if let Some(preset) = Preset::of_special(special) {
            return self.state.slots.preset(preset, Width::of(special.ty()));
        }
        let shift = if special == Special::Clock(ClockBits::High) { 32 } else { 0 };
        self.computed(width, |time| {
            Op::new(move |cx, active| {
                cx.state.time += TICK;
                cx.state.time_read = cx.state.time;
                cx.poll(Poll::Cluster);
                cx.registers.fill(time, cx.state.time >> shift, active);
                Ok(())
            })
        })
    }

    fn address_of(&mut self, location: SymbolAddress, width: Width) -> Slot {
        let SymbolAddress::Frame(offset) = location else {
            let preset = location.preset().expect("only a place in a frame is no preset");
            return self.state.slots.preset(preset, width);
        };
        let base = self.state.slots.frame_base();
        let add_offset = move |base: u32| base.wrapping_add(offset);
        let sum = self.computed(Width::Word, |sum| Op::unary(sum.typed(), base.typed(), add_offset));
        self.resized(sum, width)
    }

    /// Memory operand number `index`.
    pub fn address(&mut self, index: usize) -> Address {
        let address = self.lower_address(&self.instruction.addresses[index]);
        self.first_address.get_or_insert(address);
        address
    }

    pub fn lower_address(&mut self, address: &ir::Address) -> Address {
        let ir::Address { mut space, mut offset, .. } = *address;
        let base = match address.base {
            Base::Zero => self.constant(0, Width::Double),
            Base::Register(id) => match self.state.slots.of(id) {
                narrow if self.state.unit.register(id).ty.bits() == 16 => {
                    self.computed(Width::Word, |word| Op::scalar(word, [(narrow, Type::U16)], |[address]| address))
                }
                slot => slot,
            },
            Base::Symbol(symbol) => match self.state.symbols.locate(self.state.unit, symbol, 0) {
                SymbolAddress::Fixed(start) => {
                    offset = offset.wrapping_add(start);
                    let is_small = matches!(space, AddressSpace::Local | AddressSpace::Param);
                    self.constant(0, if is_small { Width::Word } else { Width::Double })
                }
                SymbolAddress::Frame(start) => {
                    offset = offset.wrapping_add(start.into());
                    self.state.slots.frame_base()
                }
                shared @ SymbolAddress::Shared { .. } => self.address_of(shared, Width::Word),
            },
        };
        let mut base = self.indexed(base, address.index);
        if space == AddressSpace::Const {
            base = self.resized(base, Width::Double);
            space = AddressSpace::Global;
            offset = offset.wrapping_add(self.state.symbols.layout.constant);
        }
        self.state.address_count = self.state.address_count.wrapping_add(1);
        let is_reused = !self.state.address_bases.insert(base);
        Address { space, base, offset, hint: self.state.address_count, is_reused }
    }
}
