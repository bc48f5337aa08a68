version: 1
launches:
  - {module: kernels.ptx, kernel: formats, grid: [1], block: [1], params: [{ptr: out, offset: 0}], alloc: [{name: out, size: 800}]}
  - {module: kernels.ptx, kernel: odd_formats, grid: [1], block: [1], params: [{ptr: out, offset: 16}]}
  - {module: kernels.ptx, kernel: heap, grid: [2], block: [32], params: [{ptr: out, offset: 32}]}
  - {module: kernels.ptx, kernel: passing, grid: [1], block: [32], params: [{ptr: out, offset: 544}]}
