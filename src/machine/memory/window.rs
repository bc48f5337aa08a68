//! The one place that touches device memory through raw pointers.
//!
//! Blocks run on several threads at once, and a kernel may race, so `&mut [u8]` cannot describe that memory. Every
//! access here is checked against its window first, so a race can give a stale or torn value and no more. Such a run is
//! then rolled back.

use std::cell::UnsafeCell;
use std::fs::File;
use std::hint::black_box;
use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use memmap2::{MmapMut, MmapOptions, MmapRaw};

use crate::machine::registers::lanes::{GROUP, GROUPS, Lanes, Mask, by_groups, lanes_of, selector};
use crate::machine::registers::pattern::{AffinePattern, Pointer};

/// Bytes that several threads may read and write at once.
pub enum Storage {
    Small(Box<[UnsafeCell<u8>]>),
    Mapped(MmapRaw),
    /// These bytes of a mapping, which no other storage has.
    Part(Arc<MmapRaw>, Range<usize>),
}

// SAFETY: shared access goes through `Window`, which is made for it, or through `bytes`, which is not used meanwhile.
unsafe impl Sync for Storage {}

impl From<Vec<u8>> for Storage {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Small(bytes.into_iter().map(UnsafeCell::new).collect())
    }
}

impl Storage {
    /// Below this size, a mapping costs more than it saves.
    pub const LARGE: usize = 1 << 20;
    pub const HUGE_PAGE: usize = 2 << 20;

    pub fn zeroed(size: usize) -> io::Result<Self> {
        if size < Self::LARGE {
            return Ok(vec![0; size].into());
        }
        let map: MmapMut = MmapOptions::new().len(size).no_reserve_swap().map_anon()?;
        // Only advice: without it, page faults take longer than a simple kernel does.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self::Mapped(map.into()))
    }

    /// A private copy of a file, of which pages are read when they are touched.
    pub fn copy_of(file: &File) -> io::Result<Self> {
        // SAFETY: another process could change the file, which is no worse than a racing kernel.
        Ok(Self::Mapped(unsafe { MmapOptions::new().no_reserve_swap().map_copy(file) }?.into()))
    }

    /// Gives this process its own copy of some pages at once. Copying each when it is first written is slower, and much
    /// slower on many threads, since every copy interrupts them all.
    pub fn prepare_to_write(&self, #[allow(unused_variables)] part: Range<usize>) {
        #[cfg(target_os = "linux")]
        match self {
            Self::Small(_) => {}
            Self::Mapped(map) => _ = map.advise_range(memmap2::Advice::PopulateWrite, part.start, part.len()),
            Self::Part(map, whole) => make_huge_page(map, whole.start + part.start..whole.start + part.end),
        }
    }

    /// The storage, as it is addressed from `start`.
    pub fn window(&self, start: u64) -> Window<'_> {
        let (host, len) = match self {
            Self::Small(cells) => (UnsafeCell::raw_get(cells.as_ptr()), cells.len()),
            Self::Mapped(map) => (map.as_mut_ptr(), map.len()),
            Self::Part(map, part) => {
                (map.as_mut_ptr().wrapping_add(part.start), part.end.min(map.len()).saturating_sub(part.start))
            }
        };
        Window { start, len: len as u64, host, memory: PhantomData }
    }

    pub fn bytes(&self) -> &[u8] {
        let window = self.window(0);
        // SAFETY: running a launch takes `&mut Memory`, so outside `machine` no window is in use while this lives.
        unsafe { std::slice::from_raw_parts(window.host, window.len as usize) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let window = self.window(0);
        // SAFETY: `&mut self` rules out any window.
        unsafe { std::slice::from_raw_parts_mut(window.host, window.len as usize) }
    }
}

