//! What the hook inside a program and wys say to each other. Both compile this file, so it uses only `std`.
//!
//! The hook sends [`Message`]s. After a `Launch`, and again after its `Finished`, it serves [`Request`]s until one
//! lets it go on.

use std::io::{self, Read, Write};
use std::ops::Range;

/// The directory that holds the socket, the hook and [`COMPILED`].
pub const DIRECTORY_VARIABLE: &str = "WYS_RECORD_DIRECTORY";
/// The CUPTI libraries to try, separated as in `PATH`.
pub const CUPTI_VARIABLE: &str = "WYS_RECORD_CUPTI";
/// For each side's buffers: a gigabyte of memory has 256 KiB of ranges to hash.
pub const BUFFER_SIZE: usize = 256 << 10;
pub const SOCKET: &str = "socket";
/// Where whoever sees PTX compiled leaves it, as `NAME.ptx` and then `NAME.cubin`.
pub const COMPILED: &str = "compiled";

pub trait Wire: Sized {
    fn put(&self, output: &mut impl Write) -> io::Result<()>;
    fn get(input: &mut impl Read) -> io::Result<Self>;
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Wire for $ty {
            fn put(&self, output: &mut impl Write) -> io::Result<()> {
                output.write_all(&self.to_le_bytes())
            }

            fn get(input: &mut impl Read) -> io::Result<Self> {
                let mut bytes = [0; size_of::<Self>()];
                input.read_exact(&mut bytes).map(|()| Self::from_le_bytes(bytes))
            }
        }
    )*};
}

numbers!(u32, u64, i64);

impl Wire for bool {
    fn put(&self, output: &mut impl Write) -> io::Result<()> {
        u32::from(*self).put(output)
    }

    fn get(input: &mut impl Read) -> io::Result<Self> {
        Ok(u32::get(input)? != 0)
    }
}

impl Wire for Vec<u8> {
    fn put(&self, output: &mut impl Write) -> io::Result<()> {
        (self.len() as u64).put(output)?;
        output.write_all(self)
    }

    fn get(input: &mut impl Read) -> io::Result<Self> {
        let mut bytes = vec![0; u64::get(input)? as usize];
        input.read_exact(&mut bytes).map(|()| bytes)
    }
}

impl Wire for String {
    fn put(&self, output: &mut impl Write) -> io::Result<()> {
        self.as_bytes().to_vec().put(output)
    }

    fn get(input: &mut impl Read) -> io::Result<Self> {
        Self::from_utf8(Wire::get(input)?).map_err(io::Error::other)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, output: &mut impl Write) -> io::Result<()> {
        (self.len() as u64).put(output)?;
        self.iter().try_for_each(|item| item.put(output))
    }

    fn get(input: &mut impl Read) -> io::Result<Self> {
        (0..u64::get(input)?).map(|_| T::get(input)).collect()
    }
}

impl Wire for [u32; 3] {
    fn put(&self, output: &mut impl Write) -> io::Result<()> {
        self.iter().try_for_each(|extent| extent.put(output))
    }

    fn get(input: &mut impl Read) -> io::Result<Self> {
        Ok([u32::get(input)?, u32::get(input)?, u32::get(input)?])
    }
}

impl Wire for Range<u64> {
    fn put(&self, output: &mut impl Write) -> io::Result<()> {
        self.start.put(output).and_then(|()| self.end.put(output))
    }

    fn get(input: &mut impl Read) -> io::Result<Self> {
        Ok(u64::get(input)?..u64::get(input)?)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, output: &mut impl Write) -> io::Result<()> {
        self.is_some().put(output)?;
        self.iter().try_for_each(|value| value.put(output))
    }

    fn get(input: &mut impl Read) -> io::Result<Self> {
        bool::get(input)?.then(|| T::get(input)).transpose()
    }
}

/// The answer to a [`Request`], or why the driver refused.
pub type Answer<T> = Result<T, String>;

impl<T: Wire> Wire for Answer<T> {
    fn put(&self, output: &mut impl Write) -> io::Result<()> {
        self.is_ok().put(output)?;
        match self {
            Ok(value) => value.put(output),
            Err(error) => error.put(output),
        }
    }

    fn get(input: &mut impl Read) -> io::Result<Self> {
        Ok(if bool::get(input)? { Ok(T::get(input)?) } else { Err(String::get(input)?) })
    }
}

