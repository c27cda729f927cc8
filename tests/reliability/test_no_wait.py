"""Calls return while their stream is held."""

import ctypes
import importlib

import pytest

import batchla
from cases import CASES, HEAVY_JOBS, JOBS
from support.lane import Lane, Staged
from support.sizes import VENDOR_DTYPE, VENDOR_ORDER


@pytest.mark.parametrize(
    "job",
    [*JOBS, *(pytest.param(job, marks=pytest.mark.slow) for job in HEAVY_JOBS)],
    ids=lambda job: job.name,
)
def test_a_workspace_query_is_all_the_warm_up_that_a_call_needs(cuda, job):
    staged = [Staged(cuda, job)]
    for gives_workspace in (True, False):
        lane = Lane(cuda, staged, gives_workspace)
        with cuda.driver.holding(lane.stream):
            places = lane.enqueue_all()
            assert lane.monitors[0].poll() is None
            assert lane.faults(0) == []
        lane.assert_all(places)


def test_the_hold_catches_a_wait(cuda):
    stream = cuda.driver.new_stream()
    with pytest.raises(AssertionError, match="a call waited"), cuda.driver.holding(stream):
        cuda.driver("cuStreamSynchronize", stream)


@pytest.mark.parametrize("framework", ["torch", "cupy"])
@pytest.mark.parametrize("n", sorted({n for case in CASES.values() for n in case.no_wait_orders}))
def test_no_python_function_waits_when_it_defers(gpu, framework, n):
    module = importlib.import_module(framework)
    if framework == "torch":
        stream, place = module.cuda.Stream(), {"device": "cuda"}
        current, address = module.cuda.stream(stream), stream.cuda_stream
    else:
        stream, place = module.cuda.Stream(non_blocking=True), {}
        current, address = stream, stream.ptr
    with current, batchla.errstate("defer"):
        for case in (case for case in CASES.values() if n in case.no_wait_orders):
            given = case.inputs(n, n)
            if n == VENDOR_ORDER:
                given = [x[:1].astype(VENDOR_DTYPE if x.dtype.kind == "f" else x.dtype) for x in given]
            arrays = [module.asarray(x, **place) for x in given]
            case.results(arrays)
            with gpu.driver.holding(ctypes.c_void_p(address)):
                results = case.results(arrays)
                assert batchla.poll() is None
            batchla.check()
            case.assert_as_on_the_cpu(given, results)
