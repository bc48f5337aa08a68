#include <assert.h>

#include "case.h"

KERNEL(some_warps_go_round) {  // block 64
  if (!BUG || T < 32) {
    in[T] = 0;
    __syncthreads();  //~ barrier: only part of the block reaches this barrier
  }
  out[T] = T;
}

KERNEL(some_lanes_go_round) {  // block 32
  if (!BUG || T % 2) {
    in[T] = 0;
    __syncthreads();  //~ barrier: only part of the block reaches this barrier
  }
  out[T] = T;
}

KERNEL(one_in_each_branch) {  // block 32
  if (in[BUG ? T : 3] % 2) {
    out[T] = 1;
    PTX("bar.sync 0; // odd" ::);  //~ barrier: the lanes of one warp arrive at different barrier instructions
    out[32 + T] = 1;
  } else {
    PTX("bar.sync 0; // even" ::);
  }
}

KERNEL(uneven_loop) {  // block 64
  for (int i = BUG ? T : 0; i < in[96]; i += 64) {
    out[i / 64 * 64 + T] = i;
    __syncthreads();  //~ barrier: only part of the block
  }
  out[1024 + T] = 1;
}

KERNEL(only_workers_meet) {  // block 64
  __shared__ int s[64];
  s[T] = in[T];
  __syncthreads();
  if (T < 32) s[T] += s[T + 32];
  if (!BUG || T < 32) __syncthreads();  //~ barrier: only part of the block
  if (T == 0) *out = s[0] + s[31];
}

KERNEL(some_leave_the_loop_early) {  // block 64
  __shared__ int s[64];
#pragma unroll 1
  for (int i = T; i < in[BUG ? 100 : 128]; i += 64) {
    s[T] = in[i];
    __syncthreads();  //~ barrier: only part of the block
    out[i] = s[T ^ 1];
    __syncthreads();  //~ barrier: only part of the block
  }
}

KERNEL(early_return) {  // block 96
  __shared__ int s[96];
  if (T >= in[50]) return;
  s[T] = in[T];
  __syncthreads();
  out[T] = s[49 - T];
}

KERNEL(specialised_warps) {  // block 64
  __shared__ int s[32];
  if (T < 32) {
    s[T] = in[T];
    PTX("barrier.sync 1; // producer" ::);
  } else {
    PTX("barrier.sync 1; // consumer" ::);
    out[T] = s[T - 32];
  }
}

KERNEL(counts_differ) {  // block 96
  if (T < 32) PTX("bar.arrive 1, %0;" ::"n"(BUG ? 96 : 64));  //~ barrier: threads expect 96 and 64 arrivals
  else if (T < 64) PTX("bar.sync 1, 64;" ::);
}

KERNEL(producer_runs_ahead) {  // block 64
  for (int i = 0; i < in[2]; i++) {
    if (T < 32) PTX("bar.arrive 1, 64;" ::);  //~ barrier: arrives at barrier 1 again
    else PTX("bar.sync 1, 64;" ::);
    if (!BUG) __syncthreads();
  }
}

KERNEL(different_barriers) {  // block 64
  PTX("bar.sync %0;" ::"r"(BUG ? T / 32 : 0));  //~ barrier: deadlock: 64 threads wait at a barrier
}

KERNEL(flag_never_set) {  // block 64
  if (T == 32 && !BUG) atomicExch(out, 1);
  if (T == 0) while (!*(volatile int*)out) {}  //~ deadlock: 1 thread loops for ever
  __syncthreads();
}

KERNEL(mask_names_lanes_at_a_barrier) {  // block 32
  int v = in[T];
  if (T < 16) v = __shfl_xor_sync(BUG ? ALL : 0xffff, v, 1);  //~ warp-mask: deadlock
  __syncthreads();
  out[T] = v;
}

KERNEL(full_mask_in_a_branch) {  // block 32
  int v = in[T];
  if (T < 16) v += __shfl_xor_sync(BUG ? ALL : 0xffff, v, 1);  //~ warp-mask: names lane 16
  out[T] = v;
}

KERNEL(not_in_own_mask) {  // block 32
  __syncwarp(BUG ? 0xffff : ALL);  //~ warp-mask: lane 16 is not in its own mask
}

KERNEL(masks_differ) {  // block 32
  out[T] = __any_sync(T < 16 ? 0xffff : BUG ? ALL : 0xffff0000, in[T] == 3);  //~ warp-mask: names lane 0
}

KERNEL(shuffle_from_an_exited_lane) {  // block 32
  if (T >= 20) return;
  int v = in[T];
  for (int d = 16; d; d /= 2) {
    int other = __shfl_down_sync(ALL, v, d);  //~ warp-mask: a shuffle reads lane 31
    if (BUG || T + d < 20) v += other;
  }
  if (T == 0) *out = v;
}

KERNEL(shuffle_from_outside_the_mask) {  // block 32
  if (T < 16) out[T] = __shfl_sync(0xffff, in[T], BUG ? 16 : 15);  //~ warp-mask: a shuffle reads lane 16
}

KERNEL(masks_meet_across_branches) {  // block 32
  if (T % 2) out[T] = __shfl_xor_sync(ALL, in[T], 1) + 1;
  else in[T] = __shfl_xor_sync(ALL, 5, 1) * 3;
}

KERNEL(idle_lanes_store_and_leave) {  // block 32
  if (T >= in[16]) {
    out[T] = 0;
    return;
  }
  out[T] = __shfl_xor_sync(ALL, in[T], 1);
}

KERNEL(failed_assertion) {  // block 32
  assert(in[T] < 32 - BUG);  //~ assert: in[T] < 32 - BUG
}

KERNEL(spin_that_counts) {  // grid 3 block 64
  int laps = 0;
  if (B == 2 && T == 40) atomicExch(out + BUG, 1);
  if (T == 0) while (!*(volatile int*)out) laps++;  //~ deadlock: for ever at PTX line
  __syncthreads();
  out[2 + B * 64 + T] = laps;
}

KERNEL(spin_that_stores) {  // grid 2 block 32
  if (T == 0) {
    while (atomicCAS(out, 0, 1)) atomicAdd(out + 1, 1);  //~ deadlock: 1 thread loops for ever
    if (!BUG) atomicExch(out, 0);
  }
}

KERNEL(spin_that_backs_off) {  // block 32
  if (!BUG && T == 1) atomicExch(out, 1);
  for (long long start = clock64(); !*(volatile int*)out;) {  //~ deadlock: for ever at PTX line
    if (clock64() - start > 1000) __nanosleep(100);
  }
}

KERNEL(long_sum_beside_a_spin) {  // block 64
  unsigned value = T;
  if (T == 0) while (!atomicAdd(out, 0)) value++;
  if (T == 32) {
#pragma unroll 1
    for (int i = 0, count = in[75] * 1000; i < count; i++) value = value * value + 1;
    atomicExch(out, 1);
  }
  out[1 + T] = value;
}

KERNEL(spin_with_a_limit) {  // block 1
  int laps = 0;
  while (!*(volatile int*)out && laps < in[50] * 1000) laps++;
  out[1] = laps;
}

KERNEL(spin_that_sets_its_own_flag) {  // block 1
  volatile int* flag = out;
  for (int laps = 0; !*flag; laps++) *flag = laps == 50000;
}
