version: 1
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
