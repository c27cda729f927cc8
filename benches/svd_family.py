"""Workloads of the operations that rest on the SVD."""

from collections.abc import Callable
from typing import Any

import torch

import batchla
import lu_family
import peers
from cases import Case, Workload, floor_us
from lu_family import eps, norm, sample

#: cuSOLVER's approximate SVD refuses larger batches.
GESVDA_SLICE = 32_768
#: Beyond this size the frameworks loop over the batch.
BATCHED_UP_TO = 32


def matrices(case: Case) -> Any:
    a = lu_family.matrices(case)
    if case.variant == "failing":
        a[..., 0, 0] = torch.nan
    if case.variant == "graded":
        u, _, vh = batchla.svd(a, full_matrices=False)
        a = (u * torch.logspace(0, -6, u.shape[-1], device="cuda")) @ vh
    return a


def orthogonality(q: Any) -> Any:
    return norm(torch.eye(q.shape[-1], device="cuda") - q.mH @ q)


def worst(a: Any, *errors: Any) -> float:
    """In units of d ulp."""
    return float(torch.stack(errors).max()) / (int(max(a.shape[-2:])) * 2 * eps(a))


def gesvda(a: Any) -> peers.Call:
    def call() -> Any:
        parts = [torch.linalg.svd(x, full_matrices=False, driver="gesvda") for x in a.split(GESVDA_SLICE)]
        # Joining the slices is no part of the peer's work, so the first stands for them all.
        return tuple(parts[0])

    return call


def cupy_svd(a: Any) -> peers.Call:
    call = peers.cupy_linalg("svd", a)
    return lambda: tuple(call(full_matrices=False))  # type: ignore[call-arg]


def jax_svd(a: Any) -> peers.Call:
    import jax

    call, x = jax.jit(lambda x: tuple(jax.numpy.linalg.svd(x, full_matrices=False))), jax.numpy.from_dlpack(a)
    return lambda: call(x)


def svd(case: Case) -> Workload:
    a = matrices(case)

    def ratio(result: Any) -> float:
        """The worst of the residual's and both factors'. A peer's result may cover the first items alone."""
        if case.variant == "failing":
            return 0.0 if all(part.isnan().all() for part in result) else float("inf")
        given = a[: len(result[0])]
        x, u, s, vh = sample(given, given, *result)
        residual = norm(x - (u * s.unsqueeze(-2)) @ vh) / norm(x)
        return worst(a, residual, orthogonality(u), orthogonality(vh.mH))

    # A peer that loops for seconds gets a 32nd of the batch.
    share = 32 if max(a.shape[-2:]) > BATCHED_UP_TO and len(a) >= 256 else 1
    part = a[: len(a) // share]
    rivals: dict[str, Callable[[], peers.Call]] = {
        "torch": lambda: lambda: tuple(torch.linalg.svd(part, full_matrices=False)),
        "cupy": lambda: cupy_svd(part),
        "jax": lambda: jax_svd(part),
    }
    shares = dict.fromkeys(rivals, share)
    if case.variant != "latency":
        rivals["gesvda"] = lambda: gesvda(a)
    k = min(a.shape[-2:])
    moved = 2 * a.nbytes + a.nbytes // max(a.shape[-2:]) * (k + 1)
    return Workload(
        lambda: batchla.svd(a, full_matrices=False, errors="defer"), rivals, ratio, floor_us(moved), shares
    )


def svdvals(case: Case) -> Workload:
    a = matrices(case)

    def ratio(result: Any) -> float:
        x, s = sample(a, a, result)
        expected = batchla.svd(x, full_matrices=False).S
        return worst(a, (s - expected).abs().amax(-1) / expected[..., 0])

    return Workload(lambda: batchla.svdvals(a, errors="defer"), {}, ratio, floor_us(a.nbytes))


def pinv(case: Case) -> Workload:
    a = matrices(case)

    def ratio(result: Any) -> float:
        """|A - A X A| / (d |A|^2 |X| ulp)"""
        m, x = sample(a, a, result)
        return worst(a, norm(m - m @ (x @ m)) / (norm(m) ** 2 * norm(x)))

    return Workload(lambda: batchla.pinv(a, errors="defer"), {}, ratio, floor_us(2 * a.nbytes))


def polar_factor(case: Case) -> Workload:
    a, rotation = matrices(case), case.variant == "rotation"

    def ratio(result: Any) -> float:
        """Q is orthonormal, and Q^H A is Hermitian."""
        m, q = (x if x.shape[-2] >= x.shape[-1] else x.mH for x in sample(a, a, result))
        return worst(a, orthogonality(q), norm(q.mH @ m - m.mH @ q) / norm(m))

    def ours() -> Any:
        return batchla.polar_factor(a, rotation=rotation, errors="defer")

    return Workload(ours, {}, ratio, floor_us(2 * a.nbytes))


WORKLOADS = {"svd": svd, "svdvals": svdvals, "pinv": pinv, "polar_factor": polar_factor}
