version: 1
device: {name: NVIDIA H100 80GB HBM3, sm: 90, multiprocessors: 132}
launches:
  - module: forms.ptx
    kernel: constant_0
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 0}]
    alloc: [{name: in, size: 18432, type: u64}, {name: out, size: 917504, type: u64}]
    before: [{buffer: in, file: in.bin.zst}]
  - module: forms.ptx
    kernel: constant_100
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 204800}]
  - module: forms.ptx
    kernel: constant_200
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 409600}]
  - module: forms.ptx
    kernel: constant_300
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 614400}]
  - module: forms.ptx
    kernel: constant_400
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 819200}]
    after: [{buffer: out, file: out.bin.zst}]
