//! One run of a launch under the checkers, on one thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::checkers::{self, DefinedChanges, DefinedMemory, NanScreen, RacingReads, Setup};
use super::code::Code;
use super::faults;
use super::following::{Fate, follow, from_start};
use super::launch::LaunchOptions;
use super::observer::Dispatcher;
use super::prepass::{self, Outcome};
use super::report::{Findings, Kind};
use crate::machine::{Cause, INTERRUPT_INTERVAL, Launch, MAX_BAD_ACCESSES, Machine, Memory, Status, ThreadOrder};
use crate::replay::{lost_pointer, run_and_undo};
use crate::trace::TraceError;

/// One run of a launch, in one order of its threads.
#[derive(Clone, Copy)]
pub struct Run<'r> {
    pub launch: &'r Arc<Launch>,
    pub code: &'r Code<'r>,
    pub order: ThreadOrder,
    pub most_instructions: u64,
    pub options: LaunchOptions<'r>,
    pub interrupt: &'r AtomicBool,
}

impl<'r> Run<'r> {
    pub fn machine(&self) -> Machine {
        Machine::new(self.launch.clone()).in_order(self.order)
    }

    /// What each other order finds, with its seed. Memory is left as it was.
    pub fn in_other_orders(
        &self,
        own_prepass: &Outcome,
        memory: &mut Memory,
        defined: &DefinedMemory,
        findings: &Findings,
    ) -> Result<Vec<(u64, Findings)>, TraceError> {
        let orders = self.options.orders;
        let own_length = match *own_prepass {
            Outcome::Finished { instructions, .. } => instructions,
            Outcome::Unknown if orders.are_required => u64::MAX,
            // The launch's own order has something to report already.
            Outcome::Unknown | Outcome::Deadlocked { .. } => return Ok(Vec::new()),
        };
        let most_instructions = orders.most_instructions(own_length);
        let mut found = Vec::new();
        for &seed in &orders.seeds {
            let run = Self { order: ThreadOrder::Seeded(seed), most_instructions, ..*self };
            let mut other = findings.for_another_run(self.launch);
            let prepass = match own_prepass.written_regions() {
                // It will not get to its end, and so would learn nothing.
                Some(written) if most_instructions <= own_length => {
                    Outcome::Finished { written: written.to_vec(), instructions: own_length }
                }
                _ => prepass::run(run.machine(), most_instructions, memory, self.code, None, self.interrupt)?,
            };
            let why_stopped =
                run_and_undo(memory, |memory| run.under_checkers(&prepass, None, memory, defined, &mut other))??.err();
            let is_last = why_stopped.is_some() && orders.are_required || self.interrupt.load(Relaxed);
            why_stopped.into_iter().for_each(|why| other.add_gap(self.launch.number, why));
            found.push((seed, other));
            if is_last {
                break;
            }
        }
        Ok(found)
    }

