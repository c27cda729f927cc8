"""Chooses a call's way: a replay of an earlier one, `torch.ops.batchla` wherever PyTorch has to see it, or
the function itself."""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import _call, _replay

Function = TypeVar("Function", bound=Callable[..., Any])

_torch: Any = None


def find_torch() -> bool:
    """Sets `_torch`, once the program has finished importing it."""
    global _torch
    if _torch is None:
        module = sys.modules.get("torch")
        if not getattr(getattr(module, "__spec__", None), "_initializing", False):
            _torch = module
    return _torch is not None


# As `torch.compiler.assume_constant_result` marks it. Tracing it would walk `sys.modules`, which can
# change meanwhile.
find_torch._dynamo_marked_constant = True  # type: ignore[attr-defined]


def routed(function: Function) -> Function:
    """Wraps a public function. `__wrapped__` stays the direct way to the library."""
    name = function.__name__

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        values, torch = (*arguments, *keywords.values()), _torch if find_torch() else None
        if torch is None or not torch.compiler.is_dynamo_compiling():
            replay = _replay.find(name, keywords, values)
            if replay is not None:
                return replay.run(values)
        label: contextlib.AbstractContextManager[Any] | None = None
        if torch is not None:
            tensors = [x for x in values if isinstance(x, torch.Tensor)]
            if tensors:
                from ._pytorch import layer
                from ._torch import profiled

                if layer.is_observed(name, tensors):
                    return layer.call(name, tensors[0].device, arguments, keywords)
                label = profiled(name)
            elif torch.compiler.is_dynamo_compiling():  # It would rewrite our NumPy calls, addresses and all.
                return torch.compiler.disable(function)(*arguments, **keywords)
        with label or contextlib.nullcontext(), _call.Witness() as calls:
            result = function(*arguments, **keywords)
        if len(calls) == 1:
            _replay.learn(name, keywords, values, calls[0], result)
        return result

    # Dynamo limits its compilations by code object, which all of these would otherwise share.
    call.__code__ = call.__code__.replace(co_name=name)  # type: ignore[attr-defined]
    return cast(Function, call)
