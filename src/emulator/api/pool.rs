//! Memory pools, and stream-ordered allocation from them.

use super::{Call, int, word};
use crate::emulator::enums::PoolAttribute;
use crate::emulator::failure::{Outcome, valid};
use crate::emulator::host::{Device, Ptr};
use crate::emulator::memory::Kind;
use crate::trace::little_endian;

/// The type and the location of an ordinary pool.
const PINNED: u32 = 1;
const ON_DEVICE: u32 = 1;

calls! { call:
    cudaMallocAsync | cuMemAllocAsync(out: Ptr<u64>, size: u64, stream: u64) => {
        let context = call.context_of(stream)?;
        let pool = call.current_pool(call.gpu.devices.of(context));
        call.allocate_in_stream(&out, size, pool, stream)
    };
    cudaMallocFromPoolAsync | cuMemAllocFromPoolAsync(out: Ptr<u64>, size: u64, pool: u64, stream: u64) =>
        call.allocate_in_stream(&out, size, pool, stream);

    cudaDeviceGetDefaultMemPool | cuDeviceGetDefaultMemPool(out: Ptr<u64>, device: Device) =>
        out.set(call.gpu.default_pool(device.0));
    cudaDeviceGetMemPool | cuDeviceGetMemPool(out: Ptr<u64>, device: Device) => out.set(call.current_pool(device.0));
    cudaDeviceSetMemPool | cuDeviceSetMemPool(device: Device, pool: u64) => {
        call.check_pool(pool)?;
        call.gpu.chosen_pools.insert(device.0, pool);
        Ok(())
    };
    cudaMemPoolCreate | cuMemPoolCreate(out: Ptr<u64>, properties: Ptr<[u32; 4]>) => {
        let [PINNED, _, ON_DEVICE, ordinal] = properties.get()? else {
            return call.unserved("for anything but device memory");
        };
        let device = Device::check(ordinal as i32, &call.gpu.host)?;
        let pool = call.create(&out)?;
        call.gpu.add_pool(pool, device.0);
        Ok(())
    };
    cudaMemPoolDestroy | cuMemPoolDestroy(pool: u64) => {
        let default = call.gpu.default_pool(call.gpu.devices.of(pool));
        valid(pool != default && call.gpu.pools.remove(&pool).is_some())?;
        call.gpu.chosen_pools.retain(|_, chosen| *chosen != pool);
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
}

impl Call<'_> {
    fn current_pool(&mut self, device: i32) -> u64 {
        self.gpu.chosen_pools.get(&device).copied().unwrap_or_else(|| self.gpu.default_pool(device))
    }

    fn allocate_in_stream(&mut self, out: &Ptr<u64>, size: u64, pool: u64, stream: u64) -> Outcome {
        self.check_pool(pool)?;
        self.tails(stream)?;
        // It belongs to its pool, and so outlasts its context.
        let address = self.gpu.memory.allocate(size, Kind::Device(pool), pool)?;
        self.submit(stream, self.allocation(address, size))?;
        out.set(address)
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
}
