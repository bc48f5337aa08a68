version: 1
device: {name: NVIDIA H100 80GB HBM3, sm: 90}
sources: {softmax.cu: softmax.cu}
launches:
- module: softmax.ptx
  kernel: _Z8find_maxPKfPfi
  grid: [8]
  block: [32]
  alloc:
  - {name: logits, size: 3200, type: f32}
  - {name: row_max, size: 32, type: f32}
  - {name: exps, size: 3200, type: f32}
  - {name: row_sum, size: 32, type: f32}
  - {name: probs, size: 3200, type: f32}
  before:
  - {buffer: logits, file: data/logits.bin}
  params:
  - {ptr: logits}
  - {ptr: row_max}
  - {s32: 100}
  after:
  - {buffer: row_max, file: data/row_max-0.bin}
- module: softmax.ptx
  kernel: _Z12exponentiatePKfS0_PfS1_i
  grid: [8]
  block: [32]
  params:
  - {ptr: logits}
  - {ptr: row_max}
  - {ptr: exps}
  - {ptr: row_sum}
  - {s32: 100}
  after:
  - {buffer: exps, file: data/exps-1.bin}
  - {buffer: row_sum, file: data/row_sum-1.bin}
- module: softmax.ptx
  kernel: _Z9normalisePKfS0_Pfi
  grid: [8]
  block: [32]
  params:
  - {ptr: exps}
  - {ptr: row_sum}
  - {ptr: probs}
  - {s32: 100}
  after:
  - {buffer: probs, file: data/probs-2.bin}
