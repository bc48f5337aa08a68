"""mma (dense and sparse) and wmma."""

from itertools import product

from suite import FLAVOURS, FLOATS, Param, Suite, fragment, from_shared, shared, to_shared, u32, vector

BITS = {"f64": 64, "tf32": 32, "f32": 32, "s32": 32, "f16": 16, "bf16": 16, "s4": 4, "u4": 4, "b1": 1}
BITS |= dict.fromkeys(("e4m3", "e5m2", "s8", "u8"), 8)
FP8 = list(product(("e4m3", "e5m2"), repeat=2))
INT8 = list(product(("s8", "u8"), repeat=2))
INT4 = list(product(("s4", "u4"), repeat=2))


def registers(elements: int, kind: str) -> int:
    """How many registers of each lane hold a matrix of that many elements."""
    return elements * min(BITS[kind], 32) // 1024


def flavours(kind: str) -> tuple[str, ...]:
    return FLAVOURS if kind in FLOATS or kind == "tf32" else ("plain",)


def multiply(
    suite: Suite,
    opcode: str,
    types: tuple[str, ...],
    counts: tuple[int, ...],
    metadata: str = "",
    selector: int = 0,
    every_flavour: bool = True,
) -> None:
    """One instruction on registers straight from memory. `types` and `counts` are those of d, a, b and c."""
    bits = 64 if types[0] == "f64" else 32
    body = [f".reg .b{bits} %{name}<{count}>;" for name, count in zip("dabc", counts)]
    body += [fragment("ld", name, count, f"in_{name}", bits) for name, count in zip("abc", counts[1:])]
    operands = [vector(name, count) for name, count in zip("dabc", counts)]
    if metadata:
        body += [".reg .b32 %e0;", fragment("ld", "e", 1, "in_e")]
        operands += ["%e0", str(selector)]
    body += [f"{opcode} {', '.join(operands)};", fragment("st", "d", counts[0], "out", bits)]
    name = opcode.replace(".sync.aligned", "") + (f"_{selector}" if metadata else "")
    kernel = suite.kernel(
        name, "u64 out, u64 in_a, u64 in_b, u64 in_c" + ", u64 in_e" * bool(metadata), "\n".join(body)
    )
    for flavour in flavours(types[1]) if every_flavour else ("plain",):
        params: list[Param] = [suite.output(counts[0] * bits * 4)]
        params += [suite.somewhere(kind, flavour, role) for kind, role in zip(types[1:], ("factor", "factor", "sum"))]
        suite.launch(kernel, params + ([suite.somewhere(metadata)] if metadata else []))


def dense(suite: Suite) -> None:
    forms = [(16, k, d, "f16", "f16", "") for k in (8, 16) for d in ("f16", "f32")]
    forms += [(16, k, "f32", t, t, "") for t, ks in (("bf16", (8, 16)), ("tf32", (4, 8))) for k in ks]
    forms += [(16, k, d, a, b, "") for k in (16, 32) for d in ("f16", "f32") for a, b in FP8[1:3]]
    forms += [
        (m, k, "f64", "f64", "f64", r) for m, k, r in ((8, 4, ""), (16, 4, ".rz"), (16, 8, ".rm"), (16, 16, ".rp"))
    ]
    for (m, k), sat in product(((8, 16), (16, 16), (16, 32)), ("", ".satfinite")):
        for depth, (a, b) in ((k, suite.rng.choice(INT8)), (2 * k, suite.rng.choice(INT4))):
            forms.append((m, depth, "s32", a, b, sat))
    forms += [
        (m, k, "s32", "b1", "b1", f".{op}.popc") for m, k in ((8, 128), (16, 128), (16, 256)) for op in ("and", "xor")
    ]
    for m, k, d, a, b, suffix in forms:
        counts = (registers(m * 8, d), registers(m * k, a), registers(8 * k, b), registers(m * 8, d))
        multiply(suite, f"mma.sync.aligned.m{m}n8k{k}.row.col.{d}.{a}.{b}.{d}{suffix}", (d, a, b, d), counts)
    for (d, c), a, b in product((("f16", "f16"), ("f32", "f16"), ("f32", "f32")), ("row", "col"), ("row", "col")):
        counts = (registers(256, d), 2, 2, registers(256, c))
        multiply(
            suite,
            f"mma.sync.aligned.m8n8k4.{a}.{b}.{d}.f16.f16.{c}",
            (d, "f16", "f16", c),
            counts,
            every_flavour=a == "row" and b == "col",
        )


