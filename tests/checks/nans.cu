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

KERNEL(logarithm_of_zero) {  // block 32
  ((float*)out)[T] = -logf(in[T + !BUG]);  //~ nan: a function gives an infinity
}

KERNEL(double_overflows_in_a_library) {  // block 32
  ((double*)out)[T] = exp(in[T] * (BUG ? 30. : 20.));  //~ nan: makes an infinity from finite inputs
}

KERNEL(remainder_of_nothing) {  // block 32
  ((float*)out)[T] = fmodf(in[40], in[T + !BUG]);  //~ nan: a function gives a NaN
}

KERNEL(masks_and_thresholds) {  // block 32
  float score = in[T] * 0.5f + 1, mask = in[T] % 2;
  ((float*)out)[T] = mask == 0 ? -INFINITY : score;
  ((float*)out)[32 + T] = score < 4 ? -INFINITY : score * 3;
}

KERNEL(overflow_within_a_chain) {  // block 32
  float x = in[T] * 1e18f;
  float square = __fmul_rn(x, BUG ? x : 2);  //~ nan: `mul` makes an infinity
  ((float*)out)[T] = fmaf(fmaf(square, 0.5f, x), 0.25f, 1);
}

KERNEL(product_overflows) {  // block 32
  half2 factors = __float2half2_rn(in[BUG ? 100 : 50]);
  unsigned word = *(unsigned*)&factors;
  PTX("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %2}, {%2}, {%3, %3};"  //~ nan: `mma` makes an infinity
      : "=r"(out[T]), "=r"(out[32 + T]) : "r"(word), "r"(0));
}

KERNEL(total_overflows) {  // block 32
  atomicAdd((float*)out, in[T] * (BUG ? 1e36f : 1e35f));  //~ nan: `atom` makes an infinity
}
