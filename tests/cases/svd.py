import numpy as np

import batchla
from support import hard_svd, svd, svd_vendor
from support.capi import SVD
from support.case import Case
from support.hard_svd import backward_error, compare, double, factors, orthogonality, scale
from support.jobs import NONFINITE, Output, info, matrix_job, tame


def tensors(count, m, n):
    k = min(m, n)
    return [tame(count, m, n), Output((count, m, k)), Output((count, k)), Output((count, k, n)), info(count)]


def load_kernels(target):
    svd_vendor.install()
    for dtype, m, n in [*svd.PATHS[1:6], ("float32", 9, 99), ("bfloat16", 3, 0), ("complex128", 513, 513)]:
        k = min(m, n)
        u, vh = target.described(dtype, 1000, m, k), target.described(dtype, 1000, k, n)
        s = target.described(svd.value_dtype(dtype).name, 1000, k)
        target.workspace_size(SVD, target.described(dtype, 1000, m, n), u, s, vh, None)


def residual(a, u, s, vh):
    k = s.shape[1]
    rebuilt = double(u[..., :k]) * (double(s)[:, None] * scale(a)) @ double(vh[:, :k])
    return np.stack([backward_error(a, rebuilt), orthogonality(a, u), orthogonality(a, vh)])


def _decomposition(target, names, a, is_full):
    def errors(u, s, vh):
        return dict(zip(("U S Vh", "U", "Vh"), residual(a, u, s, vh), strict=True))

    u, s, vh, info = svd.decompose(target, a, is_full)
    compare(names, info, errors, (u, s, vh), factors(a, is_full))
    assert (np.diff(double(s), append=0) <= 0).all()
    svd.assert_signs(vh)


def thin(target, names, a):
    _decomposition(target, names, a, False)


def full(target, names, a):
    _decomposition(target, names, a, True)


def workload(bench, row):
    a = bench.svd_matrices(row)

    def accuracy(result):
        """The worst of the residual's and both factors'. A peer's result may cover the first items alone."""
        if row.variant == "failing":
            return 0.0 if all(part.isnan().all() for part in result) else float("inf")
        given = a[: len(result[0])]
        x, u, s, vh = bench.sample(given, given, *result)
        residual = bench.norm(x - (u * s.unsqueeze(-2)) @ vh) / bench.norm(x)
        return bench.worst_in_ulp(a, residual, bench.orthogonality(u), bench.orthogonality(vh.mH))

    peers, shares = bench.peers.svd(a, has_vectors=True, frameworks_only=row.is_latency)
    k = min(a.shape[-2:])
    moved = 2 * a.nbytes + a.nbytes // max(a.shape[-2:]) * (k + 1)

    def ours():
        return batchla.svd(a, full_matrices=False, errors=row.errors)

    return bench.Workload(
        ours, peers, accuracy, bench.floor_us(moved), shares, backward=bench.backward(CASE.function, a)
    )


def truncated_workload(bench, row):
    """The last size is the rank."""
    import torch

    (_, _, n, rank), a = row.sizes, bench.matrices(row)
    a *= 0.97 ** torch.arange(n, device=a.device).clamp(max=300)

    def accuracy(result):
        """Both sides give the SVD of a projection of A."""
        x, u, s, vh = bench.sample(a, a, *result)
        residual = bench.norm(u.mH @ x - s.unsqueeze(-1) * vh) / bench.norm(x)
        return bench.worst_in_ulp(a, residual, bench.orthogonality(u), bench.orthogonality(vh.mH))

    def on_torch():
        u, s, v = torch.svd_lowrank(a, rank + 8, 2)
        return u, s, v.mH

    def ours():
        return batchla.svd_lowrank(a, rank, errors=row.errors)

    return bench.Workload(ours, {"torch": lambda: on_torch}, accuracy, bench.floor_us(a.nbytes))


CASE = Case(
    name="svd",
    export=SVD,
    jobs=[
        matrix_job(tensors, 3, 3, NONFINITE),
        matrix_job(tensors, 16, 16, NONFINITE),
        matrix_job(tensors, 300, 5, NONFINITE, has_workspace=True),
    ],
    heavy_jobs=[matrix_job(tensors, 5, 300, NONFINITE)],
    load_kernels=load_kernels,
    hard_checks=[thin, full],
    hard_shapes=hard_svd.SHAPES,
    function=lambda a: batchla.svd(a, full_matrices=False),
    arguments=lambda items: [items.a],
    residual=residual,
    large_shapes=[(32, 32), (3, 3), (1500, 9), (129, 129)],
    no_wait_orders=(3, 40, 300),
    calls={
        "svd": lambda a, b, i: batchla.svd(a[:, :2], full_matrices=False),
        "svd values": lambda a, b, i: batchla.svd(a, compute_uv=False),
        "svd_ex": lambda a, b, i: batchla.svd_ex(a),
    },
    gradients={
        "svd": (lambda a: tuple(batchla.svd(a)), (2, 3, 3)),
        "svd tall": (lambda a: tuple(batchla.svd(a, False)), (4, 2)),
        "svd wide": (lambda a: tuple(batchla.svd(a, False)), (2, 4)),
        "svd null space": (lambda a: (n := batchla.svd(a).Vh[..., 2:, :]).mT.conj() @ n, (2, 4)),
        "svd left null space": (lambda a: (n := batchla.svd(a).U[..., 2:]) @ n.mT.conj(), (2, 3, 2)),
        "svd full": (lambda a: batchla.svd(a).U[..., :2], (4, 2)),
    },
    operator_sample=lambda a: (a[..., :2], True, False),
    workloads={"svd": workload, "svd_lowrank": truncated_workload},
)
