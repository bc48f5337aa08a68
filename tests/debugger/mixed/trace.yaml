version: 1
launches:
  - module: mixed.ptx
    kernel: mixed
    grid: [3]
    block: [48]
    alloc: [{name: out, size: 576, type: s32}, {name: counters, size: 12, type: u32}]
    params: [{ptr: out}, {ptr: counters}]
  - module: mixed.ptx
    kernel: mixed
    grid: [2]
    block: [48]
    params: [{ptr: out}, {ptr: counters}]
