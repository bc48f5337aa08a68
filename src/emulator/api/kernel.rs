//! Launches, and what a program can ask and say about a kernel.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::{Api, Call, known};
use crate::emulator::enums::{CachePreference, FunctionAttribute};
use crate::emulator::failure::{Outcome, Status, valid};
use crate::emulator::gpu::{KernelCall, Work};
use crate::emulator::hardware::WARP_SIZE;
use crate::emulator::host::Ptr;
use crate::emulator::protocol::Order;
use crate::record::wire::Geometry;
use crate::trace::{Dim3, param_ranges};

/// `CUlaunchConfig`, and `cudaLaunchConfig_t`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    padding: u32,
    stream: u64,
    attributes: u64,
    attribute_count: u32,
    last_padding: u32,
}

/// `CUlaunchAttribute`: an id, padding, and 64 bytes of value.
type LaunchAttribute = [u32; 18];

calls! { call:
    __cudaLaunchKernel | cudaLaunchKernel | cudaLaunchCooperativeKernel(
        function: u64, grid: Dim3, block: Dim3, params: u64, shared: u64, stream: u64
    ) => {
        let geometry = call.geometry(grid.0, block.0, u32::try_from(shared).unwrap_or(u32::MAX));
        call.launch(KernelCall { function, geometry, params, extra: 0 }, stream)
    };
    cuLaunchKernel(function: u64, grid: [u32; 3], block: [u32; 3], shared: u32, stream: u64, params: u64, extra: u64) =>
        call.launch(KernelCall { function, geometry: call.geometry(grid, block, shared), params, extra }, stream);
    cuLaunchCooperativeKernel(function: u64, grid: [u32; 3], block: [u32; 3], shared: u32, stream: u64, params: u64) =>
        call.launch(KernelCall { function, geometry: call.geometry(grid, block, shared), params, extra: 0 }, stream);
    cudaLaunchKernelExC | cuLaunchKernelEx(config: Ptr<Config>, function: u64, params: u64, extra: u64) => {
        let config = config.get()?;
        let extra = if call.api == Api::Driver { extra } else { 0 };
        call.launch(KernelCall { function, geometry: call.configured(&config)?, params, extra }, config.stream)
    };

    cudaFuncGetAttributes(out: Ptr<u8>, function: u64) => out.set_many(&call.function_attributes(function)?);
    cuFuncGetAttribute | cuKernelGetAttribute(out: Ptr<i32>, id: u32, function: u64) =>
        out.set(call.gpu.function_attribute(function, known(FunctionAttribute::from_id(id))?)?);
    cudaFuncSetAttribute | cuFuncSetAttribute | cudaKernelSetAttributeForDevice(function: u64, id: u32, value: i32) =>
        call.gpu.set_function_attribute(function, known(FunctionAttribute::from_id(id))?, value);
    cuKernelSetAttribute(id: u32, value: i32, function: u64) =>
        call.gpu.set_function_attribute(function, known(FunctionAttribute::from_id(id))?, value);
    cudaFuncSetCacheConfig | cuFuncSetCacheConfig | cuKernelSetCacheConfig
    | cudaFuncSetSharedMemConfig | cuFuncSetSharedMemConfig(function: u64, preference: u32) =>
        call.gpu.function(function).and(valid(CachePreference::from_id(preference).is_some()));
    cuFuncLoad(function: u64) => call.gpu.kernel(function).map(drop);
    cudaFuncGetName | cuFuncGetName | cuKernelGetName(out: Ptr<u64>, function: u64) => {
        let name = call.gpu.function(function)?.name.clone();
        call.give_text(&out, Some(&name))
    };
    cudaFuncGetParamCount(function: u64, out: Ptr<usize>) =>
        out.set(call.gpu.kernel(function)?.program.kernel().params.len());
    cudaFuncGetParamInfo | cuFuncGetParamInfo | cuKernelGetParamInfo(
        function: u64, index: usize, offset: Ptr<u64>, size: Ptr<u64>
    ) => {
        let kernel = call.gpu.kernel(function)?;
        let range = param_ranges(kernel.program.kernel()).nth(index).ok_or(Status::InvalidValue)?;
        offset.set(range.start).and(size.set_if_given(range.end - range.start))
    };

    cudaOccupancyMaxActiveBlocksPerMultiprocessor | cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
    | cuOccupancyMaxActiveBlocksPerMultiprocessor | cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        out: Ptr<u32>, function: u64, threads: u32, shared: u64
    ) => out.set(call.gpu.occupancy(function, threads, shared)?);
    cudaOccupancyAvailableDynamicSMemPerBlock | cuOccupancyAvailableDynamicSMemPerBlock(
        out: Ptr<u64>, function: u64, blocks: u32, threads: u32
    ) => {
        valid((1..=call.gpu.occupancy(function, threads, 0)?).contains(&blocks))?;
        let unit = call.gpu.hardware.shared_unit;
        let share = call.gpu.hardware.shared_per_multiprocessor / blocks / unit * unit;
        let room = share.saturating_sub(call.gpu.kernel(function)?.static_shared());
        out.set(room.min(call.gpu.max_dynamic_shared(function)?).into())
    };
    cuOccupancyMaxPotentialBlockSize | cuOccupancyMaxPotentialBlockSizeWithFlags(
        grid: Ptr<u32>, block: Ptr<u32>, function: u64, shared_for: u64, shared: u64, limit: u32
    ) => {
        let most = call.gpu.function_attribute(function, FunctionAttribute::MaxThreadsPerBlock)? as u32;
        let most = if limit == 0 { most } else { most.min(limit) };
        let (mut blocks, mut threads) = (0, 0);
        for size in (1..=most.div_ceil(WARP_SIZE)).rev().map(|warps| most.min(WARP_SIZE * warps)) {
            let shared = match shared_for {
                0 => shared,
                function => call.link.request(&Order::Invoke { function, words: vec![size.into()] })?,
            };
            let fit = call.gpu.occupancy(function, size, shared)?;
            if fit * size > blocks * threads {
                (blocks, threads) = (fit, size);
            }
        }
        grid.set(blocks * call.gpu.hardware.multiprocessors).and(block.set(threads))
    };
    cudaOccupancyMaxPotentialClusterSize | cuOccupancyMaxPotentialClusterSize(
        out: Ptr<u32>, function: u64, config: Ptr<Config>
    ) => {
        out.set(0)?;
        let asked = call.configured(&config.get()?)?.cluster;
        call.gpu.cluster(function, asked)?;
        let most = call.gpu.largest_cluster(function)?;
        out.set(call.gpu.cluster(function, None)?.map_or(most, |required| required.iter().product()))
    };
    cudaOccupancyMaxActiveClusters | cuOccupancyMaxActiveClusters(
        out: Ptr<u32>, function: u64, config: Ptr<Config>
    ) => {
        let Geometry { block, cluster, shared, .. } = call.configured(&config.get()?)?;
        let cluster = Dim3(call.gpu.cluster(function, cluster)?.ok_or(Status::InvalidClusterSize)?);
        let threads = u32::try_from(Dim3(block).volume()).unwrap_or(u32::MAX);
        let clusters_across = call.gpu.hardware.multiprocessors / cluster.volume() as u32;
        out.set(call.gpu.occupancy(function, threads, shared.into())? * clusters_across)
    };
}

