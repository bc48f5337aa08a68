// Softmax over each row of a matrix, in three launches. A block is one warp, and works on one row.

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

__global__ void find_max(const float *logits, float *row_max, int cols)
{
    const float *row = logits + blockIdx.x * cols;
    float largest = -INFINITY;
#pragma unroll 1
    for (int step = 0; step < cols / WARP; step++) {
        largest = fmaxf(largest, row[step * WARP + threadIdx.x]);
    }
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        largest = fmaxf(largest, __shfl_xor_sync(ALL_LANES, largest, distance));
    }
    if (threadIdx.x == 0) {
        row_max[blockIdx.x] = largest;
    }
}

// Taking the row's maximum off each logit keeps expf from overflowing.
__global__ void exponentiate(const float *logits, const float *row_max, float *exps, float *row_sum, int cols)
{
    float sum = 0.0f;
#pragma unroll 1
    for (int col = threadIdx.x; col < cols; col += WARP) {
        int i = blockIdx.x * cols + col;
        float e = __expf(logits[i] - row_max[blockIdx.x]);
        exps[i] = e;
        sum += e;
    }
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    }
    if (threadIdx.x == 0) {
        row_sum[blockIdx.x] = sum;
    }
}

__global__ void normalise(const float *exps, const float *row_sum, float *probs, int cols)
{
#pragma unroll 1
    for (int col = threadIdx.x; col < cols; col += WARP) {
        int i = blockIdx.x * cols + col;
        probs[i] = exps[i] / row_sum[blockIdx.x];
    }
}
