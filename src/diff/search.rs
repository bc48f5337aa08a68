//! From a byte that differs to the instruction that made it so.
//!
//! Each round logs the warps around the one that stored the byte. If the trail begins at a load of what an unlogged
//! thread stored, the next round asks about that byte. If nothing is wrong in these warps, the next are tried.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::locate::{Byte, Target, Writers, observe};
use super::lockstep::{Lockstep, Shown};
use super::log::Plan;
use super::pairing::Pairing;
use super::readings::Readings;
use super::rewrite;
use super::trail::{Hop, Moment, Reason, Trail};
use crate::machine::memory::RegionId;
use crate::machine::{Launch, Loader, Memory, WarpId};
use crate::ptx::Module;
use crate::replay::{Backend, Ending, Error};
use crate::trace::{Buffer, BufferId, TraceError};

const MOST_ROUNDS: usize = 12;

/// One launch, ready to be run again on both sides.
pub struct Search<'a> {
    pub launch: Arc<Launch>,
    pub pairing: Pairing,
    before: &'a Memory,
    backend: &'a mut Backend,
    /// The most bytes that a log may take.
    budget: u64,
    interrupt: &'a AtomicBool,
}

/// Why there is no log.
pub enum Failed {
    /// In words. The launches can still be compared.
    Logging(String),
    Error(Error),
}

impl<E: Into<Error>> From<E> for Failed {
    fn from(error: E) -> Self {
        match error.into() {
            error @ Error::Gpu { .. } => Self::Logging(format!("the kernel could not be run with logging: {error}")),
            error => Self::Error(error),
        }
    }
}

#[derive(Default)]
pub struct Found {
    pub trail: Option<Trail>,
    /// All the way from its origin to the byte.
    pub hops: Vec<Hop>,
    /// For a trail that begins at a load, the store that the interpreter's value came from.
    pub writer: Option<Moment>,
    /// If that store was not logged: the load, what it read, and the store.
    unlogged: Option<(Moment, Target, Moment)>,
    pub is_cut_short: bool,
    pub readings: Readings,
}

/// Runs a launch from `before` with other PTX, and with a buffer for a log if there is a plan.
pub fn run_variant(
    backend: &mut Backend,
    before: &Memory,
    number: usize,
    module: Arc<Module>,
    plan: Option<&Plan>,
    interrupt: &AtomicBool,
) -> Result<Memory, Failed> {
    let id = before.trace.launch(number)?.module;
    let mut trace = before.trace.with_module(id, module);
    trace.buffers.extend(plan.map(|plan| {
        let (name, lifetime) = ("(log)".into(), number..number + 1);
        Buffer { name, size: plan.size(), address: plan.address, ty: None, shape: Vec::new(), pooled: false, lifetime }
    }));
    let mut memory = before.fork_for(trace.into(), id)?;
    match backend.run(&mut memory, number, interrupt)?.ending {
        Ending::Finished => Ok(memory),
        Ending::Interrupted(place) => Err(Failed::Error(Error::Interrupted(place))),
        Ending::Failed(failure) => Err(Failed::Logging(format!("when it was run again, it {}", failure.report))),
    }
}

