//! Why two runs of one launch, from the same memory, left different results.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Settings;
use super::locate::{Byte, Target, Writers};
use super::outputs::BufferDifference;
use super::readings::Readings;
use super::report::{Cause, Culprit, LaunchDifference, Spot};
use super::search::{Failed, Search, run_variant};
use super::trail::{Moment, Origin, Reason};
use crate::checks::{self, CheckOptions, Kind};
use crate::machine::memory::Region;
use crate::machine::{Launch, Loader, Memory, Options};
use crate::ptx::{self, Module, Type};
use crate::replay::{Backend, Error, Excuse, Verdict};
use crate::trace::{ModuleId, Scalar, TraceError};

/// An other side that can run the launch again.
pub struct Rerun<'a> {
    pub backend: &'a mut Backend,
    pub module: Arc<Module>,
    /// What it left the first time, and its number for the launch's module there.
    pub result: (&'a Memory, ModuleId),
}

pub struct Inquiry<'a> {
    pub launch: Arc<Launch>,
    pub before: &'a Memory,
    pub settings: &'a Settings,
    pub interrupt: &'a AtomicBool,
}

/// What a memory holds in the place of a region of another.
pub fn contents<'m>(memory: &'m Memory, module: ModuleId, region: &Region) -> Result<Option<&'m [u8]>, TraceError> {
    memory.counterpart(region, module).map(|id| memory.region(id).bytes()).transpose()
}

impl<'a> Inquiry<'a> {
    pub fn new(
        before: &'a mut Memory,
        number: usize,
        settings: &'a Settings,
        interrupt: &'a AtomicBool,
    ) -> Result<Self, Error> {
        let launch = Loader::new(Options { fuse: settings.fuse, keep_registers: true }).launch(before, number)?;
        Ok(Self { launch, before, settings, interrupt })
    }

    fn module(&self) -> ModuleId {
        self.before.trace.launches[self.launch.number].module
    }

    /// The interpreter's last store to the first byte that differs.
    fn last_store(&self, buffer: &BufferDifference) -> Result<Option<Moment>, Error> {
        let target = Target { byte: Byte::global(self.address(buffer)), clock: u64::MAX };
        Ok(Writers::find(&self.launch, self.before, target, self.interrupt)?.last())
    }

    fn address(&self, buffer: &BufferDifference) -> u64 {
        self.before.region(buffer.region).address + buffer.offset()
    }

    /// Compares a buffer. One without a type is read as the floats that the kernel stores there, if it does.
    pub fn compare(
        &self,
        region: &Region,
        sides: [&[u8]; 2],
        counts: impl Fn(std::ops::Range<usize>) -> bool,
    ) -> Result<Option<BufferDifference>, Error> {
        let compare = |hint| BufferDifference::new(region, sides, hint, self.settings.tolerance, &counts);
        let found = compare(region.ty);
        let Some(untyped) = found.as_ref().filter(|_| region.ty.is_none()) else { return Ok(found) };
        let program = &self.launch.program;
        let reads = self.last_store(untyped)?.map_or(&[][..], |store| &program.instruction(store.pc).reads);
        let stored =
            reads.iter().filter_map(|&id| program.register(id).used_as).find(|ty| ty.kind() == ptx::Kind::Float);
        Ok(stored.map_or(found, |ty| compare(Some(ty))))
    }

