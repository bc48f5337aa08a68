#include "case.h"

#define COPY(to, from) PTX("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(SHARED(to)), "l"(from))
#define COMMIT() PTX("cp.async.commit_group;" ::)
#define WAIT(pending) PTX("cp.async.wait_group %0;" ::"n"(pending))
#define INIT(barrier, count) PTX("mbarrier.init.shared.b64 [%0], %1;" ::"r"(SHARED(barrier)), "r"(count))
#define ARRIVE(barrier) PTX("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(SHARED(barrier)))
#define EXPECT(barrier, bytes) PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(SHARED(barrier)), "r"(bytes))
#define LOAD(to, from, bytes, barrier)                                                          \
  PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" \
      ::"r"(SHARED(to)), "l"(from), "r"(bytes), "r"(SHARED(barrier)))
#define STORE(to, from, bytes) \
  PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;" ::"l"(to), "r"(SHARED(from)), "r"(bytes))
#define AWAIT(barrier, parity) \
  PTX("{.reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra L;}" ::"r"(SHARED(barrier)), "r"(parity))

KERNEL(no_wait) {  // block 32
  __shared__ int s[32];
  COPY(s + T, in + T), COMMIT();
  if (!BUG) WAIT(0);
  __syncthreads();
  out[T] = s[T];  //~ race: shared s is read while the asynchronous copy that writes it may be in flight
}

KERNEL(no_commit) {  // block 32
  __shared__ int s[32];
  COPY(s + T, in + T);
  if (!BUG) COMMIT();
  WAIT(0);
  out[T] = s[T];  //~ race: in flight
}

KERNEL(wait_without_barrier) {  // block 64
  __shared__ int s[64];
  COPY(s + T, in + T);
  PTX("cp.async.wait_all;" ::);
  if (!BUG) __syncthreads();
  out[T] = s[T % 32];  //~ race: in flight
}

KERNEL(wait_without_warp_barrier) {  // block 32
  __shared__ int s[32];
  COPY(s + T, in + T);
  PTX("cp.async.wait_all;" ::);
  if (!BUG) __syncwarp();
  out[T] = s[T ^ 1];  //~ race: in flight
}

KERNEL(too_many_pending) {  // block 64
  __shared__ int s[2][64];
  COPY(s[0] + T, in + T), COMMIT();
  for (int i = 0; i < in[6]; i++) {
    COPY(s[(i + 1) % 2] + T, in + 64 * i + 64 + T), COMMIT();
    WAIT(BUG ? 2 : 1);
    __syncthreads();
    out[64 * i + T] = s[i % 2][63 - T];  //~ race: in flight
    __syncthreads();
  }
  WAIT(0);
}

KERNEL(source_overwritten) {  // block 32
  __shared__ int s[32];
  COPY(s + T, in + T), COMMIT();
  if (!BUG) WAIT(0);
  in[T] = 0;  //~ race: in is overwritten while the asynchronous copy that reads it
  WAIT(0);
  out[T] = s[T];
}

