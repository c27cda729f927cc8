"""`inv` and `solve` warn of a result that may be wrong, and not of a matrix that is only badly scaled."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from batchla._abi import INFO_ILL_CONDITIONED
from support import matrices
from support.accuracy import norm_inf, precise
from support.inverse import INV, invert
from support.lu import solve
from support.matrices import beside_identity
from support.sizes import PATHS, STAGED_ORDER, VENDOR_DTYPE, VENDOR_ORDER

WARNED = (0, INFO_ILL_CONDITIONED)


def _paths(emulates_vendor):
    """The emulator takes many seconds at cuSOLVER's order, where the kernels are those of `STAGED_ORDER`."""
    cases = []
    for name in ("cpu", "emulator", "gpu"):
        marks = [] if name == "cpu" else [getattr(pytest.mark, name)]
        cases += [pytest.param(name, *path, marks=[*marks, pytest.mark.sanitize]) for path in PATHS]
        if name != "emulator" or emulates_vendor:
            cases.append(pytest.param(name, VENDOR_DTYPE, VENDOR_ORDER, marks=[*marks, pytest.mark.slow]))
    return pytest.mark.parametrize(("target", "dtype", "n"), cases, indirect=["target"])


on_each_path = _paths(emulates_vendor=False)


def each_solve(target, a, b):
    """With a matrix of its own, with one that items share, and with many right-hand sides."""
    yield solve(target, a, b)
    x, info = solve(target, a, np.stack([b, b]))
    yield x[1], info[1]
    if len(a) <= 16:
        x, info = solve(target, a, np.tile(b, 130))
        yield x[:, -b.shape[1] :], info


def growth_matrix(n):
    """Partial pivoting doubles its last column in each step."""
    a = np.eye(n) - np.tri(n, k=-1)
    a[:, -1] = 1
    return a


@_paths(emulates_vendor=True)
def test_a_singular_system_is_caught_though_rounding_hides_the_zero(target, dtype, n):
    a = beside_identity([[3, -2, 3], [-1, 0, -5], [5, -4, 1]], n, dtype)
    for start in ([1, 5, 8], [4, -6, 2]):  # The second is consistent.
        b = np.pad(start, (0, n - 3)).astype(dtype)[:, None]
        assert all(info.any() for _, info in each_solve(target, a, b))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [3, 4, 13, pytest.param(58, marks=pytest.mark.slow)])
def test_nearly_every_singular_integer_system_is_caught(target, dtype, n):
    rng, count = np.random.default_rng(n), (2000 if target.name == "emulator" else 100_000) // n
    a = rng.integers(-3, 4, (count, n, n - 1)) @ rng.integers(-3, 4, (count, n - 1, n))
    _, info = solve(target, a.astype(dtype), rng.integers(-9, 10, (count, n, 1)).astype(dtype))
    assert info.any(-1).mean() >= 0.999


@pytest.mark.parametrize(
    ("dtype", "n"), [("float32", 32), ("float64", 58), ("float64", 60), ("float32", STAGED_ORDER)]
)
def test_pivot_growth_gives_the_right_result_or_a_warning(target, dtype, n):
    rng, order = np.random.default_rng(0), min(n, 60)
    a, answer = beside_identity(growth_matrix(order), n, dtype), rng.standard_normal((n, 1))
    for x, info in each_solve(target, a, (a @ answer).astype(dtype)):
        assert tuple(info) == WARNED or abs(x - answer).max() < 1e-3
    a[:order, order - 1] = rng.uniform(0.5, 1, order)
    x, info, _ = invert(target, a)
    assert tuple(info) == WARNED or norm_inf(np.eye(n) - precise(x) @ a) < 1 / 16


@on_each_path
def test_a_row_that_swamps_the_others_gives_the_right_result_or_a_warning(target, dtype, n):
    big = 2.0**15 if dtype == "float16" else 64 / matrices.eps(matrices.real_dtype(dtype))
    a, b = beside_identity([[2, big], [1, 1]], n, dtype), np.ones((n, 1), dtype)
    b[:2, 0] = big, 2
    for x, info in each_solve(target, a, b):
        assert tuple(info) == WARNED or abs(precise(x) - 1).max() < 0.1
    a = beside_identity([[3, big / 2, big], [1, 1, 0], [1, 0, 1]], n, dtype)
    x, info, _ = invert(target, a)
    assert info.any() or norm_inf(np.eye(n) - precise(x) @ precise(a)) < 0.1


@on_each_path
def test_scaled_rows_and_a_pose_in_small_units_do_not_warn(target, dtype, n):
    scale = 2.0 ** np.ceil(1 - np.log2(matrices.eps(matrices.real_dtype(dtype))) / 2)
    pairs = [
        (np.diag([scale, 1 / scale]), np.diag([1 / scale, scale])),
        ([[1, 0, scale], [0, 1, 0], [0, 0, 1]], [[1, 0, -scale], [0, 1, 0], [0, 0, 1]]),
    ]
    for block, inverse in pairs[: 1 if n == VENDOR_ORDER else 2]:
        a, inverse = beside_identity(block, n, dtype), precise(beside_identity(inverse, n, dtype))
        x, info, rcond = invert(target, a)
        assert_array_equal(precise(x), inverse)
        assert_array_equal(info, 0)
        assert_allclose(rcond, 1 / float(norm_inf(inverse)) ** 2, rtol=1e-6)
        in_place, slots = target.place(a), target.blank((2,), "int32")
        target.call(INV, in_place, in_place, slots)
        assert_array_equal(slots.read(), 0)
        for x, info in each_solve(target, a, np.eye(n, 3, dtype=dtype)):
            assert_array_equal(precise(x), inverse[:, :3])
            assert_array_equal(info, 0)


@on_each_path
def test_ill_conditioning_warns_and_keeps_the_result(target, dtype, n):
    """The warning stays with its own matrix."""
    scale = 2.0 ** np.ceil(2 - np.log2(matrices.eps(matrices.real_dtype(dtype))) / 2)
    a = beside_identity([[1 / scale, scale], [0, scale]], n, dtype)
    batch = a if n == VENDOR_ORDER else np.stack([np.eye(n, dtype=dtype), a, np.eye(n, dtype=dtype)])
    expected, item = (WARNED, ()) if n == VENDOR_ORDER else ([(0, 0), WARNED, (0, 0)], 1)
    inverse = precise(beside_identity([[scale, -scale], [0, 1 / scale]], n, dtype))
    x, info, _ = invert(target, batch)
    assert_array_equal(info, expected)
    assert_array_equal(precise(x[item]), inverse)
    x, info = solve(target, batch, np.eye(n, 2, dtype=dtype))
    assert_array_equal(info, expected)
    assert_array_equal(precise(x[item]), inverse[:, :2])
