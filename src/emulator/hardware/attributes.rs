//! The attributes that a program can ask of the device.

use super::{DEFAULT_SHARED, Hardware, WARP_SIZE};
use crate::card::{MAX_THREADS_PER_BLOCK, REGISTERS_PER_MULTIPROCESSOR};
use crate::emulator::enums::c_enum;

/// One more than the last attribute of CUDA 13.0.
const ATTRIBUTE_COUNT: u32 = 148;

c_enum! {
    /// `CUdevice_attribute`. Those that are left out are 0, and no field of `cudaDeviceProp` holds them.
    DeviceAttribute {
        MaxThreadsPerBlock = 1,
        MaxBlockDimX = 2,
        MaxBlockDimY = 3,
        MaxBlockDimZ = 4,
        MaxGridDimX = 5,
        MaxGridDimY = 6,
        MaxGridDimZ = 7,
        MaxSharedMemoryPerBlock = 8,
        TotalConstantMemory = 9,
        WarpSize = 10,
        MaxPitch = 11,
        MaxRegistersPerBlock = 12,
        ClockRate = 13,
        TextureAlignment = 14,
        GpuOverlap = 15,
        MultiprocessorCount = 16,
        KernelExecTimeout = 17,
        Integrated = 18,
        CanMapHostMemory = 19,
        ComputeMode = 20,
        MaxTexture1DWidth = 21,
        MaxTexture2DWidth = 22,
        MaxTexture2DHeight = 23,
        MaxTexture3DWidth = 24,
        MaxTexture3DHeight = 25,
        MaxTexture3DDepth = 26,
        MaxTexture2DLayeredWidth = 27,
        MaxTexture2DLayeredHeight = 28,
        MaxTexture2DLayeredLayers = 29,
        SurfaceAlignment = 30,
        ConcurrentKernels = 31,
        EccEnabled = 32,
        PciBusId = 33,
        PciDeviceId = 34,
        TccDriver = 35,
        MemoryClockRate = 36,
        GlobalMemoryBusWidth = 37,
        L2CacheSize = 38,
        MaxThreadsPerMultiprocessor = 39,
        AsyncEngineCount = 40,
        UnifiedAddressing = 41,
        MaxTexture1DLayeredWidth = 42,
        MaxTexture1DLayeredLayers = 43,
        CanTex2DGather = 44,
        MaxTexture2DGatherWidth = 45,
        MaxTexture2DGatherHeight = 46,
        MaxTexture3DWidthAlternate = 47,
        MaxTexture3DHeightAlternate = 48,
        MaxTexture3DDepthAlternate = 49,
        PciDomainId = 50,
        TexturePitchAlignment = 51,
        MaxTexturecubemapWidth = 52,
        MaxTexturecubemapLayeredWidth = 53,
        MaxTexturecubemapLayeredLayers = 54,
        MaxSurface1DWidth = 55,
        MaxSurface2DWidth = 56,
        MaxSurface2DHeight = 57,
        MaxSurface3DWidth = 58,
        MaxSurface3DHeight = 59,
        MaxSurface3DDepth = 60,
        MaxSurface1DLayeredWidth = 61,
        MaxSurface1DLayeredLayers = 62,
        MaxSurface2DLayeredWidth = 63,
        MaxSurface2DLayeredHeight = 64,
        MaxSurface2DLayeredLayers = 65,
        MaxSurfacecubemapWidth = 66,
        MaxSurfacecubemapLayeredWidth = 67,
        MaxSurfacecubemapLayeredLayers = 68,
        MaxTexture1DLinearWidth = 69,
        MaxTexture2DLinearWidth = 70,
        MaxTexture2DLinearHeight = 71,
        MaxTexture2DLinearPitch = 72,
        MaxTexture2DMipmappedWidth = 73,
        MaxTexture2DMipmappedHeight = 74,
        ComputeCapabilityMajor = 75,
        ComputeCapabilityMinor = 76,
        MaxTexture1DMipmappedWidth = 77,
        StreamPrioritiesSupported = 78,
        GlobalL1CacheSupported = 79,
        LocalL1CacheSupported = 80,
        MaxSharedMemoryPerMultiprocessor = 81,
        MaxRegistersPerMultiprocessor = 82,
        ManagedMemory = 83,
        MultiGpuBoard = 84,
        MultiGpuBoardGroupId = 85,
        HostNativeAtomicSupported = 86,
        SingleToDoublePrecisionPerfRatio = 87,
        PageableMemoryAccess = 88,
        ConcurrentManagedAccess = 89,
        ComputePreemptionSupported = 90,
        CanUseHostPointerForRegisteredMem = 91,
        CooperativeLaunch = 95,
        CooperativeMultiDeviceLaunch = 96,
        MaxSharedMemoryPerBlockOptin = 97,
        HostRegisterSupported = 99,
        PageableMemoryAccessUsesHostPageTables = 100,
        DirectManagedMemAccessFromHost = 101,
        VirtualMemoryManagementSupported = 102,
        MaxBlocksPerMultiprocessor = 106,
        GenericCompressionSupported = 107,
        MaxPersistingL2CacheSize = 108,
        MaxAccessPolicyWindowSize = 109,
        ReservedSharedMemoryPerBlock = 111,
        SparseCudaArraySupported = 112,
        ReadOnlyHostRegisterSupported = 113,
        TimelineSemaphoreInteropSupported = 114,
        MemoryPoolsSupported = 115,
        GpuDirectRdmaSupported = 116,
        GpuDirectRdmaFlushWritesOptions = 117,
        GpuDirectRdmaWritesOrdering = 118,
        MempoolSupportedHandleTypes = 119,
        ClusterLaunch = 120,
        DeferredMappingCudaArraySupported = 121,
        IpcEventSupported = 125,
        MemSyncDomainCount = 126,
        TensorMapAccessSupported = 127,
        UnifiedFunctionPointers = 129,
        NumaConfig = 130,
        NumaId = 131,
        MpsEnabled = 133,
        HostNumaId = 134,
        GpuPciDeviceId = 139,
        GpuPciSubsystemId = 140,
        HostNumaMultinodeIpcSupported = 143,
    }
}

