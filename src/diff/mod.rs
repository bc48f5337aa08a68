//! Finding where two runs part: the launch, the elements, and then the instruction.
//!
//! One side is the interpreter. The other is the recording or any [`Backend`], perhaps with other PTX. Both run each
//! launch from the same memory. Where they differ, the other side runs a copy of the kernel that [`rewrite`] has made
//! log its register writes, and the interpreter runs beside that log in [`lockstep`]. [`traces`] compares two
//! recordings instead.

mod explain;
mod locate;
mod lockstep;
mod log;
mod nature;
mod outputs;
mod pairing;
mod readings;
mod report;
mod rewrite;
mod search;
mod traces;
mod trail;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use explain::{Inquiry, Rerun, contents};
pub use outputs::{BufferDifference, Element};
pub use pairing::pairs;
pub use readings::Readings;
pub use report::{Cause, Culprit, LaunchDifference, Report, Spot};
use search::{Failed, Search};
pub use traces::compare_traces;
pub use trail::Reason;

use crate::gpu::GpuError;
use crate::machine::memory::RegionId;
use crate::machine::{Memory, WarpId};
use crate::replay::{Backend, Ending, Error, changed, memory_before};
use crate::trace::{Launch, Tolerance, Trace, TraceError};

#[derive(Clone, Debug)]
pub struct Settings {
    pub tolerance: Tolerance,
    pub fuse: bool,
    /// Threads for the interpreter.
    pub jobs: usize,
    /// The most bytes that a log may take.
    pub log_size: u64,
}

impl Default for Settings {
    fn default() -> Self {
        let jobs = std::thread::available_parallelism().map_or(1, usize::from);
        Self { tolerance: Tolerance::default(), fuse: true, jobs, log_size: 64 << 20 }
    }
}

/// What the interpreter is compared with.
pub struct Other {
    /// `None` for the recording.
    pub backend: Option<Backend>,
    /// The same trace as the interpreter's, or that with other PTX.
    pub trace: Arc<Trace>,
}

impl Other {
    /// The GPU if it can be used; else, with the reason, the interpreter on the `edited` trace or the recording.
    pub fn best(
        trace: &Arc<Trace>,
        edited: Option<Arc<Trace>>,
        settings: &Settings,
        device: u32,
    ) -> (Self, Option<GpuError>) {
        let (backend, why_not) = match Backend::gpu(settings.fuse, device) {
            Ok(gpu) => (Some(gpu), None),
            Err(error) => (edited.as_ref().map(|_| Backend::interpreter(settings.fuse, settings.jobs)), Some(error)),
        };
        (Self { backend, trace: edited.unwrap_or_else(|| trace.clone()) }, why_not)
    }

    pub fn name(&self) -> &'static str {
        match &self.backend {
            None => "the recording",
            Some(Backend::Gpu(_)) => "the GPU",
            Some(Backend::Interpreter { .. }) => "the other module",
        }
    }
}

/// The two sides, between launches.
struct Runs<'a> {
    /// What both sides start a launch from.
    before: Memory,
    ours: Memory,
    theirs: Memory,
    interpreter: Backend,
    other: &'a mut Other,
    settings: &'a Settings,
    interrupt: &'a AtomicBool,
}

enum Verdict {
    Same,
    Differs(Box<(LaunchDifference, Readings)>),
    NotCompared(String),
}

/// Compares launches until one differs without an excuse. The readings are of that launch.
pub fn compare(
    trace: &Arc<Trace>,
    other: &mut Other,
    launches: RangeInclusive<usize>,
    settings: &Settings,
    interrupt: &AtomicBool,
) -> Result<(Report, Readings), Error> {
    let (first, mut interpreter) = (*launches.start(), Backend::interpreter(settings.fuse, settings.jobs));
    let before = memory_before(trace, first, &mut interpreter, interrupt)?;
    let theirs = match Arc::ptr_eq(trace, &other.trace) {
        true => before.fork()?,
        false => memory_before(&other.trace, first, &mut interpreter, interrupt)?,
    };
    let mut report = Report { sides: ["the interpreter".into(), other.name().into()], ..Report::default() };
    let mut runs = Runs { ours: before.fork()?, before, theirs, interpreter, other, settings, interrupt };
    for launch in trace.launches.iter().filter(|launch| launches.contains(&launch.number)) {
        runs.prepare(launch, launch.number > first)?;
        let (verdict, is_finished) = runs.compare(launch)?;
        report.launches += usize::from(!matches!(verdict, Verdict::NotCompared(_)));
        match verdict {
            Verdict::Same => {}
            Verdict::NotCompared(why) => report.skip(launch.number, why),
            Verdict::Differs(found) => {
                if !report.add(found.0) {
                    return Ok((report, found.1));
                }
            }
        }
        runs.advance(launch, is_finished)?;
    }
    Ok((report, Readings::default()))
}

/// The other side's register values in the warps around one, or why there are none.
pub fn readings(
    trace: &Arc<Trace>,
    other: &mut Other,
    (number, warp): (usize, WarpId),
    settings: &Settings,
    interrupt: &AtomicBool,
) -> Result<Result<Readings, String>, Error> {
    let Some(backend) = &mut other.backend else { return Ok(Err("a recording holds no registers".into())) };
    let mut before = memory_before(trace, number, &mut Backend::interpreter(settings.fuse, settings.jobs), interrupt)?;
    let Inquiry { launch, before, .. } = Inquiry::new(&mut before, number, settings, interrupt)?;
    let side = (backend, other.trace.module(other.trace.launch(number)?.module)?);
    match Search::new(launch, before, side, settings.log_size, interrupt).and_then(|mut search| search.readings(warp)) {
        Ok(readings) => Ok(Ok(readings)),
        Err(Failed::Logging(why)) => Ok(Err(why)),
        Err(Failed::Error(error)) => Err(error),
    }
}

