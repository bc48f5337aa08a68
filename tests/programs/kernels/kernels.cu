// Whole kernels in several styles. Each has one right result, however its threads are scheduled.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda_fp16.h>
#include "../mix.h"

namespace cg = cooperative_groups;

// Rows of 4-bit weights times an 8-bit vector, with a scale for each 32 of them.
// launch quantised_product bytes=64 grid=4 block=32,4
KERNEL quantised_product(float *out)
{
    int row = blockIdx.x * 4 + threadIdx.y;
    float sum = 0;
#pragma unroll 1
    for (int group = threadIdx.x / 4; group < 24; group += 8) {
        unsigned weights = mix(row * 999 + group * 4 + threadIdx.x % 4), seed = group * 8 + threadIdx.x % 4;
        int dot = __dp4a((int)__vsubss4(weights & 0x0f0f0f0f, 0x08080808), (int)mix(seed), 0);
        dot = __dp4a((int)__vsubss4(weights >> 4 & 0x0f0f0f0f, 0x08080808), (int)mix(seed + 4), dot);
        float2 scales = __half22float2(__floats2half2_rn(real(row + group), real(group)));
        sum += scales.x * (dot * scales.y - 8 * scales.x);
    }
    for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (threadIdx.x == 0) out[row] = sum;
}

// Rotary embedding and RMS norm, quantised to bytes.
// launch rotate_and_quantise bytes=256 grid=4
KERNEL rotate_and_quantise(char2 *out)
{
    float x = real(thread()), y = real(~thread()), angle = blockIdx.x * 37 * powf(1e4f, threadIdx.x / -32.f), s, c;
    sincosf(angle, &s, &c);
    float2 turned = {x * c - y * s, x * s + y * c};
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    float scale = rsqrtf(cg::reduce(warp, turned.x * turned.x + turned.y * turned.y, cg::plus<float>()) / 64 + 1e-6f);
    float most = cg::reduce(warp, fmaxf(fabsf(turned.x), fabsf(turned.y)) * scale, cg::greater<float>());
    out[thread()] = make_char2(roundf(turned.x * scale * 127 / most), roundf(turned.y * scale * 127 / most));
}

// A table in which the greater key keeps a slot, so its layout does not depend on the order of insertion.
// launch hash_table bytes=2048 grid=4 block=64
KERNEL hash_table(unsigned *table)
{
    unsigned key = mix(thread()) | 1;
    for (unsigned slot = key / 2 % 512; key; slot = (slot + 1) % 512) key = min(key, atomicMax(&table[slot], key));
}

// launch radix_sort bytes=512 block=128
KERNEL radix_sort(unsigned *out)
{
    __shared__ unsigned keys[128], counts[16 * 4];
    unsigned key = mix(threadIdx.x), warp = threadIdx.x / 32, below = (1u << threadIdx.x % 32) - 1;
#pragma unroll 1
    for (int shift = 0; shift < 32; shift += 4) {
        if (threadIdx.x < 64) counts[threadIdx.x] = 0;
        __syncthreads();
        unsigned digit = key >> shift & 15, peers = __match_any_sync(~0u, digit), rank = __popc(peers & below);
        if (rank == 0) counts[digit * 4 + warp] = __popc(peers);
        __syncthreads();
#pragma unroll 1
        for (unsigned i = 0; i < digit * 4 + warp; i++) rank += counts[i];
        keys[rank] = key;
        __syncthreads();
        key = keys[threadIdx.x];
    }
    out[threadIdx.x] = key;
}

// launch aggregated_atomics bytes=64 grid=3 block=96
KERNEL aggregated_atomics(unsigned *out)
{
    for (unsigned value = mix(thread()); value % 4; value = mix(value)) {
        auto group = cg::labeled_partition(cg::coalesced_threads(), value >> 28);
        unsigned sum = cg::reduce(group, value & 0xffff, cg::plus<unsigned>());
        if (group.thread_rank() == 0) atomicAdd(&out[value >> 28], sum);
    }
}

