import numpy as np
import scipy.linalg

import batchla
from support import hard_svd, svd, svd_vendor
from support.capi import POLAR_FACTOR
from support.case import Case
from support.hard_svd import backward_error, compare, double, factors, orthogonality, reference
from support.jobs import NONFINITE, Output, info, matrix_job, tame
from support.svd import adjoint


def tensors(count, m, n):
    return [tame(count, m, n), Output((count, m, n)), info(count)]


def load_kernels(target):
    svd_vendor.install()
    for n in (3, 12, 2049):
        a = target.described("float32", 1000, n, n)
        target.workspace_size(POLAR_FACTOR, a, a, None, rotation=1)


def polar_factor(target, names, a):
    _, s, vh = reference(a if a.shape[1] >= a.shape[2] else adjoint(a))
    root = adjoint(vh) * s[:, None] @ vh

    def errors(q):
        rebuilt = double(q) @ root if a.shape[1] >= a.shape[2] else root @ double(q)
        return {"Q H": backward_error(a, rebuilt), "Q": orthogonality(a, q)}

    (q, info), (u, _, vh) = svd.polar(target, a), factors(a)
    compare(names, info, errors, [q], [u @ vh])


def workload(bench, row):
    a, rotation = bench.svd_matrices(row), row.variant == "rotation"

    def accuracy(result):
        """Q is orthonormal, and Q^H A is Hermitian."""
        m, q = (x if x.shape[-2] >= x.shape[-1] else x.mH for x in bench.sample(a, a, result))
        return bench.worst_in_ulp(a, bench.orthogonality(q), bench.norm(q.mH @ m - m.mH @ q) / bench.norm(m))

    def ours():
        return batchla.polar_factor(a, rotation=rotation, errors=row.errors)

    def on_torch():
        import torch

        u, _, vh = torch.linalg.svd(a, full_matrices=False)
        return u @ vh

    return bench.Workload(
        ours,
        {} if rotation else {"torch": lambda: on_torch},
        accuracy,
        bench.floor_us(2 * a.nbytes),
        backward=bench.backward(batchla.polar_factor, a),
    )


CASE = Case(
    name="polar_factor",
    export=POLAR_FACTOR,
    jobs=[matrix_job(tensors, 3, 3, NONFINITE, options={"rotation": 1})],
    load_kernels=load_kernels,
    hard_checks=[polar_factor],
    hard_shapes=hard_svd.SHAPES,
    function=batchla.polar_factor,
    arguments=lambda items: [items.a],
    reference=lambda a: np.stack([scipy.linalg.polar(item)[0] for item in a]),
    calls={"polar_factor": lambda a, b, i: batchla.polar_factor(a, rotation=True)},
    gradients={
        "polar_factor": (batchla.polar_factor, (2, 3, 3)),
        "polar_factor tall": (batchla.polar_factor, (4, 2)),
        "polar_factor wide": (batchla.polar_factor, (2, 3)),
    },
    operator_sample=lambda a: (a, True, False),
    workloads={"polar_factor": workload},
)
