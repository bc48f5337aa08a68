version: 1
launches:
  - {module: kernels.ptx, kernel: random0, grid: [3], block: [50], params: [{ptr: out, offset: 0}], alloc: [{name: out, size: 3696}]}
  - {module: kernels.ptx, kernel: random1, grid: [3], block: [32], params: [{ptr: out, offset: 632}]}
  - {module: kernels.ptx, kernel: random2, grid: [3], block: [96], params: [{ptr: out, offset: 1048}]}
  - {module: kernels.ptx, kernel: random3, grid: [3], block: [32], params: [{ptr: out, offset: 2232}]}
  - {module: kernels.ptx, kernel: random4, grid: [3], block: [50], params: [{ptr: out, offset: 2648}]}
  - {module: kernels.ptx, kernel: random5, grid: [3], block: [32], params: [{ptr: out, offset: 3280}]}
