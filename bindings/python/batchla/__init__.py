"""Batched linear algebra on NumPy, CuPy and PyTorch arrays: fast, and with no lost error."""

from ._abi import version as _version
from ._errors import LinAlgError, LinAlgWarning, check, errstate, poll
from ._inv import InvResult, inv, inv_ex
from ._svd import (
    PinvResult,
    PolarFactorResult,
    SVDExResult,
    SVDResult,
    SvdvalsResult,
    pinv,
    pinv_ex,
    polar_factor,
    polar_factor_ex,
    svd,
    svd_ex,
    svdvals,
    svdvals_ex,
)

__version__ = _version()

__all__ = [
    "InvResult",
    "LinAlgError",
    "LinAlgWarning",
    "PinvResult",
    "PolarFactorResult",
    "SVDExResult",
    "SVDResult",
    "SvdvalsResult",
    "check",
    "errstate",
    "inv",
    "inv_ex",
    "pinv",
    "pinv_ex",
    "polar_factor",
    "polar_factor_ex",
    "poll",
    "svd",
    "svd_ex",
    "svdvals",
    "svdvals_ex",
]
