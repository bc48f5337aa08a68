"""Tensor copies through random tensor maps, and tensormap.replace."""

from math import prod

from copy_forms import BARRIER, BULK_WAIT, CLUSTER_SYNC, COMPLETE, WAIT, expect, fill_output
from suite import Param, Pointer, Scalar, Suite, TensorMap, each_chunk, from_shared, shared, to_shared, u32

# Indexed by CUtensorMapDataType.
SIZES = (1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4)
KINDS = ("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16", "f32", "f32", "f32")
TILE = 8192  # Bytes of shared memory in a load, and of the tensor in a store.
MARK = each_chunk(
    "mark", TILE, "add.u32 %r1, %r0, %s; mov.b32 %r4, 0xeeeeeeee; st.shared.v4.b32 [%r1], {%r4,%r4,%r4,%r4};"
)


def coordinates(rank: int) -> tuple[str, str]:
    return "".join(f", u32 x{i}" for i in range(rank)), "[%map, {" + ",".join(f"%x{i}" for i in range(rank)) + "}]"


def load_kernel(suite: Suite, rank: int, im2col: bool) -> str:
    params, tensor = coordinates(rank)
    offsets = range(rank - 2 if im2col else 0)
    params += "".join(f", u16 o{i}" for i in offsets)
    mode, rest = (
        (".im2col", ", {" + ",".join(f"%o{i}" for i in offsets) + "}") if im2col else (".tile" * (rank % 2), "")
    )
    body = f"""{shared(4 * TILE)} {BARRIER}
        {MARK}
        {expect("%size")} fence.proxy.async; bar.sync 0; add.u32 %r2, %s, %at;
        @%first cp.async.bulk.prefetch.tensor.{rank}d.L2.global{mode} {tensor}{rest};
        @%first cp.async.bulk.tensor.{rank}d.shared::{"cta" if rank == 3 else "cluster"}.global{mode}.{COMPLETE} [%r2], {tensor}, [%gate]{rest};
        {WAIT} bar.sync 0;
        selp.u32 %r0, 1, 0, %p1; st.global.u32 [%out+{TILE}], %r0;
        {from_shared("dump", TILE, "out")}"""
    return suite.kernel(f"load_{rank}d{mode}", f"u64 out, map map, u32 size, u32 at{params}", body)


def store_kernel(suite: Suite, rank: int, im2col: bool, reduction: str) -> str:
    params, tensor = coordinates(rank)
    mode = ".im2col_no_offs" if im2col else ""
    opcode = f"cp{'.reduce' * bool(reduction)}.async.bulk.tensor.{rank}d.global.shared::cta{reduction}{mode}.bulk_group"
    body = f"""{shared(4 * TILE)}
        {to_shared("fill", TILE, "in", wrap=2048)}
        {fill_output(4096, "before")}
        fence.proxy.async; bar.sync 0; add.u32 %r2, %s, %at; setp.eq.u32 %p1, %t, 0;
        @%p1 {opcode} {tensor}, [%r2]; {BULK_WAIT}"""
    return suite.kernel(
        f"store_{rank}d{mode}{reduction}", f"u64 out, map map, u64 in, u64 before, u32 at{params}", body
    )


