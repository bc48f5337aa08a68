//! Register allocation, for runs in which nobody looks at the registers.
//!
//! PTX gives nearly every value a register of its own, so a block's rows outgrow the processor's cache. Here registers
//! whose live ranges do not meet share a slot, by linear scan (Poletto and Sarkar, 1999). Before that, copy coalescing
//! gives a copy the slot of its source, which leaves it nothing to do. Each lane has its own column of a slot, so what
//! holds for one thread holds for a warp whose lanes have diverged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::state::State;
use crate::ir::{Function, Instruction, Liveness, Operand, Operation, Pc, RegisterId, Unit};
use crate::machine::Program;
use crate::machine::preset::Preset;
use crate::machine::registers::{Slot, Width};
use crate::ptx::Kind;

#[derive(Clone, Copy)]
pub struct FixedRegisters<'p> {
    /// Registers that keep their values, and the slots that they have in `earlier`.
    pub watched: &'p [RegisterId],
    pub earlier: &'p Program,
}

pub fn one_slot_each(state: &mut State, function: &Function) {
    for id in function.register_ids() {
        let slot = state.slots.allocation.add(Width::of(state.unit.register(id).ty));
        state.slots.of_registers.push(slot);
    }
}

pub fn linear_scan(state: &mut State, function: &Function, liveness: &Liveness, fixed: FixedRegisters) {
    let mut allocator = Allocator::new(state.unit, function, liveness, fixed);
    allocator.coalesce_copies(state);
    allocator.assign_slots(state);
}

#[derive(Clone, Copy, PartialEq)]
enum Placement {
    /// Any slot that is free.
    Any,
    /// A slot that nothing else uses, since it is read or written other than by its own lane's instructions.
    Exclusive,
    Fixed(Slot),
    Preset(Preset),
    /// Wherever the interval with this index is.
    CoalescedWith(usize),
}

/// The live range of a register, and of all that have been coalesced with it.
struct Interval {
    placement: Placement,
    /// From the first instruction that writes it to the last at which it is of use.
    range: Range<Pc>,
    /// Whether just one instruction writes it, before every read.
    is_written_once: bool,
}

/// What a plain copy copies.
enum Copied {
    Register(RegisterId),
    Preset(Preset),
}

struct Allocator<'u> {
    unit: &'u Unit,
    function: &'u Function,
    /// By register, from the function's first.
    intervals: Vec<Interval>,
}

impl<'u> Allocator<'u> {
    fn new(unit: &'u Unit, function: &'u Function, liveness: &Liveness, fixed: FixedRegisters) -> Self {
        let mut exclusive: FxHashSet<RegisterId> =
            function.params.iter().chain(&function.returns).filter_map(Operand::register).collect();
        for (_, instruction) in unit.instructions_in(function.code.clone()) {
            // Other lanes read the first source.
            if let (Operation::Warp(_), [offered, ..]) = (&instruction.operation, &instruction.sources[..]) {
                exclusive.extend(offered.register());
            }
        }
        let interval = |id| {
            let placement = if fixed.watched.contains(&id) {
                Placement::Fixed(fixed.earlier.slot(id))
            } else if exclusive.contains(&id) {
                Placement::Exclusive
            } else {
                Placement::Any
            };
            let live = liveness.live_range(id);
            let is_written_once = placement == Placement::Any
                && unit.def_use.only_writer(id).is_some()
                && live.start > function.code.start;
            // A result never takes the slot of a source, which an op may still have to read.
            Interval { placement, range: live.start.saturating_sub(1)..live.end, is_written_once }
        };
        Self { unit, function, intervals: function.register_ids().map(interval).collect() }
    }

    fn index(&self, id: RegisterId) -> usize {
        (id.0 - self.function.registers.start) as usize
    }

    /// The interval that stands for all that are coalesced with this one. This is a union-find, with path splitting.
    fn find(&mut self, mut index: usize) -> usize {
        while let Placement::CoalescedWith(parent) = self.intervals[index].placement {
            if let grandparent @ Placement::CoalescedWith(_) = self.intervals[parent].placement {
                self.intervals[index].placement = grandparent;
            }
            index = parent;
        }
        index
    }

