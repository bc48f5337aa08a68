//! The exact bytes of global memory that a launch uses, found by running it.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::byte_set::ByteSet;
use super::classifier::{Class, Classifier};
use super::history::{Strength, Use};
use crate::checks::code::Code;
use crate::checks::report::FindingSide;
use crate::ir::{AddressSpace, Pc};
use crate::machine::memory::{Access, RegionId};
use crate::machine::{
    INTERRUPT_INTERVAL, Launch, Loader, Machine, Memory, Observer, Options, Position, Status, Step, WarpStatus,
    lanes_of,
};
use crate::replay::walk::Walker;
use crate::replay::{Backend, Error, UnlistedChildren};
use crate::trace::Trace;

/// Addresses are those of the recorded process.
#[derive(Default)]
pub struct Footprint {
    /// Each list is sorted.
    pub bytes: Vec<(Class, Vec<Range<u64>>)>,
    /// Whether it has waited for the launch before it by the time that the next may start.
    pub waits_first: bool,
    /// Whether the launch stopped early, as at a bad access, so that it may use more.
    pub is_cut_short: bool,
}

/// Where the recorded process had each variable, by its module's file and its name.
pub type Variables = FxHashMap<(String, String), u64>;

/// An access whose instruction and thread are wanted.
pub struct Wanted {
    pub class: Class,
    pub address: u64,
    pub side: Option<FindingSide>,
}

/// Runs chosen launches of a trace, in rising order.
pub struct Runner<'r> {
    trace: &'r Arc<Trace>,
    interrupt: &'r AtomicBool,
    loader: Loader,
    /// At the end of the launch that was run last.
    walker: Option<Walker>,
}

/// The buffer or variable at an address of `memory`: its addresses there, and its start in the recorded process.
fn recorded_place(trace: &Trace, memory: &Memory, variables: &Variables, address: u64) -> Option<(Range<u64>, u64)> {
    let region = memory.region_at(address)?;
    let recorded = match region.id {
        RegionId::Buffer(_) => region.address,
        RegionId::Variable(module, _) => *variables.get(&(trace.module_name(module).into(), region.name.clone()))?,
        _ => return None,
    };
    Some((region.address..region.address + region.size, recorded))
}

/// Ranges of `memory` as the recorded process had them, without the heap and whatever else it does not share.
fn as_recorded(trace: &Trace, memory: &Memory, variables: &Variables, ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    let mut recorded = Vec::new();
    for Range { mut start, end } in ranges {
        while let Some((region, base)) = recorded_place(trace, memory, variables, start).filter(|_| start < end) {
            let part_end = end.min(region.end);
            recorded.push(base.saturating_add(start - region.start)..base.saturating_add(part_end - region.start));
            start = part_end;
        }
    }
    recorded.sort_unstable_by_key(|range| range.start);
    recorded
}

impl<'r> Runner<'r> {
    pub fn new(trace: &'r Arc<Trace>, interrupt: &'r AtomicBool) -> Self {
        Self {
            trace,
            interrupt,
            loader: Loader::new(Options { keep_registers: false, ..Options::default() }),
            walker: None,
        }
    }

    /// Takes the walker to the start of a launch. It is put back with [`Self::leave`].
    fn arrive(&mut self, number: usize) -> Result<Walker, Error> {
        let mut walker = match self.walker.take() {
            Some(mut walker) if walker.number() < number => walker.advance().map(|()| walker)?,
            _ => Walker::new(self.trace)?,
        };
        walker.go_to(number, &mut Backend::interpreter(self.loader.options.fuse, 1), self.interrupt)?;
        Ok(walker)
    }

    fn leave(&mut self, mut walker: Walker, has_finished: bool) -> Result<(), Error> {
        self.walker = walker.settle(has_finished)?.then_some(walker);
        Ok(())
    }

    /// Runs a launch to its end, unless it faults or `go_on` says no. That is asked whenever the machine stops.
    fn run(
        &self,
        launch: &Arc<Launch>,
        memory: &mut Memory,
        observer: &mut impl Observer,
        mut go_on: impl FnMut(&Machine) -> bool,
    ) -> bool {
        let mut machine = Machine::new(launch.clone());
        loop {
            match machine.run(memory, observer, machine.clock() + INTERRUPT_INTERVAL) {
                Status::Stopped if go_on(&machine) && !self.interrupt.load(Relaxed) => {}
                status => return matches!(status, Status::Finished),
            }
        }
    }

    /// Runs one grid, and adds the bytes that it uses to `sets`. Returns whether it finished, and
    /// [`Footprint::waits_first`].
    fn collect(
        &self,
        grid: &Arc<Launch>,
        is_programmatic: bool,
        memory: &mut Memory,
        sets: &mut Vec<(Class, ByteSet)>,
    ) -> (bool, bool) {
        let code = Code::new(&grid.program);
        let add = |_: &Step, access: &Access, class| {
            let index = sets.iter().position(|(known, _)| *known == class).unwrap_or_else(|| {
                sets.push((class, ByteSet::default()));
                sets.len() - 1
            });
            insert_lanes(grid, access, &mut sets[index].1);
            ControlFlow::Continue(())
        };
        let mut classifier = Classifier::new(grid, &code, is_programmatic, add);
        let has_finished = self.run(grid, memory, &mut classifier, |_| true);
        (has_finished, classifier.waits_first())
    }

