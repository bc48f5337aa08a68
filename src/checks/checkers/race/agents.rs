//! Giving each access of an asynchronous instruction to the agent that makes it.

use std::ops::Range;

use super::Races;
use super::happens_before::Work;
use crate::checks::observer::{Area, MemoryAccess, Observation};
use crate::ir::{AccessKind, Asynchrony, Queue};
use crate::machine::{first_lane, lanes_where};

/// An access of a bulk copy, which is held back until the copy names the mbarrier that ends it.
pub struct PendingAccess {
    kind: AccessKind,
    area: Area,
    base: u64,
    bytes: Range<usize>,
}

impl Races<'_> {
    pub(super) fn asynchronous_access(&mut self, at: &mut Observation, access: &MemoryAccess, asynchrony: Asynchrony) {
        let id = at.step.warp.id;
        match asynchrony {
            Asynchrony::Issue(queue) => {
                let is_bulk_read = queue == Queue::Bulk && access.kind == AccessKind::Read;
                let agent = self.order.agent(id, if is_bulk_read { Work::BulkReads } else { Work::Queue(queue) });
                self.access_by(at, access, agent);
            }
            Asynchrony::Mbarrier(op) => {
                // This comes first, since a wait must follow the initialisation without the help of what it waits for.
                self.access_by(at, access, id.into());
                let Some(order) = at.instruction.effects.order else { return };
                let mut left = access.lanes;
                while left != 0 {
                    let address = access.addresses[first_lane(left)];
                    let lanes = left & lanes_where(|lane| access.addresses[lane] == address);
                    self.order.use_mbarrier(at, address, lanes, op, order);
                    left &= !lanes;
                }
            }
            Asynchrony::IssueOnBarrier => {
                if access.is_at_mbarrier() && self.pending.iter().any(|pending| pending.kind != AccessKind::Read) {
                    self.complete_copy(at, access);
                } else {
                    let MemoryAccess { kind, area, base, start, end, .. } = *access;
                    match self.pending.last_mut() {
                        // A tensor copy comes row by row.
                        Some(last) if (last.kind, last.area, last.bytes.end) == (kind, area, start) => {
                            last.bytes.end = end
                        }
                        _ => self.pending.push(PendingAccess { kind, area, base, bytes: start..end }),
                    }
                }
            }
            Asynchrony::Group(_) => {}
        }
    }

    /// Takes in a copy's pending accesses, now that it has counted their bytes on an mbarrier.
    fn complete_copy(&mut self, at: &mut Observation, count: &MemoryAccess) {
        let mbarrier = count.addresses[first_lane(count.lanes)];
        let agent = self.order.agent(at.step.warp.id, Work::Mbarrier(mbarrier));
        for PendingAccess { kind, area, base, bytes } in std::mem::take(&mut self.pending) {
            let access = MemoryAccess { kind, area, base, ..*count };
            access.with_bytes(count.lanes, bytes, |access| self.access_by(at, access, agent));
        }
        self.order.complete_copy(at, mbarrier, count.lanes);
    }
}
