//! From `trace.yaml` to a checked [`Trace`].

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::document::{self, Document, VERSION};
use super::{
    Buffer, BufferId, Dim3, Files, Launch, LazyModule, ModuleId, Overrides, Param, Patch, Target, Trace, TraceError,
    legacy, suggestion,
};
use crate::ptx::Module;

/// The most that one buffer may hold: well above any GPU's memory.
const MAX_BUFFER_SIZE: u64 = 1 << 40;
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
            return legacy::open(&directory, overrides);
        }
        let (directory, name) = match (path.is_file(), path.parent(), path.file_name()) {
            (true, Some(parent), Some(name)) => (parent, name.to_string_lossy()),
            _ => (path, "trace.yaml".into()),
        };
        let files = Arc::new(Files::new(directory)?);
        let located = |error| match error {
            TraceError::File { cause, .. } => TraceError::file(directory.join(&*name).display(), cause),
            other => other,
        };
        let text = files.file(&name).text().map_err(located)?;
        let (mut document, note) = read_document(&text).map_err(|cause| located(TraceError::file("", cause)))?;
        let mut files = Files::new(directory)?;
        overrides.apply(&mut document, &mut files)?;
        let mut trace = Self::new(document, Arc::new(files))?;
        trace.notes.extend(note);
        Ok(trace)
    }

    /// Checks a document whose files are in `files`.
    pub fn new(document: Document, files: Arc<Files>) -> Result<Self, TraceError> {
        let (device, sources, notes) = (document.device, document.sources, document.notes);
        let (launches, buffers, modules) = Default::default();
        let trace = Self { device, sources, files, launches, buffers, notes, modules, is_legacy: false };
        let (names, module_ids, live) = Default::default();
        let mut loader = Loader { trace, names, module_ids, live, next_address: None, count: document.launches.len() };
        for (number, mut launch) in document.launches.into_iter().enumerate() {
            if document.streamed && !launch.end {
                launch.after = None;
                loader.trace.notes.push(format!("launch {number} was cut off, so its result is not recorded"));
            }
            let launch = loader.launch(number, launch)?;
            loader.trace.launches.push(launch);
        }
        Ok(loader.trace)
    }
}

#[derive(Deserialize)]
struct Header {
    version: u32,
    #[serde(default)]
    streamed: bool,
}

/// The document, and a note if part of it had to be left out.
fn read_document(text: &str) -> Result<(Document, Option<String>), String> {
    let check = |version| match version {
        VERSION => Ok(()),
        _ => Err(format!("it has format version {version}, and this wys reads version {VERSION}")),
    };
    let text = text.trim_start_matches('\u{feff}');
    let error = match serde_yaml::from_str::<Document>(text) {
        Ok(document) => return check(document.version).map(|()| (document, None)),
        Err(error) => error.to_string(),
    };
    let header = text.split("\nlaunches:").next().and_then(|header| serde_yaml::from_str::<Header>(header).ok());
    let Some(header) = header else { return Err(error) };
    // A newer version explains an unknown field better than the field does.
    check(header.version)?;
    // A recorder that died may have left part of a launch after the last whole one.
    let whole = match text.rfind("end: true") {
        Some(end) => text[..end + "end: true".len()].to_owned(),
        None => format!("{}\nlaunches: []", text.split("\nlaunches:").next().unwrap_or_default()),
    };
    match serde_yaml::from_str::<Document>(&whole) {
        Ok(document) if header.streamed => {
            let note = format!("the trace is cut off in launch {}, which is left out", document.launches.len());
            Ok((document, Some(note)))
        }
        _ => Err(error),
    }
}

struct Loader {
    trace: Trace,
    count: usize,
    names: FxHashMap<String, BufferId>,
    module_ids: FxHashMap<String, ModuleId>,
    /// The live buffers that hold at least a byte, by address.
    live: BTreeMap<u64, BufferId>,
    next_address: Option<u64>,
}

