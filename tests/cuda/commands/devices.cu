// Two devices, which one GPU cannot stand in for. With an argument, a kernel reads the other's memory without access.
#include <cstdlib>
#include <cstring>

#include "../show.h"

__device__ int offset = 100;

__global__ void shift(const int *in, int *out) { out[threadIdx.x] = in[threadIdx.x] + offset; }

int last_of(const int *values)
{
    int last;
    MUST(cudaMemcpy(&last, values + 31, 4, cudaMemcpyDeviceToHost));
    return last;
}

int main(int argc, char **)
{
    int count, can_access, device, own_offset = 2000;
    MUST(cudaGetDeviceCount(&count));
    printf("%d devices\n", count);
    int *on_first = upload<int>(32, [](int i) { return i; });
    MUST(cudaDeviceSynchronize());
    MUST(cudaSetDevice(1));
    int *on_second = zeros<int>(32);
    cudaStream_t stream;
    cudaPointerAttributes attributes;
    MUST(cudaStreamCreate(&stream));
    MUST(cudaMemcpyToSymbol(offset, &own_offset, 4));
    MUST(cudaDeviceCanAccessPeer(&can_access, 1, 0));
    if (argc == 1) {
        MUST(cudaDeviceEnablePeerAccess(0, 0));
        SHOW(cudaDeviceEnablePeerAccess(0, 0));
    }
    shift<<<1, 32, 0, stream>>>(on_first, on_second);
    MUST(cudaDeviceSynchronize());
    printf("may access %d, second %d\n", can_access, last_of(on_second));

    MUST(cudaSetDevice(0));
    MUST(cudaMemcpyPeer(on_first, 0, on_second, 1, 128));
    shift<<<1, 32>>>(on_first, on_first);
    printf("first %d\n", last_of(on_first));
    MUST(cudaPointerGetAttributes(&attributes, on_second));
    MUST(cudaStreamGetDevice(stream, &device));
    printf("pointer on %d, stream on %d\n", attributes.device, device);

    int *pooled;
    cudaDeviceProp first, second;
    MUST(cudaMallocAsync(&pooled, 4, stream));
    MUST(cudaPointerGetAttributes(&attributes, pooled));
    MUST(cudaGetDeviceProperties(&first, 0));
    MUST(cudaGetDeviceProperties(&second, 1));
    bool same_uuid = memcmp(&first.uuid, &second.uuid, sizeof first.uuid) == 0;
    printf("pooled on %d, bus %d, same UUID %d\n", attributes.device, second.pciBusID, same_uuid);

    // The stream is on the second device, and the first is current.
    if (getenv("WRONG_STREAM")) {
        cudaEvent_t event;
        MUST(cudaEventCreate(&event));
        shift<<<1, 32, 0, stream>>>(on_first, on_first);
        cudaEventRecord(event, stream);
    }
}
