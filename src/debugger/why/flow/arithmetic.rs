//! The inputs of a result that is a function of its lane's own sources.

use super::datum::{Bits, Datum, Definition, Dependence, Input, Place, Reader, Role, Unknown};
use super::{Flow, magnitude, type_of_part};
use crate::ir::{
    BitOp, Conversion, Convert, DataFlow, FloatOp, Instruction, IntegerOp, Logic, Operand, Operation, is_float_pair,
};
use crate::ptx::Kind;
use crate::trace::Scalar;

/// Where one bit of a result comes from: a source, by its index, and a bit of that. `None` for a fixed bit.
type BitSource = Option<(usize, u32)>;

impl Flow {
    pub(super) fn of_arithmetic(&self, reader: Reader, index: usize, bits: Bits) -> Dependence {
        let instruction = self.log.instruction(reader.step);
        if let Some(sources) = self.bit_sources(reader, index, bits) {
            return rearranged(reader, instruction, &sources);
        }
        let sources = &instruction.sources;
        match instruction.operation {
            Operation::Select | Operation::SelectBySign { .. } => self.of_selection(reader, bits),
            Operation::Bits(BitOp::Logic(logic @ (Logic::And | Logic::Or)), _) if bits.width == 1 => {
                // A false operand settles an `and`, and a true one an `or`, whatever the other is.
                let settling = Some(u64::from(logic == Logic::Or));
                let settles =
                    |source: &&Operand| self.operand_value(reader, source).and_then(|value| bits.of(value)) == settling;
                let is_settled = sources.iter().any(|source| settles(&source));
                let deciding = sources.iter().filter(|source| !is_settled || settles(source));
                Dependence::computed(deciding.map(|source| Place::part(reader, source, bits)))
            }
            // Each bit depends on the same bit of each source.
            Operation::Bits(BitOp::Logic(_) | BitOp::Not, _) => {
                Dependence::computed(sources.iter().map(|source| Place::part(reader, source, bits)))
            }
            Operation::Convert(Convert { to, from, .. }) if is_float_pair(to) && bits.width == to.bits() / 2 => {
                let is_high = bits.first != 0;
                let half = Bits { first: if is_high { from.bits() / 2 } else { 0 }, width: from.bits() / 2 };
                Dependence::computed([match &sources[..] {
                    [high, low, ..] if !is_float_pair(from) => Place::whole(reader, if is_high { high } else { low }),
                    _ => Place::part(reader, &sources[0], half),
                }])
            }
            Operation::Float(op, form) | Operation::FloatPairs(op, form) | Operation::MixedFloat(op, form) => {
                let is_pair = is_float_pair(form.ty) || matches!(instruction.operation, Operation::FloatPairs(..));
                let place =
                    |source| if is_pair { Place::part(reader, source, bits) } else { Place::whole(reader, source) };
                let mut dependence = Dependence::computed(sources.iter().map(place));
                if let Operation::FloatPairs(..) = instruction.operation {
                    dependence.inputs.iter_mut().for_each(|input| input.ty = Some(form.ty));
                }
                match op {
                    FloatOp::Add | FloatOp::Sub => self.weigh_addends(&mut dependence.inputs),
                    FloatOp::Mul => dependence.terms.extend(self.loaded_factors(&dependence.inputs)),
                    FloatOp::Fma { .. } => self.weigh_product_and_addend(&mut dependence),
                    FloatOp::Extremum { .. } => self.weigh_by_winning(&mut dependence.inputs, reader, bits),
                    _ => {}
                }
                dependence
            }
            _ => {
                let mut dependence = Dependence::computed(sources.iter().map(|source| Place::whole(reader, source)));
                match instruction.operation {
                    Operation::Integer(IntegerOp::Add { .. } | IntegerOp::Sub { .. }, _) => {
                        self.weigh_addends(&mut dependence.inputs);
                    }
                    Operation::Integer(IntegerOp::Mad { .. }, _) => self.weigh_product_and_addend(&mut dependence),
                    Operation::Integer(IntegerOp::Min { .. } | IntegerOp::Max { .. }, _) => {
                        self.weigh_by_winning(&mut dependence.inputs, reader, bits);
                    }
                    // The carry flag is no operand, so the log does not show what set it.
                    Operation::Integer(IntegerOp::WithCarry { reads_carry: true, .. }, _) => {
                        dependence.unknown = Some(Unknown::Opaque);
                    }
                    _ => {}
                }
                dependence
            }
        }
    }

