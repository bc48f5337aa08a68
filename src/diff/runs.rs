//! Comparing the interpreter with another side, launch by launch. Both run each launch from the same memory.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::explain::{Explainer, Runnable};
use super::report::{LaunchDifference, LaunchResult, Report};
use super::search::{Failed, Readings, Search};
use super::{Other, Settings};
use crate::compare::{Case, Contents, Origin, changed_regions, judge};
use crate::machine::memory::RegionId;
use crate::machine::{Loader, Options, WarpId};
use crate::replay::walk::{ResultSource, Walker};
use crate::replay::{Backend, Ending, Error, Ran};
use crate::trace::{Trace, TraceError};

struct Runs<'a> {
    /// What both sides start a launch from.
    start: Walker,
    ours: Walker,
    theirs: Walker,
    interpreter: Backend,
    /// Whether the interpreter finished the present launch.
    has_finished: bool,
    other: &'a mut Other,
    settings: &'a Settings,
    interrupt: &'a AtomicBool,
}

/// Compares launches until one has a mismatch. The readings are of that launch.
pub fn compare(
    trace: &Arc<Trace>,
    other: &mut Other,
    launches: RangeInclusive<usize>,
    settings: &Settings,
    interrupt: &AtomicBool,
) -> Result<(Report, Readings), Error> {
    let first = *launches.start();
    let mut interpreter = settings.interpreter();
    let start = Walker::at(trace, first, &mut interpreter, interrupt)?;
    let theirs = match Arc::ptr_eq(trace, &other.trace) {
        true => start.fork()?,
        false => Walker::at(&other.trace, first, &mut interpreter, interrupt)?,
    };
    let mut report = Report::new(["the interpreter", other.name()], &[trace]);
    let ours = start.fork()?;
    let mut runs = Runs { start, ours, theirs, interpreter, has_finished: false, other, settings, interrupt };
    for number in launches.take_while(|&number| number < trace.launches.len()) {
        if number > first {
            runs.advance()?;
        }
        let (result, readings) = runs.compare()?;
        report.add(number, result);
        if report.difference.is_some() {
            return Ok((report, readings));
        }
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
    let mut start = Walker::at(trace, number, &mut settings.interpreter(), interrupt)?;
    let launch = start.load(&mut Loader::new(Options { fuse: settings.fuse, keep_registers: true }))?;
    let module = other.trace.module(other.trace.launch(number)?.module)?;
    let search = Search::new(launch, &start, backend, module, settings.log_size, interrupt);
    match search.and_then(|mut search| search.readings(warp)) {
        Ok(readings) => Ok(Ok(readings)),
        Err(Failed::Logging(why)) => Ok(Err(why)),
        Err(Failed::Error(error)) => Err(error),
    }
}

/// How one side's run of a launch ended.
enum End {
    /// With what it printed, if that is known.
    Finished(Option<String>),
    /// With the report.
    Faulted(String),
}

impl Runs<'_> {
    fn end_of(&self, ran: Ran) -> Result<End, Error> {
        match ran.ending {
            Ending::Finished => Ok(End::Finished(Some(ran.output))),
            Ending::Failed(failure) if failure.is_kernel_bug => Ok(End::Faulted(failure.report)),
            Ending::Failed(failure) => Err(self.start.launch().error(failure.report).into()),
            Ending::Interrupted(place) => Err(Error::Interrupted(place)),
        }
    }

    /// What either side has changed, by our names for it.
    fn changed(&mut self) -> Result<BTreeSet<RegionId>, TraceError> {
        let mut changed = BTreeSet::from_iter(changed_regions(&mut self.ours)?);
        let theirs = self.theirs.memory.visible_regions(self.theirs.launch().module);
        let written = theirs.filter(|region| region.was_written());
        changed.extend(written.filter_map(|region| self.ours.memory.counterpart(region, self.ours.launch().module)));
        Ok(changed)
    }

    fn compare(&mut self) -> Result<(LaunchResult, Readings), Error> {
        let skipped = |why: &str| Ok((LaunchResult::NotCompared(why.into()), Readings::default()));
        for walker in [&mut self.start, &mut self.ours, &mut self.theirs] {
            walker.load_module()?;
            walker.memory.forget_writes();
        }
        self.has_finished = false;
        let trace = self.start.trace().clone();
        let launch = trace.launch(self.start.number())?;
        if let Some(reason) = &launch.no_ptx {
            return skipped(reason);
        }
        let ran = self.interpreter.run_at(&mut self.ours, self.interrupt)?;
        let instructions = ran.instructions.unwrap_or_default();
        let ours = self.end_of(ran)?;
        self.has_finished = matches!(ours, End::Finished(_));
        let theirs = match (&mut self.other.backend, &launch.fault) {
            (Some(backend), _) => {
                let ran = backend.run_at(&mut self.theirs, self.interrupt)?;
                self.end_of(ran)?
            }
            (None, Some(fault)) => End::Faulted(format!("failed with {fault}")),
            (None, None) if launch.after.is_none() => return skipped("its result is not recorded"),
            (None, None) => {
                self.theirs.take_recorded_result()?;
                End::Finished(launch.stdout.clone())
            }
        };
        let fault = |side, report| Ok((LaunchDifference::fault(launch, side, report).into(), Readings::default()));
        match (ours, theirs) {
            (End::Finished(ours), End::Finished(theirs)) => {
                self.compare_results(&ours.unwrap_or_default(), theirs.as_deref(), instructions)
            }
            (End::Faulted(report), End::Faulted(_)) => skipped(&format!("it fails on both sides: {report}")),
            (End::Faulted(report), End::Finished(_)) => fault("the interpreter", &report),
            (End::Finished(_), End::Faulted(report)) => fault(self.other.name(), &report),
        }
    }

    fn compare_results(
        &mut self,
        our_text: &str,
        their_text: Option<&str>,
        instructions: u64,
    ) -> Result<(LaunchResult, Readings), Error> {
        let changed = self.changed()?;
        let (ours, theirs) = (&self.ours.memory, &self.theirs.memory);
        let their_module = self.theirs.launch().module;
        let mut buffers = Vec::new();
        let mut left_out = None;
        for region in changed.into_iter().map(|id| ours.region(id)) {
            if let Some(id) = theirs.counterpart(region, their_module) {
                buffers.push(Contents::new(region, theirs.region(id).bytes()?.into())?);
            } else {
                left_out = Some(format!(
                    "it writes `{}`, and the other module has no variable of that name and size",
                    region.name
                ));
            }
        }
        let case = Case {
            buffers,
            our_text,
            their_text,
            origin: Origin::Interpreter { memory: ours, instructions },
            tolerance: self.settings.tolerance,
            fuse: self.settings.fuse,
            carried_addresses: &Default::default(),
        };
        let comparison = judge(case, &mut self.start, self.interrupt)?;
        if comparison.cause().is_none() {
            return Ok((LaunchResult::Same.unless_incomplete(left_out), Readings::default()));
        }
        let module = self.other.trace.module(their_module)?;
        let other = self.other.backend.as_mut().map(|backend| Runnable { backend, module, result: &self.theirs });
        let (difference, readings) =
            Explainer::new(&mut self.start, self.settings, self.interrupt)?.explain(comparison, other)?;
        Ok((LaunchResult::from(difference).unless_incomplete(left_out), readings))
    }

    /// Brings all three walkers to the start of the next launch, from the recorded result or else the interpreter's.
    fn advance(&mut self) -> Result<(), Error> {
        let takes_ours = matches!(self.start.result_source(), ResultSource::Computed) && self.has_finished;
        if !takes_ours {
            self.start.finish(&mut self.interpreter, self.interrupt)?;
        }
        for id in self.changed()? {
            if takes_ours {
                self.start.memory.copy_region(&self.ours.memory, id)?;
            }
            let region = self.start.memory.region(id);
            for walker in [&mut self.ours, &mut self.theirs] {
                if let Some(id) = walker.memory.counterpart(region, walker.launch().module)
                    && walker.memory.region(id).bytes()? != region.bytes()?
                {
                    walker.memory.region_mut(id).replace(region.bytes()?)?;
                }
            }
        }
        // No trace holds the device heap.
        if self.ours.memory.region(RegionId::Heap).was_written() {
            self.start.memory.copy_region(&self.ours.memory, RegionId::Heap)?;
        }
        *self.start.memory.heap() = self.ours.memory.heap().clone();
        Ok([&mut self.start, &mut self.ours, &mut self.theirs].into_iter().try_for_each(Walker::advance)?)
    }
}
