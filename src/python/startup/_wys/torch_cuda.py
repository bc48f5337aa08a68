"""Gives PyTorch one GPU: `torch.cuda`, autocast, generators, and saved tensors."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from . import philox, storages, streams, torch_modes
from .hardware import properties
from .patching import around
from .torch_modes import GPU, is_gpu

DO_NOTHING = [
    "init",
    "empty_cache",
    "reset_peak_memory_stats",
    "reset_max_memory_allocated",
]
COUNT_NOTHING = ["memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"]


def always(value: object) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


class Device(contextlib.nullcontext[None]):
    def __init__(self, device: object) -> None:
        super().__init__()


def refuse_graph(*args: object, **kwargs: object) -> None:
    raise NotImplementedError("wys cannot capture PyTorch's CUDA graphs without a GPU")


def refuse_nccl(original: Callable[..., None], backend: object = None, *args: Any, **kwargs: Any) -> None:
    """For `init_process_group`, so that no rank waits for the others. Other backends serve tensors on the host."""
    if "nccl" in str(backend).lower():
        raise NotImplementedError("wys cannot run torch.distributed with NCCL without a GPU")
    original(backend, *args, **kwargs)


def named(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Dynamo tells the functions of `torch.cuda` apart by their identity, so no two may be one object."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    call.__name__ = call.__qualname__ = name
    return call


def generators() -> list[torch.Generator]:
    """The GPU's random operators that `philox` lacks, such as dropout, draw from the CPU's generator."""
    return [philox.default_generator(), torch.default_generator]


def set_seed(seed: int) -> None:
    for generator in generators():
        generator.manual_seed(int(seed))


def get_rng_state(device: object = None) -> torch.Tensor:
    return torch.cat([generator.get_state() for generator in generators()])


def set_rng_state(state: torch.Tensor, device: object = None) -> None:
    for generator, part in zip(generators(), state.chunk(len(generators()))):
        generator.set_state(part.clone())


def cuda_module() -> dict[str, Any]:
    """What replaces each name of `torch.cuda`."""
    return {
        **dict.fromkeys(DO_NOTHING, always(None)),
        **dict.fromkeys(COUNT_NOTHING, always(0)),
        **dict.fromkeys(["is_available", "is_initialized", "is_bf16_supported", "is_tf32_supported"], always(True)),
        "is_current_stream_capturing": always(False),
        "device_count": always(1),
        **dict.fromkeys(["current_device", "_exchange_device", "_maybe_exchange_device"], always(0)),
        "set_device": torch_modes.refuse_other_gpus,
        "device": Device,
        "device_of": Device,
        "_DeviceGuard": Device,
        "get_device_properties": lambda device=None: properties(),
        "get_device_name": lambda device=None: properties().name,
        "get_device_capability": lambda device=None: (properties().major, properties().minor),
        "mem_get_info": lambda device=None: (properties().total_memory, properties().total_memory),
        "synchronize": streams.synchronize,
        "Event": streams.Event,
        "Stream": streams.Stream,
        "stream": streams.using,
        "set_stream": streams.set_stream,
        "current_stream": streams.current,
        "default_stream": always(streams.DEFAULT),
        "graph": refuse_graph,
        **dict.fromkeys(["manual_seed", "manual_seed_all"], set_seed),
        "initial_seed": lambda: philox.default_generator().initial_seed(),
        "get_rng_state": get_rng_state,
        "set_rng_state": set_rng_state,
        "get_rng_state_all": lambda: [get_rng_state()],
        "set_rng_state_all": lambda states: set_rng_state(states[0]),
    }


def cpu_generator_class() -> type:
    """Takes the place of `torch.Generator`, and makes one for the CPU where one for the GPU is asked for."""
    real = torch.Generator

    class Factory(type):
        def __call__(cls, device: Any = "cpu") -> torch.Generator:
            return real("cpu" if is_gpu(device) else device)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, real)

        def __getattr__(cls, name: str) -> Any:
            return getattr(real, name)

    return Factory("Generator", (), {})


def also_for_cpu(original: Callable[..., None], *args: Any) -> None:
    """For the setters of autocast, whose rules for the CPU are the ones that apply."""
    original(*args)
    if args[0] == "cuda":
        original("cpu", *args[1:])


def with_modes(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with torch_modes.active():
        return original(*args, **kwargs)


def run_backward(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with streams.after_all_streams():
        return with_modes(original, *args, **kwargs)


def saved_location(storage: Any) -> str | None:
    """PyTorch asks this of each storage that it saves. One on a GPU is then copied to the host."""
    if not hasattr(storage, "wys_residence"):
        return None
    streams.LOG.add_storage_read("torch.save", storage)
    streams.current().synchronize()
    return str(GPU)


def restore_location(storage: Any, location: str) -> Any:
    if not is_gpu(location):
        return None
    storage.wys_residence = storages.Residence()
    return storage


def adapt_checkpoint(module: ModuleType) -> None:
    """It compares each tensor's device in two passes, and the modes are on in only one of them."""
    checks = module._allowed_determinism_checks_to_fns
    describe = checks["default"]

    def describe_real(tensor: torch.Tensor) -> Any:
        with torch._C.DisableTorchFunction():
            return describe(tensor)

    checks["default"] = describe_real


def adapt(_: ModuleType) -> None:
    # If this version cannot share its tensors, it is better to fail here, and leave it without a GPU.
    storages.swap_memory(torch.UntypedStorage(1), torch.UntypedStorage(1))
    around(torch.autograd, "_engine_run_backward", run_backward)
    around(threading.Thread, "_bootstrap_inner", with_modes)
    around(torch, "set_autocast_enabled", also_for_cpu)
    around(torch, "set_autocast_dtype", also_for_cpu)
    if torch.distributed.is_available():
        around(torch.distributed, "init_process_group", refuse_nccl)
    # Ahead of PyTorch's own, whose priorities start at 10.
    torch.serialization.register_package(1, saved_location, restore_location)
    for name, replacement in cuda_module().items():
        setattr(torch.cuda, name, replacement if isinstance(replacement, type) else named(name, replacement))
    for name in "rangePushA", "rangePop", "markA":
        setattr(torch.cuda.nvtx._nvtx, name, always(0))
    vars(torch._C)["_cuda_getCurrentRawStream"] = lambda device: streams.current().cuda_stream
    vars(torch)["Generator"] = cpu_generator_class()
    torch_modes.Devices().__enter__()
    torch_modes.Operators().__enter__()
