//! Comparing one warp's access with the earlier ones to the same words, and entering it among them.

use bytemuck::Zeroable;
use smallvec::SmallVec;

use super::archive::{Archive, WordId};
use super::classes::AccessClass;
use super::happens_before::WarpOrder;
use super::in_flight::WholeAccess;
use super::numbering::Numbering;
use super::shadow::{Record, RecordPool, word_bytes};
use super::tickets::ControlDependence;
use super::vector_clock::Restriction;
use crate::checks::code::Category;
use crate::checks::observer::{MemoryAccess, Observation};
use crate::ir::{Operand, Operation, ThreadScope};
use crate::machine::{LANES, Mask, WarpId, Width, first_lane, lanes_of, lanes_where};

/// Two accesses, each narrowed to one lane.
#[derive(Clone, Copy)]
pub struct Race {
    pub earlier: Record,
    pub later: Record,
    /// The index of the word in its area.
    pub word: usize,
    /// Whether every order of the accesses gives the same values.
    pub is_same_value: bool,
}

/// The detector's state that lasts for a whole launch.
pub struct History {
    pub pool: RecordPool,
    /// `None` if the program has no synchronisation that could make it matter.
    pub archive: Option<Archive>,
    pub dependence: ControlDependence,
    /// What the current access has found.
    pub races: Vec<Race>,
    /// Whether some pair of accesses could be shown neither to race nor to be ordered.
    pub has_undecided_pair: bool,
    /// The records of the current word, newest first.
    pub list: Vec<Record>,
    /// Whether the lanes of an atomic operation go from the highest to the lowest.
    pub reverses_lanes: bool,
}

/// How many concurrent reads, or atomics, a word's list keeps: from the same warp, the same block, and other blocks.
const WITNESSES: [u32; 3] = [1, 4, 1];
/// The same where the rest go to the [`Archive`], which is slower than a longer list.
const WITNESSES_BEFORE_ARCHIVE: [u32; 3] = [3, 16, 1];
/// The same for writes of one value. Each warp of the block is kept, since it may read that value back.
const SAME_VALUE_WRITERS: [u32; 3] = [1, 32, 2];

/// Enters one access into the shadow of one area.
pub struct Detector<'d, 'o> {
    pub at: &'d Observation<'o>,
    pub numbering: Numbering,
    /// By calling context.
    pub classes: &'d [AccessClass],
    pub agents: &'d [WarpId],
    pub order: WarpOrder<'d>,
    pub first_word: WordId,
    pub is_shared: bool,
    /// Records from before these times no longer matter: those of warps, and those of agents.
    pub expiry: [u64; 2],
    pub history: &'d mut History,
    /// The last write that all lanes of the access were found to follow. Its neighbouring words mostly have it too.
    pub known_write: Option<Record>,
}

impl Detector<'_, '_> {
    /// Checks and enters the step's access. `contents` is memory after a write, from the access's start on.
    #[inline(always)]
    pub fn check(&mut self, heads: &mut [Record], record: Record, access: &MemoryAccess, contents: &[u8]) {
        if !record.is_write() {
            return self.enter_reads(heads, record, access.lanes, access.size, |lane| access.offset(lane), true);
        }
        // Compilers let all lanes store the result of a reduction. Two of them then stand for all.
        let is_repeated = access.end - access.start == access.size && stores_one_value(self.at, access.lanes);
        for lane in lanes_of(access.lanes).take(if is_repeated { 2 } else { LANES }) {
            let (start, record) = (access.offset(lane), record.in_lane(lane));
            // The commonest case: one whole word, with no records that still matter.
            if access.size == 4 && start.is_multiple_of(4) && self.is_vacant(heads[start / 4]) {
                let value = word_at(contents, start - access.start, 4);
                heads[start / 4] = record.with_bytes(Record::WHOLE_WORD).with_value(value);
                continue;
            }
            for (word, low, size) in words_of(start, access.size) {
                let (head, shift) = (&mut heads[word], 8 * (low % 4));
                let value = word_at(contents, low - access.start, size) << shift;
                let mut record = record.with_bytes(word_bytes(low, size)).with_value(value);
                // Memory holds only the last of the lanes that write one word, so their values come from registers.
                if head.is_same_step(record) && head.bytes() == record.bytes() && self.at.category() == Category::Store
                {
                    *head = head.with_value(stored_word(self.at, head.lane(), low - start) << shift);
                    record = record.with_value(stored_word(self.at, lane, low - start) << shift);
                    if head.is_repeated() && head.writes_same_value(record) {
                        continue;
                    }
                }
                self.enter(head, word, record, true);
            }
        }
    }

