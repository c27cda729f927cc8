"""The hard matrices meet the inverse, the solves, the factors and the determinants, beside LAPACK."""

import itertools
import warnings

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_array_equal

from support import hard, matrices
from support.accuracy import inverse_ratio, is_nan, norm_inf, precise
from support.inverse import invert
from support.lu import det, lu_factor, lu_ratio, lu_solve, order_of, slogdet, solve, solve_ratio
from support.sizes import EDGES, PATHS, VENDOR_DTYPE, VENDOR_ORDER

#: One size for each kernel, and on the CPU for each of its two methods.
QUICK = [
    ("float32", 3),
    ("float32", 13),
    ("float64", 58),
    ("complex64", 16),
    ("bfloat16", 17),
    ("float16", 5),
    ("complex128", 97),
]


def _cases():
    """The rest is both sides of each change of path."""
    edges = {(dtype, n) for dtype, orders in EDGES.items() for n in orders}
    edges |= {(dtype, n) for dtype in matrices.DTYPES for n in (2, 40, 41)} | {*PATHS, ("float32", 300)}
    for name, case in itertools.product(("cpu", "emulator", "gpu"), sorted({*QUICK, *edges})):
        marks = [] if name == "cpu" else [getattr(pytest.mark, name)]
        marks += [pytest.mark.slow, pytest.mark.sanitize] if case in QUICK else [pytest.mark.sweep]
        yield pytest.param(name, *case, marks=marks)
    yield pytest.param("gpu", VENDOR_DTYPE, VENDOR_ORDER, marks=[pytest.mark.gpu, pytest.mark.sweep])


pytestmark = pytest.mark.parametrize(("target", "dtype", "n"), list(_cases()), indirect=["target"])


class Hard:
    """The matrices of one order, and what is known of each from its equilibrated copy in double precision."""

    def __init__(self, n, dtype):
        self.names, self.a = hard.matrices(n, n, dtype)
        if n == VENDOR_ORDER:
            self.names, self.a = self.names[::-3], self.a[::-3]
        self.computed = hard.for_lapack(self.a)
        self.eps = matrices.eps(self.computed.dtype)
        wide = self.a.astype(np.result_type(self.computed.dtype, np.float64))
        rows = np.frexp(np.abs(wide).max(-1, keepdims=True))[1] - 1
        scaled = precise(wide) * precise(np.float64(2)) ** -rows
        columns = np.frexp(np.abs(scaled).max(-2, keepdims=True))[1] - 1
        scaled = (scaled * precise(np.float64(2)) ** -columns).astype(wide.dtype)
        self.condition = np.linalg.cond(scaled)
        with np.errstate(all="ignore"):
            self.sign, self.logarithm = np.linalg.slogdet(scaled)
        self.logarithm += np.log(2) * (rows.sum((-1, -2)) + columns.sum((-1, -2)))
        self.has_even_columns = np.ptp(columns, axis=(-1, -2)) < 4
        #: Those on which partial pivoting must succeed.
        self.is_easy = (n * self.condition * self.eps < 1e-2) & np.not_equal(self.names, "pivot growth")

    def where(self, chosen):
        return [name for name, wanted in zip(self.names, chosen, strict=True) if wanted]

    def each(self, function, *others):
        """`function` of each matrix. One call of ours takes the same way."""
        return [np.stack(x) for x in zip(*map(function, self.a, *others), strict=True)]

    def run(self, call, target, *others):
        """cuSOLVER takes only a matrix that comes alone."""
        if self.a.shape[-1] == VENDOR_ORDER:
            return self.each(lambda *items: call(target, *items), *others)
        return call(target, self.a, *others)

    def lapack(self, function, *others):
        """`function(lu, pivots, ...)` on LAPACK's factors of each matrix, rounded as ours are."""
        with warnings.catch_warnings(action="ignore"):
            factors = (scipy.linalg.lu_factor(a) for a in self.computed)
            results = [function(*pair, *rest) for pair, *rest in zip(factors, *others, strict=True)]
            return np.stack(results).astype(self.a.dtype)

    def assert_as_good(self, ratio, ours, lapacks, chosen):
        with np.errstate(all="ignore"):
            hard.assert_as_good_as_lapack(ratio(ours)[chosen], ratio(lapacks)[chosen], self.where(chosen))


