//! Running a launch again, to see whether the values of its racing reads are used.
//!
//! One run under a [`Follower`] goes from the launch's start to its end, so no taint is lost on the way. But a list of
//! [`RacingReads`] covers only a window of time. At the end of one, that run waits while another goes through the
//! launch under the race checker, and lists the next window.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::checkers::{self, Follower, RacingReads, Setup};
use super::observer::Dispatcher;
use super::report::Findings;
use crate::machine::memory::Heap;
use crate::machine::{INTERRUPT_INTERVAL, Machine, Memory, Status};
use crate::replay::run_and_undo;
use crate::trace::TraceError;

/// A race that does harm mostly shows it at once, and following a value is slow.
const INSTRUCTIONS_PER_LOOK: u64 = 1 << 10;

/// Calls `run` with memory as the launch found it, and then puts the launch's writes back. Memory must have been keeping
/// history since then, and `run` must leave it as it was.
pub fn from_start<T>(
    memory: &mut Memory,
    heap_at_start: &Heap,
    run: impl FnOnce(&mut Memory) -> Result<T, TraceError>,
) -> Result<T, TraceError> {
    let writes = memory.rewind()?;
    let heap = std::mem::replace(&mut *memory.heap(), heap_at_start.clone());
    let result = run(memory)?;
    *memory.heap() = heap;
    memory.redo(&writes)?;
    Ok(result)
}

/// What becomes of the values of a launch's racing reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Dropped,
    Used,
    /// The user has interrupted the search before it found a use.
    Unknown,
}

impl Fate {
    pub const WHY_UNKNOWN: &str = "it was interrupted before wys knew whether its racing reads do harm";
}

/// Runs a launch again, from `memory` and in the same order. `first_window` is what its first run listed, and `findings`
/// gets any gaps in the later lists. Memory is left as it was.
pub fn follow(
    first_window: RacingReads,
    at_start: Machine,
    setup: &Setup,
    memory: &mut Memory,
    findings: &mut Findings,
    interrupt: &AtomicBool,
) -> Result<Fate, TraceError> {
    let (reads, is_used) = (RefCell::new(first_window), Cell::new(false));
    let mut no_findings = Findings::default().for_another_run(setup.launch);
    let follower = Follower::new(setup.code, &reads, &is_used);
    let mut dispatcher = Dispatcher::new(setup, vec![Box::new(follower)], &mut no_findings);
    let (mut machine, heap_at_start) = (at_start.clone(), memory.heap().clone());
    run_and_undo(memory, |memory| {
        let mut status = Status::Stopped;
        while status == Status::Stopped && !is_used.get() && !interrupt.load(Relaxed) {
            let window_end = reads.borrow().window().end;
            if machine.clock() < window_end {
                status = machine.run(memory, &mut dispatcher, window_end.min(machine.clock() + INSTRUCTIONS_PER_LOOK));
                continue;
            }
            reads.replace(RacingReads::starting_at(window_end));
            let list_next = |memory: &mut Memory| {
                list(&mut reads.borrow_mut(), at_start.clone(), setup, memory, findings, interrupt)
            };
            if !from_start(memory, &heap_at_start, list_next)? {
                break;
            }
        }
        Ok(match status {
            _ if is_used.get() => Fate::Used,
            Status::Finished => Fate::Dropped,
            Status::Stopped if interrupt.load(Relaxed) => Fate::Unknown,
            // It has not ended as its first run did, so nothing excuses the races.
            _ => Fate::Used,
        })
    })?
}

/// Fills `reads`, and returns whether the run got to the launch's end. It must, since even the last write may race with
/// a read in the window. Memory is left as it was.
fn list(
    reads: &mut RacingReads,
    mut machine: Machine,
    setup: &Setup,
    memory: &mut Memory,
    findings: &mut Findings,
    interrupt: &AtomicBool,
) -> Result<bool, TraceError> {
    let mut found = findings.for_another_run(setup.launch);
    let checkers = checkers::for_races(setup, reads, &mut found);
    let mut dispatcher = Dispatcher::new(setup, checkers, &mut found);
    let status = run_and_undo(memory, |memory| {
        let mut status = Status::Stopped;
        while status == Status::Stopped && !interrupt.load(Relaxed) {
            status = machine.run(memory, &mut dispatcher, machine.clock() + INTERRUPT_INTERVAL);
        }
        status
    })?;
    dispatcher.finish();
    found.report.coverage.gaps.into_iter().for_each(|gap| findings.add_gap(gap.launch, gap.why));
    Ok(status == Status::Finished)
}

