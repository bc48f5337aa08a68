version: 1
device: {name: NVIDIA H100 80GB HBM3, sm: 90}
sources: {fractions.cu: fractions.cu}
launches:
- module: fractions.ptx
  kernel: _Z8sum_rowsPK8FractionPS_Pfi
  grid: [1]
  block: [32]
  alloc:
  - {name: fractions, size: 768, type: s32}
  - {name: sums, size: 192, type: s32}
  - {name: values, size: 96, type: f32}
  before:
  - {buffer: fractions, file: data/fractions.bin}
  params:
  - {ptr: fractions}
  - {ptr: sums}
  - {ptr: values}
  - {s32: 24}
  after:
  - {buffer: sums, file: data/sums-0.bin}
  - {buffer: values, file: data/values-0.bin}
