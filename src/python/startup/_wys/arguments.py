"""The tensors among the arguments of a Triton launch, with the names of their params."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from types import ModuleType
from typing import Any, NamedTuple

from . import wire
from .layout import element_type
from .patching import before

# A launcher takes the grid, the stream, the function, two kinds of metadata and two hooks before the kernel's arguments.
FUNCTION = 4
FIRST_ARGUMENT = 9


def launcher_class(backends: ModuleType) -> Any:
    """Before 3.4, Triton runs a backend's files without importing them, so the class has no module to be found in."""
    return backends.backends["nvidia"].driver.__init__.__globals__["CudaLauncher"]


def keep_param_names(module: ModuleType) -> None:
    """A launcher has one argument for each entry of the signature, in every version."""

    def keep_names(launcher: Any, args: Sequence[Any]) -> None:
        launcher.wys_names = list(args[0].signature)

    before(launcher_class(module), "__init__", keep_names)


def comment_of_params(source: Any) -> str:
    """A line for the end of a kernel's PTX, in which params have only numbers. `src/trace/tile.rs` reads it."""
    signature, constants = getattr(source, "signature", {}), getattr(source, "constants", {})
    # A tuple or a tensor descriptor stands for several params.
    if not signature or not all(isinstance(ty, str) and "tensordesc" not in ty for ty in signature.values()):
        return ""
    # Triton 3.2 knows a constant by its name, and later ones by its place.
    names = (
        str(name)
        for place, (name, ty) in enumerate(signature.items())
        if ty != "constexpr" and name not in constants and (place,) not in constants
    )
    return f"// wys params: {' '.join(names)}\n"


class Argument(NamedTuple):
    name: str
    tensor: Any
    # A tensor descriptor has a shape and strides of its own.
    shape: Sequence[int]
    strides: Sequence[int]


def tensor_arguments(names: Iterable[object], values: Iterable[Any]) -> Iterator[Argument]:
    for name, value in zip(names, values):
        if isinstance(value, tuple):
            yield from tensor_arguments((f"{name}{index}" for index in range(len(value))), value)
        tensor = getattr(value, "base", value)  # A tensor descriptor has one.
        if hasattr(tensor, "untyped_storage"):
            strides = value.strides if hasattr(value, "strides") else tensor.stride()
            yield Argument(str(name), tensor, value.shape, strides)


def launcher_arguments(launcher: Any, args: Sequence[Any]) -> list[Argument]:
    return list(tensor_arguments(launcher.wys_names, args[FIRST_ARGUMENT:]))


def encode_views(arguments: Iterable[Argument]) -> bytes:
    """As a `Vec<wire::View>`."""
    return wire.vector(
        wire.text(name)
        + wire.i64(tensor.data_ptr())
        + wire.text(element_type(tensor.dtype))
        + wire.numbers(shape)
        + wire.numbers(strides)
        for name, tensor, shape, strides in arguments
    )
