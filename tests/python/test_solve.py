"""The LU family on each kind of array."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import batchla
from support import ROOT, matrices, run_python
from support.matrices import M, P
from support.sizes import VENDOR_DTYPE, VENDOR_ORDER


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [((3, 3), (3,)), ((3, 3, 3), (3,)), ((3, 3, 3), (3, 3)), ((4, 1, 9, 9), (5, 9, 2)), ((0, 3, 3), (3, 1))],
)
def test_solve_has_numpys_shapes_and_values(arrays, a_shape, b_shape):
    rng = np.random.default_rng(0)
    a, b = matrices.well_conditioned(rng, a_shape[:-2], a_shape[-1], "float64"), rng.standard_normal(b_shape)
    left, right = arrays.make(a), arrays.make(b)
    factors = batchla.lu_factor(left)
    results = batchla.solve(left, right), batchla.lu_solve(*factors, right)
    for x in (*results, batchla.solve_ex(left, right).x, batchla.lu_solve_ex(*factors, right).x):
        assert type(x) is type(left)
        assert_allclose(arrays.numpy(x), np.linalg.solve(a, b), atol=1e-13, strict=True)


@pytest.mark.parametrize(
    ("a_type", "b_type", "x_type"),
    [
        ("float32", "float64", "float64"),
        ("float32", "int32", "float64"),
        ("complex64", "float64", "complex128"),
        ("float32", "complex64", "complex64"),
        ("float16", "float32", "float32"),
    ],
)
def test_mixed_types_are_promoted(arrays, a_type, b_type, x_type):
    x = batchla.solve(arrays.make(P.astype(a_type)), arrays.make(np.array([2, 4, 8], b_type)))
    assert_array_equal(arrays.numpy(x), np.ones(3, x_type), strict=True)


def test_lists_and_out(arrays):
    b = arrays.make([2.0, 4, 8])
    assert batchla.solve(P.tolist(), b, out=b) is b
    assert_array_equal(arrays.numpy(b), 1)
    a = arrays.make(P)
    assert batchla.lu_factor(a, out=(a, None)).lu is a
    assert_array_equal(arrays.numpy(batchla.lu_solve(a, [3, 3, 3], [2, 4, 8])), 1)


def test_failures(arrays):
    a, b = arrays.make([P, 0 * P]), arrays.make(np.ones((4, 1, 3, 1), np.float32))
    with pytest.raises(batchla.LinAlgError, match=r"solve: .* index \(0, 1\) .* singular: pivot 1"):
        batchla.solve(a, b)
    with pytest.raises(batchla.LinAlgError, match="lu_factor: the matrix at batch index 1 is singular"):
        batchla.lu_factor(a)
    assert_array_equal(arrays.numpy(batchla.lu_factor_ex(a).info), [[0, 0], [1, 0]])
    batchla.lu_solve(arrays.make(np.eye(2)), arrays.make([2**32 + 1, 2]), [1, 1], errors="defer")
    with pytest.raises(batchla.LinAlgError, match=r"lu_solve: .* has a pivot out of range.* Add 1 to SciPy"):
        batchla.check()


def test_bad_shapes(arrays):
    a = arrays.make([P, P])
    for b, message in ((np.ones(2), r"b has shape \[2\]"), (np.ones((3, 3, 1)), "b has batch axes")):
        with pytest.raises(ValueError, match=message):
            batchla.solve(a, arrays.make(b))
    for function in (batchla.det, batchla.slogdet, batchla.lu_factor, lambda a: batchla.solve(a, a)):
        with pytest.raises(np.linalg.LinAlgError, match="at least 2 dimensions"):
            function(a[0, 0])
    with pytest.raises(TypeError, match="pivots has dtype float32"):
        batchla.lu_solve(a[0], a[0, 0], a[0])


def test_determinants(arrays):
    a = arrays.make([M, M[::-1] * 1j, 0 * M])
    assert_allclose(arrays.numpy(batchla.det(a)), np.complex64([1, 1, 0]), atol=1e-5, strict=True)
    sign, logarithm = map(arrays.numpy, batchla.slogdet(a))
    assert_allclose(sign, np.complex64([1, 1, 0]), atol=1e-5, strict=True)
    assert_allclose(logarithm, np.float32([0, 0, -np.inf]), atol=1e-5, strict=True)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("n", [4, 20, 70, 150])
def test_factors_pass_to_and_from_pytorch(tensors, dtype, n):
    a, b = (tensors.make(matrices.gaussian(np.random.default_rng(k), (3, n, k), dtype)) for k in (n, 2))
    ours, theirs = batchla.lu_factor(a), [part.to(a.device) for part in torch.linalg.lu_factor(a.cpu())]
    assert torch.equal(ours.pivots, theirs[1])
    for adjoint in (False, True):
        expected = torch.linalg.lu_solve(*(part.cpu() for part in (*ours, b)), adjoint=adjoint)
        torch.testing.assert_close(batchla.lu_solve(*theirs, b, adjoint=adjoint).cpu(), expected)


@pytest.mark.gpu
@pytest.mark.parametrize("n", [3, 40, 200, VENDOR_ORDER])
def test_no_path_waits(n):
    kind = {"device": "cuda", "dtype": getattr(torch, VENDOR_DTYPE if n == VENDOR_ORDER else "float32")}
    a, b = torch.eye(n, **kind), torch.ones(2, n, 1, **kind)

    def everything():
        with batchla.errstate("defer"):
            return (
                batchla.inv(a),
                batchla.solve(a, b[0]),
                batchla.lu_solve(*batchla.lu_factor(a), b),
                batchla.det(a),
            )

    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        everything()
        torch.cuda._sleep(4_000_000_000)
        results = everything()
        assert not stream.query()
        assert [float(result.real.max()) for result in results] == [1] * 4


@pytest.mark.slow
@pytest.mark.parametrize("device", ["CPU", pytest.param("GPU", marks=pytest.mark.gpu)])
def test_the_kalman_example(device):
    hidden = {"CUDA_VISIBLE_DEVICES": ""} if device == "CPU" else {}
    said = run_python((ROOT / "examples/kalman.py").read_text(), **hidden)
    assert f"1,000,000 tracks on the {device}" in said
    assert "agree with NumPy" in said


def test_a_batch_of_vectors_is_refused_with_the_cure(arrays):
    with pytest.raises(ValueError, match=r"b has shape \[4, 3\].*b\[\.\.\., None\]"):
        batchla.solve(arrays.make(np.ones((4, 3, 3))), arrays.make(np.ones((4, 3))))
