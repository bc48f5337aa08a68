#!/usr/bin/env python3
"""Print a module that spells the memory, synchronisation and copy instructions in many ways that ptxas accepts.
It is for lowering, not for running. Needs ptxas, and no GPU.

    tools/isa/spellings.py > tests/isa/spellings.ptx

In a pattern, `{a|b}` is a choice. ptxas decides which choices go together.
"""

import argparse
import random
import re
import subprocess
import tempfile
from pathlib import Path

PARTS = {
    "SPACE": "{|.global|.global|.global|.local|.const|.shared|.shared::cta|.shared::cluster}",
    "SCOPE": "{.cta|.cluster|.gpu|.sys}",
    "SHARED": "{|.shared|.shared::cta|.shared::cluster}",
    "CTA": "{|.shared|.shared::cta}",
    "ORDER": "{|.relaxed|.acquire|.release|.acq_rel}{|.cta|.cluster|.gpu|.sys}",
    "EVICT": "{|||.L1::evict_normal|.L1::evict_unchanged|.L1::evict_first|.L1::evict_last|.L1::no_allocate}",
    "AHEAD": "{|||.L2::64B|.L2::128B|.L2::256B}",
    "BYTES": ".mbarrier::complete_tx::bytes",
    "COMBINE": "{.add|.min|.max|.inc|.dec|.and|.or|.xor}",
    "RANK": "{.1d|.2d|.3d|.4d|.5d}",
    "NUMBER": "{.u32|.s32|.b32|.u64|.s64|.b64|.f32|.f64}",
    "ANY": "{.b8|.u8|.s8|.b16|.u16|.s16|.b32|.u32|.s32|.f32|.b64|.u64|.s64|.f64|.b128}",
    "HALF": "{.f16|.bf16|.f16x2|.bf16x2}",
}
# %v is a value of the instruction's type and vector length, %c a coordinate, and %o the offsets of an im2col copy.
PATTERNS = """
ld{|.weak}SPACE{|.ca|.cg|.cs|.lu|.cv}AHEAD{||.v2|.v4}ANY %v, [%w]
ld{|.weak|.relaxedSCOPE|.acquireSCOPE}SPACEEVICT{|.L2::cache_hint}AHEAD{||.v2|.v4}ANY %v, [%w+16]
ld{.volatile|.mmio.relaxed.sys}SPACEAHEAD{||.v2|.v4}ANY %v, [%w+-16]
ld.global{|.ca|.cg|.cs}.ncEVICT{|.L2::cache_hint}AHEAD{||.v2|.v4}ANY %v, [%w]
ld{|.global}ANY %v, [{%w|g}].unified
ld{.param|.param::entry}{||.v2|.v4}ANY %v, [{k|%w|%r}]
ldu{|.global}{||.v2|.v4}ANY %v, [{%w|g|g+16|256}]
st{|.weak}SPACE{|.wb|.cg|.cs|.wt}{||.v2|.v4}ANY [%w], %v
st{|.volatile|.mmio.relaxed.sys|.relaxedSCOPE|.releaseSCOPE}SPACEEVICT{|.L2::cache_hint}{||.v2|.v4}ANY [%w], %v
st{|.v2|.v4}{.f16|.bf16|.f16x2} [%w], %v
st.async{|.weak}{|.cluster}{|.shared::cluster}BYTES{|.v2|.v4}NUMBER [%w], %v, [%w]
red.async.relaxed.cluster{|.shared::cluster}BYTESCOMBINENUMBER [%w], %v, [%w]
atomORDERSPACE{COMBINE|.exch}{|.L2::cache_hint}{NUMBER|.b128} {%v|_}, [%w], %v
atomORDERSPACE.cas{.b16|.b32|.b64|.b128} %v, [%w], %v, %v
atomORDER{|.global}{.add|.min|.max}{|.noftz}{|.L2::cache_hint}{|.v2|.v4|.v8}{HALF|.f32} %v, [%w], %v
redORDERSPACECOMBINE{|.L2::cache_hint}NUMBER [%w], %v
redORDER{|.global}{.add|.min|.max}{|.noftz}{|.L2::cache_hint}{|.v2|.v4|.v8}{HALF|.f32} [%w], %v
prefetch{|.global|.local}{.L1|.L2|.L2::evict_last|.L2::evict_normal} [%w]
prefetch{|.const|.param}.tensormap [%w]
prefetchu.L1 [%w]
{applypriority{|.global}.L2::evict_normal|discard{|.global}.L2} [%w], 128
createpolicy.fractional.L2::evict_{last|normal|first|unchanged}{|.L2::evict_first|.L2::evict_unchanged}.b64 %w{|, 0.5|, %r}
createpolicy.range{|.global}.L2::evict_{last|first}{|.L2::evict_unchanged}.b64 %w, [%w], %r, %r
createpolicy.cvt.L2.b64 %w, %w
isspacep{SPACE|.param|.param::entry} %p, %w
cvta{|.to}{SPACE|.param|.param::entry}{.u32|.u64} %v, {%v|%v|g|s|k|s+4}
mapa{|.shared::cluster}{.u32|.u64} %v, {%v|s|s+4}, {%r|1}
getctarank{|.shared::cluster}{.u32|.u64} %r, {%v|s|s+4}
{membar{.cta|.gl|.sys|.proxy.alias|.proxy.async|.proxy.async.global}|fence{|.sc|.acq_rel|.acquire|.release}SCOPE}
fence.proxy{.alias|.async|.async.global|.async.shared::cta|.async.shared::cluster}
fence.proxy.tensormap::generic{.releaseSCOPE|.acquireSCOPE [%w], 128}
fence{|.proxy.async::generic}{.acquire.sync_restrict::shared::cluster|.release.sync_restrict::shared::cta}.cluster
fence.mbarrier_init.release.cluster
{bar|barrier}{|.cta}{.sync|.arrive}{|.aligned} {1|%r}{|, 64|, %r}
{bar|barrier}{|.cta}.red{.popc{|.aligned}.u32 %r|{.and|.or}{|.aligned}.pred %p}, {1|%r}{|, 64|, %r}, {%p|!%p|1}
barrier.cluster{.arrive|.wait}{|.release|.relaxed|.acquire}{|.aligned}
bar.warp.sync {%r|-1}
mbarrier{.initCTA.b64 [%w], {%r|1}|.invalCTA.b64 [{%w|%r|s}]|.pending_count.b64 %r, %w}
mbarrier{.expect_tx|.complete_tx}{|.relaxed{.cta|.cluster}}SHARED.b64 [{%w|%r|s}], {%r|16}
mbarrier{.arrive|.arrive_drop}{|.expect_tx|.noComplete}{|{.release|.relaxed}{.cta|.cluster}}SHARED.b64 {%w|_}, [{%w|%r}]{|, %r|, 2}
mbarrier{.test_wait|.try_wait}{|{.acquire|.relaxed}{.cta|.cluster}}CTA.b64 %p, [{%w|%r}], %w{|, %r}
mbarrier{.test_wait|.try_wait}.parity{|{.acquire|.relaxed}{.cta|.cluster}}CTA.b64 %p, [{%w|%r}], {%r|0}{|, 99}
cp.async.mbarrier.arrive{|.noinc}CTA.b64 [{%w|%r|s}]
cp.async{.ca|.cg}CTA.global{|.L2::cache_hint}AHEAD [{%w|%r|s}], [{%w|g}], {4|8|16}{|, %r|, %p|, 0|, !%p}
cp.async{.commit_group|.wait_all|.wait_group 2|.bulk.commit_group|.bulk.wait_group{|.read} 1}
cp.async.bulk{.shared::cta|.shared::cluster}{.global|.shared::cta}BYTES{|.multicast::cluster}{|.L2::cache_hint} [%r], [%w], {%r|32}, [%r]
cp.async.bulk.global.shared::cta.bulk_group{|.L2::cache_hint} [%w], [%r], {%r|32}
cp.reduce.async.bulk.shared::cluster.shared::ctaBYTESCOMBINENUMBER [%r], [%r], %r, [%r]
cp.reduce.async.bulk.global.shared::cta.bulk_group{|.L2::cache_hint}COMBINE{|.noftz}{NUMBER|.f16|.bf16} [%w], [%r], %r
cp.async.bulk.prefetch.L2.global{|.L2::cache_hint} [%w], %r
cp.async.bulk.tensorRANK{.shared::cta|.shared::cluster}.global{|.tile}BYTES{|.multicast::cluster}{|.L2::cache_hint} [%r], [{%w|k|g}, %c], [%r]
cp.async.bulk.tensorRANK{.shared::cta|.shared::cluster}.global.im2colBYTES{|.multicast::cluster}{|.L2::cache_hint} [%r], [%w, %c], [%r], %o
cp.{async|reduce.async}.bulk.tensorRANK.global.shared::cta{|COMBINE}{|.tile|.im2col_no_offs}.bulk_group{|.L2::cache_hint} [%w, %c], [%r]
cp.async.bulk.prefetch.tensorRANK.L2.global{|.tile|.im2col}{|.L2::cache_hint} [%w, %c]{|, %o}
tensormap.replace.tile{.global_address|.rank|.elemtype|.interleave_layout|.swizzle_mode|.fill_mode}{|.global|.shared::cta}.b1024{.b32|.b64} [%w], {%v|1}
tensormap.replace.tile{.box_dim|.global_dim|.global_stride|.element_stride}{|.global|.shared::cta}.b1024{.b32|.b64} [%w], 1, {%v|16}
tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.releaseSCOPE.sync.aligned [%w], [%r], 128
ldmatrix.sync.aligned.m8n8{.x1|.x2|.x4}{|.trans}CTA.b16 %x, [{%w|%r|s}]
stmatrix.sync.aligned.m8n8{.x1|.x2|.x4}{|.trans}CTA.b16 [{%w|%r|s}], %x
shfl.sync{.up|.down|.bfly|.idx}.b32 {%r|%r\\%p|%f}, {%r|%f|7|1.0}, {%r|1}, {%r|31}, {%r|-1}
vote.sync{{.all|.any|.uni}.pred %p|.ballot.b32 %r}, {%p|!%p|1}, {%r|-1}
match{.any|.all}.sync{.b32|.b64} {%r|%r\\%p|_\\%p|%r\\_}, {%v|7}, {%r|-1}
redux.syncCOMBINE{.u32|.s32|.b32} %r, {%r|7}, {%r|-1}
elect.sync {%r|_}\\%p, {%r|-1}
setp{.lt|.eq}{.s32|.f32|.f16x2} {%p|%p\\%p|_\\%p|%p\\_|_}, %r, %r
{selp.b32 %r, %r, 1, {%p|!%p|1}|mov.pred %p, {%p|!%p|0|1|-1}|{and|or|xor}.pred %p, {%p|!%p}, {!%p|1}}
lop3{.or|.and}.b32 {%r|_}\\%p, %r, 3, %r, 0x96, {%p|!%p|0}
mov{.b16|.b32|.b64|.f32|.f64|.u16|.b128} %v, {%v|1|1.0|0f3f800000|g|s|k|f|WARP_SZ|%tid.x|%clock64|%gridid}
{mov.b16 {%h, <%b, %b>|<%b, _>, %h}|mov.b32 {%r, <%b, %b, %b, %b>|%r, <%h, 7>|<%h, _>, 7}|mov.b128 {%q, <%w, 1>|<%r, _, %r, %r>, %q}}
cvt{.u32|.u64|.u16|.rn.f32}{.u16|.u32} {%r|%w|%h}, {%tid.x|%ctaid.y|%laneid|%clock|7}
mov.u32 %r, %{nwarpid|nsmid|lanemask_ge|clock_hi|pm3|envreg31|globaltimer_lo|total_smem_size|aggr_smem_size|dynamic_smem_size|cluster_nctarank|nclusterid.z}
mov.u32 %r, %reserved_smem_offset_{begin|end|cap|0|1}
{mov.u64 %w, %{pm7_64|globaltimer|current_graph_exec}|mov.pred %p, %is_explicit_cluster}
{alloca{.u32|.u64} %v, {%v|8}{|, 16}|stack{save|restore}{.u32|.u64} %v}
{nanosleep.u32 {%r|9}|pmevent{|.mask} 3|griddepcontrol{.wait|.launch_dependents}|setmaxnreg{.inc|.dec}.sync.aligned.u32 64}
{wgmma{.fence|.commit_group}.sync.aligned|wgmma.wait_group.sync.aligned 1|@%p brkpt|@!%p trap|@%p exit|@%p ret{|.uni}}
"""
HEAD = """.version 9.0
.target sm_90a
.address_size 64
.global .align 128 .b8 g[256];
.func f() { ret; }
.entry spellings(.param .align 64 .b8 k[128]) .maxnreg 64
{
.reg .pred %p; .reg .b8 %b; .reg .b16 %h; .reg .b32 %r; .reg .f32 %f; .reg .b64 %w; .reg .b128 %q; .shared .align 128 .b8 s[256];
"""


