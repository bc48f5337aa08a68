"""Random tensors with the values that the same seed gives on the GPU, so that a test has the same inputs in both places.

A generator for the GPU is really one for the CPU. It supplies the seed, and its state stands for a position in the GPU's
stream of numbers, so saving, restoring and seeding it need no hooks. `src/emulator/libraries/philox.rs` makes the numbers.

All of this must be called with `__torch_function__` disabled, so that it sees tensors as they really are.
"""

from __future__ import annotations

import ctypes
import functools
import hashlib
import math
from typing import Any

import torch
from torch import Tensor

from . import driver
from .hardware import properties

# The position for each state that a draw has left a generator in. None can be dropped: the program may have saved
# any state, unseen, and must get the same numbers when it restores that.
POSITIONS: dict[int, int] = {}

NORMAL, UNIFORM, INTEGERS = range(3)
DISTRIBUTIONS = {
    **dict.fromkeys(["normal_", "randn", "randn_like"], NORMAL),
    **dict.fromkeys(["uniform_", "rand", "rand_like"], UNIFORM),
    **dict.fromkeys(["random_", "randint", "randint_like"], INTEGERS),
}
FLOAT_TYPES = {torch.float32, torch.float16, torch.bfloat16}
# From this range on, as for `float64`, PyTorch takes two words for each element. Those draws are left to the CPU.
WIDE_RANGE = 1 << 28
BLOCK_SIZE = 256
TENSOR_OPTIONS = ["dtype", "layout", "device", "memory_format"]


@functools.cache
def default_generator() -> torch.Generator:
    """Made on first use, since this module can be imported before PyTorch is ready."""
    return torch.Generator().manual_seed(torch.initial_seed())


def fingerprint(generator: torch.Generator) -> int:
    state = generator.get_state()
    digest = hashlib.blake2b(ctypes.string_at(state.data_ptr(), state.numel()), digest_size=7).digest()
    return int.from_bytes(digest, "little")


def advance(generator: torch.Generator, rounds: int) -> int:
    """Moves a generator on, and returns where it was."""
    state = fingerprint(generator)
    is_fresh = state == fingerprint(torch.Generator().manual_seed(generator.initial_seed()))
    # After a draw on the CPU the GPU's position is unknown. A distant one at least repeats no numbers.
    position = 0 if is_fresh else POSITIONS.get(state, state)
    torch.empty(rounds, dtype=torch.int32).random_(generator=generator)
    POSITIONS[fingerprint(generator)] = position + rounds
    return position


def resident_threads() -> int:
    return int(properties().multi_processor_count * properties().max_threads_per_multi_processor)


def draw(distribution: int, scale: float, shift: float, count: int, generator: torch.Generator) -> Tensor:
    """As PyTorch's kernel does: it fills the GPU with threads, and each makes four numbers in a round."""
    threads = min(math.ceil(count / BLOCK_SIZE) * BLOCK_SIZE, resident_threads())
    position = advance(generator, math.ceil(count / (4 * threads)))
    values = torch.empty(count, dtype=torch.int32 if distribution == INTEGERS else torch.float32)
    driver.draw(values.data_ptr(), count, threads, generator.initial_seed(), position, distribution, scale, shift)
    return values


def values_for(target: Tensor, distribution: int, given: dict[str, Any]) -> Tensor | None:
    """The elements of a tensor in the order of its memory, from the arguments of an operator by their names."""
    generator = given.get("generator") or default_generator()
    count = target.numel()
    if distribution == INTEGERS:
        low, high = given.get("low", given.get("from", 0)), given.get("high", given.get("to"))
        if not isinstance(high, int) or not 0 < high - low < WIDE_RANGE or not holds(target.dtype, low, high - 1):
            return None
        return draw(INTEGERS, high - low, 0, count, generator).long().add_(low)
    if target.dtype not in FLOAT_TYPES:
        return None
    if distribution == NORMAL:
        deviation = given.get("std", 1)
        return draw(NORMAL, deviation, given.get("mean", 0), count, generator) if deviation >= 0 else None
    low, high = torch.tensor([given.get("from", 0), given.get("to", 1)], dtype=target.dtype)
    if not 0 <= float(high - low) < math.inf:
        return None
    values = draw(UNIFORM, float(high - low), float(low), count, generator).to(target.dtype)
    # The GPU's numbers include the upper bound, and PyTorch's include the lower.
    return values.masked_fill_(values == high, low)


def holds(dtype: torch.dtype, lowest: int, highest: int) -> bool:
    if dtype.is_floating_point:
        return max(-lowest, highest) <= 2 / float(torch.finfo(dtype).eps)
    if dtype == torch.bool:
        return lowest >= 0 and highest <= 1
    return not dtype.is_complex and torch.iinfo(dtype).min <= lowest and highest <= torch.iinfo(dtype).max


def run(operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Runs an operator of `DISTRIBUTIONS`. The CPU takes the forms that are not matched, and refuses wrong arguments."""
    name = operator.overloadpacket.__name__
    distribution = DISTRIBUTIONS[name]
    given = {**{param.name: value for param, value in zip(operator._schema.arguments, args)}, **kwargs}
    options = {option: given[option] for option in TENSOR_OPTIONS if given.get(option) is not None}
    if "out" in given or "names" in given:
        return operator(*args, **kwargs)
    if name.endswith("_"):
        target = given["self"]
    elif name.endswith("_like"):
        target = torch.empty_like(given["self"], **options)
    else:
        default_type = torch.int64 if distribution == INTEGERS else None
        target = torch.empty(given["size"], **{"dtype": default_type, **options})
    is_plain = type(target) in (Tensor, torch.nn.Parameter)
    values = values_for(target, distribution, given) if is_plain and target.numel() else None
    if values is None:
        return operator(*args, **kwargs)
    outermost_first = sorted(range(target.dim()), key=target.stride, reverse=True)
    in_memory_order = target.permute(outermost_first)
    in_memory_order.copy_(values.view(in_memory_order.shape))
    return target