impl<'a> Search<'a> {
    /// `module` is the other side's PTX for this launch.
    pub fn new(
        launch: Arc<Launch>,
        before: &'a Memory,
        (backend, module): (&'a mut Backend, Arc<Module>),
        budget: u64,
        interrupt: &'a AtomicBool,
    ) -> Result<Self, Failed> {
        let theirs = if Arc::ptr_eq(&module, &launch.program.module) {
            launch.program.clone()
        } else {
            let mut memory =
                Memory::new(before.trace.with_module(before.trace.launch(launch.number)?.module, module).into());
            Loader::new(backend.options()).launch(&mut memory, launch.number)?.program.clone()
        };
        let too_different =
            || Failed::Logging("the two kernels have too few instructions in common to be paired".into());
        let pairing = Pairing::new(launch.program.clone(), theirs).ok_or_else(too_different)?;
        Ok(Self { launch, pairing, before, backend, budget, interrupt })
    }

    fn plan(&self, warp: WarpId, records: u64) -> Plan {
        Plan::around(&self.before.trace, &self.launch, warp, records, self.budget)
    }

    /// Some instructions write several registers, and a waiting loop may take more laps there than here.
    fn records_for(writers: &Writers) -> u64 {
        writers.longest_warp * 3 / 2 + 256
    }

    fn round(&mut self, plan: &Plan, target: Target) -> Result<(Shown, Memory), Failed> {
        let (Pairing { theirs, entries, .. }, launch) = (&self.pairing, &self.launch);
        let text = rewrite::with_logging(theirs, entries, plan, launch.grid, launch.block);
        let module = Module::parse(theirs.module.name(), text).map_err(TraceError::from)?;
        let memory = run_variant(self.backend, self.before, launch.number, module.into(), Some(plan), self.interrupt)?;
        let log = memory.region(RegionId::Buffer(BufferId(self.before.trace.buffers.len()))).bytes()?;
        let mut lockstep = Lockstep::new(&self.pairing, plan, log, target);
        observe(launch, self.before, &mut lockstep, self.interrupt)?;
        Ok((lockstep.finish(), memory))
    }

    /// The other side's values in the warps around one.
    pub fn readings(&mut self, warp: WarpId) -> Result<Readings, Failed> {
        let target = Target { byte: Byte::global(0), clock: 0 };
        let records = Self::records_for(&Writers::find(&self.launch, self.before, target, self.interrupt)?);
        Ok(self.round(&self.plan(warp, records), target)?.0.readings)
    }

    /// Follows back the byte of global memory at `address`, as the launch leaves it. Also gives the other side's
    /// memory after its first run with logging.
    pub fn follow(&mut self, address: u64) -> Result<(Found, Memory), Failed> {
        let mut target = Target { byte: Byte::global(address), clock: u64::MAX };
        let writers = Writers::find(&self.launch, self.before, target, self.interrupt)?;
        let mut records = Self::records_for(&writers);
        let mut plan =
            self.plan(writers.nearest.map_or_else(WarpId::default, |(store, _)| store.position.warp), records);
        let (shown, logged_result) = self.round(&plan, target)?;
        let (mut best, mut tried) = (self.conclude(shown, &plan, None)?, vec![plan.warps.clone()]);
        let (mut is_cut_short, mut onward) = (best.is_cut_short, None);
        for _ in 1..MOST_ROUNDS {
            let reason = best.trail.as_ref().map(Trail::reason);
            let warp = if reason == Some(Reason::Computed) {
                break;
            } else if let Some((load, read, store)) = best.unlogged.take() {
                (target, onward, tried) = (read, Some((load, best.hops.clone())), Vec::new());
                store.position.warp
            } else if is_cut_short && plan.capacity == records && reason != Some(Reason::Timing) {
                (records, tried) = (records * 4, Vec::new());
                plan.warp(plan.warps.start)
            } else {
                let all = self.launch.grid.volume().saturating_mul(self.launch.warps_per_block().into());
                let is_new = |number: &u64| *number < all && !tried.iter().any(|range| range.contains(number));
                let Some(next) = tried.iter().map(|range| range.end).chain([0]).find(is_new) else { break };
                plan.warp(next)
            };
            plan = self.plan(warp, records);
            let shown = self.round(&plan, target)?.0;
            let found = self.conclude(shown, &plan, onward.as_ref())?;
            is_cut_short = found.is_cut_short;
            if found.trail.as_ref().is_some_and(|trail| trail.beats(best.trail.as_ref())) {
                best = found;
            }
            tried.push(plan.warps.clone());
        }
        Ok((best, logged_result))
    }

    /// What a round says of its target. `onward` is the load that reads the target, and the hops from there on.
    fn conclude(&self, shown: Shown, plan: &Plan, onward: Option<&(Moment, Vec<Hop>)>) -> Result<Found, Error> {
        let Shown { at_target, wild, is_cut_short, readings } = shown;
        let mut found = Found { is_cut_short, readings, ..Found::default() };
        if let Some((trail, store)) = at_target {
            found.hops.extend(trail.hops());
            if let Some(&(load, ref rest)) = onward {
                found.hops.extend([Hop { store, load }].iter().chain(rest));
            }
            let (load, is_load) = (trail.origin.moment, matches!(trail.reason(), Reason::Loaded | Reason::Timing));
            if let Some(address) = trail.origin.address.filter(|_| is_load) {
                let byte = Byte::seen_by(&self.launch, load.position.warp, load.lane, address);
                let read = Target { byte, clock: load.clock };
                found.writer = Writers::find(&self.launch, self.before, read, self.interrupt)?.last();
                let unlogged = found.writer.filter(|store| plan.index(store.position.warp, 0).is_none());
                found.unlogged = unlogged.map(|store| (load, read, store));
            }
            found.trail = Some(trail);
        }
        // A store that only one side makes can change any byte, so it explains what nothing else does.
        let explains = |wild: &Trail| match found.trail.as_ref().map(Trail::reason) {
            Some(Reason::Computed) => false,
            None | Some(Reason::Loaded) if found.unlogged.is_none() => wild.reason() != Reason::Device,
            _ => wild.reason() == Reason::Computed,
        };
        if let Some(wild) = wild.filter(explains) {
            (found.hops, found.writer, found.unlogged) = (wild.hops().to_vec(), None, None);
            found.trail = Some(wild);
        }
        Ok(found)
    }
}
