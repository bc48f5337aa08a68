//! A range of addresses that the program has set aside, and the allocations in it.

use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

use indicatif::HumanBytes;

use super::shared_file::SharedFile;
use super::{DeviceMemory, Kind};
use crate::emulator::protocol::Order;
use crate::machine::memory::Storage;
use crate::record::RangeMap;
use crate::record::remote::Link;

/// As `cudaMalloc` aligns.
pub const ALIGNMENT: u64 = 512;
/// The most that is left empty after an allocation, so that an overrun does not land in the next.
const MAX_GAP: u64 = 1 << 20;

const DEVICE_START: u64 = 0x2000_0000_0000;
const DEVICE_SIZE: u64 = 1 << 40;
const SHARED_START: u64 = DEVICE_START + DEVICE_SIZE;
const SHARED_SIZE: u64 = 1 << 38;
/// The largest page size of any Linux.
const PAGE: u64 = 64 << 10;

/// The shared arena is a file, and takes addresses in both processes. Under `ulimit -v` it gets an eighth of those.
fn largest_shared_size(process: u32) -> u64 {
    const THIS_PROCESS: u32 = 0;
    let soft_limit = |process: u32, resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: with a null new limit, the call only fills in the old one.
        unsafe { libc::prlimit(process as libc::pid_t, resource, std::ptr::null(), &mut limit) };
        limit.rlim_cur
    };
    let addresses = soft_limit(THIS_PROCESS, libc::RLIMIT_AS).min(soft_limit(process, libc::RLIMIT_AS));
    SHARED_SIZE.min(addresses / 8).min(soft_limit(THIS_PROCESS, libc::RLIMIT_FSIZE)) / PAGE * PAGE
}

pub struct Arena {
    pub range: Range<u64>,
    /// The memory that the program sees there, if it can.
    file: Option<SharedFile>,
    taken: RangeMap<()>,
    /// Freed addresses are used again only when there are no others, so that a stale pointer is caught.
    next: u64,
}

impl Arena {
    /// Addresses at which the program itself faults. They are the same in every run, if they are free.
    pub fn for_device(link: &mut Link) -> io::Result<Self> {
        let start = match link.request(&Order::Map { hint: DEVICE_START, size: DEVICE_SIZE, file: None })? {
            // `ulimit -v` forbids reserving so many. Linux maps nothing this far from a program's other memory.
            0 => DEVICE_START,
            start => start,
        };
        Ok(Self::new(start..start + DEVICE_SIZE, None))
    }

    /// Memory that is mapped both in `process` and in wys.
    pub fn shared(process: u32, link: &mut Link) -> io::Result<Self> {
        let size = largest_shared_size(process);
        let shared = SharedFile::new(size)?;
        let path = format!("/proc/{}/fd/{}", std::process::id(), shared.file.as_raw_fd());
        match link.request(&Order::Map { hint: SHARED_START, size, file: Some(path) })? {
            0 => {
                Err(io::Error::other(format!("it cannot map {} for pinned memory; see `ulimit -v`", HumanBytes(size))))
            }
            start => Ok(Self::new(start..start + size, Some(shared))),
        }
    }

    fn new(range: Range<u64>, file: Option<SharedFile>) -> Self {
        Self { next: range.start, range, file, taken: RangeMap::default() }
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
        for (range, ()) in self.taken.remove(address..address + 1) {
            // A page that several small allocations share is given back with the last of them.
            let pages = range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE);
            let around = pages.start.max(self.range.start)..pages.end.min(self.range.end);
            let unused = self.taken.gaps(around).into_iter().find(|gap| gap.contains(&range.start)).unwrap_or(range);
            let start = unused.start.next_multiple_of(PAGE);
            let end = unused.end / PAGE * PAGE;
            if let Some(shared) = self.file.as_ref().filter(|_| start < end) {
                // SAFETY: no allocation is left on these pages, so no storage refers to them.
                unsafe { shared.release(start - self.range.start..end - self.range.start) };
            }
        }
    }

    /// What lies behind a part of an allocation, if the program can see it too.
    pub fn storage(&self, address: u64, size: u64) -> Option<Storage> {
        let (shared, offsets) = self.in_file(&(address..address + size))?;
        Some(shared.storage(offsets))
    }

    /// Whether these addresses are known to have no memory yet. They hold zeros, and reading those would take memory.
    pub fn is_untouched(&self, addresses: &Range<u64>) -> bool {
        self.in_file(addresses).is_some_and(|(shared, offsets)| shared.is_hole(offsets))
    }

    fn in_file(&self, addresses: &Range<u64>) -> Option<(&SharedFile, Range<u64>)> {
        let shared = self.file.as_ref().filter(|_| self.range.contains(&addresses.start))?;
        Some((shared, addresses.start - self.range.start..addresses.end - self.range.start))
    }
}

impl DeviceMemory {
    /// Lets wys reach pinned and managed memory on the program's behalf, while the program itself cannot.
    pub fn share_with_host(&self) {
        if let Some(shared) = &self.shared.file {
            self.host.share(self.shared.range.clone(), shared.file.clone());
        }
    }

    /// Whether a fault at this address may come from wys's protection of work in flight.
    pub fn may_be_protected(&self, address: u64) -> bool {
        self.shared.range.contains(&address)
            || self.at(address).is_some_and(|(_, found)| matches!(found.kind, Kind::Registered(_)))
    }
}
