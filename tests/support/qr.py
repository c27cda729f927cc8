"""`batchla_qr` and `batchla_lstsq` on a target, their sizes, and their checks. Errors are in units of
max(m, n) ulp, and are evaluated in double precision."""

import numpy as np
import pytest
import scipy.linalg

from batchla import LstsqExResult, QRExResult

from . import hard, svd
from .accuracy import norm_1, ratio
from .capi import LSTSQ, QR
from .hard_svd import compare, double, reference, scale, unit
from .matrices import real_dtype
from .svd import adjoint

#: One shape for each way of laying a matrix over threads, and for each use of the workspace.
FUSED = [
    ("float32", 3, 3),  # a thread each
    ("complex64", 16, 9),  # several matrices in a warp
    ("float16", 21, 5),
    ("float64", 60, 41),  # several warps
]
STAGED = [
    ("float32", 600, 3),  # one panel, in two levels
    ("complex128", 261, 19),  # two panels, whose last chunk is shorter than its top
]
WIDE = [("float32", 3, 600), ("complex128", 19, 261)]
PATHS = FUSED + STAGED + WIDE
#: With counts. On an H100: tall chunks in narrow slabs and in wide ones, then usual chunks in wide slabs.
BATCHES = [("float32", 2, 1100, 70), ("float32", 20, 1100, 70), ("float64", 40, 300, 70)]
on_batches = pytest.mark.parametrize(
    ("dtype", "count", "m", "n"),
    [pytest.param(*batch, marks=[pytest.mark.sanitize, pytest.mark.slow_to_emulate]) for batch in BATCHES],
)

#: Both sides of each change of path, and the benchmark's shapes. The CPU's come first.
EDGES = [
    *[("float32", n, n) for n in (55, 56)],
    *[("float64", *shape) for shape in [(39, 39), (40, 40), (300, 8), (300, 9), (65, 65), (6, 6), (7, 7)]],
    *[("float32", n, n) for n in (1, 2, 4, 5, 8, 9, 13, 16, 17, 32, 33, 64, 65, 128, 129)],
    *[("float32", *shape) for shape in [(16, 3), (64, 7), (128, 16), (128, 64), (256, 16), (257, 16)]],
    *[
        ("float32", *shape)
        for shape in [(7, 1), (1, 7), (5, 9), (33, 70), (1024, 32), (1100, 64), (300, 130)]
    ],
    *[("float64", *shape) for shape in [(8, 8), (32, 32), (128, 128), (70, 300)]],
    *[("complex64", *shape) for shape in [(8, 8), (4, 7), (64, 64), (290, 40)]],
    *[("complex128", *shape) for shape in [(2, 2), (33, 33), (128, 128)]],
    *[(dtype, *shape) for dtype in ("float16", "bfloat16") for shape in [(3, 3), (20, 21), (270, 70)]],
]
LARGE_EDGES = [("float32", 193, 193), ("float64", 260, 257), ("complex64", 200, 300), ("float32", 4096, 64)]
SHAPES = svd.shapes(PATHS, [("float32", 130, 70)]) + svd.shapes(EDGES, LARGE_EDGES, marks=[pytest.mark.sweep])


def on(shapes):
    return svd.cases(shapes, marks=[pytest.mark.sanitize])


def _run(target, operation, inputs, batch, items, layouts, **options):
    """Also checks that nothing but the outputs' elements changed."""
    placed = [target.place(x, layouts[0]) for x in inputs]
    outputs = [x and target.blank((*batch, *x[0]), x[1], layouts[1]) for x in (*items, ((2,), "int32"))]
    target.call(operation, *placed, *outputs, **options)
    assert all(x.is_untouched() for x in placed)
    return [output and output.read() for output in outputs]


def factor(target, a, mode="reduced", layouts=("contiguous",) * 2):
    (m, n), complete = a.shape[-2:], mode == "complete"
    k = m if complete else min(m, n)
    items = [None if mode == "r" else ((m, k), a.dtype), ((k, n), a.dtype)]
    return QRExResult(*_run(target, QR, [a], a.shape[:-2], items, layouts, complete=complete))


