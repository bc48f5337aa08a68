//! Finding what changed in device memory without copying it: a kernel hashes it in chunks.

use std::ops::Range;

/// A kernel `fingerprint(table)`. Block N adds the hash of a range to the Nth `[start, end, 0]` of the table.
pub const PTX: &str = include_str!("fingerprint.ptx");
pub const THREADS: u32 = 256;

/// The most that one hash covers.
pub const CHUNK: u64 = 64 << 10;

/// `range` in pieces of at most `size` bytes.
pub fn pieces(range: Range<u64>, size: u64) -> impl Iterator<Item = Range<u64>> {
    range.clone().step_by(size as usize).map(move |start| start..range.end.min(start + size))
}

/// The fewest ranges that cover the same addresses, in order.
pub fn merged(ranges: impl IntoIterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut ranges: Vec<_> = ranges.into_iter().collect();
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}