    /// Whether the buffers that differed are the same in two memories.
    fn agree(&self, found: &LaunchDifference, memories: [(&Memory, ModuleId); 2]) -> Result<bool, TraceError> {
        for buffer in &found.buffers {
            let region = self.before.region(buffer.region);
            let [a, b] = memories.map(|(memory, module)| contents(memory, module, region));
            let Some(sides) = a?.zip(b?) else { return Ok(false) };
            if BufferDifference::new(region, sides.into(), Some(buffer.ty), self.settings.tolerance, |_| true).is_some()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// For each buffer, why its elements may differ, if they all may. If not, it starts at one that may not.
    fn excuses(&self, buffers: &mut [BufferDifference], ours: &Memory) -> Result<Vec<Option<Cause>>, Error> {
        let mut theirs = ours.fork()?;
        for buffer in &*buffers {
            buffer.apply_to(theirs.region_mut(buffer.region).bytes_mut()?);
        }
        let mut verdict = Verdict::new(ours, &theirs, &Vec::from_iter(buffers.iter().map(|buffer| buffer.region)))?;
        let options = Options { fuse: self.settings.fuse, keep_registers: false };
        verdict.look_for_excuses(&self.before.trace, self.launch.number, options, false, self.interrupt);
        let mismatches = verdict.mismatches();
        let excuse = |buffer: &mut BufferDifference| {
            let of_buffer = mismatches.iter().filter(|mismatch| mismatch.region == buffer.region);
            let worst = of_buffer.min_by_key(|mismatch| mismatch.excuse)?;
            buffer.start_at(worst.difference.first * worst.difference.got.ty.size() as u64);
            buffer.all = Vec::new();
            Some(match worst.excuse? {
                Excuse::Scheduling | Excuse::Inherited => Cause::Scheduling,
                Excuse::Device | Excuse::Address => Cause::Device,
                Excuse::Rounding => Cause::Fusing,
                Excuse::Nan => return None,
            })
        };
        Ok(buffers.iter_mut().map(excuse).collect())
    }

    /// `ours` is the result that the buffers are of.
    pub fn explain(
        &self,
        mut buffers: Vec<BufferDifference>,
        ours: &Memory,
        mut other: Option<Rerun>,
    ) -> Result<(LaunchDifference, Readings), Error> {
        let (trace, number) = (&self.before.trace, self.launch.number);
        let excuses = self.excuses(&mut buffers, ours)?;
        let mut found = LaunchDifference::new(trace.launch(number)?, Cause::Unknown, buffers);
        let unexcused: Vec<_> = (0..excuses.len()).filter(|&index| excuses[index].is_none()).collect();
        let mut readings = Readings::default();
        if let Some(other) = &mut other {
            // One buffer's excuse is not another's.
            for index in unexcused.iter().copied().chain(unexcused.is_empty().then_some(0)) {
                match self.search(&mut found, index, other) {
                    Ok(logged) => readings = logged,
                    Err(Failed::Logging(why)) => (found.cause, _) = (Cause::Unknown, found.remarks.push(why)),
                    Err(Failed::Error(error)) => return Err(error),
                }
                if !found.cause.is_excusable() {
                    break;
                }
            }
        }
        let is_edit = found.instruction.as_ref().is_some_and(|culprit| culprit.other_ptx.is_some());
        if !(is_edit && found.cause == Cause::Instruction) {
            self.blame_kernel(&mut found)?;
            if matches!(found.cause, Cause::Unknown | Cause::Uninitialised)
                && found.finding.is_none()
                && unexcused.is_empty()
            {
                found.cause = excuses[0].unwrap_or(found.cause);
            }
            if let Some(other) = other.as_mut().filter(|_| matches!(found.cause, Cause::Unknown | Cause::Instruction)) {
                match self.try_again(&found, other) {
                    Ok(cause) => found.cause = cause,
                    Err(Failed::Logging(why)) => found.remarks.push(why),
                    Err(Failed::Error(error)) => return Err(error),
                }
            }
        }
        if found.instruction.is_none() && found.finding.is_none() {
            let buffer = &found.buffers[unexcused.first().copied().unwrap_or(0)];
            found.last_store = self.last_store(buffer)?.map(|store| Spot::new(&self.launch, store));
        }
        if self.interrupt.load(Relaxed) { Err(Error::Interrupted(None)) } else { Ok((found, readings)) }
    }

    fn search(&self, found: &mut LaunchDifference, index: usize, other: &mut Rerun) -> Result<Readings, Failed> {
        let (buffer, side) = (&found.buffers[index], (&mut *other.backend, other.module.clone()));
        let mut search = Search::new(self.launch.clone(), self.before, side, self.settings.log_size, self.interrupt)?;
        let (outcome, logged_result) = search.follow(self.address(buffer))?;
        let element = format!("{}[{}]", buffer.buffer, buffer.first[0].index);
        found.instruction = Culprit::new(&self.launch, &search.pairing, &outcome, element);
        let is_seen = outcome
            .trail
            .as_ref()
            .is_some_and(|trail| trail.reason() == Reason::Computed && trail.origin.result.is_some());
        found.cause = outcome.trail.map_or(Cause::Unknown, |trail| match trail.reason() {
            Reason::Computed if !search.pairing.is_edited(trail.origin.moment.pc) && self.makes_nans(&trail.origin) => {
                Cause::NanBits
            }
            Reason::Computed => Cause::Instruction,
            Reason::Loaded => Cause::Unknown,
            Reason::Unset => Cause::Uninitialised,
            Reason::Timing => Cause::Scheduling,
            Reason::Device => Cause::Device,
        });
        found.logging_changed_result = !self.agree(found, [(&logged_result, self.module()), other.result])?;
        if outcome.is_cut_short && !is_seen && !found.cause.is_excusable() {
            found.remarks.push("the log was too short for a whole thread; `--log-size` makes it longer".into());
        }
        Ok(outcome.readings)
    }

    fn makes_nans(&self, origin: &Origin) -> bool {
        origin.result.is_some_and(|(id, ours, theirs)| {
            let ty = self.launch.program.register(id).used_as.unwrap_or(Type::B64);
            [ours, theirs].iter().all(|&bits| Scalar::new(ty, bits).float().is_some_and(f64::is_nan))
        })
    }

    /// Looks for a race or an uninitialised read, which lets a kernel give any result.
    fn blame_kernel(&self, found: &mut LaunchDifference) -> Result<(), Error> {
        let options = CheckOptions { launches: Some(found.launch..=found.launch), ..CheckOptions::default() };
        let findings = checks::check(&self.before.trace, &options, self.interrupt)?.findings;
        found.finding = findings.into_iter().find(|finding| matches!(finding.kind, Kind::Race | Kind::Uninitialised));
        if let Some(finding) = &found.finding {
            found.cause = if finding.kind == Kind::Race { Cause::Race } else { Cause::Uninitialised };
        }
        Ok(())
    }

    /// The cause, in the light of two more runs: one without fusing, and one like the first.
    fn try_again(&self, found: &LaunchDifference, other: &mut Rerun) -> Result<Cause, Failed> {
        let (module, ours) = (self.module(), self.launch.program.module.clone());
        let run =
            |backend: &mut Backend, ptx| run_variant(backend, self.before, found.launch, ptx, None, self.interrupt);
        if self.settings.fuse {
            let was_fusing = other.backend.options().fuse;
            other.backend.set_fusing(false);
            let theirs = run(other.backend, other.module.clone());
            other.backend.set_fusing(was_fusing);
            let ours = run(&mut Backend::interpreter(false, self.settings.jobs), ours)?;
            if self.agree(found, [(&ours, module), (&theirs?, module)])? {
                return Ok(Cause::Fusing);
            }
        }
        let is_steady = found.cause != Cause::Unknown
            || self.agree(found, [(&run(other.backend, other.module.clone())?, module), other.result])?;
        Ok(if is_steady { found.cause } else { Cause::Scheduling })
    }
}
