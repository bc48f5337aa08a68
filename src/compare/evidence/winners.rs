//! Places that threads compete for with `atom.exch`, where the last one wins, or `atom.cas`, where the first one does.

use std::ops::ControlFlow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Model;
use super::orders::Orders;
use crate::compare::Reason;
use crate::compare::elements::{Element, ElementSet, Outputs, Ruling, RunResult};
use crate::compare::operands::{self, Sources};
use crate::compare::rerun::{Rerun, Steering, writes};
use crate::ir::{AtomicOp, Instruction, Operation, Pc};
use crate::machine::memory::Access;
use crate::machine::{Observer, PcSet, Step, WarpId};
use crate::replay::Error;
use crate::trace::little_endian;

/// An output's index, and an offset and a size in it.
type Place = (usize, usize, usize);

#[derive(Default)]
struct Contest {
    /// What a `cas` must find there to be the first.
    initial: Option<u64>,
    /// A second `cas` that succeeds has built on the first, as in a loop that adds. Then the order of all of them counts.
    successes: u32,
    offers: FxHashSet<u64>,
}

fn swap(instruction: &Instruction) -> Option<AtomicOp> {
    let Operation::Atomic(atomic) = instruction.operation else { return None };
    let is_swap = matches!(atomic.op, AtomicOp::Exchange | AtomicOp::CompareAndSwap);
    (is_swap && atomic.ty.bits() <= 64).then_some(atomic.op)
}

struct Watcher<'a> {
    outputs: &'a Outputs<'a>,
    varied: &'a ElementSet,
    swaps: PcSet,
    sources: Sources,
    contests: FxHashMap<Place, Contest>,
}

impl Observer for Watcher<'_> {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.swaps.next(pc)
    }

    fn before(&mut self, step: &Step) -> ControlFlow<()> {
        self.sources.read(step);
        ControlFlow::Continue(())
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        let instruction = operands::instruction(step);
        for (access, lane) in writes(accesses) {
            let (address, size) = (access.addresses[lane], access.size as usize);
            let Some((index, offset)) = self.outputs.locate(address) else { continue };
            if !self.varied.contains_any_in_range(self.outputs.elements_at(address, size)) {
                continue;
            }
            let contest = self.contests.entry((index, offset, size)).or_default();
            if swap(instruction) == Some(AtomicOp::Exchange) {
                contest.offers.insert(self.sources.get(0, lane));
                continue;
            }
            let expected = self.sources.get(0, lane);
            let found = instruction.results.first().map(|result| step.value(result, lane));
            contest.successes += u32::from(found == Some(expected));
            if Some(expected) == contest.initial.or(found) {
                contest.initial = Some(expected);
                contest.offers.insert(self.sources.get(1, lane));
            }
        }
        ControlFlow::Continue(())
    }
}

impl Steering for Watcher<'_> {}

/// The values that were offered for each element that varies with the order.
pub struct Winners {
    places: FxHashMap<Element, Place>,
    contests: FxHashMap<Place, Contest>,
}

impl Winners {
    /// `None` if the program has no such instruction.
    pub fn find(rerun: &mut Rerun, outputs: &Outputs, orders: &Orders) -> Result<Option<Self>, Error> {
        let program = rerun.program();
        let swaps = PcSet::new(&program, |pc| swap(program.ir.instruction(pc)).is_some());
        if swaps.next(0) == Pc::MAX {
            return Ok(None);
        }
        let (sources, contests) = (Sources::default(), FxHashMap::default());
        let mut watcher = Watcher { outputs, varied: &orders.varied, swaps, sources, contests };
        if !rerun.observe(&mut watcher)? {
            return Ok(None);
        }
        let mut contests = watcher.contests;
        contests.retain(|&(index, offset, size), contest| {
            let winner = outputs.list[index].usual.get(offset..offset + size).map(little_endian);
            contest.successes <= 1 && winner.is_some_and(|winner| contest.offers.contains(&winner))
        });
        let mut places = FxHashMap::default();
        for &place @ (index, offset, size) in contests.keys() {
            // An element that is wider than the atomic could also be wrong in its other bytes.
            if size >= outputs.list[index].ty.size() {
                places.extend(outputs.list[index].elements_in(offset..offset + size).map(|element| (element, place)));
            }
        }
        Ok(Some(Self { places, contests }))
    }
}

impl Model for Winners {
    fn rule(&self, _: &Outputs, other: &RunResult) -> Ruling {
        let mut ruling = Ruling::default();
        for element in other.changed.ones() {
            let Some(place @ &(index, offset, size)) = self.places.get(&element) else { continue };
            let winner = little_endian(&other.contents[index][offset..offset + size]);
            let was_offered = self.contests[place].offers.contains(&winner);
            ruling.add(if was_offered { Reason::OtherWinner } else { Reason::NeverOffered }, element);
        }
        ruling
    }
}
