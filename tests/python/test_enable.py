"""`batchla.torch.enable()`: the switch, what is handed back, failures, and PyTorch's other machinery."""

import math
import warnings

import pytest
import torch
from torch import linalg

import batchla
from batchla._pytorch.aten import served, work
from support import run_python
from support.enabled import assert_close, layouts, listed, needs_enable, on_each_device, outcome, serving

pytestmark = [
    needs_enable,
    pytest.mark.filterwarnings(r"ignore:torch\.\w+ is deprecated", "ignore:.*Profiler clears"),
]


def positive(*shape, device="cpu", dtype=torch.float64):
    g = torch.randn(*shape, shape[-1], dtype=dtype, generator=torch.Generator().manual_seed(0))
    return (g @ g.mH + torch.eye(shape[-1])).to(device)


#: Each takes positive definite matrices, and reaches one served operator.
CALLS = {
    "bmm": lambda a: torch.bmm(a, a),
    "linalg_inv_ex": linalg.inv_ex,
    "linalg_lu_factor_ex": linalg.lu_factor_ex,
    "linalg_lu_solve": lambda a: linalg.solve_ex(a, torch.ones_like(a)),
    "linalg_cholesky_ex": linalg.cholesky_ex,
    "cholesky": torch.cholesky,
    "_cholesky_solve_helper": lambda a: torch.cholesky_solve(torch.ones_like(a), a),
    "cholesky_inverse": torch.cholesky_inverse,
    "linalg_solve_triangular": lambda a: linalg.solve_triangular(a, torch.ones_like(a), upper=False),
    "triangular_solve": lambda a: torch.triangular_solve(torch.ones_like(a), a),
    "linalg_qr": lambda a: linalg.qr(a).R.abs(),
    "linalg_lstsq": lambda a: linalg.lstsq(a, torch.ones_like(a), driver="gels"),
    "_linalg_svd": linalg.svdvals,
    "_linalg_eigh": lambda a: linalg.eigh(a).eigenvalues,
}
# A newer PyTorch has fewer of the old operators.
CALLS = {name: call for name, call in CALLS.items() if hasattr(torch.ops.aten, name)}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def dispatch_tables():
    names = [f"aten::{x.name}.{overload}" for x in served.SERVED for overload in x.overloads]
    return [torch._C._dispatch_dump(name.removesuffix(".default")) for name in names]


def is_served():
    with torch.profiler.profile() as profile:
        linalg.inv(torch.eye(2))
    return "batchla::inv" in {event.name for event in profile.events()}


def test_after_disable_pytorch_is_as_it_was():
    assert set(CALLS) == {x.name for x in served.SERVED}
    a = positive(5, 7)
    tables, results = dispatch_tables(), [listed(call(a)) for call in CALLS.values()]
    with warnings.catch_warnings(action="error"):
        batchla.torch.enable(("cpu", "cuda"), always=True)
        batchla.torch.enable("cpu", always=True)
    try:
        assert all(now != before for now, before in zip(dispatch_tables(), tables, strict=True))
    finally:
        batchla.torch.disable()
    batchla.torch.disable()
    assert dispatch_tables() == tables
    for call, expected in zip(CALLS.values(), results, strict=True):
        assert_close(listed(call(a)), expected, 0)


def test_a_block_restores_what_it_found():
    with batchla.torch.enable("cpu", always=True):
        with batchla.torch.disable():
            assert not is_served()
        with pytest.raises(ZeroDivisionError), batchla.torch.enable(always=True):
            _ = 1 / is_served()  # Only the GPU is named by default.
        assert is_served()
    assert not is_served()


def test_it_is_silent_and_imports_pytorch_only_when_called():
    run_python(
        """
import os, sys, tempfile, batchla
assert "torch" not in sys.modules and "torch" not in batchla.__all__
batchla.torch.disable()
assert "torch" not in sys.modules
import torch, warnings
warnings.simplefilter("error")
os.dup2((log := tempfile.TemporaryFile()).fileno(), 2)
batchla.torch.enable(["cpu", "cuda"], always=True)
assert torch.inverse(2 * torch.eye(2))[0, 0] == 0.5
assert log.seek(0, os.SEEK_END) == 0
"""
    )


@pytest.mark.parametrize("devices", ["mps", ["cuda:0"], (), [torch.device("cpu")]])
def test_bad_devices_are_named(devices):
    with pytest.raises(ValueError, match=r"devices is .*; expected 'cuda', 'cpu' or both"):
        batchla.torch.enable(devices)


