// Rarer calls, most of them the driver's twins of what the other programs ask of the runtime.
#include <cuda.h>

#include "show.h"

#define STATUS(...) printf(#__VA_ARGS__ ": %d\n", int(__VA_ARGS__))

__global__ void bump(int *data, int by) { data[threadIdx.x] = data[threadIdx.x] * 3 + by; }
static void count_call(void *calls) { ++*(int *)calls; }
static size_t shared_for(int threads) { return threads * 100; }

static void memory(CUstream stream)
{
    CUdeviceptr rows, pooled, mapped;
    size_t pitch, size = 0;
    int *pinned;
    MUST(cuMemAllocPitch(&rows, &pitch, 64, 8, 4));
    MUST(cuMemsetD8Async(rows, 1, pitch * 8, stream));
    MUST(cuMemsetD2D16Async(rows + 2, pitch, 0x203, 5, 7, stream));
    MUST(cuMemsetD2D32(rows + 32, pitch, 0x4050607, 3, 4));
    MUST(cuMemHostAlloc((void **)&pinned, 1024, CU_MEMHOSTALLOC_DEVICEMAP));
    MUST(cuMemHostGetDevicePointer(&mapped, pinned, 0));
    MUST(cuMemsetD32(mapped, 9, 256));
    CUDA_MEMCPY3D copy = {};
    copy.srcMemoryType = CU_MEMORYTYPE_DEVICE, copy.srcDevice = rows, copy.srcPitch = pitch, copy.srcHeight = 4;
    copy.dstMemoryType = CU_MEMORYTYPE_HOST, copy.dstHost = pinned, copy.dstPitch = 64, copy.dstHeight = 5;
    copy.srcXInBytes = 4, copy.srcY = 1, copy.dstZ = 1, copy.WidthInBytes = 40, copy.Height = 3, copy.Depth = 2;
    MUST(cuMemcpy3DAsync(&copy, stream));
    MUST(cuMemAllocAsync(&pooled, 1024, stream));
    MUST(cuMemcpyAsync(pooled, mapped, 1024, stream));
    show_memory("copied", (void *)pooled, 1024);
    unsigned type = 7;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *answers[] = {&type, &size};
    for (CUdeviceptr pointer : {rows + 9, mapped, CUdeviceptr(&size)}) {
        MUST(cuPointerGetAttributes(2, asked, answers, pointer));
        printf("type %u, %zu bytes\n", type, size);
    }
    STATUS(cuMemFreeAsync(pooled, stream));
    STATUS(cuMemFreeHost(pinned));
}

static void graphs(CUstream stream, CUfunction function, int *data)
{
    int by = 1, calls = 0;
    void *params[] = {&data, &by};
    CUgraph inner, outer, clone;
    CUgraphNode kernel, child, host, stamp;
    CUgraphExec executable;
    CUevent event;
    CUDA_KERNEL_NODE_PARAMS launch = {function, 1, 1, 1, 32, 1, 1, 0, params};
    CUDA_HOST_NODE_PARAMS call = {count_call, &calls};
    MUST(cuEventCreate(&event, 0));
    MUST(cuGraphCreate(&inner, 0));
    MUST(cuGraphCreate(&outer, 0));
    MUST(cuGraphAddKernelNode(&kernel, inner, nullptr, 0, &launch));
    by = 2;
    MUST(cuGraphKernelNodeSetParams(kernel, &launch));
    MUST(cuGraphAddChildGraphNode(&child, outer, nullptr, 0, inner));
    MUST(cuGraphAddHostNode(&host, outer, &child, 1, &call));
    MUST(cuGraphAddEventRecordNode(&stamp, outer, &host, 1, event));
    MUST(cuGraphClone(&clone, outer));
    MUST(cuGraphInstantiate(&executable, clone, 0));
    MUST(cuGraphUpload(executable, stream));
    MUST(cuGraphLaunch(executable, stream));
    MUST(cuEventSynchronize(event));
    printf("%d calls\n", calls);
    CUgraphExecUpdateResultInfo update;
    STATUS(cuGraphExecUpdate(executable, inner, &update));
    STATUS(update.result);

    cudaStream_t side;
    cudaStreamCaptureStatus status;
    cudaStreamCaptureMode relaxed = cudaStreamCaptureModeRelaxed;
    cudaGraph_t seen;
    void *spare;
    MUST(cudaStreamCreate(&side));
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cudaStreamGetCaptureInfo(stream, &status, nullptr, &seen));
    MUST(cudaThreadExchangeStreamCaptureMode(&relaxed));
    SHOW(cudaMalloc(&spare, 4));
    MUST(cudaThreadExchangeStreamCaptureMode(&relaxed));
    MUST(cuEventRecord(event, stream));
    MUST(cuStreamWaitEvent(side, event, 0));
    bump<<<1, 32, 0, side>>>(data, 5);
    STATUS(status);
    STATUS(cuStreamEndCapture(stream, &outer));
}

int main()
{
    int *data = upload<int>(32, [](int i) { return i; }), by = 4, major, grid, block, is_active;
    void *params[] = {&data, &by};
    unsigned flags;
    CUstream stream;
    CUfunction function;
    MUST(cuDevicePrimaryCtxGetState(0, &flags, &is_active));
    MUST(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    printf("active %d, major %d\n", is_active, major);
    MUST(cuStreamCreateWithPriority(&stream, CU_STREAM_DEFAULT, -1));
    MUST(cudaGetFuncBySymbol(&function, (void *)bump));
    STATUS(cuOccupancyMaxPotentialBlockSize(&grid, &block, function, shared_for, 0, 0));
    printf("best %d by %d\n", grid, block);
    STATUS(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100000));
    STATUS(cuLaunchCooperativeKernel(function, 1, 1, 1, 32, 1, 1, 100000, stream, params));
    SHOW(cudaLaunchKernel(bump, 1, 32, params, 0, stream));
    memory(stream);
    graphs(stream, function, data);
    show_memory("data", data, 128);
}