/// A window holds only a few races here, so each of these launches has several.
#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::checks::{CheckOptions, Kind, Report, check};
    use crate::trace::Trace;

    const BLOCKS: u32 = 2;
    const ROUNDS: u32 = 6;
    const LAST_TURN: u32 = BLOCKS * ROUNDS - 1;

    /// In each round, both warps of a block load a row of counters, and the `owner` adds one to them.
    #[derive(Clone, Copy, Debug)]
    struct Counters {
        space: &'static str,
        /// The type of a counter.
        ty: &'static str,
        /// Whether the read or the write comes first depends on it.
        owner: u32,
    }

    fn all_counters() -> impl Iterator<Item = Counters> {
        let rows = [("global", "u32"), ("global", "u16"), ("shared", "u32")];
        rows.into_iter().flat_map(|(space, ty)| [0, 1].map(|owner| Counters { space, ty, owner }))
    }

    /// Code that writes a register to global memory if `condition`, the rest of a `setp`, holds.
    fn use_if(condition: &str, register: &str) -> String {
        format!("setp.{condition}; @%p st.global.u32 [%out], {register};")
    }

    impl Counters {
        /// Checks a launch with this code in each round. `%seen` is what the thread has loaded, `%turn` counts the
        /// rounds of all blocks, and `[%x]` is a spare word.
        fn check(self, code: &str, is_interrupted: bool) -> Report {
            let Self { space, ty, owner } = self;
            let size = if ty == "u32" { 4 } else { 2 };
            let row = if space == "shared" { "mov.u64 %own, row" } else { "mad.wide.u32 %own, %b, 128, %x" };
            // The trap shows a run that does not find memory as it should.
            let ptx = format!(
                ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 x) {{
                 .reg .b32 %t, %b, %lane, %round, %turn, %seen, %kept, %r; .reg .b64 %x, %own, %out;
                 .reg .pred %owns, %p; .shared .b32 row[64];
                 mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; and.b32 %lane, %t, 31; ld.param.u64 %x, [x];
                 shr.u32 %r, %t, 5; setp.eq.u32 %owns, %r, {owner};
                 mad.lo.u32 %r, %b, 64, %t; mad.wide.u32 %out, %r, 4, %x; add.u64 %out, %out, 512;
                 {row}; mad.wide.u32 %own, %lane, {size}, %own; add.u64 %own, %own, 128;
                 mov.u32 %round, 0; mov.u32 %kept, 0;
                 {clear}
                 ROUND: bar.sync 0;
                 ld.{space}.{ty} %seen, [%own]; add.u32 %r, %seen, 1; @%owns st.{space}.{ty} [%own], %r;
                 @!%owns bra SPARE; setp.ne.u32 %p, %seen, %round; @%p trap;
                 SPARE: mad.lo.u32 %turn, %b, {ROUNDS}, %round;
                 {code}
                 add.u32 %round, %round, 1; setp.lt.u32 %p, %round, {ROUNDS}; @%p bra ROUND;
                 }}",
                clear = if space == "shared" { "@%owns st.shared.u32 [%own], 0;" } else { "" },
            );
            let launch = json!({
                "module": "k.ptx", "kernel": "k", "grid": [BLOCKS], "block": [64], "params": [{"ptr": "x"}],
                "alloc": [{"name": "x", "size": 1024}], "before": [{"buffer": "x", "file": "x.bin"}],
            });
            let directory = tempfile::tempdir().unwrap();
            std::fs::write(directory.path().join("k.ptx"), ptx).unwrap();
            std::fs::write(directory.path().join("x.bin"), [0; 1024]).unwrap();
            std::fs::write(directory.path().join("trace.yaml"), format!("version: 1\nlaunches: [{launch}]\n")).unwrap();
            let trace = Arc::new(Trace::open(directory.path()).unwrap());
            check(&trace, &CheckOptions::default(), &AtomicBool::new(is_interrupted)).unwrap()
        }

        /// Whether the races are errors, and not notes.
        fn do_harm(self, code: &str) -> bool {
            let report = self.check(code, false);
            assert!(report.coverage.gaps.is_empty(), "{self:?}: {}", report.coverage.gaps[0].why);
            assert!(report.findings.iter().all(|finding| finding.kind == Kind::Race), "{self:?}");
            let are_notes = report.notes.iter().any(|note| note.summary.contains("reaches nothing"));
            assert_eq!(are_notes, report.findings.is_empty(), "{self:?}");
            !are_notes
        }
    }

    #[test]
    fn racing_reads_that_are_dropped_in_every_window_are_notes() {
        for counters in all_counters() {
            assert!(!counters.do_harm("@%owns st.global.u32 [%out], %seen;"), "{counters:?}");
        }
    }

    #[test]
    fn racing_reads_that_an_interrupt_keeps_from_being_followed_are_undecided() {
        for counters in all_counters() {
            let report = counters.check("", true);
            assert!(report.findings.is_empty() && !report.is_clean(), "{counters:?}");
            assert!(report.notes[0].summary.ends_with("it is an error if the value is used"), "{counters:?}");
            assert!(report.coverage.gaps.iter().any(|gap| gap.why == Fate::WHY_UNKNOWN), "{counters:?}");
        }
    }

    #[test]
    fn one_racing_read_that_is_used_is_an_error_in_any_window() {
        for counters in all_counters() {
            for turn in 0..=LAST_TURN {
                let code = use_if(&format!("eq.u32 %p, %turn, {turn}"), "%seen");
                assert!(counters.do_harm(&code), "{counters:?}, turn {turn}");
            }
        }
    }

    #[test]
    fn a_value_is_followed_past_the_end_of_its_window() {
        let keep_first = "setp.eq.u32 %p, %turn, 0; @%p mov.u32 %kept, %seen;";
        let code = keep_first.to_owned() + &use_if(&format!("eq.u32 %p, %round, {}", ROUNDS - 1), "%kept");
        for counters in all_counters() {
            assert!(counters.do_harm(&code), "{counters:?}");
        }
    }

    #[test]
    fn the_first_read_can_race_with_the_last_write() {
        let race = format!(
            "setp.eq.u32 %p, %turn, 0; @%p ld.global.u32 %kept, [%x];
             mad.lo.u32 %r, %t, 100, %turn; setp.eq.u32 %p, %r, {LAST_TURN}; @%p st.global.u32 [%x], 1;"
        );
        for counters in all_counters() {
            assert!(!counters.do_harm(&race), "{counters:?}");
            assert!(counters.do_harm(&(race.clone() + &use_if("eq.u32 %p, %turn, 0", "%kept"))), "{counters:?}");
        }
    }
}
