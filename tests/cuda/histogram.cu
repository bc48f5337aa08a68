// Atomics in more dynamic shared memory than a kernel has unless it asks.
#include "show.h"

constexpr int BINS = 20000;

__global__ void count(const unsigned *values, int n, unsigned *bins)
{
    extern __shared__ unsigned partial[];
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) partial[bin] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) atomicAdd(&partial[values[i] % BINS], 1);
    __syncthreads();
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) atomicAdd(&bins[bin], partial[bin]);
}

int main()
{
    const int n = 60000;
    unsigned *values = upload<unsigned>(n, [](unsigned i) { return i * i * 2654435761u >> 9; }), *bins;
    MUST(cudaMalloc(&bins, BINS * 4));
    MUST(cudaMemset(bins, 0, BINS * 4));
    SHOW(cudaFuncSetAttribute(count, cudaFuncAttributeMaxDynamicSharedMemorySize, BINS * 4));
    count<<<4, 256, BINS * 4>>>(values, n, bins);
    SHOW(cudaGetLastError());
    show_memory("bins", bins, BINS * 4);
}