def failed(info):
    return (info[:, 0] != 0) | (info[:, 1] < 0)


def test_inverse(target, dtype, n):
    case = Hard(n, dtype)
    x, info, _ = case.run(invert, target)
    assert is_nan(x[failed(info)])
    assert not case.where(case.is_easy & failed(info))
    assert not case.where(case.is_easy & case.has_even_columns & (info[:, 1] != 0) & (case.a.itemsize > 2))
    getri = scipy.linalg.get_lapack_funcs("getri", [case.computed])
    lapacks = case.lapack(lambda lu, pivots: getri(lu, pivots)[0])
    case.assert_as_good(lambda x: inverse_ratio(case.a, x), x, lapacks, ~info.any(-1))
    assert not case.where(~info.any(-1) & (case.condition * case.eps > 4 * n))


def test_solve(target, dtype, n):
    case = Hard(n, dtype)
    answer = matrices.gaussian(np.random.default_rng(n), (n, 2), dtype) / np.sqrt(n)
    b = (precise(case.a) @ answer).astype(dtype)
    x, info = case.run(solve, target, b)
    assert is_nan(x[failed(info)])
    assert not case.where(case.is_easy & case.has_even_columns & info.any(-1))
    lapacks = case.lapack(
        lambda *arguments: scipy.linalg.lu_solve(arguments[:2], arguments[2]), hard.for_lapack(b)
    )
    case.assert_as_good(lambda x: solve_ratio(case.a, b, x), x, lapacks, ~info.any(-1))
    if case.a.itemsize > 2:  # Otherwise rounding b has lost more than the solve does.
        is_right = norm_inf(precise(x) - answer) < norm_inf(answer)
        assert not case.where(~info.any(-1) & ~is_right)


def test_factors_and_solving_with_them(target, dtype, n):
    case = Hard(n, dtype)
    lu, pivots, info, order = case.run(lu_factor, target)
    kept = ~np.isnan(precise(lu)).any((-1, -2))
    assert not case.where(case.is_easy & ~kept)
    is_zero = precise(lu).diagonal(0, -2, -1) == 0
    assert_array_equal(info[kept, 0], np.where(is_zero.any(-1), is_zero.argmax(-1) + 1, 0)[kept])
    lapacks = case.lapack(lambda lu, _: lu)
    with warnings.catch_warnings(action="ignore"):
        orders = np.array([order_of(scipy.linalg.lu_factor(a)[1] + 1, n) for a in case.computed])
    case.assert_as_good(lambda pair: lu_ratio(case.a, *pair), (lu, order), (lapacks, orders), kept)

    b = (precise(case.a) @ matrices.gaussian(np.random.default_rng(n), (n, 2), dtype) / np.sqrt(n)).astype(
        dtype
    )
    x, solved = lu_solve(target, lu, pivots, b)
    assert_array_equal(solved[kept, 0], info[kept, 0])
    with warnings.catch_warnings(action="ignore"):
        given = zip(hard.for_lapack(lu), pivots - 1, hard.for_lapack(b), strict=True)
        lapacks = np.stack(
            [scipy.linalg.lu_solve((f, p), y, check_finite=False) for f, p, y in given]
        ).astype(dtype)
    case.assert_as_good(lambda x: solve_ratio(case.a, b, x), x, lapacks, ~solved.any(-1) & case.is_easy)


def test_determinants(target, dtype, n):
    case = Hard(n, dtype)
    sign, logarithm = map(precise, case.run(slogdet, target))
    value = precise(case.run(lambda *arguments: [det(*arguments)], target)[0])
    assert not case.where(np.isnan(logarithm) & np.not_equal(case.names, "pivot growth"))
    with np.errstate(all="ignore"):
        # The relative error that the matrix's own condition allows, and rounding the logarithm.
        bar = 4 * (n * case.condition * case.eps + (1 + abs(case.logarithm)) * matrices.eps(dtype))
        is_right = (abs(sign - case.sign) < np.minimum(bar, 0.1)) & (abs(logarithm - case.logarithm) < bar)
        assert not case.where(case.is_easy & ~is_right)
        fits = abs(case.logarithm) < -np.log(float(matrices.limits(dtype).tiny))
        is_right = abs(value / np.exp(case.logarithm) - case.sign) < np.minimum(bar, 0.1)
        assert not case.where(case.is_easy & fits & ~is_right)
