//! Bringing what a trace holds of one buffer or variable up to date with the device.
//!
//! No copy is kept: the device hashes each chunk, and only those whose hash has changed are read.

use std::io;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::wire::{MemoryKind, TensorMap};
use super::{Device, Process, Writer};
use crate::gpu::fingerprint::{CHUNK, merged, pieces};
use crate::ptx::Initial;
use crate::trace::document::Patch;
use crate::trace::little_endian;

/// The most that is read at once, and that one patch holds. Several are compressed at once.
pub const LARGEST_READ: u64 = 32 * CHUNK;
const PIECES_AT_ONCE: usize = 32;

#[derive(Clone, Default)]
struct Chunk {
    /// Of what the trace holds; `None` if that is not known to match the device.
    fingerprint: Option<u64>,
    /// Whether the trace may hold anything but the initial contents.
    is_patched: bool,
    /// Whether a `before` has covered all of it, so that no byte counts as uninitialised.
    is_initialised: bool,
    /// The pointers in it that lead out of its buffer.
    pointers: Vec<u64>,
    tensor_maps: Vec<TensorMap>,
}

/// Bytes to save, after their offset.
type Part<'b> = (u64, &'b [u8]);

pub struct Contents {
    pub range: Range<u64>,
    /// The start of each of its patches: a `buffer` or a `symbol`.
    pub target: Patch,
    /// What it starts with; the rest is zeros.
    initial: Vec<u8>,
    /// The offsets of the words that an initialiser sets to addresses, which each backend chooses for itself.
    address_slots: Vec<u64>,
    chunks: Vec<Chunk>,
}

/// What may have written it since it was last looked at.
pub enum Writes {
    /// Only these ranges count as initialised by it. Other bytes are saved if they differ.
    Known(Vec<Range<u64>>),
    /// All of it counts as initialised.
    Unknown,
}

fn intersection(a: &Range<u64>, b: &Range<u64>) -> Option<Range<u64>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|range| !range.is_empty())
}

impl Contents {
    pub fn of_buffer(name: String, range: Range<u64>) -> Self {
        let chunks = Self::blank(&range);
        let target = Patch { buffer: Some(name), ..Patch::default() };
        Self { range, target, initial: Vec::new(), address_slots: Vec::new(), chunks }
    }

    pub fn of_variable(name: String, range: Range<u64>, initial: Initial) -> Self {
        let mut address_slots: Vec<_> = initial.addresses.iter().map(|&(at, _)| at as u64 / 8 * 8).collect();
        address_slots.dedup();
        let chunks = Self::blank(&range);
        let target = Patch { symbol: Some(name), ..Patch::default() };
        Self { range, target, initial: initial.bytes, address_slots, chunks }
    }

    fn blank(range: &Range<u64>) -> Vec<Chunk> {
        vec![Chunk::default(); (range.end - range.start).div_ceil(CHUNK) as usize]
    }

    pub fn name(&self) -> &str {
        self.target.buffer.as_ref().or(self.target.symbol.as_ref()).map_or("", String::as_str)
    }

    pub fn pointers(&self) -> impl Iterator<Item = u64> {
        self.chunks.iter().flat_map(|chunk| chunk.pointers.iter().copied())
    }

    pub fn tensor_maps(&self) -> impl Iterator<Item = &TensorMap> {
        self.chunks.iter().flat_map(|chunk| &chunk.tensor_maps)
    }

    /// Has the next update save all of it, for when a replay may leave anything there.
    pub fn invalidate(&mut self) {
        self.chunks.fill(Chunk { is_patched: true, ..Chunk::default() });
    }

    /// Returns the patches that give the trace what the device holds, whose chunks have these `fingerprints`.
    pub fn update(
        &mut self,
        fingerprints: &[u64],
        writes: &Writes,
        device: &mut dyn Device,
        process: &Process,
        writer: &Writer,
    ) -> io::Result<Vec<Patch>> {
        let is_due = |(range, (chunk, now)): &(Range<u64>, (&Chunk, &u64))| {
            chunk.fingerprint != Some(**now) || !chunk.is_initialised && !writes.within(range).is_empty()
        };
        let chunks = pieces(self.range.clone(), CHUNK).zip(self.chunks.iter().zip(fingerprints));
        let due = merged(chunks.filter(is_due).map(|(range, _)| range));
        let mut patches = Vec::new();
        for batch in Vec::from_iter(due.into_iter().flat_map(|run| pieces(run, LARGEST_READ))).chunks(PIECES_AT_ONCE) {
            let copies = batch.iter().map(|piece| match device.in_place(piece) {
                Some(_) => Ok(Vec::new()),
                None => device.read(piece.clone()),
            });
            let copies = copies.collect::<io::Result<Vec<_>>>()?;
            let read = batch.iter().zip(&copies).map(|(piece, copy)| (piece, device.in_place(piece).unwrap_or(copy)));
            let parts: Vec<_> = Vec::from_iter(read)
                .into_par_iter()
                .map(|(piece, bytes)| self.scan(piece, bytes, fingerprints, writes, process))
                .collect();
            let (chunks, parts): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
            for (index, chunk) in chunks.into_iter().flatten() {
                self.chunks[index] = chunk;
            }
            let parts = parts.concat();
            let store =
                |&(offset, bytes): &Part| Ok(Patch { offset, file: writer.store(bytes)?, ..self.target.clone() });
            patches.extend(parts.par_iter().map(store).collect::<io::Result<Vec<_>>>()?);
        }
        Ok(patches)
    }

