// Cooperative groups: tiles, and a barrier across the grid.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "show.h"
namespace cg = cooperative_groups;

__global__ void centre(int *data, int *total)
{
    cg::grid_group grid = cg::this_grid();
    auto tile = cg::tiled_partition<16>(cg::this_thread_block());
    int sum = cg::reduce(tile, data[grid.thread_rank()], cg::plus<int>());
    if (tile.thread_rank() == 0) atomicAdd(total, sum);
    grid.sync();
    data[grid.thread_rank()] -= *total / int(grid.size());
}

int main()
{
    int processors, blocks;
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, centre, 64, 0);
    printf("%d blocks on each of %d processors\n", blocks, processors);
    int *data = upload<int>(processors * 64, [](int i) { return i * i % 101; }), *total = zeros<int>(1);
    void *params[] = {&data, &total};
    SHOW(cudaLaunchCooperativeKernel(centre, processors, 64, params));
    SHOW(cudaLaunchCooperativeKernel(centre, processors * blocks + 1, 64, params));
    cudaLaunchAttribute cooperative = {cudaLaunchAttributeCooperative};
    cooperative.val.cooperative = 1;
    cudaLaunchConfig_t config = {4, 128, 0, 0, &cooperative, 1};
    SHOW(cudaLaunchKernelEx(&config, centre, data, total));
    show_memory("centred", data, processors * 64 * 4);
}
