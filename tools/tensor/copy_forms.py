"""mbarrier, cp.async, bulk copies and reductions, st.async and red.async."""

from suite import Suite, each_chunk, from_shared, shared, to_shared, vector

POLICY = "mov.b64 %q3, 0x1000000000000000;"
COMPLETE = "mbarrier::complete_tx::bytes"
CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
BARRIER = (
    ".shared .align 8 .b64 gate; .reg .b32 %gate; .reg .pred %first; mov.u32 %gate, gate; setp.eq.u32 %first, %t, 0;"
)
BULK_WAIT = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
# The wait gives up in the end, so that a wrong byte count cannot hang the GPU. %p1 says whether the phase ended.
WAIT = """mov.u32 %r0, 0;
    wait: mbarrier.test_wait.parity.shared.b64 %p1, [%gate], 0; add.u32 %r0, %r0, 1;
    setp.lt.and.u32 %p0, %r0, 100000, !%p1; @%p0 bra wait;"""


def expect(size: int | str) -> str:
    return (
        f"@%first mbarrier.init.shared.b64 [%gate], 1; @%first mbarrier.arrive.expect_tx.shared.b64 _, [%gate], {size};"
    )


def barrier_walk(suite: Suite, index: int, lanes: int) -> None:
    """Random legal operations on one barrier by `lanes` lanes together, with what each returns and what the barrier then says."""
    rng = suite.rng
    expected = pending = lanes * rng.randint(3, 9)
    owed = 0
    lines = [BARRIER, f"@%first mbarrier.init.shared.b64 [%gate], {expected}; bar.sync 0; mov.b64 %q1, 0;"]
    lines += ["cvt.u64.u32 %q2, %gate; cvta.shared.u64 %q2, %q2;"]
    steps = 24
    lines += [f"mad.wide.u32 %q0, %t, {16 * steps}, %out;"]
    for step in range(steps):
        space, address = rng.choice([(".shared", "%gate"), (".shared::cta", "gate"), ("", "%q2")])
        count, size = rng.randint(1, 3), 16 * rng.randint(1, 99)
        choices = ["expect_tx"] if pending else []
        choices += ["complete_tx"] * 3 if owed else []
        if pending >= lanes:
            choices += ["arrive", "arrive", "arrive.expect_tx"]
        if pending >= lanes * count:
            choices += ["arrive count"] * 3 + ["arrive_drop count"] * (expected > lanes * count)
        if pending > lanes * count:
            choices += ["arrive.noComplete count"] + ["arrive_drop.noComplete count"] * (expected > lanes * count)
        operation, _, counted = rng.choice(choices).partition(" ")
        if operation == "complete_tx":
            size = owed // lanes
        amount = f", {count}" if counted else f", {size}" if "tx" in operation else ""
        arrives = operation.startswith("arrive")
        lines += [f"mbarrier.{operation}{space}.b64 {'%q1, ' * arrives}[{address}]{amount}; bar.sync 0;"]
        owed += lanes * size * (("expect_tx" in operation) - (operation == "complete_tx"))
        pending -= lanes * (count if counted else 1) * arrives
        expected -= lanes * count * ("drop" in operation)
        if pending == 0 and owed == 0:
            pending = expected
        lines += ["mbarrier.pending_count.b64 %r4, %q1;" if "noComplete" in operation else "mov.u32 %r4, 0;"]
        lines += [
            f"mbarrier.test_wait{space}.b64 %p0, [{address}], %q1; mbarrier.test_wait.parity{space}.b64 %p1, [{address}], {step % 2};"
        ]
        lines += ["selp.u32 %r5, 1, 0, %p0; @%p1 or.b32 %r5, %r5, 2; mov.b64 {%r6,%r7}, %q1;"]
        # The lower half of a state is left over from elsewhere, and only pending_count makes sense of a noComplete one.
        lines += ["mov.u32 %r6, 0;" + " mov.u32 %r7, 0;" * (not arrives or "noComplete" in operation)]
        lines += [f"st.global.v4.b32 [%q0+{16 * step}], {vector('r', 4, 4)}; bar.sync 0;"]
    lines += ["@%first mbarrier.inval.shared.b64 [%gate];"]
    suite.launch(
        suite.kernel(f"barrier_walk_{index}", "u64 out", "\n".join(lines)),
        [suite.output(16 * steps * lanes)],
        threads=lanes,
    )


