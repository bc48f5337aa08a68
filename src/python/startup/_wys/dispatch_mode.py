"""Watching PyTorch's operators without getting in the way of `torch.compile`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode


class TransparentMode(TorchDispatchMode):
    """A dispatch mode under which `torch.compile` still compiles. Its handler must go to `hide_from_dynamo`."""

    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first operator imports Dynamo, which takes seconds.
        return False


def hide_from_dynamo(handler: Callable[..., Any]) -> None:
    """Dynamo must not compile a mode's handler by itself, when code that it could not trace calls that handler."""
    from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy

    set_code_exec_strategy(handler.__code__, _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.SKIP))
