"""The truncated SVD, by the randomised subspace iteration of Halko, Martinsson and Tropp (2011)."""

from typing import Any

from . import _loaded, _loan
from ._errors import Errors, LinAlgError
from ._frameworks.base import Array, Framework
from ._frameworks.dlpack import Borrowed
from ._frameworks.lookup import place_of
from ._products import matmul
from ._promotion import promote
from ._qr import qr
from ._svd import _SVD, SVDResult, svd
from ._table import integer

_EPS = {"bfloat16": 2**-7, "float16": 2**-10, "float32": 2**-23, "float64": 2**-52}
_TERMS = 2048
_MASK = 2**31 - 1
_MULTIPLIERS = (0x2C1B3C6D, 0x297A2D39, 0x45D9F3B5)


def _count(value: Any, name: str) -> int:
    if isinstance(value, bool):
        raise TypeError(f"{name} is a bool; expected an integer")
    if integer(value, name) < 0:
        raise ValueError(f"{name} is {value}; expected an integer that is not negative")
    return int(value)


def _test_matrix(framework: Framework, a: Array, width: int, seed: int) -> Array:
    """Uniform entries, from a hash of their places. So it is made on the device, the same in every framework,
    and touches no generator's state. No column is longer than 1."""
    n, keys = a.shape[-1], (seed + 1) * 0x9E3779B97F4A7C15F39CC061
    x = framework.arange(n, a)[:, None] * width + framework.arange(width, a)
    for turn, multiplier in enumerate(_MULTIPLIERS):
        x = (x ^ (x >> 15) ^ ((keys >> (31 * turn)) & _MASK)) * multiplier & _MASK
    uniform = framework.cast((x >> 7) - 2**23, "float32") * (2**-23 / n**0.5)
    return framework.cast(uniform, framework.dtype(a))


def _basis(framework: Framework, x: Array, rank: int) -> Array:
    """A failed item stays NaN, so that the last step alone reports it.

    Rounding decides the columns that lie past the rank of x, and QR's derivative would divide by their sizes.
    So constant unit vectors replace them, and the columns that are too small to move the first `rank`.
    """
    if not (rank and framework.may_differentiate(x)):
        return qr(x, errors="ignore").Q
    q, r = qr(framework.constant(x), errors="ignore")
    sizes, eps = r.diagonal(0, -2, -1).real[..., None, :], _EPS[framework.dtype(r.real)]
    floor = 4 * eps * sizes[..., :1] + eps**0.5 * sizes[..., rank - 1 : rank]
    return qr(x * (sizes > floor) + q * (sizes <= floor), errors="ignore").Q


def _product(a: Array, b: Array) -> Array:
    """Long sums are cut into a batch of short ones, since a few small results would leave a GPU idle."""
    whole = a.shape[-1] // _TERMS * _TERMS
    if whole < 8 * _TERMS:
        return matmul(a, b)
    left = a[..., :whole].reshape(*a.shape[:-1], whole // _TERMS, _TERMS).swapaxes(-2, -3)
    right = b[..., :whole, :].reshape(*b.shape[:-2], whole // _TERMS, _TERMS, b.shape[-1])
    return matmul(a[..., whole:], b[..., whole:, :], add=matmul(left, right).sum(-3))


def _range(framework: Framework, a: Array, test_matrix: Array, rank: int, iterations: int) -> Array:
    """Only the thin factors are conjugated, since that may copy."""
    q = _basis(framework, _product(a, test_matrix), rank)
    for _ in range(iterations):
        q = _basis(framework, _product(a.swapaxes(-1, -2), q.conj()), rank)
        q = _basis(framework, _product(a, q.conj()), rank)
    return q


def svd_lowrank(
    a: Any,
    rank: int,
    *,
    oversample: int = 8,
    iterations: int = 2,
    seed: int = 0,
    errors: Errors | None = None,
) -> SVDResult:
    """Approximates the largest singular values of each matrix, and their vectors.

    The result is accurate where the values fall steeply past `rank`, and not where they are flat.

    Parameters
    ----------
    a : array_like, shape (..., m, n)
        The matrices.
    rank : int
        How many values to find, up to min(m, n).
    oversample : int
        The matrix is projected on ``rank + oversample`` random directions.
    iterations : int
        The power steps that refine those directions.
    seed : int
        The same seed gives the same directions.
    errors : {"raise", "defer", "ignore"}, optional
        How a fault is reported; see `errstate`.

    Returns
    -------
    U : array, shape (..., m, rank)
        Its columns are orthonormal.
    S : array, shape (..., rank)
        Real and descending. A matrix that fails gives NaN, and leaves the others right.
    Vh : array, shape (..., rank, n)
        Its rows are orthonormal.

    Raises
    ------
    LinAlgError
        If a matrix is not finite, a result overflows, or the iteration does not converge.

    Examples
    --------
    >>> U, S, Vh = batchla.svd_lowrank(np.diag(0.5 ** np.arange(200)), 3)
    >>> U.shape, S.round(9).tolist()
    ((200, 3), [1.0, 0.5, 0.25])
    """
    rank, oversample = _count(rank, "rank"), _count(oversample, "oversample")
    iterations, seed = _count(iterations, "iterations"), _count(seed, "seed")
    loan, framework, like = _place(a)
    (a,), _ = promote(_SVD.operation, framework, like, (a if loan is None else like,), ())
    if a.ndim < 2:
        raise LinAlgError(f"a has shape {list(a.shape)}; expected at least 2 dimensions")
    if rank > (most := min(a.shape[-2:])):
        raise ValueError(f"rank is {rank}; expected at most {most}, as a has shape {list(a.shape)}")

    is_projected = rank + oversample < most
    with framework.converting(a):
        if is_projected:
            test_matrix = _test_matrix(framework, a, max(rank + oversample, 1), seed)
            q = _range(framework, a, test_matrix, rank, iterations)
            a = _product(q.conj().swapaxes(-1, -2), a)
        u, s, vh = svd(a, full_matrices=False, errors=errors)
    # The products are new arrays, which keep no temporary alive.
    u = matmul(q, u[..., :rank]) if is_projected else u[..., :rank] * 1
    result = SVDResult(u, s[..., :rank] * 1, vh[..., :rank, :] * 1)
    return result if loan is None else loan.repay(result)


def _place(a: Any) -> tuple[_loan.Loan | None, Framework, Array]:
    if _loaded.find_torch() and isinstance(a, _loaded.torch.Tensor):  # Dynamo cannot trace the lookup.
        from ._pytorch import layer

        return None, layer.TORCH, a
    loan = _loan.of(_SVD, (a,), [None] * 3)
    if loan is not None and isinstance(a := loan.inputs[0], Borrowed):
        raise TypeError("a is another library's array on a GPU; svd_lowrank needs CuPy's, PyTorch's or JAX's")
    return loan, *place_of([("a", a)])