    /// Enters reads or atomics. Unless `needs_check`, they are known to race with nothing so far.
    #[inline(always)]
    pub fn enter_reads(
        &mut self,
        heads: &mut [Record],
        record: Record,
        mut lanes: Mask,
        size: usize,
        offset: impl Fn(usize) -> usize,
        needs_check: bool,
    ) {
        while lanes != 0 {
            // Neighbouring lanes at one address make one record.
            let start = offset(first_lane(lanes));
            let mut together: Mask = 0;
            while lanes != 0 && offset(first_lane(lanes)) == start {
                together |= 1 << first_lane(lanes);
                lanes &= lanes - 1;
            }
            let record = record.in_lanes(together);
            for (word, low, size) in words_of(start, size) {
                self.enter(&mut heads[word], word, record.with_bytes(word_bytes(low, size)), needs_check);
            }
        }
    }

    /// Whether an access of whole words is ordered after all in them that it conflicts with. A write empties each word
    /// that it passes, so the caller must then keep or enter it.
    pub fn follows_all(&mut self, heads: &mut [Record], new: Record, access: &MemoryAccess) -> bool {
        let mut last_followed: Option<Record> = None;
        for lane in lanes_of(access.lanes) {
            for (word, ..) in words_of(access.offset(lane), access.size) {
                if self.is_vacant(heads[word]) {
                    continue;
                }
                if self.history.archive.as_ref().is_some_and(|archive| archive.concerns(self.first_word.plus(word))) {
                    return false;
                }
                for old in self.history.pool.list(heads[word]) {
                    let is_known = last_followed.is_some_and(|it| it.is_same_step(old) && it.lanes() == old.lanes());
                    if is_known || self.has_expired(old) || !old.modifies() && !new.modifies() {
                        continue;
                    }
                    if self
                        .order
                        .unordered_pair(access.lanes, self.numbering.actor(old), old.lanes(), old.time())
                        .is_some()
                    {
                        return false;
                    }
                    last_followed = Some(old);
                }
                if new.is_write() {
                    self.history.pool.take(heads[word], &mut self.history.list);
                    heads[word] = Record::zeroed();
                }
            }
        }
        true
    }

    /// Enters an earlier access, which races with nothing so far. `values` has what a write wrote, by offset.
    pub fn enter_whole(&mut self, heads: &mut [Record], access: &WholeAccess, values: &[u8]) {
        let &WholeAccess { record, lanes, size, ref offsets, .. } = access;
        if !record.is_write() {
            return self.enter_reads(heads, record, lanes, size, |lane| offsets[lane] as usize, false);
        }
        for lane in lanes_of(lanes) {
            for (word, start, _) in words_of(offsets[lane] as usize, size) {
                let record = record.in_lane(lane).with_bytes(Record::WHOLE_WORD).with_value(word_at(values, start, 4));
                // The word may have later accesses, so this one must not supersede any.
                heads[word] = self.history.pool.push(record, heads[word]);
            }
        }
    }

    #[inline(always)]
    fn class(&self, record: Record) -> AccessClass {
        self.classes[record.context().0 as usize]
    }

    #[inline(always)]
    fn owner(&self, record: Record) -> WarpId {
        self.numbering.owner(self.agents, record)
    }

    #[inline(always)]
    fn has_expired(&self, record: Record) -> bool {
        record.time() < self.expiry[usize::from(Numbering::is_agent(record))]
    }

    /// Whether a word has no record that still matters.
    #[inline(always)]
    fn is_vacant(&self, head: Record) -> bool {
        head.is_last() && (head.bytes() == 0 || self.has_expired(head))
    }

    #[inline(always)]
    fn enter(&mut self, head: &mut Record, word: usize, new: Record, needs_check: bool) {
        let old = *head;
        // As in FastTrack, a word that only one thread uses takes one record and no comparison.
        let replaces_own = || {
            (old.actor_number(), old.lanes()) == (new.actor_number(), new.lanes())
                && new.lanes().is_power_of_two()
                && !Numbering::is_agent(new)
                && old.bytes() & !new.bytes() == 0
                && (new.modifies() || !old.modifies())
                && self.class(new).scope.is_none()
        };
        if self.is_vacant(old) || old.is_last() && replaces_own() {
            *head = new;
        } else {
            *head = self.enter_among(old, word, new, needs_check);
        }
    }

