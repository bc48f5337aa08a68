"""Builds a Triton kernel a second time, with markers from which the debugger reads its variables.

`markers.py` puts them in. The marked build follows the kernel's own PTX as comments, and the recorder saves the two
apart. It is never run on a GPU.
"""

from __future__ import annotations

import hashlib
import json
import os
import signal
import warnings
from pathlib import Path
from typing import Any, NoReturn

from .arguments import comment_of_params

# `src/trace/tile.rs` looks for this line.
SEPARATOR = "\n// wys marked build\n"
# Its name in Triton's cache.
CACHED_NAME = "marked.ptx"
MAX_SECONDS = 120


def ptx_of(kernel: Any) -> str:
    """The PTX of a `CompiledKernel` of Triton, its params' names, and its marked build if wys has asked for that."""
    ptx: str = kernel.asm["ptx"] + comment_of_params(kernel.src)
    if os.environ.get("WYS_TILES") != "1":
        return ptx
    try:
        marked = marked_build(kernel)
    except Exception as error:  # noqa: BLE001 (no failure here may break the program)
        marked = failure(repr(error))
    return ptx + SEPARATOR + "".join(f"//{line}\n" for line in marked.split("\n"))


def failure(cause: str) -> str:
    """What stands for a marked build that could not be made."""
    return f"// {json.dumps({'failure': cause})}"


def marked_build(kernel: Any) -> str:
    from triton.runtime.cache import get_cache_manager

    markers = Path(__file__).with_name("markers.py").read_bytes()
    cache = get_cache_manager(hashlib.sha256(kernel.hash.encode() + markers).hexdigest())
    cached = cache.get_file(CACHED_NAME)
    if cached:
        return Path(cached).read_text()
    text, status = build_in_child(kernel)
    if os.WIFSIGNALED(status):
        timed_out = os.WTERMSIG(status) == signal.SIGALRM
        return failure(f"it took more than {MAX_SECONDS} s" if timed_out else "Triton's compiler crashed")
    if os.WEXITSTATUS(status) != 0:
        return failure(text)
    cache.put(text, CACHED_NAME, binary=False)
    return text


def build_in_child(kernel: Any) -> tuple[str, int]:
    """The marked build or the cause of its failure, and the child's wait status.

    In a child, the changes to Triton's compiler need no undoing, and a compiler that aborts takes nothing with it.
    """
    reading, writing = os.pipe()
    with open(reading, encoding="utf-8") as answer:
        try:
            # Python warns of forking beside other threads. If the child waits for a lock of theirs, its alarm ends it.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)
                child = os.fork()
            if child == 0:
                build_and_exit(kernel, writing)
        finally:
            os.close(writing)
        text = answer.read()
    return text, os.waitpid(child, 0)[1]


def build_and_exit(kernel: Any, pipe: int) -> NoReturn:
    status = 1
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(MAX_SECONDS)
        # The kernel's `static_print`s and the compiler's warnings have been shown once already.
        silence = os.open(os.devnull, os.O_WRONLY)
        os.dup2(silence, 1)
        os.dup2(silence, 2)
        with open(pipe, "w", encoding="utf-8") as answer:
            try:
                from . import markers

                answer.write(markers.build(kernel))
                status = 0
            except Exception as error:  # noqa: BLE001 (the debugger shows the cause)
                answer.write(f"{type(error).__name__}: {str(error).strip().rpartition(chr(10))[2]}")
    finally:
        os._exit(status)
