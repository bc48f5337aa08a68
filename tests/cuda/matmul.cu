// A tiled matrix product, built for debugging.
#include "show.h"

constexpr int N = 48, TILE = 16;

__global__ void multiply(const float *a, const float *b, float *c)
{
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
    float sum = 0;
    for (int start = 0; start < N; start += TILE) {
        left[threadIdx.y][threadIdx.x] = a[row * N + start + threadIdx.x];
        right[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * N + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
        __syncthreads();
    }
    c[row * N + column] = sum;
}

int main()
{
    float *a = upload<float>(N * N, [](int i) { return i % 13 / 3.f; }), *b = upload<float>(N * N, [](int i) { return 1 - i % 7 / 9.f; }), *c;
    MUST(cudaMalloc(&c, N * N * 4));
    multiply<<<dim3(N / TILE, N / TILE), dim3(TILE, TILE)>>>(a, b, c);
    show_memory("product", c, N * N * 4);
}
