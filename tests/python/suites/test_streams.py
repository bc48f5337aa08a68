"""Each test whose name starts with `test_bad` has a race between streams, and no other."""

import pytest
import torch
from kernels import double, doubled


@pytest.fixture(autouse=True)
def idle_gpu():
    torch.cuda.synchronize()


def test_bad_input_from_before_the_first_stream():
    x = torch.ones(64, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        doubled(x)


def test_bad_result_read_by_an_operator():
    x = torch.ones(64, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        y = doubled(x)
    y.sum()


def test_bad_result_saved(tmp_path):
    x = torch.ones(64, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        y = doubled(x)
    torch.save(y, tmp_path / "y.pt")


def test_bad_two_operators():
    x = doubled(torch.ones(64, device="cuda")) + 1
    with torch.cuda.Stream():
        x.sum()


def test_good_waits():
    x = torch.ones(64, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        y = doubled(x)
        done = side.record_event()
    done.wait()
    assert y.sum() == 128


@pytest.mark.parametrize("read", [torch.Tensor.tolist, torch.Tensor.cpu, lambda x: x[0].item(), repr])
def test_good_after_the_host_has_waited(read):
    x = doubled(torch.ones(64, device="cuda"))
    read(x)
    with torch.cuda.stream(torch.cuda.Stream()):
        doubled(x)


def test_good_columns_of_one_tensor():
    x, out = torch.ones(2, 4, 64, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        out[:, :32] += 1
    out[:, 32:] += 1
    double[(1,)](x, out[0, 32:], 32, 64)


def test_good_backward_pass():
    x = torch.ones(4, requires_grad=True, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        x.exp().sum().backward()
    assert x.grad.sum() > 0


@pytest.fixture
def prepared():
    with torch.cuda.stream(torch.cuda.Stream()):
        return doubled(torch.ones(64, device="cuda")), torch.cuda.current_stream().record_event()


def test_good_event_from_a_fixture(prepared):
    x, done = prepared
    done.wait()
    doubled(x)
