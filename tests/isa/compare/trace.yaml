version: 1
device: {name: NVIDIA H100 80GB HBM3, sm: 90, multiprocessors: 132}
launches:
  - module: forms.ptx
    kernel: compare_0
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 0}]
    alloc: [{name: in, size: 65536, type: u64}, {name: out, size: 2412544, type: u64}]
    before: [{buffer: in, file: in.bin.zst}]
  - module: forms.ptx
    kernel: compare_100
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 204800}]
  - module: forms.ptx
    kernel: compare_200
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 409600}]
  - module: forms.ptx
    kernel: compare_300
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 614400}]
  - module: forms.ptx
    kernel: compare_400
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 819200}]
  - module: forms.ptx
    kernel: compare_500
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 1024000}]
  - module: forms.ptx
    kernel: compare_600
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 1228800}]
  - module: forms.ptx
    kernel: compare_700
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 1433600}]
  - module: forms.ptx
    kernel: compare_800
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 1638400}]
  - module: forms.ptx
    kernel: compare_900
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 1843200}]
  - module: forms.ptx
    kernel: compare_1000
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 2048000}]
  - module: forms.ptx
    kernel: compare_1100
    grid: [1]
    block: [256]
    params: [{ptr: in}, {ptr: out, offset: 2252800}]
    after: [{buffer: out, file: out.bin.zst}]
