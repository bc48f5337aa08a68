// CUB's device-wide algorithms, which size their grids by occupancy, and a block primitive.
#include <cub/block/block_scan.cuh>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>

#include "show.h"

__global__ void offsets(const int *in, int *out)
{
    using Scan = cub::BlockScan<int, 128>;
    __shared__ Scan::TempStorage storage;
    Scan(storage).ExclusiveSum(in[threadIdx.x], out[threadIdx.x]);
}

template <class F> void with_storage(F algorithm)
{
    void *storage = nullptr;
    size_t size = 0;
    MUST(algorithm(storage, size));
    MUST(cudaMallocAsync(&storage, size, 0));
    MUST(algorithm(storage, size));
    MUST(cudaFreeAsync(storage, 0));
}

int main()
{
    const int n = 50000;
    float *values = upload<float>(n, [](int i) { return i * 37 % 1000 / 9.f; }), *sum = zeros<float>(1);
    int *counts = zeros<int>(128), *starts = zeros<int>(128);
    with_storage([&](void *storage, size_t &size) { return cub::DeviceReduce::Sum(storage, size, values, sum, n); });
    show_memory("sum", sum, 4);
    with_storage([&](void *storage, size_t &size) {
        return cub::DeviceHistogram::HistogramEven(storage, size, values, counts, 129, 0.f, 128.f, n);
    });
    offsets<<<1, 128>>>(counts, starts);
    show_memory("starts", starts, 128 * 4);
}
