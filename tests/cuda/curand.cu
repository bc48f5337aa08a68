// cuRAND's device API, whose generators keep large tables in module variables.
#include <curand_kernel.h>

#include "show.h"

__global__ void seed(curandState *states) { curand_init(1234, threadIdx.x, 0, &states[threadIdx.x]); }

__global__ void sample(curandState *states, int *hits, float *normal)
{
    for (int i = 0; i < 100; i++) {
        float x = curand_uniform(&states[threadIdx.x]), y = curand_uniform(&states[threadIdx.x]);
        atomicAdd(hits, x * x + y * y <= 1);
    }
    curandStatePhilox4_32_10_t philox;
    curand_init(5, threadIdx.x, 0, &philox);
    normal[threadIdx.x] = curand_normal(&philox);
}

int main()
{
    curandState *states = zeros<curandState>(32);
    int *hits = zeros<int>(1), count;
    float *normal = zeros<float>(32);
    seed<<<1, 32>>>(states);
    sample<<<1, 32>>>(states, hits, normal);
    cudaMemcpy(&count, hits, sizeof count, cudaMemcpyDeviceToHost);
    printf("pi is near %.4f\n", count / 800.);
    show_memory("normal", normal, 32 * 4);
}
