//! Passing over a launch that has the same code, params and inputs as one that has been checked.
//!
//! The checkers are deterministic, so what they find is a function of the regions that a launch uses: of their bytes, and
//! of which bytes are set. A first check shows which regions those are, and later ones hash them beforehand. In a
//! benchmark's loop, the third launch is a repeat.

use std::hash::{Hash, Hasher};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use twox_hash::{XxHash3_64, XxHash3_128};

use super::checkers::DefinedMemory;
use super::report::{Counted, Findings};
use crate::machine::memory::{Region, RegionId};
use crate::machine::{self, Memory};
use crate::trace::{self, TraceError};

/// A shorter check is simply made again. Time decides only how fast a report comes, and never what is in it.
const WORTH_REMEMBERING: Duration = Duration::from_micros(500);
/// Regions are hashed only if a check takes longer than this for each KiB of them.
const LEAST_TIME_PER_KIB: Duration = Duration::from_micros(1);

#[derive(Default)]
pub struct Repeats {
    /// By the text of a launch's code, shape and params.
    launches: FxHashMap<String, History>,
}

#[derive(Default)]
struct History {
    /// All that its checks have used.
    regions: Vec<RegionId>,
    /// What was found, by the inputs that it was found with.
    results: FxHashMap<Inputs, Vec<Counted>>,
}

/// Hashes of the bytes of some regions, and of which of them are set.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Inputs {
    bytes: u128,
    defined: u64,
}

pub enum Recall {
    /// Its findings have been counted again.
    Repeated,
    /// It must be checked. If this has anything, [`Repeats::remember`] wants it afterwards.
    New(Option<Before>),
}

pub struct Before {
    key: String,
    inputs: Option<Inputs>,
    started: Instant,
    use_time: u64,
}

impl Repeats {
    /// Call this at the start of every launch, with or without PTX. A stray address may lie in a buffer that is new.
    pub fn note_buffers(&mut self, recorded: &trace::Launch) {
        if !recorded.alloc.is_empty() || !recorded.free.is_empty() {
            self.launches.clear();
        }
    }

    pub fn recall(
        &self,
        recorded: &trace::Launch,
        launch: &machine::Launch,
        memory: &Memory,
        defined: &DefinedMemory,
        findings: &mut Findings,
    ) -> Result<Recall, TraceError> {
        // Without a recorded result, the check's own run is what gives the next launch its memory.
        if recorded.after.is_none() || !launch.program.ir.depends_only_on_memory() {
            return Ok(Recall::New(None));
        }
        let key = key_of(recorded);
        let history = self.launches.get(&key);
        let inputs = history.map(|history| history.inputs(memory, defined)).transpose()?;
        if let Some(counts) = history.zip(inputs).and_then(|(history, inputs)| history.results.get(&inputs)) {
            findings.count_again(counts);
            return Ok(Recall::Repeated);
        }
        Ok(Recall::New(Some(Before { key, inputs, started: Instant::now(), use_time: Region::start_use() })))
    }

    /// For a launch that has just been checked to its end, without a gap.
    pub fn remember(&mut self, before: Before, memory: &Memory, defined: &DefinedMemory, findings: &Findings) {
        let mut history = self.launches.remove(&before.key).unwrap_or_default();
        let time = before.started.elapsed();
        if time < WORTH_REMEMBERING {
            return;
        }
        // The grid's barrier is made anew for each launch.
        let is_input = |region: &&Region| region.is_used_since(before.use_time) && region.id != RegionId::Workspace;
        let used: Vec<_> = memory.regions().filter(is_input).collect();
        let kibibytes = used.iter().map(|region| region.size).sum::<u64>() / 1024;
        // Which parts of the heap are allocated is an input too, and not in its bytes.
        let has_used_heap = used.iter().any(|region| region.id == RegionId::Heap);
        if has_used_heap || time < LEAST_TIME_PER_KIB.mul_f64(kibibytes as f64) {
            return;
        }
        let unknown: Vec<_> = used.iter().map(|region| region.id).filter(|id| !history.regions.contains(id)).collect();
        if !unknown.is_empty() {
            history.regions.extend(unknown);
            history.results.clear();
        } else if let Some(inputs) = before.inputs
            // A launch that is passed over sets no bytes, so it may be only one that sets none which were unset.
            && inputs.defined == history.hash_defined(defined)
        {
            history.results.insert(inputs, findings.counts_of_launch());
        }
        self.launches.insert(before.key, history);
    }
}

impl History {
    fn inputs(&self, memory: &Memory, defined: &DefinedMemory) -> Result<Inputs, TraceError> {
        let mut bytes = XxHash3_128::new();
        for &id in &self.regions {
            bytes.write(memory.region(id).bytes()?);
        }
        Ok(Inputs { bytes: bytes.finish_128(), defined: self.hash_defined(defined) })
    }

    fn hash_defined(&self, defined: &DefinedMemory) -> u64 {
        let mut hasher = XxHash3_64::new();
        self.regions.iter().for_each(|&id| defined.partly_set(id).hash(&mut hasher));
        hasher.finish()
    }
}

fn key_of(launch: &trace::Launch) -> String {
    let trace::Launch { module, kernel, grid, block, cluster, shared, cooperative, stack, .. } = launch;
    let trace::Launch { params, views, tensor_maps, textures, depth, .. } = launch;
    let code = (module, kernel, grid, block, cluster, shared, cooperative, stack);
    format!("{code:?} {:?}", (params, views, tensor_maps, textures, depth))
}
