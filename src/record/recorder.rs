//! Saving one launch after another.

mod allowance;
mod code;
mod library;
mod log;
mod operands;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use indicatif::HumanBytes;
use rustc_hash::{FxHashMap, FxHashSet};

use self::allowance::Allowance;
pub use self::code::is_named_as_test;
use self::operands::RecentLaunches;
use super::contents::{self, Writes};
use super::journal::Journal;
use super::ledger::{Guess, Key, Ledger};
use super::modules::{Compiled, Ptx};
use super::process::Extent;
use super::range_map::RangeMap;
use super::wire::{self, MemoryEvent, Tensor};
use super::{Device, Process, Writer, polling};
use crate::gpu::fingerprint::{CHUNK, merged, pieces};
use crate::ptx::{Module, Type};
use crate::trace::document::{self, LaunchEntry, Param, Patch};
use crate::trace::limits::MAX_HOST_LOG;
use crate::trace::{CType, Dim3, Loss, LossKind, brief_name, check_shape, little_endian};

/// The stack that threads have unless the program asks for more.
const DEFAULT_STACK: u32 = 1024;
/// The most notes, and the most losses, that a trace lists.
const MAX_REMARKS: usize = 20;
const POOL_NOTE: &str = "a buffer called `poolN` is a part of a framework's memory pool: \
                         the bounds of the tensors in it are not known, so their overruns go unseen";
const STILL_RUNNING_NOTE: &str = "it had not ended when the recorder stopped waiting (see `--launch-wait`); \
                                  it may wait for another kernel or for the host, which a replay does not have";
const LIBRARY_CALL: &str = "it is a library call, which wys computed itself";
const LIBRARY_KERNEL: &str = "it is a kernel of PyTorch or of NVIDIA's libraries, which has no PTX for this GPU";
const VARIABLE_NOTE: &str = "it is given the address of one of its module's variables; \
                             a replay has one copy behind that pointer, and another behind the name";

pub struct Recorder {
    writer: Writer,
    compiled: Compiled,
    saves_sources: bool,
    ledger: Ledger,
    pub(super) journal: Journal,
    /// The sources that the host's stacks name: where each is found, and its path there. They wait for the directory.
    unsaved_sources: Vec<(PathBuf, String)>,
    /// What the source calls each kernel's params, by its module's file and its name.
    param_names: FxHashMap<(String, String), Vec<String>>,
    /// The addresses and allocations of the buffers that hold only what the last launch wrote to a pool.
    effects: Vec<(Range<u64>, u64)>,
    /// Whether each kernel may poll, by its module's file and its name.
    polls: FxHashMap<(String, String), bool>,
    /// The file of each Triton module's marked build, by the module's own.
    marked: FxHashMap<String, String>,
    allowance: Allowance,
    recent: RecentLaunches,
    pub summary: Summary,
}

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub launches: usize,
    pub bytes: u64,
    /// For each reason, how many launches have no PTX, and the first one's kernel.
    pub without_ptx: BTreeMap<String, (usize, String)>,
    pub sources: Vec<String>,
    pub notes: Vec<String>,
    pub losses: Vec<Loss>,
    /// Whether CUDA refused a call. The trace is then written even if it has no launch.
    pub has_refusals: bool,
}

/// A launch whose inputs are saved.
pub struct Started {
    launch: LaunchEntry,
    /// Its PTX, if that is known to be what runs.
    module: Option<Arc<Module>>,
    /// All that it can reach.
    watched: Vec<Key>,
    /// For a launch without PTX, the parts of pools that the trace does not hold, with their fingerprints.
    probes: Vec<(Extent, Vec<u64>)>,
    /// Whether it is known to write only what its pointers reach.
    is_library_call: bool,
    /// The bytes that the trace had before it.
    size_before: u64,
    /// Whether it can call `printf`.
    pub may_print: bool,
}

impl Recorder {
    /// `compiled` is the directory described at [`wire::COMPILED`].
    pub fn new(writer: Writer, compiled: Option<PathBuf>, saves_sources: bool) -> Self {
        Self {
            writer,
            compiled: compiled.map(Compiled::new).unwrap_or_default(),
            saves_sources,
            ledger: Ledger::default(),
            journal: Journal::default(),
            unsaved_sources: Vec::new(),
            param_names: FxHashMap::default(),
            effects: Vec::new(),
            polls: FxHashMap::default(),
            marked: FxHashMap::default(),
            allowance: Allowance::default(),
            recent: RecentLaunches::default(),
            summary: Summary::default(),
        }
    }

