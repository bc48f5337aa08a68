//! The calls of CUDA's runtime and driver, each with the leading arguments that matter here.
//!
//! Where the two APIs have the same call under two names, it is written once. To serve another, add it to a `calls!`.

/// Declares `find`, which gives the handler for a name. In the handlers, `$call` is the [`Call`].
macro_rules! calls {
    ($call:ident: $($($name:ident)|+ ($($argument:tt: $ty:ty),*) => $body:expr;)*) => {
        pub fn find(name: &str) -> Option<super::Handler> {
            #[allow(unused_variables, reason = "some handlers do not need the call")]
            match name {
                $($(stringify!($name))|+ => Some(|$call| {
                    $(let $argument: $ty = $call.argument()?;)*
                    $body
                }),)*
                _ => None,
            }
        }
    };
}

mod allocation;
mod array;
mod batch;
mod blas;
mod blas_lt;
mod blas_matrices;
mod blas_vectors;
mod capture;
mod copy;
mod device;
mod graph;
mod graph_launch;
mod graph_nodes;
mod kernel;
mod library;
mod module;
mod pointer;
mod pool;
mod python;
mod stream;
mod tensor_map;
mod texture;
mod virtual_memory;

use std::fmt::Display;

use super::enums::CaptureMode;
use super::failure::{Failure, Outcome, Status, require};
use super::gpu::{Capture, Gpu, LEGACY, PER_THREAD, PRIMARY, Stream, Tails, Thread, Work};
use super::host::{Argument, Ptr, Words};
use super::protocol;
use crate::record::remote::Link;
use crate::record::site::plain_name;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Driver,
    /// With its major version.
    Runtime(u32),
}

impl Api {
    pub fn of_library(path: &str) -> Self {
        path.rsplit_once("libcudart.so.")
            .and_then(|(_, version)| version.parse().ok())
            .map_or(Self::Driver, Self::Runtime)
    }
}

/// The variant that a program means by a number.
fn known<T>(variant: Option<T>) -> Outcome<T> {
    Ok(variant.ok_or(Status::InvalidValue)?)
}

/// The bytes of a C `int`.
fn int(value: u32) -> Vec<u8> {
    value.to_le_bytes().into()
}

/// The bytes of a pointer or a `size_t`.
fn word(value: u64) -> Vec<u8> {
    value.to_le_bytes().into()
}

pub struct Served {
    /// What the call returns if its work succeeds.
    pub value: u64,
    pub work: Vec<Work>,
}

pub struct Call<'a> {
    gpu: &'a mut Gpu,
    link: &'a mut Link,
    api: Api,
    name: &'a str,
    thread: u32,
    /// Whether stream 0 is the thread's own.
    is_per_thread: bool,
    words: Words<'a>,
    served: Served,
}

type Handler = fn(&mut Call) -> Outcome;

/// What a call needs before it can be made.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Needs {
    Nothing,
    Initialisation,
    /// Also a context in which no kernel has failed.
    WorkingContext,
}

type Finder = fn(&str) -> Option<Handler>;

const GROUPS: &[(Finder, Needs)] = &[
    (kernel::find, Needs::WorkingContext),
    (library::find, Needs::Nothing),
    (python::find, Needs::Nothing),
    (device::find, Needs::Initialisation),
    (stream::find, Needs::WorkingContext),
    (copy::find, Needs::WorkingContext),
    (allocation::find, Needs::WorkingContext),
    (pool::find, Needs::WorkingContext),
    (pointer::find, Needs::WorkingContext),
    (module::find, Needs::WorkingContext),
    (capture::find, Needs::WorkingContext),
    (graph::find, Needs::WorkingContext),
    (graph_launch::find, Needs::WorkingContext),
    (graph_nodes::find, Needs::WorkingContext),
    (batch::find, Needs::WorkingContext),
    (virtual_memory::find, Needs::WorkingContext),
    (array::find, Needs::WorkingContext),
    (texture::find, Needs::WorkingContext),
    (tensor_map::find, Needs::Initialisation),
    (blas::find, Needs::WorkingContext),
    (blas_lt::find, Needs::WorkingContext),
    (blas_matrices::find, Needs::WorkingContext),
    (blas_vectors::find, Needs::WorkingContext),
];

/// Whether a call is one of cuBLAS, cuBLASLt or cuRAND.
pub fn is_library_call(name: &str) -> bool {
    name.starts_with("cublas") || name.starts_with("curand")
}

