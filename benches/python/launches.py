"""Times three Triton kernels in Triton's own interpreter, in ttsem and in wys.

It needs the package, PyTorch, Triton, and `pip install ttsem`.

    python benches/python/launches.py

Each figure is the median of nine launches on new random tensors, after one that compiles. "saved" is a launch that is
written to a trace, and "checked" adds `wys check` of that trace. ttsem checks each launch that it runs.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from kernels import CASES

import wys
from wys._command import executable

REPEATS = 9
Times = dict[str, dict[str, float]]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_launch(name: str, runner: str) -> dict[str, float]:
    launch, out, expected = CASES[name]("cuda" if runner == "wys" else "cpu")
    if runner == "wys":
        with tempfile.TemporaryDirectory() as directory:
            start = time.perf_counter()
            with wys.recording(directory):
                launch()
            saved = time.perf_counter() - start
            trace = wys.Trace(directory)
            times = {"saved": saved, "checked": saved + seconds(trace.check)}
            assert trace.check().is_clean
    else:
        times = {runner: seconds(launch)}
    torch.testing.assert_close(out, expected, rtol=1e-2, atol=1e-2)
    return times


def measure(runner: str) -> Times:
    medians = {}
    with importlib.import_module("ttsem.sanitize").session() if runner == "ttsem" else contextlib.nullcontext():
        for name in CASES:
            _, *runs = [time_launch(name, runner) for _ in range(1 + REPEATS)]
            medians[name] = {kind: statistics.median(run[kind] for run in runs) for kind in runs[0]}
    return medians


def measure_in_child(runner: str, prefix: Sequence[str] = (), **variables: str) -> Times:
    command = [*prefix, sys.executable, str(Path(__file__)), runner]
    times: Times = json.loads(subprocess.check_output(command, env={**os.environ, **variables}))
    return times


def main() -> None:
    if len(sys.argv) > 1:
        json.dump(measure(sys.argv[1]), sys.stdout)
        return
    interpreter = measure_in_child("interpreter", TRITON_INTERPRET="1")
    ttsem = measure_in_child("ttsem")
    own = measure_in_child("wys", [executable(), "record", "--test-runner", "--"])
    print(f"{'seconds':24} {'TRITON_INTERPRET':>16} {'wys, saved':>16} {'ttsem':>8} {'wys, checked':>16}")
    for name in CASES:
        times = {**interpreter[name], **ttsem[name], **own[name]}
        saved, checked = (
            f"{times[kind]:.3f} ({times[peer] / times[kind]:.1f}x)"
            for kind, peer in [("saved", "interpreter"), ("checked", "ttsem")]
        )
        print(f"{name:24} {times['interpreter']:16.3f} {saved:>16} {times['ttsem']:8.3f} {checked:>16}")


if __name__ == "__main__":
    main()