def vector(register: str, count: int) -> str:
    return "{" + ", ".join([register] * count) + "}"


def spell(rng: random.Random, pattern: str) -> str:
    text = re.sub("|".join(PARTS), lambda name: PARTS[name[0]], pattern)
    while "{" in text:
        text = re.sub(r"\{([^{}]*)\}", lambda choice: rng.choice(choice[1].split("|")), text)
    text, head = text.translate(str.maketrans("\\<>", "|{}")), text.split()[0]

    def number(regex: str, default: int) -> int:
        found = re.search(regex, head)
        return int(found[1]) if found else default

    bits = number(r"\.b?[a-z](\d+)(x2)?$", 32) * (2 if head.endswith("x2") else 1)
    register, length, rank = {8: "%h", 16: "%h", 64: "%w", 128: "%q"}.get(bits, "%r"), number(r"\.v(\d)", 1), number(r"\.(\d)d", 3)
    operands = {"v": vector(register, length) if length > 1 else register, "c": vector("%r", rank), "o": vector("%h", rank - 2), "x": vector("%r", number(r"\.x(\d)", 1))}
    text = re.sub(r"%([vcox])\b", lambda name: operands[name[1]], text)
    return text + ", %h" * ("multicast" in head) + ", %w" * ("cache_hint" in head)


def module(forms: list[str]) -> str:
    return HEAD + "".join(f"{form};\n" for form in forms) + "}\n"


def accepted(forms: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "forms.ptx").write_text(module(forms))
        done = subprocess.run(["ptxas", "-arch=sm_90a", "-O0", "forms.ptx"], cwd=scratch, capture_output=True, text=True)
    lines = {int(number) for number in re.findall(r"line (\d+); (?:error|fatal)", done.stderr)}
    kept = [form for line, form in enumerate(forms, HEAD.count("\n") + 1) if line not in lines]
    if done.returncode and kept == forms:  # ptxas names no line when it fails in a late stage
        return [] if len(forms) == 1 else accepted(forms[: len(forms) // 2]) + accepted(forms[len(forms) // 2 :])
    return accepted(kept) if done.returncode else forms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--samples", type=int, default=30, help="tries for each pattern")
    args, rng = parser.parse_args(), random.Random(0)
    groups = [sorted({spell(rng, pattern) for _ in range(args.samples)}) for pattern in PATTERNS.strip().splitlines()]
    print(module([form for group in groups for form in accepted(group)]), end="")


if __name__ == "__main__":
    main()