def random_map(
    suite: Suite, base: Pointer, kind: int, rank: int, im2col: bool, interleave: int, store: bool
) -> TensorMap:
    rng, size = suite.rng, SIZES[kind]
    while True:
        swizzle = 1 if interleave == 2 else rng.randrange(4)
        unit = 8 << interleave if interleave else size
        inner = 16 * rng.choice([1 << swizzle, rng.randint(1, 1 << swizzle)] if swizzle else [1, 2, 3, 5]) // size
        dims = [rng.randint(inner // 2 + 1, 2 * inner)] + [
            rng.randint(1, 12 if rank < 4 else 4) for _ in range(rank - 1)
        ]
        strides, extent = [], dims[0] * unit
        for dim in dims[1:]:
            strides.append((-(-extent // 32) + rng.randrange(2)) * 32 + 16 * (interleave < 2 and rng.random() < 0.3))
            extent = strides[-1] * dim
        steps = [rng.choice([1, 1, 1, 2, 3]) for _ in dims]
        steps[0] = steps[0] if interleave or rng.random() < 0.3 else 1
        box = [inner, rng.randint(1, 24)] if im2col else [inner] + [rng.randint(1, dim + 1) for dim in dims[1:]]
        corners = None
        if im2col:
            low, high = (0, 1) if store else (-2, 1)
            corners = ([rng.randint(low, high) for _ in dims[2:]], [-rng.randint(low, high) for _ in dims[2:]])
            spatial = dims[:-2] if interleave else dims[1:-1]
            if any(dim + upper <= lower for dim, lower, upper in zip(spatial, *corners)):
                continue
        if (
            extent <= (4096 if store or kind > 9 else 32768)
            and max(inner * unit, 16 << swizzle) * prod(box[1:]) <= TILE // 2
        ):
            nan = int(kind > 5 and rng.random() < 0.5)
            return TensorMap(kind, base, dims, strides, box, steps, interleave, swizzle, rng.randrange(4), nan, corners)


def start(suite: Suite, tensor: TensorMap, store: bool) -> list[int]:
    """Where a copy starts: inside the bounding box for im2col, and never before the tensor for a store."""
    rng = suite.rng
    at = [rng.choice([0, rng.randrange(dim), rng.randint(0 if store else -2, dim // 2)]) for dim in tensor.dims]
    if tensor.corners:
        for axis, (lower, upper) in enumerate(zip(*tensor.corners), 0 if tensor.interleave else 1):
            at[axis] = rng.randrange(lower, tensor.dims[axis] + upper)
        at[-1] = max(at[-1], 0)
    if not tensor.interleave:
        at[0] -= at[0] % (16 // SIZES[tensor.type])
    return at


def box_bytes(tensor: TensorMap) -> int:
    counts = (
        [tensor.box[1]] if tensor.corners else [-(-n // step) for n, step in zip(tensor.box, tensor.element_strides)]
    )
    if not tensor.corners:
        del counts[-2 if tensor.interleave else 0]
    return prod(counts) * (8 << tensor.interleave if tensor.interleave else tensor.box[0] * SIZES[tensor.type])


def load(suite: Suite, kind: int, rank: int, im2col: bool = False, interleave: int = 0) -> None:
    source = suite.pool("f32", "special") if kind > 9 else suite.pool("noise", size=32768)
    tensor = random_map(suite, source, kind, rank, im2col, interleave, store=False)
    params: list[Param] = [
        suite.output(TILE + 4),
        tensor,
        u32(box_bytes(tensor)),
        u32(128 * suite.rng.randrange(8)),
        *map(u32, start(suite, tensor, False)),
    ]
    params += [Scalar("u16", suite.rng.randrange(3)) for _ in range(rank - 2 if im2col else 0)]
    suite.launch(load_kernel(suite, rank, im2col), params)


def store(suite: Suite, kind: int, rank: int, im2col: bool = False, interleave: int = 0, reduction: str = "") -> None:
    out = suite.output(TILE)
    tensor = random_map(suite, out, kind, rank, im2col, interleave, store=True)
    flavour = suite.rng.choice(["special", "tiny"])
    values = [suite.somewhere(KINDS[kind], flavour, "sum"), suite.pool(KINDS[kind], flavour, "sum")]
    params: list[Param] = [
        out,
        tensor,
        *values,
        u32(128 * suite.rng.randrange(8)),
        *map(u32, start(suite, tensor, True)),
    ]
    suite.launch(store_kernel(suite, rank, im2col, reduction), params)


def multicast(suite: Suite) -> None:
    body = f"""{shared(TILE)} {BARRIER} .reg .b16 %mask; .reg .b32 %rank; mov.u32 %rank, %cluster_ctarank;
        {MARK}
        and.b32 %r2, %rank, 1; mad.lo.u32 %r2, %r2, 512, 512; {expect("%r2")} fence.proxy.async; {CLUSTER_SYNC}
        setp.lt.and.u32 %p2, %rank, 2, %first; setp.eq.u32 %p1, %rank, 0; selp.b16 %mask, 10, 15, %p1;
        mad.lo.u32 %r2, %rank, 512, %s; mul.lo.u32 %r3, %rank, 8;
        @%p2 cp.async.bulk.tensor.2d.shared::cluster.global.{COMPLETE}.multicast::cluster [%r2], [%map, {{%r3,%rank}}], [%gate], %mask;
        {WAIT} {CLUSTER_SYNC} mad.wide.u32 %out, %rank, 1024, %out;
        {from_shared("dump", 1024, "out")}"""
    tensor = TensorMap(1, suite.pool("noise"), [40, 20], [96], [32, 8], [1, 1], swizzle=2)
    suite.launch(
        suite.kernel("multicast", "u64 out, map map", body, ".reqnctapercluster 4 "),
        [suite.output(4096), tensor],
        blocks=4,
    )


def replacements(suite: Suite) -> None:
    """Each field replaced in 128 bytes of noise, then a map built from zeros and used."""
    rng = suite.rng
    fields: list[tuple[str, int, int | str]] = [("global_address", 64, rng.getrandbits(44) * 16), ("rank", 32, 3)]
    for axis in range(5):
        fields += [
            ("box_dim", 32, f"{axis}, {rng.randint(1, 256)}"),
            ("global_dim", 32, f"{axis}, {rng.getrandbits(31)}"),
        ]
        fields += [("element_stride", 32, f"{axis}, {rng.randint(1, 8)}")] + [
            ("global_stride", 64, f"{axis}, {rng.getrandbits(36) * 16}")
        ] * (axis < 4)
    for name, count in (("elemtype", 13), ("interleave_layout", 3), ("swizzle_mode", 4), ("fill_mode", 2)):
        fields += [(name, 32, value) for value in range(count)]
    lines = [fill_output(8192, "in"), "bar.sync 0; setp.ne.u32 %p1, %t, 0; @%p1 ret;"]
    lines += [
        f"tensormap.replace.tile.{name}{'.global' * (i % 2)}.b1024.b{bits} [%out+{128 * i}], {value};"
        for i, (name, bits, value) in enumerate(fields)
    ]
    suite.launch(
        suite.kernel("replace_fields", "u64 out, u64 in", "\n".join(lines)),
        [suite.output(8192), suite.pool("noise", size=32768)],
    )

    fields = [
        ("global_address", 64, "%in"),
        ("rank", 32, 1),
        ("global_stride", 64, "0, 112"),
        ("elemtype", 32, 6),
        ("swizzle_mode", 32, 2),
        ("fill_mode", 32, 1),
    ]
    fields += [
        (name, 32, f"{axis}, {value}")
        for name, values in (("box_dim", (32, 8)), ("global_dim", (45, 9)), ("element_stride", (1, 1)))
        for axis, value in enumerate(values)
    ]
    build = "\n".join(
        f"@%first tensormap.replace.tile.{name}.shared::cta.b1024.b{bits} [%s], {value};"
        for name, bits, value in fields
    )
    body = f"""{shared(1024)} {BARRIER}
        {to_shared("clear", 1024, "out")}
        bar.sync 0;
        {build}
        bar.sync 0; add.u64 %q1, %out, 1024;
        tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%q1], [%s], 128;
        fence.proxy.tensormap::generic.acquire.gpu [%q1], 128; prefetch.tensormap [%q1];
        {expect(512)} fence.proxy.async; bar.sync 0; mov.u32 %r2, 24; mov.u32 %r3, 3;
        @%first cp.async.bulk.tensor.2d.shared::cluster.global.{COMPLETE} [%s+512], [%q1, {{%r2,%r3}}], [%gate];
        {WAIT} bar.sync 0;
        {from_shared("dump", 1024, "out")}"""
    suite.launch(suite.kernel("replace_and_load", "u64 out, u64 in", body), [suite.output(1152), suite.pool("noise")])


def tma(suite: Suite) -> None:
    rng = suite.rng
    for kind in range(13):
        for _ in range(3):
            load(suite, kind, rng.randint(1, 5))
        load(suite, kind, rng.randint(3, 5), im2col=True)
        store(suite, kind, rng.randint(1, 5))
    for rank in (3, 4, 5):
        store(suite, rng.randrange(10), rank, im2col=True)
        store(suite, 2, rank, im2col=True, reduction=".add")
    reductions = {
        "add": (2, 3, 4, 6, 7, 8, 9, 10, 11, 12),
        "min": (2, 3, 4, 5, 6, 9),
        "max": (2, 3, 4, 5, 6, 9),
        "inc": (2,),
        "dec": (2,),
    }
    for name, kinds in (reductions | dict.fromkeys(("and", "or", "xor"), (2, 4))).items():
        for kind in kinds:
            store(suite, kind, 2, reduction=f".{name}")
    for rank in (3, 4, 5):
        for interleave in (1, 2):
            for im2col in (False, False, True):
                load(suite, rng.randrange(10), rank, im2col, interleave)
            store(suite, rng.randrange(10), rank, rng.random() < 0.3, interleave)
    multicast(suite)
    replacements(suite)
