//! Sorting a launch's accesses by what they can race with in other launches.

use std::ops::ControlFlow;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::history::{Strength, Use};
use crate::checks::code::Code;
use crate::ir::{AccessKind, AddressSpace, Asynchrony, Collective, Hint, Instruction, Operation, Pc, ThreadScope};
use crate::machine::memory::Access;
use crate::machine::{Launch, Observer, PcSet, Step, WarpId};

/// A kind of access. One access may be of several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Any(Use),
    /// A weak one of a programmatic launch, made before `griddepcontrol.wait`.
    Early {
        is_write: bool,
    },
    /// `ld.global.nc` in a programmatic launch, which ptxas may move before that wait.
    ReadOnlyCache,
    /// A read after `griddepcontrol.launch_dependents`.
    LateRead,
}

impl Class {
    pub fn is_write(self) -> bool {
        matches!(self, Self::Any(Use { is_write: true, .. }) | Self::Early { is_write: true })
    }
}

#[derive(Clone, Copy, Default)]
struct WarpState {
    has_waited: bool,
    has_triggered: bool,
    /// Whether it has passed a barrier, and so may know of another warp's wait.
    has_met_others: bool,
}

/// Sorts a launch's accesses into classes, and hands each to `sink`.
pub struct Classifier<'c, F> {
    code: &'c Code<'c>,
    of_interest: PcSet,
    is_programmatic: bool,
    /// Whether `griddepcontrol` can change an access's class. Only then is the state of the warps kept.
    has_phases: bool,
    warps: FxHashMap<WarpId, WarpState>,
    clusters_that_waited: FxHashSet<u64>,
    triggers_first: bool,
    sink: F,
}

fn may_use_global_memory(instruction: &Instruction) -> bool {
    let is_global = |space| matches!(space, AddressSpace::Generic | AddressSpace::Global | AddressSpace::Const);
    let names_none =
        instruction.addresses.is_empty() && !matches!(instruction.operation, Operation::Matrix(_) | Operation::Call(_));
    (instruction.effects.reads_memory || instruction.effects.writes_memory)
        && (names_none || instruction.addresses.iter().any(|address| is_global(address.space)))
}

fn meets_others(instruction: &Instruction) -> bool {
    matches!(instruction.effects.collective, Some(Collective::Block | Collective::Cluster))
        || matches!(instruction.effects.asynchrony, Some(Asynchrony::Mbarrier(_)))
}

fn is_grid_dependency(instruction: &Instruction) -> bool {
    matches!(instruction.operation, Operation::Hint(Hint::LaunchDependents | Hint::WaitForPrerequisites))
}

impl<'c, F> Classifier<'c, F> {
    pub fn new(launch: &Launch, code: &'c Code<'c>, is_programmatic: bool, sink: F) -> Self {
        let has_phases = is_programmatic || code.any(is_grid_dependency);
        let of_interest = PcSet::new(&launch.program, |pc| {
            let it = code.at(pc);
            may_use_global_memory(it) || has_phases && (is_grid_dependency(it) || meets_others(it))
        });
        let (warps, clusters_that_waited) = Default::default();
        Self {
            code,
            of_interest,
            is_programmatic,
            has_phases,
            warps,
            clusters_that_waited,
            triggers_first: false,
            sink,
        }
    }

    /// After a run: whether the launch has waited for the one before it by the time that the next may start.
    pub fn waits_first(&self) -> bool {
        !self.triggers_first && !self.clusters_that_waited.is_empty()
    }

    /// Notes what the step means for its warp, and returns the warp's state.
    fn advance(&mut self, step: &Step, instruction: &Instruction) -> WarpState {
        let cluster = step.warp.launch.cluster_of(step.warp.id.block).0;
        let warp = self.warps.entry(step.warp.id).or_default();
        warp.has_met_others |= meets_others(instruction);
        warp.has_waited |= warp.has_met_others && self.clusters_that_waited.contains(&cluster);
        match instruction.operation {
            Operation::Hint(Hint::WaitForPrerequisites) => {
                warp.has_waited = true;
                self.clusters_that_waited.insert(cluster);
            }
            Operation::Hint(Hint::LaunchDependents) => {
                warp.has_triggered = true;
                self.triggers_first |= !self.clusters_that_waited.contains(&cluster);
            }
            _ => {}
        }
        *warp
    }

    fn classes(&self, instruction: &Instruction, kind: AccessKind, warp: WarpState) -> SmallVec<[Class; 4]> {
        let strength = match instruction.effects.order.map(|order| order.scope) {
            Some(ThreadScope::System) => Strength::System,
            Some(ThreadScope::Device) => Strength::Device,
            _ if kind == AccessKind::Atomic && instruction.effects.asynchrony.is_some() => Strength::Device,
            _ => Strength::Weak,
        };
        let is_write = kind != AccessKind::Read;
        let is_weak = strength == Strength::Weak;
        let is_non_coherent = matches!(instruction.operation, Operation::Load(load) if load.is_non_coherent);
        let also_reads = kind == AccessKind::Atomic && self.code.is_result_used(instruction);
        [
            Some(Class::Any(Use { is_write, strength })),
            also_reads.then_some(Class::Any(Use::read(strength))),
            (self.is_programmatic && is_weak && !warp.has_waited).then_some(Class::Early { is_write }),
            (self.is_programmatic && is_non_coherent && warp.has_waited).then_some(Class::ReadOnlyCache),
            (warp.has_triggered && is_weak && !is_write).then_some(Class::LateRead),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

impl<F: FnMut(&Step, &Access, Class) -> ControlFlow<()>> Observer for Classifier<'_, F> {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.of_interest.next(pc)
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        let instruction = self.code.at(step.pc);
        let warp =
            if self.has_phases && step.active != 0 { self.advance(step, instruction) } else { WarpState::default() };
        let mut flow = ControlFlow::Continue(());
        for access in accesses {
            for class in self.classes(instruction, access.kind, warp) {
                if (self.sink)(step, access, class).is_break() {
                    flow = ControlFlow::Break(());
                }
            }
        }
        flow
    }
}
