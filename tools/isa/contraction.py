"""Short random programs in which the driver's compiler may fuse products with sums, or fold constants."""

import random
import struct
from collections.abc import Iterator
from itertools import count

from operands import width

REGISTERS = {16: "h", 32: "v", 64: "w"}
# For each type: the bits of 1 and of the fraction, in a word or in an f64's high word.
PATTERNS = {
    "f32": (0x3F800000, 0x007FFFFF),
    "f64": (0x3FF00000, 0x000FFFFF),
    "f16": (0x3C00, 0x03FF),
    "bf16": (0x3F80, 0x007F),
    "f16x2": (0x3C003C00, 0x03FF03FF),
    "bf16x2": (0x3F803F80, 0x007F007F),
}


def literal(value: float) -> str:
    return "0f" + struct.pack(">f", value).hex()


def program(rng: random.Random, label: str) -> str:
    pick, kind = rng.choice, rng.choice(["f32"] * 5 + list(PATTERNS))
    ftz = pick(["", "", "", ".ftz"]) if kind in ("f32", "f16", "f16x2") else ""
    bits = width(kind)
    registers = (f"%{REGISTERS[bits]}{n}" for n in count(1))
    lines = ["mov.b32 %d32, 0"]

    def emit(opcode: str, *sources: str) -> str:
        lines.append(f"{opcode} {(to := next(registers))}, {', '.join(sources)}")
        return to

    def unknown() -> str:
        one, fraction = PATTERNS[kind]
        sources = f"%{pick('abc')}_u32", hex(fraction), hex(one | rng.getrandbits(32) & fraction), "0x6a"
        if bits == 32:
            return emit("lop3.b32", *sources)
        lines.append(f"lop3.b32 %v0, {', '.join(sources)}")
        return emit("mov.b64", "{%v0, %v0}") if bits == 64 else emit("cvt.u16.u32", "%v0")

    def factor() -> str:
        if kind == "f32" and rng.random() < 0.3:
            constant = literal(pick([1, -1, 2, *(rng.uniform(1, 9) for _ in range(6))]))
            return pick([constant, emit("mov.b32", constant)])
        return unknown()

    def keep(value: str) -> None:
        if bits != 32:
            lines.append(f"cvt.u32.u{bits} %v0, {value}")
        lines.append(f"mad.lo.u32 %d32, %d32, 31, {value if bits == 32 else '%v0'}")

    def product() -> str:
        opcode = pick(["mul"] * 8 + ["mul.rn"] + ["div.full", "div.approx"] * (kind == "f32"))
        return emit(f"{opcode}{ftz}.{kind}", unknown(), factor())

    products, sums = [product() for _ in range(rng.randint(1, 3))], list[str]()
    for step in range(rng.randint(2, 7)):
        match rng.randrange(14):
            case 0:
                products.append(emit(pick([f"neg{ftz}.{kind}", f"mov.b{bits}", f"abs{ftz}.{kind}"]), pick(products)))
            case 1:
                products.append(product())
            case 2:
                keep(pick(products))
            case 3:
                load = "ld.volatile.global.b32 %v0, [%in]"
                skipped = f"@%odd bra {label}_{step}; {load}; {label}_{step}: {load}"
                lines.append(pick([load, f"@%odd {load}", skipped, "div.rn.f32 %v0, %a_u32, 0f40400000; xor.b32 %d32, %d32, %v0"]))
            case _:
                terms = [pick(products), unknown() if pick([True, False]) else pick(products + sums)]
                rng.shuffle(terms)
                sums.append(emit(f"{pick(['add', 'sub'])}{pick([''] * 12 + ['.rn'])}{ftz}.{kind}", *terms))
                keep(sums[-1])
    return "; ".join(lines)


def packed_sums() -> Iterator[str]:
    """The sum's only use is as part of a wider register."""
    start = "lop3.b32 %v1, %a_u32, 0x7fffff, 0x3f800801, 0x6a; mul.f32 %v2, %v1, %v1; sub.f32 %v3, %v2, %v1; mov.b32 {%h0, %h1}, %v3;"
    yield f"{start} mov.b32 %d32, {{%h1, %h0}}"
    yield f"{start} mov.b64 %d64, {{%h1, %h0, %h0, %h1}}"


def signs_in_choices() -> Iterator[str]:
    for change in ("abs.f32 %v0, %a_f32", "neg.f32 %v0, %a_f32", "abs.f32 %v1, %a_f32; neg.f32 %v0, %v1", "neg.ftz.f32 %v0, %a_f32"):
        for choice in ("selp.f32 %d32, %v0, %b_f32, %odd", "selp.b32 %d32, %b_f32, %v0, %odd", "slct.f32.s32 %d32, %b_f32, %v0, %c_u32"):
            # Each has an operand of its own, so that the compiler shares nothing between them.
            yield f"ld.volatile.global.b32 %v2, [%in]; {change.replace('%a_f32', '%v2')}; {choice}"


def programs(rng: random.Random, number: int) -> Iterator[str]:
    yield from (program(rng, f"skip{index}") for index in range(number))
    for _ in range(number // 8):
        ftz, constant = rng.choice(["", ".ftz"]), literal(rng.choice([rng.uniform(0, 20), rng.uniform(-2, 2), rng.uniform(-160, 160), 1e-40, 0, 1, 1e30]))
        yield f"{rng.choice('rcp rsqrt sqrt ex2 lg2 sin cos'.split())}.approx{ftz}.f32 %d32, {constant}"
        divisor = literal(rng.uniform(-2, 2) * 2.0 ** rng.choice([0, 0, 5, 127, -127]))
        yield f"div.{rng.choice(['approx', 'full'])}{ftz}.f32 %d32, {rng.choice(['%a_f32', '%a_f32', constant])}, {divisor}"
    yield from packed_sums()
    yield from signs_in_choices()
