"""The kernel of every served operator: it finds tensors for the results, or hands the call back."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..._abi import UnsupportedError
from .. import private
from ..framework import has_memory
from .served import Served
from .work import Layout, Tensor


def _can_take(outs: Sequence[Tensor], results: Sequence[Layout], inputs: Sequence[Tensor]) -> bool:
    """PyTorch has its own warnings and errors for an `out` that needs a cast, a new shape or a copy."""
    used = {x.untyped_storage().data_ptr() for x in inputs}
    return all(
        out.dtype == result.dtype
        and (out.shape == result.shape or not out.numel())
        and not (out.is_conj() or out.is_neg() or out.untyped_storage().data_ptr() in used)
        for out, result in zip(outs, results, strict=True)
    )


def _allocated(results: Sequence[Layout], device: Any) -> list[Tensor]:
    empty = private.quick_empty(device.type)
    if empty is not None and (device.index is None or device.index == private.current_device()):
        return [empty(*layout) for layout in results]
    return [torch.empty_strided(x.shape, x.strides, dtype=x.dtype, device=device) for x in results]


def _serve(
    served: Served, out_names: Sequence[str], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """Gives None to hand the call back."""
    outs: list[Tensor] = []
    if out_names:
        keywords = dict(keywords)
        outs = [keywords.pop(name) for name in out_names]
    inputs, device = [x for x in arguments if isinstance(x, torch.Tensor)], arguments[0].device
    for x in inputs + outs:
        if x.device != device or not has_memory(x):
            return None
    work = served.prepare(*arguments, **keywords)
    if work is None or (outs and not _can_take(outs, work.results, inputs)):
        return None
    for out, (shape, strides, _) in zip(outs, work.results, strict=False):
        if out.shape != shape:
            span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
            out.resize_(span).as_strided_(shape, strides)
    outs = outs or _allocated(work.results, device)
    try:
        stands = work.fill(*outs)
    except (ValueError, UnsupportedError):
        return None  # The library refused before it began: too many axes, say, or outputs that overlap.
    return None if not stands else outs[0] if len(outs) == 1 else tuple(outs)


def make(
    served: Served, out_names: Sequence[str], device: str, original: Any, always: bool
) -> Callable[..., Any]:
    """`original` is the kernel whose place it takes."""
    is_quicker, (first, second), hand_back = served.limits[device], served.operands, original.call_boxed

    def kernel(keys: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if always or is_quicker(arguments[first].shape, arguments[second].shape):
            results = _serve(served, out_names, arguments, keywords)
            if results is not None:
                return results
        return hand_back(keys, *arguments, **keywords)

    return private.hidden_from_dynamo(kernel)
