//! Searching back through a trace for whoever last wrote some bytes.
//!
//! A patch may be wider than the change that it records, and a framework's pool comes and goes in a trace under many
//! names. So a patch counts as a write only where it changes what the trace last showed at that address.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::walker::Walker;
use crate::machine::memory::RegionId;
use crate::replay::{Backend, Error};
use crate::trace::{BufferId, Launch, Patch, Target, Trace, TraceError};

/// Some bytes of a region, by their offsets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegionBytes {
    pub region: RegionId,
    pub bytes: Range<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Writer<T> {
    /// A launch with PTX, and what the caller found in it.
    Kernel { launch: usize, found: T },
    /// A launch without PTX. With `or_host`, the trace does not show the bytes before it, so the host may have set them.
    WithoutPtx { launch: usize, or_host: bool },
    /// The host, before this launch.
    Host { before: usize },
    /// Nothing, since the buffer was allocated before this launch.
    Unwritten { allocated_before: usize },
    /// Nothing: a variable still has its initial value, or the device heap was never written there.
    Initial,
}

/// Who last wrote any byte of `location` before the start of launch `number`.
///
/// `search_kernel` is asked about each earlier launch that has PTX, newest first, until it finds a store.
pub fn writer_before<T, E: From<Error>>(
    trace: &Arc<Trace>,
    number: usize,
    location: RegionBytes,
    backend: &mut Backend,
    interrupt: &AtomicBool,
    mut search_kernel: impl FnMut(usize) -> Result<Option<T>, E>,
) -> Result<Writer<T>, E> {
    let mut search = Search { trace, backend, interrupt, number, location, unchanged_by_host: None };
    let mut writer = search.undo_host()?;
    loop {
        if let Some(writer) = writer {
            return Ok(writer);
        }
        let launch = search.number;
        writer = if trace.launches[launch].no_ptx.is_some() {
            search.undo_launch_without_ptx()?
        } else if let Some(found) = search_kernel(launch)? {
            Some(Writer::Kernel { launch, found })
        } else {
            search.undo_host()?
        };
    }
}

/// Each `undo_` step either names the writer, or moves to the end of an earlier launch.
struct Search<'a> {
    trace: &'a Arc<Trace>,
    backend: &'a mut Backend,
    interrupt: &'a AtomicBool,
    number: usize,
    location: RegionBytes,
    /// The launch before which the host set the bytes to what they were. It is the writer if there is no other.
    unchanged_by_host: Option<usize>,
}

/// A location as it was at the end of a launch.
struct Earlier {
    launch: usize,
    location: RegionBytes,
}

impl<'a> Search<'a> {
    /// Steps back from the start of the launch, over what the host did before it.
    fn undo_host<T>(&mut self) -> Result<Option<Writer<T>>, Error> {
        let before = self.number;
        let is_set = self.is_covered_by(&self.launch().before)?;
        let earlier = if self.is_allocated_here() {
            self.in_earlier_pool_buffer()
        } else {
            before.checked_sub(1).map(|launch| Earlier { launch, location: self.location.clone() })
        };
        if let Some(earlier) = earlier {
            let is_untouched = !is_set && !self.is_allocated_here();
            if is_untouched || self.contents_after(&earlier)? == self.contents_at_start()? {
                self.unchanged_by_host = self.unchanged_by_host.or(is_set.then_some(before));
                self.move_to(earlier);
                return Ok(None);
            }
        }
        Ok(Some(match self.unchanged_by_host {
            _ if is_set => Writer::Host { before },
            Some(before) => Writer::Host { before },
            None if self.is_allocated_here() => Writer::Unwritten { allocated_before: before },
            None => Writer::Initial,
        }))
    }

