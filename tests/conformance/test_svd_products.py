"""The pseudo-inverse and the polar factor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import matrices, svd
from support.accuracy import assert_accurate, norm_1, precise, ratio
from support.svd import adjoint, cases, on_each_path, polar, pseudo_invert

on_square_paths = cases(
    [("float32", 2, 2), ("float32", 3, 3), ("float64", 4, 4), ("float16", 11, 11)],
    [("float32", 130, 130), ("float32", 193, 193), ("float64", 129, 129)],
    [
        ("float32", 1, 1),
        ("float32", 64, 64),
        ("float64", 100, 100),
        ("float32", 257, 257),
        ("float64", 257, 257),
    ],
)


def double(a):
    return a.astype(np.complex128 if a.dtype.kind == "c" else np.float64)


@on_each_path
def test_pinv_matches_numpy(target, dtype, m, n):
    rng, k = np.random.default_rng(0), min(m, n)
    spectra = [np.linspace(4, 1, rank) for rank in (k, k - 1, 1)]
    a = np.stack([matrices.with_spectrum(rng, values, m, n, dtype) for values in spectra]).astype(dtype)
    x, info = pseudo_invert(target, a, rtol=0.01, layouts=("transposed", "padded"))
    expected = np.linalg.pinv(double(a), 0.01)
    assert_accurate(ratio(norm_1(precise(x) - expected), max(m, n) * norm_1(expected) * svd.ulp(dtype)))
    assert_array_equal(info, 0)


@pytest.mark.parametrize(("dtype", "n"), [("float32", 32), ("float64", 24)])
def test_pinv_drops_the_padding_of_a_matrix_with_no_cut_off(target, dtype, n):
    a = np.zeros((2, n, n), dtype)
    a[:, :10, :10] = np.random.default_rng(0).standard_normal((2, 10, 10)) + 8 * np.eye(10)
    assert_allclose(pseudo_invert(target, a, rtol=0).pinv, np.linalg.pinv(double(a)), atol=n * svd.ulp(dtype))


def test_the_polar_factor_of_a_subnormal_matrix_with_repeated_values(target):
    a = np.kron(np.eye(6), np.random.default_rng(0).integers(-3, 4, (4, 4)) + 5 * np.eye(4))
    u, _, vh = np.linalg.svd(a)
    assert_allclose(polar(target, a * 5e-324)[0], u @ vh, atol=1e-13)


@on_each_path
def test_pinv_drops_values_up_to_rtol(target, dtype, m, n):
    a = np.zeros((2, m, n), dtype)
    default = svd.default_rtol(dtype, max(m, n))
    a[:, 0, 1], a[:, 1, 0] = 1024, [1024 * default * 2, 1024 * default / 2]
    for rtol, kept in [(None, [1, 0]), (default / 4, [1, 1]), (0.5, [0, 0])]:
        expected = np.zeros((2, n, m))
        expected[:, 1, 0], expected[:, 0, 1] = 1 / 1024, kept / double(a[:, 1, 0]).real
        x, info = pseudo_invert(target, a, rtol)
        error = abs(double(x) - expected).max((1, 2))
        assert (error <= 0.05 * expected.max((1, 2))).all(), rtol
        assert_array_equal(info, 0)
    assert_array_equal(pseudo_invert(target, a, rtol=1).pinv, 0)
    assert_array_equal(pseudo_invert(target, 0 * a).pinv, 0)


@cases([("float32", 20_000, 3)], [("float32", 10**6, 3)], [("float32", 2**23, 2)])
def test_the_default_cut_off_stops_growing_with_the_height(target, dtype, m, n):
    x = np.linspace(0, 1 if m >= 10**6 else 0.15, m)
    a, coefficients = x[:, None] ** np.arange(n), np.arange(1, n + 1)
    inverse, info = pseudo_invert(target, a.astype(dtype))
    assert_allclose(inverse @ (a @ coefficients), coefficients, atol=1e-3)
    assert_array_equal(info, 0)


@pytest.mark.parametrize(
    ("dtype", "m", "n"),
    [
        ("float32", 140, 131),
        *(
            pytest.param(*case, marks=pytest.mark.slow_to_emulate)
            for case in [("complex64", 130, 400), ("float64", 257, 257), ("float16", 600, 150)]
        ),
    ],
)
def test_polar_factors_that_an_iteration_finds_beside_those_that_it_does_not(target, dtype, m, n):
    """The first three converge. One small value keeps the fourth from that, and the fifth is not tried."""
    rng, k = np.random.default_rng(0), min(m, n)
    spectra = [
        np.full(k, 3),
        np.linspace(1, 0.3, k),
        np.linspace(1, 0.8, k),
        [*np.ones(k - 1), 1e-4],
        np.geomspace(1, 0.01, k),
        np.ones(k),
    ]
    a = np.stack([matrices.with_spectrum(rng, values, m, n, dtype) for values in spectra]).astype(dtype)
    a[-1, 5, 7] = np.nan
    q, info = polar(target, a)
    assert info.any(-1).tolist() == [False] * 5 + [True]
    assert np.isnan(double(q[-1])).all()
    u, s, vh = np.linalg.svd(double(a[:-1]), full_matrices=False)
    assert (abs(double(q[:-1]) - u @ vh).max((1, 2)) < 8 * svd.ulp(dtype) * s[:, 0] / s[:, -1]).all()
    assert_allclose(np.linalg.svd(double(q[:-1]), compute_uv=False), 1, atol=64 * svd.ulp(dtype))


@pytest.mark.parametrize(("dtype", "residual"), [("float16", 0.004), ("bfloat16", 0.03)])
def test_the_default_cut_off_drops_the_rounding_of_halves(target, dtype, residual):
    x = np.linspace(0, 1, 50)
    a, b = np.stack([x**0, x, 0.3 * x + 0.1], 1).astype(dtype), 1 + 2 * x
    assert abs(double(a) @ (double(pseudo_invert(target, a).pinv) @ b) - b).max() < residual


def test_the_default_cut_off_keeps_what_bfloat16_can_tell_from_zero(target):
    a = np.diag([200, 1]).astype("bfloat16")
    assert_array_equal(pseudo_invert(target, a).pinv, np.diag([1 / 200, 1]).astype("bfloat16"))


@on_each_path
def test_the_polar_factor_is_orthonormal_and_leaves_a_positive_rest(target, dtype, m, n):
    names, a = svd.kinds(m, n, dtype)
    q, info = polar(target, a)
    assert_array_equal(info, 0)
    assert_array_equal(q[names.index("zero")], np.eye(m, n))
    if m < n:
        a, q = adjoint(a), adjoint(q)
    assert_accurate(svd.orthogonality_ratio(q, max(m, n)), names)
    # A = Q H, with H the positive semidefinite root of A^H A.
    a = double(a) / np.maximum(abs(double(a)).max((1, 2), keepdims=True), 1e-307)
    _, s, vh = np.linalg.svd(a, full_matrices=False)
    error = norm_1(a - double(q) @ (adjoint(vh) * s[:, None, :] @ vh))
    assert_accurate(ratio(error, max(m, n) * norm_1(a) * svd.ulp(dtype)), names)


@on_square_paths
def test_the_nearest_rotation(target, dtype, m, n):
    names, a = svd.kinds(n, n, dtype, few=n > 64)
    a = np.concatenate([a, a * np.where(np.arange(n) == 0, -1, 1).astype(dtype)])
    q, info = polar(target, a, rotation=True)
    assert_array_equal(info, 0)
    assert_array_equal(q[names.index("zero")], np.eye(n))
    assert_accurate(svd.orthogonality_ratio(q, n), names * 2)
    assert_allclose(np.linalg.det(double(q)), 1, atol=0.1)
    # The nearest rotation has the largest trace of Q^T A.
    a = double(a) / np.maximum(abs(double(a)).max((1, 2), keepdims=True), 1e-307)
    s = np.linalg.svd(a, compute_uv=False)
    best = s[:, :-1].sum(-1) + s[:, -1] * np.linalg.slogdet(a)[0]
    assert_accurate(ratio(abs(best - (double(q) * a).sum((1, 2))), n * s.sum(-1) * svd.ulp(dtype)), names * 2)


def test_a_reflection_gives_up_its_smallest_value(target):
    a = np.diag(np.float32([5, -3, 2]))
    assert_allclose(polar(target, a).factor, np.diag([1, -1, 1]), atol=1e-6)
    assert_allclose(polar(target, a, rotation=True).factor, np.diag([1, -1, -1]), atol=1e-6)


@pytest.mark.sanitize
@cases(
    [
        ("float32", 3, 3),
        ("float16", 11, 11),
        ("float32", 34, 34),
        ("float32", 70, 70),
        ("float64", 66, 66),
        ("float32", 300, 40),
        ("complex64", 9, 300),
    ]
)
def test_products_take_every_kind_of_stride(target, dtype, m, n):
    a = svd.random(1, (5, m, n), dtype)
    rotation, layouts = m == n, ("reversed", "fortran")
    assert_array_equal(polar(target, a, rotation, layouts).factor, polar(target, a, rotation).factor)
    assert_array_equal(pseudo_invert(target, a, layouts=layouts).pinv, pseudo_invert(target, a).pinv)
