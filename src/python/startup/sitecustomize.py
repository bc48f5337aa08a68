"""Python runs this as it starts under `wys record`. It adapts each framework once the program has imported that.

It must leave no other mark. So it imports next to nothing, since a program may have modules of its own with the names
of standard ones, and it ends by giving its place to the `sitecustomize` that it hides.
"""

import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
Module = type(sys)

# Modules, each with a function in the package `_wys` that adapts it.
EVERYWHERE = [
    ("triton.runtime.jit", "triton_cache.adapt"),
    ("triton.backends", "arguments.keep_param_names"),
]
ON_A_GPU = [
    ("torch", "gpu.answer_hook"),
    ("torch", "operands.adapt"),
    ("torch._dynamo", "operands.adapt_dynamo"),
    ("cupy", "gpu.answer_hook"),
    ("numba.cuda.dispatcher", "gpu.answer_hook"),
    ("triton.compiler.compiler", "gpu.triton_compiler"),
    ("triton.backends", "gpu.triton_driver"),
    ("triton.runtime.autotuner", "gpu.triton_autotuner"),
    ("torch._inductor.runtime.static_cuda_launcher", "gpu.inductor_launcher"),
    ("torch._inductor.runtime.static_triton_launcher", "gpu.inductor_launcher"),
    ("torch._inductor.runtime.triton_heuristics", "gpu.inductor_autotuner"),
    ("torch._inductor.runtime.benchmarking", "gpu.inductor_benchmarks"),
    ("cupy", "gpu.cupy"),
    ("numba.cuda.codegen", "gpu.numba_compiler"),
    ("numba.cuda.dispatcher", "gpu.numba_dispatcher"),
    ("jax._src.lib", "gpu.jax"),
]
WITHOUT_A_GPU = [
    ("torch", "torch_cuda.adapt"),
    ("torch.utils.checkpoint", "torch_cuda.adapt_checkpoint"),
    ("torch._dynamo", "inductor.adapt_dynamo"),
    ("torch._inductor.compile_fx", "inductor.adapt_compiler"),
    ("torch._inductor.runtime.triton_heuristics", "inductor.adapt_runtime"),
    ("triton.compiler.compiler", "triton_hooks.adapt_compiler"),
    ("triton.backends", "triton_hooks.adapt_launcher"),
    ("triton.runtime.autotuner", "triton_hooks.adapt_autotuner"),
    ("triton.testing", "triton_hooks.adapt_benchmarks"),
    ("numba.cuda.codegen", "numba_hooks.adapt_compiler"),
]
# wys's shim for the CUDA driver, which is there only if there is no GPU.
DRIVER = os.environ.get("WYS_DRIVER")
ADAPTERS = EVERYWHERE + (WITHOUT_A_GPU if DRIVER else ON_A_GPU)
ADAPTED = {module for module, _ in ADAPTERS}


class Finder:
    """Lets the other finders find a module, and has it adapted when it has run."""

    def __init__(self) -> None:
        self.searching: set[str] = set()

    def find_spec(self, name: str, path: "list[str] | None" = None, target: object = None) -> "ModuleSpec | None":
        # Other finders may ask this one in turn.
        if name not in ADAPTED or name in self.searching:
            return None
        self.searching.add(name)
        try:
            spec = find_with_others(name, path)
        finally:
            self.searching.discard(name)
        if spec and isinstance(spec.loader, SourceFileLoader):
            adapt_after_loading(spec.loader, [adapter for module, adapter in ADAPTERS if module == name])
        return spec


def find_with_others(name: str, path: "list[str] | None") -> "ModuleSpec | None":
    for finder in list(sys.meta_path):
        if hasattr(finder, "find_spec"):
            spec = finder.find_spec(name, path, None)
            if spec:
                return spec
        # Before 3.12, Python also asks finders that have only this method. What they load is left to them.
        elif sys.version_info < (3, 12) and hasattr(finder, "find_module") and finder.find_module(name, path):
            break
    return None


def adapt_after_loading(loader: SourceFileLoader, adapters: "list[str]") -> None:
    execute = loader.exec_module

    def execute_and_adapt(module: "Any") -> None:
        execute(module)
        for adapter in adapters:
            file, function = adapter.split(".")
            try:
                getattr(own_module(file), function)(module)
            except Exception as error:  # noqa: BLE001 (no failure here may break the program)
                own_module("patching").report_misfit(module.__name__, error)

    loader.exec_module = execute_and_adapt  # type: ignore[method-assign]


def own_module(name: str) -> "Any":
    """A module of the package `_wys`, which is not on `sys.path`."""
    if "_wys" not in sys.modules:
        package = Module("_wys")
        package.__path__ = [os.path.join(HERE, "_wys")]
        sys.modules["_wys"] = package
    __import__(f"_wys.{name}")
    return sys.modules[f"_wys.{name}"]


def entries(directory: str) -> "list[str]":
    try:
        return [os.path.join(directory, name) for name in sorted(os.listdir(directory))]
    except OSError:
        return []


def own_cupti() -> "list[str]":
    """The CUPTI libraries that pip has installed for this Python."""
    packages = [package for path in sys.path for package in entries(os.path.join(path, "nvidia"))]
    files = [file for package in packages for file in entries(os.path.join(package, "lib"))]
    return [file for file in files if os.path.basename(file).startswith("libcupti.so.")]


def prepare_for_gpu() -> None:
    # CuPy then loads PTX, and compiles its own reductions in place of CUB's, which come without it.
    os.environ.setdefault("CUPY_COMPILE_WITH_PTX", "1")
    os.environ.setdefault("CUPY_ACCELERATORS", "")
    # The program's own CUPTI comes first: its frameworks may load it later, and a process cannot use two.
    os.environ["WYS_RECORD_CUPTI"] = os.pathsep.join([*own_cupti(), os.environ.get("WYS_RECORD_CUPTI", "")])


def start() -> None:
    sys.path[:] = [path for path in sys.path if os.path.abspath(path) != HERE]
    sys.meta_path.insert(0, Finder())  # type: ignore[arg-type]
    if DRIVER:
        # Triton links its launcher against the driver that it finds there.
        os.environ["TRITON_LIBCUDA_PATH"] = os.path.dirname(DRIVER)
        # Otherwise PyTorch's idle threads spin after each operator, on the cores that the next kernel needs.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    else:
        prepare_for_gpu()
    # If there is no other, this raises the ImportError that Python expects then.
    del sys.modules["sitecustomize"]
    __import__("sitecustomize")


start()
