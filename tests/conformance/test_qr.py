"""`batchla_qr` on each back end."""

import numpy as np
import pytest

from batchla._abi import INFO_NONFINITE, INFO_OVERFLOW
from support import hard, qr, svd
from support.accuracy import is_nan, same_bits
from support.capi import QR
from support.matrices import gaussian, limits
from support.target import LAYOUTS, Refused

G = np.float32([[3, -1], [4, 7]])


def random(dtype, *shape):
    return gaussian(np.random.default_rng(shape), shape, dtype).astype(dtype)


@pytest.mark.parametrize("size", [1, 1e30, 1e-30])
def test_known_factors_at_any_scale(target, size):
    q, r, info = qr.factor(target, G * np.float32(size))
    np.testing.assert_allclose(q, [[0.6, -0.8], [0.8, 0.6]], 1e-6)
    np.testing.assert_allclose(r, np.array([[5, 5], [0, 5]]) * size, 1e-6)
    assert not info.any()


def test_a_zero_column_leaves_q_orthonormal(target):
    a = np.float32([[[0, 3], [0, 4]]])
    qr.assert_factors(["zero column"], a, qr.factor(target, a))


def test_what_a_gram_matrix_would_lose(target):
    r = qr.factor(target, np.float32([[1, 1], [1e-4, 0], [0, 1e-4]]), "r").R
    np.testing.assert_allclose(r[1, 1], 1.414213e-4, 1e-6)


@qr.on_batches
def test_tall_matrices_in_short_and_long_batches(target, dtype, count, m, n):
    a = random(dtype, count, m, n)
    qr.assert_factors(np.arange(count), a, qr.factor(target, a))


def test_a_wide_matrix(target):
    r = qr.factor(target, np.float32([[3, -1, 2], [4, 7, 1]])).R
    np.testing.assert_allclose(r, [[5, 5, 2], [0, 5, -1]], 1e-6)


@qr.on([qr.FUSED[0], qr.STAGED[0]])
def test_a_triangle_is_its_own_r_over_the_whole_range(target, dtype, m, n):
    a = np.zeros((m, n), dtype)
    a[:3] = [[limits(dtype).max, 1, 2], [0, -limits(dtype).smallest_subnormal, 3], [0, 0, 0.1]]
    q, r, info = qr.factor(target, a)
    signs = np.float32([1, -1, 1])
    assert np.array_equal(q, np.eye(m, n) * signs)
    assert np.array_equal(r, signs[:, None] * a[:3])
    assert not info.any()


@qr.on([*qr.FUSED[1:3], *qr.STAGED, ("bfloat16", 258, 2)])
def test_complete_factors(target, dtype, m, n):
    names, a = hard.matrices(m, n, dtype)
    chosen = slice(None, None, 1 if m < 100 else 21)
    qr.assert_factors(names[chosen], a[chosen], qr.factor(target, a[chosen], "complete"), "complete")


@qr.on([qr.FUSED[0], *qr.STAGED, *qr.WIDE])
def test_r_alone_is_the_same_r(target, dtype, m, n):
    a = random(dtype, 3, m, n)
    assert same_bits(qr.factor(target, a, "r").R, qr.factor(target, a).R)


@qr.on(qr.PATHS)
def test_the_layout_changes_no_bit(target, dtype, m, n):
    a = random(dtype, 2, 3, m, n)
    expected = qr.factor(target, a)
    for layouts in zip(LAYOUTS, reversed(LAYOUTS), strict=True):
        assert all(map(same_bits, qr.factor(target, a, layouts=layouts), expected)), layouts


@qr.on(qr.PATHS)
def test_failed_and_extreme_matrices_leave_their_neighbours_bits(target, dtype, m, n):
    count = 70 if m * n < 200 else 9
    a = np.repeat(random(dtype, 1, m, n), count, 0)
    a[1, -1, -1], a[2, 0, 0], a[3, -1, 0], a[count - 2, 0, -1] = np.nan, np.inf, np.nan, -np.inf
    a[4, :, 0], a[5] = limits(dtype).max, a[5] * limits(dtype).tiny
    q, r, info = qr.factor(target, a)
    faults = dict.fromkeys([1, 2, 3, count - 2], (INFO_NONFINITE, 0)) | {4: (0, INFO_OVERFLOW)}
    assert [tuple(slots) for slots in info] == [faults.get(i, (0, 0)) for i in range(count)]
    alone = qr.factor(target, a[0])
    for i in set(range(count)) - {5}:
        for result, expected in ((q[i], alone.Q), (r[i], alone.R)):
            assert is_nan(result) if i in faults else same_bits(result, expected), i


@svd.cases([("float32", 0, 3), ("float32", 3, 0), ("float32", 0, 0), ("float32", 600, 0)])
def test_empty_matrices(target, dtype, m, n):
    for mode in ("reduced", "complete", "r"):
        q, _, info = qr.factor(target, np.empty((2, m, n), dtype), mode)
        assert mode != "complete" or (q == np.eye(m)).all()
        assert not info.any()
    assert qr.factor(target, np.empty((0, 3, 3), dtype)).Q.shape == (0, 3, 3)


def test_shapes_follow_the_option(target):
    a, square, r = (target.described("float32", *shape) for shape in [(5, 2), (5, 5), (2, 2)])
    with pytest.raises(Refused, match=r"SHAPE.*q has shape \[5, 5\]; expected \[5, 2\]"):
        target.workspace_size(QR, a, square, r, None)
    with pytest.raises(Refused, match=r"SHAPE.*r has shape \[2, 2\]; expected \[5, 2\]"):
        target.workspace_size(QR, a, square, r, None, complete=1)
    with pytest.raises(Refused, match=r"ARGUMENT.*options.complete is 2"):
        target.workspace_size(QR, a, a, r, None, complete=2)
