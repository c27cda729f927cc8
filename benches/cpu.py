"""Times batchla and NumPy side by side on the CPU. Pin both to the same cores with taskset."""

import argparse
import functools
import os
import sys
from pathlib import Path

import numpy as np

import batchla
from cases import Case, select
from table import Table, verdict
from timing import time_us

ELEMENTS = 1 << 21
SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 24, 32, 40, 41, 64, 96, 128)

CASES = [
    Case(
        f"{operation}/{dtype}/{ELEMENTS // max(n, 3) ** 2}x{n}x{n}",
        10 if n <= 8 and operation != "slogdet" else 1,
    )
    for operation in ("inv", "solve", "slogdet")
    for dtype in ("f32", "f64")
    for n in SIZES
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions, or whole names of unlisted cases")
    parser.add_argument("--output", type=Path, help="also write the table here")
    options = parser.parse_args()

    title = f"{len(os.sched_getaffinity(0))} cores, NumPy {np.__version__}"
    table = Table(title, ["case", "µs", "NumPy µs", "result", "target", ""], options.output)
    all_accurate = True
    for case in select(CASES, options.patterns):
        # Diagonally dominant before its rows are shuffled, so that the two results can be compared.
        rng, n = np.random.default_rng(0), case.sizes[-1]
        a = rng.uniform(-1, 1, case.sizes) + 2 * n * np.eye(n)[rng.random(case.sizes[:-1]).argsort()]
        inputs = [a, rng.uniform(-1, 1, (*case.sizes[:-1], 1))] if case.operation == "solve" else [a]
        arguments = [x.astype(case.dtype) for x in inputs]
        ours, theirs = (
            functools.partial(getattr(m, case.operation), *arguments) for m in (batchla, np.linalg)
        )
        tolerance = 30 * n * np.finfo(case.dtype).eps
        accurate = np.allclose(ours(), theirs(), rtol=tolerance, atol=tolerance)
        all_accurate &= accurate
        us, numpy_us = (time_us(call, lambda: None, window_s=0.05) for call in (ours, theirs))
        target, fast = (f"≥ {case.speedup:g}x", numpy_us >= case.speedup * us) if case.speedup else ("", None)
        table.add(case.name, us, numpy_us, f"{numpy_us / us:.1f}x", target, verdict(accurate, fast))
    return 0 if all_accurate else 1


if __name__ == "__main__":
    sys.exit(main())
