"""One call's way from arrays to the library and back. It allocates and forwards; the library checks."""

import ctypes
import functools
import threading
from collections.abc import Hashable, Iterable, Iterator, Sequence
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


def remember(cache: dict[Hashable, Any], signature: Hashable, entry: Any) -> None:
    if len(cache) >= _CACHED_SIGNATURES and signature not in cache:
        del cache[next(iter(cache))]
    cache[signature] = entry


class Prepared:
    """What stays the same between calls with one signature. Descriptors cost more than the launch."""

    def __init__(self, call: "Call", options: dict[str, Any]) -> None:
        self.framework, self._device = call.framework, call.device
        self._operation = operation = call.operation
        names = operation.tensors + operation.tensor_options
        tensors = [call.describe(x, name) for x, name in zip(call.arrays, names, strict=False)]
        self._tensors = [tensor for tensor in tensors if tensor is not None]
        arguments = operation.arguments(tensors, **options)
        self._launch, size = _abi.Launch(), ctypes.c_size_t()
        status = operation.workspace_size(handle(call.device), *arguments, size)
        if status == _abi.Status.UNAVAILABLE:
            preload_vendors()
            status = operation.workspace_size(handle(call.device), *arguments, size)
        # NumPy raises LinAlgError for the shape of the matrix argument, which comes first.
        if status == _abi.Status.INVALID_SHAPE and _abi.last_error().startswith(f"{names[0]} has shape"):
            raise call.framework.adapt(LinAlgError(_abi.last_error()))
        _abi.succeed(status)
        self._workspace_size = size.value
        self._address, self._stream = call.framework.address, call.framework.stream_getter(call.device)
        # With its arguments converted here, the function is spared their declared types.
        pointers = [None if x is None else ctypes.byref(x) for x in (*arguments, self._launch)]
        self._run = functools.partial(_abi.library[operation.run.__name__], handle(call.device), *pointers)

    def slots(self, places: Iterable[int]) -> list[tuple[_abi.Tensor, int]]:
        """Takes, for each array that is present, where `enqueue` will find it."""
        return list(zip(self._tensors, places, strict=True))

    def enqueue(
        self, slots: list[tuple[_abi.Tensor, int]], arrays: Sequence[Array], monitor: Monitor | None
    ) -> None:
        address, launch = self._address, self._launch
        for tensor, place in slots:
            tensor.data = address(arrays[place])
        launch.stream, launch.monitor = self._stream(), monitor and monitor.address
        if size := self._workspace_size:
            workspace = self.framework.workspace(size, self._device)
            launch.workspace, launch.workspace_size = (
                (None, 0) if workspace is None else (address(workspace), size)
            )
        if status := self._run():
            _abi.succeed(status)

    def raise_faults(self, monitor: Monitor | None, info: Array, stacklevel: int) -> None:
        self.framework.wait_for_stream(self._device)
        if monitor and monitor.take_all():
            fault = _errors.first_fault(self._operation.name, self.framework.to_numpy(info))
            if fault:
                _errors.deliver(self.framework.adapt(fault), stacklevel + 1)


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.prepared: dict[Hashable, Prepared] = {}
        # A thread's own monitors keep errors="raise" from seeing another's faults.
        self.monitor = functools.cache(Monitor)
        self.witnessed: list[Call] | None = None


_state = _ThreadState()


class Witness:
    """Lists the calls that this thread runs inside a `with` block."""

    def __enter__(self) -> list["Call"]:
        self._outer, _state.witnessed = _state.witnessed, []
        return _state.witnessed

    def __exit__(self, *_: object) -> None:
        _state.witnessed = self._outer


class Call:
    """Gathers a call's inputs and outputs, then runs it once."""

    framework: Framework
    device: Device
    #: These two are set by `run`.
    arrays: Sequence[Array | None]
    prepared: Prepared

    def __init__(self, operation: _abi.Operation, errors: Errors | None, arguments: dict[str, Any]) -> None:
        self.operation = operation
        self.framework, self.device = framework, device = place_of(arguments)
        #: The caller's outputs, each with the array that the library writes for it.
        self.outs: list[tuple[Array, Array]] = []
        self.allocated: list[Array] = []
        self.own_info: Array | None = None
        self.monitor: Monitor | None = None
        errors = _errors.policy(errors)
        self.raises = errors == "raise" and not framework.is_capturing(device)
        self.is_repeatable = self.raises or errors != "raise"
        if self.raises:
            self.monitor = _state.monitor(device)
        elif errors != "ignore" or _errors.is_recording():
            self.monitor = _errors.deferred_monitor(framework, device)

    def _allocate(self, shape: Sequence[int], dtype: str) -> Array:
        self.allocated.append(self.framework.empty(shape, dtype, self.device))
        return self.allocated[-1]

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
            out = self._allocate(shape, dtype)
            return out, out
        if not is_array(out):
            raise TypeError(f"{name} is a {type(out).__name__}; expected a {framework.name} array")
        direct = framework.is_writable(out, name)
        target = out if direct else framework.empty(out.shape, self._dtype(out, name), self.device)
        self.outs.append((out, target))
        return target, out

    def info(self, batch: Sequence[int], dtype: str = "int32") -> Array | None:
        """An `info` if the call will raise: a monitor holds some failing item, and we name the first."""
        if self.raises:
            self.own_info = self._allocate((*batch, 2), dtype)
        return self.own_info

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
        framework, self.arrays = self.framework, arrays
        layouts = [None if x is None else framework.layout(x) for x in arrays]
        signature = (self.operation, framework, self.device, *layouts, *options.items())
        if (prepared := _state.prepared.get(signature)) is None:
            remember(_state.prepared, signature, prepared := Prepared(self, options))
        self.prepared = prepared
        if _state.witnessed is not None:
            _state.witnessed.append(self)

        prepared.enqueue(
            prepared.slots(i for i, x in enumerate(arrays) if x is not None), arrays, self.monitor
        )
        for out, target in self.outs:
            framework.written(out, target)
        if self.raises:
            prepared.raise_faults(self.monitor, self.own_info, stacklevel=4)


def unpack(out: Sequence[Array | None] | None, names: Sequence[str]) -> dict[str, Array | None]:
    """The `out=` of a function with several results, by the name that messages give each."""
    if out is None:
        return dict.fromkeys(names)
    if not isinstance(out, tuple | list) or len(out) != len(names):
        raise TypeError(f"out must be a tuple of {len(names)} arrays (or None for any): {', '.join(names)}")
    return dict(zip(names, out, strict=True))
