//! Deciding whether a race that the detector has found is an error, a note, or not worth reporting.

use std::rc::Rc;

use super::Races;
use super::classes::AccessClass;
use super::detector::Race;
use super::late_writes::{Word, Writer};
use super::messages::{self, Harm};
use super::numbering::Numbering;
use super::shadow::Record;
use crate::checks::observer::{Area, MemoryAccess, Observation};
use crate::machine::{WarpId, lanes_of, lanes_where};

/// Enough for a word that four spare warps read, or whose two halves are each written and read.
const RECORDS_PER_RACING_WORD: usize = 4;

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
        let reason = self.harmless.reason(at, &race, other, classes);
        let harm = match reason.or_else(|| self.acquired_by_partner(at, access, &race, other)) {
            Some(reason) => Harm::None(reason),
            None if is_followable(earlier, classes[0]) || is_followable(later, classes[1]) => Harm::IfUsed,
            None => Harm::Certain,
        };
        if harm == Harm::IfUsed {
            self.allow_more_history(at, access.area);
            if later.modifies() {
                self.note_late_write(at, access, race.word, later);
            } else {
                self.note_late_read(at, access, race.word, earlier);
            }
        }
        messages::report_race(at, &race, access.base, other, classes, harm);
    }

    /// Cooperative groups let one lane acquire for its warp, and tell the others by a shuffle. The race names one lane
    /// of the access and stands for the rest, so all of them must have been told.
    fn acquired_by_partner(
        &self,
        at: &Observation,
        access: &MemoryAccess,
        race: &Race,
        other: WarpId,
    ) -> Option<&'static str> {
        let (own, earlier) = (at.step.warp.id, race.earlier);
        let (order, actor) = (self.order.of_warp(at.slot, own), self.numbering.actor(earlier));
        let is_told = |lane| order.partner_follows(lane, actor, earlier.lanes(), earlier.time());
        (other != own && !Numbering::is_agent(earlier) && lanes_of(access.lanes).all(is_told))
            .then_some("another lane has acquired it, and they meet at a shuffle or vote after that")
    }

    /// A region with racing reads mostly has them in every word, and each such word keeps its reads beside its writes.
    fn allow_more_history(&mut self, at: &Observation, area: Area) {
        if let Area::Global(region) = area
            && self.regions_with_racing_reads.insert(region)
        {
            let words = at.step.warp.memory.region(self.regions[region]).size as usize / 4;
            self.history.pool.allow(words * RECORDS_PER_RACING_WORD * size_of::<Record>());
        }
    }

    /// The step reads a word after `write`. The race names one lane, but others may read the word too.
    fn note_late_read(&mut self, at: &Observation, access: &MemoryAccess, word: usize, write: Record) {
        let time = at.step.clock;
        if !self.racing_reads.window().contains(&time) {
            return;
        }
        let (order, actor) = (self.order.of_warp(at.slot, at.step.warp.id), self.numbering.actor(write));
        // Vector units compare 32 bits best. A lane that is 4 GiB away passes too, but gets no bytes.
        let (last_byte, reach) = ((access.base + 4 * word as u64 + 3) as u32, access.size as u32 + 3);
        let readers = access.lanes & lanes_where(|lane| last_byte.wrapping_sub(access.lows[lane]) < reach);
        for lane in lanes_of(readers) {
            if order.unordered_pair(1 << lane, actor, write.lanes(), write.time()).is_some() {
                self.racing_reads.add_late_read(time, access, lane, word, write.bytes());
            }
        }
    }

    /// The step makes `write` to a word, after a read.
    fn note_late_write(&mut self, at: &Observation, access: &MemoryAccess, word: usize, write: Record) {
        let (warp, time) = (at.step.warp.id, at.step.clock);
        let window = self.racing_reads.window();
        // Only a cluster's own threads read its shared memory.
        let earliest_read = if let Area::Global(_) = access.area { 0 } else { self.shared[at.slot.block].started };
        if time < window.start || earliest_read >= window.end {
            return;
        }
        let writer = match self.racing_reads.last_writer.take() {
            Some(writer) if writer.time == time && self.order.lanes_have_one_clock(at) => writer,
            _ => {
                let clock = self.order.acquired_by_lane(at, write.lane());
                Rc::new(Writer { warp, time, clock, convergences: self.harmless.convergences(at) })
            }
        };
        self.racing_reads.add_late_write(Word::at(at, access, word), &writer, write);
        self.racing_reads.last_writer = Some(writer);
    }
}
