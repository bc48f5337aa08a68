//! The logs that one question has needed, and the way from a read in one to the write in another.

use std::rc::Rc;

use super::elements::Regions;
use super::flow::{Datum, Definition, Flow, Reader};
use super::lines::Lines;
use super::log::Log;
use super::statement::Slicer;
use crate::debugger::error::Error;
use crate::debugger::reply::OutsideWriter;
use crate::debugger::symbols::{Sources, Symbols};
use crate::debugger::timeline::{Timeline, WrittenRegions};
use crate::machine::WarpId;
use crate::replay::last_writer::Cell;

/// A log keeps this many bytes of its first steps, and about as many of its last.
const HEAD_BYTES: usize = 64 << 20;
/// No more logs are made once they take this many bytes.
const MAX_BYTES: usize = 512 << 20;

/// One cluster's part of a launch, up to some clock.
pub struct Run {
    pub flow: Flow,
    pub regions: Regions,
    symbols: Symbols,
    lines: Lines,
}

impl Run {
    pub fn slicer(&self) -> Slicer<'_> {
        Slicer { flow: &self.flow, symbols: &self.symbols, lines: &self.lines }
    }

    pub fn launch(&self) -> usize {
        self.flow.log.launch.number
    }
}

/// Some bytes of global memory, at a clock of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GlobalRead {
    pub launch: usize,
    pub clock: u64,
    pub address: u64,
    pub size: u64,
}

pub enum Writer {
    Instruction(Rc<Run>, Definition),
    User,
    Outside(OutsideWriter),
}

pub struct Runs<'a> {
    pub timeline: &'a mut Timeline,
    pub sources: &'a Sources,
    runs: Vec<Rc<Run>>,
    written: WrittenRegions,
}

impl<'a> Runs<'a> {
    pub fn new(timeline: &'a mut Timeline, sources: &'a Sources) -> Self {
        Self { timeline, sources, runs: Vec::new(), written: WrittenRegions::default() }
    }

    pub fn has_room(&self) -> bool {
        self.runs.iter().map(|run| run.flow.log.heap_size()).sum::<usize>() < MAX_BYTES
    }

    /// A log of a block's cluster that has the steps just before a clock.
    pub fn of_block(&mut self, launch: usize, block: u64, clock: u64) -> Result<Rc<Run>, Error> {
        let serves = |run: &&Rc<Run>| {
            let log = &run.flow.log;
            let is_in_time = if log.has_gap() { log.until == clock } else { log.until >= clock };
            run.launch() == launch && log.launch.cluster_of(block).0 == log.cluster && is_in_time
        };
        if let Some(run) = self.runs.iter().find(serves) {
            return Ok(run.clone());
        }
        let replayed = self
            .timeline
            .replay(launch, clock, |launch| Log::new(launch, launch.cluster_of(block).0, clock, HEAD_BYTES))?;
        let run = Rc::new(Run {
            flow: Flow::new(replayed.probe, self.timeline.history.plans.edits(launch)),
            regions: Regions::of(&replayed.memory),
            symbols: Symbols::new(&replayed.launch),
            lines: Lines::new(&replayed.launch.program, self.sources),
        });
        self.runs.push(run.clone());
        Ok(run)
    }

    /// What last wrote the bytes. `reader` is the run that read them, if one did.
    pub fn writer(&mut self, read: GlobalRead, reader: Option<&Run>) -> Result<Writer, Error> {
        let GlobalRead { launch, clock, address, size } = read;
        // Most inputs are in buffers that their launch does not write, which saves a replay.
        let untouched = reader.and_then(|run| run.regions.at(address)).filter(|region| !region.was_written);
        let (hit, location) = match untouched {
            Some(region) => (None, region.location(address, size)),
            None => {
                let replayed = self.timeline.replay_writes(launch, clock, address, size)?;
                let location = Regions::of(&replayed.memory).at(address).map(|region| region.location(address, size));
                (replayed.last_hit, location.ok_or_else(|| Error::NoMemoryAt(format!("{address:#x}")))?)
            }
        };
        let found = match hit {
            Some(hit) => Ok((launch, hit)),
            None => self.timeline.writer_before(launch, location, address, &mut self.written)?,
        };
        if self.timeline.is_edited_since(&found, Cell::Global { address, size }, launch, clock) {
            return Ok(Writer::User);
        }
        match found {
            Ok((launch, hit)) => self.write_at(launch, hit.thread.warp, hit.clock, address, size),
            Err(outside) => Ok(Writer::Outside(outside)),
        }
    }

    fn write_at(&mut self, launch: usize, warp: WarpId, clock: u64, address: u64, size: u64) -> Result<Writer, Error> {
        let run = self.of_block(launch, warp.block, clock + 1)?;
        let (step, access) = run.flow.log.first_at(clock + 1);
        let parts = run.flow.written_before(Reader { warp, lane: 0, depth: 0, step }, access, address, size);
        // The last write comes first. A replay is the same each time, so the log has the one that the search found.
        Ok(match parts[0] {
            Datum::Defined(definition) => Writer::Instruction(run, definition),
            _ => Writer::User,
        })
    }
}
