//! The one place that touches device memory through raw pointers.
//!
//! Blocks run on several threads at once, and a kernel may race, so `&mut [u8]` cannot describe that memory. Every
//! access here is checked against its window first; a race can give a stale or torn value, as on a GPU, and no more.

use std::cell::UnsafeCell;
use std::fs::File;
use std::io;
use std::marker::PhantomData;

use bytemuck::Pod;
use memmap2::{MmapMut, MmapOptions, MmapRaw};

use crate::machine::registers::{LANES, Lanes, Mask, each_lane, lanes_of};

/// Bytes that several threads may read and write at once.
pub enum Storage {
    Small(Box<[UnsafeCell<u8>]>),
    Mapped(MmapRaw),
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

    /// The storage, as it is addressed from `start`.
    pub fn window(&self, start: u64) -> Window<'_> {
        let (host, len) = match self {
            Self::Small(cells) => (UnsafeCell::raw_get(cells.as_ptr()), cells.len()),
            Self::Mapped(map) => (map.as_mut_ptr(), map.len()),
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

/// A lane's address, before the instruction's offset is added.
pub trait Pointer: Pod + Eq + Send + Sync + std::ops::BitOr<Output = Self> + std::ops::BitXor<Output = Self> {
    /// Adds, wrapping at the pointer's own width.
    fn plus(self, offset: u64) -> Self;
    fn widen(self) -> u64;
}

impl Pointer for u32 {
    #[inline(always)]
    fn plus(self, offset: u64) -> Self {
        self.wrapping_add(offset as u32)
    }

    #[inline(always)]
    fn widen(self) -> u64 {
        self.into()
    }
}

impl Pointer for u64 {
    #[inline(always)]
    fn plus(self, offset: u64) -> Self {
        self.wrapping_add(offset)
    }

    #[inline(always)]
    fn widen(self) -> u64 {
        self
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

/// Lanes are tested for a pattern in groups this large, so that a block 8 or 16 threads wide still shows one.
const GROUP: usize = 8;
const GROUPS: usize = LANES / GROUP;

/// Whether each group's addresses rise by `step` from lane to lane.
#[inline(always)]
fn rises_by<A: Pointer>(bases: &Lanes<A>, step: usize) -> bool {
    let mut stray = A::zeroed();
    for lane in 0..LANES {
        stray = stray | bases[lane] ^ bases[lane / GROUP * GROUP].plus((lane % GROUP * step) as u64);
    }
    stray == A::zeroed()
}

/// The places in a window of one `T` for each lane, all checked. An inactive lane's is the start of the window.
pub struct Places<'a, T> {
    window: Window<'a>,
    offsets: Lanes<u64>,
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

    /// The host address of `N` values at the first address of each group, if all are inside and aligned.
    #[inline(always)]
    fn group_starts<A: Pointer, T, const N: usize>(
        self,
        bases: &Lanes<A>,
        offset: u64,
    ) -> Option<[*mut [T; N]; GROUPS]> {
        let mut starts = [std::ptr::null_mut(); GROUPS];
        let mut low_bits = 0;
        for (group, start) in starts.iter_mut().enumerate() {
            let address = bases[group * GROUP].plus(offset).widen();
            *start = self.part(address, size_of::<[T; N]>())?.host.cast();
            low_bits |= address;
        }
        low_bits.is_multiple_of(size_of::<T>() as u64).then_some(starts)
    }

    /// Loads for a whole warp at once, if its addresses are contiguous or equal within each group, and valid.
    #[inline(always)]
    pub fn load_pattern<A: Pointer, T: Pod>(self, bases: &Lanes<A>, offset: u64) -> Option<Lanes<T>> {
        let mut values = [T::zeroed(); LANES];
        if bases[1] != bases[0] {
            let starts = rises_by(bases, size_of::<T>()).then(|| self.group_starts::<A, T, GROUP>(bases, offset))??;
            for (group, start) in values.as_chunks_mut::<GROUP>().0.iter_mut().zip(starts) {
                // SAFETY: `group_starts` checked it.
                *group = unsafe { start.read_unaligned() };
            }
        } else {
            let starts = rises_by(bases, 0).then(|| self.group_starts::<A, T, 1>(bases, offset))??;
            for (group, start) in values.as_chunks_mut::<GROUP>().0.iter_mut().zip(starts) {
                // SAFETY: `group_starts` checked it.
                *group = [unsafe { start.read_unaligned() }[0]; GROUP];
            }
        }
        Some(values)
    }

    /// Stores for a whole warp at once, if its addresses are contiguous within each group, and valid.
    #[inline(always)]
    pub fn store_pattern<A: Pointer, T: Pod>(self, bases: &Lanes<A>, offset: u64, values: &Lanes<T>) -> Option<()> {
        let starts = rises_by(bases, size_of::<T>()).then(|| self.group_starts::<A, T, GROUP>(bases, offset))??;
        for (group, start) in values.as_chunks::<GROUP>().0.iter().zip(starts) {
            // SAFETY: `group_starts` checked it.
            unsafe { start.write_unaligned(*group) };
        }
        Some(())
    }

    /// Checks the address of every active lane at once.
    #[inline(always)]
    pub fn places<A: Pointer, T>(self, bases: &Lanes<A>, offset: u64, active: Mask) -> Option<Places<'a, T>> {
        let last = self.len.checked_sub(size_of::<T>() as u64)?;
        let offsets = each_lane(
            #[inline(always)]
            |lane| {
                let place = bases[lane].plus(offset).widen().wrapping_sub(self.start);
                if u64::from(active) & 1 << lane != 0 { place } else { 0 }
            },
        );
        let (mut all, mut room) = (0, 0);
        for offset in offsets {
            (all, room) = (all | offset, room | last.wrapping_sub(offset));
        }
        // Windows are far smaller than 2^63, so an offset is inside if neither it nor the room after it is negative.
        let valid = (all | room) >> 63 == 0 && (all | self.start).is_multiple_of(size_of::<T>() as u64);
        valid.then_some(Places { window: self, offsets, ty: PhantomData })
    }
}

impl<T: Pod> Places<'_, T> {
    #[inline(always)]
    pub fn get(&self, lane: usize) -> T {
        // SAFETY: `Window::places` checked every offset.
        unsafe { self.window.host.add(self.offsets[lane] as usize).cast::<T>().read_unaligned() }
    }

    #[inline(always)]
    pub fn set(&self, lane: usize, value: T) {
        // SAFETY: `Window::places` checked every offset.
        unsafe { self.window.host.add(self.offsets[lane] as usize).cast::<T>().write_unaligned(value) }
    }

    #[inline(always)]
    pub fn gather(&self, active: Mask) -> Lanes<T> {
        if active.count_ones() > GROUP as u32 {
            return each_lane(
                #[inline(always)]
                |lane| self.get(lane),
            );
        }
        let mut values = [T::zeroed(); LANES];
        for lane in lanes_of(active) {
            values[lane] = self.get(lane);
        }
        values
    }
}
