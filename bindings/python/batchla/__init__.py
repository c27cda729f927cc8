"""Batched linear algebra on NumPy, CuPy and PyTorch arrays: fast, and with no lost error."""

from ._abi import version as _version
from ._errors import LinAlgError, LinAlgWarning, check, errstate, poll
from ._inv import InvResult, inv, inv_ex

__version__ = _version()

__all__ = [
    "InvResult",
    "LinAlgError",
    "LinAlgWarning",
    "check",
    "errstate",
    "inv",
    "inv_ex",
    "poll",
]
