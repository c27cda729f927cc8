"""Plots time against order, from the tables of sweep.py and gpu.py. It needs Matplotlib, and no GPU."""

import argparse
import itertools
from pathlib import Path

import matplotlib.pyplot as plt

import table
from cases import Case

Rows = list[dict[str, str]]


def points(rows: Rows, series: str, column: str, per_batch: bool = False) -> tuple[list[int], list[float]]:
    """Orders and nanoseconds. A column that is `per_batch` holds microseconds."""
    found = {}
    for row in rows:
        case = Case(row["case"])
        if case.name.startswith(series) and not case.variant and row[column]:
            count, m, n = case.sizes
            if m == n <= 130:
                found[n] = float(row[column]) * (1e3 / count if per_batch else 1)
    return sorted(found), [found[n] for n in sorted(found)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("sweep", "race", "output"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    sweep, race = table.read(options.sweep), table.read(options.race)
    figure, panels = plt.subplots(2, 3, figsize=(12, 7), sharex=True, layout="constrained")
    for panel, (dtype, operation) in zip(
        panels.flat, itertools.product(("f32", "f64"), ("inv", "solve", "svd")), strict=True
    ):
        series = f"{operation}/{dtype}/"
        panel.loglog(*points(race, series, "its µs", per_batch=True), "o", color="C1", label="best peer")
        panel.loglog(*points(sweep, series, "ns for each item"), color="C0", label="batchla")
        panel.loglog(*points(sweep, series, "floor ns"), "--", color="grey", label="floor")
        panel.set_xticks([1 << bits for bits in range(8)], [str(1 << bits) for bits in range(8)])
        panel.set(title=f"{operation}, {dtype}", xlabel="n", ylabel="ns for each n×n matrix")  # noqa: RUF001
        panel.grid(alpha=0.3)
    panels[0, 0].legend()
    figure.savefig(options.output, dpi=80)


if __name__ == "__main__":
    main()
