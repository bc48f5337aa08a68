// A kernel fails, and the program learns of that only through one of cuBLAS's copies.
#include <cublas_v2.h>

#include <cstdio>

__global__ void fail() { __trap(); }

int main()
{
    float *values, first;
    cudaMalloc(&values, 4);
    fail<<<1, 1>>>();
    printf("%s\n", cublasGetStatusName(cublasGetVector(1, 4, values, 1, &first, 1)));
}
