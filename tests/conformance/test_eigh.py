"""Eigenvalues, eigenvectors and functions of Hermitian matrices, through the C API."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from batchla import _abi
from support import eigh as family
from support import hard, run_python
from support.accuracy import assert_accurate, is_nan, same_bits
from support.capi import EIGH, HERMITIAN_FUNCTION
from support.cholesky import adjoint, hermitian, only, wide
from support.driver import EMULATED_GPUS
from support.eigh import EXP, LOG, PINV, POWER, eigh, eigvalsh, function
from support.matrices import beside_identity, eps, gaussian
from support.target import LAYOUTS, Refused, Target

B = np.float32([[5, 4], [4, 5]])
OK, NONFINITE, INDEFINITE = [0, 0], [_abi.INFO_NONFINITE, 0], [_abi.INFO_INDEFINITE, 0]
OVERFLOW = [0, _abi.INFO_OVERFLOW]

#: A thread, a part of a warp, and a block. The hard matrices compile the same kernels.
KERNELS = [("float32", 3), ("float32", 13), ("complex128", 33)]
on_each_kernel = pytest.mark.parametrize(("dtype", "n"), KERNELS)


def indefinite(batch, n, dtype):
    return hermitian(gaussian(np.random.default_rng(n), (*batch, n, n), dtype).astype(dtype))


@pytest.mark.parametrize("scale", [1e-25, 1e-6, 1, 1e25])
def test_a_repeated_value_at_any_scale(target, scale):
    a = np.float32(scale) * np.float32([[8, -2, -2], [-2, 5, -4], [-2, -4, 5]])
    w, v, info = eigh(target, a)
    assert_allclose(w / scale, [0, 9, 9], atol=4e-6)
    assert_allclose(v[:, 0], np.array([1, 2, 2]) / 3, atol=4e-7)
    assert_accurate(family.errors(a, w, v))
    assert info.tolist() == OK


def test_known_results_of_order_two(target):
    w, v, info = eigh(target, np.float32([[[0, 1], [1, 0]], [[5, np.nan], [2, 5]], B]))
    assert_allclose(w, [[-1, 1], [3, 7], [1, 9]], 5e-7)
    assert_allclose(v, [np.array([[1, 1], [-1, 1]]) / 2**0.5] * 3, 3e-7)
    assert not info.any()
    assert_allclose(function(target, B, POWER, p=0.5)[0], [[2, 1], [1, 2]], 5e-7)
    assert_allclose(function(target, B, POWER, p=-0.5)[0], np.array([[2, -1], [-1, 2]]) / 3, 5e-7)
    assert_allclose(function(target, B, LOG)[0], np.full((2, 2), np.log(3)), 5e-7)
    assert function(target, np.float32([[1, 0], [0, -1]]), POWER, p=0.5)[1].tolist() == INDEFINITE


@pytest.mark.parametrize("n", [16, 32, 33])
def test_second_differences(target, n):
    a = np.float32(2 * np.eye(n) - np.eye(n, k=-1))
    assert_allclose(eigh(target, a)[0], 2 - 2 * np.cos(np.arange(1, n + 1) * np.pi / (n + 1)), atol=1e-6)


@on_each_kernel
def test_a_diagonal_matrix_gives_its_diagonal_exactly(target, dtype, n):
    rng = np.random.default_rng(n)
    values = rng.standard_normal((3, n)) * 10.0 ** rng.integers(-9, 9, (3, n))
    a = (values[..., None] * np.eye(n)).astype(dtype)
    (w, v, _), values = eigh(target, a), a.diagonal(0, -2, -1).real
    assert_array_equal(w, np.sort(values))
    assert_array_equal(eigvalsh(target, a)[0], w)
    assert_array_equal(v, np.eye(n)[np.argsort(values)].mT)


@on_each_kernel
@pytest.mark.sanitize
def test_any_layout_and_either_triangle(target, dtype, n):
    a = indefinite((2, 3), n, dtype)
    expected = eigh(target, a)
    assert_accurate(family.errors(a, *expected[:2]))
    # Only the real part of the diagonal counts.
    a = a + 1j * np.eye(n) if a.dtype.kind == "c" else a
    for i, layout in enumerate(LAYOUTS):
        for upper in (0, 1):
            layouts = layout, list(LAYOUTS)[i - upper]
            assert all(
                map(same_bits, eigh(target, only(a, upper), upper=upper, layouts=layouts), expected)
            ), layout


@on_each_kernel
@pytest.mark.sanitize
def test_in_place(target, dtype, n):
    a = family.tame(5, n, dtype)
    placed, w = target.place(a), target.blank((5, n), family.value_dtype(dtype))
    target.call(EIGH, placed, w, placed, None)
    assert all(map(same_bits, (w.read(), placed.read()), eigh(target, a)))
    placed = target.place(a, "transposed")
    target.call(HERMITIAN_FUNCTION, placed, placed, None, function=LOG)
    assert same_bits(placed.read(), function(target, a, LOG)[0])


@on_each_kernel
@pytest.mark.sanitize
def test_a_matrix_keeps_its_bits_among_any_neighbours(target, dtype, n):
    """The neighbours take other methods, and some fail."""
    kinds = np.concatenate(
        [indefinite((1,), n, dtype), family.clustered(np.random.default_rng(0), 4, n, dtype)]
    )
    spoiled = np.where(np.eye(n, k=1 - n), np.inf, kinds[0])
    huge = np.full((n, n), np.finfo(dtype).max / 2)
    kinds = np.concatenate([kinds, [np.eye(n), spoiled, huge]]).astype(dtype)
    order = np.random.default_rng(1).integers(0, len(kinds), 150 if n == 3 else 23)
    alone = [np.stack(parts) for parts in zip(*(eigh(target, x) for x in kinds), strict=True)]
    assert all(same_bits(x, y[order]) for x, y in zip(eigh(target, kinds[order]), alone, strict=True))
    assert alone[2].tolist() == [*[OK] * 6, NONFINITE, OVERFLOW]
    assert is_nan(alone[0][-2:])
    assert is_nan(alone[1][-2:])


def assert_clusters_are_resolved(target, dtype, n, count):
    rng, part = np.random.default_rng(n), max(1, 2**22 // n**2)
    for start in range(0, count, part):
        a = family.clustered(rng, min(part, count - start), n, dtype)
        w, v, info = eigh(target, a)
        assert not info.any()
        assert_accurate(family.errors(a, w, v))


@pytest.mark.parametrize(
    ("dtype", "n", "count"), [("float32", 13, 1500), ("complex64", 27, 60), ("float32", 40, 60)]
)
@pytest.mark.sanitize
def test_repeated_and_clustered_values(target, dtype, n, count):
    assert_clusters_are_resolved(target, dtype, n, count)


@pytest.mark.parametrize(
    ("dtype", "n"),
    [
        ("float32", 11),
        *(
            pytest.param(*size, marks=pytest.mark.slow_to_emulate)
            for size in [("float32", 9), ("float32", 10), ("float32", 12), ("bfloat16", 12)]
        ),
    ],
)
@pytest.mark.sanitize
def test_a_long_batch_gives_each_matrix_one_thread(cuda, dtype, n):
    names, a = family.hard_hermitian(*hard.matrices(n, n, dtype))
    spoiled = np.where(np.eye(n, k=1 - n), np.inf, a[:1]).astype(a.dtype)
    repeats = (300 if cuda.name == "emulator" else 20_000) // len(a) + 1
    batch = np.broadcast_to(np.concatenate([only(a), spoiled]), (repeats, len(a) + 1, n, n))
    w, v, info = eigh(cuda, batch)
    assert all(same_bits(x[1:], x[:-1]) for x in (w, v, info))
    assert info[0].tolist() == [*[OK] * len(a), NONFINITE]
    assert is_nan(v[:, -1])
    family.assert_is_decomposition(names, a, w[0, :-1], v[0, :-1])

    tame, tolerance = family.tame(1, n, dtype), 8 * n * eps(dtype)
    batch = np.broadcast_to(tame, (repeats * len(a), n, n))
    assert np.abs(wide(eigvalsh(cuda, batch)[0]) - np.linalg.eigvalsh(wide(tame))).max() < tolerance
    assert np.abs(wide(function(cuda, batch, LOG)[0]) - family.reference(tame, np.log)).max() < tolerance


@pytest.mark.sweep
@pytest.mark.parametrize("n", [3, 4, 8, 9, 12, 16, 24, 32, 33, 64, 96, 128])
def test_a_million_matrices_with_repeated_and_clustered_values(gpu, n):
    assert_clusters_are_resolved(gpu, "float32", n, 140_000 if n <= 33 else 10_000)


@pytest.mark.sanitize
def test_values_that_the_shake_brings_together(target):
    """Bisection first adds an irregular amount to each entry of the diagonal. Here that makes two eigenvalues
    equal to double precision, so its vectors would be parallel."""
    n, k = 13, np.arange(13, dtype=np.uint32)
    shakes = ((k * k + np.uint32(1)) * np.uint32(2654435769)).view(np.int32) * 2.0**-56
    a = np.zeros((n - 3, n, n), np.float32)
    a[:, :2, :2] = B / 16
    a[:, k[2:], k[2:]] = np.linspace(0.1, 0.5, n - 2)
    for matrix, other in zip(a, range(3, n), strict=True):
        matrix[[2, other], [2, other]] = -shakes[[2, other]]
    for batch in (a, np.stack([a[0], family.tame(1, n)[0]])):
        w, v, info = eigh(target, batch)
        assert not info.any()
        assert_accurate(family.errors(batch, w, v))
    assert same_bits(v[1], eigh(target, batch[1])[1])


@on_each_kernel
@pytest.mark.sanitize
def test_the_svd_of_a_hermitian_matrix(target, dtype, n):
    a = np.stack([*indefinite((2,), n, dtype), np.zeros((n, n), dtype)])
    u, s, vh, info = family.svd(target, only(a))
    assert not info.any()
    assert_allclose(s, np.linalg.svd(wide(a), compute_uv=False), atol=4 * n * eps(dtype) * s.max())
    assert_allclose(u * s[..., None, :] @ vh, a, atol=4 * n * eps(dtype) * s.max())
    assert_allclose(adjoint(u) @ u, [np.eye(n)] * 3, atol=4 * n * eps(dtype))
    family.assert_ordered_and_signed(-s, adjoint(vh))


@on_each_kernel
def test_the_padding_of_a_matrix_has_values_of_exactly_zero(target, dtype, n):
    a, filled = np.zeros((2, n, n), dtype), n - 1 - n // 4
    a[:, :filled, :filled] = indefinite((2,), filled, dtype)
    assert_array_equal((eigvalsh(target, a)[0] == 0).sum(-1), n - filled)
    assert_array_equal((eigh(target, a)[0] == 0).sum(-1), n - filled)


@on_each_kernel
def test_what_each_function_makes_of_small_and_negative_values(target, dtype, n):
    def on(values, code, **options):
        out, info = function(target, beside_identity(np.diag(values), n, dtype), code, **options)
        assert is_nan(out) == info.any()
        return (
            info.tolist() if info.any() else pytest.approx(out.diagonal()[:3].real.tolist(), rel=1e-6, abs=0)
        )

    within, beyond = (16 * factor * n**0.5 * 2 * eps(dtype) for factor in (3.9, 4.1))
    assert on([16, within, -within], POWER, p=0.5) == [4, within**0.5, 0]
    assert on([16, within, -within], POWER, p=0) == [1, 1, 1]
    assert on([16, within, -within], POWER, p=-0.5) == [0.25, 0, 0]
    assert on([16, beyond, 4], POWER, p=-2) == [1 / 256, beyond**-2, 1 / 16]
    assert on([16, -beyond, 4], POWER, p=2) == on([16, -beyond, 4], POWER, p=-2) == INDEFINITE
    assert on([16, -2, 4], POWER, p=1.5, rtol=0.125) == [64, 0, 8]
    assert on([16, 0, 4], LOG) == on([16, -within, 4], LOG) == INDEFINITE
    assert on([16, within, 1], LOG) == [np.log(16), np.log(within), 0]
    assert on([-16, 0, 4], PINV) == [-1 / 16, 0, 1 / 4]
    assert on([-16, -2, 4], PINV, rtol=0.125) == [-1 / 16, 0, 1 / 4]
    assert on([-1e30, 0, 4], EXP) == [0, 1, np.exp(4)]
    assert on([1000, 0, 4], EXP) == on([16, 1, 4], POWER, p=300) == OVERFLOW
    assert on([np.nan, -1, 4], LOG) == NONFINITE


@on_each_kernel
def test_a_function_of_an_eigenvalue_that_overflows(target, dtype, n):
    scale = 2.0 ** (np.finfo(dtype).maxexp - 2)
    a = np.ones((n, n)) + 2 * np.eye(n)
    huge = (a * scale).astype(dtype)
    root, logarithm = function(target, huge, POWER, p=0.5)[0], function(target, huge, LOG)[0]
    assert_allclose(root / scale**0.5, family.reference(a, np.sqrt), atol=8 * n * eps(dtype))
    expected = family.reference(a, np.log) + np.log(scale) * np.eye(n)
    assert_allclose(logarithm, expected, atol=4 * n * eps(dtype) * np.log(scale))


def test_the_root_of_a_gram_matrix_of_low_rank(target):
    samples = np.random.default_rng(0).standard_normal((2, 8, 96), np.float32)
    a = samples.mT @ samples
    root, info = function(target, a, POWER, p=0.5)
    assert not info.any()
    assert_allclose(wide(root) @ root, a, atol=96 * eps("float32") * np.abs(a).max())


def test_a_value_that_half_precision_cannot_hold(target):
    a = np.full((2, 3, 3), 30000, np.float16)
    a[1] /= 2
    w, _, info = eigh(target, a)
    assert info.tolist() == [OVERFLOW, OK]
    assert w[1, 2] == np.float16(45000)


def test_empty_matrices_and_batches(target):
    assert eigh(target, np.zeros((3, 0, 0), np.float32))[2].tolist() == [OK] * 3
    assert eigh(target, np.zeros((0, 3, 3), np.float32))[0].shape == (0, 3)


def test_no_workspace_until_a_matrix_outgrows_the_registers(cuda):
    def workspace(count, n):
        a = cuda.described("float32", count, n, n)
        return cuda.workspace_size(EIGH, a, cuda.described("float32", count, n), a, None)

    assert workspace(3_000_000, 2) == workspace(65536, 16) == 0
    assert 12 * 300**2 < workspace(1, 300) < 14 * 300**2
    assert workspace(10**6, 300) < 2**29 + 2**20


@pytest.mark.sanitize
@pytest.mark.parametrize("n", [120, pytest.param(513, marks=pytest.mark.slow)])
def test_matrices_in_the_workspace(cuda, n):
    """The first has a step with a launch of its own, and the second outgrows a warp. That is dense only in a
    corner, so that it takes little work."""
    a, dense = np.diag(np.linspace(10, 20, n)).astype(np.complex128), 120 if n == 120 else 20
    a[:dense, :dense] = indefinite((), dense, "complex128")
    a = np.stack([a, -a] if n == 120 else [a])
    w, v, info = eigh(cuda, a)
    assert not info.any()
    probe = np.random.default_rng(0).standard_normal((n, 1))
    assert_allclose(a @ (v @ probe), v @ (w[..., None] * probe), atol=1e-11)
    assert_allclose(adjoint(v) @ (v @ probe) - probe, 0, atol=1e-12)


@pytest.mark.parametrize(
    ("dtype", "n"), [("float32", 13), pytest.param("complex64", 40, marks=pytest.mark.sweep)]
)
def test_the_hard_matrices_where_fp64_is_slow(emulator, dtype, n):
    slow = Target("emulator", EMULATED_GPUS.index("sm_75"))
    family.assert_decomposes(slow, *family.hard_hermitian(*hard.matrices(n, n, dtype)))


@pytest.mark.emulator
@pytest.mark.parametrize(("ratio", "bisects"), [(2, 1), (64, 0)])
def test_the_plan_follows_the_fp64_rate(tmp_path, ratio, bisects):
    code = f"""
from support import capi, driver, target
driver.Driver(True).counter("fp64_ratio").value = {ratio}
gpu = target.Target("emulator")
a = gpu.described("float32", 13, 13)
gpu.workspace_size(capi.EIGH, a, gpu.described("float32", 13), a, None)
"""
    run_python(code, BATCHLA_DUMP_DIR=tmp_path)
    (text,) = tmp_path.glob("*/main.cu")
    assert f"BISECTS = {bisects};" in text.read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"function": 4}, r"options.function is 4; expected a BATCHLA_FUNCTION_\* value"),
        ({"p": np.nan}, "options.p is NaN; expected a finite number"),
        ({"function": LOG, "p": 2}, "options.p is 2; the function log takes none"),
        ({"function": EXP, "has_rtol": 1}, "options.rtol is 0; the function exp takes none"),
        ({"has_rtol": 1, "rtol": -1}, "options.rtol is -1; expected a number that is not negative"),
    ],
)
def test_bad_options_are_refused(target, options, message):
    a, out = target.place(B), target.blank((2, 2), "float32")
    with pytest.raises(Refused, match=f"ARGUMENT: .*{message}"):
        target.call(HERMITIAN_FUNCTION, a, out, None, **options)
    assert out.is_untouched()