impl Call<'_> {
    /// A `cudaFuncAttributes`. Later toolkits only pad it further.
    fn function_attributes(&mut self, function: u64) -> Outcome<Vec<u8>> {
        use FunctionAttribute::*;
        #[rustfmt::skip]
        const INT_FIELDS: [FunctionAttribute; 13] = [
            MaxThreadsPerBlock, Registers, PtxVersion, BinaryVersion, CachesGlobalsInL1, MaxDynamicShared,
            SharedCarveout, ClusterMustBeSet, ClusterWidth, ClusterHeight, ClusterDepth, ClusterSchedulingPolicy,
            AllowsLargeClusters,
        ];
        let mut bytes = Vec::new();
        for size in [StaticShared, ConstantSize, LocalSize] {
            bytes.extend(i64::from(self.gpu.function_attribute(function, size)?).to_le_bytes());
        }
        for field in INT_FIELDS {
            bytes.extend(self.gpu.function_attribute(function, field)?.to_le_bytes());
        }
        Ok(bytes)
    }

    pub(super) fn geometry(&self, grid: [u32; 3], block: [u32; 3], shared: u32) -> Geometry {
        Geometry { grid, block, shared, cooperative: self.name.contains("Cooperative"), ..Geometry::default() }
    }

    /// Other attributes only tune caches and scheduling.
    fn configured(&self, config: &Config) -> Outcome<Geometry> {
        let mut geometry = self.geometry(config.grid, config.block, config.shared);
        let attributes = self.gpu.host.at::<LaunchAttribute>(config.attributes);
        for [id, _, value @ ..] in attributes.get_many(config.attribute_count as usize)? {
            geometry.set(id, value);
        }
        Ok(geometry)
    }

    pub(super) fn kernel_work(&mut self, call: KernelCall) -> Outcome<Work> {
        let misshapen = if self.api == Api::Runtime(12) { Status::InvalidConfiguration } else { Status::InvalidValue };
        self.gpu.prepare_launch(call, misshapen).map(Work::Kernel)
    }

    fn launch(&mut self, call: KernelCall, stream: u64) -> Outcome {
        if self.api != Api::Driver {
            self.require_stream_on(self.gpu.devices.current, stream, "the current device is")?;
        }
        let mut work = self.kernel_work(call)?;
        if let Work::Kernel(launch) = &mut work
            && let Some(launch) = Arc::get_mut(launch)
        {
            launch.event.views = std::mem::take(&mut self.thread().views);
        }
        self.submit(stream, [work])
    }
}
