// Clusters, with their size in the kernel or in the launch, reading each other's shared memory.
#include <cooperative_groups.h>

#include "show.h"

__device__ void pass_round(int *data)
{
    __shared__ int mine[32];
    auto cluster = cooperative_groups::this_cluster();
    mine[threadIdx.x] = data[blockIdx.x * 32 + threadIdx.x];
    cluster.sync();
    data[blockIdx.x * 32 + threadIdx.x] += cluster.map_shared_rank(mine, (cluster.block_rank() + 1) % cluster.num_blocks())[threadIdx.x];
    cluster.sync();
}

__global__ void any_size(int *data) { pass_round(data); }
__global__ void __cluster_dims__(2) pairs(int *data) { pass_round(data); }

int main()
{
    int *data = upload<int>(16 * 32, [](int i) { return i * 3; }), most;
    cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributeClusterDimension}, {cudaLaunchAttributePriority}};
    cudaLaunchConfig_t config = {16, 32, 0, 0, attributes, 2};
    for (unsigned size : {4, 3, 16}) {
        attributes[0].val.clusterDim = {size, 1, 1};
        SHOW(cudaLaunchKernelEx(&config, any_size, data));
    }
    SHOW(cudaOccupancyMaxPotentialClusterSize(&most, any_size, &config));
    printf("at most %d\n", most);
    SHOW(cudaFuncSetAttribute(any_size, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    SHOW(cudaLaunchKernelEx(&config, any_size, data));
    attributes[0].val.clusterDim = {4, 1, 1};
    SHOW(cudaOccupancyMaxActiveClusters(&most, any_size, &config));
    printf("room for some: %d\n", most > 0);
    SHOW(cudaLaunchKernelEx(&config, pairs, data));
    SHOW(pairs<<<16, 32>>>(data), cudaPeekAtLastError());
    SHOW(pairs<<<3, 32>>>(data), cudaPeekAtLastError());
    show_memory("data", data, 16 * 32 * 4);
}
