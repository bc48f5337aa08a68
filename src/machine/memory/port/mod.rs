//! A running warp's way to every state space.
//!
//! There are three ways, each tried if the one before fails. Addresses that form an affine pattern are checked by its
//! ends, in [`fast_path`]. [`Port::load`], [`Port::store`] and [`Port::update`] test the addresses of all lanes at once
//! against the allocation that the first one points into. The rest go lane by lane, where faults are found.

mod fast_path;
mod footprint;
mod log;
mod tensor;
mod view;

use bytemuck::Pod;

use footprint::Footprint;
use view::Cached;
pub use view::GlobalView;

use super::access::{AccessKind, Address, addresses, lane_address, storing_lane, storing_lanes};
use super::layout::{AddressSpace, RANK_SHIFT};
use super::local::LocalMemory;
use super::shared::SharedMemory;
use super::symbolise;
use super::window::Window;
use crate::machine::op::Outcome;
use crate::machine::registers::lanes::{GROUP, by_groups, for_each_vector_width};
use crate::machine::registers::pattern::Pointer;
use crate::machine::registers::{LANES, Lanes, Mask, each_lane, first_lane, lanes_of, lanes_where};
use crate::machine::{BadAccess, Cause, Launch};

pub struct Port<'a, 'm> {
    pub global: &'a mut GlobalView<'m>,
    pub shared: &'a mut SharedMemory,
    pub local: &'a mut LocalMemory,
    pub launch: &'a Launch,
    /// The block's rank in its cluster.
    pub rank: u32,
    /// Where the running function's stack ends.
    pub stack_top: u32,
}

/// Where some bytes are.
enum Place<'w> {
    Flat(Window<'w>),
    Local(&'w mut LocalMemory, u32),
    /// A bad access that is being let through.
    Nowhere,
}

impl Place<'_> {
    fn read(&self, lane: usize, bytes: &mut [u8]) {
        match self {
            Self::Flat(window) => window.copy_to(bytes),
            Self::Local(local, address) => local.read(lane, *address, bytes),
            Self::Nowhere => bytes.fill(0),
        }
    }

    /// Returns whether other threads can see the write.
    fn write(self, lane: usize, bytes: &[u8]) -> bool {
        let is_visible = matches!(self, Self::Flat(_));
        match self {
            Self::Flat(window) => window.copy_from(bytes),
            Self::Local(local, address) => local.write(lane, address, bytes),
            Self::Nowhere => {}
        }
        is_visible
    }
}

/// Calls `$function` for the size of `$T`, so that all types of one size share its code.
macro_rules! by_size {
    ($A:ty, $T:ty, $function:ident $arguments:tt) => {
        match size_of::<$T>() {
            1 => $function::<$A, 1> $arguments,
            2 => $function::<$A, 2> $arguments,
            4 => $function::<$A, 4> $arguments,
            8 => $function::<$A, 8> $arguments,
            16 => $function::<$A, 16> $arguments,
            32 => $function::<$A, 32> $arguments,
            size => unreachable!("no instruction moves {size} bytes for a lane"),
        }
    };
}