    /// Steps back from the end of a launch without PTX, and then over what the host did before it.
    fn undo_launch_without_ptx<T>(&mut self) -> Result<Option<Writer<T>>, Error> {
        let launch = self.number;
        if !self.is_covered_by(self.launch().after.as_deref().unwrap_or_default())? {
            return self.undo_host();
        }
        let result = self.contents_after(&Earlier { launch, location: self.location.clone() })?;
        // The recorder saves no inputs for such a launch, so a buffer that is new here only seems to hold zeros.
        let is_start_unknown = self.is_allocated_here() && !self.is_covered_by(&self.launch().before)?;
        if is_start_unknown && let Some(earlier) = self.in_earlier_pool_buffer() {
            if self.contents_after(&earlier)? != result {
                return Ok(Some(Writer::WithoutPtx { launch, or_host: false }));
            }
            self.move_to(earlier);
            return Ok(None);
        }
        if self.contents_at_start()? == result {
            return self.undo_host();
        }
        Ok(Some(Writer::WithoutPtx { launch, or_host: is_start_unknown }))
    }

    fn move_to(&mut self, earlier: Earlier) {
        self.number = earlier.launch;
        self.location = earlier.location;
    }

    fn launch(&self) -> &'a Launch {
        &self.trace.launches[self.number]
    }

    fn is_allocated_here(&self) -> bool {
        matches!(self.location.region, RegionId::Buffer(id) if self.launch().alloc.contains(&id))
    }

    fn is_covered_by(&self, patches: &[Patch]) -> Result<bool, TraceError> {
        let RegionBytes { region, bytes } = &self.location;
        for patch in patches {
            let is_target = match (&patch.target, *region) {
                (Target::Buffer(id), _) => *region == RegionId::Buffer(*id),
                (Target::Symbol(name), RegionId::Variable(module, index)) => {
                    module == self.launch().module && self.trace.module(module)?.variables()[index].name == *name
                }
                (Target::Symbol(_), _) => false,
            };
            if is_target && patch.offset < bytes.end && bytes.start < patch.offset + patch.file.measure()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The same addresses in the part of a pool that last held them, if the location is in a pool.
    fn in_earlier_pool_buffer(&self) -> Option<Earlier> {
        let RegionBytes { region: RegionId::Buffer(id), bytes } = &self.location else { return None };
        let buffer = Some(self.trace.buffer(*id)).filter(|buffer| buffer.pooled)?;
        let addresses = buffer.address + bytes.start..buffer.address + bytes.end;
        let holders = self.trace.buffers.iter().enumerate().filter(|(_, other)| {
            let has_ended = !other.lifetime.is_empty() && other.lifetime.end <= self.number;
            has_ended && other.address <= addresses.start && addresses.end <= other.address + other.size
        });
        let (index, holder) = holders.max_by_key(|(_, other)| other.lifetime.end).filter(|(_, other)| other.pooled)?;
        let bytes = addresses.start - holder.address..addresses.end - holder.address;
        let location = RegionBytes { region: RegionId::Buffer(BufferId(index)), bytes };
        Some(Earlier { launch: holder.lifetime.end - 1, location })
    }

    fn contents_at_start(&mut self) -> Result<Vec<u8>, Error> {
        let mut walker = Walker::at(self.trace, self.number, self.backend, self.interrupt)?;
        Ok(contents(&mut walker, &self.location)?)
    }

    fn contents_after(&mut self, earlier: &Earlier) -> Result<Vec<u8>, Error> {
        let mut walker = Walker::at(self.trace, earlier.launch, self.backend, self.interrupt)?;
        walker.finish(self.backend, self.interrupt)?;
        Ok(contents(&mut walker, &earlier.location)?)
    }
}

fn contents(walker: &mut Walker, location: &RegionBytes) -> Result<Vec<u8>, TraceError> {
    if let RegionId::Variable(module, _) = location.region {
        walker.memory.add_module(module, walker.trace().module(module)?)?;
    }
    let bytes = walker.memory.region(location.region).bytes()?;
    Ok(bytes[location.bytes.start as usize..bytes.len().min(location.bytes.end as usize)].to_vec())
}
