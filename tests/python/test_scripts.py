import shutil
import sys

import numpy
import pytest
from conftest import SUITES

import wys


def kernels(trace):
    return [launch.kernel for launch in trace.launches]


def test_a_tensor_is_one_buffer_from_launch_to_launch(record, run):
    trace = record("""
unused = torch.empty(1 << 20, device="cuda")
x = torch.arange(6, device="cuda").bfloat16().view(2, 3)
doubled(doubled(x).view(6))
""")
    shapes = [(launch.number, launch.kernel, launch.grid, launch.block, launch.fault) for launch in trace.launches]
    assert shapes == [(number, "double", (1, 1, 1), (128, 1, 1), None) for number in range(2)]
    first, middle, last = trace.buffers.values()
    assert (first.name, first.type, first.shape, first.size) == ("x", "bf16", (2, 3), 12)
    assert (middle.name, middle.launches, last.launches) == ("out", range(2), range(1, 2))
    assert trace.array("out").tolist() == [[0, 2, 4], [6, 8, 10]]
    assert numpy.array_equal(trace.array(last.name), numpy.arange(6) * 4)
    with pytest.raises(wys.WysError, match="only in launches 1 to 1"):
        trace.array(last.name, launch=0)
    assert trace.check().is_clean


def test_a_launch_takes_no_memory_for_what_it_leaves_untouched(record):
    trace = record("""
import ctypes, mmap
out = torch.empty(1 << 23, device="cuda")
double[(1,)](torch.ones(6, device="cuda"), out[1 << 22 :], 6, 64)
pages = (ctypes.c_uint8 * (out.nbytes // mmap.PAGESIZE))()
assert ctypes.CDLL(None).mincore(ctypes.c_void_p(out.data_ptr()), ctypes.c_size_t(out.nbytes), pages) == 0
assert sum(page & 1 for page in pages) <= len(pages) // 8
""")
    assert trace.array("out").nonzero()[0].tolist() == list(range(1 << 22, (1 << 22) + 6))


def test_cuda_calls_a_tensor_device_memory(record):
    trace = record("""
import ctypes
x = doubled(torch.ones(6, device="cuda"))
attributes = (ctypes.c_int * 32)()
status = ctypes.CDLL("libcudart.so.13").cudaPointerGetAttributes(attributes, ctypes.c_void_p(x.data_ptr()))
cudaMemoryTypeDevice = 2
assert (status, attributes[0]) == (0, cudaMemoryTypeDevice)
""")
    assert kernels(trace) == ["double"]


def test_a_launch_keeps_its_views_and_its_stack(record):
    trace = record("""
class Layer(torch.nn.Module):
    def forward(self, whole):
        double[(1,)](whole[0], whole[1:, :2].T, 2, 64)

model = torch.nn.Sequential(torch.nn.Identity(), torch.nn.Sequential(Layer()))
model(torch.arange(12.0, device="cuda").view(3, 4))
""")
    (launch,) = trace.launches
    assert launch.views["out"] == wys.View("out", "x", 16, "f32", (2, 2), (1, 4))
    assert trace.array("out", launch=0).tolist() == [[0, 8], [2, 9]]
    inner, *_, outer = launch.stack
    assert (inner.function, inner.line, inner.module) == ("forward", 6, "1.0")
    assert (outer.function, outer.line) == ("<module>", 9) and outer.file.endswith("script.py")


def test_a_project_that_has_moved_shows_its_own_source(run, tmp_path):
    project = tmp_path / "old"
    project.mkdir()
    shutil.copy(SUITES / "kernels.py", project)
    script = "import torch, kernels\nkernels.fill_unmasked[(1,)](torch.empty(100, device='cuda'), 128)\n"
    (project / "script.py").write_text(script)
    run("wys", "check", "--", sys.executable, "old/script.py")
    project.rename(tmp_path / "new")
    ran = run("wys", "check", "--", sys.executable, "new/script.py")
    assert "tl.store(out + tl.arange(0, BLOCK), 1.0)" in ran.stdout


def test_a_buffer_of_a_type_without_a_name_gives_its_bytes(record):
    trace = record("""
x = torch.full([2, 2], 1 + 2j, device="cuda")
double[(1,)](triton.reinterpret(x, tl.float32), torch.empty(8, device="cuda"), 8, 64)
""")
    assert trace.array("x").view(numpy.complex64).tolist() == [1 + 2j] * 4


def test_findings_can_be_read(record):
    report = record("doubled(torch.empty(4, device='cuda'))").check()
    (finding,) = report.findings
    assert (finding.kind, finding.launch, report.is_clean) == ("uninitialised", 0, False)
    assert finding.places[0].file.endswith("kernels.py") and finding.command.startswith("wys-tui ")


def test_a_race_beyond_the_rows_that_are_searched_is_not_clean(record):
    trace = record("""
doubled(torch.ones(4, device="cuda"))
x = torch.ones((1 << 22) + 1, 2, dtype=torch.uint8, device="cuda")
torch.cuda.synchronize()
with torch.cuda.stream(torch.cuda.Stream()):
    x[:, 0].zero_()
x[-1].sum()
""")
    assert not trace.check().is_clean


def test_the_debugger_runs_a_script(run, tmp_path):
    script = "import sys, torch, kernels\nkernels.doubled(torch.full([4], float(sys.argv[1]), device='cuda'))\n"
    (tmp_path / "script.py").write_text(script)
    ran = run("wys", "debug", "script.py", "-e", "continue", "-e", "print out[3]", "--", "21")
    assert "= 42" in ran.stdout, ran.stdout + ran.stderr


