"""One call's way from arrays to the library and back. It allocates and forwards; the library checks."""

import ctypes
import functools
import threading
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from . import _abi, _errors
from ._errors import Errors, LinAlgError
from ._frameworks import Array, Device, Framework, is_array, place_of
from ._handles import Monitor, handle, preload_vendors

_CACHED_SIGNATURES = 256
INTEGERS = frozenset(name for name in _abi.DTYPES if "int" in name or name == "bool")


def real_dtype(dtype: str) -> str:
    """The real type that arithmetic on `dtype` is done in."""
    return "float64" if dtype in ("float64", "complex128") else "float32"


class _Prepared:
    """What stays the same between calls with one signature. Descriptors cost more than the launch."""

    def __init__(self, call: "Call", arrays: Sequence[Array | None], options: dict[str, Any]) -> None:
        operation = call.operation
        names = operation.tensors + operation.tensor_options
        self.tensors = [call.describe(x, name) for x, name in zip(arrays, names, strict=False)]
        self.arguments = (handle(call.device), *operation.arguments(self.tensors, **options))
        self.launch = _abi.Launch()
        size = ctypes.c_size_t()
        status = operation.workspace_size(*self.arguments, size)
        if status == _abi.Status.UNAVAILABLE:
            preload_vendors()
            status = operation.workspace_size(*self.arguments, size)
        # NumPy raises LinAlgError for the shape of the matrix argument, which comes first.
        if status == _abi.Status.INVALID_SHAPE and _abi.last_error().startswith(f"{names[0]} has shape"):
            raise call.framework.adapt(LinAlgError(_abi.last_error()))
        _abi.succeed(status)
        self.workspace_size = size.value


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.prepared: dict[Hashable, _Prepared] = {}
        # A thread's own monitors keep errors="raise" from seeing another's faults.
        self.monitor = functools.cache(Monitor)


_state = _ThreadState()


class Call:
    """Gathers a call's inputs and outputs, then runs it once."""

    __slots__ = ("_info", "_monitor", "_outs", "_raises", "device", "framework", "operation")
    framework: Framework
    device: Device

    def __init__(self, operation: _abi.Operation, errors: Errors | None, arguments: dict[str, Any]) -> None:
        self.operation = operation
        self.framework, self.device = framework, device = place_of(arguments)
        self._outs: list[tuple[Array, Array]] = []
        self._info: Array | None = None
        self._monitor: Monitor | None = None
        errors = _errors.policy(errors)
        self._raises = errors == "raise" and not framework.is_capturing(device)
        if self._raises:
            self._monitor = _state.monitor(device)
        elif errors != "ignore" or _errors.is_recording():
            self._monitor = _errors.deferred_monitor(framework, device)

    def input(self, x: Any, name: str) -> tuple[Array, str]:
        """The array, in a form that a descriptor can describe, and its dtype."""
        x = self.framework.readable(x, name, self.device)
        return x, self._dtype(x, name)

    def matrix_input(self, x: Any, name: str) -> tuple[Array, str]:
        """As `input`, with integers promoted to float64."""
        x, dtype = self.input(x, name)
        return (self.framework.cast(x, "float64"), "float64") if dtype in INTEGERS else (x, dtype)

    def matrix_inputs(self, **named: Any) -> tuple[list[Array], str]:
        """As `matrix_input`, for several that are promoted to one dtype."""
        inputs = [self.matrix_input(x, name) for name, x in named.items()]
        common, *others = dtypes = {dtype for _, dtype in inputs}
        if others:
            bits = 64 if "float64" in map(real_dtype, dtypes) else 32
            common = f"complex{2 * bits}" if any("complex" in dtype for dtype in dtypes) else f"float{bits}"
        return [x if dtype == common else self.framework.cast(x, common) for x, dtype in inputs], common

    def outputs(
        self, outs: dict[str, Array | None], *kinds: tuple[Sequence[int], str]
    ) -> Iterator[tuple[Array, ...]]:
        """As `output`, for the result of `unpack` and a shape and dtype for each."""
        pairs = [self.output(out, name, *kind) for (name, out), kind in zip(outs.items(), kinds, strict=True)]
        return zip(*pairs, strict=True)

    def output(self, out: Array | None, name: str, shape: Sequence[int], dtype: str) -> tuple[Array, Array]:
        """The array for the library to write, and the one for the caller to get."""
        framework = self.framework
        if out is None:
            out = framework.empty(shape, dtype, self.device)
            return out, out
        if not is_array(out):
            raise TypeError(f"{name} is a {type(out).__name__}; expected a {framework.name} array")
        direct = framework.is_writable(out, name)
        target = out if direct else framework.empty(out.shape, self._dtype(out, name), self.device)
        self._outs.append((out, target))
        return target, out

    def info(self, batch: Sequence[int], dtype: str = "int32") -> Array | None:
        """An `info` if the call will raise: a monitor holds some failing item, and we name the first."""
        if self._raises:
            self._info = self.framework.empty((*batch, 2), dtype, self.device)
        return self._info

    def describe(self, x: Array | None, name: str) -> _abi.Tensor | None:
        if x is None:
            return None
        return _abi.tensor(self.device, self._dtype(x, name), x.shape, self.framework.strides(x))

    def _dtype(self, x: Array, name: str) -> str:
        dtype = self.framework.dtype(x)
        if dtype not in _abi.DTYPES:
            raise TypeError(f"{name} has dtype {dtype}, which batchla does not support")
        return dtype

    def run(self, *arrays: Array | None, **options: Any) -> None:
        """Takes the operation's tensors in order, then those that its options name."""
        framework, device, cache = self.framework, self.device, _state.prepared
        layouts = [None if x is None else framework.layout(x) for x in arrays]
        signature = (self.operation, framework, device, *layouts, *options.items())
        prepared = cache.get(signature)
        if prepared is None:
            if len(cache) >= _CACHED_SIGNATURES:
                del cache[next(iter(cache))]
            prepared = cache[signature] = _Prepared(self, arrays, options)

        for tensor, x in zip(prepared.tensors, arrays, strict=True):
            if tensor is not None:
                tensor.data = framework.address(x)
        launch = prepared.launch
        launch.stream = framework.stream(device)
        launch.monitor = self._monitor and self._monitor.address
        if size := prepared.workspace_size:
            workspace = framework.workspace(size, device)
            given = (None, 0) if workspace is None else (framework.address(workspace), size)
            launch.workspace, launch.workspace_size = given
        _abi.succeed(self.operation.run(*prepared.arguments, launch))

        for out, target in self._outs:
            framework.written(out, target)
        if self._raises and self._monitor:
            framework.wait_for_stream(device)
            if self._monitor.take_all():
                fault = _errors.first_fault(self.operation.name, framework.to_numpy(self._info))
                if fault:
                    _errors.deliver(framework.adapt(fault), stacklevel=4)


def unpack(out: Sequence[Array | None] | None, names: Sequence[str]) -> dict[str, Array | None]:
    """The `out=` of a function with several results, by the name that messages give each."""
    if out is None:
        return dict.fromkeys(names)
    if not isinstance(out, tuple | list) or len(out) != len(names):
        raise TypeError(f"out must be a tuple of {len(names)} arrays (or None for any): {', '.join(names)}")
    return dict(zip(names, out, strict=True))
