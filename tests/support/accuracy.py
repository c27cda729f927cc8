"""LAPACK-style test ratios, evaluated in higher precision."""

import numpy as np

from .matrices import eps

THRESHOLD = 30


def precise(x):
    if x.dtype.kind == "c":
        return x.astype(np.clongdouble if x.itemsize == 16 else np.complex128)
    return x.astype(np.longdouble if x.itemsize == 8 else np.float64)


def norm_1(x):
    return np.abs(x).sum(-2).max(-1, initial=0)


def norm_inf(x):
    return np.abs(x).sum(-1).max(-1, initial=0)


def ratio(error, scale):
    """NaN fails any threshold; 0 / 0 passes."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(error == 0, 0, error / scale).astype(np.float64)


def inverse_ratio(a, x, rows=slice(None)):
    """|I - X A| / (n |A| |X| eps), on some rows of X"""
    n, unit = a.shape[-1], eps(a.dtype)
    a, x = precise(a), precise(x[..., rows, :])
    return ratio(norm_1(np.eye(n)[rows] - x @ a), n * (norm_1(a) * norm_1(x)) * unit)


def assert_accurate(ratios, names=None):
    failures = {
        names[i] if names else i: value for i, value in enumerate(ratios.flat) if not value < THRESHOLD
    }
    assert not failures, dict(list(failures.items())[:10])


def same_bits(x, y):
    return x.shape == y.shape and x.dtype == y.dtype and x.tobytes() == y.tobytes()


def is_nan(x):
    """Whether every value is NaN, in both parts if complex."""
    x = precise(np.asarray(x))
    return bool(np.isnan(x.real).all() and (x.dtype.kind != "c" or np.isnan(x.imag).all()))
