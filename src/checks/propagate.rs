//! Which bits of an instruction's results are suspect, given those of its sources.
//!
//! Instructions that move, mask or select bits are followed exactly, since that is how padding and the values of idle
//! lanes are thrown away. Any other result is wholly suspect if any source is.

use super::site::{Site, Source};
use super::taint::{Marked, Taint};
use crate::machine::{RegisterId, Step, lanes_of};
use crate::numeric::integer;
use crate::ptx::{Kind, Type};

pub fn low_bits(count: u32) -> u128 {
    !u128::MAX.unbounded_shl(count)
}

/// Appends the marks on the results, by register and lane.
pub fn results(site: &Site, step: &Step, marked: &Marked, results: &mut Vec<(RegisterId, usize, Taint)>) {
    let suspect = marked.lanes(&site.info.reads);
    let is_collective = matches!(site.opcode(), "shfl" | "vote" | "match" | "redux" | "bar" | "barrier");
    for lane in lanes_of(if is_collective && suspect != 0 { step.active } else { step.active & suspect }) {
        let operands = Operands { site, step, marked, lane };
        for (index, id) in site.parts(0).iter().enumerate().filter_map(|(i, part)| Some((i, part.register()?))) {
            let taint = if is_collective { operands.collective(index) } else { operands.result(index) };
            let width = step.warp.launch.program.register(id).ty.bits();
            results
                .extend(taint.and_then(|taint| taint.with_bits(taint.bits & low_bits(width))).map(|t| (id, lane, t)));
        }
    }
}

/// One lane's view of an instruction.
#[derive(Clone, Copy)]
struct Operands<'a> {
    site: &'a Site<'a>,
    step: &'a Step<'a>,
    marked: &'a Marked,
    lane: usize,
}

impl Operands<'_> {
    fn taint(&self, operand: usize) -> Option<&Taint> {
        self.marked.get(self.site.operand(operand), self.lane)
    }

    fn bits(&self, operand: usize) -> u128 {
        self.taint(operand).map_or(0, |taint| taint.bits)
    }

    fn value(&self, operand: usize) -> u128 {
        self.site.operand(operand).value(self.step.warp.registers, self.lane).into()
    }

    /// The marks of all sources together.
    fn any(&self) -> Option<Taint> {
        self.site.info.reads.iter().map(|&id| self.marked.of(id, self.lane).cloned()).fold(None, Taint::join)
    }

    fn result(&self, index: usize) -> Option<Taint> {
        let (site, any, ty) = (self.site, self.any()?, self.site.ty());
        let ([a, b, c], width) = ([1, 2, 3].map(|operand| self.bits(operand)), ty.bits());
        // A suspect bit is cleared by a good zero, and set by a good one.
        let (zeros, ones) = (|n| !self.value(n) & !self.bits(n), |n| self.value(n) & !self.bits(n));
        let is_integer = site.types.iter().all(|ty| ty.kind() != Kind::Float);
        let moved = match site.opcode() {
            "mov" => return self.moved(index),
            "selp" if c == 0 => return self.taint(if self.value(3) != 0 { 1 } else { 2 }).cloned(),
            "cvta" | "not" => a,
            "cvt" if is_integer && site.operands.len() == 2 => a & low_bits(site.types.last()?.bits().min(width)),
            "and" => (a | b) & !zeros(1) & !zeros(2),
            "or" => (a | b) & !ones(1) & !ones(2),
            "xor" => a | b,
            "shl" if b == 0 => a.unbounded_shl(self.value(2) as u32),
            "shr" if b == 0 => a.unbounded_shr(self.value(2) as u32),
            "shf" if c == 0 => {
                let amount = integer::bit_count(self.value(3) as u32, site.has("clamp"));
                (b << 32 | a) >> if site.has("l") { 32 - amount } else { amount }
            }
            "prmt" if c == 0 && site.syntax.modifiers.len() == 1 => {
                integer::prmt(a as u32, b as u32, self.value(3) as u32).into()
            }
            "bfe" if b | c == 0 => a.unbounded_shr(self.value(2) as u8 as u32) & low_bits(self.value(3) as u8 as u32),
            "bfi" if c | self.bits(4) == 0 => {
                integer::bfi_64(a as u64, b as u64, self.value(3) as u32, self.value(4) as u32).into()
            }
            "mul" if is_integer && [1, 2].into_iter().any(|n| zeros(n) == u128::MAX) => 0,
            // A carry goes only upward.
            "add" | "sub" if is_integer => return any.computed(any.bits | any.bits.wrapping_neg()),
            "cvt" if site.operands.len() == 3 && !is_integer => {
                let half = |bits: u128| if bits == 0 { 0 } else { low_bits(width / 2) };
                return any.computed(half(a) << (width / 2) | half(b));
            }
            "add" | "sub" | "mul" | "fma" | "min" | "max" | "neg" | "abs"
                if matches!(ty, Type::F16x2 | Type::Bf16x2) =>
            {
                let half = |mask: u128| if any.bits & mask == 0 { 0 } else { mask };
                return any.computed(half(0xffff) | half(0xffff_0000));
            }
            _ => return any.computed(u128::MAX),
        };
        any.with_bits(moved)
    }

    /// `mov` copies, packs or unpacks.
    fn moved(&self, index: usize) -> Option<Taint> {
        let (to, from, width) = (self.site.parts(0), self.site.parts(1), self.site.ty().bits());
        let of = |&part: &Source| self.marked.get(part, self.lane);
        if to.len() == from.len() {
            return of(&from[index]).cloned();
        }
        let (to_width, from_width) = (width / to.len() as u32, width / from.len() as u32);
        let parts = (0..).zip(from).map(|(n, part)| of(part)?.with_bits(of(part)?.bits << (n * from_width)));
        let whole = parts.fold(None, Taint::join)?;
        whole.with_bits(whole.bits >> (index as u32 * to_width) & low_bits(to_width))
    }

    fn collective(&self, index: usize) -> Option<Taint> {
        let (site, in_lane) = (self.site, |lane| Self { lane, ..*self });
        if site.opcode() == "shfl" {
            let source = in_lane(site.shuffled_lane(self.step.warp.registers, self.lane));
            let choice = self.taint(2).and_then(|choice| choice.computed(u128::MAX));
            return choice.or(source.taint(1).filter(|_| index == 0).cloned());
        }
        // These give one bit for each lane.
        let is_bitwise = site.has("ballot") || site.opcode() == "match" && site.has("any");
        let of_lane = |lane| in_lane(lane).any()?.computed(if is_bitwise { 1 << lane } else { u128::MAX });
        let members = if site.has("sync") { self.value(site.operands.len() - 1) as u32 } else { u32::MAX };
        lanes_of(self.step.active & members).map(of_lane).fold(None, Taint::join)
    }
}
