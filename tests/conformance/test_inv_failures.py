"""What the inverse says about matrices that it cannot invert."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from batchla._abi import INFO_NONFINITE, INFO_OVERFLOW, Launch
from support import matrices
from support.accuracy import is_nan, precise
from support.inverse import invert
from support.matrices import P_INVERSE, P
from support.sizes import VENDOR_DTYPE, VENDOR_ORDER, on_each_path


def between_clean_neighbours(target, bad):
    """Inverts `bad` between two good matrices, checks them and the monitor, and gives its own results."""
    good, inverse = matrices.scaled_permutation(len(bad), bad.dtype)
    monitor = target.monitor()
    x, info, rcond = invert(target, np.stack([good, bad, good]), launch=Launch(monitor=monitor.address))
    assert_array_equal(x[::2], [inverse, inverse])
    assert_array_equal(info[::2], 0)
    expected = [(1, stage, code) for stage, code in enumerate(info[1]) if code]
    assert [(fault.item, fault.stage, fault.code) for fault in monitor.take_all()] == expected
    return x[1], tuple(info[1]), rcond[1]


@pytest.mark.parametrize("count", [1, 2, 3, 100])
def test_the_last_of_a_batch_is_singular(target, count):
    x, info, rcond = invert(target, np.stack([P] * (count - 1) + [np.diag(np.float32([3, 0, 5]))]))
    assert_array_equal(info, [(0, 0)] * (count - 1) + [(2, 0)])
    assert_array_equal(x[:-1], np.broadcast_to(P_INVERSE, x[:-1].shape))
    assert is_nan(x[-1])
    assert_array_equal(rcond, [0.25] * (count - 1) + [0])


@on_each_path
@pytest.mark.sanitize
def test_the_first_zero_pivot_is_named(target, dtype, n):
    for column in (0, n // 2, n - 1):
        bad = matrices.well_conditioned(np.random.default_rng(column), (), n, dtype)
        bad[:, [column, n - 1]] = 0
        x, info, rcond = between_clean_neighbours(target, bad)
        assert (info, rcond) == ((column + 1, 0), 0)
        assert is_nan(x)


@on_each_path
@pytest.mark.sanitize
@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
def test_nonfinite_input_outranks_a_zero_pivot(target, dtype, n, poison):
    bad, _ = matrices.scaled_permutation(n, dtype)
    bad[:, 0] = 0
    bad[n - 1, n // 2] = complex(0, poison) if bad.dtype.kind == "c" else poison
    x, info, rcond = between_clean_neighbours(target, bad)
    assert info == (INFO_NONFINITE, 0)
    assert is_nan(x)
    assert np.isnan(rcond)


@pytest.mark.slow
@pytest.mark.parametrize(
    "target",
    [
        "cpu",
        pytest.param("emulator", marks=[pytest.mark.emulator, pytest.mark.sweep]),
        pytest.param("gpu", marks=pytest.mark.gpu),
    ],
    indirect=True,
)
@pytest.mark.parametrize(("dtype", "n"), [("float32", 2048), (VENDOR_DTYPE, VENDOR_ORDER)])
def test_a_large_matrix_of_nan_ends(target, dtype, n):
    x, info, _ = invert(target, np.full((n, n), np.nan, dtype))
    assert tuple(info) == (INFO_NONFINITE, 0)
    assert is_nan(x)


@on_each_path
def test_a_result_that_overflows(target, dtype, n):
    """The tiny pivot is not zero, even beside exact zeros and below the normal range."""
    bad, _ = matrices.scaled_permutation(n, dtype)
    bad[np.flatnonzero(bad[:, 1]), 1] = matrices.limits(dtype).smallest_subnormal
    x, info, rcond = between_clean_neighbours(target, bad)
    assert (info, rcond) == ((0, INFO_OVERFLOW), 0)
    assert is_nan(x)


@on_each_path
def test_a_factor_that_overflows_never_gives_a_wrong_result(target, dtype, n):
    """The second pivot is twice the largest value. Its reciprocal, 0, would give a finite wrong answer."""
    largest = float(matrices.limits(dtype).max)
    bad = np.eye(n) * largest
    bad[0, 1], bad[1, 0] = largest, -largest
    x, info, _ = between_clean_neighbours(target, bad.astype(dtype))
    assert info == (0, 0)
    assert_allclose(precise(x[:2, :2]) * largest, [[0.5, -0.5], [0.5, 0.5]], rtol=2e-2)


@on_each_path
def test_norms_do_not_overflow(target, dtype, n):
    size = 2.0 ** (matrices.limits(dtype).maxexp - 3)
    a = np.eye(n) * size
    a[0, 1:] = 4 * size
    _, info, rcond = between_clean_neighbours(target, a.astype(dtype))
    assert info == (0, 0)
    assert_allclose(rcond, 1 / (4 * n - 3) ** 2, rtol=1e-2)


@pytest.mark.parametrize("dtype", matrices.DTYPES)
@pytest.mark.parametrize("values", [[[7, 21], [3, 9]], [[1, 2, 3], [4, 5, 6], [7, 8, 9]]])
def test_a_singular_matrix_is_caught_though_rounding_hides_the_zero(target, dtype, values):
    assert any(invert(target, np.array(values, dtype)).info)
