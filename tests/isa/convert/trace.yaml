version: 1
device: {name: NVIDIA H100 80GB HBM3, sm: 90, multiprocessors: 132}
launches:
  - module: forms.ptx
    kernel: convert_0
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 0}]
    alloc: [{name: in, size: 36864, type: u64}, {name: out, size: 1736704, type: u64}]
    before: [{buffer: in, file: in.bin.zst}]
  - module: forms.ptx
    kernel: convert_100
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 204800}]
  - module: forms.ptx
    kernel: convert_200
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 409600}]
  - module: forms.ptx
    kernel: convert_300
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 614400}]
  - module: forms.ptx
    kernel: convert_400
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 819200}]
  - module: forms.ptx
    kernel: convert_500
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 1024000}]
  - module: forms.ptx
    kernel: convert_600
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 1228800}]
  - module: forms.ptx
    kernel: convert_700
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 1433600}]
  - module: forms.ptx
    kernel: convert_800
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 1638400}]
    after: [{buffer: out, file: out.bin.zst}]
