//! The list of a launch's racing reads, for finding out whether their values reach anything.
//!
//! Compilers let spare threads load what another thread updates, and then drop what they make of it. Such a race does no
//! harm. But a read is often seen to race only when the write comes, long after its value has gone. So the race checker
//! lists the races in [`RacingReads`], and the launch is run again under a [`super::Follower`], which taints just the
//! reads that race. If none of that taint is used, all these races are notes. If any is, all stay errors, since taint
//! that merges keeps only one origin.
//!
//! A list covers a *window* of time, which ends when the list is full. [`crate::checks::following`] then makes the next.

use std::ops::Range;
use std::rc::Rc;

use super::late_writes::{LateWrites, Word, Writer};
use super::shadow::Record;
use crate::checks::observer::{MemoryAccess, Observation};
use crate::machine::{Lanes, Mask, lanes_of};

/// The memory that a window may fill. Unit tests have windows of a few races, so that a short launch needs many.
const WINDOW_BYTES: usize = if cfg!(test) { 64 } else { 256 << 20 };

/// Some bytes of what one lane reads. Beyond 16 bytes, two share a bit, as they share their taint.
pub type ReadBytes = u16;

/// Those of some bytes of a word that a lane's access reaches. Words are counted from the start of its area.
fn bytes_read(access: &MemoryAccess, lane: usize, word: usize, bytes: u8) -> ReadBytes {
    let offsets = lanes_of(bytes.into()).map(|byte| (4 * word + byte).wrapping_sub(access.offset(lane)));
    offsets.filter(|&offset| offset < access.size).fold(0, |all, offset| all | 1 << (offset % 16))
}

/// The lanes of one access in which the same bytes race with an earlier write.
struct LateRead {
    time: u64,
    lanes: Mask,
    bytes: ReadBytes,
    /// See [`MemoryAccess::index`].
    access: u16,
}

pub struct RacingReads {
    /// It tells of every racing read at these times. The end is `u64::MAX` until it is full.
    window: Range<u64>,
    /// Oldest first.
    late_reads: Vec<LateRead>,
    late_writes: LateWrites,
    /// The one that the next lane's write can mostly share.
    pub(super) last_writer: Option<Rc<Writer>>,
}

impl Default for RacingReads {
    fn default() -> Self {
        Self::starting_at(0)
    }
}

impl RacingReads {
    pub fn starting_at(time: u64) -> Self {
        Self { window: time..u64::MAX, late_reads: Vec::new(), late_writes: LateWrites::default(), last_writer: None }
    }

    pub fn is_empty(&self) -> bool {
        self.late_reads.is_empty() && self.late_writes.is_empty()
    }

    pub fn window(&self) -> Range<u64> {
        self.window.clone()
    }

    /// The step at `time` is still inside the window, so that all its races are listed.
    fn end_window_if_full(&mut self, time: u64) {
        if size_of_val(&self.late_reads[..]) + self.late_writes.memory() >= WINDOW_BYTES {
            self.window.end = self.window.end.min(time + 1);
        }
    }

    /// Lists a lane's read, in the window, of some bytes of a word of its area.
    pub(super) fn add_late_read(&mut self, time: u64, access: &MemoryAccess, lane: usize, word: usize, bytes: u8) {
        let (bytes, access) = (bytes_read(access, lane, word, bytes), access.index as u16);
        let mut of_access = self.late_reads.iter_mut().rev().take_while(|it| (it.time, it.access) == (time, access));
        match of_access.find(|read| read.bytes == bytes) {
            Some(read) => read.lanes |= 1 << lane,
            None => {
                self.late_reads.push(LateRead { time, lanes: 1 << lane, bytes, access });
                self.end_window_if_full(time);
            }
        }
    }

    /// Lists a write in the window or after it. Of those after it, only the first of each byte can be the next write
    /// after a read in the window. The others are left out, so the size of memory bounds how many are kept.
    pub(super) fn add_late_write(&mut self, word: Word, writer: &Rc<Writer>, write: Record) {
        self.late_writes.add_if_first_since(writer.time.min(self.window.end), word, writer, write);
        self.end_window_if_full(writer.time);
    }

    /// For each lane of a read in the window, the bytes that race. Reads must be asked about in the order of time.
    pub(super) fn racing_bytes(&mut self, at: &Observation, access: &MemoryAccess) -> Lanes<ReadBytes> {
        let time = at.step.clock;
        debug_assert!(self.window.contains(&time));
        let mut racing = [0; _];
        let from_now = &self.late_reads[self.late_reads.partition_point(|read| read.time < time)..];
        for read in from_now.iter().take_while(|it| it.time == time).filter(|it| it.access == access.index as u16) {
            lanes_of(read.lanes).for_each(|lane| racing[lane] |= read.bytes);
        }
        if self.late_writes.is_empty() {
            return racing;
        }
        for lane in lanes_of(access.lanes) {
            let start = access.offset(lane);
            for word in start / 4..(start + access.size).div_ceil(4) {
                let bytes = self.late_writes.racing_bytes(Word::at(at, access, word), at.step.warp.id, lane, time);
                racing[lane] |= bytes_read(access, lane, word, bytes);
            }
        }
        racing
    }
}
