"""Reading a trace, through the binary's JSON."""

from __future__ import annotations

import math
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._command import WysError, run, run_for_json

if TYPE_CHECKING:
    from numpy.typing import NDArray

# NumPy's code for each PTX type that it has.
NUMPY_TYPES = {
    **{f"{ptx}{8 * size}": f"<{code}{size}" for ptx, code in ("si", "uu", "bu") for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}


@dataclass(frozen=True)
class Frame:
    """A call in the host's code."""

    function: str
    file: str | None
    line: int | None
    # The PyTorch module that the function is a method of, such as "blocks.0.attn".
    module: str | None


@dataclass(frozen=True)
class View:
    """A tensor that a launch was given, if it is not simply a buffer."""

    name: str
    buffer: str
    # In bytes, from the start of the buffer.
    offset: int
    type: str
    shape: tuple[int, ...]
    # In elements.
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Launch:
    number: int
    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    # The driver's name for the error, if it failed.
    fault: str | None
    # The innermost frame comes first.
    stack: tuple[Frame, ...]
    views: dict[str, View]


@dataclass(frozen=True)
class Buffer:
    name: str
    # In bytes.
    size: int
    # A PTX type, such as "f32".
    type: str | None
    # Empty if it is not known.
    shape: tuple[int, ...]
    # The launches during which it exists.
    launches: range


@dataclass(frozen=True)
class Place:
    file: str
    line: int


@dataclass(frozen=True)
class Finding:
    kind: str
    summary: str
    launch: int
    places: tuple[Place, ...]
    # The command line that opens the debugger there.
    command: str


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]
    # Whether all was checked and nothing was found. A report without findings is not always clean.
    is_clean: bool
    verdict: str


class Trace:
    """A trace directory, with its `launches` in order and its `buffers` by name."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        info = run_for_json("info", self.path)
        self.launches = [read_launch(launch, info["buffers"]) for launch in info["launches"]]
        self.buffers = {buffer["name"]: read_buffer(buffer) for buffer in info["buffers"]}

    def check(self, *options: str) -> Report:
        """Runs `wys check` with these options, such as "--nan"."""
        report = run_for_json("check", self.path, *options)
        return Report(tuple(map(read_finding, report["findings"])), report["clean"], report["verdict"])

    def array(self, name: str, launch: int | None = None) -> NDArray[Any]:
        """What a buffer holds after the interpreter has run a launch, by default the last in which it exists.

        With a `launch`, the name may also be one of its views. `bf16` is widened to `float32`, which is exact. Any
        other type that NumPy lacks gives the bytes.
        """
        import numpy

        view = None if launch is None else self.launches[launch].views.get(name)
        buffer = self.buffers[view.buffer if view else name]
        number = buffer.launches[-1] if launch is None else launch
        if number not in buffer.launches:
            raise WysError(f"{name} exists only in launches {buffer.launches[0]} to {buffer.launches[-1]}")
        with tempfile.TemporaryDirectory() as out:
            ran = run("run", self.path, f"--launches={number}", "--out", out)
            if ran.returncode:
                raise WysError((ran.stdout + ran.stderr).strip())
            data = numpy.fromfile(Path(out, str(number), f"{buffer.name}.bin"), numpy.uint8)
        ptx_type = view.type if view else buffer.type
        dtype = numpy.dtype("<u2" if ptx_type == "bf16" else NUMPY_TYPES.get(ptx_type or "", "u1"))
        values: NDArray[Any]
        if view:
            strides = [stride * dtype.itemsize for stride in view.strides]
            values = numpy.ndarray(view.shape, dtype, data, view.offset, strides)
        else:
            values = data.view(dtype)
            # The shape counts elements, and the bytes of a type that NumPy lacks may be more.
            values = values.reshape(buffer.shape if buffer.shape and math.prod(buffer.shape) == values.size else -1)
        return (values.astype("<u4") << 16).view("<f4") if ptx_type == "bf16" else values


def read_launch(fields: Any, buffers: Any) -> Launch:
    number = fields["launch"]
    stack = tuple(map(read_frame, fields["stack"]))
    views = {view["name"]: read_view(view, number, buffers) for view in fields["views"]}
    return Launch(number, fields["name"], tuple(fields["grid"]), tuple(fields["block"]), fields["fault"], stack, views)


def read_frame(fields: Any) -> Frame:
    return Frame(fields.get("function", ""), fields.get("file"), fields.get("line"), fields.get("module"))


def read_view(fields: Any, launch: int, buffers: Any) -> View:
    # Of the buffers that exist then, it lies in the last one that starts at or before it.
    address = fields["address"]
    live = (buffer for buffer in buffers if buffer["first_launch"] <= launch <= buffer["last_launch"])
    start, name = max((buffer["address"], buffer["name"]) for buffer in live if buffer["address"] <= address)
    return View(fields["name"], name, address - start, fields["type"], tuple(fields["shape"]), tuple(fields["strides"]))


def read_buffer(fields: Any) -> Buffer:
    launches = range(fields["first_launch"], fields["last_launch"] + 1)
    return Buffer(fields["name"], fields["size"], fields["type"], tuple(fields["shape"]), launches)


def read_finding(fields: Any) -> Finding:
    places = tuple(Place(place["file"], place["line"]) for place in fields["places"])
    return Finding(fields["kind"], fields["summary"], fields["launch"], places, fields["command"])
