// Kernels that fail, each in a process of its own. The error comes when the host waits, and then stays.
#include <cassert>
#include <sys/wait.h>
#include <unistd.h>

#include "show.h"

__global__ void store(int *data) { *data = 1; }
__global__ void insist(int *data) { printf("before the assert\n"), assert(*data > 0); }
__global__ void give_up(int *) { __trap(); }

static void fail(int way)
{
    int *data = zeros<int>(4), value;
    switch (way) {
    case 0: store<<<1, 1>>>(nullptr); break;
    case 1: store<<<1, 1>>>((int *)((char *)data + 2)); break;
    case 2: insist<<<1, 1>>>(data); break;
    default: give_up<<<1, 1>>>(data);
    }
    SHOW(cudaPeekAtLastError());
    SHOW(way ? cudaDeviceSynchronize() : cudaMemcpy(&value, data, 4, cudaMemcpyDeviceToHost));
    puts(cudaGetErrorString(cudaDeviceSynchronize()));
    if (way) return;
    SHOW(cudaGetLastError());
    SHOW(store<<<1, 1>>>(data), cudaPeekAtLastError());
    SHOW(cudaMalloc(&data, 4));
    SHOW(cudaFree(data));
    SHOW(cudaGetDevice(&value));
    SHOW(cudaGetDeviceCount(&value));
    SHOW(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 0));
    SHOW(cudaSetDevice(0));
    SHOW(cudaDeviceReset());
}

int main()
{
    for (int way = 0; way < 4; way++) {
        if (fork() == 0) return fail(way), 0;
        wait(nullptr);
    }
}
