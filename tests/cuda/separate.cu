// Built with relocatable device code, which registers itself in another way.
#include "show.h"

__device__ int base = 40;
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__global__ void tabulate(int *out) { out[threadIdx.x] = base + fibonacci(threadIdx.x); }

int main()
{
    int *out = zeros<int>(10), value = 1000;
    MUST(cudaMemcpyToSymbol(base, &value, sizeof value));
    tabulate<<<1, 10>>>(out);
    show_memory("table", out, 40);
}
