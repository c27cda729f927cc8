"""`batchla_svd`, `batchla_pinv` and `batchla_polar_factor` on a target, their sizes, and their checks."""

import numpy as np
import pytest

from batchla import PinvResult, PolarFactorResult, SVDExResult

from . import matrices
from .accuracy import assert_accurate, norm_1, precise, ratio
from .capi import PINV, POLAR_FACTOR, SVD

#: One shape for each of our own kernels and each way of using it.
PATHS = [
    ("float32", 3, 3),  # a thread each
    ("complex64", 2, 4),
    ("float32", 8, 9),  # pairs of columns, several matrices in a warp
    ("float16", 21, 5),
    ("complex128", 20, 19),  # several warps
    ("float64", 37, 33),  # bisection
    ("float64", 300, 3),  # a QR first
    ("complex64", 9, 300),  # in two levels
]
#: Too large for the emulator: bisection after a QR, and with steps that have launches of their own.
LARGE_PATHS = [
    ("float32", 140, 65),
    ("float32", 250, 243),
    ("complex64", 66, 150),
    ("complex64", 130, 140),
    ("float64", 129, 135),
    ("float64", 390, 65),
    ("complex128", 65, 200),
]
#: The least shapes that an H100 gives to cuSOLVER, on each of its two routes.
VENDOR_PATHS = [("complex64", 1025, 1025), ("complex128", 513, 520)]


def shapes(own, large=(), gpu_only=(), marks=()):
    """Parameters of `target`, `dtype`, `m` and `n`. The emulator runs and compiles slowly."""
    listed = [pytest.param("emulator", *case, marks=[pytest.mark.emulator, *marks]) for case in own]
    listed += [pytest.param("cpu", *case, marks=marks) for case in (*own, *large)]
    listed += [
        pytest.param("gpu", *case, marks=[pytest.mark.gpu, *marks]) for case in (*own, *large, *gpu_only)
    ]
    return listed


def cases(*lists, **options):
    return pytest.mark.parametrize(
        ("target", "dtype", "m", "n"), shapes(*lists, **options), indirect=["target"]
    )


on_own_paths = cases(PATHS)
on_each_path = cases(PATHS, LARGE_PATHS)


def value_dtype(dtype):
    return np.empty(0, dtype).real.dtype


def _run(target, operation, values, items, layouts, launch=None, **options):
    """Also checks that nothing but the outputs' elements changed."""
    a, batch = target.place(values, layouts[0]), values.shape[:-2]
    outputs = [
        None if item is None else target.blank((*batch, *item), dtype, layouts[1])
        for item, dtype in (*items, ((2,), "int32"))
    ]
    target.call(operation, a, *outputs, launch=launch, **options)
    assert a.is_untouched()
    return [output and output.read() for output in outputs]


def decompose(target, values, full=False, *, u=True, vh=True, layouts=("contiguous",) * 2, launch=None):
    (m, n), dtype = values.shape[-2:], values.dtype
    k = min(m, n)
    items = [
        ((m, m if full else k) if u else None, dtype),
        ((k,), value_dtype(dtype)),
        ((n if full else k, n) if vh else None, dtype),
    ]
    return SVDExResult(*_run(target, SVD, values, items, layouts, launch))


def pseudo_invert(target, values, rtol=None, layouts=("contiguous",) * 2):
    options = {} if rtol is None else {"has_rtol": 1, "rtol": rtol}
    return PinvResult(*_run(target, PINV, values, [(values.shape[:-3:-1], values.dtype)], layouts, **options))


def polar(target, values, rotation=False, layouts=("contiguous",) * 2):
    items = [(values.shape[-2:], values.dtype)]
    return PolarFactorResult(*_run(target, POLAR_FACTOR, values, items, layouts, rotation=rotation))


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def ulp(dtype):
    return 2 * matrices.eps(dtype)


def default_rtol(dtype, d):
    """The pseudo-inverse's cut-off, as the manual states it."""
    return min(max(d * ulp(matrices.real_dtype(dtype)), ulp(dtype) / 8), 2.0**-10)


