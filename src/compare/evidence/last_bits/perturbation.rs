//! One run in which the results of uncertain instructions are moved.

use std::ops::ControlFlow;

use super::UncertainInstructions;
use super::uncertainty::{Absolute, ErrorBound, Uncertainty};
use crate::compare::operands::{self, epsilon, numbers_in, part};
use crate::compare::rerun::{RegisterEdits, Steering};
use crate::ir::{Operand, Pc};
use crate::machine::memory::{Access, Term, sum_of_terms};
use crate::machine::{LANES, Machine, Memory, Observer, Step, WarpId, lanes_of};
use crate::numeric::format::Format;
use crate::numeric::narrow::Number;
use crate::numeric::tensor::Element;
use crate::numeric::tensor::tcgen05::{Plan, Slab};
use crate::ptx::Type;
use crate::trace::Scalar;

pub struct Perturbation<'a> {
    uncertain: &'a UncertainInstructions,
    least_relative_error: f64,
    /// Chooses each result's direction and distance; `None` takes the same for all.
    rng: Option<fastrand::Rng>,
    is_opposite: bool,
    edits: RegisterEdits,
    /// New values for cells of tensor memory, each with a warp that can reach it and its generic address.
    cells: Vec<(WarpId, u64, u32)>,
}

fn largest(numbers: impl Iterator<Item = f64>) -> f64 {
    numbers.filter(|number| number.is_finite()).fold(0.0, |largest, number| number.abs().max(largest))
}

/// The largest finite magnitude among the numbers of type `ty` in a matrix's registers.
fn largest_in(step: &Step, fragment: &[Operand], ty: Type) -> f64 {
    let numbers = |operand: &Operand, lane| {
        let bits = step.value(operand, lane);
        (0..operand.ty.bits() / ty.bits()).filter_map(move |index| Scalar::new(ty, part(ty, bits, index)).float())
    };
    largest(fragment.iter().flat_map(|operand| (0..LANES).flat_map(move |lane| numbers(operand, lane))))
}

/// The generic addresses of the sums that a `tcgen05.mma` writes, row by row.
fn rows_of_sums(step: &Step, plan: &Plan) -> Vec<Vec<u64>> {
    let layout = &step.warp.launch.program.layout;
    let addresses = |slab: &Slab, row| {
        let first = layout.of_cell(plan.sums(slab, row)?);
        Some((first..).step_by(4).take(slab.columns.len()).collect())
    };
    plan.slabs().flat_map(|slab| (0..Slab::ROWS).filter_map(move |row| addresses(&slab, row))).collect()
}

/// The largest element of its A times the largest of its B. The sums along some diagonals use them all.
fn largest_product(step: &Step, plan: &Plan, rows: &[Vec<u64>]) -> f64 {
    let peek = |address, bytes: &mut [u8]| step.warp.peek(0, address, bytes);
    let diagonals = rows.iter().enumerate().flat_map(|(row, sums)| sums[row % sums.len()..].iter().step_by(rows.len()));
    let sums = diagonals.filter_map(|&address| sum_of_terms(&step.warp.launch.program.layout, plan, address, &peek));
    let factors: Vec<_> = sums.flat_map(|sum| sum.terms).filter_map(|term: Term| term.scaled_factors()).collect();
    largest(factors.iter().map(|[a, _]| *a)) * largest(factors.iter().map(|[_, b]| *b))
}

impl<'a> Perturbation<'a> {
    pub fn new(
        uncertain: &'a UncertainInstructions,
        least_relative_error: f64,
        rng: Option<fastrand::Rng>,
        is_opposite: bool,
    ) -> Self {
        Self { uncertain, least_relative_error, rng, is_opposite, edits: RegisterEdits::default(), cells: Vec::new() }
    }

    /// Whether the next number moves away from zero.
    fn grows(&mut self) -> bool {
        self.rng.as_mut().is_some_and(fastrand::Rng::bool) != self.is_opposite
    }

