version: 1
launches:
  - {module: kernels.ptx, kernel: grid_of_clusters, grid: [3], block: [32, 2], params: [{ptr: out, offset: 0}], alloc: [{name: out, size: 96}], after: [{buffer: out, offset: 0, file: out-0.bin.zst}]}
  - {module: kernels.ptx, kernel: grid_of_clusters, grid: [1, 2], block: [1], params: [{ptr: out, offset: 32}], after: [{buffer: out, offset: 32, file: out-1.bin.zst}]}
  - {module: kernels.ptx, kernel: required_block, grid: [2], block: [1], params: [{ptr: out, offset: 64}], after: [{buffer: out, offset: 64, file: out-2.bin.zst}]}
