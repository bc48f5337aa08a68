//! The devices, and contexts on them.

use super::{Api, Call, known};
use crate::emulator::enums::{BankWidth, CachePreference, Limit};
use crate::emulator::failure::{Outcome, Status, require, valid};
use crate::emulator::gpu::PRIMARY;
use crate::emulator::hardware::{NAME, uuid_of};
use crate::emulator::host::{Device, Ptr, Text};

/// Flags of a context.
const MAP_HOST: u32 = 8;
const ALL_FLAGS: u32 = 0xff;
/// Every context since CUDA 3.2 gives this.
const CONTEXT_API_VERSION: u32 = 3020;

calls! { call:
    cudaGetDeviceCount | cuDeviceGetCount(out: Ptr<i32>) => out.set(call.gpu.host.devices);
    cudaGetDevice(out: Ptr<i32>) => out.set(call.current_device());
    cudaChooseDevice(out: Ptr<i32>) => out.set(0);
    cuDeviceGet(out: Ptr<i32>, device: Device) => out.set(device.0);
    cudaSetDevice(device: Device) => {
        let context = call.gpu.primary_context(device.0);
        call.thread().contexts.pop();
        call.thread().contexts.push(context);
        call.context().map(drop)
    };
    cudaInitDevice(_: Device) => Ok(());
    cudaGetDeviceProperties(out: Ptr<u8>, device: Device) =>
        out.set_many(&call.gpu.hardware.properties(if call.api == Api::Runtime(12) { 12 } else { 13 }, device.0));
    cudaDeviceGetAttribute | cuDeviceGetAttribute(out: Ptr<i32>, id: u32, device: Device) =>
        out.set(known(call.gpu.hardware.attribute_by_id(id, device.0))?);
    cuDeviceGetName(out: Text, room: i32, _: Device) => out.set_text(NAME, room);
    cudaDeviceGetPCIBusId | cuDeviceGetPCIBusId(out: Text, room: i32, device: Device) =>
        out.set_text(&format!("0000:{:02X}:00.0", device.0), room);
    cuDeviceGetUuid(out: Ptr<[u8; 16]>, device: Device) => out.set(uuid_of(device.0));
    cuDeviceTotalMem(out: Ptr<u64>, _: Device) => out.set(call.gpu.memory.capacity);
    cuDeviceComputeCapability(major: Ptr<u32>, minor: Ptr<u32>, _: Device) =>
        major.set(call.gpu.hardware.sm / 10).and(minor.set(call.gpu.hardware.sm % 10));
    cudaDeviceCanAccessPeer | cuDeviceCanAccessPeer(out: Ptr<i32>, from: Device, to: Device) =>
        out.set((from.0 != to.0).into());
    cudaDeviceGetP2PAttribute | cuDeviceGetP2PAttribute(out: Ptr<i32>, id: u32, from: Device, to: Device) => {
        require(from.0 != to.0, Status::InvalidDevice)?;
        // The link has the best rank, and supports access, all atomics and arrays.
        out.set(*known([0, 1, 1, 1, 0].get((id as usize).wrapping_sub(1)))?)
    };
    cudaDeviceEnablePeerAccess(peer: Device) => call.enable_peer(peer.0);
    cuCtxEnablePeerAccess(peer: u64) => call.enable_peer(call.gpu.devices.of(peer));
    cudaDeviceDisablePeerAccess(peer: Device) => call.disable_peer(peer.0);
    cuCtxDisablePeerAccess(peer: u64) => call.disable_peer(call.gpu.devices.of(peer));
    cudaDeviceGetStreamPriorityRange | cuCtxGetStreamPriorityRange(least: Ptr<i32>, greatest: Ptr<i32>) => {
        least.set_if_given(*call.gpu.hardware.stream_priorities.end())?;
        greatest.set_if_given(*call.gpu.hardware.stream_priorities.start())
    };

    cudaDeviceGetLimit | cudaThreadGetLimit | cuCtxGetLimit(out: Ptr<u64>, id: u32) => out.set(*call.limit(id)?);
    cudaDeviceSetLimit | cudaThreadSetLimit | cuCtxSetLimit(id: u32, value: u64) => {
        if Limit::from_id(id) == Some(Limit::MallocHeapSize) {
            valid(!call.gpu.memory.machine.heap().has_been_used())?;
            require(value <= call.gpu.memory.capacity, Status::MemoryAllocation)?;
        }
        *call.limit(id)? = value;
        Ok(())
    };
    cudaDeviceGetCacheConfig | cudaThreadGetCacheConfig | cuCtxGetCacheConfig(out: Ptr<u32>) =>
        out.set(call.gpu.cache_preference as u32);
    cudaDeviceSetCacheConfig | cudaThreadSetCacheConfig | cuCtxSetCacheConfig(preference: u32) => {
        call.gpu.cache_preference = known(CachePreference::from_id(preference))?;
        Ok(())
    };
    // Banks are four bytes wide, whatever is asked for.
    cudaDeviceGetSharedMemConfig | cuCtxGetSharedMemConfig(out: Ptr<u32>) => out.set(BankWidth::FourBytes as u32);
    cudaDeviceSetSharedMemConfig | cuCtxSetSharedMemConfig(width: u32) => valid(BankWidth::from_id(width).is_some());
    cudaCtxResetPersistingL2Cache | cuCtxResetPersistingL2Cache() => Ok(());

    cudaSetDeviceFlags(flags: u32) => call.set_primary_flags(flags);
    cuDevicePrimaryCtxSetFlags(_: Device, flags: u32) => call.set_primary_flags(flags);
    cudaGetDeviceFlags(out: Ptr<u32>) => out.set(call.gpu.contexts[&PRIMARY] | MAP_HOST);
    cuDevicePrimaryCtxGetState(_: Device, flags: Ptr<u32>, is_active: Ptr<u32>) =>
        flags.set(call.gpu.contexts[&PRIMARY]).and(is_active.set(call.is_primary_active().into()));
    cuDevicePrimaryCtxRetain(out: Ptr<u64>, device: Device) => {
        out.set(call.gpu.primary_context(device.0))?;
        call.gpu.retains += 1;
        Ok(())
    };
    cuDevicePrimaryCtxRelease(device: Device) => {
        call.gpu.retains = call.gpu.retains.checked_sub(1).ok_or(Status::DeviceUninitialized)?;
        if call.is_primary_active() { Ok(()) } else { call.reset(device.0) }
    };
    cuDevicePrimaryCtxReset(device: Device) => call.reset(device.0);
    cudaDeviceReset | cudaThreadExit() => {
        let device = call.current_device();
        call.reset(device)
    };

    cuCtxCreate(out: Ptr<u64>, flags: u32, device: Device) => call.create_context(&out, flags, device);
    cuCtxCreate_v3(out: Ptr<u64>, _: [u64; 2], flags: u32, device: Device) => call.create_context(&out, flags, device);
    cuCtxCreate_v4(out: Ptr<u64>, _: u64, flags: u32, device: Device) => call.create_context(&out, flags, device);
    cuCtxDestroy(context: u64) => {
        require(context != PRIMARY && call.gpu.contexts.remove(&context).is_some(), Status::DeviceUninitialized)?;
        call.thread().contexts.pop_if(|current| *current == context);
        call.gpu.clear_context(context, call.link)
    };
    cuCtxPushCurrent(context: u64) => call.push_context(context);
    cuCtxPopCurrent(out: Ptr<u64>) =>
        out.set_if_given(call.thread().contexts.pop().ok_or(Status::DeviceUninitialized)?);
    cuCtxSetCurrent(context: u64) => {
        call.thread().contexts.pop();
        if context == 0 { Ok(()) } else { call.push_context(context) }
    };
    cuCtxGetCurrent(out: Ptr<u64>) => out.set(call.thread().contexts.last().copied().unwrap_or(0));
    cuCtxGetDevice(out: Ptr<i32>) => out.set(call.device()?);
    cuCtxGetDevice_v2(out: Ptr<i32>, context: u64) =>
        out.set(if context == 0 { call.device()? } else { call.gpu.devices.of(context) });
    cuCtxGetFlags(out: Ptr<u32>) => call.context().and_then(|context| out.set(call.gpu.contexts[&context]));
    cuCtxGetId(context: u64, out: Ptr<u64>) => out.set(if context == 0 { call.context()? } else { context });
    cuCtxGetApiVersion(_: u64, out: Ptr<u32>) => out.set(CONTEXT_API_VERSION);
}

