import re
import shlex
from pathlib import Path

import pytest
from conftest import SUITES


def test_code_for_a_gpu_passes_unchanged(run_suite, tmp_path):
    ran = run_suite("test_correct.py")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "wys: 11 tests launched kernels" in ran.stdout
    assert "wys:" not in ran.stderr
    assert not list(tmp_path.glob("wys-*"))


def test_random_tensors_are_those_of_a_gpu(run_suite):
    ran = run_suite("test_random.py")
    assert ran.returncode == 0 and "5 passed" in ran.stdout, ran.stdout + ran.stderr


@pytest.mark.parametrize("options", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_a_finding_fails_its_own_test(run, run_suite, options):
    ran = run_suite("test_bugs.py", *options)
    assert ran.returncode == 1, ran.stdout + ran.stderr
    assert "5 failed, 2 passed" in ran.stdout
    reports = dict(re.findall(r"^_+ (test_\w+) _+\n(.*?)(?=^_+ test_|^=+ )", ran.stdout, re.DOTALL | re.MULTILINE))
    kinds = {name: re.search(r"error\[(.*?)\]", report)[1] for name, report in reports.items()}
    assert kinds == {
        "test_bad_overrun": "out-of-bounds",
        "test_bad_half_set_input": "uninitialised",
        "test_bad_stale_address": "out-of-bounds",
        "test_bad_assertion": "assert",
        "test_bad_before_a_skip": "out-of-bounds",
    }
    line = "tl.store(out + tl.arange(0, BLOCK), 1.0)"
    assert line in reports["test_bad_overrun"]
    place = shlex.split(re.search(r"help: wys-tui (.*)", reports["test_bad_overrun"])[1])
    assert "kernels.py:13" in run("wys", "debug", *place, "-e", "where").stdout


def test_a_wrong_number_keeps_its_trace_out_of_pytests_way(run, run_suite):
    ran = run_suite("test_wrong_number.py")
    assert "1 failed" in ran.stdout and "WYS_TILES=1 pytest --wys" in ran.stdout, ran.stdout + ran.stderr
    assert "wys: 1 test left autotuning configurations unchecked" in ran.stdout
    trace = Path(re.search(r"wys-tui (\S+)", ran.stdout)[1])
    assert "= 1.0" in run("wys", "debug", trace, "-e", "continue", "-e", "why out[5]").stdout
    assert run("wys", "debug", trace, "-e", "print n").stdout == "n = 128\n"
    assert [copy.name for copy in trace.glob("sources/test_*")] == ["test_wrong_number_py.txt"]


def test_options_reach_the_check(run_suite):
    ran = run_suite("test_bugs.py", "-k", "overrun", "--wys-check=--suppress kernels.py:13")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "1 passed" in ran.stdout


def test_launches_outside_any_test_are_checked_at_the_end(run_suite, tmp_path):
    ran = run_suite("test_elsewhere.py", "-k", "nothing")
    assert ran.returncode == 0 and "1 launch: clean" in ran.stdout, ran.stdout + ran.stderr
    assert not list(tmp_path.glob("wys-*"))

    ran = run_suite("test_elsewhere.py")
    assert ran.returncode == 1 and "2 passed" in ran.stdout, ran.stdout + ran.stderr
    assert "error[uninitialised]" in ran.stdout
    assert "wys: 1 test failed wys's checks, and counted as xfailed" in ran.stdout
    assert (Path(re.search(r"their trace is in (\S+)", ran.stderr)[1]) / "trace.yaml").exists()

    assert run_suite("test_elsewhere.py", "--wys-check=--suppress kernels.py").returncode == 0


def test_races_between_streams(run_suite):
    ran = run_suite("test_streams.py", "-rf")
    assert ran.returncode == 1, ran.stdout + ran.stderr
    failed = re.findall(r"^FAILED \S+::(\w+)", ran.stdout, re.MULTILINE)
    assert failed == re.findall(r"def (test_bad\w+)", (SUITES / "test_streams.py").read_text()), ran.stdout
    assert "x = torch.ones(64" in ran.stdout and "y.sum()" in ran.stdout
