//! A warp-wide shadow for global memory.
//!
//! Mostly a warp accesses consecutive elements that nobody else does. Such an access is kept as one record for each
//! 128-byte line that it lies in. Only when a line is used in any other way are its records spread over its words.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::shadow::{Overflow, Record, Shadow, Stamp, word_bytes};
use crate::checks::touch::Touch;
use crate::machine::first_lane;
use crate::machine::memory::Storage;

const LINE: usize = 128;

/// The part of a line that consecutive lanes accessed.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Run {
    /// That of lane 0.
    stamp: Stamp,
    /// From the line's start: where lane 0's element would be, the first byte, and the one after the last.
    origin: i16,
    start: u8,
    end: u8,
    size: u8,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Line {
    runs: [Run; 4],
    is_spread: u8,
}

pub struct Rows {
    pub words: Shadow,
    lines: Storage,
    /// What the runs that write have written.
    values: Storage,
}

fn lines_of(bytes: Range<usize>) -> Range<usize> {
    bytes.start / LINE..bytes.end.div_ceil(LINE)
}

impl Rows {
    pub fn new(bytes: usize) -> std::io::Result<Self> {
        let lines = Storage::zeroed(bytes.div_ceil(LINE) * size_of::<Line>())?;
        Ok(Self { words: Shadow::new(bytes)?, lines, values: Storage::zeroed(bytes.next_multiple_of(4))? })
    }

    /// Enters a warp's weak access if it is to consecutive elements, and follows only the same lanes' own accesses.
    /// `contents` is memory after a write, from the access's start on.
    #[inline]
    pub fn try_enter(&mut self, touch: &Touch, record: Record, contents: &[u8]) -> Option<()> {
        let lines: &mut [Line] = bytemuck::cast_slice_mut(self.lines.bytes_mut());
        let size = u8::try_from(touch.size).ok().filter(|_| touch.is_dense())?;
        if record.writes() {
            // A line that refuses may hold an earlier write, whose values are still needed.
            for index in lines_of(touch.start..touch.end) {
                lines[index].place_for(Run::new(touch, record, size, index))?;
            }
            self.values.bytes_mut()[touch.start..touch.end].copy_from_slice(contents.get(..touch.end - touch.start)?);
        }
        for index in lines_of(touch.start..touch.end) {
            let (line, run) = (&mut lines[index], Run::new(touch, record, size, index));
            line.runs[line.place_for(run)?] = run;
        }
        Some(())
    }

    /// Makes [`Self::words`] hold all that is known about these bytes.
    #[inline]
    pub fn spread(&mut self, bytes: Range<usize>, overflow: &mut Overflow) {
        for index in lines_of(bytes) {
            let line = &mut bytemuck::cast_slice_mut::<_, Line>(self.lines.bytes_mut())[index];
            if std::mem::replace(&mut line.is_spread, 1) == 0 {
                line.runs.into_iter().for_each(|run| self.spread_run(index * LINE, run, overflow));
            }
        }
    }

    fn spread_run(&mut self, line: usize, run: Run, overflow: &mut Overflow) {
        let (size, heads) = (usize::from(run.size), self.words.heads());
        for byte in (usize::from(run.start)..run.end.into()).step_by(size.clamp(1, 4)) {
            let (word, lane) = ((line + byte) / 4, (byte as isize - isize::from(run.origin)) as usize / size);
            let mut record = Record::from(run.stamp).in_lane(lane).with_bytes(word_bytes(byte, size.min(4)));
            if record.writes() {
                record.value = bytemuck::pod_read_unaligned(&self.values.bytes()[4 * word..][..4]);
            }
            heads[word] = overflow.push(record, heads[word]);
        }
    }
}

impl Run {
    #[inline(always)]
    fn new(touch: &Touch, record: Record, size: u8, line: usize) -> Self {
        let origin = touch.start as isize - (first_lane(touch.lanes) * touch.size + line * LINE) as isize;
        let [start, end] = [touch.start, touch.end].map(|byte| byte.saturating_sub(line * LINE).min(LINE) as u8);
        Self { stamp: record.stamp(), origin: origin as i16, start, end, size }
    }
}

impl Line {
    /// The index of a run that is unused, or that the new one makes needless, if the new one overlaps no other.
    #[inline(always)]
    fn place_for(&self, new: Run) -> Option<usize> {
        let is_needless = |old: &Run| {
            let [earlier, later] = [old.stamp, new.stamp].map(Record::from);
            (earlier.thread, old.origin, old.size) == (later.thread, new.origin, new.size)
                && new.start <= old.start
                && old.end <= new.end
                && (later.writes() || !earlier.writes())
        };
        let mut overlapping =
            self.runs.iter().enumerate().filter(|(_, old)| old.start < new.end && new.start < old.end);
        match (overlapping.next(), overlapping.next()) {
            _ if self.is_spread != 0 => None,
            (None, _) => self.runs.iter().position(|run| run.end == 0),
            (Some((index, old)), None) => is_needless(old).then_some(index),
            _ => None,
        }
    }
}
