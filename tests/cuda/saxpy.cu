// The first program of every course, with math functions and a timer.
#include "show.h"

__global__ void saxpy(int n, float a, const float *x, float *y)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] = a * x[i] + y[i];
}

__global__ void squash(float *y) { y[threadIdx.x] = tanhf(y[threadIdx.x]) + __expf(-y[threadIdx.x]) / sqrtf(3 + y[threadIdx.x]); }

int main()
{
    const int n = 100003;
    float *x = upload<float>(n, [](int i) { return i / 7.f; }), *y = upload<float>(n, [](int i) { return 1.f / (i + 1); });
    cudaEvent_t start, stop;
    cudaEventCreate(&start), cudaEventCreate(&stop);
    cudaEventRecord(start);
    saxpy<<<40, 256>>>(n, 0.3f, x, y);
    squash<<<1, 100>>>(y);
    cudaEventRecord(stop);
    SHOW(cudaEventSynchronize(stop));
    float milliseconds = -1;
    SHOW(cudaEventElapsedTime(&milliseconds, start, stop));
    printf("it took time: %d\n", milliseconds > 0);
    show_memory("y", y, n * sizeof *y);
    SHOW(cudaFree(x));
    SHOW(cudaDeviceReset());
}
