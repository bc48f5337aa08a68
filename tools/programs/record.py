#!/usr/bin/env python3
"""Make traces of small programs, with the results that this machine's GPU gives. Needs pyyaml and zstandard.

    tools/programs/record.py tests/programs/*/

A folder holds `kernels.ptx`, or `kernels.cu` for nvcc. Each comment `// launch KERNEL bytes=N grid=N block=N` in it is a
launch, whose only param points to its own N bytes of the buffer `out`. Other fields of a launch can be given likewise.
Each comment `// nvcc FLAG` gives nvcc a flag.
"""

import argparse
import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import yaml
import zstandard

Launch = dict[str, Any]


def launches_in(source: str) -> list[Launch]:
    launches, size = [], 0
    for kernel, settings in re.findall(r"// launch (\w+) (.*)", source):
        fields = {"grid": "1", "block": "32"} | dict(setting.split("=") for setting in settings.split())
        room = int(fields.pop("bytes"))
        values = {key: yaml.safe_load(f"[{text}]" if key in ("grid", "block", "cluster") else text) for key, text in fields.items()}
        launches.append({"module": "kernels.ptx", "kernel": kernel, **values, "params": [{"ptr": "out", "offset": size}]})
        size += room
    launches[0]["alloc"] = [{"name": "out", "size": size}]
    return launches


def compile_source(source: Path) -> None:
    flags, ptx = re.findall(r"// nvcc (\S+)", source.read_text()), source.with_suffix(".ptx")
    subprocess.run(["nvcc", "-arch=sm_90", "-std=c++17", *flags, "-ptx", source.name], cwd=source.parent, check=True)
    # Debug information names folders, and spells one of them out in bytes.
    text = re.sub(r'(\.file\s+\d+ ")[^"]*/', r"\1", ptx.read_text())
    ptx.write_text(re.sub(r"(\.section\s+\S+\s*\{)[^}]*", r"\1", text))


def write_trace(folder: Path, launches: list[Launch]) -> None:
    lines = [yaml.safe_dump(launch, default_flow_style=True, sort_keys=False, width=1 << 20) for launch in launches]
    (folder / "trace.yaml").write_text("version: 1\nlaunches:\n" + "".join(f"  - {line}" for line in lines))


def record(folder: Path, launches: list[Launch], wys: str) -> None:
    """Each launch's `after` is its own part of `out`."""
    with tempfile.TemporaryDirectory() as results:
        command = [wys, "run", str(folder), "--backend", "gpu", "--timeout", "20", "--keep-going", "--json", "--out", results]
        reports = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)["launches"]
        starts = [launch["params"][0]["offset"] for launch in launches]
        for number, (launch, report, start, end) in enumerate(zip(launches, reports, starts, [*starts[1:], None])):
            if report["result"] != "finished":
                print(f"{folder}: {report}")
                continue
            name = f"out-{number}.bin.zst"
            (folder / name).write_bytes(zstandard.compress(Path(results, str(number), "out.bin").read_bytes()[start:end], 19))
            launch["after"] = [{"buffer": "out", "offset": start, "file": name}]
            if report["stdout"]:
                launch["stdout"] = report["stdout"]
    write_trace(folder, launches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--wys", default="wys", help="a build with the `gpu` feature")
    parser.add_argument("--keep-ptx", action="store_true", help="do not compile `kernels.cu` again")
    parser.add_argument("--no-gpu", action="store_true", help="write the traces without results")
    args = parser.parse_args()
    for folder in args.folders:
        source = min(folder.glob("kernels.*"))
        if source.suffix == ".cu" and not args.keep_ptx:
            compile_source(source)
        launches = launches_in(source.read_text())
        write_trace(folder, launches)
        if not args.no_gpu:
            record(folder, launches, args.wys)


if __name__ == "__main__":
    main()
