version: 1
launches:
  - {module: kernels.ptx, kernel: old, grid: [1], block: [32], params: [{ptr: out, offset: 0}], alloc: [{name: out, size: 256}]}
