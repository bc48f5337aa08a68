"""Runs one of PyTorch's own operators on the CPU, for tensors that are on the GPU.

All of this must be called with `__torch_function__` disabled, so that it sees tensors as they really are.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from . import gelu, philox, storages, streams

RESIZES = {torch.ops.aten.resize_.default, torch.ops.aten.resize_as_.default}
HALF_TYPES = {torch.float16, torch.bfloat16}
# On 16-bit floats, the CPU's versions of these round as they go, and CUDA's compute in `float32`.
COMPUTE_IN_FLOAT = re.compile(
    r"_(log_)?softmax(_backward_data)?|nll_loss(2d)?_forward|cumsum|cumprod|native_(layer|group)_norm(_backward)?"
)
# The CPU sums gradients in order, which loses bits that CUDA's tree of sums keeps.
COMPUTE_IN_DOUBLE = {"_log_softmax_backward_data", "native_group_norm_backward"}
# Only CUDA has the overloads of these that take `out_dtype`.
PRODUCTS = {"mm", "bmm", "addmm", "baddbmm"}
# These take only the shape or type of their first argument, or only those of its elements that other tensors choose.
MAY_SPARE_FIRST = re.compile(r"new_.*|.*_like|_?(unsafe_)?index.*|scatter.*|gather|embedding|masked_.*|take|put_?")
# The host needs values to go on after an operator with one of these tags.
WAITING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


@dataclass(frozen=True)
class Traits:
    """What follows from an operator's schema."""

    # The positions and names of the arguments that it writes.
    written: list[tuple[int, str]]
    has_new_results: bool
    touches_memory: bool
    may_spare_first: bool
    makes_host_wait: bool
    # The type in which it is computed, by that of its first argument.
    wider_types: dict[torch.dtype, torch.dtype]
    takes_out_dtype: bool
    is_random: bool
    is_gelu: bool


def wider_types_of(name: str) -> dict[torch.dtype, torch.dtype]:
    types = dict.fromkeys(HALF_TYPES, torch.float32) if COMPUTE_IN_FLOAT.fullmatch(name) else {}
    return types | {torch.float32: torch.float64} if name in COMPUTE_IN_DOUBLE else types


@functools.cache
def traits_of(operator: Any) -> Traits:
    schema, name = operator._schema, operator.overloadpacket.__name__
    only_reshapes = operator.is_view or torch.Tag.inplace_view in operator.tags or name == "_unsafe_view"
    written = [(at, p.name) for at, p in enumerate(schema.arguments) if p.alias_info and p.alias_info.is_write]
    return Traits(
        written=[] if only_reshapes else written,
        has_new_results=not any(returned.alias_info for returned in schema.returns),
        touches_memory=not only_reshapes and "empty" not in name and operator.namespace not in ("prim", "profiler"),
        may_spare_first=bool(MAY_SPARE_FIRST.fullmatch(name)),
        makes_host_wait=not WAITING_TAGS.isdisjoint(operator.tags),
        wider_types={} if written else wider_types_of(name),
        takes_out_dtype=name in PRODUCTS and any(param.name == "out_dtype" for param in schema.arguments),
        is_random=operator.namespace == "aten" and name in philox.DISTRIBUTIONS,
        is_gelu=operator.name() in gelu.OPERATORS,
    )


def tensors_in(values: Iterable[object]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, (list, tuple)):
            yield from tensors_in(value)


def run(operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    traits = traits_of(operator)
    if operator in RESIZES:
        storages.unshare(args[0])
    if traits.takes_out_dtype:
        result = multiply_to_type(operator, args, kwargs)
    elif traits.is_random:
        result = philox.run(operator, args, kwargs)
    elif traits.is_gelu:
        result = gelu.run(operator, args, kwargs)
    elif traits.wider_types and args[0].dtype in traits.wider_types:
        result = compute_in(traits.wider_types[args[0].dtype], operator, args, kwargs)
    else:
        result = operator(*args, **kwargs)
    written = list(tensors_in(args[at] if at < len(args) else kwargs.get(name) for at, name in traits.written))
    for tensor in written:
        storages.note_written(tensor)
    new = list(tensors_in([result])) if traits.has_new_results else []
    for tensor in new:
        storages.place(tensor, True)
    if traits.touches_memory:
        spared = args[0] if traits.may_spare_first and args else None
        reads = (tensor for tensor in tensors_in([args, *kwargs.values()]) if tensor is not spared)
        streams.LOG.add(operator.name(), reads, (tensor for tensor in written + new if tensor is not spared))
    if traits.makes_host_wait or operator is torch.ops.aten.copy_.default and is_blocking_transfer(*args, **kwargs):
        streams.current().synchronize()
    return result


def is_blocking_transfer(target: Tensor, source: object, non_blocking: bool = False) -> bool:
    return not non_blocking and storages.is_on_gpu(target) != storages.is_on_gpu(source)


def compute_in(wider: torch.dtype, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    own = args[0].dtype
    # A call that names another type is left to the CPU.
    if any(isinstance(leaf, torch.dtype) and leaf != own for leaf in tree_leaves((args, kwargs))):
        return operator(*args, **kwargs)
    args, kwargs = tree_map_only(torch.dtype, lambda _: wider, (args, kwargs))
    args, kwargs = tree_map_only(
        Tensor, lambda tensor: tensor.to(wider) if tensor.dtype == own else tensor, (args, kwargs)
    )
    results = operator(*args, **kwargs)
    if operator is torch.ops.aten.native_layer_norm.default:
        # CUDA keeps the mean and the deviation in `float32` for the backward pass.
        return results[0].to(own), *results[1:]
    return tree_map_only(Tensor, lambda tensor: tensor.to(own), results)


def multiply_to_type(operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    *operands, out_dtype = args
    scales = {name: value for name, value in kwargs.items() if name != "out"}
    product = operator.overloadpacket.default(*(operand.float() for operand in operands), **scales)
    return kwargs["out"].resize_as_(product.to(out_dtype)).copy_(product) if "out" in kwargs else product.to(out_dtype)
