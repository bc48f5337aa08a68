//! The one rule for where a NaN or an infinity is made. `wys check --nan` and the debugger's `until nan` both use it.
//!
//! An instruction makes an infinity if its result is one and its inputs are all finite. It makes a NaN if its result is
//! one and none of its inputs is, so `-inf - -inf` counts.

use std::fmt;

use super::producers::{Method, Producer};
use super::values::{Floats, SpecialLanes};
use crate::checks::report::Fix;
use crate::checks::taint::Product;
use crate::ir::{FloatOp, MathFunction, Operation, Pc, Unit};
use crate::machine::memory::Access;
use crate::machine::{Lanes, Mask, Program, Registers, Slot, Step, each_lane, first_lane, lanes_of, lanes_where};
use crate::ptx::Type;

/// The NaNs and infinities that an instruction was given.
#[derive(Clone, Default)]
pub struct NanInputs {
    /// Those that can reach all of a lane's results.
    common: SpecialLanes,
    /// For a matrix product, those in the addend of each result.
    addends: Vec<SpecialLanes>,
}

/// The NaNs and infinities that an instruction made.
#[derive(Clone, Copy, Debug)]
pub struct NonFinite {
    pub lanes: Mask,
    /// The lanes whose result is a NaN, and those that were given an infinity.
    nan: Mask,
    from_infinity: Mask,
}

impl NonFinite {
    fn new(lanes: Mask, given: SpecialLanes, result: SpecialLanes) -> Option<Self> {
        let lanes = lanes & (result.not_finite & !given.not_finite | result.nan & !given.nan);
        (lanes != 0).then_some(Self { lanes, nan: result.nan, from_infinity: given.not_finite })
    }

    /// What one lane made, in a form that a taint's origin can hold.
    pub(super) fn detail(self, lane: usize) -> u64 {
        u64::from(self.nan >> lane & 1 | (self.from_infinity >> lane & 1) << 1)
    }

    pub(super) fn from_detail(detail: u64) -> Self {
        Self { lanes: 1, nan: detail as Mask & 1, from_infinity: detail as Mask >> 1 }
    }

    /// For what its first lane made with this operation.
    pub(super) fn fix(self, operation: &Operation) -> Fix {
        let lane = 1 << first_lane(self.lanes);
        match (self.nan & lane != 0, self.from_infinity & lane != 0) {
            (true, true) => Fix::HandleInfinity,
            (true, false) => Fix::StayInDomain,
            (false, _) if is_infinite_at_zero(operation) => Fix::AvoidZero,
            (false, _) => Fix::AvoidOverflow,
        }
    }

    /// What its first lane made.
    pub(super) fn name(self) -> &'static str {
        if self.nan & 1 << first_lane(self.lanes) != 0 { "a NaN" } else { "an infinity" }
    }
}

fn is_infinite_at_zero(operation: &Operation) -> bool {
    match operation {
        Operation::Float(FloatOp::Approximate(function), _) => {
            matches!(function, MathFunction::Reciprocal | MathFunction::ReciprocalSqrt | MathFunction::Log2)
        }
        Operation::Float(op, _) => matches!(op, FloatOp::Div | FloatOp::ApproximateDiv(_) | FloatOp::Reciprocal),
        _ => false,
    }
}

/// Says what its first lane made: "a NaN from an infinity".
impl fmt::Display for NonFinite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_from_infinity = self.from_infinity & 1 << first_lane(self.lanes) != 0;
        write!(f, "{} from {}", self.name(), if is_from_infinity { "an infinity" } else { "finite inputs" })
    }
}

pub struct NanRule<'p> {
    pub(super) ir: &'p Unit,
    /// By instruction.
    producers: Vec<Option<Producer>>,
}

impl<'p> NanRule<'p> {
    pub fn new(program: &'p Program) -> Self {
        let ir = &*program.ir;
        Self { ir, producers: ir.all_code().map(|pc| Producer::at(ir, pc)).collect() }
    }

    #[inline]
    pub(super) fn producer(&self, pc: Pc) -> Option<&Producer> {
        self.producers[pc as usize].as_ref()
    }

    /// Whether an instruction can make a NaN or an infinity. Loads and moves cannot: a `mov` of one is mostly a
    /// default, which counts only if it is followed to where it is used.
    pub fn may_make(&self, pc: Pc) -> bool {
        self.producer(pc).is_some_and(|producer| !matches!(producer.method, Method::Constant))
    }

