"""Times whole steps of programs, on PyTorch's functions and on batchla's, and checks that they agree.

Each is also timed on PyTorch's functions under `batchla.torch.enable()`, as are steps of other libraries.

With no GPU it runs small, as a check.
"""

import importlib.util
import statistics
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any

import torch

import batchla
from timing import time_us

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
COUNT, randn = 1 << (20 if DEVICE == "cuda" else 8), torch.randn
TURNS = 5 if DEVICE == "cuda" else 1
Step = Callable[[], Any]


def nearest_rotation(a: Any) -> Any:
    u, _, vh = torch.linalg.svd(a)
    flip = torch.ones_like(a[..., 0])
    flip[..., 2] = (torch.linalg.det(u) * torch.linalg.det(vh)).sign().detach()
    return u * flip[..., None, :] @ vh


TORCH = SimpleNamespace(
    matmul=torch.matmul,
    solve=lambda a, y: torch.linalg.solve_ex(a, y)[0],
    inv=lambda a: torch.linalg.inv_ex(a)[0],
    rotation=nearest_rotation,
    searchsorted=torch.searchsorted,
    take=lambda a, i: a.index_select(0, i),
    diagonal=lambda a: a.diagonal(),
    index_add=lambda a, i, s: a.index_add_(0, i, s),
    eigh=torch.linalg.eigh,
    cholesky=lambda a: torch.linalg.cholesky_ex(a)[0],
    solve_lower=lambda a, y: torch.linalg.solve_triangular(a, y, upper=False),
)
OURS = SimpleNamespace(
    **{
        name: getattr(batchla, name)
        for name in ("matmul", "solve", "inv", "searchsorted", "diagonal", "index_add")
    },
    rotation=lambda a: batchla.polar_factor(a, rotation=True),
    take=lambda a, i: batchla.take(a, i, axis=0),
    eigh=batchla.eigh,
    cholesky=batchla.cholesky,
    solve_lower=lambda a, y: batchla.solve_triangular(a, y, upper=False),
)


def positive(*shape: int) -> Any:
    g = randn(*shape, 2 * shape[-1])
    return g @ g.mT / shape[-1]


def kalman(f: Any) -> Step:
    """Predict and update a million tracks with 6 states and 3 measurements."""
    x, p, z, r = randn(COUNT, 6, 1), positive(COUNT, 6), randn(COUNT, 3, 1), positive(COUNT, 3)
    motion, h, q = torch.eye(6) + 0.1 * randn(6, 6), randn(COUNT, 3, 6), 0.01 * torch.eye(6)

    def step() -> Any:
        ahead, spread = f.matmul(motion, x), f.matmul(f.matmul(motion, p), motion.T) + q
        hp = f.matmul(h, spread)
        gain = f.solve(f.matmul(hp, h.mT) + r, hp).mT
        return ahead + f.matmul(gain, z - f.matmul(h, ahead)), spread - f.matmul(gain, hp)

    return step


def kabsch(f: Any) -> Step:
    """The gradient of the distance between clouds of 8 points, after the best rotation."""
    x, y = randn(COUNT, 8, 3, requires_grad=True), randn(COUNT, 8, 3)
    return lambda: torch.autograd.grad((f.matmul(x, f.rotation(f.matmul(x.mT, y))) - y).square().sum(), x)


def poses(f: Any) -> Step:
    """The gradient through the relative poses of 64 pairs of cameras."""
    a, c = (randn(64, 4, 4) + 4 * torch.eye(4)).requires_grad_(), randn(64, 4, 4)
    return lambda: torch.autograd.grad(f.matmul(f.inv(a), c).square().sum(), a)


def recommender(f: Any) -> Step:
    """One step of training with sampled negatives, for a catalogue of 37,000 items."""
    table, cdf, hidden = randn(37000, 100), torch.rand(37000).cumsum(0), randn(128, 100)
    keys, targets = torch.rand(2048) * cdf[-1], torch.randint(37000, (128,))

    def step() -> Any:
        items = torch.cat([targets, f.searchsorted(cdf, keys)])
        rows = f.take(table, items).requires_grad_()
        scores = hidden @ rows.T
        (gradient,) = torch.autograd.grad((scores.logsumexp(1) - f.diagonal(scores)).mean(), rows)
        return (f.index_add(table, items, -1e-6 * gradient),)

    return step