def sparse(suite: Suite) -> None:
    forms = [(k, d, t, t, "") for k in (16, 32) for d, t in (("f16", "f16"), ("f32", "f16"), ("f32", "bf16"))]
    forms += [(k, "f32", "tf32", "tf32", "") for k in (8, 16)]
    forms += [(64, "f32", a, b, "") for a, b in FP8]
    for k, sat in product((32, 64), ("", ".satfinite")):
        forms += [(k, "s32", a, b, sat) for a, b in suite.rng.sample(INT8, 2)]
        forms += [(2 * k, "s32", a, b, sat) for a, b in suite.rng.sample(INT4, 2)]
    for k, d, a, b, sat in forms:
        counts = (registers(128, d), registers(8 * k, a), registers(8 * k, b), registers(128, d))
        selectors = (8 if BITS[a] > 8 else 4) // counts[1]
        for variant, selector in [("sp", selectors - 1)] + [("sp::ordered_metadata", s) for s in range(selectors)]:
            metadata = "pairs" if a == "tf32" else "any" if variant == "sp" else "ordered"
            opcode = f"mma.{variant}.sync.aligned.m16n8k{k}.row.col{sat}.{d}.{a}.{b}.{d}"
            multiply(suite, opcode, (d, a, b, d), counts, metadata, selector, variant != "sp" and selector == 0)


def wmma_registers(matrix: str, shape: tuple[int, int, int], kind: str) -> int:
    m, n, k = shape
    if matrix in "ab" and kind == "f16":
        return 8
    return registers({"a": m * k, "b": k * n}.get(matrix, m * n), kind)


def wmma_move(suite: Suite, matrix: str, shape: tuple[int, int, int], kind: str, layout: str) -> None:
    m, n, k = shape
    rows, columns = {"a": (m, k), "b": (k, n)}.get(matrix, (m, n))
    count, bits = wmma_registers(matrix, shape, kind), max(BITS[kind], 32)
    space = suite.rng.choice(["", ".global", ".shared", ".shared::cta"])
    stride = (columns if layout == "row" else rows) + 128 // BITS[kind] * suite.rng.randint(1, 2)
    strided = suite.rng.choice(["", f", {stride}", ", %stride"])
    opcode = f"wmma.{'store' if matrix == 'd' else 'load'}.{matrix}.sync.aligned.{layout}.m{m}n{n}k{k}{space}.{kind}"
    in_shared = "shared" in space
    body = [f".reg .b{bits} %x<{count}>;", shared(4096) if in_shared else ""]
    if matrix == "d":
        body += [to_shared("clear", 4096, "out"), "bar.sync 0;"] * in_shared
        body += [
            fragment("ld", "x", count, "in", bits),
            f"{opcode} [{'%s' if in_shared else '%out'}], {vector('x', count)}{strided};",
        ]
        body += ["bar.sync 0;", from_shared("dump", 4096, "out")] * in_shared
    else:
        body += [to_shared("fill", 4096, "in"), "bar.sync 0;"] * in_shared
        body += [
            f"{opcode} {vector('x', count)}, [{'%s' if in_shared else '%in'}]{strided};",
            fragment("st", "x", count, "out", bits),
        ]
    kernel = suite.kernel(opcode.replace(".sync.aligned", ""), "u64 out, u64 in, u32 stride", "\n".join(body))
    suite.launch(kernel, [suite.output(4096 if matrix == "d" else count * bits * 4), suite.pool("noise"), u32(stride)])


