"""Small programs for each Python framework that `wys record` handles: frameworks.py NAME"""

import subprocess
import sys


def triton_kernels(masked: bool = True) -> None:
    import torch
    import triton
    import triton.language as tl
    from triton.tools.tensor_descriptor import TensorDescriptor

    globals()["tl"] = tl  # Triton looks up a kernel's names there.

    @triton.jit
    def scale(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(y_ptr + at, 2 * tl.load(x_ptr + at, mask=at < n), mask=at < n)

    @triton.jit
    def double_tile(tiles):
        tiles.store([0, 0], 2 * tiles.load([0, 0]))

    x = torch.arange(1000.0, device="cuda").reshape(10, 100)
    y = torch.empty_like(x)
    scale[(4,)](x, y, 1000 if masked else 1024, BLOCK=256)
    square = y @ y.T / 1e6
    scale[(1,)](square, square, 100, BLOCK=128)
    tiles = torch.ones(64, 32, device="cuda")
    double_tile[(1,)](TensorDescriptor.from_tensor(tiles, [16, 32]))
    print(y.sum().item(), square.sum().item(), tiles.sum().item())


def training(mode: str | None = None) -> None:
    import torch

    torch.manual_seed(0)
    layers = torch.nn.Linear(64, 128), torch.nn.GELU(), torch.nn.LayerNorm(128), torch.nn.Linear(128, 10)
    model = torch.nn.Sequential(*layers).cuda()
    optimiser = torch.optim.AdamW(model.parameters())
    forward = torch.compile(model, mode=mode) if mode else model
    x, labels = torch.randn(32, 64, device="cuda"), torch.randint(10, (32,), device="cuda")
    for _ in range(3):
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(forward(x), labels)
        loss.backward()
        optimiser.step()
        print(f"{loss.item():.4f}")


def cupy_arrays() -> None:
    import cupy

    x = cupy.arange(1000, dtype="float32")
    print((cupy.tanh(x / 500) * 3).sum(), cupy.cumsum(x)[-1], (x.reshape(10, 100) @ x.reshape(100, 10)).max())


def numba_kernel() -> None:
    import numpy

    numpy.row_stack = numpy.vstack  # numba-cuda 0.30 needs it, and NumPy 2.5 has dropped it.
    from numba import cuda

    globals()["cuda"] = cuda

    @cuda.jit
    def square(values, squares):
        i = cuda.grid(1)
        if i < values.size:
            squares[i] = values[i] ** 2 + 1

    squares = cuda.device_array(100, "float32")
    square[2, 64](cuda.to_device(numpy.arange(100, dtype="float32")), squares)
    print(squares.copy_to_host().sum())


def jax_function() -> None:
    import jax
    import jax.numpy as jnp

    x = jnp.arange(1024.0).reshape(32, 32) / 100
    print(jax.jit(lambda x: jax.nn.softmax(x * jnp.array([1.0, 2.0] * 16)).max(axis=1).sum())(x))


PROGRAMS = {
    "triton": triton_kernels,
    "triton-overrun": lambda: triton_kernels(masked=False),
    "training": training,
    "compile": lambda: training("default"),
    "compile-graphs": lambda: training("reduce-overhead"),
    "cupy": cupy_arrays,
    "numba": numba_kernel,
    "jax": jax_function,
    "children": lambda: [subprocess.run([sys.executable, __file__, name], check=True) for name in ("numba", "cupy")],
}

if __name__ == "__main__":
    PROGRAMS[sys.argv[1]]()
