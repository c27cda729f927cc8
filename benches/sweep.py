"""Times every order from 1 to 130, and both sides of each batch size at which a plan changes its path."""

import argparse
import re
import sys
from pathlib import Path

import torch

from catalog import Case
from table import Table, verdict
from workloads import THRESHOLD, build, compile_all, measure

COLUMNS = ["case", "ns for each item", "floor ns", "step", ""]
#: The most that neighbours may differ by, from order 8 on.
CLIFF = 1.6
SMOOTH_FROM = 8


def orders(operation: str, dtype: str) -> list[Case]:
    """Batches that fill the GPU."""

    def count(n: int) -> int:
        if operation not in ("eigh", "svd"):
            return min(1 << 22, (1 << 26) // n**2)
        return max(528, min(1 << 21, (1 << 23) // n**2))

    return [Case(f"{operation}/{dtype}/{count(n)}x{n}x{n}") for n in range(1, 131)]


SERIES = [
    *(
        orders(operation, dtype)
        for operation in ("inv", "solve", "cholesky", "qr", "eigh", "svd")
        for dtype in ("f32", "f64")
    ),
    # From our own kernels to cuSOLVER, and from one part to two.
    [Case(f"inv/f32/1x{n}x{n}") for n in (4096, 4097)],
    [Case(f"inv/f32/{count}x256x256") for count in (1990, 2050)],
    # On an H100, from a direct search to a staged one.
    *([Case(f"searchsorted/f32/1x{n}x{keys}") for keys in (405_000, 406_000)] for n in (256, 32768, 1 << 20)),
]


def run(series: list[list[Case]], output: Path | None) -> bool:
    """Gives whether every result was accurate."""
    table, all_accurate = (
        Table(f"{torch.cuda.get_device_name()}. Target: steps of at most {CLIFF}", COLUMNS, output),
        True,
    )
    for cases in series:
        previous = 0.0
        for case in cases:
            workload = build(case)
            us, ratio = measure(workload.ours, workload, window_s=0.005)
            items = case.sizes[-1 if case.operation == "searchsorted" else 0]
            ns, all_accurate = 1e3 * us / items, all_accurate and ratio < THRESHOLD
            step = max(ns / previous, previous / ns) if previous else None
            smooth = step <= CLIFF if step and case.sizes[1] > SMOOTH_FROM else None
            table.add(
                case.name, ns, 1e3 * workload.floor_us / items, step, verdict(ratio < THRESHOLD, smooth)
            )
            previous = ns
    return all_accurate


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression, such as inv/f32")
    parser.add_argument("--output", type=Path, help="also write the table here")
    options = parser.parse_args()
    series = [cases for cases in SERIES if re.search(options.pattern, cases[0].name)]
    compile_all((case, "") for cases in series for case in cases)
    return 0 if run(series, options.output) else 1


if __name__ == "__main__":
    sys.exit(main())
