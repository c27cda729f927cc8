"""QR, least squares, the SVD and `eigh`. PyTorch builds `pinv`, `matrix_rank`, `cond` and the spectral norms
on the last two, with its own cut-offs."""

import torch

from ..._function import Function
from .. import private
from . import work
from .work import Layout, Tensor, Work, absent, by_columns, by_rows

_QR, _LSTSQ = Function("qr", 3), Function("lstsq", 4)
_SVD, _SVDVALS = Function("svd", 4), Function("svdvals", 2)
_EIGH, _EIGVALSH = Function("eigh", 3), Function("eigvalsh", 2)


def qr(A: Tensor, mode: str = "reduced") -> Work | None:
    if mode not in ("reduced", "complete", "r") or not work.are_matrices(A):
        return None
    *batch, m, n = A.shape
    k, has_q = m if mode == "complete" else min(m, n), mode != "r"

    def fill(q: Tensor, r: Tensor) -> bool:
        return work.stands(_QR, (A,), (mode == "complete", not has_q), q if has_q else None, r)

    first = by_columns((*batch, m, k), A.dtype) if has_q else absent(A.dtype)
    return Work((first, by_columns((*batch, k, n), A.dtype)), fill)


def lstsq(self: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None) -> Work | None:
    """The drivers agree at full rank, and a batch with any other matrix goes back to PyTorch."""
    driver = (driver if driver is not None else "gels" if self.is_cuda else "gelsy").lower()
    is_vector = b.ndim == self.ndim - 1
    columns = b[..., None] if is_vector else b
    if driver not in (("gels",) if self.is_cuda else ("gels", "gelsy")) or not work.are_matrices(
        self, columns
    ):
        return None
    if columns.shape[:-1] != self.shape[:-1] or (rcond is not None and not rcond >= 0):
        return None
    (*batch, m, n), k, real = self.shape, columns.shape[-1], self.dtype.to_real()
    has_rank, has_residuals = driver == "gelsy", driver == "gels" and m > n
    # `gels` has no cut-off.
    rtol = 0.0 if not has_rank else torch.finfo(real).eps * max(m, n) if rcond is None else rcond

    def fill(x: Tensor, residuals: Tensor, rank: Tensor, values: Tensor) -> bool:
        outs = x[..., None] if is_vector else x, residuals if has_residuals else None
        # A failed item has a rank of -1. PyTorch waits for its own status too.
        found = work.run(_LSTSQ, (self, columns), (rtol,), *outs)[2]
        if has_rank:
            rank.copy_(found)
        # NaN in `b` is no fault of ours, but LAPACK may refuse it.
        return not (found != min(m, n)).any() | x.isnan().any()

    # LAPACK leaves X in the first rows of a copy of B.
    whole = by_columns((*batch, max(m, n), k), self.dtype)
    axes = slice(-1 if is_vector else None)
    results = (
        Layout((*batch, n, k)[axes], whole.strides[axes], self.dtype),
        by_rows((*batch, k), real) if has_residuals else absent(real),
        by_rows(tuple(batch), torch.int64) if has_rank else absent(torch.int64),
        absent(real),
    )
    return Work(results, fill)


def svd(
    A: Tensor, full_matrices: bool = False, compute_uv: bool = True, *, driver: str | None = None
) -> Work | None:
    if driver is not None or not work.are_matrices(A):
        return None
    *batch, m, n = A.shape
    # cuSOLVER gives V, where LAPACK gives Vh.
    k, holds_v = min(m, n), A.is_cuda

    def fill(u: Tensor, s: Tensor, vh: Tensor) -> bool:
        call = (_SVD, (A,), (full_matrices,), u, s, vh) if compute_uv else (_SVDVALS, (A,), (), s)
        stands = work.stands(*call, may_wait=True)
        if stands and compute_uv and holds_v and A.is_complex():
            private.conjugate_lazily(vh)
        return stands

    left = right = absent(A.dtype)
    if compute_uv:
        left = by_columns((*batch, m, m if full_matrices else k), A.dtype)
        right = (by_rows if holds_v else by_columns)((*batch, n if full_matrices else k, n), A.dtype)
    return Work((left, by_rows((*batch, k), A.dtype.to_real()), right), fill)


def eigh(A: Tensor, UPLO: str = "L", compute_v: bool = True) -> Work | None:
    if UPLO not in ("L", "U", "l", "u") or not work.is_square(A):
        return None

    def fill(w: Tensor, v: Tensor) -> bool:
        function, outs = (_EIGH, (w, v)) if compute_v else (_EIGVALSH, (w,))
        return work.stands(function, (A,), (UPLO in ("U", "u"),), *outs, may_wait=True)

    vectors = by_columns(A.shape, A.dtype) if compute_v else absent(A.dtype)
    return Work((by_rows(A.shape[:-1], A.dtype.to_real()), vectors), fill)
