// Uses the driver API: PTX text, the linker, packed params and mapped memory.
#include <cstdio>
#include <cuda.h>

static char ptx[] = R"(.version 8.0
.target sm_75
.address_size 64
.visible .entry bump(.param .u64 data, .param .u32 by)
{
    .reg .b64 at; .reg .b32 value, step;
    ld.param.u64 at, [data]; ld.param.u32 step, [by];
    ld.global.u32 value, [at]; add.u32 value, value, step; st.global.u32 [at], value;
    ret;
})";

int main()
{
    CUcontext context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);

    const size_t page = 2 << 20;
    CUdeviceptr base;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    cuMemAddressReserve(&base, 2 * page, 0, 0, 0);
    for (CUdeviceptr at = base; at < base + 2 * page; at += page) {
        CUmemGenericAllocationHandle memory;
        cuMemCreate(&memory, page, &properties, 0);
        cuMemMap(at, page, 0, memory, 0);
        cuMemSetAccess(at, page, &access, 1);
    }
    cuMemsetD32(base, 5, page / 2);

    CUlinkState link;
    void *cubin;
    cuLinkCreate(0, nullptr, nullptr, &link);
    cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx, sizeof ptx, "bump", 0, nullptr, nullptr);
    cuLinkComplete(link, &cubin, nullptr);

    struct { CUdeviceptr data; unsigned by; } packed = {base + page + 8, 10};
    size_t size = 12;
    void *params[] = {&packed.data, &packed.by};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    void *images[] = {ptx, cubin};
    for (void *image : images) {
        CUmodule module;
        CUfunction bump;
        cuModuleLoadData(&module, image);
        cuModuleGetFunction(&bump, module, "bump");
        cuLaunchKernel(bump, 1, 1, 1, 1, 1, 1, 0, nullptr, params, nullptr);
        cuLaunchKernel(bump, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra);
        cuCtxSynchronize();
        cuModuleUnload(module);
    }
    unsigned value = 0;
    cuMemcpyDtoH(&value, packed.data, sizeof value);
    printf("%u\n", value);
    return value != 45;
}
