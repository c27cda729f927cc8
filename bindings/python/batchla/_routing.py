"""Chooses a call's way: a replay of an earlier one, `torch.ops.batchla` wherever PyTorch has to see it, or
the function itself."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import _call, _replay

Function = TypeVar("Function", bound=Callable[..., Any])


def routed(function: Function) -> Function:
    """Wraps a public function. `__wrapped__` stays the direct way to the library."""
    name = function.__name__

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        values, torch = (*arguments, *keywords.values()), sys.modules.get("torch")
        if torch is None or not torch.compiler.is_compiling():
            replay = _replay.find(name, keywords, values)
            if replay is not None:
                return replay.run(values)
        if torch is not None:
            tensors = [x for x in values if isinstance(x, torch.Tensor)]
            if tensors:
                from ._pytorch import layer

                if layer.is_observed(tensors):
                    return layer.call(name, tensors[0].device, arguments, keywords)
            elif torch.compiler.is_compiling():  # Dynamo would rewrite our NumPy calls, addresses and all.
                return torch.compiler.disable(function)(*arguments, **keywords)
        with _call.Witness() as calls:
            result = function(*arguments, **keywords)
        if len(calls) == 1:
            _replay.learn(name, keywords, values, calls[0], result)
        return result

    # Dynamo limits its compilations by code object, which all of these would otherwise share.
    call.__code__ = call.__code__.replace(co_name=name)  # type: ignore[attr-defined]
    return cast(Function, call)
