//! The host log: the program's calls in their order, with its call stacks and its output.
//!
//! It is a file of its own, with one JSON value on each line, which a recorder only appends to. Running a launch needs
//! none of it, so it is read when it is first asked for.

mod declarations;
mod event;
mod frame;
mod timeline;

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

pub use self::declarations::{Receiver, param_names, receiver};
pub use self::event::{Action, Area, Entry, Event, MemoryKind, Stream, StreamKind};
pub use self::frame::Frame;
pub use self::timeline::{Clock, Epoch, Placement, Timeline};
use super::limits::MAX_HOST_LOG;
use super::{BufferId, DataFile, Trace, TraceError};

#[derive(Debug, Default)]
pub struct HostLog {
    pub events: Vec<Event>,
    stacks: Vec<Vec<Frame>>,
    /// The index of each saved launch's event.
    launches: FxHashMap<usize, usize>,
    /// By the number of the launch that it came before.
    output: FxHashMap<usize, String>,
}

/// A trace's log, shared by its clones.
#[derive(Clone, Debug, Default)]
pub(super) struct LazyHostLog {
    file: Option<DataFile>,
    parsed: Arc<OnceLock<Result<HostLog, TraceError>>>,
}

impl LazyHostLog {
    pub fn new(file: Option<DataFile>) -> Self {
        Self { file, parsed: Arc::default() }
    }
}

impl HostLog {
    fn parse(file: &DataFile) -> Result<Self, TraceError> {
        let mut log = Self::default();
        let mut next_launch = 0;
        let text = file.text_up_to(MAX_HOST_LOG).map_err(|error| TraceError::file(file.name(), error))?;
        for (index, line) in text.split_inclusive('\n').enumerate().filter(|(_, line)| !line.trim().is_empty()) {
            let error = |cause: String| TraceError::file(format!("{}:{}", file.name(), index + 1), cause);
            match serde_json::from_str(line) {
                Ok(Entry::Stack(frames)) => log.stacks.push(frames),
                Ok(Entry::Output(text)) => *log.output.entry(next_launch).or_default() += &text,
                Ok(Entry::Event(Event { stack: Some(stack), .. })) if stack >= log.stacks.len() => {
                    return Err(error(format!("there is no stack {stack} before this line")));
                }
                Ok(Entry::Event(event)) => {
                    if let Action::Launch { number: Some(number), .. } = event.action {
                        if number < next_launch {
                            return Err(error(format!("launch {number} comes after launch {}", next_launch - 1)));
                        }
                        log.launches.insert(number, log.events.len());
                        next_launch = number.saturating_add(1);
                    }
                    log.events.push(event);
                }
                // The recorder was killed while it wrote this line.
                Err(cause) if cause.is_eof() && !line.ends_with('\n') => break,
                Err(cause) => return Err(error(cause.to_string())),
            }
        }
        Ok(log)
    }

    /// Innermost frame first; empty if it is not known.
    pub fn stack(&self, event: &Event) -> &[Frame] {
        event.stack.map_or(&[], |stack| &self.stacks[stack])
    }

    /// The index of a launch's event.
    pub fn launch(&self, number: usize) -> Option<usize> {
        self.launches.get(&number).copied()
    }

    /// The last event, up to the one at `index`, by which that one's process allocated `address`.
    pub fn allocation(&self, index: usize, address: u64) -> Option<&Event> {
        let process = self.events[index].process;
        self.events[..=index].iter().rfind(|event| match event.action {
            Action::Allocate { address: start, size, .. } => {
                event.process == process && address.checked_sub(start).is_some_and(|offset| offset < size)
            }
            _ => false,
        })
    }
}

/// A byte of an allocation that the program has freed.
pub struct FreedByte<'l> {
    /// What the source calls the allocation.
    pub name: Option<&'l str>,
    pub offset: u64,
}

impl Trace {
    /// The allocation that last held an address, if it was freed before a launch. It need never have been a buffer.
    pub fn freed_before(&self, launch: usize, address: u64) -> Option<FreedByte<'_>> {
        let log = self.host_log().ok()?;
        let index = log.launch(launch)?;
        let allocation = log.allocation(index, address)?;
        let Action::Allocate { address: start, name, .. } = &allocation.action else { return None };
        let mut since = log.events[..index].iter().rev().take_while(|&event| !std::ptr::eq(event, allocation));
        since
            .any(|event| event.process == allocation.process && event.action == Action::Free { address: *start })
            .then(|| FreedByte { name: name.as_deref(), offset: address - start })
    }

    /// Empty if the trace has none.
    pub fn host_log(&self) -> Result<&HostLog, TraceError> {
        let parse = || self.host.file.as_ref().map_or_else(|| Ok(HostLog::default()), HostLog::parse);
        self.host.parsed.get_or_init(parse).as_ref().map_err(TraceError::clone)
    }

    /// The call that made a launch, with its stream.
    pub fn launch_event(&self, number: usize) -> Option<&Event> {
        let log = self.host_log().ok()?;
        Some(&log.events[log.launch(number)?])
    }

    /// The host's calls that led to a launch, innermost first; none if they are not known.
    pub fn launch_stack(&self, number: usize) -> &[Frame] {
        self.stack_of(self.launch_event(number))
    }

    /// The same for the allocation that a buffer lies in.
    pub fn allocation_stack(&self, id: BufferId) -> &[Frame] {
        let buffer = self.buffer(id);
        let log = self.host_log().ok();
        self.stack_of(log.and_then(|log| log.allocation(log.launch(buffer.lifetime.start)?, buffer.address)))
    }

    /// Whether an address lay in the ordinary memory of the process that made a launch, at about that time.
    pub fn is_host_memory(&self, launch: usize, address: u64) -> bool {
        let found = self.host_log().ok().and_then(|log| {
            let index = log.launch(launch)?;
            log.events[..index].iter().rev().find_map(|event| match &event.action {
                Action::HostMemory { ranges } if event.process == log.events[index].process => Some(ranges),
                _ => None,
            })
        });
        found.is_some_and(|ranges| ranges.iter().any(|&(start, end)| (start..end).contains(&address)))
    }

    fn stack_of(&self, event: Option<&Event>) -> &[Frame] {
        self.host_log().ok().zip(event).map_or(&[], |(log, event)| log.stack(event))
    }

    /// What the program's host code wrote between launch `number` and the one before. One past the last launch, that
    /// is the rest of its output.
    pub fn output_before(&self, number: usize) -> &str {
        self.host_log().ok().and_then(|log| log.output.get(&number)).map_or("", String::as_str)
    }
}