impl Loader {
    fn launch(&mut self, number: usize, launch: document::Launch) -> Result<Launch, TraceError> {
        if launch.module.is_empty() != launch.no_ptx.is_some() {
            return Err(TraceError::launch(number, "it needs either a `module` or a `no_ptx`"));
        }
        let module = *self.module_ids.entry(launch.module).or_insert_with_key(|name| {
            let (name, parsed) = match name.as_str() {
                "" => ("-", OnceLock::from(Module::parse("-", NO_MODULE.into()).map(Arc::new).map_err(Into::into))),
                name => (name, OnceLock::new()),
            };
            self.trace.modules.push(LazyModule { file: self.trace.files.file(name), parsed });
            ModuleId(self.trace.modules.len() - 1)
        });
        if self.next_address.is_none() && launch.alloc.iter().any(|buffer| buffer.address.is_none()) {
            let is_short = self.trace.module(module)?.address_size() == 32;
            self.next_address = Some(if is_short { FIRST_ADDRESS_32 } else { FIRST_ADDRESS_64 });
        }
        let resolve = || {
            check_shape(launch.grid, launch.block, launch.cluster)?;
            Ok::<_, String>(Launch {
                number,
                module,
                kernel: launch.kernel,
                no_ptx: launch.no_ptx,
                notes: launch.notes,
                stack: launch.stack,
                grid: launch.grid,
                block: launch.block,
                cluster: launch.cluster,
                shared: launch.shared,
                cooperative: launch.cooperative,
                free: launch.free.iter().map(|name| self.free(name, number)).collect::<Result<_, _>>()?,
                alloc: launch.alloc.into_iter().map(|buffer| self.alloc(buffer, number)).collect::<Result<_, _>>()?,
                before: self.patches(launch.before, number)?,
                params: launch.params.into_iter().map(|param| self.param(param, number)).collect::<Result<_, _>>()?,
                tensor_maps: launch.tensor_maps,
                after: launch.after.map(|patches| self.patches(patches, number)).transpose()?,
                stdout: launch.stdout,
                fault: launch.fault,
            })
        };
        resolve().map_err(|cause| TraceError::launch(number, cause))
    }

    fn find(&self, name: &str, number: usize) -> Result<BufferId, String> {
        let known = self.names.keys().map(String::as_str);
        let &id =
            self.names.get(name).ok_or_else(|| format!("there is no buffer `{name}`{}", suggestion(name, known)))?;
        match self.trace.buffer(id).lifetime.end {
            end if end <= number => Err(format!("buffer `{name}` was freed before launch {end}")),
            _ => Ok(id),
        }
    }

    fn free(&mut self, name: &str, number: usize) -> Result<BufferId, String> {
        let id = self.find(name, number)?;
        let buffer = &mut self.trace.buffers[id.0];
        buffer.lifetime.end = number;
        if buffer.size > 0 {
            self.live.remove(&buffer.address);
        }
        Ok(id)
    }

    fn alloc(&mut self, alloc: document::Alloc, number: usize) -> Result<BufferId, String> {
        let document::Alloc { name, size, address, ty, shape, pooled } = alloc;
        let id = BufferId(self.trace.buffers.len());
        if self.names.insert(name.clone(), id).is_some() {
            return Err(format!("two buffers are called `{name}`"));
        }
        if size > MAX_BUFFER_SIZE {
            return Err(format!("buffer `{name}` has {size} bytes, and the limit is 1 TiB"));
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
        self.trace.buffers.push(Buffer { name, size, address, ty, shape, pooled, lifetime: number..self.count });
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

    fn patches(&self, patches: Vec<document::Patch>, number: usize) -> Result<Vec<Patch>, String> {
        let resolve = |patch: document::Patch| {
            let target = match (patch.buffer, patch.symbol) {
                (Some(name), None) => Target::Buffer(self.find(&name, number)?),
                (None, Some(name)) => Target::Symbol(name),
                _ => return Err(format!("the patch from {} needs either a `buffer` or a `symbol`", patch.file)),
            };
            Ok(Patch { target, offset: patch.offset, file: self.trace.files.file(&patch.file) })
        };
        patches.into_iter().map(resolve).collect()
    }

    fn param(&self, param: document::Param, number: usize) -> Result<Param, String> {
        Ok(match param {
            document::Param::Scalar(scalar) => Param::Scalar(scalar),
            document::Param::Bytes(bytes) => Param::Bytes(bytes),
            document::Param::Pointer { buffer, offset } => {
                // A pointer to a freed buffer is a bug that a trace must be able to hold.
                let known = self.names.get(&buffer).copied();
                Param::Pointer { buffer: known.map_or_else(|| self.find(&buffer, number), Ok)?, offset }
            }
        })
    }
}

/// CUDA's own limits.
pub fn check_shape(grid: Dim3, block: Dim3, cluster: Option<Dim3>) -> Result<(), String> {
    let within = |shape: Dim3, limits: [u32; 3]| (0..3).all(|axis| (1..=limits[axis]).contains(&shape.0[axis]));
    if !within(grid, [i32::MAX as u32, 65_535, 65_535]) {
        return Err(format!("grid {grid} is impossible: it must lie between (1,1,1) and (2147483647,65535,65535)"));
    }
    if !within(block, [1024, 1024, 64]) || block.volume() > 1024 {
        return Err(format!("block {block} is impossible: it must have 1 to 1024 threads, and at most 64 along z"));
    }
    cluster.map_or(Ok(()), |cluster| check_cluster(grid, cluster))
}

pub fn check_cluster(grid: Dim3, cluster: Dim3) -> Result<(), String> {
    if !(1..=16).contains(&cluster.volume()) || grid.zip(cluster, |blocks, each| blocks % each) != Dim3::default() {
        return Err(format!("cluster {cluster} is impossible: it must have 1 to 16 blocks, and divide grid {grid}"));
    }
    Ok(())
}
