// Prints the mean time of 10,000 small launches, each of which changes a buffer. With an argument, each is waited for.
#include <chrono>
#include <cstdio>

__global__ void step(float *state) { state[threadIdx.x] += threadIdx.x + 1; }

int main(int argc, char **)
{
    const int launches = 10000;
    auto start = std::chrono::steady_clock::now();
    float *state, first;
    cudaMalloc(&state, 1024);
    cudaMemset(state, 0, 1024);
    for (int i = 0; i < launches; i++) {
        step<<<1, 256>>>(state);
        if (argc > 1 && (cudaGetLastError() || cudaDeviceSynchronize())) return 1;
    }
    cudaMemcpy(&first, state, sizeof first, cudaMemcpyDeviceToHost);
    printf("%.1f us\n", std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / launches);
    return first != launches;
}
