// For wys's commands. Without a barrier, the kernel has a race; the first argument says whether it has one.
#include <cstdio>
#include <cstdlib>

__global__ void reverse(int *data, int has_barrier)
{
    __shared__ int tile[64];
    int mine = threadIdx.x * SCALE;
    tile[threadIdx.x] = mine;
    if (has_barrier) __syncthreads();
    data[threadIdx.x] = tile[63 - threadIdx.x];
}

int main(int argc, char **argv)
{
    int *data, first = 0;
    cudaMalloc(&data, 256);
    reverse<<<1, 64>>>(data, atoi(argv[1]));
    cudaMemcpy(&first, data, sizeof first, cudaMemcpyDeviceToHost);
    printf("first %d\n", first);
    cudaIpcMemHandle_t handle;
    if (argc > 2) printf("%s\n", cudaGetErrorName(cudaIpcGetMemHandle(&handle, data)));
}
