#!/usr/bin/env python3
"""Make the traces in sample-traces/ from their .cu files. Needs numpy and pyyaml.

    make.py build         compile them with nvcc, and write the inputs and a trace.yaml with no results
    make.py record WYS    the same without compiling, then add the results that WYS gets on a GPU
"""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import yaml

ROOT = Path(__file__).resolve().parents[2] / "sample-traces"
TYPES = {"int32": "s32", "float32": "f32", "uint8": "u8"}
Yaml = dict[str, Any]


@dataclass
class Launch:
    kernel: str
    grid: list[int]
    block: list[int]
    params: list[str | int | float]


@dataclass
class Sample:
    stem: str
    launches: list[Launch]
    inputs: dict[str, np.ndarray] = field(default_factory=dict)
    outputs: dict[str, np.ndarray] = field(default_factory=dict)
    symbols: dict[str, np.ndarray] = field(default_factory=dict)
    expected: np.ndarray | None = None
    flag: str = "-lineinfo"


def zeros(count: int, dtype: str = "float32") -> np.ndarray:
    return np.zeros(count, dtype)


def samples() -> dict[str, Sample]:
    random = np.random.RandomState(1)
    fill = Sample("fill", [Launch("fill", [2], [64], ["out", 100])], outputs={"out": zeros(100, "int32")})
    a, b = (random.randint(-8, 9, (2, 20, 20)) / 4).astype("float32")
    time = np.arange(120)
    signal = (np.sin(time / 4) * (1 + time / 100) + random.normal(0, 0.1, 120)).astype("float32")
    logits = random.normal(0, 2, (8, 100)).round(2).astype("float32")
    logits[5, 97] = 120
    exps = np.exp(logits.astype("float64") - logits.max(axis=1, keepdims=True))
    return {
        "fill": fill,
        "fill-32": fill,
        "matmul": Sample(
            "matmul", [Launch("matmul", [3, 3], [8, 8], ["a", "b", "c", 20])], {"a": a, "b": b}, {"c": zeros(400)}
        ),
        "reduce": Sample(
            "reduce",
            [Launch("reduce", [3], [128], ["values", "total", 300])],
            {"values": np.arange(1, 301, dtype="int32"), "total": zeros(1, "int32")},
        ),
        "pipeline": Sample(
            "pipeline",
            [
                Launch("smooth", [2], [64], ["signal", "smoothed", 120]),
                Launch("mark_peaks", [2], [64], ["smoothed", "is_peak", 120, 0.5]),
                Launch("report", [1], [1], ["smoothed", "is_peak", "highest", 120]),
            ],
            {"signal": signal},
            {"smoothed": zeros(120), "is_peak": zeros(120, "uint8"), "highest": zeros(1, "int32")},
            {"taps": np.array([1, 4, 6, 4, 1], "float32") / 16},
        ),
        "softmax-bug": Sample(
            "softmax",
            [
                Launch("find_max", [8], [32], ["logits", "row_max", 100]),
                Launch("exponentiate", [8], [32], ["logits", "row_max", "exps", "row_sum", 100]),
                Launch("normalise", [8], [32], ["exps", "row_sum", "probs", 100]),
            ],
            {"logits": logits},
            {"row_max": zeros(8), "exps": zeros(800), "row_sum": zeros(8), "probs": zeros(800)},
            expected=(exps / exps.sum(axis=1, keepdims=True)).astype("float32"),
        ),
        "debug-build": Sample(
            "fractions",
            [Launch("sum_rows", [1], [32], ["fractions", "sums", "values", 24])],
            {"fractions": random.randint(1, 10, (24, 4, 2)).astype("int32")},
            {"sums": zeros(48, "int32"), "values": zeros(24)},
            flag="-G",
        ),
    }


def compile_ptx(source: Path, flag: str) -> None:
    """Compile in a scratch directory, and cut paths to file names, so that the PTX says nothing of this machine."""
    with tempfile.TemporaryDirectory(prefix="build-") as scratch:
        shutil.copy(source, scratch)
        subprocess.run(["nvcc", "-arch=sm_75", "-ptx", flag, source.name, "-o", "out.ptx"], cwd=scratch, check=True)
        ptx = Path(scratch, "out.ptx").read_text()
    source.with_suffix(".ptx").write_text(re.sub(r'(\.file\s+\d+\s+")[^"]*/', r"\1", ptx))


