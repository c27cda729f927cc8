"""The SVD's values: accuracy, layouts and reproducibility."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from batchla._abi import Launch
from cases.svd import thin
from support import matrices, svd
from support.accuracy import precise, same_bits
from support.svd import SVD, assert_decomposes, cases, decompose, on_each_path, on_own_paths
from support.target import LAYOUTS, Target

#: Both sides of each boundary between our own kernels.
EDGES = [
    *[("float32", *shape) for shape in [(1, 1), (6, 6), (7, 7), (1, 8), (9, 1), (128, 3), (129, 3), (33, 2)]],
    *[("float32", *shape) for shape in [(31, 31), (32, 32), (33, 9), (131, 65), (33, 300), (1500, 9)]],
    *[("float64", *shape) for shape in [(4, 4), (5, 4), (17, 17)]],
    ("complex64", 4, 4),
    ("complex64", 32, 33),
    ("complex128", 3, 3),
    ("complex128", 130, 33),
    ("float16", 2, 2),
    ("float16", 10, 600),
    ("bfloat16", 3, 5),
    ("bfloat16", 40, 12),
]
_SHAPES = [
    (n, n) for n in (1, 2, 4, 5, 8, 11, 13, 16, 24, 25, 21, 31, 32, 36, 37, 48, 63, 64, 66, 73, 96, 97, 128)
]
_SHAPES += [(2, 33), (64, 32), (65, 32), (128, 64), (64, 129), (256, 32), (1030, 64), (200, 100), (65, 131)]
MORE = [(dtype, *shape) for dtype in matrices.DTYPES[2:] for shape in _SHAPES]
MORE += [(dtype, *shape) for dtype in matrices.DTYPES[:2] for shape in [(64, 64), (300, 17), (129, 129)]]
MORE += [("float32", *shape) for shape in [(161, 161), (256, 256), (512, 256), (257, 257)]]
MORE += [("float64", 384, 256), ("complex64", 225, 384), ("complex128", 192, 192)]


def batch_for(m, n):
    """More than one block's worth, and not a whole number of blocks."""
    return 131 if m * n <= 9 else 13 if m * n <= 128 else 4


def check_kinds(target, dtype, m, n, full=False):
    names, a = svd.kinds(m, n, dtype, few=target.name == "emulator" and min(m, n) > 33)
    assert_decomposes(a, decompose(target, a, full), names)


@on_each_path
def test_accuracy(target, dtype, m, n):
    check_kinds(target, dtype, m, n)


@cases(EDGES, [("float32", 129, 129), ("float32", 24, 24), ("float32", 25, 25)], MORE, [pytest.mark.slow])
def test_accuracy_at_the_edges(target, dtype, m, n):
    check_kinds(target, dtype, m, n)


@cases(
    [("float32", 3, 2), ("complex64", 2, 4), ("float32", 8, 9), ("float16", 21, 5), ("complex64", 9, 300)],
    svd.LARGE_PATHS,
    [
        ("float32", 1100, 33),
        ("float64", 40, 64),
        ("float32", 120, 70),
        ("float64", 1, 21),
        ("complex128", 65, 150),
    ],
)
def test_full_factors(target, dtype, m, n):
    names, a = svd.kinds(m, n, dtype, few=max(m, n) > 100)
    assert_decomposes(a, decompose(target, a, full=True), names)


@on_each_path
def test_values_alone(target, dtype, m, n):
    _, a = svd.kinds(m, n, dtype)
    _, s, _, info = decompose(target, a, u=False, vh=False)
    expected = np.linalg.svd(a.astype(np.complex128), compute_uv=False)
    assert (abs(precise(s) - expected) <= 4 * max(m, n) * svd.ulp(dtype) * expected[:, :1]).all()
    assert_array_equal(info, 0)


@on_each_path
def test_either_factor_may_be_left_out(target, dtype, m, n):
    a = svd.random(0, (3, m, n), dtype)
    both = decompose(target, a)
    assert_allclose(decompose(target, a, vh=False).U, both.U, atol=1e-5)
    assert_allclose(decompose(target, a, u=False).Vh, both.Vh, atol=1e-5)


