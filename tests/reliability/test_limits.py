"""Workspace as batches grow, and sizes past the limits."""

import math
import textwrap

import numpy as np
import pytest

from batchla._abi import Status
from support import run_python
from support.jobs import JOBS
from support.lu import DET, LU_FACTOR
from support.target import Refused, Target


def workspace(target, job, batch):
    """Sizes that follow the batch are told apart by building the job for two."""
    described = []
    for x, other in zip(job.tensors(5), job.tensors(6), strict=True):
        shape = [n if n == m else batch for n, m in zip(x.shape, other.shape, strict=True)]
        described.append(target.described(np.dtype(x.dtype).name, *shape))
    return target.workspace_size(job.operation, *described, **job.options)


def each_job(*but):
    return pytest.mark.parametrize("job", [j for j in JOBS if j.name not in but], ids=lambda job: job.name)


@each_job()
def test_workspace_grows_no_faster_than_the_batch(cuda, job):
    """The benchmark's batches have about 2^26 elements."""
    batch = 2**26 // max(math.prod(x.shape[1:]) for x in job.tensors(1))
    for smaller in (batch // 100, batch):
        assert workspace(cuda, job, 10 * smaller) <= 10.1 * workspace(cuda, job, smaller)


@each_job("searchsorted", "index_add-atomic")
def test_a_batch_that_no_gpu_could_run_is_refused(cuda, job):
    """Those two have a fixed number of blocks, and so no limit."""
    batch = 2**53 // max(math.prod(x.shape[1:]) for x in job.tensors(1))
    with pytest.raises(Refused, match=r"UNSUPPORTED.*(thread blocks; the limit|launches than the limit)"):
        workspace(cuda, job, batch)


def test_pivots_must_fit_their_type(target):
    a, pivots = target.described("float32", 2**30 + 1, 1), target.described("int32", 1)
    with pytest.raises(Refused, match=r"UNSUPPORTED.*the limit is 1073741824 rows"):
        target.workspace_size(LU_FACTOR, a, a, pivots, None)


@pytest.mark.parametrize("errors", ["ignore", "defer"])
def test_an_endless_batch_of_empty_matrices_ends(errors):
    code = f"""
        import signal, numpy, batchla
        signal.alarm(60)
        a = numpy.empty((2**58, 0, 0), "float32")
        with batchla.errstate({errors!r}):
            results = [batchla.inv(a), batchla.solve(a, a), batchla.lu_solve(*batchla.lu_factor(a), a)]
            results += [batchla.svd(a).U, batchla.pinv(a), batchla.polar_factor(a)]
        print(*{{result.shape for result in results}})
    """
    assert run_python(textwrap.dedent(code)) == str((2**58, 0, 0))


def test_scratch_that_the_host_cannot_hold_is_a_status():
    cpu = Target("cpu")
    a, out = cpu.place(np.ones((1, 1), np.float32), (0, 0)), cpu.blank((), "float32")
    a.tensor.shape[0] = a.tensor.shape[1] = 2**28
    with pytest.raises(Refused) as refusal:
        cpu.call(DET, a, out)
    assert refusal.value.status == Status.OUT_OF_MEMORY
    assert out.is_untouched()
