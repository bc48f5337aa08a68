//! The file behind the memory that both wys and the program map. It is sparse: only pages that were touched take memory.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Arc;

use memmap2::{Advice, MmapOptions, MmapRaw, UncheckedAdvice};

use crate::machine::memory::Storage;

pub struct SharedFile {
    pub file: Arc<File>,
    map: Arc<MmapRaw>,
    /// Where the file starts in `map`.
    start: usize,
}

impl SharedFile {
    pub fn new(size: u64) -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let file = match unsafe { libc::memfd_create(c"wys".as_ptr(), libc::MFD_CLOEXEC) } {
            ..0 => return Err(io::Error::last_os_error()),
            // SAFETY: nothing else owns the new descriptor.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        file.set_len(size)?;
        // It can have huge pages only if it starts at one. So a first mapping takes the addresses, and a second is placed in it.
        let map = MmapOptions::new().len(size as usize + Storage::HUGE_PAGE).map_raw(&file)?;
        let start = map.as_ptr().align_offset(Storage::HUGE_PAGE);
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: it replaces a part of `map`, which nothing uses yet.
        let placed = unsafe {
            libc::mmap(map.as_mut_ptr().add(start).cast(), size as usize, access, flags, file.as_raw_fd(), 0)
        };
        if placed == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        map.advise(Advice::DontDump)?;
        Ok(Self { file: file.into(), map: map.into(), start })
    }

    pub fn storage(&self, offsets: Range<u64>) -> Storage {
        Storage::Part(self.map.clone(), self.start + offsets.start as usize..self.start + offsets.end as usize)
    }

    /// Gives whole pages back to the system, which leaves zeros.
    ///
    /// # Safety
    /// No storage may refer to them.
    pub unsafe fn release(&self, offsets: Range<u64>) {
        let (start, size) = (self.start + offsets.start as usize, (offsets.end - offsets.start) as usize);
        // SAFETY: the caller's.
        let _ = unsafe { self.map.unchecked_advise_range(UncheckedAdvice::Remove, start, size) };
    }

    /// Whether the system says that none of these bytes has a page.
    pub fn is_hole(&self, offsets: Range<u64>) -> bool {
        // SAFETY: it only moves the descriptor's position, which no read or write uses.
        match unsafe { libc::lseek(self.file.as_raw_fd(), offsets.start as libc::off_t, libc::SEEK_DATA) } {
            ..0 => io::Error::last_os_error().raw_os_error() == Some(libc::ENXIO),
            next_data => next_data as u64 >= offsets.end,
        }
    }
}
