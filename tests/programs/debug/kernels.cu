// nvcc -G
// Without optimisation, an H100 does not join the lanes again after this loop.
// launch mask_after_loop bytes=256
extern "C" __global__ void mask_after_loop(volatile unsigned *out)
{
    for (unsigned i = 0; i < threadIdx.x % 3; i++) out[threadIdx.x] = out[threadIdx.x] + (__activemask() >> threadIdx.x & 1);
    out[32 + threadIdx.x] = __activemask();
}
