#include "case.h"

KERNEL(read_after_write) {  // block 64
  __shared__ int s[64];
  s[T] = in[T];
  if (!BUG) __syncthreads();
  if (T >= 32) out[T] = s[T - 32];  //~ race: between warps on shared s
}

KERNEL(write_after_read) {  // block 64
  __shared__ int s[64];
  s[T] = in[T];
  __syncthreads();
  if (T < 32) out[T] = s[T + 32];
  if (!BUG) __syncthreads();
  s[T] = 0;  //~ race: between warps on shared s+128
  __syncthreads();
  out[64 + T] = s[63 - T];
}

KERNEL(within_warp) {  // block 32
  __shared__ int s[32];
  s[T] = in[T];
  if (!BUG) __syncwarp();
  out[T] = s[T ^ 1];  //~ race: within a warp
}

KERNEL(lockstep_reduction) {  // block 32
  __shared__ volatile int s[64];
  s[T] = in[T], s[T + 32] = 0;
  __syncwarp();
  for (int d = 16; d; d /= 2) {
    int v = s[T] + s[T + d];  //~ race: `volatile` orders nothing
    if (!BUG) __syncwarp();
    s[T] = v;
    if (!BUG) __syncwarp();
  }
  if (T == 0) *out = s[0];
}

KERNEL(half_warps) {  // block 32
  __shared__ int s[32];
  s[T] = in[T];
  __syncwarp(T < 16 ? 0xffff : 0xffff0000);
  out[T] = s[T ^ (BUG ? 16 : 8)];  //~ race: within a warp
}

KERNEL(lanes_store_to_one_word) {  // block 32
  out[BUG ? T % 8 : T] = in[T];  //~ race: within a warp on out
}

KERNEL(same_value) {  // grid 3 block 96
  __shared__ int s;
  s = in[7];
  out[0] = 1;
  asm volatile("" ::: "memory");
  out[1 + B * 96 + T] = s;
}

KERNEL(same_value_read_by_others) {  // block 64
  __shared__ int s;
  if (T < 32) s = in[7];
  if (!BUG) __syncthreads();
  asm volatile("" ::: "memory");
  out[T] = s;  //~ race: between warps
}

KERNEL(counter_cleared_by_all) {  // block 64
  __shared__ int count;
  count = 0;
  if (!BUG) __syncthreads();
  atomicAdd(&count, 1);  //~ race: on shared count
  __syncthreads();
  out[T] = count;
}

KERNEL(histogram_read_early) {  // block 128
  __shared__ int bins[8];
  if (T < 8) bins[T] = 0;
  __syncthreads();
  atomicAdd(&bins[in[T] % 8], 1);
  if (!BUG) __syncthreads();
  if (T >= 120) out[T] = bins[T - 120];  //~ race: on shared bins
}

KERNEL(bytes_of_a_word) {  // grid 2 block 64
  char* bytes = (char*)out;
  bytes[T * 2 + B] = T;
  if (BUG && T == 3 && B == 1) ((short*)out)[40] = -1;  //~ race: on out+80
}

KERNEL(in_place_stencil) {  // grid 4 block 32
  int i = B * 32 + T, v = in[i] + in[i + 1];
  __syncthreads();
  (BUG ? in : out)[i] = v;  //~ race: between blocks on in+128
}

KERNEL(barrier_orders_global_memory) {  // grid 2 block 64
  out[B * 64 + T] = in[T];
  if (!BUG) __syncthreads();
  if (T >= 32) out[1024 + B * 64 + T] = out[B * 64 + T - 32];  //~ race: between warps on out
}

KERNEL(atomic_scope) {  // grid 2 block 32
  if (BUG) atomicAdd_block(out, 1);  //~ race: scope of an atomic access is too narrow
  else atomicAdd(out, 1);
}

KERNEL(atomic_and_plain) {  // grid 2 block 1
  if (B == 0) atomicAdd(out, 1);
  else out[1] = BUG ? out[0] : atomicAdd(out, 0);  //~ race: between blocks
}