    /// Says something of the whole recording, once.
    pub fn note(&mut self, text: String) -> io::Result<()> {
        if !self.summary.notes.contains(&text) && self.summary.notes.len() < MAX_REMARKS {
            self.summary.notes.push(text.clone());
            self.writer.header.notes.push(text);
        }
        self.writer.write_header()
    }

    /// Notes that the trace lacks something, and returns whether that is news. [`Self::close`] writes it down.
    pub fn lose(&mut self, loss: Loss) -> bool {
        let losses = &mut self.summary.losses;
        let has_room = losses.len() < MAX_REMARKS || losses.iter().all(|known| known.kind != loss.kind);
        let is_new = has_room && !losses.contains(&loss);
        if is_new {
            losses.push(loss);
        }
        is_new
    }

    /// Ends the trace. Until this has succeeded, the trace says that it is unfinished.
    pub fn close(mut self) -> Summary {
        self.journal.take_output(true);
        if self.journal.is_closed {
            let cause =
                format!("the host's later calls are missing, since its log reached {}", HumanBytes(MAX_HOST_LOG));
            self.lose(Loss::new(LossKind::NotSaved, cause));
        }
        if (self.summary.launches > 0 || self.summary.has_refusals)
            && let Err(error) = self.save_log()
        {
            self.lose(Loss::new(LossKind::Unfinished, format!("the host's calls could not be saved: {error}")));
        }
        if let Err(error) = self.writer.finish(self.summary.losses.clone()) {
            self.lose(Loss::new(LossKind::Unfinished, format!("the trace could not be finished: {error}")));
        }
        self.summary
    }

    /// Saves a launch with its inputs. Unless it is then finished, the trace has it as cut off.
    pub fn begin(
        &mut self,
        process: &mut Process,
        event: &wire::LaunchEvent,
        device: &mut dyn Device,
    ) -> io::Result<Option<Started>> {
        let wire::Geometry { grid, block, cluster, shared, cooperative, .. } = event.geometry;
        let (grid, block, cluster) = (Dim3(grid), Dim3(block), cluster.map(Dim3));
        if let Err(cause) = check_shape(grid, block, cluster) {
            return self.note(format!("a launch of {} is left out: {cause}", brief_name(&event.kernel))).map(|()| None);
        }
        let wire::DeviceInfo { name, sm, multiprocessors, .. } = event.device.clone();
        self.writer.header.device.get_or_insert(document::Device {
            name,
            sm: Some(sm),
            multiprocessors: Some(multiprocessors),
        });
        self.writer.start_launch()?;
        let stack = Some(event.stack).filter(|&stack| stack > DEFAULT_STACK).unwrap_or(0);
        let launch = LaunchEntry {
            kernel: event.kernel.clone(),
            grid,
            block,
            cluster,
            shared,
            cooperative,
            stack,
            variables: device.variable_area(),
            depth: event.depth,
            ..LaunchEntry::default()
        };
        let mut started = Started {
            launch,
            module: None,
            watched: Vec::new(),
            probes: Vec::new(),
            is_library_call: event.library,
            size_before: self.summary.bytes,
            may_print: false,
        };
        for (range, allocation) in process.freed.drain(..).chain(self.effects.drain(..)) {
            self.ledger.free(range, allocation, &mut started.launch);
        }
        let saved = self.save_inputs(process, event, device, &mut started);
        self.log_launch(process, event, &started);
        let saved = saved.and_then(|()| self.save_log());
        if let Err(error) = &saved {
            // The buffers that it has freed and allocated must still be written down.
            self.invalidate(&started);
            let no_ptx = Some(format!("it could not be saved: {error}"));
            started.launch = LaunchEntry {
                module: String::new(),
                marked: None,
                no_ptx,
                before: vec![],
                after: Some(vec![]),
                end: true,
                ..started.launch
            };
        }
        self.writer.write_launch(&started.launch)?;
        self.summary.launches += 1;
        self.summary.bytes = self.writer.size();
        if let Some(reason) = started.launch.no_ptx.as_ref().filter(|_| !event.library) {
            self.summary.without_ptx.entry(reason.clone()).or_insert_with(|| (0, brief_name(&event.kernel))).0 += 1;
        }
        saved.map(|()| Some(started))
    }

