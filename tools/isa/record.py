#!/usr/bin/env python3
"""Record what this machine's GPU computes for each form of the scalar instructions.
Needs ptxas, numpy, pyarrow and CuPy.

    tools/isa/record.py tests/isa

Each family becomes a trace. Its output buffer has a row for each form, in the order of the PTX, and a u64 in that
row for each thread.
"""

import argparse
import re
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow
from forms import families
from integers import integer_families
from operands import operands, width

SOURCE = re.compile(r"%([abc])_(\w+)")
FORMS_PER_KERNEL = 100


def sources(forms: list[str]) -> list[tuple[str, str]]:
    return sorted({source for form in forms for source in SOURCE.findall(form)})


def kernel(name: str, forms: list[str], columns: list[tuple[str, str]], threads: int) -> str:
    lines = [
        ".reg .pred %p, %q, %odd; .reg .b16 %d16, %h<32>; .reg .b32 %d32, %t, %v<32>; .reg .b64 %d64, %w<32>, %in, %out;",
        "mov.u32 %t, %tid.x; and.b32 %d32, %t, 1; setp.ne.u32 %odd, %d32, 0;",
        "ld.param.u64 %in, [in]; cvta.to.global.u64 %in, %in; mad.wide.u32 %in, %t, 8, %in;",
        "ld.param.u64 %out, [out]; cvta.to.global.u64 %out, %out; mad.wide.u32 %out, %t, 8, %out;",
    ]
    if any("%cell" in form or "[own" in form for form in forms):
        lines.append(f".shared .b64 cells[{threads}]; .local .b64 own; .reg .b32 %cell; mov.u32 %cell, cells; mad.lo.u32 %cell, %t, 8, %cell;")
    for source in sources(forms):
        register, bits, offset = "%{}_{}".format(*source), max(width(source[1]), 16), 8 * threads * columns.index(source)
        lines.append(f".reg .b{bits} {register}; ld.global.b{bits} {register}, [%in+{offset}];")
    for row, form in enumerate(forms):
        to = re.search(r"%d(\d+)", form)
        flags = "" if to else " selp.b16 %d16, 1, 0, %p;" + (" @%q or.b16 %d16, %d16, 2;" if "%q" in form else "")
        bits = to[1] if to else 16
        lines.append(f"{form};{flags} st.global.b{bits} [%row], %d{bits};".replace("%row", f"%out+{8 * threads * row}"))
    return f"\n.visible .entry {name}(.param .u64 in, .param .u64 out)\n{{\n" + "".join(f"\t{line}\n" for line in lines) + "\tret;\n}\n"


def module(kernels: list[str]) -> str:
    return ".version 9.0\n.target sm_90\n.address_size 64\n" + "".join(kernels)


def accepted(forms: list[str]) -> list[str]:
    """The forms that ptxas assembles."""
    if not forms:
        return []
    text = module([kernel("candidates", forms, sources(forms), 1)])
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "forms.ptx").write_text(text)
        done = subprocess.run(["ptxas", "-arch=sm_90", "-O0", "forms.ptx"], cwd=scratch, capture_output=True, text=True)
    if not done.returncode:
        return forms
    by_line = dict(enumerate(forms, text.count("\n") - len(forms) - 1))
    refused = {by_line.get(int(number)) for number in re.findall(r"line (\d+); (?:error|fatal)", done.stderr)}
    if refused.isdisjoint(forms):  # ptxas names no line when it fails in a late stage
        return [] if len(forms) == 1 else accepted(forms[: len(forms) // 2]) + accepted(forms[len(forms) // 2 :])
    return accepted([form for form in forms if form not in refused])


def save(file: Path, data: bytes) -> None:
    file.write_bytes(pyarrow.Codec("zstd", 12).compress(data, asbytes=True))


def record(family: str, candidates: list[str], root: Path, threads: int) -> None:
    import cupy

    forms, folder = accepted(candidates), root / family
    folder.mkdir(parents=True, exist_ok=True)
    columns = sources(forms)
    groups = {f"{family}_{n}": forms[n : n + FORMS_PER_KERNEL] for n in range(0, len(forms), FORMS_PER_KERNEL)}
    (folder / "forms.ptx").write_text(module([kernel(name, group, columns, threads) for name, group in groups.items()]))
    inputs = np.array([[triple["abc".index(name)] for triple in operands(kind, threads)] for name, kind in columns], "<u8")
    save(folder / "in.bin.zst", inputs.tobytes())

    loaded, out, row = cupy.RawModule(path=str(folder / "forms.ptx")), cupy.zeros((len(forms), threads), "<u8"), 0
    launches = []
    for name, group in groups.items():
        loaded.get_function(name)((1,), (threads,), (cupy.asarray(inputs), out[row:]))
        launches.append(
            f"  - module: forms.ptx\n    kernel: {name}\n    grid: [1]\n    block: [{threads}]\n"
            f"    params: [{{ptr: in}}, {{ptr: out, offset: {8 * threads * row}}}]\n"
        )
        row += len(group)
    save(folder / "out.bin.zst", out.get().tobytes())
    launches[0] += (
        f"    alloc: [{{name: in, size: {inputs.nbytes}, type: u64}}, {{name: out, size: {out.nbytes}, type: u64}}]\n"
        "    before: [{buffer: in, file: in.bin.zst}]\n"
    )
    launches[-1] += "    after: [{buffer: out, file: out.bin.zst}]\n"
    device = cupy.cuda.runtime.getDeviceProperties(0)
    about = f"name: {device['name'].decode()}, sm: {device['major']}{device['minor']}, multiprocessors: {device['multiProcessorCount']}"
    (folder / "trace.yaml").write_text(f"version: 1\ndevice: {{{about}}}\nlaunches:\n" + "".join(launches))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=256, help="operand sets for each form; above 256, a kernel may run out of registers")
    parser.add_argument("--samples", type=int, default=600, help="scales the families that are too large to list")
    parser.add_argument("--only", nargs="+", metavar="FAMILY")
    args = parser.parse_args()
    every = families(args.samples) | integer_families(args.samples)
    candidates = {family: every[family] for family in args.only or every}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        list(pool.map(partial(record, root=args.folder, threads=args.threads), candidates, candidates.values()))


if __name__ == "__main__":
    main()
