//! From `trace.yaml` to a checked [`Trace`].

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::document::{self, Document};
use super::host::LazyHostLog;
use super::limits::{MAX_LIVE_BYTES, MAX_MULTIPROCESSORS, MAX_TEXT, MAX_YAML};
use super::shape::check_extents;
use super::sources::Sources;
use super::yaml::Yaml;
use super::{
    Buffer, BufferId, Citation, Files, Launch, LazyModule, Loss, LossKind, ModuleId, Overrides, Param, Patch, Target,
    Trace, TraceError, legacy, suggestion,
};
use crate::card::{Card, HOPPER};
use crate::numeric::texture;
use crate::ptx::Module;

/// Older traces have this very note in place of the field `interpreted`.
const INTERPRETED_NOTE: &str = "this trace was recorded without a GPU: its results came from the interpreter";

/// Where buffers without a recorded address go. A GPU can map both.
const FIRST_ADDRESS_32: u64 = 0x1000_0000;
const FIRST_ADDRESS_64: u64 = 0x7000_0000_0000;
/// Left empty after each of them, so that an overrun does not land in the next.
const GAP: u64 = 1 << 16;

/// The module of the launches that have none.
const NO_MODULE: &str = ".version 8.0\n.target sm_50\n.address_size 64\n";

impl Trace {
    /// Opens a trace by its directory or its `trace.yaml`, or a directory of GPGPU-Sim's files.
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        Self::open_with(path, &Overrides::default())
    }

    pub fn open_with(path: &Path, overrides: &Overrides) -> Result<Self, TraceError> {
        if let Some(directory) = legacy::find(path) {
            return overrides.finish(legacy::open(&directory, overrides)?);
        }
        if path.is_file() && path.extension() == Some("ptx".as_ref()) {
            let way = "`wys run FILE --grid N --block N --param ... --save DIR` makes one of it";
            return Err(TraceError::file(path.display(), format!("this needs a trace, not a .ptx file; {way}")));
        }
        let (directory, name) = match (path.is_file(), path.parent(), path.file_name()) {
            (true, Some(parent), Some(name)) => (parent, name.to_string_lossy()),
            _ => (path, "trace.yaml".into()),
        };
        let (mut document, yaml) = read_yaml(directory, &name)?;
        let mut files = Files::new(directory)?;
        let misfits = overrides.apply(&mut document, &mut files)?;
        let mut trace = Self::load(document, Arc::new(files), Some(yaml))?;
        for (number, cause) in misfits {
            trace.launches[number].misfit = Some(cause);
        }
        overrides.finish(trace)
    }

    /// Checks a document whose files are in `files`.
    pub fn new(document: Document, files: Arc<Files>) -> Result<Self, TraceError> {
        Self::load(document, files, None)
    }

    fn load(mut document: Document, files: Arc<Files>, yaml: Option<Arc<Yaml>>) -> Result<Self, TraceError> {
        if let Some(count) = document.device.as_ref().and_then(|device| device.multiprocessors)
            && count > MAX_MULTIPROCESSORS
        {
            let cause = format!("its device has {count} multiprocessors, and the limit is {MAX_MULTIPROCESSORS}");
            return Err(yaml.map_or(TraceError::file("trace.yaml", &cause), |yaml| yaml.error_in("device", &cause)));
        }
        let was_stopped =
            document.losses.iter().any(|loss| matches!(loss.kind, LossKind::Stopped | LossKind::Unfinished));
        if document.streamed {
            add_losses_of_launches(&mut document);
            // A recorder leaves `stdout` out of a whole launch that printed nothing.
            for launch in document.launches.iter_mut().filter(|launch| launch.after.is_some()) {
                launch.stdout.get_or_insert_default();
            }
        }
        if document.notes.iter().any(|note| note == INTERPRETED_NOTE) {
            document.interpreted = true;
        } else if document.interpreted {
            document.notes.insert(0, INTERPRETED_NOTE.into());
        }
        document.notes.extend(document.losses.iter().map(Loss::to_string));
        let card = document.device.as_ref().map_or(HOPPER, card_of);
        document.notes.extend(card.caveat());
        let trace = Self {
            card,
            device: document.device,
            is_interpreted: document.interpreted,
            launches: Vec::new(),
            buffers: Vec::new(),
            notes: document.notes,
            losses: document.losses,
            is_legacy: false,
            schedule: None,
            largest: None,
            host: LazyHostLog::new(document.host.map(|name| files.file(&name))),
            files,
            modules: Vec::new(),
            sources: Sources { copies: document.sources, hashes: document.source_hashes, allowed: Vec::new() },
        };
        let mut loader = Loader::new(trace, document.launches.len(), was_stopped, document.streamed);
        for (number, launch) in document.launches.into_iter().enumerate() {
            let launch = loader.launch(Citation::new(yaml.clone(), number), launch)?;
            loader.trace.launches.push(launch);
        }
        loader.trace.drop_taken_variable_areas();
        Ok(loader.trace)
    }

    /// A variable whose address the host asked for is a buffer too, and another process may have had other things
    /// at the same addresses. Such a module's variables go where wys chooses.
    fn drop_taken_variable_areas(&mut self) {
        for index in 0..self.modules.len() {
            let Some(area) = self.modules[index].variables else { continue };
            let buffers = self.buffers.iter().map(|buffer| (buffer.address, buffer.size));
            let earlier = self.modules[..index].iter().filter_map(|module| module.variables);
            let mut taken = buffers.chain(earlier.map(|other| (other.address, other.size)));
            if taken.any(|(address, size)| area.overlaps(address, size)) {
                self.modules[index].variables = None;
            }
        }
    }
}

