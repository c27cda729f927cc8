"""Workloads of the indexing operations."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

import batchla
from cases import Case, Workload, floor_us
from peers import Call, as_tensors, finish

Peers = dict[str, Callable[[], Call]]


def normal(case: Case, *shape: int, seed: int = 0) -> Any:
    generator = torch.Generator("cuda").manual_seed(seed)
    return torch.randn(shape, dtype=getattr(torch, case.dtype), device="cuda", generator=generator)


def row_indices(case: Case) -> Any:
    """Uniform, or in the variants `zipf` and `same`, skewed and all equal."""
    rows, _, count = case.sizes
    u = torch.rand(
        count, dtype=torch.float64, device="cuda", generator=torch.Generator("cuda").manual_seed(1)
    )
    return (rows**u - 1 if case.variant == "zipf" else 0 * u if case.variant == "same" else rows * u).long()


def same_as(expected: Any) -> Callable[[Any], float]:
    return lambda result: 0.0 if torch.equal(result.to(expected.dtype), expected) else math.inf


def on_cupy(function: Callable[..., Any], *tensors: Any) -> Call:
    """`function` takes the module, then the arrays."""
    import cupy

    return functools.partial(function, cupy, *map(cupy.from_dlpack, tensors))


def on_jax(function: Callable[..., Any], *tensors: Any) -> Call:
    import jax

    compiled = jax.jit(functools.partial(function, jax.numpy))
    return functools.partial(compiled, *map(jax.numpy.from_dlpack, tensors))


def rivals(on_torch: Call, function: Callable[..., Any], *tensors: Any) -> Peers:
    return {
        "torch": lambda: on_torch,
        "cupy": lambda: on_cupy(function, *tensors),
        "jax": lambda: on_jax(function, *tensors),
    }


def diagonal(case: Case) -> Workload:
    a = normal(case, *case.sizes)
    on_torch = functools.partial(torch.diagonal_copy, a, 0, -2, -1)
    peers = rivals(on_torch, lambda xp, a: xp.diagonal(a, 0, -2, -1).copy(), a)
    expected = on_torch()
    # No memory is read in less than a sector.
    moved = expected.nbytes + min(a.nbytes, 32 * expected.numel())
    return Workload(lambda: batchla.diagonal(a), peers, same_as(expected), floor_us(moved))


def diag_embed(case: Case) -> Workload:
    v, n = normal(case, *case.sizes), case.sizes[-1]

    def assigned(xp: Any, v: Any) -> Any:
        out = xp.zeros((len(v), n * n), v.dtype)
        out[:, :: n + 1] = v
        return out.reshape(-1, n, n)

    peers: Peers = {
        "torch": lambda: lambda: torch.diag_embed(v),
        "cupy": lambda: on_cupy(assigned, v),
        "jax": lambda: on_jax(lambda xp, v: xp.vectorize(xp.diag, signature="(n)->(n,n)")(v), v),
    }
    return Workload(
        lambda: batchla.diag_embed(v), peers, same_as(torch.diag_embed(v)), floor_us((n + 1) * v.nbytes)
    )


def searchsorted(case: Case) -> Workload:
    rows, length, count = case.sizes
    a, keys = (
        normal(case, rows, length).sort().values.squeeze(0),
        normal(case, rows, count, seed=1).squeeze(0),
    )
    peers = rivals(lambda: torch.searchsorted(a, keys), lambda xp, a, keys: xp.searchsorted(a, keys), a, keys)
    if rows > 1:
        del peers["cupy"]
        peers["jax"] = lambda: on_jax(
            lambda xp, *both: xp.vectorize(xp.searchsorted, signature="(n),(k)->(k)")(*both), a, keys
        )
    expected = torch.searchsorted(a, keys)
    floor = floor_us(a.nbytes + keys.nbytes + expected.nbytes)
    return Workload(lambda: batchla.searchsorted(a, keys), peers, same_as(expected), floor)


def take(case: Case) -> Workload:
    rows, width, count = case.sizes
    table, indices = normal(case, rows, width).squeeze(1), row_indices(case)
    on_torch = functools.partial(torch.index_select, table, 0, indices)
    peers = rivals(on_torch, lambda xp, table, indices: xp.take(table, indices, 0), table, indices)
    floor = floor_us(indices.nbytes + (min(rows, count) + count) * width * table.itemsize)
    return Workload(
        lambda: batchla.take(table, indices, 0, errors="defer"), peers, same_as(on_torch()), floor
    )


def index_add(case: Case, deterministic: bool = False) -> Workload:
    rows, width, count = case.sizes
    source, indices = normal(case, count, width).squeeze(1), row_indices(case)
    table = source.new_zeros(rows, *source.shape[1:])
    latest: list[Call] = []

    @functools.cache
    def reference() -> list[Any]:
        return [
            torch.zeros_like(table).double().index_add_(0, indices, x.double())
            for x in (source, source.abs())
        ]

    def remembered(call: Call) -> Call:
        def again() -> Any:
            latest[:] = [call]
            return call()

        return again

    def ratio(_: Any) -> float:
        """The error over eps times the terms' magnitudes. Calls pile up, so it adds once more, to zeros."""
        exact, magnitude = reference()
        table.zero_()
        torch.cuda.synchronize()
        finish(result := latest[0]())
        error = (as_tensors(result) - exact).abs() / magnitude.clamp(min=1e-300)
        return float(error.max()) / (float(torch.finfo(source.dtype).eps) / 2)

    def on_torch() -> Any:
        torch.use_deterministic_algorithms(deterministic)
        try:
            return table.index_add_(0, indices, source)
        finally:
            torch.use_deterministic_algorithms(False)

    def add_at(xp: Any, table: Any, indices: Any, source: Any) -> Any:
        xp.add.at(table, indices, source)
        return table

    def ours() -> Any:
        return batchla.index_add(table, indices, source, deterministic=deterministic, errors="defer")

    peers: Peers = {"torch": lambda: remembered(on_torch)}
    if not deterministic:
        peers["cupy"] = lambda: remembered(on_cupy(add_at, table, indices, source))
        peers["jax"] = lambda: remembered(on_jax(lambda _, t, i, s: t.at[i].add(s), table, indices, source))
    return Workload(remembered(ours), peers, ratio, floor_us(indices.nbytes + source.nbytes))


WORKLOADS: dict[str, Callable[[Case], Workload]] = {
    "diagonal": diagonal,
    "diag_embed": diag_embed,
    "searchsorted": searchsorted,
    "take": take,
    "index_add": index_add,
    "index_add_det": functools.partial(index_add, deterministic=True),
}
