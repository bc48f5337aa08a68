// What the device and its kernels say of themselves.
#include "show.h"

__constant__ float table[10];

__global__ void light(float *data) { data[threadIdx.x] = table[1]; }

__global__ void __launch_bounds__(256) tiled(float *data)
{
    __shared__ float tile[3000];
    tile[threadIdx.x * 11] = data[0];
    __syncthreads();
    data[threadIdx.x] = tile[threadIdx.x];
}

template <class Kernel> void describe(Kernel kernel)
{
    cudaFuncAttributes about;
    MUST(cudaFuncGetAttributes(&about, kernel));
    printf("shared %zu, const %zu, local %zu, threads %d, PTX %d, binary %d, dynamic %d, carveout %d\n", about.sharedSizeBytes,
           about.constSizeBytes, about.localSizeBytes, about.maxThreadsPerBlock, about.ptxVersion, about.binaryVersion,
           about.maxDynamicSharedSizeBytes, about.preferredShmemCarveout);
    int blocks, grid, block;
    for (size_t shared : {0, 6300, 30000, 100000}) {
        for (int threads : {1, 96, 200, 512, 1024, 1025}) {
            MUST(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared));
            printf("%d ", blocks);
        }
        printf("blocks with %zu bytes\n", shared);
    }
    size_t room;
    MUST(cudaOccupancyMaxPotentialBlockSize(&grid, &block, kernel));
    MUST(cudaOccupancyAvailableDynamicSMemPerBlock(&room, kernel, 8, 128));
    printf("best %d by %d, room for %zu\n", grid, block, room);
}

int main()
{
    int count, device, version;
    unsigned flags;
    cudaDeviceProp p;
    SHOW(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    MUST(cudaGetDeviceFlags(&flags));
    MUST(cudaGetDeviceCount(&count));
    MUST(cudaGetDevice(&device));
    MUST(cudaRuntimeGetVersion(&version));
    MUST(cudaGetDeviceProperties(&p, device));
    printf("device %d of %d, flags %u, runtime %d\n", device, count, flags, version / 1000 == CUDART_VERSION / 1000);
#define FIELD(name) printf(#name " %lld\n", (long long)p.name)
    FIELD(major), FIELD(minor), FIELD(multiProcessorCount), FIELD(warpSize), FIELD(sharedMemPerBlock), FIELD(regsPerBlock);
    FIELD(maxThreadsPerBlock), FIELD(maxThreadsDim[2]), FIELD(maxGridSize[0]), FIELD(totalConstMem), FIELD(memPitch);
    FIELD(canMapHostMemory), FIELD(maxTexture3D[1]), FIELD(surfaceAlignment), FIELD(concurrentKernels), FIELD(unifiedAddressing);
    FIELD(maxThreadsPerMultiProcessor), FIELD(sharedMemPerMultiprocessor), FIELD(managedMemory), FIELD(cooperativeLaunch);
    FIELD(sharedMemPerBlockOptin), FIELD(maxBlocksPerMultiProcessor), FIELD(reservedSharedMemPerBlock);
    FIELD(memoryPoolsSupported), FIELD(clusterLaunch);
    size_t free, total, limit;
    MUST(cudaMemGetInfo(&free, &total));
    printf("memory adds up: %d\n", free <= total && total == p.totalGlobalMem);
    MUST(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    for (cudaLimit which : {cudaLimitStackSize, cudaLimitMallocHeapSize}) {
        MUST(cudaDeviceGetLimit(&limit, which));
        printf("limit %zu\n", limit);
    }
    SHOW(cudaDeviceSetCacheConfig(cudaFuncCachePreferNone));
    describe(light), describe(tiled);
    SHOW(cudaFuncSetAttribute(tiled, cudaFuncAttributeMaxDynamicSharedMemorySize, 150000));
    SHOW(cudaFuncSetCacheConfig(tiled, cudaFuncCachePreferShared));
    describe(tiled);
    float *data = zeros<float>(32);
    light<<<1, 32>>>(data);
    show_memory("data", data, 128);
}
