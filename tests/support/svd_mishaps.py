"""Programs that run the path through cuSOLVER on the emulator, with a stand-in that goes wrong as it can."""

import numpy as np

from batchla._abi import INFO_NOT_CONVERGED
from cases.pinv import pinv
from cases.polar_factor import polar_factor
from cases.svd import full, thin
from cases.svdvals import values

from . import hard, svd
from .accuracy import is_nan
from .svd_vendor import mishaps, small_emulator


def _assert_recovers(target, a, check, **routines):
    mishaps.update(routines)
    check(target, range(len(a)), a)
    assert not any(mishaps.values()), "a routine was never reached"


def _assert_only_the_first_fails(target, a, vectors=True, **routines):
    mishaps.update(routines)
    u, s, vh, info = svd.decompose(target, a, u=vectors, vh=vectors)
    assert info.tolist() == [[0, INFO_NOT_CONVERGED], [0, 0]]
    assert all(is_nan(x[0]) and np.isfinite(x[1]).all() for x in (u, s, vh) if x is not None)


def _assert_sound_results_stand(target, a):
    mishaps["gesvd"] = ["fails"]
    thin(target, range(len(a)), a)
    assert mishaps.pop("gesvd") == ["fails"]


def gram_route():
    target, a = small_emulator(), svd.random(0, (2, 131, 65), "complex64")
    for mishap in ("fails", "reports", "skews"):
        _assert_recovers(target, a, thin, syev=[mishap])
        _assert_only_the_first_fails(target, a, syev=["skews"], gesvd=[mishap])
    for check in (full, values, pinv, polar_factor):
        _assert_recovers(target, a, check, syev=["fails"])
    _assert_only_the_first_fails(target, a, False, syev=["reports"], gesvd=["fails"])
    _assert_sound_results_stand(target, a)


def double_route():
    target, a = small_emulator(), svd.random(0, (2, 385, 65), "float64")
    for mishap in ("fails", "reports", "skews", "wears"):
        _assert_recovers(target, a, thin, gesvdp=[None, mishap])
    _assert_recovers(target, a, thin, gesvdp=["fails"], gesvd=["wears"])
    _assert_recovers(target, a, pinv, gesvdp=["fails"])
    _assert_only_the_first_fails(target, a, gesvdp=["fails"], gesvd=["fails"])
    _assert_only_the_first_fails(target, a, False, gesvd=["fails"])
    _assert_sound_results_stand(target, a)


def hard_matrices(dtype, m, n):
    target = small_emulator()
    for check in (thin, full, values, pinv, polar_factor):
        check(target, *hard.matrices(m, n, dtype))
