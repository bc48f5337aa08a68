version: 1
device: {name: NVIDIA H100 80GB HBM3, sm: 90}
sources: {fill.cu: fill.cu}
launches:
- module: fill.ptx
  kernel: _Z4fillPii
  grid: [2]
  block: [64]
  alloc:
  - {name: out, size: 400, type: s32}
  params:
  - {ptr: out}
  - {s32: 100}
  after:
  - {buffer: out, file: data/out-0.bin}
