"""Attaches derivatives to an operator."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import torch

from .._torch import is_compiling

Tensor = Any


def _own_precision(x: Tensor) -> Any:
    kind = x.device.type
    return (
        torch.autocast(kind, enabled=False) if torch.is_autocast_enabled(kind) else contextlib.nullcontext()
    )


class Rule:
    """The derivatives of one function. They are written with differentiable functions, so they have
    derivatives too, and they never record a fault: NaN flows through.

    `pull` and `push` take what `keep` chose, then the gradients of the first `outputs` outputs or the
    tangents of the `variables`, and give the other side's. `self.inputs` has each tensor's shape, and each
    other argument.
    """

    outputs = 1
    #: The positions of the inputs that have derivatives.
    variables: tuple[int, ...] = (0,)
    #: Whether halves are differentiated in float32, as they are computed.
    widens = True
    keep: Callable[..., tuple[Tensor, ...]]
    pull: Callable[..., Any]
    push: Callable[..., Any]

    def __init__(self, inputs: tuple[Any, ...]) -> None:
        self.inputs = [x.shape if isinstance(x, torch.Tensor) else x for x in inputs]


def _widened(rule: type[Rule], tensors: Iterable[Tensor]) -> list[Tensor]:
    return [x.float() if rule.widens and x.dtype in (torch.float16, torch.bfloat16) else x for x in tensors]


def _forward_levels() -> int:
    stack = torch._C._functorch.get_interpreter_stack() or ()
    return sum(level.key() == torch._C._functorch.TransformType.Jvp for level in stack)


def _as_tuple(values: Any) -> tuple[Any, ...]:
    return values if isinstance(values, tuple) else (values,)


def differentiable(function: Callable[..., Any], rule: type[Rule]) -> Any:
    """Gives `function`, an operator or not, with both modes of differentiation.

    An operator's own registration has no forward mode, and Dynamo refuses an autograd.Function that has one.
    So eager code gets the Function, and compiled code the operator.
    """

    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        outputs = _as_tuple(output)
        ctx.rule, ctx.dtypes = rule(inputs), [x.dtype for x in outputs]
        kept = ctx.rule.keep(*inputs, outputs)
        ctx.save_for_backward(*kept)
        ctx.save_for_forward(*kept)
        ctx.mark_non_differentiable(*outputs[rule.outputs :])

    def backward(ctx: Any, *gradients: Tensor) -> tuple[Any, ...]:
        with _own_precision(gradients[0]):
            pulled = _as_tuple(
                ctx.rule.pull(*_widened(rule, (*ctx.saved_tensors, *gradients[: rule.outputs])))
            )
        by_position = dict(zip(rule.variables, pulled, strict=True))
        return tuple(
            by_position[i].sum_to_size(shape) if i in by_position else None
            for i, shape in enumerate(ctx.rule.inputs)
        )

    def jvp(ctx: Any, *tangents: Tensor) -> Any:
        with _own_precision(tangents[0]):
            variables = [tangents[i] for i in rule.variables]
            pushed = _as_tuple(ctx.rule.push(*_widened(rule, (*ctx.saved_tensors, *variables))))
        results = [pushed[i].to(dtype) if i < len(pushed) else None for i, dtype in enumerate(ctx.dtypes)]
        return tuple(results) if len(results) > 1 else results[0]

    methods: dict[str, Any] = {"setup_context": setup_context, "backward": backward, "jvp": jvp}
    methods["forward"] = lambda *inputs: function(*inputs)
    members = {name: staticmethod(method) for name, method in methods.items()}
    eager: Any = type(rule.__name__, (torch.autograd.Function,), {"generate_vmap_rule": True, **members})
    if not isinstance(function, torch._ops.OpOverload):
        return eager.apply
    torch.library.register_autograd(function, backward, setup_context=setup_context)

    def call(*inputs: Any) -> Any:
        # In both refused cases PyTorch would give zeros for the derivative and say nothing.
        if not is_compiling():
            if _forward_levels() > 1:
                raise NotImplementedError(
                    "batchla has no forward mode over forward mode; make one of them reverse"
                )
            return eager.apply(*inputs)
        if torch.autograd.forward_ad._current_level >= 0:
            raise NotImplementedError("batchla has no forward mode in compiled code")
        return function(*inputs)

    return call
