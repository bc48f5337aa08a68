//! All that CUDA keeps for one process.

mod children;
mod code;
pub mod devices;
mod graph;
mod kernel;
mod launch;
mod side_trace;
mod streams;
pub mod textures;
mod work;

use std::io;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::code::Code;
pub use self::code::Function;
pub use self::graph::{Graph, Node};
pub use self::launch::{KernelCall, KernelLaunch};
use self::side_trace::SideTrace;
use self::streams::Streams;
pub use self::streams::{Capture, Event, LEGACY, NON_BLOCKING, PER_THREAD, Stream, Tails};
pub use self::work::Work;
use super::enums::{CachePreference, CaptureMode, Limit, PoolAttribute};
use super::failure::{Outcome, Status};
use super::hardware::Hardware;
use super::host::Host;
use super::libraries::Libraries;
use super::memory::DeviceMemory;
use super::protocol::Order;
use super::watch::Watch;
use crate::record::remote::Link;
use crate::record::wire;

/// Handles lie where a program has no code or data, whose addresses serve as handles too.
/// Their top bit is clear, since some programs keep them in signed integers.
const HANDLES: std::ops::Range<u64> = 0x4CDA << 48..0x4CDB << 48;
/// Handles are aligned like the pointers that they stand for.
const HANDLE_STEP: u64 = 16;
/// The context that the runtime uses.
pub const PRIMARY: u64 = HANDLES.start + HANDLE_STEP;
/// That of the first device.
const DEFAULT_POOL: u64 = PRIMARY + HANDLE_STEP;

pub struct Gpu {
    pub hardware: &'static Hardware,
    pub host: Host,
    pub memory: DeviceMemory,
    pub watch: Watch,
    pub devices: devices::Devices,
    pub libraries: Libraries,
    pub code: Code,
    pub streams: Streams,
    pub textures: textures::Textures,
    /// Whether `cuInit` has been called, which the runtime does by itself.
    pub is_initialised: bool,
    /// The flags of each context. They all reach the same memory and modules.
    pub contexts: FxHashMap<u64, u32>,
    /// How many hold the primary context. The runtime is one.
    pub retains: u32,
    pub has_runtime: bool,
    /// The limits that the program has set.
    pub limits: FxHashMap<Limit, u64>,
    pub cache_preference: CachePreference,
    /// For each memory pool, the attributes that the program has set.
    pub pools: FxHashMap<u64, FxHashMap<PoolAttribute, u64>>,
    /// By device, the pool that the program has put in the place of the default one.
    pub chosen_pools: FxHashMap<i32, u64>,
    /// What kernels have printed since the program last waited.
    pub output: String,
    /// After a kernel has failed, nothing more runs.
    pub fault: Option<Status>,
    /// Whether the program has waited since then, so that every call fails.
    pub has_shown_fault: bool,
    /// Whether the current call has ended a context, and so waited for its work.
    pub has_been_reset: bool,
    /// How many launches of wanted kernels there have been.
    pub launches: u64,
    /// Set once a launch could not be saved, as on a full disk.
    pub has_stopped_saving: bool,
    /// How many `wys.recording()` blocks the program is in.
    pub marks: u32,
    /// Where launches are saved for now, in place of the program's trace.
    pub side_trace: Option<Arc<SideTrace>>,
    threads: FxHashMap<u32, Thread>,
    last_handle: u64,
}

pub struct Thread {
    pub last_error: Status,
    /// The last is current.
    pub contexts: Vec<u64>,
    pub default_stream: Option<u64>,
    pub capture_mode: CaptureMode,
    /// Where its Python code is, innermost frame first.
    pub python_stack: Vec<wire::Frame>,
    /// The tensors that its next launch is given.
    pub views: Vec<wire::View>,
}

impl Gpu {
    pub fn new(hardware: &'static Hardware, devices: i32, process: u32, link: &mut Link) -> io::Result<Self> {
        let host = Host::open(process, devices)?;
        let mut memory = DeviceMemory::new(hardware.usable_memory(), host.clone(), link)?;
        memory.share_with_host();
        memory.process.lists_reached = true;
        Ok(Self {
            hardware,
            memory,
            watch: Watch::default(),
            host,
            devices: devices::Devices::default(),
            libraries: Libraries::default(),
            code: Code::default(),
            streams: Streams::default(),
            textures: textures::Textures::default(),
            is_initialised: false,
            contexts: FxHashMap::from_iter([(PRIMARY, 0)]),
            retains: 0,
            has_runtime: false,
            limits: FxHashMap::default(),
            cache_preference: CachePreference::None,
            pools: FxHashMap::default(),
            chosen_pools: FxHashMap::default(),
            output: String::new(),
            fault: None,
            has_shown_fault: false,
            has_been_reset: false,
            launches: 0,
            has_stopped_saving: false,
            marks: 0,
            side_trace: None,
            threads: FxHashMap::default(),
            last_handle: DEFAULT_POOL,
        })
    }

    /// A handle that nothing else has had.
    pub fn new_handle(&mut self) -> u64 {
        self.last_handle += HANDLE_STEP;
        self.last_handle
    }

    /// Whether a stream is some thread's own default stream.
    pub fn is_per_thread(&self, stream: u64) -> bool {
        self.threads.values().any(|thread| thread.default_stream == Some(stream))
    }

    pub fn is_handle(word: u64) -> bool {
        HANDLES.contains(&word)
    }

    pub fn thread(&mut self, id: u32) -> &mut Thread {
        self.threads.entry(id).or_insert(Thread {
            last_error: Status::Success,
            contexts: Vec::new(),
            default_stream: None,
            capture_mode: CaptureMode::Global,
            python_stack: Vec::new(),
            views: Vec::new(),
        })
    }

    /// Has the program print what its kernels have printed.
    pub fn print(&mut self, link: &mut Link) -> io::Result<()> {
        if !self.output.is_empty() {
            link.request::<u64>(&Order::Print { text: std::mem::take(&mut self.output) })?;
        }
        Ok(())
    }

    /// Has the program protect the pages that work in flight uses, and no others.
    pub fn protect(&mut self, link: &mut Link) -> io::Result<()> {
        self.watch.launch_ended(&mut self.memory);
        self.watch.next_order().map_or(Ok(()), |order| link.send(&order))
    }

    /// Ends all that was made in a context. A fault outlasts that, as on a GPU.
    pub fn clear_context(&mut self, context: u64, link: &mut Link) -> Outcome {
        self.print(link)?;
        self.has_been_reset = true;
        self.memory.free_all_of(context)?;
        self.streams.clear(context);
        self.end_textures_of(context);
        if context == PRIMARY {
            self.limits.clear();
            self.cache_preference = CachePreference::None;
            self.threads.values_mut().for_each(|thread| thread.default_stream = None);
            self.reset_code()?;
        }
        Ok(())
    }
}
