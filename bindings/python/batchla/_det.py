"""Determinants."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _abi
from ._call import Call, real_dtype, unpack
from ._frameworks import Array
from ._routing import routed

DET = _abi.Operation("det", None, ("a", "out"))
SLOGDET = _abi.Operation("slogdet", None, ("a", "sign", "logabsdet"))


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


@routed
def det(a: Any, *, out: Array | None = None) -> Array:
    """The determinant of each matrix of `a`, of shape (..., n, n): 0 if singular, NaN if not finite."""
    call = Call(DET, "ignore", {"a": a, "out": out})
    a, dtype = call.matrix_input(a, "a")
    target, out = call.output(out, "out", a.shape[:-2], dtype)
    call.run(a, target)
    return out


@routed
def slogdet(a: Any, *, out: Sequence[Array | None] | None = None) -> SlogdetResult:
    """The determinant as a sign and a logarithm, which do not overflow: (0, -inf) if singular."""
    outs = unpack(out, SlogdetResult._fields)
    call = Call(SLOGDET, "ignore", {"a": a, **outs})
    a, dtype = call.matrix_input(a, "a")
    batch = a.shape[:-2]
    targets, results = call.outputs(
        outs, (batch, dtype), (batch, real_dtype(dtype) if "complex" in dtype else dtype)
    )
    call.run(a, *targets)
    return SlogdetResult(*results)
