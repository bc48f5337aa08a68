//! Comparing one warp's access with the earlier ones to the same words.

use super::classes::Class;
use super::knowledge::Actor;
use super::order::{View, Work};
use super::shadow::{Overflow, Record};
use crate::checks::site::Scope;
use crate::machine::{LANES, Launch, WarpId};

/// How threads are numbered in records: warps first, then agents.
#[derive(Clone, Copy)]
pub struct Numbering {
    warp_bits: u32,
}

impl Numbering {
    const AGENT: u32 = 1 << 31;

    /// `None` if the launch has too many threads.
    pub fn new(launch: &Launch) -> Option<Self> {
        let warp_bits = launch.warps_per_block().next_power_of_two().ilog2();
        (launch.grid.volume() <= u64::from(Self::AGENT >> 5 >> warp_bits)).then_some(Self { warp_bits })
    }

    /// The number of its lane 0.
    #[inline]
    pub fn thread(self, actor: Actor) -> u32 {
        match actor {
            Actor::Warp { block, warp } => (block << self.warp_bits | warp) << 5,
            Actor::Agent(number) => Self::AGENT | number << 5,
        }
    }

    #[inline]
    pub fn actor(self, record: Record) -> Actor {
        match record.thread >> 5 {
            number if Self::is_agent(record) => Actor::Agent(number & !(Self::AGENT >> 5)),
            number => Actor::Warp { block: number >> self.warp_bits, warp: number & !(u32::MAX << self.warp_bits) },
        }
    }

    #[inline]
    pub fn is_agent(record: Record) -> bool {
        record.thread & Self::AGENT != 0
    }

