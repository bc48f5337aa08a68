"""Has `torch.compile` make CUDA kernels, and run them in wys.

Dynamo and AOTAutograd trace tensors as they really are, on the CPU. If an input of the graph is on the GPU, the whole
graph is moved there just before Inductor lowers it, so that it gets the GPU's fusion, tiling and code.
"""

from __future__ import annotations

import ctypes
import functools
import operator
import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._pytree import tree_map

from . import storages, streams, torch_modes
from .dispatch_mode import hide_from_dynamo
from .patching import around, before
from .settings import tries_every_configuration
from .torch_modes import CPU, GPU, any_on_gpu

SETTINGS = {
    # A later run without wys must find nothing in the caches that was made for wys's GPU.
    "fx_graph_cache": False,
    "autotune_local_cache": False,
    # These go round Triton's launcher, or need a real GPU.
    "use_static_cuda_launcher": False,
    "triton.cudagraphs": False,
    "cpp_wrapper": False,
    "compile_threads": 1,
    # These time kernels while compiling.
    "max_autotune": False,
    "max_autotune_gemm": False,
    "coordinate_descent_tuning": False,
}


def empty_strided_on_gpu(size: Sequence[int], stride: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    with torch._C.DisableTorchFunction():
        tensor = torch.empty_strided(size, stride, dtype=dtype)
        storages.place(tensor, True)
        storages.share(tensor, is_unset=True)
    return tensor


def adapt_dynamo(_: ModuleType) -> None:
    from torch._dynamo.device_interface import CudaInterface
    from torch._dynamo.guards import GuardBuilder
    from torch._dynamo.variables import ConstantVariable, TensorVariable

    def answer_for_gpu(answer: object, original: Callable[..., Any], tensor: Any, translator: Any) -> Any:
        inputs = [argument.example for argument in translator.output.graphargs]
        return ConstantVariable.create(answer) if any_on_gpu(inputs) else original(tensor, translator)

    def guard_place(builder: Any, args: Sequence[Any]) -> None:
        """Code that was compiled for a tensor on the host must not run for one on the GPU, nor the other way round."""
        guard = args[0]
        on_gpu = any_on_gpu(builder.get(guard))
        reason = f"{guard.name} is on the {'GPU' if on_gpu else 'host'}"
        builder.get_guard_manager(guard).add_lambda_guard(lambda value: any_on_gpu(value) == on_gpu, [reason], None)

    hide_from_dynamo(torch_modes.Devices.__torch_function__)
    hide_from_dynamo(torch_modes.Operators.__torch_dispatch__)
    around(TensorVariable, "method_attr_is_cuda", functools.partial(answer_for_gpu, True))
    around(TensorVariable, "method_attr_device", functools.partial(answer_for_gpu, GPU))
    before(GuardBuilder, "TENSOR_MATCH", guard_place)
    FakeTensorMode.avoid_device_init = True
    CudaInterface.get_raw_stream = staticmethod(torch._C._cuda_getCurrentRawStream)
    torch._C._dynamo.guards._empty_strided_cuda = empty_strided_on_gpu


def fake_on_gpu(value: object) -> object:
    if not isinstance(value, FakeTensor) or value.device != CPU:
        return value
    with value.fake_mode:
        moved = value.detach()
    moved.fake_device = GPU
    return moved


def constants_to_inputs(module: Any) -> list[torch.Tensor]:
    """Inductor takes a constant's device from the real tensor, so each becomes one more input. Returns them."""
    graph = module.graph
    last_input = [graph._root, *graph.find_nodes(op="placeholder")][-1]
    constants: list[torch.Tensor] = []
    for node in graph.find_nodes(op="get_attr"):
        constant = operator.attrgetter(node.target)(module)
        if isinstance(constant, torch.Tensor):
            with graph.inserting_after(last_input):
                last_input = graph.placeholder(f"constant{len(constants)}")
            last_input.meta = node.meta
            node.replace_all_uses_with(last_input)
            graph.erase_node(node)
            constants.append(constant)
    return constants


def move_to_gpu(module: Any) -> None:
    for node in module.graph.nodes:
        if node.kwargs.get("device") == CPU:
            node.update_kwarg("device", GPU)
        node.args = tuple(GPU if isinstance(value, torch.device) and value == CPU else value for value in node.args)
        if "val" in node.meta:
            node.meta["val"] = tree_map(fake_on_gpu, node.meta["val"])
    module.recompile()


def call_on_gpu(call: Callable[..., Any], mutated: Sequence[int], constants: list[Any], inputs: list[Any]) -> Any:
    """Runs compiled code, with a copy on the GPU of each input that is not there."""
    inputs.extend(constants)
    on_host = {
        index: value for index, value in enumerate(inputs) if isinstance(value, torch.Tensor) and not any_on_gpu(value)
    }
    copies = {}
    for index, tensor in on_host.items():
        # The code counts on the strides, which a plain copy may change.
        storage = tensor.untyped_storage().clone()
        copy = tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.size(), tensor.stride())
        copies[index] = inputs[index] = torch_modes.placed(copy, True)
    with torch._C._EnableTorchFunction(), torch_modes.active():
        results = call(inputs)
    for index in on_host.keys() & mutated:
        on_host[index].detach().copy_(copies[index])
    return results