    /// Returns the bytes that the launch has set, or why it did not finish. Memory must be keeping history, from the
    /// start of the launch.
    pub fn under_checkers(
        &self,
        prepass: &Outcome,
        nan_screen: Option<&NanScreen>,
        memory: &mut Memory,
        defined: &DefinedMemory,
        findings: &mut Findings,
    ) -> Result<Result<DefinedChanges, String>, TraceError> {
        let Self { launch, code, order, options: LaunchOptions { has_large_buffer, .. }, .. } = *self;
        let written = prepass.written_regions();
        let mut setup = Setup { launch, code, order, written, keeps_all_values: false, has_large_buffer };
        let heap_at_start = memory.heap().clone();
        let (mut found, racing_reads, changes, why_stopped) = loop {
            let mut found = findings.for_another_run(launch);
            let (mut racing_reads, mut changes) = (RacingReads::default(), DefinedChanges::default());
            let checkers =
                checkers::all(&setup, memory, defined, &mut changes, &mut racing_reads, nan_screen, &mut found);
            let mut dispatcher = Dispatcher::new(&setup, checkers, &mut found);
            let why_stopped = self.past_faults(prepass, memory, &mut dispatcher)?;
            let needs_all_values = dispatcher.needs_all_values();
            dispatcher.finish();
            if !needs_all_values {
                break (found, racing_reads, changes, why_stopped);
            }
            setup.keeps_all_values = true;
            memory.rewind()?;
            *memory.heap() = heap_at_start.clone();
        };

        let fate = match &why_stopped {
            _ if racing_reads.is_empty() => None,
            None => Some(from_start(memory, &heap_at_start, |memory| {
                follow(racing_reads, self.machine(), &setup, memory, &mut found, self.interrupt)
            })?),
            Some(_) => self.interrupt.load(Relaxed).then_some(Fate::Unknown),
        };
        match fate {
            Some(Fate::Dropped) => found.excuse_racing_reads(),
            Some(Fate::Unknown) => {
                found.leave_racing_reads_undecided();
                found.add_gap(launch.number, Fate::WHY_UNKNOWN);
            }
            Some(Fate::Used) | None => {}
        }
        // Only the start of the launch was to be run, so nothing says whether its racing reads do harm.
        if why_stopped.is_some() && self.most_instructions != u64::MAX {
            found.excuse_racing_reads();
        }
        // A NaN that has not been used when a launch stops is not known to be dropped.
        if why_stopped.is_some() {
            found.withdraw_notes(Kind::Nan);
        }
        findings.absorb(launch, vec![found]);
        Ok(why_stopped.map_or(Ok(changes), Err))
    }

    /// Reports each fault, and goes on past those that are bad accesses. Returns why the launch did not finish.
    fn past_faults(
        &self,
        prepass: &Outcome,
        memory: &mut Memory,
        dispatcher: &mut Dispatcher,
    ) -> Result<Option<String>, TraceError> {
        let Self { launch, code, options, interrupt, .. } = *self;
        let mut machine = self.machine();
        let mut bad_accesses = 0;
        loop {
            // A bad access is let through for one step only, so that the next is counted too.
            let length = if machine.suppressed.is_empty() { INTERRUPT_INTERVAL } else { 1 };
            let status = machine.run(memory, dispatcher, machine.clock() + length);
            let let_through = std::mem::take(&mut machine.suppressed);
            let (fault, faulted_machine) = match (status, prepass) {
                (Status::Finished, _) => return Ok(None),
                (Status::Stopped, _) if dispatcher.needs_all_values() => return Ok(None),
                (Status::Faulted(fault), _) => (fault, &machine),
                (Status::Stopped, Outcome::Deadlocked { since, stuck }) if machine.clock() >= *since => {
                    (stuck.deadlock(), &**stuck)
                }
                (Status::Stopped, _) if interrupt.load(Relaxed) => {
                    let place = machine.describe_position().map_or(String::new(), |place| format!(" at {place}"));
                    return Ok(Some(format!("it was interrupted{place}")));
                }
                (Status::Stopped, Outcome::Deadlocked { .. }) => continue,
                (Status::Stopped, _) if machine.clock() >= self.most_instructions => {
                    return Ok(Some("it runs for too long".into()));
                }
                (Status::Stopped, _) => continue,
            };
            match &fault.cause {
                Cause::Trace(error) => return Err(error.clone()),
                Cause::Deadlock(_) if options.ran_beside_others => {
                    return Ok(Some(
                        "it waits for another kernel or for the host, which a replay does not have".into(),
                    ));
                }
                _ if let Some(why) = lost_pointer(options.trace, memory, launch.number, &fault) => {
                    return Ok(Some(why));
                }
                cause if !cause.is_kernel_bug() => return Ok(Some(fault.report(launch))),
                _ => faults::report(&fault, faulted_machine, memory, options.trace, code, dispatcher.findings),
            }
            bad_accesses += 1;
            let can_go_on = fault.cause.bad_access().is_some() && !let_through.contains(&fault.pc);
            if !can_go_on || bad_accesses == MAX_BAD_ACCESSES {
                return Ok(Some(format!("it cannot go on past the fault at position {}", fault.position)));
            }
            machine.suppressed.push(fault.pc);
        }
    }
}