def thread_copies(suite: Suite) -> None:
    by_barrier = "cp.async.mbarrier.arrive.shared.b64 [%gate]; mbarrier.arrive.shared.b64 _, [%gate];" + WAIT
    forms = [
        ("ca.shared.global", 4, "", "cp.async.wait_all;"),
        ("ca.shared::cta.global.L2::64B", 8, ", %r3", "cp.async.commit_group; cp.async.wait_group 0;"),
        ("ca.shared.global", 4, ", 3", "cp.async.commit_group; cp.async.commit_group; cp.async.wait_group 1;"),
        ("cg.shared.global.L2::128B", 16, ", %r3", by_barrier),
        ("cg.shared.global", 16, ", %p2", "cp.async.mbarrier.arrive.noinc.shared.b64 [%gate];" + WAIT),
        ("cg.shared.global", 16, ", 0", "cp.async.wait_all;"),
        ("ca.shared.global.L2::cache_hint", 16, ", %q3", "cp.async.wait_all;"),
        ("cg.shared.global.L2::cache_hint.L2::256B", 16, ", %r3, %q3", "cp.async.wait_all;"),
    ]
    for index, (form, size, rest, wait) in enumerate(forms):
        body = f"""{shared(512)} {BARRIER} {POLICY}
            {to_shared("fill", 512, "in")}
            @%first mbarrier.init.shared.b64 [%gate], 32; bar.sync 0;
            xor.b32 %r2, %t, 5; mad.lo.u32 %r2, %r2, 16, %s; mad.wide.u32 %q1, %t, {3 * size}, %in;
            rem.u32 %r3, %t, {size + 1}; setp.lt.u32 %p2, %r3, 6; {"mov.b64 %q1, 0;" * (rest == ", 0")}
            cp.async.{form} [%r2], [%q1+1024], {size}{rest};
            {wait} bar.sync 0;
            {from_shared("dump", 512, "out")}"""
        suite.launch(
            suite.kernel(f"cp_async_{index}", "u64 out, u64 in", body), [suite.output(512), suite.pool("noise")]
        )


def in_cluster(suite: Suite, name: str, size: int, issue: str) -> None:
    """Each of two blocks fills 512 bytes, runs `issue` with the other's tile in %far and barrier in %far_gate, and awaits `size` bytes."""
    body = f"""{shared(512)} {BARRIER} {POLICY} .reg .b32 %rank, %far, %far_gate;
        mov.u32 %rank, %cluster_ctarank; mad.wide.u32 %in, %rank, 1024, %in; mad.wide.u32 %out, %rank, 768, %out;
        xor.b32 %r2, %rank, 1; mapa.shared::cluster.u32 %far, %s, %r2; mapa.shared::cluster.u32 %far_gate, %gate, %r2;
        {to_shared("fill", 512, "in")}
        {expect(size)} fence.proxy.async; {CLUSTER_SYNC}
        {issue}
        {WAIT} {CLUSTER_SYNC}
        selp.u32 %r0, 1, 0, %p1; st.global.u32 [%out+512], %r0;
        {from_shared("dump", 512, "out")}"""
    kernel = suite.kernel(name, "u64 out, u64 in", body, ".reqnctapercluster 2 ")
    suite.launch(
        kernel, [suite.output(1536), suite.pool("s32" if "inc" in name or "dec" in name else "noise")], blocks=2
    )


