version: 1
launches:
  - {module: kernels.ptx, kernel: special, grid: [1], block: [32], params: [{ptr: out, offset: 0}], alloc: [{name: out, size: 2048}], after: [{buffer: out, offset: 0, file: out-0.bin.zst}]}
  - {module: kernels.ptx, kernel: special, grid: [3, 2, 2], block: [5, 3, 4], shared: 1000, params: [{ptr: out, offset: 512}], after: [{buffer: out, offset: 512, file: out-1.bin.zst}]}
  - {module: kernels.ptx, kernel: special, grid: [4, 2, 3], block: [64], cluster: [2, 1, 3], shared: 4, params: [{ptr: out, offset: 1024}], after: [{buffer: out, offset: 1024, file: out-2.bin.zst}]}
  - {module: kernels.ptx, kernel: special, grid: [2], block: [32], cluster: [1], params: [{ptr: out, offset: 1536}], after: [{buffer: out, offset: 1536, file: out-3.bin.zst}]}
