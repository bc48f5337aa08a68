//! Searching for a way of fusing products into sums that gives the other side's bits.
//!
//! wys predicts what the driver's compiler fuses, but not in every case. Any `add` or `sub` without a rounding mode may
//! take the exact product of any such `mul`. A product is known here by its value, so it is followed through memory and
//! calls. The search changes one sum at a time for as long as that helps, on one block that has a wrong element.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::compare::elements::{Element, ElementSet, Outputs, RunResult};
use crate::compare::operands::{self, Sources, numbers_in, part};
use crate::compare::rerun::{OnWrites, RegisterEdits, Rerun, Steering, writes};
use crate::ir::{FloatForm, FloatOp, Operation, Pc};
use crate::machine::memory::Access;
use crate::machine::{Event, Launch, Machine, Memory, Observer, PcSet, Program, Step, WarpId, lanes_of};
use crate::ptx::{Kind, Type};
use crate::replay::Error;
use crate::trace::{Deviation, Scalar, TraceError};

/// The warp-instructions that the search may spend. It gets more if the difference is as small as rounding.
const BUDGET: u64 = 1 << 19;
const BUDGET_IF_SMALL: u64 = 1 << 24;
/// A difference is small if it is at most this many units in the last place of its buffer's largest number.
const SMALL_ULPS: u64 = 16;
/// How many of a warp's products are remembered.
const RECENT_PRODUCTS: usize = 1 << 16;

/// How a sum treats its operands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Choice {
    /// It takes the exact product for this operand, 0 or 1.
    Fused(usize),
    Rounded,
}

/// The sums that are to be computed otherwise than wys predicts.
type Choices = BTreeMap<Pc, Choice>;

/// The other choices that would have changed a result in some run.
type Alternatives = BTreeSet<(Pc, Choice)>;

/// The factors of one warp's products, without their signs, by each product's lane, type and magnitude.
type Products = FxHashMap<(usize, Type, u64), [u64; 2]>;

/// The instructions that may be fused.
struct Sites {
    operations: FxHashMap<Pc, (FloatOp, FloatForm)>,
    marks: PcSet,
}

impl Sites {
    /// `None` if the program has no sum that may be fused, or no product for one to take.
    fn new(program: &Program) -> Option<Self> {
        let site = |pc: Pc| match program.ir.instruction(pc).operation {
            Operation::Float(op, form) if form.may_fuse => {
                // Code for a debugger is not optimised.
                (!program.ir.declaration(program.ir.function_at(pc)).is_debug).then_some((pc, (op, form)))
            }
            _ => None,
        };
        let operations: FxHashMap<_, _> = program.ir.all_code().filter_map(site).collect();
        let products = operations.values().filter(|(op, _)| *op == FloatOp::Mul).count();
        let marks = PcSet::new(program, |pc| operations.contains_key(&pc));
        let has_products = products > 0 || !program.ir.fusion.predicted.is_empty();
        (has_products && products < operations.len()).then_some(Self { operations, marks })
    }
}

/// Makes some choices in a run, and notes which others would have changed a result.
struct Chooser<'a> {
    sites: &'a Sites,
    choices: &'a Choices,
    alternatives: Alternatives,
    sources: Sources,
    products: FxHashMap<WarpId, Products>,
    edits: RegisterEdits,
    /// The run is given up at this clock.
    most_instructions: u64,
    clock: u64,
}

impl<'a> Chooser<'a> {
    fn new(sites: &'a Sites, choices: &'a Choices, most_instructions: u64) -> Self {
        Self {
            sites,
            choices,
            alternatives: BTreeSet::new(),
            sources: Sources::default(),
            products: FxHashMap::default(),
            edits: RegisterEdits::default(),
            most_instructions,
            clock: 0,
        }
    }

    fn note_product(&mut self, step: &Step, form: FloatForm, lane: usize, result: u64) {
        let (ty, count) = numbers_in(form.ty);
        let sign = form.arithmetic.format.sign_bit();
        let products = self.products.entry(step.warp.id).or_default();
        if products.len() > RECENT_PRODUCTS {
            products.clear();
        }
        for index in 0..count {
            let factors = [0, 1].map(|source| part(ty, self.sources.get(source, lane), index) & !sign);
            products.insert((lane, ty, part(ty, result, index) & !sign), factors);
        }
    }

