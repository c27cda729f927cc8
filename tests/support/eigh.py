"""The Hermitian eigenproblem and matrix functions on a target, and LAPACK's test ratios for them."""

import ctypes
from ctypes import c_void_p

import numpy as np
import pytest
import scipy.linalg

from batchla import _abi, _plans
from batchla._table import TABLE

from . import hard
from .accuracy import norm_1, precise, ratio
from .capi import EIGH, HERMITIAN_FUNCTION
from .cholesky import adjoint, hermitian, only, wide
from .jobs import Output, info
from .lu import _call
from .matrices import eps, gaussian, real_dtype
from .svd import shapes
from .target import succeed

POWER, LOG, EXP, PINV = range(4)
#: From this order, single precision needs a workspace on an H100.
WORKSPACE_ORDER = 129

#: One order for each kernel and method, and for each way of laying a matrix over its threads.
PATHS = [
    ("float32", 3),
    ("float32", 13),
    ("float32", 40),
    ("bfloat16", 7),
    ("float64", 20),
    ("complex64", 4),
    ("complex64", 27),
    ("complex128", 33),
]
#: Both sides of each change of path, on a GPU and on the CPU.
EDGES = {
    "float16": [1, 8, 9, 33],
    "float32": [1, 2, 4, 8, 9, 16, 17, 24, 25, 32, 33, 64, 65, 97, 128, 129, 233, 300],
    "float64": [2, 3, 8, 9, 16, 17, 32, 33, 64, 65, 128, 161],
    "complex64": [2, 8, 9, 33, 64, 65],
    "complex128": [5, 6, 8, 9, 17, 32, 113],
}


def hard_shapes(paths):
    """These by default, and the edges in the sweep."""
    edges = [(dtype, n, n) for dtype, orders in EDGES.items() for n in orders]
    return shapes([(dtype, n, n) for dtype, n in paths]) + shapes(edges, marks=[pytest.mark.sweep])


def value_dtype(dtype):
    return real_dtype(dtype) if np.dtype(dtype).kind == "c" else dtype


def _status(a):
    return (*a.shape[:-2], 2), "int32"


def eigh(target, a, **options):
    """w, v, info"""
    outputs = [(a.shape[:-1], value_dtype(a.dtype)), (a.shape, a.dtype), _status(a)]
    return _call(target, EIGH, [a], outputs, **options)


def eigvalsh(target, a, **options):
    """w, info"""
    w, status = target.blank(a.shape[:-1], value_dtype(a.dtype)), target.blank(*_status(a))
    target.call(EIGH, target.place(a), w, None, status, **options)
    return w.read(), status.read()


def function(target, a, code, **options):
    """out, info"""
    options |= {"has_rtol": 1} if "rtol" in options else {}
    return _call(target, HERMITIAN_FUNCTION, [a], [(a.shape, a.dtype), _status(a)], function=code, **options)


def svd(target, a):
    """u, s, vh, info. This operation has no export of its own."""
    kinds = [(a.shape, a.dtype), (a.shape[:-1], value_dtype(a.dtype)), (a.shape, a.dtype), _status(a)]
    placed = [target.place(a), *(target.blank(*kind) for kind in kinds)]
    plan = _plans.create(TABLE["hermitian_svd"], target.device, dict(enumerate(x.tensor for x in placed)), ())
    try:
        succeed(
            _abi.plan_run(plan, (c_void_p * 5)(*(x.address for x in placed)), ctypes.pointer(_abi.Launch()))
        )
        return [x.read() for x in placed[1:]]
    finally:
        _abi.plan_destroy(plan)


def with_values(rng, values, dtype):
    """A matrix for each row of eigenvalues."""
    q = np.linalg.qr(gaussian(rng, (*values.shape, values.shape[-1]), dtype))[0]
    return hermitian((q * values[..., None, :] @ adjoint(q)).astype(dtype))


def tame(count, n, dtype="float32"):
    """Positive definite, with distinct eigenvalues."""
    return with_values(np.random.default_rng(n), np.tile(np.linspace(0.5, 2, n), (count, 1)), dtype)


def clustered(rng, count, n, dtype):
    """Each has a few distinct eigenvalues, zero perhaps among them, which are spread by up to 1,000 ulp."""
    centres = rng.integers(-2, 3, (count, 3)) / 2
    values = np.take_along_axis(centres, rng.integers(0, rng.integers(1, 4, (count, 1)), (count, n)), 1)
    spread = eps(dtype) * rng.choice([0, 0, 0.1, 1, 30, 1000], (count, 1))
    return with_values(rng, values + spread * rng.standard_normal((count, n)), dtype)


