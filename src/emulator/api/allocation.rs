//! Allocating and freeing. Allocating from a pool is in `pool.rs`.

use super::{Api, Call};
use crate::emulator::failure::{Outcome, Status, valid};
use crate::emulator::gpu::Work;
use crate::emulator::host::Ptr;
use crate::emulator::memory::{ALIGNMENT, Kind, Rows};
use crate::trace::host::Action;

/// Flags of pinned and registered memory.
const MAPPED: u32 = 2;
const ALL_PINNING_FLAGS: u32 = 0b111;
const ALL_REGISTERING_FLAGS: u32 = 0b1111;
/// Flags of managed memory.
const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;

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

    // In a capture, the free becomes a node, which acts when the graph runs.
    cudaFreeAsync | cuMemFreeAsync(address: u64, stream: u64) => {
        if address != 0 && call.tails(stream)?.is_none() {
            call.end_allocation(address, |kind| matches!(kind, Kind::Device(_)))?;
        }
        call.submit(stream, (address != 0).then_some(Work::Log(Action::Free { address })))
    };

    // There is one memory, so nothing moves.
    cudaMemPrefetchAsync | cuMemPrefetchAsync | cudaMemAdvise | cuMemAdvise(address: u64, size: u64) =>
        valid(size > 0 && call.gpu.memory.kind_of(Rows::at(address), [size, 1, 1])?.is_some_and(Kind::is_managed));
    cudaStreamAttachMemAsync | cuStreamAttachMemAsync(stream: u64, address: u64) =>
        call.stream(stream).and_then(|_| valid(call.kind_at(address).is_some_and(Kind::is_managed)));
}

impl Call<'_> {
    fn allocate(&mut self, out: &Ptr<u64>, size: u64, kind: Kind) -> Outcome {
        let context = self.context()?;
        valid(out.address != 0 && (size > 0 || self.api != Api::Driver))?;
        self.forbid_capture()?;
        let address = self.gpu.memory.allocate(size, kind, context)?;
        self.served.work.extend(self.allocation(address, size));
        out.set(address)
    }

    /// What tells the host log of new memory.
    pub(super) fn allocation(&self, address: u64, size: u64) -> Option<Work> {
        (size > 0).then(|| Work::Log(Action::allocate(address, size, self.gpu.memory.cuda_kind(address))))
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

    fn free(&mut self, address: u64, may_end: fn(Kind) -> bool) -> Outcome {
        if address == 0 {
            return Ok(());
        }
        self.forbid_capture()?;
        self.end_allocation(address, may_end)?;
        self.log(Action::Free { address });
        self.wait()
    }
}
