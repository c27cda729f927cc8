"""Batched linear algebra on NumPy, CuPy and PyTorch arrays: fast, and with no lost error."""

from ._abi import version as _version
from ._det import SlogdetResult, det, slogdet
from ._errors import LinAlgError, LinAlgWarning, check, errstate, poll
from ._inv import InvResult, inv, inv_ex
from ._solve import (
    LUExResult,
    LUResult,
    SolveResult,
    lu_factor,
    lu_factor_ex,
    lu_solve,
    lu_solve_ex,
    solve,
    solve_ex,
)

__version__ = _version()

__all__ = [
    "InvResult",
    "LUExResult",
    "LUResult",
    "LinAlgError",
    "LinAlgWarning",
    "SlogdetResult",
    "SolveResult",
    "check",
    "det",
    "errstate",
    "inv",
    "inv_ex",
    "lu_factor",
    "lu_factor_ex",
    "lu_solve",
    "lu_solve_ex",
    "poll",
    "slogdet",
    "solve",
    "solve_ex",
]
