// Smooths a signal, marks its peaks, and reports the highest.
#include <cstdio>

__constant__ float taps[5];
__device__ int peak_count;

__global__ void smooth(const float *signal, float *smoothed, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) {
        return;
    }
    float sum = 0.0f;
    for (int k = 0; k < 5; k++) {
        int j = min(max(i + k - 2, 0), n - 1);
        sum += taps[k] * signal[j];
    }
    smoothed[i] = sum;
}

__global__ void mark_peaks(const float *smoothed, unsigned char *is_peak, int n, float threshold)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) {
        return;
    }
    float here = smoothed[i];
    bool peak = i > 0 && i < n - 1 && here > threshold && here > smoothed[i - 1] && here > smoothed[i + 1];
    is_peak[i] = peak;
    if (peak) {
        atomicAdd(&peak_count, 1);
    }
}

__global__ void report(const float *smoothed, const unsigned char *is_peak, int *highest, int n)
{
    int best = -1;
#pragma unroll 1
    for (int i = 0; i < n; i++) {
        if (is_peak[i] && (best < 0 || smoothed[i] > smoothed[best])) {
            best = i;
        }
    }
    *highest = best;
    if (best >= 0) {
        printf("%d peaks; the highest is %.3f, at sample %d\n", peak_count, smoothed[best], best);
    }
}
