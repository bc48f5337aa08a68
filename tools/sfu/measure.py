#!/usr/bin/env python3
"""Measure the special-function unit of the GPU in this machine. Needs numpy and CuPy.

    tools/sfu/measure.py DIR

DIR/NAME.xz holds the results that fit.py reads. DIR/checksums.txt holds, for each approximate instruction, checksums
of its results on every input, which tests/sfu.rs compares with the model.
"""

import argparse
import lzma
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from sweeps import SWEEPS, Sweep

BLOCKS = 512
INSTRUCTIONS = [
    *(
        f"{name}{ftz}.f32"
        for name in "rcp.approx rsqrt.approx sqrt.approx ex2.approx lg2.approx sin.approx cos.approx div.approx div.full".split()
        for ftz in ("", ".ftz")
    ),
    *"tanh.approx.f32 rcp.approx.ftz.f64 rsqrt.approx.ftz.f64 rsqrt.approx.f64".split(),
    *"ex2.approx.f16 tanh.approx.f16 ex2.approx.ftz.bf16 tanh.approx.bf16".split(),
]

# Input x is the operand, the divisor, or the high word of an f64. Any other input bits are x, scrambled.
KERNELS = """
typedef unsigned long long u64;
const u64 GOLDEN = 0x9e3779b97f4a7c15;

__device__ u64 apply(unsigned x) {
    unsigned scrambled = x * GOLDEN >> 32;
    BODY
    return result;
}

extern "C" __global__ void results(u64 *out, unsigned first, unsigned step, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = apply(first + i * step);
}

extern "C" __global__ void checksums(u64 *out, unsigned block_size) {
    u64 sum = 0;
    for (unsigned i = threadIdx.x; i < block_size; i += blockDim.x) {
        unsigned x = blockIdx.x * block_size + i;
        u64 mixed = (apply(x) + x * GOLDEN) * GOLDEN;
        sum += mixed ^ mixed >> 32;
    }
    atomicAdd(out + blockIdx.x, sum);
}
"""


def source(instruction: str) -> str:
    if instruction.startswith("div"):
        body = 'unsigned result; asm("OP %0, %1, %2;" : "=r"(result) : "r"(scrambled), "r"(x));'
    elif instruction.endswith("64"):
        body = 'u64 result; asm("OP %0, %1;" : "=l"(result) : "l"((u64)x << 32 | scrambled));'
    elif instruction.endswith("16"):
        body = 'unsigned short result; asm("OP %0, %1;" : "=h"(result) : "h"((unsigned short)x));'
    else:
        body = 'unsigned result; asm("OP %0, %1;" : "=r"(result) : "r"(x));'
    return KERNELS.replace("BODY", body.replace("OP", instruction))


def launch(instruction: str, kernel: str, blocks: int, outputs: int, *numbers: int) -> Any:
    import cupy

    out = cupy.zeros(outputs, np.uint64)
    cupy.RawKernel(source(instruction), kernel)((blocks,), (1024,), (out, *map(np.uint32, numbers)))
    return out.get()


def results(sweep: Sweep) -> Any:
    return launch(sweep.instruction, "results", sweep.count // 1024 + 1, sweep.count, sweep.first, sweep.step, sweep.count)


def checksums(instruction: str) -> str:
    inputs = 1 << (16 if instruction.endswith("16") else 32)
    sums = launch(instruction, "checksums", BLOCKS, BLOCKS, inputs // BLOCKS)
    return " ".join([instruction, *(f"{int(total):016x}" for total in sums)]) + "\n"


def save(file: Path, values: Any) -> None:
    """Differences between neighbours, a byte plane at a time, compress far better than the values do."""
    planes = np.diff(values.astype("<u4"), prepend=np.uint32(0)).view("u1").reshape(-1, 4).T
    file.write_bytes(lzma.compress(planes.tobytes(), preset=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as pool:
        saving = [pool.submit(save, folder / f"{name}.xz", results(sweep)) for name, sweep in SWEEPS.items()]
        (folder / "checksums.txt").write_text("".join(map(checksums, INSTRUCTIONS)))
    for job in saving:
        job.result()


if __name__ == "__main__":
    main()
