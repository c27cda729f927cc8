"""Matrices near the ends of the range: a result that is representable is given, on every path."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from batchla._abi import INFO_OVERFLOW
from support import hard, matrices
from support.accuracy import precise, same_bits
from support.inverse import INV, invert
from support.lu import SOLVE, det, lu_factor, lu_inv, lu_solve, slogdet, solve
from support.matrices import beside_identity
from support.sizes import PATHS, VENDOR_DTYPE, VENDOR_ORDER

#: float16 is computed in float32, and so never comes near an end.
WIDE = [path for path in PATHS if path[0] != "float16"]
on_each_path = pytest.mark.parametrize(
    ("dtype", "n"), [pytest.param(*path, marks=pytest.mark.sanitize) for path in WIDE]
)


def power(dtype, part):
    """2 to this part of the largest exponent."""
    return 2.0 ** round(part * matrices.limits(dtype).maxexp)


@on_each_path
def test_determinants_of_scaled_rows_and_columns(target, dtype, n):
    blocks = [
        [[big, 1 / big], [big, 2 / big]] for big in (power(dtype, part) for part in (0.3, 0.65, 0.8, 0.98))
    ]
    blocks += [np.transpose(block) for block in blocks]
    a = np.stack([beside_identity(block, n, dtype) for block in blocks])
    assert_array_equal(precise(det(target, a)), 1)
    sign, logarithm = map(precise, slogdet(target, a))
    assert_array_equal(sign, 1)
    assert_array_equal(logarithm, 0)


@on_each_path
def test_a_determinant_keeps_small_entries_beside_large_ones(target, dtype, n):
    big = power(dtype, 0.8)
    triangle = [[1 / big, big, big], [0, 1 / big, big], [0, 0, big]]
    large_row = [[3, 2**30, 2**31], [1, 1, 0], [1, 0, 1]]
    a = np.stack([beside_identity(block, n, dtype) for block in (triangle, large_row)])
    assert_allclose(precise(det(target, a)), [1 / big, 3 - 3 * 2**30], rtol=4 * matrices.eps(dtype))


@pytest.mark.parametrize(("dtype", "big"), [("float32", 1e25), ("float32", 1e30), ("float64", 1e200)])
def test_determinants_of_columns_scaled_by_powers_of_ten(target, dtype, big):
    a = np.array([[big, 1 / big], [big, 2 / big]], dtype)
    assert_allclose(det(target, np.stack([a, a.T])), 1, rtol=8 * matrices.eps(dtype))


@on_each_path
def test_a_large_column_does_not_make_a_tiny_entry_the_pivot(target, dtype, n):
    """Scaling the rows first would raise the one that has a zero in that column."""
    n = max(n, 4)
    eps = matrices.eps(hard.for_lapack(np.zeros(1, dtype)).dtype)
    block = beside_identity([[eps / 8, 1, 1, 0], [1, 1, 0, 1], [1, 0, 2, 1], [1, 3, 1, 2]], n, "float64")
    scales = np.ones((3, 1, n))
    scales[:, 0, 3] = 64 / eps, power(dtype, 0.32), power(dtype, 0.8)
    a, tolerance = (block * scales).astype(dtype), 32 * matrices.eps(dtype)
    assert_allclose(precise(det(target, a)), -3 * scales[:, 0, 3], rtol=tolerance)
    x, info, _ = invert(target, a)
    assert_array_equal(info[:, 0], 0)
    assert_allclose(precise(x) * scales.swapaxes(1, 2) - np.linalg.inv(block), 0, atol=tolerance)
    x, info = solve(target, a, block.sum(1, keepdims=True).astype(dtype))
    assert_array_equal(info[:, 0], 0)
    assert_allclose(precise(x) * scales.swapaxes(1, 2), 1, rtol=tolerance)


@pytest.mark.parametrize("n", [5, 13, 65, 225])
def test_float16_determinants_of_a_large_column_and_a_large_row(target, n):
    column = np.array([[2**-14, 1, 1, 0], [1, 1, 0, 1], [1, 0, 2, 1], [1, 3, 1, 2]]) * [
        1,
        2**-7,
        2**-7,
        2**14,
    ]
    row = np.array([[3, 2**28, 2**29], [1, 1, 0], [1, 0, 1]]) * 2.0**-14
    a = np.stack([beside_identity(block, n, "float16") for block in (column, row)])
    assert_allclose(precise(det(target, a)), [-3, -3 * 2.0**-14], rtol=2 * matrices.eps("float16"))


@pytest.mark.parametrize("sides", ["columns", "rows", "both"])
@pytest.mark.parametrize(
    ("dtype", "n"), [("float32", 8), ("float32", 13), ("float32", 65), ("float64", 24), ("complex64", 16)]
)
def test_scaled_sparse_matrices_with_tiny_entries(target, dtype, n, sides):
    tame = hard.sparse_with_tiny_entries(n, 100 if n < 20 else 10, dtype)
    rng, edge = np.random.default_rng(n), round(0.4 * matrices.limits(dtype).maxexp)
    rows = 2.0 ** (rng.integers(-edge, edge, (len(tame), n, 1)) * (sides != "columns"))
    columns = 2.0 ** (rng.integers(-edge, edge, (len(tame), 1, n)) * (sides != "rows"))
    if sides != "columns":  # `inv` and `solve` equilibrate only a matrix that has an extreme row.
        rows[:, 0], rows[:, 1] = 2.0**edge, 2.0**-edge
    a, tolerance = (rows * tame * columns).astype(dtype), matrices.eps(dtype) ** 0.4
    sign, logarithm = map(precise, slogdet(target, a))
    logarithm = logarithm - np.log(rows).sum((1, 2)) - np.log(columns).sum((1, 2))
    assert_allclose(np.stack([sign, logarithm]), np.linalg.slogdet(tame), atol=tolerance)
    x, info, _ = invert(target, a)
    residuals = abs((precise(x) * (rows * columns).swapaxes(1, 2)) @ tame - np.eye(n)).max((1, 2))
    y, solved = solve(target, a, (rows * tame.sum(2, keepdims=True)).astype(dtype))
    errors = abs(precise(y) * columns.swapaxes(1, 2) - 1).max((1, 2))
    assert_array_equal(info[:, 0], 0)
    assert_array_equal(solved[:, 0], 0)
    assert residuals.max() < tolerance
    assert errors.max() < tolerance


@on_each_path
def test_scaled_rows_do_not_take_the_right_hand_side_into_underflow(target, dtype, n):
    big, tiny = power(dtype, 0.32), 1.2345 * float(matrices.limits(dtype).tiny)
    a, b = beside_identity([[big, 2**20], [big, 0]], n, dtype), np.zeros((n, 1), dtype)
    b[0] = tiny * 2**20
    for x, _ in (solve(target, a, b), solve(target, a, np.stack([b, b]))):
        assert_array_equal(precise(x)[..., 1, 0], precise(b)[0, 0] / 2**20)


@pytest.mark.parametrize(("n", "columns"), [(8, 1), (41, 1), (100, 3)])
def test_items_that_share_a_matrix_get_the_same_bits(target, n, columns):
    rng = np.random.default_rng(n)
    a, b = (rng.standard_normal((n, width)).astype(np.float32) for width in (n, columns))
    x, _ = solve(target, a, np.stack([b] * 40))
    assert all(same_bits(item, x[-1]) for item in x)


@on_each_path
def test_an_inverse_whose_elimination_would_overflow(target, dtype, n):
    b, c, d = power(dtype, 0.55), power(dtype, 0.15), power(dtype, 0.92)
    pairs = [
        ([[b, b], [0, 1 / b]], [[1 / b, -b], [0, b]]),
        ([[1 / b, b], [0, b]], [[b, -b], [0, 1 / b]]),
        ([[b, b], [1 / b, 0]], [[0, b], [1 / b, -b]]),
        ([[1 / d, c], [0, c]], [[d, -d], [0, 1 / c]]),
        ([[c, c, 0], [0, 1 / d, 1], [0, 0, 1]], [[1 / c, -d, d], [0, d, -d], [0, 0, 1]]),
    ]
    a, inverse = (np.stack([beside_identity(pair[side], n, dtype) for pair in pairs]) for side in (0, 1))
    x, info, _ = invert(target, a)
    assert_array_equal(precise(x), precise(inverse))
    assert_array_equal(info[:, 0], 0)
    assert (info[:, 1] >= 0).all()
    in_place = target.place(a)
    target.call(INV, in_place, in_place, None)
    assert same_bits(in_place.read(), x)


@on_each_path
def test_rcond_is_that_of_the_matrix_as_it_was_given(target, dtype, n):
    a = matrices.well_conditioned(np.random.default_rng(0), (), n, dtype)
    scales = [1, power(dtype, 0.6), power(dtype, -0.6)]
    _, info, rcond = invert(target, np.stack([precise(a) * scale for scale in scales]).astype(dtype))
    assert_array_equal(info, 0)
    assert_allclose(rcond, rcond[0], rtol=30 * matrices.eps(dtype))


@on_each_path
def test_a_solution_whose_substitution_would_overflow(target, dtype, n):
    """The other columns keep their smallest entries."""
    top, tiny = 1.5 * power(dtype, 0.5) * (power(dtype, 0.5) / 2), float(matrices.limits(dtype).tiny)
    a = beside_identity([[1, 1, 0], [1, -1, 0], [0, 0, 0.875]], n, dtype)
    x = np.zeros((n, 3))
    x[:3] = [[1, 0, 1], [2, top, 1], [8 * tiny, 0, top]]
    b = (precise(a) @ x).astype(dtype)
    lu, pivots, _, _ = lu_factor(target, a)
    in_place = target.place(b)
    target.call(SOLVE, target.place(a), in_place, in_place, None)
    for got, info in (
        solve(target, a, b),
        solve(target, a, np.stack([b, b])),
        lu_solve(target, lu, pivots, b),
    ):
        assert_array_equal(info, 0)
        assert_allclose(precise(got), np.broadcast_to(x, got.shape), rtol=4 * matrices.eps(dtype))
    assert_allclose(precise(in_place.read()), x, rtol=4 * matrices.eps(dtype))


@on_each_path
def test_a_solution_far_out_of_range_is_not_scaled_away_to_zero(target, dtype, n):
    """Its right-hand side underflows before the substitution ceases to overflow."""
    big = power(dtype, 0.98)
    a = beside_identity([[1 / big, big, 0], [0, 1 / big, big], [0, 0, 1]], n, dtype)
    b, pivots = np.eye(n, 3, dtype=dtype), np.arange(1, n + 1, dtype=np.int32)
    for sides in (b, b[:, 2:], np.stack([b, b])):
        for x, info in (solve(target, a, sides), lu_solve(target, a, pivots, sides)):
            assert np.isnan(precise(x)).all()
            assert (info == (0, INFO_OVERFLOW)).all()
    x, info = lu_inv(target, a, pivots)
    assert (np.isnan(precise(x)).all(), tuple(info)) == (True, (0, INFO_OVERFLOW))


def test_a_quotient_near_the_largest_value(target):
    x, info = solve(target, np.float32([[0.99]]), np.float32([3e38]))
    assert_array_equal(info, 0)
    assert_allclose(x, 3e38 / 0.99, rtol=1e-6)
    assert tuple(solve(target, np.float32([[0.8]]), np.float32([3e38]))[1]) == (0, INFO_OVERFLOW)


@on_each_path
def test_rows_too_far_apart_for_their_multipliers(target, dtype, n):
    big = power(dtype, 0.7)
    a = beside_identity([[big, big], [1 / big, 2 / big]], n, dtype)
    x = np.arange(1, 2 * n + 1).reshape(n, 2) % 5
    b = (precise(a) @ x).astype(dtype)
    for got, info in (solve(target, a, b), solve(target, a, np.stack([b, b]))):
        assert_array_equal(info, 0)
        assert_array_equal(precise(got), np.broadcast_to(x, got.shape))


@on_each_path
def test_an_equilibrated_matrix_leaves_its_neighbours_their_bits(target, dtype, n):
    rng = np.random.default_rng(1)
    a, b = matrices.well_conditioned(rng, (5,), n, dtype), matrices.gaussian(rng, (n, 2), dtype).astype(dtype)

    def results():
        return [*invert(target, a), *solve(target, a, b), *slogdet(target, a)]

    before = results()
    a[1, 0] = precise(a[1, 0]) * power(dtype, -0.6)
    assert all(
        same_bits(np.delete(x, 1, 0), np.delete(y, 1, 0)) for x, y in zip(results(), before, strict=True)
    )


@pytest.mark.slow
def test_subnormal_pivots_on_cusolvers_path(target):
    n, tiny = VENDOR_ORDER, 2.0**-1034
    a = (np.eye(n) + np.eye(n, k=-1) / 2) * tiny
    x, info = solve(target, a.astype(VENDOR_DTYPE), (a @ np.ones(n)).astype(VENDOR_DTYPE))
    assert_array_equal(info, 0)
    assert_array_equal(x, 1)
    lu, _, info, _ = lu_factor(target, a.astype(VENDOR_DTYPE))
    assert_array_equal(info, 0)
    assert_array_equal(lu, np.eye(n) * tiny + np.eye(n, k=-1) / 2)
    assert_allclose(slogdet(target, a.astype(VENDOR_DTYPE)), [1, n * np.log(tiny)], rtol=1e-12)


@pytest.mark.parametrize("n", [2, 13, 65, 225])
def test_a_pivot_that_is_stored_as_zero_is_reported(target, n):
    lu, _, info, _ = lu_factor(target, beside_identity([[1000, 1e-4], [0.1, 0]], n, "float16"))
    assert (tuple(info), lu[0, 0], lu[1, 1]) == ((2, 0), 1000, 0)
