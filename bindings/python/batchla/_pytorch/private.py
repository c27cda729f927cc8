"""Every private name of PyTorch's that batchla uses. If one that tells of the thread's state is missing, all
calls go through the dispatcher; the others have public stand-ins."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad, profiler

_missing: list[str] = []


def _optional(path: str, stand_in: Any = None) -> Any:
    try:
        return functools.reduce(getattr, path.split("."), torch)
    except AttributeError:
        return stand_in


def _needed(path: str, stand_in: Any) -> Any:
    if _optional(path) is None:
        _missing.append(path)
    return _optional(path, stand_in)


_has_transforms = _needed("_C._are_functorch_transforms_active", lambda: True)
_dispatch_modes = _needed("_C._len_torch_dispatch_stack", lambda: 1)
_has_function_modes = _needed("_C._is_torch_function_mode_enabled", lambda: False)
_is_key_included = _needed("_C._dispatch_tls_is_dispatch_key_included", lambda key: False)
_PRE_DISPATCH = _needed("_C.DispatchKey.PreDispatch", None)
is_any_autocast = _needed("_C._is_any_autocast_enabled", lambda: True)
_graph_task = _needed("_C._current_graph_task_id", lambda: -1)
_needed("autograd.forward_ad._current_level", None)
_needed("autograd.profiler._is_profiler_enabled", None)
#: TorchScript's tracer, which later releases lack.
is_script_tracing = (_needed if hasattr(torch.jit, "trace") else _optional)("_C._is_tracing", lambda: False)
_interpreters = _optional("_C._functorch.get_interpreter_stack", lambda: None)
_below_autograd = _optional("_C._AutoDispatchBelowAutograd")
_AFTER_AUTOGRAD = _optional("_C._after_autograd_keyset")
_register_builtin = _optional("jit._builtins._register_builtin", lambda function, name: None)
_set_conj = _optional("_C._set_conj")

CAN_GO_ROUND = not _missing
CAN_REDISPATCH = _below_autograd is not None and _AFTER_AUTOGRAD is not None
CAN_TRANSLATE = all(_optional(f"ops.aten.{name}._op") is not None for name in ("add", "add.Tensor"))
is_deterministic = _optional("_C._get_deterministic_algorithms", torch.are_deterministic_algorithms_enabled)
current_device = _optional("_C._cuda_getDevice", torch.cuda.current_device)
#: The public way builds a Stream object, which costs as much as our launch.
current_stream = _optional("_C._cuda_getCurrentRawStream", lambda i: torch.cuda.current_stream(i).cuda_stream)


def conjugate_lazily(x: Any) -> None:
    """Keeps the values of `x`, which becomes a conjugate view of its memory."""
    if _set_conj is not None:
        _set_conj(x.conj_physical_(), True)


def _is_before_dispatch() -> bool:
    """Whether this thread is traced before dispatch. That tracer's own stack is shared by all threads."""
    return bool(_has_function_modes() and _is_key_included(_PRE_DISPATCH))


def is_watched() -> bool:
    """Whether a transform, a tracer or a mode may be following this thread's calls."""
    return bool(
        _missing or _has_transforms() or _dispatch_modes() or is_script_tracing() or _is_before_dispatch()
    )


def would_notice(tensors: tuple[Any, ...], heeds_autocast: bool, heeds_gradients: bool) -> bool:
    """False only for the plainest of calls. The hot call asks each time, so it is all written out."""
    if (
        _has_transforms()
        or _dispatch_modes()
        or is_script_tracing()
        or forward_ad._current_level >= 0
        or profiler._is_profiler_enabled
        or (heeds_gradients and _graph_task() >= 0)
        or (_has_function_modes() and _is_key_included(_PRE_DISPATCH))
        or (heeds_autocast and is_any_autocast())
    ):
        return True
    for x in tensors:
        if x.is_conj() or x.is_neg() or (heeds_gradients and x.requires_grad and torch.is_grad_enabled()):
            return True
    return False


def is_compiling() -> bool:
    """`torch.compiler.is_compiling`, for this thread alone. An export sets that for the whole process."""
    return bool(torch.compiler.is_dynamo_compiling() or (torch.compiler.is_compiling() and is_watched()))


