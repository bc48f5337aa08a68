//! Remembering what launches did, so that one with the same code, params and inputs need not run again.
//!
//! The interpreter is deterministic, so a launch is a function of the regions that it touches. Its first run shows which
//! those are. Later runs hash them beforehand, and keep what changed. In a benchmark's loop, the third is a repeat.

use rustc_hash::FxHashMap;
use twox_hash::XxHash3_128;

use super::DeviceMemory;
use crate::emulator::failure::Outcome;
use crate::machine::memory::{Region, RegionId};
use crate::trace::host::MemoryKind;

/// A launch of fewer instructions takes less time than saving it does.
const WORTH_REMEMBERING: u64 = 20_000;
/// Hashing this many bytes takes about as long as one instruction.
const BYTES_PER_INSTRUCTION: u64 = 64;
/// The most bytes of results that are kept.
const BUDGET: usize = 256 << 20;
/// The most results that are kept for one launch.
const RESULTS_PER_LAUNCH: usize = 4;
/// A launch whose inputs always differ, as in a solver, is compared less and less often, down to once in this many.
const LONGEST_PAUSE: u32 = 64;

/// A hash of a launch's code, shape and params.
pub type LaunchKey = u128;

#[derive(Default)]
pub struct Repeats {
    launches: FxHashMap<LaunchKey, History>,
    /// The hash of each region, and the version that it was taken of.
    hashes: FxHashMap<RegionId, (u64, u128)>,
    kept_bytes: usize,
}

#[derive(Default)]
struct History {
    /// All that its runs have touched.
    regions: Vec<Place>,
    results: Vec<Remembered>,
    misses: u32,
    /// How many more times it runs without being compared.
    pause: u32,
}

#[derive(Clone, Copy, PartialEq)]
struct Place {
    id: RegionId,
    address: u64,
}

struct Remembered {
    /// The hash of each of the history's regions before the launch.
    inputs: Vec<u128>,
    changed: Vec<(Place, Vec<u8>)>,
    printed: String,
}

pub enum Recall {
    /// Memory now holds the launch's result. This is what it prints.
    Repeated(String),
    /// It must run, and [`DeviceMemory::remember`] wants this afterwards.
    New(Before),
}

pub struct Before {
    key: LaunchKey,
    inputs: Option<Vec<u128>>,
}

impl DeviceMemory {
    pub fn recall(&mut self, key: LaunchKey) -> Outcome<Recall> {
        let Some(mut history) = self.repeats.launches.remove(&key) else {
            return Ok(Recall::New(Before { key, inputs: None }));
        };
        let is_live = |place: &Place| self.machine.region_at(place.address).is_some_and(|found| found.id == place.id);
        if !history.regions.iter().all(is_live) {
            return Ok(Recall::New(Before { key, inputs: None }));
        }
        let recall = self.compare(key, &mut history);
        self.repeats.launches.insert(key, history);
        recall
    }

    fn compare(&mut self, key: LaunchKey, history: &mut History) -> Outcome<Recall> {
        if history.pause > 0 {
            history.pause -= 1;
            return Ok(Recall::New(Before { key, inputs: None }));
        }
        let inputs = history.regions.iter().map(|&place| self.hash(place)).collect::<Outcome<Vec<_>>>()?;
        let Some(known) = history.results.iter().find(|known| known.inputs == inputs) else {
            history.misses += 1;
            history.pause = history.misses.saturating_sub(RESULTS_PER_LAUNCH as u32).pow(2).min(LONGEST_PAUSE);
            history.misses = history.misses.min(LONGEST_PAUSE);
            return Ok(Recall::New(Before { key, inputs: Some(inputs) }));
        };
        for (place, bytes) in &known.changed {
            self.machine.region_mut(place.id).bytes_mut()?.copy_from_slice(bytes);
        }
        history.misses = 0;
        Ok(Recall::Repeated(known.printed.clone()))
    }

    /// For a launch that began at [`Region::start_use`]'s `since`, and ran to its end without a bad access.
    pub fn remember(&mut self, before: Before, since: u64, instructions: u64, printed: &str) -> Outcome {
        if instructions < WORTH_REMEMBERING {
            return Ok(());
        }
        // The grid's barrier is made anew for each launch.
        let is_input = |region: &&Region| region.is_used_since(since) && region.id != RegionId::Workspace;
        let touched: Vec<_> = self.machine.regions().filter(is_input).collect();
        let size: u64 = touched.iter().map(|region| region.size).sum();
        // Which parts of the heap are allocated is an input too, and not in its bytes.
        if size / BYTES_PER_INSTRUCTION > instructions || touched.iter().any(|region| region.id == RegionId::Heap) {
            self.repeats.launches.remove(&before.key);
            return Ok(());
        }
        let touched: Vec<_> = touched.iter().map(|region| Place { id: region.id, address: region.address }).collect();
        let mut history = self.repeats.launches.remove(&before.key).unwrap_or_default();
        let unknown: Vec<_> = touched.into_iter().filter(|place| !history.regions.contains(place)).collect();
        if !unknown.is_empty() {
            history.regions.extend(unknown);
            history.results.clear();
        } else if let Some(inputs) = before.inputs {
            self.keep_result(&mut history, inputs, printed)?;
        }
        self.repeats.launches.insert(before.key, history);
        Ok(())
    }

    fn keep_result(&mut self, history: &mut History, inputs: Vec<u128>, printed: &str) -> Outcome {
        let mut changed = Vec::new();
        for (&place, &before) in history.regions.iter().zip(&inputs) {
            // The host's accesses to such memory are watched only while a launch counts as writing it.
            let is_watched = matches!(self.cuda_kind(place.address), MemoryKind::Pinned | MemoryKind::Managed);
            if self.hash(place)? != before || is_watched && self.machine.region(place.id).was_written() {
                changed.push(place);
            }
        }
        let size =
            printed.len() + changed.iter().map(|place| self.machine.region(place.id).size as usize).sum::<usize>();
        if size > BUDGET {
            return Ok(());
        }
        if self.repeats.kept_bytes + size > BUDGET {
            self.repeats.launches.values_mut().chain([&mut *history]).for_each(|history| history.results.clear());
            self.repeats.kept_bytes = 0;
        }
        self.repeats.kept_bytes += size;
        let contents = |place: Place| Ok((place, self.machine.region(place.id).bytes()?.to_vec()));
        let changed = changed.into_iter().map(contents).collect::<Outcome<_>>()?;
        history.results.truncate(RESULTS_PER_LAUNCH - 1);
        history.results.insert(0, Remembered { inputs, changed, printed: printed.into() });
        Ok(())
    }

    fn hash(&mut self, Place { id, address }: Place) -> Outcome<u128> {
        // The program writes to memory on the host without the region's knowledge.
        let is_on_host = self.at(address).is_none_or(|(_, found)| found.kind.is_on_host());
        let region = self.machine.region(id);
        let known = self.repeats.hashes.entry(id).or_default();
        if is_on_host || known.0 != region.version() {
            *known = (region.version(), XxHash3_128::oneshot(region.bytes()?));
        }
        Ok(known.1)
    }
}
