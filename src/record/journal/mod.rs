//! Writing the host log: each call with its stack, and with small numbers in place of the program's handles.

mod binary;
mod output;
mod symbolise;

use std::fs::File;
use std::hash::Hash;
use std::io::{self, Write};

use rustc_hash::FxHashMap;

pub use self::output::{MAX_OUTPUT, Output};
pub use self::symbolise::MemoryMap;
use super::site::plain_name;
use super::wire::{self, Site};
use super::{Process, Writer};
use crate::trace::host::{Action, Entry, Event, Frame, Stream, StreamKind, receiver};
use crate::trace::limits::MAX_HOST_LOG;

/// Between launches, the log is written out whenever this much has gathered.
const BATCH: usize = 1 << 20;

#[derive(Default)]
pub struct Journal {
    /// `None` until the trace's directory has been made.
    file: Option<File>,
    unwritten: Vec<u8>,
    size: u64,
    /// Set once it has reached its limit.
    pub is_closed: bool,
    stacks: Vec<Vec<Frame>>,
    stack_numbers: FxHashMap<Vec<Frame>, usize>,
    /// What the source calls the memory that is allocated at each stack, by each function.
    names: FxHashMap<(usize, String), Option<String>>,
    /// By [`Process::serial`].
    processes: FxHashMap<u64, Logged>,
    /// The files that new stacks have named, for the recorder to save.
    pub new_sources: Vec<String>,
    pub output: Option<Output>,
}

/// What the log has of one process.
#[derive(Default)]
struct Logged {
    number: u32,
    stacks: FxHashMap<(Vec<u64>, Vec<wire::Frame>), usize>,
    streams: Numbering<(u64, u64)>,
    contexts: Numbering<u64>,
    events: Numbering<u64>,
    /// Its latest call. The launches that the recorder saves belong to that.
    last: Option<Event>,
    /// Whether that call is a launch which is not in the log yet, since it may still be saved.
    is_launch_pending: bool,
    /// The stream of the last event in the log, if that is a launch which was not saved.
    unsaved_in: Option<Option<Stream>>,
    host_memory: Vec<(u64, u64)>,
}

/// Numbers things from 0, in the order in which they first come.
struct Numbering<T>(FxHashMap<T, u64>);

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Hash + Eq> Numbering<T> {
    fn of(&mut self, thing: T) -> u64 {
        let next = self.0.len() as u64;
        *self.0.entry(thing).or_insert(next)
    }
}

impl Logged {
    fn renumber(&mut self, stream: &mut Option<Stream>, action: &mut Action) {
        if let Some(Stream { kind, id, context }) = stream {
            *id = if *kind == StreamKind::Legacy { 0 } else { self.streams.of((*id, *context)) + 1 };
            *context = self.contexts.of(*context);
        }
        match action {
            Action::Record { event } | Action::WaitForEvent { event } => *event = self.events.of(*event),
            Action::WaitForDevice { context: Some(context) } => *context = self.contexts.of(*context),
            _ => {}
        }
    }
}

impl Journal {
    fn logged(&mut self, process: &Process) -> &mut Logged {
        let number = self.processes.len() as u32;
        self.processes.entry(process.serial).or_insert_with(|| Logged { number, ..Logged::default() })
    }

    /// Adds one of a process's actions. A launch is taken for unsaved unless [`Self::launch`] comes next.
    pub fn log(&mut self, process: &mut Process, site: &Site, mut stream: Option<Stream>, mut action: Action) {
        self.settle_launch(process);
        let call = plain_name(&site.call).to_owned();
        let stack = self.stack(process, site);
        if let Action::Allocate { address, name, .. } = &mut action {
            *name = stack.and_then(|stack| self.allocation_name(process, stack, &call));
            process.name_allocation(*address, name.clone());
        }
        let logged = self.logged(process);
        logged.renumber(&mut stream, &mut action);
        logged.is_launch_pending = matches!(action, Action::Launch { .. });
        let event = Event { process: logged.number, call, stack, stream, action };
        logged.last = Some(event.clone());
        if !logged.is_launch_pending {
            logged.unsaved_in = None;
            self.append(&Entry::Event(event));
        }
    }

    /// Logs a launch that was not saved. Those that directly follow it in its stream add nothing to the order.
    fn settle_launch(&mut self, process: &Process) {
        let logged = self.logged(process);
        if std::mem::take(&mut logged.is_launch_pending)
            && let Some(event) = logged.last.take().filter(|event| Some(event.stream) != logged.unsaved_in)
        {
            logged.unsaved_in = Some(event.stream);
            self.append(&Entry::Event(event));
        }
    }

