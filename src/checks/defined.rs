//! Which bytes have been written.

use rustc_hash::FxHashMap;

use crate::machine::memory::RegionId;
use crate::trace::{Launch, Target, Trace, TraceError};

/// One bit for each byte of some memory. It takes room only as far as the last byte that was written.
#[derive(Default)]
pub struct Bytes {
    words: Vec<u64>,
    /// How many bytes are undefined.
    missing: usize,
}

/// The words that hold the bits of a range that is not empty, each with the mask of those bits.
#[inline(always)]
fn words(start: usize, end: usize) -> impl Iterator<Item = (usize, u64)> {
    let (first, last) = (start / 64, (end - 1) / 64);
    (first..last + 1).map(move |word| {
        let low = if word == first { u64::MAX << (start % 64) } else { u64::MAX };
        (word, if word == last { low & u64::MAX >> (63 - (end - 1) % 64) } else { low })
    })
}

impl Bytes {
    /// Makes this `size` bytes that are all undefined.
    pub fn reset(&mut self, size: usize) {
        self.words.clear();
        self.missing = size;
    }

    #[inline]
    pub fn is_complete(&self) -> bool {
        self.missing == 0
    }

    #[inline]
    pub fn are_defined(&self, start: usize, end: usize) -> bool {
        words(start, end).all(|(word, mask)| self.words.get(word).is_some_and(|bits| bits & mask == mask))
    }

    #[inline]
    pub fn define(&mut self, start: usize, end: usize) {
        if self.words.len() < end.div_ceil(64) {
            self.words.resize(end.div_ceil(64), 0);
        }
        for (word, mask) in words(start, end) {
            self.missing -= (mask & !self.words[word]).count_ones() as usize;
            self.words[word] |= mask;
        }
    }

    pub fn undefine(&mut self, byte: usize) {
        if self.are_defined(byte, byte + 1) {
            self.words[byte / 64] &= !(1 << (byte % 64));
            self.missing += 1;
        }
    }
}

/// Global memory, from launch to launch. A region that is not here is wholly defined.
pub struct Defined(pub FxHashMap<RegionId, Bytes>);

impl Default for Defined {
    fn default() -> Self {
        Self([(RegionId::Heap, Bytes { words: Vec::new(), missing: usize::MAX / 2 })].into_iter().collect())
    }
}

impl Defined {
    /// Does what the host did before a launch.
    pub fn prepare(&mut self, trace: &Trace, launch: &Launch) -> Result<(), TraceError> {
        launch.free.iter().for_each(|&id| _ = self.0.remove(&RegionId::Buffer(id)));
        for &id in &launch.alloc {
            self.0.entry(RegionId::Buffer(id)).or_default().reset(trace.buffer(id).size as usize);
        }
        for patch in &launch.before {
            if let Target::Buffer(id) = patch.target
                && let Some(bytes) = self.0.get_mut(&RegionId::Buffer(id))
            {
                let size = trace.buffer(id).size;
                match (patch.offset, patch.offset.saturating_add(patch.file.measure()?).min(size)) {
                    (0, end) if end == size => _ = self.0.remove(&RegionId::Buffer(id)),
                    (start, end) if start < end => bytes.define(start as usize, end as usize),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// For after a launch whose writes are not known.
    pub fn assume_all(&mut self) {
        self.0.clear();
    }
}
