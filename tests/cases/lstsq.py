import numpy as np

import batchla
from support import qr
from support.capi import LSTSQ
from support.case import Case
from support.hard_svd import scale
from support.jobs import NONFINITE, Output, info, matrix_job, tame, whole
from support.matrices import gaussian


def tensors(count, m, n):
    outputs = [Output((count, n, 2)), Output((count, 2)), Output((count,), "int32"), info(count)]
    return [tame(count, m, n), whole(9, (count, m, 2)), *outputs]


def with_mixed_ranks(count, m, n):
    a, *others = tensors(count, m, n)
    a[::2, :, 0] = 0
    return [a, *others]


def load_kernels(target):
    for dtype, m, n in [("float32", 16, 3), ("complex128", 40, 20), ("float16", 3, 5)]:
        a, b, x = (target.described(dtype, 1000, *shape) for shape in [(m, n), (m, 2), (n, 2)])
        target.workspace_size(LSTSQ, a, b, x, None, None, None)


def least_norm(target, names, a):
    """The first right-hand side lies in the range of A, and the second does not."""
    rng, (count, m, n) = np.random.default_rng(0), a.shape
    inside, outside = a @ (gaussian(rng, (count, n, 1), a.dtype) / n), gaussian(rng, (count, m, 1), a.dtype)
    b = np.concatenate([inside, outside / scale(a) / 64], 2).astype(a.dtype)
    qr.assert_solution(names, a, b, qr.solve(target, a, b))


def reference(a, b):
    x = np.linalg.pinv(a) @ b
    return x, (abs(b - a @ x) ** 2).sum(1), np.linalg.matrix_rank(a)


def workload(bench, row):
    import torch

    a = bench.matrices(row)
    b = bench.normal(row, *a.shape[:-1], (*row.sizes, 1)[3], seed=1)

    def accuracy(result):
        """|A^H (b - A x)| / (d |A| (|A| |x| + |b|) ulp), after LAPACK's xQRT17"""
        m, right, x = bench.sample(a, a, b, result[0])
        sizes = bench.norm(m) * (bench.norm(m) * bench.norm(x) + bench.norm(right))
        return bench.worst_in_ulp(a, bench.norm(m.mH @ (right - m @ x)) / sizes)

    moved = a.nbytes + b.nbytes + b.nbytes // a.shape[-2] * (a.shape[-1] + 2)
    return bench.Workload(
        lambda: batchla.lstsq(a, b, errors=row.errors),
        {"torch": lambda: lambda: torch.linalg.lstsq(a, b)[:1]},
        accuracy,
        bench.floor_us(moved, bench.flops(a, 2)),
    )


CASE = Case(
    name="lstsq",
    export=LSTSQ,
    jobs=[
        matrix_job(with_mixed_ranks, 3, 3, NONFINITE),
        matrix_job(with_mixed_ranks, 600, 3, NONFINITE, has_workspace=True),
    ],
    load_kernels=load_kernels,
    hard_checks=[least_norm],
    hard_shapes=qr.SHAPES,
    function=batchla.lstsq,
    # As many rows as the matrices have, whatever their shape.
    arguments=lambda items: [items.a, items.a.sum(-1, keepdims=True)],
    reference=reference,
    large_shapes=[(32, 32), (3, 3), (1500, 9)],
    no_wait_orders=(3, 40, 200),
    calls={
        "lstsq": lambda a, b, i: batchla.lstsq(a[..., :2], b),
        "lstsq_ex": lambda a, b, i: batchla.lstsq_ex(a, b[0, 0], rtol=0.25),
    },
    gradients={
        "lstsq tall": (lambda a, b: tuple(batchla.lstsq(a, b))[:2], (2, 1, 4, 2), (2, 4, 2)),
        "lstsq wide": (lambda a, b: tuple(batchla.lstsq(a, b))[:2], (2, 2, 3), (2,)),
    },
    operator_sample=lambda a: (a[0, :, :2], a, None, False),
    workloads={"lstsq": workload},
)
