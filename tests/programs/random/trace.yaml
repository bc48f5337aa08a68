version: 1
launches:
  - {module: kernels.ptx, kernel: random0, grid: [3], block: [50], params: [{ptr: out, offset: 0}], alloc: [{name: out, size: 3696}], after: [{buffer: out, offset: 0, file: out-0.bin.zst}]}
  - {module: kernels.ptx, kernel: random1, grid: [3], block: [32], params: [{ptr: out, offset: 632}], after: [{buffer: out, offset: 632, file: out-1.bin.zst}]}
  - {module: kernels.ptx, kernel: random2, grid: [3], block: [96], params: [{ptr: out, offset: 1048}], after: [{buffer: out, offset: 1048, file: out-2.bin.zst}]}
  - {module: kernels.ptx, kernel: random3, grid: [3], block: [32], params: [{ptr: out, offset: 2232}], after: [{buffer: out, offset: 2232, file: out-3.bin.zst}]}
  - {module: kernels.ptx, kernel: random4, grid: [3], block: [50], params: [{ptr: out, offset: 2648}], after: [{buffer: out, offset: 2648, file: out-4.bin.zst}]}
  - {module: kernels.ptx, kernel: random5, grid: [3], block: [32], params: [{ptr: out, offset: 3280}], after: [{buffer: out, offset: 3280, file: out-5.bin.zst}]}
