//! A trace that a process asks for while it runs, as `pytest --wys` does for each test.
//!
//! It has a recorder of its own, so processes that write side traces do not wait for each other.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::Gpu;
use crate::emulator::failure::Status;
use crate::record::remote::Server;
use crate::record::wire::MemoryEvent;
use crate::record::{Destination, Recorder, Summary, Writer};

pub struct SideTrace {
    pub server: Server,
    outer: Progress,
    _keeps_directory: Destination,
}

/// How far the process had got with the program's own trace.
struct Progress {
    launches: u64,
    has_stopped_saving: bool,
    fault: Option<Status>,
}

impl Gpu {
    pub fn begin_side_trace(&mut self, directory: &Path) -> io::Result<()> {
        if self.side_trace.is_some() {
            return Err(io::Error::other("this process is already recording into a directory of its own"));
        }
        let destination = Destination::claim(directory, false)?;
        let mut writer = Writer::new(&destination);
        writer.header.interpreted = true;
        let server = Server {
            recorder: Recorder::new(writer, None, true).into(),
            kernels: None,
            launches: 0..u64::MAX,
            launch_wait: Duration::ZERO,
            progress: Box::new(|_| {}),
        };
        let outer = Progress {
            launches: self.launches,
            has_stopped_saving: std::mem::take(&mut self.has_stopped_saving),
            fault: self.fault,
        };
        self.memory.process.forget_saved_modules();
        self.side_trace = Some(SideTrace { server, outer, _keeps_directory: destination }.into());
        Ok(())
    }

    /// A kernel's fault ends with the side trace that holds it, so that one test does not fail the next.
    pub fn end_side_trace(&mut self) -> Option<Summary> {
        let SideTrace { server, outer, _keeps_directory } = Arc::into_inner(self.side_trace.take()?)?;
        if self.launches != outer.launches {
            // The next trace knows nothing of what these launches wrote.
            self.memory.process.apply(MemoryEvent::WrittenSomewhere);
        }
        self.memory.process.forget_saved_modules();
        self.launches = outer.launches;
        self.has_stopped_saving = outer.has_stopped_saving;
        self.fault = outer.fault;
        self.has_shown_fault &= outer.fault.is_some();
        Some(server.into_recorder().close())
    }
}