def solve(target, a, b, rtol=None, layouts=("contiguous",) * 2):
    batch, k = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), b.shape[-1:] if b.ndim > 1 else ()
    items = [((a.shape[-1], *k), a.dtype), (k, real_dtype(a.dtype)), ((), "int32")]
    options = {} if rtol is None else {"has_rtol": 1, "rtol": rtol}
    return LstsqExResult(*_run(target, LSTSQ, [a, b], batch, items, layouts, **options))


def factor_errors(a, q, r):
    """As LAPACK's xQRT01, but each column of A is held to its own size."""
    sizes = 2.0 ** -np.frexp(abs(double(a)).max(1, keepdims=True))[1]
    scaled, q = double(a) * sizes, double(q)
    columns = ratio(abs(scaled - q @ (double(r) * sizes)).sum(1), abs(scaled).sum(1) * unit(a))
    return {"Q R": columns.max(1), "Q": norm_1(np.eye(q.shape[2]) - adjoint(q) @ q) / unit(a)}


def assert_factors(names, a, result, mode="reduced"):
    """As good as LAPACK's, and of the promised form."""
    q, r, info = result
    each = [scipy.linalg.qr(x, mode="full" if mode == "complete" else "economic") for x in hard.for_lapack(a)]
    lapacks = [np.stack(part) for part in zip(*each, strict=True)]
    compare(names, info, lambda q, r: factor_errors(a, q, r), (q, r), lapacks)
    diagonal = double(r).diagonal(0, 1, 2)
    assert not np.tril(double(r), -1).any()
    assert not diagonal.imag.any()
    assert not np.signbit(diagonal.real).any()


def gelsd(a, b, rtol):
    """The solutions and ranks."""
    pairs = zip(hard.for_lapack(a), hard.for_lapack(b), strict=True)
    # SciPy also sums the residuals, which are not used and may overflow.
    with np.errstate(over="ignore", invalid="ignore"):
        each = [scipy.linalg.lstsq(*pair, cond=rtol, lapack_driver="gelsd") for pair in pairs]
    return np.stack([x[0] for x in each]), np.array([x[2] for x in each])


def assert_solution(names, a, b, result, rtol=None):
    """As good as that of LAPACK's gelsd. A value that is close to the cut-off may fall on either side."""
    x, residuals, rank, info = result
    rtol = svd.default_rtol(a.dtype, max(a.shape[1:])) if rtol is None else rtol
    (u, s, vh), sizes = reference(a), scale(a)
    right = double(b) * sizes

    def errors(x, rank):
        """Over the first-order bound for an error of one unit in A."""
        kept = np.arange(s.shape[1]) < rank[:, None]
        parts = (adjoint(u) @ right) * kept[..., None]
        exact, left = adjoint(vh) @ (parts / np.where(kept, s, 1)[..., None]), right - u @ parts
        last, dropped = np.where(kept, s, np.inf).min(1)[:, None], np.where(kept, 0, s).max(1)[:, None]
        size, rest = np.linalg.norm(exact, axis=1), np.linalg.norm(left, axis=1)
        bound = unit(a) * s[:, :1] / (last - dropped) * (size + rest / last)
        return {"X": ratio(np.linalg.norm(double(x) - exact, axis=1), bound).max(1)}

    compare(names, info, errors, (x, rank), gelsd(a, b, rtol))
    least, most = ((s > factor * rtol * s[:, :1]).sum(1) for factor in (2, 0.5))
    assert not {name for name, is_off in zip(names, (rank < least) | (rank > most), strict=True) if is_off}

    norms = np.linalg.norm(right - double(a) * sizes @ double(x), axis=1)
    slack = 4 * unit(a) * (np.linalg.norm(right, axis=1) + s[:, :1] * np.linalg.norm(double(x), axis=1))
    with np.errstate(over="ignore", under="ignore"):
        low, high = (
            ((np.maximum(norms + d, 0) / sizes[:, 0]) ** 2).astype(residuals.dtype) for d in (-slack, slack)
        )
    is_right = (low - np.finfo(low.dtype).tiny <= residuals) & (residuals <= high + np.finfo(low.dtype).tiny)
    assert not {name for name, columns in zip(names, is_right, strict=True) if not columns.all()}
