"""`pytest --wys`: runs a suite's kernels in wys's interpreter, and fails each test that has a finding.

pytest starts again under `wys record`. Then the set-up, the call and the teardown of each test get a trace each, which
is checked as soon as it ends. So every process of pytest-xdist records and checks by itself.
"""

from __future__ import annotations

import os
import shlex
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path

import pytest

from ._command import WysError, executable, run
from ._recording import driver, recording

# What the new process runs. `pytest` and `python -m pytest` differ in their `sys.path`, so that is handed over.
RESTART = "import sys; sys.path[:] = {path!r}; import pytest; sys.exit(pytest.main())"
LAUNCHED = "launched kernels"
PARTLY_TUNED = "left autotuning configurations unchecked; WYS_AUTOTUNE=all checks each"
NOT_CLEAN = "failed wys's checks, and counted as xfailed; `--runxfail` shows why"
NO_FINDING = """The checks find nothing in this test's kernels. To see where a number comes from:
  wys-tui {directory}    then `continue`, and `why NAME[ROW, COLUMN]`; `info buffers` has the names
  wys check --nan {directory}    for a NaN or an infinity
"""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("wys")
    group.addoption("--wys", action="store_true", help="run CUDA kernels in wys, with no GPU, and check them")
    group.addoption("--wys-arch", metavar="sm_NN", help="the GPU to compile for and to imitate; sm_90 by default")
    group.addoption("--wys-check", default="", metavar="OPTIONS", help="more for `wys check`, as in --wys-check=--nan")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Comes before any `conftest.py`, which may already use the GPU."""
    if not early_config.known_args_namespace.wys or driver():
        return
    try:
        binary = executable()
    except WysError as error:
        raise pytest.UsageError(str(error)) from None
    # The new process must inherit the real standard streams.
    if capture := early_config.pluginmanager.get_plugin("capturemanager"):
        capture.stop_global_capturing()
    restart = [sys.executable, "-c", RESTART.format(path=sys.path), *early_config.invocation_params.args]
    given = early_config.known_args_namespace
    options = [f"--test-runner={given.wys_check}", *([f"--arch={given.wys_arch}"] if given.wys_arch else [])]
    os.execv(binary, [binary, "record", *options, "--", *restart])


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("wys"):
        config.pluginmanager.register(Checker(shlex.split(config.getoption("wys_check"))))


class Checker:
    def __init__(self, options: list[str]) -> None:
        self.options = options
        self.tests_by_remark: defaultdict[str, set[str]] = defaultdict(set, {LAUNCHED: set()})

    def pytest_report_header(self) -> str:
        return "wys: kernels run in the interpreter, and are checked"

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from self.record_and_check(item, "setup")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from self.record_and_check(item, "call")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from self.record_and_check(item, "teardown")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Under pytest-xdist, only reports reach the process that prints the summary.
        for name, remark in report.user_properties:
            # Any other test that is not clean has its report among the failures.
            if name == "wys" and (remark != NOT_CLEAN or hasattr(report, "wasxfail")):
                self.tests_by_remark[str(remark)].add(report.nodeid)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for remark, tests in self.tests_by_remark.items():
            terminalreporter.write_line(f"wys: {len(tests)} test{'' if len(tests) == 1 else 's'} {remark}")

    def record_and_check(self, item: pytest.Item, phase: str) -> Generator[None, None, None]:
        __tracebackhide__ = True
        directory = Path(tempfile.mkdtemp(prefix="wys-test-"))
        try:
            with recording(directory):
                yield
        except Exception:
            # The test's own error stays, and a finding may well explain it.
            complaint = self.check(item, directory)
            if is_trace(directory) and not item.get_closest_marker("xfail"):
                report = complaint or NO_FINDING.format(directory=directory)
                item.add_report_section(phase, "wys", report + variables_hint(item))
            else:
                shutil.rmtree(directory)
            raise
        except (pytest.skip.Exception, pytest.fail.Exception):
            self.fail_on_finding(item, directory)
            raise
        self.fail_on_finding(item, directory)

    def fail_on_finding(self, item: pytest.Item, directory: Path) -> None:
        if complaint := self.check(item, directory):
            pytest.fail(complaint + variables_hint(item), pytrace=False)
        shutil.rmtree(directory)

    def check(self, item: pytest.Item, directory: Path) -> str:
        """Returns what `wys check` says, unless the trace is clean."""
        if not is_trace(directory):
            return ""
        item.user_properties.append(("wys", LAUNCHED))
        ran = run("check", directory, *self.options)
        if "WYS_AUTOTUNE" in ran.stderr:
            item.user_properties.append(("wys", PARTLY_TUNED))
        if ran.returncode == 0:
            return ""
        item.user_properties.append(("wys", NOT_CLEAN))
        # Status 1 is a finding. Any other means that wys could not check it all, and says why.
        return ran.stdout if ran.returncode == 1 else f"{ran.stderr}{ran.stdout}the trace is in {directory}\n"


def is_trace(directory: Path) -> bool:
    return (directory / "trace.yaml").exists()


def variables_hint(item: pytest.Item) -> str:
    if os.environ.get("WYS_TILES") == "1" or "triton" not in sys.modules:
        return ""
    test = shlex.quote("::".join([os.path.relpath(item.path), *item.nodeid.split("::")[1:]]))
    return f"For Triton's variables in the debugger: WYS_TILES=1 pytest --wys {test}\n"
