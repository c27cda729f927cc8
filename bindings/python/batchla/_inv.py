"""The inverse."""

from collections.abc import Sequence
from ctypes import POINTER
from typing import Any, NamedTuple

from . import _abi
from ._call import Call, real_dtype, unpack
from ._errors import Errors
from ._frameworks import Array
from ._routing import routed


class InvOptions(_abi.Sized):
    _fields_ = (("rcond", POINTER(_abi.Tensor)),)


INV = _abi.Operation("inv", 1, ("a", "out", "info"), InvOptions)


class InvResult(NamedTuple):
    inverse: Array
    #: int32 of shape (..., 2): the factor stage's status, then the solve stage's.
    info: Array
    #: 1 / (|A| |inverse|) in the infinity norm, of shape (...).
    rcond: Array


@routed
def inv(a: Any, *, out: Array | None = None, errors: Errors | None = None) -> Array:
    """Inverts each matrix of `a`, of shape (..., n, n). `out` may be `a` itself.

    A matrix that fails gives NaN and leaves the others right. `errors` says how you hear of it: "raise"
    waits and raises LinAlgError, "defer" records it for `check` and `poll`, and "ignore" does neither.
    """
    call = Call(INV, errors, {"a": a, "out": out})
    a, dtype = call.matrix_input(a, "a")
    target, out = call.output(out, "out", a.shape, dtype)
    call.run(a, target, call.info(a.shape[:-2]))
    return out


@routed
def inv_ex(a: Any, *, out: Sequence[Array | None] | None = None) -> InvResult:
    """Like `inv`, but returns each matrix's status and reciprocal condition number, and never waits."""
    outs = unpack(out, InvResult._fields)
    call = Call(INV, "ignore", {"a": a, **outs})
    a, dtype = call.matrix_input(a, "a")
    batch = a.shape[:-2]
    targets, results = call.outputs(
        outs, (a.shape, dtype), ((*batch, 2), "int32"), (batch, real_dtype(dtype))
    )
    call.run(a, *targets)
    return InvResult(*results)
