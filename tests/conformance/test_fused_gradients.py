"""The fused gradients agree with the composed ones, which the PyTorch suites check by finite differences."""

import contextlib
import itertools

import numpy as np
import pytest

import batchla
from batchla._abi import UnsupportedError
from support import hard
from support.gradients import composed, fused, planned
from support.matrices import eps, gaussian
from support.target import LAYOUTS

pytestmark = pytest.mark.sanitize
DTYPES = ["float32", "float64", "complex64", "complex128"]
WALK = [
    (1, 1),
    (1, 6),
    (2, 2),
    (6, 6),
    (7, 7),
    (8, 3),
    (9, 8),
    (16, 16),
    (17, 19),
    (3, 128),
    (40, 16),
    (64, 64),
]


def swept(*cases):
    return [pytest.param(*case, marks=pytest.mark.sweep) for case in cases]


def walk(*options):
    pairs = zip(WALK * 2, itertools.cycle([*DTYPES, "float32"]), strict=False)
    return swept(*((dtype, m, n, *more) for (m, n), dtype in pairs for more in itertools.product(*options)))


def normal(shape, dtype, seed=0):
    return gaussian(np.random.default_rng(seed), shape, dtype).astype(dtype)


def matrices(m, n, dtype):
    """The hard ones, some normal ones, and one that fails. They fill more than one block."""
    names, values = hard.matrices(m, n, dtype)
    others = normal((100 if m * n < 40 else 3, m, n), dtype)
    others[1, 0, 0] = np.nan
    return [*names, *range(len(others))], np.concatenate([values, others])


def like(x, seed=1):
    return normal(x.shape, x.dtype, seed)


def unless_too_large(m, n):
    """Every device takes the small ones."""
    return contextlib.suppress(*[UnsupportedError] * (max(m, n) > 32))


def size(x):
    return abs(x.astype(np.complex128)).max((-2, -1))


def assert_agree(names, found, expected, errors):
    """The same items are not finite, and the others differ by no more than their `errors`."""
    with np.errstate(all="ignore"):
        is_finite, bar = np.isfinite(size(expected)), 16 * max(found.shape[1:]) * eps(found.dtype) * errors
        agrees = np.where(is_finite, size(found - expected) <= bar, ~np.isfinite(size(found)))
    assert [name for name, is_right in zip(names, agrees, strict=True) if not is_right] == []
    assert is_finite.sum() > 3


@pytest.mark.parametrize(
    ("dtype", "m", "n", "is_full"),
    [
        ("float32", 3, 3, False),
        ("complex64", 2, 4, False),
        ("float64", 4, 2, True),
        ("float32", 32, 32, False),
        ("complex128", 13, 6, False),
        ("complex64", 8, 9, True),
        *walk([False, True]),
    ],
)
def test_svd(target, dtype, m, n, is_full):
    """Ties and zeros give NaN only with a cotangent, so each run leaves out others."""
    names, a = matrices(m, n, dtype)
    factors = batchla.svd_ex(a, is_full)[:3]
    gu, gs, gvh = (like(x, seed) for seed, x in enumerate(factors))
    first_u, first_v = np.arange(gu.shape[-1]) == 0, np.arange(gvh.shape[-2])[:, None] == 0
    extra_u, extra_v = np.arange(gu.shape[-1]) >= min(m, n), np.arange(gvh.shape[-2])[:, None] >= min(m, n)
    s = factors[1].astype(np.float64)
    gaps = np.concatenate([-np.diff(s), s], -1)
    least = np.where(gaps > 0, gaps, np.inf).min(-1)
    for cotangents in [
        (gu, gs, gvh),
        (None, gs, None),
        (gu * first_u, None, None),
        (None, None, gvh * first_v),
        (gu * extra_u, gs, gvh * extra_v),
    ]:
        arrays = [*factors, *cotangents]
        expected = composed("svd", arrays)
        errors = np.minimum(1 + 1 / least, 30 * size(expected) + 1 / s[:, 0].clip(1e-300))
        assert_agree(names, composed("svd", arrays, core_on=target), expected, errors)
        with unless_too_large(m, n):
            assert_agree(names, fused(target, "svd", arrays, a.shape), expected, errors)


@pytest.mark.parametrize(
    ("dtype", "m", "n", "rotation"),
    [
        ("float32", 3, 3, True),
        ("complex128", 2, 3, False),
        ("float64", 12, 12, True),
        ("complex64", 5, 20, False),
        *walk([False]),
        *swept(*((dtype, n, n, True) for dtype in DTYPES[:2] for n in (1, 2, 4, 6, 7, 32))),
    ],
)
def test_polar_factor(target, dtype, m, n, rotation):
    names, a = matrices(m, n, dtype)
    arrays = [a, batchla.polar_factor_ex(a, rotation=rotation)[0], 16 * like(a)]
    expected = composed("polar_factor", arrays, rotation)
    s = batchla.svdvals_ex(a)[0].astype(np.float64)
    if rotation:
        s[:, -1] *= batchla.slogdet(a).sign
    with np.errstate(all="ignore"):
        # A sum is known to an ulp of the largest value. One near the cut-off may be on either side of it.
        sums = (s[:, None] + s[:, :, None]) / s[:, :1, None]
        condition = 2 / np.where(sums > eps(dtype), sums, 2).min((1, 2))
        errors = np.nan_to_num(condition * np.maximum(size(expected), 16 / s[:, 0]))
        if rotation and n > 1:  # At such a tie there is no one nearest rotation.
            errors[sums[:, -1, -2] < 8 * eps(dtype)] = np.inf
    with unless_too_large(m, n):
        return assert_agree(names, fused(target, "polar_factor", arrays, a.shape, rotation), expected, errors)
    pytest.skip("too large for this device")


