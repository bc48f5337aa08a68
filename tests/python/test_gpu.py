"""The hooks on a real GPU. These need nvcc too."""

import shutil
import subprocess

import pytest
import torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

EXTENSION = """
__global__ void fill(float *out) { out[blockIdx.x * 256 + threadIdx.x] = 1; }
extern "C" void launch(float *out) { fill<<<4, 256>>>(out); }
"""


@pytest.fixture
def visible_gpus():
    return "0"


def own_launches(trace, kernel):
    return [launch for launch in trace.launches if launch.kernel.startswith(kernel)]


@pytest.mark.parametrize(("autotune", "counts"), [("", range(1, 2)), ("all", range(10, 10**6))])
def test_trials_of_the_autotuner_are_left_out(record, autotune, counts):
    script = """
x = torch.ones(128, device="cuda")
tuned_copy[lambda meta: (128 // meta["BLOCK"],)](x, torch.empty_like(x), 128)
"""
    trace = record(script, "--kernel=tuned_copy", WYS_AUTOTUNE=autotune)
    assert len(trace.launches) in counts
    assert {"x", "out"} <= trace.buffers.keys()


def test_a_compiled_model_makes_the_same_launches_each_time(record):
    script = """
layers = torch.nn.Linear(64, 2048), torch.nn.GELU(), torch.nn.LayerNorm(2048)
model = torch.compile(torch.nn.Sequential(*layers).cuda(), mode="max-autotune-no-cudagraphs")
x = torch.randn(512, 64, device="cuda")
for _ in range(3):
    model(x).sum().backward()
"""
    trace = record(script)
    names = [launch.kernel for launch in own_launches(trace, "triton_")]
    assert names and names == names[: len(names) // 3] * 3
    assert len(trace.launches) < 200
    assert any(name.startswith("in_ptr0") for name in trace.buffers)


def test_recording_blocks_choose_what_is_saved(record):
    script = """
x = doubled(torch.ones(4, device="cuda"))
with wys.recording():
    y = doubled(x)
doubled(y)
"""
    trace = record(script, "--marked")
    assert [launch.kernel for launch in trace.launches] == ["double"]
    assert trace.array("out").tolist() == [4] * 4 and trace.check().is_clean


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
@pytest.mark.parametrize(("size", "kinds"), [(1000, ["out-of-bounds"]), (1024, [])])
def test_cpp_code_has_the_true_bounds_of_a_tensor_in_a_pool(record, tmp_path, size, kinds):
    (tmp_path / "fill.cu").write_text(EXTENSION)
    build = "nvcc -shared -Xcompiler -fPIC -lineinfo -arch=native fill.cu -o fill.so"
    subprocess.run(build.split(), cwd=tmp_path, check=True)
    script = f"""
import ctypes
neighbour, out = torch.ones(2, {size}, device="cuda"), torch.zeros({size}, device="cuda")
ctypes.CDLL("./fill.so").launch(ctypes.c_void_p(out.data_ptr()))
"""
    assert [finding.kind for finding in record(script).check().findings] == kinds


def test_launches_have_their_stacks_and_views(record):
    trace = record("""
model = torch.nn.Sequential(torch.nn.Tanh())
x = model(torch.ones(3, 4, device="cuda"))
double[(1,)](x[0], x[1:, :2].T, 2, 64)
""")
    _, tanh, double = trace.launches
    assert tanh.stack[0].module == "0" and tanh.stack[-1].line == 5
    assert double.stack[0].line == 6 and double.views["out"].strides == (1, 4)


def test_a_backward_pass_has_the_stack_of_its_caller(record):
    trace = record("""
loss = torch.ones(4, device="cuda", requires_grad=True).tanh().sum()
loss.backward()
""")
    assert "tanh_backward" in trace.launches[-1].kernel
    assert [frame.line for frame in trace.launches[-1].stack] == [5]


@pytest.mark.parametrize("wait", ["", "side.wait_stream(torch.cuda.current_stream())"])
def test_a_race_between_streams(record, wait):
    trace = record(f"""
x = doubled(torch.ones(64, device="cuda"))
side = torch.cuda.Stream()
{wait}
with torch.cuda.stream(side):
    doubled(x)
torch.cuda.synchronize()
""")
    assert bool(trace.check().findings) != bool(wait)
