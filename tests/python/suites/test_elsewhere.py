"""Launches that belong to no test's own trace."""

import subprocess
import sys

import torch
from kernels import fill_unmasked

fill_unmasked[(1,)](torch.empty(128, device="cuda"), 128)


def test_nothing():
    assert torch.cuda.is_available()


def test_bad_read_in_a_child():
    script = "import torch, kernels; kernels.doubled(torch.empty(4, device='cuda'))"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
