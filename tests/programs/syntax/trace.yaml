version: 1
launches:
  - {module: kernels.ptx, kernel: operands, grid: [1], block: [32], params: [{ptr: out, offset: 0}], alloc: [{name: out, size: 3264}], after: [{buffer: out, offset: 0, file: out-0.bin.zst}]}
  - {module: kernels.ptx, kernel: initialisers, grid: [1], block: [1], params: [{ptr: out, offset: 2048}], after: [{buffer: out, offset: 2048, file: out-1.bin.zst}]}
  - {module: kernels.ptx, kernel: calls, grid: [1], block: [32], params: [{ptr: out, offset: 2176}], after: [{buffer: out, offset: 2176, file: out-2.bin.zst}]}
  - {module: kernels.ptx, kernel: spaces, grid: [1], block: [1], params: [{ptr: out, offset: 3200}], after: [{buffer: out, offset: 3200, file: out-3.bin.zst}]}
