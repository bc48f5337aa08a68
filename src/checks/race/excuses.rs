//! Races by the letter of the memory model that libraries rely on, and that are therefore only notes.

use rustc_hash::FxHashMap;

use super::classes::Class;
use super::judge::{Numbering, Race};
use crate::checks::site::Role;
use crate::checks::watch::{Moment, Start, renew};
use crate::machine::{Mask, WarpId};

#[derive(Default)]
pub struct Excuses {
    /// For each warp, the lanes and time of its last shuffle or vote of all live lanes, and of its last of any.
    converged: Vec<[(Mask, u64); 2]>,
    /// When each block last made a strong store to global memory, and when each running one last made a strong load.
    signalled: FxHashMap<u64, u64>,
    polled: Vec<u64>,
}

impl Excuses {
    pub fn start(&mut self, start: &Start) {
        renew(&mut self.converged, &start.warps, |meetings| *meetings = Default::default());
        renew(&mut self.polled, &start.blocks, |time| *time = 0);
    }

    pub fn converge(&mut self, at: &Moment) {
        let is_partial = at.warps[at.seat.warp].live & !at.step.partners != 0;
        self.converged[at.seat.warp][usize::from(is_partial)] = (at.step.partners, at.step.clock);
    }

    pub fn signal(&mut self, at: &Moment) {
        match at.site.role {
            Role::Store => _ = self.signalled.insert(at.step.warp.id.block, at.step.clock),
            Role::Load => self.polled[at.seat.block] = at.step.clock,
            _ => {}
        }
    }

    /// Why a race with an earlier access by `owner` does no harm.
    pub fn find(&self, at: &Moment, race: &Race, owner: WarpId, classes: &[Class]) -> Option<&'static str> {
        let (Race { earlier, later, .. }, own) = (*race, at.step.warp.id);
        let [old, new] = [earlier, later].map(|record| classes[record.pc() as usize]);
        let (was_read, pair) =
            (!earlier.writes() && !Numbering::is_agent(earlier), 1 << earlier.lane() | 1 << later.lane());
        let have_met = |&(lanes, time): &(Mask, u64)| lanes & pair == pair && time > earlier.time();
        let has_signalled = || self.signalled.get(&owner.block).is_some_and(|&time| time > earlier.time());
        match () {
            _ if race.is_same_value => Some("threads store one same value"),
            _ if old.seeds_swap && new.is_atomic || new.seeds_swap && old.is_atomic => {
                Some("the read is only the first guess of a compare-and-swap")
            }
            _ if was_read && owner == own && self.converged[at.seat.warp].iter().any(have_met) => {
                Some("the lanes meet at a shuffle or vote between the read and the write")
            }
            _ if was_read
                && owner.block != own.block
                && has_signalled()
                && self.polled[at.seat.block] > earlier.time() =>
            {
                Some("the blocks pass relaxed flags between the read and the write")
            }
            _ => None,
        }
    }
}