    /// Returns the new head of the word's list.
    #[inline(never)]
    fn enter_among(&mut self, head: Record, word: usize, mut new: Record, needs_check: bool) -> Record {
        let mut list = std::mem::take(&mut self.history.list);
        self.history.pool.take(head, &mut list);
        let (class, owner) = (self.class(new), self.owner(new));
        let first_race = self.history.races.len();
        let mut kept = [0; 3];
        let mut repeats_a_write = false;
        let mut may_conflict_with_archive = false;
        // The records that the new one makes needless. They stay in the list until all have been compared.
        let mut superseded = SmallVec::<[usize; 8]>::new();
        for index in 0..list.len() {
            let old = list[index];
            if self.has_expired(old) {
                list[index] = old.with_bytes(0);
                continue;
            }
            if old.bytes() & new.bytes() == 0 {
                continue;
            }
            let conflicts = needs_check && self.conflicts(old, new);
            let races = conflicts && self.check_pair(&list, old, new, word);
            may_conflict_with_archive |= conflicts && (!old.is_write() || self.class(old).scope.is_some());
            let old_owner = self.owner(old);
            let distance = usize::from(old_owner != owner) + usize::from(old_owner.block != owner.block);
            if races && old.writes_same_value(new) {
                repeats_a_write = true;
                kept[distance] += 1;
                if distance == 0 {
                    new.set_repeated();
                }
                if distance == 0 || kept[distance] > SAME_VALUE_WRITERS[distance] {
                    superseded.push(index);
                }
            } else if new.modifies() && class.scope.is_none() {
                // Whatever would race with the old access races with this weak write too.
                superseded.push(index);
            } else if self.are_alike(old, new) {
                let is_own = old.actor_number() == new.actor_number();
                if is_own && old.lanes() & !new.lanes() == 0 {
                    superseded.push(index);
                } else if old.is_same_step(new) && old.bytes() == new.bytes() && !old.is_write() && !new.is_write() {
                    new = new.in_lanes(new.lanes() | old.lanes());
                    superseded.push(index);
                } else {
                    kept[distance] += 1;
                    if self.evicts(old, word, kept[distance], distance, needs_check) {
                        superseded.push(index);
                    }
                }
            }
        }
        if may_conflict_with_archive {
            self.check_archive(&list, new, word);
        }
        if repeats_a_write {
            // A write that repeats another changes nothing for those who have read that one.
            let with_reads = self.history.races[first_race..].iter_mut().filter(|race| !race.earlier.modifies());
            with_reads.for_each(|race| race.is_same_value = true);
        }
        for index in superseded {
            list[index] = list[index].with_bytes(list[index].bytes() & !new.bytes());
        }
        let head = self.history.pool.link(new, &list);
        self.history.list = list;
        head
    }

    /// Whether one of two accesses can stand for the other: they conflict with the same accesses, and expire alike.
    #[inline(always)]
    fn are_alike(&self, old: Record, new: Record) -> bool {
        old.modifies() == new.modifies()
            && self.class(old).scope == self.class(new).scope
            && self.class(old).strong_size == self.class(new).strong_size
            && Numbering::is_agent(old) == Numbering::is_agent(new)
    }

    /// Whether the `rank`th newest of the like accesses from one distance leaves the list. It is archived if need be.
    fn evicts(&mut self, old: Record, word: usize, rank: u32, distance: usize, is_current: bool) -> bool {
        let Some(archive) = &mut self.history.archive else { return rank > WITNESSES[distance] };
        // Whoever is ordered after the new access is then ordered after the old one too.
        let is_implied = is_current
            && self.at.instruction.effects.asynchrony.is_none()
            && self.order.has_met_since(self.numbering.actor(old), old.time());
        if rank <= if is_implied { WITNESSES } else { WITNESSES_BEFORE_ARCHIVE }[distance] {
            return false;
        }
        if !is_implied {
            archive.add(self.first_word.plus(word), old);
        }
        true
    }

