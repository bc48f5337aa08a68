//! Races between a grid and its descendants, and between the descendants of two of its children.
//!
//! The grid is run to learn when it launches what. Its descendants are run next, and leave their footprint. All that is
//! undone, and the grid is run once more, with each of its accesses held against the footprint.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::FxHashSet;

use super::footprint::{Class, Footprint, Site, WordAccess, each_word};
use super::happens_before::{FamilyOrder, releases};
use crate::checks::code::Category;
use crate::checks::observer::describe_address;
use crate::checks::report::{Finding, FindingSide, Findings, Kind};
use crate::ir::Pc;
use crate::machine::memory::Access;
use crate::machine::{
    Descendants, INTERRUPT_INTERVAL, Launch, Loader, Machine, Memory, Observer, PcSet, Status, Step, WarpId,
};
use crate::replay::run_and_undo;
use crate::trace::{TraceError, brief_name};

/// The most warp-instructions of one grid. An endless one is for the checkers to report, which come after this.
const MOST_INSTRUCTIONS: u64 = 1 << 27;

const FIX_FOR_LATER_ACCESS: &str =
    "a kernel cannot wait for its children: move this into a kernel that it launches in `cudaStreamTailLaunch`";
const FIX_FOR_EARLIER_ACCESS: &str = "a child is sure to see only what its launching thread has seen: put `__syncthreads()` \
                                      before the launch, or launch it in `cudaStreamTailLaunch`";
const FIX_FOR_CHILDREN: &str =
    "launch both in one stream, or have the second's stream wait for an event after the first";

/// Reports the races of a launch's family. Memory is left as it was.
pub fn find(
    parent: &Arc<Launch>,
    memory: &mut Memory,
    loader: &mut Loader,
    findings: &mut Findings,
    interrupt: &AtomicBool,
) -> Result<(), TraceError> {
    let mut search = Search {
        parent,
        order: FamilyOrder::new(&parent.program),
        footprint: Footprint::default(),
        reported: FxHashSet::default(),
        findings,
    };
    let has_finished = run_and_undo(memory, |memory| search.run_family(memory, loader, interrupt))??;
    if !has_finished || search.footprint.is_incomplete {
        search.findings.add_gap(parent.number, "not all of its child launches were checked for races with it");
    }
    run_and_undo(memory, |memory| run(parent, memory, &mut Watcher::new(&mut search, parent, None), interrupt))
        .map(drop)
}

/// Returns whether the grid finished.
fn run(grid: &Arc<Launch>, memory: &mut Memory, observer: &mut impl Observer, interrupt: &AtomicBool) -> bool {
    let mut machine = Machine::new(grid.clone());
    while !interrupt.load(Relaxed) && machine.clock() < MOST_INSTRUCTIONS {
        match machine.run(memory, observer, machine.clock() + INTERRUPT_INTERVAL) {
            Status::Stopped => {}
            status => return status == Status::Finished,
        }
    }
    false
}

struct Search<'s> {
    parent: &'s Arc<Launch>,
    order: FamilyOrder,
    footprint: Footprint,
    /// The pairs of instructions that have been reported, by where they are in the module.
    reported: FxHashSet<[usize; 2]>,
    findings: &'s mut Findings,
}

