"""Times wys's features through each of its interfaces, on workload.py at one size and at ten times that.

It needs the package, PyTorch, Triton, and `pip install pexpect pyte`.

    python benches/python/interfaces.py

Each figure is the best of three runs, in milliseconds.
"""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pexpect
import pyte

from wys._command import executable

HERE = Path(__file__).resolve().parent
WORKLOAD = str(HERE / "workload.py")
SIZES = [4096, 40960]
REPEATS = 3
# A debugger behind one of its front ends. It gives a function that returns when a command has been answered.
FrontEnd = Callable[[str], Iterator[Callable[[str], None]]]


def line_of(text: str) -> int:
    lines = (HERE / "kernels.py").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def debugger_commands(rows: int) -> dict[str, list[str]]:
    """A session that goes through the features in turn."""
    return {
        "Break in the product, print a tile": [f"tbreak kernels.py:{line_of('total.to')}", "continue", "print total"],
        "`continue` to the end": ["continue"],
        "`why` of the last element": [f"why out[{rows - 1}, 7]"],
        "`origin` of a middle one": [f"origin out[{rows // 2}, 7]"],
        "`reverse-next`": ["reverse-next"],
        "`max(out)`": ["print max(out)"],
        "`until nan`, through the trace": ["restart", "until nan"],
    }


def batch_commands(trace: str) -> dict[str, list[str]]:
    wys = executable()
    return {
        "`wys record -- python`": [wys, "record", "--force", "-o", trace, "--", sys.executable, WORKLOAD],
        "`wys check -- python`": [wys, "check", "--", sys.executable, WORKLOAD],
        "`pytest --wys`": [sys.executable, "-m", "pytest", "--wys", "-p", "no:cacheprovider", WORKLOAD],
        "`wys run`": [wys, "run", trace],
        "`wys run --profile`": [wys, "run", trace, "--profile"],
        "`wys diff`": [wys, "diff", trace],
        "`wys check`": [wys, "check", trace],
        "`wys check --nan`": [wys, "check", trace, "--nan"],
        "`wys check --schedules 4`": [wys, "check", trace, "--schedules", "4"],
    }


def script(trace: str) -> Iterator[Callable[[str], None]]:
    pipe = subprocess.PIPE
    with subprocess.Popen([executable(), "debug", "--json", trace], stdin=pipe, stdout=pipe, text=True) as wys:

        def execute(command: str) -> None:
            assert wys.stdin and wys.stdout
            print(command, file=wys.stdin, flush=True)
            answer = json.loads(wys.stdout.readline())
            assert answer["ok"], answer

        yield execute


def adapter(trace: str) -> Iterator[Callable[[str], None]]:
    numbers = itertools.count(1)
    with subprocess.Popen([executable(), "dap"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as wys:

        def request(command: str, **arguments: object) -> None:
            assert wys.stdin and wys.stdout
            number = next(numbers)
            body = json.dumps({"seq": number, "type": "request", "command": command, "arguments": arguments}).encode()
            wys.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            wys.stdin.flush()
            message: dict[str, Any] = {}
            while message.get("request_seq") != number:
                length = int(wys.stdout.readline().split()[1])
                wys.stdout.readline()
                message = json.loads(wys.stdout.read(length))
            assert message["success"], message

        def execute(command: str) -> None:
            request("evaluate", expression=command, context="repl")
            # An editor asks for this after each stop, and it is answered only once the run has stopped.
            request("stackTrace", threadId=1)

        request("initialize", adapterID="wys")
        request("launch", trace=trace, stopOnEntry=True)
        request("configurationDone")
        yield execute


def screen(trace: str) -> Iterator[Callable[[str], None]]:
    shown = pyte.Screen(160, 50)
    terminal = pyte.ByteStream(shown)
    marks = itertools.count(700_001)
    directory = tempfile.mkdtemp(dir=Path(trace).parent)
    # An error stays on the screen only until the next command, so it is known by a colour that nothing else has.
    theme = Path(directory, "theme.yaml")
    theme.write_text('styles: {error: "#010203"}')
    error_colour = b"38;2;1;2;3"
    environment = {**os.environ, "TERM": "xterm-256color", "XDG_STATE_HOME": directory}
    arguments = [trace, "--theme", str(theme)]
    wys = pexpect.spawn(f"{executable()}-tui", arguments, dimensions=(50, 160), env=environment)
    wys.delaybeforesend = None

    def wait_for(text: str) -> bytes:
        """Returns all that was drawn meanwhile."""
        drawn = b""
        while not any(text in "".join(cell.data for cell in row.values()) for row in shown.buffer.values()):
            piece = wys.read_nonblocking(1 << 16, timeout=120)
            terminal.feed(piece)
            drawn += piece
        return drawn

    def execute(command: str) -> None:
        # The value of the second command shows that the first has ended.
        mark = next(marks)
        wys.send(f":{command}\r:print {mark - 1000} + 1000\r")
        drawn = wait_for(str(mark))
        assert error_colour not in drawn, f"`{command}` failed"

    wait_for("kernels.py")
    with wys:
        yield execute


def time_session(front_end: FrontEnd, trace: str, rows: int) -> dict[str, float]:
    times = {}
    start = time.perf_counter()
    for execute in front_end(trace):
        for name, commands in {"Open the trace": ["info position"], **debugger_commands(rows)}.items():
            for command in commands:
                execute(command)
            times[name] = time.perf_counter() - start
            start = time.perf_counter()
    return times


def time_batch(trace: str, rows: int) -> dict[str, float]:
    times = {}
    for name, command in batch_commands(trace).items():
        start = time.perf_counter()
        subprocess.run(command, env={**os.environ, "ROWS": str(rows)}, check=True, capture_output=True)
        times[name] = time.perf_counter() - start
    return times


def print_table(columns: dict[str, list[dict[str, float]]]) -> None:
    print("| |", " | ".join(columns), "|")
    for name in next(iter(columns.values()))[0]:
        cells = (f"{1000 * min(run[name] for run in runs):,.0f}" for runs in columns.values())
        print(f"| {name} |", " | ".join(cells), "|")


def main() -> None:
    batches, sessions = {}, {}
    with tempfile.TemporaryDirectory() as directory:
        for rows in SIZES:
            trace = f"{directory}/{rows}"
            batches[f"{rows} rows"] = [time_batch(trace, rows) for _ in range(REPEATS)]
            for front_end in (script, adapter, screen):
                sessions[f"{front_end.__name__}, {rows}"] = [
                    time_session(front_end, trace, rows) for _ in range(REPEATS)
                ]
    print_table(batches)
    print_table(sessions)


if __name__ == "__main__":
    main()
