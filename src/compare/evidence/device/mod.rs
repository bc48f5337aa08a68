//! Values that come from a clock, or from where and with whom a thread runs.
//!
//! The launch is run with other such readings. An element is traced to them if it changes, if its store takes the
//! reading as [data](flow), and if every thread still writes to the same places. Only the bits that the readings reach are accepted, so that a wrong field cannot hide
//! beside a time.

mod flow;

use std::hash::BuildHasher;
use std::ops::ControlFlow;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Model;
use crate::compare::Reason;
use crate::compare::elements::{ElementSet, Outputs, Ruling, RunResult};
use crate::compare::operands;
use crate::compare::rerun::{RegisterEdits, Rerun, Steering, writes};
use crate::ir::{DataFlow, Operand, Pc, Special};
use crate::machine::memory::Access;
use crate::machine::{Machine, Memory, Observer, PcSet, Program, Step, WarpId, lanes_of};
use crate::replay::Error;

const RUNS: u64 = 8;

#[derive(Clone, Copy)]
enum Reading {
    Time,
    Multiprocessor,
    WarpSlot,
    /// Without optimisation, lanes that have parted need not join again.
    ActiveLanes,
    Other,
}

fn reading(program: &Program, pc: Pc) -> Option<Reading> {
    let instruction = program.ir.instruction(pc);
    if instruction.effects.data_flow == DataFlow::Schedule {
        return program.ir.declaration(program.ir.function_at(pc)).is_debug.then_some(Reading::ActiveLanes);
    }
    match instruction.sources.iter().find_map(Operand::special)? {
        Special::Clock(_) => Some(Reading::Time),
        Special::SmId => Some(Reading::Multiprocessor),
        Special::WarpId => Some(Reading::WarpSlot),
        // These two hold the address of the grid's barrier.
        Special::Environment(1 | 2) => None,
        Special::GridId | Special::GraphExec | Special::Environment(_) | Special::PerformanceCounter { .. } => {
            Some(Reading::Other)
        }
        _ => None,
    }
}

/// Changes the readings of one run, and notes where its threads write.
struct Perturbation<'a> {
    outputs: &'a Outputs<'a>,
    readings: &'a FxHashMap<Pc, Reading>,
    marks: &'a PcSet,
    /// `None` leaves the readings as they are.
    seed: Option<u64>,
    rng: fastrand::Rng,
    /// What is added to a time. It only grows.
    delay: u64,
    edits: RegisterEdits,
    /// For each output, a hash of who wrote where, in any order.
    places: Vec<u64>,
    /// The stores that take a reading as data, and the elements that one of them wrote last.
    carriers: &'a FixedBitSet,
    carried: ElementSet,
}

impl Perturbation<'_> {
    fn change(&mut self, step: &Step, reading: Reading, seed: u64) {
        let Some(result) = operands::instruction(step).results.first() else { return };
        let Some(register) = result.register() else { return };
        // Later runs have longer pauses, so that every bit of a duration gets to change.
        self.delay = self.delay.wrapping_add(1 + self.rng.u64(..2 << (5 * seed)));
        let launch = step.warp.launch;
        for lane in lanes_of(step.active) {
            let value = step.value(result, lane);
            let new = match reading {
                Reading::Time => value.wrapping_add(self.delay),
                Reading::Multiprocessor => (value + (1 << seed)) % u64::from(launch.card.multiprocessors),
                // Programs often take it for an index among the block's warps.
                Reading::WarpSlot if seed >= 6 => (value + 1) % u64::from(launch.warps_per_block()),
                Reading::WarpSlot => (value + (1 << seed)) % u64::from(launch.card.warps_per_multiprocessor),
                Reading::ActiveLanes => 1 << lane,
                Reading::Other => value.wrapping_add(1 << (4 * seed)),
            };
            self.edits.set(step, register, lane, new);
        }
    }
}

