version: 1
device: {name: NVIDIA H100 80GB HBM3, sm: 90}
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
  after:
  - {buffer: smoothed, file: data/smoothed-0.bin}
- module: pipeline.ptx
  kernel: _Z10mark_peaksPKfPhif
  grid: [2]
  block: [64]
  params:
  - {ptr: smoothed}
  - {ptr: is_peak}
  - {s32: 120}
  - {f32: 0.5}
  after:
  - {buffer: is_peak, file: data/is_peak-1.bin}
  - {symbol: peak_count, file: data/peak_count-1.bin}
- module: pipeline.ptx
  kernel: _Z6reportPKfPKhPii
  grid: [1]
  block: [1]
  params:
  - {ptr: smoothed}
  - {ptr: is_peak}
  - {ptr: highest}
  - {s32: 120}
  after:
  - {buffer: highest, file: data/highest-2.bin}
  stdout: '5 peaks; the highest is 2.024, at sample 107

    '