impl Port<'_, '_> {
    /// The allocation that holds `address`, by addresses of `space`; an empty window for local memory or none.
    #[inline(always)]
    fn window(&mut self, space: AddressSpace, address: u64, hint: u8, kind: AccessKind) -> Cached<'_> {
        let layout = &self.launch.program.layout;
        let (actual, distance) = match space {
            AddressSpace::Generic => (layout.space_of(address), layout.window(layout.space_of(address))),
            _ => (space, 0),
        };
        let window = match actual {
            AddressSpace::Global => return self.global.find(address, hint, kind).unwrap_or(Cached::NOTHING),
            AddressSpace::Shared => self.shared.window(self.rank),
            AddressSpace::Cluster => self.shared.window((address - distance) as u32 >> RANK_SHIFT),
            AddressSpace::Param if kind == AccessKind::Read => self.launch.params.window(0),
            _ => Window::EMPTY,
        };
        Cached::unwatched(window.moved(distance))
    }

    /// What to subtract from the operand's addresses to make them local ones, if the first is in local memory.
    #[inline(always)]
    fn local_window(&self, space: AddressSpace, first: u64) -> Option<u64> {
        let layout = &self.launch.program.layout;
        match space {
            AddressSpace::Local => Some(0),
            AddressSpace::Generic if layout.space_of(first) == AddressSpace::Local => Some(layout.local),
            _ => None,
        }
    }

    /// The one valid local address that all active lanes give, if they do.
    #[inline(always)]
    pub fn one_local_address<A: Pointer>(
        &self,
        at: &Address,
        bases: &Lanes<A>,
        active: Mask,
        size: usize,
    ) -> Option<u32> {
        let first = bases[first_lane(active)];
        let address = first.plus(at.offset).widen();
        let address = address - self.local_window(at.space, address)?;
        if !self.is_on_stack(address, size) {
            return None;
        }
        let differing = lanes_where(
            #[inline(always)]
            |lane| bases[lane] != first,
        );
        (differing & active == 0).then_some(address as u32)
    }

    #[inline(always)]
    fn is_on_stack(&self, address: u64, size: usize) -> bool {
        (address < (u64::from(self.stack_top) + 1).saturating_sub(size as u64)) & address.is_multiple_of(size as u64)
    }

    /// Each lane's local address, if the first lane's is in local memory and all are valid.
    #[inline(always)]
    fn local_addresses<A: Pointer>(
        &self,
        at: &Address,
        bases: &Lanes<A>,
        active: Mask,
        size: usize,
    ) -> Option<Lanes<u64>> {
        let start = self.local_window(at.space, lane_address(at, bases, first_lane(active)))?;
        let addresses = each_lane(|lane| lane_address(at, bases, lane).wrapping_sub(start));
        let valid = lanes_where(
            #[inline(always)]
            |lane| self.is_on_stack(addresses[lane], size),
        );
        (active & !valid == 0).then_some(addresses)
    }

    /// Loads one naturally aligned `T` for each active lane. `bases` is the operand's base register.
    #[inline(always)]
    pub fn load<A: Pointer, T: Pod>(&mut self, at: &Address, bases: &Lanes<A>, active: Mask) -> Outcome<Lanes<T>> {
        let mut values = [T::zeroed(); LANES];
        self.load_into(at, bases, active, &mut values)?;
        Ok(values)
    }

    /// The same without a copy, which for wide values takes as long as the load. Inactive lanes may get anything.
    #[inline(always)]
    pub fn load_into<A: Pointer, T: Pod>(
        &mut self,
        at: &Address,
        bases: &Lanes<A>,
        active: Mask,
        values: &mut Lanes<T>,
    ) -> Outcome {
        by_size!(A, T, gather(self, at, bases, active, bytemuck::cast_slice_mut(values)))
    }

    /// Stores one naturally aligned `T` for each active lane.
    #[inline(always)]
    pub fn store<A: Pointer, T: Pod>(
        &mut self,
        at: &Address,
        bases: &Lanes<A>,
        values: &Lanes<T>,
        active: Mask,
    ) -> Outcome {
        by_size!(A, T, scatter(self, at, bases, active, bytemuck::cast_slice(values)))
    }

    /// Atomically replaces each active lane's `T` by `f(lane, old)`, one lane after another. Returns the old values.
    #[inline(always)]
    pub fn update<A: Pointer, T: Pod + PartialEq>(
        &mut self,
        at: &Address,
        bases: &Lanes<A>,
        active: Mask,
        f: impl Fn(usize, T) -> T,
    ) -> Outcome<Lanes<T>> {
        let mut offsets = [A::zeroed(); LANES];
        self.observe(at, bases, active, size_of::<T>(), AccessKind::Atomic);
        let memory = self.global.memory;
        let mut old = [T::zeroed(); LANES];
        let _exclusive =
            (self.global.tracker.is_some() && at.space != AddressSpace::Shared).then(|| memory.atomics.lock());
        let is_reversed = self.global.is_reversed;
        let tracker = self.global.tracker;
        let (turns, flip) = if is_reversed { (active.reverse_bits(), LANES - 1) } else { (active, 0) };
        let in_order = || lanes_of(turns).map(|turn| (turn ^ flip) % LANES);
        let Cached { window, watched } =
            self.window(at.space, lane_address(at, bases, first_lane(active)), at.hint, AccessKind::Atomic);
        let mut changed = false;
        if let Some(places) = window.places::<A, T>(bases, at.offset, active, &mut offsets) {
            if let Some(region) = watched {
                let footprint = Footprint { region, tracker, kind: AccessKind::Atomic };
                footprint.add_lanes(&addresses(at, bases), active, size_of::<T>());
            }
            let mut apply = |lane: usize| {
                old[lane] = places.get(lane);
                let new = f(lane, old[lane]);
                places.set(lane, new);
                new != old[lane]
            };
            if active == Mask::MAX && !is_reversed {
                changed = apply(0);
                // Usually the first lane changes memory, and then the others need not compare.
                if changed {
                    (1..LANES).for_each(|lane| _ = apply(lane));
                } else {
                    (1..LANES).for_each(|lane| changed |= apply(lane));
                }
            } else {
                in_order().for_each(|lane| changed |= apply(lane));
            }
        } else {
            let addresses = addresses(at, bases);
            self.check_each(at, &addresses, active, size_of::<T>(), AccessKind::Atomic)?;
            for lane in in_order() {
                let place =
                    self.locate(at, lane, addresses[lane], size_of::<T>(), size_of::<T>(), AccessKind::Atomic)?;
                place.read(lane, bytemuck::bytes_of_mut(&mut old[lane]));
                let new = f(lane, old[lane]);
                if new != old[lane] {
                    changed |= place.write(lane, bytemuck::bytes_of(&new));
                }
            }
        }
        // A failed attempt on a lock is no progress.
        self.global.writes += u64::from(changed);
        Ok(old)
    }

    /// Reads any number of bytes for one lane, in the space of `at`. `address` must be a multiple of `align`.
    pub fn read(&mut self, at: &Address, lane: usize, address: u64, align: usize, bytes: &mut [u8]) -> Outcome {
        self.observe_one(at.space, lane, address, bytes.len(), AccessKind::Read);
        self.read_unobserved(at, lane, address, align, bytes)
    }

    /// The same for writing.
    pub fn write(&mut self, at: &Address, lane: usize, address: u64, align: usize, bytes: &[u8]) -> Outcome {
        self.observe_one(at.space, lane, address, bytes.len(), AccessKind::Write);
        self.write_unobserved(at, lane, address, align, bytes)
    }

    /// Atomically changes any number of bytes for one lane.
    pub fn modify(
        &mut self,
        at: &Address,
        lane: usize,
        address: u64,
        align: usize,
        bytes: &mut [u8],
        f: impl FnOnce(&mut [u8]),
    ) -> Outcome {
        self.observe_one(at.space, lane, address, bytes.len(), AccessKind::Atomic);
        let memory = self.global.memory;
        let _exclusive = (self.global.tracker.is_some()
            && !matches!(at.space, AddressSpace::Shared | AddressSpace::Cluster))
        .then(|| memory.atomics.lock());
        let place = self.locate(at, lane, address, bytes.len(), align, AccessKind::Atomic)?;
        place.read(lane, bytes);
        f(bytes);
        let is_visible = place.write(lane, bytes);
        self.global.writes += u64::from(is_visible);
        Ok(())
    }

    fn read_unobserved(&mut self, at: &Address, lane: usize, address: u64, align: usize, bytes: &mut [u8]) -> Outcome {
        self.locate(at, lane, address, bytes.len(), align, AccessKind::Read)?.read(lane, bytes);
        Ok(())
    }

    fn write_unobserved(&mut self, at: &Address, lane: usize, address: u64, align: usize, bytes: &[u8]) -> Outcome {
        let is_visible = self.locate(at, lane, address, bytes.len(), align, AccessKind::Write)?.write(lane, bytes);
        self.global.writes += u64::from(is_visible);
        Ok(())
    }

    #[inline(never)]
    fn load_each(&mut self, at: &Address, addresses: &Lanes<u64>, active: Mask, values: &mut [u8]) -> Outcome {
        let size = values.len() / LANES;
        lanes_of(active).try_for_each(|lane| {
            self.read_unobserved(at, lane, addresses[lane], size, &mut values[lane * size..][..size])
        })
    }

    #[inline(never)]
    fn store_each(&mut self, at: &Address, addresses: &Lanes<u64>, active: Mask, values: &[u8]) -> Outcome {
        let size = values.len() / LANES;
        self.check_each(at, addresses, active, size, AccessKind::Write)?;
        storing_lanes(active, size)
            .try_for_each(|lane| self.write_unobserved(at, lane, addresses[lane], size, &values[lane * size..][..size]))
    }

    /// Finds a bad lane before any lane has written.
    fn check_each(
        &mut self,
        at: &Address,
        addresses: &Lanes<u64>,
        active: Mask,
        size: usize,
        kind: AccessKind,
    ) -> Outcome {
        lanes_of(active).try_for_each(|lane| self.locate(at, lane, addresses[lane], size, size, kind).map(drop))
    }

    /// The space that an address really lies in, which is never `Generic`, and the address in it.
    #[inline]
    pub fn resolve(&self, space: AddressSpace, address: u64) -> (AddressSpace, u64) {
        self.launch.resolve(self.rank, space, address)
    }

    fn locate(
        &mut self,
        at: &Address,
        lane: usize,
        address: u64,
        size: usize,
        align: usize,
        kind: AccessKind,
    ) -> Outcome<Place<'_>> {
        let (space, address) = self.resolve(at.space, address);
        let Self { launch, stack_top, .. } = *self;
        let GlobalView { memory, suppresses_faults, .. } = *self.global;
        let is_aligned = address.is_multiple_of(align as u64);
        let place = match space {
            _ if !is_aligned => None,
            AddressSpace::Local => {
                (address + size as u64 <= stack_top.into()).then_some(Place::Local(self.local, address as u32))
            }
            AddressSpace::Global => {
                let Cached { window, watched } =
                    self.global.find(address, at.hint, kind).map_err(|cause| cause.in_lane(lane))?;
                let part = window.part(address, size);
                if let Some(region) = watched.filter(|_| part.is_some()) {
                    Footprint { region, tracker: self.global.tracker, kind }.add(address, size);
                }
                part.map(Place::Flat)
            }
            _ => self.window(space, address, at.hint, kind).window.part(address, size).map(Place::Flat),
        };
        match place {
            Some(place) => Ok(place),
            None if suppresses_faults => Ok(Place::Nowhere),
            None => {
                let symbolised = symbolise::describe(launch, memory, space, address, stack_top);
                let address = address.wrapping_add(launch.program.layout.window(space));
                let access = BadAccess { kind, size: size as u32, address, symbolised };
                let cause = if !is_aligned {
                    Cause::Misaligned(access)
                } else if memory.freed_at(address).is_some() || memory.heap().was_freed(address) {
                    Cause::UseAfterFree(access)
                } else {
                    Cause::OutOfBounds(access)
                };
                Err(cause.in_lane(lane))
            }
        }
    }
}

