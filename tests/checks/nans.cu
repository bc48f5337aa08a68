#include <cuda_fp16.h>

#include "case.h"

KERNEL(zero_over_zero) {  // block 32
  float x = in[T + !BUG];
  float ratio = x / (2 * x);  //~ nan: `div` makes a NaN from finite inputs
  ((float*)out)[T] = ratio * 3 + 1;
}

KERNEL(softmax_without_its_maximum) {  // block 32
  float x = 4 * in[T], e = expf(BUG ? x : x - 124);  //~ nan: makes an infinity from finite inputs
  __shared__ float s[32];
  s[T] = e;
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < in[32]; i++) sum += s[i];
  ((float*)out)[T] = 1 + sum;
}

KERNEL(whole_row_masked) {  // block 32
  float score = in[T] < (BUG ? 0 : 8) ? 1 : -INFINITY, top = score;
  for (int d = 16; d; d /= 2) top = fmaxf(top, __shfl_xor_sync(ALL, top, d));
  ((float*)out)[T] = exp2f(score - top);  //~ nan: `sub` makes a NaN from an infinity
}

KERNEL(half_overflows) {  // block 32
  ((half*)out)[T] = __float2half(in[T] * (BUG ? 3000.f : 2000.f));  //~ nan: `cvt` makes an infinity
}

KERNEL(root_of_a_negative_double) {  // block 32
  ((double*)out)[T] = sqrt(in[T] - double(BUG));  //~ nan: `sqrt` makes a NaN
}

KERNEL(overflow_that_is_dropped) {  // block 32
  float x = -8.f * in[T];
  ((float*)out)[T] = 1 / (1 + expf(-x)) + tanhf(x) + (x > 0 ? logf(x) : 0);
}
