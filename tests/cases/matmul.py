import functools

import numpy as np

import batchla
from support.capi import MATMUL
from support.case import Case
from support.jobs import Job, Output, whole


def tensors(count, m, k, n, has_add):
    add = whole(3, (count, m, n)) if has_add else None
    return [whole(5, (count, m, k)), whole(7, (count, k, n)), add, Output((count, m, n))]


def job(m, k, n, batch, has_add=False):
    return Job(f"{m}x{k}x{n}", functools.partial(tensors, m=m, k=k, n=n, has_add=has_add), batch)


def load_kernels(target):
    for dtype, m, k, n, has_add in [
        ("float32", 3, 3, 3, False),
        ("float32", 64, 64, 64, False),
        ("bfloat16", 9, 16, 12, True),
        ("complex128", 64, 64, 64, True),
        ("complex64", 3, 5000, 3, True),
        ("float16", 500, 40, 2, False),
        ("float64", 100, 100, 100, True),
    ]:
        a, b, out = (target.described(dtype, 99, *size) for size in ((m, k), (k, n), (m, n)))
        target.workspace_size(MATMUL, a, b, out if has_add else None, out)
    a, b, out = (target.described("float32", *size) for size in ((33, 130), (130, 18), (33, 18)))
    target.workspace_size(MATMUL, a, b, None, out)


def workload(bench, row):
    import torch

    count, m, k, n = row.sizes
    a = bench.normal(row, m, k) if row.variant == "shared" else bench.normal(row, count, m, k)
    b = bench.normal(row, count, k, n, seed=1)
    if row.variant == "transposed":
        a = a.mT.contiguous().mT

    def accuracy(result):
        left, right, actual = bench.sample(b, a.expand(count, m, k), b, result)
        return float(((actual - left @ right).abs() / (left.abs() @ right.abs())).max()) / (k * bench.eps(a))

    def inductor():
        compiled = torch.compile(lambda x, y: (x[..., None] * y[..., None, :, :]).sum(-2), dynamic=False)
        return functools.partial(compiled, a, b)

    peers = {
        "torch": lambda: lambda: torch.matmul(a, b),
        "cupy": lambda: bench.peers.on_cupy(lambda xp, x, y: xp.matmul(x, y), a, b),
        "jax": lambda: bench.peers.on_jax(lambda xp, x, y: xp.matmul(x, y, precision="highest"), a, b),
        "inductor": inductor,
    }
    flops = count * m * k * n * (8 if a.is_complex() else 2)
    floor = bench.floor_us(a.nbytes + b.nbytes + count * m * n * a.itemsize, flops)
    return bench.Workload(lambda: batchla.matmul(a, b), peers, accuracy, floor)


CASE = Case(
    name="matmul",
    export=MATMUL,
    jobs=[job(3, 3, 3, 37), job(2, 70, 3, 3, has_add=True)],
    heavy_jobs=[job(24, 130, 24, 3)],
    load_kernels=load_kernels,
    function=lambda a, b: batchla.matmul(a, b),
    arguments=lambda items: [items.a, items.b],
    reference=np.matmul,
    no_wait_orders=(3, 40, 200),
    calls={
        "matmul": lambda a, b, i: batchla.matmul(a, b),
        "matmul_add": lambda a, b, i: batchla.matmul(a[0], b, alpha=-2, add=b[0, 0]),
    },
    gradients={
        "matmul": (lambda a, b: batchla.matmul(a, b), (2, 3, 4), (2, 4, 2)),
        "matmul_add": (lambda a, b, c: batchla.matmul(a, b, alpha=-2, add=c), (3, 2), (2, 2, 4), (4,)),
        "matmul_row": (lambda a, b: batchla.matmul(a, b), (3,), (2, 3, 2)),
        "matmul_column": (lambda a, b: batchla.matmul(a, b), (2, 2, 3), (3,)),
    },
    operator_sample=lambda a: (
        a,
        a.detach().clone().requires_grad_(a.requires_grad),
        None,
        None,
        None,
        False,
        False,
    ),
    workloads={"matmul": workload},
)
