//! Following unset bytes through the copies and sets between launches.
//!
//! A trace's patches cover more than a copy has written: whatever lies between its rows, or near bytes that have changed.
//! The host log says just which bytes it wrote, and where they came from. So for an allocation that the log has seen
//! written, the log counts in place of the patches.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::calls::by_place;
use super::history::areas;
use super::messages::describe_byte;
use super::spans::Spans;
use super::{host_side, launch_near};
use crate::checks::checkers::DefinedMemory;
use crate::checks::report::{Finding, Findings, Kind};
use crate::machine::memory::{Region, RegionId};
use crate::replay::walk::Walker;
use crate::trace::host::{Action, Area, HostLog, MemoryKind};
use crate::trace::{BufferId, Trace, TraceError};

struct Allocation {
    end: u64,
    /// Once it is in the trace, [`DefinedMemory`] knows which of its bytes are set.
    buffer: Option<BufferId>,
    /// Whether the log has a write to it that no patch has brought into the trace yet.
    has_logged_write: bool,
}

#[derive(Default)]
pub struct UnsetCopies {
    next_event: usize,
    next_launch: usize,
    /// Set once memory may have been written unseen.
    has_given_up: bool,
    /// Those of device memory, by address.
    allocations: BTreeMap<u64, Allocation>,
    /// The unset bytes of allocations that are not in the trace yet.
    outside: Spans<()>,
    /// What libraries have written since the last launch.
    computed: Vec<Area>,
    /// For each copy to the host, or call of a library, that read unset bytes: the first of them, and their number.
    read_unset: FxHashMap<usize, (u64, u64)>,
}

impl UnsetCopies {
    /// Does what the host did before the walker's launch.
    pub fn start_launch(&mut self, walker: &mut Walker, defined: &mut DefinedMemory) -> Result<(), TraceError> {
        let (trace, number) = (walker.trace().clone(), walker.number());
        let log = trace.host_log()?;
        let own = log.launch(number);
        self.has_given_up |= number != self.next_launch || own.is_none();
        self.next_launch = number + 1;
        self.follow(&trace, log, own.unwrap_or(0), defined);
        defined.start_launch(walker);
        let launch = walker.launch();
        for &id in &launch.free {
            self.forget(trace.buffer(id).address, |allocation| allocation.buffer == Some(id));
        }
        launch.alloc.iter().for_each(|&id| self.enter(&trace, id, defined));
        for (id, ranges) in walker.host_writes()?.iter() {
            let allocation = self.allocations.get_mut(&walker.memory.region(id).address);
            let allocation = allocation.filter(|allocation| allocation.buffer.map(RegionId::Buffer) == Some(id));
            if !allocation.is_some_and(|allocation| std::mem::take(&mut allocation.has_logged_write)) {
                ranges.iter().for_each(|bytes| defined.define(id, bytes.clone()));
            }
        }
        for row in std::mem::take(&mut self.computed).iter().flat_map(Area::rows) {
            if let Some(&Region { id, address, .. }) = walker.memory.region_at(row.start) {
                defined.define(id, row.start - address..row.end - address);
            }
        }
        Ok(())
    }

    /// After the last launch that is checked.
    pub fn finish(
        mut self,
        trace: &Trace,
        defined: &mut DefinedMemory,
        findings: &mut Findings,
    ) -> Result<(), TraceError> {
        let log = trace.host_log()?;
        self.follow(trace, log, log.launch(self.next_launch).unwrap_or(log.events.len()), defined);
        for group in by_place(log, self.read_unset.keys().copied()) {
            let (index, event) = (group[0], &log.events[group[0]]);
            let (first, count) = self.read_unset[&index];
            let launch = launch_near(log, index);
            let first = describe_byte(trace, log, index, Some(launch), first);
            let summary = match event.action {
                Action::Copy { .. } => {
                    format!("{} copies {count} unset bytes to the host; the first is {first}", event.call)
                }
                _ => format!(
                    "{} is given {count} unset bytes, and wys cannot follow them; the first is {first}",
                    event.call
                ),
            };
            let call = host_side(log, index, format!("{} reads them", event.call));
            let note = Finding::new(Kind::Uninitialised, summary, launch, Vec::new(), vec![call]);
            findings.add_whole(Finding { count: group.len() as u64, ..note }, true);
        }
        Ok(())
    }

    /// Takes in the events up to the one at `end`.
    fn follow(&mut self, trace: &Trace, log: &HostLog, end: usize, defined: &mut DefinedMemory) {
        for index in std::mem::replace(&mut self.next_event, end)..end {
            let event = &log.events[index];
            let is_library_call =
                || matches!(log.events[..index].last(), Some(last) if matches!(last.action, Action::Compute { .. }));
            let has_ptx = |number: usize| trace.launches.get(number).is_some_and(|launch| launch.no_ptx.is_none());
            match &event.action {
                // Processes may share the trace's addresses.
                _ if event.process != 0 => self.has_given_up = true,
                action if areas(action).iter().any(|(_, area)| area.has_too_many_rows()) => {
                    self.has_given_up = true;
                    if let Action::Compute { writes, .. } = action {
                        let hulls = writes.iter().filter_map(Area::hull);
                        self.computed.extend(hulls.map(|hull| Area::bytes(hull.start, hull.end - hull.start)));
                    }
                }
                Action::Launch { number, .. } => {
                    self.has_given_up |= !number.is_some_and(has_ptx) && !is_library_call()
                }
                Action::Compute { reads, writes } => {
                    // PyTorch's operators list what they overwrite among their reads.
                    let rows = reads.iter().filter(|_| event.call.starts_with("cublas")).flat_map(Area::rows);
                    let unset: Vec<_> = rows.flat_map(|row| self.unset(row, defined)).collect();
                    self.note_read(index, unset.iter());
                    writes.iter().flat_map(Area::rows).for_each(|row| self.write(row, defined));
                    self.computed.extend(writes.iter().cloned());
                }
                &Action::Allocate { address, size, memory: MemoryKind::Device, .. } => {
                    let end = address.saturating_add(size);
                    self.allocations.insert(address, Allocation { end, buffer: None, has_logged_write: false });
                    self.outside.set(address..end, ());
                }
                &Action::Free { address } => self.forget(address, |_| true),
                Action::Set { to, .. } => to.rows().for_each(|row| self.write(row, defined)),
                Action::Copy { to, to_memory, from, .. } => self.copy(index, to, *to_memory, from, defined),
                _ => {}
            }
            if self.has_given_up {
                self.allocations.clear();
            }
        }
    }

