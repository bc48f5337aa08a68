version: 1
launches:
  - {module: kernels.ptx, kernel: compact, grid: [16], block: [128], params: [{ptr: out, offset: 0}], alloc: [{name: out, size: 12056}]}
  - {module: kernels.ptx, kernel: float_sums, grid: [8], block: [128], params: [{ptr: out, offset: 8200}]}
  - {module: kernels.ptx, kernel: claim_slots, grid: [4], block: [64], params: [{ptr: out, offset: 9232}]}
  - {module: kernels.ptx, kernel: last_store_wins, grid: [2], block: [64], params: [{ptr: out, offset: 11288}]}
  - {module: kernels.ptx, kernel: clocks, grid: [3], block: [32], params: [{ptr: out, offset: 11360}]}
  - {module: kernels.ptx, kernel: late_fusing, grid: [1], block: [128], params: [{ptr: out, offset: 11488}]}
  - {module: kernels.ptx, kernel: addresses, grid: [1], block: [1], params: [{ptr: out, offset: 12008}]}
