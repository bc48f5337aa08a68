//! A function's control-flow graph, and the order in which diverged lanes run.
//!
//! Blocks are ranked so that each comes after all that can reach it, with every loop kept in one piece. Running the lowest
//! rank first then makes lanes wait at each join, wherever the compiler has put the blocks in the text.

use std::ops::Range;

use smallvec::SmallVec;

use crate::machine::flow::{Flow, Rank, Target};
use crate::machine::{Pc, Program};

pub struct Block {
    pub code: Range<Pc>,
    pub successors: SmallVec<[usize; 2]>,
    pub predecessors: SmallVec<[usize; 2]>,
}

pub struct Graph {
    /// In the order of the text; the entry comes first.
    pub blocks: Vec<Block>,
}

fn targets(flow: &Flow) -> &[Target] {
    match flow {
        Flow::Branch(target) => std::slice::from_ref(target),
        Flow::Switch { targets, .. } => targets,
        _ => &[],
    }
}

fn ends_block(flow: &Flow) -> bool {
    matches!(flow, Flow::Branch(_) | Flow::Switch { .. } | Flow::Return | Flow::Exit)
}

impl Graph {
    pub fn new(program: &Program, code: Range<Pc>) -> Self {
        let control = |pc: Pc| &program.controls[pc as usize];
        let mut starts = vec![code.start, code.end];
        for pc in code.filter(|&pc| ends_block(&control(pc).flow)) {
            starts.extend(targets(&control(pc).flow).iter().map(|target| target.pc).chain([pc + 1]));
        }
        starts.sort_unstable();
        starts.dedup();
        let new_block =
            |pair: &[Pc]| Block { code: pair[0]..pair[1], successors: SmallVec::new(), predecessors: SmallVec::new() };
        let mut graph = Self { blocks: starts.windows(2).map(new_block).collect() };
        for index in 0..graph.blocks.len() {
            let last = control(graph.blocks[index].code.end - 1);
            let jumps = targets(&last.flow).iter().map(|target| graph.block_of(target.pc));
            let successors: SmallVec<_> =
                jumps.chain((!ends_block(&last.flow) || last.guard.is_some()).then_some(index + 1)).collect();
            successors.iter().for_each(|&successor: &usize| graph.blocks[successor].predecessors.push(index));
            graph.blocks[index].successors = successors;
        }
        graph
    }

    /// The graph as a compiler sees it that knows, of some guards, whether they hold.
    pub fn without_untaken_branches(&self, program: &Program, holds: impl Fn(Pc) -> Option<bool>) -> Self {
        let decide = |block: &Block| {
            let (last, mut successors) = (block.code.end - 1, block.successors.clone());
            if let (Flow::Branch(_), Some(is_taken)) = (&program.controls[last as usize].flow, holds(last)) {
                successors.remove(is_taken.into());
            }
            successors.dedup();
            Block { code: block.code.clone(), successors, predecessors: SmallVec::new() }
        };
        let mut graph = Self { blocks: self.blocks.iter().map(decide).collect() };
        for index in graph.reverse_postorder() {
            for successor in graph.blocks[index].successors.clone() {
                graph.blocks[successor].predecessors.push(index);
            }
        }
        graph
    }

    pub fn block_of(&self, pc: Pc) -> usize {
        self.blocks.partition_point(|block| block.code.end <= pc)
    }

    /// The blocks that can be reached, each before those that it leads to, except round a loop.
    pub fn reverse_postorder(&self) -> Vec<usize> {
        let (mut order, mut seen, mut stack) = (Vec::new(), vec![false; self.blocks.len()], vec![(0, 0)]);
        seen[0] = true;
        while let Some((block, next)) = stack.pop() {
            let Some(&successor) = self.blocks[block].successors.get(next) else {
                order.push(block);
                continue;
            };
            stack.push((block, next + 1));
            if !std::mem::replace(&mut seen[successor], true) {
                stack.push((successor, 0));
            }
        }
        order.reverse();
        order
    }

