"""Has PyTorch run on the CPU what a program asks of the GPU, while the program still sees where each tensor is.

`Devices` sees the program's own calls: it translates `device=`, and answers `.device`. `Operators` sees each operator
below autograd, backward passes included: it places their results, and notes what they write.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch._C import DisableTorchFunction, DispatchKey
from torch._guards import CompileContext
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils import _device as default_device
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from . import operators, storages, streams
from .dispatch_mode import TransparentMode
from .operators import tensors_in

CPU = torch.device("cpu")
GPU = torch.device("cuda", 0)

LEAVE_UNSET = {
    *(torch.empty, torch.empty_like, torch.empty_strided, torch.empty_permuted),
    *(Tensor.new_empty, Tensor.new_empty_strided),
}
DRAW = {torch.rand, torch.randn, torch.randint, torch.rand_like, torch.randn_like, torch.randint_like}
# These return their argument's own memory if they can.
MAY_NOT_COPY = {torch.as_tensor, torch.asarray}
COPY_FROM_HOST = {torch.tensor, Tensor.new_tensor}
# These only look at a device.
PARSERS = {torch.device, torch._C._nn._parse_to}
BUILT_IN_NAMESPACES = {"aten", "prim", "prims", "profiler"}
# The operators of `torch.distributed`. Their schemas do not say what they write.
COLLECTIVE_NAMESPACES = {"c10d", "_c10d_functional"}
# These show the host the values of a tensor, without any operator.
READ_ON_HOST = {Tensor.tolist, Tensor.__repr__}


class Call(threading.local):
    # Whether the program's current call works on the GPU. What PyTorch makes inside it, such as zeros, is there too.
    is_on_gpu = False


CALL = Call()


def is_gpu(device: object) -> bool:
    if isinstance(device, str):
        return device.startswith("cuda")
    return isinstance(device, int) or isinstance(device, torch.device) and device.type == "cuda"


def refuse_other_gpus(device: Any) -> None:
    """Fails as a machine with one GPU does. Otherwise a program for several would run them all as one."""
    if is_gpu(device) and (index := device if isinstance(device, int) else torch.device(device).index or 0) > 0:
        raise RuntimeError(f"CUDA error: invalid device ordinal: wys gives PyTorch one GPU, so it has no cuda:{index}")


def any_on_gpu(*values: object) -> bool:
    with DisableTorchFunction():
        return any(map(storages.is_on_gpu, tensors_in(values)))


def placed(tensor: Tensor, on_gpu: bool) -> Tensor:
    with DisableTorchFunction():
        storages.place(tensor, on_gpu)
    return tensor


class Transfer(torch.autograd.Function):
    """A copy to or from the GPU, whose gradient goes the other way."""

    @staticmethod
    def forward(context: Any, tensor: Tensor, to_gpu: bool) -> Tensor:
        context.to_gpu = to_gpu
        return placed(tensor.clone(), to_gpu)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return moved(gradients[0], not context.to_gpu), None


def moved(tensor: Tensor, to_gpu: bool, non_blocking: bool = False) -> Tensor:
    if any_on_gpu(tensor) == to_gpu:
        return tensor
    copy: Tensor = Transfer.apply(tensor, to_gpu)
    streams.LOG.add("aten::copy_", [], [copy])
    if not non_blocking:
        streams.current().synchronize()
    return copy


def cpu_arguments(args: Iterable[object], kwargs: dict[str, Any]) -> tuple[list[object], dict[str, Any]]:
    """The arguments of `Tensor.to`, with the CPU in place of the GPU."""
    listed = list(args)
    if listed and is_gpu(listed[0]):
        listed[0] = CPU
    return listed, {**kwargs, "device": CPU} if is_gpu(kwargs.get("device")) else kwargs


def to(tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    target = args[0] if args else kwargs.get("device", kwargs.get("other"))
    refuse_other_gpus(target)
    stays = target is None or isinstance(target, torch.dtype)
    to_gpu = any_on_gpu(tensor) if stays else is_gpu(target) or any_on_gpu(target)
    listed, named = cpu_arguments(args, kwargs)
    converted: Tensor = tensor.to(*listed, **named)
    non_blocking = kwargs.get("non_blocking", next((flag for flag in args if isinstance(flag, bool)), False))
    return moved(converted, to_gpu, non_blocking) if converted.is_cpu else converted


def cuda(tensor: Tensor, device: object = None, non_blocking: bool = False, **kwargs: Any) -> Tensor:
    refuse_other_gpus(device)
    return to(tensor, GPU, non_blocking=non_blocking, **kwargs)


def data_ptr(tensor: Tensor) -> int:
    with DisableTorchFunction():
        storages.share(tensor)
    return int(tensor.data_ptr())


def refuse_numpy(tensor: Tensor, *args: object, force: bool = False, **kwargs: object) -> Any:
    if force:
        return moved(tensor.detach(), False).numpy(force=True)
    raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() to copy the tensor first.")


def getter(name: str) -> Any:
    return getattr(Tensor, name).__get__


# Methods that are replaced for every tensor, and those that are replaced for one on the GPU.
TRANSFERS: dict[Any, Callable[..., Any]] = {
    Tensor.to: to,
    Tensor.cuda: cuda,
    Tensor.cpu: lambda tensor, **kwargs: to(tensor, CPU, **kwargs),
    Tensor.type_as: lambda tensor, other: to(tensor, other),
    Tensor.pin_memory: lambda tensor, device=None: tensor.clone(),
}
ON_GPU: dict[Any, Callable[..., Any]] = {
    getter("device"): lambda tensor: GPU,
    getter("is_cuda"): lambda tensor: True,
    getter("is_cpu"): lambda tensor: False,
    Tensor.get_device: lambda tensor: 0,
    Tensor.record_stream: lambda tensor, stream: None,
    Tensor.data_ptr: data_ptr,
    Tensor.numpy: refuse_numpy,
    Tensor.__array__: refuse_numpy,
    Tensor.__deepcopy__: lambda tensor, memo: placed(tensor.__deepcopy__(memo), True),
}


def create(function: Any, args: Any, kwargs: dict[str, Any], on_gpu: bool) -> Any:
    """Calls a function whose result is new, and goes where the program has said."""
    result = function(*args, **({**kwargs, "device": CPU} if on_gpu else kwargs))
    if function in MAY_NOT_COPY:
        return moved(result, on_gpu) if result.is_cpu else result
    made = [placed(tensor, on_gpu) for tensor in tensors_in([result])]
    if on_gpu and function in COPY_FROM_HOST:
        streams.current().synchronize()
    elif on_gpu and function not in LEAVE_UNSET and function not in DRAW:
        streams.LOG.add(f"aten::{function.__name__}", [], made)
    return result


def run(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Makes one of the program's calls."""
    if function in TRANSFERS:
        return TRANSFERS[function](*args, **kwargs)
    if function in ON_GPU and any_on_gpu(args[0]):
        return ON_GPU[function](*args, **kwargs)
    if function in READ_ON_HOST and any_on_gpu(args[0]):
        streams.LOG.add(function.__name__, args[:1], [])
        streams.current().synchronize()
    device = None if function in PARSERS else kwargs.get("device")
    if device is None and default_device.CURRENT_DEVICE and function in default_device._device_constructors():
        device = default_device.CURRENT_DEVICE
    if device is not None:
        refuse_other_gpus(device)
    if kwargs.get("pin_memory"):
        kwargs = {**kwargs, "pin_memory": False}
    outer = CALL.is_on_gpu
    draws_on_gpu = function in DRAW and is_gpu(device)
    CALL.is_on_gpu = draws_on_gpu or device is None and any_on_gpu(args, *kwargs.values())
    try:
        result = function(*args, **kwargs) if device is None else create(function, args, kwargs, is_gpu(device))
    finally:
        CALL.is_on_gpu = outer
    if function in LEAVE_UNSET and kwargs.get("out") is None:
        with DisableTorchFunction():
            storages.share(result, is_unset=True)
    return result


