// Kernels with several right results. The first word of each has only one.
#include "../mix.h"

// launch compact bytes=8200 grid=16 block=128
KERNEL compact(unsigned *out)
{
    unsigned value = mix(thread());
    if (value % 4) out[1 + atomicAdd(out, 1)] = value % 97 == 0;
}

// launch float_sums bytes=1032 grid=8 block=128
KERNEL float_sums(float *out)
{
    atomicAdd(&out[1 + mix(~thread()) % 256], real(thread()));
    if (thread() == 0) out[0] = real(5);
}

// launch claim_slots bytes=2056 grid=4 block=64
KERNEL claim_slots(unsigned *out)
{
    unsigned key = mix(thread()) | 1, slot = key / 2 % 512;
    while (atomicCAS(&out[1 + slot], 0, key)) slot = (slot + 1) % 512;
    atomicAdd(out, 1);
}

// launch last_store_wins bytes=72 grid=2 block=64
KERNEL last_store_wins(unsigned *out)
{
    out[0] = 7;
    out[1 + thread() / 8] = thread();
}

// launch clocks bytes=128 grid=3
KERNEL clocks(long long *out)
{
    unsigned multiprocessor, warp;
    long long start = clock64(), time, grid;
    asm volatile("mov.u32 %0, %%smid; mov.u32 %1, %%warpid;" : "=r"(multiprocessor), "=r"(warp));
    asm volatile("mov.u64 %0, %%globaltimer; mov.u64 %1, %%gridid;" : "=l"(time), "=l"(grid));
    if (threadIdx.x) return;
    out[0] = 7;
    out += 1 + 5 * blockIdx.x;
    out[0] = start, out[1] = time, out[2] = (long long)multiprocessor << 32 | warp, out[3] = grid;
    out[4] = clock64() - start;
}

__device__ int variable;
__device__ __noinline__ int function(int x) { return x + variable; }

// launch addresses bytes=48 block=1
KERNEL addresses(void **out)
{
    __shared__ int cell;
    int own;
    out[0] = (void *)7, out[1] = malloc(8), out[2] = &variable, out[3] = (void *)function, out[4] = &cell, out[5] = &own;
}
