//! What is known of one process's device memory.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::journal::MemoryMap;
use super::modules::Image;
use super::page_table::take_touched;
use super::range_map::RangeMap;
use super::textures::Textures;
use super::wire::{MemoryEvent, MemoryKind, Tensor, TensorMap};
use crate::gpu::fingerprint::merged;
use crate::trace::read_text;

/// PyTorch takes memory for its pools in multiples of this.
const POOL_UNIT: u64 = 2 << 20;

#[derive(Clone)]
struct Allocation {
    /// No other allocation, of any process, has the same.
    serial: u64,
    kind: MemoryKind,
    device: Option<u32>,
    owner: u64,
    /// While this is the process's `epoch`, all that has written to it is known.
    epoch: Option<u64>,
    /// What the host has written since it was last looked at.
    written: Vec<Range<u64>>,
    /// Set once a launch has reached it.
    is_pool: Option<bool>,
    /// Whether a trace has had all of it as one buffer.
    was_buffer: bool,
    /// What the source calls it.
    name: Option<String>,
    /// Of managed memory, the parts that the host is not known to have touched.
    untouched: Vec<Range<u64>>,
}

/// What becomes one buffer of the trace: an allocation, or a part of one.
#[derive(Clone, Debug)]
pub(super) struct Extent {
    pub tensor: Tensor,
    pub allocation: u64,
    /// Whether it is less than its allocation.
    pub is_part: bool,
    /// Whether it holds tensors whose bounds are not known.
    pub is_pool: bool,
}

#[derive(Default)]
pub struct Process {
    /// No other process of the program has the same.
    pub(super) serial: u64,
    /// The buffers and variables that saved launches have reached, and whether they changed each. Only the emulator
    /// takes these, so only its launches are listed.
    pub reached: Vec<(Range<u64>, bool)>,
    pub lists_reached: bool,
    /// Its directory in `/proc`, if it has one.
    proc: Option<PathBuf>,
    /// As it was when it was last read.
    pub(super) memory_map: MemoryMap,
    /// Whether its latest launch comes from PyTorch or one of NVIDIA's libraries, if that is known.
    pub(super) is_launched_by_library: Option<bool>,
    /// In all its traces.
    pub(super) saved_launches: u64,
    /// Whether it is known to hand out parts of its allocations without saying which.
    pub has_pools: bool,
    allocations: RangeMap<Allocation>,
    /// What pools have handed out.
    tensors: RangeMap<Tensor>,
    tensor_maps: FxHashMap<u64, Vec<TensorMap>>,
    pub textures: Textures,
    /// Goes up whenever something unseen may have written memory.
    epoch: u64,
    /// The addresses and serials of allocations that a launch reached, and that have since been freed.
    pub(super) freed: Vec<(Range<u64>, u64)>,
    /// By image and context.
    pub(super) images: FxHashMap<(Option<u64>, u64), Image>,
}

