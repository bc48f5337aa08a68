"""GELU in its `tanh` form, and its gradient, with the bits that CUDA's kernels give.

A kernel that computes GELU itself agrees with PyTorch's on a GPU to the last bit, and tests come to rely on that.
`src/emulator/libraries/gelu.rs` has the arithmetic.
"""

from __future__ import annotations

from typing import Any

import torch

from . import driver

OPERATORS = {"aten::gelu", "aten::gelu_", "aten::gelu.out", "aten::gelu_backward", "aten::gelu_backward.grad_input"}
TYPES = {torch.float16, torch.bfloat16, torch.float32}


def run(operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Runs an operator of `OPERATORS`. The CPU takes the other forms and types, and refuses wrong arguments."""
    *gradients, x = args
    is_plain = all(type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.dtype == x.dtype for tensor in args)
    if not is_plain or x.dtype not in TYPES or kwargs.get("approximate") != "tanh":
        return operator(*args, **kwargs)
    # A copy has no gaps in its memory, whatever the order of its dimensions.
    values = x.to(torch.float32, copy=True)
    driver.gelu(values.data_ptr(), values.numel(), gives_slope=bool(gradients))
    result = (gradients[0] * values if gradients else values).to(x.dtype)
    # For the forms that write to a given tensor, the CPU's operator checks that tensor and gives it its size.
    return operator(*args, **kwargs).copy_(result) if operator._schema.is_mutable else result