def is_traced() -> bool:
    """Whether this thread's calls are being recorded in a graph."""
    if is_compiling() or is_script_tracing() or _is_before_dispatch():
        return True
    if not _dispatch_modes():
        return False
    from torch.fx.experimental.proxy_tensor import get_proxy_mode

    return get_proxy_mode() is not None


def is_profiled() -> bool:
    return bool(getattr(profiler, "_is_profiler_enabled", False))


def is_in_backward() -> bool:
    return bool(_graph_task() >= 0)


def is_recomputing() -> bool:
    """Whether a checkpoint is running its function again, as opposed to a user's own backward code."""
    frame = inspect.currentframe() if is_in_backward() else None
    while frame and frame.f_code.co_name != "_engine_run_backward":
        is_checkpoint = frame.f_globals.get("__name__") == "torch.utils.checkpoint"
        if is_checkpoint and frame.f_code.co_name in ("backward", "unpack_hook"):
            return True
        frame = frame.f_back
    return False


def forward_levels() -> int:
    """How many of `torch.func`'s forward-mode transforms are active."""
    return sum(level.key().name == "Jvp" for level in _interpreters() or ())


def redispatch_below_autograd(operator: Any, keys: Any, *arguments: Any) -> Any:
    with _below_autograd():
        return operator.redispatch(keys & _AFTER_AUTOGRAD, *arguments)


class _Translating:
    """Takes the place of the function behind an operator, which PyTorch also hashes and reads names from."""

    def __init__(self, function: Any, translate: Callable[[RuntimeError], Exception | None]) -> None:
        self._function, self._translate = function, translate

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        try:
            return self._function(*arguments, **keywords)
        except RuntimeError as error:
            if self._translate(error) is None:
                raise
            # Held in a variable, it would form a cycle with this frame and keep the arguments.
            raise self._translate(error) or error from None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    def __hash__(self) -> int:
        return hash(self._function)


def translate_errors(overload: Any, translate: Callable[[RuntimeError], Exception | None]) -> None:
    """Every call from Python then raises what `translate` gives for a RuntimeError, unless that is None."""
    packet = overload.overloadpacket
    for operator in (overload, packet):
        operator._op = _Translating(operator._op, translate)
    _register_builtin(packet._op, overload.name())  # TorchScript knows an operator by that function.


@functools.cache
def keep_in_inductor(overload: Any) -> None:
    """Inductor before 2.11 may drop a call with no used result, whatever FX was told of its side effects."""
    if torch.__version__ < "2.11":
        from torch._inductor.ir import FallbackKernel

        usual = FallbackKernel.has_side_effects
        FallbackKernel.has_side_effects = lambda kernel: kernel.op_overload is overload or usual(kernel)


@functools.cache
def quick_empty(device_type: str) -> Callable[..., Any] | None:
    """Compiled graphs allocate by this, on the current device, in a third of the time of `torch.empty`."""
    empty: Callable[..., Any] | None = _optional(f"_C._dynamo.guards._empty_strided_{device_type}")
    return empty


def example(size: Any) -> int | None:
    """The value that a symbolic size had when it was traced, if it had any. Asking adds no guard."""
    return size if isinstance(size, int) else getattr(getattr(size, "node", None), "hint", None)


def argument_names(overload: Any) -> tuple[list[str], list[str]]:
    """Those of an operator's inputs, and those of its `out` arguments."""
    arguments = overload._schema.arguments
    return [x.name for x in arguments if not x.is_out], [x.name for x in arguments if x.is_out]


def unregister(library: Any) -> None:
    """At once. Otherwise a library's kernels last until it is collected."""
    getattr(library, "_destroy", lambda: None)()


def hidden_from_dynamo(function: Callable[..., Any]) -> Callable[..., Any]:
    """Past a graph break, Dynamo compiles each Python frame that it meets, even a kernel's. The public way to
    stop it imports the compiler, and slows every call."""
    frames = _optional("_C._dynamo.eval_frame")
    try:
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    except (AttributeError, TypeError):
        function = torch.compiler.disable(function)
    return function