pub fn serve(gpu: &mut Gpu, api: Api, call: &protocol::Call, link: &mut Link) -> Outcome<Served> {
    let per_thread = call.name.strip_suffix("_ptsz").or(call.name.strip_suffix("_ptds"));
    let name = per_thread.unwrap_or(&call.name);
    // The libraries come through the driver's shim, and are built on the runtime.
    let is_library = is_library_call(name);
    let api = if is_library { Api::Runtime(13) } else { api };
    // cuBLAS has each routine again with 64-bit sizes.
    let listed = name.strip_suffix("_64").filter(|_| is_library).unwrap_or(name);
    // A `_v2` that is not listed differs only in what is not read here, or from a form that no program still uses.
    let find = |name| GROUPS.iter().find_map(|&(find, needs)| Some((find(name)?, needs)));
    let (handler, needs) =
        find(listed).or_else(|| find(listed.strip_suffix("_v2")?)).ok_or_else(|| Failure::unserved(name))?;
    let is_per_thread = per_thread.is_some();
    let words = call.words.iter().copied();
    let served = Served { value: 0, work: Vec::new() };
    let mut call = Call { gpu, link, api, name, thread: call.thread, is_per_thread, words, served };
    if needs >= Needs::Initialisation {
        call.gpu.is_initialised |= api != Api::Driver;
        require(call.gpu.is_initialised, Status::InitializationError)?;
    }
    if needs == Needs::WorkingContext {
        if let Some(fault) = call.gpu.fault.filter(|_| call.gpu.has_shown_fault) {
            return Err(fault.into());
        }
        if api != Api::Driver {
            call.context()?;
        }
        call.gpu.devices.current = call.current_device();
    }
    handler(&mut call).map(|()| call.served)
}

impl Call<'_> {
    fn argument<T: Argument>(&mut self) -> Outcome<T> {
        T::take(&mut self.words, &self.gpu.host)
    }

    fn thread(&mut self) -> &mut Thread {
        self.gpu.thread(self.thread)
    }

    /// The thread's current context. The runtime makes the primary one current if none is.
    fn context(&mut self) -> Outcome<u64> {
        if self.api != Api::Driver && self.thread().contexts.last().is_none_or(|&context| context == PRIMARY) {
            self.thread().contexts.pop();
            self.thread().contexts.push(PRIMARY);
            self.gpu.has_runtime = true;
        }
        let current = self.thread().contexts.last().copied();
        Ok(current.filter(|context| self.gpu.contexts.contains_key(context)).ok_or(Status::DeviceUninitialized)?)
    }

    /// The device of the thread's current context, or the first if it has none.
    fn current_device(&mut self) -> i32 {
        let current = self.thread().contexts.last().copied();
        current.map_or(0, |context| self.gpu.devices.of(context))
    }

    /// Gives the program a new handle.
    fn create(&mut self, out: &Ptr<u64>) -> Outcome<u64> {
        let handle = self.gpu.new_handle();
        out.set(handle).map(|()| handle)
    }

    /// The stream that the program means.
    fn stream(&mut self, handle: u64) -> Outcome<u64> {
        if handle > PER_THREAD {
            return self.gpu.streams.stream(handle).map(|_| handle);
        }
        let context = self.context()?;
        if handle == LEGACY || handle == 0 && !self.is_per_thread {
            return Ok(LEGACY);
        }
        let own = self.thread().default_stream.unwrap_or_else(|| self.gpu.new_handle());
        self.gpu.streams.streams.entry(own).or_insert(Stream { context, ..Stream::default() });
        Ok(*self.thread().default_stream.insert(own))
    }

    /// Where work for a stream goes, if that is into a graph.
    fn tails(&mut self, stream: u64) -> Outcome<Option<Tails>> {
        let stream = self.stream(stream)?;
        self.gpu.streams.tails(stream)
    }

    /// Puts work in a stream: it is done next, or becomes one node of the graph that is being captured.
    fn submit(&mut self, stream: u64, work: impl IntoIterator<Item = Work>) -> Outcome {
        let work = work.into_iter().flat_map(|work| self.gpu.bound_to_device(work)).collect();
        if let Some(tails) = self.tails(stream)? {
            return self.capture(stream, tails, work);
        }
        self.enter(stream)?;
        self.served.work.extend(work);
        Ok(())
    }

    fn wait(&mut self) -> Outcome {
        self.served.work.push(Work::Wait);
        Ok(())
    }

    /// Waits for a stream, which must not be captured.
    fn wait_for(&mut self, stream: u64) -> Outcome {
        let captured = self.tails(stream)?.map(|tails| tails.graph);
        self.gpu.streams.invalidate_captures(|graph, _| Some(graph) == captured, Status::StreamCaptureUnsupported)?;
        self.wait()
    }

    /// For a call that takes effect at once, which a graph would not repeat.
    fn forbid_capture(&mut self) -> Outcome {
        let thread = self.thread;
        let own_mode = self.thread().capture_mode;
        let conflicts = |_, capture: &Capture| match capture.thread == thread {
            true => capture.mode != CaptureMode::Relaxed && own_mode != CaptureMode::Relaxed,
            false => capture.mode == CaptureMode::Global && own_mode == CaptureMode::Global,
        };
        self.gpu.streams.invalidate_captures(conflicts, Status::StreamCaptureUnsupported)
    }

    /// For a call that CUDA refuses too.
    fn refused(&self, status: Status, cause: impl Display) -> Failure {
        Failure::Explained(status, format!("{} was refused: {cause}", plain_name(self.name)))
    }

    fn invalid(&self, cause: impl Display) -> Failure {
        self.refused(Status::InvalidValue, cause)
    }

    /// For a use of a call that is otherwise served.
    fn unserved<T>(&self, how: &str) -> Outcome<T> {
        Err(Failure::unserved(format!("{} {how}", self.name)))
    }
}
