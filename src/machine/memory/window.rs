//! The one place that touches device memory through raw pointers.
//!
//! Blocks run on several threads at once, and a kernel may race, so `&mut [u8]` cannot describe that memory. Every
//! access here is checked against its window first; a race can give a stale or torn value, as on a GPU, and no more.

use std::cell::UnsafeCell;
use std::fs::File;
use std::hint::black_box;
use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use memmap2::{MmapMut, MmapOptions, MmapRaw};

use crate::machine::lanes::{GROUP, GROUPS, Lanes, Mask, by_groups, lanes_of, spread};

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

/// What to add to each address of a group to get its first, if they rise by `step` from lane to lane.
pub fn descents<A: Pointer>(step: usize) -> [A; GROUP] {
    std::array::from_fn(|index| A::zeroed().plus(((index * step) as u64).wrapping_neg()))
}

/// Whether each group's addresses rise as `descents` says. Testing by groups lets a block that is only 8 or 16 threads
/// wide show a pattern too.
#[inline(always)]
fn follows<A: Pointer>(bases: &Lanes<A>, descents: &[A; GROUP]) -> bool {
    // If the compiler knew which lanes these are, or that only zero matters, it would take the vectors apart.
    let (firsts, mut stray) = (black_box(bases), A::zeroed());
    for group in 0..GROUPS {
        let first = firsts[group * GROUP];
        for (index, descent) in descents.iter().enumerate() {
            stray = stray | bases[group * GROUP + index].plus(descent.widen()) ^ first;
        }
    }
    black_box(stray) == A::zeroed()
}

/// The checked places of a warp's `T`s: in each group, `STEP` of them apart.
pub struct Pattern<'a, T, const STEP: usize> {
    starts: [*mut T; GROUPS],
    memory: PhantomData<Window<'a>>,
}

impl<T, const STEP: usize> Pattern<'_, T, STEP> {
    /// Asks the processor for the memory that lies `distance` bytes further on, which need not exist.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub fn prefetch(&self, distance: u64) {
        #[cfg(target_arch = "x86_64")]
        for start in self.starts {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: every x86-64 has the instruction, and it does not fault.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(start.wrapping_byte_add(distance as usize).cast()) }
        }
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
pub struct Places<'a, T> {
    window: Window<'a>,
    offsets: &'a Lanes<u64>,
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

    /// Checks all lanes, active or not, at once, if their addresses are `STEP` elements apart in each group.
    /// `descents` must be those of that step: if they are not, the wrong places are found, but none outside.
    #[inline(always)]
    pub fn pattern<A: Pointer, T, const STEP: usize>(
        self,
        bases: &Lanes<A>,
        offset: u64,
        descents: &[A; GROUP],
    ) -> Option<Pattern<'a, T, STEP>> {
        let last = self.len.checked_sub((size_of::<T>() * ((GROUP - 1) * STEP + 1)) as u64)?;
        let (mut starts, mut low_bits) = ([std::ptr::null_mut(); GROUPS], 0);
        for (group, start) in starts.iter_mut().enumerate() {
            let address = bases[group * GROUP].plus(offset).widen();
            let place = Some(address.wrapping_sub(self.start)).filter(|&place| place <= last)?;
            (*start, low_bits) = (self.host.wrapping_add(place as usize).cast(), low_bits | address);
        }
        (low_bits.is_multiple_of(size_of::<T>() as u64) && follows(bases, descents))
            .then_some(Pattern { starts, memory: PhantomData })
    }

    /// Checks the address of every active lane at once. `offsets` is room to work in.
    #[inline(always)]
    pub fn places<'o, T>(
        self,
        addresses: &Lanes<u64>,
        active: Mask,
        offsets: &'o mut Lanes<u64>,
    ) -> Option<Places<'o, T>>
    where
        'a: 'o,
    {
        let last = self.len.checked_sub(size_of::<T>() as u64)?;
        by_groups(
            offsets,
            #[inline(always)]
            |_, lane| addresses[lane].wrapping_sub(self.start) & spread(active, lane) as u64,
            #[inline(always)]
            |offsets, lane, offset| offsets[lane] = offset,
        );
        // Windows are far smaller than 2^63, so an offset is inside if neither it nor the room after it is negative.
        let (offsets, mut all, mut room) = (black_box(&*offsets), 0, 0);
        for &offset in offsets {
            (all, room) = (all | offset, room | last.wrapping_sub(offset));
        }
        let (all, room) = (black_box(all), black_box(room));
        let is_valid = (all | room) >> 63 == 0 && (all | self.start).is_multiple_of(size_of::<T>() as u64);
        is_valid.then_some(Places { window: self, offsets, ty: PhantomData })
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
    pub fn gather(&self, active: Mask, values: &mut Lanes<T>) {
        if active.count_ones() > GROUP as u32 {
            by_groups(
                values,
                #[inline(always)]
                |_, lane| self.get(lane),
                #[inline(always)]
                |values, lane, value| values[lane] = value,
            );
        } else {
            lanes_of(active).for_each(|lane| values[lane] = self.get(lane));
        }
    }
}
