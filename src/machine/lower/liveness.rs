//! Which registers hold a value that the function may still read.
//!
//! Each register is followed back from its reads to its writes, so the work is that of the lifetimes alone.

use std::cell::RefCell;
use std::ops::Range;

use smallvec::SmallVec;

use super::graph::{Block, Graph};
use crate::machine::{Function, Pc, Program, RegisterId, Role};

/// An instruction that reads a register, or else surely overwrites it.
#[derive(Clone, Copy)]
struct Mention {
    pc: Pc,
    block: u32,
    reads: bool,
}

/// What the search with this number found out about a block.
#[derive(Clone, Copy, Default)]
struct Visit {
    mentioned: u32,
    live_on_exit: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Edge {
    Entry(usize),
    Exit(usize),
}

pub struct Liveness<'g> {
    graph: &'g Graph,
    first_register: u32,
    /// For each register, in order.
    mentions: Vec<SmallVec<[Mention; 2]>>,
    on_entry: Vec<bool>,
    is_reachable: Vec<bool>,
    /// The number of the last search, and each block's marks.
    visits: RefCell<(u32, Vec<Visit>)>,
}

impl<'g> Liveness<'g> {
    /// `results` are the registers that a caller reads.
    pub fn new(program: &Program, graph: &'g Graph, registers: Range<u32>, results: &[RegisterId]) -> Self {
        let mut is_reachable = vec![false; graph.blocks.len()];
        graph.reverse_postorder().into_iter().for_each(|block| is_reachable[block] = true);
        let mut mentions = vec![SmallVec::new(); registers.len()];
        for (block, Block { code, .. }) in (0..).zip(&graph.blocks).filter(|&(block, _)| is_reachable[block as usize]) {
            for pc in code.clone() {
                let returned = if matches!(program.role(pc), Role::Return) { results } else { &[] };
                let reads = program.uses(pc).chain(returned).map(|id| (id, true));
                let writes = program.overwrites(pc).iter().map(|id| (id, false));
                for (id, reads) in reads.chain(writes) {
                    mentions[(id.0 - registers.start) as usize].push(Mention { pc, block, reads });
                }
            }
        }
        let visits = RefCell::new((0, vec![Visit::default(); graph.blocks.len()]));
        let mut liveness =
            Self { graph, first_register: registers.start, mentions, on_entry: Vec::new(), is_reachable, visits };
        liveness.on_entry = registers.map(|id| liveness.search(RegisterId(id), |_| {})).collect();
        liveness
    }

    fn mentions(&self, id: RegisterId) -> &[Mention] {
        &self.mentions[(id.0 - self.first_register) as usize]
    }

    /// Calls `visit` with each end of a block at which the register is live. Returns whether it is on entry to the function.
    fn search(&self, id: RegisterId, mut visit: impl FnMut(Edge)) -> bool {
        let (number, visits) = &mut *self.visits.borrow_mut();
        *number += 1;
        let (mut live_on_entry, mut reaches_start) = (SmallVec::<[usize; 8]>::new(), false);
        for in_block in self.mentions(id).chunk_by(|a, b| a.block == b.block) {
            let block = in_block[0].block as usize;
            visits[block].mentioned = *number;
            live_on_entry.extend(in_block[0].reads.then_some(block));
        }
        while let Some(block) = live_on_entry.pop() {
            reaches_start |= block == 0;
            visit(Edge::Entry(block));
            for &earlier in self.graph.blocks[block].predecessors.iter().filter(|&&block| self.is_reachable[block]) {
                if std::mem::replace(&mut visits[earlier].live_on_exit, *number) != *number {
                    visit(Edge::Exit(earlier));
                    if visits[earlier].mentioned != *number {
                        live_on_entry.push(earlier);
                    }
                }
            }
        }
        reaches_start
    }

    pub fn is_live_on_entry(&self, id: RegisterId) -> bool {
        self.on_entry[(id.0 - self.first_register) as usize]
    }

    pub fn is_live_after(&self, pc: Pc, id: RegisterId) -> bool {
        let (block, mentions) = (self.graph.block_of(pc), self.mentions(id));
        let mut is_live = false;
        match mentions.get(mentions.partition_point(|mention| mention.pc <= pc)) {
            Some(next) if next.block as usize == block => is_live = next.reads,
            _ => drop(self.search(id, |live| is_live |= live == Edge::Exit(block))),
        }
        is_live
    }
}

impl Program {
    /// The registers that an instruction needs. A fused sum needs the factors of its product.
    fn uses(&self, pc: Pc) -> impl Iterator<Item = &RegisterId> {
        let instruction = self.instruction(pc);
        let factors = instruction.fused_with.into_iter().flat_map(|product| &self.instruction(product).reads);
        instruction.reads.iter().chain(&instruction.guard).chain(factors)
    }

    /// For each of a function's registers, the stretch of its code outside which the value is of no use.
    pub fn live_ranges(&self, function: &Function) -> Vec<Range<Pc>> {
        let graph = Graph::new(self, function.code.clone());
        let liveness = Liveness::new(self, &graph, function.registers.clone(), &[]);
        let mut ranges = vec![function.code.end..function.code.start; function.registers.len()];
        let mut cover = |id: RegisterId, pc: Pc| {
            let range = &mut ranges[(id.0 - function.registers.start) as usize];
            *range = range.start.min(pc)..range.end.max(pc + 1);
        };
        for id in function.registers.clone().map(RegisterId) {
            liveness.search(id, |edge| match edge {
                Edge::Entry(block) => cover(id, graph.blocks[block].code.start),
                Edge::Exit(block) => cover(id, graph.blocks[block].code.end - 1),
            });
        }
        for pc in function.code.clone() {
            let instruction = self.instruction(pc);
            self.uses(pc).for_each(|&id| cover(id, pc));
            instruction.writes.iter().for_each(|&id| cover(id, pc + 1));
        }
        ranges
    }
}
