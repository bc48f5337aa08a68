"""Runs a suite on the GPU through the CUDA driver, and writes it as a trace."""

import ctypes as c
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml
import zstandard

from suite import Launch, Pointer, Scalar, Suite, TensorMap

SCALARS = {"u16": c.c_uint16, "u32": c.c_uint32, "u64": c.c_uint64}


class DriverError(Exception):
    pass


def array(kind: Any, values: list[int]) -> Any:
    return (kind * max(len(values), 1))(*values)


class Gpu:
    def __init__(self, suite: Suite) -> None:
        self.cuda = c.CDLL("libcuda.so.1")
        context, name, self.module = c.c_void_p(), c.create_string_buffer(99), c.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGetName", name, len(name), 0)
        self.name = name.value.decode()
        self.call("cuDevicePrimaryCtxRetain", c.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuModuleLoadData", c.byref(self.module), suite.module().encode())
        self.sizes = {"in": len(suite.inputs), "out": suite.out_size}
        self.addresses = {"in": self.upload(bytes(suite.inputs)), "out": self.upload(bytes(suite.out_size))}

    def call(self, function: str, *args: Any) -> None:
        if status := getattr(self.cuda, function)(*args):
            raise DriverError(f"{function} returned {status}")

    def upload(self, data: bytes) -> int:
        address = c.c_uint64()
        self.call("cuMemAlloc_v2", c.byref(address), c.c_size_t(len(data)))
        self.call("cuMemcpyHtoD_v2", address, data, c.c_size_t(len(data)))
        return address.value

    def output(self) -> bytes:
        data = c.create_string_buffer(self.sizes["out"])
        self.call("cuMemcpyDtoH_v2", data, c.c_uint64(self.addresses["out"]), c.c_size_t(len(data)))
        return data.raw

    def address(self, pointer: Pointer) -> int:
        return self.addresses[pointer.buffer] + pointer.offset

    def encode(self, t: TensorMap) -> bytes:
        room = c.create_string_buffer(192)
        aligned = -c.addressof(room) % 64
        if t.corners:
            function, shape = "cuTensorMapEncodeIm2col", [*(array(c.c_int32, corner) for corner in t.corners), *t.box]
        else:
            function, shape = "cuTensorMapEncodeTiled", [array(c.c_uint32, t.box)]
        self.call(
            function, c.byref(room, aligned), t.type, len(t.dims), c.c_uint64(self.address(t.base)),
            array(c.c_uint64, t.dims), array(c.c_uint64, t.strides), *shape, array(c.c_uint32, t.element_strides),
            t.interleave, t.swizzle, t.l2_promotion, t.oob_fill,
        )  # fmt: skip
        return room.raw[aligned : aligned + 128]

    def run(self, launch: Launch) -> dict[str, Any]:
        """Runs a launch, and returns its entry in the trace."""
        entry: dict[str, Any] = {
            "module": "kernels.ptx",
            "kernel": launch.kernel,
            "grid": [launch.blocks],
            "block": [launch.threads],
            "params": [],
        }
        values: list[Any] = []
        for param in launch.params:
            if isinstance(param, Pointer):
                values.append(c.c_uint64(self.address(param)))
                entry["params"].append({"ptr": param.buffer, "offset": param.offset})
            elif isinstance(param, Scalar):
                values.append(SCALARS[param.type](param.value))
                entry["params"].append({param.type: param.value})
            else:
                encoded = self.encode(param)
                values.append(c.create_string_buffer(encoded))
                entry["params"].append({"bytes": encoded.hex()})
                if not param.corners:
                    fields = {key: value for key, value in asdict(param).items() if key not in ("base", "corners")}
                    entry["tensor_maps"] = [fields | {"bytes": encoded.hex(), "address": self.address(param.base)}]
        function = c.c_void_p()
        self.call("cuModuleGetFunction", c.byref(function), self.module, launch.kernel.encode())
        pointers = array(c.c_void_p, [c.addressof(value) for value in values])
        self.call("cuLaunchKernel", function, launch.blocks, 1, 1, launch.threads, 1, 1, 0, None, pointers, None)
        self.call("cuCtxSynchronize")
        return entry


def write_trace(folder: Path, suite: Suite, gpu: Gpu, entries: list[dict[str, Any]]) -> None:
    """Only the last launch has `after`. It holds every launch's part of `out`, so that a suite is four files."""
    for name, data in (("in", bytes(suite.inputs)), ("out", gpu.output())):
        (folder / f"{name}.bin.zst").write_bytes(zstandard.compress(data, 19))
    entries[0]["alloc"] = [
        {"name": name, "size": size, "address": gpu.addresses[name], "type": "u32"} for name, size in gpu.sizes.items()
    ]
    entries[0]["before"] = [{"buffer": "in", "file": "in.bin.zst"}]
    entries[-1]["after"] = [{"buffer": "out", "file": "out.bin.zst"}]
    lines = ["version: 1", f"device: {{name: {gpu.name}, sm: 90, multiprocessors: 132}}", "launches:"]
    lines += [
        "  - " + yaml.safe_dump(entry, default_flow_style=True, sort_keys=False, width=1 << 20).strip()
        for entry in entries
    ]
    (folder / "trace.yaml").write_text("\n".join(lines) + "\n")
