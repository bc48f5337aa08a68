"""GELU and its gradient, computed as CUDA's kernels do.

The CPU's vector code reaches zero too early in the negative tail. A test that compares a kernel of its own with
PyTorch's GELU, and then sums many such values, can tell.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

TYPES = {torch.float16, torch.bfloat16, torch.float32}
BETA = math.sqrt(2 / math.pi)
KAPPA = 0.044715


def sigmoid_of(x: Tensor, approximate: str) -> Tensor:
    """The `s` in `gelu(x) = x / 2 * (1 + s)`: the error function, or the `tanh` that stands for it."""
    return (BETA * (x + KAPPA * (x * x * x))).tanh_() if approximate == "tanh" else (x * math.sqrt(0.5)).erf_()


def forward(x: Tensor, approximate: str) -> Tensor:
    return 0.5 * x * (1 + sigmoid_of(x, approximate))


def backward(gradient: Tensor, x: Tensor, approximate: str) -> Tensor:
    sigmoid = sigmoid_of(x, approximate)
    if approximate == "tanh":
        tail = 0.5 * x * (1 - sigmoid * sigmoid) * (BETA * (1 + 3 * KAPPA * (x * x)))
    else:
        tail = x * ((-0.5 * x * x).exp_() * (BETA / 2))
    return gradient * (0.5 * (1 + sigmoid) + tail)


FORMULAS: dict[str, Callable[..., Tensor]] = {"aten::gelu": forward, "aten::gelu_backward": backward}


def run(operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Runs an operator of `FORMULAS`. The CPU takes the other types, and refuses wrong arguments."""
    approximate, dtype = kwargs.get("approximate", "none"), args[0].dtype
    is_plain = all(type(tensor) in (Tensor, torch.nn.Parameter) and tensor.dtype == dtype for tensor in args)
    if not is_plain or dtype not in TYPES or approximate not in ("none", "tanh"):
        return operator(*args, **kwargs)
    return FORMULAS[operator.name()](*(tensor.float() for tensor in args), approximate).to(dtype)
