//! A coarser shadow for global memory.
//!
//! Mostly a warp accesses consecutive elements, or a few rows of them, that nobody else does. Such an access is kept as
//! one [`Run`] for each 128-byte line that it lies in. Only when a line is used in any other way are its runs expanded
//! to a record a word.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

use super::shadow::{Record, RecordPool, Shadow, Stamp, word_bytes};
use crate::checks::observer::MemoryAccess;
use crate::machine::memory::Storage;
use crate::machine::{first_lane, lanes_of};

const LINE: usize = 128;
/// As many as a fragment of `mma` has.
const MOST_ROWS: usize = 8;

/// The part of a line that consecutive lanes accessed.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Run {
    stamp: Stamp,
    /// Where lane 0's element would be, from the line's start.
    origin: i16,
    /// The first byte, and the one after the last.
    start: u8,
    end: u8,
    element_size: u8,
}

/// Most lines have one run, so the others are kept apart, in pages that take no memory until they are used.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Line {
    first: Run,
    /// How many runs are in use; or [`Line::EXPANDED`].
    count: u8,
}

type FurtherRuns = [Run; 3];

/// The shadow of one region of global memory.
pub struct GlobalShadow {
    pub words: Shadow,
    lines: Storage,
    further_runs: Storage,
    /// What the runs that write have written, if that is kept.
    values: Option<Storage>,
    /// Whether some write in `words` lacks its value.
    pub has_lost_values: bool,
}

fn lines_of(bytes: Range<usize>) -> Range<usize> {
    bytes.start / LINE..bytes.end.div_ceil(LINE)
}

/// Consecutive elements that consecutive lanes access.
struct Row {
    bytes: Range<usize>,
    first_lane: usize,
}

/// The rows of a tile that a warp accesses. `None` unless they are few and aligned, and each starts in a later line.
#[inline(never)]
fn rows_of(access: &MemoryAccess) -> Option<SmallVec<[Row; MOST_ROWS]>> {
    let mut rows = SmallVec::<[Row; MOST_ROWS]>::new();
    let is_aligned = |start: usize| access.size.is_power_of_two() && start.is_multiple_of(access.size);
    for lane in lanes_of(access.lanes) {
        let (start, count) = (access.offset(lane), rows.len());
        match rows.last_mut() {
            Some(Row { bytes, first_lane })
                if start == bytes.end && (lane - *first_lane) * access.size == bytes.len() =>
            {
                bytes.end += access.size
            }
            Some(last) if start < last.bytes.end.next_multiple_of(LINE) => return None,
            _ if count == MOST_ROWS || !is_aligned(start) => return None,
            _ => rows.push(Row { bytes: start..start + access.size, first_lane: lane }),
        }
    }
    Some(rows)
}

impl GlobalShadow {
    pub fn new(bytes: usize, keeps_values: bool) -> std::io::Result<Self> {
        Ok(Self {
            words: Shadow::new(bytes)?,
            lines: Storage::zeroed(bytes.div_ceil(LINE) * size_of::<Line>())?,
            further_runs: Storage::zeroed(bytes.div_ceil(LINE) * size_of::<FurtherRuns>())?,
            values: keeps_values.then(|| Storage::zeroed(bytes.next_multiple_of(4))).transpose()?,
            has_lost_values: false,
        })
    }

    #[inline(always)]
    fn line(&mut self, index: usize) -> (&mut Line, &mut FurtherRuns) {
        let line = &mut bytemuck::cast_slice_mut(self.lines.bytes_mut())[index];
        (line, &mut bytemuck::cast_slice_mut(self.further_runs.bytes_mut())[index])
    }

    /// Enters a warp's weak access if it is to consecutive elements, or to rows of them, and follows only the same lanes'
    /// own accesses. `contents` is memory after a write, from the access's start on.
    #[inline]
    pub fn try_enter(&mut self, access: &MemoryAccess, record: Record, contents: &[u8]) -> Option<()> {
        let size = u8::try_from(access.size).ok()?;
        if access.is_dense() {
            let row = Row { bytes: access.start..access.end, first_lane: first_lane(access.lanes) };
            self.enter_rows(&[row], size, record, contents)
        } else {
            self.enter_rows(&rows_of(access)?, size, record, contents)
        }
    }

