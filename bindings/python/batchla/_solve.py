"""LU factors and linear systems."""

from collections.abc import Sequence
from ctypes import POINTER, c_int32
from typing import Any, NamedTuple

import numpy as np

from . import _abi
from ._call import INTEGERS, Call, unpack
from ._errors import Errors
from ._frameworks import Array
from ._routing import routed


class LUFactorOptions(_abi.Sized):
    _fields_ = (("permutation", POINTER(_abi.Tensor)),)


class LUSolveOptions(_abi.Sized):
    _fields_ = (("adjoint", c_int32), ("reserved", c_int32))


SOLVE = _abi.Operation("solve", 2, ("a", "b", "x", "info"))
LU_FACTOR = _abi.Operation("lu_factor", 3, ("a", "lu", "pivots", "info"), LUFactorOptions)
LU_SOLVE = _abi.Operation("lu_solve", 4, ("lu", "pivots", "b", "x", "info"), LUSolveOptions)


class SolveResult(NamedTuple):
    x: Array
    #: int32 of shape (..., 2), over the broadcast batch.
    info: Array


class LUResult(NamedTuple):
    lu: Array
    #: LAPACK's swap list: int32, counted from 1.
    pivots: Array


class LUExResult(NamedTuple):
    lu: Array
    pivots: Array
    info: Array


def _shapes(a: Array, b: Array) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The batch's and the solution's."""
    batch, other = tuple(a.shape[:-2]), tuple(b.shape[:-2])
    if batch != other:
        try:
            batch = np.broadcast_shapes(batch, other)
        except ValueError:
            batch = other  # The library words the refusal.
    return batch, (*batch, *b.shape[-2:])


@routed
def solve(a: Any, b: Any, *, out: Array | None = None, errors: Errors | None = None) -> Array:
    """Solves a @ x = b, for `a` of shape (..., n, n) and `b` of shape (..., n, k), or (n,) for one vector.

    The batch axes broadcast, and `out` may be `b` itself. `errors` is as in `inv`.
    """
    call = Call(SOLVE, errors, {"a": a, "b": b, "out": out})
    (a, b), dtype = call.matrix_inputs(a=a, b=b)
    batch, shape = _shapes(a, b)
    target, out = call.output(out, "out", shape, dtype)
    call.run(a, b, target, call.info(batch))
    return out


@routed
def solve_ex(a: Any, b: Any, *, out: Sequence[Array | None] | None = None) -> SolveResult:
    """Like `solve`, but returns each item's status, and never waits."""
    outs = unpack(out, SolveResult._fields)
    call = Call(SOLVE, "ignore", {"a": a, "b": b, **outs})
    (a, b), dtype = call.matrix_inputs(a=a, b=b)
    batch, shape = _shapes(a, b)
    targets, results = call.outputs(outs, (shape, dtype), ((*batch, 2), "int32"))
    call.run(a, b, *targets)
    return SolveResult(*results)


def _pivots_kind(a: Array) -> tuple[Sequence[int], str]:
    return (*a.shape[:-2], min(a.shape[-2:], default=0)), "int32"


@routed
def lu_factor(a: Any, *, out: Sequence[Array | None] | None = None, errors: Errors | None = None) -> LUResult:
    """Factors each matrix of `a`, of shape (..., m, n), as LAPACK's getrf and torch.linalg.lu_factor do.

    A singular matrix is an error, but keeps its valid factors. `errors` is as in `inv`.
    """
    outs = unpack(out, LUResult._fields)
    call = Call(LU_FACTOR, errors, {"a": a, **outs})
    a, dtype = call.matrix_input(a, "a")
    targets, results = call.outputs(outs, (a.shape, dtype), _pivots_kind(a))
    call.run(a, *targets, call.info(a.shape[:-2]))
    return LUResult(*results)


@routed
def lu_factor_ex(a: Any, *, out: Sequence[Array | None] | None = None) -> LUExResult:
    """Like `lu_factor`, but returns each matrix's status, and never waits."""
    outs = unpack(out, LUExResult._fields)
    call = Call(LU_FACTOR, "ignore", {"a": a, **outs})
    a, dtype = call.matrix_input(a, "a")
    targets, results = call.outputs(outs, (a.shape, dtype), _pivots_kind(a), ((*a.shape[:-2], 2), "int32"))
    call.run(a, *targets)
    return LUExResult(*results)


def _read_pivots(call: Call, pivots: Any) -> Array:
    pivots, dtype = call.input(pivots, "pivots")
    if dtype == "int32" or dtype not in INTEGERS:
        return pivots
    # Clipping keeps a pivot that is out of range from wrapping into it.
    return call.framework.cast(call.framework.cast(pivots, "int64").clip(0, 2**31 - 1), "int32")


@routed
def lu_solve(
    lu: Any,
    pivots: Any,
    b: Any,
    *,
    adjoint: bool = False,
    out: Array | None = None,
    errors: Errors | None = None,
) -> Array:
    """Like `solve`, with the results of `lu_factor`. `adjoint` solves with the conjugate transpose."""
    call = Call(LU_SOLVE, errors, {"lu": lu, "pivots": pivots, "b": b, "out": out})
    (lu, b), dtype = call.matrix_inputs(lu=lu, b=b)
    batch, shape = _shapes(lu, b)
    target, out = call.output(out, "out", shape, dtype)
    call.run(lu, _read_pivots(call, pivots), b, target, call.info(batch), adjoint=bool(adjoint))
    return out


@routed
def lu_solve_ex(
    lu: Any, pivots: Any, b: Any, *, adjoint: bool = False, out: Sequence[Array | None] | None = None
) -> SolveResult:
    """Like `lu_solve`, but returns each item's status, and never waits."""
    outs = unpack(out, SolveResult._fields)
    call = Call(LU_SOLVE, "ignore", {"lu": lu, "pivots": pivots, "b": b, **outs})
    (lu, b), dtype = call.matrix_inputs(lu=lu, b=b)
    batch, shape = _shapes(lu, b)
    targets, results = call.outputs(outs, (shape, dtype), ((*batch, 2), "int32"))
    call.run(lu, _read_pivots(call, pivots), b, *targets, adjoint=bool(adjoint))
    return SolveResult(*results)
