// A tile copied by the tensor memory accelerator, with the driver's encoder found through the runtime.
#include <cudaTypedefs.h>

#include "show.h"

__global__ void load_tile(const __grid_constant__ CUtensorMap map, int *out)
{
    __shared__ alignas(128) int tile[8 * 16];
    __shared__ unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(tile), at = __cvta_generic_to_shared(&barrier), is_done = 0;
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(at) : "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 512;" ::"r"(at) : "memory");
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                     ::"r"(to), "l"(&map), "r"(56), "r"(3), "r"(at) : "memory");
    }
    __syncthreads();
    while (!is_done)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(is_done) : "r"(at) : "memory");
    out[threadIdx.x] = tile[threadIdx.x];
}

int main()
{
    PFN_cuTensorMapEncodeTiled_v12000 encode;
    void *missing;
    cudaDriverEntryPointQueryResult found;
    SHOW(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&encode, 12000, cudaEnableDefault, &found));
    SHOW(cudaGetDriverEntryPointByVersion("cuNoSuchCall", &missing, 12000, cudaEnableDefault, &found));
    printf("found %d %d\n", found, missing != nullptr);
    int *matrix = upload<int>(64 * 32, [](int i) { return i; }), *out = zeros<int>(128);
    CUtensorMap map;
    auto make = [&](void *address, cuuint64_t stride, cuuint32_t width, CUtensorMapSwizzle swizzle) {
        cuuint64_t dims[] = {64, 32};
        cuuint32_t box[] = {width, 8}, steps[] = {1, 1};
        printf("encoded %d\n", encode(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, address, dims, &stride, box, steps,
            CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    };
    make(matrix + 1, 256, 16, CU_TENSOR_MAP_SWIZZLE_NONE);
    make(matrix, 260, 16, CU_TENSOR_MAP_SWIZZLE_NONE);
    make(matrix, 256, 3, CU_TENSOR_MAP_SWIZZLE_NONE);
    make(matrix, 256, 260, CU_TENSOR_MAP_SWIZZLE_NONE);
    make(matrix, 256, 16, CU_TENSOR_MAP_SWIZZLE_32B);
    make(matrix, 256, 16, CU_TENSOR_MAP_SWIZZLE_NONE);
    load_tile<<<1, 128>>>(map, out);
    show_memory("tile", out, 512);
}
