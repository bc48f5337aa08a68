//! Allocating, freeing, and asking about pointers.

use super::{Api, Call};
use crate::emulator::enums::memory_type::{DEVICE, HOST, MANAGED_IN_RUNTIME};
use crate::emulator::enums::{PointerAttribute, PoolAttribute};
use crate::emulator::failure::{Outcome, Status, valid};
use crate::emulator::gpu::{DEFAULT_POOL, Work};
use crate::emulator::host::{Device, Ptr};
use crate::emulator::memory::{ALIGNMENT, Kind, Rows};
use crate::trace::host::Action;
use crate::trace::little_endian;

/// Flags of pinned and registered memory.
const MAPPED: u32 = 2;
const ALL_PINNING_FLAGS: u32 = 0b111;
const ALL_REGISTERING_FLAGS: u32 = 0b1111;
/// Flags of managed memory.
const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;
/// The type and the location of an ordinary pool.
const PINNED: u32 = 1;
const ON_DEVICE: u32 = 1;

calls! { call:
    cudaMalloc | cuMemAlloc(out: Ptr<u64>, size: u64) => call.allocate(&out, size, Kind::Device(0));
    cudaMallocPitch | cuMemAllocPitch(out: Ptr<u64>, pitch: Ptr<u64>, width: u64, height: u64) =>
        pitch.set(call.allocate_rows(&out, width, height)?);
    cudaMalloc3D(out: Ptr<u64>, [width, height, depth]: [u64; 3]) => {
        let pitch = call.allocate_rows(&out, width, height.saturating_mul(depth))?;
        out.set_many(&[out.get()?, pitch, width, height])
    };
    cudaMallocManaged | cuMemAllocManaged(out: Ptr<u64>, size: u64, flags: u32) => {
        valid(matches!(flags, ATTACH_GLOBAL | ATTACH_HOST))?;
        call.allocate(&out, size, Kind::Managed)
    };
    cudaMallocHost | cuMemAllocHost(out: Ptr<u64>, size: u64) => call.allocate(&out, size, Kind::Pinned(MAPPED));
    cudaHostAlloc | cuMemHostAlloc(out: Ptr<u64>, size: u64, flags: u32) => {
        valid(flags & !ALL_PINNING_FLAGS == 0)?;
        call.allocate(&out, size, Kind::Pinned(flags | MAPPED))
    };
    cudaHostRegister | cuMemHostRegister(address: u64, size: u64, flags: u32) => {
        let context = call.context()?;
        valid(flags & !ALL_REGISTERING_FLAGS == 0)?;
        call.gpu.memory.register(address, size, flags | MAPPED, context)?;
        call.served.work.extend(call.allocation(address, size));
        Ok(())
    };
    cudaFree | cuMemFree(address: u64) => call.free(address, |kind| matches!(kind, Kind::Device(_) | Kind::Managed));
    cudaFreeHost | cuMemFreeHost(address: u64) => call.free(address, |kind| matches!(kind, Kind::Pinned(_)));
    cudaHostUnregister | cuMemHostUnregister(address: u64) => {
        let freed = call.gpu.memory.free(address, |kind| matches!(kind, Kind::Registered(_)));
        freed.map_err(|_| Status::HostMemoryNotRegistered)?;
        call.log(Action::Free { address });
        Ok(())
    };
    cudaMemGetInfo | cuMemGetInfo(free: Ptr<u64>, total: Ptr<u64>) => {
        free.set_if_given(call.gpu.memory.capacity - call.gpu.memory.used)?;
        total.set_if_given(call.gpu.memory.capacity)
    };

    cudaMallocAsync | cuMemAllocAsync(out: Ptr<u64>, size: u64, stream: u64) =>
        call.allocate_in_stream(&out, size, call.gpu.current_pool, stream);
    cudaMallocFromPoolAsync | cuMemAllocFromPoolAsync(out: Ptr<u64>, size: u64, pool: u64, stream: u64) =>
        call.allocate_in_stream(&out, size, pool, stream);
    // In a capture, the free becomes a node, which acts when the graph runs.
    cudaFreeAsync | cuMemFreeAsync(address: u64, stream: u64) => {
        if address != 0 && call.tails(stream)?.is_none() {
            call.end_allocation(address, |kind| matches!(kind, Kind::Device(_)))?;
        }
        call.submit(stream, (address != 0).then_some(Work::Log(Action::Free { address })))
    };
    cudaDeviceGetDefaultMemPool | cuDeviceGetDefaultMemPool(out: Ptr<u64>, _: Device) => out.set(DEFAULT_POOL);
    cudaDeviceGetMemPool | cuDeviceGetMemPool(out: Ptr<u64>, _: Device) => out.set(call.gpu.current_pool);
    cudaDeviceSetMemPool | cuDeviceSetMemPool(_: Device, pool: u64) => {
        call.check_pool(pool)?;
        call.gpu.current_pool = pool;
        Ok(())
    };
    cudaMemPoolCreate | cuMemPoolCreate(out: Ptr<u64>, properties: Ptr<[u32; 4]>) => {
        let [PINNED, _, ON_DEVICE, ordinal] = properties.get()? else {
            return call.unserved("for anything but device memory");
        };
        Device::check(ordinal as i32, &call.gpu.host)?;
        let pool = call.create(&out)?;
        call.gpu.pools.entry(pool).or_default();
        Ok(())
    };
    cudaMemPoolDestroy | cuMemPoolDestroy(pool: u64) => {
        valid(pool != DEFAULT_POOL && call.gpu.pools.remove(&pool).is_some())?;
        if call.gpu.current_pool == pool {
            call.gpu.current_pool = DEFAULT_POOL;
        }
        Ok(())
    };
    cudaMemPoolTrimTo | cuMemPoolTrimTo | cudaMemPoolSetAccess | cuMemPoolSetAccess(pool: u64) => call.check_pool(pool);
    cudaMemPoolSetAttribute | cuMemPoolSetAttribute(pool: u64, id: u32, value: Ptr<u8>) => {
        let attribute = call.pool_attribute(pool, id)?;
        let bytes = value.get_many(call.pool_value(pool, attribute).len())?;
        call.gpu.pools.entry(pool).or_default().insert(attribute, little_endian(&bytes));
        Ok(())
    };
    cudaMemPoolGetAttribute | cuMemPoolGetAttribute(pool: u64, id: u32, out: Ptr<u8>) =>
        out.set_many(&call.pool_value(pool, call.pool_attribute(pool, id)?));

    // There is one memory, so nothing moves.
    cudaMemPrefetchAsync | cuMemPrefetchAsync | cudaMemAdvise | cuMemAdvise(address: u64, size: u64) =>
        valid(size > 0 && call.gpu.memory.kind_of(Rows::at(address), [size, 1, 1])?.is_some_and(Kind::is_managed));
    cudaStreamAttachMemAsync | cuStreamAttachMemAsync(stream: u64, address: u64) =>
        call.stream(stream).and_then(|_| valid(call.kind_at(address).is_some_and(Kind::is_managed)));

    cudaHostGetDevicePointer | cuMemHostGetDevicePointer(out: Ptr<u64>, address: u64) =>
        valid(call.kind_at(address).is_some_and(Kind::is_on_host)).and_then(|()| out.set(address));
    cudaHostGetFlags | cuMemHostGetFlags(out: Ptr<u32>, address: u64) => match call.kind_at(address) {
        Some(Kind::Pinned(flags) | Kind::Registered(flags)) => out.set(flags),
        _ => Err(Status::InvalidValue.into()),
    };
    cuMemGetAddressRange(start: Ptr<u64>, size: Ptr<u64>, address: u64) => {
        let (range, _) = call.gpu.memory.at(address).ok_or(Status::SymbolNotFound)?;
        start.set_if_given(range.start).and(size.set_if_given(range.end - range.start))
    };
    cudaPointerGetAttributes(out: Ptr<u64>, address: u64) => {
        // The type and the device share the first word. The pointers for the device and the host follow.
        const NO_DEVICE: u64 = (-2_i64 << 32) as u64;
        let device = u64::from(call.device_at(address)) << 32;
        out.set_many(&match call.kind_at(address) {
            None => [NO_DEVICE, 0, address],
            Some(kind) if kind.is_managed() => [device | u64::from(MANAGED_IN_RUNTIME), address, address],
            Some(kind) if kind.is_on_host() => [device | u64::from(HOST), address, address],
            Some(_) => [device | u64::from(DEVICE), address, 0],
        })
    };
    cuPointerGetAttribute(out: Ptr<u8>, id: u32, address: u64) =>
        valid(call.kind_at(address).is_some()).and_then(|()| out.set_many(&call.pointer_attribute(address, id)?));
    cuPointerGetAttributes(count: u32, ids: Ptr<u32>, outs: Ptr<u64>, address: u64) => {
        let mut asked = ids.get_many(count as usize)?.into_iter().zip(outs.get_many(count as usize)?);
        asked.try_for_each(|(id, out)| Ok(call.gpu.host.write(out, &call.pointer_attribute(address, id)?)?))
    };
}

