//! Finding the instruction that last wrote a register or some memory, in this launch or an earlier one.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Timeline;
use super::aside::Replayed;
use super::plans::{Change, Edit, Start};
use super::search::{Found, Hit, Match, Probe, Tripwire};
use crate::debugger::error::Error;
use crate::debugger::reply::OutsideWriter;
use crate::debugger::thread::Thread;
use crate::machine::memory::{Access, RegionId};
use crate::machine::{Launch, Pc, Step, WarpId};
use crate::replay::last_writer::{Cell, WriteFilter};
use crate::replay::walk::{self, RegionBytes, Writer};
use crate::replay::{Backend, all_cores};

/// The writes to one cell.
pub struct WriteProbe {
    filter: WriteFilter,
    /// For a register: the depth of the call whose writes count. A recursive call has the same registers.
    depth: Option<u32>,
}

impl WriteProbe {
    pub fn new(cell: Cell, launch: &Launch, depth: Option<u32>) -> Self {
        Self { filter: WriteFilter::new(cell, launch), depth }
    }
}

impl Probe for WriteProbe {
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc {
        self.filter.next_candidate(warp, pc)
    }

    fn after(&mut self, step: &Step, accesses: &[Access]) -> Option<Match> {
        let lane = self.filter.writer(step, accesses).filter(|_| self.depth.is_none_or(|depth| step.depth == depth))?;
        Match::of(1 << lane, Found::Goal)
    }

    fn only_warp(&self) -> Option<WarpId> {
        self.filter.cell().owner()
    }

    fn tripwire(&self) -> Option<&dyn Tripwire> {
        Some(self)
    }
}

impl Tripwire for WriteProbe {
    fn next_candidate(&self, warp: WarpId, pc: Pc) -> Pc {
        self.filter.next_candidate(warp, pc)
    }

    fn watches_writes(&self) -> bool {
        true
    }

    fn is_tripped_after(&self, step: &Step, accesses: &[Access]) -> bool {
        self.filter.writer(step, accesses).is_some()
    }
}

impl Edit {
    /// Whether it changes any part of a cell of this launch.
    pub fn changes(&self, cell: Cell, launch: &Launch) -> bool {
        match cell {
            Cell::Register { id, warp, lane } => {
                self.thread == Thread { warp, lane }
                    && matches!(self.change, Change::Register(slot, _) if slot == launch.program.slot(id))
            }
            Cell::Global { address, size } => self.overlaps(address, size),
            Cell::Shared { address, size, cluster } => {
                self.thread.cluster(launch) == cluster && self.overlaps(address, size)
            }
            Cell::Local { address, size, warp, lane } => {
                self.thread == Thread { warp, lane } && self.overlaps(address, size)
            }
        }
    }

    fn overlaps(&self, start: u64, size: u64) -> bool {
        let Change::Memory { address, bytes } = &self.change else { return false };
        *address < start + size && start < address + bytes.len() as u64
    }
}

/// The launch and the instruction that last wrote a cell, or else what did.
pub type LastWrite = Result<(usize, Hit), OutsideWriter>;

/// For each launch that a search has come to, the regions that it may write. Several searches can share one.
#[derive(Default)]
pub struct WrittenRegions(FxHashMap<usize, FxHashSet<RegionId>>);

impl Timeline {
    /// Finds the last write to a cell in this launch before the present. It leaves the timeline at some earlier clock.
    pub fn find_last_write(&mut self, cell: Cell, depth: Option<u32>) -> Result<Option<Hit>, Error> {
        self.fill_in()?;
        let mut earliest = 0;
        if let Cell::Global { address, size } = cell {
            let Some(clocks) = self.clocks_of_writes(address, size) else { return Ok(None) };
            self.seek(clocks.end)?;
            earliest = clocks.start;
        }
        self.find_previous_since(earliest, &mut WriteProbe::new(cell, self.launch(), depth))
    }

    /// Clocks before the present that hold all of this launch's writes to some global memory, if there may be any.
    fn clocks_of_writes(&mut self, address: u64, size: u64) -> Option<Range<u64>> {
        self.checkpoint();
        let clocks = self.checkpoints.writes.clocks(&self.memory, address, size)?;
        Some(clocks.start..clocks.end.min(self.clock())).filter(|clocks| !clocks.is_empty())
    }

