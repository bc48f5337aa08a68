//! Copies and sets. Each call is both itself and its `Async` twin, which has a stream as one more argument.

use bytemuck::{Pod, Zeroable};

use super::{Api, Call};
use crate::emulator::enums::Direction::{self, DeviceToDevice, DeviceToHost, HostToDevice, Inferred};
use crate::emulator::enums::memory_type;
use crate::emulator::failure::{Outcome, Status, require, valid};
use crate::emulator::gpu::Work;
use crate::emulator::host::{Argument, Device, Host, Ptr, Words};
use crate::emulator::memory::{Extent, Fill, Rows, Transfer};

fn direction_with_id(id: u32) -> Outcome<Direction> {
    Ok(Direction::from_id(id).ok_or(Status::InvalidMemcpyDirection)?)
}

impl Argument for Direction {
    fn take(words: &mut Words, host: &Host) -> Outcome<Self> {
        direction_with_id(u32::take(words, host)?)
    }
}

/// One side of a `cudaMemcpy3DParms`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Side {
    array: u64,
    position: [u64; 3],
    address: u64,
    pitch: u64,
    width: u64,
    height: u64,
}

/// `cudaMemcpy3DParms`
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Volumes {
    from: Side,
    to: Side,
    extent: Extent,
    kind: [u32; 2],
}

/// `cudaMemcpy3DPeerParms`
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct PeerVolumes {
    from: Side,
    from_device: u64,
    to: Side,
    to_device: u64,
    extent: Extent,
}

/// `CUDA_MEMCPY2D`
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct DriverPlanes {
    from: [u64; 7],
    to: [u64; 7],
    width: u64,
    height: u64,
}

/// `CUDA_MEMCPY3D`
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct DriverVolumes {
    from: [u64; 11],
    to: [u64; 11],
    extent: Extent,
}

calls! { call:
    cudaMemcpy | cudaMemcpyAsync(to: u64, from: u64, size: u64, kind: Direction) =>
        call.copy_bytes(to, from, size, kind);
    cuMemcpy | cuMemcpyAsync(to: u64, from: u64, size: u64) => call.copy_bytes(to, from, size, Inferred);
    cuMemcpyHtoD | cuMemcpyHtoDAsync(to: u64, from: u64, size: u64) => call.copy_bytes(to, from, size, HostToDevice);
    cuMemcpyDtoH | cuMemcpyDtoHAsync(to: u64, from: u64, size: u64) => call.copy_bytes(to, from, size, DeviceToHost);
    cuMemcpyDtoD | cuMemcpyDtoDAsync(to: u64, from: u64, size: u64) => call.copy_bytes(to, from, size, DeviceToDevice);
    cudaMemcpyPeer | cudaMemcpyPeerAsync(to: u64, _: Device, from: u64, _: Device, size: u64) =>
        call.copy_bytes(to, from, size, DeviceToDevice);
    cuMemcpyPeer | cuMemcpyPeerAsync(to: u64, _: u64, from: u64, _: u64, size: u64) =>
        call.copy_bytes(to, from, size, DeviceToDevice);
    cudaMemcpyToSymbol | cudaMemcpyToSymbolAsync(symbol: u64, from: u64, size: u64, offset: u64, kind: Direction) => {
        let to = call.in_variable(symbol, offset, size)?;
        call.copy_bytes(to, from, size, allowed(kind, HostToDevice)?)
    };
    cudaMemcpyFromSymbol | cudaMemcpyFromSymbolAsync(to: u64, symbol: u64, size: u64, offset: u64, kind: Direction) => {
        let from = call.in_variable(symbol, offset, size)?;
        call.copy_bytes(to, from, size, allowed(kind, DeviceToHost)?)
    };
    cudaMemcpy2D | cudaMemcpy2DAsync(to: [u64; 2], from: [u64; 2], width: u64, height: u64, kind: Direction) =>
        call.copy(call.transfer(plane(to), plane(from), [width, height, 1], kind)?);
    cudaMemcpy3D | cudaMemcpy3DAsync(volumes: Ptr<Volumes>) => call.copy(call.volumes(volumes.get()?)?);
    cudaMemcpy3DPeer | cudaMemcpy3DPeerAsync(volumes: Ptr<PeerVolumes>) => {
        let PeerVolumes { from, to, extent, .. } = volumes.get()?;
        call.copy(call.volumes(Volumes { from, to, extent, kind: [DeviceToDevice as u32, 0] })?)
    };
    cuMemcpy2D | cuMemcpy2DUnaligned | cuMemcpy2DAsync(copy: Ptr<DriverPlanes>) => {
        let DriverPlanes { from, to, width, height } = copy.get()?;
        let side = |[x, y, kind, on_host, on_device, array, pitch]: [u64; 7]| match kind as u32 {
            memory_type::ARRAY_IN_DRIVER => call.gpu.textures.rows(array, [x, y, 0], [width, height, 1]),
            _ => Ok(Rows::within(address_in(kind, on_host, on_device), [x, y, 0], pitch, 0)),
        };
        call.copy(call.transfer(side(to)?, side(from)?, [width, height, 1], Inferred)?)
    };
    // For peers, two reserved words name the contexts.
    cuMemcpy3D | cuMemcpy3DAsync | cuMemcpy3DPeer | cuMemcpy3DPeerAsync(volumes: Ptr<DriverVolumes>) =>
        call.copy(call.driver_volumes(volumes.get()?)?);

    cudaMemset | cudaMemsetAsync | cuMemsetD8 | cuMemsetD8Async(to: u64, value: u32, count: u64) =>
        call.set([to, 0], value, 1, count, 1);
    cuMemsetD16 | cuMemsetD16Async(to: u64, value: u32, count: u64) => call.set([to, 0], value, 2, count, 1);
    cuMemsetD32 | cuMemsetD32Async(to: u64, value: u32, count: u64) => call.set([to, 0], value, 4, count, 1);
    cudaMemset2D | cudaMemset2DAsync | cuMemsetD2D8 | cuMemsetD2D8Async(
        to: [u64; 2], value: u32, count: u64, height: u64
    ) => call.set(to, value, 1, count, height);
    cuMemsetD2D16 | cuMemsetD2D16Async(to: [u64; 2], value: u32, count: u64, height: u64) =>
        call.set(to, value, 2, count, height);
    cuMemsetD2D32 | cuMemsetD2D32Async(to: [u64; 2], value: u32, count: u64, height: u64) =>
        call.set(to, value, 4, count, height);
    cudaMemset3D | cudaMemset3DAsync([address, pitch, _, height]: [u64; 4], value: u32, extent: Extent) =>
        call.enqueue(call.fill(Rows::within(address, [0; 3], pitch, height), value, 1, extent)?);
}