@on_own_paths
@pytest.mark.sanitize
def test_every_layout_gives_the_same_bits(target, dtype, m, n):
    a = svd.random(1, (batch_for(m, n), m, n), dtype)
    expected = decompose(target, a)
    assert_decomposes(a, expected)
    names = list(LAYOUTS)
    for layouts in zip(names, names[1:] + names[:1], strict=True):
        for got, wanted in zip(decompose(target, a, layouts=layouts), expected, strict=True):
            assert same_bits(got, wanted), layouts


@on_each_path
@pytest.mark.parametrize("layouts", [("batch_slice", "fortran"), ("reversed", "misaligned")])
def test_batch_axes(target, dtype, m, n, layouts):
    a = svd.random(2, (2, 1, 2, m, n), dtype)
    assert_decomposes(a, decompose(target, a, layouts=layouts))


@on_own_paths
def test_a_broadcast_input(target, dtype, m, n):
    a = np.broadcast_to(svd.random(3, (m, n), dtype), (3, m, n))
    assert_decomposes(a, decompose(target, a, layouts=([0, n, 1], "contiguous")))


@cases([*svd.PATHS, ("float32", 8, 8)])
def test_bits_do_not_depend_on_place_or_neighbours(target, dtype, m, n):
    count = batch_for(m, n)
    diagonal = np.eye(m, n) * np.where(np.arange(n) % 3, 1, -1)
    for matrix in (np.eye(m, n), diagonal, np.ones((m, n)), svd.random(4, (m, n), dtype)):
        alone = decompose(target, np.stack([matrix] * count).astype(dtype))
        a = svd.random(5, (count, m, n), dtype)
        a[1], a[2], a[-1] = matrix, 0, matrix
        for got, wanted in zip(decompose(target, a), alone, strict=True):
            assert same_bits(got[1], wanted[0])
            assert same_bits(got[-1], wanted[0])


@on_each_path
def test_old_contents_of_the_workspace_do_not_matter(target, dtype, m, n):
    values, k, results = svd.random(6, (3, m, n), dtype), min(m, n), []
    values[1, 0] = 0
    shapes = [((3, m, k), dtype), ((3, k), svd.value_dtype(dtype)), ((3, k, n), dtype)]
    size = target.workspace_size(SVD, target.place(values), *(target.blank(*shape) for shape in shapes), None)
    for byte in (0x00, 0xFF):
        workspace = target.place(np.full(size, byte, np.uint8), "misaligned")
        results.append(
            decompose(target, values, launch=Launch(workspace=workspace.address, workspace_size=size))
        )
        workspace.read()
        assert_decomposes(values, results[-1])
    assert all(map(same_bits, *results))


