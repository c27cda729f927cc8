"""Each kernel of the blocked LU and Cholesky factorizations, and each way of tiling them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from batchla._abi import INFO_ILL_CONDITIONED, INFO_NONFINITE
from support import matrices
from support.accuracy import assert_accurate, inverse_ratio, is_nan, norm_1, precise, same_bits
from support.cholesky import adjoint, cholesky, solve_pos
from support.inverse import INV, invert
from support.lu import lu_factor, lu_ratio, lu_solve, order_of, solve, solve_ratio
from support.sizes import STAGED_ORDER

pytestmark = pytest.mark.slow
on_cuda = pytest.mark.parametrize(
    "target",
    [
        pytest.param("emulator", marks=[pytest.mark.emulator, pytest.mark.sweep]),
        pytest.param("gpu", marks=pytest.mark.gpu),
    ],
    indirect=True,
)
#: The least orders that are blocked, or nearly.
ORDERS = [
    ("float32", STAGED_ORDER),
    ("float64", 163),
    ("complex64", 161),
    ("complex128", 99),
    ("bfloat16", 230),
]


def gaussian(dtype, *shape):
    return matrices.gaussian(np.random.default_rng(shape), shape, dtype).astype(dtype)


def sanitized(*values):
    return pytest.param(*values, marks=pytest.mark.sanitize)


def filling(pair, blocks):
    """Copies of two matrices, enough to fill a GPU if each takes so many blocks."""
    return np.concatenate([pair] * -(-70 // blocks))


@on_cuda
@pytest.mark.parametrize(
    ("dtype", "m", "n"),
    [
        ("float32", 1030, 41),
        ("float32", 2050, 21),
        sanitized("float32", 4100, 11),
        sanitized("float32", 37, 301),
        ("float64", 530, 135),
        ("complex128", 1030, 9),
        ("float16", 300, 35),
    ],
)
def test_panels_of_each_width_in_any_layout(target, dtype, m, n):
    a = gaussian(dtype, 2, m, n)
    lu, pivots, info, order = lu_factor(target, a)
    assert_array_equal(info, 0)
    assert_accurate(lu_ratio(a, lu, order))
    assert_array_equal(order, [order_of(row, m) for row in pivots])
    for layout in ("transposed", "misaligned"):
        assert same_bits(lu_factor(target, a, layouts=(layout, layout))[0], lu)


@on_cuda
def test_a_long_batch_is_blocked_at_an_order_that_could_be_fused(target):
    a = np.concatenate([gaussian("float32", 2, 161, 161)] * 160)
    lu, _, info, order = lu_factor(target, a)
    assert_array_equal(info, 0)
    assert_accurate(lu_ratio(a[-2:], lu[-2:], order[-2:]))


@on_cuda
@pytest.mark.parametrize("n", [sanitized(STAGED_ORDER), 228])
def test_each_update_finds_nan_in_the_input_that_it_reads(target, n):
    places = [(100, 3), (100, 40), (5, 200), (70, 200), (n - 1, n - 1)]
    a = np.stack([np.eye(n, dtype=np.float32)] * (len(places) + 1))
    for item, place in enumerate(places):
        a[item][place] = np.inf if item % 2 else np.nan
    lu, _, info, _ = lu_factor(target, a)
    assert info.tolist() == [[INFO_NONFINITE, 0]] * len(places) + [[0, 0]]
    assert is_nan(lu[:-1])
    assert_array_equal(lu[-1], a[-1])


@on_cuda
@pytest.mark.parametrize(("dtype", "n"), ORDERS)
def test_wide_strips(target, dtype, n):
    a, b = (filling(gaussian(dtype, 2, n, k), 3) for k in (n, 150))
    x = invert(target, a).inverse
    assert_accurate(inverse_ratio(a[:2], x[:2]))
    assert same_bits(x[:2], x[-2:])
    placed = target.place(a)
    target.call(INV, placed, placed, None)
    assert same_bits(placed.read(), x)
    assert_accurate(solve_ratio(a[-2:], b[-2:], solve(target, a, b)[0][-2:]))
    x = lu_solve(target, *lu_factor(target, a)[:2], b, adjoint=1)[0]
    assert_accurate(solve_ratio(adjoint(a[-2:]), b[-2:], x[-2:]))


@on_cuda
@pytest.mark.sanitize
def test_doubts_are_judged_anywhere_in_a_batch(target):
    """Scaled rows raise a doubt, which is cleared. That of a nearly singular matrix stands."""
    n = STAGED_ORDER
    a = np.stack([np.eye(n, dtype=np.float32)] * 35)
    a[[0, 31, 33], 7, 7] = 1e-9
    a[[2, 32], -2:, -2:] = [[1, 1], [1, 1 + 2.0**-23]]
    info = invert(target, a).info
    assert_array_equal(info[:, 0], 0)
    assert_array_equal(info[:, 1], np.isin(np.arange(len(a)), [2, 32]) * INFO_ILL_CONDITIONED)


@on_cuda
@pytest.mark.parametrize(("dtype", "n"), [sanitized("float32", 201), *ORDERS[1:]])
def test_cholesky_of_a_few(target, dtype, n):
    g = precise(gaussian(dtype, 3, n, 2 * n))
    a, b = (g @ adjoint(g) / (2 * n)).astype(dtype), gaussian(dtype, 3, n, 2)
    a[1, n - 2, n - 2] = -1
    a[2, 3, 3], a[2, n - 1, 70] = -1, np.nan
    factor, info = cholesky(target, a)
    assert info.tolist() == [[0, 0], [n - 1, 0], [INFO_NONFINITE, 0]]
    assert is_nan(factor[1:])
    lower, given = precise(factor[:1]), precise(a[:1])
    assert_accurate(norm_1(lower @ adjoint(lower) - given) / (n * norm_1(given) * matrices.eps(dtype)))
    assert_accurate(solve_ratio(a[:1], b[:1], solve_pos(target, a, b)[0][:1]))


@pytest.mark.parametrize(("dtype", "n"), ORDERS[:4])
def test_cholesky_of_many_has_the_bits_of_a_few(gpu, dtype, n):
    g = gaussian(dtype, 2, n, 2 * n)
    a = g @ adjoint(g)
    assert same_bits(cholesky(gpu, np.concatenate([a] * 200))[0][-2:], cholesky(gpu, a)[0])
