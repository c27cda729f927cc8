"""Sizes past one multiprocessor: our blocked kernels, batches taken in parts, and cuSOLVER."""

import concurrent.futures
import ctypes

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from batchla._abi import INFO_NONFINITE, INFO_OVERFLOW, Launch
from support import driver, matrices, run_python
from support.accuracy import assert_accurate, inverse_ratio, is_nan, norm_inf
from support.inverse import INV, invert
from support.lu import SOLVE, lu_factor, lu_ratio, lu_solve, slogdet, solve, solve_ratio
from support.sizes import STAGED_ORDER, VENDOR_DTYPE, VENDOR_ORDER
from support.target import Refused

pytestmark = pytest.mark.slow


def check_the_family(target, a):
    b = matrices.gaussian(np.random.default_rng(1), (*a.shape[:-1], 3), a.dtype).astype(a.dtype)
    lu, pivots, _, permutation = lu_factor(target, a)
    for x, info in (solve(target, a, b), lu_solve(target, lu, pivots, b)):
        assert_accurate(solve_ratio(a, b, x))
        assert_array_equal(info, 0)
    assert_accurate(solve_ratio(a[:1], b[:1, :, :1], solve(target, a[0], np.stack([b[0, :, :1]] * 2))[0]))
    wide = a.astype(np.result_type(a.dtype, np.float64))
    for got, wanted in zip(slogdet(target, a), np.linalg.slogdet(wide), strict=True):
        assert_allclose(got, wanted, rtol=2e-2 if a.real.itemsize < 8 else 1e-9)
    x, _, rcond = invert(target, a)
    assert_allclose(rcond, 1 / (norm_inf(wide) * norm_inf(x.astype(wide.dtype))), rtol=1e-3)
    # Extended precision has no fast product, so large doubles are checked on a sample of rows.
    rows = slice(None, None, 50 if a.real.itemsize == 8 and a.shape[-1] > 300 else 1)
    assert_accurate(inverse_ratio(a, x, rows))
    assert_accurate(lu_ratio(a, lu, permutation, rows))


def gaussian(count, n, dtype):
    return matrices.gaussian(np.random.default_rng(n), (count, n, n), dtype).astype(dtype)


@pytest.mark.parametrize(("dtype", "n"), [("float32", 300), ("complex64", 193), ("float64", 170)])
def test_blocked(target, dtype, n):
    check_the_family(target, gaussian(2, n, dtype))


@pytest.mark.parametrize(
    ("dtype", "count", "n"),
    [
        *[("float32", 3, 1100), ("float64", 2, 1000), ("float32", 5, 1545), ("float32", 1, 2100)],
        ("complex128", 2, 1030),
        *[("complex128", 1, 1537), ("complex64", 1, 2049), ("float64", 1, 2049), ("float32", 1, 4097)],
    ],
)
def test_tall_panels_and_cusolver(gpu, dtype, count, n):
    check_the_family(gpu, gaussian(count, n, dtype))


def test_the_vendor_path_is_ours_around_getrf_and_getrs(cuda):
    n = VENDOR_ORDER
    a, inverse = matrices.scaled_permutation(n, VENDOR_DTYPE)
    b = np.arange(n, dtype=VENDOR_DTYPE)[:, None]
    assert_array_equal(solve(cuda, a, b)[0], inverse @ b)
    if cuda.name == "emulator":
        assert ctypes.c_int.in_dll(
            ctypes.CDLL(driver.EMULATOR / "libcusolver.so"), "emulator_cusolver_calls"
        ).value
    assert_array_equal(invert(cuda, a).inverse, inverse)
    a[5, 7] = np.nan
    x, info = solve(cuda, a, b)
    assert (tuple(info), is_nan(x)) == ((INFO_NONFINITE, 0), True)
    a = np.eye(n, dtype=VENDOR_DTYPE)
    a[:3, :3] = np.array([[1, 1, 1], [-1, 1, 1], [-1, 1, 1]]) * 1.7e308
    x, info = solve(cuda, a, b)
    assert (tuple(info), is_nan(x)) == ((3, 0), True)
    x, info = solve(cuda, np.eye(n, dtype=VENDOR_DTYPE) * 1e-307, b)
    assert (tuple(info), is_nan(x)) == ((0, INFO_OVERFLOW), True)


def test_a_missing_cusolver_is_named(emulator):
    code = f"""if 1:
        from support import inverse, target
        t = target.Target("emulator")
        a = t.described({VENDOR_DTYPE!r}, {VENDOR_ORDER}, {VENDOR_ORDER})
        try:
            t.workspace_size(inverse.INV, a, a, None)
        except target.Refused as refusal:
            print(refusal)
    """
    assert run_python(code, BATCHLA_CUSOLVER_PATH="/no/such/file").startswith(
        "UNAVAILABLE: cuSOLVER could not"
    )


def test_the_workspace_is_capped(cuda):
    sizes = []
    for count in (10, 100, 10**4, 10**6):
        a = cuda.described("float32", count, STAGED_ORDER, STAGED_ORDER)
        sizes.append(cuda.workspace_size(INV, a, a, None))
    assert sizes[0] < sizes[1] < 11 * sizes[0]
    assert max(sizes) < 1032 << 20


def test_a_batch_in_several_parts(gpu):
    a, inverse = matrices.scaled_permutation(256, "float32")
    factors = 2.0 ** (np.arange(2500, dtype=np.float32) % 7)[:, None, None]
    batch, monitor = a * factors, gpu.monitor()
    batch[2400] = 0
    x, info, _ = invert(gpu, batch, launch=Launch(monitor=monitor.address))
    assert (monitor.take().item, np.flatnonzero(info).tolist()) == (2400, [4800])
    assert (np.delete(x * factors, 2400, 0) == inverse).all()


def test_the_vendor_path_refuses_a_capture_and_leaves_it_valid(gpu):
    large, small = gpu.place(np.eye(VENDOR_ORDER, dtype=VENDOR_DTYPE)), gpu.place(matrices.P)
    launch = Launch(stream=(stream := gpu.driver.new_stream()))

    def body():
        with pytest.raises(Refused, match=r"UNSUPPORTED: launch\.stream is being captured"):
            gpu.call(INV, large, large, None, launch=launch)
        gpu.call(INV, small, small, None, launch=launch)

    gpu.driver.capture(stream, body)()
    assert_array_equal(small.read(), matrices.P_INVERSE)


def test_vendor_handles_across_threads_and_streams(gpu):
    def work(seed):
        a, inverse = matrices.scaled_permutation(VENDOR_ORDER, VENDOR_DTYPE, seed)
        b = np.arange(VENDOR_ORDER, dtype=VENDOR_DTYPE)
        placed, results = [gpu.place(a), gpu.place(b)], [gpu.blank(b.shape, VENDOR_DTYPE) for _ in range(4)]
        for x in results:
            gpu.call(SOLVE, *placed, x, None, launch=Launch(stream=gpu.driver.new_stream()))
        return all(np.array_equal(x.read(), inverse @ b) for x in results)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))