for_each_vector_width! {
    fn gather<A: Pointer, const SIZE: usize>(
        port: &mut Port,
        at: &Address,
        bases: &Lanes<A>,
        active: Mask,
        bytes: &mut [u8],
    ) -> Outcome {
        port.observe(at, bases, active, SIZE, AccessKind::Read);
        let values: &mut Lanes<[u8; SIZE]> = &mut bytemuck::cast_slice_mut(bytes)[0];
        let tracker = port.global.tracker;
        let Cached { window, watched } =
            port.window(at.space, lane_address(at, bases, first_lane(active)), at.hint, AccessKind::Read);
        let report = |region| {
            Footprint { region, tracker, kind: AccessKind::Read }.add_lanes(&addresses(at, bases), active, SIZE);
        };
        if active.count_ones() as usize <= 2 * GROUP {
            if window.gather_few(|lane| lane_address(at, bases, lane), active, values).is_some() {
                if let Some(region) = watched {
                    report(region);
                }
                return Ok(());
            }
        } else if let Some(places) = window.places(bases, at.offset, active, &mut [A::zeroed(); LANES]) {
            if let Some(region) = watched {
                report(region);
            }
            if SIZE > 4 {
                values.iter_mut().enumerate().for_each(|(lane, value)| *value = places.get(lane));
            } else {
                by_groups(
                    values,
                    #[inline(always)]
                    |_, lane| places.get(lane),
                    #[inline(always)]
                    |values, lane, value| values[lane] = value,
                );
            }
            return Ok(());
        }
        if let Some(address) = port.one_local_address(at, bases, active, SIZE) {
            port.local.load_uniform(address, values);
        } else if let Some(addresses) = port.local_addresses(at, bases, active, SIZE) {
            lanes_of(active).for_each(|lane| port.local.read(lane, addresses[lane] as u32, &mut values[lane]));
        } else {
            port.load_each(at, &addresses(at, bases), active, bytes)?;
        }
        Ok(())
    }
}

