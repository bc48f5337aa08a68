//! CUDA arrays, and the copies that name them. The copies in three dimensions are with the others, in `copy.rs`.

use bytemuck::{Pod, Zeroable};

use super::copy::{allowed, plane};
use super::{Api, Call};
use crate::emulator::enums::Direction::{self, DeviceToDevice, DeviceToHost, HostToDevice, Inferred};
use crate::emulator::failure::{Outcome, Status, valid};
use crate::emulator::host::Ptr;
use crate::emulator::memory::{Extent, Rows};
use crate::gpu::descriptors::{ArrayDescriptor, CHANNEL_COUNTS, FORMATS, format_of};
use crate::numeric::texture::{Channel, FACES, Texels};

/// `cudaChannelFormatKind`. The kinds after these are normalised, compressed or planar.
const SIGNED: u32 = 0;
const UNSIGNED: u32 = 1;
const FLOAT: u32 = 2;
const NO_KIND: u32 = 3;

/// `cudaChannelFormatDesc`
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
pub struct ChannelFormat {
    bits: [u32; 4],
    kind: u32,
}

/// `CUDA_ARRAY_DESCRIPTOR`
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct PlaneDescriptor {
    width: u64,
    height: u64,
    format: u32,
    channels: u32,
}

/// Where a copy starts in an array: its handle, the byte in a row, and the row.
type Place = [u64; 3];

