//! One launch, with its names resolved.

use std::ops::Range;

use super::error::kernel_suggestion;
use super::{BufferId, Citation, DataFile, Dim3, ModuleId, Scalar, Shape, Trace, TraceError, View, document};
use crate::numeric::texture;
use crate::ptx::{Function, Kind, Module, Variable};

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub number: usize,
    pub citation: Citation,
    pub module: ModuleId,
    /// The marked build of a Triton kernel, from which the debugger reads its variables.
    pub marked: Option<DataFile>,
    pub kernel: String,
    /// Why it cannot be run, if its PTX is not known. Its module is then an empty one.
    pub no_ptx: Option<String>,
    /// Why it cannot be run with the kernel that `--module` gives it, or on the card that `--arch` does.
    pub misfit: Option<String>,
    /// What the recording may have lost of it.
    pub notes: Vec<String>,
    pub grid: Dim3,
    pub block: Dim3,
    pub cluster: Option<Dim3>,
    /// Bytes of dynamic shared memory.
    pub shared: u32,
    pub cooperative: bool,
    /// Bytes of stack that the program gave each thread, or 0 if that is not known.
    pub stack: u32,
    /// Bytes of the device heap, or 0 if that is not known.
    pub heap: u64,
    pub free: Vec<BufferId>,
    pub alloc: Vec<BufferId>,
    pub before: Vec<Patch>,
    /// The tensors that it was given, where a buffer does not have their name, shape and strides.
    pub views: Vec<View>,
    pub params: Vec<Param>,
    pub tensor_maps: Vec<document::TensorMap>,
    /// The texture and surface objects, in the order of their handles; `None` if they are not known.
    pub textures: Option<std::sync::Arc<[texture::Object]>>,
    /// How many launches it descends from, if the trace lists child launches. Otherwise a launch's result has all that
    /// its descendants did too.
    pub depth: Option<u32>,
    /// Everything that the launch changed on the recording device, if that is known.
    pub after: Option<Vec<Patch>>,
    /// What it printed on the recording device, if that is known.
    pub stdout: Option<String>,
    /// The driver's name for the error, if the launch failed on the recording device.
    pub fault: Option<String>,
    /// Whether the recorder did not see it end. Later launches then have all that it could reach in their `before`, and
    /// do not need its result.
    pub is_cut_off: bool,
    /// Whether its program went on beside it, and came to an end. If a replay of it waits for ever, then it may be
    /// waiting for another kernel or for the host, and that is no proof of a deadlock.
    pub ran_beside_others: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Buffer(BufferId),
    /// A `.global` or `.const` variable of the launch's module.
    Symbol(String),
}

#[derive(Clone, Debug)]
pub struct Patch {
    pub target: Target,
    pub offset: u64,
    pub file: DataFile,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Param {
    Scalar(Scalar),
    Pointer { buffer: BufferId, offset: i64 },
    Bytes(Vec<u8>),
}

/// CUDA's limit on all of a kernel's params together.
const MAX_PARAM_BYTES: u64 = 32_764;

/// Where each of a kernel's params lies in parameter space.
pub fn param_ranges(kernel: &Function) -> impl Iterator<Item = Range<u64>> {
    kernel.params.iter().scan(0u64, |end, param| {
        let start = end.next_multiple_of(param.align());
        *end = start + param.size().min(u32::MAX.into());
        Some(start..*end)
    })
}

impl Launch {
    /// Whether the launches that it makes are launches of the trace too.
    pub fn lists_children(&self) -> bool {
        self.depth.is_some()
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> TraceError {
        self.citation.error(cause)
    }

    /// Data is read only when it is needed, but an input that is missing or too long should not go unnoticed.
    pub fn check_inputs(&self) -> Result<(), TraceError> {
        self.before.iter().try_for_each(|patch| patch.file.check())
    }

    pub fn kernel_in<'m>(&self, module: &'m Module) -> Result<&'m Function, TraceError> {
        if let Some(reason) = &self.no_ptx {
            return Err(self.error(format!("it cannot be run: {reason}")));
        }
        if let Some(cause) = &self.misfit {
            return Err(TraceError::launch(self.number, cause));
        }
        module.kernel(&self.kernel).ok_or_else(|| {
            let hint = kernel_suggestion(&self.kernel, module);
            self.citation.field("kernel").error(format!("{} has no kernel `{}`{hint}", module.name(), self.kernel))
        })
    }

    /// The shape that it runs in, given the kernel's directives.
    pub fn shape(&self, kernel: &Function) -> Result<Shape, TraceError> {
        Shape::of(kernel, self.grid, self.block, self.cluster).map_err(|cause| self.error(cause))
    }

    /// The contents of parameter space, checked against the kernel's declarations.
    pub fn param_bytes(&self, trace: &Trace, kernel: &Function) -> Result<Vec<u8>, TraceError> {
        let citation = self.citation.field("params");
        if self.params.len() != kernel.params.len() {
            let (given, taken) = (self.params.len(), kernel.params.len());
            return Err(citation.error(format!("it gives {given} params, but `{}` takes {taken}", kernel.name)));
        }
        let mut bytes = Vec::new();
        for (index, range) in param_ranges(kernel).enumerate() {
            let declared = &kernel.params[index];
            let value = self.params[index].encode(trace, declared).and_then(|value| {
                (range.end <= MAX_PARAM_BYTES).then_some(value).ok_or(format!("ends past byte {MAX_PARAM_BYTES}"))
            });
            let value = value
                .map_err(|cause| citation.item(index).error(format!("param {index} (`{}`) {cause}", declared.name)))?;
            bytes.resize(range.start as usize, 0);
            bytes.extend(value);
        }
        Ok(bytes)
    }
}

impl Param {
    fn encode(&self, trace: &Trace, declared: &Variable) -> Result<Vec<u8>, String> {
        let bytes = match self {
            Self::Scalar(scalar) if declared.ty.kind() == Kind::Float && scalar.ty.kind() == Kind::Signed => {
                return Err(format!("is {}, but the trace gives {}", declared.ty, scalar.ty));
            }
            Self::Scalar(scalar) => scalar.to_bytes(),
            Self::Bytes(bytes) => bytes.clone(),
            Self::Pointer { buffer, offset } => {
                let address = trace.buffer(*buffer).address.wrapping_add_signed(*offset);
                match u32::try_from(address) {
                    Ok(short) if declared.size() == 4 => short.to_le_bytes().to_vec(),
                    _ => address.to_le_bytes().to_vec(),
                }
            }
        };
        if bytes.len() as u64 != declared.size() {
            return Err(format!("has {} bytes, but the trace gives {}", declared.size(), bytes.len()));
        }
        Ok(bytes)
    }
}
