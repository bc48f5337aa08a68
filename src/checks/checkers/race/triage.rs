//! Deciding whether a race that the detector has found is an error, a note, or not worth reporting.

use std::rc::Rc;

use super::Races;
use super::classes::AccessClass;
use super::detector::Race;
use super::messages::{self, Harm};
use super::racing_reads::{Word, Writer};
use super::shadow::Record;
use crate::checks::observer::{Area, MemoryAccess, Observation};
use crate::machine::lanes_where;

impl Races<'_> {
    pub(super) fn report(&mut self, at: &mut Observation, access: &MemoryAccess, race: Race) {
        let Race { earlier, later, .. } = race;
        if let Area::Global(region) = access.area {
            self.needs_all_values |= self.global[region].as_ref().is_some_and(|shadow| shadow.has_lost_values);
        }
        // A GPU merges the stores of one instruction, so nothing can be learnt from such a race.
        if race.is_same_value && earlier.is_same_step(later) {
            return;
        }
        let other = self.numbering.owner(&self.order.agents, earlier);
        let classes = [earlier, later].map(|record| self.classes[record.context().0 as usize]);
        // Every `tl.sum` has such a race. The copies need not be equal: in `tl.sum(x * x)`, each lane fuses its own
        // product into the sum, so the lanes' totals differ in the last bit.
        if classes[1].stores_copies && earlier.context() == later.context() {
            return;
        }
        let is_followable = |record: Record, class: AccessClass| !record.modifies() && class.is_followable;
        let harm = match self.harmless.reason(at, &race, other, classes) {
            Some(reason) => Harm::None(reason),
            None if is_followable(earlier, classes[0]) || is_followable(later, classes[1]) => Harm::IfUsed,
            None => Harm::Certain,
        };
        if harm == Harm::IfUsed {
            self.note_racing_read(at, access, &race);
        }
        messages::report_race(at, &race, access.base, other, classes, harm);
    }

    fn note_racing_read(&mut self, at: &Observation, access: &MemoryAccess, &Race { earlier, later, word, .. }: &Race) {
        let (warp, time) = (at.step.warp.id, at.step.clock);
        let word = Word::at(at, access.area, access.base + 4 * word as u64);
        if !later.modifies() {
            let (order, actor) = (self.order.of_warp(at.slot, warp), self.numbering.actor(earlier));
            let lanes =
                lanes_where(|lane| order.unordered_pair(1 << lane, actor, earlier.lanes(), earlier.time()).is_some());
            return self.racing_reads.add_late_read(word, time, lanes, earlier.bytes());
        }
        let writer = match &self.racing_reads.last_writer {
            Some(writer) if writer.time == time && self.order.lanes_have_one_clock(at) => writer.clone(),
            _ => {
                let clock = self.order.acquired_by_lane(at, later.lane());
                Rc::new(Writer { warp, time, clock, convergences: self.harmless.convergences(at) })
            }
        };
        self.racing_reads.last_writer = Some(writer.clone());
        self.racing_reads.add_late_write(word, writer, later);
    }
}
