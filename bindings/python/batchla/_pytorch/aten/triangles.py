"""Cholesky factors and triangular systems. Arguments have the names of ATen's schemas."""

import torch

from ..._function import Function
from . import products, work
from .work import Tensor, Work, by_columns, by_rows, info_of

_CHOLESKY = Function("cholesky", 2)
_CHOLESKY_SOLVE = Function("cholesky_solve", 2)
_TRIANGULAR = Function("solve_triangular", 2)


def _substitute(a: Tensor, b: Tensor, x: Tensor, upper: bool, left: bool = True, unit: bool = False) -> bool:
    return work.stands(_TRIANGULAR, (a, b), (upper, not left, unit, False), x)


def cholesky_ex(self: Tensor, *, upper: bool = False, check_errors: bool = False) -> Work | None:
    if not work.is_square(self):
        return None

    def fill(factor: Tensor, info: Tensor) -> bool:
        # To LAPACK, a matrix with NaN is not positive definite. Its code here is -1.
        return work.stands_as_lapack(
            _CHOLESKY, self, (upper,), (factor, info), check_errors, torch.Tensor.abs_
        )

    return Work((by_columns(self.shape, self.dtype), info_of(self)), fill)


def cholesky(self: Tensor, upper: bool = False) -> Work | None:
    if not work.is_square(self):
        return None
    return Work(
        (by_columns(self.shape, self.dtype),),
        lambda factor: work.stands(_CHOLESKY, (self,), (upper,), factor, may_wait=True),
    )


def cholesky_solve(self: Tensor, A: Tensor, upper: bool) -> Work | None:
    if (shape := work.solution_shape(A, self)) is None:
        return None
    return Work(
        (by_columns(shape, A.dtype),),
        lambda x: work.stands(_CHOLESKY_SOLVE, (A, self), (upper,), x),
    )


def cholesky_inverse(self: Tensor, upper: bool = False) -> Work | None:
    """With W the inverse of the factor, it is Wᴴ W, or W Wᴴ for an upper one."""
    if not work.is_square(self):
        return None

    def fill(inverse: Tensor) -> bool:
        w, identity = (
            self.new_empty(self.shape),
            torch.eye(self.shape[-1], dtype=self.dtype, device=self.device),
        )
        if not _substitute(self, identity, w, upper):
            return False
        return products.multiply(*((w, w.mH) if upper else (w.mH, w)), inverse)

    return Work((by_columns(self.shape, self.dtype),), fill)


def solve_triangular(
    self: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Work | None:
    if (shape := work.solution_shape(self, B, left)) is None:
        return None
    # PyTorch solves the transposed system where that saves it a copy of a lazy conjugate.
    is_transposed = self.is_conj() and self.expand(*shape[:-2], -1, -1).mT.is_contiguous()
    return Work(
        ((by_rows if is_transposed else by_columns)(shape, B.dtype),),
        lambda x: _substitute(self, B, x, upper, left, unitriangular),
    )


def triangular_solve(
    self: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Work | None:
    if (shape := work.solution_shape(A, self)) is None:
        return None

    def fill(x: Tensor, copy: Tensor) -> bool:
        copy.copy_(A)
        return _substitute(A.mT if transpose else A, self, x, upper != transpose, unit=unitriangular)

    return Work((by_columns(shape, A.dtype), by_columns((*shape[:-2], *A.shape[-2:]), A.dtype)), fill)
