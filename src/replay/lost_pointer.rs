//! Telling a kernel's bad access from one through a pointer that only the recording device could follow.
//!
//! A trace has no device heap, and a replay puts variables and functions elsewhere than a GPU did. If one launch stores
//! such an address and a later one follows it, the access or the call fails here though the program is right.

use crate::machine::memory::{Region, RegionId};
use crate::machine::{Cause, Fault, Memory};
use crate::trace::{Launch, Param, Target, Trace, little_endian};

/// How far past such a pointer an access may be, and still count as made through it.
const REACH: u64 = 1 << 20;
/// Smaller numbers are far more likely to be counts than addresses.
const LOWEST_POINTER: u64 = 1 << 28;

/// Whether wys knows what is, or was, at an address.
fn is_known(memory: &Memory, address: u64) -> bool {
    memory.pointee(address).is_some() || memory.freed_at(address).is_some()
}

/// Why a fault of launch `number` may not be the kernel's, if that is so.
pub fn lost_pointer(trace: &Trace, memory: &Memory, number: usize, fault: &Fault) -> Option<String> {
    // If it failed on the device too, nothing speaks for the kernel.
    let launch = trace.launch(number).ok().filter(|launch| launch.after.is_some())?;
    match fault.cause {
        Cause::BadCall(address) => lost_function(memory, launch, address),
        _ => lost_memory(trace, memory, launch, fault.cause.bad_access()?.address),
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.chunks_exact(8).map(little_endian)
}

/// The words of the params that are not pointers into buffers.
fn given_words(launch: &Launch) -> impl Iterator<Item = u64> {
    launch.params.iter().flat_map(|param| match param {
        Param::Scalar(scalar) => words(&scalar.to_bytes()).collect(),
        Param::Bytes(bytes) => words(bytes).collect(),
        Param::Pointer { .. } => Vec::new(),
    })
}

/// The host may have copied the address too, so it counts wherever the launch can have found it.
fn lost_function(memory: &Memory, launch: &Launch, address: u64) -> Option<String> {
    let holds_it = |region: &Region| region.bytes().is_ok_and(|bytes| words(bytes).any(|word| word == address));
    let is_recorded =
        given_words(launch).any(|word| word == address) || memory.visible_regions(launch.module).any(holds_it);
    let why = "it calls a function by the address that the recording's GPU gave it, which the trace cannot translate";
    (address != 0 && is_recorded).then(|| why.into())
}

fn lost_memory(trace: &Trace, memory: &Memory, launch: &Launch, address: u64) -> Option<String> {
    let leads_there =
        |word: u64| word >= LOWEST_POINTER && address.wrapping_sub(word) < REACH && !is_known(memory, word);
    let leads_to_heap = |word| leads_there(word) && memory.region(RegionId::Heap).contains(word);
    if launch.depth > Some(0) && given_words(launch).any(leads_to_heap) {
        return Some("its parent gave it a pointer into the device heap, which the trace does not have".into());
    }
    let patches = trace.launches[..launch.number].iter().filter_map(|launch| launch.after.as_ref()).flatten();
    let results: rustc_hash::FxHashSet<_> = patches
        .map(|patch| match &patch.target {
            Target::Buffer(id) => trace.buffer(*id).name.as_str(),
            Target::Symbol(name) => name,
        })
        .collect();
    let holder = memory
        .regions()
        .filter(|region| results.contains(region.name.as_str()))
        .find(|region| region.bytes().is_ok_and(|bytes| words(bytes).any(leads_there)))?;
    Some(format!(
        "it follows a pointer that an earlier launch left in `{}`, to memory that the trace does not have, such as the \
         device heap or a variable",
        holder.name
    ))
}
