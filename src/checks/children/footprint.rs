//! Who, among a launch's descendants, has accessed each word of global memory.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::ir::{AccessKind, AddressSpace, Pc};
use crate::machine::memory::Access;
use crate::machine::{Launch, Step, WarpId, lanes_of};

const WORD: u64 = 4;
/// Further words are not remembered, and the check has a gap. Each takes about 100 bytes.
const MOST_WORDS: usize = 1 << 22;

/// How an access counts in a race. Atomic and volatile accesses are strong.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Read,
    Write,
    StrongRead,
    StrongWrite,
}

impl Class {
    fn conflicting(self) -> &'static [Self] {
        match self {
            Self::Read => &[Self::Write, Self::StrongWrite],
            Self::Write => &[Self::Write, Self::StrongWrite, Self::Read, Self::StrongRead],
            Self::StrongRead => &[Self::Write],
            Self::StrongWrite => &[Self::Write, Self::Read],
        }
    }

    pub fn verb(self) -> &'static str {
        match self {
            Self::Read | Self::StrongRead => "reads",
            Self::Write | Self::StrongWrite => "writes",
        }
    }
}

/// One lane's access to a part of one word.
#[derive(Clone, Copy)]
pub struct WordAccess {
    pub address: u64,
    pub lane: usize,
    pub class: Class,
    /// A bit for each byte of the word.
    bytes: u8,
    /// What the word holds after a plain write.
    value: u32,
}

/// Calls `visit` for each word of global memory that a step has accessed, lane by lane.
pub fn each_word(step: &Step, accesses: &[Access], mut visit: impl FnMut(WordAccess)) {
    let program = &step.warp.launch.program;
    let is_strong = program.instruction(step.pc).effects.order.is_some();
    for access in accesses {
        let class = match (access.kind, is_strong) {
            (AccessKind::Read, false) => Class::Read,
            (AccessKind::Read, true) => Class::StrongRead,
            (AccessKind::Write, false) => Class::Write,
            (AccessKind::Write, true) | (AccessKind::Atomic, _) => Class::StrongWrite,
        };
        for lane in lanes_of(access.lanes)
            .filter(|&lane| program.layout.space_of(access.addresses[lane]) == AddressSpace::Global)
        {
            let (start, end) = (access.addresses[lane], access.addresses[lane].saturating_add(access.size.into()));
            for word in (start / WORD * WORD..end).step_by(WORD as usize) {
                let (first, past) = ((start.max(word) - word) as usize, (end - word).min(WORD) as usize);
                let mut value = [0; WORD as usize];
                if class == Class::Write {
                    step.warp.peek(lane, word + first as u64, &mut value[first..past]);
                }
                let (address, bytes) = (word + first as u64, (1 << past) - (1 << first));
                visit(WordAccess { address, lane, class, bytes, value: u32::from_le_bytes(value) });
            }
        }
    }
}

/// A step of a descendant.
pub struct Site {
    /// The child that it is, or descends from.
    pub child: usize,
    pub grid: Arc<Launch>,
    pub pc: Pc,
    pub warp: WarpId,
}

/// An access as it is remembered. An empty one has no bytes.
#[derive(Clone, Copy, Default)]
struct Record {
    site: u32,
    lane: u8,
    bytes: u8,
}

#[derive(Default)]
struct Word {
    /// For each class, an access of the first child that made one, and one of the last.
    records: [[Record; 2]; 4],
    /// What the last plain write left.
    value: u32,
}

#[derive(Default)]
pub struct Footprint {
    sites: Vec<Site>,
    words: FxHashMap<u64, Word>,
    /// The clock of the step that the last site is, in its grid.
    last_clock: u64,
    pub is_incomplete: bool,
}

impl Footprint {
    /// The accesses that race with this one unless something orders them, each with its lane and its class.
    pub fn conflicts(&self, access: WordAccess) -> impl Iterator<Item = (&Site, usize, Class)> {
        self.words.get(&(access.address / WORD)).into_iter().flat_map(move |word| {
            // As within one grid, it does no harm to write what another has written.
            let is_harmless = move |class| [class, access.class] == [Class::Write; 2] && word.value == access.value;
            let classes = access.class.conflicting().iter().filter(move |&&class| !is_harmless(class));
            let records = classes.flat_map(|&class| word.records[class as usize].map(|record| (record, class)));
            let overlapping = records.filter(move |(record, _)| record.bytes & access.bytes != 0);
            overlapping.map(|(record, class)| (&self.sites[record.site as usize], record.lane.into(), class))
        })
    }

    pub fn add(&mut self, child: usize, grid: &Arc<Launch>, step: &Step, access: WordAccess) {
        if self.words.len() == MOST_WORDS {
            self.is_incomplete = true;
            return;
        }
        let word = self.words.entry(access.address / WORD).or_default();
        if access.class == Class::Write {
            word.value = access.value;
        }
        let [first, last] = &mut word.records[access.class as usize];
        let is_own = |record: &Record| record.bytes != 0 && self.sites[record.site as usize].child == child;
        let record = if first.bytes == 0 || is_own(first) { first } else { last };
        if is_own(record) {
            record.bytes |= access.bytes;
            return;
        }
        if self.last_clock != step.clock || self.sites.last().is_none_or(|site| !Arc::ptr_eq(&site.grid, grid)) {
            self.sites.push(Site { child, grid: grid.clone(), pc: step.pc, warp: step.warp.id });
            self.last_clock = step.clock;
        }
        *record = Record { site: self.sites.len() as u32 - 1, lane: access.lane as u8, bytes: access.bytes };
    }
}
