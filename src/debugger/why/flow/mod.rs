//! The dynamic dependence graph of a [`Log`], worked out edge by edge as it is asked for.
//!
//! [`Flow::contents`] goes from a place to the definitions that it held. [`Flow::dependence`] goes from a definition to
//! the places that it was made from. Going back and forth between them gives a dynamic slice, as in Agrawal and Horgan,
//! "Dynamic program slicing" (1990).

mod arithmetic;
mod calls;
mod conditions;
mod contents;
mod control_dependence;
mod copies;
mod datum;
mod products;
mod tensor_memory;
mod transfers;

pub use arithmetic::product_magnitude;
pub use datum::{Bits, Datum, Definition, Dependence, Input, Place, Reader, Role, Target, Unknown};
#[cfg(test)]
pub use products::type_of_element;

use self::conditions::Deciders;
use super::log::{Log, StepId};
use crate::debugger::expression::as_f64;
use crate::debugger::timeline::Edit;
use crate::ir::{DataFlow, MatrixOp, Operand, Operation, Warp, WarpOp};
use crate::machine::{Program, lanes_of};
use crate::ptx::{Kind, Type};
use crate::trace::Scalar;

pub struct Flow {
    pub log: Log,
    /// The user's changes in this launch.
    edits: Vec<Edit>,
    deciders: Deciders,
}

/// How far from zero a number is. A NaN is further than any.
fn magnitude(value: Scalar) -> f64 {
    let number = as_f64(value).unwrap_or(value.bits as f64);
    if number.is_nan() { f64::INFINITY } else { number.abs() }
}

/// The type of `width` bits that are all of a `ty` or one of its halves, if that says more than their size.
pub fn type_of_part(ty: Type, width: u32) -> Option<Type> {
    let half = Scalar::new(ty, 0).halves().map(|[low, _]| low.ty);
    [Some(ty), half].into_iter().flatten().find(|ty| ty.bits() == width && ty.kind() != Kind::Bits)
}

impl Flow {
    pub fn new(log: Log, edits: &[Edit]) -> Self {
        Self { deciders: Deciders::new(&log.launch.program), log, edits: edits.to_vec() }
    }

    pub fn program(&self) -> &Program {
        &self.log.launch.program
    }

    /// One lane of a step.
    pub fn reader(&self, step: StepId, lane: usize) -> Reader {
        let logged = self.log.step(step);
        Reader { warp: logged.warp, lane, depth: logged.depth, step }
    }

    pub fn dependence(&self, definition: Definition) -> Dependence {
        let reader = self.reader(definition.step, definition.lane);
        match definition.target {
            Target::Result { index, bits } => self.of_result(reader, index, bits),
            Target::Memory { access, address, size } => self.of_write(reader, access, address, size),
        }
    }

    fn of_result(&self, reader: Reader, index: usize, bits: Bits) -> Dependence {
        let instruction = self.log.instruction(reader.step);
        let own_sources = || instruction.sources.iter().map(move |source| Place::whole(reader, source));
        match (&instruction.operation, instruction.effects.data_flow) {
            (Operation::Matrix(MatrixOp::Multiply(multiply)), _) => self.of_product(reader, multiply, index, bits),
            (Operation::Matrix(MatrixOp::Transpose), _) => self.of_transpose(reader, bits),
            (Operation::Warp(Warp { op: WarpOp::Shuffle(mode), .. }), _) if index == 0 => {
                let [b, c] = [1, 2].map(|source| self.operand_value(reader, &instruction.sources[source]));
                let (Some(b), Some(c)) = (b, c) else { return Dependence::unknown(Unknown::Forgotten) };
                let (lane, _) = mode.source(reader.lane as u32, b as u32, c as u32);
                match self.partner(reader, lane as usize) {
                    Some((partner, source)) => Dependence::copy([Place::part(partner, source, bits)]),
                    None => Dependence::unknown(Unknown::Unset),
                }
            }
            (_, DataFlow::Copied | DataFlow::Computed) => self.of_arithmetic(reader, index, bits),
            (_, DataFlow::Memory) => self.of_load(reader, index, bits),
            (_, DataFlow::OtherLanes) => {
                let lanes = lanes_of(self.log.step(reader.step).active);
                Dependence::computed(lanes.map(|lane| Place::whole(Reader { lane, ..reader }, &instruction.sources[0])))
            }
            (_, DataFlow::Device | DataFlow::Schedule | DataFlow::None) => Dependence::computed(own_sources()),
            // A call's results are looked through, so only those of a barrier's reduction come here.
            (_, DataFlow::OtherWarps | DataFlow::Callee) => Dependence::unknown(Unknown::Opaque),
        }
    }

    /// Another lane's part in a shuffle, and the operand that it offers. It may be at another instruction.
    fn partner(&self, reader: Reader, lane: usize) -> Option<(Reader, &Operand)> {
        let own = self.log.step(reader.step);
        let (mut earlier, mut later) = self.log.steps_around(reader.warp, lane, reader.step);
        let candidates = [Some(reader.step).filter(|_| own.active & 1 << lane != 0), earlier.next(), later.next()];
        let is_shuffle = |&step: &StepId| {
            self.log.instruction(step).operation == self.log.instruction(reader.step).operation
                && self.log.step(step).clock.abs_diff(own.clock) <= 1
        };
        let step = candidates.into_iter().flatten().find(is_shuffle)?;
        Some((self.reader(step, lane), &self.log.instruction(step).sources[0]))
    }
}
