//! Vector clocks for millions of threads.
//!
//! Time is the machine's one clock, so "all that this block did before this time" is a single fact, and so is the same
//! about some lanes of a warp. A thread's knowledge is a short sorted list of such facts, shared until it changes.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::machine::Mask;

/// A warp of the launch, or an agent: one warp's asynchronous work of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    Warp { block: u32, warp: u32 },
    Agent(u32),
}

/// Sorts as everybody, then each block followed by its warps, then the agents.
type Subject = u64;

const EVERYBODY: Subject = 0;

fn block_subject(block: u32) -> Subject {
    (u64::from(block) + 1) << 8
}

impl Actor {
    fn subject(self) -> Subject {
        match self {
            Self::Warp { block, warp } => block_subject(block) + 1 + u64::from(warp),
            Self::Agent(number) => 1 << 63 | u64::from(number) << 8 | 1,
        }
    }
}

/// All that these lanes of the subject did before `time` has happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact {
    subject: Subject,
    time: u64,
    lanes: Mask,
}

impl Fact {
    pub fn of(actor: Actor, lanes: Mask, time: u64) -> Self {
        Self { subject: actor.subject(), time, lanes }
    }

    /// Its place in a list: by subject, and the latest first.
    fn rank(&self) -> (Subject, u64) {
        (self.subject, !self.time)
    }

    pub fn of_block(block: u32, time: u64) -> Self {
        Self { subject: block_subject(block), time, lanes: Mask::MAX }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Knowledge(Option<Rc<[Fact]>>);

impl Knowledge {
    /// Beyond this many facts, the older ones give way to one about everybody, which can only hide races.
    const MOST_FACTS: usize = 512;
    /// Knowledge that has once been cut down is being passed round by a busy lock or counter. It is kept this short.
    const MOST_RECENT: usize = 24;

    fn facts(&self) -> &[Fact] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the two are one list, which says that they are equal at no cost.
    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self.facts(), other.facts()) || self.is_empty() && other.is_empty()
    }

    /// Whether what a lane did at `time` is known to have happened.
    pub fn covers(&self, actor: Actor, lane: usize, time: u64) -> bool {
        let facts = self.facts();
        let says = |subject| {
            let about = facts[facts.partition_point(|fact| fact.subject < subject)..].iter();
            about.take_while(|fact| fact.subject == subject).any(|fact| fact.lanes & 1 << lane != 0 && time < fact.time)
        };
        !self.is_empty() && [actor.subject(), actor.subject() & !0xff, EVERYBODY].into_iter().any(says)
    }

    pub fn join(&mut self, other: &Self) {
        if self.is_empty() {
            self.clone_from(other);
        } else if !other.is_empty() && !self.is(other) {
            self.merge(other.facts(), Some(other));
        }
    }

    pub fn learn(&mut self, new: impl IntoIterator<Item = Fact>) {
        let mut new: Facts = new.into_iter().collect();
        new.sort_unstable_by_key(Fact::rank);
        self.merge(&new, None);
    }

    /// `new` is sorted, and is all that `source` knows.
    fn merge(&mut self, new: &[Fact], source: Option<&Self>) {
        let mut facts = merged(self.facts(), new);
        let is_cut = facts.first().is_some_and(|fact| fact.subject == EVERYBODY);
        if facts.len() > if is_cut { Self::MOST_RECENT } else { Self::MOST_FACTS } {
            let mut times: SmallVec<[u64; 64]> = facts.iter().map(|fact| fact.time).collect();
            let time = *times.select_nth_unstable(facts.len() - Self::MOST_RECENT / 2).1;
            facts = merged(&[Fact { subject: EVERYBODY, time, lanes: Mask::MAX }], &facts);
        }
        match source {
            Some(source) if *facts == *source.facts() => self.clone_from(source),
            _ if *facts != *self.facts() => self.0 = Some(facts[..].into()),
            _ => {}
        }
    }
}

type Facts = SmallVec<[Fact; 64]>;

/// The facts of two sorted lists, less those that others imply.
fn merged(mut left: &[Fact], mut right: &[Fact]) -> Facts {
    let mut facts = Facts::with_capacity(left.len() + right.len());
    let (mut everybody, mut block, mut own) = (0, (EVERYBODY, 0), (Subject::MAX, 0));
    loop {
        let mut fact;
        match (left, right) {
            ([a, ..], [b, rest @ ..]) if b.rank() < a.rank() => (fact, right) = (*b, rest),
            ([a, rest @ ..], _) => (fact, left) = (*a, rest),
            ([], [b, rest @ ..]) => (fact, right) = (*b, rest),
            ([], []) => return facts,
        }
        own = if own.0 == fact.subject { own } else { (fact.subject, 0) };
        fact.lanes &= !own.1;
        own.1 |= fact.lanes;
        let implied = if fact.subject & !0xff == block.0 { everybody.max(block.1) } else { everybody };
        if fact.lanes == 0 || fact.time <= implied {
            continue;
        }
        match fact.subject {
            EVERYBODY => everybody = fact.time,
            subject if subject & 0xff == 0 => block = (subject, fact.time),
            _ => {}
        }
        match facts.last_mut() {
            Some(last) if last.rank() == fact.rank() => last.lanes |= fact.lanes,
            _ => facts.push(fact),
        }
    }
}

/// Knowledge that differs between the lanes of a warp, as disjoint groups.
#[derive(Default)]
pub struct ByLane(Vec<(Mask, Knowledge)>);

impl ByLane {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// What any of these lanes knows.
    pub fn of(&self, lanes: Mask) -> impl Iterator<Item = &Knowledge> {
        self.0.iter().filter(move |(own, _)| own & lanes != 0).map(|(_, known)| known)
    }

    /// Replaces what these lanes know.
    pub fn set(&mut self, lanes: Mask, known: Knowledge) {
        self.0.retain_mut(|(own, _)| {
            *own &= !lanes;
            *own != 0
        });
        match self.0.iter_mut().find(|(_, same)| same.is(&known)) {
            Some((own, _)) => *own |= lanes,
            None => self.0.push((lanes, known)),
        }
    }

    pub fn join(&mut self, mut lanes: Mask, new: &Knowledge) {
        while lanes != 0 && !new.is_empty() {
            let (group, mut known) =
                self.0.iter().find(|(own, _)| own & lanes != 0).cloned().unwrap_or((lanes, new.clone()));
            known.join(new);
            self.set(group & lanes, known);
            lanes &= !group;
        }
    }
}
