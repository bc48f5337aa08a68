#!/usr/bin/env python3
"""Fit the special-function unit's tables to what measure.py saved. Needs numpy.

    tools/sfu/fit.py DIR > src/numeric/sfu/tables.rs

In units of 2^-40, a row gives `(value << 14) + bias + slope * x + curvature * square(x)` for a 17-bit x, and the unit
cuts that sum toward zero to an f32. So each result confines the sum to an interval. Least squares finds a row's slope
and curvature to within a few units; of the integers nearby, the fit takes those that leave room for a constant term.
The bias is shared by a whole table. The fit fails unless the tables reproduce every measured result.
"""

import argparse
import lzma
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sweeps import SWEEPS, TANH_ROW_BITS

Array = Any
UNIT_BITS, VALUE_SHIFT, OFFSET_BITS = 40, 14, 17
OFFSETS = 1 << OFFSET_BITS
ONE = 0x3F800000
TURNS_PER_RADIAN = float(np.float32(1 / (2 * np.pi)))


class Fit(NamedTuple):
    """The constant term may be anything in `constants`."""

    constants: range
    slope: int
    curvature: int


def load(folder: Path, name: str) -> Array:
    planes = np.frombuffer(lzma.decompress((folder / f"{name}.xz").read_bytes()), "u1").reshape(4, -1)
    return np.cumsum(planes.T.copy().view("<u4").ravel(), dtype=np.uint32)


def square(x: Array) -> Array:
    """x * x / 2^19, without the partial products that weigh less than one."""
    high = x >> 9
    return (high * high >> 1) + sum((x >> bit & 1) * (high >> (9 - bit)) for bit in range(2, 9))


def fit_row(x: Array, results: Array, finest: int = 0) -> Fit:
    """`finest` is the least step that results take, however small they are."""
    low, high = (np.ldexp((bits & 0x7FFFFFFF).view("f4").astype("f8"), UNIT_BITS) for bits in (results, results + 1))
    high, squares = np.maximum(high, low + finest), square(x)
    terms = np.stack([np.ones(len(x)), x, squares], axis=1)
    _, slope, curvature = np.linalg.lstsq(terms, (low + high) / 2, rcond=None)[0]
    for i, j in sorted(product(range(-8, 9), repeat=2), key=lambda step: abs(step[0]) + abs(step[1])):
        varying = (round(slope) + i) * x + (round(curvature) + j) * squares
        if constants := range(int(np.ceil((low - varying).max())), int(np.ceil((high - varying).min()))):
            return Fit(constants, round(slope) + i, round(curvature) + j)
    sys.exit("a row does not fit: this GPU's unit has another shape")


def swept_rows(folder: Path, names: list[str], row_bits: list[int], exact_at_start: bool = False, finest: int = 0) -> Iterator[Fit]:
    """Rows of whole binades. Where the function is exact at 1, the unit bypasses the table there."""
    for name, bits in zip(names, row_bits):
        rows = load(folder, name).reshape(1 << bits, -1)
        x = np.arange(0, OFFSETS, OFFSETS // rows.shape[1])
        for number, results in enumerate(rows):
            skip = int(exact_at_start and number == 0 and SWEEPS[name].first == ONE)
            yield fit_row(x[skip:], results[skip:], finest)


def sine_rows(folder: Path) -> Iterator[Fit]:
    """The table covers a quarter of a turn. The second quarter runs through it backward, and the third forward again."""
    results = np.concatenate([load(folder, "sin0"), load(folder, "sin1")])
    radians = (ONE + np.arange(len(results), dtype=np.uint32)).view("f4").astype("f8")
    turns = ((radians * TURNS_PER_RADIAN).view("u8") & ~np.uint64((1 << 29) - 1)).view("f8")
    phase = np.ldexp(turns, 25).astype(np.int64)
    position = np.where(phase >> 23 & 1, ~phase, phase) & 0x7FFFFF
    position, first = np.unique(position, return_index=True)
    for number in range(64):
        chosen = position >> OFFSET_BITS == number
        yield fit_row(position[chosen] % OFFSETS, results[first[chosen]])


def table(name: str, fits: Iterator[Fit]) -> str:
    rows, step = list(fits), 1 << VALUE_SHIFT
    biases = [bias for bias in range(step) if all((bias - row.constants.start) % step < len(row.constants) for row in rows)]
    if not biases:
        sys.exit(f"the rows of {name} share no bias")
    cells = [f"[{-((biases[0] - row.constants.start) // step)}, {row.slope}, {row.curvature}]," for row in rows]
    lines = "".join("    " + " ".join(cells[start : start + 4]) + "\n" for start in range(0, len(cells), 4))
    return f"\n#[rustfmt::skip]\npub static {name}: Table<{len(rows)}> = Table {{ bias: {biases[0]}, rows: [\n{lines}] }};"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    tables = {
        "RCP": swept_rows(folder, ["rcp"], [7], exact_at_start=True),
        "RSQRT": swept_rows(folder, ["rsqrt0", "rsqrt1"], [6, 6], exact_at_start=True),
        "SQRT": swept_rows(folder, ["sqrt0", "sqrt1"], [6, 6]),
        "EX2": swept_rows(folder, ["ex2"], [6]),
        "LG2": swept_rows(folder, ["lg2"], [6], exact_at_start=True, finest=16),
        "SIN": sine_rows(folder),
        "TANH": swept_rows(folder, [f"tanh{e}" for e in TANH_ROW_BITS], list(TANH_ROW_BITS.values())),
    }
    print("//! Written by `tools/sfu/fit.py` from measurements of an H100.\n\nuse super::unit::Table;")
    for name, fits in tables.items():
        print(table(name, fits))


if __name__ == "__main__":
    main()
