//! Checking one launch on several threads, with the findings that one thread would make.
//!
//! Each thread runs some clusters under checkers of its own, while the machine makes sure that no two threads conflict
//! on a byte of global memory. If none do, no race lies between them, and each has seen just what one thread would have.
//! Their findings are then put together in the order of the clusters. In any other case nothing is kept, and the caller
//! checks the launch on one thread.

use super::checkers::{self, DefinedChanges, DefinedMemory, RacingReads, Setup};
use super::code::{Code, is_discard};
use super::observer::Dispatcher;
use super::prepass::regions_written_to;
use super::report::Findings;
use super::run::Run;
use crate::ir::{AddressSpace, Operation, ThreadScope};
use crate::machine::memory::RegionId;
use crate::machine::{Machine, Memory, Share, Status, ThreadOrder, run_in_shares};
use crate::replay::run_and_undo;
use crate::trace::TraceError;

/// A shorter launch takes less time than it does to set up checkers for each thread.
const LEAST_INSTRUCTIONS: u64 = 1 << 13;
/// A cluster that runs for longer may be in a loop without end, which only the pre-pass can prove.
const LONGEST_CLUSTER: u64 = 1 << 24;

/// What one thread made of its share.
struct Part {
    findings: Findings,
    defined: DefinedChanges,
}

/// The scopes of a program's atomic operations on global memory.
fn global_atomic_scopes(code: &Code) -> Vec<ThreadScope> {
    let scopes = code.ir.instructions.iter().filter_map(|it| match it.operation {
        Operation::Atomic(atomic) if !matches!(it.addresses[0].space, AddressSpace::Shared | AddressSpace::Cluster) => {
            Some(atomic.order.scope)
        }
        _ => None,
    });
    scopes.collect()
}

/// Runs the first cluster alone and undoes it. Returns how many instructions it takes, and the regions that it writes.
fn probe(mut machine: Machine, memory: &mut Memory) -> Result<Option<(u64, Vec<RegionId>)>, TraceError> {
    machine.restrict_to(0..1);
    run_and_undo(memory, |memory| {
        let has_finished = machine.run(memory, &mut (), LONGEST_CLUSTER) == Status::Finished;
        has_finished.then(|| (machine.clock(), regions_written_to(memory)))
    })
}

/// Returns whether the launch has been checked. If not, nothing has changed.
pub fn check(
    run: &Run,
    memory: &mut Memory,
    defined: &mut DefinedMemory,
    findings: &mut Findings,
) -> Result<bool, TraceError> {
    let Run { launch, options, .. } = *run;
    let scopes = global_atomic_scopes(run.code);
    // The machine lets threads share what they only reduce into, whatever the scope, and it ignores `discard`.
    let may_race_unseen = scopes.iter().any(|&scope| scope < ThreadScope::Device) || run.code.any(is_discard);
    let is_one_plain_run = run.order == ThreadOrder::Usual && options.orders.seeds.is_empty() && !options.seeks_nans;
    if !is_one_plain_run || may_race_unseen || !launch.can_run_on(options.jobs) {
        return Ok(false);
    }
    let Some((length, mut written)) = probe(run.machine(), memory)? else { return Ok(false) };
    if length.saturating_mul(launch.cluster_count()) < LEAST_INSTRUCTIONS {
        return Ok(false);
    }
    // Later clusters mostly write the regions that the first does. If they write others, it takes a second attempt.
    for _ in 0..2 {
        let expected = written.clone();
        let mut is_valid = false;
        let keeps_result = |memory: &Memory, parts: &[Part]| {
            written = regions_written_to(memory);
            let has_gaps = parts.iter().any(|part| !part.findings.report.coverage.gaps.is_empty());
            // Which reduction is the first to meet an unset value depends on all the others.
            let has_shared_cause = !scopes.is_empty() && parts.iter().any(|part| part.findings.has_certain_error());
            is_valid = written.iter().all(|id| expected.contains(id)) && !has_gaps && !has_shared_cause;
            is_valid && !options.keeps_history
        };
        let (known, at_start, order) = (&*findings, &*defined, run.order);
        let work = |share: &mut Share| {
            let code = Code::new(&launch.program);
            let (written, has_large_buffer) = (Some(&expected[..]), options.has_large_buffer);
            let setup = Setup { launch, code: &code, order, written, keeps_all_values: false, has_large_buffer };
            check_share(share, &setup, at_start, known.for_another_run(launch))
        };
        memory.forget_writes();
        let Some(parts) =
            run_in_shares(launch, memory, options.jobs, LONGEST_CLUSTER, run.interrupt, work, keeps_result)?
        else {
            break;
        };
        if is_valid {
            let (found, changes): (Vec<_>, Vec<_>) =
                parts.into_iter().map(|part| (part.findings, part.defined)).unzip();
            findings.absorb(launch, found);
            defined.apply(changes);
            return Ok(true);
        }
        if written.iter().all(|id| expected.contains(id)) {
            break;
        }
    }
    Ok(false)
}

fn check_share(share: &mut Share, setup: &Setup, at_start: &DefinedMemory, findings: Findings) -> Part {
    let mut part = Part { findings, defined: DefinedChanges::default() };
    let mut racing_reads = RacingReads::default();
    let checkers =
        checkers::all(setup, share.memory(), at_start, &mut part.defined, &mut racing_reads, None, &mut part.findings);
    let mut dispatcher = Dispatcher::new(setup, checkers, &mut part.findings);
    while let Some(first) = share.take_batch() {
        dispatcher.findings.batch = first;
        share.run_batch(first, &mut dispatcher);
        if dispatcher.needs_whole_launch() {
            share.give_up();
        }
    }
    dispatcher.finish();
    part
}
