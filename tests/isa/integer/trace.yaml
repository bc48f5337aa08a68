version: 1
device: {name: NVIDIA H100 80GB HBM3, sm: 90, multiprocessors: 132}
launches:
  - module: forms.ptx
    kernel: integer_0
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 0}]
    alloc: [{name: in, size: 18432, type: u64}, {name: out, size: 407552, type: u64}]
    before: [{buffer: in, file: in.bin.zst}]
  - module: forms.ptx
    kernel: integer_100
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 204800}]
    after: [{buffer: out, file: out.bin.zst}]