    /// What the present sum gives in a lane under a choice. `None` if that operand is no product.
    fn sum(&self, step: &Step, (op, form): (FloatOp, FloatForm), lane: usize, choice: Choice) -> Option<u64> {
        let (ty, count) = numbers_in(form.ty);
        let sign = form.arithmetic.format.sign_bit();
        let mut packed = 0;
        for index in 0..count {
            let mut terms = [0, 1].map(|source| part(ty, self.sources.get(source, lane), index));
            if op == FloatOp::Sub {
                terms[1] ^= sign;
            }
            let result = match choice {
                Choice::Rounded => form.arithmetic.add(terms[0], terms[1]),
                Choice::Fused(side) => {
                    let [a, b] = *self.products.get(&step.warp.id)?.get(&(lane, ty, terms[side] & !sign))?;
                    form.arithmetic.fma(a | terms[side] & sign, b, terms[1 - side])
                }
            };
            packed |= result << (index * ty.bits());
        }
        Some(packed)
    }
}

impl Observer for Chooser<'_> {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.sites.marks.next(pc)
    }

    fn wants_accesses(&self, _: Pc) -> bool {
        false
    }

    fn before(&mut self, step: &Step) -> ControlFlow<()> {
        self.sources.read(step);
        ControlFlow::Continue(())
    }

    fn after(&mut self, step: &Step, _: &[Access]) -> ControlFlow<()> {
        let site @ (op, form) = self.sites.operations[&step.pc];
        let result = &operands::instruction(step).results[0];
        let Some(register) = result.register() else { return ControlFlow::Continue(()) };
        for lane in lanes_of(step.active) {
            let predicted = step.value(result, lane);
            if op == FloatOp::Mul {
                self.note_product(step, form, lane, predicted);
                continue;
            }
            for choice in [Choice::Fused(0), Choice::Fused(1), Choice::Rounded] {
                let is_chosen = self.choices.get(&step.pc) == Some(&choice);
                if !is_chosen && self.alternatives.contains(&(step.pc, choice)) {
                    continue;
                }
                let Some(bits) = self.sum(step, site, lane, choice).filter(|&bits| bits != predicted) else { continue };
                self.alternatives.insert((step.pc, choice));
                if is_chosen {
                    self.edits.set(step, register, lane, bits);
                }
            }
        }
        self.edits.stop_if_any()
    }

    fn event(&mut self, step: &Step, event: Event) {
        if event == (Event::Exit { live: 0 }) {
            self.products.remove(&step.warp.id);
        }
    }
}

impl Steering for Chooser<'_> {
    fn next_stop(&self) -> u64 {
        self.most_instructions
    }

    fn at_stop(&mut self, machine: &mut Machine, _: &mut Memory) -> ControlFlow<()> {
        self.edits.apply(machine);
        self.clock = machine.clock();
        if self.clock >= self.most_instructions { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

pub enum Found {
    Match,
    Nothing,
    /// The difference is as small as rounding, and the search ran out of its budget.
    CutShort,
}

/// What a fusing must give.
pub struct Goal<'a> {
    pub outputs: &'a Outputs<'a>,
    pub theirs: &'a RunResult<'a>,
    /// The elements that differ and have no other explanation.
    pub unexplained: &'a ElementSet,
    /// The elements that need not be equal.
    pub ignored: &'a ElementSet,
    /// Whether a whole result is the one sought.
    pub is_met: &'a dyn Fn(&RunResult) -> bool,
}

impl Goal<'_> {
    fn is_as_small_as_rounding(&self) -> bool {
        self.outputs.list.iter().zip(&self.theirs.contents).all(|(output, theirs)| {
            let ty = match output.ty.kind() {
                Kind::Float if output.count(self.unexplained) > 0 => numbers_in(output.ty).0,
                Kind::Bits if output.ty.size() == 4 && output.count(self.unexplained) > 0 => Type::F32,
                _ => return output.count(self.unexplained) == 0,
            };
            let numbers = |bytes| <[u8]>::chunks_exact(bytes, ty.size()).map(|bytes| Scalar::from_bytes(ty, bytes));
            let magnitudes = numbers(output.usual).filter(|number| number.is_finite());
            let largest = magnitudes.map(|number| number.bits & ty.mask() >> 1).max().unwrap_or(0);
            let further = Scalar::new(ty, largest.abs_diff(SMALL_ULPS));
            let small = Deviation::between(Scalar::new(ty, largest), further).map_or(0.0, |step| step.absolute);
            output.members(self.unexplained).all(|element| {
                let bytes = output.bytes_of(element);
                numbers(&output.usual[bytes.clone()]).zip(numbers(&theirs[bytes])).all(|(ours, theirs)| {
                    ours == theirs || Deviation::between(ours, theirs).is_some_and(|error| error.absolute <= small)
                })
            })
        })
    }
}

