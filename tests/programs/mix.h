// What the test kernels share. They make their own inputs, so that a trace holds only results.
#define KERNEL extern "C" __global__ void

__device__ inline unsigned mix(unsigned x)
{
    x = (x ^ x >> 16) * 0x7feb352d + 1;
    x = (x ^ x >> 15) * 0x846ca68b;
    return x ^ x >> 16;
}

__device__ inline float real(unsigned x) { return (int)mix(x) * 0x1p-31f; }

__device__ inline unsigned thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
