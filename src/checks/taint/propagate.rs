//! Which bits of an instruction's results are tainted, given those of its sources.
//!
//! Instructions that move, mask or select bits are followed exactly, since that is how padding and the values of idle
//! lanes are thrown away. Any other result is wholly tainted if any source is.

use super::value::{Form, RegisterTaints, ResultTaints, Taint, low_bits, sign_extended};
use crate::ir::{
    BitOp, Conversion, Convert, DataFlow, Instruction, IntegerOp, Logic, Operand, Operation, PointerOp, Vote, WarpOp,
    is_float_pair,
};
use crate::machine::{Mask, Step, lanes_of};
use crate::numeric::integer;
use crate::ptx::{Kind, Type};

/// Appends the taint on the results of an instruction that works on registers.
pub fn results(instruction: &Instruction, step: &Step, taints: &RegisterTaints, results: &mut ResultTaints) {
    let tainted = taints.lanes(instruction.reads.iter().copied());
    let mixes_lanes = matches!(instruction.effects.data_flow, DataFlow::OtherLanes | DataFlow::OtherWarps);
    for lane in lanes_of(if mixes_lanes && tainted != 0 { step.active } else { step.active & tainted }) {
        let sources = LaneSources { instruction, step, taints, lane };
        for (index, result) in instruction.results.iter().enumerate() {
            let Some(id) = result.register() else { continue };
            let width = step.warp.launch.program.ir.register(id).ty.bits();
            let taint = sources.result(index).and_then(|taint| taint.with_bits(taint.bits & low_bits(width)));
            results.extend(taint.map(|taint| (id, lane, taint)));
        }
    }
}

/// What an instruction does to tainted bits that it does not compute with.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    Copied,
    /// They move by this many places, and zeros fill the rest.
    Shifted(u32),
    /// They stay, and other bits are set, cleared or flipped.
    Masked,
    /// They are put together with the bits of other data.
    Merged,
}

impl Form {
    fn after(self, change: Change) -> Self {
        match (self, change) {
            (_, Change::Copied) => self,
            (Self::Word | Self::Masked, Change::Shifted(_)) => Self::Computed,
            // No copy of a struct moves part of a byte.
            (_, Change::Shifted(places)) if !places.is_multiple_of(8) => Self::Computed,
            (Self::Word, Change::Masked | Change::Merged) => Self::Masked,
            (Self::Narrow, Change::Merged) => Self::Mixed,
            _ => self,
        }
    }
}

/// A source's value, and which of its bits are tainted.
#[derive(Clone, Copy, Debug, Default)]
struct Bits {
    value: u128,
    tainted: u128,
}

impl Bits {
    fn good_zeros(self) -> u128 {
        !self.value & !self.tainted
    }

    fn good_ones(self) -> u128 {
        self.value & !self.tainted
    }
}

/// The tainted bits of the result of logic, a shift or a bit field. `None` if they cannot be told apart from the rest.
fn bit_operation(op: BitOp, ty: Type, [a, b, c, e]: [Bits; 4]) -> Option<(u128, Change)> {
    let width = ty.bits();
    let either = a.tainted | b.tainted;
    let extended =
        |bits, width| if ty.kind() == Kind::Signed { sign_extended(bits, width) } else { bits & low_bits(width) };
    Some(match op {
        BitOp::Not => (a.tainted, Change::Masked),
        BitOp::Logic(Logic::And) => (either & !a.good_zeros() & !b.good_zeros(), Change::Masked),
        BitOp::Logic(Logic::Or) => (either & !a.good_ones() & !b.good_ones(), Change::Merged),
        BitOp::Logic(Logic::Xor) => (either, Change::Masked),
        BitOp::ShiftLeft if b.tainted == 0 => {
            (a.tainted.unbounded_shl(b.value as u32), Change::Shifted(b.value as u32))
        }
        BitOp::ShiftRight if b.tainted == 0 => {
            let places = (b.value as u32).min(width);
            (extended(a.tainted, width) >> places, Change::Shifted(places))
        }
        BitOp::FunnelShift { left, clamp } if c.tainted == 0 => {
            let places = integer::bit_count(c.value as u32, clamp);
            let change = if places.is_multiple_of(8) { Change::Merged } else { Change::Shifted(places) };
            ((b.tainted << 32 | a.tainted) >> if left { 32 - places } else { places }, change)
        }
        BitOp::Permute { mode } if c.tainted == 0 => {
            let selector = mode.map_or(c.value as u32, |selectors| selectors[c.value as usize & 3]);
            (integer::prmt(a.tainted as u32, b.tainted as u32, selector).into(), Change::Merged)
        }
        BitOp::Extract if b.tainted | c.tainted == 0 => {
            let (start, length) = (u32::from(b.value as u8).min(width), u32::from(c.value as u8).min(width));
            (extended(extended(a.tainted, width) >> start, length), Change::Shifted(start))
        }
        BitOp::Insert if c.tainted | e.tainted == 0 => {
            let bits = integer::bfi_64(a.tainted as u64, b.tainted as u64, c.value as u32, e.value as u32);
            (bits.into(), Change::Merged)
        }
        BitOp::Extend { clamp } if b.tainted == 0 => {
            (extended(a.tainted, integer::bit_count(b.value as u32, clamp)), Change::Shifted(0))
        }
        BitOp::ShiftLeft | BitOp::ShiftRight | BitOp::FunnelShift { .. } | BitOp::Permute { .. } => return None,
        BitOp::Extract | BitOp::Insert | BitOp::Extend { .. } | BitOp::Mask { .. } => return None,
        BitOp::IsZero | BitOp::TruthTable { .. } | BitOp::CountOnes | BitOp::LeadingZeros => return None,
        BitOp::Reverse | BitOp::FindHighest { .. } | BitOp::FindNth => return None,
    })
}

