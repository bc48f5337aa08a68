"""A suite of small kernels and their launches, and the pools of operands that they read."""

from dataclasses import dataclass, field
from random import Random

HEADER = ".version 8.7\n.target sm_90a\n.address_size 64\n"

# Exponent and fraction bits.
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52), "e4m3": (4, 3), "e5m2": (5, 2)}
FLAVOURS = ("plain", "wide", "tiny", "huge", "special", "zeros")
ORDERED = (0b0100, 0b1000, 0b1001, 0b1100, 0b1101, 0b1110)
METADATA = {
    "ordered": ORDERED,
    "any": tuple(range(16)),
    "pairs": (0b0100, 0b1110),
}


@dataclass(frozen=True)
class Pointer:
    buffer: str
    offset: int


@dataclass(frozen=True)
class Scalar:
    type: str
    value: int


@dataclass
class TensorMap:
    """The arguments of cuTensorMapEncodeTiled or, with `corners`, of cuTensorMapEncodeIm2col."""

    type: int
    base: Pointer
    dims: list[int]
    strides: list[int]
    box: list[int]  # For im2col: channels and pixels.
    element_strides: list[int]
    interleave: int = 0
    swizzle: int = 0
    l2_promotion: int = 0
    oob_fill: int = 0
    corners: tuple[list[int], list[int]] | None = None


Param = Pointer | Scalar | TensorMap


@dataclass
class Launch:
    kernel: str
    params: list[Param]
    threads: int
    blocks: int


def u32(value: int) -> Scalar:
    return Scalar("u32", value & 0xFFFFFFFF)


def random_float(rng: Random, kind: str, flavour: str, role: str) -> int:
    """The bits of one operand. Products of two `tiny` or `huge` factors land at the ends of the result's range."""
    exponent_bits, fraction_bits = FLOATS[kind]
    top = (1 << exponent_bits) - 1
    bias = top // 2
    fraction = rng.getrandbits(fraction_bits)
    reach = bias if role == "sum" else bias // 2
    centre, spread = {"wide": (0, min(bias, 14)), "tiny": (-reach - 3, 5), "huge": (reach - 2, 2)}.get(flavour, (0, 2))
    exponent = min(max(bias + centre + rng.randint(-spread, spread), 0), top - 1)
    if flavour != "plain" and rng.random() < 0.2:
        exponent, fraction = rng.choice([(0, 0), (0, 0), (0, fraction), (exponent, 0)])
    if flavour == "zeros" and rng.random() < 0.8:
        exponent, fraction = 0, 0
    if flavour == "special" and rng.random() < 0.03:
        exponent, fraction = top, rng.choice([0, 0, 0, fraction, (1 << fraction_bits) - 1])
    return (rng.getrandbits(1) << exponent_bits | exponent) << fraction_bits | fraction


