"""Many right-hand sides, and matrices that a batch shares, in the solves of LU and Cholesky alike."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from batchla import _abi
from support import cholesky as family
from support import hard
from support.accuracy import assert_accurate, is_nan, same_bits
from support.capi import CHOLESKY_SOLVE, LU_SOLVE, SOLVE
from support.cholesky import adjoint, cholesky_solve, only, solve_pos, solve_triangular
from support.lu import lu_factor, lu_solve, solve, solve_ratio
from support.matrices import ILL, beside_identity, gaussian, limits, well_conditioned
from support.target import LAYOUTS

pytestmark = pytest.mark.sanitize

#: Several blocks for a matrix; several matrices in a warp; a warp; several warps; and past shared memory.
SHAPES = [("float32", 3, 600), ("float32", 13, 16), ("bfloat16", 20, 40), ("complex64", 30, 70)]
SHAPES += [("complex128", 89, 35)]
on_each_path = pytest.mark.parametrize(("dtype", "n", "k"), SHAPES)


def problem(dtype, n, k, count=5):
    """General matrices, positive definite ones, and right-hand sides."""
    rng = np.random.default_rng([n, k])
    b = gaussian(rng, (count, n, k), dtype).astype(dtype)
    return well_conditioned(rng, (count,), n, dtype), family.positive(rng, (count,), n, dtype), b


@on_each_path
def test_each_solve(target, dtype, n, k):
    a, definite, b = problem(dtype, n, k, 3)
    (lu, pivots, *_), lower = lu_factor(target, a), family.factor_of(definite)
    upper = adjoint(lower)
    for matrix, (x, info) in [
        (a, solve(target, a, b)),
        (a, lu_solve(target, lu, pivots, b)),
        (adjoint(a), lu_solve(target, lu, pivots, b, adjoint=1)),
        (definite, solve_pos(target, only(definite), b)),
        (definite, solve_pos(target, only(definite, True), b, upper=1)),
        (definite, cholesky_solve(target, only(lower), b)),
        (definite, cholesky_solve(target, only(upper, True), b, upper=1)),
        (lower, solve_triangular(target, only(lower), b)),
        (upper, solve_triangular(target, only(upper, True), b, upper=1)),
    ]:
        assert not info.any()
        assert_accurate(solve_ratio(matrix, b, x))
    x, _ = solve_triangular(target, only(lower, strict=True), b.mT, right=1, unitriangular=1)
    unit = (np.tril(family.wide(lower), -1) + np.eye(n)).astype(dtype)
    assert_accurate(solve_ratio(unit.mT, b, x.mT))


@pytest.mark.slow_to_emulate
@pytest.mark.parametrize("n", range(1, 20))
def test_every_small_order_with_more_warps_than_its_triangle_needs(target, n):
    _, definite, b = problem("float32", n, 2000, 2)
    lower = family.factor_of(definite)
    assert_accurate(solve_ratio(lower, b, solve_triangular(target, only(lower), b)[0]))


@pytest.mark.parametrize(("dtype", "n", "k"), SHAPES[1:4:2])
def test_any_layout_and_in_place(target, dtype, n, k):
    a, _, b = problem(dtype, n, k, 3)
    lu, pivots, *_ = lu_factor(target, a)
    for layouts in zip(LAYOUTS, [*list(LAYOUTS)[1:], "contiguous"], strict=True):
        assert_accurate(solve_ratio(a, b, lu_solve(target, lu, pivots, b, layouts=layouts)[0]))
        x, _ = lu_solve(target, lu, pivots, b, adjoint=1, layouts=layouts)
        assert_accurate(solve_ratio(adjoint(a), b, x))
    placed = target.place(b)
    target.call(SOLVE, target.place(a), placed, placed, None)
    assert same_bits(placed.read(), solve(target, a, b)[0])


@on_each_path
def test_failures_spoil_their_own_item_and_nan_in_b_its_own_column(target, dtype, n, k):
    """Item 1 overflows on the way to a last column that is representable, and item 2 for good."""
    big = 2.0 ** (limits(dtype).maxexp - 2)
    blocks = [[[1]], [[big, big], [0, 1]], [[1 / 16]], [[1, 0], [0, 0]], [[0, np.inf], [0, 1]]]
    a, b = np.stack([beside_identity(block, n, dtype) for block in blocks]), np.zeros((5, n, k))
    b[:, -1], b[0, 0, 1], b[1, 1, -1], b[2, 0, -1] = 1, np.nan, 8, big
    b, expected = b.astype(dtype), b[:2].copy()
    expected[1, 0, -1] = -8
    pivots = np.tile(np.arange(1, n + 1, dtype=np.int32), (5, 1))
    for x, info in [
        solve(target, a, b),
        lu_solve(target, a, pivots, b),
        solve_triangular(target, a, b, upper=1),
    ]:
        assert info.tolist() == [[0, 0], [0, 0], [0, _abi.INFO_OVERFLOW], [2, 0], [_abi.INFO_NONFINITE, 0]]
        assert is_nan(x[2:])
        assert np.isnan(family.wide(x[0, 0, 1]))
        assert_array_equal(np.delete(family.wide(x[:2]), 1, -1), np.delete(expected, 1, -1))
    pivots[[0, 3], 1] = 1
    assert lu_solve(target, a, pivots, b)[1][[0, 3], 0].tolist() == [_abi.INFO_BAD_PIVOT] * 2
    assert solve_pos(target, a, b)[1][3:, 0].tolist() == [2, 1]


@pytest.mark.parametrize(("dtype", "n", "k"), SHAPES[:2])
def test_the_hard_matrices_fare_as_with_one_right_hand_side(target, dtype, n, k):
    """Equilibration and warnings included."""
    names, a = hard.matrices(n, n, dtype)
    names, a = [*names, "ill-conditioned"], np.concatenate([a, [beside_identity(ILL, n, dtype)]])
    b = family.sides_for(a)
    (one, expected), (many, info) = (solve(target, a, np.repeat(b, count, -1)) for count in (1, k))
    assert_array_equal(info, expected)
    assert info[-1].tolist() == [0, _abi.INFO_ILL_CONDITIONED]
    sound = (info[:, 0] == 0) & (info[:, 1] >= 0)
    ratios = (solve_ratio(a[sound], b[sound], x[sound]) for x in (many, one))
    hard.assert_as_good_as_lapack(*ratios, np.array(names)[sound])


@on_each_path
def test_a_solution_far_out_of_range_is_not_scaled_away_to_zero(target, dtype, n, k):
    big, b = 2.0 ** (limits(dtype).maxexp - 2), np.eye(n, k)[:, :1].repeat(k, 1).astype(dtype)
    t = beside_identity([[1, 0, 0], [big, 1, 0], [0, big, 1 / big]], n, dtype)
    for sides in (b, b[:, :1]):
        x, info = solve_triangular(target, t, sides)
        assert (is_nan(x), info.tolist()) == (True, [0, _abi.INFO_OVERFLOW])


def test_one_factor_serves_a_long_batch_without_a_copy(target):
    factor, b = np.float32([[2, 0], [1, 3]]), np.tile(np.float32([[8], [22]]), (100_000, 1, 1))
    x, info = cholesky_solve(target, factor, b)
    assert not info.any()
    assert (x == [[1], [2]]).all()
    tensors = [target.described("float32", *shape) for shape in (factor.shape, b.shape, b.shape)]
    assert target.workspace_size(CHOLESKY_SOLVE, *tensors, None) < 5 * len(b)


@pytest.mark.parametrize(
    ("dtype", "n", "sharers", "k"),
    [("float32", 13, 180, 2), ("complex128", 89, 4, 3), ("float16", 3, 400, 1)],
)
def test_matrices_that_an_outer_axis_shares(target, dtype, n, sharers, k):
    a, definite, _ = problem(dtype, n, k, 3)
    b = gaussian(np.random.default_rng(0), (sharers, 3, n, k), dtype).astype(dtype)
    lower, (lu, pivots, *_) = family.factor_of(definite), lu_factor(target, a)
    for function, matrix, given in [
        (solve, a, [a]),
        (lu_solve, a, [lu, pivots]),
        (solve_pos, definite, [definite]),
        (solve_triangular, lower, [lower]),
    ]:
        spoiled, monitor = given[0].copy(), target.monitor()
        spoiled[1, :, 1] = 0
        x, info = function(target, spoiled, *given[1:], b, launch=_abi.Launch(monitor=monitor.address))
        assert_array_equal(info, np.broadcast_to([[0, 0], [2, 0], [0, 0]], info.shape))
        assert is_nan(x[:, 1])
        assert_accurate(solve_ratio(matrix[::2], b[:, ::2], x[:, ::2]))
        assert [fault.item % 3 for fault in monitor.take_all()] == [1]


def test_shared_factors_with_pivots_of_their_own_are_not_pooled(target):
    pivots = np.int32([[1 + i % 2, 2] for i in range(1100)])
    lu = target.place(np.tile(np.eye(2, dtype=np.float32), (1100, 1, 1)), (0, 2, 1))
    b, x = target.place(np.float32([[3], [5]])), target.blank((1100, 2, 1), "float32")
    target.call(LU_SOLVE, lu, target.place(pivots), b, x, None)
    assert x.read()[..., 0].tolist() == [[3, 5], [5, 3]] * 550


def test_a_column_has_the_same_bits_alone_and_among_many(cuda):
    _, definite, b = problem("float32", 13, 16)
    assert same_bits(solve_pos(cuda, definite, b)[0][..., 3:4], solve_pos(cuda, definite, b[..., 3:4])[0])
