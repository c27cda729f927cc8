"""batchla_cublas.h: a program gives LAPACK's results through it, and those of its build for cuBLAS."""

import subprocess
import types

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

from support import ROOT, linking, manual, matrices

PADDING, SIDES, COUNT, SINGULAR = 3, 2, 5, 3
SOUND = np.arange(COUNT) != SINGULAR
#: The status of the emulator's cuBLAS, whatever it is asked.
REACHED = 99
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
SIZES = [("float32", 3), ("float32", 32), ("float64", 10), ("complex64", 16), ("complex128", 33)]


def problem(dtype, n):
    rng = np.random.default_rng(n)
    a = matrices.well_conditioned(rng, (COUNT,), n, dtype)
    a[SINGULAR, :, 1] = 0
    return a, matrices.gaussian(rng, (COUNT, n, SIDES), dtype).astype(dtype)


def run(target, folder, a, b, is_ported):
    (letter, c_type), n = linking.CUBLAS_TYPES[a.dtype.name], a.shape[-1]
    defines = [f"-DLETTER={letter}", f"-DT={c_type}", *["-DPORTED"] * is_ported]
    libraries = [*linking.library(folder), *linking.cublas(target.name == "emulator")]
    source, program = ROOT / "tests/c/cublas_port.c", folder / "program"
    subprocess.run(["cc", "-std=c99", *STRICT, *defines, source, *libraries, "-o", program], check=True)
    padded = [np.pad(x.mT, [(0, 0), (0, 0), (0, PADDING)], constant_values=7).tobytes() for x in (a, b)]
    command, environment = [program, str(n), str(COUNT)], linking.environment(target)
    subprocess.run(command, input=b"".join(padded), cwd=folder, env=environment, check=True)
    said = (folder / "statuses").read_text()

    def read(name):
        columns = np.fromfile(folder / name, a.dtype).reshape(COUNT, -1, n + PADDING)
        assert_array_equal(columns[..., n:], 7)
        return columns[..., :n].mT

    return types.SimpleNamespace(
        statuses={name: int(status) for name, status in map(str.split, said.splitlines())},
        **{name: read(name) for name in ("lu", "x_n", "x_t", "x_c", "getri", "matinv")},
        **{
            name: np.fromfile(folder / name, np.int32)
            for name in ("pivots", "getrf_info", "getri_info", "matinv_info")
        },
    )


def assert_close(actual, expected):
    tolerance = 30 * actual.shape[1] * matrices.eps(actual.dtype) * np.abs(expected).max()
    assert_allclose(actual, expected, 0, tolerance)


@pytest.mark.parametrize(("dtype", "n"), SIZES)
def test_a_ported_program_gives_lapacks_results(cuda, dtype, n, tmp_path):
    a, b = problem(dtype, n)
    got = run(cuda, tmp_path, a, b, is_ported=True)
    passed_on = {"no_pivots", "short_lda", *["x_t"] * (a.dtype.kind == "c")}
    assert not any(status for name, status in got.statuses.items() if name not in passed_on)
    if cuda.name == "emulator":
        assert {got.statuses[name] for name in passed_on} == {REACHED}

    lu, pivots, info = map(np.array, zip(*map(scipy.linalg.get_lapack_funcs("getrf", [a]), a), strict=True))
    assert_close(got.lu, lu)
    assert_array_equal(got.pivots, pivots.ravel() + 1)
    assert_array_equal([got.getrf_info, got.getri_info, got.matinv_info], [info] * 3)
    for name, matrix in (("x_n", a), ("x_t", a.mT), ("x_c", a.mT.conj())):
        if got.statuses[name] == 0:
            assert_close(getattr(got, name)[SOUND], np.linalg.solve(matrix[SOUND], b[SOUND]))
    for inverse in (got.getri, got.matinv):
        assert_close(inverse[SOUND], np.linalg.inv(a[SOUND]))
        assert np.isnan(inverse[SINGULAR]).all()


def with_equal_pivots(like):
    """Complex matrices on which cuBLAS's choice of pivots, by modulus, is LAPACK's, by |re| + |im|. In a
    column, all the phases are a right angle apart."""
    rng, n = np.random.default_rng(0), like.shape[-1]
    rows, columns = 1j ** rng.integers(4, size=(COUNT, n, 1)), np.exp(1j * rng.uniform(0, 7, (COUNT, 1, n)))
    return (rows * problem("float64", n)[0] * columns).astype(like.dtype)


def test_complex_pivots_are_lapacks_where_cublas_has_others(gpu, tmp_path):
    a, b = problem("complex64", 3)
    a[:, :, 0] = [4, 2.5 + 2.5j, 1]
    ours, theirs = (run(gpu, tmp_path, a, b, is_ported) for is_ported in (True, False))
    assert (set(ours.pivots[::3]), set(theirs.pivots[::3])) == ({2}, {1})
    assert_close(ours.x_n[SOUND], theirs.x_n[SOUND])


@pytest.mark.parametrize("n", [3, 10, 32, 100])
@pytest.mark.parametrize("dtype", linking.CUBLAS_TYPES)
def test_a_ported_program_agrees_with_its_build_for_cublas(gpu, dtype, n, tmp_path):
    a, b = problem(dtype, n)
    a = with_equal_pivots(a) if a.dtype.kind == "c" else a
    ours, theirs = (run(gpu, tmp_path, a, b, is_ported) for is_ported in (True, False))
    # cuBLAS's matinv stops at order 32.
    routines = ["getrf", "getri", *["matinv"] * (n <= 32)]
    assert ours.statuses == theirs.statuses | ({} if n <= 32 else {"matinv": 0})
    # After a zero pivot LAPACK goes on choosing, where cuBLAS may swap no more rows.
    is_chosen = SOUND[:, None] | (np.arange(n) < theirs.getrf_info[SINGULAR])
    assert_array_equal(ours.pivots[is_chosen.ravel()], theirs.pivots[is_chosen.ravel()])
    for name in (f"{routine}_info" for routine in routines):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), name)
    for name in ("lu", "x_n", "x_t", "x_c", *routines[1:]):
        assert_close(getattr(ours, name)[SOUND], getattr(theirs, name)[SOUND])


def check_syntax(*command, text=None):
    flags = ["-fsyntax-only", *STRICT, f"-I{ROOT}/include", *linking.cublas_headers()]
    subprocess.run([*command, *flags], input=text, text=True, check=True)


def test_the_header_is_valid_cpp():
    defines = ["-DPORTED", "-DLETTER=Z", "-DT=cuDoubleComplex"]
    check_syntax("c++", "-std=c++11", *defines, "-xc++", ROOT / "tests/c/cublas_port.c")


def test_each_step_of_the_manuals_port_compiles():
    steps = manual.blocks("docs/cublas.md", "c")
    assert len(steps) == 3
    for step in steps:
        check_syntax("cc", "-std=c99", "-xc", "-", text=step)
