// Host threads at work together, each with a default stream and a last error of its own.
#include <thread>

#include "show.h"

__global__ void step(unsigned *state) { state[threadIdx.x] = state[threadIdx.x] * 1664525 + threadIdx.x; }

int main()
{
    unsigned *states[6];
    cudaError_t errors[6];
    std::vector<std::thread> threads;
    for (int id = 0; id < 6; id++)
        threads.emplace_back([&, id] {
            MUST(cudaSetDevice(0));
            states[id] = upload<unsigned>(32, [&](int) { return id; });
            for (int i = 0; i < 20; i++) step<<<1, 32>>>(states[id]);
            MUST(cudaMemsetAsync(states[id], 0, 4));
            if (id % 2) cudaSetDevice(99);
            MUST(cudaStreamSynchronize(0));
            errors[id] = cudaPeekAtLastError();
        });
    for (std::thread &thread : threads) thread.join();
    SHOW(cudaGetLastError());
    for (int id = 0; id < 6; id++) show_memory(cudaGetErrorName(errors[id]), states[id], 128);
}
