"""The truncated SVD."""

import ml_dtypes
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import batchla
from support.matrices import eps, with_spectrum


def matrix(values, m, n, dtype="float32"):
    spectrum = np.pad(np.array(values, float), (0, min(m, n) - len(values)))
    return with_spectrum(np.random.default_rng(0), spectrum, m, n, dtype).astype(dtype)


def product(u, s, vh):
    return u * s[..., None, :] @ vh


def assert_orthonormal(u, vh):
    for gram in (u.conj().mT @ u, vh @ vh.conj().mT):
        assert_allclose(gram, np.eye(len(gram)), atol=40 * eps(gram.dtype.name))


@pytest.mark.parametrize("dtype", ["float32", "complex64", "float64"])
@pytest.mark.parametrize(("m", "n"), [(400, 200), (200, 400), (30, 14)])
def test_a_steep_spectrum(arrays, dtype, m, n):
    values = 0.5 ** np.arange(min(m, n))
    a = matrix(values, m, n, dtype)
    u, s, vh = map(arrays.numpy, batchla.svd_lowrank(arrays.make(a), 12))
    assert (u.shape, vh.shape, u.dtype) == ((m, 12), (12, n), a.dtype)
    assert_allclose(s, values[:12], atol=1e-6, rtol=0)
    assert np.linalg.norm(a - product(u, s, vh), 2) < values[12] + 1e-6
    assert_orthonormal(u, vh)


def test_a_matrix_of_lower_rank(arrays):
    u, s, vh = map(arrays.numpy, batchla.svd_lowrank(arrays.make(matrix([3, 2, 1], 60, 40)), 5))
    assert_allclose(s, [3, 2, 1, 0, 0], atol=2e-6)
    assert_orthonormal(u, vh)
    u, s, vh = map(arrays.numpy, batchla.svd_lowrank(arrays.make(np.zeros((60, 40))), 5))
    assert not s.any()
    assert_orthonormal(u, vh)


def test_the_seed_alone_decides_the_directions(arrays):
    """With no power step, the result shows them."""
    a = matrix(np.linspace(2, 1, 40), 50, 40)

    def values(x, **options):
        return arrays.numpy(batchla.svd_lowrank(arrays.make(x), 4, iterations=0, **options).S)

    assert_array_equal(values(a), values(a, seed=0))
    assert_array_equal(values([-a, a])[1], values(a))
    assert_allclose(values(a), batchla.svd_lowrank(a, 4, iterations=0).S, 1e-5)
    assert len({values(a, seed=seed)[0] for seed in (0, 1, 2, 2**31, 2**64)}) == 5


@pytest.mark.parametrize("seed", range(8))
def test_the_directions_miss_no_axis(seed):
    """Each item lives on a few columns, at a regular stride, which is what a weak hash would fail."""
    a = np.zeros((6, 16, 512))
    for item, stride in zip(a, (1, 2, 4, 8, 16, 32), strict=True):
        item[range(16), np.arange(16) * stride] = [1] * 6 + [0] * 10
    a += 1e-6 * np.random.default_rng(0).standard_normal(a.shape)
    assert_allclose(batchla.svd_lowrank(a, 6, iterations=0, seed=seed).S, 1, 1e-4)


@pytest.mark.parametrize("scale", [1e-30, 1e37])
def test_any_scale(scale):
    assert_allclose(
        batchla.svd_lowrank(matrix([9, 2], 40, 300) * np.float32(scale), 2).S / scale, [9, 2], 1e-5
    )


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ">f4"])
def test_other_types(dtype):
    u, s, _ = batchla.svd_lowrank(matrix([9, 2], 40, 30).astype(dtype), 2)
    assert u.dtype.name == s.dtype.name == np.dtype(dtype).name
    assert_allclose(s.astype(float), [9, 2], 0.02)


def test_lists_and_empty_shapes():
    assert batchla.svd_lowrank([[3, 0], [0, 4]], 1).S.tolist() == [4]
    for (*batch, m, n), rank, oversample in [((0, 30, 20), 2, 8), ((2, 0, 5), 0, 8), ((30, 20), 0, 0)]:
        result = batchla.svd_lowrank(np.ones((*batch, m, n)), rank, oversample=oversample)
        assert [x.shape for x in result] == [(*batch, m, rank), (*batch, rank), (*batch, rank, n)]


def test_a_fault_is_reported_once_and_spares_the_rest(arrays):
    a = np.stack([matrix([3, 2], 30, 20)] * 3)
    a[1, 7, 5] = np.inf
    with pytest.raises(batchla.LinAlgError, match="index 1 holds NaN or Inf"):
        batchla.svd_lowrank(arrays.make(a), 2)
    results = [arrays.numpy(x) for x in batchla.svd_lowrank(arrays.make(a), 2, errors="defer")]
    with pytest.raises(batchla.LinAlgError, match="index 1 holds NaN or Inf"):
        batchla.check()
    assert all(np.isnan(x[1]).all() for x in results)
    assert_allclose(results[1][::2], [[3, 2]] * 2, 1e-5)


