"""The inverse and LU. PyTorch's own kernels for `solve`, `det`, `slogdet` and `lu` call these, and so keep
the factors that their derivatives read."""

import torch

from ..._function import Function
from . import work
from .work import Tensor, Work, by_columns, by_rows, info_of

_INV, _LU_FACTOR, _LU_SOLVE = Function("inv", 2), Function("lu_factor", 3), Function("lu_solve", 2)


def _zero_pivots_alone(info: Tensor) -> Tensor:
    """NaN and overflow are no failure to LAPACK."""
    return info.clamp_min_(0)


def inv(A: Tensor, *, check_errors: bool = False) -> Work | None:
    if not work.is_square(A):
        return None

    def fill(inverse: Tensor, info: Tensor) -> bool:
        return work.stands_as_lapack(_INV, A, (), (inverse, info), check_errors, _zero_pivots_alone)

    return Work((by_columns(A.shape, A.dtype), info_of(A)), fill)


def lu_factor(A: Tensor, *, pivot: bool = True, check_errors: bool = False) -> Work | None:
    if not (pivot and work.are_matrices(A)):
        return None

    def fill(lu: Tensor, pivots: Tensor, info: Tensor) -> bool:
        return work.stands_as_lapack(_LU_FACTOR, A, (), (lu, pivots, info), check_errors, _zero_pivots_alone)

    swaps = by_rows((*A.shape[:-2], min(A.shape[-2:])), torch.int32)
    return Work((by_columns(A.shape, A.dtype), swaps, info_of(A)), fill)


def lu_solve(
    LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False
) -> Work | None:
    shape = work.solution_shape(LU, B, left)
    if shape is None or pivots.dtype != torch.int32 or pivots.shape != LU.shape[:-1]:
        return None
    if B.is_complex() and not left:  # PyTorch's result is then a lazy conjugate.
        return None

    def fill(x: Tensor) -> bool:
        b, x = (B, x) if left else (B.mT, x.mT)
        return work.stands(_LU_SOLVE, (LU, pivots, b), (adjoint == left,), x)

    return Work(((by_columns if left else by_rows)(shape, B.dtype),), fill)