impl Observer for Perturbation<'_> {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.marks.next(pc)
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        for (access, lane) in writes(accesses) {
            if let Some((index, offset)) = self.outputs.locate(access.addresses[lane]) {
                let elements = self.outputs.list[index].elements_in(offset..offset + access.size as usize);
                self.carried.set_range(elements, self.carriers.contains(step.pc as usize));
                let place = FxBuildHasher.hash_one((step.warp.id, lane, offset));
                self.places[index] =
                    self.places[index].wrapping_add(twox_hash::XxHash3_64::oneshot(&place.to_le_bytes()));
            }
        }
        if let Some((&reading, seed)) = self.readings.get(&step.pc).zip(self.seed) {
            self.change(step, reading, seed);
        }
        self.edits.stop_if_any()
    }
}

impl Steering for Perturbation<'_> {
    fn at_stop(&mut self, machine: &mut Machine, _: &mut Memory) -> ControlFlow<()> {
        self.edits.apply(machine);
        ControlFlow::Continue(())
    }
}

pub struct DeviceValues {
    /// The elements that other readings changed, in any way.
    pub varied: ElementSet,
    pub changes_text: bool,
    /// Those that changed in a run whose threads wrote to the usual places of their buffer.
    traced: ElementSet,
    /// For each output, the bits that changed in any of its traced elements.
    changed_bits: Vec<u64>,
}

impl DeviceValues {
    /// `None` if the program takes no such reading.
    pub fn find(rerun: &mut Rerun, outputs: &Outputs, usual_text: &str) -> Result<Option<Self>, Error> {
        let program = rerun.program();
        let readings: FxHashMap<_, _> =
            program.ir.all_code().filter_map(|pc| Some((pc, reading(&program, pc)?))).collect();
        if readings.is_empty() {
            return Ok(None);
        }
        let is_watched = |pc| readings.contains_key(&pc) || program.ir.instruction(pc).effects.writes_memory;
        let marks = PcSet::new(&program, is_watched);
        // Which lanes run together is not just a number that may be anything, so no value is accepted for it.
        let numbers = readings.iter().filter(|(_, reading)| !matches!(reading, Reading::ActiveLanes));
        let carriers = flow::stores_of(&program.ir, numbers.map(|(&pc, _)| pc));
        let perturbation = |seed: Option<u64>| {
            let mut rng = fastrand::Rng::with_seed(seed.unwrap_or(0));
            let delay = rng.u64(..1 << 62);
            let places = vec![0; outputs.list.len()];
            let edits = RegisterEdits::default();
            Perturbation {
                outputs,
                readings: &readings,
                marks: &marks,
                seed,
                rng,
                delay,
                edits,
                places,
                carriers: &carriers,
                carried: outputs.empty_set(),
            }
        };
        let mut usual = perturbation(None);
        if !rerun.observe(&mut usual)? {
            return Ok(None);
        }
        let mut found = Self {
            varied: outputs.empty_set(),
            changes_text: false,
            traced: outputs.empty_set(),
            changed_bits: vec![0; outputs.list.len()],
        };
        for seed in 0..RUNS {
            let mut perturbed = perturbation(Some(seed));
            let machine = Machine::new(rerun.launch.clone());
            let Some(result) = rerun.result(machine, &mut perturbed, outputs)? else { continue };
            found.varied.union_with(&result.changed);
            found.changes_text |= result.printed != usual_text;
            for element in result.changed.ones() {
                let index = outputs.index_of(element);
                if usual.carried.contains(element) && perturbed.places[index] == usual.places[index] {
                    found.traced.insert(element);
                    found.changed_bits[index] |= outputs.usual_bits(element) ^ outputs.bits(&result, element);
                }
            }
        }
        Ok(Some(found))
    }
}

/// All bits from the lowest that is set to the highest.
fn span(bits: u64) -> u64 {
    if bits == 0 { 0 } else { u64::MAX >> bits.leading_zeros() & u64::MAX << bits.trailing_zeros() }
}

impl Model for DeviceValues {
    fn rule(&self, outputs: &Outputs, other: &RunResult) -> Ruling {
        let mut ruling = Ruling::default();
        for element in other.changed.intersection(&self.traced) {
            let differing_bits = outputs.usual_bits(element) ^ outputs.bits(other, element);
            if differing_bits & !span(self.changed_bits[outputs.index_of(element)]) == 0 {
                ruling.add(Reason::DeviceValue, element);
            }
        }
        ruling
    }
}
