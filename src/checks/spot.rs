//! Instructions together with the calls that led to them.
//!
//! In a debug build even `atomicAdd` is a call, so an instruction alone would not say where in a kernel something is.

use rustc_hash::FxHashMap;

use crate::machine::Pc;

/// An instruction under some calls. Under none, its number is its [`Pc`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spot(pub u32);

#[derive(Default)]
pub struct Spots {
    instructions: u32,
    /// The call and the instruction of each spot that has a call.
    nested: Vec<(Spot, Pc)>,
    numbers: FxHashMap<(Spot, Pc), Spot>,
}

impl Spots {
    /// Beyond this many, calls are left out.
    pub const MOST: usize = 1 << 21;

    pub fn new(instructions: usize) -> Self {
        Self { instructions: instructions as u32, ..Self::default() }
    }

    pub fn under(&mut self, call: Spot, pc: Pc) -> Spot {
        if let Some(&known) = self.numbers.get(&(call, pc)) {
            return known;
        }
        let next = self.instructions as usize + self.nested.len();
        // A recursive call counts as the first of its kind.
        let first = self.outward(call).find(|&outer| self.pc(outer) == pc);
        let spot = match first {
            Some(first) => first,
            None if next >= Self::MOST => return Spot(pc),
            None => {
                self.nested.push((call, pc));
                Spot(next as u32)
            }
        };
        *self.numbers.entry((call, pc)).or_insert(spot)
    }

    fn parts(&self, spot: Spot) -> Option<(Spot, Pc)> {
        Some(self.nested[spot.0.checked_sub(self.instructions)? as usize])
    }

    pub fn pc(&self, spot: Spot) -> Pc {
        self.parts(spot).map_or(spot.0, |(_, pc)| pc)
    }

    fn outward(&self, spot: Spot) -> impl Iterator<Item = Spot> {
        std::iter::successors(Some(spot), |&spot| Some(self.parts(spot)?.0))
    }

    /// The instruction, then each call.
    pub fn stack(&self, spot: Spot) -> Vec<Pc> {
        self.outward(spot).map(|spot| self.pc(spot)).collect()
    }

    /// The instructions at which two stacks part, going in from the kernel.
    pub fn fork(&self, a: Spot, b: Spot) -> Option<(Pc, Pc)> {
        self.stack(a).into_iter().rev().zip(self.stack(b).into_iter().rev()).find(|(a, b)| a != b)
    }
}
