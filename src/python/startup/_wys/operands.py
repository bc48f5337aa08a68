"""On a GPU, tells wys the tensors of each of PyTorch's own operators, whose kernels are given only bare addresses.

Without their types and shapes, a recording could neither show those tensors nor say which launch made a NaN.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch._C import DisableTorchFunction
from torch.utils._python_dispatch import TorchDispatchMode

from . import stacks
from .arguments import Argument, encode_views
from .dispatch_mode import TransparentMode, hide_from_dynamo
from .gpu import hook
from .patching import harmless


def is_plain(value: Any) -> bool:
    """Whether it is a tensor with memory of its own on the GPU, unlike a sparse one or the wrapper of a subclass."""
    is_tensor = type(value) in (Tensor, torch.nn.Parameter)
    return is_tensor and value.is_cuda and value.layout == torch.strided and not value.is_nested


def labelled(label: str, value: object) -> Iterator[tuple[str, Any]]:
    """The tensors in an argument or a result, which may be a list of them."""
    if isinstance(value, (list, tuple)):
        for index, item in enumerate(value):
            yield from labelled(f"{label}{index}", item)
    elif is_plain(value):
        yield label, value


def variable_names() -> dict[int, str]:
    """What the innermost of the program's frames call their tensors, by `id`. A module's parameters count too."""
    names: dict[int, str] = {}
    for frame, module in stacks.shown_frames()[:2]:
        variables = [*(module._parameters.items() if module is not None else ()), *frame.f_locals.items()]
        for name, value in variables:
            names.setdefault(id(value), name)
    return names


def operands(operator: Any, args: Any, kwargs: dict[str, Any], result: object) -> list[Argument]:
    """Each tensor once, under the program's name for it, or else the operator's."""
    labels = ("input" if param.name == "self" else param.name for param in operator._schema.arguments)
    variables = variable_names()
    found: dict[str, Any] = {}
    seen: set[int] = set()
    for label, value in [*zip(labels, args), *kwargs.items(), ("result", result)]:
        for own_label, tensor in labelled(label, value):
            if id(tensor) in seen:
                continue
            seen.add(id(tensor))
            # Operators are often given a view of the program's tensor, such as a transposed weight.
            name = variables.get(id(tensor)) or tensor._base is not None and variables.get(id(tensor._base))
            name = name or own_label
            while name in found:
                name += "_"
            found[name] = tensor
    return [Argument(name, tensor, tensor.shape, tensor.stride()) for name, tensor in found.items()]


@harmless
def describe_operands(launches: int, operator: Any, args: Any, kwargs: dict[str, Any], result: object) -> None:
    views = encode_views(operands(operator, args, kwargs, result))
    hook().wys_operands(ctypes.c_uint64(launches), views, ctypes.c_size_t(len(views)))


class Operands(TransparentMode):
    """Sees each operator below autograd, backward passes included. Its results exist only once it has run."""

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        earlier = hook().wys_saved_launches()
        with DisableTorchFunction():
            result = operator(*args, **kwargs)
            launches = hook().wys_saved_launches() - earlier
            if launches > 0 and isinstance(operator, torch._ops.OpOverload):
                describe_operands(launches, operator, args, kwargs, result)
        return result


def is_wanted() -> bool:
    # Before PyTorch had this method, any mode would have turned `torch.compile` off.
    return os.environ.get("WYS_OPERANDS") != "0" and hasattr(TorchDispatchMode, "ignore_compile_internals")


def adapt(_: ModuleType) -> None:
    if is_wanted():
        Operands().__enter__()


def adapt_dynamo(_: ModuleType) -> None:
    if is_wanted():
        hide_from_dynamo(Operands.__torch_dispatch__)
