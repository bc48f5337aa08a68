// Module variables: copies to and from them, their addresses, and their first values after a reset.
#include "show.h"

__constant__ int taps[4] = {1, 2, 3, 4};
__device__ int calls = 10, results[32];
static __device__ int *source;

__global__ void filter()
{
    for (int tap = 0; tap < 4; tap++) results[threadIdx.x] += taps[tap] * source[threadIdx.x + tap];
    if (threadIdx.x == 0) calls++;
}

__global__ void negate(int *data) { data[threadIdx.x] = -data[threadIdx.x]; }

int main()
{
    for (int round = 0; round < 2; round++) {
        int *signal = upload<int>(36, [](int i) { return i * i; }), two[2] = {-5, 9}, *address, count;
        size_t size;
        MUST(cudaMemcpyToSymbol(source, &signal, sizeof signal));
        filter<<<1, 32>>>();
        MUST(cudaMemcpyToSymbolAsync(taps, two, sizeof two, 4));
        MUST(cudaMemcpyToSymbol(taps, signal + 5, 4, 0, cudaMemcpyDeviceToDevice));
        filter<<<1, 32>>>();
        MUST(cudaGetSymbolAddress((void **)&address, results));
        MUST(cudaGetSymbolSize(&size, results));
        negate<<<1, 8>>>(address);
        filter<<<1, 32>>>();
        MUST(cudaMemcpyFromSymbol(&count, calls, sizeof count));
        printf("%d calls, %zu bytes\n", count, size);
        show_memory("results", address, size);
        if (round == 0) {
            SHOW(cudaMemcpyToSymbol(taps, two, sizeof two, 12));
            SHOW(cudaMemcpyToSymbol(count, two, 4));
            SHOW(cudaMemcpyToSymbol(taps, two, 4, 0, cudaMemcpyDeviceToHost));
            SHOW(cudaGetSymbolAddress((void **)&address, "results"));
        }
        MUST(cudaDeviceReset());
        SHOW(cudaFree(signal));
    }
}
