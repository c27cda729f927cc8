"""The matrix product."""

from typing import Any

import numpy as np

from ._call import call
from ._frameworks.base import Array
from ._function import Function

_MATMUL = Function("matmul")


def matmul(a: Any, b: Any, *, alpha: complex = 1, add: Any = None, out: Array | None = None) -> Array:
    """The matrix product ``alpha * a @ b + add``. No value is a fault.

    Parameters
    ----------
    a : array_like, shape (..., m, k) or (k,)
        The left factors. A vector is a row, and m leaves the result.
    b : array_like, shape (..., k, n) or (k,)
        The right factors. A vector is a column, and n leaves the result. The batch axes broadcast.
    alpha : number
        Complex only for complex arrays.
    add : array_like, optional
        It broadcasts to the result.
    out : array, optional
        Takes the result. It may be `add` itself.

    Returns
    -------
    product : array, shape (..., m, n)
        16-bit types are computed in float32, and rounded once.

    Examples
    --------
    >>> batchla.matmul([[1, 2], [3, 4]], [1, 1], alpha=-1, add=[10, 10]).tolist()
    [7.0, 3.0]
    """
    real, imaginary = (
        (alpha.real, alpha.imag) if isinstance(alpha, (complex, np.complexfloating)) else (alpha, None)
    )
    return call(
        _MATMUL, (a, b, add), (float(real) if type(real) is int else real, imaginary, False, False), out
    )
