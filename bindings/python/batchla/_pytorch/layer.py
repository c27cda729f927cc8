"""The public functions on top of the operators: promotion, autocast, `out=` and `errors=`. Dynamo traces
all of it but the raising."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .. import _det, _errors, _indexing, _inv, _solve, _svd, _torch
from .._call import unpack
from .._frameworks import place_of
from . import elimination, linear, operators, spectral
from .autograd import Tensor

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
#: Autocast leaves these alone.
_INDEXING = ("diagonal", "diag_embed", "searchsorted", "take", "index_add")


def is_observed(name: str, tensors: Sequence[Tensor]) -> bool:
    """Whether PyTorch could tell if this call went round its dispatcher, which costs more than the launch."""
    if _torch.is_compiling():
        return True
    if torch._C._is_any_autocast_enabled() and name.removesuffix("_ex") not in _INDEXING:
        return True
    tracks_gradients = torch.is_grad_enabled()
    return _torch.is_watched() or any(
        type(x) not in _PLAIN_TYPES or (tracks_gradients and x.requires_grad) for x in tensors
    )


class _Arguments:
    """Each method is a public function with its `_ex` twin's results, less `out` and `errors`."""

    def __init__(self, device: Any, record: bool) -> None:
        self.device, self.record = device, record

    def tensor(self, x: Any) -> Tensor:
        return x if isinstance(x, torch.Tensor) else torch.as_tensor(np.asarray(x), device=self.device)

    def indices(self, x: Any) -> Tensor:
        """NumPy makes floats of an empty list."""
        indices = self.tensor(x)
        return indices if indices is x or indices.numel() else indices.long()

    def matrices(self, name: str, first: Any, *others: Any) -> list[Tensor]:
        tensors = [self.tensor(x) for x in (first, *others)]
        if tensors[0].ndim < 2:
            raise _torch.LinAlgError(
                f"{name} has shape {list(tensors[0].shape)}; expected at least 2 dimensions"
            )
        dtype = torch.float32 if torch.is_autocast_enabled(self.device.type) else torch.bool
        for x in tensors:
            dtype = torch.promote_types(
                dtype, x.dtype if x.is_floating_point() or x.is_complex() else torch.float64
            )
        return [x.to(dtype) for x in tensors]

    def inv(self, a: Any) -> Any:
        return elimination.inv(*self.matrices("a", a), self.record)

    def solve(self, a: Any, b: Any) -> Any:
        a, b = self.matrices("a", a, b)
        x, info = elimination.solve(a, b[:, None] if b.ndim == 1 else b, self.record)
        return x[..., 0] if b.ndim == 1 else x, info

    def lu_factor(self, a: Any) -> Any:
        return elimination.lu_factor(*self.matrices("a", a), self.record)

    def det(self, a: Any) -> Any:
        return (elimination.det(*self.matrices("a", a)),)

    def slogdet(self, a: Any) -> Any:
        return elimination.slogdet(*self.matrices("a", a))

    def svd(self, a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
        if not compute_uv:
            return self.svdvals(a)
        return spectral.svd(*self.matrices("a", a), bool(full_matrices), self.record)

    def svdvals(self, a: Any) -> Any:
        return spectral.svdvals(*self.matrices("a", a), self.record)

    def pinv(self, a: Any, *, rtol: float | None = None) -> Any:
        return spectral.pinv(*self.matrices("a", a), _svd.tolerance(rtol).get("rtol"), self.record)

    def polar_factor(self, a: Any, *, rotation: bool = False) -> Any:
        return spectral.polar_factor(*self.matrices("a", a), bool(rotation), self.record)

    def diagonal(self, a: Any, offset: int = 0) -> Any:
        return (linear.diagonal(self.tensor(a), _indexing.integer(offset, "offset", 64)),)

    def diag_embed(self, v: Any, offset: int = 0, *, shape: Sequence[int] | None = None) -> Any:
        v, offset = self.tensor(v), _indexing.integer(offset, "offset", 64)
        if shape is not None and (len(shape) < 2 or tuple(shape[:-2]) not in ((), tuple(v.shape[:-1]))):
            raise ValueError(
                f"shape is {tuple(shape)}; expected rows and columns, alone or after the batch axes"
            )
        matrix = [sum(v.shape[-1:]) + abs(offset)] * 2 if shape is None else shape[-2:]
        return (linear.diag_embed(v, offset, *matrix),)

    def searchsorted(self, a: Any, v: Any, side: str = "left", *, out_dtype: Any = None) -> Any:
        wide = out_dtype is None or out_dtype is torch.int64
        narrow = out_dtype is torch.int32 or (not wide and _indexing.position_dtype(out_dtype) == "int32")
        a, v = (x.to(torch.uint8) if x.dtype == torch.bool else x.detach() for x in map(self.tensor, (a, v)))
        return (operators.searchsorted(a, v, side, narrow),)

    def take(
        self, a: Any, indices: Any, axis: int | None = None, *, batch_dims: int = 0, mode: str = "raise"
    ) -> Any:
        a = self.tensor(a)
        if axis is None:
            a, axis = a.reshape(*a.shape[:batch_dims], math.prod(a.shape[batch_dims:])), -1
        return linear.take(
            a, self.indices(indices), _counted_up(axis, batch_dims, a), batch_dims, mode, self.record
        )

    def index_add(
        self,
        target: Tensor,
        indices: Any,
        source: Any,
        axis: int = 0,
        *,
        batch_dims: int = 0,
        mode: str = "raise",
        deterministic: bool = False,
    ) -> Any:
        indices, source, axis = (
            self.indices(indices),
            self.tensor(source),
            _counted_up(axis, batch_dims, _tensor_only(target, "target")),
        )
        if _indexing.kind(str(source.dtype)) <= _indexing.kind(str(target.dtype)):
            source = source.to(target.dtype)
        source = _indexing.broadcast(source, operators.selected_shape(target, indices, axis, batch_dims))
        exact = bool(deterministic) or torch.are_deterministic_algorithms_enabled()
        sums, info = linear.index_add(target, indices, source, axis, batch_dims, mode, exact, self.record)
        return target.copy_(sums), info

    def lu_solve(self, lu: Any, pivots: Any, b: Any, *, adjoint: bool = False) -> Any:
        factors, b = self.matrices("lu", lu, b)
        x, info = elimination.lu_solve(
            factors, self.tensor(pivots), b[:, None] if b.ndim == 1 else b, bool(adjoint), self.record
        )
        return x[..., 0] if b.ndim == 1 else x, info


def _tensor_only(x: Any, name: str) -> Tensor:
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"{name} is a {type(x).__name__}; expected a PyTorch array")
    return x