def gaussians(f: Any) -> Step:
    """The gradient of the log-density of points under 16-dimensional normals, with a covariance each."""
    covariance, x = positive(COUNT // 16, 16).requires_grad_(), randn(COUNT // 16, 16, 1)

    def step() -> Any:
        factor = f.cholesky(covariance)
        loss = f.solve_lower(factor, x).square().sum() / 2 + factor.diagonal(0, -2, -1).log().sum()
        return torch.autograd.grad(loss, covariance)

    return step


def normals(f: Any) -> Step:
    """Surface normals from a million neighbourhoods of 16 points."""
    points = randn(COUNT, 16, 3)
    # PyTorch asks for far more memory than the whole batch takes, so it gets the batch in slices.
    size = 1 << 14 if f is TORCH else COUNT

    def step() -> Any:
        parts = [f.eigh(part)[1][..., 0] for part in f.matmul(points.mT, points).split(size)]
        return (torch.cat(parts) if len(parts) > 1 else parts[0],)

    return step


def divergences(_: Any) -> Step:
    """The gradient of `torch.distributions`' KL divergence between 8-dimensional normals, by covariance."""
    means, covariances = randn(2, COUNT // 4, 8), positive(2, COUNT // 4, 8).requires_grad_()

    def step() -> Any:
        p, q = map(torch.distributions.MultivariateNormal, means, covariances)
        return torch.autograd.grad(torch.distributions.kl_divergence(p, q).sum(), covariances)

    return step


def likelihoods(_: Any) -> Step:
    """The gradient of GPyTorch's marginal likelihood, for a batch of exact models of 32 points."""
    import gpytorch

    batch = torch.Size([COUNT // 64])
    x, y = randn(*batch, 32, 2), randn(*batch, 32)
    kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(batch_shape=batch), batch_shape=batch)
    noise = gpytorch.likelihoods.GaussianLikelihood(batch_shape=batch)

    def step() -> Any:
        prior = gpytorch.distributions.MultivariateNormal(torch.zeros_like(y), kernel(x))
        return torch.autograd.grad(
            noise(prior).log_prob(y).sum(), [*kernel.parameters(), *noise.parameters()]
        )

    return step


def improvements(_: Any) -> Step:
    """The gradient of BoTorch's noisy expected improvement at sets of 8 points, in double precision."""
    from botorch.acquisition.logei import qLogNoisyExpectedImprovement
    from botorch.models import SingleTaskGP

    seen = torch.rand(32, 4, dtype=torch.float64)
    model = SingleTaskGP(seen, seen.sin().sum(-1, keepdim=True))
    points = torch.rand(max(COUNT // 512, 4), 8, 4, dtype=torch.float64, requires_grad=True)
    with torch.device("cpu"):  # The usual default, for the tensors that BoTorch makes itself.
        acquisition = qLogNoisyExpectedImprovement(model, seen)
    return lambda: torch.autograd.grad(acquisition(points).sum(), points)


#: With the speed-ups that each must reach on an H100: on batchla's functions, and under `enable()`.
PROGRAMS: dict[Callable[[Any], Step], tuple[float | None, float]] = {
    kalman: (13, 6),
    kabsch: (150, 40),
    poses: (1.3, 0.95),
    recommender: (0.9, 0.95),
    gaussians: (3.5, 2),
    normals: (100, 6),
    divergences: (None, 2.5),
    likelihoods: (None, 1.2),
    improvements: (None, 0.95),
}
NEEDS = {likelihoods: "gpytorch", improvements: "botorch"}
#: Each way's functions, and the block that they run in.
Way = tuple[Any, Callable[[], AbstractContextManager[None]]]
WAYS: dict[str, Way] = {
    "batchla": (OURS, lambda: batchla.errstate("defer")),
    # The CPU's batches are too small to be served otherwise.
    "enable()": (TORCH, lambda: batchla.torch.enable(DEVICE, always=DEVICE == "cpu")),
}


def measure(program: Callable[[Any], Step], ways: list[Way]) -> list[tuple[float, list[Any]]]:
    """Each way's time and results. They take turns, so that other load on the host falls on all alike."""
    steps, results = [], []
    for functions, block in ways:
        torch.manual_seed(0)
        with torch.device(DEVICE):
            steps.append(program(functions))
        with block():
            # A normal has either sign.
            results.append([x.abs() if program is normals else x.clone() for x in steps[-1]()])

    def turn(step: Step, way: Way) -> float:
        with way[1]():
            return time_us(step, torch.cuda.synchronize if DEVICE == "cuda" else lambda: None, 0.005)

    times = zip(*(list(map(turn, steps, ways)) for _ in range(TURNS)), strict=True)
    return list(zip(map(statistics.median, times), results, strict=True))


def main() -> int:
    print("| program | way | PyTorch, µs | µs | speed-up | target | |\n|---|---|---|---|---|---|---|")
    all_agree = True
    for program, targets in PROGRAMS.items():
        if program in NEEDS and not importlib.util.find_spec(NEEDS[program]):
            print(f"| {program.__name__} | | | | | | needs {NEEDS[program]} |")
            continue
        raced = {name: target for name, target in zip(WAYS, targets, strict=True) if target}
        (theirs, expected), *others = measure(
            program, [(TORCH, batchla.torch.disable), *map(WAYS.__getitem__, raced)]
        )
        for (name, target), (ours, results) in zip(raced.items(), others, strict=True):
            pairs = zip(results, expected, strict=True)
            agrees = all((x - y).abs().median() < 1e-4 * y.abs().median() for x, y in pairs)
            verdict = "DIFFERS" if not agrees else "met" if theirs / ours >= target else "missed"
            figures = f"{theirs:.0f} | {ours:.0f} | {theirs / ours:.3g}"
            print(f"| {program.__name__} | {name} | {figures} | ≥ {target} | {verdict} |")
            all_agree &= agrees
    batchla.check()
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
