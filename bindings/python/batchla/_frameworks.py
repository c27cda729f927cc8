"""What the bindings need from an array library, and which library an argument belongs to."""

import abc
import functools
import importlib
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._abi import DEVICE_CPU

#: A NumPy, CuPy or PyTorch array. None of them is imported for the sake of a type.
Array: TypeAlias = Any
#: DLPack's device type and ordinal.
Device: TypeAlias = tuple[int, int]

CPU: Device = (DEVICE_CPU, 0)


class Framework(abc.ABC):
    name: str

    @abc.abstractmethod
    def device(self, x: Array) -> Device: ...

    @abc.abstractmethod
    def dtype(self, x: Array) -> str:
        """NumPy's name for the element type."""

    @abc.abstractmethod
    def strides(self, x: Array) -> Sequence[int]:
        """In elements."""

    @abc.abstractmethod
    def layout(self, x: Array) -> Hashable:
        """Quick to make, and equal only for arrays whose descriptors differ in nothing but the address."""

    @abc.abstractmethod
    def signature(self, x: Array) -> Hashable:
        """As `layout`, and also equal only for arrays that a call treats alike."""

    #: Of an array's first element.
    address: Callable[[Array], int]

    @abc.abstractmethod
    def readable(self, x: Any, name: str, device: Device) -> Array:
        """`x` itself if a descriptor can describe it, else a copy that one can."""

    @abc.abstractmethod
    def is_writable(self, x: Array, name: str) -> bool:
        """Whether the library can write `x` directly. Raises if nothing may write it."""

    @abc.abstractmethod
    def cast(self, x: Array, dtype: str) -> Array: ...

    @abc.abstractmethod
    def empty(self, shape: Sequence[int], dtype: str, device: Device) -> Array: ...

    @abc.abstractmethod
    def to_numpy(self, x: Array) -> Array: ...

    def allocator(self, like: Array, device: Device) -> Callable[[], Array]:
        """The quickest way to more arrays like one from `empty`. It serves while `guard` holds."""
        return functools.partial(self.empty, like.shape, self.dtype(like), device)

    def guard(self, device: Device) -> Callable[[], bool]:
        """Gives a test of whether this thread may replay a call."""
        return lambda: True

    def recogniser(self, arrays: Sequence[Array]) -> Callable[[Sequence[Array]], bool] | None:
        """A quicker test, if there is one, that other arrays have these ones' signatures."""
        return None

    def wants_determinism(self) -> bool:
        """Whether the framework's own operations have been told to give the same bits on every run."""
        return False

    def written(self, out: Array, result: Array) -> None:
        """Completes a call that had to put `result` into the caller's `out`."""
        if result is not out:
            out[...] = result

    def adapt(self, error: Exception) -> Exception:
        """The error as this framework's users would catch it."""
        return error

    def workspace(self, size: int, device: Device) -> Array | None:
        """Scratch memory for the current stream, or None to leave it to the library."""
        return self.empty((size,), "uint8", device)

    def stream_getter(self, device: Device) -> Callable[[], int]:
        """Gives a function for the current stream."""
        return lambda: 0

    def is_capturing(self, device: Device) -> bool:
        return False

    def wait_for_stream(self, device: Device) -> None:
        return

    def wait_for_device(self, device: Device) -> None:
        return


@functools.cache
def _glue(name: str) -> Framework:
    framework: Framework = importlib.import_module(f"._{name}", __package__).FRAMEWORK
    return framework


def _find_owner(kind: type) -> Framework | None:
    """A framework that has not been imported cannot have made the array."""
    if issubclass(kind, np.ndarray):
        return _glue("numpy")
    for name, array in (("torch", "Tensor"), ("cupy", "ndarray")):
        if issubclass(kind, getattr(sys.modules.get(name), array, ())):
            return _glue(name)
    return None


_owner: Callable[[type], Framework | None] = functools.lru_cache(maxsize=64)(_find_owner)


def place_of(arguments: dict[str, Any]) -> tuple[Framework, Device]:
    """The framework and device that a call's arrays share. Lists and numbers join them."""
    first, found, device = "", None, CPU
    for name, x in arguments.items():
        framework = _owner(type(x))
        if framework is None:
            if x is not None and hasattr(x, "__cuda_array_interface__"):
                raise TypeError(f"{name} is a {type(x).__name__} on a GPU; expected a CuPy or PyTorch array")
        elif found is None:
            first, found, device = name, framework, framework.device(x)
        elif framework is not found:
            raise TypeError(f"{name} is a {framework.name} array; expected {found.name}, as {first} is")
        elif (other := framework.device(x)) != device:
            raise ValueError(f"{name} is on {describe(other)}; expected {describe(device)}, as {first} is")
    return found or _glue("numpy"), device


def is_array(x: Any) -> bool:
    return _owner(type(x)) is not None


def describe(device: Device) -> str:
    return "cpu" if device == CPU else f"cuda:{device[1]}"
