// The driver API alone: PTX text, a fatbin in a file, the linker, and libraries.
#include <cstdio>
#include <cstring>
#include <cuda.h>
#include <string>

extern "C" {
__device__ unsigned offset = 7;
__global__ void shift(unsigned *data) { data[threadIdx.x] += offset; }
}

static char ptx[] = R"(.version 8.0
.target sm_75
.address_size 64
.visible .entry scale(.param .u32 by, .param .u64 data)
{
    .reg .b64 at; .reg .b32 value, factor;
    ld.param.u64 at, [data]; ld.param.u32 factor, [by];
    ld.global.u32 value, [at]; mul.lo.u32 value, value, factor; st.global.u32 [at], value;
    ret;
})";

#define SHOW(call) show(#call, call)

static void show(const char *call, CUresult status)
{
    const char *name, *text;
    cuGetErrorName(status, &name), cuGetErrorString(status, &text);
    if (status) printf("%s: %s (%s)\n", call, name, text);
}

int main(int, char **argv)
{
    CUdevice device;
    CUcontext context, current;
    CUdeviceptr data, variable, base;
    size_t size;
    int count;
    SHOW(cuDeviceGetCount(&count));
    SHOW(cuInit(0));
    SHOW(cuDeviceGet(&device, 5));
    SHOW(cuDeviceGet(&device, 0));
    SHOW(cuMemAlloc(&data, 64));
#if CUDA_VERSION < 13000
    SHOW(cuCtxCreate(&context, 0, device));
#else
    SHOW(cuCtxCreate(&context, nullptr, 0, device));
#endif
    SHOW(cuCtxPopCurrent(&current));
    SHOW(cuCtxSynchronize());
    SHOW(cuCtxPushCurrent(current));
    SHOW(cuMemAlloc(&data, 0));
    SHOW(cuMemAlloc(&data, 64));
    SHOW(cuMemsetD32(data, 5, 16));
    SHOW(cuMemsetD16(data + 4, 0x102, 2));
    SHOW(cuMemsetD32(data + 2, 5, 1));
    SHOW(cuMemGetAddressRange(&base, &size, data + 8));
    printf("%d, %zu bytes\n", base == data, size);

    CUmodule module;
    CUfunction function;
    CUlinkState link;
    CUstream stream;
    void *linked;
    SHOW(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    SHOW(cuModuleLoadData(&module, ".version 8.0\n.target sm_75\nnonsense"));
    SHOW(cuModuleLoad(&module, "no such file"));
    SHOW(cuLinkCreate(0, nullptr, nullptr, &link));
    SHOW(cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx, sizeof ptx, "scale", 0, nullptr, nullptr));
    SHOW(cuLinkComplete(link, &linked, &size));
    struct { unsigned by; CUdeviceptr data; } packed = {3, data};
    size = sizeof packed;
    void *params[] = {&packed.by, &packed.data};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    for (void *image : {(void *)ptx, linked}) {
        SHOW(cuModuleLoadDataEx(&module, image, 0, nullptr, nullptr));
        SHOW(cuModuleGetFunction(&function, module, "shift"));
        SHOW(cuModuleGetFunction(&function, module, "scale"));
        SHOW(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, params, nullptr));
        SHOW(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, extra));
        SHOW(cuLaunchKernel(function, 1, 1, 1, 2000, 1, 1, 0, stream, params, nullptr));
        SHOW(cuStreamSynchronize(stream));
        SHOW(cuModuleUnload(module));
    }
    SHOW(cuLinkDestroy(link));

    std::string path = argv[0] + std::string(".fatbin");
    unsigned values[16] = {100};
    SHOW(cuModuleLoad(&module, path.c_str()));
    SHOW(cuModuleGetFunction(&function, module, "shift"));
    SHOW(cuModuleGetGlobal(&variable, &size, module, "missing"));
    SHOW(cuModuleGetGlobal(&variable, &size, module, "offset"));
    SHOW(cuMemcpyHtoD(variable, values, size));
    SHOW(cuLaunchKernel(function, 1, 1, 1, 16, 1, 1, 0, nullptr, params + 1, nullptr));
    int grid, block;
    SHOW(cuFuncGetAttribute(&count, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
    SHOW(cuOccupancyMaxPotentialBlockSize(&grid, &block, function, nullptr, 0, 800));
    printf("%d threads; best %d by %d\n", count, grid, block);

    CUlibrary library;
    CUkernel kernel;
    CUlaunchConfig config = {1, 1, 1, 8, 1, 1};
    SHOW(cuLibraryLoadFromFile(&library, path.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    SHOW(cuLibraryGetKernel(&kernel, library, "shift"));
    SHOW(cuLaunchKernelEx(&config, (CUfunction)kernel, params + 1, nullptr));

    CUDA_MEMCPY2D copy = {4, 0, CU_MEMORYTYPE_DEVICE, nullptr, data, nullptr, 16, 0, 2, CU_MEMORYTYPE_DEVICE, nullptr, data, nullptr, 16, 8, 2};
    SHOW(cuMemcpy2DUnaligned(&copy));
    CUresult (*download)(void *, CUdeviceptr, size_t);
    SHOW(cuGetProcAddress("cuMemcpyDtoH", (void **)&download, CUDA_VERSION, CU_GET_PROC_ADDRESS_DEFAULT, nullptr));
    SHOW(download(values, data, sizeof values));
    for (unsigned value : values) printf("%u ", value);
    puts("");
    SHOW(cuMemFree(data));
    SHOW(cuMemFree(data));
    SHOW(cuCtxDestroy(context));
    SHOW(cuMemAlloc(&data, 64));
    for (int code : {1, 2, 3, 100, 101, 200, 201, 209, 218, 301, 400, 401, 500, 700, 701, 710, 712, 713, 715, 716, 719, 720, 801, 900, 901,
                     903, 904, 906, 910, 912})
        SHOW(CUresult(code));
}
