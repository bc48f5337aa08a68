"""Candidate spellings of the integer, bit, atomic, memory and warp instructions, written as in `forms.py`.

%row is the address of the thread's own result, %cell that of its eight bytes of shared memory, and `own` its local ones.
"""

import random
import re
from collections.abc import Iterator
from itertools import product

KINDS = [f"{sign}{bits}" for sign in "usb" for bits in (16, 32, 64)]
# The driver's compiler has rules of its own for an instruction with a constant operand.
CONSTANTS = [0, 1, 2, 3, 7, 8, 16, 24, 31, 32, 33, 63, 64, 65, 255, 256, 257, -1, -2, -128, 0x7FFF, 0x7FFFFFFF, -0x7FFF0001]


def arithmetic() -> Iterator[str]:
    for kind in [*KINDS, "s16x2", "u16x2"]:
        bits = 32 if "x" in kind else int(kind[1:])
        d, a, b, c = f"%d{bits}", *(f"%{name}_u{bits}" for name in "abc")
        yield from (f"{head}.{kind} {d}, {a}" for head in "abs neg not cnot brev".split())
        yield from (f"{head}.{kind} %d32, {a}" for head in "popc clz bfind bfind.shiftamt".split())
        heads = "add sub add.sat sub.sat mul.lo mul.hi mul24.lo mul24.hi div rem min max min.relu max.relu and or xor"
        yield from (f"{head}.{kind} {d}, {a}, {b}" for head in f"{heads} bmsk.clamp bmsk.wrap szext.clamp szext.wrap".split())
        heads = "mad.lo mad.hi mad.hi.sat mad24.lo mad24.hi mad24.hi.sat sad shf.l.wrap shf.l.clamp shf.r.wrap shf.r.clamp prmt"
        yield from (f"{head}.{kind} {d}, {a}, {b}, {c}" for head in heads.split())
        yield from (f"{head}.{kind} {d}, {a}, %b_u32" for head in ("shl", "shr"))
        yield f"bfe.{kind} {d}, {a}, %b_u32, %c_u32"
        yield f"bfi.{kind} {d}, {a}, {c}, %b_u32, %c_u32"
        if bits < 64:
            yield f"mul.wide.{kind} %d{2 * bits}, {a}, {b}"
            yield f"mad.wide.{kind} %d{2 * bits}, {a}, {b}, %c_u{2 * bits}"
        for first, second in [("add", "addc"), ("sub", "subc")]:
            yield f"{first}.cc.{kind} {d}, {a}, {b}; {second}.cc.{kind} {d}, {d}, {c}; {second}.{kind} {d}, {d}, {a}"
        for half in ("lo", "hi"):
            yield f"mad.{half}.cc.{kind} {d}, {a}, {b}, {c}; madc.{half}.cc.{kind} {d}, {d}, {b}, {a}; addc.{kind} {d}, {d}, {c}"
    words = "%d32, %a_u32, %b_u32, %c_u32"
    yield from (f"prmt.b32.{mode} {words}" for mode in "f4e b4e rc8 ecl ecr rc16".split())
    yield from (f"{head}.{x}32.{y}32 {words}" for head, x, y in product(["dp4a", "dp2a.lo", "dp2a.hi"], "us", "us"))
    yield from (f"lop3.b32 {words}, {table}" for table in (0x1B, 0x96, 0xE8, 0x4D))
    yield "and.b32 %v0, %b_u32, 31; rem.s32 %v1, %c_u32, 9; fns.b32 %d32, %a_u32, %v0, %v1"


def with_constants(forms: list[str], count: int) -> Iterator[str]:
    rng = random.Random(0)
    for form in rng.choices(forms, k=count):
        yield re.sub(r"%[bc]_u\d+", lambda source: str(rng.choice(CONSTANTS)) if rng.random() < 0.8 else source[0], form)


def long_shifts() -> Iterator[str]:
    for head, bits, amount in product(["shl.b", "shr.u", "shr.s"], (16, 32, 64), (0x8000, 0x10001, 0x80000000)):
        yield f"{head}{bits} %d{bits}, %a_u{bits}, {amount}"