def compile_for_gpu(compile_graph: Callable[..., Any], module: Any, inputs: Sequence[object], **options: Any) -> Any:
    from torch._inductor import config
    from torch._inductor.utils import BoxedBool

    constants = constants_to_inputs(module)
    fake_mode = torch._guards.detect_fake_mode(inputs)
    inputs = [*inputs, *(fake_mode.from_tensor(constant, static_shapes=True) for constant in constants)]
    for part in module.modules():
        if isinstance(part, torch.fx.GraphModule):
            move_to_gpu(part)
    with config.patch(SETTINGS):
        code = compile_graph(module, list(map(fake_on_gpu, inputs)), **{**options, "cudagraphs": BoxedBool(False)})
    if hasattr(code, "current_callable"):
        code.current_callable = functools.partial(
            call_on_gpu, code.current_callable, code.mutated_input_idxs, constants
        )
    return code


def allow_cuda_device_guards() -> None:
    """Indexing a tensor, even a fake one, first selects its device. A CPU build has no code to select a CUDA device.

    PyTorch's table of that code has one entry for each device type. CUDA's gets the CPU's, which does nothing.
    """
    cpu, cuda = 0, 1
    c10 = ctypes.CDLL("libc10.so", os.RTLD_NOLOAD)
    table = (ctypes.c_void_p * 2).in_dll(c10, "_ZN3c104impl26device_guard_impl_registryE")
    table[cuda] = table[cuda] or table[cpu]


def adapt_compiler(module: ModuleType) -> None:
    from torch._functorch import config as autograd_config

    def compile_program(original: Callable[..., Any], graph: Any, inputs: Sequence[object], **options: Any) -> Any:
        # It calls itself again once it has applied its options.
        is_moved = options.get("inner_compile") is not None
        if is_moved or not any_on_gpu(inputs):
            return original(graph, inputs, **options)
        inner = functools.partial(compile_for_gpu, module.compile_fx_inner)
        patches = {**(options.get("config_patches") or {}), **SETTINGS}
        with autograd_config.patch(enable_autograd_cache=False):
            return original(graph, inputs, **{**options, "inner_compile": inner, "config_patches": patches})

    allow_cuda_device_guards()
    around(module, "compile_fx", compile_program)


def adapt_runtime(module: ModuleType) -> None:
    """Inductor has an autotuner of its own."""

    def take_first(tuner: Any, _: object) -> None:
        if tuner.configs and not tries_every_configuration():
            tuner.configs = tuner.configs[:1]
        tuner.inductor_meta["dynamic_scale_rblock"] = False

    def run_once(_: object, tuner: Any, launcher: Any, *args: Any, **kwargs: Any) -> float:
        args, kwargs = tuner.clone_args(*args, **kwargs)
        tuner.reset_to_zero_args(*args, **kwargs)
        launcher(*args, **kwargs, stream=streams.current().cuda_stream)
        return 0.0

    before(module.CachingAutotuner, "_precompile_worker", take_first)
    around(module.CachingAutotuner, "bench", run_once)
