"""Records the traces under tests/tensor on an H100. Needs pyyaml and zstandard.

python3 tools/tensor/record.py tests/tensor     # on the GPU
python3 tools/tensor/record.py DIR --seed 7     # other operands, descriptors and tensor maps
python3 tools/tensor/record.py DIR --check      # no GPU: only see that ptxas takes the kernels
"""

import argparse
import subprocess
from pathlib import Path
from random import Random

from copy_forms import copies
from driver import Gpu, write_trace
from suite import Suite
from tma_forms import tma
from warp_forms import mma, wmma
from wgmma_forms import wgmma


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--check", action="store_true")
    args = parser.parse_args()
    for family in (mma, wmma, wgmma, copies, tma):
        suite, folder = Suite(Random(args.seed)), args.folder / family.__name__
        family(suite)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "kernels.ptx").write_text(suite.module())
        if args.check:
            subprocess.run(
                ["ptxas", "-arch=sm_90a", "--disable-warnings", "-o", "/dev/null", folder / "kernels.ptx"], check=True
            )
        else:
            gpu = Gpu(suite)
            write_trace(folder, suite, gpu, [gpu.run(launch) for launch in suite.launches])
        print(f"{folder}: {len(suite.kernels)} kernels, {len(suite.launches)} launches")


if __name__ == "__main__":
    main()