fn card_of(device: &document::Device) -> Card {
    let card = device.sm.map_or(HOPPER, Card::nearest);
    Card { multiprocessors: device.multiprocessors.unwrap_or(card.multiprocessors).max(1), ..card }
}

/// The `trace.yaml` in a directory as it is written, without a last launch that is cut off.
pub fn read_document(directory: &Path) -> Result<Document, TraceError> {
    Ok(read_yaml(directory, "trace.yaml")?.0)
}

fn read_yaml(directory: &Path, name: &str) -> Result<(Document, Arc<Yaml>), TraceError> {
    let files = Arc::new(Files::new(directory)?);
    let shown = directory.join(name).display().to_string();
    let text = files.file(name).text_up_to(MAX_YAML).map_err(|error| TraceError::file(&shown, error))?;
    let yaml = Arc::new(Yaml::new(shown, text));
    let (mut document, mut is_cut) = yaml.read()?;
    if !is_cut && lacks_last_inputs(&document, &yaml, &files) {
        document.launches.pop();
        is_cut = true;
    }
    if is_cut {
        let cause = format!("the trace is cut off in launch {}, which is left out", document.launches.len());
        document.losses.push(Loss::new(LossKind::Unfinished, cause));
    }
    Ok((document, yaml))
}

/// Adds the losses that the launches of a recorded program show: those that faulted, and those that never ended.
fn add_losses_of_launches(document: &mut Document) {
    let mut unfinished = Vec::new();
    for (number, launch) in document.launches.iter_mut().enumerate() {
        if !launch.end {
            launch.after = None;
            unfinished.push(number);
        } else if let Some(fault) = &launch.fault {
            let cause = format!("launch {number} failed with {fault}, so its process could run no later launch");
            document.losses.push(Loss::new(LossKind::Fault, cause));
        }
    }
    let cause = match unfinished[..] {
        [] => return,
        [number] => format!("launch {number} was cut off, so its result is not recorded"),
        [first, ..] => {
            format!("launch {first} and {} more were cut off, so their results are not recorded", unfinished.len() - 1)
        }
    };
    document.losses.push(Loss::new(LossKind::Unfinished, cause));
}

/// Whether a streamed trace stops before the last param of its last launch. What is left may well be valid YAML.
fn lacks_last_inputs(document: &Document, yaml: &Arc<Yaml>, files: &Arc<Files>) -> bool {
    let Some(last) = document.launches.last().filter(|last| document.streamed && !last.end) else { return false };
    let taken = || {
        let module = Module::parse(&last.module, files.file(&last.module).text().ok()?).ok()?;
        Some(module.kernel(&last.kernel)?.params.len())
    };
    let is_written = |field| Citation::new(Some(yaml.clone()), document.launches.len() - 1).field(field).is_written();
    let may_stop_in_a_value = yaml.stops_in_a_line() && !is_written("after") && !is_written("end");
    !is_written("params") || may_stop_in_a_value || taken() > Some(last.params.len())
}