    #[cold]
    fn check_archive(&mut self, list: &[Record], new: Record, word: usize) {
        let id = self.first_word.plus(word);
        let Some(archive) = self.history.archive.as_mut().filter(|archive| !archive.is_empty()) else { return };
        self.history.has_undecided_pair |= archive.may_be_incomplete(id);
        let Some(mut archived) = archive.take(id) else { return };
        let block = self.at.step.warp.id.block;
        if archived.known_to_block != Some(block) {
            archived.records.retain(|&old| !self.has_expired(old));
            let mut is_known_to_block = true;
            for &old in &archived.records {
                if self.order.block_follows(self.numbering.actor(old), old.lanes(), old.time()) {
                    continue;
                }
                is_known_to_block = false;
                if old.bytes() & new.bytes() != 0 && self.conflicts(old, new) && self.check_pair(list, old, new, word) {
                    break;
                }
            }
            archived.known_to_block = is_known_to_block.then_some(block);
        }
        if new.modifies() && self.class(new).scope.is_none() {
            archived.records.retain(|old| old.bytes() & !new.bytes() != 0);
        }
        if let Some(archive) = &mut self.history.archive {
            archive.restore(id, archived);
        }
    }

    /// Whether two accesses to the same bytes race unless they are ordered.
    #[inline(always)]
    fn conflicts(&self, old: Record, new: Record) -> bool {
        (old.modifies() || new.modifies()) && !self.are_morally_strong(old, new)
    }

    /// Whether both are strong, each in a scope that holds the other's thread, and they overlap completely.
    #[inline(always)]
    fn are_morally_strong(&self, old: Record, new: Record) -> bool {
        let (old_class, class) = (self.class(old), self.class(new));
        // `volatile` orders nothing, so data that is passed through it still needs a barrier or a fence.
        if class.is_volatile_data && old_class.is_volatile && old.modifies() {
            return false;
        }
        if old_class.is_of_other_size_than(class) {
            return false;
        }
        let cluster = |record| self.at.launch().cluster_of(self.owner(record).block).0;
        match old_class.scope.min(class.scope) {
            None => false,
            Some(ThreadScope::Block) => self.owner(old).block == self.owner(new).block,
            Some(ThreadScope::Cluster) => cluster(old) == cluster(new),
            Some(ThreadScope::Device | ThreadScope::System) => true,
        }
    }

    /// Notes a race between two conflicting accesses, unless they are ordered. Returns whether they race.
    #[inline(always)]
    fn check_pair(&mut self, list: &[Record], old: Record, new: Record, word: usize) -> bool {
        if self.known_write.is_some_and(|known| known.is_same_step(old) && known.lanes() == old.lanes()) {
            return false;
        }
        let actor = self.numbering.actor(old);
        // Only an agent's write is long enough for the answer to be needed again.
        if Numbering::is_agent(old)
            && old.is_write()
            && self.order.unordered_pair(self.at.step.active, actor, old.lanes(), old.time()).is_none()
        {
            self.known_write = Some(old);
            return false;
        }
        self.order.unordered_pair(new.lanes(), actor, old.lanes(), old.time()).is_some()
            && self.check_unordered_pair(list, old, new, word)
    }

    /// The same for accesses that barriers and vector clocks do not order.
    fn check_unordered_pair(&mut self, list: &[Record], old: Record, new: Record, word: usize) -> bool {
        let (class, actor) = (self.class(new), self.numbering.actor(old));
        // After a relaxed read of a flag, only a stale cache line could hide what came before the flag's release.
        let observed = if class.bypasses_l1 { self.order.observed_lanes(actor, old.time()) } else { 0 };
        let unknown = old.lanes() & !observed & !self.released_with_restriction(old, new);
        let pair = self.order.unordered_pair(new.lanes(), actor, unknown, old.time());
        let Some([lane, earlier_lane]) = pair else { return false };
        let is_same_copy = old.is_same_step(new) && lane == earlier_lane;
        // In `cuda::pipeline`, one lane says for its whole warp that it has done with an mbarrier.
        let is_released = || (0..LANES).any(|speaker| self.order.follows(lane, actor, speaker, old.time()));
        if is_same_copy || class.is_invalidation && is_released() || self.was_observed(list, old, new) {
            return false;
        }
        if self.order.is_unsure_of(lane, old.time()) {
            self.history.has_undecided_pair = true;
            return false;
        }
        let (earlier, later) = (old.in_lane(earlier_lane), new.in_lane(lane));
        let is_same_value = old.writes_same_value(new) || !new.modifies() && self.reads_own_value(list, old, later);
        self.history.races.push(Race { earlier, later, word, is_same_value });
        true
    }