    fn save_inputs(
        &mut self,
        process: &mut Process,
        event: &wire::LaunchEvent,
        device: &mut dyn Device,
        started: &mut Started,
    ) -> io::Result<()> {
        let ptx = if event.library { Err(LIBRARY_CALL.into()) } else { self.ptx(process, event, device)? };
        let module = ptx.as_ref().map(|ptx| ptx.module.clone()).ok();
        let declared =
            module.as_ref().and_then(|module| module.kernel(&event.kernel)).map_or(&[][..], |kernel| &kernel.params);
        match ptx {
            Ok(ptx) => self.watch_module(ptx, started),
            Err(_) if !event.library && library::is_library_kernel(process, &event.kernel) => {
                started.launch.no_ptx = Some(LIBRARY_KERNEL.into());
            }
            Err(reason) => started.launch.no_ptx = Some(reason),
        }
        if module.as_ref().is_some_and(|module| module.function_index("malloc").is_some()) {
            started.launch.heap = event.heap;
        }
        let names = module.as_ref().map(|module| self.param_names(process, module, event, &started.launch.module));
        let arguments = arguments(&event.tensors);
        let types = CType::of_params(&event.kernel, event.params.len());
        let mut reach =
            Reach { device: event.device.ordinal, arguments, seen: FxHashSet::default(), pointers: Vec::new() };
        for (index, (bytes, ty)) in event.params.iter().zip(types).enumerate() {
            for (address, map) in process.pointers_in(bytes) {
                reach.pointers.push(address);
                started.launch.tensor_maps.extend(map.map(tensor_map));
            }
            let address = (bytes.len() == 8 && !matches!(ty, CType::Number(Type::F64))).then(|| little_endian(bytes));
            let guess = Guess { ty: ty.pointee(), name: names.as_ref().and_then(|names| names.get(index)).cloned() };
            let held =
                address.and_then(|address| Some((address, self.watch(process, address, guess, &mut reach, started)?)));
            started.launch.params.push(
                match held.and_then(|(address, start)| Some((self.ledger.name(start)?, address - start))) {
                    Some((name, offset)) => Param::Pointer { buffer: name.into(), offset: offset as i64 },
                    None => ty.param(declared.get(index), bytes),
                },
            );
            if ty.pointee().is_some()
                && held.is_none()
                && module.is_some()
                && address.is_some_and(|address| address != 0)
            {
                started.launch.notes.push(format!("param {index} points to no live allocation of this device"));
                process.read_memory_map();
                self.journal.note_host_memory(process);
            }
        }
        for (address, ty) in process.textures.add_to(&mut started.launch, module.as_ref(), reach.device) {
            self.watch(process, address, Guess { ty: Some(ty), name: None }, &mut reach, started);
        }
        // Buffers may point to further buffers.
        let mut updated = 0;
        loop {
            for address in std::mem::take(&mut reach.pointers) {
                self.watch(process, address, Guess::default(), &mut reach, started);
            }
            let fresh = &started.watched[std::mem::replace(&mut updated, started.watched.len())..];
            if fresh.is_empty() {
                break;
            }
            let writes = |process: &mut Process, key: &Key, range: &Range<u64>| match key {
                Key::Variable { .. } => Writes::Known(Vec::new()),
                Key::Buffer(_) => process
                    .take_written(range)
                    .filter(|_| module.is_some() || event.library)
                    .map_or(Writes::Unknown, Writes::Known),
            };
            started.launch.before.extend(self.update(fresh, process, device, writes)?);
            for key in fresh {
                let contents = self.ledger.contents(key);
                reach.pointers.extend(contents.pointers());
                started.launch.tensor_maps.extend(contents.tensor_maps().map(tensor_map));
            }
        }
        // Only now are all its buffers known: a tensor may be reached through a tensor map alone.
        started.launch.views = event.views.iter().filter_map(|view| self.ledger.view(view)).collect();
        if let Some(module) = &module {
            self.choose_copies(module, &reach.seen, started);
        }
        started.launch.notes.dedup();
        let before = contents::fingerprints(device, &started.probed())?;
        started.probes.iter_mut().zip(before).for_each(|((_, fingerprints), before)| *fingerprints = before);
        Ok(())
    }