/// Declares a struct or an enum together with its encoding.
macro_rules! wire {
    ($(#[$meta:meta])* struct $name:ident { $($(#[$about:meta])* $field:ident: $ty:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name { $($(#[$about])* pub $field: $ty,)* }

        impl Wire for $name {
            fn put(&self, output: &mut impl Write) -> io::Result<()> {
                $(self.$field.put(output)?;)*
                Ok(())
            }

            fn get(input: &mut impl Read) -> io::Result<Self> {
                Ok(Self { $($field: Wire::get(input)?,)* })
            }
        }
    };
    ($(#[$meta:meta])* enum $name:ident {
        $($(#[$about:meta])* $tag:literal => $variant:ident $({ $($field:ident: $ty:ty),* })?,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub enum $name { $($(#[$about])* $variant $({ $($field: $ty),* })?,)* }

        impl Wire for $name {
            fn put(&self, output: &mut impl Write) -> io::Result<()> {
                match self {
                    $(Self::$variant $({ $($field),* })? => {
                        u32::put(&$tag, output)?;
                        $($($field.put(output)?;)*)?
                    })*
                }
                Ok(())
            }

            fn get(input: &mut impl Read) -> io::Result<Self> {
                match u32::get(input)? {
                    $($tag => Ok(Self::$variant $({ $($field: Wire::get(input)?),* })?),)*
                    _ => Err(io::ErrorKind::InvalidData.into()),
                }
            }
        }
    };
}

#[allow(unused_imports, reason = "the hook has no other messages")]
pub(crate) use wire;

wire! {
    enum Message {
        /// Comes first. Its answer is a [`Selection`].
        0 => Hello { process: u32 },
        /// The hook cannot work in this process.
        1 => Failed { cause: String },
        /// Launches are left out. `is_fault` if that is because an earlier one has failed.
        2 => Lost { cause: String, is_fault: bool },
        3 => Memory { event: MemoryEvent },
        /// Whether launches of this kernel are to be saved. Its answer is a `bool`.
        4 => IsWanted { kernel: String },
        /// The device is idle, and the launch is about to start.
        5 => Launch { launch: LaunchEvent },
        /// The device is idle again. `fault` is the driver's name for an error.
        6 => Finished { fault: Option<String>, output: Option<String> },
        /// In place of `Finished`: the wait is over, and the program goes on beside the launch.
        7 => StillRunning,
        /// For the host log. If it `wants_answer`, that is a `bool`.
        8 => Host { site: Site, stream: Option<Stream>, action: HostAction, wants_answer: bool },
        /// The last saved launches were made by one operator of a framework, which had these tensors.
        9 => Operands { launches: u64, operands: Vec<View> },
    }
}

wire! {
    /// Which launches of the wanted kernels are saved, counted from 0 in each process.
    struct Selection {
        launches: Range<u64>,
        /// The longest that the hook waits for the device to be idle.
        wait_microseconds: u64,
    }
}

wire! {
    enum MemoryEvent {
        /// `owner` is a context or module whose end frees it. Without a `device`, all of them can reach it.
        0 => Allocated { range: Range<u64>, kind: MemoryKind, device: Option<u32>, owner: u64 },
        1 => Freed { address: u64 },
        2 => Unmapped { range: Range<u64> },
        3 => OwnerEnded { owner: u64, is_context: bool },
        /// By a copy or a set.
        4 => Written { range: Range<u64> },
        /// Anything may have been written.
        5 => WrittenSomewhere,
        6 => Tensor { tensor: Tensor },
        7 => TensorMap { map: TensorMap },
        20 => TextureMade { object: TextureObject },
        21 => TextureEnded { handle: u64, device: u32 },
    }
}

wire! {
    #[derive(Copy, Eq)]
    enum MemoryKind {
        /// Written only by kernels and by calls that the hook sees.
        0 => Device,
        /// Pinned, managed, or shared with another process.
        1 => Shared,
        /// From `cuMemMap`. Neighbouring mappings are one allocation.
        2 => Mapped,
        /// A module's variable whose address the program asked for.
        3 => Variable,
        /// The emulator's managed memory. The program's page table shows which pages the host has touched.
        4 => Managed,
    }
}

wire! {
    /// A part of an allocation, as a framework knows it.
    struct Tensor {
        range: Range<u64>,
        name: Option<String>,
        /// A PTX type.
        element: Option<String>,
        shape: Vec<u64>,
    }
}

wire! {
    /// A tensor that a launch is given. Its strides count elements.
    struct View {
        name: String,
        address: u64,
        /// A PTX type.
        element: String,
        shape: Vec<u64>,
        strides: Vec<i64>,
    }
}

wire! {
    /// A frame of a Python stack.
    #[derive(Eq, Hash)]
    struct Frame {
        function: String,
        file: String,
        line: u32,
        /// The PyTorch module that the function is a method of.
        module: Option<String>,
    }
}

wire! {
    /// Where a program makes a call.
    struct Site {
        call: String,
        /// Innermost first, as are the frames of `python`.
        return_addresses: Vec<u64>,
        python: Vec<Frame>,
    }
}

wire! {
    /// The actions of `trace::host` that the hook reports.
    enum HostAction {
        0 => Launch,
        1 => Copy { to: Side, from: Side, extent: Extent, asynchronous: bool },
        2 => Set { to: Side, extent: Extent, asynchronous: bool },
        3 => Allocate { address: u64, size: u64, residence: Residence },
        4 => Free { address: u64 },
        5 => Record { event: u64 },
        6 => WaitForEvent { event: u64 },
        7 => WaitForStream,
        8 => WaitForDevice { context: Option<u64> },
        9 => HostFunction,
        10 => BeginGraph,
        11 => Node { id: u64, after: Vec<u64> },
        12 => EndGraph,
        13 => Refused { error: String },
    }
}

wire! {
    #[derive(Copy)]
    struct Stream {
        kind: StreamKind,
        id: u64,
        context: u64,
    }
}

wire! {
    #[derive(Copy, Default)]
    enum StreamKind {
        #[default]
        0 => Legacy,
        1 => PerThread,
        2 => Blocking,
        3 => NonBlocking,
    }
}

wire! {
    /// One side of a copy: rows that are `pitch` bytes apart, in planes that are `plane` bytes apart.
    struct Side {
        address: u64,
        pitch: u64,
        plane: u64,
        residence: Residence,
    }
}

wire! {
    #[derive(Copy, Default)]
    enum Residence {
        0 => Device,
        1 => Managed,
        2 => Pinned,
        #[default]
        3 => Pageable,
    }
}

wire! {
    /// Bytes in a row, rows in a plane, and planes.
    struct Extent {
        width: u64,
        height: u64,
        depth: u64,
    }
}

wire! {
    /// The result and the arguments of `cuTensorMapEncodeTiled`.
    struct TensorMap {
        bytes: Vec<u8>,
        element_type: u32,
        address: u64,
        dims: Vec<u64>,
        strides: Vec<u64>,
        box_dims: Vec<u32>,
        element_strides: Vec<u32>,
        interleave: u32,
        swizzle: u32,
        l2_promotion: u32,
        oob_fill: u32,
    }
}

wire! {
    /// A texture or surface object, with the driver's descriptions of it. One that it does not have is empty.
    struct TextureObject {
        handle: u64,
        device: u32,
        resource: Vec<u8>,
        sampler: Vec<u8>,
        view: Vec<u8>,
        array: Vec<u8>,
        /// Where the hook keeps a copy of the array, and how many levels that has if it is mipmapped.
        address: u64,
        levels: u32,
    }
}

wire! {
    struct DeviceInfo {
        ordinal: u32,
        name: String,
        sm: u32,
        multiprocessors: u32,
    }
}

wire! {
    #[derive(Copy)]
    struct Geometry {
        grid: [u32; 3],
        block: [u32; 3],
        cluster: Option<[u32; 3]>,
        shared: u32,
        cooperative: bool,
        /// Whether it may start before the kernel that it follows has ended.
        programmatic: bool,
    }
}

wire! {
    struct LaunchEvent {
        kernel: String,
        /// Names the loaded code that the kernel is in, if its loading was seen.
        image: Option<u64>,
        /// Names the context, each of which has its own copies of an image's variables. No number is used twice.
        context: u64,
        /// The NN of the `compute_NN` that the running code was compiled from.
        virtual_architecture: u32,
        device: DeviceInfo,
        geometry: Geometry,
        /// Bytes of stack for each thread.
        stack: u32,
        /// Bytes of the device heap, or 0 if that is not known.
        heap: u64,
        params: Vec<Vec<u8>>,
        /// What a framework said of this launch's arguments.
        tensors: Vec<Tensor>,
        /// As in the trace.
        depth: Option<u32>,
        views: Vec<View>,
        /// Whether it is no kernel, but a call of a library that the emulator computes itself.
        library: bool,
    }
}

wire! {
    /// Each comment ends with what the [`Answer`] holds.
    enum Request {
        /// `Vec<u64>`: a hash of each range.
        0 => Fingerprints { ranges: Vec<Range<u64>> },
        /// `Vec<u8>`
        1 => Read { range: Range<u64> },
        /// `Vec<u8>`: the PTX, cubin or fatbin that the kernel was loaded from.
        2 => Image,
        /// `Vec<Option<u64>>`: the addresses of these variables of the kernel's module.
        3 => Variables { names: Vec<String> },
        /// Start the launch, and report its end. Only if it `may_poll` is the wait for that limited. No answer.
        4 => Run { capture_output: bool, may_poll: bool },
        /// wys has no more to do with this launch. No answer.
        5 => Done,
        /// wys saves neither this launch nor any later one of its kernel. No answer.
        6 => LeaveOut,
    }
}
