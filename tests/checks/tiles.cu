// In each kernel some rows or columns of a matrix are never written, which spoils only what depends on them.
#include <mma.h>

#include "case.h"

using namespace nvcuda::wmma;

template <typename Layout> __device__ __forceinline__ void fragments(int* out, int row, int column) {
  __shared__ alignas(32) half a[16][16], b[16][16];
  __shared__ alignas(32) float c[16][16];
  constexpr bool by_rows = std::is_same_v<Layout, row_major>;
#pragma unroll 1
  for (int i = T; i < 256; i += 32) {
    if ((by_rows ? i / 16 : i % 16) != 11) a[i / 16][i % 16] = 1;
    if ((by_rows ? i % 16 : i / 16) != 5) b[i / 16][i % 16] = 1;
  }
  __syncwarp();
  fragment<matrix_a, 16, 16, 16, half, Layout> left;
  fragment<matrix_b, 16, 16, 16, half, Layout> right;
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, 0);
  load_matrix_sync(left, a[0], 16), load_matrix_sync(right, b[0], 16);
  mma_sync(sums, left, right, sums);
  store_matrix_sync(c[0], sums, 16, mem_row_major);
  __syncwarp();
#pragma unroll 1
  for (int i = T; i < 256; i += 32) {
    if (i / 16 != row && i % 16 != column) out[i] = c[i / 16][i % 16];
  }
}

KERNEL(fragment_rows) {  // block 32
  fragments<row_major>(out, 11 + BUG, 5);  //~ uninitialised: shared a+
}

KERNEL(fragment_columns) {  // block 32
  fragments<col_major>(out, 11, 5 + BUG);  //~ uninitialised: shared b+
}

KERNEL(padded_rows) {  // block 32
  constexpr int PITCH = BUG ? 18 : 24;
  __shared__ alignas(32) half a[16][PITCH];
#pragma unroll 1
  for (int i = T; i < 16 * PITCH; i += 32) a[i / PITCH][i % PITCH] = 1;
  __syncwarp();
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  load_matrix_sync(left, a[0], PITCH);  //~ misaligned: whose rows are 36 bytes apart
  out[T] = left.x[0];
}

KERNEL(stored_matrix) {  // block 32
  __shared__ alignas(16) short s[8][8];
  int word = (T == 6 ? fresh : in)[T];  //~ uninitialised: read of fresh+24
  PTX("{.reg .b32 t; movmatrix.sync.aligned.m8n8.trans.b16 t, %1; stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {t};}"
      ::"r"(SHARED(s[T % 8])), "r"(word));
  // Lane 6 holds columns 4 and 5 of row 1.
  if (T < 8) out[T] = s[T][0] + s[T][2] + (T == 4 || T == 5 && !BUG ? 0 : s[T][1]);
}

template <bool Transposed> __device__ __forceinline__ void warpgroup(int* out, int row, int column) {
  // Both are made of 8 x 8 core matrices, two along k.
  __shared__ alignas(128) short a[8][2][8][8], b[2][2][8][8];
#pragma unroll 1
  for (int i = T; i < 1024; i += 128) {
    if (i / 128 * 8 + i / 8 % 8 != 45) (&a[0][0][0][0])[i] = 0;
    if (i < 256 && i / 128 * 8 + (Transposed ? i : i / 8) % 8 != 13) (&b[0][0][0][0])[i] = 0;
  }
  PTX("fence.proxy.async;" ::);
  __syncthreads();
  unsigned long long strides = 8ull << 16 | 16ull << 32;
  float d[8];
  PTX("wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7}, %8, %9, 0, 1, 1, 0, %10;"
      "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
      : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3]), "=f"(d[4]), "=f"(d[5]), "=f"(d[6]), "=f"(d[7])
      : "l"(SHARED(a) >> 4 | strides), "l"(SHARED(b) >> 4 | strides), "n"(int(Transposed)));
  for (int i = 0; i < 8; i++) {
    int y = T / 32 * 16 + T % 32 / 4 + i / 2 % 2 * 8, x = i / 4 * 8 + T % 4 * 2 + i % 2;
    if (y != row && x != column) out[y * 16 + x] = d[i];
  }
}

KERNEL(warpgroup_rows) {  // block 128
  warpgroup<false>(out, 45 + BUG, 13);  //~ uninitialised: shared a+
}

KERNEL(warpgroup_columns) {  // block 128
  warpgroup<true>(out, 45, 13 + BUG);  //~ uninitialised: shared b+
}
