"""Times batchla and NumPy side by side on the CPU. Pin both to the same cores with taskset."""

import argparse
import os
import re
import sys
from pathlib import Path

import numpy as np

from cpu_races import races
from table import Table, verdict
from timing import best_us


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression")
    parser.add_argument("--output", type=Path, help="also write the table here")
    options = parser.parse_args()

    title = f"{len(os.sched_getaffinity(0))} cores, NumPy {np.__version__}"
    table = Table(title, ["case", "µs", "NumPy µs", "result", "target", ""], options.output)
    all_agree = True
    for name, ours, theirs, speedup, agree in races():
        if not re.search(options.pattern, name):
            continue
        agrees = bool(agree(ours(), theirs()))
        all_agree &= agrees
        us, numpy_us = best_us(ours, theirs)
        result, target = f"{numpy_us / us:.1f}x", f"≥ {speedup:g}x"
        table.add(name, us, numpy_us, result, target, verdict(agrees, numpy_us >= speedup * us))
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
