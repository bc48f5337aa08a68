// nvcc: -lcublas
// The factor is in device memory, and cuBLAS looks for it on the host unless it is told otherwise.
#include <cublas_v2.h>

#include <cstdio>
__global__ void twos(float* v) { v[threadIdx.x] = 2; }
int main() {
  float *v, seen = 0;
  cudaMalloc(&v, 256);
  cublasHandle_t blas;
  cublasCreate(&blas);
  twos<<<1, 32>>>(v);
#ifdef FIXED
  cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE);
#endif
  cublasSscal(blas, 8, v + 8, v, 1);  //~ refused-call
  // These elements are unset, which is only a note.
  cublasSscal(blas, 8, v + 8, v + 32, 1);
  cublasGetVector(1, 4, v, 1, &seen, 1);
  printf("result %s\n", seen == 4 ? "right" : "wrong");
}
