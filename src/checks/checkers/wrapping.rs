//! A 32-bit offset that wraps on its way to an address in global memory.
//!
//! An offset that was meant to lie in a buffer can wrap only if that buffer has 2 GiB or more, so other launches are not
//! watched. It is a note, since a ring buffer or a hash may wrap on purpose.

use rustc_hash::FxHashMap;

use crate::checks::code::Code;
use crate::checks::observer::{Checker, Observation, Subscription};
use crate::checks::report::{FindingKey, Kind};
use crate::ir::{
    AddressSpace, BitOp, Conversion, Convert, Direction, Instruction, IntegerOp, Operation, Pc, PointerOp, ProductPart,
    RegisterId,
};
use crate::machine::lanes_of;
use crate::ptx::Type;

pub const SMALLEST_WATCHED_BUFFER: u64 = 1 << 31;

pub struct WrappingOffsets {
    /// The 32-bit registers that lead to an address, each with whether it is widened as a signed number.
    offsets: FxHashMap<RegisterId, bool>,
}

/// The type of a sum, a product or a left shift that keeps only the low bits of its result.
fn wrapping_type(instruction: &Instruction) -> Option<Type> {
    use {IntegerOp::*, ProductPart::Low};
    match instruction.operation {
        Operation::Integer(Add { saturate: false } | Mul(Low) | Mad { part: Low, .. }, ty) => Some(ty),
        Operation::Bits(BitOp::ShiftLeft, ty) => Some(ty),
        _ => None,
    }
}

/// The type of the 32-bit sources that an instruction widens to 64 bits.
fn widened_type(instruction: &Instruction) -> Option<Type> {
    use {IntegerOp::*, ProductPart::Wide};
    let ty = match instruction.operation {
        Operation::Integer(Mul(Wide) | Mad { part: Wide, .. }, ty) => ty,
        Operation::Convert(Convert { to, from, kind: Conversion::BetweenIntegers { .. } }) if to.bits() == 64 => from,
        _ => return None,
    };
    (ty.bits() == 32).then_some(ty)
}

/// Whether all that wraps in its sources shows in its result.
fn passes_on(instruction: &Instruction) -> bool {
    wrapping_type(instruction).is_some()
        || matches!(
            instruction.operation,
            Operation::Move | Operation::Pointer(PointerOp::ToGeneric(_) | PointerOp::FromGeneric(_))
        )
}

impl WrappingOffsets {
    pub fn new(code: &Code) -> Self {
        let ir = code.ir;
        let addresses = ir.instructions.iter().flat_map(|instruction| &instruction.addresses);
        let global = addresses.filter(|address| matches!(address.space, AddressSpace::Global | AddressSpace::Generic));
        let bases = global.filter_map(|address| address.used_register());
        let wide = ir.slice(bases, Direction::Backward, |_, it| passes_on(it) || widened_type(it).is_some());
        let mut offsets = FxHashMap::default();
        for is_signed in [true, false] {
            let widens = |it: &&Instruction| {
                widened_type(it).is_some_and(|ty| (ty == Type::S32) == is_signed)
                    && it.writes.iter().any(|id| wide.contains(id))
            };
            let sources = ir.instructions.iter().filter(widens).flat_map(|it| it.reads.iter().copied());
            let narrow = sources.filter(|&id| ir.register(id).ty.bits() == 32);
            let slice = ir.slice(narrow, Direction::Backward, |_, it| passes_on(it));
            offsets.extend(slice.into_iter().map(|id| (id, is_signed)));
        }
        Self { offsets }
    }

    /// If the instruction computes an offset, whether that is signed.
    fn signedness(&self, instruction: &Instruction) -> Option<bool> {
        wrapping_type(instruction).filter(|ty| matches!(ty, Type::B32 | Type::U32 | Type::S32))?;
        self.offsets.get(instruction.writes.first()?).copied()
    }
}

/// What a lane would compute if no bits were lost.
fn exact_result(at: &Observation, lane: usize, is_signed: bool) -> i128 {
    let [a, b, c] = [0, 1, 2].map(|index| {
        let source = at.instruction.source(index);
        let bits = at.step.value(source, lane) as u32;
        // Compilers subtract a constant by adding its negative, also from an unsigned number.
        let is_constant = source.is_some_and(|source| source.constant().is_some());
        if is_signed || is_constant { i128::from(bits as i32) } else { i128::from(bits) }
    });
    match at.instruction.operation {
        Operation::Integer(IntegerOp::Add { .. }, _) => a + b,
        Operation::Integer(..) => a * b + c,
        _ => a << b.clamp(0, 32),
    }
}

impl Checker for WrappingOffsets {
    fn subscribe(&self, _: Pc, instruction: &Instruction) -> Subscription {
        Subscription { before: self.signedness(instruction).is_some(), ..Subscription::default() }
    }

    fn before(&mut self, at: &mut Observation) {
        let Some(is_signed) = self.signedness(at.instruction) else { return };
        let (largest, kind) = if is_signed { (i32::MAX.into(), "a signed") } else { (u32::MAX.into(), "an unsigned") };
        let mut results = lanes_of(at.step.active).map(|lane| (lane, exact_result(at, lane, is_signed)));
        let Some((lane, exact)) = results.find(|&(_, exact)| exact > largest) else { return };
        at.report(FindingKey::note(Kind::OutOfBounds, at.step.context), |step| {
            let summary =
                format!("an offset wraps on its way to an address: {exact} does not fit in {kind} 32-bit number");
            step.draft(lane, summary, "computes it")
        });
    }
}
