// The benchmarks' kernels. Each takes two buffers of a float for each thread, and a number of rounds.
//
//     nvcc -arch=sm_90a -lineinfo -ptx kernels.cu -o kernels.ptx
//     nvcc -arch=sm_90 -G -DDEBUG_BUILD -ptx kernels.cu -o debug.ptx

#define KERNEL(name) extern "C" __global__ void name(const float *in, float *out, int rounds)
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define EACH_ROUND _Pragma("unroll 4") for (int round = 0; round < rounds; round++)

__device__ __noinline__ float blend(float a, float b) { return a * 0.75f + b * 0.25f; }

KERNEL(calls)
{
    float x = in[INDEX], history[4] = {};
    EACH_ROUND history[round % 4] = x = blend(x, history[(round + 1) % 4]);
    out[INDEX] = x;
}

#ifndef DEBUG_BUILD

KERNEL(arithmetic)
{
    float x = in[INDEX], y = 1.0f;
    unsigned a = INDEX, b = 7;
    EACH_ROUND {
        x = fmaf(x, 0.99f, y);
        y = fmaf(y, 0.5f, 0.25f) - 0.125f;
        a = a * 1664525 + b;
        b = (b ^ a) + (a >> 7);
    }
    out[INDEX] = x + b;
}

KERNEL(global_memory)
{
    const volatile float *from = in + INDEX;
    volatile float *to = out + INDEX;
    _Pragma("unroll 16") for (int round = 0; round < rounds; round++) {
        float x;
        asm volatile("ld.global.f32 %0, [%1];" : "=f"(x) : "l"(from));
        asm volatile("st.global.f32 [%0], %1;" : : "l"(to), "f"(x));
    }
}

KERNEL(shared_memory)
{
    __shared__ float tile[256];
    unsigned at = __cvta_generic_to_shared(tile + threadIdx.x);
    float x = in[INDEX];
    _Pragma("unroll 16") for (int round = 0; round < rounds; round++) {
        asm volatile("st.shared.f32 [%0], %1;" : : "r"(at), "f"(x));
        asm volatile("ld.shared.f32 %0, [%1];" : "=f"(x) : "r"(at));
    }
    out[INDEX] = x;
}

KERNEL(gathers)
{
    unsigned at = INDEX, last = gridDim.x * blockDim.x - 1;
    float sum = 0.0f;
    EACH_ROUND sum += in[at = (at * 1664525 + 1013904223) & last];
    out[INDEX] = sum;
}

KERNEL(vectors)
{
    float4 sum = {};
    EACH_ROUND {
        float4 x = ((const float4 *)in)[(INDEX + round * 32) % (gridDim.x * blockDim.x / 4)];
        sum.x += x.x, sum.y += x.y, sum.z += x.z, sum.w += x.w;
    }
    out[INDEX] = sum.x + sum.y + sum.z + sum.w;
}

KERNEL(doubles)
{
    double x = in[INDEX], y = 1.0;
    EACH_ROUND x = fma(x, 0.99, y), y = y * 0.5 + x / 64.5;
    out[INDEX] = x;
}

KERNEL(halves)
{
    unsigned x = 0x38003400 + INDEX % 256, y = 0x3c003c00;
    EACH_ROUND {
        asm("fma.rn.f16x2 %0, %0, %2, %1;" : "+r"(x) : "r"(y), "r"(0x38003800));
        asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(y) : "r"(x), "r"(0x38003800));
    }
    out[INDEX] = x;
}

KERNEL(special_functions)
{
    float x = in[INDEX];
    EACH_ROUND x = __sinf(x) + rsqrtf(__expf(x) + 1.0f);
    out[INDEX] = x;
}

KERNEL(directed_rounding)
{
    float x = in[INDEX];
    EACH_ROUND x = __fadd_ru(__fmaf_rd(x, 0.9f, 0.1f), 0.01f);
    out[INDEX] = x;
}

KERNEL(divergence)
{
    unsigned steps = 0;
    for (int round = 0; round < rounds / 16; round++) {
        for (unsigned n = (INDEX + round) % 27 + 1; n != 1; steps++) {
            if (n % 2 == 0) {
                asm volatile("shr.u32 %0, %0, 1;" : "+r"(n));
            } else {
                asm volatile("mad.lo.u32 %0, %0, 3, 1;" : "+r"(n));
            }
        }
    }
    out[INDEX] = steps;
}

KERNEL(barriers)
{
    __shared__ float tile[256];
    float x = in[INDEX];
    EACH_ROUND {
        tile[threadIdx.x] = x;
        __syncthreads();
        x = 0.5f * (x + tile[(threadIdx.x + 32) % blockDim.x]);
        __syncthreads();
    }
    out[INDEX] = x;
}

KERNEL(shuffles)
{
    float x = in[INDEX];
    EACH_ROUND x = 0.5f * (x + __shfl_xor_sync(0xffffffff, x, 1 + round % 31));
    out[INDEX] = x;
}

KERNEL(atomics)
{
    EACH_ROUND atomicAdd(out + (INDEX * 7 + round) % 1024, 1.0f);
}

KERNEL(mma)
{
    unsigned a = 0x38003400 + INDEX % 256, b = 0x2c002800 + INDEX % 64;
    float c[4] = {};
    _Pragma("unroll 16") for (int round = 0; round < rounds; round++) {
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%5,%5}, {%0,%1,%2,%3};"
            : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a), "r"(b));
    }
    out[INDEX] = c[0] + c[1] + c[2] + c[3];
}

KERNEL(wgmma)
{
    __shared__ __align__(128) unsigned tile[512];
    for (int at = threadIdx.x; at < 512; at += blockDim.x) tile[at] = 0x38003400 + at;
    __syncthreads();
    // Core matrices lie 128 bytes apart along k, and 256 across it.
    unsigned long long matrix = __cvta_generic_to_shared(tile) >> 4 | 8ull << 16 | 16ull << 32;
    float c[16] = {};
    asm volatile("fence.proxy.async; wgmma.fence.sync.aligned;");
    EACH_ROUND {
        asm volatile("wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 "
                     "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15}, %16, %16, 1, 1, 1, 0, 0;"
                     : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]), "+f"(c[4]), "+f"(c[5]), "+f"(c[6]), "+f"(c[7]),
                       "+f"(c[8]), "+f"(c[9]), "+f"(c[10]), "+f"(c[11]), "+f"(c[12]), "+f"(c[13]), "+f"(c[14]), "+f"(c[15])
                     : "l"(matrix));
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : "+f"(c[0]));
    out[INDEX] = c[0];
}

// What `--use_fast_math` makes of arithmetic.
KERNEL(flushing)
{
    float x = in[INDEX];
    EACH_ROUND asm("mul.ftz.f32 %0, %0, 0f3F7D70A4; fma.rn.ftz.f32 %0, %0, 0f3F000000, %0;" : "+f"(x));
    out[INDEX] = x;
}

KERNEL(division)
{
    int x = INDEX;
    EACH_ROUND x = x / (rounds + round) + (x + 7919 * round) % (rounds + 1);
    out[INDEX] = x;
}

KERNEL(local_arrays)
{
    unsigned counts[32] = {}, key = INDEX;
    EACH_ROUND counts[(key = key * 1664525 + 1013904223) >> 27]++;
    out[INDEX] = counts[key % 32];
}

#endif
