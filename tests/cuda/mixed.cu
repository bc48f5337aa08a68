// The runtime and the driver API in one program, on the same context and memory.
#include <cuda.h>

#include "show.h"

__global__ void square(int *data) { data[threadIdx.x] *= data[threadIdx.x]; }

int main()
{
    int *data = upload<int>(32, [](int i) { return i; });
    CUcontext current, primary;
    MUST(cuCtxGetCurrent(&current));
    MUST(cuDevicePrimaryCtxRetain(&primary, 0));
    printf("the primary context is current: %d\n", current == primary);
    cudaFunction_t function;
    cudaStream_t stream;
    const char *name;
    size_t offset, size;
    MUST(cudaGetFuncBySymbol(&function, (void *)square));
    MUST(cuFuncGetName(&name, function));
    MUST(cuFuncGetParamInfo(function, 0, &offset, &size));
    printf("%s takes %zu bytes at %zu\n", name, size, offset);
    MUST(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    void *params[] = {&data};
    MUST(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, params, nullptr));
    CUdeviceptr copy;
    MUST(cuMemAllocManaged(&copy, 128, CU_MEM_ATTACH_GLOBAL));
    MUST(cuMemcpyDtoDAsync(copy, (CUdeviceptr)data, 128, stream));
    square<<<1, 32, 0, stream>>>((int *)copy);
    MUST(cudaStreamSynchronize(stream));
    unsigned type = 0, is_managed = 0;
    MUST(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, copy));
    MUST(cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, copy));
    printf("%d, type %u, managed %u\n", ((int *)copy)[5], type, is_managed);
    SHOW(cudaFree((void *)copy));
    MUST(cuDevicePrimaryCtxRelease(0));
    show_memory("still there", data, 128);
}