def store(directory: Path, name: str, data: bytes) -> str:
    (directory / "data").mkdir(exist_ok=True)
    (directory / "data" / f"{name}.bin").write_bytes(data)
    return f"data/{name}.bin"


def param(value: str | int | float) -> Yaml:
    return {{str: "ptr", int: "s32", float: "f32"}[type(value)]: value}


def describe(directory: Path, sample: Sample) -> Yaml:
    """Write the inputs, and return the trace without its results."""
    shutil.rmtree(directory / "data", ignore_errors=True)
    module, source = f"{sample.stem}.ptx", f"{sample.stem}.cu"
    entries = re.findall(r"\.entry (\w+)", (directory / module).read_text())
    buffers = sample.inputs | sample.outputs
    setup = {
        "alloc": [{"name": name, "size": x.nbytes, "type": TYPES[x.dtype.name]} for name, x in buffers.items()],
        "before": [
            {kind: name, "file": store(directory, name, x.tobytes())}
            for kind, arrays in (("buffer", sample.inputs), ("symbol", sample.symbols))
            for name, x in arrays.items()
        ],
    }
    launches = [
        {
            "module": module,
            "kernel": next(entry for entry in entries if launch.kernel in entry),
            "grid": launch.grid,
            "block": launch.block,
            **{key: value for key, value in setup.items() if value and number == 0},
            "params": [param(value) for value in launch.params],
        }
        for number, launch in enumerate(sample.launches)
    ]
    if sample.expected is not None:
        np.save(directory / "expected.npy", sample.expected)
    return {**({"sources": {source: source}} if (directory / source).exists() else {}), "launches": launches}


def save(directory: Path, trace: Yaml) -> None:
    text = yaml.safe_dump({"version": 1, **trace}, sort_keys=False, default_flow_style=None, width=120)
    (directory / "trace.yaml").write_text(text)


def add_results(directory: Path, runnable: Path, sample: Sample, trace: Yaml, wys: str) -> Yaml:
    """The trace, with what each launch of `runnable` changes on the GPU."""
    known = {name: x.tobytes() for name, x in (sample.inputs | sample.outputs).items()}
    with tempfile.TemporaryDirectory() as out:
        command = [wys, "run", str(runnable), "--backend", "gpu", "--json", "--out", out]
        report = json.loads(subprocess.check_output(command))
        for number, launch in enumerate(trace["launches"]):
            launch["after"] = []
            # Names with a $ are the compiler's strings. The samples' own variables start as zeros.
            for file in sorted(Path(out, str(number)).glob("[!$]*.bin")):
                name, data = file.stem, file.read_bytes()
                if data != known.get(name, bytes(len(data))):
                    kind = "buffer" if name in sample.inputs | sample.outputs else "symbol"
                    launch["after"].append({kind: name, "file": store(directory, f"{name}-{number}", data)})
                known[name] = data
            if printed := report["launches"][number]["stdout"]:
                launch["stdout"] = printed
    if runnable != directory:
        return trace
    query = ["nvidia-smi", "--id=0", "--query-gpu=name,compute_cap", "--format=csv,noheader"]
    name, capability = subprocess.check_output(query, text=True).strip().split(", ")
    return {"device": {"name": name, "sm": int(capability.replace(".", ""))}, **trace}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["build", "record"])
    parser.add_argument("wys", nargs="?", default="wys")
    args = parser.parse_args()
    for name, sample in samples().items():
        directory = ROOT / name
        source = directory / f"{sample.stem}.cu"
        if args.step == "build" and source.exists():
            compile_ptx(source, sample.flag)
        trace = describe(directory, sample)
        save(directory, trace)
        if args.step == "record":
            runnable = ROOT / name.removesuffix("-32")
            save(directory, add_results(directory, runnable, sample, trace, args.wys))


if __name__ == "__main__":
    main()