    /// Of a launch without PTX, only what it changed is known.
    pub fn footprint(
        &mut self,
        number: usize,
        is_programmatic: bool,
        variables: &Variables,
    ) -> Result<Footprint, Error> {
        let mut walker = self.arrive(number)?;
        let mut sets = Vec::new();
        let mut footprint = Footprint { bytes: Vec::new(), waits_first: true, is_cut_short: false };
        let mut has_finished = false;
        if walker.launch().no_ptx.is_some() {
            let mut changed = Vec::new();
            for (id, ranges) in walker.recorded_changes()?.iter() {
                let start = walker.memory.region(id).address;
                changed.extend(ranges.iter().map(|range| start + range.start..start + range.end));
            }
            let changed = as_recorded(self.trace, &walker.memory, variables, changed);
            // It may have done so with atomics.
            footprint.bytes.push((Class::Any(Use::write(Strength::Device)), changed));
        } else {
            let launch = walker.load(&mut self.loader)?;
            walker.keep_start();
            (has_finished, footprint.waits_first) =
                self.collect(&launch, is_programmatic, &mut walker.memory, &mut sets);
            let mut children = UnlistedChildren::of(walker.launch());
            while has_finished && let Some(child) = children.next(&launch, &mut walker.memory, &mut self.loader)? {
                (has_finished, _) = self.collect(&child, false, &mut walker.memory, &mut sets);
            }
            footprint.is_cut_short = !has_finished;
        }
        for (class, set) in sets {
            footprint.bytes.push((class, as_recorded(self.trace, &walker.memory, variables, set.ranges())));
        }
        self.leave(walker, has_finished)?;
        Ok(footprint)
    }

    /// Finds the first instruction and thread that make each of these accesses.
    pub fn find(
        &mut self,
        number: usize,
        is_programmatic: bool,
        variables: &Variables,
        wanted: &mut [&mut Wanted],
    ) -> Result<(), Error> {
        if self.trace.launches[number].no_ptx.is_some() {
            return Ok(());
        }
        let mut walker = self.arrive(number)?;
        let launch = walker.load(&mut self.loader)?;
        walker.keep_start();
        let in_replay = |address: u64| {
            let mut places = walker
                .memory
                .regions()
                .filter_map(|region| recorded_place(self.trace, &walker.memory, variables, region.address));
            places.find_map(|(region, base)| {
                Some(region.start + address.checked_sub(base).filter(|&offset| offset < region.end - region.start)?)
            })
        };
        let mut missing: Vec<_> = (wanted.iter().enumerate())
            .filter_map(|(index, wanted)| Some((index, wanted.class, in_replay(wanted.address)?)))
            .collect();
        let mut left = missing.len();
        let hits = std::cell::RefCell::new(Vec::<(usize, Position, usize, Pc)>::new());
        let look = |step: &Step, access: &Access, class| {
            let mut hits = hits.borrow_mut();
            missing.retain(|&(index, own, address)| {
                let holds = |&lane: &usize| address.wrapping_sub(access.addresses[lane]) < access.size.into();
                let lane = lanes_of(if own == class { access.lanes } else { 0 }).find(holds);
                hits.extend(lane.map(|lane| (index, step.position(), lane, step.pc)));
                lane.is_none()
            });
            if hits.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let code = Code::new(&launch.program);
        let mut classifier = Classifier::new(&launch, &code, is_programmatic, look);
        let mut take_hits = |machine: Option<&Machine>| {
            for (index, position, lane, pc) in hits.take() {
                let mut stack = vec![pc];
                if let Some(WarpStatus::Started(warp)) = machine.map(|machine| machine.warp(position.warp)) {
                    stack.extend(warp.stack(lane).iter().skip(1).map(|frame| frame.pc));
                }
                wanted[index].side = Some(FindingSide::at(&launch, position, lane, &stack, String::new()));
                left -= 1;
            }
            left > 0
        };
        let has_finished = self.run(&launch, &mut walker.memory, &mut classifier, |machine| take_hits(Some(machine)));
        take_hits(None);
        self.leave(walker, has_finished)
    }
}

/// Adds an access's bytes in global memory, with neighbouring lanes as one run.
fn insert_lanes(launch: &Launch, access: &Access, set: &mut ByteSet) {
    let mut run = 0..0;
    for address in lanes_of(access.lanes).map(|lane| access.addresses[lane]) {
        let end = address.saturating_add(access.size.into());
        if (run.start..=run.end).contains(&address) {
            run.end = run.end.max(end);
        } else if launch.program.layout.space_of(address) == AddressSpace::Global {
            set.insert(std::mem::replace(&mut run, address..end));
        }
    }
    set.insert(run);
}