def orthogonality_ratio(q, d):
    """|I - Q^H Q| / (d ulp)"""
    wide = precise(q)
    return ratio(norm_1(np.eye(q.shape[-1]) - adjoint(wide) @ wide), d * ulp(q.dtype))


def assert_signs(vh):
    """Rounding may move an entry across 0.9 of the largest, so any that may be the first will do."""
    size, slack = np.abs(precise(vh)), 8 * ulp(vh.dtype)
    bar = 0.9 * size.max(-1, keepdims=True, initial=0)
    is_past = np.cumsum(size > bar * (1 + slack), -1) - (size > bar * (1 + slack)) > 0
    may_lead = (size >= bar * (1 - slack)) & ~is_past
    assert (may_lead & (precise(vh).real > 0) & (precise(vh).imag == 0)).any(-1).all()


def assert_decomposes(a, result, names=None):
    """|A - U S Vh| / (d |A| ulp), both orthogonality ratios, the order, the signs and `info`."""
    u, s, vh, info = result
    assert not info.any(), [(names[i[0]] if names else i, info[tuple(i)]) for i in np.argwhere(info)]
    d, k = max(a.shape[-2:]), s.shape[-1]
    rebuilt = precise(u[..., :k]) * precise(s)[..., None, :] @ precise(vh[..., :k, :])
    assert_accurate(ratio(norm_1(precise(a) - rebuilt), d * norm_1(precise(a)) * ulp(a.dtype)), names)
    assert_accurate(orthogonality_ratio(u, d), names)
    assert_accurate(orthogonality_ratio(adjoint(vh), d), names)
    assert (np.diff(precise(s)) <= 0).all()
    assert (precise(s) >= 0).all()
    assert_signs(vh)


def random(seed, shape, dtype):
    return matrices.gaussian(np.random.default_rng(seed), shape, dtype).astype(dtype)


def kinds(m, n, dtype, few=False):
    """Names, and a stack of m x n matrices. `few` keeps the hardest kinds alone."""
    rng, k = np.random.default_rng([m, n]), min(m, n)
    worst = 0.1 / matrices.eps(dtype)

    def prescribed(values):
        return matrices.with_spectrum(rng, values, m, n, dtype)

    def embedded(square):
        return np.pad(square, [(0, m - k), (0, n - k)])

    def grades(count):
        return worst ** -np.linspace(0, 1, count)

    tame, noise = prescribed(np.linspace(2, 1, k)), matrices.gaussian(rng, (m, n), dtype)
    edge = 2.0 ** (matrices.limits(dtype).maxexp - (10 if dtype == "float16" else 14))
    made = {
        "random": noise,
        "zero": np.zeros((m, n)),
        "ones": np.ones((m, n)),
        "graded rows": grades(m)[:, None] * tame,
        "graded columns": tame * grades(n),
    }
    if not few:
        made |= {
            "diagonal": embedded(np.diag(grades(k) * np.sign(rng.standard_normal(k)))),
            "permutation": embedded(np.eye(k))[rng.permutation(m)],
            "orthonormal": prescribed(np.ones(k)),
            "zero rows": noise * (np.arange(m) >= m - k // 2)[:, None],
            "repeated columns": noise[:, np.arange(n) // 2],
            "near overflow": tame * edge,
            "near underflow": noise / edge,
        }
        ranks = range(1, k) if k <= 9 else (1, 2, k // 2, k - 1)
        made |= {f"rank {rank}": prescribed(np.linspace(2, 1, rank)) for rank in ranks}
        for condition in (worst**0.5, worst):
            for name, values in matrices.spectra(k, condition).items():
                made[f"{name}, condition {condition:.0e}"] = prescribed(values)
        r = np.linalg.qr(matrices.with_spectrum(rng, grades(k), k, k, dtype))[1]
        made["upper"], made["lower"] = embedded(r), embedded(r.T)
    return list(made), np.stack(list(made.values())).astype(dtype)