@pytest.mark.parametrize(
    ("shape", "options", "kind", "message"),
    [
        ((4, 3), {"rank": 4}, ValueError, r"rank is 4; expected at most 3, as a has shape \[4, 3\]"),
        ((4, 3), {"rank": 1.0}, TypeError, "rank is a float; expected an integer"),
        ((4, 3), {"rank": 1, "iterations": -1}, ValueError, "iterations is -1"),
        ((4,), {"rank": 1}, batchla.LinAlgError, "expected at least 2 dimensions"),
    ],
)
def test_bad_arguments(shape, options, kind, message):
    with pytest.raises(kind, match=message):
        batchla.svd_lowrank(np.ones(shape), **options)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_derivatives(tensors, dtype):
    a = tensors.make(matrix([5, 4, 2, 1, 0.5], 6, 5, dtype)).requires_grad_()
    assert gradcheck(
        lambda a: product(*batchla.svd_lowrank(a, 2, oversample=1)), a, check_forward_ad=True, fast_mode=True
    )
    assert gradgradcheck(lambda a: batchla.svd_lowrank(a, 2, oversample=1).S, a, fast_mode=True)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize(
    ("tail", "rank"), [(0, 3), (0, 5), (1e-6, 3), (1e-6, 5), (1e-4, 3), (1e-2, 3), (1e-2, 5)]
)
@pytest.mark.parametrize("seed", range(3))
def test_derivatives_where_the_rank_is_low(tensors, dtype, tail, rank, seed):
    """The further directions are then rounding error, or little more."""
    a = tensors.make(matrix([5, 4, 2] + [tail] * 17, 30, 20, dtype)).requires_grad_()
    wide = a.to(torch.complex128 if a.is_complex() else torch.float64)
    weights = tensors.make(np.random.default_rng(1).standard_normal((30, 20)))

    def gradient(u, s, vh):
        loss = s[:3].sum() + (weights * product(u[:, :3], s[:3], vh[:3])).real.sum()
        return torch.autograd.grad(loss, a, retain_graph=True)[0]

    expected = gradient(*torch.linalg.svd(wide, full_matrices=False))
    assert_close(gradient(*batchla.svd_lowrank(a, rank, seed=seed)), expected, atol=2e-3, rtol=0)


def test_the_derivative_where_a_qr_meets_an_exact_zero(tensors):
    a = tensors.make(np.pad(np.ones((2, 8)), ((0, 28), (0, 12)))).requires_grad_()
    batchla.svd_lowrank(a, 1).S.backward(a.new_ones(1))
    assert_close(a.grad, a.detach() / 4)


def test_one_compiled_graph(tensors):
    a = tensors.make(matrix([5, 4, 2], 20, 16))
    compiled = torch.compile(lambda a: batchla.svd_lowrank(a, 2).S, backend="aot_eager", fullgraph=True)
    assert_close(compiled(a), batchla.svd_lowrank(a, 2).S)


def test_jax(jax_platform):
    from support.xla import jax

    a = matrix(np.linspace(2, 1, 16), 20, 16)
    values = jax.jit(jax.vmap(lambda a: batchla.svd_lowrank(a, 2, iterations=1).S))(a[None])
    assert_allclose(values[0], batchla.svd_lowrank(a, 2, iterations=1).S, 1e-5)
    low = matrix([5, 4, 2], 30, 20)
    u, _, vh = np.linalg.svd(low)
    gradient = jax.jit(jax.grad(lambda a: batchla.svd_lowrank(a, 3).S.sum()))(low)
    assert_allclose(gradient, u[:, :3] @ vh[:3], atol=1e-4)
    for function, option in ((batchla.svd_lowrank, 2), (batchla.hermitian_power, 0.5)):
        with pytest.raises(TypeError, match="mark it static"):
            jax.jit(function)(a[:16], option)


@pytest.mark.parametrize("is_wide", [False, True])
def test_a_matrix_whose_sums_are_cut_into_parts(arrays, is_wide):
    rng = np.random.default_rng(0)
    a = (rng.standard_normal((2, 16500, 3)) @ rng.standard_normal((2, 3, 16))).astype(np.float32)
    a = a.mT if is_wide else a
    u, s, vh = map(arrays.numpy, batchla.svd_lowrank(arrays.make(a), 3))
    np.testing.assert_allclose(u * s[:, None] @ vh, a, atol=2e-4)
