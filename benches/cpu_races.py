"""What the CPU benchmark races against NumPy and PyTorch."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

import batchla
from catalog import DTYPES

MILLION = 1 << 20
ORDERS = (1, 2, 3, 4, 6, 8, 16, 32, 64, 128, 256, 512)

rng = np.random.default_rng(0)


class Race(NamedTuple):
    name: str
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    speedup: float = 1
    agree: Callable[[Any, Any], Any] = np.array_equal
    in_pytorch: Callable[[], Any] | None = None


def matrix_race(operation: str, dtype: str, n: int) -> Race:
    shape = ((MILLION // 4 if operation in ("svd", "eigh") else 2 * MILLION) // max(n, 3) ** 2, n, n)
    if operation in ("svd", "qr"):
        inputs = [rng.standard_normal(shape)]
    elif operation == "eigh":
        g = rng.standard_normal(shape)
        inputs = [g + g.mT]
    elif operation == "cholesky":
        g = rng.standard_normal((*shape[:-1], 2 * n))
        inputs = [g @ g.mT / (2 * n) + np.eye(n)]
    else:
        # Diagonally dominant before its rows are shuffled, so that the two results can be compared.
        inputs = [rng.uniform(-1, 1, shape) + 2 * n * np.eye(n)[rng.random(shape[:-1]).argsort()]]
        inputs += [rng.uniform(-1, 1, (*shape[:-1], 1))] if operation == "solve" else []
    arguments = [x.astype(DTYPES[dtype]) for x in inputs]
    tolerance = 30 * n * np.finfo(DTYPES[dtype]).eps

    def agree(*results: Any) -> bool:
        if operation == "svd":
            # Our product is held to the input, since NumPy's strays further from it.
            (u, s, vh), values = results[0], results[1].S
            pairs = (s, u * s[:, None] @ vh), (values, arguments[0])
            results = tuple(np.concatenate([s[:, None], a], 1) for s, a in pairs)
        if operation == "eigh":
            # NumPy's vectors may differ from ours in sign, so ours are held to the input.
            w, v = results[0]
            results = v * w[:, None] @ v.mT, arguments[0]
        if operation == "qr":
            # NumPy's R may differ from ours in the signs of its rows, so ours is held to the input.
            results = results[0].Q @ results[0].R, arguments[0]
        return np.allclose(results[0], results[1], rtol=tolerance, atol=tolerance)

    ours, theirs = (functools.partial(getattr(m, operation), *arguments) for m in (batchla, np.linalg))
    speedup = (
        10
        if operation in ("inv", "solve", "cholesky") and n <= 8
        else 5
        if operation in ("svd", "qr", "eigh") and n <= 4
        else 1
    )
    in_pytorch = functools.partial(getattr(torch.linalg, operation), *map(torch.from_numpy, arguments))
    return Race(f"{operation}/{dtype}/{shape[0]}x{n}x{n}", ours, theirs, speedup, agree, in_pytorch)


def whole_numbers(dtype: str, *shape: int) -> Any:
    """Their sums are exact, so results can be compared for equality."""
    return rng.integers(-3, 4, shape).astype(dtype)


def diagonals(count: int, n: int) -> Iterator[Race]:
    a, v = whole_numbers("float32", count, n, n), whole_numbers("float32", count, n)

    def assigned() -> Any:
        out = np.zeros((count, n * n), v.dtype)
        out[:, :: n + 1] = v
        return out.reshape(a.shape)

    yield Race(
        f"diagonal/float32/{count}x{n}x{n}", lambda: batchla.diagonal(a), lambda: a.diagonal(0, 1, 2).copy()
    )
    yield Race(f"diag_embed/float32/{count}x{n}", lambda: batchla.diag_embed(v), assigned)


def search(dtype: str, length: int, ordered: bool) -> Race:
    a, keys = ((1e3 * rng.standard_normal(n)).astype(dtype) for n in (length, MILLION))
    a, keys = np.sort(a), np.sort(keys) if ordered else keys
    name = f"searchsorted/{dtype}/1x{length}x{MILLION}{'/ordered' if ordered else ''}"
    return Race(name, lambda: batchla.searchsorted(a, keys), lambda: np.searchsorted(a, keys))


def slices(dtype: str, rows: int, width: int) -> Iterator[Race]:
    count, row = MILLION // width, (width,) * (width > 1)
    table, source = whole_numbers(dtype, rows, *row), whole_numbers(dtype, count, *row)
    indices, ours, theirs = rng.integers(rows, size=count), table.copy(), table.copy()

    def add_at() -> Any:
        np.add.at(theirs, indices, source)
        return theirs

    sizes = f"{dtype}/{rows}x{width}x{count}"
    yield Race(f"take/{sizes}", lambda: batchla.take(table, indices, 0), lambda: np.take(table, indices, 0))
    yield Race(f"index_add/{sizes}", lambda: batchla.index_add(ours, indices, source), add_at)


def races() -> Iterator[Race]:
    for operation in ("inv", "solve", "slogdet", "cholesky", "qr", "eigh", "svd"):
        yield from (matrix_race(operation, dtype, n) for dtype in ("f32", "f64") for n in ORDERS)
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