    /// For each block, the header of the innermost loop around it, apart from its own. A loop's header is the first of
    /// its blocks in `order`. This is Havlak's method: each loop is shrunk to its header before those around it are found.
    fn loop_headers(&self, order: &[usize]) -> Vec<Option<usize>> {
        let (mut headers, mut position) = (vec![None; self.blocks.len()], vec![None; self.blocks.len()]);
        order.iter().enumerate().for_each(|(index, &block)| position[block] = Some(index));
        let mut outermost: Vec<usize> = (0..self.blocks.len()).collect();
        let mut ways_in: Vec<_> = self.blocks.iter().map(|block| block.predecessors.to_vec()).collect();
        for &header in order.iter().rev() {
            let mut sources = std::mem::take(&mut ways_in[header]);
            while let Some(mut block) = sources.pop() {
                while outermost[block] != block {
                    outermost[block] = outermost[outermost[block]];
                    block = outermost[block];
                }
                if position[block] > position[header] {
                    (headers[block], outermost[block]) = (Some(header), header);
                    sources.append(&mut ways_in[block]);
                } else if block != header && position[block].is_some() {
                    ways_in[header].push(block);
                }
            }
        }
        headers
    }

    /// The rank of each block's first instruction, and for a loop's header the rank just after the whole loop.
    fn ranks(&self) -> Vec<(Rank, Rank)> {
        let order = self.reverse_postorder();
        let headers = self.loop_headers(&order);
        // A block takes a rank for each instruction, those of its loop, and one more.
        let mut sizes: Vec<Rank> = self.blocks.iter().map(|block| block.code.len() as Rank + 1).collect();
        for &block in order.iter().rev() {
            headers[block].into_iter().for_each(|header| sizes[header] += sizes[block]);
        }
        let (mut ranks, mut outside) = (vec![(0, 0); self.blocks.len()], 0);
        for block in order {
            let next = headers[block].map_or(&mut outside, |header| &mut ranks[header].1);
            let first = std::mem::replace(next, *next + sizes[block]);
            ranks[block] = (first, first + self.blocks[block].code.len() as Rank);
        }
        ranks
    }

    /// Fills in the ranks, and the ends of the straight runs.
    pub fn order(&self, program: &mut Program) {
        let ranks = self.ranks();
        let (mut run_end, mut plain_end) = (0, 0);
        for (index, block) in self.blocks.iter().enumerate().rev() {
            let rank_of = |pc: Pc| {
                let (first, after_loop) = ranks[self.block_of(pc)];
                if first <= ranks[index].0 { after_loop } else { first }
            };
            for pc in block.code.clone().rev() {
                let control = &mut program.controls[pc as usize];
                let is_last = pc + 1 == block.code.end;
                let rank = ranks[index].0 + (pc - block.code.start);
                control.next_rank = if is_last && index + 1 < self.blocks.len() { rank_of(pc + 1) } else { rank + 1 };
                match &mut control.flow {
                    Flow::Branch(target) => target.rank = rank_of(target.pc),
                    Flow::Switch { targets, .. } => {
                        targets.iter_mut().for_each(|target| target.rank = rank_of(target.pc))
                    }
                    _ => {}
                }
                match control.flow {
                    Flow::Next => {}
                    Flow::Collective(_) if control.guard.is_none() => plain_end = pc,
                    _ => (run_end, plain_end) = (pc, pc),
                }
                (control.run_end, control.block_end) = (run_end, plain_end.min(block.code.end));
                let (own, later) = program.controls[pc as usize..].split_first_mut().expect("it was just used");
                own.is_bypass = matches!(own.flow, Flow::Branch(target) if target.pc > pc + 1
                    && later[0].block_end == target.pc
                    && own.next_rank < target.rank
                    && later[(target.pc - pc - 2) as usize].next_rank == target.rank);
            }
        }
    }
}