    /// Looks at the new `bytes` of a piece. Returns its chunks as they now are, and the parts to save.
    fn scan<'b>(
        &self,
        piece: &Range<u64>,
        bytes: &'b [u8],
        fingerprints: &[u64],
        writes: &Writes,
        process: &Process,
    ) -> (Vec<(usize, Chunk)>, Vec<Part<'b>>) {
        let part =
            |range: &Range<u64>| &bytes[(range.start - piece.start) as usize..(range.end - piece.start) as usize];
        let (mut chunks, mut saved) = (Vec::new(), Vec::new());
        for range in pieces(piece.clone(), CHUNK) {
            let index = ((range.start - self.range.start) / CHUNK) as usize;
            let mut chunk = self.chunks[index].clone();
            saved.extend(self.take_in(&mut chunk, range.clone(), part(&range), fingerprints[index], writes, process));
            chunks.push((index, chunk));
        }
        (chunks, merged(saved).iter().map(|range| (range.start - self.range.start, part(range))).collect())
    }

    /// Notes a chunk's new bytes, and returns the parts of it to save.
    fn take_in(
        &self,
        chunk: &mut Chunk,
        range: Range<u64>,
        bytes: &[u8],
        fingerprint: u64,
        writes: &Writes,
        process: &Process,
    ) -> Vec<Range<u64>> {
        let offset = range.start - self.range.start;
        let mut saved = writes.within(&range);
        chunk.is_initialised |= saved.contains(&range);
        if chunk.fingerprint.replace(fingerprint) != Some(fingerprint) {
            let initial = self.initial.get(offset as usize..).unwrap_or_default();
            let differs = |at: &usize| chunk.is_patched || bytes[*at] != initial.get(*at).copied().unwrap_or(0);
            // Most memory that a launch is to fill holds only zeros. This finds that out many bytes at a time.
            let is_blank = !chunk.is_patched && initial.is_empty() && bytes.iter().fold(0, |all, byte| all | byte) == 0;
            if !saved.contains(&range)
                && !is_blank
                && let Some(first) = (0..bytes.len()).find(differs)
            {
                let last = (0..bytes.len()).rfind(differs).unwrap_or(first);
                // In whole words, since patches are read as numbers.
                saved.push(range.start + first as u64 / 8 * 8..range.end.min(range.start + last as u64 / 8 * 8 + 8));
            }
            // A replay has its own address for a variable that an initialiser points to, so that needs no buffer.
            let word_at = |slot: &u64| bytes.get(slot.checked_sub(offset)? as usize..)?.get(..8).map(little_endian);
            let in_slots: FxHashSet<u64> = self.address_slots.iter().filter_map(word_at).collect();
            let is_variable =
                |address| in_slots.contains(&address) && process.kind_at(address) == Some(MemoryKind::Variable);
            let aligned = bytes.get(range.start.wrapping_neg() as usize % 8..).unwrap_or_default();
            chunk.pointers.clear();
            chunk.tensor_maps.clear();
            for (address, map) in process.pointers_in(if is_blank { &[] } else { aligned }) {
                chunk.pointers.extend((!self.range.contains(&address) && !is_variable(address)).then_some(address));
                chunk.tensor_maps.extend(map.cloned());
            }
            chunk.pointers.dedup();
        }
        for slot in self
            .address_slots
            .iter()
            .filter_map(|slot| intersection(&(self.range.start + slot..self.range.start + slot + 8), &range))
        {
            let word = little_endian(&bytes[(slot.start - range.start) as usize..(slot.end - range.start) as usize]);
            if word == 0 || process.kind_at(word).is_some_and(|kind| kind != MemoryKind::Variable) {
                saved.push(slot);
            } else {
                let sides = [0..slot.start, slot.end..u64::MAX];
                saved =
                    saved.iter().flat_map(|part| sides.iter().filter_map(|side| intersection(part, side))).collect();
            }
        }
        chunk.is_patched |= !saved.is_empty();
        saved
    }
}

impl Writes {
    fn within(&self, range: &Range<u64>) -> Vec<Range<u64>> {
        match self {
            Self::Known(written) => written.iter().filter_map(|written| intersection(written, range)).collect(),
            Self::Unknown => vec![range.clone()],
        }
    }
}

/// The fingerprints of the chunks of each range, in one question to the device.
pub fn fingerprints(device: &mut dyn Device, ranges: &[Range<u64>]) -> io::Result<Vec<Vec<u64>>> {
    let chunks: Vec<_> = ranges.iter().flat_map(|range| pieces(range.clone(), CHUNK)).collect();
    let mut all = if chunks.is_empty() { Vec::new() } else { device.fingerprints(chunks)? }.into_iter();
    Ok(ranges
        .iter()
        .map(|range| all.by_ref().take((range.end - range.start).div_ceil(CHUNK) as usize).collect())
        .collect())
}