    fn copy(&mut self, index: usize, to: &Area, to_memory: MemoryKind, from: &Area, defined: &mut DefinedMemory) {
        // Each unset run, with its distance from the start of the copy if all rows were laid end to end.
        let mut runs = Vec::new();
        for (before, row) in (0..).map(|rows| from.size.saturating_mul(rows)).zip(from.rows()) {
            runs.extend(
                self.unset(row.clone(), defined)
                    .into_iter()
                    .map(|run| (before.saturating_add(run.start - row.start), run)),
            );
        }
        let rows = Vec::from_iter(to.rows());
        rows.iter().for_each(|row| self.write(row.clone(), defined));
        if matches!(to_memory, MemoryKind::Pinned | MemoryKind::Pageable) {
            return self.note_read(index, runs.iter().map(|(_, run)| run));
        }
        for (mut distance, run) in runs.into_iter().filter(|_| to.size > 0) {
            let end = distance.saturating_add(run.end - run.start);
            while let Some(row) = rows.get((distance / to.size) as usize).filter(|_| distance < end) {
                let length = (end - distance).min(to.size - distance % to.size);
                let start = row.start.saturating_add(distance % to.size);
                self.carry(start..start.saturating_add(length), defined);
                distance += length;
            }
        }
    }

    fn note_read<'r>(&mut self, index: usize, unset: impl Iterator<Item = &'r Range<u64>>) {
        for run in unset {
            let (_, count) = self.read_unset.entry(index).or_insert((run.start, 0));
            *count = count.saturating_add(run.end - run.start);
        }
    }

    /// The start of the allocation that holds all of these bytes, and that allocation.
    fn holder(&self, bytes: &Range<u64>) -> Option<(u64, &Allocation)> {
        let (&start, allocation) = self.allocations.range(..=bytes.start).next_back()?;
        (bytes.end <= allocation.end && !bytes.is_empty()).then_some((start, allocation))
    }

    fn unset(&self, bytes: Range<u64>, defined: &DefinedMemory) -> Vec<Range<u64>> {
        match self.holder(&bytes) {
            Some((start, Allocation { buffer: Some(id), .. })) => {
                let runs = defined.undefined_runs(*id, bytes.start - start..bytes.end - start);
                runs.into_iter().map(|run| start + run.start..start + run.end).collect()
            }
            Some(_) => self.outside.within(bytes).map(|(run, ())| run).collect(),
            None => Vec::new(),
        }
    }

    fn write(&mut self, bytes: Range<u64>, defined: &mut DefinedMemory) {
        let Some((start, &Allocation { buffer, .. })) = self.holder(&bytes) else { return self.outside.clear(bytes) };
        self.allocations.entry(start).and_modify(|allocation| allocation.has_logged_write = true);
        match buffer {
            Some(id) => defined.define(RegionId::Buffer(id), bytes.start - start..bytes.end - start),
            None => self.outside.clear(bytes),
        }
    }

    /// A copy has brought unset bytes here.
    fn carry(&mut self, bytes: Range<u64>, defined: &mut DefinedMemory) {
        match self.holder(&bytes) {
            Some((start, &Allocation { buffer: Some(id), end, .. })) => {
                defined.undefine(id, bytes.start - start..bytes.end - start, end - start);
            }
            Some(_) => self.outside.set(bytes, ()),
            None => {}
        }
    }

    /// A buffer has entered the trace. One that is only a part of its allocation is not followed.
    fn enter(&mut self, trace: &Trace, id: BufferId, defined: &mut DefinedMemory) {
        let buffer = trace.buffer(id);
        let bytes = buffer.address..buffer.address + buffer.size;
        let Some((start, &Allocation { end, buffer: known, has_logged_write })) = self.holder(&bytes) else { return };
        let unset = self.unset(bytes.clone(), defined);
        self.forget(start, |_| true);
        if (start..end) != bytes || known.is_some() {
            return;
        }
        self.allocations.insert(start, Allocation { end, buffer: Some(id), has_logged_write });
        if has_logged_write {
            defined.define(RegionId::Buffer(id), 0..buffer.size);
            unset.into_iter().for_each(|run| self.carry(run, defined));
        }
    }

    fn forget(&mut self, address: u64, is_meant: impl Fn(&Allocation) -> bool) {
        if let Some(end) = self.allocations.get(&address).filter(|found| is_meant(found)).map(|found| found.end) {
            self.allocations.remove(&address);
            self.outside.clear(address..end);
        }
    }
}
