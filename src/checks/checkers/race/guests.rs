//! Accesses that may outlast the block whose shared memory they use: those of bulk stores, and of other blocks.

use super::shadow::Record;
use super::shared::Guest;
use super::vector_clock::Restriction;
use super::{Races, messages};
use crate::checks::observer::{MemoryAccess, Observation};
use crate::ir::{Asynchrony, Queue};
use crate::machine::first_lane;

impl Races<'_> {
    /// Shared memory ends with its block, which must therefore be ordered after all others who use it.
    pub(super) fn note_guest(&mut self, at: &mut Observation, access: &MemoryAccess, rank: u32, record: Record) {
        let asynchrony = at.instruction.effects.asynchrony;
        let is_bulk_store = asynchrony == Some(Asynchrony::Issue(Queue::Bulk));
        let is_from_another_block = rank != at.slot.rank && asynchrony.is_none();
        if is_bulk_store || is_from_another_block {
            let lane = first_lane(access.lanes);
            let guest = Guest { record: record.in_lane(lane), address: access.addresses[lane] };
            let shadow = &mut self.shared[at.slot.block_of_rank(rank)];
            if shadow.has_exited {
                return messages::report_access_after_exit(at, guest);
            }
            shadow.guests.retain(|old| (old.record.actor_number(), old.record.lane()) != (record.actor_number(), lane));
            shadow.guests.push(guest);
        }
    }

    pub(super) fn exit_block(&mut self, at: &mut Observation) {
        let shadow = &mut self.shared[at.slot.block];
        shadow.has_exited = true;
        if shadow.guests.is_empty() {
            return;
        }
        let clock = self.order.acquired_by_block(at);
        for guest @ Guest { record, .. } in shadow.guests.drain(..) {
            let actor = self.numbering.actor(record);
            let ordered = clock.covered_lanes(actor, record.time())
                | clock.restricted_lanes(Restriction::SharedMemory, actor, record.time())
                | clock.restricted_lanes(Restriction::NarrowScope, actor, record.time());
            if record.lanes() & !ordered == 0 {
                continue;
            }
            if clock.is_unsure_of(record.time()) {
                self.history.has_undecided_pair = true;
            } else {
                messages::report_early_exit(at, guest, self.numbering.owner(&self.order.agents, record));
            }
        }
    }
}
