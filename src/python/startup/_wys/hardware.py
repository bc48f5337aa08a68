"""What the emulated GPU says of itself, under PyTorch's names."""

from __future__ import annotations

import functools
from types import SimpleNamespace

from . import driver

# The fields of `get_device_properties`, with their numbers in `CUdevice_attribute`.
PROPERTIES = {
    "max_threads_per_block": 1,
    "shared_memory_per_block": 8,
    "warp_size": 10,
    "multi_processor_count": 16,
    "L2_cache_size": 38,
    "max_threads_per_multi_processor": 39,
    "major": 75,
    "minor": 76,
    "shared_memory_per_multiprocessor": 81,
    "regs_per_multiprocessor": 82,
    "shared_memory_per_block_optin": 97,
}


@functools.cache
def properties() -> SimpleNamespace:
    fields = {name: driver.device_attribute(number) for name, number in PROPERTIES.items()}
    name = driver.device_name()
    return SimpleNamespace(name=name, gcnArchName=name, total_memory=driver.device_memory(), **fields)