KERNEL(copies_on_a_barrier) {  // block 64
  __shared__ int s[64];
  __shared__ long long barrier;
  if (T == 0) INIT(&barrier, 64);
  __syncthreads();
  COPY(s + T, in + T);
  if (!BUG) PTX("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(SHARED(&barrier)));
  ARRIVE(&barrier), AWAIT(&barrier, 0);
  out[T] = s[63 - T];  //~ race: in flight
}

KERNEL(wrong_parity) {  // block 64
  __shared__ alignas(16) int s[2][64];
  __shared__ long long barrier[2];
  if (T == 0) INIT(barrier, 1), INIT(barrier + 1, 1);
  __syncthreads();
  if (T == 0) EXPECT(barrier, 256), LOAD(s[0], in, 256, barrier), EXPECT(barrier + 1, 256), LOAD(s[1], in, 256, barrier + 1);
  AWAIT(barrier + 1, 0);
  if (!BUG) AWAIT(barrier, 0);
  out[T] = s[1][T];
  out[64 + T] = s[0][T];  //~ race: in flight
}

KERNEL(too_few_bytes) {  // block 32
  __shared__ alignas(16) int s[2][32];
  __shared__ long long barrier;
  if (T == 0) INIT(&barrier, 1);
  __syncthreads();
  if (T == 0) EXPECT(&barrier, BUG ? 128 : 256), LOAD(s[0], in, 128, &barrier), LOAD(s[1], in, 128, &barrier);
  AWAIT(&barrier, 0);
  out[T] = s[1][T];  //~ race: in flight
}

KERNEL(barrier_used_before_it_is_published) {  // block 64
  __shared__ long long barrier;
  if (T == 0) INIT(&barrier, 64);
  if (BUG) __syncwarp();
  else __syncthreads();
  ARRIVE(&barrier);  //~ race: between warps on shared barrier
}

KERNEL(barrier_awaited_before_it_is_published) {  // block 64
  __shared__ long long barrier;
  if (T == 0) INIT(&barrier, 1);
  if (BUG) __syncwarp();
  else __syncthreads();
  if (T == 0) ARRIVE(&barrier);
  AWAIT(&barrier, 0);  //~ race: between warps on shared barrier
}

KERNEL(barrier_invalidated_under_a_waiter) {  // block 64
  __shared__ long long barrier;
  if (T == 0) INIT(&barrier, 1), ARRIVE(&barrier);
  __syncthreads();
  AWAIT(&barrier, 0);
  if (!BUG) __syncthreads();
  if (T == 63) PTX("mbarrier.inval.shared.b64 [%0];" ::"r"(SHARED(&barrier)));  //~ race: on shared barrier
}

KERNEL(producer_and_consumers) {  // block 96
  __shared__ alignas(16) int s[64];
  __shared__ long long full, empty;
  if (T == 0) INIT(&full, 1), INIT(&empty, 64);
  __syncthreads();
  for (int i = 0; i < in[4]; i++) {
    if (T == 64) {
      if (i > 0) AWAIT(&empty, (i - 1) % 2);
      EXPECT(&full, 256), LOAD(s, in + 64 * i, 256, &full);  //~ race: between warps
    } else if (T < 64) {
      AWAIT(&full, i % 2);
      if (BUG) ARRIVE(&empty);
      out[64 * i + T] = s[T];
      if (!BUG) ARRIVE(&empty);
    }
  }
}

KERNEL(bulk_store_source_reused) {  // block 32
  __shared__ alignas(16) int s[32];
  for (int i = 0; i < in[2]; i++) {
    s[T] = in[T] + i;  //~ race: overwritten while the asynchronous copy that reads it
    PTX("fence.proxy.async;" ::);
    __syncthreads();
    if (T == 0) STORE(out + 32 * i, s, 128);
    if (!BUG) PTX("cp.async.bulk.wait_group.read 0;" ::);
    __syncthreads();
  }
  PTX("cp.async.bulk.wait_group 0;" ::);
}

KERNEL(bulk_store_read_back) {  // block 1
  __shared__ alignas(16) int s[4];
  for (int i = 0; i < 4; i++) s[i] = in[i];
  PTX("fence.proxy.async;" ::);
  STORE(out, s, 16);
  PTX("cp.async.bulk.wait_group.read 0;" ::);
  if (!BUG) PTX("cp.async.bulk.wait_group 0;" ::);
  out[9] = out[1];  //~ race: out+4 is read while
}

KERNEL(exit_during_bulk_store) {  // block 32
  __shared__ alignas(16) int s[32];
  s[T] = in[T];
  PTX("fence.proxy.async;" ::);
  __syncthreads();
  if (T == 0) STORE(out, s, 128);
  if (!BUG) PTX("cp.async.bulk.wait_group.read 0;" ::);
}  //~ race: a block exits while a bulk copy

template <bool EarlyRead, bool EarlyWrite> __device__ __forceinline__ void product(int* out) {
  __shared__ alignas(128) int s[512];
  for (int i = T; i < 512; i += 128) s[i] = 0;
  PTX("fence.proxy.async;" ::);
  __syncthreads();
  unsigned long long matrix = SHARED(s) >> 4 | 8ull << 16 | 16ull << 32;
  int a = 0, b = 0;
  PTX("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%0, %1}, %2, %2, 1, 1, 1, 0, 0;"
      "wgmma.commit_group.sync.aligned;" : "+r"(a), "+r"(b) : "l"(matrix));
  if (EarlyRead) out[128 + T] = a;
  if (EarlyWrite) { __syncthreads(); s[T] = 1; }
  PTX("wgmma.wait_group.sync.aligned 0;" : "+r"(a), "+r"(b) :);
  __syncthreads();
  s[T] = a + b;
  __syncthreads();
  out[T] = s[127 - T];
}

KERNEL(sum_read_early) {  // block 128
  product<BUG, false>(out);  //~ race: before the `wgmma` that computes it was waited for
}

KERNEL(operand_overwritten) {  // block 128
  product<false, BUG>(out);  //~ race: overwritten while the `wgmma` that reads it
}

#define PRODUCT(a, b, matrix)                                                                       \
  PTX("wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%0, %1}, %2, %2, 1, 1, 1, 0, 0;"          \
      "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : "+r"(a), "+r"(b) : "l"(matrix))

template <bool ProxyFence, int RegisterFences> __device__ __forceinline__ void two_products(int* in, int* out) {
  __shared__ alignas(128) int s[512];
  for (int i = T; i < 512; i += 128) s[i] = 0;
  if (ProxyFence) PTX("fence.proxy.async.shared::cta;" ::);
  __syncthreads();
  unsigned long long matrix = SHARED(s) >> 4 | 8ull << 16 | 16ull << 32;
  int a = 0, b = 0;
  if (RegisterFences > 0) PTX("wgmma.fence.sync.aligned;" ::);
  PRODUCT(a, b, matrix);
  a &= in[T];
  if (RegisterFences != 1) PTX("wgmma.fence.sync.aligned;" ::);
  PRODUCT(a, b, matrix);
  out[T] = a + b;
}

KERNEL(no_first_register_fence) {  // block 128
  two_products<true, BUG ? 0 : 2>(in, out);  //~ race: no `wgmma.fence`
}

KERNEL(no_second_register_fence) {  // block 128
  two_products<true, BUG ? 1 : 2>(in, out);  //~ race: no `wgmma.fence`
}

KERNEL(product_without_proxy_fence) {  // block 128
  two_products<!BUG, 2>(in, out);  //~ race: with no `fence.proxy.async`
}

KERNEL(proxy_fence_too_early) {  // block 32
  __shared__ alignas(16) int s[32];
  if (BUG) PTX("fence.proxy.async;" ::);
  s[T] = in[T];
  if (!BUG) PTX("fence.proxy.async;" ::);
  __syncthreads();
  if (T == 0) STORE(out, s, 128);  //~ race: a bulk copy reads shared s with no `fence.proxy.async`
  PTX("cp.async.bulk.wait_group 0;" ::);
}

KERNEL(bulk_copy_into_the_next_array) {  // block 1
  __shared__ alignas(16) int a[32], b[32];
  __shared__ long long barrier;
  INIT(&barrier, 1), EXPECT(&barrier, 128 + 16 * BUG);
  LOAD(a, in, 128 + 16 * BUG, &barrier);  //~ out-of-bounds: 144-byte write
  AWAIT(&barrier, 0);
  for (int i = 0; i < 32; i++) b[i] = a[i];
  *out = b[in[3]];
}

KERNEL(bulk_load_of_unwritten_bytes) {  // block 32
  __shared__ alignas(16) int s[32];
  __shared__ long long barrier;
  if (T < 21) fresh[T] = in[T];
  if (T == 0) INIT(&barrier, 1);
  PTX("fence.proxy.async;" ::);
  __syncthreads();
  if (T == 0) EXPECT(&barrier, 128), LOAD(s, fresh, 128, &barrier);  //~ uninitialised: read of fresh+80
  AWAIT(&barrier, 0);
  if (T < 21 + BUG) out[T] = s[T] + 1;
}

KERNEL(bulk_store_of_unwritten_bytes) {  // block 32
  __shared__ alignas(16) int s[32];
  if (T < (BUG ? 24 : 32)) s[T] = in[T];
  PTX("fence.proxy.async;" ::);
  __syncthreads();
  if (T == 0) STORE(out, s, 128);  //~ uninitialised: shared s+96
  PTX("cp.async.bulk.wait_group 0;" ::);
}

__device__ struct alignas(128) { int words[32]; } map;

// Eight rows of 32 words, of which `width` belong to the tensor. Its box is all of that, with a swizzle of 128 bytes.
__device__ __forceinline__ void describe(int* rows, int width) {
#define SET(field, rest) "tensormap.replace.tile." field ".b1024." rest ";"
  PTX(SET("global_address", "b64 [%0], %1") SET("rank", "b32 [%0], 1") SET("elemtype", "b32 [%0], 3")
      SET("box_dim", "b32 [%0], 0, 32") SET("box_dim", "b32 [%0], 1, 8") SET("global_stride", "b64 [%0], 0, 128")
      SET("global_dim", "b32 [%0], 0, %2") SET("global_dim", "b32 [%0], 1, 8") SET("swizzle_mode", "b32 [%0], 3")
      SET("element_stride", "b32 [%0], 0, 1") SET("element_stride", "b32 [%0], 1, 1")
      "fence.proxy.tensormap::generic.release.gpu; fence.proxy.tensormap::generic.acquire.gpu [%0], 128;"
      "fence.proxy.async;" ::"l"(&map), "l"(rows), "r"(width));
}

KERNEL(swizzled_load_of_unwritten_bytes) {  // block 1
  __shared__ alignas(1024) int s[256];
  __shared__ long long barrier;
#pragma unroll 1
  for (int i = 0; i < 256; i++) if (i != 3 * 32 + 9) fresh[i] = i;
  describe(fresh, 32), INIT(&barrier, 1), EXPECT(&barrier, 1024);
  PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {-4, 0}], [%2];"  //~ uninitialised: read of fresh+416
      ::"r"(SHARED(s)), "l"(&map), "r"(SHARED(&barrier)));
  AWAIT(&barrier, 0);
  // The zeros move column 9 to 13, and the swizzle of row 3 moves that to 1.
#pragma unroll 1
  for (int i = 0; i < 256; i++) if (i != 3 * 32 + 1 + BUG) out[i] = s[i] + 1;
}

KERNEL(swizzled_store_of_unwritten_bytes) {  // block 1
  __shared__ alignas(1024) int s[256];
  // These are the last four columns of row 3.
#pragma unroll 1
  for (int i = 0; i < 256; i++) if (i / 4 != 3 * 8 + 4) s[i] = i;
  describe(out, BUG ? 32 : 28);
  PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%1, {0, 0}], [%0];"  //~ uninitialised: shared s+448
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"r"(SHARED(s)), "l"(&map));
}
