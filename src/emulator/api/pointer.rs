//! What a program can ask about a pointer.

use super::{Call, int, word};
use crate::emulator::enums::PointerAttribute;
use crate::emulator::enums::memory_type::{DEVICE, HOST, MANAGED_IN_RUNTIME};
use crate::emulator::failure::{Outcome, Status, valid};
use crate::emulator::host::Ptr;
use crate::emulator::memory::Kind;
use crate::trace::host::MemoryKind;

calls! { call:
    cudaHostGetDevicePointer | cuMemHostGetDevicePointer(out: Ptr<u64>, address: u64) =>
        valid(call.has_host_pointer(address)).and_then(|()| out.set(address));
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
        out.set_many(&match call.gpu.memory.cuda_kind(address) {
            MemoryKind::Pageable => [NO_DEVICE, 0, address],
            MemoryKind::Managed => [device | u64::from(MANAGED_IN_RUNTIME), address, address],
            MemoryKind::Pinned => [device | u64::from(HOST), address, address],
            MemoryKind::Device => [device | u64::from(DEVICE), address, 0],
        })
    };
    cuPointerGetAttribute(out: Ptr<u8>, id: u32, address: u64) =>
        valid(call.kind_at(address).is_some()).and_then(|()| out.set_many(&call.pointer_attribute(address, id)?));
    cuPointerGetAttributes(count: u32, ids: Ptr<u32>, outs: Ptr<u64>, address: u64) => {
        let mut asked = ids.get_many(count as usize)?.into_iter().zip(outs.get_many(count as usize)?);
        asked.try_for_each(|(id, out)| Ok(call.gpu.host.write(out, &call.pointer_attribute(address, id)?)?))
    };
}

impl Call<'_> {
    pub(super) fn kind_at(&self, address: u64) -> Option<Kind> {
        self.gpu.memory.at(address).map(|(_, found)| found.kind)
    }

    fn has_host_pointer(&self, address: u64) -> bool {
        matches!(self.gpu.memory.cuda_kind(address), MemoryKind::Pinned | MemoryKind::Managed)
    }

    /// The device whose context or pool has allocated an address.
    fn device_at(&self, address: u64) -> u32 {
        self.gpu.memory.at(address).map_or(0, |(_, found)| self.gpu.devices.of(found.owner) as u32)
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
            MemoryType => int(if self.gpu.memory.cuda_kind(address) == MemoryKind::Pinned { HOST } else { DEVICE }),
            DevicePointer => word(address),
            HostPointer => word(if self.has_host_pointer(address) { address } else { 0 }),
            IsManaged => int(found.kind.is_managed().into()),
            DeviceOrdinal => int(self.device_at(address)),
            BufferId | RangeStart => word(range.start),
            RangeSize => word(range.end - range.start),
        })
    }
}