def test_an_old_pytorch_is_told_so(monkeypatch):
    tables = dispatch_tables()
    monkeypatch.delattr(torch.library, "get_kernel")
    monkeypatch.setattr(torch, "__version__", "2.8.0")
    with pytest.raises(RuntimeError, match=r"does not support PyTorch 2\.8\.0; it needs 2\.9 or later"):
        batchla.torch.enable("cpu")
    assert dispatch_tables() == tables


@pytest.mark.parametrize("change", [{"name": "linalg_gone"}, {"prepare": lambda A, other: None}])
def test_a_pytorch_with_other_operators_changes_nothing(monkeypatch, change):
    with batchla.torch.enable("cpu", always=True):
        tables = dispatch_tables()
        with monkeypatch.context() as patch:
            rows = (*served.SERVED, served.SERVED[-1]._replace(**change))
            patch.setattr("batchla._pytorch.aten.switch.SERVED", rows)
            with pytest.raises(RuntimeError, match=r"does not support PyTorch .* has other arguments"):
                batchla.torch.enable("cpu")
        assert dispatch_tables() == tables
        assert is_served()


def test_a_deprecated_operator_may_have_gone():
    run_python(
        """
import torch, batchla
class Without:
    def __getattr__(self, name, aten=torch.ops.aten):
        return getattr(None if name in ("cholesky", "triangular_solve") else aten, name)
torch.ops.aten = Without()
with batchla.torch.enable("cpu", always=True), torch.profiler.profile() as profile:
    assert torch.linalg.cholesky(4 * torch.eye(2))[0, 0] == 2
assert "batchla::cholesky" in {event.name for event in profile.events()}
"""
    )


@on_each_device
@each_call
def test_large_batches_of_small_matrices_are_served(call, device):
    is_lu = call in (CALLS["linalg_lu_factor_ex"], CALLS["linalg_lu_solve"])
    few = positive(1, 16 if is_lu or device == "cuda" else 3, device=device)
    with serving(device, always=False) as reached:
        results = listed(call(few.expand(256 if is_lu and device == "cpu" else 16384, -1, -1)))
    assert_close([x[-1:] for x in results], listed(call(few)), 1e-10)
    assert reached


@each_call
def test_the_cpu_keeps_a_few_matrices(call):
    with serving("cpu", always=False) as reached:
        call(positive(2, 3))
    assert not reached


@pytest.mark.parametrize(
    ("name", "a", "b", "is_quicker"),
    [
        ("linalg_inv_ex", (4, 4), (), True),
        ("linalg_inv_ex", (4, 512, 512), (), True),
        ("linalg_inv_ex", (1, 2048, 2048), (), False),
        ("linalg_lu_factor_ex", (256, 8, 8), (), False),
        ("linalg_inv_ex", (3,), (), False),
        ("_linalg_svd", (1 << 20, 32), (), True),
        ("_linalg_svd", (8, 1024, 1024), (), False),
        ("linalg_qr", (1024, 1024), (), False),
        ("linalg_solve_triangular", (64, 6, 6), (64, 6, 1), False),
        ("linalg_solve_triangular", (3, 3), (3, 1 << 22), True),
        ("linalg_cholesky_ex", (512, 256, 256), (), True),
        ("linalg_cholesky_ex", (256, 256), (), False),
        ("bmm", (1 << 20, 8, 8), (1 << 20, 8, 8), True),
        ("bmm", (65536, 32, 32), (65536, 32, 1), True),
        ("bmm", (65536, 32, 32), (65536, 32, 32), False),
        ("bmm", (64, 4, 4), (64, 4, 4), False),
    ],
)
def test_the_limits_on_a_gpu_follow_the_recorded_figures(name, a, b, is_quicker):
    assert next(x for x in served.SERVED if x.name == name).limits["cuda"](a, b) == is_quicker


def test_the_cpu_keeps_large_matrices():
    assert not any(x.limits["cpu"]((4096, 100, 100), (4096, 100, 100)) for x in served.SERVED)


def spoiled(kind, device):
    a = positive(4, 3, device=device)
    if kind == "singular":
        a[2, 1], a[2, :, 1] = 0, 0
    elif kind == "tiny":
        a[2] = torch.diag(a.new_tensor([1, 1, 1e-310]))
    else:
        a[2, 1, 1] = float(kind)
    return a


@pytest.mark.parametrize("kind", ["singular", "nan", "inf", "tiny"])
@each_call
def test_a_failure_on_the_cpu_is_pytorchs_own(call, kind):
    a = spoiled(kind, "cpu")
    expected = outcome(call, a)
    with serving("cpu"):
        assert_close(outcome(call, a), expected, 1e-10)