impl Hardware {
    /// `None` if CUDA has no such attribute.
    pub fn attribute_by_id(&self, id: u32, device: i32) -> Option<i32> {
        let value = DeviceAttribute::from_id(id).map_or(0, |attribute| self.attribute(attribute, device));
        (1..ATTRIBUTE_COUNT).contains(&id).then_some(value)
    }

    pub(super) fn attribute(&self, attribute: DeviceAttribute, device: i32) -> i32 {
        use DeviceAttribute::*;
        match attribute {
            MaxThreadsPerBlock | MaxBlockDimX | MaxBlockDimY => MAX_THREADS_PER_BLOCK as i32,
            MaxSharedMemoryPerBlock => DEFAULT_SHARED as i32,
            WarpSize => WARP_SIZE as i32,
            MaxRegistersPerBlock | MaxRegistersPerMultiprocessor => REGISTERS_PER_MULTIPROCESSOR as i32,
            ClockRate => self.clock_khz,
            MultiprocessorCount => self.multiprocessors as i32,
            MemoryClockRate => self.memory_clock_khz,
            GlobalMemoryBusWidth => self.memory_bus_bits,
            L2CacheSize => self.l2_cache,
            MaxThreadsPerMultiprocessor => (self.warps_per_multiprocessor * WARP_SIZE) as i32,
            AsyncEngineCount => self.copy_engines,
            ComputeCapabilityMajor => self.sm as i32 / 10,
            ComputeCapabilityMinor => self.sm as i32 % 10,
            MaxSharedMemoryPerMultiprocessor => self.shared_per_multiprocessor as i32,
            SingleToDoublePrecisionPerfRatio => self.single_to_double_speed,
            MaxSharedMemoryPerBlockOptin => self.max_shared_per_block() as i32,
            MaxBlocksPerMultiprocessor => self.blocks_per_multiprocessor as i32,
            MaxPersistingL2CacheSize => self.persisting_l2_cache,
            MaxAccessPolicyWindowSize => self.access_policy_window,
            ReservedSharedMemoryPerBlock => self.reserved_shared as i32,
            ClusterLaunch => (self.largest_cluster > 1).into(),
            TensorMapAccessSupported => (self.sm >= 90).into(),

            PciBusId => device,
            // The rest are as an H200 gave them.
            MaxBlockDimZ => 64,
            MaxGridDimX | MaxPitch => i32::MAX,
            MaxGridDimY | MaxGridDimZ => 65_535,
            TotalConstantMemory | MaxTexture2DHeight | MaxSurface2DHeight => 65_536,
            TextureAlignment | SurfaceAlignment => 512,
            GpuOverlap
            | CanMapHostMemory
            | ConcurrentKernels
            | EccEnabled
            | UnifiedAddressing
            | CanTex2DGather
            | StreamPrioritiesSupported
            | GlobalL1CacheSupported
            | LocalL1CacheSupported
            | ManagedMemory
            | ConcurrentManagedAccess
            | ComputePreemptionSupported
            | CanUseHostPointerForRegisteredMem
            | CooperativeLaunch
            | HostRegisterSupported
            | ReadOnlyHostRegisterSupported
            | VirtualMemoryManagementSupported
            | GenericCompressionSupported
            | MemoryPoolsSupported => 1,
            MaxTexture1DWidth | MaxTexture2DWidth | MaxSurface2DWidth | MaxTexture2DLinearWidth => 131_072,
            MaxTexture3DWidth | MaxTexture3DHeight | MaxTexture3DDepth | MaxSurface3DWidth | MaxSurface3DHeight
            | MaxSurface3DDepth => 16_384,
            MaxTexture2DLayeredWidth
            | MaxTexture2DLayeredHeight
            | MaxTexture1DLayeredWidth
            | MaxTexture2DGatherWidth
            | MaxTexture2DGatherHeight
            | MaxTexture3DDepthAlternate
            | MaxTexturecubemapWidth
            | MaxTexturecubemapLayeredWidth
            | MaxSurface1DWidth
            | MaxSurface1DLayeredWidth
            | MaxSurface2DLayeredWidth
            | MaxSurface2DLayeredHeight
            | MaxSurfacecubemapWidth
            | MaxSurfacecubemapLayeredWidth
            | MaxTexture2DMipmappedWidth
            | MaxTexture2DMipmappedHeight
            | MaxTexture1DMipmappedWidth => 32_768,
            MaxTexture2DLayeredLayers
            | MaxTexture1DLayeredLayers
            | MaxSurface1DLayeredLayers
            | MaxSurface2DLayeredLayers => 2048,
            MaxTexture3DWidthAlternate | MaxTexture3DHeightAlternate => 8192,
            TexturePitchAlignment => 32,
            MaxTexturecubemapLayeredLayers | MaxSurfacecubemapLayeredLayers => 2046,
            MaxTexture1DLinearWidth => 268_435_456,
            MaxTexture2DLinearHeight => 65_000,
            MaxTexture2DLinearPitch => 2_097_120,
            MemSyncDomainCount => {
                if self.sm >= 90 {
                    4
                } else {
                    1
                }
            }
            NumaId => -1,

            // These include what wys does not serve, such as sharing memory with other processes or devices.
            KernelExecTimeout
            | Integrated
            | ComputeMode
            | PciDeviceId
            | TccDriver
            | PciDomainId
            | MultiGpuBoard
            | MultiGpuBoardGroupId
            | HostNativeAtomicSupported
            | PageableMemoryAccess
            | CooperativeMultiDeviceLaunch
            | PageableMemoryAccessUsesHostPageTables
            | DirectManagedMemAccessFromHost
            | SparseCudaArraySupported
            | TimelineSemaphoreInteropSupported
            | GpuDirectRdmaSupported
            | GpuDirectRdmaFlushWritesOptions
            | GpuDirectRdmaWritesOrdering
            | MempoolSupportedHandleTypes
            | DeferredMappingCudaArraySupported
            | IpcEventSupported
            | UnifiedFunctionPointers
            | NumaConfig
            | MpsEnabled
            | HostNumaId
            | GpuPciDeviceId
            | GpuPciSubsystemId
            | HostNumaMultinodeIpcSupported => 0,
        }
    }
}
