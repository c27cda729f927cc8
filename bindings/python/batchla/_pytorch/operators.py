"""`torch.ops.batchla`: each operator's kernel, shapes and vmap rule.

They never wait or raise for the data. Those that can fail return `info`, and with `record` also send their
faults to the device's deferred record. Tensors that are computed with arrive in one dtype.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import _det, _errors, _indexing, _inv, _solve, _svd
from . import extension

Tensor = Any
#: The shape and dtype of each output.
Kinds = list[tuple[Sequence[Any], Any]]
VmapRule = Callable[..., tuple[Any, Any]]


def _define(schema: str, kernel: Callable[..., Any], kinds: Callable[..., Kinds], rule: VmapRule) -> Any:
    """`kernel` and `kinds` take the arguments of the schema but `record`."""
    name, signature = schema[: schema.index("(")], schema[schema.index("(") :]
    records = "bool record)" in signature

    def run(*arguments: Any) -> Any:
        with _errors.recording() if records and arguments[-1] else contextlib.nullcontext(), torch.no_grad():
            results = kernel(*arguments[: -1 if records else None])
        return tuple(results) if isinstance(results, tuple) else results

    def fake(*arguments: Any) -> Any:
        results = [
            arguments[0].new_empty(s, dtype=t) for s, t in kinds(*arguments[: -1 if records else None])
        ]
        return tuple(results) if len(results) > 1 else results[0]

    definition = torch.library.custom_op(f"batchla::{name}", run, mutates_args=(), schema=signature)
    definition.register_fake(fake)
    operator = getattr(torch.ops.batchla, name).default
    definition.register_vmap(lambda info, dims, *arguments: rule(operator, info.batch_size, dims, *arguments))
    return operator


def _direct(function: Any) -> Any:
    return function.__wrapped__


def _info(batch: Sequence[Any]) -> tuple[Sequence[Any], Any]:
    return (*batch, 2), torch.int32


def _leading(x: Tensor, dim: int | None, size: int) -> Tensor:
    """With vmap's axis first. One that is missing costs no copy, and a solve sees that it repeats."""
    return x.expand(size, *x.shape) if dim is None else x.movedim(dim, 0)


def _batched(*item_ranks: int) -> VmapRule:
    """The rule of an operator whose first arguments are tensors with broadcasting batch axes."""

    def rule(operator: Any, size: int, dims: Sequence[int | None], *arguments: Any) -> tuple[Any, Any]:
        tensors = [_leading(x, dim, size) for x, dim in zip(arguments[: len(item_ranks)], dims, strict=False)]
        ranks = [x.ndim - 1 - item for x, item in zip(tensors, item_ranks, strict=True)]
        if min(ranks) < 0:
            raise ValueError(f"{operator} got an argument with too few dimensions under vmap")
        aligned = [
            x[(slice(None), *[None] * (max(ranks) - rank))] for x, rank in zip(tensors, ranks, strict=True)
        ]
        results = operator(*aligned, *arguments[len(item_ranks) :])
        return results, (0,) * len(results) if isinstance(results, tuple) else 0

    return rule


def _solution(a: Tensor, b: Tensor) -> Kinds:
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return [((*batch, *b.shape[-2:]), b.dtype), _info(batch)]


def _values(a: Tensor) -> tuple[Sequence[Any], Any]:
    return (*a.shape[:-2], torch.sym_min(*a.shape[-2:])), a.dtype.to_real()


def _decomposition(a: Tensor, full: bool) -> Kinds:
    *batch, m, n = a.shape
    k = torch.sym_min(m, n)
    u, vh = (*batch, m, m if full else k), (*batch, n if full else k, n)
    return [(u, a.dtype), _values(a), (vh, a.dtype), _info(batch)]