@pytest.fixture
def without_waiting(monkeypatch):
    """The CPU takes the way of a GPU, whose `info` the host does not read."""
    monkeypatch.setattr(work, "is_on_host", lambda x: False)


@on_each_device
@pytest.mark.usefixtures("without_waiting")
@pytest.mark.parametrize("kind", ["singular", "nan"])
@pytest.mark.parametrize(
    "call",
    [
        linalg.inv,
        lambda a: linalg.inv_ex(a, check_errors=True),
        lambda a: linalg.solve(a, a),
        lambda a: linalg.lu_factor(a).LU,
        lambda a: linalg.cholesky_ex(a, check_errors=True),
        lambda a: linalg.cholesky_ex(a).info > 0,
        lambda a: linalg.inv_ex(a).info,
        lambda a: linalg.solve_triangular(a, a.exp(), upper=True),
        linalg.det,
        linalg.slogdet,
        torch.cholesky,
        linalg.svdvals,
    ],
)
def test_a_failure_that_is_not_read_raises_as_in_pytorch_and_spares_the_rest(call, kind, device):
    def finite_items():
        results = listed(call(spoiled(kind, device)))
        return [x.reshape(4, -1).isfinite().all(1) for x in results] + [x[[0, 1, 3]] for x in results]

    expected = outcome(finite_items)
    with serving(device):
        assert_close(outcome(finite_items), expected, 1e-10)


@on_each_device
@pytest.mark.usefixtures("without_waiting")
def test_info_has_lapacks_codes_and_the_pivots_stay_in_range(device):
    a = torch.stack([spoiled(kind, device)[2] for kind in ("singular", "nan", "inf")])
    with serving(device):
        assert linalg.inv_ex(a).info.tolist() == [2, 0, 0]
        assert linalg.cholesky_ex(a).info.tolist() == [2, 1, 1]
        _, pivots, info = linalg.lu_factor_ex(a)
        with pytest.raises(linalg.LinAlgError, match=r"Batch element 0.* minor of order 2 is not positive"):
            linalg.cholesky(a)
    assert info.tolist() == [2, 0, 0]
    assert set(pivots.flatten().tolist()) <= {1, 2, 3}


@on_each_device
@pytest.mark.parametrize(
    "call",
    [
        lambda a: linalg.inv(a[0, 0]),
        lambda a: linalg.inv(a[:, :2]),
        lambda a: linalg.inv(a.long()),
        lambda a: linalg.cholesky(a.half()),
        lambda a: linalg.inv(a, out=a),
        lambda a: linalg.inv(a, out=a.float()),
        lambda a: linalg.inv(a.view(4, *[1] * 20, 3, 3)),
        lambda a: linalg.inv(a[:0]),
        lambda a: linalg.solve_triangular(a, a[:3], upper=True),
        lambda a: linalg.solve_triangular(a, a.float(), upper=True),
        lambda a: linalg.solve_triangular(a, (b := a + 1), upper=True, out=b),
        lambda a: linalg.lu_solve(a, torch.ones_like(a[..., 0]).long(), a),
        lambda a: linalg.qr(a, "raw"),
        lambda a: linalg.svdvals(a, driver="gesvd"),
        lambda a: linalg.lstsq(a, a, driver=""),
        lambda a: torch.bmm(a, a[:, :2]),
        lambda a: torch.bmm(a, a[:1]),
        lambda a: torch.bmm(a[0], a[0]),
        lambda a: torch.bmm(a.bfloat16(), a.bfloat16()),
    ],
)
def test_what_cannot_be_served_is_left_to_pytorch(call, device):
    expected = outcome(call, positive(4, 3, device=device))
    a = positive(4, 3, device=device)
    with serving(device) as reached:
        assert_close(outcome(call, a), expected, 1e-12)
    assert set(reached) <= {"lu_factor"}  # PyTorch's own inverse calls it.


def test_lstsq_hands_back_a_low_rank():
    a = torch.tensor([[[1.0, 2], [2, 4], [2, 4]], [[1, 0], [1, 1], [1, 2]]], dtype=torch.float64)
    with serving("cpu") as reached:
        solution, _, rank, _ = linalg.lstsq(a, a.new_tensor([[5, 10, 10], [1, 0, 5]]))
    assert_close([solution, rank], [a.new_tensor([[1, 2], [0, 2]]), torch.tensor([1, 2])], 1e-12)
    assert reached == ["lstsq"]


