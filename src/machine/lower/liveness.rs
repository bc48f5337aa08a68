//! Which registers hold a value that the function may still read.

use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::graph::Graph;
use crate::machine::{Function, Pc, Program, RegisterId};

pub struct Liveness<'g> {
    graph: &'g Graph,
    first_register: u32,
    on_entry: FixedBitSet,
    /// At the end of each block.
    on_exit: Vec<FixedBitSet>,
}

impl<'g> Liveness<'g> {
    /// `results` are the registers that a caller reads.
    pub fn new(program: &Program, graph: &'g Graph, registers: Range<u32>, results: &[RegisterId]) -> Self {
        let empty = FixedBitSet::with_capacity(registers.len());
        let mut liveness = Self {
            graph,
            first_register: registers.start,
            on_entry: empty.clone(),
            on_exit: vec![empty; graph.blocks.len()],
        };
        for live in &mut liveness.on_exit {
            live.extend(results.iter().map(|id| (id.0 - registers.start) as usize));
        }
        let order = graph.reverse_postorder();
        let mut is_stale = vec![true; graph.blocks.len()];
        while order.iter().any(|&block| is_stale[block]) {
            for &index in order.iter().rev() {
                if !std::mem::take(&mut is_stale[index]) {
                    continue;
                }
                let mut live = liveness.on_exit[index].clone();
                graph.blocks[index].code.clone().rev().for_each(|pc| liveness.step_back(program, pc, &mut live));
                for &predecessor in &graph.blocks[index].predecessors {
                    is_stale[predecessor] |= !live.is_subset(&liveness.on_exit[predecessor]);
                    liveness.on_exit[predecessor].union_with(&live);
                }
                if index == 0 {
                    liveness.on_entry = live;
                }
            }
        }
        liveness
    }

    fn bit(&self, id: RegisterId) -> usize {
        (id.0 - self.first_register) as usize
    }

    /// From what is live after an instruction to what is live before it.
    fn step_back(&self, program: &Program, pc: Pc, live: &mut FixedBitSet) {
        let instruction = program.instruction(pc);
        if instruction.guard.is_none() {
            instruction.writes.iter().for_each(|&id| live.remove(self.bit(id)));
        }
        instruction.reads.iter().chain(&instruction.guard).for_each(|&id| live.insert(self.bit(id)));
    }

    pub fn is_live_on_entry(&self, id: RegisterId) -> bool {
        self.on_entry[self.bit(id)]
    }

    pub fn is_live_after(&self, program: &Program, pc: Pc, id: RegisterId) -> bool {
        let block = self.graph.block_of(pc);
        for later in (pc + 1..self.graph.blocks[block].code.end).map(|pc| program.instruction(pc)) {
            if later.reads.contains(&id) || later.guard == Some(id) {
                return true;
            }
            if later.guard.is_none() && later.writes.contains(&id) {
                return false;
            }
        }
        self.on_exit[block][self.bit(id)]
    }
}

impl Program {
    /// For each of a function's registers, the stretch of its code outside which the value is of no use.
    pub fn live_ranges(&self, function: &Function) -> Vec<Range<Pc>> {
        let graph = Graph::new(self, function.code.clone());
        let liveness = Liveness::new(self, &graph, function.registers.clone(), &[]);
        let mut ranges = vec![function.code.end..function.code.start; function.registers.len()];
        let mut cover = |bit: usize, pc: Pc| ranges[bit] = ranges[bit].start.min(pc)..ranges[bit].end.max(pc + 1);
        for (block, live) in graph.blocks.iter().zip(&liveness.on_exit) {
            live.ones().for_each(|bit| cover(bit, block.code.end - 1));
            for pc in block.code.clone() {
                let instruction = self.instruction(pc);
                instruction.reads.iter().chain(&instruction.guard).for_each(|&id| cover(liveness.bit(id), pc));
                instruction.writes.iter().for_each(|&id| cover(liveness.bit(id), pc + 1));
            }
        }
        ranges
    }
}