inv = _define(
    "inv(Tensor a, bool record) -> (Tensor, Tensor, Tensor)",
    _direct(_inv.inv_ex),
    lambda a: [
        (a.shape, a.dtype),
        _info(a.shape[:-2]),
        (a.shape[:-2], torch.promote_types(a.dtype.to_real(), torch.float32)),
    ],
    _batched(2),
)
solve = _define(
    "solve(Tensor a, Tensor b, bool record) -> (Tensor, Tensor)",
    _direct(_solve.solve_ex),
    _solution,
    _batched(2, 2),
)
lu_factor = _define(
    "lu_factor(Tensor a, bool record) -> (Tensor, Tensor, Tensor)",
    _direct(_solve.lu_factor_ex),
    lambda a: [(a.shape, a.dtype), (_values(a)[0], torch.int32), _info(a.shape[:-2])],
    _batched(2),
)
lu_solve = _define(
    "lu_solve(Tensor lu, Tensor pivots, Tensor b, bool adjoint, bool record) -> (Tensor, Tensor)",
    lambda lu, pivots, b, adjoint: _direct(_solve.lu_solve_ex)(lu, pivots, b, adjoint=adjoint),
    lambda lu, pivots, b, adjoint: _solution(lu, b),
    _batched(2, 1, 2),
)
det = _define("det(Tensor a) -> Tensor", _direct(_det.det), lambda a: [(a.shape[:-2], a.dtype)], _batched(2))
slogdet = _define(
    "slogdet(Tensor a) -> (Tensor, Tensor)",
    _direct(_det.slogdet),
    lambda a: [(a.shape[:-2], a.dtype), (a.shape[:-2], a.dtype.to_real())],
    _batched(2),
)
svd = _define(
    "svd(Tensor a, bool full_matrices, bool record) -> (Tensor, Tensor, Tensor, Tensor)",
    _direct(_svd.svd_ex),
    _decomposition,
    _batched(2),
)
svdvals = _define(
    "svdvals(Tensor a, bool record) -> (Tensor, Tensor)",
    _direct(_svd.svdvals_ex),
    lambda a: [_values(a), _info(a.shape[:-2])],
    _batched(2),
)
pinv = _define(
    "pinv(Tensor a, float? rtol, bool record) -> (Tensor, Tensor)",
    lambda a, rtol: _direct(_svd.pinv_ex)(a, rtol=rtol),
    lambda a, rtol: [(a.mT.shape, a.dtype), _info(a.shape[:-2])],
    _batched(2),
)
polar_factor = _define(
    "polar_factor(Tensor a, bool rotation, bool record) -> (Tensor, Tensor)",
    lambda a, rotation: _direct(_svd.polar_factor_ex)(a, rotation=rotation),
    lambda a, rotation: [(a.shape, a.dtype), _info(a.shape[:-2])],
    _batched(2),
)


def _diagonal_kinds(a: Tensor, offset: int) -> Kinds:
    length = torch.sym_min(a.shape[-2] + min(offset, 0), a.shape[-1] - max(offset, 0))
    return [((*a.shape[:-2], torch.sym_max(length, 0)), a.dtype)]


diagonal = _define(
    "diagonal(Tensor a, int offset) -> Tensor", _direct(_indexing.diagonal), _diagonal_kinds, _batched(2)
)
diag_embed = _define(
    "diag_embed(Tensor v, int offset, SymInt rows, SymInt columns) -> Tensor",
    lambda v, offset, *shape: _direct(_indexing.diag_embed)(v, offset, shape=shape),
    lambda v, offset, *shape: [((*v.shape[:-1], *shape), v.dtype)],
    _batched(1),
)


def _searchsorted_rule(
    operator: Any, size: int, dims: Sequence[Any], a: Tensor, v: Tensor, *rest: Any
) -> Any:
    v = _leading(v, dims[1], size)
    if dims[0] is None and a.ndim == 1:
        return operator(a, v, *rest), 0
    a = _leading(a, dims[0], size)
    return operator(a, v.reshape(size, math.prod(v.shape[1:])) if a.ndim == 2 else v, *rest).reshape(
        v.shape
    ), 0


searchsorted = _define(
    "searchsorted(Tensor a, Tensor v, str side, bool out_int32) -> Tensor",
    lambda a, v, side, narrow: _direct(_indexing.searchsorted)(
        a, v, side, out_dtype="int32" if narrow else None
    ),
    lambda a, v, side, narrow: [(v.shape, torch.int32 if narrow else torch.int64)],
    _searchsorted_rule,
)


def selected_shape(table: Tensor, indices: Tensor, axis: int, batch_dims: int) -> tuple[Any, ...]:
    """`axis` is not negative, here and in the operators."""
    return (*table.shape[:axis], *indices.shape[batch_dims:], *table.shape[axis + 1 :])


def _paired(count: int) -> VmapRule:
    """vmap's axis becomes one more of the axes that pair up. `info` covers all of them."""

    def rule(operator: Any, size: int, dims: Sequence[int | None], *arguments: Any) -> tuple[Any, Any]:
        tensors = [_leading(x, dim, size) for x, dim in zip(arguments[:count], dims, strict=False)]
        axis, batch_dims, *rest = arguments[count:]
        return operator(*tensors, axis + 1, batch_dims + 1, *rest), (0, None)

    return rule


def _index_add(
    target: Tensor, indices: Tensor, source: Tensor, axis: int, dims: int, mode: str, exact: bool
) -> Any:
    sums = target.clone(memory_format=torch.contiguous_format)
    return _direct(_indexing.index_add_ex)(
        sums, indices, source, axis, batch_dims=dims, mode=mode, deterministic=exact
    )


take = _define(
    "take(Tensor a, Tensor indices, int axis, int batch_dims, str mode, bool record) -> (Tensor, Tensor)",
    lambda a, indices, axis, dims, mode: _direct(_indexing.take_ex)(
        a, indices, axis, batch_dims=dims, mode=mode
    ),
    lambda a, indices, axis, dims, mode: [
        (selected_shape(a, indices, axis, dims), a.dtype),
        ((2,), torch.int64),
    ],
    _paired(2),
)
index_add = _define(
    "index_add(Tensor target, Tensor indices, Tensor source, int axis, int batch_dims, str mode, "
    "bool deterministic, bool record) -> (Tensor, Tensor)",
    _index_add,
    lambda target, *_: [(target.shape, target.dtype), ((2,), torch.int64)],
    _paired(3),
)

extension.load()