def _counted_up(axis: int, batch_dims: int, table: Tensor) -> int:
    """Checked here, since vmap's rule shifts both before the library sees them."""
    axis = _indexing.integer(axis, "axis")
    if _indexing.integer(batch_dims, "batch_dims") < 0:
        raise ValueError(f"batch_dims is {batch_dims}; expected 0 or more")
    if not -table.ndim <= axis < table.ndim:
        raise ValueError(f"axis is {axis}; expected one of the table's {table.ndim} axes")
    return int(axis % table.ndim)


#: The functions that have several results.
_RESULTS: dict[str, Any] = {
    "inv_ex": _inv.InvResult,
    "solve_ex": _solve.SolveResult,
    "lu_factor": _solve.LUResult,
    "lu_factor_ex": _solve.LUExResult,
    "lu_solve_ex": _solve.SolveResult,
    "slogdet": _det.SlogdetResult,
    "svd": _svd.SVDResult,
    "svd_ex": _svd.SVDExResult,
    "svdvals_ex": _svd.SvdvalsResult,
    "pinv_ex": _svd.PinvResult,
    "polar_factor_ex": _svd.PolarFactorResult,
    "take_ex": _indexing.TakeResult,
    "index_add_ex": _indexing.IndexAddResult,
}
_NEVER_FAIL = ("det", "slogdet", "diagonal", "diag_embed", "searchsorted")


def _is_traced() -> bool:
    return bool(
        _torch.is_compiling()
        or torch._C._get_tracing_state()
        or torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY)
        or _torch.is_before_dispatch()
    )


def _policy(errors: Any, device: Any) -> str:
    if _is_traced():  # A graph cannot raise, and a thread's errstate must not be baked into it.
        return "ignore" if errors is not None and _errors.policy(errors) == "ignore" else "defer"
    errors = _errors.policy(errors)
    capturing = device.type == "cuda" and torch.cuda.is_current_stream_capturing()
    return "defer" if errors == "raise" and capturing else str(errors)


def _raise_for(operation: str, info: Tensor) -> None:
    with torch._C._DisableFuncTorch():
        while torch._C._functorch.is_functorch_wrapped_tensor(info):
            info = torch._C._functorch.get_unwrapped(info)
        # A fake tensor has no data to judge.
        if (
            not torch._subclasses.fake_tensor.is_fake(info)
            and info[: 1 if info.dtype == torch.int64 else None].any()
        ):
            fault = _errors.first_fault(operation, info.as_subclass(torch.Tensor).cpu().numpy())
            if fault:
                _errors.deliver(_torch.FRAMEWORK.adapt(fault), stacklevel=4)


def call(name: str, device: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    operation, keywords = name.removesuffix("_ex"), dict(keywords)
    reports = operation == name and name not in _NEVER_FAIL
    policy = _policy(keywords.pop("errors", None), device) if reports else "ignore"
    out = None if operation == "index_add" else keywords.pop("out", None)
    if not _torch.is_compiling():
        named = {**{f"argument {i + 1}": x for i, x in enumerate(arguments)}, **keywords, "out": out}
        place_of(named)
        _torch.check_dense(named)
    # These two take from `out` what they were not told.
    if operation == "diag_embed" and out is not None and keywords.get("shape") is None:
        keywords["shape"] = _tensor_only(out, "out").shape
    if operation == "searchsorted" and out is not None and keywords.get("out_dtype") is None:
        keywords["out_dtype"] = _tensor_only(out, "out").dtype

    results = getattr(_Arguments(device, policy == "defer"), operation)(*arguments, **keywords)
    if reports:
        info = results[1 if name == "inv" else -1]
        results = results[:1] if name == "inv" else results[:-1]
    if out is not None:
        outs = unpack(out, _RESULTS[name]._fields).values() if len(results) > 1 else [out]
        results = [x if to is None else _copied(x, to) for x, to in zip(results, outs, strict=True)]
    if policy == "raise" and keywords.get("mode") != "fill":
        _raise_for("svd" if name == "svdvals" else name, info)
    return _RESULTS[name](*results) if len(results) > 1 else results[0]


def _copied(result: Tensor, out: Tensor) -> Tensor:
    if _tensor_only(out, "out").shape != result.shape:
        raise ValueError(f"out has shape {list(out.shape)}; expected {list(result.shape)}")
    if out.dtype != result.dtype:
        raise TypeError(f"out has dtype {out.dtype}; expected {result.dtype}")
    return out.copy_(result)
