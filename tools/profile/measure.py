"""Run patterns.cu under Nsight Compute, and print each pattern with the counters that it gave."""

import csv
import random
import subprocess
import sys

METRICS = [
    "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum",
    "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
]


def patterns() -> list[list[int]]:
    lanes, rng = range(32), random.Random(1)
    found = [[lane * stride for lane in lanes] for stride in (0, 1, 2, 3, 8, 32)]
    found += [[lane // group * stride for lane in lanes] for group in (2, 4, 16) for stride in (1, 16)]
    found += [[lane % period for lane in lanes] for period in (2, 4, 8, 16)]
    found += [[lane + 1 if lane < count else -1 for lane in lanes] for count in (1, 8, 16, 20)]
    found += [[lane // 2 if lane % 2 else -1 for lane in lanes], [lane % 2 + lane // 4 * 2 for lane in lanes]]
    found += [[rng.randrange(limit) for _ in lanes] for limit in (40, 1024)]
    return found


def main() -> None:
    cases = [" ".join(map(str, [size, *pattern])) for size in (1, 4, 8, 16) for pattern in patterns()]
    command = ["ncu", "--clock-control", "none", "--csv", "--page", "raw", "--metrics", ",".join(METRICS), sys.argv[1]]
    output = subprocess.run(command, input="\n".join(cases), capture_output=True, text=True, check=True).stdout
    rows = [row for row in csv.DictReader(line for line in output.splitlines() if line.startswith('"')) if row["ID"]]
    print("# size, 32 elements | shared load wavefronts, conflicts; shared store wavefronts, conflicts; store sectors")
    for case, row in zip(cases, rows, strict=True):
        print(case, "|", *(int(float(row[metric])) for metric in METRICS))


if __name__ == "__main__":
    main()