def test_a_missing_trace_is_named(tmp_path):
    with pytest.raises(wys.WysError, match="nowhere"):
        wys.Trace(tmp_path / "nowhere")


@pytest.mark.parametrize(("autotune", "grids"), [("", [2]), ("all", [2, 1])])
def test_autotuning(record, autotune, grids):
    script = """
x = torch.ones(128, device="cuda")
tuned_copy[lambda meta: (128 // meta["BLOCK"],)](x, torch.empty_like(x), 128)
"""
    trace = record(script, WYS_AUTOTUNE=autotune)
    launched = [launch.grid[0] for launch in trace.launches]
    assert ("only one of the" in (trace.path / "trace.yaml").read_text()) == (not autotune)
    # The winner runs once more after the trials.
    assert launched[: len(grids)] == grids and len(launched) == len(grids) + bool(autotune)


def test_recording_blocks_choose_what_is_saved(record, tmp_path):
    script = """
x = doubled(torch.zeros(4, device="cuda"))
with wys.recording():
    fill_unmasked[(1,)](torch.empty(32, device="cuda"), 32)
    with wys.recording("side"):
        y = doubled(x)
    doubled(y)
doubled(x)
"""
    trace = record(script, "--marked")
    side = wys.Trace(tmp_path / "side")
    assert (kernels(trace), kernels(side)) == (["fill_unmasked", "double"], ["double"])
    assert trace.check().is_clean and side.check().is_clean


def test_recording_without_wys(tmp_path):
    with wys.recording():
        pass
    with pytest.raises(wys.WysError, match="run the program under"), wys.recording(tmp_path):
        pass


def test_torch_compile_makes_cuda_kernels(record):
    trace = record("""
def model(x, scale):
    assert x.is_cuda
    steps = torch.arange(48, device=x.device)
    return (x * scale + steps / 48).softmax(-1) * torch.tensor([1.0, 2.0] * 24, device="cuda")

x = torch.randn(20, 48, device="cuda", requires_grad=True)
scale = torch.tensor(0.5)
eager, compiled = (torch.autograd.grad(f(x, scale).square().sum(), x)[0] for f in (model, torch.compile(model)))
assert compiled.is_cuda and torch.allclose(eager, compiled, atol=1e-6)
branching = torch.compile(lambda x: x + 1 if x.is_cuda else x - 1, backend="eager")
assert [branching(torch.ones(1, device=place)).item() for place in ("cpu", "cuda", "cpu")] == [0, 2, 0]
""")
    assert 2 <= len(trace.launches) <= 4 and all(name.startswith("triton_") for name in kernels(trace))
    assert trace.check().is_clean


def test_torch_compile_with_dropout_own_kernels_and_graph_breaks(record):
    trace = record("""
@torch.compile
def model(x):
    kept = doubled(torch.nn.functional.dropout(x, 0.5))
    print("a break in the graph")
    return kept + torch.ones(1, device="cuda")

for size in 200, 300:
    result = model(torch.ones(size, device="cuda"))
    assert result.is_cuda and result.unique().tolist() == [1, 5]
""")
    assert len(trace.launches) == 6
    assert trace.check().is_clean


def test_several_gpus_are_refused(record):
    record(
        """
import os, pytest, torch.distributed as distributed
host, x = torch.ones(4), doubled(torch.ones(4, device="cuda:0"))
torch.cuda.set_device(0)
for use in torch.cuda.set_device, host.cuda, host.to, lambda device: torch.ones(1, device=device):
    for device in 1, "cuda:1", torch.device("cuda", 1):
        with pytest.raises(RuntimeError, match="invalid device ordinal.*cuda:1"):
            use(device)

rendezvous = "file://" + os.path.abspath("rendezvous")
with pytest.raises(NotImplementedError, match="wys cannot run torch.distributed with NCCL"):
    distributed.init_process_group("nccl", rendezvous, rank=0, world_size=2)
distributed.init_process_group("gloo", rendezvous, rank=0, world_size=1)
distributed.all_reduce(host)
with pytest.raises(NotImplementedError, match="torch.distributed on CUDA tensors"):
    distributed.all_reduce(x)
distributed.destroy_process_group()
""",
        GLOO_SOCKET_IFNAME="lo",
    )


def test_a_hook_that_does_not_fit_says_so(run, tmp_path):
    (tmp_path / "torch.py").write_text("VERSION = 'from the future'\n")
    ran = run("wys", "record", "-o", "trace", "--", sys.executable, "-c", "import torch; print(torch.VERSION)")
    assert ran.stdout == "from the future\n"
    assert "a hook does not fit this version" in ran.stderr


def test_the_hooks_for_a_gpu_fit_this_triton(run):
    ran = run("wys", "check", "--", sys.executable, SUITES / "gpu_hooks.py")
    assert ran.returncode == 0 and "wys:" not in ran.stderr, ran.stderr
    assert "arguments: ['source', 'target']\npauses: [1, -1, 1, -1]\noffered: ['cubin', 'ptx']" in ran.stdout


def test_the_driver_as_other_frameworks_use_it(run):
    script = """
from ctypes import *
cuda, context = CDLL("libcuda.so"), c_int64()
assert cuda._handle == CDLL("libcuda.so.1")._handle
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
assert context.value > 0
"""
    ran = run("wys", "record", "-o", "trace", "--", sys.executable, "-c", script)
    assert ran.returncode == 0, ran.stderr


def test_a_search_for_nans_says_that_it_passes_over_operators(record, run):
    record("doubled(torch.zeros(4, device='cuda')) / 0")
    assert "not looked for: NaNs that PyTorch's operators make" in run("wys", "check", "--nan", "trace").stdout
    assert "not looked for" not in run("wys", "check", "trace").stdout