    /// No two of the rows share a line.
    #[inline(always)]
    fn enter_rows(&mut self, rows: &[Row], size: u8, record: Record, contents: &[u8]) -> Option<()> {
        if record.is_write() {
            // A line that refuses may hold an earlier write, whose values are still needed.
            for row in rows {
                for index in lines_of(row.bytes.clone()) {
                    let (line, further) = self.line(index);
                    line.place_for(further, Run::new(row, record, size, index))?;
                }
            }
            if let Some(values) = &mut self.values {
                let start = rows[0].bytes.start;
                for Row { bytes, .. } in rows {
                    let written = contents.get(bytes.start - start..bytes.end - start)?;
                    values.bytes_mut()[bytes.clone()].copy_from_slice(written);
                }
            }
        }
        for row in rows {
            for index in lines_of(row.bytes.clone()) {
                let run = Run::new(row, record, size, index);
                let (line, further) = self.line(index);
                let place = line.place_for(further, run)?;
                line.count = line.count.max(place as u8 + 1);
                match place {
                    0 => line.first = run,
                    _ => further[place - 1] = run,
                }
            }
        }
        Some(())
    }

    /// Makes [`Self::words`] hold all that is known about these bytes.
    #[inline]
    pub fn expand(&mut self, bytes: Range<usize>, pool: &mut RecordPool) {
        for index in lines_of(bytes) {
            let (line, further) = self.line(index);
            if line.count != Line::EXPANDED {
                let runs: SmallVec<[Run; 4]> = line.runs(further).collect();
                line.count = Line::EXPANDED;
                runs.into_iter().for_each(|run| self.expand_run(index * LINE, run, pool));
            }
        }
    }

    fn expand_run(&mut self, line_start: usize, run: Run, pool: &mut RecordPool) {
        let size = usize::from(run.element_size);
        let heads = self.words.heads();
        for byte in (usize::from(run.start)..run.end.into()).step_by(size.clamp(1, 4)) {
            let word = (line_start + byte) / 4;
            let lane = (byte as isize - isize::from(run.origin)) as usize / size;
            let mut record = Record::from(run.stamp).in_lane(lane).with_bytes(word_bytes(byte, size.min(4)));
            match &self.values {
                _ if !record.is_write() => {}
                Some(values) => {
                    record = record.with_value(bytemuck::pod_read_unaligned(&values.bytes()[4 * word..][..4]))
                }
                None => self.has_lost_values = true,
            }
            heads[word] = pool.push(record, heads[word]);
        }
    }
}

impl Run {
    #[inline(always)]
    fn new(Row { bytes, first_lane }: &Row, record: Record, element_size: u8, line: usize) -> Self {
        let origin = bytes.start as isize - (first_lane * usize::from(element_size) + line * LINE) as isize;
        let [start, end] = [bytes.start, bytes.end].map(|byte| byte.saturating_sub(line * LINE).min(LINE) as u8);
        Self { stamp: record.stamp(), origin: origin as i16, start, end, element_size }
    }

    /// Whether the same lanes access all of an earlier run again, in a way that makes it needless.
    #[inline(always)]
    fn supersedes(self, old: Self) -> bool {
        let [earlier, later] = [old.stamp, self.stamp].map(Record::from);
        (earlier.actor_number(), old.origin, old.element_size) == (later.actor_number(), self.origin, self.element_size)
            && self.start <= old.start
            && old.end <= self.end
            && (later.modifies() || !earlier.modifies())
    }
}

impl Line {
    const EXPANDED: u8 = u8::MAX;

    #[inline(always)]
    fn runs<'r>(&'r self, further: &'r FurtherRuns) -> impl Iterator<Item = Run> {
        std::iter::once(&self.first).chain(further).take(self.count.into()).copied()
    }

    /// The index of a run that is unused or superseded, if the new one overlaps no other.
    #[inline(always)]
    fn place_for(&self, further: &FurtherRuns, new: Run) -> Option<usize> {
        match self.count {
            0 => return Some(0),
            Self::EXPANDED => return None,
            _ => {}
        }
        let mut overlapping =
            self.runs(further).enumerate().filter(|(_, old)| old.start < new.end && new.start < old.end);
        match (overlapping.next(), overlapping.next()) {
            (None, _) => Some(usize::from(self.count)).filter(|&place| place <= further.len()),
            (Some((index, old)), None) => new.supersedes(old).then_some(index),
            _ => None,
        }
    }
}
