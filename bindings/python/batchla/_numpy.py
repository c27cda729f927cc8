"""NumPy arrays, and whatever NumPy can turn into one."""

import ctypes
import functools
import operator
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ._frameworks import CPU, Array, Device, Framework


@functools.lru_cache(maxsize=64)
def _name(dtype: np.dtype[Any]) -> str:
    """`dtype.name` is computed in Python on every use."""
    return dtype.name


_pointer_at, _HEADER_SIZE = ctypes.c_void_p.from_address, object.__basicsize__


def _data_field(x: Array) -> int:
    """Reads what `PyArray_DATA` does, which NumPy's ABI fixes. `x.ctypes.data` takes over a microsecond."""
    return _pointer_at(id(x) + _HEADER_SIZE).value or 0


class NumPy(Framework):
    name = "NumPy"
    address: Callable[[Array], int] = staticmethod(
        _data_field if sys.implementation.name == "cpython" else operator.attrgetter("ctypes.data")
    )

    def device(self, x: Array) -> Device:
        return CPU

    def dtype(self, x: Array) -> str:
        return _name(x.dtype)

    def strides(self, x: Array) -> Sequence[int]:
        return [stride // x.itemsize for stride in x.strides]

    def layout(self, x: Array) -> Hashable:
        return x.shape, x.strides, x.dtype

    def signature(self, x: Array) -> Hashable:
        return x.shape, x.strides, x.dtype, x.flags.num

    def has_whole_strides(self, x: Array) -> bool:
        return x.flags.c_contiguous or all(stride % x.itemsize == 0 for stride in x.strides)

    def is_describable(self, x: Array) -> bool:
        return bool(x.dtype.isnative and x.flags.aligned and self.has_whole_strides(x))

    def readable(self, x: Any, name: str, device: Device) -> Array:
        x = np.asarray(x)
        return x if self.is_describable(x) else x.astype(x.dtype.newbyteorder("="))

    def is_writable(self, x: Array, name: str) -> bool:
        if not x.flags.writeable:
            raise ValueError(f"{name} is read-only; expected an array that can be written")
        return self.is_describable(x)

    def cast(self, x: Array, dtype: str) -> Array:
        return x.astype(dtype)

    def empty(self, shape: Sequence[int], dtype: str, device: Device) -> Array:
        return np.empty(shape, dtype)

    def to_numpy(self, x: Array) -> Array:
        return x


FRAMEWORK = NumPy()