    fn of_selection(&self, reader: Reader, bits: Bits) -> Dependence {
        let instruction = self.log.instruction(reader.step);
        let [first, second, selector] = [0, 1, 2].map(|index| &instruction.sources[index]);
        let Some(value) = self.operand_scalar(reader, selector) else { return Dependence::unknown(Unknown::Forgotten) };
        let takes_first = match (&instruction.operation, value.float()) {
            (Operation::Select, _) => value.bits != 0,
            (&Operation::SelectBySign { flush }, Some(float)) => float >= 0.0 || flush && (float as f32).is_subnormal(),
            _ => value.integer() >= Some(0),
        };
        let taken = Place::part(reader, if takes_first { first } else { second }, bits);
        let [first_bits, second_bits] = [first, second].map(|arm| bits.of(self.operand_value(reader, arm)?));
        let are_arms_equal = first_bits.is_some() && first_bits == second_bits;
        // Compilers turn `a & b ? x : y` into `a ? (b ? x : y) : y`. If `b` has chosen `y`, then `a` decides nothing.
        if are_arms_equal && let Some(inner) = self.inner_selection(reader, taken) {
            return self.dependence(inner);
        }
        let role = match (bits.width, are_arms_equal) {
            // A truth value gets into a wider register by selecting 1 or 0. One bit is then the selector itself, and the
            // others are fixed.
            (1, false) => Some(Role::Value),
            (1, true) => None,
            _ => Some(Role::Condition),
        };
        let mut dependence = Dependence::computed([taken]);
        dependence.inputs.extend(role.map(|role| Input::new(Place::whole(reader, selector), role)));
        dependence
    }

    /// The selection that gave a step's operand, if it is an earlier instruction of the same source expression.
    fn inner_selection(&self, reader: Reader, operand: Place) -> Option<Definition> {
        let [Datum::Defined(inner)] = self.contents(operand)[..] else { return None };
        let [inner_pc, outer_pc] = [inner.step, reader.step].map(|step| self.log.step(step).pc);
        let program = self.program();
        let is_same_expression =
            program.place(outer_pc).is_some() && program.places(inner_pc).eq(program.places(outer_pc));
        let is_selection = matches!(program.instruction(inner_pc).operation, Operation::Select);
        (is_selection && is_same_expression && inner_pc < outer_pc).then_some(inner)
    }

    fn input_scalar(&self, input: &Input) -> Option<Scalar> {
        self.scalar_at(input.place, type_of_part(input.ty?, input.place.width())?)
    }

    fn weigh_addends(&self, inputs: &mut [Input]) {
        for input in inputs {
            input.weight = self.input_scalar(input).map(magnitude);
        }
    }

    fn weigh_product_and_addend(&self, dependence: &mut Dependence) {
        let [a, b, addend] = &mut dependence.inputs[..] else { return };
        self.weigh_addends(std::slice::from_mut(addend));
        let (Some(left), Some(right)) = (self.input_scalar(a), self.input_scalar(b)) else { return };
        a.weight = Some(product_magnitude([left, right]));
        b.weight = a.weight;
        dependence.terms.extend(self.loaded_factors(&dependence.inputs));
    }

    /// The polynomials of `exp` and its kin are sums of products too, but only one of loaded values is the user's.
    fn loaded_factors(&self, inputs: &[Input]) -> Option<[Scalar; 2]> {
        let [a, b] = inputs.first_chunk().filter(|factors| factors.iter().all(|it| self.is_loaded(it.place)))?;
        Some([self.input_scalar(a)?, self.input_scalar(b)?])
    }

    fn is_loaded(&self, place: Place) -> bool {
        matches!(self.contents(place)[..], [Datum::Defined(definition)]
            if self.log.instruction(definition.step).effects.data_flow == DataFlow::Memory)
    }

