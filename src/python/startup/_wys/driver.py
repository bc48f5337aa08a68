"""Calls of wys's shim for the CUDA driver. `src/emulator/api/python.rs` serves those that start with `wys_`."""

from __future__ import annotations

import ctypes
import mmap
import os
import struct
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_uint64

LIBRARY = ctypes.CDLL(os.environ["WYS_DRIVER"])
LIBC = ctypes.CDLL(None)
MADV_POPULATE_WRITE = 23
HUGE_PAGE = 2 << 20
NOT_INITIALISED = 3
NO_CONTEXT = 201


def check(status: int) -> None:
    if status:
        text = c_char_p()
        LIBRARY.cuGetErrorString(status, byref(text))
        raise RuntimeError(f"CUDA error: {(text.value or b'unknown error').decode()}")


def allocate(size: int) -> int:
    """Zeroed memory that both this process and kernels can reach. It counts as unset until it is written."""
    address = c_uint64()
    check(LIBRARY.wys_allocate(byref(address), c_uint64(size)))
    return address.value


def fill(address: int, source: int, size: int) -> None:
    """Copies to memory from `allocate`. Asking for all its pages at once takes half the time that faults on them do."""
    if size >= HUGE_PAGE:
        check(LIBRARY.wys_prepare_to_write(c_uint64(address)))
    start = address - address % mmap.PAGESIZE
    LIBC.madvise(c_uint64(start), c_uint64(address + size - start), MADV_POPULATE_WRITE)
    ctypes.memmove(address, source, size)
    note_written([address], size)


def free(address: int, process: int) -> None:
    # A forked child has the Python objects, but the memory is still its parent's.
    if process == os.getpid():
        LIBRARY.wys_free(c_uint64(address))


def describe(address: int, name: str, element: str, shape: Sequence[int]) -> None:
    check(LIBRARY.wys_describe(c_uint64(address), name.encode(), element.encode(), words(shape), c_uint64(len(shape))))


def note_written(starts: Sequence[int], size: int) -> None:
    check(LIBRARY.wys_written(words(starts), c_uint64(len(starts)), c_uint64(size)))


def draw(
    address: int, count: int, threads: int, seed: int, position: int, distribution: int, scale: float, shift: float
) -> None:
    request = struct.pack("5Q2d", count, threads, seed, position, distribution, scale, shift)
    check(LIBRARY.wys_draw(c_uint64(address), request))


def gelu(address: int, count: int, *, gives_slope: bool) -> None:
    check(LIBRARY.wys_gelu(c_uint64(address), c_uint64(count), gives_slope))


def words(values: Sequence[int]) -> ctypes.Array[c_uint64]:
    return (c_uint64 * len(values))(*values)


def describe_calls(stack: bytes, views: bytes) -> None:
    """Gives the stack of this thread's calls from now on, and the tensors of its next launch."""
    check(LIBRARY.wys_describe_calls(stack, c_uint64(len(stack)), views, c_uint64(len(views))))


def finish() -> None:
    """Ends `describe_calls`. Prints what kernels have printed and raises their fault, but orders nothing."""
    check(LIBRARY.wys_finish())


def note(text: str) -> None:
    """Adds to the notes of the trace, which every command shows."""
    check(LIBRARY.wys_note(text.encode()))


def call(name: str, *arguments: object) -> None:
    """Makes a call that needs a context. As in CUDA's runtime, a thread that has none gets the primary one."""
    function = getattr(LIBRARY, name)
    status = function(*arguments)
    if status in (NOT_INITIALISED, NO_CONTEXT):
        context = c_uint64()
        check(LIBRARY.cuInit(0) or LIBRARY.cuDevicePrimaryCtxRetain(byref(context), 0))
        status = LIBRARY.cuCtxSetCurrent(context) or function(*arguments)
    check(status)


def create(name: str, flags: int) -> int:
    """The handle of a new stream or event."""
    handle = c_uint64()
    call(name, byref(handle), flags)
    return handle.value


def device_attribute(number: int) -> int:
    value = c_int()
    check(LIBRARY.cuInit(0) or LIBRARY.cuDeviceGetAttribute(byref(value), number, 0))
    return value.value


def device_name() -> str:
    name = ctypes.create_string_buffer(256)
    check(LIBRARY.cuInit(0) or LIBRARY.cuDeviceGetName(name, len(name), 0))
    return name.value.decode()


def device_memory() -> int:
    size = c_uint64()
    check(LIBRARY.cuInit(0) or LIBRARY.cuDeviceTotalMem_v2(byref(size), 0))
    return size.value
