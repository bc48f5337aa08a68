//! Packing registers into few rows, for runs in which nobody looks at them.
//!
//! PTX gives nearly every value a register of its own, so a block's rows outgrow the processor's cache. Here registers
//! whose lifetimes do not meet share a row, and a copy shares the row of its source, which leaves it nothing to do. Each
//! lane has its own column, so what holds for one thread holds for a warp whose lanes have diverged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Builder;
use crate::machine::flow::Flow;
use crate::machine::preset::Preset;
use crate::machine::{Function, Holder, Pc, Program, RegisterId, Slot, Width};
use crate::ptx::Kind;

/// The slot of each register of `plain`, for the program that `builder` is about to make of the same kernel. The
/// `watched` registers keep their slots, and their values.
pub fn slots(builder: &mut Builder, plain: &Program, watched: &[RegisterId]) -> Vec<Slot> {
    if !watched.is_empty() {
        builder.program.allocation = plain.allocation;
    }
    let (presets, mut slots) = (plain.presets.iter().copied().collect(), Vec::new());
    for function in &plain.functions {
        let mut packing = Packing::new(plain, function, watched);
        packing.join_copies(&presets);
        slots.extend(packing.assign(builder));
    }
    slots
}

#[derive(Clone, Copy, PartialEq)]
enum Home {
    /// Any row that is free.
    Pool,
    /// A row that nothing else uses, since it is read or written other than by its own lane's instructions.
    Own,
    Fixed(Slot),
    Preset(Preset),
    /// Wherever this register is.
    With(usize),
}

/// A register, and all that have joined it.
#[derive(Clone)]
struct Member {
    home: Home,
    /// From the first instruction that writes it to the last at which it is of use.
    life: Range<Pc>,
    /// Whether just one instruction writes it, before every read.
    is_constant: bool,
}

struct Packing<'p> {
    program: &'p Program,
    function: &'p Function,
    /// By register, from the function's first.
    members: Vec<Member>,
}

impl<'p> Packing<'p> {
    fn new(program: &'p Program, function: &'p Function, watched: &[RegisterId]) -> Self {
        let mut writes = vec![0; function.registers.len()];
        let holders = function.params.iter().chain(&function.returns);
        let mut own: FxHashSet<Slot> =
            holders.filter_map(|holder| if let Holder::Register(slot) = holder { Some(*slot) } else { None }).collect();
        own.extend(function.exchanged.iter().map(|&id| program.register(id).slot));
        for pc in function.code.clone() {
            program
                .instruction(pc)
                .writes
                .iter()
                .for_each(|id| writes[(id.0 - function.registers.start) as usize] += 1);
            if let Flow::Collective(collective) = &program.controls[pc as usize].flow {
                own.extend(collective.shared_operand);
            }
        }
        let registers = function.registers.clone().map(RegisterId).zip(program.live_ranges(function)).zip(writes);
        let members = registers.map(|((id, live), writes)| {
            let slot = program.register(id).slot;
            let home = match () {
                _ if watched.contains(&id) => Home::Fixed(slot),
                _ if own.contains(&slot) => Home::Own,
                _ => Home::Pool,
            };
            // A result never takes the row of an operand, which an op may still have to read.
            let life = live.start.saturating_sub(1)..live.end;
            Member { home, life, is_constant: writes == 1 && live.start > function.code.start && home == Home::Pool }
        });
        Self { program, function, members: members.collect() }
    }

    fn index(&self, id: RegisterId) -> usize {
        (id.0 - self.function.registers.start) as usize
    }

    fn leader(&mut self, mut index: usize) -> usize {
        while let Home::With(other) = self.members[index].home {
            if let further @ Home::With(_) = self.members[other].home {
                self.members[index].home = further;
            }
            index = other;
        }
        index
    }

    fn join(&mut self, follower: usize, leader: usize) {
        let (follower, leader) = (self.leader(follower), self.leader(leader));
        if follower != leader {
            let (life, other) = (self.members[follower].life.clone(), &mut self.members[leader].life);
            *other = life.start.min(other.start)..life.end.max(other.end);
            self.members[follower].home = Home::With(leader);
        }
    }

    fn join_copies(&mut self, presets: &FxHashMap<Slot, Preset>) {
        let (program, mut changing) = (self.program, Vec::new());
        for pc in self.function.code.clone() {
            let instruction = program.instruction(pc);
            let (Some([to, from]), &[result]) = (instruction.copies, program.overwrites(pc)) else {
                continue;
            };
            if program.register(result).slot != to {
                continue;
            }
            let source = instruction.reads.first().filter(|&&id| program.register(id).slot == from);
            let (result, source) = (self.index(result), source.map(|&id| self.index(id)));
            match (self.members[result].is_constant, source, presets.get(&from)) {
                (true, _, Some(&preset)) => self.members[result].home = Home::Preset(preset),
                // The source cannot be written again while the copy is of use, or the copy would be live on entry.
                (true, Some(source), _) if self.members[source].is_constant => self.join(result, source),
                (_, Some(source), _) => changing.push((pc, result, source)),
                _ => {}
            }
        }
        for (pc, result, source) in changing {
            let (result, source) = (self.leader(result), self.leader(source));
            let (later, earlier) = (&self.members[result], &self.members[source]);
            let takes_over = later.life.start == pc && earlier.life.end == pc + 1 && pc > self.function.code.start;
            if takes_over && [later.home, earlier.home] == [Home::Pool; 2] {
                self.join(result, source);
            }
        }
    }

    fn assign(mut self, builder: &mut Builder) -> Vec<Slot> {
        let registers = &self.program.registers[self.function.registers.start as usize..][..self.members.len()];
        let mut slots: Vec<Slot> = registers.iter().map(|register| register.slot).collect();
        // Ops compute for inactive lanes too, and to a processor most integers are subnormal floats, which are slow.
        let pool = |index: usize| -> (Width, bool) {
            (registers[index].slot.width, registers[index].used_as.is_some_and(|ty| ty.kind() == Kind::Float))
        };
        let mut order: Vec<usize> = (0..slots.len()).collect();
        order.sort_by_key(|&index| self.members[index].life.start);
        let (mut free, mut in_use) = (FxHashMap::<_, Vec<Slot>>::default(), BinaryHeap::new());
        for index in order {
            let (Member { home, life, .. }, width) = (&self.members[index], slots[index].width);
            while let Some(&Reverse((end, done))) = in_use.peek()
                && end <= life.start
            {
                in_use.pop();
                free.entry(pool(done)).or_default().push(slots[done]);
            }
            slots[index] = match *home {
                Home::Pool => {
                    in_use.push(Reverse((life.end, index)));
                    let unused = free.get_mut(&pool(index)).and_then(Vec::pop);
                    unused.unwrap_or_else(|| builder.program.allocation.add(width))
                }
                Home::Own => builder.program.allocation.add(width),
                Home::Fixed(slot) => slot,
                Home::Preset(preset) => builder.preset(preset, width),
                Home::With(_) => continue,
            };
        }
        (0..slots.len()).map(|index| slots[self.leader(index)]).collect()
    }
}