    /// Runs a launch up to a clock, looking for the writes to some global memory.
    pub fn replay_writes(
        &mut self,
        launch: usize,
        until: u64,
        address: u64,
        size: u64,
    ) -> Result<Replayed<WriteProbe>, Error> {
        let is_indexed = launch == self.number() && until <= self.clock() && !self.was_run_whole;
        let last = if is_indexed { self.clocks_of_writes(address, size).map_or(0, |clocks| clocks.end) } else { until };
        self.replay(launch, until.min(last), |launch| WriteProbe::new(Cell::Global { address, size }, launch, None))
    }

    /// Whether the user has set a cell after a write to it, and by a clock of a launch. Unless the cell is in global
    /// memory, that launch must be the present one.
    pub fn is_edited_since(&self, write: &LastWrite, cell: Cell, launch: usize, until: u64) -> bool {
        let just_after_write = match write {
            Ok((launch, hit)) => (*launch, hit.clock + 1),
            Err(OutsideWriter::Host { before_launch } | OutsideWriter::Allocation { before_launch }) => {
                (*before_launch, 0)
            }
            Err(OutsideWriter::LaunchWithoutPtx { launch, .. }) => (*launch, 0),
            Err(OutsideWriter::Nothing | OutsideWriter::Initialiser | OutsideWriter::User) => (0, 0),
        };
        self.last_edit(cell, launch, until) >= Some(just_after_write)
    }

    /// The launch and the clock of the user's last change to a cell that shows at a clock of a launch.
    fn last_edit(&self, cell: Cell, mut launch: usize, mut until: u64) -> Option<(usize, u64)> {
        let plans = &self.history.plans;
        loop {
            let mut edits = plans.edits(launch).iter();
            if let Some(edit) = edits.rfind(|edit| edit.clock <= until && edit.changes(cell, self.launch())) {
                return Some((launch, edit.clock));
            }
            let is_carried = matches!(cell, Cell::Global { .. }) && plans.start_of(launch) == Start::Carried;
            launch = self.history.previous_runnable(launch).filter(|_| is_carried)?;
            until = u64::MAX;
        }
    }

    /// The launch and the instruction that last wrote a location before a launch started, or else what did.
    pub fn writer_before(
        &mut self,
        launch: usize,
        location: RegionBytes,
        address: u64,
        written: &mut WrittenRegions,
    ) -> Result<LastWrite, Error> {
        let trace = self.trace().clone();
        let interrupt = self.progress.interrupt.clone();
        let mut backend = Backend::interpreter(self.history.fuses(), all_cores());
        let region = location.region;
        let size = location.bytes.end - location.bytes.start;
        // The same addresses of a pool can belong to another buffer in an earlier launch.
        let holds_address = |id: &RegionId| match *id {
            RegionId::Buffer(id) => address.wrapping_sub(trace.buffer(id).address) < trace.buffer(id).size,
            other => other == region,
        };
        let search_kernel = |number| {
            let regions = match written.0.entry(number) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.regions_written_by(number)?),
            };
            if !regions.iter().any(holds_address) {
                return Ok::<_, Error>(None);
            }
            Ok(self.replay_writes(number, u64::MAX, address, size)?.last_hit)
        };
        Ok(Err(match walk::writer_before(&trace, launch, location, &mut backend, &interrupt, search_kernel)? {
            Writer::Kernel { launch, found } => return Ok(Ok((launch, found))),
            Writer::WithoutPtx { launch, or_host } => OutsideWriter::without_ptx(&trace, launch, or_host),
            Writer::Host { before } => OutsideWriter::Host { before_launch: before },
            Writer::Unwritten { allocated_before } => OutsideWriter::Allocation { before_launch: allocated_before },
            Writer::Initial if matches!(region, RegionId::Variable(..)) => OutsideWriter::Initialiser,
            Writer::Initial => OutsideWriter::Nothing,
        }))
    }
}
