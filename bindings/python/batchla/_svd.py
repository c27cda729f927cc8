"""The singular value decomposition, the pseudo-inverse and the polar factor."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from ._call import call
from ._errors import Errors
from ._frameworks.base import Array, Framework
from ._function import Function
from ._promotion import promote
from ._table import Operation


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


class SVDExResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array
    #: int32 of shape (..., 2): the factor stage's status, then the solve stage's.
    info: Array


class SvdvalsResult(NamedTuple):
    S: Array
    info: Array


class PinvResult(NamedTuple):
    pinv: Array
    info: Array


class PolarFactorResult(NamedTuple):
    factor: Array
    info: Array


def _with_cut_offs(
    operation: Operation, framework: Framework, like: Array, inputs: Sequence[Any], options: Sequence[Any]
) -> tuple[Sequence[Array], Sequence[Any]]:
    """`rtol` takes the real type that `a` is computed in, and has no say in that type."""
    (a,), _ = promote(_PINV.operation, framework, like, inputs[:1], options)
    rtol = framework.array(inputs[1], "rtol", like)
    if "complex" in framework.dtype(rtol):
        raise TypeError(f"rtol has dtype {framework.dtype(rtol)}; expected a real type")
    is_double = framework.dtype(a) in ("float64", "complex128")
    return (a, framework.cast(rtol, "float64" if is_double else "float32")), options


def _is_array(rtol: Any) -> bool:
    is_shaped = hasattr(rtol, "shape") and not isinstance(rtol, np.generic)
    return is_shaped or isinstance(rtol, (list, tuple)) or hasattr(rtol, "__dlpack__")


def _hermitian_options(rtol: float | Array | None) -> tuple[Any, ...]:
    if _is_array(rtol):
        raise TypeError("rtol is an array; with hermitian=True, expected one number")
    return "pinv", None, rtol


_SVD, _SVD_EX = Function("svd", SVDResult), Function("svd", SVDExResult)
_SVDVALS, _SVDVALS_EX = Function("svdvals"), Function("svdvals", SvdvalsResult)
_PINV, _PINV_EX = Function("pinv"), Function("pinv", PinvResult)
_PINV_EACH = Function("pinv_each", 1, _with_cut_offs)
_PINV_EACH_EX = Function("pinv_each", PinvResult, _with_cut_offs)
_HERMITIAN_SVD, _HERMITIAN_SVD_EX = (
    Function("hermitian_svd", SVDResult),
    Function("hermitian_svd", SVDExResult),
)
_HERMITIAN_SVDVALS = Function("hermitian_svdvals")
_HERMITIAN, _HERMITIAN_EX = Function("hermitian_function"), Function("hermitian_function", PinvResult)
_POLAR_FACTOR, _POLAR_FACTOR_EX = Function("polar_factor"), Function("polar_factor", PolarFactorResult)


@overload
def svd(
    a: Any,
    full_matrices: bool = True,
    compute_uv: Literal[True] = True,
    hermitian: bool = False,
    *,
    out: Sequence[Array | None] | None = None,
    errors: Errors | None = None,
) -> SVDResult: ...
@overload
def svd(
    a: Any,
    full_matrices: bool = True,
    compute_uv: bool = ...,
    hermitian: bool = False,
    *,
    out: Array | None = None,
    errors: Errors | None = None,
) -> Array: ...
def svd(
    a: Any,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    out: Any = None,
    errors: Errors | None = None,
) -> Any:
    """Decomposes each matrix as U diag(S) Vh.

    Parameters
    ----------
    a : array_like, shape (..., m, n)
        The matrices.
    full_matrices : bool
        Whether U and Vh are square, or have k = min(m, n) columns and rows.
    compute_uv : bool
        If false, the result is S alone, and `out` is one array.
    hermitian : bool
        Uses `eigh` of the lower triangle.
    out : tuple of array or None, optional
        Takes the results, in order.
    errors : {"raise", "defer", "ignore"}, optional
        How a fault is reported; see `errstate`.

    Returns
    -------
    U : array, shape (..., m, m) or (..., m, k)
        Its columns are orthonormal at any rank.
    S : array, shape (..., k)
        Real and descending. A matrix that fails gives NaN, and leaves the others right.
    Vh : array, shape (..., n, n) or (..., k, n)
        Its rows are orthonormal. In each, the first entry with at least 0.9 of the largest magnitude is real
        and positive.

    Raises
    ------
    LinAlgError
        If a matrix is not finite, a result overflows, or the iteration does not converge.

    Examples
    --------
    >>> U, S, Vh = batchla.svd([[0, 2], [3, 0], [0, 0]], full_matrices=False)
    >>> U.shape, S.tolist()
    ((3, 2), [3.0, 2.0])
    """
    if hermitian:
        return call(_HERMITIAN_SVD if compute_uv else _HERMITIAN_SVDVALS, (a,), (), out, errors)
    if not compute_uv:
        return call(_SVDVALS, (a,), (), out, errors)
    return call(_SVD, (a,), (full_matrices,), out, errors)


def svd_ex(
    a: Any, full_matrices: bool = True, *, hermitian: bool = False, out: Sequence[Array | None] | None = None
) -> SVDExResult:
    """`svd` with each matrix's status. It never raises for the data.

    Parameters
    ----------
    a : array_like, shape (..., m, n)
        The matrices.
    full_matrices : bool
        Whether U and Vh are square, or have k = min(m, n) columns and rows.
    hermitian : bool
        Uses `eigh` of the lower triangle.
    out : tuple of array or None, optional
        Takes the results, in order.

    Returns
    -------
    U : array, shape (..., m, m) or (..., m, k)
        Its columns are orthonormal at any rank.
    S : array, shape (..., k)
        Real and descending. A matrix that fails gives NaN, and leaves the others right.
    Vh : array, shape (..., n, n) or (..., k, n)
        Its rows are orthonormal. In each, the first entry with at least 0.9 of the largest magnitude is real
        and positive.
    info : array, shape (..., 2)
        int32, and zero for an item that succeeded. Slot 0 is -1 for NaN or Inf. Slot 1 is -2 for an overflow,
        or -3 if the iteration did not converge.

    Examples
    --------
    >>> batchla.svd_ex([[0, 2], [3, np.nan]]).info.tolist()
    [-1, 0]
    """
    if hermitian:
        return call(_HERMITIAN_SVD_EX, (a,), (), out)
    return call(_SVD_EX, (a,), (full_matrices,), out)


def svdvals(a: Any, *, out: Array | None = None, errors: Errors | None = None) -> Array:
    """The singular values of each matrix.

    Parameters
    ----------
    a : array_like, shape (..., m, n)
        The matrices.
    out : array, optional
        Takes the result.
    errors : {"raise", "defer", "ignore"}, optional
        How a fault is reported; see `errstate`.

    Returns
    -------
    S : array, shape (..., min(m, n))
        Real and descending. A matrix that fails gives NaN, and leaves the others right.

    Raises
    ------
    LinAlgError
        If a matrix is not finite, a result overflows, or the iteration does not converge.

    Examples
    --------
    >>> batchla.svdvals([[0, 2], [3, 0], [0, 0]]).tolist()
    [3.0, 2.0]
    """
    return call(_SVDVALS, (a,), (), out, errors)


def svdvals_ex(a: Any, *, out: Sequence[Array | None] | None = None) -> SvdvalsResult:
    """`svdvals` with each matrix's status. It never raises for the data.

    Parameters
    ----------
    a : array_like, shape (..., m, n)
        The matrices.
    out : tuple of array or None, optional
        Takes the results, in order.

    Returns
    -------
    S : array, shape (..., min(m, n))
        Real and descending. A matrix that fails gives NaN, and leaves the others right.
    info : array, shape (..., 2)
        int32, and zero for an item that succeeded. Slot 0 is -1 for NaN or Inf. Slot 1 is -2 for an overflow,
        or -3 if the iteration did not converge.

    Examples
    --------
    >>> batchla.svdvals_ex([[0, 2], [3, np.nan]]).info.tolist()
    [-1, 0]
    """
    return call(_SVDVALS_EX, (a,), (), out)


def pinv(
    a: Any,
    *,
    rtol: float | Array | None = None,
    hermitian: bool = False,
    out: Array | None = None,
    errors: Errors | None = None,
) -> Array:
    """The pseudo-inverse of each matrix.

    Parameters
    ----------
    a : array_like, shape (..., m, n)
        The matrices.
    rtol : float or array_like, optional
        Singular values up to `rtol` times the largest count as zero. By default it is max(m, n) times 2^-23,
        or 2^-52 in double precision, but at most 2^-10. For float16 it is at least 2^-13, and for bfloat16 it
        is 2^-10. An array gives each matrix its own, and broadcasts with the batch axes.
    hermitian : bool
        Uses `eigh` of the lower triangle. `rtol` is then one number.
    out : array, optional
        Takes the result.
    errors : {"raise", "defer", "ignore"}, optional
        How a fault is reported; see `errstate`.

    Returns
    -------
    pinv : array, shape (..., n, m)
        A matrix that fails gives NaN, and leaves the others right.

    Raises
    ------
    LinAlgError
        If a matrix is not finite, a result overflows, or the iteration does not converge. Also for a negative
        or NaN entry in an array `rtol`.

    Examples
    --------
    >>> batchla.pinv([[1, 2], [2, 4]]).round(6).tolist()
    [[0.04, 0.08], [0.08, 0.16]]
    """
    if hermitian:
        return call(_HERMITIAN, (a,), _hermitian_options(rtol), out, errors)
    if rtol is not None and _is_array(rtol):
        return call(_PINV_EACH, (a, rtol), (), out, errors)
    return call(_PINV, (a,), (rtol,), out, errors)


def pinv_ex(
    a: Any,
    *,
    rtol: float | Array | None = None,
    hermitian: bool = False,
    out: Sequence[Array | None] | None = None,
) -> PinvResult:
    """`pinv` with each matrix's status. It never raises for the data.

    Parameters
    ----------
    a : array_like, shape (..., m, n)
        The matrices.
    rtol : float or array_like, optional
        Singular values up to `rtol` times the largest count as zero. By default it is max(m, n) times 2^-23,
        or 2^-52 in double precision, but at most 2^-10. For float16 it is at least 2^-13, and for bfloat16 it
        is 2^-10. An array gives each matrix its own, and broadcasts with the batch axes.
    hermitian : bool
        Uses `eigh` of the lower triangle. `rtol` is then one number.
    out : tuple of array or None, optional
        Takes the results, in order.

    Returns
    -------
    pinv : array, shape (..., n, m)
        A matrix that fails gives NaN, and leaves the others right.
    info : array, shape (..., 2)
        int32, and zero for an item that succeeded. Slot 0 is -1 for NaN or Inf, or 1 for a bad entry in
        `rtol`. Slot 1 is -2 for an overflow, or -3 if the iteration did not converge.

    Examples
    --------
    >>> batchla.pinv_ex([[1, 2], [2, 4]], rtol=[0.1, -0.1]).info.tolist()
    [[0, 0], [1, 0]]
    """
    if hermitian:
        return call(_HERMITIAN_EX, (a,), _hermitian_options(rtol), out)
    if rtol is not None and _is_array(rtol):
        return call(_PINV_EACH_EX, (a, rtol), (), out)
    return call(_PINV_EX, (a,), (rtol,), out)


def polar_factor(
    a: Any, *, rotation: bool = False, out: Array | None = None, errors: Errors | None = None
) -> Array:
    """The nearest matrix with orthonormal columns (rows, if wide) to each matrix: U Vh of its SVD.

    Parameters
    ----------
    a : array_like, shape (..., m, n)
        The matrices.
    rotation : bool
        Gives the nearest with determinant +1. The matrices must be real and square.
    out : array, optional
        Takes the result.
    errors : {"raise", "defer", "ignore"}, optional
        How a fault is reported; see `errstate`.

    Returns
    -------
    factor : array, shape (..., m, n)
        A zero matrix gives the identity. One that fails gives NaN, and leaves the others right.

    Raises
    ------
    LinAlgError
        If a matrix is not finite, or the iteration does not converge.

    Examples
    --------
    >>> batchla.polar_factor([[3, -4], [4, 3]]).round(6).tolist()
    [[0.6, -0.8], [0.8, 0.6]]
    """
    return call(_POLAR_FACTOR, (a,), (rotation,), out, errors)


def polar_factor_ex(
    a: Any, *, rotation: bool = False, out: Sequence[Array | None] | None = None
) -> PolarFactorResult:
    """`polar_factor` with each matrix's status. It never raises for the data.

    Parameters
    ----------
    a : array_like, shape (..., m, n)
        The matrices.
    rotation : bool
        Gives the nearest with determinant +1. The matrices must be real and square.
    out : tuple of array or None, optional
        Takes the results, in order.

    Returns
    -------
    factor : array, shape (..., m, n)
        A zero matrix gives the identity. One that fails gives NaN, and leaves the others right.
    info : array, shape (..., 2)
        int32, and zero for an item that succeeded. Slot 0 is -1 for NaN or Inf. Slot 1 is -3 if the iteration
        did not converge.

    Examples
    --------
    >>> batchla.polar_factor_ex([[3, -4], [4, np.nan]]).info.tolist()
    [-1, 0]
    """
    return call(_POLAR_FACTOR_EX, (a,), (rotation,), out)
