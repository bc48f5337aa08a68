version: 1
device: {name: NVIDIA H100 80GB HBM3, sm: 90}
sources: {matmul.cu: matmul.cu}
launches:
- module: matmul.ptx
  kernel: _Z6matmulPKfS0_Pfi
  grid: [3, 3]
  block: [8, 8]
  alloc:
  - {name: a, size: 1600, type: f32}
  - {name: b, size: 1600, type: f32}
  - {name: c, size: 1600, type: f32}
  before:
  - {buffer: a, file: data/a.bin}
  - {buffer: b, file: data/b.bin}
  params:
  - {ptr: a}
  - {ptr: b}
  - {ptr: c}
  - {s32: 20}
  after:
  - {buffer: c, file: data/c-0.bin}
