"""A short check of one device through the C API, so that it needs no GPU framework."""

import ctypes
from collections.abc import Callable

import numpy as np

from . import _abi
from ._frameworks import Array, Device
from ._handles import Monitor, handle
from ._inv import INV
from ._svd import SVD

#: A batch, and room for its results.
MEMORY = np.dtype([("a", "f4", (2, 3, 3)), ("x", "f4", (2, 3, 3)), ("s", "f4", (2, 3))])


def run(device: Device, address: int, wait: Callable[[], None]) -> None:
    """Raises RuntimeError unless the device gives the right answers. It and the host can reach `address`."""
    memory = np.frombuffer(memoryview((ctypes.c_byte * MEMORY.itemsize).from_address(address)), MEMORY)[0]
    a, x, s = memory["a"], memory["x"], memory["s"]
    a[:], x[:], s[:] = [[[0, 2, 0], [0, 0, 4], [8, 0, 0]], np.diag([3, 0, 5])], 0, 0
    monitor = Monitor(device)
    launch = _abi.Launch(monitor=monitor.address)
    for operation, arrays in ((INV, (a, x, None)), (SVD, (a, None, s, None, None))):
        tensors = [None if array is None else _pinned(array) for array in arrays]
        _abi.succeed(operation.run(handle(device), *operation.arguments(tensors), launch))
    wait()

    fault = monitor.take()
    if not np.allclose(x[0] @ a[0], np.eye(3)) or not np.allclose(s, [[8, 4, 2], [5, 3, 0]], atol=1e-5):
        raise RuntimeError("the inverse or the SVD is wrong. Please report it, with this output")
    if fault is None or (fault.item, fault.code) != (1, 2):
        raise RuntimeError("a singular matrix was missed. Please report it, with this output")


def _pinned(array: Array) -> _abi.Tensor:
    """Pinned memory is the one kind that every handle takes."""
    strides = [stride // array.itemsize for stride in array.strides]
    tensor = _abi.tensor((_abi.DEVICE_CUDA_HOST, 0), "float32", array.shape, strides)
    tensor.data = array.ctypes.data
    return tensor
