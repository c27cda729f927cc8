"""The table of ATen's operators that batchla serves. PyTorch builds its other functions on these."""

from collections.abc import Callable
from typing import NamedTuple

import torch

from . import elimination, limits, orthogonal, products, triangles
from .work import Work


class Served(NamedTuple):
    name: str
    #: An overload that is missing here calls one that is not.
    overloads: tuple[str, ...]
    #: Takes the schema's arguments but its outputs, by the same names. Gives None to hand the call back.
    prepare: Callable[..., Work | None]
    limits: limits.Limits
    #: The positions of the two arguments that the limits look at: the matrix, and the other operand if any.
    operands: tuple[int, int] = (0, 0)


_KNOWN = (
    Served("bmm", ("default", "out"), products.bmm, limits.PRODUCTS, (0, 1)),
    Served("linalg_inv_ex", ("default", "inverse"), elimination.inv, limits.INVERSE),
    Served("linalg_lu_factor_ex", ("default", "out"), elimination.lu_factor, limits.LU),
    Served("linalg_lu_solve", ("default", "out"), elimination.lu_solve, limits.LU, (0, 2)),
    Served("linalg_cholesky_ex", ("default", "L"), triangles.cholesky_ex, limits.CHOLESKY),
    Served("cholesky", ("default",), triangles.cholesky, limits.CHOLESKY),
    Served("_cholesky_solve_helper", ("default",), triangles.cholesky_solve, limits.CHOLESKY_SOLVE, (1, 0)),
    Served("cholesky_inverse", ("out",), triangles.cholesky_inverse, limits.CHOLESKY_SOLVE),
    Served(
        "linalg_solve_triangular", ("default", "out"), triangles.solve_triangular, limits.SUBSTITUTION, (0, 1)
    ),
    Served("triangular_solve", ("default", "X"), triangles.triangular_solve, limits.SUBSTITUTION, (1, 0)),
    Served("linalg_qr", ("default", "out"), orthogonal.qr, limits.QR),
    Served("linalg_lstsq", ("out",), orthogonal.lstsq, limits.LSTSQ),
    Served("_linalg_svd", ("default", "U"), orthogonal.svd, limits.SVD),
    Served("_linalg_eigh", ("default", "eigenvalues"), orthogonal.eigh, limits.HERMITIAN),
)
#: PyTorch is removing these. One that has gone has no callers, whereas any other may have been renamed.
_DEPRECATED = ("cholesky", "triangular_solve")
SERVED = tuple(x for x in _KNOWN if x.name not in _DEPRECATED or hasattr(torch.ops.aten, x.name))
