"""Times batchla's and NumPy's thin SVD side by side on the CPU. Pin both to the same cores with taskset."""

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

ELEMENTS = 1 << 18
SIZES = (1, 2, 3, 4, 5, 8, 12, 16, 24, 25, 32, 48, 64, 96, 128)

CASES = [
    Case(f"svd/{dtype}/{ELEMENTS // max(n, 3) ** 2}x{n}x{n}", 5 if n <= 4 else 1)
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
        a = np.random.default_rng(0).standard_normal(case.sizes).astype(case.dtype)
        u, s, vh = batchla.svd(a, full_matrices=False)
        tolerance = 30 * max(case.sizes[1:]) * np.finfo(a.dtype).eps
        accurate = np.allclose(u * s[:, None] @ vh, a, rtol=0, atol=tolerance)
        accurate &= np.allclose(s, np.linalg.svd(a, compute_uv=False), rtol=0, atol=tolerance)
        all_accurate &= accurate
        us, numpy_us = (
            time_us(functools.partial(m.svd, a, False), lambda: None) for m in (batchla, np.linalg)
        )
        target, fast = (f"≥ {case.speedup:g}x", numpy_us >= case.speedup * us) if case.speedup else ("", None)
        table.add(case.name, us, numpy_us, f"{numpy_us / us:.1f}x", target, verdict(accurate, fast))
    return 0 if all_accurate else 1


if __name__ == "__main__":
    sys.exit(main())
