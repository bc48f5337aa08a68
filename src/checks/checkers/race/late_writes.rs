//! The writes that race with earlier reads.
//!
//! Shadow memory keeps only some of a word's readers, so such a race does not tell of all the reads. The write is kept
//! instead, and each read is compared with it when the read is made again.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::harmless::Convergence;
use super::shadow::Record;
use super::vector_clock::VectorClock;
use crate::checks::observer::{Area, MemoryAccess, Observation};
use crate::machine::WarpId;

const WORDS_PER_LINE: usize = 32;
/// Roughly what a [`LineWrite`] takes, with its place in the map, its [`Writer`] and that one's clock.
const BYTES_PER_WRITE: usize = 256;
/// A line with more writes than this to come is not searched from the same place twice.
const SHORT_SEARCH: usize = 16;

/// Consecutive words of global memory, or of the shared memory of one cluster. A warp's write mostly lies in few lines.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Line {
    cluster: Option<u64>,
    /// The address of its area, from which shadow memory counts words.
    base: u64,
    index: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Word {
    line: Line,
    /// Within the line.
    index: usize,
}

impl Word {
    /// The `index`th word of an access's area.
    pub fn at(at: &Observation, access: &MemoryAccess, index: usize) -> Self {
        let is_global = matches!(access.area, Area::Global(_));
        let cluster = (!is_global).then(|| at.launch().cluster_of(at.step.warp.id.block).0);
        Self { line: Line { cluster, base: access.base, index: index / WORDS_PER_LINE }, index: index % WORDS_PER_LINE }
    }
}

/// What some lanes of a warp were ordered after when they wrote.
pub struct Writer {
    pub warp: WarpId,
    pub time: u64,
    /// It leaves out each lane's own past.
    pub clock: VectorClock,
    pub convergences: [Convergence; 2],
}

impl Writer {
    /// Whether the write of `own_lane` races with an earlier read.
    fn races_with(&self, own_lane: usize, warp: WarpId, lane: usize, time: u64) -> bool {
        let pair = 1 << lane | 1 << own_lane;
        let is_after_it = lane == own_lane || self.convergences.iter().any(|it| it.joins(pair, time));
        !(warp == self.warp && is_after_it) && self.clock.covered_lanes(warp.into(), time) & 1 << lane == 0
    }
}

/// One writer's write of the same bytes in some words of a line.
struct LineWrite {
    writer: Rc<Writer>,
    /// One bit for each word.
    words: u32,
    bytes: u8,
    /// The lane that wrote each of those words.
    lanes: [u8; WORDS_PER_LINE],
}

impl LineWrite {
    fn bytes_of(&self, word: Word) -> u8 {
        if self.words & 1 << word.index != 0 { self.bytes } else { 0 }
    }
}

#[derive(Default)]
pub struct LateWrites {
    /// Oldest first.
    lines: FxHashMap<Line, SmallVec<[LineWrite; 1]>>,
    count: usize,
    /// Where the last search for a write of some bytes of a word ended, among the writes of its line.
    cursors: FxHashMap<(Word, u8), usize>,
}

impl LateWrites {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Roughly how many bytes it takes.
    pub fn memory(&self) -> usize {
        self.count * BYTES_PER_WRITE
    }

    /// Adds one lane's write, unless all its bytes have a write already at `since` or later.
    pub fn add_if_first_since(&mut self, since: u64, word: Word, writer: &Rc<Writer>, write: Record) {
        let writes = self.lines.entry(word.line).or_default();
        let recent = writes.iter().rev().take_while(|old| old.writer.time >= since);
        let bytes = write.bytes();
        if bytes & !recent.fold(0, |all, old| all | old.bytes_of(word)) == 0 {
            return;
        }
        let own = writes.iter().rev().take_while(|old| Rc::ptr_eq(&old.writer, writer)).count();
        let index =
            (writes.len() - own..writes.len()).find(|&index| writes[index].bytes == bytes).unwrap_or_else(|| {
                writes.push(LineWrite { writer: writer.clone(), words: 0, bytes, lanes: [0; _] });
                self.count += 1;
                writes.len() - 1
            });
        writes[index].words |= 1 << word.index;
        writes[index].lanes[word.index] = write.lane() as u8;
    }

    /// The bytes of a word for which a lane's read of it races. Reads must be asked about in the order of time.
    pub fn racing_bytes(&mut self, word: Word, warp: WarpId, lane: usize, time: u64) -> u8 {
        let Some(writes) = self.lines.get(&word.line) else { return 0 };
        let mut next = writes.partition_point(|write| write.writer.time < time);
        // Only the next write of each byte counts. A later one follows it, or else races with it.
        let (mut racing, mut left) = (0, Record::WHOLE_WORD);
        while left != 0 {
            let is_long = writes.len() - next > SHORT_SEARCH;
            let cursor = if is_long { self.cursors.entry((word, left)).or_default() } else { &mut 0 };
            next = next.max(*cursor);
            next += writes[next..].iter().take_while(|write| write.bytes_of(word) & left == 0).count();
            *cursor = next;
            let Some(write) = writes.get(next) else { break };
            if write.writer.races_with(write.lanes[word.index].into(), warp, lane, time) {
                racing |= write.bytes & left;
            }
            left &= !write.bytes;
        }
        racing
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::checks::calling_context::CallingContext;
    use crate::ir::AccessKind;

    proptest! {
        /// All is done by one warp, so a read races with a write just if their lanes differ.
        #[test]
        fn a_read_is_compared_with_the_next_write_of_each_byte(
            steps in prop::collection::vec((1..16u8, prop::collection::vec((0..4usize, 0..2usize), 1..3)), 0..60),
        ) {
            let warp = WarpId { block: 0, warp: 0 };
            let word = |index| Word { line: Line { cluster: None, base: 0, index: 0 }, index };
            let mut late_writes = LateWrites::default();
            let mut all = Vec::new();
            for (time, &(bytes, ref stores)) in (0..).zip(&steps) {
                let writer = Rc::new(Writer { warp, time, clock: VectorClock::default(), convergences: Default::default() });
                for &(index, lane) in stores {
                    let write = Record::new(time, CallingContext(0), AccessKind::Write, 0).in_lane(lane).with_bytes(bytes);
                    late_writes.add_if_first_since(time, word(index), &writer, write);
                    all.push((time, index, bytes, lane));
                }
            }
            for time in 0..=steps.len() as u64 {
                for index in 0..5 {
                    let next_write = |byte: u8| all.iter().find(|it| it.0 >= time && it.1 == index && it.2 & byte != 0);
                    let racing = [1, 2, 4, 8].into_iter().filter(|&byte| next_write(byte).is_some_and(|it| it.3 != 0));
                    prop_assert_eq!(late_writes.racing_bytes(word(index), warp, 0, time), racing.sum::<u8>());
                }
            }
        }
    }
}
