//! Sorting a warp's accesses by the memory that they lie in, once for all checkers.

use crate::machine::memory::{Access, AccessKind, AddressSpace, RANK_SHIFT, RegionId, pointer_name};
use crate::machine::{Lanes, Launch, Mask, Memory, WarpView, each_lane, first_lane, lanes_of, lanes_where};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// By its index in [`Regions`].
    Global(usize),
    /// Of the block with this rank in the cluster.
    Shared(u32),
    Local,
}

/// The lanes of an access that lie in one area.
#[derive(Clone, Copy)]
pub struct Touch<'a> {
    /// Which of its instruction's accesses it is part of.
    pub index: usize,
    pub kind: AccessKind,
    pub size: usize,
    pub lanes: Mask,
    pub addresses: &'a Lanes<u64>,
    /// Their low 32 bits.
    pub lows: &'a Lanes<u32>,
    pub area: Area,
    /// The generic address of the area's start.
    pub base: u64,
    /// From there, the first byte that is touched and the one after the last.
    pub start: usize,
    pub end: usize,
}

impl Touch<'_> {
    #[inline]
    pub fn offset(&self, lane: usize) -> usize {
        (self.addresses[lane] - self.base) as usize
    }

    /// For an access of a bulk copy: whether it is the one that counts the bytes.
    pub fn is_at_mbarrier(&self) -> bool {
        self.kind == AccessKind::Atomic && self.size == 8 && matches!(self.area, Area::Shared(_))
    }

    /// Calls `visit` with the access of one lane to some of these bytes.
    pub fn with_part<T>(&self, lane: usize, bytes: std::ops::Range<usize>, visit: impl FnOnce(&Touch) -> T) -> T {
        let (start, size) = (self.offset(lane) + bytes.start, bytes.end.min(self.size) - bytes.start);
        let (addresses, lows) = (&[self.base + start as u64; _], &[(self.base + start as u64) as u32; _]);
        visit(&Touch { size, lanes: 1 << lane, addresses, lows, start, end: start + size, ..*self })
    }

    /// Whether consecutive lanes touch consecutive, aligned elements.
    #[inline]
    pub fn is_dense(&self) -> bool {
        let (first, count) = (first_lane(self.lanes), self.lanes.count_ones() as usize);
        let strays =
            |all, (index, &low): (u32, &u32)| all | low ^ self.lows[first].wrapping_add(index * self.size as u32);
        self.end - self.start == self.size * count
            && self.size.is_power_of_two()
            && self.start.is_multiple_of(self.size)
            && (self.lanes >> first).trailing_ones() as usize == count
            && (0..).zip(&self.lows[first..first + count]).fold(0, strays) == 0
    }
}

/// An address in words.
pub fn describe(view: &WarpView, address: u64) -> String {
    let name = pointer_name(view.launch, view.memory, address);
    match (view.launch.resolve(0, AddressSpace::Generic, address), name) {
        ((AddressSpace::Local, offset), _) => format!("local address {offset:#x}"),
        ((AddressSpace::Cluster, _), Some(name)) => format!("shared {name}"),
        ((AddressSpace::Cluster, offset), None) => format!("shared address {offset:#x}"),
        (_, name) => name.unwrap_or_else(|| format!("{address:#x}")),
    }
}

#[derive(Clone, Copy)]
pub struct Extent {
    pub id: RegionId,
    pub address: u64,
    pub size: u64,
}

/// The regions of global memory during one launch, by address.
pub struct Regions(pub Vec<Extent>);

impl Regions {
    pub fn new(memory: &Memory) -> Self {
        let regions = memory.regions().filter(|region| region.size > 0);
        let mut extents: Vec<_> = regions.map(|r| Extent { id: r.id, address: r.address, size: r.size }).collect();
        extents.sort_by_key(|extent| extent.address);
        Self(extents)
    }

    pub fn index_of(&self, address: u64) -> Option<usize> {
        let index = self.0.partition_point(|extent| extent.address <= address).checked_sub(1)?;
        (address - self.0[index].address < self.0[index].size).then_some(index)
    }

    /// The area that an address may lie in, the address of its start, and the offsets in it that are valid.
    #[inline]
    fn area(&self, launch: &Launch, stack_top: u32, address: u64) -> Option<(Area, u64, [u64; 2])> {
        let layout = &launch.program.layout;
        Some(match layout.space_of(address) {
            AddressSpace::Cluster => {
                let rank = (address - layout.shared) >> RANK_SHIFT;
                let valid = [launch.program.static_shared.start, launch.shared_end()].map(u64::from);
                let area = (rank == 0 || rank < launch.cluster.volume()).then_some(Area::Shared(rank as u32))?;
                (area, layout.shared + (rank << RANK_SHIFT), valid)
            }
            AddressSpace::Local => (Area::Local, layout.local, [0, stack_top.into()]),
            AddressSpace::Global => {
                let index = self.index_of(address)?;
                (Area::Global(index), self.0[index].address, [0, self.0[index].size])
            }
            _ => return None,
        })
    }

    /// Calls `visit` for each area that an access lies in. Lanes that are out of bounds are left out.
    #[inline]
    pub fn split(&self, launch: &Launch, stack_top: u32, index: usize, access: &Access, mut visit: impl FnMut(&Touch)) {
        let (addresses, size, mut left) = (&access.addresses, u64::from(access.size), access.lanes);
        let mut lows = [0; _];
        while left != 0 && size != 0 {
            let (first, mut lanes) = (1 << first_lane(left), left);
            let Some((area, base, [low, high])) = self.area(launch, stack_top, addresses[first_lane(left)]) else {
                left &= !first;
                continue;
            };
            let fits = |address: u64| address >= base + low && address.saturating_add(size) <= base + high;
            let mut ends = extremes(addresses, lanes, &mut lows);
            if !ends.into_iter().all(fits) {
                lanes &= lanes_where(|lane| fits(addresses[lane]));
                ends = extremes(addresses, lanes, &mut lows);
            }
            left &= !(lanes | first);
            if lanes != 0 {
                let (start, end) = ((ends[0] - base) as usize, (ends[1] - base + size) as usize);
                let (kind, size, lows) = (access.kind, size as usize, &lows);
                visit(&Touch { index, kind, size, lanes, addresses, lows, area, base, start, end });
            }
        }
    }
}

/// The lowest and highest address among some lanes. Also fills `lows`.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub fn extremes(addresses: &Lanes<u64>, lanes: Mask, lows: &mut Lanes<u32>) -> [u64; 2] {
    // Vector units compare 32 bits best, and the upper halves are nearly always the same.
    let first = addresses[first_lane(lanes)];
    *lows = each_lane(|lane| addresses[lane] as u32);
    if addresses.iter().fold(0, |differences, address| differences | address ^ first) >> 32 != 0 {
        let widen = |[low, high]: [u64; 2], lane: usize| [low.min(addresses[lane]), high.max(addresses[lane])];
        return lanes_of(lanes).fold([u64::MAX, 0], widen);
    }
    ends_among(lows, lanes).map(|half| first >> 32 << 32 | u64::from(half))
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
pub fn extremes_of_words(words: &Lanes<u32>, lanes: Mask) -> [u32; 2] {
    ends_among(words, lanes)
}

#[inline(always)]
fn ends_among(words: &Lanes<u32>, lanes: Mask) -> [u32; 2] {
    let first = words[first_lane(lanes)];
    let active = each_lane(|lane| if lanes & 1 << lane != 0 { words[lane] } else { first });
    [active.iter().fold(u32::MAX, |low, &own| low.min(own)), active.iter().fold(0, |high, &own| high.max(own))]
}
