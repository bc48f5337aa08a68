version: 1
launches:
  - {module: kernels.ptx, kernel: quantised_product, grid: [4], block: [32, 4], params: [{ptr: out, offset: 0}], alloc: [{name: out, size: 8928}]}
  - {module: kernels.ptx, kernel: rotate_and_quantise, grid: [4], block: [32], params: [{ptr: out, offset: 64}]}
  - {module: kernels.ptx, kernel: hash_table, grid: [4], block: [64], params: [{ptr: out, offset: 320}]}
  - {module: kernels.ptx, kernel: radix_sort, grid: [1], block: [128], params: [{ptr: out, offset: 2368}]}
  - {module: kernels.ptx, kernel: aggregated_atomics, grid: [3], block: [96], params: [{ptr: out, offset: 2880}]}
  - {module: kernels.ptx, kernel: active_masks, grid: [1], block: [32], params: [{ptr: out, offset: 2944}]}
  - {module: kernels.ptx, kernel: tiles, grid: [1], block: [128], params: [{ptr: out, offset: 3968}]}
  - {module: kernels.ptx, kernel: tiles, grid: [2], block: [128], cluster: [2], params: [{ptr: out, offset: 4480}]}
  - {module: kernels.ptx, kernel: spin_locks, grid: [3], block: [64], params: [{ptr: out, offset: 5504}]}
  - {module: kernels.ptx, kernel: relay, grid: [1], block: [64], params: [{ptr: out, offset: 5520}]}
  - {module: kernels.ptx, kernel: look_back, grid: [24], block: [32], params: [{ptr: out, offset: 5776}]}
  - {module: kernels.ptx, kernel: grid_barrier, grid: [6], block: [64], cooperative: true, params: [{ptr: out, offset: 5984}]}
  - {module: kernels.ptx, kernel: cluster_ring, grid: [8], block: [32], cluster: [4], params: [{ptr: out, offset: 7520}]}
  - {module: kernels.ptx, kernel: producer_consumers, grid: [1], block: [96], params: [{ptr: out, offset: 8544}]}
