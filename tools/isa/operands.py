"""Operands that reach the edges of each PTX type, from a fixed seed."""

import random
from itertools import product

# Exponent and fraction bits.
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
# Exponents near which a conversion to some other type overflows, underflows or starts to drop bits.
CONVERSION_EDGES = [-150, -149, -134, -127, -126, -25, -24, -17, -15, -14, -10, -7, -1, 0, 7, 8, 15, 16, 23, 31, 32, 63, 64, 127]
# What a tensor copy writes for an element that is out of bounds, and some near misses.
TENSOR_FILLS = [0x7FF7, 0x7FF7, 0xFFF7, 0x7FF6, 0x7DF7]

Triple = tuple[int, int, int]


def width(kind: str) -> int:
    return 2 * width(kind[:-2]) if kind.endswith("x2") else 8 if kind[0] == "e" else int(kind.lstrip("bfsu"))


def runs(rng: random.Random, bits: int) -> int:
    """Random bits, often ending in a run of zeros or ones, which makes ties and carries."""
    value, tail = rng.getrandbits(bits), (1 << rng.randint(0, bits)) - 1
    return rng.choice([value, value, value & ~tail, value | tail])


def floats(rng: random.Random, kind: str, count: int) -> list[Triple]:
    exponent_bits, fraction_bits = FLOATS[kind]
    sign, normal, bias = 1 << (exponent_bits + fraction_bits), 1 << fraction_bits, (1 << (exponent_bits - 1)) - 1
    one, infinity = bias * normal, sign - normal
    edges = [0, sign, 1, sign + normal - 1, normal, one - 1, sign + one, infinity - 1, infinity, sign + infinity, sign + infinity + 5]

    def near(exponent: int) -> int:
        return rng.choice([0, sign]) + min(max(exponent + bias, 0), 2 * bias) * normal + runs(rng, fraction_bits)

    def triple() -> Triple:
        e = rng.randint(-6, 6)
        match rng.randrange(6):
            case 0 if width(kind) == 16 and e > 0:
                x, y, z = rng.sample([rng.choice(TENSOR_FILLS), near(e), rng.choice([near(e), infinity, sign - 1])], 3)
                return x, y, z
            case 0:
                return runs(rng, width(kind)), runs(rng, width(kind)), runs(rng, width(kind))
            case 1:  # a product just below the smallest normal
                step = rng.randint(0, 1 << fraction_bits // 2)
                return normal + step, rng.choice([0, sign]) + one - 2 * step + rng.randint(-1, 1), rng.choice(edges[:5])
            case 2:
                return near(1 - bias + e), near(rng.randint(-3, 3)), near(1 - bias)
            case 3:
                return near(e), near(e + rng.randint(-1, 1)), near(2 * e + rng.choice([0, 1, -30, 60]))
            case _:
                return near(rng.choice(CONVERSION_EDGES)), near(e), near(e)

    crossed = [(a, b, rng.choice([*edges, sign - 1])) for a, b in product(edges, edges)]
    return (crossed + [triple() for _ in range(count)])[:count]


def integers(rng: random.Random, bits: int, count: int) -> list[Triple]:
    top = 1 << (bits - 1)
    edges = [0, 1, top - 1, top, 2 * top - 1]

    def value() -> int:
        magnitude = runs(rng, rng.choice([bits, rng.randint(1, bits)]))
        return rng.choice([magnitude, -magnitude, magnitude, rng.choice(edges)]) % (2 * top)

    return ([(a, b, value()) for a, b in product(edges, edges)] + [(value(), value(), value()) for _ in range(count)])[:count]


def operands(kind: str, count: int) -> list[Triple]:
    rng = random.Random(kind)
    if kind in FLOATS:
        return floats(rng, kind, count)
    if kind[0] == "e":
        return [(i % 256 * 256 + rng.getrandbits(8), 0, 0) for i in range(count)]
    if kind.endswith("x2"):
        halves = floats(rng, kind[:-2], count)
        return [(a | x << 16, b | y << 16, c | z << 16) for (a, b, c), (x, y, z) in zip(halves, reversed(halves))]
    return integers(rng, width(kind), count)
