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

pub struct Found {
    pub trail: Option<Trail>,
    /// All the way from its origin to the byte.
    pub hops: Vec<Hop>,
    /// For a trail that begins at a load, the store that the interpreter's value came from.
    pub writer: Option<Moment>,
    /// The other side's memory after the first run with logging.
    pub logged_result: Memory,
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
        Buffer { name, size: plan.size(), address: plan.address, ty: None, shape: Vec::new(), lifetime }
    }));
    let mut memory = before.fork_for(trace.into(), id)?;
    match backend.run(&mut memory, number, interrupt)?.ending {
        Ending::Finished => Ok(memory),
        Ending::Interrupted(_) => Err(Failed::Error(Error::Interrupted)),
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

    /// Follows back the byte of global memory at `address`, as the launch leaves it.
    pub fn follow(&mut self, address: u64) -> Result<Found, Failed> {
        let mut target = Target { byte: Byte::global(address), clock: u64::MAX };
        let writers = Writers::find(&self.launch, self.before, target, self.interrupt)?;
        let mut records = Self::records_for(&writers);
        let mut warp = writers.nearest.map_or_else(WarpId::default, |(store, _)| store.position.warp);
        let (mut best, mut tried) = (None::<Found>, Vec::new());
        // The load that the target is read by, and the hops from there on.
        let mut onward: Option<(Moment, Vec<Hop>)> = None;
        for _ in 0..MOST_ROUNDS {
            let plan = self.plan(warp, records);
            let (shown, logged_result) = self.round(&plan, target)?;
            tried.push(plan.warps.clone());
            let (mut trail, mut hops) = (None, Vec::new());
            if let Some((arrived, store)) = &shown.at_target {
                hops.extend(arrived.hops());
                hops.extend(
                    onward.iter().flat_map(|(load, rest)| [&[Hop { store: *store, load: *load }], &rest[..]].concat()),
                );
                trail = Some(arrived.clone());
            }
            let load = trail.as_ref().filter(|trail| matches!(trail.reason(), Reason::Loaded | Reason::Timing));
            let load = load.and_then(|trail| {
                let (moment, address) = (trail.origin.moment, trail.origin.address?);
                let byte = Byte::seen_by(&self.launch, moment.position.warp, moment.lane, address);
                Some((moment, Target { byte, clock: moment.clock }))
            });
            let writer = match load {
                Some((_, read)) => Writers::find(&self.launch, self.before, read, self.interrupt)?.last(),
                None => None,
            };
            let unlogged = writer.filter(|store| plan.index(store.position.warp, 0).is_none());
            // A stray store explains a value that no logged store does.
            let is_unexplained =
                trail.as_ref().is_none_or(|trail| trail.reason() == Reason::Loaded && unlogged.is_none());
            let is_telling =
                |wild: &Trail| is_unexplained || wild.reason() == Reason::Computed && wild.beats(trail.as_ref());
            let wild = shown.wild.filter(is_telling).filter(|wild| wild.reason() != Reason::Device);
            let wild =
                wild.filter(|wild| is_unexplained || trail.as_ref().is_some_and(|t| t.reason() != wild.reason()));
            let is_wild = wild.is_some();
            if let Some(wild) = wild {
                (hops, trail) = (wild.hops().to_vec(), Some(wild));
            }
            let reason = trail.as_ref().map(Trail::reason);
            let (writer, next_hops) = (writer.filter(|_| !is_wild), hops.clone());
            let found = Found {
                trail,
                hops,
                writer,
                logged_result,
                is_cut_short: shown.is_cut_short,
                readings: shown.readings,
            };
            best = Some(match best {
                None => found,
                Some(known)
                    if found
                        .trail
                        .as_ref()
                        .is_some_and(|trail| onward.is_some() || trail.beats(known.trail.as_ref())) =>
                {
                    Found { logged_result: known.logged_result, ..found }
                }
                Some(known) => known,
            });
            if reason == Some(Reason::Computed) {
                break;
            }
            if let Some((store, (moment, read))) = unlogged.zip(load) {
                (target, warp, onward) = (read, store.position.warp, Some((moment, next_hops)));
                tried.clear();
            } else if shown.is_cut_short && plan.capacity == records && reason != Some(Reason::Timing) {
                records *= 4;
                tried.clear();
            } else {
                let all = self.launch.grid.volume().saturating_mul(self.launch.warps_per_block().into());
                let is_new = |number: &u64| *number < all && !tried.iter().any(|range| range.contains(number));
                let Some(next) = tried.iter().map(|range| range.end).chain([0]).find(is_new) else { break };
                warp = plan.warp(next);
            }
        }
        Ok(best.expect("there is at least one round"))
    }
}
