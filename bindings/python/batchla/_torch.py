"""PyTorch tensors."""

import contextlib
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import torch
from torch import _C
from torch.autograd import forward_ad, profiler

from . import _errors
from ._abi import DEVICE_CUDA
from ._frameworks import CPU, Array, Device, Framework


@functools.cache
def _torch_device(device: Device) -> Any:
    return torch.device("cpu") if device == CPU else torch.device("cuda", device[1])


class LinAlgError(_errors.LinAlgError, torch.linalg.LinAlgError):  # type: ignore[misc]
    """What tensors raise, so that PyTorch's own class catches it too."""


def is_before_dispatch() -> bool:
    """Whether this thread is traced before dispatch. That tracer's own stack is shared by all threads."""
    return bool(_C._dispatch_tls_is_dispatch_key_included(_C.DispatchKey.PreDispatch))


def is_watched() -> bool:
    """Whether a transform, a tracer or a mode is following this thread's calls."""
    return bool(
        _C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or _C._len_torch_dispatch_stack()
        or _C._is_tracing()
        # The first test is the quicker.
        or (_C._is_torch_function_mode_enabled() and is_before_dispatch())
    )


def is_compiling() -> bool:
    """`torch.compiler.is_compiling`, for this thread alone. An export sets that for the whole process."""
    return torch.compiler.is_dynamo_compiling() or (torch.compiler.is_compiling() and is_watched())


def profiled(name: str) -> contextlib.AbstractContextManager[Any]:
    """Shows a direct call to the profiler, under its operator's name."""
    label: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
    if profiler._is_profiler_enabled:
        label = profiler.record_function(f"batchla::{name.removesuffix('_ex')}")
    return label


def check_dense(named: dict[str, Any]) -> None:
    for name, x in named.items():
        if isinstance(x, torch.Tensor) and (x.layout is not torch.strided or x.is_nested):
            raise TypeError(
                f"{name} is a {'nested' if x.is_nested else x.layout} tensor; expected a dense one"
            )


def _check(x: Array, name: str) -> None:
    check_dense({name: x})
    # Inputs that need a gradient take the operators, so only a tensor inside a tuple `out=` gets here.
    if x.requires_grad and torch.is_grad_enabled():
        raise ValueError(f"{name} requires grad; expected an output that autograd does not track")


class Torch(Framework):
    name = "PyTorch"
    address = staticmethod(torch.Tensor.data_ptr)

    def device(self, x: Array) -> Device:
        if x.is_cuda:
            return DEVICE_CUDA, x.get_device()
        if x.is_cpu:
            return CPU
        raise ValueError(f"a tensor is on {x.device}; expected cpu or cuda")

    def dtype(self, x: Array) -> str:
        return str(x.dtype).removeprefix("torch.")

    def strides(self, x: Array) -> Sequence[int]:
        strides: Sequence[int] = x.stride()
        return strides

    def layout(self, x: Array) -> Hashable:
        return x.shape, x.stride(), x.dtype

    def signature(self, x: Array) -> Hashable:
        is_tracked = x.requires_grad and torch.is_grad_enabled()
        return x.shape, x.stride(), x.dtype, x.device, x.layout, x.is_conj(), x.is_neg(), is_tracked

    def readable(self, x: Any, name: str, device: Device) -> Array:
        if not isinstance(x, torch.Tensor):
            return torch.tensor(np.asarray(x), device=_torch_device(device))
        _check(x, name)
        # A pointer does not carry the lazy conjugate and negative bits.
        return x.resolve_conj().resolve_neg() if x.is_conj() or x.is_neg() else x

    def is_writable(self, x: Array, name: str) -> bool:
        _check(x, name)
        return not (x.is_conj() or x.is_neg())

    def written(self, out: Array, result: Array) -> None:
        if result is out:
            torch.autograd.graph.increment_version(out)
        else:
            out.copy_(result)

    def adapt(self, error: Exception) -> Exception:
        if type(error) is not _errors.LinAlgError:
            return error
        adapted = LinAlgError(*error.args)
        adapted.__setstate__(vars(error))
        return adapted

    def cast(self, x: Array, dtype: str) -> Array:
        return x.to(getattr(torch, dtype))

    def empty(self, shape: Sequence[int], dtype: str, device: Device) -> Array:
        return torch.empty(shape, dtype=getattr(torch, dtype), device=_torch_device(device))

    def allocator(self, like: Array, device: Device) -> Callable[[], Array]:
        # Compiled graphs allocate by these, on the current device, in a third of the time of `torch.empty`.
        empty = getattr(torch._C._dynamo.guards, f"_empty_strided_{like.device.type}", None)
        if empty is None:
            return super().allocator(like, device)
        return functools.partial(empty, tuple(like.shape), like.stride(), like.dtype)

    def guard(self, device: Device) -> Callable[[], bool]:
        is_exact, was_exact = torch._C._get_deterministic_algorithms, self.wants_determinism()
        current, ordinal = (lambda: 0, 0) if device == CPU else (_C._cuda_getDevice, device[1])
        return lambda: (
            current() == ordinal
            and is_exact() == was_exact
            and not (is_watched() or _C._is_any_autocast_enabled() or profiler._is_profiler_enabled)
        )

    def recogniser(self, arrays: Sequence[Array]) -> Callable[[Sequence[Array]], bool] | None:
        try:  # The test that compiled graphs make of their inputs.
            guards = torch._C._dynamo.guards.TensorGuards(
                *arrays, dynamic_dims_sizes=None, dynamic_dims_strides=None
            )
        except (AttributeError, TypeError):
            return None
        are_alike, needs_no_grad = guards.check, any(x.requires_grad for x in arrays)

        def recognises(others: Sequence[Array]) -> bool:
            for x in others:  # That test aborts the process on a tensor with no strides.
                if x.layout is not torch.strided or x.is_nested:
                    return False
            return are_alike(*others) and not (needs_no_grad and torch.is_grad_enabled())

        return recognises

    def wants_determinism(self) -> bool:
        return bool(torch.are_deterministic_algorithms_enabled())

    def to_numpy(self, x: Array) -> Array:
        return x.cpu().numpy()

    def stream_getter(self, device: Device) -> Callable[[], int]:
        if device == CPU:
            return super().stream_getter(device)
        # The public way builds a Stream object, which costs as much as our launch.
        return functools.partial(torch._C._cuda_getCurrentRawStream, device[1])

    def is_capturing(self, device: Device) -> bool:
        if device == CPU:
            return False
        is_current = torch._C._cuda_getDevice() == device[1]
        with contextlib.nullcontext() if is_current else torch.cuda.device(device[1]):
            return bool(torch.cuda.is_current_stream_capturing())

    def wait_for_stream(self, device: Device) -> None:
        if device != CPU:
            torch.cuda.current_stream(device[1]).synchronize()

    def wait_for_device(self, device: Device) -> None:
        if device != CPU:
            torch.cuda.synchronize(device[1])


FRAMEWORK = Torch()
