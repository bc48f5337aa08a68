version: 1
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
