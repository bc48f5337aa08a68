version: 1
launches:
  - {module: kernels.ptx, kernel: mask_after_loop, grid: [1], block: [32], params: [{ptr: out, offset: 0}], alloc: [{name: out, size: 256}], after: [{buffer: out, offset: 0, file: out-0.bin.zst}]}