struct Search<'a, 'r> {
    rerun: &'a mut Rerun<'r>,
    goal: &'a Goal<'a>,
    sites: &'a Sites,
    budget: u64,
    best: Choices,
}

/// The clusters that a trial runs, and the elements that they write.
struct Sample {
    clusters: Range<u64>,
    elements: Vec<Element>,
}

impl Sample {
    fn count_wrong(&self, Goal { outputs, theirs, .. }: &Goal, memory: &Memory) -> Result<usize, TraceError> {
        let contents = outputs.list.iter().map(|output| memory.region(output.region).bytes());
        let contents = contents.collect::<Result<Vec<_>, _>>()?;
        let is_wrong = |&&element: &&Element| {
            let index = outputs.index_of(element);
            let bytes = outputs.list[index].bytes_of(element);
            contents[index][bytes.clone()] != theirs.contents[index][bytes]
        };
        Ok(self.elements.iter().filter(is_wrong).count())
    }
}

impl Search<'_, '_> {
    fn machine(&self, clusters: Range<u64>) -> Machine {
        let mut machine = Machine::new(self.rerun.launch.clone());
        machine.restrict_to(clusters);
        machine
    }

    /// The first cluster that writes one of these elements.
    fn first_writer(&mut self, elements: &ElementSet) -> Result<Option<u64>, Error> {
        let mut cluster = None;
        let mut observer = OnWrites::new(&self.rerun.program(), |step, accesses| {
            let written = |(access, lane): (&Access, usize)| {
                self.goal.outputs.elements_at(access.addresses[lane], access.size as usize)
            };
            if !writes(accesses).any(|write| elements.contains_any_in_range(written(write))) {
                return ControlFlow::Continue(());
            }
            cluster = Some(step.warp.launch.cluster_of(step.warp.id.block).0);
            ControlFlow::Break(())
        });
        self.rerun.observe(&mut observer)?;
        Ok(cluster)
    }

    /// Where to try a fusing for these wrong elements. `None` if the usual run writes none of them.
    fn sample(&mut self, wrong: &ElementSet) -> Result<Option<Sample>, Error> {
        let clusters = match self.first_writer(wrong)? {
            None => return Ok(None),
            Some(_) if super::orders::may_matter(&self.rerun.program()) => 0..self.rerun.launch.cluster_count(),
            Some(cluster) => cluster..cluster + 1,
        };
        let mut written = self.goal.outputs.empty_set();
        let mut observer = OnWrites::new(&self.rerun.program(), |_, accesses| {
            for (access, lane) in writes(accesses) {
                written.insert_range(self.goal.outputs.elements_at(access.addresses[lane], access.size as usize));
            }
            ControlFlow::Continue(())
        });
        let machine = self.machine(clusters.clone());
        self.rerun.run(machine, &mut observer, |_, _| Ok(()))?;
        Ok(Some(Sample { clusters, elements: written.difference(self.goal.ignored).collect() }))
    }

    /// How many of the sample's elements are wrong under some choices, and the other choices that would matter.
    /// `None` once the budget is spent.
    fn trial(&mut self, sample: &Sample, choices: &Choices) -> Result<Option<(usize, Alternatives)>, Error> {
        let mut chooser = Chooser::new(self.sites, choices, self.budget);
        let machine = self.machine(sample.clusters.clone());
        let end = self.rerun.run(machine, &mut chooser, |machine, memory| {
            Ok((sample.count_wrong(self.goal, memory)?, machine.clock()))
        })?;
        let (wrong, clock) = end.unwrap_or((usize::MAX, chooser.clock));
        // Even a tiny trial costs something to set up and to compare.
        self.budget = self.budget.saturating_sub(clock.max(256));
        Ok((self.budget > 0).then_some((wrong, chooser.alternatives)))
    }

