//! Which instructions may have written the value that an instruction reads.

use std::cell::Cell;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::graph::Graph;
use super::liveness::Liveness;
use crate::machine::{Pc, Program, RegisterId};

pub struct Definitions<'g> {
    graph: &'g Graph,
    liveness: &'g Liveness<'g>,
    /// For each register, the instructions that write it, in order, and whether each has a guard.
    writers: FxHashMap<RegisterId, SmallVec<[(Pc, bool); 2]>>,
    /// The steps that searches may still take, which keeps a huge function from taking quadratic time.
    fuel: Cell<usize>,
}

impl<'g> Definitions<'g> {
    pub fn new(program: &Program, graph: &'g Graph, liveness: &'g Liveness) -> Self {
        let mut writers = FxHashMap::<_, SmallVec<_>>::default();
        for pc in graph.blocks.iter().flat_map(|block| block.code.clone()) {
            for &register in &program.instruction(pc).writes {
                writers.entry(register).or_default().push((pc, program.overwrites(pc).is_empty()));
            }
        }
        let fuel = Cell::new((1 << 20) + 64 * (graph.blocks.len() + writers.len()));
        Self { graph, liveness, writers, fuel }
    }

    pub fn writers(&self, register: RegisterId) -> &[(Pc, bool)] {
        self.writers.get(&register).map_or(&[], |writers| writers)
    }

    /// Whether just one instruction writes the register, before every read. Most compilers make most registers so.
    pub fn is_written_once(&self, register: RegisterId) -> bool {
        matches!(self.writers(register), [(_, false)]) && !self.liveness.is_live_on_entry(register)
    }

    /// The instruction that is sure to have written what `pc` finds in `register`.
    pub fn sole(&self, pc: Pc, register: RegisterId) -> Option<Pc> {
        match self.search(pc, register, 2)? {
            (found, true) if found.len() == 1 => Some(found[0]),
            _ => None,
        }
    }

    /// Every instruction that may have; `None` once there has been too much searching.
    pub fn reaching(&self, pc: Pc, register: RegisterId) -> Option<SmallVec<[Pc; 2]>> {
        Some(self.search(pc, register, usize::MAX)?.0)
    }

    /// Walks back from `pc` until it has found `enough` writers. Also says whether every path met an unguarded one.
    fn search(&self, pc: Pc, register: RegisterId, enough: usize) -> Option<(SmallVec<[Pc; 2]>, bool)> {
        let writers = self.writers(register);
        if self.is_written_once(register) {
            return Some((SmallVec::from_slice(&[writers[0].0]), true));
        }
        let (mut found, mut is_certain) = (SmallVec::new(), true);
        let (mut seen, mut stack) = (FxHashSet::default(), vec![(self.graph.block_of(pc), pc)]);
        'paths: while let Some((index, end)) = stack.pop().filter(|_| found.len() < enough) {
            let block = &self.graph.blocks[index];
            self.fuel.set(self.fuel.get().checked_sub(1 + block.predecessors.len())?);
            let before = &writers[..writers.partition_point(|&(writer, _)| writer < end)];
            for &(writer, is_guarded) in before.iter().rev().take_while(|(writer, _)| block.code.contains(writer)) {
                self.fuel.set(self.fuel.get().checked_sub(1 + found.len() / 16)?);
                if !found.contains(&writer) {
                    found.push(writer);
                }
                if !is_guarded {
                    continue 'paths;
                }
                is_certain = false;
            }
            is_certain &= index != 0;
            let unseen = block.predecessors.iter().filter(|&&earlier| seen.insert(earlier));
            stack.extend(unseen.map(|&earlier| (earlier, self.graph.blocks[earlier].code.end)));
        }
        Some((found, is_certain))
    }
}
