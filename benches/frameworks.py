"""Times what the frameworks add on a GPU: PyTorch's functions with and without `enable()` on both sides of
its limits, the calls that it hands back, and JAX arrays under `jit` beside tensors."""

import multiprocessing
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import batchla
from table import Table, verdict
from timing import time_us

#: Each takes positive definite matrices and right-hand sides.
FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "inv_ex": lambda a, _: torch.linalg.inv_ex(a),
    "solve_ex": torch.linalg.solve_ex,
    "cholesky_ex": lambda a, _: torch.linalg.cholesky_ex(a),
    "solve_triangular": partial(torch.linalg.solve_triangular, upper=False),
    "qr": lambda a, _: torch.linalg.qr(a),
    "lstsq": torch.linalg.lstsq,
    "svd": lambda a, _: torch.linalg.svd(a),
    "eigh": lambda a, _: torch.linalg.eigh(a),
    "bmm": torch.bmm,
}
#: The items and the order.
SIZES = [(1, 8), (256, 8), (1, 128), (4, 128), (1, 256), (4, 256), (1, 1024), (4, 1024)]
#: Calls that are handed back, with the most microseconds that this may add.
HANDED_BACK = [("bmm", 64, 8, 5), ("solve_triangular", 64, 8, 20), ("qr", 1, 8, 20)]
ON_JAX = [("inv", 1 << 20, 8), ("inv", 16384, 64), ("cholesky", 65536, 32), ("eigh", 16384, 32)]
MOST_FOR_JAX = 1.1


def operands(count: int, n: int) -> tuple[Any, Any]:
    g = torch.randn(count, n, 2 * n, device="cuda")
    return g @ g.mT / n, torch.randn(count, n, 1, device="cuda")


def measure(call: Callable[[], Any], window_s: float = 0.003) -> float:
    return time_us(call, torch.cuda.synchronize, window_s)


def compile_kernels(name: str, count: int, n: int) -> None:
    with batchla.torch.enable(always=True):
        FUNCTIONS[name](*operands(count, n))


def limits(cases: list[tuple[str, int, int]]) -> None:
    table = Table("enable(always=True)", ["call", "PyTorch, µs", "served, µs", "speed-up"], None)
    for name, count, n in cases:
        call = partial(FUNCTIONS[name], *operands(count, n))
        theirs = measure(call)
        with batchla.torch.enable(always=True):
            ours = measure(call)
        table.add(f"{name}/{count}x{n}x{n}", theirs, ours, theirs / ours)


def handed_back() -> None:
    table = Table("Calls that enable() hands back", ["call", "PyTorch, µs", "added, µs", "target", ""], None)
    for name, count, n, most in HANDED_BACK:
        call = partial(FUNCTIONS[name], *operands(count, n))
        theirs = measure(call, 0.02)
        with batchla.torch.enable():
            added = measure(call, 0.02) - theirs
        table.add(f"{name}/{count}x{n}x{n}", theirs, added, f"≤ {most}", verdict(True, added <= most))


def on_jax(table: Table, name: str, count: int, n: int) -> None:
    import jax

    function = partial(getattr(batchla, name), errors="ignore")
    a = operands(count, n)[0]
    compiled, x = jax.jit(function), jax.numpy.from_dlpack(a)
    latest = [compiled(x)]

    def call() -> None:
        latest[0] = compiled(x)

    us, plain = time_us(call, lambda: jax.block_until_ready(latest)), measure(partial(function, a), 0.02)
    table.add(f"{name}/{count}x{n}x{n}", plain, us, us / plain, verdict(True, us <= MOST_FOR_JAX * plain))


def main() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    cases = [(name, *size) for name in FUNCTIONS if name != "bmm" for size in SIZES]
    with multiprocessing.get_context("fork").Pool(min(16, len(os.sched_getaffinity(0)))) as pool:
        pool.starmap(compile_kernels, cases, chunksize=1)
    handed_back()
    limits(cases)
    table = Table("JAX arrays under jit", ["call", "tensors, µs", "JAX, µs", "times that", ""], None)
    for case in ON_JAX:
        on_jax(table, *case)


if __name__ == "__main__":
    main()