calls! { call:
    cudaMallocArray(out: Ptr<u64>, format: Ptr<ChannelFormat>, width: u64, height: u64, flags: u32) =>
        call.make_array(&out, call.array_descriptor(&format, [width, height, 0], flags)?, None);
    cudaMalloc3DArray(out: Ptr<u64>, format: Ptr<ChannelFormat>, extent: Extent, flags: u32) =>
        call.make_array(&out, call.array_descriptor(&format, extent, flags)?, None);
    cudaMallocMipmappedArray(out: Ptr<u64>, format: Ptr<ChannelFormat>, extent: Extent, levels: u32, flags: u32) =>
        call.make_array(&out, call.array_descriptor(&format, extent, flags)?, Some(levels));
    cuArrayCreate(out: Ptr<u64>, descriptor: Ptr<PlaneDescriptor>) => {
        let PlaneDescriptor { width, height, format, channels } = descriptor.get()?;
        call.make_array(&out, ArrayDescriptor { extent: [width, height, 0], format, channels, flags: 0, padding: 0 }, None)
    };
    cuArray3DCreate(out: Ptr<u64>, descriptor: Ptr<ArrayDescriptor>) => call.make_array(&out, descriptor.get()?, None);
    cuMipmappedArrayCreate(out: Ptr<u64>, descriptor: Ptr<ArrayDescriptor>, levels: u32) =>
        call.make_array(&out, descriptor.get()?, Some(levels));
    cudaFreeArray | cudaFreeMipmappedArray | cuArrayDestroy | cuMipmappedArrayDestroy(array: u64) => {
        if array == 0 && call.api != Api::Driver {
            return Ok(());
        }
        call.forbid_capture()?;
        call.gpu.free_array(array)?;
        call.wait()
    };

    cudaGetMipmappedArrayLevel | cuMipmappedArrayGetLevel(out: Ptr<u64>, array: u64, level: u32) =>
        out.set(*call.gpu.textures.mipmapped(array)?.levels.get(level as usize).ok_or(Status::InvalidValue)?);
    cudaGetChannelDesc(out: Ptr<ChannelFormat>, array: u64) =>
        out.set(ChannelFormat::of_texels(&call.gpu.textures.array(array)?.texels));
    cudaArrayGetInfo(format: Ptr<ChannelFormat>, extent: Ptr<Extent>, flags: Ptr<u32>, array: u64) => {
        let array = call.gpu.textures.array(array)?;
        format.set_if_given(ChannelFormat::of_texels(&array.texels))?;
        extent.set_if_given(array.texels.extent.map(u64::from))?;
        flags.set_if_given(array.flags)
    };
    cuArray3DGetDescriptor(out: Ptr<ArrayDescriptor>, array: u64) =>
        call.gpu.textures.array(array).and_then(|array| out.set(ArrayDescriptor::of(&array.texels, array.flags)));
    cuArrayGetDescriptor(out: Ptr<PlaneDescriptor>, array: u64) => {
        let Texels { extent: [width, height, depth], channel, channels, .. } = call.gpu.textures.array(array)?.texels;
        valid(depth == 0)?;
        out.set(PlaneDescriptor { width: width.into(), height: height.into(), format: format_of(channel), channels })
    };

    cudaMemcpy2DToArray | cudaMemcpy2DToArrayAsync(to: Place, from: [u64; 2], size: [u64; 2], kind: Direction) => {
        let extent = [size[0], size[1], 1];
        let to = call.in_array(to, extent)?;
        call.copy(call.transfer(to, plane(from), extent, allowed(kind, HostToDevice)?)?)
    };
    cudaMemcpy2DFromArray | cudaMemcpy2DFromArrayAsync(to: [u64; 2], from: Place, size: [u64; 2], kind: Direction) => {
        let extent = [size[0], size[1], 1];
        let from = call.in_array(from, extent)?;
        call.copy(call.transfer(plane(to), from, extent, allowed(kind, DeviceToHost)?)?)
    };
    cudaMemcpy2DArrayToArray(to: Place, from: Place, size: [u64; 2], kind: Direction) => {
        let extent = [size[0], size[1], 1];
        let (to, from) = (call.in_array(to, extent)?, call.in_array(from, extent)?);
        call.copy(call.transfer(to, from, extent, allowed(kind, DeviceToDevice)?)?)
    };

    // These go on from the end of one row to the start of the next.
    cudaMemcpyToArray | cudaMemcpyToArrayAsync(to: Place, from: u64, size: u64, kind: Direction) =>
        call.copy_run(call.run_in_array(to, size)?, from, size, allowed(kind, HostToDevice)?);
    cudaMemcpyFromArray | cudaMemcpyFromArrayAsync(to: u64, from: Place, size: u64, kind: Direction) =>
        call.copy_run(to, call.run_in_array(from, size)?, size, allowed(kind, DeviceToHost)?);
    cudaMemcpyArrayToArray(to: Place, from: Place, size: u64, kind: Direction) =>
        call.copy_run(call.run_in_array(to, size)?, call.run_in_array(from, size)?, size, allowed(kind, DeviceToDevice)?);
    cuMemcpyHtoA | cuMemcpyHtoAAsync | cuMemcpyDtoA(array: u64, offset: u64, from: u64, size: u64) =>
        call.copy_run(call.run_in_array([array, offset, 0], size)?, from, size, Inferred);
    cuMemcpyAtoH | cuMemcpyAtoHAsync | cuMemcpyAtoD(to: u64, array: u64, offset: u64, size: u64) =>
        call.copy_run(to, call.run_in_array([array, offset, 0], size)?, size, Inferred);
    cuMemcpyAtoA(to: [u64; 2], from: [u64; 2], size: u64) => {
        let [to, from] = [to, from].map(|[array, offset]| call.run_in_array([array, offset, 0], size));
        call.copy_run(to?, from?, size, DeviceToDevice)
    };
}

impl ChannelFormat {
    fn of(channel: Channel, channels: u32) -> Self {
        let kind = match channel {
            _ if channel.is_float() => FLOAT,
            _ if channel.is_signed() => SIGNED,
            _ => UNSIGNED,
        };
        Self { bits: [0, 1, 2, 3].map(|index| if index < channels { 8 * channel.size() } else { 0 }), kind }
    }

    pub(super) fn of_texels(texels: &Texels) -> Self {
        Self::of(texels.channel, texels.channels)
    }
}