    /// The lanes of `old` that a release with a [`Restriction`] orders before all lanes of `new`.
    fn released_with_restriction(&self, old: Record, new: Record) -> Mask {
        if !self.order.has_restricted_clocks {
            return 0;
        }
        let actor = self.numbering.actor(old);
        let restrictions = [
            self.is_shared.then_some(Restriction::SharedMemory),
            self.class(old).is_initialisation.then_some(Restriction::MbarrierInits),
            (new.modifies() || self.class(old).is_initialisation).then_some(Restriction::NarrowScope),
        ];
        let released_to = |lane| {
            let lanes_with = |restriction| self.order.restricted_lanes(lane, restriction, actor, old.time());
            restrictions.into_iter().flatten().map(lanes_with).fold(0, |all, lanes| all | lanes)
        };
        lanes_of(new.lanes()).map(released_to).fold(Mask::MAX, |common, lanes| common & lanes)
    }

    /// Whether `old` is a strong write that a strong read has observed, and `new` is made because of what that read
    /// saw.
    fn was_observed(&self, list: &[Record], old: Record, new: Record) -> bool {
        let observes = |&read: &Record| {
            // The lanes of an atomic operation go in order, so its last lane observes the others.
            let last = if self.history.reverses_lanes { read.lanes().trailing_zeros() } else { read.lanes().ilog2() };
            let last_lane: Mask = 1 << last;
            let readers = if read.is_same_step(old) { last_lane } else { read.lanes() };
            let is_followed = |lane: usize| {
                self.order.unordered_pair(new.lanes(), self.numbering.actor(read), 1 << lane, read.time()).is_none()
            };
            let is_overwritten =
                list.iter().any(|it| it.is_write() && (old.time() + 1..read.time()).contains(&it.time()));
            !read.is_write()
                && read.time() >= old.time()
                && old.bytes() & !read.bytes() == 0
                && self.are_morally_strong(old, read)
                && !is_overwritten
                && lanes_of(readers).any(is_followed)
                && self.history.dependence.decides(self.at.code, self.at.contexts(), read.context(), new.context())
        };
        old.modifies() && list.iter().any(observes)
    }

    /// Whether the reader has itself written, or waited for, the same value as the write that it races with.
    fn reads_own_value(&self, list: &[Record], write: Record, read: Record) -> bool {
        let is_own = |other: Record| {
            other.is_repeated() && other.actor_number() == read.actor_number()
                || self.order.follows(read.lane(), self.numbering.actor(other), other.lane(), other.time())
        };
        let covers = |other: Record| write.bytes() & read.bytes() & !other.bytes() == 0;
        list.iter().any(|&other| covers(other) && other.writes_same_value(write) && is_own(other))
    }
}

/// Each word that `size` bytes from `start` lie in: its index, and the offset and number of those bytes.
#[inline(always)]
fn words_of(start: usize, size: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    (start / 4..(start + size).div_ceil(4)).map(move |word| {
        let low = start.max(4 * word);
        (word, low, (start + size).min(4 * word + 4) - low)
    })
}

/// At least `size` bytes from `offset`, and up to four.
#[inline(always)]
fn word_at(contents: &[u8], offset: usize, size: usize) -> u32 {
    match contents.get(offset..).unwrap_or_default() {
        &[a, b, c, d, ..] => u32::from_le_bytes([a, b, c, d]),
        short => short.iter().take(size).rev().fold(0, |word, &byte| word << 8 | u32::from(byte)),
    }
}

/// Whether the step is an `st` of the same value by each of these lanes.
fn stores_one_value(at: &Observation, lanes: Mask) -> bool {
    let is_uniform = |element: &Operand| match element.register().map(|id| at.code.program.slot(id)) {
        Some(slot) if slot.width == Width::Word => {
            let values = at.step.warp.registers.read::<u32>(slot.typed());
            lanes & lanes_where(|lane| values[lane] != values[first_lane(lanes)]) == 0
        }
        _ => element.constant().is_some(),
    };
    !lanes.is_power_of_two()
        && matches!(at.instruction.operation, Operation::Store(_))
        && at.instruction.source_parts(0).iter().all(is_uniform)
}

/// Up to four bytes of what a lane of an `st` stores, from `offset` on.
fn stored_word(at: &Observation, lane: usize, offset: usize) -> u32 {
    let elements = at.instruction.source_parts(0);
    let size = elements[0].ty.size();
    let byte = |index: usize| at.step.value(elements.get(index / size), lane).unbounded_shr(8 * (index % size) as u32);
    u32::from_le_bytes(std::array::from_fn(|index| byte(offset + index) as u8))
}
