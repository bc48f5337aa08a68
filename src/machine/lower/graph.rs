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

    /// The rank of each block's first instruction, and for a loop's header the rank just after the whole loop.
    fn ranks(&self) -> Vec<(Rank, Rank)> {
        enum Task {
            /// Blocks in reverse postorder, to be split into loops and lone blocks.
            Split(Vec<usize>),
            /// A header and the rest of its loop.
            Loop(usize, Vec<usize>),
            Close(usize),
        }
        let (mut ranks, mut next) = (vec![(0, 0); self.blocks.len()], 0);
        let (mut is_unplaced, mut position) = (vec![false; self.blocks.len()], vec![0; self.blocks.len()]);
        let order = self.reverse_postorder();
        order.iter().enumerate().for_each(|(index, &block)| position[block] = index);
        let mut tasks = vec![Task::Split(order)];
        while let Some(task) = tasks.pop() {
            match task {
                // Kosaraju's second pass: it finds the components in the order in which they lead to each other.
                Task::Split(blocks) => {
                    blocks.iter().for_each(|&block| is_unplaced[block] = true);
                    let mut loops = Vec::new();
                    for header in blocks {
                        let (mut members, mut stack) = (Vec::new(), vec![header]);
                        while let Some(block) = stack.pop() {
                            if std::mem::take(&mut is_unplaced[block]) {
                                members.push(block);
                                stack.extend(&self.blocks[block].predecessors);
                            }
                        }
                        members.sort_unstable_by_key(|&block| position[block]);
                        loops.extend(members.split_first().map(|(&header, rest)| Task::Loop(header, rest.to_vec())));
                    }
                    tasks.extend(loops.into_iter().rev());
                }
                Task::Loop(header, rest) => {
                    ranks[header].0 = next;
                    next += self.blocks[header].code.len() as Rank;
                    tasks.extend([Task::Close(header), Task::Split(rest)]);
                }
                Task::Close(header) => {
                    ranks[header].1 = next;
                    next += 1;
                }
            }
        }
        ranks
    }

    /// Fills in the ranks, and the ends of the straight runs.
    pub fn order(&self, program: &mut Program) {
        let ranks = self.ranks();
        let mut run_end = 0;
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
                if !matches!(control.flow, Flow::Next) {
                    run_end = pc;
                }
                (control.run_end, control.block_end) = (run_end, run_end.min(block.code.end));
            }
        }
    }
}