@pytest.mark.parametrize(
    ("dtype", "n"),
    [
        ("float32", 4),
        ("complex64", 7),
        ("float32", 32),
        *swept(*itertools.product(DTYPES, (1, 6, 8, 17, 33))),
    ],
)
def test_inv(target, dtype, n):
    if target.name == "cpu":
        n = min(n, 8)
    names, a = matrices(n, n, dtype)
    x = batchla.inv_ex(a)[0]
    x[size(x) > 1e15] = np.nan  # Its square would overflow.
    arrays = [x, like(x)]
    assert_agree(names, fused(target, "inv", arrays, a.shape), composed("inv", arrays), n * size(x) ** 2)


@pytest.mark.parametrize(
    ("dtype", "n"),
    [("complex64", 7), ("float32", 16), *swept(*itertools.product(DTYPES, (1, 2, 8, 13)), ("float64", 32))],
)
def test_cholesky(target, dtype, n):
    if target.name == "cpu":
        n = min(n, 8)
    names, a = matrices(n, 2 * n, dtype)
    with np.errstate(all="ignore"):
        factor = batchla.cholesky_ex(a @ a.mT.conj())[0]
        inverse = size(batchla.inv_ex(factor)[0])
    factor[~(inverse < 1e15)] = np.nan  # Its square would overflow.
    arrays = [factor, like(factor)]
    found, expected = fused(target, "cholesky", arrays, factor.shape), composed("cholesky", arrays, False)
    assert_agree(names, found, expected, n * size(factor) * inverse**2)


@pytest.mark.parametrize(
    ("dtype", "n"), [("complex64", 3), ("float32", 16), *swept(*itertools.product(DTYPES, (1, 9, 65)))]
)
def test_slogdet(target, dtype, n):
    a = normal((70, n, n), dtype) + 2 * n * np.eye(n, dtype=dtype)
    a[1], a[2, 0, 0] = 0, np.inf
    g, sign = like(a[:, 0, 0]), np.ones(len(a), dtype)
    expected = composed("slogdet", [a, sign, g, g.real])
    assert_agree(range(len(a)), fused(target, "slogdet", [a, g], a.shape), expected, size(expected))


def calls(dtype, m, n):
    """By name, the inputs and options for a batch of two axes."""
    a = normal((3, 5, m, n), dtype)
    factors = batchla.svd(a, False)
    return a.shape, {
        "svd": ([*factors, *map(like, factors)],),
        "polar_factor": ([a, batchla.polar_factor(a), like(a)], m == n),
        "inv": ([a, like(a)],),
        "cholesky": ([np.tril(a) + 4 * np.eye(m, n, dtype=dtype), like(a)],),
        "slogdet": ([a, like(a[..., 0, 0])],),
    }


@pytest.mark.parametrize(
    ("name", "dtype", "m", "n"),
    [
        ("svd", "complex64", 2, 4),
        ("svd", "complex128", 13, 6),
        ("polar_factor", "float32", 3, 3),
        ("polar_factor", "complex64", 5, 20),
        ("inv", "complex64", 7, 7),
        ("cholesky", "complex64", 7, 7),
        ("slogdet", "float32", 16, 16),
    ],
)
def test_any_layout_gives_the_same_bits(target, name, dtype, m, n):
    shape, arguments = calls(dtype, m, n)
    inputs, *options = arguments[name]
    first, *others = (fused(target, name, inputs, shape, *options, layout=layout) for layout in LAYOUTS)
    assert np.isfinite(first).all()
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 0)])
def test_nothing_to_do(target, shape):
    a, s, g = np.ones(shape), np.ones(shape[:-1]), np.ones(shape[:-2])
    for name, inputs in {
        "svd": [a, s, a] * 2,
        "polar_factor": [a] * 3,
        "inv": [a] * 2,
        "cholesky": [a] * 2,
        "slogdet": [a, g],
    }.items():
        assert fused(target, name, inputs, shape).shape == shape


@pytest.mark.parametrize(
    ("name", "dtype", "shapes", "error", "message"),
    [
        ("inv", "float16", [(3, 3)] * 3, TypeError, "x has dtype float16; expected float32"),
        ("inv", "float32", [(3, 3), (3, 2), (3, 3)], ValueError, r"g has shape \[3, 2\]"),
        ("inv", "float32", [(65, 65)] * 3, UnsupportedError, "65 x 65 are too large"),
        ("cholesky", "float32", [(33, 33)] * 3, UnsupportedError, "33 x 33 are too large"),
        ("polar_factor", "float32", [(20, 129)] * 4, UnsupportedError, "20 x 129 are too large"),
        (
            "svd",
            "float32",
            [(4, 2), (2,), (2, 3)] * 2 + [(4, 3)],
            ValueError,
            "thin or the full factors of 4 x 3",
        ),
    ],
)
def test_refusals(target, name, dtype, shapes, error, message):
    with (
        pytest.raises(error, match=message),
        planned(target, name, [target.described(dtype, *s) for s in shapes]),
    ):
        pass