pub fn plane([address, pitch]: [u64; 2]) -> Rows {
    Rows { address, pitch, plane: 0 }
}

/// An array or a variable is on the device, so a copy with one may go in the direction `other`, or stay there.
pub fn allowed(kind: Direction, other: Direction) -> Outcome<Direction> {
    require([other, DeviceToDevice, Inferred].contains(&kind), Status::InvalidMemcpyDirection).map(|()| kind)
}

/// The address that a `CUmemorytype` says is meant.
fn address_in(kind: u64, on_host: u64, on_device: u64) -> u64 {
    if kind as u32 == memory_type::HOST { on_host } else { on_device }
}

impl Call<'_> {
    /// The address of `size` bytes of a variable, which must lie inside it.
    pub(super) fn in_variable(&mut self, symbol: u64, offset: u64, size: u64) -> Outcome<u64> {
        let range = self.gpu.symbol(symbol)?;
        let room = range.end - range.start;
        if offset.saturating_add(size) > room {
            return Err(
                self.invalid(format!("{size} bytes from offset {offset} do not fit in a variable of {room} bytes"))
            );
        }
        Ok(range.start + offset)
    }

    /// The work of a copy, unless it is empty. A side that `kind` says is on the host may be anywhere.
    pub(super) fn transfer(&self, to: Rows, from: Rows, extent: Extent, kind: Direction) -> Outcome<Option<Work>> {
        if extent.contains(&0) {
            return Ok(None);
        }
        let bad_pitch = if self.api == Api::Driver { Status::InvalidValue } else { Status::InvalidPitchValue };
        require(extent[1] == 1 || extent[0] <= to.pitch.min(from.pitch), bad_pitch)?;
        for (rows, direction) in [(to, HostToDevice), (from, DeviceToHost)] {
            self.check_side(rows, extent, kind == direction || kind == DeviceToDevice)?;
        }
        Ok(Some(Work::Copy(Transfer { to, from, extent })))
    }

    pub(super) fn volumes(&self, Volumes { from, to, extent, kind: [kind, _] }: Volumes) -> Outcome<Option<Work>> {
        // Along a row, an array counts texels, and so does the extent of a copy with one.
        let textures = &self.gpu.textures;
        let unit = textures.texel_size_of_copy([to.array, from.array])?;
        let in_bytes = |[x, y, z]: [u64; 3]| [x.saturating_mul(unit), y, z];
        let [to, from] = [to, from].map(|side| match side.array {
            0 => Ok(Rows::within(side.address, side.position, side.pitch, side.height)),
            array => valid(side.address == 0).and(textures.rows(array, in_bytes(side.position), in_bytes(extent))),
        });
        self.transfer(to?, from?, in_bytes(extent), direction_with_id(kind)?)
    }

    pub(super) fn driver_volumes(&self, DriverVolumes { from, to, extent }: DriverVolumes) -> Outcome<Option<Work>> {
        let side = |[x, y, z, _, kind, on_host, on_device, array, _, pitch, height]: [u64; 11]| match kind as u32 {
            memory_type::ARRAY_IN_DRIVER => self.gpu.textures.rows(array, [x, y, z], extent),
            _ => Ok(Rows::within(address_in(kind, on_host, on_device), [x, y, z], pitch, height)),
        };
        self.transfer(side(to)?, side(from)?, extent, Inferred)
    }

    /// The work of setting elements of `size` bytes. The extent's width counts elements.
    pub(super) fn fill(
        &self,
        to: Rows,
        value: u32,
        size: u64,
        [count, height, depth]: Extent,
    ) -> Outcome<Option<Work>> {
        valid(matches!(size, 1 | 2 | 4))?;
        let extent = [count.saturating_mul(size), height, depth];
        if extent.contains(&0) {
            return Ok(None);
        }
        valid(to.address.is_multiple_of(size) && (height == 1 || extent[0] <= to.pitch))?;
        self.check_side(to, extent, true)?;
        Ok(Some(Work::Fill(Fill { to, extent, element: value.to_le_bytes()[..size as usize].into() })))
    }

    /// Fails, with the cause, unless the rows lie in one allocation, or else may lie in the host's ordinary memory.
    fn check_side(&self, rows: Rows, extent: Extent, must_be_allocated: bool) -> Outcome {
        if self.gpu.memory.kind_of(rows, extent).is_ok_and(|kind| kind.is_some() || !must_be_allocated) {
            return Ok(());
        }
        let cause = match self.gpu.memory.at(rows.address) {
            Some((range, _)) => {
                let amount = match extent {
                    [width, 1, 1] => format!("{width} bytes"),
                    [width, height, depth] => {
                        format!("{} rows of {width} bytes, {} apart,", height.saturating_mul(depth), rows.pitch)
                    }
                };
                let (offset, size) = (rows.address - range.start, range.end - range.start);
                format!("{amount} from offset {offset} do not fit in an allocation of {size} bytes")
            }
            None => self.no_allocation_at(rows.address),
        };
        Err(self.invalid(cause))
    }

    fn is_async(&self) -> bool {
        self.name.contains("Async")
    }

    fn enqueue(&mut self, work: Option<Work>) -> Outcome {
        let stream = if self.is_async() { self.argument()? } else { 0 };
        self.submit(stream, work)
    }

    /// Even an `Async` copy into ordinary memory is over when its call returns.
    pub(super) fn copy(&mut self, work: Option<Work>) -> Outcome {
        let is_awaited = matches!(&work, Some(Work::Copy(copy)) if self.kind_at(copy.to.address).is_none());
        self.enqueue(work)?;
        match self.is_async() {
            false => self.wait_for(0),
            true if is_awaited && !self.served.work.is_empty() => self.wait(),
            true => Ok(()),
        }
    }

    fn copy_bytes(&mut self, to: u64, from: u64, size: u64, kind: Direction) -> Outcome {
        self.copy(self.transfer(Rows::at(to), Rows::at(from), [size, 1, 1], kind)?)
    }

    fn set(&mut self, to: [u64; 2], value: u32, size: u64, count: u64, height: u64) -> Outcome {
        self.enqueue(self.fill(plane(to), value, size, [count, height, 1])?)
    }
}