impl Call<'_> {
    fn limit(&mut self, id: u32) -> Outcome<&mut u64> {
        let limit = known(Limit::from_id(id))?;
        let default = self.gpu.hardware.default_limit(limit).ok_or(Status::UnsupportedLimit)?;
        Ok(self.gpu.limits.entry(limit).or_insert(default))
    }

    fn is_primary_active(&self) -> bool {
        self.gpu.retains > 0 || self.gpu.has_runtime
    }

    fn set_primary_flags(&mut self, flags: u32) -> Outcome {
        valid(flags & !ALL_FLAGS == 0)?;
        self.gpu.contexts.insert(PRIMARY, flags);
        Ok(())
    }

    fn device(&mut self) -> Outcome<i32> {
        self.context().map(|context| self.gpu.devices.of(context))
    }

    fn enable_peer(&mut self, peer: i32) -> Outcome {
        let device = self.device()?;
        require(device != peer, Status::PeerAccessUnsupported)?;
        require(self.gpu.devices.peers.insert((device, peer)), Status::PeerAccessAlreadyEnabled)
    }

    fn disable_peer(&mut self, peer: i32) -> Outcome {
        let device = self.device()?;
        require(self.gpu.devices.peers.remove(&(device, peer)), Status::PeerAccessNotEnabled)
    }

    fn reset(&mut self, device: i32) -> Outcome {
        let context = self.gpu.primary_context(device);
        self.gpu.devices.peers.retain(|&(from, to)| from != device && to != device);
        if context == PRIMARY {
            self.gpu.memory.machine.clear_heap();
        }
        self.gpu.clear_context(context, self.link)
    }

    fn create_context(&mut self, out: &Ptr<u64>, flags: u32, Device(device): Device) -> Outcome {
        let context = self.create(out)?;
        self.gpu.devices.assign(context, device);
        self.gpu.contexts.insert(context, flags);
        self.push_context(context)
    }

    fn push_context(&mut self, context: u64) -> Outcome {
        require(self.gpu.contexts.contains_key(&context), Status::DeviceUninitialized)?;
        self.thread().contexts.push(context);
        Ok(())
    }
}