/// One lane's view of an instruction.
#[derive(Clone, Copy)]
struct LaneSources<'a> {
    instruction: &'a Instruction,
    step: &'a Step<'a>,
    taints: &'a RegisterTaints,
    lane: usize,
}

impl LaneSources<'_> {
    fn taint(&self, source: usize) -> Option<&Taint> {
        self.taints.of_operand(self.instruction.source(source)?, self.lane)
    }

    fn bits(&self, source: usize) -> Bits {
        let value = self.step.value(self.instruction.source(source), self.lane).into();
        Bits { value, tainted: self.taint(source).map_or(0, |taint| taint.bits) }
    }

    /// The taint of all sources together.
    fn any(&self) -> Option<Taint> {
        self.instruction.reads.iter().map(|&id| self.taints.get(id, self.lane).cloned()).fold(None, Taint::join)
    }

    fn computed(&self, bits: u128) -> Option<Taint> {
        self.any()?.computed(bits)
    }

    fn changed(&self, bits: u128, change: Change) -> Option<Taint> {
        let taint = self.any()?.with_bits(bits)?;
        let form = taint.form.after(change);
        Some(taint.with_form(form))
    }

    /// The taint on the `index`th result.
    fn result(&self, index: usize) -> Option<Taint> {
        use Operation::*;
        match self.instruction.operation {
            Move => self.taints.of_operand(self.instruction.source_parts(0).get(index)?, self.lane).cloned(),
            Pack => self.packed(),
            Unpack => {
                let width = self.instruction.results[index].ty.bits();
                self.changed(self.bits(0).tainted >> (index as u32 * width) & low_bits(width), Change::Copied)
            }
            Select if self.taint(2).is_none() => self.taint(if self.bits(2).value != 0 { 0 } else { 1 }).cloned(),
            Pointer(PointerOp::ToGeneric(_) | PointerOp::FromGeneric(_)) => self.taint(0).cloned(),
            Bits(op, ty) => match bit_operation(op, ty, [0, 1, 2, 3].map(|source| self.bits(source))) {
                Some((bits, Change::Merged)) if !self.merges_data(op) => self.changed(bits, Change::Masked),
                Some((bits, change)) => self.changed(bits, change),
                None => self.computed(u128::MAX),
            },
            Integer(IntegerOp::Mul(_), _) if [0, 1].iter().any(|&n| self.bits(n).good_zeros() == u128::MAX) => None,
            // A carry goes only upward.
            Integer(IntegerOp::Add { saturate: false } | IntegerOp::Sub { saturate: false }, _) => {
                let bits = self.any()?.bits;
                self.computed(bits | bits.wrapping_neg())
            }
            Convert(convert) => self.converted(convert),
            Float(_, form) if is_float_pair(form.ty) => self.computed(each_half(self.any()?.bits, 16)),
            FloatPairs(..) => self.computed(each_half(self.any()?.bits, 32)),
            Warp(warp) => self.across_lanes(Some(warp.op), index),
            Barrier(_) => self.across_lanes(None, index),
            Select | SelectBySign { .. } | Pointer(_) | Integer(..) | Float(..) | MixedFloat(..) => {
                self.computed(u128::MAX)
            }
            Compare(_) | CancelQuery(_) | Video(_) | Stack(_) | Hint(_) | Mbarrier(..) | SystemCall(_) => {
                self.computed(u128::MAX)
            }
            Texture(_) => self.computed(u128::MAX),
            // The tracker follows what goes through memory, matrices and calls.
            Load(_) | Store(_) | Atomic(_) | Matrix(_) | AsyncCopy(_) | TensorMap(_) | Call(_) => None,
            TensorMemory(_) | BulkClear => None,
            Fence(_) | AsyncGroup(_) | Branch(_) | Switch(_) | Return | Exit | Trap | Sleep | Refused(_) => None,
        }
    }

    /// Whether the first two sources both hold data, and not just zeros or a constant mask.
    fn merges_data(&self, op: BitOp) -> bool {
        let is_filler =
            |source: &Operand| source.constant().is_some_and(|bits| bits == 0 || matches!(op, BitOp::Logic(_)));
        !self.instruction.sources.iter().take(2).any(is_filler)
    }

    fn packed(&self) -> Option<Taint> {
        let parts = self.instruction.source_parts(0);
        let bits_of = |(index, part): (u32, &Operand)| {
            self.taints.of_operand(part, self.lane).map_or(0, |taint| taint.bits << (index * part.ty.bits()))
        };
        let taint = self.any()?.with_bits((0..).zip(parts).map(bits_of).fold(0, |all, bits| all | bits))?;
        let is_widened = parts.iter().any(|part| part.constant() == Some(0));
        Some(if is_widened || taint.form > Form::Word { taint } else { taint.with_form(Form::Mixed) })
    }

    fn converted(&self, Convert { to, from, kind }: Convert) -> Option<Taint> {
        let (a, b) = (self.bits(0).tainted, self.bits(1).tainted);
        match kind {
            Conversion::BetweenIntegers { saturate: false } => {
                let extended = |bits, ty: Type| match ty.kind() {
                    Kind::Signed => sign_extended(bits, ty.bits()),
                    _ => bits & low_bits(ty.bits()),
                };
                let change = if to.bits() > from.bits() { Change::Shifted(0) } else { Change::Copied };
                self.changed(extended(extended(a, from), to), change)
            }
            // Each of two sources gives one half.
            Conversion::BetweenFloats(_) if self.instruction.source(1).is_some() => {
                let half = to.bits() / 2;
                self.computed(each_half(u128::from(a != 0) << half | u128::from(b != 0), half))
            }
            Conversion::BetweenIntegers { .. } | Conversion::PackIntegers | Conversion::ToInteger { .. } => {
                self.computed(u128::MAX)
            }
            // Each number keeps to its own part of the result.
            Conversion::Packed(conversion) if conversion.count == 2 && conversion.from.bits() == 32 => {
                let width = conversion.to.bits();
                let part = |is_tainted: bool| if is_tainted || self.bits(2).tainted != 0 { low_bits(width) } else { 0 };
                self.computed(part(a != 0) << width | part(b != 0))
            }
            Conversion::Packed(_) | Conversion::FromInteger(_) | Conversion::BetweenFloats(_) => {
                self.computed(u128::MAX)
            }
        }
    }

    /// For an operation across a warp, or with `None` a barrier's reduction.
    fn across_lanes(&self, op: Option<WarpOp>, index: usize) -> Option<Taint> {
        let in_lane = |lane| Self { lane, ..*self };
        if let Some(WarpOp::Shuffle(_)) = op {
            let source = in_lane(self.step.warp.shuffled_lane(self.step.pc, self.lane));
            let choice = self.taint(1).and_then(|choice| choice.computed(u128::MAX));
            return choice.or(source.taint(0).filter(|_| index == 0).cloned());
        }
        let has_bit_for_each_lane = matches!(op, Some(WarpOp::Vote(Vote::Ballot) | WarpOp::MatchAny(_)));
        let members = match self.instruction.members() {
            Some(mask) => self.step.value(mask, self.lane) as Mask,
            None => Mask::MAX,
        };
        let from_lane = |lane| in_lane(lane).computed(if has_bit_for_each_lane { 1 << lane } else { u128::MAX });
        lanes_of(self.step.active & members).map(from_lane).fold(None, Taint::join)
    }
}