    /// A variable that a launch reaches through a pointer is a buffer too. Unless the kernel also names it, a replay
    /// changes only the buffer, so the variable is left for the next launch to bring up to date.
    fn choose_copies(&mut self, module: &Module, buffers: &FxHashSet<u64>, started: &mut Started) {
        let Started { watched, launch, .. } = started;
        watched.retain(|key| match key {
            Key::Variable { name, .. } if buffers.contains(&self.ledger.contents(key).range.start) => {
                let is_named = may_name(module, &launch.kernel, name);
                launch.notes.extend(is_named.then(|| VARIABLE_NOTE.into()));
                is_named
            }
            _ => true,
        });
    }

    fn watch_module(&mut self, Ptx { module, caveat, file, variables }: Ptx, started: &mut Started) {
        started.launch.module = file.unwrap_or_default();
        started.launch.marked = self.marked.get(&started.launch.module).cloned();
        started.module = caveat.is_none().then(|| module.clone());
        started.launch.notes.extend(caveat);
        started.may_print = module.function_index("vprintf").is_some();
        for (variable, address) in variables.into_iter().map(|(index, address)| (&module.variables()[index], address)) {
            let range = address..address + variable.size();
            let initial = || module.initial(variable).unwrap_or_default();
            started.watched.push(self.ledger.hold_variable(&started.launch.module, &variable.name, range, initial));
        }
    }

    /// Watches what `address` points to, and returns where its buffer starts, if it has one.
    fn watch(
        &mut self,
        process: &mut Process,
        address: u64,
        mut guess: Guess,
        reach: &mut Reach,
        started: &mut Started,
    ) -> Option<u64> {
        let extent = process.extent_at(address, reach.device, &reach.arguments)?;
        let start = extent.tensor.range.start;
        let launch = &mut started.launch;
        // A launch that cannot be run needs no inputs, which in a pool may be gigabytes.
        let is_probed = extent.is_pool && launch.no_ptx.is_some();
        match (reach.seen.insert(start), is_probed) {
            (false, _) => {}
            (true, true) => {
                let (held, gaps) = self.ledger.split(&extent, launch);
                started.watched.extend(held);
                let part = |range| Extent { tensor: Tensor { range, ..Tensor::default() }, ..extent.clone() };
                started.probes.extend(gaps.into_iter().map(|gap| (part(gap), Vec::new())));
            }
            (true, false) => {
                launch.notes.extend(extent.is_pool.then(|| POOL_NOTE.into()));
                let buffers_before = launch.alloc.len();
                guess.name =
                    process.allocation_name(start).filter(|_| !extent.is_part).map(String::from).or(guess.name);
                started.watched.push(self.ledger.hold(&extent, guess, launch));
                if launch.alloc.len() > buffers_before && !extent.is_part {
                    process.note_new_buffer(start);
                }
            }
        }
        (!is_probed).then_some(start)
    }

    fn update(
        &mut self,
        keys: &[Key],
        process: &mut Process,
        device: &mut dyn Device,
        writes: impl Fn(&mut Process, &Key, &Range<u64>) -> Writes,
    ) -> io::Result<Vec<Patch>> {
        let ranges: Vec<_> = keys.iter().map(|key| self.ledger.contents(key).range.clone()).collect();
        let mut patches = Vec::new();
        for ((key, range), now) in keys.iter().zip(&ranges).zip(contents::fingerprints(device, &ranges)?) {
            let writes = writes(process, key, range);
            patches.extend(self.ledger.contents(key).update(&now, &writes, device, process, &self.writer)?);
        }
        Ok(patches)
    }

    /// Whether the launch may wait for something that the program has yet to do.
    pub fn may_poll(&mut self, Started { launch, module, .. }: &Started) -> bool {
        let Some(module) = module else { return true };
        let key = (launch.module.clone(), launch.kernel.clone());
        *self.polls.entry(key).or_insert_with(|| polling::may_poll(module, &launch.kernel))
    }

    /// For a launch whose result the trace lacks: a replay of it may leave anything in what it reaches.
    pub fn invalidate(&mut self, started: &Started) {
        started.watched.iter().for_each(|key| self.ledger.contents(key).invalidate());
    }

    /// For a launch that the program goes on beside, so that its result cannot be told from what others write.
    pub fn leave_running(&mut self, process: &mut Process, mut started: Started) -> io::Result<()> {
        self.invalidate(&started);
        process.apply(MemoryEvent::WrittenSomewhere);
        started.launch.notes.push(STILL_RUNNING_NOTE.into());
        started.launch.left_running = true;
        self.writer.write_launch(&started.launch)
    }