    /// Says that the process's latest call has made a launch of the trace.
    pub fn launch(&mut self, process: &mut Process, launch: Action) {
        self.take_output(false);
        let logged = self.logged(process);
        let Some(event) = logged.last.clone() else { return };
        logged.is_launch_pending = false;
        logged.unsaved_in = None;
        process.saved_launches += 1;
        if process.saved_launches.is_power_of_two() {
            process.read_memory_map();
        }
        self.note_host_memory(process);
        self.append(&Entry::Event(Event { action: launch, ..event }));
    }

    /// Adds something that is known of a process, and that is no call.
    pub fn state(&mut self, process: &Process, action: Action) {
        let process = self.logged(process).number;
        self.append(&Entry::Event(Event { process, call: String::new(), stack: None, stream: None, action }));
    }

    /// Logs where the process has its ordinary memory, if that has changed.
    pub fn note_host_memory(&mut self, process: &Process) {
        let (logged, ranges) = (self.logged(process), &process.memory_map.ordinary);
        if logged.host_memory != *ranges {
            logged.host_memory.clone_from(ranges);
            self.state(process, Action::HostMemory { ranges: ranges.clone() });
        }
    }

    /// Logs what the program has written by now.
    pub fn take_output(&mut self, is_at_end: bool) {
        if let Some(text) = self.output.as_mut().map(|output| output.take(is_at_end)).filter(|text| !text.is_empty()) {
            self.append(&Entry::Output(text));
        }
    }

    /// The number of a site's stack, which is logged when it is new.
    fn stack(&mut self, process: &mut Process, site: &Site) -> Option<usize> {
        if site.return_addresses.is_empty() && site.python.is_empty() {
            return None;
        }
        let key = (site.return_addresses.clone(), site.python.clone());
        if let Some(&known) = self.logged(process).stacks.get(&key) {
            return Some(known);
        }
        let logged = self.processes.get_mut(&process.serial)?;
        if !process.memory_map.has_code_at(&site.return_addresses) {
            process.read_memory_map();
        }
        let frames = symbolise::stack(site, &process.memory_map);
        let mut number = self.stacks.len();
        // Without lines, only their addresses tell two calls of one function apart.
        if Frame::users(&frames).is_some_and(|frame| frame.line.is_some()) {
            number = *self.stack_numbers.entry(frames.clone()).or_insert(number);
        }
        logged.stacks.insert(key, number);
        if number < self.stacks.len() {
            return Some(number);
        }
        let with_source = frames.iter().filter(|frame| frame.is_users() && frame.line.is_some());
        self.new_sources.extend(with_source.filter_map(|frame| frame.file.clone()));
        self.append(&Entry::Stack(frames.clone()));
        self.stacks.push(frames);
        Some(number)
    }

    /// The variable that the program keeps an allocation in. A helper's own name for it gives way to its caller's.
    fn allocation_name(&mut self, process: &Process, stack: usize, call: &str) -> Option<String> {
        let find = || {
            let mut name = None;
            let mut callee = call;
            for frame in &self.stacks[stack] {
                if frame.is_users() {
                    let source = frame.line.and(frame.file.as_ref()).and_then(|file| process.read_source(file));
                    let Some(found) = source.and_then(|source| receiver(&source, frame.line?, callee)) else { break };
                    name = Some(found.name);
                    if !found.is_handed_on {
                        break;
                    }
                }
                callee = &frame.function;
            }
            name
        };
        self.names.entry((stack, call.into())).or_insert_with(find).clone()
    }

    /// Goes on as if the log had only this many bytes left.
    #[cfg(test)]
    pub fn leave_room(&mut self, bytes: u64) {
        self.size = MAX_HOST_LOG - bytes;
    }

    fn append(&mut self, entry: &Entry) {
        if self.is_closed {
            return;
        }
        let start = self.unwritten.len();
        serde_json::to_writer(&mut self.unwritten, entry).expect("an entry has only plain values");
        self.unwritten.push(b'\n');
        self.size += (self.unwritten.len() - start) as u64;
        if self.size >= MAX_HOST_LOG {
            self.unwritten.truncate(start);
            self.is_closed = true;
        }
        // After an error the rest is kept, and the next launch reports it.
        if self.unwritten.len() >= BATCH && self.file.is_some() {
            let _ = self.write_out();
        }
    }

    /// Writes out all that has been logged, and makes the trace's directory if that is not there yet.
    pub fn flush(&mut self, writer: &mut Writer) -> io::Result<()> {
        if self.file.is_none() && self.size > 0 {
            self.file = Some(writer.create_host_log()?);
        }
        self.write_out()
    }

    fn write_out(&mut self) -> io::Result<()> {
        while let Some(file) = self.file.as_mut().filter(|_| !self.unwritten.is_empty()) {
            match file.write(&self.unwritten)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => drop(self.unwritten.drain(..written)),
            }
        }
        Ok(())
    }
}
