"""The sizes at which batchla is quicker than PyTorch. docs/enable.md has the figures behind them.

Each test takes the shapes of an operator's matrix and of its other operand, before anything has checked them.
Every call that is handed back pays for one.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

Shape: TypeAlias = tuple[int, ...]
Test: TypeAlias = Callable[[Shape, Shape], bool]
#: By the device's type.
Limits: TypeAlias = dict[str, Test]


class _Sizes(NamedTuple):
    longest: int
    shortest: int = 1
    #: The fewest items, and the fewest entries in the larger operand.
    items: int = 1
    entries: int = 1


def _within(*choices: _Sizes, side: Callable[[Shape], int] = max) -> Test:
    """`side` says which of the matrix's two counts."""

    @functools.lru_cache(maxsize=1024)
    def test(a: Shape, b: Shape) -> bool:
        items, entries = max(math.prod(a[:-2]), math.prod(b[:-2])), max(math.prod(a), math.prod(b))
        return len(a) >= 2 and any(
            x.shortest <= side(a[-2:]) <= x.longest and items >= x.items and entries >= x.entries
            for x in choices
        )

    return test


def _small_products(items: int, terms: int) -> Test:
    """With no side over 32, and m k n up to `terms`."""

    def test(a: Shape, b: Shape) -> bool:
        if len(a) != 3 or a[0] < items or len(b) != 3:
            return False
        return a[1] * a[2] * b[2] <= terms and max(a[1], a[2], b[2]) <= 32

    return test


_SMALL_ON_CPU = _within(_Sizes(32, items=256))
_POSITIVE_ON_CPU = _within(_Sizes(32, items=1024))

INVERSE: Limits = {"cuda": _within(_Sizes(1024)), "cpu": _SMALL_ON_CPU}
LU: Limits = {
    "cuda": _within(_Sizes(1024, shortest=32), _Sizes(31, entries=2**19)),
    "cpu": _within(_Sizes(32, shortest=16, items=256)),
}
CHOLESKY: Limits = {"cuda": _within(_Sizes(1024, items=4)), "cpu": _POSITIVE_ON_CPU}
CHOLESKY_SOLVE: Limits = {"cuda": _within(_Sizes(128)), "cpu": _POSITIVE_ON_CPU}
SUBSTITUTION: Limits = {"cuda": _within(_Sizes(128, entries=2**22)), "cpu": _within(_Sizes(8, items=8192))}
QR: Limits = {"cuda": _within(_Sizes(256), _Sizes(1024, items=4), side=min), "cpu": _SMALL_ON_CPU}
LSTSQ: Limits = {"cuda": _within(_Sizes(128, items=2), _Sizes(256, items=4), side=min), "cpu": _SMALL_ON_CPU}
SVD: Limits = {"cuda": _within(_Sizes(512), side=min), "cpu": _SMALL_ON_CPU}
HERMITIAN: Limits = {"cuda": _within(_Sizes(256)), "cpu": _SMALL_ON_CPU}
PRODUCTS: Limits = {"cuda": _small_products(16384, 16**3), "cpu": _small_products(4096, 16**3)}
