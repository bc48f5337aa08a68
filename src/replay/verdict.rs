//! Comparing a launch's result with the recorded one, and telling a real mismatch from one that is nobody's fault.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Backend, Error, memory_before};
use crate::machine::memory::RegionId;
use crate::machine::{Loader, Machine, Memory, Options, Order, SLICE, Status};
use crate::trace::{self, Difference, Trace, TraceError};

/// Why a difference shows no fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Excuse {
    /// Running the threads in another order gave this buffer other contents.
    Scheduling,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch {
    pub region: RegionId,
    pub name: String,
    pub difference: Difference,
    pub excuse: Option<Excuse>,
}

impl std::fmt::Display for Mismatch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.difference.describe(&self.name, "the recording"))?;
        match self.excuse {
            Some(Excuse::Scheduling) => write!(f, ", as they may: they depend on the order in which threads run"),
            None => Ok(()),
        }
    }
}

/// Compares all that the launch changed, here or in the recording.
pub fn compare(computed: &mut Memory, recorded: &Memory, launch: &trace::Launch) -> Result<Vec<Mismatch>, TraceError> {
    let patched = launch.after.iter().flatten().map(|patch| computed.resolve(launch, &patch.target));
    let mut changed = patched.collect::<Result<Vec<_>, _>>()?;
    changed
        .extend(computed.visible_regions(launch.module).filter(|region| region.was_written()).map(|region| region.id));
    changed.sort_unstable();
    changed.dedup();
    let mut mismatches = Vec::new();
    for region in changed.into_iter().map(|id| computed.region(id)) {
        if let Some(difference) = Difference::between(region.bytes()?, recorded.region(region.id).bytes()?, region.ty) {
            mismatches.push(Mismatch { region: region.id, name: region.name.clone(), difference, excuse: None });
        }
    }
    Ok(mismatches)
}

/// Runs the launch again in other orders, and excuses each buffer whose contents that changes.
pub fn excuse(
    trace: &Arc<Trace>,
    number: usize,
    options: Options,
    mismatches: &mut [Mismatch],
    interrupt: &AtomicBool,
) {
    let run_in = |order| -> Result<Option<Memory>, Error> {
        let mut memory = memory_before(trace, number, &mut Backend::interpreter(options.fuse, 1), interrupt)?;
        let mut machine = Machine::new(Loader::new(options).launch(&mut memory, number)?).in_order(order);
        loop {
            match machine.run(&mut memory, &mut (), machine.clock() + SLICE) {
                Status::Finished => return Ok(Some(memory)),
                Status::Stopped if !interrupt.load(Relaxed) => {}
                _ => return Ok(None),
            }
        }
    };
    // A launch that cannot be run again excuses nothing.
    let Ok(Some(usual)) = run_in(Order::Usual) else { return };
    for order in [Order::Reversed, Order::Interleaved(1), Order::Interleaved(2)] {
        if mismatches.iter().any(|mismatch| mismatch.excuse.is_none())
            && let Ok(Some(other)) = run_in(order)
        {
            for mismatch in mismatches.iter_mut() {
                if usual.region(mismatch.region).bytes() != other.region(mismatch.region).bytes() {
                    mismatch.excuse = Some(Excuse::Scheduling);
                }
            }
        }
    }
}
