// Accesses whose bank conflicts and sectors Nsight Compute can count, for tests/profile/counters.txt.
//
//     nvcc -arch=sm_90 patterns.cu -o patterns && python3 measure.py ./patterns > counters.txt
//
// Each launch is one warp. A lane accesses the element that its entry of the pattern names, unless that is negative.
#include <cstdio>

template <class T> __device__ void probe(const int* pattern, const T* x, T* y) {
  __shared__ T tile[1024];
  int at = pattern[threadIdx.x];
  if (at < 0) return;
  tile[at] = x[at];
  __syncwarp(__activemask());
  asm volatile("" ::: "memory");
  y[at] = tile[pattern[32 + threadIdx.x]];
}

extern "C" __global__ void bytes1(const int* pattern, const char* x, char* y) { probe(pattern, x, y); }
extern "C" __global__ void bytes4(const int* pattern, const int* x, int* y) { probe(pattern, x, y); }
extern "C" __global__ void bytes8(const int* pattern, const int2* x, int2* y) { probe(pattern, x, y); }
extern "C" __global__ void bytes16(const int* pattern, const int4* x, int4* y) { probe(pattern, x, y); }

// Reads lines of a size in bytes and 32 elements.
int main() {
  int *pattern, size, host[64];
  void *x, *y;
  cudaMalloc(&pattern, sizeof host), cudaMalloc(&x, 16384), cudaMalloc(&y, 16384);
  while (scanf("%d", &size) == 1) {
    for (int lane = 0; lane < 32; lane++) {
      if (scanf("%d", &host[lane]) != 1) return 1;
      host[32 + lane] = host[lane];
    }
    cudaMemcpy(pattern, host, sizeof host, cudaMemcpyHostToDevice);
    void* kernel = size == 1 ? (void*)bytes1 : size == 4 ? (void*)bytes4 : size == 8 ? (void*)bytes8 : (void*)bytes16;
    void* params[] = {&pattern, &x, &y};
    cudaLaunchKernel(kernel, 1, 32, params, 0, 0);
  }
  return cudaDeviceSynchronize();
}
