// nvcc -arch=sm_90 -lineinfo -ptx kernels.cu
#include <cuda_fp16.h>

extern "C" __global__ void gather(const float *table, const int *index, float *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = -1.0f;
    if (i < n) {
        value = table[index[i]];
    }
    out[i] = value;
}

extern "C" __global__ void decay(const float *rates, float *out, int rounds) {
    float level = 1.0f;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        float change = level / rates[round % 32];
        level = change * 0.5f + level * 0.5f;
    }
    out[threadIdx.x] = level;
}

extern "C" __global__ void pairs(const __half2 *in, __half2 *out) {
    __shared__ __half2 staged[32];
    staged[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    __half2 swapped = __lowhigh2highlow(staged[31 - threadIdx.x]);
    out[threadIdx.x] = __hadd2(swapped, in[0]);
}

extern "C" __global__ void half_staged(const float *in, float *out) {
    __shared__ float staged[32];
    if (threadIdx.x < 16) {
        staged[threadIdx.x] = in[threadIdx.x];
    }
    __syncthreads();
    out[threadIdx.x] = 2.0f * staged[threadIdx.x];
}

extern "C" __global__ void tally(const int *in, int *total) {
    atomicAdd(total, in[threadIdx.x] * in[threadIdx.x] + 1);
}

extern "C" __global__ void moments(const float *in, float *out, int n) {
    float mean = in[0] / n;
    float variance = in[1] / n;
    out[0] = mean;
    out[1] = variance;
}
