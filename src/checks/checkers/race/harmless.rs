//! Races by the letter of the memory model that libraries rely on, and that are therefore only notes.
//!
//! These are harmless although the value is used. One that is not used is for [`super::racing_reads`].

use rustc_hash::FxHashMap;

use super::classes::AccessClass;
use super::detector::Race;
use super::numbering::Numbering;
use crate::checks::code::Category;
use crate::checks::observer::{ClusterStart, Observation, reset_slots};
use crate::machine::{Mask, WarpId};

/// A shuffle or a vote.
#[derive(Clone, Copy, Default)]
pub struct Convergence {
    lanes: Mask,
    time: u64,
}

impl Convergence {
    /// Whether these lanes met here after `time`.
    pub fn joins(&self, lanes: Mask, time: u64) -> bool {
        self.lanes & lanes == lanes && self.time > time
    }
}

#[derive(Default)]
pub struct HarmlessRaces {
    /// For each warp, the last convergence of all its live lanes, and the last of only some.
    convergences: Vec<[Convergence; 2]>,
    /// When each block of the grid last made a strong store to global memory.
    last_signal: FxHashMap<u64, u64>,
    /// When each running block last made a strong load from it.
    last_poll: Vec<u64>,
}

impl HarmlessRaces {
    pub fn start(&mut self, start: &ClusterStart) {
        reset_slots(&mut self.convergences, &start.warps, |both| both.fill(Convergence::default()));
        reset_slots(&mut self.last_poll, &start.blocks, |time| *time = 0);
    }

    pub fn note_convergence(&mut self, at: &Observation) {
        let is_partial = at.warps[at.slot.warp].live & !at.step.partners != 0;
        let convergence = Convergence { lanes: at.step.partners, time: at.step.clock };
        self.convergences[at.slot.warp][usize::from(is_partial)] = convergence;
    }

    pub fn note_strong_global_access(&mut self, at: &Observation) {
        if at.category() == Category::Store {
            self.last_signal.insert(at.step.warp.id.block, at.step.clock);
        } else if at.category() == Category::Load {
            self.last_poll[at.slot.block] = at.step.clock;
        }
    }

    /// Why a race does no harm, if it does none. `other` made the earlier access; `classes` are those of both.
    pub fn reason(
        &self,
        at: &Observation,
        race: &Race,
        other: WarpId,
        [old, new]: [AccessClass; 2],
    ) -> Option<&'static str> {
        let Race { earlier, later, .. } = *race;
        let own = at.step.warp.id;
        if race.is_same_value && old.is_discard == new.is_discard {
            return Some("threads store one same value");
        }
        if old.seeds_swap && new.is_atomic || new.seeds_swap && old.is_atomic {
            return Some("the read is only the first guess of a compare-and-swap");
        }
        if !earlier.modifies() && !Numbering::is_agent(earlier) {
            let pair = 1 << earlier.lane() | 1 << later.lane();
            let lies_between = |it: &Convergence| it.joins(pair, earlier.time());
            if other == own && self.convergences[at.slot.warp].iter().any(lies_between) {
                return Some("the lanes meet at a shuffle or vote between the read and the write");
            }
            let has_signalled = self.last_signal.get(&other.block).is_some_and(|&time| time > earlier.time());
            if other.block != own.block && has_signalled && self.last_poll[at.slot.block] > earlier.time() {
                return Some("the blocks pass relaxed flags between the read and the write");
            }
        }
        None
    }

    /// The warp's last shuffle or vote of all its lanes, and its last of only some.
    pub fn convergences(&self, at: &Observation) -> [Convergence; 2] {
        self.convergences[at.slot.warp]
    }
}
