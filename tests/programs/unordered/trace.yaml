version: 1
launches:
  - {module: kernels.ptx, kernel: compact, grid: [16], block: [128], params: [{ptr: out, offset: 0}], alloc: [{name: out, size: 11536}], after: [{buffer: out, offset: 0, file: out-0.bin.zst}]}
  - {module: kernels.ptx, kernel: float_sums, grid: [8], block: [128], params: [{ptr: out, offset: 8200}], after: [{buffer: out, offset: 8200, file: out-1.bin.zst}]}
  - {module: kernels.ptx, kernel: claim_slots, grid: [4], block: [64], params: [{ptr: out, offset: 9232}], after: [{buffer: out, offset: 9232, file: out-2.bin.zst}]}
  - {module: kernels.ptx, kernel: last_store_wins, grid: [2], block: [64], params: [{ptr: out, offset: 11288}], after: [{buffer: out, offset: 11288, file: out-3.bin.zst}]}
  - {module: kernels.ptx, kernel: clocks, grid: [3], block: [32], params: [{ptr: out, offset: 11360}], after: [{buffer: out, offset: 11360, file: out-4.bin.zst}]}
  - {module: kernels.ptx, kernel: addresses, grid: [1], block: [1], params: [{ptr: out, offset: 11488}], after: [{buffer: out, offset: 11488, file: out-5.bin.zst}]}
