//! The checkers. Each is one file or folder that implements [`Checker`], and is listed in [`all`].

mod barriers;
mod bounds;
mod fragments;
mod masks;
mod nan;
mod proxies;
mod race;
mod read_only;
mod tensor_memory;
mod uninitialised;
mod unset_registers;
mod wgmma;
mod wrapping;

pub use bounds::own_buffer;
pub use nan::{
    MadeValue, NanInputs, NanRule, NanScreen, NonFinite, check_without_ptx, made_without_ptx, non_finite_lanes,
};
pub use race::{Follower, RacingReads};
pub use uninitialised::{DefinedChanges, DefinedMemory};
pub use wrapping::SMALLEST_WATCHED_BUFFER;

use super::code::Code;
use super::observer::Checker;
use super::orders::polls_or_locks;
use super::report::{BlindSpot, Findings};
use crate::ir::Operation;
use crate::machine::memory::RegionId;
use crate::machine::{Launch, Memory, ThreadOrder};

/// What is known of a launch before it is checked.
#[derive(Clone, Copy)]
pub struct Setup<'s> {
    pub launch: &'s Launch,
    pub code: &'s Code<'s>,
    pub order: ThreadOrder,
    /// The regions that it writes, if the pre-pass got to its end.
    pub written: Option<&'s [RegionId]>,
    /// Whether the race checker keeps what is written even to large regions, which takes as much memory again. That
    /// only tells whether two racing writes have one value, so it waits until [`Checker::needs_all_values`] says so.
    pub keeps_all_values: bool,
    /// Whether any buffer is so large that a 32-bit offset into it can wrap.
    pub has_large_buffer: bool,
}

type Checkers<'s> = Vec<Box<dyn Checker + 's>>;

/// Every checker that the launch has work for. `memory` is what it starts from.
pub fn all<'s>(
    setup: &Setup<'s>,
    memory: &Memory,
    defined: &'s DefinedMemory,
    defined_after: &'s mut DefinedChanges,
    racing_reads: &'s mut RacingReads,
    nan_screen: Option<&'s NanScreen<'s>>,
    findings: &mut Findings,
) -> Checkers<'s> {
    let Setup { launch, code, .. } = *setup;
    let mut checkers: Checkers = vec![
        Box::new(bounds::Bounds::new(launch, code, memory)),
        Box::new(uninitialised::Uninitialised::new(launch, code, defined, defined_after)),
        Box::new(barriers::Barriers::default()),
        Box::new(masks::Masks::new(code)),
        Box::new(fragments::FragmentRows),
    ];
    checkers.extend(for_races(setup, racing_reads, findings));
    if let Some(loads) = read_only::ReadOnlyLoads::new(code) {
        checkers.push(Box::new(loads));
    }
    if let Some(rules) = tensor_memory::TensorMemoryRules::new(code) {
        checkers.push(Box::new(rules));
    }
    if let Some(registers) = unset_registers::UnsetRegisters::new(code) {
        checkers.push(Box::new(registers));
    }
    if setup.has_large_buffer {
        checkers.push(Box::new(wrapping::WrappingOffsets::new(code)));
    }
    if let Some(nans) = nan_screen.and_then(|screen| nan::Nans::new(code, screen)) {
        checkers.push(Box::new(nans));
    }
    findings.report.coverage.blind_spots.extend(blind_spots(code));
    checkers
}

/// The checkers whose findings are races.
pub fn for_races<'s>(setup: &Setup<'s>, racing_reads: &'s mut RacingReads, findings: &mut Findings) -> Checkers<'s> {
    let Setup { launch, code, .. } = *setup;
    let mut checkers = Checkers::new();
    if let Some(wgmma) = wgmma::WgmmaRegisters::new(code) {
        checkers.push(Box::new(wgmma));
    }
    match race::Races::new(setup, racing_reads) {
        Ok(races) => checkers.push(Box::new(races)),
        Err(why) => findings.add_gap(launch.number, format!("it was not checked for races: {why}")),
    }
    if let Some(proxies) = proxies::Proxies::new(code) {
        checkers.push(Box::new(proxies));
    }
    checkers
}

/// The defects that such code could have, and that none of the checkers looks for.
fn blind_spots(code: &Code) -> impl Iterator<Item = BlindSpot> {
    let has_fences = code.any(|it| matches!(it.operation, Operation::Fence(_)));
    [polls_or_locks(code).then_some(BlindSpot::OtherSchedules), has_fences.then_some(BlindSpot::FenceRules)]
        .into_iter()
        .flatten()
}
