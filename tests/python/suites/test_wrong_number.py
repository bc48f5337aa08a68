"""A test that fails by itself, with kernels that are clean."""

import torch
from kernels import tuned_copy


def test_copy_is_no_double():
    x = torch.ones(128, device="cuda")
    out = torch.empty_like(x)
    tuned_copy[lambda meta: (128 // meta["BLOCK"],)](x, out, 128)
    torch.testing.assert_close(out, 2 * x)
