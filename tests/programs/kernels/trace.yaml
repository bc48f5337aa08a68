version: 1
launches:
  - {module: kernels.ptx, kernel: quantised_product, grid: [4], block: [32, 4], params: [{ptr: out, offset: 0}], alloc: [{name: out, size: 7904}], after: [{buffer: out, offset: 0, file: out-0.bin.zst}]}
  - {module: kernels.ptx, kernel: rotate_and_quantise, grid: [4], block: [32], params: [{ptr: out, offset: 64}], after: [{buffer: out, offset: 64, file: out-1.bin.zst}]}
  - {module: kernels.ptx, kernel: hash_table, grid: [4], block: [64], params: [{ptr: out, offset: 320}], after: [{buffer: out, offset: 320, file: out-2.bin.zst}]}
  - {module: kernels.ptx, kernel: radix_sort, grid: [1], block: [128], params: [{ptr: out, offset: 2368}], after: [{buffer: out, offset: 2368, file: out-3.bin.zst}]}
  - {module: kernels.ptx, kernel: aggregated_atomics, grid: [3], block: [96], params: [{ptr: out, offset: 2880}], after: [{buffer: out, offset: 2880, file: out-4.bin.zst}]}
  - {module: kernels.ptx, kernel: active_masks, grid: [1], block: [32], params: [{ptr: out, offset: 2944}], after: [{buffer: out, offset: 2944, file: out-5.bin.zst}]}
  - {module: kernels.ptx, kernel: tiles, grid: [1], block: [128], params: [{ptr: out, offset: 3968}], after: [{buffer: out, offset: 3968, file: out-6.bin.zst}]}
  - {module: kernels.ptx, kernel: spin_locks, grid: [3], block: [64], params: [{ptr: out, offset: 4480}], after: [{buffer: out, offset: 4480, file: out-7.bin.zst}]}
  - {module: kernels.ptx, kernel: relay, grid: [1], block: [64], params: [{ptr: out, offset: 4496}], after: [{buffer: out, offset: 4496, file: out-8.bin.zst}]}
  - {module: kernels.ptx, kernel: look_back, grid: [24], block: [32], params: [{ptr: out, offset: 4752}], after: [{buffer: out, offset: 4752, file: out-9.bin.zst}]}
  - {module: kernels.ptx, kernel: grid_barrier, grid: [6], block: [64], cooperative: true, params: [{ptr: out, offset: 4960}], after: [{buffer: out, offset: 4960, file: out-10.bin.zst}]}
  - {module: kernels.ptx, kernel: cluster_ring, grid: [8], block: [32], cluster: [4], params: [{ptr: out, offset: 6496}], after: [{buffer: out, offset: 6496, file: out-11.bin.zst}]}
  - {module: kernels.ptx, kernel: producer_consumers, grid: [1], block: [96], params: [{ptr: out, offset: 7520}], after: [{buffer: out, offset: 7520, file: out-12.bin.zst}]}