/// Resolves each item of a list, and blames the first that cannot be.
fn each<T, U>(
    list: Citation,
    items: Vec<T>,
    mut resolve: impl FnMut(T, &Citation) -> Result<U, String>,
) -> Result<Vec<U>, TraceError> {
    let cited = items.into_iter().enumerate().map(|(index, item)| (item, list.item(index)));
    cited.map(|(item, at)| resolve(item, &at).map_err(|cause| at.error(cause))).collect()
}

struct Loader {
    trace: Trace,
    launch_count: usize,
    /// Whether the program or its recorder was ended from outside.
    was_stopped: bool,
    is_streamed: bool,
    names: FxHashMap<String, BufferId>,
    module_ids: FxHashMap<String, ModuleId>,
    /// The live buffers that hold at least a byte, by address.
    live: BTreeMap<u64, BufferId>,
    live_bytes: u64,
    next_address: Option<u64>,
}

impl Loader {
    fn new(trace: Trace, launch_count: usize, was_stopped: bool, is_streamed: bool) -> Self {
        Self {
            trace,
            launch_count,
            was_stopped,
            is_streamed,
            names: FxHashMap::default(),
            module_ids: FxHashMap::default(),
            live: BTreeMap::new(),
            live_bytes: 0,
            next_address: None,
        }
    }

    fn launch(&mut self, at: Citation, launch: document::LaunchEntry) -> Result<Launch, TraceError> {
        if launch.module.is_empty() != launch.no_ptx.is_some() {
            return Err(at.error("it needs either a `module` or a `no_ptx`"));
        }
        let module = *self.module_ids.entry(launch.module).or_insert_with_key(|name| {
            let (name, parsed) = match name.as_str() {
                "" => ("-", OnceLock::from(Module::parse("-", NO_MODULE.into()).map(Arc::new).map_err(Into::into))),
                name => (name, OnceLock::new()),
            };
            let file = self.trace.files.file(name).cited(at.field("module"), MAX_TEXT);
            self.trace.modules.push(LazyModule { file, parsed, is_replaced: false, variables: launch.variables });
            ModuleId(self.trace.modules.len() - 1)
        });
        if let Some(area) = launch.variables
            && area.address.checked_add(area.size).is_none_or(|end| end >> 60 != 0)
        {
            return Err(at.field("variables").error(format!("variables cannot lie at address {:#x}", area.address)));
        }
        if self.next_address.is_none() && launch.alloc.iter().any(|buffer| buffer.address.is_none()) {
            let is_short = self.trace.module(module)?.address_size() == 32;
            self.next_address = Some(if is_short { FIRST_ADDRESS_32 } else { FIRST_ADDRESS_64 });
        }
        check_extents(launch.grid, launch.block, launch.cluster)
            .map_err(|(field, cause)| at.field(field).error(cause))?;
        let patches =
            |loader: &Self, field, patches| each(at.field(field), patches, |patch, at| loader.patch(patch, at));
        Ok(Launch {
            number: self.number(),
            module,
            marked: launch.marked.map(|name| self.trace.files.file(&name).cited(at.field("marked"), MAX_TEXT)),
            kernel: launch.kernel,
            no_ptx: launch.no_ptx,
            misfit: None,
            notes: launch.notes,
            stack: launch.stack,
            heap: launch.heap,
            grid: launch.grid,
            block: launch.block,
            cluster: launch.cluster,
            shared: launch.shared,
            cooperative: launch.cooperative,
            free: each(at.field("free"), launch.free, |name, _| self.free(&name))?,
            alloc: each(at.field("alloc"), launch.alloc, |buffer, at| self.alloc(buffer, at))?,
            before: patches(self, "before", launch.before)?,
            views: each(at.field("views"), launch.views, |view, _| {
                let id = self.find(&view.buffer)?;
                view.resolve(self.trace.buffer(id))
            })?,
            params: each(at.field("params"), launch.params, |param, _| self.param(param))?,
            tensor_maps: launch.tensor_maps,
            textures: (launch.textures.map(texture::sorted_objects).transpose())
                .map_err(|cause| at.field("textures").error(cause))?,
            depth: launch.depth,
            after: launch.after.map(|after| patches(self, "after", after)).transpose()?,
            stdout: launch.stdout,
            fault: launch.fault,
            is_cut_off: self.is_streamed && !launch.end,
            // A program that had to be stopped may have hung on this very launch.
            ran_beside_others: launch.left_running && !self.was_stopped,
            citation: at,
        })
    }

