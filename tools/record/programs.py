#!/usr/bin/env python3
"""On a GPU: write what each program of tests/cuda prints, and check that wys gives the same without the GPU.

Each is run plainly, then recorded with `--backend cpu`, and that trace is replayed on both backends. wys needs its `gpu`
feature. Build the programs first, with `make -C DIRECTORY -f tests/cuda/Makefile`.
"""

import argparse
import json
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def output(*command: str | Path) -> str:
    return subprocess.run(["timeout", "100", *command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True).stdout


def check(wys: Path, program: Path) -> str:
    trace, plain = program.with_suffix(".trace"), output(program)
    program.with_suffix(".out").write_text(plain)
    is_same = output(wys, "record", "--backend", "cpu", "--force", "-o", trace, "--", program) == plain
    line = f"{program.name}: {'the same output' if is_same else 'OTHER OUTPUT'}"
    for backend in ("cpu", "gpu"):
        report = json.loads(output(wys, "run", trace, "--backend", backend, "--keep-going", "--json") or "{}")
        line += f"; {backend} {dict(Counter(launch['result'] for launch in report.get('launches', [])))}"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wys", type=Path)
    parser.add_argument("directory", type=Path, help="where the programs are, and where NAME.out goes")
    args = parser.parse_args()
    programs = sorted(path for path in args.directory.resolve().iterdir() if not path.suffix)
    with ThreadPoolExecutor(8) as pool:
        print("\n".join(pool.map(lambda program: check(args.wys.resolve(), program), programs)))


if __name__ == "__main__":
    main()
