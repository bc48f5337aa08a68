version: 1
launches:
  - {module: kernels.ptx, kernel: operands, grid: [1], block: [32], params: [{ptr: out, offset: 0}], alloc: [{name: out, size: 3264}]}
  - {module: kernels.ptx, kernel: initialisers, grid: [1], block: [1], params: [{ptr: out, offset: 2048}]}
  - {module: kernels.ptx, kernel: calls, grid: [1], block: [32], params: [{ptr: out, offset: 2176}]}
  - {module: kernels.ptx, kernel: spaces, grid: [1], block: [1], params: [{ptr: out, offset: 3200}]}