impl Process {
    pub fn with_id(id: u32) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(1);
        Self { serial: SERIALS.fetch_add(1, Relaxed), proc: Some(format!("/proc/{id}").into()), ..Self::default() }
    }

    /// A process that has ended has an empty one.
    pub(super) fn read_memory_map(&mut self) {
        let maps = self.proc.as_ref().and_then(|proc| std::fs::read_to_string(proc.join("maps")).ok());
        self.memory_map = MemoryMap::of(&maps.unwrap_or_default());
    }

    pub(super) fn name_allocation(&mut self, address: u64, name: Option<String>) {
        if let Some(allocation) = self.allocations.at_mut(address) {
            allocation.name = name;
        }
    }

    /// What the source calls the allocation at an address.
    pub(super) fn allocation_name(&self, address: u64) -> Option<&str> {
        self.allocations.at(address)?.1.name.as_deref()
    }

    /// A path as the process would find it.
    pub fn resolve(&self, path: &str) -> PathBuf {
        self.proc.as_ref().map_or_else(|| path.into(), |proc| proc.join("cwd").join(path))
    }

    /// The same, in a form that holds after the process has moved to another directory, or ended.
    pub(super) fn resolve_now(&self, path: &str) -> PathBuf {
        let found = self.resolve(path);
        found.canonicalize().unwrap_or(found)
    }

    /// The text of a source file, unless it is no regular file.
    pub(super) fn read_source(&self, path: &str) -> Option<String> {
        read_text(&Some(self.resolve(path)).filter(|found| found.is_file())?).ok()
    }

    pub fn apply(&mut self, event: MemoryEvent) {
        match event {
            MemoryEvent::Allocated { range, kind, device, owner } => self.allocate(range, kind, device, owner),
            MemoryEvent::Freed { address } => {
                // The hook reports a free before the driver has judged it, and one of an inner address is refused.
                if let Some((range, _)) = self.allocations.at(address).filter(|(range, _)| range.start == address) {
                    self.free(range);
                }
            }
            MemoryEvent::Unmapped { range } => {
                for (old, Allocation { kind, device, owner, .. }) in self.free(range.clone()) {
                    self.allocate(old.start..range.start, kind, device, owner);
                    self.allocate(range.end..old.end, kind, device, owner);
                }
            }
            MemoryEvent::OwnerEnded { owner, is_context } => {
                let is_over =
                    |found: &Allocation| found.owner == owner || is_context && found.kind == MemoryKind::Variable;
                let all = self.allocations.overlapping(0..u64::MAX);
                let over: Vec<_> = all.filter(|(_, found)| is_over(found)).map(|(range, _)| range).collect();
                over.into_iter().for_each(|range| drop(self.free(range)));
            }
            MemoryEvent::Written { range } => {
                if let Some(allocation) = self.allocations.at_mut(range.start).filter(|a| a.epoch == Some(self.epoch)) {
                    allocation.written.push(range);
                    if allocation.written.len() == allocation.written.capacity() {
                        allocation.written = merged(allocation.written.drain(..));
                        allocation.written.reserve(allocation.written.len() + 2);
                    }
                }
            }
            MemoryEvent::WrittenSomewhere => self.epoch += 1,
            MemoryEvent::Tensor { tensor } if tensor.range.is_empty() => {}
            MemoryEvent::Tensor { tensor } => drop(self.tensors.insert(tensor.range.clone(), tensor)),
            MemoryEvent::TextureMade { object } => self.textures.insert_made(&object),
            MemoryEvent::TextureEnded { handle, device } => self.textures.remove(handle, Some(device)),
            MemoryEvent::TensorMap { map } => {
                let known = self.tensor_maps.entry(map.address).or_default();
                if !known.contains(&map) {
                    known.push(map);
                }
            }
        }
    }

    fn allocate(&mut self, mut range: Range<u64>, kind: MemoryKind, device: Option<u32>, owner: u64) {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        // A variable's address may be asked for, and access to a mapping granted, any number of times.
        let is_known = |(old, found): (Range<u64>, &Allocation)| found.kind == kind && old.end >= range.end;
        let may_repeat = matches!(kind, MemoryKind::Variable | MemoryKind::Mapped);
        if range.is_empty() || may_repeat && self.allocations.at(range.start).is_some_and(is_known) {
            return;
        }
        if kind == MemoryKind::Mapped {
            let touching = self.allocations.overlapping(range.start.saturating_sub(1)..range.end + 1);
            let alike = touching.filter(|(_, other)| (other.kind, other.device) == (kind, device));
            range = alike.fold(range, |all, (other, _)| all.start.min(other.start)..all.end.max(other.end));
        }
        self.free(range.clone());
        let serial = SERIALS.fetch_add(1, Relaxed);
        let epoch = matches!(kind, MemoryKind::Device | MemoryKind::Managed).then_some(self.epoch);
        let written = Vec::new();
        let untouched = Vec::from_iter((kind == MemoryKind::Managed).then(|| range.clone()));
        self.allocations.insert(
            range,
            Allocation {
                serial,
                kind,
                device,
                owner,
                epoch,
                written,
                is_pool: None,
                was_buffer: false,
                name: None,
                untouched,
            },
        );
    }

    fn free(&mut self, range: Range<u64>) -> Vec<(Range<u64>, Allocation)> {
        let freed = self.allocations.remove(range);
        for (range, allocation) in &freed {
            self.tensors.remove(range.clone());
            self.freed.extend(allocation.is_pool.map(|_| (range.clone(), allocation.serial)));
        }
        freed
    }

    /// The kind of allocation that `address` points into, or just past.
    pub(super) fn kind_at(&self, address: u64) -> Option<MemoryKind> {
        self.allocations.pointed_to(address).map(|(_, allocation)| allocation.kind)
    }

    /// The aligned words of `bytes` that point into an allocation, each with the tensor map that it starts, if any.
    pub(super) fn pointers_in<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = (u64, Option<&'a TensorMap>)> {
        let hull = self.allocations.hull();
        // Most stretches of a tensor have no word near any allocation, which vector instructions see quickly.
        const STRETCH: usize = 256;
        let stretches = (0..).step_by(STRETCH).zip(bytes.as_chunks().0.chunks(STRETCH));
        let words = stretches
            .filter(move |(_, words)| has_word_between(words, hull.start, hull.end))
            .flat_map(|(first, words)| (first..).zip(words.iter().map(|&word| u64::from_le_bytes(word))));
        let is_pointer = move |word| (hull.start..=hull.end).contains(&word) && self.kind_at(word).is_some();
        words.filter(move |&(_, word)| is_pointer(word)).map(|(index, address)| {
            let mut maps = self.tensor_maps.get(&address).into_iter().flatten();
            (address, maps.find(|map| bytes[8 * index..].starts_with(&map.bytes)))
        })
    }

    /// What a kernel on `device` may reach from `address`, given the tensors that it was passed.
    pub(super) fn extent_at(&mut self, address: u64, device: u32, arguments: &RangeMap<Tensor>) -> Option<Extent> {
        let (whole, _) =
            self.allocations.pointed_to(address).filter(|(_, found)| found.device.is_none_or(|on| on == device))?;
        let is_pool = self.is_pool(whole.clone());
        let allocation = self.allocations.at(whole.start)?.1.serial;
        let inside = address.min(whole.end - 1);
        let within = |part: &Range<u64>| whole.start <= part.start && part.end <= whole.end;
        let mut rest = whole.clone();
        // What starts at the end of an argument is another tensor, which was not described.
        for (tensors, found) in [(arguments, arguments.at(address)), (&self.tensors, self.tensors.pointed_to(address))]
        {
            // A tensor that was passed wins over any part of the pool that it overlaps.
            if let Some((range, tensor)) = found.filter(|(range, _)| within(range)) {
                let range = range.start.max(rest.start)..range.end.min(rest.end);
                let is_part = range != whole;
                return Some(Extent {
                    tensor: Tensor { range, ..tensor.clone() },
                    allocation,
                    is_part,
                    is_pool: false,
                });
            }
            rest = tensors.gaps(rest).into_iter().find(|gap| gap.contains(&inside))?;
        }
        let is_part = rest != whole;
        Some(Extent {
            tensor: Tensor { range: rest, ..Tensor::default() },
            allocation,
            is_part,
            is_pool: is_pool || is_part,
        })
    }

    fn is_pool(&mut self, range: Range<u64>) -> bool {
        let Some(allocation) = self.allocations.at_mut(range.start) else { return false };
        *allocation.is_pool.get_or_insert_with(|| {
            // Without a GPU no memory belongs to a device, and PyTorch has no pools. Its map is slow to read.
            let could_be = allocation.device.is_some()
                && (range.end - range.start).is_multiple_of(POOL_UNIT)
                && !matches!(allocation.kind, MemoryKind::Shared | MemoryKind::Managed);
            if could_be && !self.has_pools {
                let maps = self.proc.as_ref().and_then(|proc| std::fs::read_to_string(proc.join("maps")).ok());
                self.has_pools = maps.is_some_and(|maps| maps.contains("/libc10_cuda"));
            }
            could_be && self.has_pools
        })
    }

    /// For when another trace takes over, which must save each module anew.
    pub fn forget_saved_modules(&mut self) {
        self.images.clear();
    }

    /// Notes that the allocation at `address` has become a new buffer. If it was one before, as when another process
    /// needed its addresses meanwhile, what had been written to it then is no longer known.
    pub(super) fn note_new_buffer(&mut self, address: u64) {
        if let Some(allocation) = self.allocations.at_mut(address)
            && std::mem::replace(&mut allocation.was_buffer, true)
        {
            allocation.epoch = None;
        }
    }

    /// What the host has written to `range` since the last call, if that is all that can have written it.
    pub(super) fn take_written(&mut self, range: &Range<u64>) -> Option<Vec<Range<u64>>> {
        self.allocations.at(range.start).filter(|(whole, found)| whole == range && found.epoch == Some(self.epoch))?;
        let Allocation { written, untouched, .. } = self.allocations.at_mut(range.start)?;
        if !untouched.is_empty() {
            written.extend(take_touched(self.proc.as_ref()?, untouched)?);
        }
        Some(merged(written.drain(..)))
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn has_word_between(words: &[[u8; 8]], lowest: u64, highest: u64) -> bool {
    words.iter().fold(false, |any, &word| any | (u64::from_le_bytes(word).wrapping_sub(lowest) <= highest - lowest))
}
