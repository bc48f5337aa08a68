//! The trace directory: recorded launches, their buffers, and what the host and the device wrote to them.

mod bare;
mod compare;
pub mod document;
mod error;
mod expectation;
mod files;
mod fit;
pub mod host;
mod launch;
pub mod legacy;
pub mod limits;
mod load;
mod loss;
mod npy;
mod overrides;
mod recipe;
mod shape;
mod signature;
mod sources;
mod text;
mod tile;
mod value;
mod view;
mod yaml;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use bare::{BareLaunch, Draft, PARAM_FORMS, choose_kernel};
pub use compare::{Deviation, Difference, Pattern, Tolerance, coordinates, element_name};
pub use error::{TraceError, suggestion};
pub use expectation::Expectation;
pub use files::{DataFile, Files, patches_give, read_text, text_of};
pub use launch::{Launch, Param, Patch, Target, param_ranges};
pub use load::read_document;
pub use loss::{Loss, LossKind};
pub use npy::Array;
pub use overrides::Overrides;
pub use recipe::Recipe;
pub use shape::{Dim3, Shape, check_cluster, check_shape, declared_extents};
pub use signature::CType;
pub use sources::source_hash;
pub use text::{brief_name, columns, is_unprintable, printable};
pub use tile::split_marked_build;
pub use value::Scalar;
pub use view::{View, ViewEntry, dense_strides, element_count};

pub use crate::ptx::little_endian;
pub use yaml::Citation;

use self::sources::Sources;
use crate::card::Card;
use crate::ptx::{Module, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BufferId(pub usize);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId(pub usize);

#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: String,
    pub size: u64,
    /// The recorded address, or the one that the loader chose.
    pub address: u64,
    pub ty: Option<Type>,
    /// Extents in elements, outermost first; empty if they are not known.
    pub shape: Vec<u64>,
    /// Whether it is a part of a pool, so that its end in the trace does not mean that the program freed it.
    pub pooled: bool,
    /// The launches during which it exists.
    pub lifetime: Range<usize>,
}

#[derive(Clone, Debug)]
struct LazyModule {
    file: DataFile,
    parsed: OnceLock<Result<Arc<Module>, TraceError>>,
    is_replaced: bool,
    variables: Option<document::VariableArea>,
}

/// A checked trace. Modules and data are read only when they are first needed.
#[derive(Clone, Debug)]
pub struct Trace {
    pub device: Option<document::Device>,
    /// Whether it was recorded without a GPU, so that its results are the interpreter's own.
    pub is_interpreted: bool,
    /// What the interpreter imitates: the device, unless the user chose another.
    pub card: Card,
    pub launches: Vec<Launch>,
    pub buffers: Vec<Buffer>,
    /// What the user should know about the trace. It includes the cause of each loss.
    pub notes: Vec<String>,
    /// What it lacks of its program's run. A verdict covers the program only if this is empty.
    pub losses: Vec<Loss>,
    /// Whether it was read from GPGPU-Sim's files, in which no launch depends on another.
    pub is_legacy: bool,
    /// Set by `--schedule`: the seed of another order of threads.
    pub schedule: Option<u64>,
    /// The largest buffer, and where it is declared.
    largest: Option<(BufferId, Citation)>,
    files: Arc<Files>,
    modules: Vec<LazyModule>,
    sources: Sources,
    host: host::LazyHostLog,
}

impl Trace {
    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.buffers[id.0]
    }

    pub fn launch(&self, number: usize) -> Result<&Launch, TraceError> {
        self.launches.get(number).ok_or(TraceError::NoSuchLaunch { number, count: self.launches.len() })
    }

    /// Fails if a buffer could not be held in memory. Such a trace can be listed, but not run.
    pub fn check_size(&self) -> Result<(), TraceError> {
        let Some((id, citation)) = &self.largest else { return Ok(()) };
        let Buffer { name, size, .. } = self.buffer(*id);
        limits::check_fits(*size).map_err(|cause| citation.error(format!("buffer `{name}` {cause}")))
    }

    pub fn module_count(&self) -> usize {
        self.modules.len()
    }

    pub fn module_name(&self, id: ModuleId) -> &str {
        self.modules[id.0].file.name()
    }

    pub fn module(&self, id: ModuleId) -> Result<Arc<Module>, TraceError> {
        let LazyModule { file, parsed, .. } = &self.modules[id.0];
        parsed.get_or_init(|| Ok(Arc::new(Module::parse(file.name(), file.text()?)?))).clone()
    }

    /// Whether the user gave this module, as by `--module`, in the place of the recorded one.
    pub fn is_replaced(&self, id: ModuleId) -> bool {
        self.modules[id.0].is_replaced
    }

    /// Where a replay must put the module's variables for their recorded addresses to hold, if that is known.
    pub fn variable_area(&self, id: ModuleId) -> Option<document::VariableArea> {
        self.modules[id.0].variables
    }

    /// The same trace with other PTX in one module's place.
    pub fn with_module(&self, id: ModuleId, module: Arc<Module>) -> Self {
        let mut trace = self.clone();
        trace.modules[id.0].parsed = Ok(module).into();
        trace.modules[id.0].is_replaced = false;
        trace
    }

    /// The text of the source that a `.file` names: the trace's copy, or else a file that the trace may show.
    pub fn source(&self, path: &str) -> Result<String, TraceError> {
        self.sources.text(path, &self.files)
    }
}

#[cfg(test)]
mod tests;
