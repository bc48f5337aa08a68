//! One thing that a program did or asked for, as the host log writes it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Frame;
use crate::trace::document::is_default;

/// One line of the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Entry {
    /// A call stack, innermost frame first. Stacks are numbered from 0, in their order in the log.
    Stack(Vec<Frame>),
    /// What the program wrote to its standard output or error.
    Output(String),
    Event(Event),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    /// Processes are numbered from 0. Each has its own addresses, streams and events.
    #[serde(default, skip_serializing_if = "is_default")]
    pub process: u32,
    /// The function that the program called, if it was a call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub call: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stack: Option<usize>,
    /// The stream that the action takes place in. Without one, it takes place on the host, at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stream: Option<Stream>,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stream {
    pub kind: StreamKind,
    /// Tells streams of one kind apart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub context: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StreamKind {
    /// The default stream, which waits for the blocking streams of its context, as they do for it.
    Legacy,
    /// A thread's own default stream, which is a blocking one.
    PerThread,
    Blocking,
    NonBlocking,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", rename_all_fields = "kebab-case", deny_unknown_fields)]
pub enum Action {
    Launch {
        /// Its place among the trace's launches, if it was saved.
        #[serde(default, skip_serializing_if = "is_default")]
        number: Option<usize>,
        /// Whether it may start before the kernel that it follows has ended.
        #[serde(default, skip_serializing_if = "is_default")]
        programmatic: bool,
        /// The start and end of each buffer that it can reach. Without this, it may reach any.
        #[serde(default, skip_serializing_if = "is_default")]
        reach: Option<Vec<(u64, u64)>>,
    },
    /// Work whose accesses are known without running it, such as a library's or a framework's.
    Compute {
        reads: Vec<Area>,
        writes: Vec<Area>,
    },
    Copy {
        to: Area,
        to_memory: MemoryKind,
        from: Area,
        from_memory: MemoryKind,
        #[serde(default, skip_serializing_if = "is_default")]
        asynchronous: bool,
    },
    Set {
        to: Area,
        to_memory: MemoryKind,
        #[serde(default, skip_serializing_if = "is_default")]
        asynchronous: bool,
    },
    Allocate {
        address: u64,
        size: u64,
        memory: MemoryKind,
        /// The variable that the source keeps it in.
        #[serde(default, skip_serializing_if = "is_default")]
        name: Option<String>,
    },
    Free {
        address: u64,
    },
    Record {
        event: u64,
    },
    /// The stream waits for the event; without a stream, the host does.
    WaitForEvent {
        event: u64,
    },
    /// The host waits for the stream, or learns from a query that it is done.
    WaitForStream,
    /// The host waits for all streams of a context; without one, of the process.
    WaitForDevice {
        #[serde(default, skip_serializing_if = "is_default")]
        context: Option<u64>,
    },
    /// A function of the program runs in the stream.
    HostFunction,
    /// A graph is launched. Until its end, the stream's actions belong to its nodes, which may be graphs too.
    BeginGraph,
    /// The next node of the graph, with the earlier ones that it follows.
    Node {
        id: u64,
        after: Vec<u64>,
    },
    EndGraph,
    /// The host's own code reads or writes at this address.
    Access {
        address: u64,
        is_write: bool,
    },
    /// CUDA refused the call, and did nothing.
    Refused {
        error: String,
        #[serde(default, skip_serializing_if = "is_default")]
        cause: Option<String>,
    },
    /// Where the process has a variable of a module, which is named by its file in the trace.
    Variable {
        module: String,
        name: String,
        address: u64,
        size: u64,
    },
    /// The process's ordinary memory, which kernels cannot reach.
    HostMemory {
        ranges: Vec<(u64, u64)>,
    },
    /// The process has ended, and the log has all of its calls.
    Exit {
        /// Whether its own accesses to pinned and managed memory were watched.
        watched: bool,
    },
}

impl Action {
    pub const UNSAVED_LAUNCH: Self = Self::Launch { number: None, programmatic: false, reach: None };

    /// For a launch that was saved.
    pub fn launch_number(&self) -> Option<usize> {
        if let Self::Launch { number, .. } = self { *number } else { None }
    }

    /// The recorder finds its name.
    pub fn allocate(address: u64, size: u64, memory: MemoryKind) -> Self {
        Self::Allocate { address, size, memory, name: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MemoryKind {
    Device,
    Managed,
    /// Allocated by CUDA on the host, or registered with it.
    Pinned,
    /// The host's ordinary memory.
    Pageable,
}

/// Rows of bytes, in up to three dimensions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Area {
    pub address: u64,
    /// Bytes in a row.
    pub size: u64,
    /// For each further dimension, innermost first: its extent, and its stride in bytes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeats: Vec<(u64, u64)>,
}

impl Area {
    /// [`Self::rows`] gives no more than this many.
    pub const MOST_ROWS: u64 = 1 << 22;

    pub fn bytes(address: u64, size: u64) -> Self {
        Self { address, size, repeats: Vec::new() }
    }

    /// `count` of these, `stride` bytes apart.
    pub fn repeated(mut self, count: u64, stride: u64) -> Self {
        match count {
            1 => {}
            _ if self.repeats.is_empty() && stride == self.size => self.size = self.size.saturating_mul(count),
            _ => self.repeats.push((count, stride)),
        }
        self
    }

    /// From its first byte to its last, unless it has none.
    pub fn hull(&self) -> Option<Range<u64>> {
        let mut last_row = self.address;
        for &(extent, stride) in &self.repeats {
            last_row = last_row.saturating_add(extent.checked_sub(1)?.saturating_mul(stride));
        }
        (self.size > 0).then_some(self.address..last_row.saturating_add(self.size))
    }

    pub fn row_count(&self) -> u64 {
        self.repeats.iter().fold(1u64, |all, &(extent, _)| all.saturating_mul(extent))
    }

    /// Whether [`Self::rows`] leaves some out.
    pub fn has_too_many_rows(&self) -> bool {
        self.row_count() > Self::MOST_ROWS
    }

    pub fn rows(&self) -> impl Iterator<Item = Range<u64>> {
        (0..self.row_count().min(Self::MOST_ROWS)).map(|mut index| {
            let mut start = self.address;
            for &(extent, stride) in &self.repeats {
                start = start.saturating_add((index % extent).saturating_mul(stride));
                index /= extent;
            }
            start..start.saturating_add(self.size)
        })
    }
}

impl std::fmt::Display for Stream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.kind {
            StreamKind::Legacy => f.write_str("the default stream"),
            StreamKind::PerThread => write!(f, "per-thread default stream {}", self.id),
            StreamKind::Blocking => write!(f, "stream {}", self.id),
            StreamKind::NonBlocking => write!(f, "non-blocking stream {}", self.id),
        }
    }
}
