version: 1
device: {name: NVIDIA H100 80GB HBM3, sm: 90}
sources: {reduce.cu: reduce.cu}
launches:
- module: reduce.ptx
  kernel: _Z6reducePKiPii
  grid: [3]
  block: [128]
  alloc:
  - {name: values, size: 1200, type: s32}
  - {name: total, size: 4, type: s32}
  before:
  - {buffer: values, file: data/values.bin}
  - {buffer: total, file: data/total.bin}
  params:
  - {ptr: values}
  - {ptr: total}
  - {s32: 300}
  after:
  - {buffer: total, file: data/total-0.bin}
