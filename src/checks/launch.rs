//! Checking one launch: on all cores if it can be, and else on one, in each order that is wanted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::checkers::{self, DefinedMemory, NanScreen, RacingReads, Setup};
use super::code::Code;
use super::following::{Fate, follow};
use super::observer::Dispatcher;
use super::orders::Orders;
use super::report::{BlindSpot, Finding, Findings, Report};
use super::run::Run;
use super::{parallel, prepass};
use crate::machine::{INTERRUPT_INTERVAL, Launch, Machine, Memory, Status};
use crate::replay::run_and_undo;
use crate::trace::{Trace, TraceError};

#[derive(Clone, Copy)]
pub struct LaunchOptions<'a> {
    pub trace: &'a Trace,
    pub seeks_nans: bool,
    /// See [`Setup::has_large_buffer`].
    pub has_large_buffer: bool,
    pub orders: &'a Orders,
    /// The most threads to use.
    pub jobs: usize,
    /// Whether the run must be one that can be undone.
    pub keeps_history: bool,
    /// Whether, when it was recorded, it waited for something outside it that did come. Then a hang here is no
    /// deadlock.
    pub ran_beside_others: bool,
}

/// Runs a launch under all checkers, and returns whether it finished.
pub fn check_launch(
    launch: &Arc<Launch>,
    memory: &mut Memory,
    options: LaunchOptions,
    defined: &mut DefinedMemory,
    findings: &mut Findings,
    interrupt: &AtomicBool,
) -> Result<bool, TraceError> {
    findings.start_launch(launch);
    let code = Code::new(&launch.program);
    let run = Run { launch, code: &code, order: launch.order, most_instructions: u64::MAX, options, interrupt };
    let has_finished =
        parallel::check(&run, memory, defined, findings)? || check_on_one_thread(&run, memory, defined, findings)?;
    findings.end_launch();
    Ok(has_finished)
}

fn check_on_one_thread(
    run: &Run,
    memory: &mut Memory,
    defined: &mut DefinedMemory,
    findings: &mut Findings,
) -> Result<bool, TraceError> {
    let Run { launch, code, options, interrupt, .. } = *run;
    let mut nan_screen = options.seeks_nans.then(|| NanScreen::new(&launch.program));
    let prepass = prepass::run(run.machine(), u64::MAX, memory, code, nan_screen.as_mut(), interrupt)?;
    // These come first, since they are undone and the launch's own run may have to stand.
    let in_other_orders = run.in_other_orders(&prepass, memory, defined, findings)?;

    memory.keep_history(true);
    let ended = run.under_checkers(&prepass, nan_screen.as_ref(), memory, defined, findings)?;
    let has_finished = ended.is_ok();
    if !options.keeps_history {
        memory.keep_history(false);
    }
    match ended {
        Ok(changes) => defined.apply([changes]),
        Err(why) => findings.add_gap(launch.number, why),
    }
    for (seed, other) in in_other_orders {
        // One reason is enough, and most would be those of the launch's own order again.
        if let Some(gap) = other.report.coverage.gaps.first()
            && options.orders.are_required
            && findings.report.coverage.gaps.last().is_none_or(|last| last.launch != launch.number)
        {
            findings.add_gap(launch.number, format!("with `--schedule {seed}`, {}", gap.why));
        }
        findings.add_from_order(seed, other);
    }
    if options.orders.are_required && !options.orders.seeds.is_empty() {
        findings.report.coverage.blind_spots.remove(&BlindSpot::OtherSchedules);
    }
    Ok(has_finished)
}

/// Whether a launch has a data race.
#[derive(Clone, Debug)]
pub enum RaceVerdict {
    /// It may have races that are only notes.
    RaceFree,
    Racy(Box<Finding>),
    /// Why no answer was reached.
    Unchecked(String),
}

/// Runs a launch under the race checkers alone, until its first race or for `most_instructions` warp-instructions.
/// `memory` is what the launch starts from, and is left as it was.
pub fn find_race(
    launch: &Arc<Launch>,
    memory: &mut Memory,
    most_instructions: u64,
    interrupt: &AtomicBool,
) -> Result<RaceVerdict, TraceError> {
    let written = prepass::written_regions(launch, memory, most_instructions, interrupt)?;
    let code = Code::new(&launch.program);
    let mut findings = Findings::default();
    findings.start_launch(launch);
    let setup = Setup {
        launch,
        code: &code,
        order: launch.order,
        written: written.as_deref(),
        keeps_all_values: true,
        has_large_buffer: false,
    };
    let mut racing_reads = RacingReads::default();
    let checkers = checkers::for_races(&setup, &mut racing_reads, &mut findings);
    let mut dispatcher = Dispatcher::new(&setup, checkers, &mut findings);
    let mut machine = Machine::new(launch.clone());
    let why_stopped = run_and_undo(memory, |memory| {
        loop {
            match machine.run(memory, &mut dispatcher, most_instructions.min(machine.clock() + INTERRUPT_INTERVAL)) {
                Status::Finished => break None,
                Status::Faulted(fault) => break Some(fault.report(launch)),
                Status::Stopped if dispatcher.findings.has_certain_error() => break None,
                Status::Stopped if interrupt.load(Relaxed) => break Some("it was interrupted".into()),
                Status::Stopped if machine.clock() >= most_instructions => break Some("it runs for too long".into()),
                Status::Stopped => {}
            }
        }
    })?;
    dispatcher.finish();
    let may_be_excused = !racing_reads.is_empty() && !findings.has_certain_error();
    if may_be_excused && (why_stopped.is_none() || interrupt.load(Relaxed)) {
        match follow(racing_reads, Machine::new(launch.clone()), &setup, memory, &mut findings, interrupt)? {
            Fate::Dropped => findings.report.findings.clear(),
            Fate::Used => {}
            Fate::Unknown => return Ok(RaceVerdict::Unchecked(Fate::WHY_UNKNOWN.into())),
        }
    }
    let Report { findings, coverage, .. } = findings.report;
    let why_unchecked = why_stopped.or(coverage.gaps.into_iter().next().map(|gap| gap.why));
    Ok(match (findings.into_iter().next(), why_unchecked) {
        (Some(finding), _) => RaceVerdict::Racy(finding.into()),
        (None, Some(why)) => RaceVerdict::Unchecked(why),
        (None, None) => RaceVerdict::RaceFree,
    })
}