def atomics() -> Iterator[str]:
    places = [(".global", "%row"), (".shared", "%cell"), ("", "%row")]
    for (space, at), kind in product(places, [*KINDS, "f32", "f64", "noftz.f16", "noftz.bf16x2"]):
        source = kind.split(".")[-1]
        bits = 32 if "x" in source else int(source[1:])
        a, b, c, d, new = *(f"%{name}_{source}" for name in "abc"), f"%d{bits}", {16: "%h0", 32: "%v0", 64: "%w0"}[bits]
        for operation in "add min max and or xor inc dec exch cas".split():
            start, operands = f"st{space}.b{bits} [{at}], {a};", f"{b}, {c}" if operation == "cas" else b
            yield f"{start} atom{space}.{operation}.{kind} {d}, [{at}], {operands}; ld{space}.b{bits} {new}, [{at}]; mad.lo.u{bits} {d}, {d}, 2, {new}"
            if space:
                yield f"{start} red{space}.{operation}.{kind} [{at}], {b}; ld{space}.b{bits} {d}, [{at}]"


def memory() -> Iterator[str]:
    for space, at in [(".global", "%row"), (".shared", "%cell"), (".local", "own"), ("", "%row")]:
        start = f"st{space}.b64 [{at}], %a_u64;"
        for kind, bits in product(["u8", "s8", "u16", "s16", "u32", "s32"], (16, 32, 64)):
            yield f"{start} ld{space}.{kind} %d{bits}, [{at}+4]"
            yield f"{start} st{space}.{kind} [{at}+4], %b_u{bits}; ld{space}.b64 %d64, [{at}]"
        yield f"{start} ld{space}.v4.s8 {{%h0, %h1, %h2, %h3}}, [{at}+4]; mov.b64 %d64, {{%h3, %h2, %h1, %h0}}"
        yield f"{start} st{space}.v2.u16 [{at}], {{%b_u32, 7}}; ld{space}.v2.u32 {{%d32, _}}, [{at}]"


def warp() -> Iterator[str]:
    # All lanes, and the odd ones apart from the even ones.
    for mask in ["mov.b32 %v0, -1;", "selp.b32 %v0, 0xaaaaaaaa, 0x55555555, %odd;"]:
        for mode, limit in product(["up", "down", "bfly", "idx"], ["0", "31", "0x1807", "%c_u32"]):
            if "-1" in mask:
                yield f"{mask} shfl.sync.{mode}.b32 %d32|%p, %a_u32, %b_u32, {limit}, %v0; @%p not.b32 %d32, %d32"
        for vote in ["setp.lt.u32 %q, %a_u32, %b_u32;", "setp.lt.u32 %q, %t, 100;"]:
            yield from (f"{mask} {vote} vote.sync.{mode}.pred %p, !%q, %v0" for mode in ("all", "any", "uni"))
            yield f"{mask} {vote} vote.sync.ballot.b32 %d32, %q, %v0"
        yield from (f"{mask} match.{mode}.sync.b{bits} %d32, %a_u{bits}, %v0" for mode, bits in product(["any", "all"], (32, 64)))
        yield f"{mask} shr.u32 %v1, %t, 5; match.all.sync.b32 %d32|%p, %v1, %v0"
        operations = "add.u32 min.u32 min.s32 max.u32 max.s32 and.b32 or.b32 xor.b32".split()
        yield from (f"{mask} redux.sync.{operation} %d32, %a_u32, %v0" for operation in operations)
        yield f"{mask} elect.sync %d32|%p, %v0; @%p not.b32 %d32, %d32"


def integer_families(samples: int) -> dict[str, list[str]]:
    forms = list(arithmetic())
    return {
        "integer": forms,
        "constant": list(dict.fromkeys([*with_constants(forms, samples * 5 // 2), *long_shifts()])),
        "atomic": list(atomics()),
        "memory": list(memory()),
        "warp": list(warp()),
    }
