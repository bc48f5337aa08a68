"""The inputs that measure.py runs and fit.py fits."""

from typing import NamedTuple


class Sweep(NamedTuple):
    instruction: str
    first: int
    step: int
    count: int


def binade(instruction: str, exponent: int, bits: int = 23) -> Sweep:
    """Every f32 from 2^exponent up to twice that whose fraction fits in `bits` bits."""
    return Sweep(instruction, (127 + exponent) << 23, 1 << (23 - bits), 1 << bits)


# For each binade from 2^-8 up, how many fraction bits pick a row of the tanh table.
TANH_ROW_BITS = dict(enumerate([0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3], start=-8))

SWEEPS = {
    "rcp": binade("rcp.approx.ftz.f32", 0),
    "ex2": binade("ex2.approx.ftz.f32", 0),
    "lg2": binade("lg2.approx.ftz.f32", 0),
    **{f"{name}{e}": binade(f"{name}.approx.ftz.f32", e) for name in ("rsqrt", "sqrt", "sin") for e in (0, 1)},
    **{f"tanh{e}": binade("tanh.approx.f32", e, bits + 17) for e, bits in TANH_ROW_BITS.items()},
}
