//! Reading an instruction's operands while it runs, and the numbers in them.

use crate::ir::{Instruction, format_of};
use crate::machine::{Lanes, Step, each_lane};
use crate::ptx::Type;
use crate::trace::{Scalar, little_endian};

pub fn instruction<'s>(step: &'s Step) -> &'s Instruction {
    step.warp.launch.program.ir.instruction(step.pc)
}

/// The sources of a step, read before it runs, since its result may overwrite one of them.
#[derive(Default)]
pub struct Sources(Vec<Lanes<u64>>);

impl Sources {
    pub fn read(&mut self, step: &Step) {
        self.0.clear();
        self.0.extend(instruction(step).sources.iter().map(|operand| each_lane(|lane| step.value(operand, lane))));
    }

    pub fn get(&self, index: usize, lane: usize) -> u64 {
        self.0[index][lane]
    }
}

/// The type of each number in a value of type `ty`, and how many there are.
pub fn numbers_in(ty: Type) -> (Type, u32) {
    Scalar::new(ty, 0).halves().map_or((ty, 1), |[half, _]| (half.ty, 2))
}

/// Number `index` of those of type `ty` that are packed in `bits`.
pub fn part(ty: Type, bits: u64, index: u32) -> u64 {
    bits >> (index * ty.bits()) & ty.mask()
}

/// What a lane would load from `size` bytes, at most eight.
pub fn peek(step: &Step, lane: usize, address: u64, size: usize) -> Option<u64> {
    let mut bytes = [0; 8];
    step.warp.peek(lane, address, &mut bytes[..size])?;
    Some(little_endian(&bytes))
}

/// The distance from 1 to the next number of a float type.
pub fn epsilon(ty: Type) -> f64 {
    let format = format_of(ty).expect("the type is a float");
    0.5f64.powi(format.fraction_bits as i32)
}
