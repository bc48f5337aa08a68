// Lane 0 gets the sum over its warp.
__device__ int warp_sum(int value)
{
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_down_sync(0xffffffff, value, distance);
    }
    return value;
}

// Adds n values to *total: within each warp, then within each block, then over the grid.
__global__ void reduce(const int *values, int *total, int n)
{
    __shared__ int warp_sums[32];

    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int lane = threadIdx.x % 32;
    int warp = threadIdx.x / 32;

    int sum = warp_sum(i < n ? values[i] : 0);
    if (lane == 0) {
        warp_sums[warp] = sum;
    }
    __syncthreads();

    if (warp == 0) {
        sum = warp_sum(lane < blockDim.x / 32 ? warp_sums[lane] : 0);
        if (lane == 0) {
            atomicAdd(total, sum);
        }
    }
}
