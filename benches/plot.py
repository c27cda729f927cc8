"""Plots time against order, from a table of gpu.py. It needs Matplotlib, and no GPU."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt

import table
from catalog import Case

OPERATIONS = ("inv", "solve", "cholesky", "qr", "eigh", "svd")
#: Fewer entries do not fill the GPU.
FEWEST_ENTRIES = 1 << 21


def points(rows: list[dict[str, str]], operation: str, column: str) -> tuple[list[int], list[float]]:
    """The orders of the plain square cases, and the nanoseconds for each matrix in the longest batch."""
    found = {}
    for row in sorted(rows, key=lambda row: Case(row["case"]).sizes):
        case = Case(row["case"])
        if row["case"].startswith(f"{operation}/f32/") and not case.variant and len(case.sizes) == 3:
            count, m, n = case.sizes
            if m == n and count * n * n >= FEWEST_ENTRIES:
                found[n] = 1e3 * float(row[column]) / count
    return sorted(found), [found[n] for n in sorted(found)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("race", "output"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    rows = table.read(options.race)
    figure, panels = plt.subplots(2, 3, figsize=(12, 7), layout="constrained")
    for panel, operation in zip(panels.flat, OPERATIONS, strict=True):
        panel.loglog(*points(rows, operation, "its µs"), "o", color="C1", label="best peer")
        panel.loglog(*points(rows, operation, "µs"), ".-", color="C0", label="batchla")
        panel.loglog(*points(rows, operation, "floor µs"), "--", color="grey", label="floor")
        panel.set(title=f"{operation}, f32", xlabel="n", ylabel="ns for each n×n matrix")  # noqa: RUF001
        panel.grid(alpha=0.3)
    panels[0, 0].legend()
    figure.savefig(options.output, dpi=80)


if __name__ == "__main__":
    main()
