"""Where the program is: its Python stack, with the name of each PyTorch module that is running."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from . import wire

# The frames of these packages only lead from one piece of the program's code to another.
HIDDEN = {"_wys", "wys", "torch", "triton", "_pytest", "pytest", "pluggy", "xdist", "execnet", "runpy", "contextlib"}
MOST_FRAMES = 32


class Frame(NamedTuple):
    function: str
    file: str
    line: int
    module: str | None


class ModuleNames:
    """The names that the outermost module gives to the others. Finding them takes long, so the last ones are kept."""

    def __init__(self) -> None:
        self.root: Callable[[], object] = lambda: None
        self.names: dict[int, str] = {}

    def of(self, module: Any, root: Any) -> str:
        if self.root() is not root or id(module) not in self.names:
            self.root = weakref.ref(root)
            self.names = {id(child): name for name, child in root.named_modules()}
        return self.names.setdefault(id(module), "") or type(module).__name__


NAMES = ModuleNames()


def running_module(frame: FrameType) -> Any:
    if frame.f_code.co_name != "forward" or "torch.nn" not in sys.modules:
        return None
    owner = frame.f_locals.get("self")
    return owner if isinstance(owner, sys.modules["torch.nn"].Module) else None


def shown_frames(frame: FrameType | None = None) -> list[tuple[FrameType, Any]]:
    """The program's own frames and those of running modules, innermost first, each with its module if it has one."""
    shown = []
    frame = frame or sys._getframe(1)
    while frame:
        module = running_module(frame)
        if module is not None or str(frame.f_globals.get("__name__")).partition(".")[0] not in HIDDEN:
            shown.append((frame, module))
        frame = frame.f_back
    return shown


def frames_awaiting_backward() -> list[tuple[FrameType, Any]]:
    """On a GPU, a backward pass runs in a thread of its own. These are the frames of the thread that waits for it."""
    torch = sys.modules.get("torch")
    if torch is None or torch._C._current_graph_task_id() < 0:
        return []
    waiting = [frame for frame in sys._current_frames().values() if frame.f_code.co_name == "_engine_run_backward"]
    return shown_frames(waiting[0]) if len(waiting) == 1 else []


def current() -> list[Frame]:
    """The innermost frame comes first."""
    shown = shown_frames() + frames_awaiting_backward()
    root = next((module for _, module in reversed(shown) if module is not None), None)
    return [
        Frame(
            frame.f_code.co_name,
            frame.f_code.co_filename,
            frame.f_lineno or 0,
            None if module is None else NAMES.of(module, root),
        )
        for frame, module in shown[:MOST_FRAMES]
    ]


def encode(stack: list[Frame]) -> bytes:
    """As a `Vec<wire::Frame>`."""
    return wire.vector(
        wire.text(function) + wire.text(file) + wire.u32(line) + wire.optional(wire.text(module) if module else None)
        for function, file, line, module in stack
    )
