"""The path through cuSOLVER on the emulator, with NumPy standing in for the vendor's routines."""

import pytest

from support import run_python

CHECKS = """
import numpy as np
from support import svd, svd_vendor

target, (m, n) = svd_vendor.small_emulator(), {shape}
names, a = svd.kinds(m, n, "{dtype}", few=True)
svd.assert_decomposes(a, svd.decompose(target, a, layouts=("transposed", "padded")), names)
svd.assert_decomposes(a[:3], svd.decompose(target, a[:3], full=True), names)

a = a[:3]
a[2, 5, 7] = np.nan
wide, tolerance = a[0].astype(complex), 1e4 * svd.ulp(a.dtype)
u, s, vh = np.linalg.svd(wide, full_matrices=False)
_, values, _, info = svd.decompose(target, a, u=False, vh=False)
pairs = [((values, info), s), (svd.polar(target, a), u @ vh)]
pairs.append((svd.pseudo_invert(target, a), np.linalg.pinv(wide)))
if m == n:
    for sign in (1, -1):
        a[0, 0] *= sign
        u[0] *= sign
        turn = np.where(np.arange(n) == n - 1, np.linalg.det(u @ vh).real, 1)
        pairs.append((svd.polar(target, a, rotation=True), (u * turn) @ vh))
for (result, info), expected in pairs:
    assert info.tolist() == [[0, 0], [0, 0], [-1, 0]] and np.isnan(result[2]).all()
    assert abs(result[0] - expected).max() < tolerance * abs(expected).max()
ones = np.ones((m, n), a.dtype)
assert abs(svd.pseudo_invert(target, ones).pinv * m * n - 1).max() < tolerance
print(len(pairs))
"""


@pytest.mark.slow
@pytest.mark.emulator
@pytest.mark.parametrize(
    ("dtype", "shape", "results"), [("float32", (129, 129), 5), ("complex128", (65, 200), 3)]
)
def test_the_kernels_around_cusolver(dtype, shape, results):
    assert run_python(CHECKS.format(dtype=dtype, shape=shape)) == str(results)


@pytest.mark.slow
@pytest.mark.emulator
@pytest.mark.parametrize("scenario", ["gram_route", "double_route"])
def test_a_routine_that_goes_wrong_is_replaced_or_reported(scenario):
    assert run_python(f"from support import svd_mishaps; svd_mishaps.{scenario}()") == ""


@pytest.mark.sweep
@pytest.mark.emulator
@pytest.mark.parametrize(
    ("dtype", "m", "n"), [("float32", 131, 65), ("complex64", 65, 131), ("float64", 65, 385)]
)
def test_the_hard_matrices(dtype, m, n):
    assert (
        run_python(f"from support import svd_mishaps; svd_mishaps.hard_matrices({dtype!r}, {m}, {n})") == ""
    )
