"""What the SVD family's cases share to hold their results to LAPACK's error on the hard matrices.
Errors are in units of max(m, n) ulp, and are evaluated in double precision."""

import numpy as np
import pytest
import scipy.linalg

from . import hard, svd
from .accuracy import norm_1, ratio
from .svd import adjoint

#: (dtype, m, n) on both sides of each change of path. The CPU's come first in each list.
EDGES = [
    *[
        ("float64", *shape)
        for shape in [(24, 24), (25, 25), (25, 24), (64, 24), (24, 65), (55, 30), (56, 30)]
    ],
    *[("complex128", *shape) for shape in [(24, 24), (25, 25), (30, 56)]],
    # A thread each, then pairs of columns.
    *[("float32", *shape) for shape in [(1, 1), (2, 2), (3, 3), (6, 6), (7, 7), (8, 4), (4, 9)]],
    *[(dtype, n, n) for dtype in ("float64", "complex64") for n in (4, 5)],
    *[("complex128", n, n) for n in (3, 4)],
    *[(dtype, *shape) for dtype in ("float16", "bfloat16") for shape in [(3, 3), (20, 21), (200, 9)]],
    # Pairs of columns, then a QR first.
    *[("float32", *shape) for shape in [(32, 9), (9, 33), (128, 8), (8, 129), (128, 64), (64, 129)]],
    *[("float64", *shape) for shape in [(40, 20), (20, 41), (700, 12)]],
    *[("complex64", *shape) for shape in [(32, 16), (16, 33)]],
    ("complex128", 130, 33),
    # Pairs of columns, then bisection.
    *[("float32", n, n) for n in (31, 32, 35, 36, 64, 65)],
    *[(dtype, n, n) for dtype in ("float64", "complex64") for n in (23, 24)],
    *[("complex128", n, n) for n in (19, 20)],
]
#: Too large for the emulator: divide and conquer on the CPU; on a GPU, a QR first, and steps with
#: launches of their own.
LARGE_EDGES = [
    *[
        ("float64", *shape)
        for shape in [(127, 127), (128, 128), (256, 256), (257, 257), (384, 65), (65, 385)]
    ],
    *[("complex128", *shape) for shape in [(127, 127), (128, 128), (192, 192), (193, 193), (193, 65)]],
    *[
        ("float32", *shape)
        for shape in [(128, 128), (129, 129), (256, 256), (257, 257), (130, 65), (131, 65)]
    ],
    *[("complex64", *shape) for shape in [(65, 130), (65, 131), (256, 256), (257, 257)]],
    *[("float16", 131, 65), ("bfloat16", 65, 131), ("float32", 129, 300), ("float64", 300, 129)],
]
QUICK = [("float32", 3, 3), ("complex64", 8, 9), ("float16", 21, 5), ("float64", 5, 130), ("float64", 37, 33)]
QUICK_LARGE = [("float64", 128, 128), ("complex128", 30, 56), ("float32", 131, 65), ("float64", 385, 65)]
SHAPES = svd.shapes(QUICK, QUICK_LARGE) + svd.shapes(EDGES, LARGE_EDGES, marks=[pytest.mark.sweep])


def double(x):
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)


def scale(a):
    """The power of two that brings each matrix to about 1."""
    return 2.0 ** -np.frexp(abs(double(a)).max((1, 2), keepdims=True))[1]


def unit(a):
    return max(a.shape[1:]) * svd.ulp(a.dtype)


def factors(a, full=False, driver="gesdd"):
    each = [scipy.linalg.svd(x, full, lapack_driver=driver) for x in hard.for_lapack(a)]
    return [np.stack(factor) for factor in zip(*each, strict=True)]


def reference(a):
    """The factors of the scaled matrices. In double precision they are no better than the LAPACK result that
    we are compared with, so they come by another method and in another order, which lets its error show."""
    u, s, vh = factors((double(a) * scale(a))[:, ::-1, ::-1], driver="gesvd")
    return np.ascontiguousarray(u[:, ::-1]), s, np.ascontiguousarray(vh[:, :, ::-1])


def orthogonality(a, q):
    q = double(q if q.shape[1] >= q.shape[2] else adjoint(q))
    return norm_1(np.eye(q.shape[2]) - adjoint(q) @ q) / unit(a)


def backward_error(a, rebuilt):
    scaled = double(a) * scale(a)
    return ratio(norm_1(scaled - rebuilt), norm_1(scaled) * unit(a))


def compare(names, info, errors, ours, lapacks):
    """`errors` gives named test ratios for some results. LAPACK's are first rounded as ours are."""
    assert not info.any(), {
        name: slots.tolist() for name, slots in zip(names, info, strict=True) if slots.any()
    }
    lapacks = errors(*(x.astype(like.dtype) for x, like in zip(lapacks, ours, strict=True)))
    ours = errors(*ours)
    labels = [f"{name}: {kind}" for kind in ours for name in names]
    hard.assert_as_good_as_lapack(*(np.concatenate([*x.values()]) for x in (ours, lapacks)), labels)