/// The bytes of a C `int`.
fn int(value: u32) -> Vec<u8> {
    value.to_le_bytes().into()
}

/// The bytes of a pointer or a `size_t`.
fn word(value: u64) -> Vec<u8> {
    value.to_le_bytes().into()
}

impl Call<'_> {
    pub(super) fn kind_at(&self, address: u64) -> Option<Kind> {
        self.gpu.memory.at(address).map(|(_, found)| found.kind)
    }

    /// The device whose context has allocated an address.
    fn device_at(&self, address: u64) -> u32 {
        self.gpu.memory.at(address).map_or(0, |(_, found)| self.gpu.devices.of(found.owner) as u32)
    }

    fn allocate(&mut self, out: &Ptr<u64>, size: u64, kind: Kind) -> Outcome {
        let context = self.context()?;
        valid(out.address != 0 && (size > 0 || self.api != Api::Driver))?;
        self.forbid_capture()?;
        let address = self.gpu.memory.allocate(size, kind, context)?;
        self.served.work.extend(self.allocation(address, size));
        out.set(address)
    }

    /// What tells the host log of new memory.
    fn allocation(&self, address: u64, size: u64) -> Option<Work> {
        (size > 0).then(|| Work::Log(Action::allocate(address, size, self.gpu.memory.logged_kind(address))))
    }

    fn end_allocation(&mut self, address: u64, may_end: fn(Kind) -> bool) -> Outcome {
        let cause = match self.gpu.memory.at(address) {
            Some((range, _)) if range.start != address => {
                format!("{address:#x} is {} bytes into an allocation", address - range.start)
            }
            Some((_, found)) if !may_end(found.kind) => format!("{address:#x} is memory that another call must free"),
            Some(_) => return self.gpu.memory.free(address, may_end),
            None => self.no_allocation_at(address),
        };
        Err(self.invalid(cause))
    }

    /// Says why an address is in no allocation.
    pub(super) fn no_allocation_at(&self, address: u64) -> String {
        match self.gpu.memory.machine.freed_at(address) {
            Some(_) => format!("the memory at {address:#x} has been freed"),
            None if address == 0 => "it was given a null pointer".into(),
            None => format!("{address:#x} is not in memory that CUDA has allocated"),
        }
    }

    /// Returns the pitch.
    fn allocate_rows(&mut self, out: &Ptr<u64>, width: u64, rows: u64) -> Outcome<u64> {
        let pitch = width.checked_next_multiple_of(ALIGNMENT).ok_or(Status::MemoryAllocation)?;
        self.allocate(out, pitch.saturating_mul(rows), Kind::Device(0)).map(|()| pitch)
    }

    fn allocate_in_stream(&mut self, out: &Ptr<u64>, size: u64, pool: u64, stream: u64) -> Outcome {
        self.check_pool(pool)?;
        self.tails(stream)?;
        // It belongs to its pool, and so outlasts its context.
        let address = self.gpu.memory.allocate(size, Kind::Device(pool), pool)?;
        self.submit(stream, self.allocation(address, size))?;
        out.set(address)
    }

    fn free(&mut self, address: u64, may_end: fn(Kind) -> bool) -> Outcome {
        if address == 0 {
            return Ok(());
        }
        self.forbid_capture()?;
        self.end_allocation(address, may_end)?;
        self.log(Action::Free { address });
        self.wait()
    }

    fn check_pool(&self, pool: u64) -> Outcome {
        valid(self.gpu.pools.contains_key(&pool))
    }

    fn pool_attribute(&self, pool: u64, id: u32) -> Outcome<PoolAttribute> {
        self.check_pool(pool)?;
        PoolAttribute::from_id(id).map_or_else(|| self.unserved(&format!("for attribute {id}")), Ok)
    }

    fn pool_value(&self, pool: u64, attribute: PoolAttribute) -> Vec<u8> {
        use PoolAttribute::*;
        let set = self.gpu.pools[&pool].get(&attribute).copied();
        match attribute {
            ReuseFollowsEvents | ReuseIsOpportunistic | ReuseAddsDependencies => int(set.unwrap_or(1) as u32),
            ReleaseThreshold => word(set.unwrap_or(0)),
            // A pool keeps nothing in reserve.
            ReservedNow | UsedNow => {
                let in_pool = self.gpu.memory.all().filter(|(_, found)| found.kind == Kind::Device(pool));
                word(in_pool.map(|(range, _)| range.end - range.start).sum())
            }
        }
    }

    /// The bytes to write for an attribute of a pointer.
    fn pointer_attribute(&self, address: u64, id: u32) -> Outcome<Vec<u8>> {
        use PointerAttribute::*;
        let Some(attribute) = PointerAttribute::from_id(id) else {
            return self.unserved(&format!("for attribute {id}"));
        };
        let Some((range, found)) = self.gpu.memory.at(address) else {
            // For ordinary memory, the range is left as it is and the rest are 0.
            return Ok(match attribute {
                RangeStart | RangeSize => Vec::new(),
                MemoryType | IsManaged | DeviceOrdinal => int(0),
                Context | DevicePointer | HostPointer | BufferId => word(0),
            });
        };
        Ok(match attribute {
            Context => word(found.owner),
            MemoryType => int(if found.kind.is_on_host() && !found.kind.is_managed() { HOST } else { DEVICE }),
            DevicePointer => word(address),
            HostPointer => word(if found.kind.is_on_host() { address } else { 0 }),
            IsManaged => int(found.kind.is_managed().into()),
            DeviceOrdinal => int(self.device_at(address)),
            BufferId | RangeStart => word(range.start),
            RangeSize => word(range.end - range.start),
        })
    }
}
