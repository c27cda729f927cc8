"""Times the SVD's relatives and awkward inputs on a GPU, each against the plain thin SVD."""

import argparse
import contextlib
import sys
from pathlib import Path

import torch

import batchla
from cases import RELATIVE_LIMITS, Case
from gpu import THRESHOLD, WORKLOADS, measure
from table import Table, verdict

SIZES = ["1048576x3x3", "262144x8x8", "16384x32x32", "2048x64x64", "16384x128x3", "2048x256x32", "64x256x256"]


def limits(sizes: str) -> dict[str, float]:
    """Each case, and the most that it may take of the plain one's time."""
    count, m, n = map(int, sizes.split("x"))
    cases = {f"svd/f32/{sizes}/{variant}": limit for variant, limit in RELATIVE_LIMITS.items()}
    cases |= {f"{operation}/f32/{sizes}": 1.3 for operation in ("pinv", "polar_factor")}
    if m == n:
        cases[f"polar_factor/f32/{sizes}/rotation"] = 1.3
    if min(m, n) >= 8:
        cases[f"svdvals/f32/{sizes}"] = 0.7
    if count % 64:
        del cases[f"svd/f32/{sizes}/sliced"]
    return cases


def time_case(name: str) -> tuple[float, float]:
    workload = WORKLOADS[Case(name).operation](Case(name))
    return measure(workload.ours, workload, window_s=0.005)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES, help="such as 2048x64x64")
    parser.add_argument("--output", type=Path, help="also write the table here")
    options = parser.parse_args()
    table = Table(
        torch.cuda.get_device_name(), ["case", "µs", "test ratio", "of plain", "target", ""], options.output
    )
    all_accurate = True
    for sizes in options.sizes:
        plain, _ = time_case(f"svd/f32/{sizes}")
        for name, limit in limits(sizes).items():
            us, ratio = time_case(name)
            all_accurate &= ratio < THRESHOLD
            with contextlib.suppress(batchla.LinAlgError):
                batchla.check()
            table.add(
                name,
                us,
                ratio,
                f"{us / plain:.2f}",
                f"≤ {limit}",
                verdict(ratio < THRESHOLD, us <= limit * plain),
            )
    return 0 if all_accurate else 1


if __name__ == "__main__":
    sys.exit(main())