def test_values_that_are_known(target):
    outer = np.outer([1, 2, 2], [2, 3, 6]).astype(np.float32)
    for a, expected in [(outer, [21, 0, 0]), (np.zeros((40, 5), np.float32), [0] * 5)]:
        result = decompose(target, a)
        assert_decomposes(a, result)
        assert_allclose(result.S, expected, atol=21e-5)
    scales = np.float32([1e-25, 1, 1e25])[:, None]
    s = decompose(target, scales[..., None] * np.float32([[3, 0], [4, 5]])).S
    assert_allclose(s / scales, [[6.708204, 2.236068]] * 3, rtol=1e-5)
    s = decompose(target, np.float32([[1, 1], [1e-4, 0], [0, 1e-4]]), full=True).S
    assert_allclose(s, [1.414214, 1e-4], rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("count", [778, 65_537])
def test_signs_are_the_same_alone_and_in_a_batch(target, count):
    a = svd.random(7, (count, 2, 2), "float32")
    a[777] = a[-1] = np.diag([-6, 2])
    batch, alone = decompose(target, a), decompose(target, a[777])
    for u, s, vh, _ in (alone, *([part[item] for part in batch] for item in (777, -1))):
        assert_array_equal(s, [6, 2])
        assert_array_equal(u, [[-1, 0], [0, 1]])
        assert_array_equal(vh, np.eye(2))


@on_each_path
def test_well_determined_vectors_agree_with_the_cpu(target, dtype, m, n):
    values = np.arange(min(m, n), 0, -1.0)
    a = matrices.with_spectrum(np.random.default_rng(8), values, m, n, dtype).astype(dtype)
    wider = decompose(Target("cpu"), a.astype(np.result_type(a.dtype, np.float64)))
    for got, wanted in zip(decompose(target, a)[::2], wider[::2], strict=True):
        assert_allclose(got, wanted, atol=2e-3)


@pytest.mark.parametrize("shape", [(70_000, 3), (3, 70_000)])
def test_a_very_long_matrix_takes_linear_workspace(target, shape):
    a, (m, n) = svd.random(9, shape, "float32"), shape
    assert_decomposes(a, decompose(target, a))
    tensors = [target.described("float32", *item) for item in (shape, (m, 3), (3,), (3, n))]
    assert target.workspace_size(SVD, *tensors, None) < 2 * a.nbytes


def test_chunks_of_very_different_scales(target):
    a = svd.random(10, (2, 3000, 3), "float64")
    a[0, :1500] *= 1e300
    a[1, :2500] *= 1e-300
    assert_decomposes(a, decompose(target, a))


@pytest.mark.parametrize(("m", "n"), [(32, 2), (3, 26)])
def test_a_full_factor_owes_nothing_to_the_matrix_before(target, m, n):
    a = svd.random(2, (9, m, n), "float64")
    assert_decomposes(a, decompose(target, a, full=True))


@cases([], [("float64", 140, 140), ("complex128", 300, 140)])
def test_entries_whose_squares_are_subnormal(target, dtype, m, n):
    a = svd.random(3, (3, m, n), dtype)
    a[0, 1:] *= 1e-160
    a[1, :, 1:] *= 1e-158
    a[2] *= np.geomspace(1, 1e-300, n)
    assert_decomposes(a, decompose(target, a))


@pytest.mark.sanitize
@pytest.mark.parametrize("shape", [(0, 5, 5), (3, 0, 200, 200), (4, 0, 0), (2, 3, 0), (2, 0, 70)])
def test_empty_batches_and_matrices(target, shape):
    u, s, vh, info = decompose(target, np.zeros(shape, np.float32), full=True)
    assert s.size == 0
    assert_array_equal(info, np.zeros((*shape[:-2], 2)))
    for factor in (u, vh):
        assert_array_equal(factor, np.broadcast_to(np.eye(factor.shape[-1]), factor.shape))
    assert_array_equal(svd.polar(target, np.zeros(shape, np.float32)).info, info)
    assert_array_equal(svd.pseudo_invert(target, np.zeros(shape, np.float32)).info, info)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(8, 9), (32, 32), (33, 2), (2, 33), (1500, 9)])
def test_launches_do_not_grow_with_the_batch(emulator, shape):
    launches, counts = emulator.driver.counter("launches"), []
    for count in (1, 19):
        before = launches.value
        decompose(emulator, np.stack([np.eye(*shape, dtype=np.float32)] * count))
        counts.append(launches.value - before)
    assert 0 < counts[0] == counts[1] <= (12 if min(shape) >= 32 else 5)


@pytest.mark.emulator
def test_tiles_that_do_not_fit_shared_memory_go_to_the_workspace():
    names, a = svd.kinds(120, 120, "float32", few=True)
    assert_decomposes(a[1:3], decompose(Target("emulator", ordinal=1), a[1:3]), names)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "m", "n"), [("float32", 4096, 64), ("float32", 520, 700), ("float64", 300, 260)]
)
def test_large_matrices(gpu, dtype, m, n):
    names, a = svd.kinds(m, n, dtype, few=True)
    assert_decomposes(a, decompose(gpu, a), names)


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "m", "n"), svd.VENDOR_PATHS)
def test_matrices_that_cusolver_takes(gpu, dtype, m, n):
    a = np.stack([svd.random(0, (m, n), dtype), np.ones((m, n), dtype), np.eye(m, n, 1, dtype)])
    thin(gpu, ["normal", "ones", "shift"], a)


@pytest.mark.slow
@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("dtype", "m", "n"), [("complex128", 70, 66), pytest.param("float32", 131, 140, marks=pytest.mark.sweep)]
)
def test_steps_that_have_launches_of_their_own(cuda, dtype, m, n):
    """The emulator's second GPU has little shared memory, and a real one gets larger matrices."""
    target, factor = (Target("emulator", ordinal=1), 1) if cuda.name == "emulator" else (cuda, 2)
    a = np.stack([svd.random(0, (factor * m, factor * n), dtype), np.eye(factor * m, factor * n, 1, dtype)])
    assert_decomposes(a, decompose(target, a, full=True))
