"""What the LU family says about matrices that fail, on every path."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from batchla._abi import INFO_BAD_PIVOT, INFO_NONFINITE, INFO_OVERFLOW, Launch
from support import matrices
from support.accuracy import assert_accurate, is_nan, precise
from support.inverse import invert
from support.lu import det, lu_factor, lu_ratio, lu_solve, slogdet, solve
from support.sizes import PATHS, STAGED_ORDER, VENDOR_DTYPE, VENDOR_ORDER, on_each_path


def faults(monitor):
    return [(fault.item, fault.stage, fault.code) for fault in monitor.take_all()]


def ones(a, columns=2):
    return np.ones((a.shape[-1], columns), a.dtype)


@pytest.mark.parametrize(
    ("dtype", "n"),
    [
        *(pytest.param(*path, marks=pytest.mark.sanitize) for path in PATHS),
        pytest.param(VENDOR_DTYPE, VENDOR_ORDER, marks=[pytest.mark.slow, pytest.mark.slow_to_emulate]),
    ],
)
def test_every_path_gives_the_same_info(target, dtype, n):
    """Batches of 1, 2, 3 and many, with the singular matrix first, in the middle and last."""
    good, inverse = matrices.scaled_permutation(n, dtype)
    bad, monitor = good.copy(), target.monitor()
    bad[:, 1] = 0
    places = [(1, 0), (2, 0), (2, 1), (3, 1), (11, 0), (11, 5), (11, 10)]
    if target.name != "gpu" and n > 65:
        places = places[:1] if n == VENDOR_ORDER else places[:4]
    for count, place in places:
        a, expected = np.stack([good] * count), np.zeros((count, 2))
        a[place], expected[place, 0] = bad, 2
        launch, b = Launch(monitor=monitor.address), np.stack([ones(a)] * count)
        lu, pivots, info, _ = lu_factor(target, a, launch=launch)
        assert_array_equal(info, expected)
        assert faults(monitor) == [(place, 0, 2)]
        for call, arguments, healthy in (
            (invert, [a], inverse),
            (solve, [a, b], inverse @ ones(a)),
            (lu_solve, [lu, pivots, b], inverse @ ones(a)),
        ):
            x, info, *_ = call(target, *arguments, launch=launch)
            assert_array_equal(info, expected)
            assert faults(monitor) == [(place, 0, 2)]
            assert is_nan(x[place])
            assert (np.delete(x, place, 0) == healthy).all()
        assert (det(target, a)[place], *(part[place] for part in slogdet(target, a))) == (0, 0, -np.inf)


@on_each_path
def test_a_singular_matrix_keeps_valid_factors(target, dtype, n):
    a = matrices.well_conditioned(np.random.default_rng(0), (3,), n, dtype)
    a[0, :, 0] = a[1, :, n // 2] = a[2] = 0
    lu, _, info, permutation = lu_factor(target, a)
    assert_array_equal(info, [(1, 0), (n // 2 + 1, 0), (1, 0)])
    assert_accurate(lu_ratio(a, lu, permutation))


@on_each_path
@pytest.mark.sanitize
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_nonfinite_matrices(target, dtype, n, poison):
    a = np.stack([matrices.scaled_permutation(n, dtype)[0]] * 3)
    good_pivots = lu_factor(target, a)[1]
    a[1, :, 0], a[1, 0, n - 1] = 0, poison
    expected = [(0, 0), (INFO_NONFINITE, 0), (0, 0)]
    lu, pivots, info, permutation = lu_factor(target, a)
    assert_array_equal(info, expected)
    assert is_nan(lu[1])
    assert_array_equal([pivots[1] - 1, permutation[1]], [range(n)] * 2)
    lu[1] = a[1]
    for x, info in (solve(target, a, ones(a)), lu_solve(target, lu, good_pivots, ones(a))):
        assert_array_equal(info, expected)
        assert [is_nan(item) for item in x] == [False, True, False]
    for result in (det(target, a), *slogdet(target, a)):
        assert [is_nan(item) for item in result] == [False, True, False]


@on_each_path
@pytest.mark.sanitize
def test_a_pivot_out_of_range_is_a_fault(target, dtype, n):
    a, inverse = matrices.scaled_permutation(n, dtype)
    lu, pivots, _, _ = lu_factor(target, np.stack([a] * 6))
    pivots[[1, 2, 3, 4], [0, n - 1, 1, 1]] = 0, n + 1, 2**31 - 1, -(2**31)
    x, info = lu_solve(target, lu, pivots, ones(a))
    assert_array_equal(info, [(0, 0), *[(INFO_BAD_PIVOT, 0)] * 4, (0, 0)])
    assert is_nan(x[1:5])
    assert (x[::5] == inverse @ ones(a)).all()


@pytest.mark.parametrize("n", [3, 13, 65, STAGED_ORDER])
def test_pivots_that_count_from_zero_are_a_fault(target, n):
    """As SciPy's do. None of these is 0, but no step can name an earlier row."""
    a = np.roll(np.eye(n, dtype=np.float32), 1, axis=0)
    lu, pivots, _, _ = lu_factor(target, a)
    assert pivots.min() > 1
    x, info = lu_solve(target, lu, pivots - 1, ones(a))
    assert (tuple(info), is_nan(x)) == ((INFO_BAD_PIVOT, 0), True)


