version: 1
launches:
  - {module: kernels.ptx, kernel: formats, grid: [1], block: [1], params: [{ptr: out, offset: 0}], alloc: [{name: out, size: 800}], after: [{buffer: out, offset: 0, file: out-0.bin.zst}], stdout: "-1     2|3    |-0004 +5  6 007 |8\nno arguments, 100%\n4294967295 ff 0XFF 010 0 4464 -25536 -1099511627776 ffffffffffffffff 9223372036854775808\n1.500000 2 3.     -3.142|1.23e+04  |1.000000E-300 100000 1e+06 1.00000 1E-05\ninf -INF -0.000000e+00   inf|+0.000000 0.10000000000000000555 10000000000000000000000.000000\n0x1p+0 -0X1.999999999999AP-4 0x2.00p+0 0x0p+0\na  b|c  |text    right|left    |cu \xE9\n(nil) 0x1234       0xabcdef012345|\nnan -nan \xE9\n"}
  - {module: kernels.ptx, kernel: odd_formats, grid: [1], block: [1], params: [{ptr: out, offset: 16}], after: [{buffer: out, offset: 16, file: out-1.bin.zst}], stdout: '   1|2   |%.*f

    %y 1

    1.500000 %|(null)

    1   |%.*f

    ends in %

    '}
  - {module: kernels.ptx, kernel: heap, grid: [2], block: [32], params: [{ptr: out, offset: 32}], after: [{buffer: out, offset: 32, file: out-2.bin.zst}]}
  - {module: kernels.ptx, kernel: passing, grid: [1], block: [32], params: [{ptr: out, offset: 544}], after: [{buffer: out, offset: 544, file: out-3.bin.zst}]}
