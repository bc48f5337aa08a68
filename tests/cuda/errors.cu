// Calls that CUDA refuses. None of these errors lasts.
#include "show.h"

__global__ void fill(int *data) { data[threadIdx.x] = 1; }
__global__ void __launch_bounds__(64) bounded(int *data) { data[threadIdx.x] = 2; }

#define LAUNCH(...) show_status(#__VA_ARGS__, (__VA_ARGS__, cudaPeekAtLastError()))

int main()
{
    int *data = zeros<int>(1024), *other = data, host[16], value;
    void *params[] = {&data};
    LAUNCH(fill<<<1, 1025>>>(data));
    LAUNCH(fill<<<0, 32>>>(data));
    LAUNCH(fill<<<1, dim3(1, 1, 65)>>>(data));
    LAUNCH(fill<<<dim3(1, 65536), 1>>>(data));
    LAUNCH(fill<<<1, 32, 49153>>>(data));
    LAUNCH(bounded<<<1, 65>>>(data));
    LAUNCH(fill<<<1, 32, 49152>>>(data));
    SHOW(cudaLaunchKernel((void *)main, 1, 1, params));
    SHOW(cudaFuncSetAttribute(fill, cudaFuncAttributeMaxDynamicSharedMemorySize, 232449));
    SHOW(cudaFuncSetAttribute(fill, cudaFuncAttributePreferredSharedMemoryCarveout, 101));

    SHOW(cudaMalloc(&other, size_t(1) << 45));
    SHOW(cudaMalloc(&other, size_t(-1)));
    SHOW(cudaMalloc((void **)nullptr, 4));
    SHOW(cudaMalloc(&other, 0));
    printf("null %d\n", other == nullptr);
    SHOW(cudaMallocManaged(&other, 0));
    SHOW(cudaMallocManaged(&other, 4, 0));
    SHOW(cudaMallocHost(&other, 0));
    SHOW(cudaFree(nullptr));
    SHOW(cudaFreeHost(nullptr));
    SHOW(cudaFree(host));
    SHOW(cudaFree(data + 1));
    SHOW(cudaMemcpy(data + 1020, host, sizeof host, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, data + 1020, sizeof host, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(host, data, sizeof host, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(data, host, sizeof host, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(data, host, sizeof host, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(data, data + 16, sizeof host, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(data, data + 16, sizeof host, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(host, host + 8, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, host + 8, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(host, host + 8, 4, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy(data, host, 4, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy(data, host, 4, cudaMemcpyKind(7)));
    SHOW(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(data, nullptr, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    SHOW(cudaMemset(data, 0, 4097));
    SHOW(cudaMemset(host, 0, 4));
    SHOW(cudaMemset(nullptr, 0, 0));

    cudaDeviceProp properties;
    SHOW(cudaSetDevice(1));
    SHOW(cudaGetDeviceProperties(&properties, 1));
    SHOW(cudaDeviceGetAttribute(&value, cudaDeviceAttr(9999), 0));
    SHOW(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, -1));
    SHOW(cudaDeviceCanAccessPeer(&value, 0, 0));
    SHOW(cudaDeviceEnablePeerAccess(0, 0));
    SHOW(cudaFree(data));
    SHOW(cudaFree(data));

    cudaSetDevice(1);
    cudaDeviceSynchronize();
    printf("%s; ", cudaGetErrorString(cudaPeekAtLastError()));
    printf("%s; ", cudaGetErrorString(cudaGetLastError()));
    printf("%s; %s\n", cudaGetErrorString(cudaGetLastError()), cudaGetErrorString(cudaError_t(12345)));
}
