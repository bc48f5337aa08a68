// nvcc: -lcublas
// The result has room for half of the product, and nobody looks at the status.
#include <cublas_v2.h>

#include <cstdio>
__global__ void ones(float* matrix) { matrix[threadIdx.x] = 1; }
int main() {
  float *a, *c, one = 1, zero = 0, seen = 0;
  cudaMalloc(&a, 256);
#ifdef FIXED
  cudaMalloc(&c, 256);
#else
  cudaMalloc(&c, 128);
#endif
  cublasHandle_t blas;
  cublasCreate(&blas);
  ones<<<1, 64>>>(a);
  cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 8, 8, 8, &one, a, 8, a, 8, &zero, c, 8);  //~ refused-call
  cublasGetVector(1, 4, c, 1, &seen, 1);
  printf("result %s\n", seen == 8 ? "right" : "wrong");
}
