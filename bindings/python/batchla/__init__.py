"""Batched linear algebra on NumPy, CuPy and PyTorch arrays: fast, and with no lost error."""

from ._abi import version as _version
from ._errors import LinAlgError, LinAlgWarning, check, errstate, poll
from ._indexing import (
    IndexAddResult,
    TakeResult,
    diag_embed,
    diagonal,
    index_add,
    index_add_ex,
    searchsorted,
    take,
    take_ex,
)
from ._inv import InvResult, inv, inv_ex

__version__ = _version()

__all__ = [
    "IndexAddResult",
    "InvResult",
    "LinAlgError",
    "LinAlgWarning",
    "TakeResult",
    "check",
    "diag_embed",
    "diagonal",
    "errstate",
    "index_add",
    "index_add_ex",
    "inv",
    "inv_ex",
    "poll",
    "searchsorted",
    "take",
    "take_ex",
]
