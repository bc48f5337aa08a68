// Compiled with -G, which makes calls of the intrinsics and keeps variables on the stack.
#include <assert.h>

#include "case.h"

KERNEL(race_behind_a_call) {  // grid 2 block 1
  if (B == 0) atomicAdd(out, 1);  //~ race: between blocks on out
  if (B == 1) out[1] = BUG ? out[0] : atomicAdd(out, 0);
}

__device__ int twice(int v) { return 2 * v; }

KERNEL(uninitialised_argument) {  // block 32
  int v = fresh[T];  //~ uninitialised: read of fresh
  int w = twice(v), x = twice(in[T]);
  out[T] = BUG ? w : x;
}

KERNEL(local_overrun) {  // block 1
  int a[4], b[4];
  for (int i = 0; i < 4 + BUG; i++) a[i] = b[i % 4] = i;  //~ out-of-bounds: just past the end of the array
  *out = a[3] + b[3];
}

__device__ void meet() { __syncthreads(); }

KERNEL(one_barrier_from_two_calls) {  // block 64
  if (BUG && T < 32) meet();  //~ barrier: only part of the block
  else meet();
}

__device__ int descend(int* in, int depth) { return depth == 0 ? in[-BUG] : descend(in, depth - 1) + 1; }

KERNEL(deep_in_recursion) {  // block 2
  out[T] = descend(in, 40 + T);  //~ out-of-bounds: in-4
}

KERNEL(failed_assertion) {  // block 32
  assert(in[T] < 32 - BUG);  //~ assert: in[T] < 32 - BUG
}

KERNEL(logarithm_of_zero) {  // block 32
  ((float*)out)[T] = logf(in[T + !BUG]);  //~ nan: a function gives an infinity
}