def run_in_graph(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """What `torch.compile` traces for a call. Its graph has CPU tensors only."""
    if function is Tensor.cuda:
        return args[0]
    if function is Tensor.to:
        listed, kwargs = cpu_arguments(args[1:], kwargs)
        return function(args[0], *listed, **kwargs)
    if function is not torch.device and is_gpu(kwargs.get("device")):
        kwargs = {**kwargs, "device": CPU}
    return function(*args, **kwargs)


class Devices(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return run_in_graph(function, args, kwargs or {})
        # The compiler's own code must see tensors as they really are.
        if CompileContext.try_get():
            return function(*args, **(kwargs or {}))
        return run(function, args, kwargs or {})


class Operators(TransparentMode):
    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        on_gpu = CALL.is_on_gpu or any_on_gpu(args, *kwargs.values())
        if not on_gpu or not isinstance(operator, torch._ops.OpOverload):
            with DisableTorchFunction():
                return operator(*args, **kwargs)
        if operator.namespace in COLLECTIVE_NAMESPACES:
            raise NotImplementedError(f"wys cannot run torch.distributed on CUDA tensors without a GPU: {operator}")
        if operator.namespace not in BUILT_IN_NAMESPACES and not types and is_written_in_python(operator):
            return run_custom(operator, args, kwargs)
        with DisableTorchFunction():
            return operators.run(operator, args, kwargs)


def is_written_in_python(operator: Any) -> bool:
    return operator.name() in torch._library.custom_ops.OPDEFS or bool(operator._defined_in_python)


def run_custom(operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """An operator from `torch.library` is the program's own code, and its version for CUDA is the one to run."""
    has_cuda = torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), DispatchKey.CUDA)
    keys = torch._C.DispatchKeySet(DispatchKey.CUDA if has_cuda else DispatchKey.CPU)
    with torch._C._EnableTorchFunction(), active():
        return operator.redispatch(keys, *args, **kwargs)


@contextlib.contextmanager
def active() -> Iterator[None]:
    """Turns both modes on. They are off in a new thread, and in the program's code that PyTorch calls back."""
    with contextlib.ExitStack() as entered:
        for mode, stack in (Devices, _get_current_function_mode_stack), (Operators, _get_current_dispatch_mode_stack):
            if not any(isinstance(found, mode) for found in stack()):
                entered.enter_context(mode())
        yield
