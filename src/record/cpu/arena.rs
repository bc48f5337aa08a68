//! A range of addresses that the program has set aside, and the allocations in it.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Arc;

use memmap2::{MmapRaw, UncheckedAdvice};

use super::protocol::Order;
use crate::machine::memory::Storage;
use crate::record::process::RangeMap;
use crate::record::remote::Link;

/// As `cudaMalloc` aligns.
pub const ALIGNMENT: u64 = 512;
/// The most that is left empty after an allocation, so that an overrun does not land in the next.
const MAX_GAP: u64 = 1 << 20;

pub struct Arena {
    pub range: Range<u64>,
    /// The memory that the program sees there, if it can.
    shared: Option<Arc<MmapRaw>>,
    taken: RangeMap<()>,
    /// Freed addresses are used again only when there are no others, so that a stale pointer is caught.
    next: u64,
}

impl Arena {
    /// Addresses at which the program itself faults. They are the same in every run, if they are free.
    pub fn for_device(link: &mut Link) -> io::Result<Self> {
        Self::new(link, 0x2000_0000_0000, 1 << 40, None)
    }

    pub fn shared(link: &mut Link) -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let file = match unsafe { libc::memfd_create(c"wys".as_ptr(), libc::MFD_CLOEXEC) } {
            ..0 => return Err(io::Error::last_os_error()),
            // SAFETY: nothing else owns the new descriptor.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        file.set_len(1 << 38)?;
        Self::new(link, 0x2100_0000_0000, file.metadata()?.len(), Some(file))
    }

    fn new(link: &mut Link, hint: u64, size: u64, file: Option<File>) -> io::Result<Self> {
        let shared = file.as_ref().map(MmapRaw::map_raw).transpose()?.map(Arc::new);
        shared.iter().try_for_each(|map| map.advise(memmap2::Advice::DontDump))?;
        let file = file.as_ref().map(|file| format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()));
        match link.order(Order::Map { hint, size, file })? {
            0 => Err(io::Error::other(format!("the program cannot set {size} addresses aside; see `ulimit -v`"))),
            start => Ok(Self { range: start..start + size, shared, taken: RangeMap::default(), next: start }),
        }
    }

    pub fn allocate(&mut self, size: u64, align: u64) -> Option<u64> {
        let room = size.checked_add(size.clamp(ALIGNMENT, MAX_GAP))?;
        let fit = |gap: Range<u64>| {
            gap.start.checked_next_multiple_of(align).filter(|&start| gap.end.saturating_sub(start) >= room)
        };
        let mut gaps = [self.next, self.range.start].into_iter().flat_map(|from| self.taken.gaps(from..self.range.end));
        let start = gaps.find_map(fit)?;
        self.next = start + room;
        self.taken.insert(start..self.next, ());
        Some(start)
    }

    pub fn free(&mut self, address: u64) {
        const PAGE: u64 = 64 << 10;
        for (range, ()) in self.taken.remove(address..address + 1) {
            let (start, end) = (range.start.next_multiple_of(PAGE), range.end / PAGE * PAGE);
            if let Some(map) = self.shared.as_ref().filter(|_| start < end) {
                let (offset, size) = ((start - self.range.start) as usize, (end - start) as usize);
                // SAFETY: it zeroes only pages of the allocation that has ended, whose storage is gone.
                let _ = unsafe { map.unchecked_advise_range(UncheckedAdvice::Remove, offset, size) };
            }
        }
    }

    /// What lies behind a part of an allocation, if the program can see it too.
    pub fn storage(&self, address: u64, size: u64) -> Option<Storage> {
        let offset = self.range.contains(&address).then(|| (address - self.range.start) as usize)?;
        Some(Storage::Part(self.shared.clone()?, offset..offset + size as usize))
    }
}
