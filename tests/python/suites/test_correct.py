"""Code as it is written for a GPU. All of it passes under `pytest --wys`."""

import copy
import io
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
import torch
import triton
from kernels import double, doubled, product, sum_of_squares, sum_through_table
from torch.utils.checkpoint import checkpoint
from triton.tools.tensor_descriptor import TensorDescriptor

GPU = torch.device("cuda", 0)


def test_there_is_one_hopper():
    assert torch.cuda.is_available() and torch.cuda.device_count() == 1
    assert torch.cuda.get_device_capability() == (9, 0)
    assert torch.cuda.get_device_properties(0).multi_processor_count == 132


def test_tensors_know_where_they_are():
    host = torch.ones(4)
    for gpu in host.cuda(), host.to("cuda"), host.to(0, torch.half), torch.tensor([1.0], device=GPU):
        assert gpu.device == (gpu + 1).device == gpu[:1].device == torch.zeros_like(gpu).device == GPU
        assert gpu.double().is_cuda and gpu.cuda() is gpu and copy.deepcopy(gpu).is_cuda
        assert gpu.cpu().is_cpu and torch.zeros_like(gpu, device="cpu").is_cpu and gpu.to(host).is_cpu
    assert not host.is_cuda and not (host + 1).is_cuda
    with torch.device("cuda"):
        assert torch.ones(2).is_cuda and torch.ones(2, device="cpu").is_cpu


def test_a_transfer_is_a_copy():
    array = numpy.ones(4, numpy.float32)
    for gpu in torch.from_numpy(array).cuda(), torch.as_tensor(array, device="cuda"):
        back = gpu.cpu()
        gpu += 1
        assert array.sum() == back.numpy().sum() == 4
    with pytest.raises(TypeError, match="cpu"):
        gpu.numpy()


def test_a_kernel_refuses_a_tensor_on_the_host():
    with pytest.raises(ValueError, match="cpu tensor"):
        doubled(torch.ones(4))


def test_views_see_what_a_kernel_writes():
    x = torch.arange(8.0, device="cuda")
    out = torch.zeros(2, 8, device="cuda")
    row = out[1]
    double[(1,)](x, row, 8, 64)
    assert out.tolist() == [[0] * 8, list(range(0, 16, 2))]
    assert out.resize_(100)[15] == 14


def test_what_operators_write_is_set():
    x = torch.empty(4, 16, device="cuda")
    x[:, :8] = 0
    x[:2, 8:].zero_()
    torch.mul(torch.zeros(2, 8, device="cuda"), 2, out=x[2:, 8:])
    assert not doubled(x).any()


def test_a_table_of_addresses():
    parts = [torch.full((32,), value, device="cuda") for value in (0.0, 1.0, 2.0)]
    table = torch.tensor([part.data_ptr() for part in parts], device="cuda")
    parts[2] += 1
    out = torch.empty(32, device="cuda")
    sum_through_table[(1,)](table, out, 3, 32)
    assert out.tolist() == [4] * 32


def test_tma_and_tensor_cores():
    a, b = torch.randint(-3, 4, (2, 64, 64), device="cuda").half()
    c = torch.empty(64, 64, device="cuda")
    kernel = product[(1,)](*(TensorDescriptor.from_tensor(tensor, [64, 64]) for tensor in (a, b, c)))
    assert "wgmma" in kernel.asm["ptx"] and "cp.async.bulk.tensor" in kernel.asm["ptx"]
    assert torch.equal(c, a.float() @ b.float())


class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return doubled(x)

    @staticmethod
    def backward(context, gradient):
        assert gradient.is_cuda
        return doubled(gradient.contiguous())


def test_training():
    model = torch.nn.Linear(8, 8).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    x = torch.ones(2, 8, requires_grad=True)
    Double.apply(model(x.cuda()))[0, torch.arange(8, device="cuda")].sum().backward()
    assert model.bias.grad.is_cuda and model.bias.grad.tolist() == [2] * 8
    assert x.grad.is_cpu
    old = model.bias.clone()
    optimizer.step()
    assert model.bias.is_cuda and (model.bias < old).all()


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing(use_reentrant):
    x = torch.zeros(4, device="cuda", requires_grad=True)
    checkpoint(torch.sin, x, use_reentrant=use_reentrant).sum().backward()
    assert x.grad.is_cuda and x.grad.tolist() == [1] * 4


def test_a_custom_operator_runs_its_cuda_version():
    @torch.library.custom_op("suite::twice", mutates_args=(), device_types="cuda")
    def twice(x: torch.Tensor) -> torch.Tensor:
        return doubled(x)

    assert twice(torch.ones(4, device="cuda")).tolist() == [2] * 4


def test_threads():
    with ThreadPoolExecutor(2) as pool:
        sums = pool.map(lambda size: doubled(torch.ones(size, device="cuda")).sum().item(), [3, 5])
    assert list(sums) == [6, 10]


