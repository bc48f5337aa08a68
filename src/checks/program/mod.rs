//! Checking what lies outside any one launch, from the trace's host log.
//!
//! [`races`] finds work and host code that use the same bytes in no certain order. It first picks out the [`suspects`]
//! by the buffers that each launch can reach, and runs only those launches again, for their exact [`footprint`]. So a
//! program that keeps to one stream costs nothing here. [`calls`] has refused calls, leaks and the host's bad accesses, and [`unset`] follows
//! unset bytes through copies.

mod byte_set;
mod calls;
mod classifier;
mod footprint;
mod history;
mod messages;
mod races;
mod spans;
mod suspects;
mod unset;
mod waiting;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use self::spans::add_runs;
pub use self::unset::UnsetCopies;
pub use self::waiting::may_wait_for_later_work;
use super::report::{BlindSpot, Findings, HostSide};
use crate::replay::Error;
use crate::trace::Trace;
use crate::trace::host::{Action, HostLog, MemoryKind};

/// `launches` are those that have been checked one by one. What the others touch is not known.
pub fn check(
    trace: &Arc<Trace>,
    launches: Range<usize>,
    seeks_leaks: bool,
    findings: &mut Findings,
    interrupt: &AtomicBool,
) -> Result<(), Error> {
    let log = trace.host_log()?;
    calls::report_refusals(log, findings);
    calls::report_bad_accesses(trace, log, findings);
    races::report(trace, log, launches, findings, interrupt)?;
    if seeks_leaks {
        calls::report_leaks(trace, log, findings);
    }
    findings.report.coverage.blind_spots.extend(blind_spots(trace, log));
    Ok(())
}

fn blind_spots(trace: &Trace, log: &HostLog) -> impl Iterator<Item = BlindSpot> {
    let is_one_bare_launch = matches!(&trace.launches[..], [only] if only.after.is_none());
    let lacks_launches = (0..trace.launches.len()).any(|number| log.launch(number).is_none());
    let is_watched = |process| {
        log.events.iter().any(|event| event.process == process && event.action == Action::Exit { watched: true })
    };
    let mut sharing: Vec<_> = (log.events.iter())
        .filter(|event| {
            matches!(event.action, Action::Allocate { memory: MemoryKind::Pinned | MemoryKind::Managed, .. })
        })
        .map(|event| event.process)
        .collect();
    sharing.dedup();
    [
        (lacks_launches && !is_one_bare_launch).then_some(BlindSpot::StreamOrder),
        (!sharing.into_iter().all(is_watched)).then_some(BlindSpot::HostAccesses),
    ]
    .into_iter()
    .flatten()
}

/// An event's part in a finding.
fn host_side(log: &HostLog, index: usize, action: String) -> HostSide {
    HostSide { action, stack: log.stack(&log.events[index]).to_vec() }
}

/// The launch that a finding about an event is filed under: the last one up to it, or else the first.
fn launch_near(log: &HostLog, index: usize) -> usize {
    log.events[..=index].iter().rev().find_map(|event| event.action.launch_number()).unwrap_or(0)
}