    /// Saves what a launch did. `fault` is the driver's name for its error.
    pub fn finish(
        &mut self,
        process: &mut Process,
        mut started: Started,
        fault: Option<String>,
        output: Option<String>,
        device: &mut dyn Device,
    ) -> io::Result<()> {
        if started.may_print && output.is_none() {
            // Its output could not be captured, and a whole launch without any would claim that it printed nothing.
            self.invalidate(&started);
            return Ok(());
        }
        if let (Some(own), Some(printed)) = (&mut self.journal.output, &output) {
            own.expect_from_kernel(printed);
        }
        let after = fault.is_none().then(|| self.save_results(process, &mut started, device)).transpose();
        if !matches!(after, Ok(Some(_))) {
            self.invalidate(&started);
        }
        self.list_reached(process, &started, after.as_ref().ok().and_then(Option::as_deref).unwrap_or_default());
        if started.launch.no_ptx.is_some() && !started.is_library_call {
            process.apply(MemoryEvent::WrittenSomewhere);
            self.allowance.used += self.writer.size().saturating_sub(started.size_before);
        }
        let launch = LaunchEntry {
            after: after.as_ref().ok().cloned().flatten(),
            stdout: output.filter(|printed| !printed.is_empty()),
            fault,
            end: after.is_ok(),
            ..started.launch
        };
        self.writer.write_launch(&launch)?;
        self.keep_recent(process, launch, &started.watched);
        self.summary.bytes = self.writer.size();
        after.map(drop)
    }

    fn save_results(
        &mut self,
        process: &mut Process,
        started: &mut Started,
        device: &mut dyn Device,
    ) -> io::Result<Vec<Patch>> {
        for ((probe, before), after) in started.probes.iter().zip(contents::fingerprints(device, &started.probed())?) {
            let chunks = pieces(probe.tensor.range.clone(), CHUNK).zip(before.iter().zip(&after));
            for range in merged(chunks.filter(|(_, (old, new))| old != new).map(|(chunk, _)| chunk)) {
                self.effects.push((range.clone(), probe.allocation));
                let extent = Extent { tensor: Tensor { range, ..Tensor::default() }, ..probe.clone() };
                started.watched.push(self.ledger.hold(&extent, Guess::default(), &mut started.launch));
            }
        }
        self.update(&started.watched, process, device, |_, _, _| Writes::Known(Vec::new()))
    }
}

impl Started {
    fn probed(&self) -> Vec<Range<u64>> {
        self.probes.iter().map(|(extent, _)| extent.tensor.range.clone()).collect()
    }
}

/// The search for the memory that a launch can reach.
struct Reach {
    device: u32,
    arguments: RangeMap<Tensor>,
    /// The starts of the extents found.
    seen: FxHashSet<u64>,
    /// The pointers that are still to be followed.
    pointers: Vec<u64>,
}

/// Tensors that overlap are views of one buffer, which has the first one's name.
fn arguments(tensors: &[Tensor]) -> RangeMap<Tensor> {
    let mut map = RangeMap::<Tensor>::default();
    for mut tensor in tensors.iter().filter(|tensor| !tensor.range.is_empty()).cloned() {
        for (other, earlier) in map.remove(tensor.range.clone()) {
            let range = other.start.min(tensor.range.start)..other.end.max(tensor.range.end);
            tensor = Tensor { shape: if range == other { earlier.shape } else { Vec::new() }, range, ..earlier };
        }
        map.insert(tensor.range.clone(), tensor);
    }
    map
}

/// Whether a name occurs in a kernel, or in any function or initialiser of its module.
fn may_name(module: &Module, kernel: &str, name: &str) -> bool {
    let functions = module.functions().iter().filter(|function| !function.is_kernel || function.name == kernel);
    let initialisers = module.variables().iter().map(|variable| &variable.initializer);
    let mut spans = functions.map(|function| &function.body).chain(initialisers).flatten();
    spans.any(|span| module.text()[span.clone()].contains(name))
}

fn tensor_map(map: &wire::TensorMap) -> document::TensorMap {
    let wire::TensorMap { bytes, element_type, address, dims, strides, box_dims, element_strides, .. } = map.clone();
    let &wire::TensorMap { interleave, swizzle, l2_promotion, oob_fill, .. } = map;
    document::TensorMap {
        bytes,
        element_type,
        address,
        dims,
        strides,
        box_dims,
        element_strides,
        interleave,
        swizzle,
        l2_promotion,
        oob_fill,
    }
}
