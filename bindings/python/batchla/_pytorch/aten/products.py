"""Batched products."""

from ..._function import Function
from . import work
from .work import Tensor, Work

_MATMUL = Function("matmul")


def multiply(a: Tensor, b: Tensor, out: Tensor) -> bool:
    """A product cannot fail, so it always stands."""
    work.run(_MATMUL, (a, b, None), (None, None, False, False), out)
    return True


def bmm(self: Tensor, mat2: Tensor) -> Work | None:
    if not (self.ndim == mat2.ndim == 3 and work.are_matrices(self, mat2)):
        return None
    count, m, k = self.shape
    # Only PyTorch's own kernel passes on the names of axes.
    if mat2.shape[:2] != (count, k) or any(getattr(self, "names", ()) + getattr(mat2, "names", ())):
        return None
    return Work((work.by_rows((count, m, mat2.shape[2]), self.dtype),), lambda out: multiply(self, mat2, out))