#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
fn scatter<A: Pointer, const SIZE: usize>(
    port: &mut Port,
    at: &Address,
    bases: &Lanes<A>,
    active: Mask,
    bytes: &[u8],
) -> Outcome {
    port.observe(at, bases, active, SIZE, AccessKind::Write);
    let values: &Lanes<[u8; SIZE]> = &bytemuck::cast_slice(bytes)[0];
    let tracker = port.global.tracker;
    let Cached { window, watched } =
        port.window(at.space, lane_address(at, bases, first_lane(active)), at.hint, AccessKind::Write);
    if let Some(places) = window.places(bases, at.offset, active, &mut [A::zeroed(); LANES]) {
        if let Some(region) = watched {
            Footprint { region, tracker, kind: AccessKind::Write }.add_lanes(&addresses(at, bases), active, SIZE);
        }
        let store = |lane: usize| places.set(lane, values[lane]);
        match active {
            Mask::MAX => (0..LANES).map(|turn| storing_lane(turn, SIZE)).for_each(store),
            _ => storing_lanes(active, SIZE).for_each(store),
        }
        port.global.writes += 1;
    } else if let Some(address) = port.one_local_address(at, bases, active, SIZE).filter(|_| SIZE >= 4) {
        port.local.store_uniform(address, values, active);
    } else if let Some(addresses) = port.local_addresses(at, bases, active, SIZE) {
        lanes_of(active).for_each(|lane| port.local.write(lane, addresses[lane] as u32, &values[lane]));
    } else {
        port.store_each(at, &addresses(at, bases), active, bytes)?;
    }
    Ok(())
}