/// Backs a range of shared memory with a huge page, if it is one. Filling that takes a quarter of the time that small pages do.
/// Most systems give shared memory huge pages only when they are asked for in this way, and may refuse.
#[cfg(target_os = "linux")]
fn make_huge_page(map: &MmapRaw, range: Range<usize>) {
    const MADV_COLLAPSE: libc::c_int = 25;
    let start = range.start + map.as_ptr().wrapping_add(range.start).align_offset(Storage::HUGE_PAGE);
    if start + Storage::HUGE_PAGE <= range.end.min(map.len()) {
        // Linux passes over a range that has no page yet.
        let _ = map.advise_range(memmap2::Advice::PopulateWrite, start, 1);
        // SAFETY: the range lies in the mapping, and keeps its contents.
        unsafe { libc::madvise(map.as_mut_ptr().add(start).cast(), Storage::HUGE_PAGE, MADV_COLLAPSE) };
    }
}

/// A run of device addresses and the host memory behind it.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    start: u64,
    len: u64,
    host: *mut u8,
    memory: PhantomData<&'a UnsafeCell<[u8]>>,
}

/// The checked places of a warp's `T`s: in each group, `STEP` of them apart.
pub struct Pattern<'a, T, const STEP: usize> {
    starts: [*mut T; GROUPS],
    memory: PhantomData<Window<'a>>,
}

pub enum Patterned<'a, T> {
    /// The lanes of each group share one place.
    Same(Pattern<'a, T, 0>),
    Contiguous(Pattern<'a, T, 1>),
}

impl<T, const STEP: usize> Pattern<'_, T, STEP> {
    /// Asks the processor for the memory that lies `distance` bytes further on, which need not exist.
    #[inline(always)]
    pub fn prefetch(&self, distance: u64) {
        for start in self.starts {
            prefetch(start.wrapping_byte_add(distance as usize).cast());
        }
    }
}

#[inline(always)]
fn prefetch(#[allow(unused_variables)] place: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it does not fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(place.cast())
    }
}

impl<T: Pod, const STEP: usize> Pattern<'_, T, STEP> {
    #[inline(always)]
    pub fn get(&self, lane: usize) -> T {
        // SAFETY: `Window::pattern` checked each group from its first lane to its last.
        unsafe { self.starts[lane / GROUP].add(lane % GROUP * STEP).read_unaligned() }
    }

    #[inline(always)]
    pub fn set(&self, lane: usize, value: T) {
        // SAFETY: as for `get`.
        unsafe { self.starts[lane / GROUP].add(lane % GROUP * STEP).write_unaligned(value) }
    }
}

/// The places in a window of one `T` for each lane, all checked. An inactive lane's is the start of the window.
pub struct Places<'a, A, T> {
    window: Window<'a>,
    offsets: &'a Lanes<A>,
    ty: PhantomData<T>,
}

impl<'a> Window<'a> {
    pub const EMPTY: Self = Self { start: 0, len: 0, host: std::ptr::dangling_mut(), memory: PhantomData };

    pub fn over(bytes: &'a mut [u8], start: u64) -> Self {
        Self { start, len: bytes.len() as u64, host: bytes.as_mut_ptr(), memory: PhantomData }
    }

    /// The same memory, with `distance` added to its addresses.
    #[inline(always)]
    pub fn moved(self, distance: u64) -> Self {
        Self { start: self.start.wrapping_add(distance), ..self }
    }

