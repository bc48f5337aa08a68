//! The recorder's part in the host log.

use std::io;

use super::{Recorder, Started, library};
use crate::gpu::fingerprint::merged;
use crate::record::Process;
use crate::record::ledger::Key;
use crate::record::wire::{self, Site};
use crate::trace::document::Patch;
use crate::trace::host::{Action, Stream};

impl Recorder {
    /// Adds one of a process's actions to the host log.
    pub fn log(&mut self, process: &mut Process, site: &Site, stream: Option<Stream>, action: Action) {
        self.summary.has_refusals |= matches!(action, Action::Refused { .. } | Action::Access { .. });
        let is_launch = matches!(action, Action::Launch { .. });
        self.journal.log(process, site, stream, action);
        if is_launch {
            process.is_launched_by_library = library::is_made_by_library(process, site);
        }
        let sources = self.journal.new_sources.drain(..);
        self.unsaved_sources.extend(sources.map(|path| (process.resolve_now(&path), path)));
    }

    /// Has the host log keep what a program writes. That goes on to `log`, or else to where wys's own output goes.
    #[cfg(target_os = "linux")]
    pub fn keep_output(&mut self, program: &mut std::process::Command, log: Option<&std::fs::File>) -> io::Result<()> {
        use crate::record::journal::{MAX_OUTPUT, Output};
        let tee = crate::record::output::Tee::start(program, log, MAX_OUTPUT)?;
        self.journal.output = Some(Output::new(Box::new(move || tee.take())));
        Ok(())
    }

    /// Writes out the host log, with the sources that its stacks name.
    pub(super) fn save_log(&mut self) -> io::Result<()> {
        self.journal.flush(&mut self.writer)?;
        std::mem::take(&mut self.unsaved_sources).iter().try_for_each(|(found, path)| self.save_source(found, path))
    }

    pub(super) fn log_launch(&mut self, process: &mut Process, event: &wire::LaunchEvent, started: &Started) {
        let buffers = started.watched.iter().filter(|key| matches!(key, Key::Buffer(_)));
        let buffers = buffers.map(|key| self.ledger.contents(key).range.clone());
        let reach = merged(buffers.chain(started.probed())).into_iter().map(|range| (range.start, range.end));
        let (number, programmatic) = (Some(self.summary.launches), event.geometry.programmatic);
        self.journal.launch(process, Action::Launch { number, programmatic, reach: Some(reach.collect()) });
    }

    /// Tells the process which buffers and variables a launch could reach, and which of them its `result` changes.
    pub(super) fn list_reached(&mut self, process: &mut Process, started: &Started, result: &[Patch]) {
        for key in started.watched.iter().filter(|_| process.lists_reached) {
            let contents = self.ledger.contents(key);
            let Patch { buffer, symbol, .. } = &contents.target;
            let is_changed = result.iter().any(|patch| (&patch.buffer, &patch.symbol) == (buffer, symbol));
            process.reached.push((contents.range.clone(), is_changed));
        }
    }
}