def cluster_copies(suite: Suite) -> None:
    bulk = "@%first cp.async.bulk"
    in_cluster(
        suite,
        "bulk_to_own",
        208,
        f"{bulk}.prefetch.L2.global [%in], 64; {bulk}.shared::cta.global.{COMPLETE} [%s+16], [%in+528], 208, [%gate];",
    )
    in_cluster(
        suite,
        "bulk_to_other",
        96,
        f"{bulk}.shared::cluster.global.{COMPLETE}.L2::cache_hint [%far+32], [%in+512], 96, [%far_gate], %q3;",
    )
    in_cluster(
        suite,
        "bulk_between",
        128,
        f"{bulk}.shared::cluster.shared::cta.{COMPLETE} [%far+256], [%s+16], 128, [%far_gate];",
    )
    in_cluster(
        suite,
        "bulk_multicast",
        128,
        f"""mad.lo.u32 %r2, %rank, 128, %s; .reg .b16 %mask; mov.b16 %mask, 3;
        {bulk}.shared::cluster.global.{COMPLETE}.multicast::cluster [%r2], [%in+512], 64, [%gate], %mask;""",
    )
    in_cluster(
        suite,
        "remote_complete",
        64,
        "@%first mbarrier.expect_tx.relaxed.cluster.shared::cluster.b64 [%far_gate], 16; @%first mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [%far_gate], 80;",
    )
    small = [
        "add.u32",
        "add.s32",
        "add.u64",
        "min.u32",
        "min.s32",
        "max.u32",
        "max.s32",
        "inc.u32",
        "dec.u32",
        "and.b32",
        "or.b32",
        "xor.b32",
    ]
    operands = f"mad.wide.u32 %q0, %t, 16, %in; ld.global.v4.b32 {vector('r', 4, 4)}, [%q0+512]; ld.global.v2.b64 {{%q1,%q2}}, [%q0+512]; mad.lo.u32 %r2, %t, 16, %far;"
    for form in small:
        in_cluster(
            suite,
            f"reduce_between_{form}",
            128,
            f"@%first cp.reduce.async.bulk.shared::cluster.shared::cta.{COMPLETE}.{form} [%far+256], [%s], 128, [%far_gate];",
        )
        size, value = (8, "%q1") if form.endswith("64") else (4, "%r4")
        in_cluster(
            suite,
            f"red_async_{form}",
            32 * size,
            f"{operands}\nred.async.relaxed.cluster.shared::cluster.{COMPLETE}.{form} [%r2], {value}, [%far_gate];",
        )
    for form, size, value in (
        ("b32", 4, "%r4"),
        ("f64", 8, "%q1"),
        ("v2.f32", 8, "{%r4,%r5}"),
        ("v4.u32", 16, vector("r", 4, 4)),
        ("v2.s64", 16, "{%q1,%q2}"),
    ):
        in_cluster(
            suite,
            f"st_async_{form}",
            32 * size,
            f"{operands}\nst.async.weak.shared::cluster.{COMPLETE}.{form} [%r2], {value}, [%far_gate];",
        )


def fill_output(size: int | str, pointer: str) -> str:
    return each_chunk(
        "old",
        size,
        f"""add.u64 %q1, %q0, %{pointer}; ld.global.v4.b32 {vector("r", 4, 4)}, [%q1];
        add.u64 %q1, %q0, %out; st.global.v4.b32 [%q1], {vector("r", 4, 4)};""",
    )


def global_reductions(suite: Suite) -> None:
    forms = [f"{op}.{t}" for op in ("min", "max") for t in ("u32", "s32", "u64", "s64", "f16", "bf16")]
    forms += [f"add.{t}" for t in ("u32", "s32", "u64", "f32", "f64", "noftz.f16", "noftz.bf16")] + [
        "inc.u32",
        "dec.u32",
    ]
    forms += [f"{op}.{t}" for op in ("and", "or", "xor") for t in ("b32", "b64")]
    for form in [""] + forms:
        opcode = (
            f"cp.reduce.async.bulk.global.shared::cta.bulk_group.{form}"
            if form
            else "cp.async.bulk.global.shared::cta.bulk_group"
        )
        body = f"""{shared(1024)}
            {to_shared("fill", 1024, "in")}
            {fill_output(1024, "before")}
            fence.proxy.async; bar.sync 0; setp.eq.u32 %p1, %t, 0;
            @%p1 {opcode} [%out+16], [%s], 992; {BULK_WAIT}"""
        kernel = suite.kernel(f"bulk_out_{form}", "u64 out, u64 in, u64 before", body)
        kind = form.split(".")[-1]
        for flavour in ("special", "tiny") if "f" in kind else ("plain",):
            kind = "s32" if form[:3] in ("inc", "dec") else kind
            suite.launch(
                kernel,
                [suite.output(1024), suite.somewhere(kind, flavour, "sum"), suite.somewhere(kind, flavour, "sum")],
            )


def copies(suite: Suite) -> None:
    for index, lanes in enumerate((1, 1, 3)):
        barrier_walk(suite, index, lanes)
    thread_copies(suite)
    cluster_copies(suite)
    global_reductions(suite)