    #[inline(always)]
    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.len
    }

    /// The `len` bytes at `address`, if they all lie inside.
    #[inline(always)]
    pub fn part(self, address: u64, len: usize) -> Option<Self> {
        let offset = address.wrapping_sub(self.start);
        let fits = self.len.checked_sub(len as u64).is_some_and(|last| offset <= last);
        fits.then(|| Self { start: address, len: len as u64, host: self.host.wrapping_add(offset as usize), ..self })
    }

    pub fn copy_to(self, bytes: &mut [u8]) {
        assert_eq!(bytes.len() as u64, self.len);
        // SAFETY: the window is valid for its length, and `bytes` is borrowed exclusively, so they do not overlap.
        unsafe { self.host.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) }
    }

    pub fn copy_from(self, bytes: &[u8]) {
        assert_eq!(bytes.len() as u64, self.len);
        // SAFETY: the window is valid for its length.
        unsafe { self.host.copy_from(bytes.as_ptr(), bytes.len()) }
    }

    /// Checks all lanes, active or not, at once, if their addresses form a pattern that suits `T`.
    #[inline(always)]
    pub fn pattern<T>(self, pattern: &AffinePattern, lowest: u64) -> Option<Patterned<'a, T>> {
        let (starts, extent) = pattern.starts_and_extent();
        let place = lowest.wrapping_sub(self.start);
        if place > self.len.checked_sub(u64::from(extent) + size_of::<T>() as u64)?
            || !pattern.is_aligned(lowest, size_of::<T>())
        {
            return None;
        }
        let host = self.host.wrapping_add(place as usize);
        let starts = std::array::from_fn(|group| host.wrapping_add(starts[group] as usize).cast());
        match pattern.step() {
            0 => Some(Patterned::Same(Pattern { starts, memory: PhantomData })),
            step if step == size_of::<T>() => Some(Patterned::Contiguous(Pattern { starts, memory: PhantomData })),
            _ => None,
        }
    }

    /// Checks the address of every active lane at once. `offsets` is room to work in.
    #[inline(always)]
    pub fn places<'o, A: Pointer, T>(
        self,
        bases: &Lanes<A>,
        offset: u64,
        active: Mask,
        offsets: &'o mut Lanes<A>,
    ) -> Option<Places<'o, A, T>>
    where
        'a: 'o,
    {
        // With a window this small, an offset is inside if neither it nor the room after it is negative.
        let is_near = self.len <= A::MAX / 2 && self.start <= A::MAX - self.len;
        let last = self.len.checked_sub(size_of::<T>() as u64).filter(|_| is_near)?;
        let distance = offset.wrapping_sub(self.start);
        by_groups(
            offsets,
            #[inline(always)]
            |_, lane| bases[lane].plus(distance) & A::zeroed().plus(selector(active, lane) as u64),
            #[inline(always)]
            |offsets, lane, offset| offsets[lane] = offset,
        );
        // `black_box` keeps the compiler from taking the vectors apart.
        let offsets = black_box(&*offsets);
        let mut faults = A::zeroed();
        let [last, sign, misaligned] =
            [last, A::MAX / 2 + 1, size_of::<T>() as u64 - 1].map(|bits| A::zeroed().plus(bits));
        for &offset in offsets {
            faults = faults | offset & (sign | misaligned) | last.plus(offset.widen().wrapping_neg()) & sign;
        }
        let is_valid = black_box(faults) == A::zeroed() && self.start.is_multiple_of(size_of::<T>() as u64);
        is_valid.then_some(Places { window: self, offsets, ty: PhantomData })
    }

    /// Reads for a few lanes, checking each as it comes. Returns `None` at the first that is not valid.
    #[inline(always)]
    pub fn gather_few<T: Pod>(self, address: impl Fn(usize) -> u64, active: Mask, values: &mut Lanes<T>) -> Option<()> {
        let last = self.len.checked_sub(size_of::<T>() as u64)?;
        for lane in lanes_of(active) {
            let address = address(lane);
            let size = size_of::<T>() as u64;
            let place =
                Some(address.wrapping_sub(self.start)).filter(|&at| at <= last && address.is_multiple_of(size))?;
            // A lane on its own often walks along a row.
            prefetch(self.host.wrapping_add(place as usize + 48));
            // SAFETY: the value starts no later than `last`.
            values[lane] = unsafe { self.host.add(place as usize).cast::<T>().read_unaligned() };
        }
        Some(())
    }
}

impl<A: Pointer, T: Pod> Places<'_, A, T> {
    #[inline(always)]
    pub fn get(&self, lane: usize) -> T {
        // SAFETY: `Window::places` checked every offset.
        unsafe { self.window.host.add(self.offsets[lane].widen() as usize).cast::<T>().read_unaligned() }
    }

    #[inline(always)]
    pub fn set(&self, lane: usize, value: T) {
        // SAFETY: `Window::places` checked every offset.
        unsafe { self.window.host.add(self.offsets[lane].widen() as usize).cast::<T>().write_unaligned(value) }
    }
}
