"""Has Triton's own CUDA backend run on wys's driver."""

from __future__ import annotations

import inspect
import math
import sys
import time
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from . import driver, stacks, tiles, wire
from .arguments import encode_views, launcher_arguments, launcher_class
from .patching import after, around, before, harmless
from .settings import tries_every_configuration


def adapt_compiler(module: ModuleType) -> None:
    def load_ptx(kernel: Any, _: object) -> None:
        if kernel.module is None:
            kernel.kernel = tiles.ptx_of(kernel).encode()

    before(module.CompiledKernel, "_init_handles", load_ptx)


def adapt_launcher(module: ModuleType) -> None:
    @harmless
    def describe_launch(launcher: Any, args: Sequence[Any]) -> None:
        views = wire.vector([])
        if "_wys.torch_cuda" in sys.modules:
            import torch

            from . import storages

            with torch._C.DisableTorchFunction():
                arguments = launcher_arguments(launcher, args)
                for argument in arguments:
                    storages.share(argument.tensor, name=argument.name)
                views = encode_views(arguments)
        driver.describe_calls(stacks.encode(stacks.current()), views)

    def launch_and_wait(launch: Callable[..., Any], launcher: Any, *args: Any, **kwargs: Any) -> Any:
        describe_launch(launcher, args)
        try:
            return launch(launcher, *args, **kwargs)
        finally:
            # PyTorch's operators do not ask the driver, and would go on with what a failed kernel has left.
            driver.finish()

    around(launcher_class(module), "__call__", launch_and_wait)


def adapt_autotuner(module: ModuleType) -> None:
    """The first configuration that fits the GPU wins, and the others are not even compiled."""

    def keep_choices_off_disk(tuner: Any, _: object) -> None:
        # A later run on a real GPU would take them for measured.
        tuner.cache_results = False

    def note_untried(tuner: Any, _: object) -> None:
        # This is said at each launch, since each test of a suite has a trace of its own, and each must have the note.
        if len(tuner.configs) > 1 and not tries_every_configuration():
            driver.note(
                f"only one of the {len(tuner.configs)} configurations of `{tuner.base_fn.__name__}` ran; "
                "WYS_AUTOTUNE=all runs each"
            )

    def begin_round(tuner: Any, _: object) -> None:
        tuner.wys_has_chosen = False

    def rate(measure: Callable[..., Any], tuner: Any, *args: Any, config: Any, **kwargs: Any) -> Any:
        if tries_every_configuration():
            return measure(tuner, *args, config=config, **kwargs)
        if tuner.wys_has_chosen or not fits(tuner, config, args, kwargs):
            return [math.inf] * 3
        tuner.wys_has_chosen = True
        return [0.0] * 3

    def fits(tuner: Any, config: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
        from triton.compiler.errors import CompileTimeAssertionFailure

        chosen = {**kwargs, **config.all_kwargs()}
        if config.pre_hook:
            config.pre_hook({**tuner.nargs, **chosen})
        try:
            tuner.fn.run(*args, **{**chosen, "warmup": True})._init_handles()
        except (
            module.OutOfResources,
            getattr(module, "PTXASError", module.OutOfResources),
            CompileTimeAssertionFailure,
        ):
            return False
        return True

    after(module.Autotuner, "__init__", keep_choices_off_disk)
    after(module.Autotuner, "prune_configs", begin_round)
    after(module.Autotuner, "run", note_untried)
    around(module.Autotuner, "_bench", rate)


def adapt_benchmarks(module: ModuleType) -> None:
    def time_once(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(original).bind(*args, **kwargs)
        call.apply_defaults()
        start = time.perf_counter()
        call.arguments["fn"]()
        milliseconds = (time.perf_counter() - start) * 1000
        quantiles = call.arguments["quantiles"]
        if quantiles is not None:
            return milliseconds if len(quantiles) == 1 else [milliseconds] * len(quantiles)
        return [milliseconds] if call.arguments["return_mode"] == "all" else milliseconds

    around(module, "do_bench", time_once)
    around(module, "do_bench_cudagraph", time_once)