template <int Defect> __device__ __forceinline__ void last_block(int* in, int* out) {
  __shared__ bool is_last;
  if (T == 0) {
    out[1 + B] = in[B];
    if (Defect == 0 || Defect == 3) __threadfence();
    if (Defect == 2) __threadfence_block();
    is_last = atomicAdd(out, 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last) return;
  if (Defect != 3) __threadfence();
  if (T < gridDim.x) out[100 + T] = out[1 + T];
}

KERNEL(no_release_fence) {  // grid 4 block 64
  last_block<BUG ? 1 : 0>(in, out);  //~ race: between blocks on out+4
}

KERNEL(narrow_fence) {  // grid 4 block 64
  last_block<BUG ? 2 : 0>(in, out);  //~ race: between blocks on out+4
}

KERNEL(no_acquire_fence) {  // grid 4 block 64
  last_block<BUG ? 3 : 0>(in, out);  //~ race: between blocks on out+4
}

KERNEL(flag) {  // grid 2 block 1
  int seen = 0;
  if (B == 1) {
    out[1] = in[5];
    if (BUG) PTX("st.relaxed.gpu.b32 [%0], 1;" ::"l"(out));
    else PTX("st.release.gpu.b32 [%0], 1;" ::"l"(out));
  } else {
    while (!seen) PTX("ld.acquire.gpu.b32 %0, [%1];" : "=r"(seen) : "l"(out));
    out[2] = out[1];  //~ race: between blocks on out+4
  }
}

KERNEL(volatile_flag) {  // block 64
  __shared__ volatile int ready, value;
  if (T == 0) ready = 0;
  __syncthreads();
  if (T == 32) {
    value = in[5];
    if (!BUG) __threadfence_block();
    ready = 1;
  } else if (T == 0) {
    while (!ready) {}
    *out = value;  //~ race: `volatile` orders nothing
  }
}

KERNEL(volatile_bound) {  // block 64
  __shared__ volatile int bound;
  if (T == 0) bound = in[40];
  if (!BUG) __syncthreads();
  if (T >= 32 && T < bound) out[T] = 1;  //~ race: `volatile` orders nothing
}

KERNEL(store_after_release) {  // grid 2 block 1
  if (B == 0) {
    if (!BUG) out[1] = in[5];
    __threadfence();
    if (BUG) out[1] = in[5];
    atomicExch(out, 1);
  } else {
    while (!atomicAdd(out, 0)) {}
    __threadfence();
    out[2] = out[1];  //~ race: between blocks
  }
}

KERNEL(two_locks) {  // grid 6 block 40
  int* lock = out + (BUG ? B % 2 : 0);
  while (atomicCAS(lock, 0, 1)) {}
  __threadfence();
  out[2] += in[T];  //~ race: between blocks on out+8
  __threadfence();
  atomicExch(lock, 0);
}

KERNEL(compare_and_swap_loop) {  // grid 2 block 64
  int old = *out, seen;
  while ((seen = atomicCAS(out, old, old * 3 + T)) != old) old = seen;
}

KERNEL(shuffle_between) {  // block 32
  int v = in[T % 16];
  if (BUG) out[T] = v;
  v = __shfl_xor_sync(ALL, v, 1);
  asm volatile("" ::: "memory");
  if (T < 16) in[T] = v + out[T + 16];  //~ race: within a warp on out
}

KERNEL(one_lane_acquires_and_tells_the_others) {  // block 64
  if (T == 0) {
    out[0] = 7;
    PTX("st.release.cta.b32 [%0], 1;" : : "l"(out + 1));
  } else if (T >= 32) {
    int seen = BUG ? __shfl_sync(ALL, in[0], 0) : 0;
    while (T == 32 && !seen) PTX("ld.acquire.cta.b32 %0, [%1];" : "=r"(seen) : "l"(out + 1));
    if (!BUG) seen = __shfl_sync(ALL, seen, 0);
    if (T == 33 && seen >= !BUG) out[2] = out[0];  //~ race: between warps on out
  }
}

KERNEL(rows_that_overlap) {  // grid 3 block 64
  ((short*)out)[B * (64 - BUG) + T] = in[B];  //~ race: between blocks on out+126
}

KERNEL(rows_of_other_widths) {  // block 64
  if (T < 32) ((int4*)out)[T] = make_int4(T, T, T, T);
  if (!BUG) __syncthreads();
  if (T >= 32) in[T] = ((char*)out)[T + 400];  //~ race: between warps on out+432
}

KERNEL(one_row_from_all) {  // grid 3 block 64
  out[T % 32] = in[T % 32] + (BUG && B == 2 && T == 5);  //~ race: on out+20
}

KERNEL(replicated_update) {  // block 64
  int* element = in + T % 16;
  PTX("{.reg .pred p; .reg .b32 v; setp.lt.u32 p, %1, 16; ld.b32 v, [%0]; add.s32 v, v, 1;"  //~ race: on in
#if BUG
      "st.global.b32 [%2], v;"
#endif
      "@p st.global.b32 [%0], v;}" ::"l"(element), "r"(T), "l"(out + T));
}

KERNEL(named_barriers) {  // block 96
  __shared__ int s[32];
  if (T < 32) {
    s[T] = in[T];
    PTX("bar.arrive 1, 64;" ::);
  } else if (T < 64) {
    PTX("bar.sync 1, 64;" ::);
    if (!BUG) PTX("bar.sync 2, 64;" ::);
    out[T] = s[T % 32];
  } else {
    if (!BUG) PTX("bar.sync 2, 64;" ::);
    out[T] = s[T % 32];  //~ race: between warps
  }
}

KERNEL(store_after_arrival) {  // block 64
  __shared__ int s[32];
  if (T < 32) {
    if (!BUG) s[T] = in[T];
    PTX("bar.arrive 1, 64;" ::);
    if (BUG) s[T] = in[T];
  } else {
    PTX("bar.sync 1, 64;" ::);
    out[T] = s[T % 32];  //~ race: between warps
  }
}

__device__ __forceinline__ void cluster_sync() { PTX("barrier.cluster.arrive; barrier.cluster.wait;" ::); }

KERNEL(cluster_read) {  // grid 4 block 64 cluster 2
  __shared__ int s[64];
  s[T] = 0;
  cluster_sync();
  s[T] = in[T];  //~ race: between blocks
  if (BUG) __syncthreads();
  else cluster_sync();
  int v = ((int*)__cluster_map_shared_rank(s, 1 - B % 2))[T];
  cluster_sync();
  out[B * 64 + T] = v;
}

KERNEL(cluster_exit) {  // grid 2 block 32 cluster 2
  __shared__ int s[32];
  s[T] = in[T];
  cluster_sync();
  if (B == 1) out[T] = ((int*)__cluster_map_shared_rank(s, 0))[T];  //~ race: a block
  if (!BUG) cluster_sync();
}

__device__ __forceinline__ unsigned take_ticket(int* counter) {
  unsigned ticket;
  PTX("atom.acq_rel.gpu.add.u32 %0, [%1], 1;" : "=r"(ticket) : "l"(counter));
  return ticket;
}

KERNEL(write_before_many_tickets) {  // grid 1500 block 1
  if (B == 0) out[1] = in[7];
  if (BUG && B == 0) return;
  if (take_ticket(out) == gridDim.x - 1 - BUG) out[2] = out[1];  //~ race: between blocks on out+4
}

KERNEL(read_before_many_tickets) {  // grid 40 block 1
  out[2 + B] = out[1];
  if (BUG && B == 3) return;
  if (take_ticket(out) == gridDim.x - 1 - BUG) out[1] = 5;  //~ race: between blocks on out+4
}

KERNEL(atomic_before_many_tickets) {  // grid 40 block 1
  atomicAdd(out + 1, in[B]);
  if (BUG && B == 3) return;
  if (take_ticket(out) == gridDim.x - 1 - BUG) out[2] = out[1];  //~ race: between blocks on out+4
}

KERNEL(broadcast_read_by_more_lanes_than_meet) {  // block 32
  out[1 + T] = out[0];
  if (!BUG) __syncwarp();
  else if (T < 16) __syncwarp(0xffff);
  if (T == 0) out[0] = in[9];  //~ race: within a warp on out
}

KERNEL(last_block_resets_its_ticket) {  // grid 4 block 1
  __threadfence();
  if (atomicAdd(out, 1) == gridDim.x - 1 - BUG) *out = 0;  //~ race: between blocks on out
}

KERNEL(last_lane_resets_its_ticket) {  // grid 3 block 64
  if (atomicAdd(out, in[1]) == 191 - BUG) *out = 0;  //~ race: within a warp on out
}

KERNEL(another_thread_resets_the_ticket) {  // grid 4 block 64
  __shared__ bool is_last;
  if (T == 0) is_last = atomicAdd(out, 1) == gridDim.x - 1;
  __syncthreads();
  if ((BUG ? B == gridDim.x - 1 : is_last) && T == 40) *out = 0;  //~ race: between blocks on out
}

KERNEL(count_read_by_the_block_that_happens_to_be_last) {  // grid 4 block 1
  int place = atomicAdd(out, 1);
  if (place < 3) out[2 + place] = in[B];
  asm volatile("" ::: "memory");
  if (BUG ? B == gridDim.x - 1 : place == gridDim.x - 1) out[1] = *out;  //~ race: between blocks on out
}

// Both warps load a row of 16 twice over, and all work on it, but only the first half of one warp stores it.
KERNEL(spare_threads_reduce_and_branch) {  // block 64
  float own = __int_as_float(*(int*)(in + T % 16) | 0x3f800000), sum = own;
  for (int distance = 1; distance < 16; distance *= 2) sum += __shfl_xor_sync(ALL, sum, distance);
  int result = __float_as_int(tanhf(own / sum));
  PTX("{.reg .pred p; setp.lt.u32 p, %2, 16; @p st.global.b32 [%0], %1;}" : : "l"(in + T % 16), "r"(result), "r"(T));  //~ race: on in
  if (BUG && T == 63) out[0] = result;
}

KERNEL(one_of_many_racing_readers_uses_its_value) {  // block 256
  int seen;
  PTX("ld.global.b32 %0, [%1];" : "=r"(seen) : "l"(in));
  if (T == 255) in[0] = seen + 1;  //~ race: on in
  PTX("{.reg .pred p; setp.eq.u32 p, %2, %3; @p st.global.b32 [%0], %1;}" : : "l"(out), "r"(seen), "r"(T), "r"(BUG ? 3 : 255));
}

KERNEL(racing_value_only_decides_a_store) {  // block 64
  __shared__ int staged[64];
  int seen;
  PTX("ld.global.b32 %0, [%1];" : "=r"(seen) : "l"(in + 1));
  staged[T] = seen;
  if (T == 63) in[1] = 7;  //~ race: on in
  __syncthreads();
  if (T == 0 && staged[BUG ? 5 : 63] == 1) out[0] = 1;
}

KERNEL(tiles_that_overlap) {  // grid 3 block 32
  out[T / 4 * 64 + B * (BUG ? 3 : 4) + T % 4] = B;  //~ race: between blocks on out+12
}

KERNEL(tile_read_back_by_other_lanes) {  // block 32
  out[T / 8 * 64 + T % 8] = T;
  if (T % 2) out[2048 + T] = __ldcv(out + (T / 8 ^ BUG) * 64 + T % 8);  //~ race: within a warp on out+260
}
