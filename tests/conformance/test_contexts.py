"""Calls under contexts other than the primary one, each of which has default streams of its own."""

import copy
import functools
import textwrap
import time
from ctypes import c_int, c_size_t, c_void_p

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from batchla._abi import Launch
from support import driver, matrices, run_python, svd
from support.inverse import INV, invert
from support.lu import SOLVE
from support.matrices import P_INVERSE, P
from support.sizes import STAGED_ORDER, VENDOR_DTYPE, VENDOR_ORDER
from support.target import Refused

STREAMS = {"null": None, "legacy": driver.LEGACY_STREAM, "per-thread": driver.PER_THREAD_STREAM}
#: A green context has no per-thread stream.
PLACES = [("green", stream) for stream in ("null", "legacy", "own")]
PLACES += [("created", stream) for stream in (*STREAMS, "own")] + [("primary", "per-thread")]


@functools.cache
def within(target, kind):
    """The same handle, with memory and streams from a context of this kind."""
    own, other = target.driver, copy.copy(target)
    other.driver = {"primary": lambda: own, "green": own.in_green_context, "created": own.in_new_context}[
        kind
    ]()
    return other


def stream_of(target, name):
    return target.driver.new_stream() if name == "own" else STREAMS[name]


@pytest.mark.parametrize("n", [3, STAGED_ORDER, pytest.param(VENDOR_ORDER, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("kind", "stream"), PLACES)
def test_a_call_is_ordered_with_the_callers_work(cuda, kind, stream, n):
    """The three sizes are a lone kernel, kernels with a workspace from the library, and cuSOLVER."""
    target = within(cuda, kind)
    dtype = VENDOR_DTYPE if n == VENDOR_ORDER else "float32"
    stream, (values, inverse) = stream_of(target, stream), matrices.scaled_permutation(n, dtype)
    sides = np.arange(1, n + 1, dtype=dtype)[:, None]
    a, good, b = target.place(2 * values), target.place(values), target.place(sides)
    x, copied = target.blank(sides.shape, dtype), target.blank(sides.shape, dtype)

    def enqueue_copy(to, source, size):
        target.driver("cuMemcpyAsync", c_void_p(to.address), c_void_p(source.address), c_size_t(size), stream)

    with target.driver.current():
        target.call(SOLVE, a, b, x, None, launch=Launch(stream=stream))
        enqueue_copy(copied, x, sides.nbytes)
        assert_array_equal(copied.read(), inverse @ sides / 2)
        with target.driver.holding(stream):
            enqueue_copy(a, good, values.nbytes)
            target.call(SOLVE, a, b, x, None, launch=Launch(stream=stream))
            enqueue_copy(copied, x, sides.nbytes)
            time.sleep(0.05)  # Work that went to another stream runs now.
        assert target.driver.make("cuCtxGetCurrent", in_context=False).value == target.driver.context.value
    assert_array_equal(copied.read(), inverse @ sides)


@pytest.mark.parametrize(("kind", "stream"), PLACES)
def test_a_fault_has_arrived_once_the_callers_stream_has_finished(cuda, kind, stream):
    target, monitor = within(cuda, kind), cuda.monitor()
    stream, a = stream_of(target, stream), target.place(np.stack([P, 0 * P]))
    with target.driver.current():
        target.workspace_size(INV, a, a, None)
        with target.driver.holding(stream):
            target.call(INV, a, a, None, launch=Launch(stream=stream, monitor=monitor.address))
            time.sleep(0.05)
            assert monitor.poll() is None
    target.driver("cuStreamSynchronize", stream)
    assert monitor.take().item == 1


@pytest.mark.parametrize("kind", ["green", "created"])
def test_a_stream_takes_a_call_to_its_own_context(cuda, kind):
    target = within(cuda, kind)
    launch = Launch(stream=target.driver.new_stream())
    for _ in range(2):
        assert_array_equal(invert(target, P, launch=launch).inverse, P_INVERSE)
        assert_array_equal(invert(cuda, P).inverse, P_INVERSE)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "stream"), PLACES)
def test_the_svds_vendor_routines_follow_the_call(gpu, kind, stream):
    target, values = within(gpu, kind), matrices.gaussian(np.random.default_rng(0), (513, 513), "complex128")
    a, s = target.place(values), target.blank((513,), "float64")
    with target.driver.current():
        target.call(svd.SVD, a, None, s, None, None, launch=Launch(stream=stream_of(target, stream)))
    expected = np.linalg.svd(values, compute_uv=False)
    np.testing.assert_allclose(s.read(), expected, atol=1e-13 * expected[0])


def test_a_stream_of_another_gpu_is_refused(emulator):
    a, launch = emulator.place(P), Launch(stream=driver.Driver(emulated=True, ordinal=1).new_stream())
    with pytest.raises(Refused, match=r"INVALID_DEVICE: launch\.stream belongs to another GPU"):
        emulator.call(INV, a, a, None, launch=launch)
    assert a.is_untouched()
    assert emulator.driver.make("cuCtxGetCurrent", in_context=False).value is None


@pytest.mark.slow
def test_a_context_may_be_destroyed_and_another_take_its_address(cuda):
    values, inverse = matrices.scaled_permutation(VENDOR_ORDER, VENDOR_DTYPE)
    target, sides = copy.copy(cuda), np.ones((VENDOR_ORDER, 1), VENDOR_DTYPE)
    for _ in range(2):
        target.driver = cuda.driver.in_new_context()
        a, b = target.place(values), target.place(sides)
        with target.driver.current():
            target.call(SOLVE, a, b, b, None)
        assert_array_equal(b.read(), inverse @ sides)
        del a, b
        cuda.driver.call("cuCtxDestroy_v2", target.driver.context)


@pytest.mark.gpu
def test_pytorchs_green_context():
    code = """
        import torch, batchla
        good = torch.eye(3, device="cuda").repeat(100, 1, 1) * 4
        a = good / 2
        batchla.inv(a), a.clone().copy_(good), torch.cuda._sleep(1), torch.cuda.synchronize()
        green = torch.cuda.GreenContext.create(16, 0)
        green.set_context()
        torch.cuda._sleep(200_000_000)
        a.copy_(good)
        print(batchla.inv(a)[0, 0, 0].item())
        torch.cuda._sleep(200_000_000)
        a[7].zero_()
        try:
            batchla.inv(a)
        except batchla.LinAlgError as error:
            print(error.index)
        green.pop_context()
    """
    assert run_python(textwrap.dedent(code)).splitlines() == ["0.25", "(7,)"]


def test_a_thread_with_no_context_draws_no_error_from_the_driver(emulator):
    """compute-sanitizer counts each one against the user's program."""
    errors = c_int.in_dll(emulator.driver.library, "emulator_context_errors")
    before = errors.value
    assert_array_equal(invert(emulator, P).inverse, P_INVERSE)
    assert errors.value == before