#: Both ways to a solution's verdict: within a block, and across the blocks that share many columns.
columns_in_one_block_or_several = pytest.mark.parametrize(
    "columns", [2, pytest.param(130, marks=pytest.mark.slow)]
)


@on_each_path
@columns_in_one_block_or_several
def test_nan_in_b_spoils_only_its_column(target, dtype, n, columns):
    a, inverse = matrices.scaled_permutation(n, dtype)
    b = ones(a, columns)
    b[n // 2, 1] = np.nan
    x, info = solve(target, a, b)
    assert_array_equal(info, 0)
    assert np.isnan(precise(x[:, 1])).all()
    assert_array_equal(precise(np.delete(x, 1, 1)), precise(inverse @ ones(a, columns - 1)))


@on_each_path
@columns_in_one_block_or_several
def test_one_column_that_overflows_fails_its_matrix(target, dtype, n, columns):
    a, b = (np.eye(n) / 4).astype(dtype), np.ones((3, n, columns), dtype)
    b[1, n - 1, -1] = matrices.limits(dtype).max / 2
    monitor = target.monitor()
    for matrix in (a, np.stack([a] * 3)):
        x, info = solve(target, matrix, b, launch=Launch(monitor=monitor.address))
        assert_array_equal(info, [(0, 0), (0, INFO_OVERFLOW), (0, 0)])
        assert faults(monitor) == [(1, 1, INFO_OVERFLOW)]
        assert is_nan(x[1])
        assert (x[::2] == 4).all()


@on_each_path
def test_factors_that_overflow(target, dtype, n):
    largest = float(matrices.limits(dtype).max)
    a = np.eye(n) * largest
    a[0, 1], a[1, 0] = largest, -largest
    lu, _, info, _ = lu_factor(target, a.astype(dtype))
    assert tuple(info) == (0, INFO_OVERFLOW)
    assert is_nan(lu)
    sign, logarithm = slogdet(target, a.astype(dtype))
    assert sign == 1
    assert_allclose(float(logarithm), np.log(2) + n * np.log(largest), rtol=8 * matrices.eps(dtype))
    assert det(target, a.astype(dtype)).real == np.inf


@on_each_path
def test_determinants_reach_both_ends_of_the_range(target, dtype, n):
    limits = matrices.limits(dtype)
    tiny, huge = float(limits.smallest_subnormal), 2.0 ** (limits.maxexp - 1)
    a = np.stack(
        [
            np.diag([*ends] + [1] * (n - 3))
            for ends in ([huge, huge, -1 / huge], [tiny, tiny, 1], [tiny, 1, 1])
        ]
    )
    assert_array_equal(precise(det(target, a.astype(dtype))), [-huge, 0, tiny])
    sign, logarithm = slogdet(target, a.astype(dtype))
    assert_array_equal(precise(sign), [-1, 1, 1])
    assert_allclose(
        precise(logarithm), [np.log(huge), 2 * np.log(tiny), np.log(tiny)], rtol=8 * matrices.eps(dtype)
    )


@on_each_path
def test_pivots_too_small_to_invert_still_divide(target, dtype, n):
    tiny = 16 * float(matrices.limits(dtype).smallest_subnormal)
    a = (np.eye(n) + np.eye(n, k=-1) / 2) * tiny
    x, info = solve(target, a.astype(dtype), (a @ np.ones((n, 2))).astype(dtype))
    assert_array_equal(info, 0)
    assert (x == 1).all()


@pytest.mark.parametrize("n", [3, 13, STAGED_ORDER])
def test_a_shared_singular_matrix_fails_each_of_its_items(target, n):
    a, monitor = np.stack([np.eye(n, dtype=np.float32)] * 3), target.monitor()
    a[2, 1] = 0
    _, info = solve(target, a, np.ones((4, 1, n, 2), np.float32), launch=Launch(monitor=monitor.address))
    assert_array_equal(info, [[(0, 0), (0, 0), (2, 0)]] * 4)
    assert monitor.take().item % 3 == 2