def hard_hermitian(names, a):
    """Each hard matrix's lower triangle, its upper one where that differs, and some spectra."""
    (n, dtype), rng = (a.shape[-1], a.dtype), np.random.default_rng(a.shape[-1])
    lower, upper = hermitian(a), hermitian(adjoint(a))
    differs = (wide(lower) != wide(upper)).any((1, 2)) & np.array(
        ["up" in name or "Kahan" in name for name in names]
    )
    spectra = {
        "graded values": np.geomspace(1, eps(dtype), n),
        "twelve decades, both signs": np.geomspace(1, 1e-12, n) * (-1) ** np.arange(n),
        "two values": 1.0 + (np.arange(n) % 2),
        "one value apart": 1.0 + (np.arange(n) == 0),
    }
    stack = np.concatenate([lower, upper[differs], with_values(rng, np.array([*spectra.values()]), dtype)])
    return [*names, *(f"{name}, upper" for name in np.array(names)[differs]), *spectra], stack


def errors(a, w, v):
    """|A - V W Vᴴ| / (n |A| ulp) and |I - Vᴴ V| / (n ulp), as xSYT21"""
    n, a, w, v, unit = a.shape[-1], precise(a), precise(w), precise(v), 2 * a.shape[-1] * eps(a.dtype)
    residual = ratio(norm_1(a - v * w[..., None, :] @ adjoint(v)), norm_1(a) * unit)
    return np.stack([residual, ratio(norm_1(np.eye(n) - adjoint(v) @ v), unit)])


def by_lapack(a):
    """w and v, computed as batchla's types are, and rounded to them."""
    w, v = zip(*(scipy.linalg.eigh(x, driver="ev") for x in hard.for_lapack(a)), strict=True)
    return np.stack(w).astype(value_dtype(a.dtype)), np.stack(v).astype(a.dtype)


def assert_ordered_and_signed(w, v):
    assert (np.diff(wide(w)) >= 0).all()
    # Rounding may move an entry across the bar.
    size, slack = np.abs(wide(v)), 8 * eps(v.dtype)
    bar, is_positive = 0.9 * size.max(-2, keepdims=True), (wide(v).imag == 0) & (wide(v).real > 0)
    is_past = np.cumsum(size > bar * (1 + slack), -2) - (size > bar * (1 + slack)) > 0
    assert (is_positive & (size >= bar * (1 - slack)) & ~is_past).any(-2).all()


def assert_is_decomposition(names, a, w, v):
    assert_ordered_and_signed(w, v)
    for ours, lapacks in zip(errors(a, w, v), errors(a, *by_lapack(a)), strict=True):
        hard.assert_as_good_as_lapack(ours, lapacks, names)


def assert_decomposes(target, names, a):
    w, v, status = eigh(target, only(a))
    assert not status.any()
    assert_is_decomposition(names, a, w, v)


def reference(a, f):
    """V f(W) Vᴴ in double precision."""
    w, v = np.linalg.eigh(wide(a))
    return v * f(w)[..., None, :] @ adjoint(v)


def assert_function_is_right(target, names, a, f, code, **options):
    """For eigenvalues at which f is well conditioned. The error counts against |f(A)|, or 1 if that is
    more."""
    out, status = function(target, only(a), code, **options)
    assert not status.any()
    assert np.array_equal(wide(out), adjoint(wide(out)))
    exact, (w, v) = reference(a, f), by_lapack(hard.for_lapack(a))
    unit = 2 * a.shape[-1] * eps(a.dtype) * np.maximum(norm_1(exact), 1)
    results = out, (v * f(w)[..., None, :] @ adjoint(v)).astype(a.dtype)
    hard.assert_as_good_as_lapack(*(ratio(norm_1(wide(x) - exact), unit) for x in results), names)


def hard_between(names, a, low, high):
    """The hard matrices, scaled and shifted so that their eigenvalues lie in this range."""
    names, a = hard_hermitian(names, a)
    norms = np.abs(np.linalg.eigvalsh(wide(a))).max(-1)[:, None, None]
    unit = wide(a) / np.where(norms == 0, 1, norms)
    return names, hermitian(
        ((high - low) / 2 * unit + (high + low) / 2 * np.eye(a.shape[-1])).astype(a.dtype)
    )


def function_tensors(count, m, n):
    return [tame(count, n), Output((count, n, n)), info(count)]


def function_kernels(shapes):
    """Gives a case's `load_kernels`. The functions share their kernels, so each case takes some."""

    def load_kernels(target):
        for dtype, n in shapes:
            a = target.described(dtype, 99, n, n)
            target.workspace_size(HERMITIAN_FUNCTION, a, a, None)

    return load_kernels


def symmetric(x):
    """Hermitian matrices from any, in any framework."""
    return (x + x.swapaxes(-1, -2).conj()) / 2
