"""What a kernel makes of a call that it serves: the layouts of PyTorch's results, and how to fill them."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from ..._function import FailedError, Function
from ..._plans import WAIT
from ..framework import TORCH

Tensor = Any

#: PyTorch refuses the 16-bit types, but in `bmm`, where cuBLAS has matrix units for them.
_DTYPES = (torch.float32, torch.float64, torch.complex64, torch.complex128)


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any


class Work(NamedTuple):
    results: Sequence[Layout]
    #: Takes a tensor for each result. Gives False to hand the call back after all.
    fill: Callable[..., bool]


@functools.lru_cache(maxsize=1024)
def by_rows(shape: tuple[int, ...], dtype: Any) -> Layout:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size or 1
    return Layout(tuple(shape), tuple(reversed(strides)), dtype)


@functools.lru_cache(maxsize=1024)
def by_columns(shape: tuple[int, ...], dtype: Any) -> Layout:
    """As LAPACK leaves its matrices."""
    return Layout(tuple(shape), (*by_rows(shape, dtype).strides[:-2], 1, shape[-2]), dtype)


def absent(dtype: Any) -> Layout:
    """Stands for a result that was not asked for."""
    return by_rows((0,), dtype)


def info_of(a: Tensor) -> Layout:
    return by_rows(a.shape[:-2], torch.int32)


def are_matrices(a: Tensor, b: Tensor = None) -> bool:
    """Whether they have entries, and share a dtype that is served."""
    if b is not None and not (b.dtype == a.dtype and are_matrices(b)):
        return False
    return bool(a.dtype in _DTYPES and a.ndim >= 2 and a.numel())


def is_square(a: Tensor) -> bool:
    return are_matrices(a) and a.shape[-2] == a.shape[-1]


def solution_shape(a: Tensor, b: Tensor, left: bool = True) -> tuple[int, ...] | None:
    """Of X in A X = B, or in X A = B. None unless that is a sound system with a square A."""
    return _solution_shape(a.shape, b.shape, left) if are_matrices(a, b) else None


@functools.lru_cache(maxsize=1024)
def _solution_shape(a: tuple[int, ...], b: tuple[int, ...], left: bool) -> tuple[int, ...] | None:
    pairs = list(itertools.zip_longest(a[-3::-1], b[-3::-1], fillvalue=1))
    if not a[-2] == a[-1] == b[-2 if left else -1] or any(m != n and 1 not in (m, n) for m, n in pairs):
        return None
    return (*map(max, reversed(pairs)), *b[-2:])


def run(
    function: Function,
    inputs: tuple[Tensor, ...],
    options: tuple[Any, ...],
    *outs: Tensor,
    policy: str = "ignore",
) -> Any:
    """Calls the library. PyTorch has seen the call already."""
    out = outs + (None,) * (len(function.outs) - len(outs)) if len(function.outs) > 1 else outs[0]
    result = function.attempt(inputs, options, out, policy, False)
    if result is not NotImplemented:
        return result
    with TORCH.labelled(function.operation.name):
        return function.run(TORCH, *function.describable(TORCH, inputs, options), outs, policy)


def is_on_host(x: Tensor) -> bool:
    """Whether it can be read with no wait."""
    return bool(x.is_cpu)


def stands(
    function: Function,
    inputs: tuple[Tensor, ...],
    options: tuple[Any, ...],
    *outs: Tensor,
    may_wait: bool = False,
) -> bool:
    """As `run`, but gives False if an item is known to have failed. PyTorch then repeats the call, and so
    gives its own error, or its own infinities. A GPU is waited for only where PyTorch would wait too."""
    if may_wait and inputs[0].is_cuda and torch.cuda.is_current_stream_capturing():
        return False
    try:
        run(function, inputs, options, *outs, policy=WAIT if may_wait or is_on_host(inputs[0]) else "ignore")
    except FailedError:
        return False
    return True


def stands_as_lapack(
    function: Function,
    a: Tensor,
    options: tuple[Any, ...],
    outs: tuple[Tensor, ...],
    may_wait: bool,
    translate: Callable[[Tensor], Tensor],
) -> bool:
    """For an `info` that the caller gets, as the last of `outs`. If it is not waited for, `translate`
    replaces batchla's negative codes in place, since PyTorch takes those for a bad argument."""
    is_standing = stands(function, (a,), options, *outs, may_wait=may_wait)
    if not (may_wait or is_on_host(a)):
        translate(outs[-1])
    return is_standing