impl Search<'_> {
    /// Returns whether all grids finished.
    fn run_family(
        &mut self,
        memory: &mut Memory,
        loader: &mut Loader,
        interrupt: &AtomicBool,
    ) -> Result<bool, TraceError> {
        let parent = self.parent;
        let variables = memory.add_module(parent.module, parent.program.module.clone())?;
        if !run(parent, memory, &mut self.order, interrupt) {
            return Ok(false);
        }
        let children = std::mem::take(&mut memory.heap().runtime).children;
        self.order.follow_streams(&children);
        // A tail launch comes after all the rest.
        for (number, child) in children.into_iter().enumerate().filter(|(_, child)| !child.is_tail) {
            let mut descendants = Descendants::of_child(child);
            while let Some((descendant, _)) = descendants.next(memory) {
                let grid = descendant.load(parent, &variables, loader)?;
                if !run(&grid, memory, &mut Watcher::new(self, &grid, Some(number)), interrupt) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Reports an access of the parent, or else of a descendant of `child`, if it races with one in the footprint.
    fn judge(&mut self, step: &Step, access: WordAccess, child: Option<usize>) {
        let Self { parent, order, footprint, reported, findings } = self;
        let is_ordered = |site: &Site| match child {
            Some(child) => order.are_ordered(site.child, child),
            None => order.is_before(step, access.lane, site.child),
        };
        let Some(other @ (site, ..)) = footprint.conflicts(access).find(|(site, ..)| !is_ordered(site)) else { return };
        let grids = [step.warp.launch, &site.grid];
        if !reported
            .insert([(grids[0], step.pc), (grids[1], site.pc)].map(|(it, pc)| it.program.instruction(pc).span.start))
        {
            return;
        }
        if grids.iter().all(|grid| grid.program.instructions.iter().any(releases)) {
            let why = "two grids of its family may run at once and synchronise through memory, which is not followed";
            return findings.add_gap(parent.number, why);
        }
        let finding = describe(parent, order, step, access, child, other);
        match findings
            .report
            .findings
            .iter_mut()
            .find(|known| known.kind == Kind::Race && known.fix == finding.fix && is_same_place(known, &finding))
        {
            Some(known) => known.count += 1,
            None => findings.add_whole(finding, false),
        }
    }
}

fn is_same_place(a: &Finding, b: &Finding) -> bool {
    let place = |side: &FindingSide| (side.user_place().cloned().ok_or(side.ptx_line), side.module.clone());
    a.sides.iter().map(place).eq(b.sides.iter().map(place))
}

fn describe(
    parent: &Launch,
    order: &FamilyOrder,
    step: &Step,
    access: WordAccess,
    child: Option<usize>,
    (site, lane, class): (&Site, usize, Class),
) -> Finding {
    let name = |grid: &Launch| brief_name(&grid.program.kernel().name);
    let of_descendant = |grid, warp, lane, pc, class: Class| {
        FindingSide::new(grid, warp, lane, &[pc], format!("{} it in the child launch of {}", class.verb(), name(grid)))
    };
    let launcher = |child: usize| {
        let (position, lane, pc) = order.launcher(child);
        FindingSide::at(parent, position, lane, &[pc], "launches the child".into())
    };
    let other = of_descendant(&site.grid, site.warp, lane, site.pc, class);
    let place = describe_address(&step.warp, access.address);
    let (summary, sides, fix) = match child {
        Some(child) => {
            let own = of_descendant(step.warp.launch, step.warp.id, access.lane, step.pc, access.class);
            (
                format!("child launches in different streams race on {place}"),
                vec![launcher(child), own, other],
                FIX_FOR_CHILDREN,
            )
        }
        None => {
            let verb = access.class.verb();
            let own = FindingSide::at(parent, step.position(), access.lane, &[step.pc], format!("{verb} it"));
            let summary =
                format!("{} {verb} {place} while a child launch that {} it may be running", name(parent), class.verb());
            let is_later = order.has_launched(step, access.lane, site.child);
            (
                summary,
                vec![own, other, launcher(site.child)],
                if is_later { FIX_FOR_LATER_ACCESS } else { FIX_FOR_EARLIER_ACCESS },
            )
        }
    };
    Finding {
        fix: Some(fix.into()),
        address: Some(access.address),
        ..Finding::new(Kind::Race, summary, parent.number, sides, Vec::new())
    }
}

/// Watches the accesses of one grid: the parent, or a descendant of one of its children.
struct Watcher<'w, 's> {
    search: &'w mut Search<'s>,
    grid: &'w Arc<Launch>,
    child: Option<usize>,
    of_interest: PcSet,
}

impl<'w, 's> Watcher<'w, 's> {
    fn new(search: &'w mut Search<'s>, grid: &'w Arc<Launch>, child: Option<usize>) -> Self {
        let of_interest = PcSet::new(&grid.program, |pc| Category::of(grid.program.instruction(pc)).accesses_memory());
        Self { search, grid, child, of_interest }
    }
}

impl Observer for Watcher<'_, '_> {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.of_interest.next(pc)
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        each_word(step, accesses, |access| {
            self.search.judge(step, access, self.child);
            self.child.into_iter().for_each(|child| self.search.footprint.add(child, self.grid, step, access));
        });
        ControlFlow::Continue(())
    }
}