/// The largest extent of an array of each kind, on every GPU since Pascal.
fn largest_extent(texels: &Texels, flags: u32) -> [u32; 3] {
    let is_surface = flags & ArrayDescriptor::SURFACE != 0;
    match texels.extent {
        _ if texels.has_layers() => [32_768, 32_768, 2048],
        [_, _, depth] if depth > 0 => [16_384; 3],
        _ if texels.levels > 0 || flags & ArrayDescriptor::GATHER != 0 => [32_768, 32_768, 0],
        [_, 0, _] if is_surface => [32_768, 0, 0],
        _ => [131_072, 65_536, 0],
    }
}

fn has_valid_shape(texels: &Texels, flags: u32) -> bool {
    let [width, height, depth] = texels.extent;
    let is_of_its_kind = match (texels.cubemap, texels.layered) {
        (true, false) => width == height && depth == FACES,
        (true, true) => width == height && depth > 0 && depth.is_multiple_of(FACES),
        (false, true) => depth > 0,
        (false, false) => height > 0 || depth == 0,
    };
    let can_be_gathered = height > 0 && depth == 0 || flags & ArrayDescriptor::GATHER == 0;
    let fits = texels.extent.iter().zip(largest_extent(texels, flags)).all(|(&count, most)| count <= most);
    width > 0 && is_of_its_kind && can_be_gathered && fits
}

impl Call<'_> {
    /// The driver's number for a format, and the count of its channels.
    pub(super) fn driver_format(&self, format: ChannelFormat) -> Outcome<(u32, u32)> {
        if format.kind > NO_KIND {
            return self.unserved("with a normalised, compressed or planar channel format");
        }
        let mut all = FORMATS.into_iter().flat_map(|format| CHANNEL_COUNTS.map(|channels| (format, channels)));
        let found = all.find(|&((_, channel), channels)| ChannelFormat::of(channel, channels) == format);
        Ok(found.map(|((format, _), channels)| (format, channels)).ok_or(Status::InvalidChannelDescriptor)?)
    }

    fn array_descriptor(&self, format: &Ptr<ChannelFormat>, extent: Extent, flags: u32) -> Outcome<ArrayDescriptor> {
        let (format, channels) = self.driver_format(format.get()?)?;
        Ok(ArrayDescriptor { extent, format, channels, flags, padding: 0 })
    }

    /// With `levels`, it is mipmapped.
    fn make_array(&mut self, out: &Ptr<u64>, descriptor: ArrayDescriptor, levels: Option<u32>) -> Outcome {
        use ArrayDescriptor as It;
        if descriptor.flags & !(It::LAYERED | It::SURFACE | It::CUBEMAP | It::GATHER) != 0 {
            return self.unserved("of a sparse, deferred or graphics array");
        }
        let Some(mut texels) = descriptor.texels(0, levels.map_or(0, |levels| levels.max(1))) else {
            return self.unserved("with a normalised, compressed or planar format");
        };
        valid(CHANNEL_COUNTS.contains(&texels.channels) && has_valid_shape(&texels, descriptor.flags))?;
        let shrinking = &texels.extent[..if texels.has_layers() { 2 } else { 3 }];
        texels.levels = texels.levels.min(1 + shrinking.iter().fold(1, |most, &count| count.max(most)).ilog2());
        self.forbid_capture()?;
        let context = self.context()?;
        out.set(self.gpu.add_array(texels, descriptor.flags, context)?)
    }

    fn in_array(&self, [array, x, y]: Place, extent: Extent) -> Outcome<Rows> {
        self.gpu.textures.rows(array, [x, y, 0], extent)
    }

    /// The address of `size` bytes that may go on over several rows.
    fn run_in_array(&self, place @ [_, x, y]: Place, size: u64) -> Outcome<u64> {
        let Rows { address, pitch, plane } = self.in_array(place, [0, 1, 1])?;
        valid(size <= plane - y * pitch - x).map(|()| address)
    }

    fn copy_run(&mut self, to: u64, from: u64, size: u64, kind: Direction) -> Outcome {
        self.copy(self.transfer(Rows::at(to), Rows::at(from), [size, 1, 1], kind)?)
    }
}
