"""wgmma: every type, dense and sparse, then the ways that a descriptor lays out shared memory."""

from dataclasses import dataclass, replace
from itertools import product

from copy_forms import BARRIER, WAIT
from suite import Param, Scalar, Suite, fragment, shared, to_shared, u32, vector
from warp_forms import BITS, FP8, INT8, flavours

REGION = 24576  # Bytes of shared memory for each of A and B.


@dataclass(frozen=True)
class Form:
    d: str
    a: str
    b: str
    n: int = 8
    suffix: str = ""
    selector: int | None = None  # Sparse if given.
    a_in_registers: bool = False
    negate: tuple[bool, bool] = (False, False)
    transpose: tuple[bool, bool] = (False, False)
    pool: int = 2048

    @property
    def count(self) -> int:
        return self.n * BITS[self.d] // 64


def kernel(suite: Suite, form: Form) -> str:
    sparse = form.selector is not None
    k = (512 if sparse else 256) // BITS[form.a]
    sat, popc = (form.suffix, "") if form.a != "b1" else ("", form.suffix)
    opcode = f"wgmma.mma_async{'.sp' * sparse}.sync.aligned.m64n{form.n}k{k}{sat}.{form.d}.{form.a}.{form.b}{popc}"
    operands = [vector("d", form.count), vector("a", 4) if form.a_in_registers else "%layout_a", "%layout_b"]
    operands += ["%e0", str(form.selector)] * sparse + ["%p1"]
    if form.d != "s32":
        operands += ["-1" if negate else "1" for negate in form.negate]
    if BITS[form.a] == 16:
        operands += [str(int(t)) for t in form.transpose[form.a_in_registers :]]
    body = f""".reg .b32 %d<{form.count}>, %a<4>, %e0; {shared(2 * REGION)}
        {fragment("ld", "a", 4, "in_a") if form.a_in_registers else to_shared("fill_a", REGION, "in_a", 0, form.pool)}
        {to_shared("fill_b", REGION, "in_b", REGION, form.pool)}
        {fragment("ld", "e", 1, "in_e") * sparse}
        {fragment("ld", "d", form.count, "in_d", pitch=16 if form.count % 4 == 0 else 8)}
        shr.u32 %r0, %s, 4; cvt.u64.u32 %q0, %r0; add.u64 %layout_a, %layout_a, %q0; add.u64 %layout_b, %layout_b, %q0;
        setp.ne.u32 %p1, %add, 0; fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;
        {opcode} {", ".join(operands)};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
        {fragment("st", "d", form.count, "out")}"""
    name = f"{opcode.replace('.sync.aligned', '').replace('.mma_async', '')}_{len(suite.kernels)}"
    return suite.kernel(
        name, "u64 out, u64 in_a, u64 in_b, u64 in_d, u64 in_e, u64 layout_a, u64 layout_b, u32 add", body
    )


def descriptor(start: int, leading: int, stride: int, swizzle: int = 0, base: int = 0) -> Scalar:
    return Scalar("u64", start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | base << 49 | swizzle << 62)


def run(suite: Suite, name: str, form: Form, flavour: str, layouts: list[Scalar], add: bool = True) -> None:
    params: list[Param] = [suite.output(form.count * 512)]
    a = suite.pool(form.a, flavour, size=form.pool)
    params += [a, suite.pool(form.b, flavour, size=form.pool), suite.pool(form.d, flavour, "sum", 2304)]
    params += [suite.somewhere("pairs" if form.a == "tf32" else "ordered"), *layouts, u32(add)]
    suite.launch(name, params, threads=128)


