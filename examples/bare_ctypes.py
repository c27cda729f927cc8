"""Calls the C API with the standard library alone: no batchla package and no NumPy.

Usage: python bare_ctypes.py [path of libbatchla.so]
"""

import ctypes
import sys
from ctypes import POINTER, byref, c_double, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

CPU, INT, FLOAT = 1, 0, 2


class Device(ctypes.Structure):
    _fields_ = (("device_type", c_int32), ("device_id", c_int32))


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", Device),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


def view(array: Any, code: int, *shape: int) -> Any:
    """A pointer to a row-major descriptor of a ctypes array."""
    bits, sizes = 8 * ctypes.sizeof(array._type_), (c_int64 * len(shape))(*shape)
    return byref(Tensor(ctypes.addressof(array), Device(CPU, 0), len(shape), code, bits, 1, sizes))


def check(status: int) -> None:
    if status:
        raise RuntimeError(library.batchla_last_error().decode())


library = ctypes.CDLL(sys.argv[1] if len(sys.argv) > 1 else "libbatchla.so")
library.batchla_last_error.restype = ctypes.c_char_p

a = (c_double * 8)(2, 1, 2, 2, 1, 2, 2, 4)
x, info, handle = (c_double * 8)(), (c_int32 * 4)(), c_void_p()
check(library.batchla_create(Device(CPU, 0), byref(handle)))
tensors = view(a, FLOAT, 2, 2, 2), view(x, FLOAT, 2, 2, 2), view(info, INT, 2, 2)
check(library.batchla_inv(handle, *tensors, None, None))
check(library.batchla_destroy(handle))
print("inverse", x[:4], "info", info[:2])
print("inverse", x[4:], "info", info[2:])