    /// The sources that a minimum or maximum did not take count for nothing.
    fn weigh_by_winning(&self, inputs: &mut [Input], reader: Reader, bits: Bits) {
        let result = self.log.result(reader.step, 0, reader.lane).and_then(|result| bits.of(result));
        for input in inputs {
            if self.input_scalar(input).is_some_and(|value| Some(value.bits) != result) {
                input.weight = Some(0.0);
            }
        }
    }

    /// For an instruction that only moves bits about, where each of these comes from. Compilers pack and unpack
    /// narrow numbers in all these ways.
    fn bit_sources(&self, reader: Reader, index: usize, bits: Bits) -> Option<Vec<BitSource>> {
        let instruction = self.log.instruction(reader.step);
        let sources = &instruction.sources;
        let literal = |source: usize| sources.get(source).and_then(Operand::constant);
        let each = |source_of: &dyn Fn(u32) -> BitSource| Some((bits.first..bits.end()).map(source_of).collect());
        let width = sources.first()?.ty.bits();
        match instruction.operation {
            Operation::Move => each(&|bit| Some((index, bit))),
            Operation::Pack => each(&|bit| Some(((bit / width) as usize, bit % width))),
            Operation::Unpack => each(&|bit| Some((0, index as u32 * instruction.results[index].ty.bits() + bit))),
            Operation::Convert(Convert { kind: Conversion::BetweenIntegers { saturate: false }, to, from }) => {
                let kept = to.bits().min(from.bits());
                each(&|bit| (bit < kept).then_some((0, bit)))
            }
            Operation::Bits(BitOp::Permute { mode }, _) => {
                let selector = self.operand_value(reader, &sources[2])? as u32;
                let selector = mode.map_or(selector, |mode| mode[selector as usize & 3]);
                each(&|bit| {
                    let choice = selector >> (bit / 8 * 4);
                    let within = if choice & 8 == 0 { bit % 8 } else { 7 };
                    Some(((choice as usize & 4) / 4, (choice & 3) * 8 + within))
                })
            }
            // Whole bytes are moved to unpack a number, and single bits to unpack a truth value. Other shifts and masks are arithmetic.
            Operation::Bits(BitOp::ShiftLeft, _) => {
                let count = literal(1).filter(|count| count % 8 == 0 || bits.width == 1)? as u32;
                each(&|bit| Some((0, bit.checked_sub(count)?)))
            }
            Operation::Bits(BitOp::ShiftRight, ty) if ty.kind() != Kind::Signed => {
                let count = literal(1).filter(|count| count % 8 == 0 || bits.width == 1)? as u32;
                each(&|bit| bit.checked_add(count).filter(|&from| from < width).map(|from| (0, from)))
            }
            Operation::Bits(BitOp::Logic(Logic::And), ty) if ty.kind() == Kind::Bits => {
                let keeps_bytes = |mask: &u64| mask.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xff));
                let mask = literal(1).filter(|mask| keeps_bytes(mask) || bits.width == 1)?;
                each(&|bit| (mask >> bit.min(63) & 1 != 0).then_some((0, bit)))
            }
            _ => None,
        }
    }
}

pub fn product_magnitude([left, right]: [Scalar; 2]) -> f64 {
    let product = magnitude(left) * magnitude(right);
    if product.is_nan() { f64::INFINITY } else { product }
}

/// Joins neighbouring bits into runs. If no bit is fixed, the result is a copy of those.
fn rearranged(reader: Reader, instruction: &Instruction, sources: &[BitSource]) -> Dependence {
    let continues = |a: &BitSource, b: &BitSource| a.is_some_and(|(source, bit)| *b == Some((source, bit + 1)));
    let places = sources.chunk_by(continues).filter_map(|run| {
        let (source, first) = run[0]?;
        Some(Place::part(reader, instruction.sources.get(source)?, Bits { first, width: run.len() as u32 }))
    });
    Dependence { is_copy: sources.iter().all(Option::is_some), ..Dependence::copy(places) }
}
