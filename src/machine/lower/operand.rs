//! From operands to registers. Whatever an operand is, the op sees a register of the width that it asked for.

use super::names::{ELEMENTS, Symbol, element_index};
use super::{Decoder, Lowered, invalid, unsupported};
use crate::machine::RegisterId;
use crate::machine::context::Poll;
use crate::machine::flow::{Guard, Target};
use crate::machine::memory::{Address, AddressSpace, Layout};
use crate::machine::op::Op;
use crate::machine::preset::Preset;
use crate::machine::registers::{Mask, Slot, Width};
use crate::ptx::{Kind, Operand, Space, Type};

/// What a variable's name stands for: an address in a space.
struct Location {
    space: AddressSpace,
    base: Base,
    offset: u64,
    element_size: u64,
}

enum Base {
    Zero,
    Frame,
    Preset(Preset),
}

/// How far the clock moves each time that it is read.
const TICK: u64 = 32;

impl<'a> Decoder<'_, 'a, '_> {
    pub fn symbol(&self, name: &str) -> Option<Symbol<'a>> {
        self.body.names.find(self.scope, name, self.pc)
    }

    pub fn constant(&mut self, bits: u64, width: Width) -> Slot {
        self.builder.preset(Preset::Constant(bits), width)
    }

    /// A register whose value lasts only as long as this instruction runs.
    pub fn scratch(&mut self, width: Width) -> Slot {
        let free = self.builder.scratch.iter().find(|slot| slot.width == width && !self.scratch_in_use.contains(slot));
        let slot = free.copied().unwrap_or_else(|| {
            self.builder.scratch.push(self.builder.program.allocation.add(width));
            self.builder.scratch[self.builder.scratch.len() - 1]
        });
        self.scratch_in_use.push(slot);
        slot
    }

    /// The declared register that an operand is, if it is one. This does not count as reading or writing it.
    pub fn register(&mut self, operand: &Operand) -> Option<RegisterId> {
        let (name, suffix) = match operand {
            Operand::Name { name, suffix } => (name, suffix),
            Operand::Vector(items) if items.len() == 1 => return self.register(&items[0]),
            _ => return None,
        };
        let Symbol::Register { variable, scope, number } = self.symbol(name)? else { return None };
        let element = match suffix {
            None if variable.vector == 1 => 0,
            Some(suffix) if variable.vector > 1 => element_index(suffix)? as u32,
            _ => return None,
        };
        (element < variable.vector).then(|| self.body.names.register(self.builder, variable, scope, number, element))
    }

    /// The declared type of an operand that is a register.
    pub fn declared_type(&mut self, operand: &Operand) -> Option<Type> {
        self.register(operand).map(|id| self.builder.program.register(id).ty)
    }

    /// The slot of a register that is used as `ty`. Only moves to and from memory, and conversions, may use a wider one.
    fn checked_slot(&mut self, id: RegisterId, ty: Type) -> Lowered<Slot> {
        self.note_use(id, ty);
        let register = self.builder.program.register(id);
        let may_be_wider =
            matches!(self.opcode(), "ld" | "ldu" | "st" | "cvt") && ty != Type::Pred && register.ty != Type::B128;
        if register.ty.bits() == ty.bits() || may_be_wider && register.ty.bits() > ty.bits() {
            return Ok(register.slot);
        }
        invalid(format!("`{}` is .{}, where `{}` needs .{ty}", register.name, register.ty, self.name()))
    }

    fn note_use(&mut self, id: RegisterId, ty: Type) {
        // Most integer instructions are the same for either sign, and compilers pick one at will.
        let minds_sign = matches!(self.opcode(), "cvt" | "div" | "rem" | "min" | "max" | "shr" | "setp");
        let weight = |ty: Type| match ty.kind() {
            Kind::Float => 3,
            Kind::Signed => 2,
            _ => 1,
        };
        let register = &mut self.builder.program.registers[id.0 as usize];
        let tells =
            register.ty.bits() == ty.bits() && (ty.kind() == Kind::Float || minds_sign && ty.kind() != Kind::Bits);
        if tells && register.used_as.is_none_or(|known| weight(known) < weight(ty)) {
            register.used_as = Some(ty);
        }
    }

    /// A register that holds the operand's value as `ty`.
    pub fn source(&mut self, operand: &Operand, ty: Type) -> Lowered<Slot> {
        let width = Width::of(ty);
        if let Some(id) = self.register(operand) {
            self.info().reads.push(id);
            let slot = self.checked_slot(id, ty)?;
            return Ok(self.resized(slot, width));
        }
        match *operand {
            Operand::Constant(constant) => match constant.bits_as(ty) {
                Some(bits) => Ok(self.constant(bits, width)),
                None => invalid(format!("a float is given where `{}` needs .{ty}", self.name())),
            },
            Operand::Vector(ref items) if items.len() == 1 => self.source(&items[0], ty),
            Operand::Not(ref inner) if ty == Type::Pred => {
                let (inner, inverse) = (self.source(inner, ty)?, self.scratch(width));
                self.before.push(super::bits::on_predicates(inverse, [inner], |[a]| !a));
                Ok(inverse)
            }
            Operand::Name { name, suffix } if self.is_special(name) => self.special(name, suffix, width),
            Operand::Name { name, suffix: None } => self.address_of(name, |_| 0, width),
            Operand::Displaced { name, offset }
                if self.is_special(name) || matches!(self.symbol(name), Some(Symbol::Register { .. })) =>
            {
                if !matches!(ty.kind(), Kind::Bits | Kind::Signed | Kind::Unsigned) || width == Width::Quad {
                    return unsupported(format!("`{name}{offset:+}` as a .{ty}"));
                }
                let (value, sum) = (self.source(&Operand::Name { name, suffix: None }, ty)?, self.scratch(width));
                self.before.push(Op::scalar(sum, [(value, ty)], move |[value]| value.wrapping_add_signed(offset)));
                Ok(sum)
            }
            Operand::Displaced { name, offset } => self.address_of(name, |_| offset as u64, width),
            Operand::Element { name, register, index } => {
                let start = self.address_of(name, |size| size.wrapping_mul(index as u64), width)?;
                self.indexed(start, name, register)
            }
            _ => invalid(format!("an operand of `{}` is not a value", self.name())),
        }
    }

    fn is_special(&self, name: &str) -> bool {
        name.starts_with('%') && self.symbol(name).is_none() && self.builder.variables.index(name).is_none()
    }

    /// An address in an array, moved on by as many elements as `register` says.
    fn indexed(&mut self, start: Slot, array: &str, register: Option<&str>) -> Lowered<Slot> {
        let Some(name) = register else { return Ok(start) };
        let (index, size) = (Operand::Name { name, suffix: None }, self.location(array)?.element_size);
        let ty = self.declared_type(&index).unwrap_or(Type::U32);
        let (index, sum) = (self.source(&index, ty)?, self.scratch(start.width));
        self.before.push(Op::scalar(sum, [(start, Type::U64), (index, ty)], move |[start, index]| {
            start.wrapping_add(index.wrapping_mul(size))
        }));
        Ok(sum)
    }

    /// A register to write the operand's value to as `ty`. A wider register gets it extended.
    pub fn destination(&mut self, operand: &Operand, ty: Type) -> Lowered<Slot> {
        let width = Width::of(ty);
        if let Operand::Sink = operand {
            return Ok(self.scratch(width));
        }
        let Some(id) = self.register(operand) else {
            return match operand.name().filter(|name| self.symbol(name).is_none()) {
                Some(name) => invalid(format!("`{name}` is not declared")),
                None => invalid(format!("a result of `{}` does not go to a register", self.name())),
            };
        };
        self.info().writes.push(id);
        let slot = self.checked_slot(id, ty)?;
        self.body.bases.remove(&slot);
        if slot.width == width {
            return Ok(slot);
        }
        let narrow = self.scratch(width);
        self.after.push(match ty.kind() {
            Kind::Signed => Op::unary(slot.typed(), narrow.typed(), |a: i32| i64::from(a)),
            _ => Op::unary(slot.typed(), narrow.typed(), |a: u32| u64::from(a)),
        });
        Ok(narrow)
    }

    /// `d` or `d|p`: the first result, and the second if there is one.
    pub fn destination_pair(&mut self, operand: &Operand, types: [Type; 2]) -> Lowered<(Slot, Option<Slot>)> {
        match operand {
            Operand::Pair(first, second) => {
                Ok((self.destination(first, types[0])?, Some(self.destination(second, types[1])?)))
            }
            _ => Ok((self.destination(operand, types[0])?, None)),
        }
    }

    /// `p` or `!p`.
    pub fn guard(&mut self, operand: &Operand) -> Lowered<Guard> {
        let (operand, invert) = if let Operand::Not(inner) = operand { (&**inner, Mask::MAX) } else { (operand, 0) };
        Ok(Guard { predicate: self.source(operand, Type::Pred)?.typed(), invert })
    }

    /// The parts of `{a, b}` or of a vector register; any other operand is its own only part.
    pub fn elements(&self, operand: &Operand<'a>) -> Vec<Operand<'a>> {
        let (name, length) = match (operand, operand.name().map(|name| (name, self.symbol(name)))) {
            (Operand::Vector(items), _) => return items.clone(),
            (_, Some((name, Some(Symbol::Register { variable, .. })))) if variable.vector > 1 => {
                (name, variable.vector as usize)
            }
            (_, Some((name, None))) if Preset::special(name, Some("x")).is_some() => (name, 4),
            _ => return vec![operand.clone()],
        };
        ELEMENTS.iter().take(length).map(|&suffix| Operand::Name { name, suffix: Some(suffix) }).collect()
    }

    fn counted_elements(&self, operand: &Operand<'a>, count: usize) -> Lowered<Vec<Operand<'a>>> {
        match self.elements(operand) {
            items if items.len() == count => Ok(items),
            items => invalid(format!("`{}` needs a vector of {count}, not of {}", self.name(), items.len())),
        }
    }

    /// [`Self::source`] for each of a vector's `count` parts.
    pub fn sources(&mut self, operand: &Operand<'a>, ty: Type, count: usize) -> Lowered<Vec<Slot>> {
        self.counted_elements(operand, count)?.iter().map(|item| self.source(item, ty)).collect()
    }

    /// [`Self::destination`] for each of a vector's `count` parts.
    pub fn destinations(&mut self, operand: &Operand<'a>, ty: Type, count: usize) -> Lowered<Vec<Slot>> {
        self.counted_elements(operand, count)?.iter().map(|item| self.destination(item, ty)).collect()
    }

    /// An operand that must be a constant integer.
    pub fn immediate(&self, operand: &Operand) -> Lowered<i64> {
        match operand {
            Operand::Constant(constant) if let Some(value) = constant.integer() => Ok(value),
            _ => invalid(format!("an operand of `{}` must be a constant integer", self.name())),
        }
    }

    pub fn label(&self, name: &str) -> Lowered<Target> {
        match self.symbol(name) {
            Some(Symbol::Label(pc)) => Ok(Target { pc, rank: 0 }),
            _ => invalid(format!("there is no label `{name}`")),
        }
    }

    /// A register with the same value, cut or extended with zeros.
    fn resized(&mut self, slot: Slot, width: Width) -> Slot {
        if slot.width == width {
            return slot;
        }
        let resized = self.scratch(width);
        self.before.push(match (slot.width, width) {
            (Width::Double, Width::Word) => Op::unary(resized.typed(), slot.typed(), |a: u64| a as u32),
            (Width::Word, Width::Double) => Op::unary(resized.typed(), slot.typed(), |a: u32| u64::from(a)),
            _ => Op::scalar(resized, [(slot, Type::B64)], |[a]| a),
        });
        resized
    }

    fn special(&mut self, name: &str, suffix: Option<&str>, width: Width) -> Lowered<Slot> {
        let axis = suffix.map(|suffix| element_index(suffix).map_or(suffix, |index| ELEMENTS[index]));
        if let Some((preset, ty)) = Preset::special(name, axis) {
            if name.starts_with("%reserved_smem") {
                self.builder.program.static_shared.start = 0;
            }
            let slot = self.builder.preset(preset, Width::of(ty));
            return Ok(self.resized(slot, width));
        }
        let shift = match name {
            "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => 0,
            "%clock_hi" | "%globaltimer_hi" => 32,
            _ => return invalid(format!("`{name}` is not declared")),
        };
        self.builder.program.reads_clock = true;
        let time = self.scratch(width);
        self.before.push(Op::new(move |cx, active| {
            cx.state.time += TICK;
            cx.state.time_read = cx.state.time;
            cx.poll(Poll::Cluster);
            cx.registers.fill(time, cx.state.time >> shift, active);
            Ok(())
        }));
        Ok(time)
    }

    fn location(&mut self, name: &str) -> Lowered<Location> {
        let at = |space, base, offset: u64, variable: &crate::ptx::Variable| {
            Ok(Location { space, base, offset, element_size: variable.element_size() })
        };
        let index = match self.symbol(name) {
            Some(Symbol::Frame { variable, offset }) => {
                return at(AddressSpace::Local, Base::Frame, offset.into(), variable);
            }
            Some(Symbol::Shared { variable, address }) => {
                return at(AddressSpace::Shared, Base::Preset(address), 0, variable);
            }
            Some(Symbol::KernelParam { variable, offset }) => {
                return at(AddressSpace::Param, Base::Zero, offset.into(), variable);
            }
            Some(Symbol::Static(index)) => Some(index),
            Some(_) => return invalid(format!("`{name}` is not a variable")),
            None => self.builder.variables.index(name),
        };
        let (module, variables) = (self.builder.module, self.builder.variables);
        let Some(index) = index else {
            return match module.function_index(name) {
                Some(index) => Ok(Location {
                    space: AddressSpace::Generic,
                    base: Base::Zero,
                    offset: Layout::function_address(index),
                    element_size: 0,
                }),
                None => invalid(format!("`{name}` is not declared")),
            };
        };
        let variable = &module.variables()[index];
        match (variable.space, variables.address(index)) {
            (Space::Const, Some(address)) => {
                at(AddressSpace::Const, Base::Zero, address - variables.layout.constant, variable)
            }
            (_, Some(address)) => at(AddressSpace::Global, Base::Zero, address, variable),
            (Space::Shared, None) => {
                let known = self.builder.shared_offsets.get(&index).copied();
                let address = known.unwrap_or_else(|| self.builder.place_shared(variable));
                self.builder.shared_offsets.insert(index, address);
                at(AddressSpace::Shared, Base::Preset(address), 0, variable)
            }
            _ if variable.is_extern => unsupported(format!("`{name}`, which another module defines")),
            (space, None) => unsupported(format!("the module-level .{space} variable `{name}`")),
        }
    }

    fn frame_base(&mut self) -> Slot {
        let slot = self.body.frame_base.unwrap_or_else(|| self.body.hide(self.builder, Width::Word));
        *self.body.frame_base.insert(slot)
    }

    /// A register that holds a variable's address in its own space, plus `displacement` of the size of an element.
    fn address_of(&mut self, name: &str, displacement: impl Fn(u64) -> u64, width: Width) -> Lowered<Slot> {
        let Location { base, offset, element_size, .. } = self.location(name)?;
        let offset = offset.wrapping_add(displacement(element_size));
        Ok(match base {
            Base::Preset(Preset::Shared { offset: start, dynamic }) => {
                self.builder.preset(Preset::Shared { offset: start.wrapping_add(offset as u32), dynamic }, width)
            }
            Base::Frame if !self.body.declaration.is_kernel => {
                let (base, sum) = (self.frame_base(), self.scratch(Width::Word));
                self.before
                    .push(Op::unary(sum.typed(), base.typed(), move |base: u32| base.wrapping_add(offset as u32)));
                self.resized(sum, width)
            }
            _ => self.constant(offset, width),
        })
    }

    /// A memory operand in `space`. Anything after its first comma is left to the caller.
    pub fn address(&mut self, operand: &Operand, mut space: AddressSpace) -> Lowered<Address> {
        let (name, mut offset) = match *operand {
            Operand::Address { base, offset, .. } => (base, offset as u64),
            Operand::Element { name, index, .. } => {
                (Some(name), self.location(name)?.element_size.wrapping_mul(index as u64))
            }
            _ => return invalid(format!("an operand of `{}` must be an address", self.name())),
        };
        let register = name.and_then(|name| self.register(&Operand::Name { name, suffix: None }));
        let mut base = match (name, register) {
            (_, Some(id)) => {
                self.info().reads.push(id);
                match self.builder.program.register(id) {
                    register if matches!(register.ty.bits(), 32 | 64) => register.slot,
                    register if register.ty.bits() == 16 => {
                        let (narrow, word) = (register.slot, self.scratch(Width::Word));
                        self.before.push(Op::scalar(word, [(narrow, Type::U16)], |[address]| address));
                        word
                    }
                    register => {
                        return invalid(format!("`{}` is .{}, which cannot be an address", register.name, register.ty));
                    }
                }
            }
            (Some(name), None) => {
                let location = self.location(name)?;
                use AddressSpace::*;
                if !matches!((space, location.space), (Generic, _) | (Cluster, Shared) | (Param, Local))
                    && space != location.space
                {
                    return invalid(format!("`{name}` is not in the state space of `{}`", self.name()));
                }
                (space, offset) = (location.space, offset.wrapping_add(location.offset));
                match location.base {
                    Base::Frame if !self.body.declaration.is_kernel => self.frame_base(),
                    Base::Preset(preset) => self.builder.preset(preset, Width::Word),
                    _ => self.constant(0, if matches!(space, Local | Param) { Width::Word } else { Width::Double }),
                }
            }
            (None, None) => self.constant(0, Width::Double),
        };
        if let Operand::Element { name, register, .. } = *operand {
            base = self.indexed(base, name, register)?;
        }
        if space == AddressSpace::Const {
            base = self.resized(base, Width::Double);
            (space, offset) = (AddressSpace::Global, offset.wrapping_add(self.builder.program.layout.constant));
        }
        self.builder.hints = self.builder.hints.wrapping_add(1);
        let is_reused = !self.body.bases.insert(base);
        let address = Address { space, base, offset, hint: self.builder.hints, is_reused };
        self.info().address.get_or_insert(address);
        Ok(address)
    }

    /// As [`Self::address`], for an operand that the instruction may write through.
    pub fn written_address(&mut self, operand: &Operand, space: AddressSpace) -> Lowered<Address> {
        self.info().stores = true;
        self.address(operand, space)
    }
}
