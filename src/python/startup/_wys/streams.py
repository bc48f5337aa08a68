"""PyTorch's streams and events, as those of wys's driver, so that the trace says what is ordered and what is not.

All work is still done before its call returns. An operator runs on the CPU, and wys is only told what it has touched.
"""

from __future__ import annotations

import contextlib
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from ctypes import c_uint64
from typing import Any, NamedTuple

import torch

from . import driver, stacks, storages, wire
from .layout import Area, area_of

NON_BLOCKING = 1
# Older operators than this many are taken to have ended before the program's first stream was made.
BACKLOG = 1024


class Operation(NamedTuple):
    name: str
    stream: int
    stack: list[stacks.Frame]
    # Storages, each with the part of it.
    reads: list[tuple[weakref.ref[Any], Area]]
    writes: list[tuple[weakref.ref[Any], Area]]


class Log:
    """Telling wys of an operator costs a copy of its tensors, so that waits until there are streams that can race."""

    def __init__(self) -> None:
        self.has_streams = False
        self.untold: deque[Operation] = deque(maxlen=BACKLOG)
        self.lock = threading.RLock()

    def add(self, name: str, reads: Iterable[torch.Tensor], writes: Iterable[torch.Tensor]) -> None:
        with torch._C.DisableTorchFunction():
            self.untold.append(Operation(name, current().cuda_stream, stacks.current(), parts(reads), parts(writes)))
        if self.has_streams:
            self.flush()

    def add_storage_read(self, name: str, storage: Any) -> None:
        if self.has_streams:
            reads = [(weakref.ref(storage), Area(0, storage.nbytes(), []))]
            self.untold.append(Operation(name, current().cuda_stream, stacks.current(), reads, []))
            self.flush()

    def flush(self) -> None:
        with self.lock, torch._C.DisableTorchFunction():
            while self.untold:
                name, stream, stack, reads, writes = self.untold.popleft()
                told = wire.text(name) + encode_areas(reads) + encode_areas(writes)
                with calling_from(stack):
                    driver.call("wys_operator", c_uint64(stream), told, c_uint64(len(told)))

    def before_host_waits(self) -> None:
        if not self.has_streams:
            # They are all in the one stream, so nothing that follows the wait can race with them.
            self.untold.clear()


LOG = Log()


def parts(tensors: Iterable[torch.Tensor]) -> list[tuple[weakref.ref[Any], Area]]:
    on_gpu = (tensor for tensor in tensors if storages.is_on_gpu(tensor) and tensor.numel())
    return [(weakref.ref(tensor.untyped_storage()), area_of(tensor)) for tensor in on_gpu]


def encode_areas(touched: list[tuple[weakref.ref[Any], Area]]) -> bytes:
    areas = []
    for storage, (offset, size, repeats) in touched:
        found = storages.share_storage(storage())
        if found and found.address:
            extents, strides = ([repeat[column] for repeat in repeats] for column in range(2))
            areas.append(
                wire.i64(found.address + offset) + wire.i64(size) + wire.numbers(extents) + wire.numbers(strides)
            )
    return wire.vector(areas)


@contextlib.contextmanager
def calling_from(stack: list[stacks.Frame]) -> Iterator[None]:
    driver.describe_calls(stacks.encode(stack), wire.vector([]))
    try:
        yield
    finally:
        driver.finish()


def call(name: str, *handles: int) -> None:
    with calling_from(stacks.current()):
        driver.call(name, *map(c_uint64, handles))


def synchronize(device: object = None) -> None:
    LOG.before_host_waits()
    driver.call("cuCtxSynchronize")


class Event:
    def __init__(self, *args: object, **kwargs: object) -> None:
        # As in PyTorch, it is made when it is first recorded, and waiting for it before then does nothing.
        self.cuda_event = 0
        self.time = 0.0

    def record(self, stream: Stream | None = None) -> None:
        self.time = time.perf_counter()
        LOG.flush()
        self.cuda_event = self.cuda_event or driver.create("cuEventCreate", 0)
        call("cuEventRecord", self.cuda_event, (stream or current()).cuda_stream)

    def wait(self, stream: Stream | None = None) -> None:
        if self.cuda_event:
            call("cuStreamWaitEvent", (stream or current()).cuda_stream, self.cuda_event, 0)

    def synchronize(self) -> None:
        if self.cuda_event:
            call("cuEventSynchronize", self.cuda_event)

    def query(self) -> bool:
        self.synchronize()
        return True

    def elapsed_time(self, end: Event) -> float:
        return (end.time - self.time) * 1000


class Stream:
    device = torch.device("cuda", 0)
    device_index = 0

    def __init__(self, device: object = None, priority: int = 0, *, wys_handle: int | None = None) -> None:
        if wys_handle is None:
            LOG.has_streams = True
            LOG.flush()
            wys_handle = driver.create("cuStreamCreate", NON_BLOCKING)
        self.cuda_stream = self.stream_id = wys_handle
        self.priority = priority

    def __enter__(self) -> Stream:  # noqa: PYI034 (`Self` needs Python 3.11)
        THREAD.outer.append(current())
        set_stream(self)
        return self

    def __exit__(self, *exception: object) -> None:
        set_stream(THREAD.outer.pop())

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        event.wait(self)

    def wait_stream(self, stream: Stream) -> None:
        self.wait_event(stream.record_event())

    def synchronize(self) -> None:
        LOG.before_host_waits()
        driver.call("cuStreamSynchronize", c_uint64(self.cuda_stream))

    def query(self) -> bool:
        self.synchronize()
        return True


DEFAULT = Stream(wys_handle=0)


class Thread(threading.local):
    def __init__(self) -> None:
        self.stream = DEFAULT
        # The streams to go back to, as `with` blocks end.
        self.outer: list[Stream] = []


THREAD = Thread()


def current(device: object = None) -> Stream:
    return THREAD.stream


def set_stream(stream: Stream | None) -> None:
    THREAD.stream = stream or THREAD.stream


def using(stream: Stream | None) -> contextlib.AbstractContextManager[object]:
    return stream or contextlib.nullcontext()


@contextlib.contextmanager
def after_all_streams() -> Iterator[None]:
    """For a backward pass. A GPU runs each step in the stream of its forward step, which is not known here."""
    if LOG.has_streams:
        synchronize()
    yield
    if LOG.has_streams:
        synchronize()
