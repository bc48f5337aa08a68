// Allocations, copies and sets in two and three dimensions, and memory pools.
#include "show.h"

__global__ void shade(cudaPitchedPtr volume)
{
    int *row = (int *)((char *)volume.ptr + (blockIdx.y * volume.ysize + blockIdx.x) * volume.pitch);
    row[threadIdx.x] += blockIdx.y * 1000 + blockIdx.x * 10;
}

int main()
{
    const int W = 37, H = 5, D = 3;
    static int host[D][H][W];
    for (int i = 0; i < D * H * W; i++) (&host[0][0][0])[i] = i;
    int *plane, *other;
    size_t pitch, other_pitch;
    MUST(cudaMallocPitch(&plane, &pitch, W * 4, H));
    MUST(cudaMallocPitch(&other, &other_pitch, 600, H));
    printf("pitches %zu %zu\n", pitch, other_pitch);
    MUST(cudaMemcpy2D(plane, pitch, host, W * 4, W * 4, H, cudaMemcpyHostToDevice));
    MUST(cudaMemset2D(plane + 2, pitch, 0x11, 8, H - 1));
    shade<<<H, W>>>(make_cudaPitchedPtr(plane, pitch, W, H));
    MUST(cudaMemcpy2DAsync(other, other_pitch, plane, pitch, W * 4, H, cudaMemcpyDeviceToDevice));
    MUST(cudaMemcpy2D(host[1], W * 4, other, other_pitch, W * 4, H, cudaMemcpyDeviceToHost));
    show_memory("plane", host, sizeof host);
    SHOW(cudaMemcpy2D(plane, 16, host, W * 4, W * 4, H, cudaMemcpyHostToDevice));
    SHOW(cudaMemset2D(plane, 16, 0, 32, 2));

    cudaPitchedPtr volume;
    cudaMemcpy3DParms up = {}, down = {};
    up.extent = make_cudaExtent(W * 4, H, D);
    MUST(cudaMalloc3D(&volume, up.extent));
    printf("volume %zu %zu %zu\n", volume.pitch, volume.xsize, volume.ysize);
    up.srcPtr = down.dstPtr = make_cudaPitchedPtr(host, W * 4, W, H), up.dstPtr = down.srcPtr = volume;
    up.kind = cudaMemcpyHostToDevice, down.kind = cudaMemcpyDeviceToHost;
    MUST(cudaMemcpy3D(&up));
    MUST(cudaMemset3D(volume, 2, make_cudaExtent(24, 3, 2)));
    shade<<<dim3(H, D), W>>>(volume);
    down.srcPos = make_cudaPos(8, 1, 1), down.dstPos = make_cudaPos(4, 2, 0), down.extent = make_cudaExtent(40, 3, 2);
    MUST(cudaMemcpy3DAsync(&down));
    MUST(cudaDeviceSynchronize());
    show_memory("volume", host, sizeof host);

    cudaMemPool_t pool, own;
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
    unsigned long long threshold = 1 << 30, used = 0;
    SHOW(cudaDeviceGetDefaultMemPool(&pool, 0));
    SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
    SHOW(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &used));
    printf("threshold %llu\n", used);
    SHOW(cudaMemPoolCreate(&own, &properties));
    SHOW(cudaMallocFromPoolAsync(&other, 4096, own, 0));
    SHOW(cudaMemPoolGetAttribute(own, cudaMemPoolAttrUsedMemCurrent, &used));
    printf("used %llu\n", used);
    MUST(cudaMemsetAsync(other, 3, 4096));
    MUST(cudaMemcpyPeer(other, 0, plane, 0, 64));
    show_memory("pooled", other, 4096);
    SHOW(cudaFreeAsync(other, 0));
    SHOW(cudaMemPoolTrimTo(own, 0));
    SHOW(cudaMemPoolDestroy(own));
}
