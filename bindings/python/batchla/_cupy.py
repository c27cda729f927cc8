"""CuPy arrays. Their strides are read directly, because CuPy's DLPack export garbles negative ones."""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import cupy

from ._abi import DEVICE_CUDA
from ._frameworks import Array, Device
from ._numpy import NumPy


class CuPy(NumPy):
    name = "CuPy"
    address = operator.attrgetter("data.ptr")

    def device(self, x: Array) -> Device:
        return DEVICE_CUDA, x.data.device_id

    def signature(self, x: Array) -> Hashable:
        return CuPy, x.shape, x.strides, x.dtype, x.data.device_id

    def is_describable(self, x: Array) -> bool:
        return self.has_whole_strides(x)

    def readable(self, x: Any, name: str, device: Device) -> Array:
        if isinstance(x, cupy.ndarray) and self.is_describable(x):
            return x
        with cupy.cuda.Device(device[1]):
            return cupy.array(x)

    def is_writable(self, x: Array, name: str) -> bool:
        return self.is_describable(x)

    def cast(self, x: Array, dtype: str) -> Array:
        with x.device:
            return x.astype(dtype)

    def empty(self, shape: Sequence[int], dtype: str, device: Device) -> Array:
        if cupy.cuda.runtime.getDevice() == device[1]:
            return cupy.empty(shape, dtype)
        with cupy.cuda.Device(device[1]):
            return cupy.empty(shape, dtype)

    def to_numpy(self, x: Array) -> Array:
        return x.get()

    def workspace(self, size: int, device: Device) -> Array | None:
        # The pool would hand a captured workspace to someone else while the graph still uses it.
        return None if self.is_capturing(device) else super().workspace(size, device)

    def stream_getter(self, device: Device) -> Callable[[], int]:
        return lambda: cupy.cuda.get_current_stream(device[1]).ptr

    def is_capturing(self, device: Device) -> bool:
        stream = cupy.cuda.get_current_stream(device[1])
        return bool(stream.ptr and stream.is_capturing())

    def wait_for_stream(self, device: Device) -> None:
        with cupy.cuda.Device(device[1]):
            cupy.cuda.get_current_stream().synchronize()

    def wait_for_device(self, device: Device) -> None:
        cupy.cuda.Device(device[1]).synchronize()


FRAMEWORK = CuPy()
