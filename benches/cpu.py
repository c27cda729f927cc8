"""Times batchla, NumPy and PyTorch side by side on the CPU. Pin them to the same cores with taskset."""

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
    table = Table(title, ["case", "µs", "over NumPy", "target", "over PyTorch", ""], options.output)
    all_agree = True
    for name, ours, theirs, speedup, agree, in_pytorch in races():
        if not re.search(options.pattern, name):
            continue
        agrees = bool(agree(ours(), theirs()))
        all_agree &= agrees
        us, *others = best_us(ours, theirs, *filter(None, [in_pytorch]))
        over_numpy, over_pytorch = others[0] / us, others[1] / us if in_pytorch else None
        is_fast = over_numpy >= speedup and min(others) >= us
        table.add(name, us, over_numpy, f"≥ {speedup:g}", over_pytorch, verdict(agrees, is_fast))
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
