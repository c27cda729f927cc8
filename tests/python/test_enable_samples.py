"""Under `enable()`, PyTorch's own OpInfo samples give PyTorch's layouts, values, derivatives and errors."""

import functools

import pytest
import torch
from torch.autograd import forward_ad

from support.enabled import assert_close, layouts, listed, needs_enable, on_each_device, outcome, serving

pytestmark = [needs_enable, pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

#: Each OpInfo, and an operation of ours that its samples must reach.
REACHES = {
    name: operation
    for operation, names in {
        "matmul": "bmm matmul",
        "inv": "linalg.inv linalg.inv_ex linalg.matrix_power linalg.tensorinv",
        "lu_factor": "linalg.lu_factor linalg.lu_factor_ex linalg.lu lu linalg.det linalg.slogdet logdet",
        "lu_solve": "linalg.solve linalg.solve_ex linalg.tensorsolve linalg.lu_solve lu_solve",
        "cholesky": "linalg.cholesky linalg.cholesky_ex cholesky",
        "cholesky_solve": "cholesky_solve",
        "solve_triangular": "linalg.solve_triangular triangular_solve cholesky_inverse",
        "qr": "linalg.qr qr",
        "lstsq": "linalg.lstsq linalg.lstsq/grad_oriented",
        "svd": "linalg.svd svd linalg.pinv linalg.pinv/singular pinverse svd_lowrank pca_lowrank",
        "svdvals": "linalg.svdvals linalg.cond linalg.matrix_norm linalg.matrix_rank",
        "eigh": "linalg.eigh linalg.pinv/hermitian",
        "eigvalsh": "linalg.eigvalsh linalg.matrix_rank/hermitian",
    }.items()
    for name in names.split()
    # A newer PyTorch has fewer of the old operators.
    if name not in ("cholesky", "qr", "triangular_solve") or hasattr(torch.ops.aten, name)
}
DTYPES = [
    pytest.param(torch.float64, 1e-9, id="float64"),
    pytest.param(torch.complex128, 1e-9, id="complex128"),
    pytest.param(torch.float32, 2e-3, id="float32", marks=pytest.mark.sweep),
    pytest.param(torch.complex64, 2e-3, id="complex64", marks=pytest.mark.sweep),
]


@functools.cache
def op_infos():
    """The import takes seconds, so collecting the tests does not wait for it."""
    from torch.testing._internal.common_methods_invocations import op_db

    return {"/".join(filter(None, (op.name, op.variant_test_name))): op for op in op_db}


def squares(x):
    return (x * x.conj()).real


def of_qr(q, r):
    return [squares(r)] if q.ndim < 2 else [q @ r, q.mH @ q, squares(r), squares(q[..., : r.shape[-1]])]


def of_svd(u, s, vh):
    k = s.shape[-1]
    thin_u, thin_vh = u[..., :k], vh[..., :k, :]
    whole = [(u.mH @ u).detach(), (vh @ vh.mH).detach()]
    return [s, thin_u * s[..., None, :] @ thin_vh, squares(thin_u), squares(thin_vh), *whole]


def of_eigh(w, v):
    return [w, v * w[..., None, :] @ v.mH, squares(v)]


def of_low_rank(u, s, v):
    return [u * s[..., None, :] @ v.mH]


#: What does not depend on the signs of vectors, nor on the basis of a null space.
INVARIANTS = {
    "linalg.qr": of_qr,
    "qr": of_qr,
    "linalg.eigh": of_eigh,
    "linalg.svd": of_svd,
    "svd": lambda u, s, v: of_svd(u, s, v.mH),
    "svd_lowrank": of_low_rank,
    "pca_lowrank": of_low_rank,
}


def of_lu(p, lower, upper):
    return [p @ lower @ upper if p.numel() else lower @ upper]


def of_packed_lu(lu, pivots, *info):
    return [*of_lu(*torch.lu_unpack(lu, pivots)), *info]


#: What does not depend on the choice of pivots. For complex matrices, cuBLAS's is not LAPACK's.
PIVOT_INVARIANTS = {"linalg.lu": of_lu} | dict.fromkeys(
    ["linalg.lu_factor", "linalg.lu_factor_ex", "lu"], of_packed_lu
)


def noise(like):
    generator = torch.Generator().manual_seed(like.numel())
    return torch.randn(like.shape, dtype=like.dtype, generator=generator).to(like.device)


def is_variable(x):
    return torch.is_tensor(x) and (x.is_floating_point() or x.is_complex())


class Trial:
    def __init__(self, name, sample):
        has_other_pivots = sample.input.is_cuda and sample.input.is_complex()
        invariants = INVARIANTS | (PIVOT_INVARIANTS if has_other_pivots else {})
        self.op, self.invariants = op_infos()[name], invariants.get(name, lambda *results: results)
        self.arguments, self.keywords, self.note = (
            [sample.input, *sample.args],
            sample.kwargs,
            sample.summary(),
        )
        # Rounding in the power iterations can take most digits of these, on PyTorch's own kernels too.
        is_single = sample.input.dtype in (torch.float32, torch.complex64)
        self.has_sound_derivatives = not (is_single and name.endswith("lowrank"))

    def results(self, change=lambda x: x, **more):
        arguments = [change(x) if is_variable(x) else x for x in self.arguments]
        return listed(self.op(*arguments, **self.keywords, **more))

    def values(self, change=lambda x: x, **more):
        return self.invariants(*self.results(change, **more))

    def gradients(self):
        leaves = []
        values = self.values(lambda x: leaves.append(x.detach().requires_grad_()) or leaves[-1])
        loss = sum((x * noise(x)).real.sum() for x in values if x.requires_grad)
        return torch.autograd.grad(loss, leaves, materialize_grads=True)

    def tangents(self):
        with forward_ad.dual_level():
            values = self.values(lambda x: forward_ad.make_dual(x.clone(), noise(x)))
            return [x for value in values if (x := forward_ad.unpack_dual(value).tangent) is not None]

    def with_out(self, make):
        outs = [make(x) for x in self.results()]
        self.results(out=outs[0] if len(outs) == 1 else tuple(outs))
        return [*self.invariants(*outs), *(torch.tensor(x.stride()) for x in outs)]

    def outcomes(self):
        found = {"values": outcome(self.values)}
        if self.op.supports_autograd and self.has_sound_derivatives:
            found["gradients"] = outcome(self.gradients)
        if self.op.supports_forward_ad and self.has_sound_derivatives:
            found["tangents"] = outcome(self.tangents)
        if self.op.supports_out:
            found["an empty out"] = outcome(self.with_out, lambda x: x.new_empty(0))
            found["a row-major out"] = outcome(self.with_out, lambda x: x.new_empty(x.shape))
        return layouts(self.results()), found


@on_each_device
@pytest.mark.parametrize(("dtype", "tolerance"), DTYPES)
@pytest.mark.parametrize("name", REACHES)
def test_the_samples_agree(name, dtype, tolerance, device):
    torch.manual_seed(0)
    trials = [Trial(name, sample) for sample in op_infos()[name].sample_inputs(device, dtype)]
    expected = [trial.outcomes() for trial in trials]
    with serving(device) as reached:
        actual = [trial.outcomes() for trial in trials]
    assert REACHES[name] in reached
    for trial, (own_layouts, own), (their_layouts, theirs) in zip(trials, actual, expected, strict=True):
        assert own_layouts == their_layouts, trial.note
        for kind in theirs:
            assert_close(own[kind], theirs[kind], tolerance, f"{kind} of {trial.note}")


@on_each_device
def test_the_samples_of_errors_agree(device):
    trials = [
        Trial(name, error.sample_input)
        for name in REACHES
        if op_infos()[name].error_inputs_func
        for error in op_infos()[name].error_inputs(device)
    ]
    expected = [outcome(trial.results) for trial in trials]
    assert expected
    with serving(device):
        assert [outcome(trial.results) for trial in trials] == expected
