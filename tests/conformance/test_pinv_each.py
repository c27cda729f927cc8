"""`batchla_pinv_each` gives each item what `batchla_pinv` gives with that item's `rtol`."""

import numpy as np
import pytest

from batchla import _abi
from support import run_python, svd
from support.capi import PINV_EACH
from support.matrices import with_spectrum

#: A thread each, pairs of columns, a QR first, and bisection. Each is also among `svd.PATHS`.
OWN = [("float32", 3, 3), ("float16", 21, 5), ("float64", 300, 3), ("float64", 37, 33)]
LARGE = [("complex64", 66, 150), ("float64", 390, 65)]


def check(target, dtype, m, n):
    rng, rtols = np.random.default_rng(0), [0.0, 0.375, -1.0, 0.75, np.nan, np.inf]
    a = with_spectrum(rng, np.geomspace(1, 0.26, min(m, n)), m, n, dtype).astype(dtype)
    real = "float64" if dtype in ("float64", "complex128") else "float32"
    out, info = target.blank((6, n, m), dtype), target.blank((6, 2), "int32")
    monitor, given = target.monitor(), target.place(np.array(rtols, real), "reversed")
    target.call(PINV_EACH, target.place(a), given, out, info, launch=_abi.Launch(monitor=monitor.address))
    x = out.read()
    assert info.read().tolist() == [[0, 0], [0, 0], [1, 0], [0, 0], [1, 0], [0, 0]]
    assert monitor.take().item in (2, 4)
    assert np.isnan(x[[2, 4]]).all()
    assert not x[5].any()
    for item in (0, 1, 3):
        np.testing.assert_allclose(x[item], svd.pseudo_invert(target, a, rtols[item]).pinv, atol=1e-6)
    assert len({np.linalg.matrix_rank(x[item].astype(complex), 0.5) for item in (0, 1, 3)}) == 3


@svd.cases(OWN[:3], LARGE)
@pytest.mark.sanitize
def test_each_item_has_its_own_cut_off(target, dtype, m, n):
    check(target, dtype, m, n)


@svd.cases(OWN[3:], marks=[pytest.mark.sweep])
def test_by_bisection(target, dtype, m, n):
    check(target, dtype, m, n)


@pytest.mark.sweep
@pytest.mark.emulator
def test_the_kernels_around_cusolver():
    run_python("""
from conformance.test_pinv_each import check
from support import svd_vendor

check(svd_vendor.small_emulator(), "complex128", 65, 200)
""")