def test_streams_events_seeds_and_autocast():
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    stream = torch.cuda.Stream()
    with torch.cuda.device(0), torch.cuda.stream(stream):
        start.record()
        torch.cuda.manual_seed(1)
        x = torch.rand(4, 4, device="cuda")
        end.record()
    torch.cuda.current_stream().wait_stream(stream)
    torch.cuda.synchronize()
    assert start.elapsed_time(end) > 0
    generator = torch.Generator("cuda").manual_seed(1)
    assert isinstance(generator, torch.Generator)
    assert torch.equal(x, torch.rand(4, 4, device="cuda", generator=generator))
    with torch.autocast("cuda"):
        assert (x @ x).dtype == torch.float16
    assert (x @ x).dtype == torch.float32


def test_half_precision_sums_are_made_in_float_as_on_a_gpu():
    x = torch.randn(4, 32000, device="cuda").bfloat16()
    assert torch.equal(x.log_softmax(-1), x.float().log_softmax(-1).bfloat16())
    total = torch.ones(4, 4, device="cuda")
    torch.addmm(total, x, x.T, out_dtype=torch.float32, out=total)
    torch.testing.assert_close(total, 1 + x.float() @ x.T.float())


def test_a_long_row_of_gradients_keeps_its_bits():
    single = torch.randn(8, 32000, device="cuda", requires_grad=True)
    double = single.detach().double().requires_grad_()
    for logits in (single, double):
        labels = torch.arange(8, device="cuda")
        torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.2, reduction="sum").backward()
    torch.testing.assert_close(single.grad.double(), double.grad, atol=1e-9, rtol=2e-6)


def test_saving_and_loading():
    file = io.BytesIO()
    torch.save([doubled(torch.ones(2, device="cuda")), torch.ones(2)], file)
    for location, places in (None, [True, False]), ("cpu", [False, False]), ("cuda", [True, True]):
        loaded = torch.load(io.BytesIO(file.getvalue()), map_location=location)
        assert [tensor.is_cuda for tensor in loaded] == places
        assert loaded[0].tolist() == [2, 2]


def test_a_benchmark_runs_once():
    calls = []
    times = triton.testing.do_bench(lambda: calls.append(1), quantiles=[0.2, 0.8])
    assert len(calls) == 1 and len(times) == 2


@pytest.fixture(scope="module")
def zeros():
    return doubled(torch.zeros(64, device="cuda"))


@pytest.mark.parametrize("repeat", range(2))
def test_a_fixture_stays_set_from_test_to_test(zeros, repeat):
    assert not doubled(zeros).any()


def test_a_sum_that_lanes_round_differently():
    x = torch.randn(32, 64, generator=torch.manual_seed(0)).cuda()
    out = x.new_empty(32)
    sum_of_squares[(32,)](x, out, 64)
    torch.testing.assert_close(out, x.square().sum(1))


def test_a_half_precision_norm_sums_its_gradients_in_float():
    x = torch.randn(512, 64, device="cuda").bfloat16()
    gradients = []
    for dtype in (torch.bfloat16, torch.float32):
        norm = torch.nn.LayerNorm(64, device="cuda", dtype=dtype)
        norm(x.to(dtype)).backward(x.to(dtype))
        gradients.append(norm.weight.grad.bfloat16())
    assert torch.equal(*gradients)


def test_gelu_has_the_bits_of_an_h100():
    every_bfloat16 = torch.arange(1 << 16, device="cuda").short().view(torch.bfloat16)
    x = every_bfloat16.float()[every_bfloat16.abs() < 1e4].requires_grad_()
    y = torch.nn.functional.gelu(x, approximate="tanh")
    y.sum().backward()
    assert [zlib.crc32(values.detach().cpu().numpy()) for values in (y, x.grad)] == [0xE384FCD6, 0x990C4278]


def test_each_form_of_gelu_has_the_same_bits():
    aten, x = torch.ops.aten, torch.randn(5000, device="cuda")
    values, slopes = aten.gelu(x, approximate="tanh"), aten.gelu_backward(x, x, approximate="tanh")
    assert torch.equal(aten.gelu(x, approximate="tanh", out=torch.empty_like(x)), values)
    assert torch.equal(aten.gelu_(x.clone(), approximate="tanh"), values)
    assert torch.equal(aten.gelu_backward(x, x, approximate="tanh", grad_input=torch.empty_like(x)), slopes)


def test_gelu_of_a_view_agrees_with_the_cpu():
    def values_and_gradients(device):
        x = torch.linspace(-8, 8, 300, device=device).view(10, 30).T[::2].requires_grad_()
        y = torch.nn.functional.gelu(x, approximate="tanh")
        return y.cpu(), torch.autograd.grad(y, x, x.detach())[0].cpu()

    torch.testing.assert_close(values_and_gradients("cuda"), values_and_gradients("cpu"), atol=1e-4, rtol=1e-5)
