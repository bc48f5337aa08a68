// Streams with flags and priorities, events between them, and host functions.
#include "show.h"

__global__ void scale(int *data, int by) { data[threadIdx.x] = data[threadIdx.x] * by + 1; }
static void add_on_host(void *data) { for (int i = 0; i < 64; i++) ((int *)data)[i] += i; }
static void report(cudaStream_t stream, cudaError_t status, void *expected) { printf("callback %d %d\n", stream == expected, status); }

int main()
{
    int least, greatest, priority, *pinned, *data = zeros<int>(64);
    unsigned flags;
    cudaStream_t first, second;
    cudaEvent_t ready, never, timed;
    MUST(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    MUST(cudaStreamCreateWithPriority(&first, cudaStreamNonBlocking, -100));
    MUST(cudaStreamCreate(&second));
    printf("priorities %d to %d\n", least, greatest);
    for (cudaStream_t stream : {first, second, cudaStream_t(0), cudaStreamPerThread}) {
        MUST(cudaStreamGetPriority(stream, &priority));
        MUST(cudaStreamGetFlags(stream, &flags));
        printf("priority %d, flags %u\n", priority, flags);
    }
    MUST(cudaEventCreateWithFlags(&ready, cudaEventDisableTiming));
    MUST(cudaEventCreate(&never));
    MUST(cudaEventCreateWithFlags(&timed, cudaEventBlockingSync));
    MUST(cudaMallocHost(&pinned, 256));
    for (int i = 0; i < 64; i++) pinned[i] = 64 - i;
    MUST(cudaDeviceSynchronize());

    MUST(cudaMemcpyAsync(data, pinned, 256, cudaMemcpyHostToDevice, first));
    scale<<<1, 64, 0, first>>>(data, 3);
    MUST(cudaEventRecord(ready, first));
    MUST(cudaStreamWaitEvent(second, ready));
    MUST(cudaMemcpyAsync(pinned, data, 256, cudaMemcpyDeviceToHost, second));
    MUST(cudaLaunchHostFunc(second, add_on_host, pinned));
    MUST(cudaMemcpyAsync(data, pinned, 256, cudaMemcpyHostToDevice, second));
    scale<<<1, 64, 0, second>>>(data, 5);
    MUST(cudaStreamAddCallback(second, report, second, 0));
    MUST(cudaEventRecord(timed, second));
    while (cudaEventQuery(timed) == cudaErrorNotReady) {}
    show_memory("data", data, 256);

    float time;
    SHOW(cudaStreamQuery(second));
    SHOW(cudaEventQuery(never));
    SHOW(cudaEventSynchronize(never));
    SHOW(cudaStreamWaitEvent(first, never));
    SHOW(cudaEventElapsedTime(&time, never, timed));
    SHOW(cudaEventElapsedTime(&time, ready, timed));
    SHOW(cudaEventRecord(nullptr));
    SHOW(cudaStreamCreateWithFlags(&second, 8));
    SHOW(cudaEventCreateWithFlags(&never, 64));
    SHOW(cudaStreamDestroy(first));
    SHOW(cudaStreamDestroy(0));
    SHOW(cudaEventDestroy(ready));
}
