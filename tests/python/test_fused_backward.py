"""A first-order backward pass is one fused call, and gives what one that can be differentiated does."""

import numpy as np
import pytest
import torch
from torch.profiler import ProfilerActivity, profile
from torch.testing import assert_close

import batchla
from support import hard, matrices

FUNCTIONS = {
    "inv": batchla.inv,
    "cholesky": lambda a: batchla.cholesky(a.detach() @ a.detach().mH + (a - a.detach()), upper=True),
    "slogdet": lambda a: batchla.slogdet(a).logabsdet,
    "svd": lambda a: tuple(batchla.svd(a)),
    "polar_factor": batchla.polar_factor,
}


def backward(function, a, **options):
    """The gradient for fixed cotangents, and the names of the calls that made it."""
    with batchla.errstate("ignore"):
        results = function(a := a.detach().requires_grad_())
    results = results if isinstance(results, tuple) else (results,)
    cotangents = [torch.arange(1, x.numel() + 1).sin().reshape(x.shape).to(x) for x in results]
    with profile(activities=[ProfilerActivity.CPU], acc_events=True) as profiled:
        (gradient,) = torch.autograd.grad(results, a, cotangents, **options)
    return gradient, [event.name for event in profiled.events()]


def normal(tensors, shape, dtype="float64"):
    return tensors.make(matrices.gaussian(np.random.default_rng(0), shape, dtype).astype(dtype))


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex128"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_one_call_gives_the_composed_gradient(tensors, name, dtype):
    a = normal(tensors, (2, 5, 4, 4), dtype) + 3 * tensors.make(np.eye(4, dtype=dtype))
    (fused, calls), (composed, others) = (backward(FUNCTIONS[name], a, create_graph=x) for x in (False, True))
    assert [call for call in calls if call.startswith("batchla")] == [f"batchla::{name}_vjp"]
    assert f"batchla::{name}_vjp" not in others
    assert composed.requires_grad
    assert_close(fused, composed)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("inv", (70, 70)), ("cholesky", (33, 33)), ("svd", (66, 70)), ("polar_factor", (130, 20))],
)
def test_large_matrices_are_composed(tensors, name, shape):
    a = normal(tensors, shape)
    for _ in range(2):
        found, calls = backward(FUNCTIONS[name], a)
        assert_close(found, backward(FUNCTIONS[name], a, create_graph=True)[0])
        assert ("batchla::svd_vjp_core" in calls) == (name == "svd")


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("shape", [(4, 4), (3, 5), (5, 3)])
def test_both_give_nan_for_the_same_hard_matrices(tensors, shape, dtype):
    a = tensors.make(hard.matrices(*shape, dtype)[1][:-6])
    for pick in (slice(None), slice(0, 1), slice(3, None)):

        def vectors(a, pick=pick):
            return batchla.svd(a).U[..., pick], batchla.svd(a).Vh[..., pick, :]

        fused, composed = (backward(vectors, a, create_graph=x)[0] for x in (False, True))
        assert torch.equal(fused.isnan().all((1, 2)), composed.isnan().any((1, 2)))


def test_a_loss_on_slogdets_sign_alone(tensors):
    for dtype in ("float64", "complex128"):
        a = normal(tensors, (2, 3, 3), dtype)
        assert_close(
            *(
                backward(lambda a, f=f: f(a).sign + 0 * a.sum(), a)[0]
                for f in (batchla.slogdet, torch.slogdet)
            )
        )


def test_a_transposed_factor_gets_a_transposed_gradient(tensors):
    a, b = normal(tensors, (4, 8, 3)).mT.requires_grad_(), normal(tensors, (2, 1, 2, 8)).mT.requires_grad_()
    found, expected = (
        torch.autograd.grad(f(a, b).square().sum(), (a, b)) for f in (batchla.matmul, torch.matmul)
    )
    assert_close(found, expected)
    (alone,) = torch.autograd.grad(batchla.matmul(a, b[0, 0]).sum(), a)
    assert alone.stride() == a.stride()
