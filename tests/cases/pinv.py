import numpy as np

import batchla
from support import hard_svd, svd
from support.accuracy import ratio
from support.capi import PINV
from support.case import Case
from support.hard_svd import compare, double, factors, reference, scale, unit
from support.jobs import NONFINITE, Output, info, matrix_job, tame
from support.svd import adjoint


def tensors(count, m, n):
    return [tame(count, m, n), Output((count, n, m)), info(count)]


def load_kernels(target):
    for n in (3, 12, 300):
        a = target.described("float32", 1000, n, n)
        target.workspace_size(PINV, a, a, None)


def _truncated_inverse(u, s, vh, rtol):
    with np.errstate(divide="ignore", over="ignore"):
        return adjoint(vh) * np.where(s > rtol * s[:, :1], 1 / s, 0)[:, None] @ adjoint(u)


def _norm_2(x):
    """From below, by a few steps of the power method on the longest column."""
    v = np.take_along_axis(x, np.linalg.norm(x, axis=1).argmax(1)[:, None, None], 2)
    for factor in (adjoint(x), x) * 2:
        v = factor @ (v / np.maximum(np.linalg.norm(v, axis=1, keepdims=True), 1e-300))
    return np.linalg.norm(v, axis=(1, 2))


def pinv(target, names, a):
    rtol, (u, s, vh) = svd.default_rtol(a.dtype, max(a.shape[1:])), reference(a)

    def error(x, rtol):
        """An error e in A moves X by about e / (the last value kept times its gap to the next)."""
        kept = s > rtol * s[:, :1]
        last, dropped = np.where(kept, s, np.inf).min(1), np.where(kept, 0, s).max(1)
        distance = _norm_2(double(x) / scale(a) - _truncated_inverse(u, s, vh, rtol))
        return ratio(distance, unit(a) * s[:, 0] / (last * (last - dropped)))

    def errors(x):
        """A value that is close to the cut-off may fall on either side."""
        return {"X": np.min([error(x, rtol * factor) for factor in (0.5, 1, 2)], 0)}

    x, info = svd.pseudo_invert(target, a)
    compare(names, info, errors, [x], [_truncated_inverse(*factors(a), rtol)])


def workload(bench, row, cut_offs=lambda a: None):
    a = bench.svd_matrices(row)
    rtol = cut_offs(a)

    def accuracy(result):
        """|A - A X A| / (d |A|^2 |X| ulp)"""
        m, x = bench.sample(a, a, result)
        return bench.worst_in_ulp(a, bench.norm(m - m @ (x @ m)) / (bench.norm(m) ** 2 * bench.norm(x)))

    return bench.Workload(
        lambda: batchla.pinv(a, rtol=rtol, errors=row.errors), {}, accuracy, bench.floor_us(2 * a.nbytes)
    )


CASE = Case(
    name="pinv",
    export=PINV,
    jobs=[matrix_job(tensors, 3, 3, NONFINITE)],
    heavy_jobs=[matrix_job(tensors, 300, 5, NONFINITE)],
    load_kernels=load_kernels,
    hard_checks=[pinv],
    hard_shapes=hard_svd.SHAPES,
    function=batchla.pinv,
    arguments=lambda items: [items.a],
    reference=np.linalg.pinv,
    calls={"pinv": lambda a, b, i: batchla.pinv(a, rtol=0.25)},
    gradients={
        "pinv tall": (batchla.pinv, (2, 4, 2)),
        "pinv wide": (batchla.pinv, (2, 3)),
    },
    operator_sample=lambda a: (a[:, :2], 1e-3, False),
    workloads={"pinv": workload},
)