def hand_back(suite: Suite) -> None:
    """One thread tells a fifth warp that it may overwrite B. As in CUTLASS's pipelines, it speaks for its warpgroup."""
    body = f""".reg .b32 %d<4>; {shared(2048)} {BARRIER}
        {to_shared("fill", 2048, "in")}
        @%first mbarrier.init.shared.b64 [%gate], 1; fence.proxy.async; bar.sync 0;
        setp.lt.u32 %p2, %t, 32; @%p2 bra overwrite; sub.u32 %r2, %t, 128; setp.lt.u32 %p2, %r2, 128; @!%p2 ret;
        shr.u32 %r0, %s, 4; cvt.u64.u32 %q0, %r0; add.u64 %q0, %q0, {descriptor(0, 128, 256).value}; mov.u32 %t, %r2;
        setp.lt.u32 %p2, %t, 32; @%p2 bra multiply; mov.u32 %r0, 0;
        dawdle: mbarrier.test_wait.parity.shared.b64 %p1, [%gate], 0; add.u32 %r0, %r0, 1; setp.lt.and.u32 %p0, %r0, 200, !%p1; @%p0 bra dawdle;
        multiply: wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {vector("d", 4)}, %q0, %q0, 0;
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
        setp.eq.u32 %p2, %t, 0; @%p2 mbarrier.arrive.shared.b64 _, [%gate];
        {fragment("st", "d", 4, "out")}
        ret;
        overwrite: {WAIT}
        mad.lo.u32 %r2, %t, 8, %s; st.shared.v2.b32 [%r2], {{%t,%t}};"""
    suite.launch(
        suite.kernel("hand_back", "u64 out, u64 in", body), [suite.output(2048), suite.pool("noise")], threads=256
    )


def wgmma(suite: Suite) -> None:
    hand_back(suite)
    rng = suite.rng
    forms = [Form(d, t, t) for d, t in (("f16", "f16"), ("f32", "f16"), ("f32", "bf16"), ("f32", "tf32"))]
    forms += [Form(d, a, b) for d in ("f16", "f32") for a, b in FP8]
    forms += [Form("s32", a, b, suffix=sat) for (a, b), sat in zip(INT8, ("", ".satfinite", ".satfinite", ""))]
    forms += [replace(form, selector=0) for form in forms] + [Form("s32", "b1", "b1", suffix=".and.popc")]

    def plain() -> list[Scalar]:
        return [
            descriptor(16 * rng.randrange(64), 128, 256),
            descriptor(REGION + 2048 + 16 * rng.randrange(64), 128, 512),
        ]

    for form in forms:
        name = kernel(suite, form)
        every = flavours(form.a) if form.a == form.b else ("plain",)
        for flavour in every if form.selector is None else every[::4]:
            run(suite, name, form, flavour, plain())
        if form.a == form.b:
            other = replace(form, a_in_registers=True, negate=(rng.random() < 0.5, rng.random() < 0.5))
            other = replace(other, selector=1) if form.selector is not None and BITS[form.a] > 8 else other
            run(suite, kernel(suite, other), other, "plain", plain(), add=rng.random() < 0.6)

    widest = Form("f16", "f16", "f16", n=256, pool=16384)
    for form in (widest, Form("f32", "bf16", "bf16", n=40, negate=(True, False)), Form("s32", "u8", "s8", n=24)):
        run(suite, kernel(suite, form), form, "plain", plain())

    def scattered(start: int, swizzle: int, aligned: bool) -> Scalar:
        unit = 1024 >> (swizzle - 1) if swizzle and aligned else 16
        leading, stride = (unit * rng.randint(1, 2048 // unit) for _ in range(2))
        if aligned:
            return descriptor(start + 1024 * rng.randrange(2), leading, stride, swizzle)
        return descriptor(start + 16 * rng.randrange(128), leading, stride, swizzle, rng.choice([0, rng.randrange(8)]))

    for transposed, selector in product((False, True), (None, 0)):
        form = Form(
            "f16",
            "f16",
            "f16",
            n=72 if transposed and selector is None else 16,
            selector=selector,
            transpose=(transposed,) * 2,
            pool=16384,
        )
        name = kernel(suite, form)
        for swizzle, aligned in product(range(4), (True, False)):
            run(
                suite,
                name,
                form,
                "plain",
                [scattered(0, swizzle, aligned), scattered(REGION, swizzle, aligned)],
                add=False,
            )