    /// Looks at the inputs of an instruction that is about to run.
    pub fn before(&self, step: &Step) -> NanInputs {
        let Some(Producer { method, floats }) = self.producer(step.pc) else { return NanInputs::default() };
        let instruction = self.ir.instruction(step.pc);
        let common = match method {
            Method::Arithmetic(inputs) => {
                let each = inputs.iter().map(|&(floats, input)| floats.specials(&step.warp, &[input]));
                each.fold(SpecialLanes::default(), |all, own| all | own)
            }
            Method::MatrixProduct => {
                return Product::of(instruction)
                    .map_or_else(NanInputs::default, |it| self.factors_and_addends(step, it));
            }
            &Method::Select(picks_constant) => {
                // What the other arm holds was given to it.
                let others = lanes_where(|lane| (step.value(instruction.source(2), lane) != 0) != picks_constant);
                SpecialLanes { not_finite: others, nan: others }
            }
            Method::Constant => SpecialLanes::default(),
            Method::AtomicSum => {
                if step.warp.launch.program.address(step.pc).is_none() {
                    return NanInputs::default();
                }
                let addresses = each_lane(|lane| step.address(lane).unwrap_or_default());
                let size = instruction.sources.iter().map(|addend| addend.ty.size()).sum();
                in_memory(step, *floats, step.active, size, &addresses)
                    | floats.specials(&step.warp, &instruction.sources)
            }
        };
        NanInputs { common, addends: Vec::new() }
    }

    fn factors_and_addends(&self, step: &Step, product: Product) -> NanInputs {
        let [a, b, c] = product.registers(step);
        let [_, of_a, of_b, of_c] = product.elements().map(Floats::in_fragment);
        let specials =
            |floats: Option<Floats>, operands| floats.map(|it| it.specials(&step.warp, operands)).unwrap_or_default();
        // C has a register for each of D's, unless their types differ.
        let per_result = if c.len() == self.ir.instruction(step.pc).results.len() { 1 } else { c.len().max(1) };
        NanInputs {
            common: (specials(of_a, a) | specials(of_b, b)).in_every_lane(),
            addends: c.chunks(per_result).map(|addends| specials(of_c, addends)).collect(),
        }
    }

    /// What an instruction made, once it has run.
    pub fn after(&self, step: &Step, mut inputs: NanInputs, accesses: &[Access]) -> Option<NonFinite> {
        if !self.may_make(step.pc) {
            return None;
        }
        let made_in_memory = accesses.iter().enumerate().find_map(|(index, access)| {
            self.access(step, &mut inputs, index, access.lanes, access.size as usize, &access.addresses)
        });
        let results = 0..self.ir.instruction(step.pc).results.len();
        let made_in_registers = results.filter_map(|index| self.result(step, &inputs, index, step.active));
        made_in_memory.or(made_in_registers.min_by_key(|made| first_lane(made.lanes)))
    }

    /// Takes in an instruction's `index`th access: more inputs of a `wgmma`, or the result of an atomic sum.
    pub(super) fn access(
        &self,
        step: &Step,
        inputs: &mut NanInputs,
        index: usize,
        lanes: Mask,
        size: usize,
        addresses: &Lanes<u64>,
    ) -> Option<NonFinite> {
        let Producer { method, floats } = self.producer(step.pc)?;
        let contents = |floats| in_memory(step, floats, lanes, size, addresses);
        match method {
            Method::MatrixProduct => {
                let floats = Floats::in_fragment(Product::of(self.ir.instruction(step.pc))?.element_read_by(index))?;
                inputs.common = inputs.common | contents(floats).in_every_lane();
                None
            }
            // Lanes at one address share the sum, so what one of them was given may reach all.
            Method::AtomicSum => NonFinite::new(lanes, inputs.common.in_every_lane(), contents(*floats)),
            Method::Arithmetic(_) | Method::Select(_) | Method::Constant => None,
        }
    }

    /// What these lanes made in an instruction's `index`th result.
    pub(super) fn result(&self, step: &Step, inputs: &NanInputs, index: usize, lanes: Mask) -> Option<NonFinite> {
        let producer = self.producer(step.pc).filter(|producer| !matches!(producer.method, Method::AtomicSum))?;
        let result = producer.floats.specials(&step.warp, &self.ir.instruction(step.pc).results[index..=index]);
        let addend = inputs.addends.get(index).or(inputs.addends.first()).copied().unwrap_or_default();
        NonFinite::new(lanes, inputs.common | addend, result)
    }
}

/// The lanes in which a register holds a NaN or an infinity of this type. None, if the type is not a float's.
pub fn non_finite_lanes(ty: Type, registers: &Registers, slot: Slot) -> Mask {
    Floats::of(ty).map_or(0, |floats| floats.register_above(floats.format.largest(), registers, slot))
}

/// What these lanes find in `size` bytes of memory, each at its own address.
fn in_memory(step: &Step, floats: Floats, lanes: Mask, size: usize, addresses: &Lanes<u64>) -> SpecialLanes {
    let mut bytes = vec![0; size];
    let mut found = SpecialLanes::default();
    for lane in lanes_of(lanes) {
        if step.warp.peek(lane, addresses[lane], &mut bytes).is_some() {
            found = found | floats.specials_in_bytes(&bytes, lane);
        }
    }
    found
}
