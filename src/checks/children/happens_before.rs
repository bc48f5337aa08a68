//! What happens before a child launch: the accesses of its parent that it is sure to see, and earlier children.

use std::ops::ControlFlow;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::checks::code::Category;
use crate::ir::{Instruction, Pc, ThreadScope};
use crate::machine::memory::Access;
use crate::machine::{Child, Event, Observer, PcSet, Position, Program, Step, WarpId};

/// Learns, from a run of the parent, when it launches and when its threads synchronise. All times are the machine's clock.
pub struct FamilyOrder {
    of_interest: PcSet,
    /// The time, the position and the instruction of each child's launch.
    launches: Vec<(u64, Position, Pc)>,
    /// When a barrier of each block opened, and when one of its threads released its writes to the whole device.
    barriers: FxHashMap<u64, Vec<u64>>,
    releases: FxHashMap<u64, Vec<u64>>,
    warp_barriers: FxHashMap<WarpId, Vec<u64>>,
    /// For each child, the thread that launched it, and all the children that end before it starts.
    threads: Vec<(WarpId, usize)>,
    predecessors: Vec<FixedBitSet>,
}

/// Whether it is a fence or the like, by which a thread may hand its writes to another block.
pub fn releases(instruction: &Instruction) -> bool {
    let is_release =
        instruction.effects.order.is_some_and(|order| order.releases() && order.scope > ThreadScope::Block);
    is_release || Category::of(instruction) == Category::ClusterArrive
}

fn any_between(times: Option<&Vec<u64>>, earliest: u64, latest: u64) -> bool {
    times
        .and_then(|times| times.get(times.partition_point(|&time| time < earliest)))
        .is_some_and(|&time| time <= latest)
}

impl FamilyOrder {
    pub fn new(program: &Program) -> Self {
        let is_of_interest = |it: &Instruction| {
            it.operation.launches_child() || releases(it) || Category::of(it) == Category::WarpBarrier
        };
        Self {
            of_interest: PcSet::new(program, |pc| is_of_interest(program.instruction(pc))),
            launches: Vec::new(),
            barriers: FxHashMap::default(),
            releases: FxHashMap::default(),
            warp_barriers: FxHashMap::default(),
            threads: Vec::new(),
            predecessors: Vec::new(),
        }
    }

    /// Call this with the parent's children, once it has run.
    pub fn follow_streams(&mut self, children: &[Child]) {
        for child in children {
            let mut earlier = FixedBitSet::new();
            for &other in &child.after {
                earlier.union_with(&self.predecessors[other]);
                earlier.grow_and_insert(other);
            }
            self.threads.push(child.thread);
            self.predecessors.push(earlier);
        }
    }

    /// Where a child was launched, by which lane, and with which instruction.
    pub fn launcher(&self, child: usize) -> (Position, usize, Pc) {
        let (_, position, pc) = self.launches[child];
        (position, self.threads[child].1, pc)
    }

    /// Whether this very lane has launched the child by this step.
    pub fn has_launched(&self, step: &Step, lane: usize, child: usize) -> bool {
        self.threads[child] == (step.warp.id, lane) && self.launches[child].0 < step.clock
    }

    pub fn are_ordered(&self, earlier: usize, later: usize) -> bool {
        earlier == later || self.predecessors[later].contains(earlier)
    }

    /// Whether what a lane of the parent does in this step happens before a child starts.
    ///
    /// Between blocks it is enough that the lane's block has a fence before the launch. Who acquires it is not followed.
    pub fn is_before(&self, step: &Step, lane: usize, child: usize) -> bool {
        let warp = step.warp.id;
        let is_before_launch = |child: usize| {
            let ((time, ..), launcher) = (self.launches[child], self.threads[child]);
            let is_parted_by = |times| any_between(times, step.clock, time);
            step.clock < time
                && (launcher == (warp, lane)
                    || launcher.0.block == warp.block && is_parted_by(self.barriers.get(&warp.block))
                    || launcher.0 == warp && is_parted_by(self.warp_barriers.get(&warp))
                    || is_parted_by(self.releases.get(&warp.block)))
        };
        is_before_launch(child) || self.predecessors[child].ones().any(is_before_launch)
    }
}

impl Observer for FamilyOrder {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.of_interest.next(pc)
    }

    fn wants_accesses(&self, _: Pc) -> bool {
        false
    }

    fn after(&mut self, step: &Step, _: &[Access]) -> ControlFlow<()> {
        let (instruction, warp) = (step.warp.launch.program.instruction(step.pc), step.warp.id);
        if instruction.operation.launches_child() {
            self.launches
                .resize(step.warp.memory.heap().runtime.children.len(), (step.clock, step.position(), step.pc));
        } else if step.active != 0 && releases(instruction) {
            self.releases.entry(warp.block).or_default().push(step.clock);
        } else if step.active != 0 {
            self.warp_barriers.entry(warp).or_default().push(step.clock);
        }
        ControlFlow::Continue(())
    }

    fn event(&mut self, step: &Step, event: Event) {
        if let Event::Open { .. } = event {
            self.barriers.entry(step.warp.id.block).or_default().push(step.clock);
        }
    }
}