/// Each of two halves of this width is wholly tainted if any of its bits is.
fn each_half(bits: u128, width: u32) -> u128 {
    let halves = [low_bits(width), low_bits(width) << width];
    halves.into_iter().filter(|half| bits & half != 0).sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The result of an operation on 32 bits, written from the PTX manual.
    fn evaluate(op: BitOp, ty: Type, [a, b, c, e]: [u32; 4]) -> u32 {
        let bit = |value: u32, index: u32| value >> index.min(31) & 1;
        let from_bits = |of: &dyn Fn(u32) -> u32| (0..32).map(|index| of(index) << index).sum();
        let is_signed = ty == Type::S32;
        match op {
            BitOp::Not => !a,
            BitOp::Logic(Logic::And) => a & b,
            BitOp::Logic(Logic::Or) => a | b,
            BitOp::Logic(Logic::Xor) => a ^ b,
            BitOp::ShiftLeft => a.unbounded_shl(b),
            BitOp::ShiftRight if is_signed => (a as i32).unbounded_shr(b) as u32,
            BitOp::ShiftRight => a.unbounded_shr(b),
            BitOp::FunnelShift { left: true, .. } => ((u64::from(b) << 32 | u64::from(a)) << (c % 32) >> 32) as u32,
            BitOp::FunnelShift { .. } => ((u64::from(b) << 32 | u64::from(a)) >> (c % 32)) as u32,
            BitOp::Permute { .. } => integer::prmt(a, b, c),
            BitOp::Extract => {
                let sign = if is_signed && c != 0 { bit(a, b + c - 1) } else { 0 };
                from_bits(&|index| if index < c && b + index < 32 { bit(a, b + index) } else { sign })
            }
            BitOp::Insert => {
                from_bits(&|index| if (c..c + e).contains(&index) { bit(a, index - c) } else { bit(b, index) })
            }
            _ => unreachable!("it is not among the operations under test"),
        }
    }

    const EXACT: [BitOp; 11] = [
        BitOp::Not,
        BitOp::Logic(Logic::And),
        BitOp::Logic(Logic::Or),
        BitOp::Logic(Logic::Xor),
        BitOp::ShiftLeft,
        BitOp::ShiftRight,
        BitOp::FunnelShift { left: true, clamp: false },
        BitOp::FunnelShift { left: false, clamp: false },
        BitOp::Permute { mode: None },
        BitOp::Extract,
        BitOp::Insert,
    ];

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn a_bit_is_tainted_just_if_tainted_bits_can_change_it(
            op in prop::sample::select(&EXACT[..]),
            ty in prop::sample::select(&[Type::B32, Type::S32][..]),
            [a, b, mut b_tainted, a_tainted] in any::<[u32; 4]>(),
            counts in [0..40u32, 0..40u32, 0..40u32],
            selector in 0..0x10000u32,
        ) {
            let mut values = [a, b, counts[1], counts[2]];
            match op {
                BitOp::ShiftLeft | BitOp::ShiftRight | BitOp::Extract => (values[1], b_tainted) = (counts[0], 0),
                BitOp::Permute { .. } => values[2] = selector,
                _ => {}
            }
            let tainted = [a_tainted, b_tainted, 0, 0];
            let sources = std::array::from_fn(|n| Bits { value: values[n].into(), tainted: tainted[n].into() });
            let (claimed, _) = bit_operation(op, ty, sources).unwrap();
            // Each bit of a result depends on at most one bit of each source, so these four runs show all that it can
            // be.
            let runs = [[0, 0], [0, !0], [!0, 0], [!0, !0]].map(|[for_a, for_b]: [u32; 2]| {
                let fill = |n: usize, with: u32| values[n] & !tainted[n] | with & tainted[n];
                evaluate(op, ty, [fill(0, for_a), fill(1, for_b), values[2], values[3]])
            });
            prop_assert_eq!(claimed as u32, runs.iter().fold(0, |all, run| all | run ^ runs[0]));
        }
    }

    #[test]
    fn a_tainted_count_spoils_the_whole_result() {
        let count = Bits { value: 1, tainted: 1 };
        assert_eq!(bit_operation(BitOp::ShiftLeft, Type::B32, [Bits::default(), count, count, count]), None);
    }

    #[test]
    fn padding_survives_a_copy_by_bytes_and_a_number_does_not() {
        let after = |form: Form, changes: &[Change]| changes.iter().fold(form, |form, &change| form.after(change));
        assert_eq!(after(Form::Narrow, &[Change::Shifted(0), Change::Shifted(8), Change::Merged]), Form::Mixed);
        assert_eq!(after(Form::Mixed, &[Change::Shifted(16), Change::Masked]), Form::Mixed);
        assert_eq!(after(Form::Mixed, &[Change::Shifted(1)]), Form::Computed);
        assert_eq!(after(Form::Word, &[Change::Shifted(8)]), Form::Computed);
        assert_eq!(after(Form::Word, &[Change::Masked, Change::Merged]), Form::Masked);
    }
}