    /// The warp that made an access, or started it.
    #[inline]
    pub fn owner(self, agents: &[(WarpId, Work)], record: Record) -> WarpId {
        match self.actor(record) {
            Actor::Warp { block, warp } => WarpId { block: block.into(), warp },
            Actor::Agent(number) => agents[number as usize].0,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Race {
    pub earlier: Record,
    pub later: Record,
    pub word: usize,
    /// Whether every order of the accesses gives the same values.
    pub is_same_value: bool,
}

pub struct Judge<'j> {
    pub launch: &'j Launch,
    pub numbering: Numbering,
    pub classes: &'j [Class],
    pub agents: &'j [(WarpId, Work)],
    /// What the warp that makes the access knows.
    pub view: View<'j>,
    /// In shared memory: records from before these times are over, for warps and for agents.
    pub expiry: [u64; 2],
    pub overflow: &'j mut Overflow,
    pub list: &'j mut Vec<Record>,
    pub races: &'j mut Vec<Race>,
}

impl Judge<'_> {
    /// How many unordered accesses of one kind are kept: from the same warp, from the same block, and from others.
    const WITNESSES: [u32; 3] = [1, 4, 1];
    /// Each warp that wrote one same value is kept, since it may read that value back.
    const WRITERS: [u32; 3] = [1, 32, 2];

    #[inline(always)]
    fn has_expired(&self, record: Record) -> bool {
        record.time() < self.expiry[usize::from(Numbering::is_agent(record))]
    }

    /// Whether a word has no record that still matters.
    #[inline(always)]
    pub fn is_vacant(&self, head: Record) -> bool {
        head.is_last() && (head.bytes() == 0 || self.has_expired(head))
    }

    /// Records an access to a word. Unless `is_checked`, it is known to race with nothing so far.
    #[inline(always)]
    pub fn enter(&mut self, head: &mut Record, word: usize, new: Record, is_weak: bool, is_checked: bool) {
        let old = *head;
        let replaces_own = || {
            let is_own = old.thread == new.thread && !Numbering::is_agent(new) && old.bytes() & !new.bytes() == 0;
            is_own && is_weak && (new.writes() || !old.writes())
        };
        if self.is_vacant(old) || old.is_last() && replaces_own() {
            *head = new;
        } else {
            *head = self.enter_among(old, word, new, is_checked);
        }
    }

    #[inline(never)]
    fn enter_among(&mut self, head: Record, word: usize, mut new: Record, is_checked: bool) -> Record {
        let mut list = std::mem::take(self.list);
        self.overflow.take(head, &mut list);
        let (class, owner) = (self.classes[new.spot().0 as usize], self.numbering.owner(self.agents, new));
        let (first_race, mut kept) = (self.races.len(), [0; 3]);
        let is_weak_write = new.writes() && class.scope.is_none();
        let mut repeats = false;
        for index in 0..list.len() {
            let old = list[index];
            if self.has_expired(old) {
                list[index] = old.with_bytes(0);
                continue;
            }
            if old.bytes() & new.bytes() == 0 {
                continue;
            }
            let (old_class, old_owner) = (self.classes[old.spot().0 as usize], self.numbering.owner(self.agents, old));
            let distance = usize::from(old_owner != owner) + usize::from(old_owner.block != owner.block);
            let races = is_checked
                && (old.writes() || new.writes())
                && !self.are_strong(old, old_class, old_owner, class, owner)
                && !self.is_ordered(old, new, class);
            let is_plain_write = |record: Record, class: Class| record.writes() && !class.is_atomic;
            let is_repeat =
                races && is_plain_write(old, old_class) && is_plain_write(new, class) && old.agrees_with(new);
            if races {
                let is_same_value =
                    is_repeat || !new.writes() && is_plain_write(old, old_class) && self.rereads(&list, old, new);
                self.races.push(Race { earlier: old, later: new, word, is_same_value });
            }
            repeats |= is_repeat;
            let is_alike = old.writes() == new.writes() && old_class.scope == class.scope;
            let is_superseded = if is_repeat && distance == 0 {
                new.repeat();
                true
            } else if is_repeat {
                kept[distance] += 1;
                kept[distance] > Self::WRITERS[distance]
            } else if is_weak_write || is_alike && old.thread == new.thread {
                true
            } else if is_alike {
                kept[distance] += 1;
                kept[distance] > Self::WITNESSES[distance]
            } else {
                false
            };
            if is_superseded {
                list[index] = old.with_bytes(old.bytes() & !new.bytes());
            }
        }
        // A write that repeats another changes nothing for those who have read that one.
        for race in self.races[first_race..].iter_mut().filter(|race| repeats && !race.earlier.writes()) {
            race.is_same_value = true;
        }
        let head = self.overflow.link(new, &list);
        *self.list = list;
        head
    }

    /// Whether both are atomic, each in a scope that holds the other's thread.
    fn are_strong(&self, old: Record, old_class: Class, old_owner: WarpId, class: Class, owner: WarpId) -> bool {
        // `volatile` orders nothing, so data that is passed through it still needs a barrier or a fence.
        if class.is_volatile_data && old_class.is_volatile && old.writes() {
            return false;
        }
        match old_class.scope.min(class.scope) {
            None => false,
            Some(Scope::Block) => old_owner.block == owner.block,
            Some(Scope::Cluster) => self.launch.cluster_of(old_owner.block).0 == self.launch.cluster_of(owner.block).0,
            Some(Scope::Device) => true,
        }
    }

    fn is_ordered(&self, old: Record, new: Record, class: Class) -> bool {
        let actor = self.numbering.actor(old);
        // The pieces of one bulk copy may share a word.
        old.thread == new.thread && old.time() == new.time()
            || self.view.follows(new.lane(), actor, old.lane(), old.time())
            || class.bypasses_cache && self.view.has_seen(actor, old.lane(), old.time())
            // In `cuda::pipeline`, one lane says for its whole warp that it has done with an mbarrier.
            || class.is_invalidation && (0..LANES).any(|lane| self.view.follows(new.lane(), actor, lane, old.time()))
    }

    /// Whether the reader has itself written, or waited for, the same value as the write that it races with.
    fn rereads(&self, list: &[Record], write: Record, read: Record) -> bool {
        let is_own = |other: Record| {
            other.is_repeated() && other.thread >> 5 == read.thread >> 5
                || self.view.follows(read.lane(), self.numbering.actor(other), other.lane(), other.time())
        };
        let covers = |other: Record| write.bytes() & read.bytes() & !other.bytes() == 0;
        list.iter().any(|&other| other.writes() && covers(other) && other.agrees_with(write) && is_own(other))
    }
}