    fn coalesce(&mut self, result: usize, source: usize) {
        let result = self.find(result);
        let source = self.find(source);
        if result != source {
            let added = self.intervals[result].range.clone();
            let range = &mut self.intervals[source].range;
            *range = added.start.min(range.start)..added.end.max(range.end);
            self.intervals[result].placement = Placement::CoalescedWith(source);
        }
    }

    /// The result and the source of an instruction whose op is nothing if they share a slot.
    fn plain_copy(&self, state: &State, instruction: &Instruction) -> Option<(RegisterId, Copied)> {
        let (&[result], [operand]) = (instruction.overwrites(), &instruction.results[..]) else { return None };
        let width = Width::of(operand.ty);
        let has_width = |id| Width::of(self.unit.register(id).ty) == width;
        let copied = match instruction.copied().filter(|source| !source.is_negated) {
            Some(source) if let Some(id) = source.register() => has_width(id).then_some(Copied::Register(id))?,
            Some(source) => {
                let (preset, ty) = state.symbols.preset_of(self.unit, source)?;
                (Width::of(ty) == width).then_some(Copied::Preset(preset))?
            }
            None if width == Width::Quad => return None,
            None => Copied::Preset(state.symbols.loaded_params(instruction)?.next()?),
        };
        has_width(result).then_some((result, copied))
    }

    fn coalesce_copies(&mut self, state: &State) {
        let mut between_variables = Vec::new();
        for (pc, instruction) in self.unit.instructions_in(self.function.code.clone()) {
            let Some((result, copied)) = self.plain_copy(state, instruction) else { continue };
            let result = self.index(result);
            let is_written_once = self.intervals[result].is_written_once;
            match copied {
                Copied::Preset(preset) if is_written_once => {
                    self.intervals[result].placement = Placement::Preset(preset)
                }
                Copied::Preset(_) => {}
                // The source cannot be written again while the copy is of use, or the copy would be live on entry.
                Copied::Register(source) if is_written_once && self.intervals[self.index(source)].is_written_once => {
                    self.coalesce(result, self.index(source))
                }
                Copied::Register(source) => between_variables.push((pc, result, self.index(source))),
            }
        }
        // Any other copy goes only if its result's range starts just where its source's ends.
        for (pc, result, source) in between_variables {
            let result = self.find(result);
            let source = self.find(source);
            let [later, earlier] = [&self.intervals[result], &self.intervals[source]];
            let takes_over = later.range.start == pc && earlier.range.end == pc + 1 && pc > self.function.code.start;
            if takes_over && [later.placement, earlier.placement] == [Placement::Any; 2] {
                self.coalesce(result, source);
            }
        }
    }

    fn assign_slots(mut self, state: &mut State) {
        let registers = &self.unit.registers[self.function.registers.start as usize..][..self.intervals.len()];
        // Floats get slots apart. Ops compute for inactive lanes too, and to a processor most integers are subnormal
        // floats, which are slow.
        let class_of = |index: usize| {
            let register = &registers[index];
            (Width::of(register.ty), register.used_as.is_some_and(|ty| ty.kind() == Kind::Float))
        };
        let mut by_start: Vec<usize> = (0..registers.len()).collect();
        by_start.sort_by_key(|&index| self.intervals[index].range.start);

        let mut slots: Vec<Option<Slot>> = vec![None; registers.len()];
        let mut free = FxHashMap::<_, Vec<Slot>>::default();
        let mut active = BinaryHeap::new();
        for index in by_start {
            let Interval { placement, range, .. } = &self.intervals[index];
            while let Some(&Reverse((end, expired))) = active.peek()
                && end <= range.start
            {
                active.pop();
                free.entry(class_of(expired)).or_default().extend(slots[expired]);
            }
            let width = Width::of(registers[index].ty);
            slots[index] = match *placement {
                Placement::Any => {
                    active.push(Reverse((range.end, index)));
                    let unused = free.get_mut(&class_of(index)).and_then(Vec::pop);
                    Some(unused.unwrap_or_else(|| state.slots.allocation.add(width)))
                }
                Placement::Exclusive => Some(state.slots.allocation.add(width)),
                Placement::Fixed(slot) => Some(slot),
                Placement::Preset(preset) => Some(state.slots.preset(preset, width)),
                Placement::CoalescedWith(_) => None,
            };
        }
        for index in 0..registers.len() {
            let slot = slots[self.find(index)].expect("an interval that is not coalesced has a slot");
            state.slots.of_registers.push(slot);
        }
    }
}