def test_lstsq_hands_back_nan_in_b():
    """Whether that is an error depends on the LAPACK that PyTorch was built with."""

    def outcome():
        try:
            return repr(linalg.lstsq(torch.eye(2), torch.tensor([[torch.nan], [1]])).solution)
        except RuntimeError as error:
            return str(error)

    expected = outcome()
    with serving("cpu") as reached:
        assert outcome() == expected
    assert reached == ["lstsq"]


@on_each_device
@each_call
@pytest.mark.parametrize(
    "view", [lambda a: a.mH, torch.conj, lambda a: (-1j * a).conj().imag, lambda a: a[:1].expand_as(a)]
)
def test_lazy_and_repeating_views(call, view, device):
    # The diagonal leads by either rule for complex pivots, LAPACK's or cuBLAS's.
    a = view(positive(4, 3, device=device, dtype=torch.complex128) + 9 * torch.eye(3, device=device))
    expected = listed(call(a))
    with serving(device) as reached:
        actual = listed(call(a))
    assert reached
    assert layouts(actual) == layouts(expected)
    assert_close(actual, expected, 1e-10)


def step(a):
    """With no operator that waits."""
    factor = linalg.cholesky_ex(a @ a.mT).L
    x = linalg.solve_triangular(factor, linalg.inv_ex(a).inverse, upper=False)
    return torch.cholesky_solve(linalg.solve_ex(a, x).result, factor)


STEP_REACHES = {"matmul", "cholesky", "inv", "solve_triangular", "lu_factor", "lu_solve", "cholesky_solve"}


def with_gradient(function, a):
    result = function(a := a.clone().requires_grad_())
    return [result, *torch.autograd.grad(result, a, torch.ones_like(result))]


@on_each_device
@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compiled_code_is_served(backend, device):
    def function(a):
        q, r = linalg.qr(step(a))
        u, _, vh = linalg.svd(q @ r)
        return u @ vh

    torch.compiler.reset()
    a, compiled = positive(4, 3, device=device), torch.compile(function, fullgraph=True, backend=backend)
    with torch.set_grad_enabled(backend == "aot_eager"):  # Otherwise Inductor has many loops to compile.
        run = with_gradient if backend == "aot_eager" else lambda f, a: [f(a)]
        expected = run(function, a)
        with serving(device) as reached:
            assert_close(run(compiled, a), expected, 1e-8)
        assert set(reached) == {*STEP_REACHES, "qr", "svd"}
        assert_close(run(compiled, a), expected, 1e-8)


def test_the_compiler_leaves_the_kernels_alone_past_a_graph_break():
    def function(loss):
        loss.backward()

    torch.compiler.reset()
    a, graphs = positive(4, 3).requires_grad_(), []
    with serving("cpu") as reached:
        loss = linalg.inv(a).sum()
        torch.compile(function, backend=lambda graph, inputs: graphs.append(graph) or graph)(loss)
    assert (reached, graphs) == (["inv", "matmul", "matmul"], [])


@on_each_device
@each_call
def test_autocast_keeps_pytorchs_types(call, device):
    for dtype in (torch.float32, torch.bfloat16):
        a = positive(4, 3, device=device).to(dtype)
        with torch.autocast(device, torch.bfloat16):
            expected = outcome(call, a)
            with serving(device):
                assert_close(outcome(call, a), expected, 1e-4)


@on_each_device
@pytest.mark.parametrize(
    "transform",
    [
        lambda a: torch.vmap(step)(a),
        lambda a: torch.func.hessian(lambda a: linalg.slogdet(a).logabsdet.sum())(a),
        lambda a: torch.inference_mode()(step)(a),
        lambda a: with_gradient(
            lambda a: torch.distributions.MultivariateNormal(a[:, 0], a).log_prob(a[:, 1]), a
        ),
    ],
    ids=["vmap", "hessian", "inference_mode", "distributions"],
)
def test_pytorchs_machinery_reaches_the_kernels(transform, device):
    a = positive(4, 3, device=device)
    expected = listed(transform(a))
    with serving(device) as reached:
        assert_close(listed(transform(a)), expected, 1e-10)
    assert reached


@pytest.mark.gpu
def test_a_cuda_graph_replays_on_new_input():
    a, graph = positive(4, 3, device="cuda"), torch.cuda.CUDAGraph()
    expected = step(2 * a)
    with serving("cuda") as reached:
        step(a)
        reached.clear()
        with torch.cuda.graph(graph):
            result = step(a)
    assert set(reached) == STEP_REACHES
    a *= 2
    a[0] = math.nan
    graph.replay()
    assert result[0].isnan().all()
    assert_close([result[1:]], [expected[1:]], 1e-10)