    fn moved(&mut self, number: Scalar, relative: f64, absolute: f64) -> Scalar {
        let grows = self.grows();
        // Code that refines an approximation rounds differently for one error than for the next.
        let scale = self.rng.as_mut().map_or(1.0, |rng| 0.5 + rng.f64());
        let Some(value) = number.float().filter(|value| value.is_finite()) else { return number };
        let error = scale * (value * relative.max(self.least_relative_error) + absolute.copysign(value));
        let moved = Scalar::from_float(number.ty, if grows { value + error } else { value - error });
        moved.filter(|moved| moved.is_finite()).unwrap_or(number)
    }

    /// Changes each of the `count` numbers of `width` bits in each result.
    fn change_results(&mut self, step: &Step, (count, width): (u32, u32), change: impl Fn(&mut Self, u64) -> u64) {
        for result in &operands::instruction(step).results {
            let Some(register) = result.register() else { continue };
            for lane in lanes_of(step.active) {
                let old = step.value(result, lane);
                let changed = |first: u32| change(self, old >> first & u64::MAX >> (64 - width)) << first;
                let new = (0..count).map(|index| index * width).map(changed).sum();
                self.edits.set(step, register, lane, new);
            }
        }
    }

    fn move_results(&mut self, step: &Step, bound: ErrorBound) {
        let instruction = operands::instruction(step);
        let (ty, count) = numbers_in(bound.ty);
        let absolute = match bound.absolute {
            Absolute::Fixed(error) => error,
            Absolute::OfProducts(fraction, [a, b]) => {
                let largest = |index, ty| largest_in(step, instruction.source_parts(index), ty);
                fraction * largest(0, a) * largest(1, b)
            }
            Absolute::OfSums(fraction) => fraction * largest_in(step, &instruction.results, ty),
        };
        self.change_results(step, (count, ty.bits()), |run, bits| {
            run.moved(Scalar::new(ty, bits), bound.relative, absolute).bits
        });
    }

    /// Moves each of four finite numbers to one of its neighbours.
    fn round_otherwise(&mut self, step: &Step, format: Format) {
        self.change_results(step, (4, Number::Float(format).bits()), |run, bits| {
            let old = format.magnitude(bits);
            let new = if run.grows() { format.largest().min(old + 1) } else { old.saturating_sub(1) };
            if old <= format.largest() { bits ^ old | new } else { bits }
        });
    }

    fn move_tensor_sums(&mut self, step: &Step, plan: &Plan) {
        let ty = if plan.description.product.sum == Element::F16 { Type::F16 } else { Type::F32 };
        let rows = rows_of_sums(step, plan);
        let absolute = epsilon(ty) * largest_product(step, plan, &rows);
        for &address in rows.iter().flatten() {
            let Some(bits) = operands::peek(step, 0, address, ty.size()) else { continue };
            let moved = self.moved(Scalar::new(ty, bits), epsilon(ty), absolute);
            self.cells.push((step.warp.id, address, moved.bits as u32));
        }
    }
}

impl Observer for Perturbation<'_> {
    fn next_of_interest(&self, _: WarpId, pc: Pc) -> Pc {
        self.uncertain.marks.next(pc)
    }

    fn wants_accesses(&self, _: Pc) -> bool {
        false
    }

    fn after(&mut self, step: &Step, _: &[Access]) -> ControlFlow<()> {
        match self.uncertain.uncertainties.get(&step.pc) {
            Some(&Uncertainty::Results(bound)) => self.move_results(step, bound),
            Some(&Uncertainty::StochasticRounding(format)) => self.round_otherwise(step, format),
            Some(Uncertainty::TensorSums) => {
                for plan in lanes_of(step.active).filter_map(|lane| step.warp.tensor_plan(step.pc, lane)) {
                    self.move_tensor_sums(step, &plan);
                }
            }
            None => {}
        }
        if self.cells.is_empty() { self.edits.stop_if_any() } else { ControlFlow::Break(()) }
    }
}

impl Steering for Perturbation<'_> {
    fn at_stop(&mut self, machine: &mut Machine, memory: &mut Memory) -> ControlFlow<()> {
        self.edits.apply(machine);
        for (warp, address, bits) in self.cells.drain(..) {
            machine.poke(memory, warp, 0, address, &bits.to_le_bytes());
        }
        ControlFlow::Continue(())
    }
}