impl Runs<'_> {
    fn prepare(&mut self, launch: &Launch, is_new: bool) -> Result<(), TraceError> {
        for memory in [&mut self.before, &mut self.ours, &mut self.theirs] {
            let trace = memory.trace.clone();
            let launch = trace.launch(launch.number)?;
            if is_new {
                memory.prepare(launch)?;
            }
            memory.load_module(launch.module)?;
            memory.forget_writes();
        }
        Ok(())
    }

    /// What either side has changed, by our names for it.
    fn changed(&mut self, launch: &Launch) -> Result<BTreeSet<RegionId>, TraceError> {
        let mut ours = BTreeSet::from_iter(changed(&mut self.ours, launch)?);
        let theirs = self.theirs.visible_regions(self.other.trace.launch(launch.number)?.module);
        ours.extend(
            theirs
                .filter(|region| region.was_written())
                .filter_map(|region| self.ours.counterpart(region, launch.module)),
        );
        Ok(ours)
    }

    /// Also says whether the interpreter finished the launch.
    fn compare(&mut self, launch: &Launch) -> Result<(Verdict, bool), Error> {
        if let Some(reason) = &launch.no_ptx {
            return Ok((Verdict::NotCompared(reason.clone()), false));
        }
        let failure = |ending| match ending {
            Ending::Finished => Ok(None),
            Ending::Failed(failure) => Ok(Some((failure.report, failure.is_kernel_bug))),
            Ending::Interrupted(place) => Err(Error::Interrupted(place)),
        };
        let ours = failure(self.interpreter.run(&mut self.ours, launch.number, self.interrupt)?.ending)?;
        let (name, is_finished) = (self.other.name(), ours.is_none());
        let theirs = match (&mut self.other.backend, &launch.fault, &launch.after) {
            (Some(backend), ..) => failure(backend.run(&mut self.theirs, launch.number, self.interrupt)?.ending)?,
            (None, Some(fault), _) => Some((format!("failed with {fault}"), true)),
            (None, None, Some(after)) => self.theirs.apply(launch, after).map(|()| None)?,
            (None, None, None) => return Ok((Verdict::NotCompared("its result is not recorded".into()), is_finished)),
        };
        let fault = |side: &str, report: &str| {
            let mut found = LaunchDifference::new(launch, Cause::Fault, Vec::new());
            found.remarks.push(format!("in {side}: {report}"));
            Verdict::Differs((found, Readings::default()).into())
        };
        let verdict = match (ours, theirs) {
            (None, None) => self.compare_results(launch)?,
            (Some((report, false)), _) | (_, Some((report, false))) => return Err(launch.error(report).into()),
            (Some((report, _)), Some(_)) => Verdict::NotCompared(format!("it fails on both sides: {report}")),
            (Some((report, _)), None) => fault("the interpreter", &report),
            (None, Some((report, _))) => fault(name, &report),
        };
        Ok((verdict, is_finished))
    }

    fn compare_results(&mut self, launch: &Launch) -> Result<Verdict, Error> {
        let (their_module, mut unequal) = (self.other.trace.launch(launch.number)?.module, Vec::new());
        for region in self.changed(launch)?.into_iter().map(|id| self.ours.region(id)) {
            let sides =
                contents(&self.theirs, their_module, region)?.map(|theirs| region.bytes().map(|ours| [ours, theirs]));
            unequal.extend(sides.transpose()?.filter(|[ours, theirs]| ours != theirs).map(|sides| (region, sides)));
        }
        if unequal.is_empty() {
            return Ok(Verdict::Same);
        }
        let inquiry = Inquiry::new(&mut self.before, launch.number, self.settings, self.interrupt)?;
        let compared =
            unequal.into_iter().filter_map(|(region, sides)| inquiry.compare(region, sides, |_| true).transpose());
        let buffers = compared.collect::<Result<Vec<_>, _>>()?;
        if buffers.is_empty() {
            return Ok(Verdict::Same);
        }
        let (module, result) = (self.other.trace.module(their_module)?, (&self.theirs, their_module));
        let rerun = self.other.backend.as_mut().map(|backend| Rerun { backend, module, result });
        Ok(Verdict::Differs(inquiry.explain(buffers, &self.ours, rerun)?.into()))
    }

    /// Brings all three memories to the recorded result; to the interpreter's, if none is recorded.
    fn advance(&mut self, launch: &Launch, is_finished: bool) -> Result<(), TraceError> {
        let their_module = self.other.trace.launch(launch.number)?.module;
        self.before.apply(launch, launch.after.as_deref().unwrap_or_default())?;
        for id in self.changed(launch)? {
            if launch.after.is_none() && is_finished {
                self.before.copy_region(&self.ours, id)?;
            }
            let region = self.before.region(id);
            for (memory, module) in [(&mut self.ours, launch.module), (&mut self.theirs, their_module)] {
                if let Some(id) = memory.counterpart(region, module)
                    && memory.region(id).bytes()? != region.bytes()?
                {
                    memory.region_mut(id).replace(region.bytes()?)?;
                }
            }
        }
        if self.ours.region(RegionId::Heap).was_written() {
            self.before.copy_region(&self.ours, RegionId::Heap)?;
        }
        *self.before.heap() = self.ours.heap().clone();
        Ok(())
    }
}

#[cfg(test)]
mod tests;
