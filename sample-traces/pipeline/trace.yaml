version: 1
sources: {pipeline.cu: pipeline.cu}
launches:
- module: pipeline.ptx
  kernel: _Z6smoothPKfPfi
  grid: [2]
  block: [64]
  alloc:
  - {name: signal, size: 480, type: f32}
  - {name: smoothed, size: 480, type: f32}
  - {name: is_peak, size: 120, type: u8}
  - {name: highest, size: 4, type: s32}
  before:
  - {buffer: signal, file: data/signal.bin}
  - {symbol: taps, file: data/taps.bin}
  params:
  - {ptr: signal}
  - {ptr: smoothed}
  - {s32: 120}
- module: pipeline.ptx
  kernel: _Z10mark_peaksPKfPhif
  grid: [2]
  block: [64]
  params:
  - {ptr: smoothed}
  - {ptr: is_peak}
  - {s32: 120}
  - {f32: 0.5}
- module: pipeline.ptx
  kernel: _Z6reportPKfPKhPii
  grid: [1]
  block: [1]
  params:
  - {ptr: smoothed}
  - {ptr: is_peak}
  - {ptr: highest}
  - {s32: 120}