@dataclass
class Suite:
    """Every launch reads the buffer `in`, and writes its own part of the buffer `out`."""

    rng: Random
    kernels: dict[str, str] = field(default_factory=dict)
    launches: list[Launch] = field(default_factory=list)
    inputs: bytearray = field(default_factory=bytearray)
    out_size: int = 0
    pools: dict[tuple[str, str, str, int], Pointer] = field(default_factory=dict)

    def pool(self, kind: str, flavour: str = "plain", role: str = "factor", size: int = 4096) -> Pointer:
        """`size` bytes of floats, of sparsity metadata, of s32 near the limits, or else of noise."""
        kind = "f32" if kind == "tf32" else kind
        if kind not in FLOATS:
            kind, flavour, role = kind if kind in METADATA or kind == "s32" else "noise", "", ""
        elif flavour not in ("tiny", "huge"):
            role = ""
        key = (kind, flavour, role, size)
        if key not in self.pools:
            self.pools[key] = Pointer("in", len(self.inputs))
            end = len(self.inputs) + size
            while len(self.inputs) < end:
                self.inputs += self.element(kind, flavour, role)
        return self.pools[key]

    def somewhere(self, kind: str, flavour: str = "plain", role: str = "factor") -> Pointer:
        """A random place in a pool, with at least 2048 bytes after it."""
        return Pointer("in", self.pool(kind, flavour, role, 2304).offset + 16 * self.rng.randrange(16))

    def element(self, kind: str, flavour: str, role: str) -> bytes:
        rng = self.rng
        if kind in FLOATS:
            return random_float(rng, kind, flavour, role).to_bytes((1 + sum(FLOATS[kind])) // 8, "little")
        if kind in METADATA:
            return bytes([rng.choice(METADATA[kind]) << 4 | rng.choice(METADATA[kind])])
        if kind == "s32":
            near = rng.choice([0, 1 << 31]) + rng.randint(-1, 1) * rng.getrandbits(rng.randint(4, 18))
            return (near & 0xFFFFFFFF).to_bytes(4, "little")
        return rng.randbytes(1)

    def output(self, size: int) -> Pointer:
        start = self.out_size
        self.out_size += -(-size // 256) * 256
        return Pointer("out", start)

    def kernel(self, name: str, params: str, body: str, attributes: str = "") -> str:
        """Declares a kernel. A param `u64 x` is loaded into `%x`, and `map x` is addressed by it."""
        name = name.replace("::", "_").replace(".", "_")
        declared, loads = [], []
        for kind, param in (p.split() for p in params.split(",")):
            if kind == "map":
                declared.append(f".param .align 64 .b8 {param}[128]")
                loads.append(f".reg .b64 %{param}; cvta.param.u64 %{param}, {param};")
            else:
                declared.append(f".param .{kind} {param}")
                loads.append(f".reg .b{kind[1:]} %{param}; ld.param.{kind} %{param}, [{param}];")
        lines = [
            ".reg .b32 %t, %r<8>; .reg .b64 %q<4>; .reg .pred %p<3>; mov.u32 %t, %tid.x;",
            *loads,
            *body.split("\n"),
        ]
        text = "\n".join(line.strip() for line in lines if line.strip())
        self.kernels[name] = f".visible .entry {name}({', '.join(declared)}) {attributes}{{\n{text}\n}}\n"
        return name

    def launch(self, kernel: str, params: list[Param], threads: int = 32, blocks: int = 1) -> None:
        self.launches.append(Launch(kernel, params, threads, blocks))

    def module(self) -> str:
        return HEADER + "\n".join(self.kernels.values())


def vector(name: str, count: int, first: int = 0) -> str:
    return "{" + ",".join(f"%{name}{i}" for i in range(first, first + count)) + "}"


def fragment(direction: str, name: str, count: int, pointer: str, bits: int = 32, pitch: int = 0) -> str:
    """Loads (`ld`) or stores (`st`) `count` registers of each thread, end to end or else `pitch` bytes apart."""
    size = bits // 8
    width = next(w for w in (4, 2, 1) if count % w == 0 and w * size <= 16)
    kind = f"v{width}.b{bits}" if width > 1 else f"b{bits}"
    lines = [f"mad.wide.u32 %q0, %t, {pitch or count * size}, %{pointer};"]
    for i in range(0, count, width):
        operands = [vector(name, width, i) if width > 1 else f"%{name}{i}", f"[%q0+{i * size}]"]
        lines.append(f"{direction}.global.{kind} {', '.join(operands if direction == 'ld' else operands[::-1])};")
    return "\n".join(lines)


def each_chunk(label: str, size: int | str, body: str) -> str:
    """Runs `body` with %r0 and %q0 at each multiple of 16 below `size`, shared out among the block's threads."""
    return f"""shl.b32 %r0, %t, 4;
        {label}: setp.ge.u32 %p0, %r0, {size}; @%p0 bra {label}_done; cvt.u64.u32 %q0, %r0;
        {body}
        mov.u32 %r1, %ntid.x; mad.lo.u32 %r0, %r1, 16, %r0; bra {label};
        {label}_done:"""


def to_shared(label: str, size: int | str, pointer: str, offset: int = 0, wrap: int = 1 << 20) -> str:
    """Fills shared memory from %s + offset with the first `wrap` bytes at a pointer, over and over."""
    return each_chunk(
        label,
        size,
        f"""and.b64 %q0, %q0, {wrap - 1}; add.u64 %q0, %q0, %{pointer}; add.u32 %r1, %r0, %s;
        ld.global.v4.b32 {vector("r", 4, 4)}, [%q0]; st.shared.v4.b32 [%r1+{offset}], {vector("r", 4, 4)};""",
    )


def from_shared(label: str, size: int | str, pointer: str) -> str:
    return each_chunk(
        label,
        size,
        f"""add.u64 %q0, %q0, %{pointer}; add.u32 %r1, %r0, %s;
        ld.shared.v4.b32 {vector("r", 4, 4)}, [%r1]; st.global.v4.b32 [%q0], {vector("r", 4, 4)};""",
    )


def shared(size: int) -> str:
    return f".shared .align 1024 .b8 tile[{size}]; .reg .b32 %s; mov.u32 %s, tile;"
