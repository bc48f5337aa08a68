"""Candidate spellings of the scalar instructions, by family. ptxas decides which of them exist.

A source is written %a_TYPE, %b_TYPE or %c_TYPE, and the destination %dBITS, or %p and %q.
"""

import random
from collections.abc import Iterator
from itertools import product

from contraction import programs
from operands import width

INTEGERS = [f"{sign}{bits}" for sign in "us" for bits in (8, 16, 32, 64)]
HALVES = ["f16", "f16x2", "bf16", "bf16x2"]
FLOATS = ["f32", "f64", *HALVES]
ROUNDINGS = ["", ".rn", ".rz", ".rm", ".rp"]
COMPARISONS = "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan".split()
FTZ, SAT, RELU = ["", ".ftz"], ["", ".sat"], ["", ".relu"]


def spell(*choices: list[str]) -> Iterator[str]:
    return map("".join, product(*choices))


def form(head: str, to: str, source: str, count: int) -> str:
    return f"{head} %d{max(width(to), 16)}, " + ", ".join(f"%{name}_{source}" for name in "abc"[:count])


def arithmetic(kinds: list[str]) -> Iterator[str]:
    for kind in kinds:
        # ptxas lets other modes through for bf16, though PTX has none, and ignores or garbles them.
        roundings = ROUNDINGS[:2] if kind in HALVES else ROUNDINGS
        for count, heads in [
            (1, spell(["abs", "neg"], FTZ)),
            (1, spell(["rcp", "sqrt"], ROUNDINGS, FTZ)),
            (2, spell(["add", "sub", "mul", "div", "copysign"], ROUNDINGS, FTZ, SAT)),
            (2, spell(["min", "max"], FTZ, ["", ".NaN"], ["", ".xorsign.abs"])),
            (3, spell(["fma", "mad"], roundings, FTZ, ["", ".oob"], SAT, RELU)),
        ]:
            yield from (form(f"{head}.{kind}", kind, kind, count) for head in heads)
        yield from (f"testp.{test}.{kind} %p, %a_{kind}" for test in "finite infinite number notanumber normal subnormal".split())


def approximations() -> Iterator[str]:
    for kind in FLOATS:
        for head in spell("rcp rsqrt sqrt ex2 lg2 sin cos tanh".split(), [".approx"], FTZ):
            yield form(f"{head}.{kind}", kind, kind, 1)
    yield from (form(head, "f32", "f32", 2) for head in spell(["div.approx", "div.full"], FTZ, [".f32"]))


def conversions() -> Iterator[str]:
    plain = [*INTEGERS, "f16", "bf16", "f32", "f64"]
    for to, source in product(plain, plain):
        for head in spell(["cvt"], [*ROUNDINGS, ".rni", ".rzi", ".rmi", ".rpi"], FTZ, SAT):
            yield form(f"{head}.{to}.{source}", to, source, 1)
    packed = ["f16x2", "bf16x2", "e4m3x2", "e5m2x2"]
    for head in spell(["cvt.rn", "cvt.rz", "cvt.rna"], RELU, ["", ".satfinite"]):
        yield form(f"{head}.tf32.f32", "f32", "f32", 1)
        yield from (form(f"{head}.{to}.f32", to, "f32", 1) for to in ("f16", "bf16") if head.count(".") > 1)
        yield from (form(f"{head}.{to}.f32", to, "f32", 2) for to in packed)
        yield from (form(f"{head}.{to}.{source}", to, source, 1) for to, source in product(packed, packed) if to != source)
    yield from (form(f"cvt.pack.sat.{sign}16.s32", "u32", "s32", 2) for sign in "us")
    yield from (form(f"cvt.pack.sat.{sign}{bits}.s32.b32", "u32", "s32", 3) for sign in "us" for bits in (2, 4, 8))


def comparisons(rng: random.Random) -> Iterator[str]:
    for kind in [*FLOATS, *spell(["b", "s", "u"], ["16", "32", "64"])]:
        for test, ftz in product(COMPARISONS, FTZ):
            for to in [None, "u16", "s16", "u32", "s32", "f32", *HALVES]:
                join = rng.choice(["", "", ".and", ".or", ".xor"])
                head, flag = f"{test}{join}{ftz}", rng.choice([", %odd", ", !%odd"]) if join else ""
                if to:
                    yield form(f"set.{head}.{to}.{kind}", to, kind, 2) + flag
                else:
                    yield from (f"setp.{head}.{kind} {to}, %a_{kind}, %b_{kind}{flag}" for to in ("%p", "%p|%q"))
        yield form(f"selp.{kind}", kind, kind, 2) + ", %odd"
        for ftz, sign in [("", "s32"), ("", "f32"), (".ftz", "f32")]:
            yield form(f"slct{ftz}.{kind}.{sign}", kind, kind, 2) + f", %c_{sign}"


def video(rng: random.Random, count: int) -> Iterator[str]:
    """There are millions of these, so they are sampled."""
    pick = rng.choice

    def types(count: int) -> str:
        return "".join(pick([".u32", ".s32"]) for _ in range(count))

    def part() -> str:
        return pick(["", "", "", "", ".b0", ".b1", ".b2", ".b3", ".h0", ".h1"])

    def head(name: str, lanes: str) -> str:
        if name == "vset":
            return f"vset{lanes}{types(2)}.{pick(COMPARISONS[:6])}"
        if name in ("vshl", "vshr"):
            return f"{name}{types(2)}.u32{pick(SAT)}{pick(['.clamp', '.wrap'])}"
        return f"{name}{lanes}{types(3)}{pick(SAT)}"

    common = ["vadd", "vsub", "vabsdiff", "vmin", "vmax", "vset"]
    for _ in range(count // 8):
        for _ in range(6):
            start, sources = head(pick([*common, "vshl", "vshr"]), ""), f"%a_u32{part()}, %b_u32{part()}"
            second = f"{start}{pick(['.add', '.min', '.max'])} %d32, {sources}, %c_u32"
            yield pick([f"{start} %d32, {sources}", second, second, f"{start} %d32{part() or '.h0'}, {sources}, %c_u32"])
        plus_one, a, b, c = pick([(".po", "", "", ""), *(("", *(pick(["", "", "-"]) for _ in range(3))) for _ in range(4))])
        scale = pick(["", ".shr7", ".shr15"])
        yield f"vmad{types(3)}{plus_one}{pick(SAT)}{scale} %d32, {a}%a_u32{part()}, {b}%b_u32{part()}, {c}%c_u32"
        lanes, unit = pick([(2, ".h"), (4, ".b")])
        mask = "".join(str(lane) for lane in reversed(range(lanes)) if pick([True, True, False]))
        a, b = (pick(["", unit + "".join(str(rng.randrange(2 * lanes)) for _ in range(lanes))]) for _ in "ab")
        start = head(pick([*common, "vavrg"]), str(lanes)) + pick(["", ".add"])
        yield f"{start} %d32{mask and unit + mask}, %a_u32{a}, %b_u32{b}, %c_u32"


def families(samples: int) -> dict[str, list[str]]:
    rng = random.Random(0)
    return {
        "float": list(arithmetic(["f32", "f64"])),
        "half": list(arithmetic(HALVES)),
        "approx": list(approximations()),
        "convert": list(conversions()),
        "compare": list(comparisons(rng)),
        "video": list(video(rng, samples)),
        "contraction": list(programs(rng, samples // 3)),
    }
