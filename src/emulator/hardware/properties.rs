//! `cudaDeviceProp`, as CUDA 12 and 13 lay it out.

use bytemuck::{Pod, Zeroable};

use super::attributes::DeviceAttribute::{self, *};
use super::{Hardware, NAME, uuid_of};

const SIZE_IN_12: usize = 1032;
const SIZE_IN_13: usize = 1008;

/// The fields at the start, which are not attributes.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Identity {
    name: [u8; 256],
    uuid: [u8; 16],
    /// Only Windows has these.
    luid_and_node_mask: [u8; 16],
    memory: u64,
}

/// The attribute that each later field holds.
#[rustfmt::skip]
const FIELDS: &[DeviceAttribute] = &[
    MaxSharedMemoryPerBlock, MaxRegistersPerBlock, WarpSize, MaxPitch, MaxThreadsPerBlock, MaxBlockDimX,
    MaxBlockDimY, MaxBlockDimZ, MaxGridDimX, MaxGridDimY, MaxGridDimZ, ClockRate, TotalConstantMemory,
    ComputeCapabilityMajor, ComputeCapabilityMinor, TextureAlignment, TexturePitchAlignment, GpuOverlap,
    MultiprocessorCount, KernelExecTimeout, Integrated, CanMapHostMemory, ComputeMode, MaxTexture1DWidth,
    MaxTexture1DMipmappedWidth, MaxTexture1DLinearWidth, MaxTexture2DWidth, MaxTexture2DHeight,
    MaxTexture2DMipmappedWidth, MaxTexture2DMipmappedHeight, MaxTexture2DLinearWidth, MaxTexture2DLinearHeight,
    MaxTexture2DLinearPitch, MaxTexture2DGatherWidth, MaxTexture2DGatherHeight, MaxTexture3DWidth,
    MaxTexture3DHeight, MaxTexture3DDepth, MaxTexture3DWidthAlternate, MaxTexture3DHeightAlternate,
    MaxTexture3DDepthAlternate, MaxTexturecubemapWidth, MaxTexture1DLayeredWidth, MaxTexture1DLayeredLayers,
    MaxTexture2DLayeredWidth, MaxTexture2DLayeredHeight, MaxTexture2DLayeredLayers, MaxTexturecubemapLayeredWidth,
    MaxTexturecubemapLayeredLayers, MaxSurface1DWidth, MaxSurface2DWidth, MaxSurface2DHeight, MaxSurface3DWidth,
    MaxSurface3DHeight, MaxSurface3DDepth, MaxSurface1DLayeredWidth, MaxSurface1DLayeredLayers,
    MaxSurface2DLayeredWidth, MaxSurface2DLayeredHeight, MaxSurface2DLayeredLayers, MaxSurfacecubemapWidth,
    MaxSurfacecubemapLayeredWidth, MaxSurfacecubemapLayeredLayers, SurfaceAlignment, ConcurrentKernels, EccEnabled,
    PciBusId, PciDeviceId, PciDomainId, TccDriver, AsyncEngineCount, UnifiedAddressing, MemoryClockRate,
    GlobalMemoryBusWidth, L2CacheSize, MaxPersistingL2CacheSize, MaxThreadsPerMultiprocessor,
    StreamPrioritiesSupported, GlobalL1CacheSupported, LocalL1CacheSupported, MaxSharedMemoryPerMultiprocessor,
    MaxRegistersPerMultiprocessor, ManagedMemory, MultiGpuBoard, MultiGpuBoardGroupId, HostNativeAtomicSupported,
    SingleToDoublePrecisionPerfRatio, PageableMemoryAccess, ConcurrentManagedAccess, ComputePreemptionSupported,
    CanUseHostPointerForRegisteredMem, CooperativeLaunch, CooperativeMultiDeviceLaunch,
    MaxSharedMemoryPerBlockOptin, PageableMemoryAccessUsesHostPageTables, DirectManagedMemAccessFromHost,
    MaxBlocksPerMultiprocessor, MaxAccessPolicyWindowSize, ReservedSharedMemoryPerBlock, HostRegisterSupported,
    SparseCudaArraySupported, ReadOnlyHostRegisterSupported, TimelineSemaphoreInteropSupported,
    MemoryPoolsSupported, GpuDirectRdmaSupported, GpuDirectRdmaFlushWritesOptions, GpuDirectRdmaWritesOrdering,
    MempoolSupportedHandleTypes, DeferredMappingCudaArraySupported, IpcEventSupported, ClusterLaunch,
    UnifiedFunctionPointers, NumaConfig, NumaId, MpsEnabled, HostNumaId, GpuPciDeviceId, GpuPciSubsystemId,
    HostNumaMultinodeIpcSupported,
];

/// The fields that are a `size_t`. The rest are an `int`.
#[rustfmt::skip]
const SIZES: &[DeviceAttribute] = &[
    MaxSharedMemoryPerBlock, TotalConstantMemory, MaxPitch, TextureAlignment, SurfaceAlignment,
    TexturePitchAlignment, MaxSharedMemoryPerMultiprocessor, MaxSharedMemoryPerBlockOptin,
    ReservedSharedMemoryPerBlock,
];

#[rustfmt::skip]
const REMOVED_IN_13: &[DeviceAttribute] = &[
    ClockRate, GpuOverlap, KernelExecTimeout, ComputeMode, MemoryClockRate, MaxTexture1DLinearWidth,
    SingleToDoublePrecisionPerfRatio, CooperativeMultiDeviceLaunch,
];

impl Hardware {
    /// `version` is the runtime's major version.
    pub fn properties(&self, version: u32, device: i32) -> Vec<u8> {
        let mut identity = Identity { uuid: uuid_of(device), memory: self.usable_memory(), ..Identity::zeroed() };
        identity.name[..NAME.len()].copy_from_slice(NAME.as_bytes());
        let mut bytes = bytemuck::bytes_of(&identity).to_vec();
        for field in FIELDS.iter().filter(|field| version < 13 || !REMOVED_IN_13.contains(field)) {
            let size = if SIZES.contains(field) { size_of::<u64>() } else { size_of::<i32>() };
            bytes.resize(bytes.len().next_multiple_of(size), 0);
            bytes.extend(&i64::from(self.attribute(*field, device)).to_le_bytes()[..size]);
        }
        bytes.resize(if version < 13 { SIZE_IN_12 } else { SIZE_IN_13 }, 0);
        bytes
    }
}
