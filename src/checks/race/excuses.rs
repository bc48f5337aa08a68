//! Races by the letter of the memory model that libraries rely on, and that are therefore only notes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::classes::Class;
use super::judge::{Numbering, Race};
use crate::checks::site::{Role, Site, Sites};
use crate::checks::watch::{Moment, Start, renew};
use crate::machine::{Mask, Pc, WarpId};

#[derive(Default)]
pub struct Excuses {
    /// For each warp, the lanes and time of its last shuffle or vote of all live lanes, and of its last of any.
    converged: Vec<[(Mask, u64); 2]>,
    /// When each block last made a strong store to global memory, and when each running one last made a strong load.
    signalled: FxHashMap<u64, u64>,
    polled: Vec<u64>,
    /// The answers of [`is_replicated_update`].
    updates: FxHashMap<[Pc; 2], bool>,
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
    pub fn find(&mut self, at: &Moment, race: &Race, owner: WarpId, classes: &[Class]) -> Option<&'static str> {
        let (Race { earlier, later, .. }, own) = (*race, at.step.warp.id);
        let [old, new] = [earlier, later].map(|record| classes[record.spot().0 as usize]);
        let (was_read, pair) =
            (!earlier.writes() && !Numbering::is_agent(earlier), 1 << earlier.lane() | 1 << later.lane());
        let have_met = |&(lanes, time): &(Mask, u64)| lanes & pair == pair && time > earlier.time();
        let has_signalled = || self.signalled.get(&owner.block).is_some_and(|&time| time > earlier.time());
        let pcs =
            if later.writes() { [earlier, later] } else { [later, earlier] }.map(|record| at.spots().pc(record.spot()));
        let is_replicated = *self.updates.entry(pcs).or_insert_with(|| is_replicated_update(at.sites, pcs));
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
            _ if is_replicated && owner.block == own.block => Some("the reader drops what it reads"),
            _ => None,
        }
    }
}

/// Whether a load and a store are the way in which Triton updates a tensor that is smaller than the block: several
/// threads load each element, and all that they make of it goes to stores whose guard lets just one of them through.
fn is_replicated_update(sites: &Sites, [load, store]: [Pc; 2]) -> bool {
    let (from, to) = (sites.at(load), sites.at(store));
    let is_for_one =
        |site: &Site| site.role == Role::Store && site.info.guard.is_some_and(|own| Some(own) != from.info.guard);
    if from.role != Role::Load || !is_for_one(to) || from.syntax.operands.get(1) != to.syntax.operands.first() {
        return false;
    }
    let mut derived: FxHashSet<_> = from.info.writes.iter().collect();
    sites.all[load as usize + 1..].iter().all(|site| {
        let is_user = site.info.reads.iter().chain(&site.info.guard).any(|id| derived.contains(id));
        derived.extend(site.info.writes.iter().filter(|_| is_user));
        !is_user || site.role == Role::Other && !site.info.writes.is_empty() || is_for_one(site) && site.has("global")
    })
}
