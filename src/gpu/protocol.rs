//! What wys and its GPU worker say to each other: frames of postcard, each after its length.
//!
//! The worker starts with its version, then a [`Reply<DeviceInfo>`]. After that, each [`Request`] gets one [`Reply`].

use std::io::{self, Read, Write};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::descriptors::{ArrayDescriptor, ResourceDescriptor, SamplerDescriptor, ViewDescriptor};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub type Reply<T> = Result<T, DriverError>;

/// Each variant's comment ends with what its reply holds.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request<'a> {
    /// Claims device addresses. `bool`: whether the driver gave exactly those.
    Reserve(Range<u64>),
    /// Backs reserved addresses with zeros. `()`
    Map(Range<u64>),
    /// `()`
    Write {
        address: u64,
        #[serde(with = "serde_bytes")]
        bytes: &'a [u8],
    },
    /// `ByteBuf`
    Read(Range<u64>),
    /// `Vec<u64>`: a hash of each range.
    Fingerprint(Vec<Range<u64>>),
    /// Compiles a module. [`Compiled`]
    Load { module: usize, ptx: &'a str, variables: Vec<&'a str> },
    /// Runs a kernel and waits for it. [`Completion`]
    Launch(KernelLaunch),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub name: String,
    pub sm: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Compiled {
    /// The address of each variable asked for, unless the compiler dropped it.
    Loaded(Vec<Option<u64>>),
    Refused {
        log: String,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KernelLaunch {
    pub module: usize,
    pub kernel: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub cluster: Option<[u32; 3]>,
    pub shared: u32,
    pub cooperative: bool,
    /// The least stack that each thread should have, in bytes.
    pub stack: u32,
    pub params: Vec<Vec<u8>>,
    pub textures: Textures,
}

/// What the worker makes for one launch, and destroys after it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Textures {
    pub arrays: Vec<Array>,
    /// In the order of their handles.
    pub objects: Vec<TextureObject>,
}

/// An array that is filled from device memory before the launch. That of a surface is copied back after it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Array {
    pub descriptor: ArrayDescriptor,
    pub is_mipmapped: bool,
    /// The address of each level, and its bytes in a row, its rows and its planes.
    pub levels: Vec<(u64, [u64; 3])>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TextureObject {
    /// The kernel has this in its params and buffers, so the driver must be brought to give the same.
    pub handle: u64,
    /// An index into [`Textures::arrays`], whose handle then goes into the resource.
    pub array: Option<usize>,
    pub resource: ResourceDescriptor,
    /// `None` for a surface.
    pub sampler: Option<SamplerDescriptor>,
    pub view: Option<ViewDescriptor>,
}

/// How a kernel that was started ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    /// What it printed.
    pub output: String,
    /// What the driver wrote to standard error: the messages of failed asserts.
    pub messages: String,
    pub fault: Option<DriverError>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{doing} failed: {description} ({name})")]
pub struct DriverError {
    pub doing: String,
    /// Such as `CUDA_ERROR_ILLEGAL_ADDRESS`.
    pub name: String,
    pub description: String,
}

impl DriverError {
    /// The `name` when a texture or surface cannot have its recorded handle.
    pub const HANDLE_TAKEN: &str = "another handle";

    pub fn is_out_of_memory(&self) -> bool {
        self.name == "CUDA_ERROR_OUT_OF_MEMORY"
    }

    /// Whether what earlier launches left in the worker may be the cause. Freed buffers are never unmapped, and the driver
    /// keeps the handles that it has taken for its own copies of arrays.
    pub fn may_pass_in_new_worker(&self) -> bool {
        self.is_out_of_memory() || self.name == Self::HANDLE_TAKEN
    }
}

pub fn send(output: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 8]).map_err(io::Error::other)?;
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    output.write_all(&frame)
}

pub fn receive(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    input.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let mut frame = Vec::new();
    if input.take(length).read_to_end(&mut frame)? as u64 == length {
        Ok(frame)
    } else {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

pub fn decode<'a, T: Deserialize<'a>>(frame: &'a [u8]) -> io::Result<T> {
    postcard::from_bytes(frame).map_err(io::Error::other)
}

/// A CUDA device, as the worker drives it. The methods are those of [`Request`].
pub trait Driver {
    fn reserve(&mut self, range: Range<u64>) -> Reply<bool>;
    fn map(&mut self, range: Range<u64>) -> Reply<()>;
    fn write(&mut self, address: u64, bytes: &[u8]) -> Reply<()>;
    fn read(&mut self, range: Range<u64>) -> Reply<Vec<u8>>;
    fn fingerprint(&mut self, ranges: &[Range<u64>]) -> Reply<Vec<u64>>;
    fn load(&mut self, module: usize, ptx: &str, variables: &[&str]) -> Reply<Compiled>;
    fn launch(&mut self, launch: &KernelLaunch) -> Reply<Completion>;
}

/// The worker's whole side of the conversation.
pub fn serve(
    opened: Reply<(impl Driver, DeviceInfo)>,
    requests: impl IntoIterator<Item = Vec<u8>>,
    output: &mut impl Write,
) -> io::Result<()> {
    send(output, &VERSION)?;
    send(output, &opened.as_ref().map(|(_, device)| device))?;
    let Ok((mut driver, _)) = opened else { return Ok(()) };
    requests.into_iter().try_for_each(|frame| match decode(&frame)? {
        Request::Reserve(range) => send(output, &driver.reserve(range)),
        Request::Map(range) => send(output, &driver.map(range)),
        Request::Write { address, bytes } => send(output, &driver.write(address, bytes)),
        Request::Read(range) => send(output, &driver.read(range).map(serde_bytes::ByteBuf::from)),
        Request::Fingerprint(ranges) => send(output, &driver.fingerprint(&ranges)),
        Request::Load { module, ptx, variables } => send(output, &driver.load(module, ptx, &variables)),
        Request::Launch(launch) => send(output, &driver.launch(&launch)),
    })
}
