//! A set of addresses, for the bytes that a launch uses.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::spans::add_runs;

/// One bit for each byte, in pages.
#[derive(Default)]
pub struct ByteSet(FxHashMap<u64, Box<[u64; 64]>>);

impl ByteSet {
    const PAGE: u64 = 64 * 64;

    pub fn insert(&mut self, Range { mut start, end }: Range<u64>) {
        while start < end {
            let words = self.0.entry(start / Self::PAGE).or_insert_with(|| Box::new([0; 64]));
            let page_end = end.min((start | (Self::PAGE - 1)).saturating_add(1));
            while start < page_end {
                let length = (page_end - start).min(64 - start % 64);
                words[(start / 64 % 64) as usize] |= u64::MAX >> (64 - length) << (start % 64);
                start += length;
            }
        }
    }

    /// In rising order.
    pub fn ranges(&self) -> Vec<Range<u64>> {
        let mut pages = Vec::from_iter(&self.0);
        pages.sort_unstable_by_key(|(page, _)| **page);
        let mut ranges = Vec::<Range<u64>>::new();
        for (page, words) in pages {
            for (address, &word) in (page * Self::PAGE..).step_by(64).zip(&**words) {
                add_runs(&mut ranges, address, word);
            }
        }
        ranges
    }
}