    /// The number of the launch that is being read.
    fn number(&self) -> usize {
        self.trace.launches.len()
    }

    fn find(&self, name: &str) -> Result<BufferId, String> {
        let known = self.names.keys().map(String::as_str);
        let &id =
            self.names.get(name).ok_or_else(|| format!("there is no buffer `{name}`{}", suggestion(name, known)))?;
        match self.trace.buffer(id).lifetime.end {
            end if end <= self.number() => Err(format!("buffer `{name}` was freed before launch {end}")),
            _ => Ok(id),
        }
    }

    fn free(&mut self, name: &str) -> Result<BufferId, String> {
        let id = self.find(name)?;
        let number = self.number();
        let buffer = &mut self.trace.buffers[id.0];
        buffer.lifetime.end = number;
        self.live_bytes -= buffer.size;
        if buffer.size > 0 {
            self.live.remove(&buffer.address);
        }
        Ok(id)
    }

    fn alloc(&mut self, alloc: document::Alloc, at: &Citation) -> Result<BufferId, String> {
        let document::Alloc { name, size, address, ty, shape, pooled } = alloc;
        let id = BufferId(self.trace.buffers.len());
        if self.names.insert(name.clone(), id).is_some() {
            return Err(format!("two buffers are called `{name}`"));
        }
        self.live_bytes = self.live_bytes.saturating_add(size);
        if self.live_bytes > MAX_LIVE_BYTES {
            return Err(format!("buffer `{name}` has {size} bytes, and the limit for all buffers together is 1 TiB"));
        }
        let address = address.unwrap_or_else(|| self.choose_address(size));
        if address.checked_add(size).is_none_or(|end| end >> 60 != 0) || address == 0 && size > 0 {
            return Err(format!("buffer `{name}` cannot lie at address {address:#x}"));
        }
        if size > 0 {
            if let Some(other) = self.overlapping(address, size) {
                return Err(format!("buffer `{name}` overlaps buffer `{}`", other.name));
            }
            self.live.insert(address, id);
        }
        if self.trace.largest.as_ref().is_none_or(|(largest, _)| self.trace.buffer(*largest).size < size) {
            self.trace.largest = Some((id, at.clone()));
        }
        self.trace.buffers.push(Buffer {
            name,
            size,
            address,
            ty,
            shape,
            pooled,
            lifetime: self.number()..self.launch_count,
        });
        Ok(id)
    }

    fn overlapping(&self, address: u64, size: u64) -> Option<&Buffer> {
        let (_, &before_end) = self.live.range(..address + size).next_back()?;
        Some(self.trace.buffer(before_end)).filter(|other| other.address + other.size > address)
    }

    fn choose_address(&mut self, size: u64) -> u64 {
        let mut address = self.next_address.unwrap_or(FIRST_ADDRESS_64);
        while let Some(other) = self.overlapping(address, size) {
            address = (other.address + other.size + GAP).next_multiple_of(GAP);
        }
        self.next_address = Some((address + size + GAP).next_multiple_of(GAP));
        address
    }

    fn patch(&self, patch: document::Patch, at: &Citation) -> Result<Patch, String> {
        let document::Patch { buffer, symbol, offset, file } = patch;
        let (target, room) = match (buffer, symbol) {
            (Some(name), None) => {
                let id = self.find(&name)?;
                let size = self.trace.buffer(id).size;
                let outside = || format!("{file} goes to offset {offset} of `{name}`, which has {size} bytes");
                (Target::Buffer(id), size.checked_sub(offset).ok_or_else(outside)?)
            }
            (None, Some(name)) => (Target::Symbol(name), MAX_LIVE_BYTES),
            _ => return Err(format!("the patch from {file} needs either a `buffer` or a `symbol`")),
        };
        Ok(Patch { target, offset, file: self.trace.files.file(&file).cited(at.clone(), room) })
    }

    fn param(&self, param: document::Param) -> Result<Param, String> {
        Ok(match param {
            document::Param::Scalar(scalar) => Param::Scalar(scalar),
            document::Param::Bytes(bytes) => Param::Bytes(bytes),
            document::Param::Pointer { buffer, offset } => {
                // A pointer to a freed buffer is a bug that a trace must be able to hold.
                let known = self.names.get(&buffer).copied();
                Param::Pointer { buffer: known.map_or_else(|| self.find(&buffer), Ok)?, offset }
            }
        })
    }
}
