"""Times the indexing operations and NumPy side by side, at a million elements. Pin both to the same cores."""

import argparse
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import batchla
from table import Table, verdict

MILLION = 1 << 20
SECONDS_PER_CASE = 0.5

Race = tuple[str, Callable[[], Any], Callable[[], Any]]
rng = np.random.default_rng(0)


def whole_numbers(dtype: str, *shape: int) -> Any:
    """Their sums are exact, so results can be compared for equality."""
    return rng.integers(-3, 4, shape).astype(dtype)


def diagonals(count: int, n: int) -> Iterator[Race]:
    a, v = whole_numbers("float32", count, n, n), whole_numbers("float32", count, n)

    def assigned() -> Any:
        out = np.zeros((count, n * n), v.dtype)
        out[:, :: n + 1] = v
        return out.reshape(a.shape)

    yield f"diagonal/float32/{count}x{n}x{n}", lambda: batchla.diagonal(a), lambda: a.diagonal(0, 1, 2).copy()
    yield f"diag_embed/float32/{count}x{n}", lambda: batchla.diag_embed(v), assigned


def search(dtype: str, length: int, ordered: bool) -> Race:
    a, keys = ((1e3 * rng.standard_normal(n)).astype(dtype) for n in (length, MILLION))
    a, keys = np.sort(a), np.sort(keys) if ordered else keys
    name = f"searchsorted/{dtype}/1x{length}x{MILLION}{'/ordered' if ordered else ''}"
    return name, lambda: batchla.searchsorted(a, keys), lambda: np.searchsorted(a, keys)


def slices(dtype: str, rows: int, width: int) -> Iterator[Race]:
    count, row = MILLION // width, (width,) * (width > 1)
    table, source = whole_numbers(dtype, rows, *row), whole_numbers(dtype, count, *row)
    indices, ours, theirs = rng.integers(rows, size=count), table.copy(), table.copy()

    def add_at() -> Any:
        np.add.at(theirs, indices, source)
        return theirs

    sizes = f"{dtype}/{rows}x{width}x{count}"
    yield f"take/{sizes}", lambda: batchla.take(table, indices, 0), lambda: np.take(table, indices, 0)
    yield f"index_add/{sizes}", lambda: batchla.index_add(ours, indices, source), add_at


def races() -> Iterator[Race]:
    for count, n in ((MILLION // 4, 4), (MILLION // 16, 4), (4096, 16), (256, 64)):
        yield from diagonals(count, n)
    for dtype, length, ordered in (
        ("float32", 256, False),
        ("float64", MILLION, False),
        ("int64", MILLION, False),
        ("float32", MILLION, True),
    ):
        yield search(dtype, length, ordered)
    for dtype, rows, width in (
        ("float32", 1000, 1),
        ("float32", MILLION, 1),
        ("float64", MILLION, 1),
        ("float16", MILLION, 1),
        ("float32", MILLION // 4, 3),
        ("float32", 65_536, 128),
        ("float16", 65_536, 128),
    ):
        yield from slices(dtype, rows, width)


def best_us(*calls: Callable[[], Any]) -> list[float]:
    """Each call's shortest time. They take turns, so that other load on the machine falls on all alike."""
    times: list[list[float]] = [[] for _ in calls]
    while len(times[0]) < 3 or sum(map(sum, times)) < SECONDS_PER_CASE:
        for call, own in zip(calls, times, strict=True):
            for _ in range(2):
                start = time.perf_counter()
                call()
                own.append(time.perf_counter() - start)
    return [1e6 * min(own) for own in times]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression")
    parser.add_argument("--output", type=Path, help="also write the table here")
    options = parser.parse_args()

    title = f"{len(os.sched_getaffinity(0))} cores, NumPy {np.__version__}"
    table = Table(title, ["case", "µs", "NumPy µs", "result", "target", ""], options.output)
    all_equal = True
    for name, ours, theirs in races():
        if not re.search(options.pattern, name):
            continue
        equal = np.array_equal(ours(), theirs())
        all_equal &= equal
        us, numpy_us = best_us(ours, theirs)
        table.add(name, us, numpy_us, f"{numpy_us / us:.1f}x", "≥ 1x", verdict(equal, numpy_us >= us))
    return 0 if all_equal else 1


if __name__ == "__main__":
    sys.exit(main())
