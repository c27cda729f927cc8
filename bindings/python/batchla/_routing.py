"""Sends calls on tensors through `torch.ops.batchla` wherever PyTorch has to see them."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def routed(function: Function) -> Function:
    """Wraps a public function. `__wrapped__` stays the direct way to the library."""
    name = function.__name__

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is not None:
            tensors = [x for x in (*arguments, *keywords.values()) if isinstance(x, torch.Tensor)]
            if tensors:
                from ._pytorch import layer

                if layer.is_observed(tensors):
                    return layer.call(name, tensors[0].device, arguments, keywords)
        return function(*arguments, **keywords)

    return cast(Function, call)
