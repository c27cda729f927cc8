"""Makes the library's plans, and fits them out for the hot call."""

import ctypes
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _abi, _deferred, _native
from ._errors import LinAlgError
from ._frameworks.base import Addressable, Array
from ._handles import Device, Monitor, handle, preload_vendors
from ._table import Operation

_native.bind(_abi.address_of, _abi.succeed)

#: The policy that "raise" becomes under a graph capture. The native module has the same words.
_RAISE_LATER = "raise at a later call"
#: A policy for callers with errors of their own. It waits as "raise" does, but tells only of its own call.
WAIT = "wait"


class Raising(NamedTuple):
    """What a call needs to wait and raise. Each `explain` gives an exception or None."""

    handle: int | None
    idle: list[Monitor]
    new_monitor: Callable[[], Monitor]
    #: Takes the call's arrays, by position.
    explain: Callable[[tuple[Array, ...]], Exception | None]
    replays: int
    explain_replay: Callable[[], Exception | None]


def refusal(operation: Operation, status: int, message: str) -> Exception:
    """NumPy raises LinAlgError for the shape of the matrix argument, which comes first."""
    if status == _abi.Status.INVALID_SHAPE and message.startswith(f"{operation.inputs[0].name} has shape"):
        return LinAlgError(message)
    return _abi.exception(status, message)


def create(
    operation: Operation,
    device: Device,
    tensors: Mapping[int, _abi.Tensor | None],
    options: Sequence[Any],
    adapt: Callable[[Exception], Exception] = lambda error: error,
) -> int:
    """The address of a new plan. `tensors` has the operands that are not omitted, by position."""
    count, plan = len(operation.operands), ctypes.c_void_p()
    pointers: list[Any] = [None if (x := tensors.get(i)) is None else ctypes.pointer(x) for i in range(count)]
    values = [option.encoded(value) for option, value in zip(operation.options, options, strict=False)]
    request = _abi.PlanRequest(
        op=operation.index,
        tensors=(ctypes.POINTER(_abi.Tensor) * count)(*pointers),
        tensor_count=count,
        omitted=sum(1 << i for i in range(count) if i not in tensors),
        options=(_abi.Value * len(values))(*values),
        option_count=len(values),
    )
    status = _abi.plan_create(handle(device), request, plan)
    if status == _abi.Status.UNAVAILABLE:
        preload_vendors()
        status = _abi.plan_create(handle(device), request, plan)
    if status:
        raise adapt(refusal(operation, status, _abi.last_error()))
    return plan.value or 0


def kind(plan: int, position: int) -> tuple[tuple[int, ...], str]:
    """An operand's shape and dtype."""
    _abi.succeed(_abi.plan_tensor(plan, position, tensor := _abi.Tensor()))
    return tuple(tensor.shape[: tensor.ndim]), _abi.DTYPE_NAMES[tensor.dtype.code, tensor.dtype.bits]


def make(
    operation: Operation,
    framework: Addressable,
    arrays: Mapping[int, Array | None],
    options: Sequence[Any],
    policy: str,
    explain: Callable[[tuple[Array, ...]], Exception | None],
    then: _native.Plan | None = None,
) -> _native.Plan:
    """`arrays` has None for each output that a run is to allocate."""
    device = framework.device(arrays[0])
    tensors = {position: None if x is None else framework.descriptor(x) for position, x in arrays.items()}
    plan = create(operation, device, tensors, options, framework.adapt)
    _abi.succeed(_abi.plan_describe(plan, traits := _abi.PlanTraits()))
    size, record, monitor, raising = traits.workspace_size, _deferred.record(device), 0, None
    if policy in ("raise", WAIT) and traits.can_fail:
        borrowing = record.idle, functools.partial(Monitor, device)
        explain_replay = record.take_replays if policy == "raise" else lambda: None
        raising = Raising(handle(device).value, *borrowing, explain, record.replays.address, explain_replay)
    elif policy in ("defer", _RAISE_LATER):
        _deferred.fed_by(framework, device)
        monitor = (record.deferred if policy == "defer" else record.replays).address
    elif operation.checks_indices:
        monitor = record.discarded.address
    only_checks = dict(zip(operation.option_names, options, strict=False)).get("check_only")
    written = [x.position for x in operation.results if arrays.get(x.position) is not None]
    return _native.Plan(
        plan,
        allocators=[(i, framework.allocator(*kind(plan, i), device)) for i, x in arrays.items() if x is None],
        written=[] if only_checks else written,
        stream=framework.stream_getter(device),
        workspace=(size, framework.workspace_allocator(size, device)) if size else None,
        monitor=monitor,
        raising=raising,
        then=then,
    )