def wmma(suite: Suite) -> None:
    both = ("row", "col")
    groups: list[tuple[tuple[int, int, int], tuple[str, ...], tuple[str, ...]]] = [
        (s, ("f16", "bf16", "s8", "u8"), ("f16", "f32", "s32")) for s in ((16, 16, 16), (32, 8, 16), (8, 32, 16))
    ]
    groups += [((16, 16, 8), ("tf32",), ("f32",)), ((8, 8, 4), ("f64",), ("f64",))]
    groups += [((8, 8, 32), ("s4", "u4"), ("s32",)), ((8, 8, 128), ("b1",), ("s32",))]
    for shape, factors, sums in groups:
        for matrix, kind, layout in [*product("ab", factors, both), *product("cd", sums, both)]:
            if BITS[kind] >= 8 or (matrix, layout) in (("a", "row"), ("b", "col")):
                wmma_move(suite, matrix, shape, kind, layout)
        for t in factors:
            if t == "f16":
                forms = [("", d, c, f"{d}.{c}") for d, c in product(("f16", "f32"), repeat=2)]
            elif t == "b1":
                forms = [(f".{op}.popc", "s32", "s32", "s32.b1.b1.s32") for op in ("and", "xor")]
            elif t == "f64":
                forms = [("", t, t, f"{r}f64.f64.f64.f64") for r in ("", "rz.", "rm.", "rp.")]
            elif t in ("bf16", "tf32"):
                forms = [("", "f32", "f32", f"f32.{t}.{t}.f32")]
            else:
                forms = [("", "s32", "s32", f"s32.{t}.{t}.s32{sat}") for sat in ("", ".satfinite")]
            others = [("row", "row"), ("col", "col"), ("col", "row")] if BITS[t] >= 8 else []
            for index, (op, d, c, suffix) in enumerate(forms):
                counts = tuple(wmma_registers(x, shape, kind) for x, kind in zip("dabc", (d, t, t, c)))
                for a, b in [("row", "col")] + (others if index == 0 else []):
                    opcode = "wmma.mma{}.sync.aligned.{}.{}.m{}n{}k{}.{}".format(op, a, b, *shape, suffix)
                    multiply(
                        suite,
                        opcode,
                        (d, t, t, c),
                        counts,
                        every_flavour=(a, b) == ("row", "col") and (shape[2] == 8 or d != c and shape[0] == 16),
                    )


def moves(suite: Suite) -> None:
    for count, trans in product((1, 2, 4), ("", ".trans")):
        form = f"sync.aligned.m8n8.x{count}{trans}"
        start = f""".reg .b32 %x<{count}>; {shared(1024)}
            {to_shared("fill", 1024, "in")}
            bar.sync 0; mul.lo.u32 %r2, %t, {suite.rng.randrange(1, 64, 2)}; and.b32 %r2, %r2, 63; mad.lo.u32 %r2, %r2, 16, %s;"""
        generic = "cvt.u64.u32 %q1, %r2; cvta.shared.u64 %q1, %q1;"
        prepare, space, address = (generic, "", "%q1") if count == 2 else ("", ".shared", "%r2")
        load = f"{start}{prepare}\nldmatrix.{form}{space}.b16 {vector('x', count)}, [{address}];\n{fragment('st', 'x', count, 'out')}"
        store = f"""{start}{prepare}\n{fragment("ld", "x", count, "in")}
            stmatrix.{form}{space}.b16 [{address}], {vector("x", count)}; bar.sync 0;\n{from_shared("dump", 1024, "out")}"""
        for name, body in (("ldmatrix", load), ("stmatrix", store)):
            suite.launch(
                suite.kernel(f"{name}_x{count}{trans}", "u64 out, u64 in", body),
                [suite.output(1024), suite.pool("noise")],
            )
    body = f".reg .b32 %x0;\n{fragment('ld', 'x', 1, 'in')}\nmovmatrix.sync.aligned.m8n8.trans.b16 %x0, %x0;\n{fragment('st', 'x', 1, 'out')}"
    suite.launch(suite.kernel("transpose", "u64 out, u64 in", body), [suite.output(128), suite.pool("noise")])


def mma(suite: Suite) -> None:
    moves(suite)
    dense(suite)
    sparse(suite)
