"""The fused gradients through the C API, and the package's composed ones on NumPy arrays."""

import contextlib
import types
from ctypes import c_void_p

import numpy as np

import batchla
from batchla import _abi, _plans
from batchla._derivatives import cholesky, determinants, elimination, spectral, svd_products  # noqa: F401
from batchla._derivatives.rule import RULES
from batchla._table import TABLE

from .svd import adjoint
from .target import succeed


@contextlib.contextmanager
def planned(target, name, tensors, options=()):
    """`name` is a gradient's, or that of its operation. `tensors` has None for each input that is omitted."""
    given = {position: x for position, x in enumerate(tensors) if x is not None}
    plan = _plans.create(TABLE[name if "vjp" in name else f"{name}_vjp"], target.device, given, options)
    try:
        yield plan
    finally:
        _abi.plan_destroy(plan)


def fused(target, name, inputs, shape, *options, layout="contiguous"):
    placed = [x if x is None else target.place(x, layout) for x in inputs]
    placed.append(target.blank(shape, inputs[0].dtype, layout))
    data, monitor = (c_void_p * len(placed))(*(x and x.address for x in placed)), target.monitor()
    with planned(target, name, [x and x.tensor for x in placed], options) as plan:
        succeed(_abi.plan_run(plan, data, _abi.Launch(monitor=monitor.address)))
        target.wait()
    assert not list(monitor.take_all())
    assert all(x.is_untouched() for x in placed[:-1] if x)
    return placed[-1].read()


_CALLS = {
    "matmul": lambda a, b, add, alpha, *_: (alpha or 1) * (a @ b) + (0 if add is None else add),
    "diagonal": batchla.diagonal,
    "diag_embed": lambda v, *_: batchla.diag_embed(v),
    "inv": batchla.inv_ex,
    "solve_triangular": lambda a, b, upper, right, unit, conjugate: batchla.solve_triangular_ex(
        a.conj() if conjugate else a, b, upper=upper, left=not right, unitriangular=unit
    ),
    "slogdet": batchla.slogdet,
    "svd": batchla.svd_ex,
}
_NUMPY = types.SimpleNamespace(
    **{name: getattr(np, name) for name in ("where", "amax", "finfo", "tril")},
    call=lambda name, *arguments: _CALLS[name](*arguments),
    apply=lambda rule, *arguments: rule.forward(_NUMPY, *arguments),
    fused=lambda *_: None,
    is_differentiated=lambda *_: False,
    adjoint=adjoint,
    concat=np.concatenate,
    cast=np.astype,
    constant=np.asarray,
    is_complex=np.iscomplexobj,
    zeros=lambda shape, like: np.zeros(shape, like.dtype),
    eye=lambda n, like: np.eye(n, dtype=like.dtype),
    part=lambda x, axis, start, stop: x.take(np.arange(start, stop), axis),
)


def composed(name, arrays, *options, core_on=None):
    """With a target, the core of the SVD's gradient is fused there."""

    def only_the_core(operation, inputs, *_):
        return fused(core_on, operation, inputs, inputs[0].shape) if operation == "svd_vjp_core" else None

    xp = types.SimpleNamespace(**vars(_NUMPY) | {"fused": only_the_core}) if core_on else _NUMPY
    with np.errstate(all="ignore"):
        return RULES[name](xp, [arrays[0].shape, *options], arrays[0].dtype).vjp(*arrays)


def load_kernels(target):
    """Each kernel, for a lone thread and for a group."""
    for dtype, real, n in (("float32", "float32", 3), ("complex64", "float32", 12)):
        a, s, g = target.described(dtype, 9, n, n), target.described(real, 9, n), target.described(dtype, 9)
        calls = {"svd": [a, s, a, a, s, a, a], "polar_factor": [a] * 4, "inv": [a] * 3, "slogdet": [a, g, a]}
        for name, tensors in (
            calls | {"cholesky": [a] * 3, "svd_vjp_core": [a, a, s, target.described(dtype, 9, n), s, a]}
        ).items():
            with planned(target, name, tensors, [n == 3] * (name == "polar_factor")):
                pass
