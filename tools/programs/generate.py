#!/usr/bin/env python3
"""Print a PTX module of random kernels whose threads diverge, for `record.py`.

    tools/programs/generate.py --seed 1 --kernels 6 > tests/programs/random/kernels.ptx

Every kernel ends, and has one right result: a warp instruction names just the lanes that come to it, a barrier stands
where the whole block does, and the results of atomics go unused.
"""

import argparse
import random
from dataclasses import dataclass, replace

VALUES = 5
BLOCKS = 3
TOTALS = 8
FUNCTIONS = 3


@dataclass(frozen=True)
class Place:
    """What code may do at some point."""

    depth: int
    # The register that holds the lanes that come here, if they are known.
    mask: str | None
    whole_block: bool
    # Labels that a thread may leave for without the others.
    ways_out: tuple[str, ...]

    def inside(self, mask: str | None, whole_block: bool = False) -> "Place":
        return replace(self, depth=self.depth - 1, mask=mask, whole_block=whole_block)


class Body:
    def __init__(self, rng: random.Random, callees: list[str], threads: int | None) -> None:
        """`threads` is the size of a kernel's blocks, and None for a function."""
        self.rng, self.callees, self.threads = rng, callees, threads
        self.lines: list[str] = []
        # Compilers put rare blocks after the rest.
        self.cold: list[str] = []
        self.names = 0
        self.reduction = rng.choice(["add.u32", "xor.b32", "max.u32", None])

    def emit(self, line: str) -> None:
        self.lines.append(line)

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def value(self) -> str:
        return f"%v{self.rng.randrange(VALUES)}"

    def bits(self, count: int, uniform: bool = False) -> str:
        field = self.name("%t")
        self.emit(f"bfe.u32 {field}, {'%same' if uniform else self.value()}, {self.rng.randrange(28)}, {count};")
        return field

    def condition(self, uniform: bool = False, rare: bool = False) -> str:
        field, holds = self.bits(4, uniform), self.name("%p")
        self.emit(f"setp.lt.u32 {holds}, {field}, {1 if rare else self.rng.choice([2, 8, 8, 14])};")
        return holds

    def ballot(self, condition: str, place: Place) -> str | None:
        if place.mask is None:
            return None
        mask = self.name("%t")
        self.emit(f"vote.sync.ballot.b32 {mask}, {condition}, {place.mask};")
        return mask

    def absorb(self, source: str, guard: str = "") -> None:
        """Changes a value in a way that loses none of it, so that an error always shows at the end."""
        value, turn = self.value(), self.rng.randint(1, 31)
        self.emit(f"{guard}mad.lo.u32 {value}, {value}, {self.rng.getrandbits(31) * 2 + 1}, {source}; shf.l.wrap.b32 {value}, {value}, {value}, {turn};")

    def statements(self, place: Place) -> None:
        for _ in range(self.rng.randint(1, 3)):
            kinds = [self.arithmetic, self.local]
            kinds += [self.branch, self.branch, self.loop, self.loop, self.switch] * (place.depth > 0)
            kinds += [self.leave] * bool(place.ways_out) + [self.call] * bool(self.callees)
            kinds += [self.collective] * 3 * bool(place.mask) + [self.exchange] * 2 * place.whole_block
            kinds += [self.atomic] * bool(self.threads)
            self.rng.choice(kinds)(place)

    def arithmetic(self, _: Place) -> None:
        operation = self.rng.choice("sub.u32 xor.b32 mul.hi.s32 min.s32 max.u32 and.b32 mul24.lo.u32".split())
        self.emit(f"{operation} %x, {self.value()}, {self.value()};")
        self.absorb("%x", self.rng.choice(["", f"@{self.condition()} "]))

    def local(self, _: Place) -> None:
        self.emit(f"mad.wide.u32 %a, {self.bits(2)}, 4, %own; ld.u32 %x, [%a]; st.{self.rng.choice(['u8', 'u16', 'u32'])} [%a], {self.value()};")
        self.absorb("%x")

    def atomic(self, _: Place) -> None:
        # With one kind of atomic in global memory, blocks can run in parallel.
        operation = self.reduction or self.rng.choice(["add.u32", "xor.b32"])
        index = self.bits(2)
        self.emit(f"mad.wide.u32 %a, {index}, 8, %out; red.global.{operation} [%a+{4 * (operation == 'xor.b32')}], {self.value()};")

    def leave(self, place: Place) -> None:
        self.emit(f"@{self.condition(rare=True)} bra {self.rng.choice(place.ways_out)};")

    def call(self, _: Place) -> None:
        target = self.rng.choice(self.callees)
        guard, prototype = self.rng.choice(["", f"@{self.condition()} "]), ""
        if self.rng.random() < 0.4:
            self.emit(f"mov.u64 %a, {target}; @{self.condition()} mov.u64 %a, {self.rng.choice(self.callees)};")
            target, prototype = "%a", ", SIGNATURE"
        self.emit(f"mov.u32 %x, 1; {guard}call (%x), {target}, ({self.value()}, {self.bits(1)}){prototype};")
        self.absorb("%x")

    def collective(self, place: Place) -> None:
        match self.rng.randrange(4):
            case 0:
                self.emit(f"redux.sync.{self.rng.choice(['add.u32', 'min.s32', 'xor.b32'])} %x, {self.value()}, {place.mask};")
            case 1:
                self.emit(f"match.any.sync.b32 %x, {self.bits(2)}, {place.mask};")
            case 2:
                self.emit(f"mov.b32 %x, {self.ballot(self.condition(), place)};")
            case _:  # From the highest lane that is alike, which cannot have exited.
                self.emit(f"match.any.sync.b32 %x, {self.bits(2)}, {place.mask}; bfind.u32 %x, %x;")
                self.emit(f"shfl.sync.idx.b32 %x, {self.value()}, %x, 31, {place.mask};")
        self.absorb("%x")

    def exchange(self, _: Place) -> None:
        self.emit(f"st.shared.u32 [%cell], {self.value()}; barrier.sync 0; rem.u32 %x, {self.value()}, {self.threads};")
        self.emit(f"mad.lo.u32 %x, %x, 4, %cells; ld.shared.u32 %x, [%x]; barrier.red.popc.u32 %y, 1, {self.condition()}; add.u32 %x, %x, %y;")
        self.absorb("%x")

    def branch(self, place: Place) -> None:
        uniform = self.rng.random() < 0.2
        holds, other, end = self.condition(uniform), self.name("ELSE"), self.name("END")
        first, second = (place.inside(self.ballot(side, place), place.whole_block and uniform) for side in (f"!{holds}", holds))
        self.emit(f"@{holds} bra {other};")
        self.statements(first)
        near, self.lines = self.lines, [f"{other}:"]
        self.statements(second)
        if self.rng.random() < 0.4:
            self.cold += [*self.lines, f"bra {end};"]
            self.lines = [*near, f"{end}:"]
        else:
            self.lines = [*near, f"bra {end};", *self.lines, f"{end}:"]

    def switch(self, place: Place) -> None:
        index, table, end = self.bits(2), self.name("TABLE"), self.name("END")
        cases = [self.name("CASE") for _ in range(3)]
        self.emit(f"{table}: .branchtargets {', '.join(self.rng.sample([*cases, end], 4))}; brx.idx {index}, {table};")
        for case in cases:
            self.emit(f"{case}:")
            self.statements(replace(place.inside(None), depth=place.depth - 2))
            self.emit(self.rng.choice([f"bra {end};", f"bra {end};", "// falls through"]))
        self.emit(f"{end}:")

    def loop(self, place: Place) -> None:
        style = self.rng.choice(["uniform", "counted", "open"])
        left, top, middle, end, goes_on = self.bits(2, style == "uniform"), self.name("TOP"), self.name("MID"), self.name("END"), self.name("%p")
        inner = place.inside(None, place.whole_block and style == "uniform")
        if style == "open":
            inner = replace(inner, ways_out=(*place.ways_out, top, end))
            if self.rng.random() < 0.3:  # a second way in
                self.emit(f"@{self.condition()} bra {middle};")
        elif place.mask:
            inner = replace(inner, mask=self.name("%t"))
            self.emit(f"mov.b32 {inner.mask}, {place.mask};")
        self.emit(f"{top}: setp.ne.u32 {goes_on}, {left}, 0;")
        if inner.mask:
            self.emit(f"vote.sync.ballot.b32 {inner.mask}, {goes_on}, {inner.mask};")
        self.emit(f"@!{goes_on} bra {end}; sub.u32 {left}, {left}, 1;")
        self.statements(inner)
        self.emit(f"{middle}:")
        self.arithmetic(inner)
        self.emit(f"bra {top}; {end}:")

    def text(self, head: str, start: list[str], finish: list[str]) -> str:
        """`start` sets %x, from which the values come, and `finish` finds their hash there."""
        lines = [
            f".reg .pred %p<{self.names + 1}>; .reg .b32 %t<{self.names + 1}>, %v<{VALUES}>, %x, %y, %same, %cell, %cells;",
            ".reg .b64 %a, %own, %out; .local .align 16 .b8 own[16]; SIGNATURE: .callprototype (.reg .b32 _) _ (.reg .b32 _, .reg .b32 _);",
            *start,
            *(f"mad.lo.u32 %x, %x, 0x9e3779b1, {n + 1}; shr.u32 %y, %x, 15; xor.b32 %x, %x, %y; mov.b32 %v{n}, %x;" for n in range(VALUES)),
            "cvta.local.u64 %own, own; st.local.v4.u32 [own], {%v0, %v1, %v2, %v3};",
            *self.lines,
            "DONE: mov.u32 %x, 0;",
            *(f"mad.lo.u32 %x, %x, 31, %v{n};" for n in range(VALUES)),
            *finish,
            "ret;",
            *self.cold,
        ]
        return f"{head}\n{{\n" + "".join(f"\t{line}\n" for line in lines) + "}\n"


