"""Launches whose findings fail no test."""

import subprocess
import sys

import pytest
import torch
from kernels import fill_unmasked

fill_unmasked[(1,)](torch.empty(128, device="cuda"), 128)


def test_nothing():
    assert torch.cuda.is_available()


@pytest.mark.xfail(reason="it is thought to be only inexact")
def test_expected_to_fail():
    fill_unmasked[(1,)](torch.empty(100, device="cuda"), 128)


def test_bad_read_in_a_child():
    script = "import torch, kernels; kernels.doubled(torch.empty(4, device='cuda'))"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
