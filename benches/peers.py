"""Other libraries' calls on PyTorch tensors. Each function sets one up and gives the call."""

import ctypes
import functools
import os
from collections.abc import Callable
from typing import Any

import torch

Call = Callable[[], Any]

# JAX would otherwise take most of the GPU's memory for itself.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_ENABLE_X64", "true")


def as_tensors(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(map(as_tensors, result))
    return result if isinstance(result, torch.Tensor) else torch.from_dlpack(result)


def finish(result: Any) -> None:
    """JAX enqueues from threads of its own, so waiting for the device is not enough."""
    for part in result if isinstance(result, tuple) else (result,):
        getattr(part, "block_until_ready", lambda: None)()
    torch.cuda.synchronize()


def cupy_linalg(name: str, *tensors: Any) -> Call:
    import cupy

    return functools.partial(getattr(cupy.linalg, name), *map(cupy.from_dlpack, tensors))


def jax_linalg(name: str, *tensors: Any) -> Call:
    import jax

    return functools.partial(jax.jit(getattr(jax.numpy.linalg, name)), *map(jax.numpy.from_dlpack, tensors))


@functools.cache
def _cublas() -> ctypes.CDLL:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    return ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)


def _batched(name: str, like: Any, *arguments: Any) -> None:
    letter = {torch.float32: "S", torch.float64: "D", torch.complex64: "C", torch.complex128: "Z"}[like.dtype]
    values = [ctypes.c_void_p(x.data_ptr()) if isinstance(x, torch.Tensor) else x for x in arguments]
    handle = ctypes.c_void_p(torch.cuda.current_blas_handle())
    if status := getattr(_cublas(), f"cublas{letter}{name}Batched")(handle, *values):
        raise RuntimeError(f"cuBLAS status {status}")


def _pointers(x: Any) -> Any:
    return x.data_ptr() + torch.arange(len(x), device="cuda") * x.stride(0) * x.itemsize


def cublas_inverse(a: Any, routine: str) -> Call:
    """`getri` (after `getrf` on a copy) or `matinv`, with the pointer arrays made beforehand."""
    count, n, _ = a.shape
    lu, out = torch.empty_like(a), torch.empty_like(a)
    pivots, info = (torch.empty(shape, dtype=torch.int32, device="cuda") for shape in ((count, n), (count,)))
    a_pointers, lu_pointers, out_pointers = map(_pointers, (a, lu, out))

    def call() -> Any:
        if routine == "matinv":
            _batched("matinv", a, n, a_pointers, n, out_pointers, n, info, count)
        else:
            lu.copy_(a)
            _batched("getrf", a, n, lu_pointers, n, pivots, info, count)
            _batched("getri", a, n, lu_pointers, n, pivots, out_pointers, n, info, count)
        return out

    return call