def function(rng: random.Random, name: str, callees: list[str], recurses: bool) -> str:
    """It calls itself once at most, so a copy without that call can stand in for it there."""
    body, place = Body(rng, callees, None), Place(1, None, False, ("DONE",))
    body.statements(place)
    body.emit("setp.ne.u32 %p0, %levels, 0; sub.u32 %y, %levels, 1; mov.u32 %x, 1;")
    call = f"@%p0 call (%x), {name if recurses else name + '_copy'}, ({body.value()}, %y);"
    body.emit(call)
    body.absorb("%x")
    body.statements(place)
    head = f".func (.reg .b32 %result) {name}(.reg .b32 %seed, .reg .b32 %levels)"
    text = body.text(head, ["mov.u32 %x, %seed; mad.lo.u32 %same, %seed, 77, 5;"], ["mov.u32 %result, %x;"])
    return text if recurses else text.replace(call, "").replace(f"{name}(", f"{name}_copy(") + text


def kernel(rng: random.Random, name: str, callees: list[str], depth: int) -> str:
    threads = rng.choice([32, 50, 64, 96])
    body = Body(rng, callees, threads)
    for _ in range(3):
        body.statements(Place(depth, "%t0", True, ("DONE",) * (rng.random() < 0.5)))
    start = [
        f".shared .align 4 .b8 cells[{4 * threads}]; ld.param.u64 %out, [out]; cvta.to.global.u64 %out, %out;",
        "mov.u32 %x, %tid.x; mov.u32 %y, %ctaid.x; mov.u32 %cells, cells; mad.lo.u32 %cell, %x, 4, %cells; st.shared.u32 [%cell], %x;",
        f"setp.lt.u32 %p0, %x, {threads // 32 * 32}; selp.b32 %t0, -1, {(1 << threads % 32) - 1}, %p0;",
        f"mad.lo.u32 %same, %y, 0x85ebca6b, {rng.getrandbits(32)}; add.u32 %x, %x, %same;",
    ]
    finish = [
        f"mov.u32 %y, %tid.x; mov.u32 %same, %ctaid.x; mad.lo.u32 %y, %same, {threads}, %y;",
        f"mad.wide.u32 %a, %y, 4, %out; st.global.u32 [%a+{4 * TOTALS}], %x;",
    ]
    launch = f"// launch {name} bytes={4 * (TOTALS + BLOCKS * threads)} grid={BLOCKS} block={threads}"
    return body.text(f"{launch}\n.visible .entry {name}(.param .u64 out)", start, finish)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kernels", type=int, default=6)
    parser.add_argument("--depth", type=int, default=3, help="how deep branches and loops nest")
    parser.add_argument("--no-recursion", action="store_true", help="the same results without it: ptxas miscompiles about 1 in 100 of these kernels with it")
    args = parser.parse_args()
    rng, names = random.Random(args.seed), [f"helper{n}" for n in range(FUNCTIONS)]
    print(".version 8.0\n.target sm_90\n.address_size 64\n")
    print(*(function(rng, name, names[:n], not args.no_recursion) for n, name in enumerate(names)), sep="\n")
    print(*(kernel(rng, f"random{n}", names, args.depth) for n in range(args.kernels)), sep="\n", end="")


if __name__ == "__main__":
    main()