// PTX does not promise these masks, but programs count on them.
// launch active_masks bytes=1024
KERNEL active_masks(volatile unsigned *out)
{
    unsigned value = mix(threadIdx.x);
    out += 8 * threadIdx.x;
    if (value & 1) {
        out[0] = __activemask();
        if (value & 2) out[1] = __activemask();
        out[2] = __activemask();
    }
    out[3] = __activemask();
#pragma unroll 1
    for (unsigned i = 0; i < (value >> 8) % 5; i++) {
        if (value >> i & 16) out[4] = out[4] * 3 + __activemask();
        out[5] = out[5] * 3 + __activemask();
    }
    out[6] = __activemask();
    if (value & 4) return;
    out[7] = __activemask();
}

// launch tiles bytes=512 block=128
KERNEL tiles(unsigned *out)
{
    auto block = cg::this_thread_block();
    auto eight = cg::tiled_partition<8>(block);
    auto side = cg::binary_partition(cg::tiled_partition<32>(block), mix(thread()) & 1);
    unsigned value = cg::inclusive_scan(eight, mix(thread()) % 100) + eight.shfl_up(thread(), 3);
    value += cg::exclusive_scan(side, value) + side.shfl(value, side.size() - 1);
    out[thread()] = value ^ cg::reduce(cg::tiled_partition<64>(block), value, cg::bit_xor<unsigned>());
}

// Every thread of every warp takes one of two locks.
// launch spin_locks bytes=16 grid=3 block=64
KERNEL spin_locks(unsigned *out)
{
    cuda::atomic_ref<unsigned, cuda::thread_scope_device> lock(out[thread() % 2]);
    while (lock.exchange(1, cuda::memory_order_acquire)) {}
    out[2 + thread() % 2] += mix(thread());
    lock.store(0, cuda::memory_order_release);
}

// Each lane waits for the one above it.
// launch relay bytes=256 block=64
KERNEL relay(unsigned *out)
{
    __shared__ volatile unsigned turn, value;
    if (threadIdx.x == 0) turn = 63, value = 0;
    __syncthreads();
    while (turn != threadIdx.x) {}
    out[threadIdx.x] = value = mix(value);
    __threadfence_block();
    turn = threadIdx.x - 1;
}

// launch look_back bytes=208 grid=24
KERNEL look_back(unsigned long long *out)
{
    const unsigned long long PARTIAL = 1ull << 62, WHOLE = 1ull << 63;
    unsigned own = __reduce_add_sync(~0u, mix(thread()) % 1000), before = 0;
    if (threadIdx.x) return;
    volatile unsigned long long *states = out + 1;
    int tile = blockIdx.x;
    states[tile] = PARTIAL | own;
    for (unsigned long long state = 0; tile > 0 && state < WHOLE; before += state) {
        tile--;
        do state = states[tile];
        while (!state);
    }
    states[blockIdx.x] = WHOLE | (before + own);
}

// launch grid_barrier bytes=1536 grid=6 block=64 cooperative=true
KERNEL grid_barrier(unsigned *out)
{
    auto grid = cg::this_grid();
    unsigned value = thread();
#pragma unroll 1
    for (int round = 0; round < 3; round++) {
        out[thread()] = value;
        grid.sync();
        value = mix(value + out[mix(value) % grid.size()]);
        grid.sync();
    }
    out[thread()] = value;
}

// launch cluster_ring bytes=1024 grid=8 cluster=4
KERNEL cluster_ring(unsigned *out)
{
    __shared__ unsigned cells[32], total;
    auto cluster = cg::this_cluster();
    cells[threadIdx.x] = mix(thread()), total = 0;
    cluster.sync();
    unsigned value = cluster.map_shared_rank(cells, (cluster.block_rank() + threadIdx.x) % 4)[31 - threadIdx.x];
    atomicAdd(cluster.map_shared_rank(&total, value % 4), value);
    cluster.sync();
    out[thread()] = value + total;
}

// One warp fills a buffer that two others empty, under named barriers.
// launch producer_consumers bytes=384 block=96
KERNEL producer_consumers(unsigned *out)
{
    __shared__ unsigned buffer[32];
    unsigned sum = 0;
#pragma unroll 1
    for (int round = 0; round < 5; round++) {
        if (threadIdx.x >= 64) {
            buffer[threadIdx.x % 32] = mix(round + thread());
            asm volatile("bar.arrive 1, 96; bar.sync 2, 96;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 96;" ::: "memory");
            sum = sum * 5 + buffer[mix(thread()) % 32];
            asm volatile("bar.arrive 2, 96;" ::: "memory");
        }
    }
    out[thread()] = sum;
}
