// nvcc -arch=sm_90 -G -ptx debug.cu, without the sections of DWARF.

// Each `&&` is a branch here.
extern "C" __global__ void edge(const float *in, float *out, int width, int height) {
    int x = threadIdx.x % 8, y = threadIdx.x / 8;
    float value = 0.0f;
    if (x >= 0 && x < width && y >= 0 && y < height)
        value = in[y * 8 + x];
    out[threadIdx.x] = value;
}