    /// Improves the best choices until the sample is right, or no single change helps.
    fn climb(&mut self, sample: &Sample) -> Result<Found, Error> {
        let Some((mut fewest, alternatives)) = self.trial(sample, &self.best.clone())? else {
            return Ok(Found::CutShort);
        };
        // An unrolled loop changes many sums at once. For each sum, a later entry replaces an earlier one.
        let fused = alternatives.iter().rev().filter(|(_, choice)| *choice != Choice::Rounded);
        let all_fused: Choices = fused.copied().collect();
        let mut changes = vec![all_fused];
        changes.extend(alternatives.iter().map(|&alternative| Choices::from([alternative])));
        let mut in_vain = 0;
        for change in changes.iter().cycle() {
            if fewest == 0 || in_vain == changes.len() {
                break;
            }
            let mut choices = self.best.clone();
            for (&pc, &choice) in change {
                if choices.insert(pc, choice) == Some(choice) {
                    choices.remove(&pc);
                }
            }
            let Some((wrong, _)) = self.trial(sample, &choices)? else { return Ok(Found::CutShort) };
            in_vain += 1;
            if wrong < fewest {
                (self.best, fewest, in_vain) = (choices, wrong, 0);
            }
        }
        Ok(if fewest == 0 { Found::Match } else { Found::Nothing })
    }

    /// Whether the opposite of the user's `--no-fuse` gives the result. That needs no observer, so it is tried first.
    fn opposite_matches(&mut self, sample: Option<&Sample>) -> Result<bool, Error> {
        let Some(launch) = opposite_launch(self.rerun)? else { return Ok(false) };
        if let Some(sample) = sample.filter(|sample| sample.clusters != (0..launch.cluster_count())) {
            let mut machine = Machine::new(launch.clone());
            machine.restrict_to(sample.clusters.clone());
            if self.rerun.run(machine, &mut (), |_, memory| sample.count_wrong(self.goal, memory))? != Some(0) {
                return Ok(false);
            }
        }
        let whole = self.rerun.result(Machine::new(launch), &mut (), self.goal.outputs)?;
        Ok(whole.as_ref().is_some_and(self.goal.is_met))
    }

    fn run(&mut self) -> Result<Found, Error> {
        let mut next = self.sample(self.goal.unexplained)?;
        if self.opposite_matches(next.as_ref())? {
            return Ok(Found::Match);
        }
        while let Some(sample) = next {
            let before = self.best.clone();
            match self.climb(&sample)? {
                Found::Match if self.best != before => {}
                Found::Match | Found::Nothing => return Ok(Found::Nothing),
                Found::CutShort => return Ok(Found::CutShort),
            }
            let mut chooser = Chooser::new(self.sites, &self.best, u64::MAX);
            let machine = Machine::new(self.rerun.launch.clone());
            let outputs = self.goal.outputs;
            let Some(whole) = self.rerun.result(machine, &mut chooser, outputs)? else { return Ok(Found::Nothing) };
            if (self.goal.is_met)(&whole) {
                return Ok(Found::Match);
            }
            self.budget = self.budget.saturating_sub(chooser.clock);
            let mut wrong = outputs.differing(|index| [&whole.contents[index], &self.goal.theirs.contents[index]]);
            wrong.difference_with(self.goal.ignored);
            next = self.sample(&wrong)?;
        }
        Ok(Found::Nothing)
    }
}

/// The launch with fusing off if it is on, and the reverse. `None` if that changes no instruction.
fn opposite_launch(rerun: &mut Rerun) -> Result<Option<Arc<Launch>>, Error> {
    let other = rerun.with_other_fusing()?;
    Ok((!other.program.fused.is_empty() || !rerun.launch.program.fused.is_empty()).then_some(other))
}

/// The result of that launch.
pub fn opposite<'a>(rerun: &mut Rerun, outputs: &Outputs<'a>) -> Result<Option<RunResult<'a>>, Error> {
    let Some(launch) = opposite_launch(rerun)? else { return Ok(None) };
    rerun.result(Machine::new(launch), &mut (), outputs)
}

pub fn search(rerun: &mut Rerun, goal: &Goal) -> Result<Found, Error> {
    let program = rerun.program();
    let Some(sites) = Sites::new(&program) else { return Ok(Found::Nothing) };
    let is_small = goal.is_as_small_as_rounding();
    let budget = if is_small { BUDGET_IF_SMALL } else { BUDGET };
    let mut search = Search { rerun, goal, sites: &sites, budget, best: Choices::new() };
    Ok(match search.run()? {
        Found::CutShort if !is_small => Found::Nothing,
        found => found,
    })
}
