//! Vector clocks for millions of threads.
//!
//! Time is the machine's one clock, so "all that this block did before this time" is a single fact, and so is the same
//! about some lanes of a warp. A thread's knowledge is a short sorted list of such facts, shared until it changes.

use std::rc::Rc;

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

    pub fn of_block(block: u32, time: u64) -> Self {
        Self { subject: block_subject(block), time, lanes: Mask::MAX }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Knowledge(Option<Rc<[Fact]>>);

impl Knowledge {
    /// Beyond this many facts, the older half gives way to one about everybody, which can only hide races.
    const MOST_FACTS: usize = 512;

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
            self.learn(other.facts().iter().copied());
            if self.facts() == other.facts() {
                self.clone_from(other);
            }
        }
    }

    pub fn learn(&mut self, new: impl IntoIterator<Item = Fact>) {
        let mut facts: Vec<Fact> = self.facts().iter().copied().chain(new).collect();
        tidy(&mut facts);
        if facts.len() > Self::MOST_FACTS {
            let mut times: Vec<u64> = facts.iter().map(|fact| fact.time).collect();
            let time = *times.select_nth_unstable(facts.len() / 2).1;
            facts.push(Fact { subject: EVERYBODY, time, lanes: Mask::MAX });
            tidy(&mut facts);
        }
        if facts != self.facts() {
            self.0 = Some(facts.into());
        }
    }
}

/// Sorts facts, and drops what others imply.
fn tidy(facts: &mut Vec<Fact>) {
    // This sort takes linear time on two sorted runs.
    facts.sort_by_key(|fact| (fact.subject, !fact.time));
    facts.dedup_by(|next, kept| {
        let is_same = (next.subject, next.time) == (kept.subject, kept.time);
        kept.lanes |= if is_same { next.lanes } else { 0 };
        is_same
    });
    let (mut everybody, mut block, mut own) = (0, (EVERYBODY, 0), (Subject::MAX, 0));
    facts.retain_mut(|fact| {
        own = if own.0 == fact.subject { own } else { (fact.subject, 0) };
        fact.lanes &= !own.1;
        own.1 |= fact.lanes;
        let implied = if fact.subject & !0xff == block.0 { everybody.max(block.1) } else { everybody };
        let is_new = fact.lanes != 0 && fact.time > implied;
        match fact.subject {
            EVERYBODY if is_new => everybody = fact.time,
            subject if is_new && subject & 0xff == 0 => block = (subject, fact.time),
            _ => {}
        }
        is_new
    });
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
