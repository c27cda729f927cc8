"""`batchla_lstsq` on each back end."""

import numpy as np
import pytest

from batchla._abi import INFO_NONFINITE, INFO_OVERFLOW
from support import qr, svd
from support.accuracy import is_nan, same_bits
from support.capi import LSTSQ
from support.driver import EMULATED_GPUS
from support.matrices import gaussian, limits, with_spectrum
from support.target import LAYOUTS, Refused, Target


def problems(dtype, m, n, ranks, k=2):
    """The values that are not zero lie between 1 and 2."""
    rng = np.random.default_rng([m, n])
    a = np.stack([with_spectrum(rng, np.linspace(2, 1, rank), m, n, dtype) for rank in ranks])
    return a.astype(dtype), gaussian(rng, (len(a), m, k), dtype).astype(dtype)


@pytest.mark.parametrize(
    ("a", "b", "x", "residual", "rank"),
    [
        ([[0, 0], [0, 0]], [3, 4], [0, 0], 25, 0),
        ([[1, 2], [2, 4], [2, 4]], [5, 10, 10], [1, 2], 0, 1),
        ([[1, 2, 2]], [18], [2, 4, 4], 0, 1),
        ([[1, 0], [1, 1], [1, 2]], [1, 0, 5], [0, 2], 6, 2),
    ],
)
def test_known_solutions(target, a, b, x, residual, rank):
    result = qr.solve(target, np.float32(a), np.float32(b))
    np.testing.assert_allclose(result.x, x, 1e-6, 1e-6)
    np.testing.assert_allclose(result.residuals, residual, 1e-6, 1e-6)
    assert (result.rank, *result.info) == (rank, 0, 0)


@qr.on(qr.PATHS)
def test_every_rank_in_one_batch_agrees_with_gelsd(target, dtype, m, n):
    ranks = np.random.default_rng(0).permutation(min(m, n) + 1)
    a, b = problems(dtype, m, n, ranks)
    rtol = 2**-6
    result = qr.solve(target, a, b, rtol)
    assert result.rank.tolist() == ranks.tolist() == qr.gelsd(a, b, rtol)[1].tolist()
    qr.assert_solution(ranks, a, b, result, rtol)


@qr.on_batches
def test_tall_matrices_in_short_and_long_batches(target, dtype, count, m, n):
    a, b = problems(dtype, m, n, [n] * count)
    qr.assert_solution(np.full(count, n), a, b, qr.solve(target, a, b, 2**-6), 2**-6)


def test_one_tall_right_hand_side_in_little_shared_memory(emulator):
    a, b = problems("complex128", 3000, 5, [5], k=1)
    small = Target("emulator", EMULATED_GPUS.index("sm_75"))
    qr.assert_solution(np.array([5]), a, b, qr.solve(small, a, b, 2**-6), 2**-6)


@qr.on([qr.FUSED[0], qr.STAGED[0], qr.WIDE[0]])
def test_the_cut_off_is_that_of_pinv(target, dtype, m, n):
    """Kahan's matrix shows that R's diagonal is no guide."""
    default = svd.default_rtol(dtype, max(m, n))
    a, b = np.zeros((4, m, n), dtype), np.ones((m, 2), dtype)
    a[:3, :3, :3] = [np.diag([4, 2, 4 * value]) for value in (1.01 * default, 0.99 * default, 1e-30)]
    a[3, :3, :3] = [[2**-13, 1, 0], [0, 2**-13, 0], [0, 0, 1]]
    for rtol, ranks in [
        (None, [3, 2, 2, 2]),
        (0, [3] * 4),
        (0.6, [1, 1, 1, 2]),
        (1, [0] * 4),
        (np.inf, [0] * 4),
    ]:
        assert qr.solve(target, a, b, rtol).rank.tolist() == ranks


@qr.on([("float32", 20, 6), ("float32", 600, 3), ("complex128", 19, 261)])
def test_many_right_hand_sides(target, dtype, m, n):
    a, b = problems(dtype, m, n, [min(m, n), 2], k=37)
    qr.assert_solution(["full", "deficient"], a, b, qr.solve(target, a, b))


@qr.on(qr.PATHS)
def test_layouts_and_broadcasting_change_no_bit(target, dtype, m, n):
    a, b = problems(dtype, m, n, [min(m, n), 1])
    a, b = a[:, None], b[None]
    expected = qr.solve(target, np.repeat(a, 2, 1), np.repeat(b, 2, 0))
    for layouts in zip(LAYOUTS, reversed(LAYOUTS), strict=True):
        assert all(map(same_bits, qr.solve(target, a, b, layouts=layouts), expected)), layouts


@qr.on(qr.PATHS)
def test_deficient_and_failed_items_leave_their_neighbours_bits(target, dtype, m, n):
    count = 70 if m * n < 200 else 11
    a, b = (np.repeat(x, count, 0) for x in problems(dtype, m, n, [min(m, n)]))
    a[1, -1, -1], a[2, 0, 0], a[count - 2, -1, 0] = np.nan, np.inf, np.nan
    a[3], b[3] = a[3] * 2**-10, b[3] * (limits(dtype).max / 128)
    a[4], a[5] = 1, 0
    a[6], b[6, -1, 1], b[7, 0, 1] = 0, np.nan, np.inf
    x, residuals, rank, info = qr.solve(target, a, b)
    faults = dict.fromkeys([1, 2, count - 2], (INFO_NONFINITE, 0)) | {3: (0, INFO_OVERFLOW)}
    assert [tuple(slots) for slots in info] == [faults.get(i, (0, 0)) for i in range(count)]
    ranks = dict.fromkeys(faults, -1) | {4: 1, 5: 0, 6: 0}
    assert rank.tolist() == [ranks.get(i, min(m, n)) for i in range(count)]
    assert all(is_nan(x[i]) and is_nan(residuals[i]) for i in faults)

    alone = qr.solve(target, a[0], b[0])
    for i in set(range(count)) - set(ranks) - {7}:
        assert same_bits(x[i], alone.x), i
        assert same_bits(residuals[i], alone.residuals), i
    for spoiled, sound in ((6, 5), (7, 0)):
        assert not np.isfinite(x[spoiled, :, 1]).any()
        assert not np.isfinite(residuals[spoiled, 1])
        assert same_bits(x[spoiled, :, 0], x[sound, :, 0])


@pytest.mark.parametrize(
    ("m", "n", "k"), [(0, 3, 2), (3, 0, 2), (0, 0, 2), (600, 0, 2), (600, 3, 0), (3, 600, 0)]
)
def test_empty_sides(target, m, n, k):
    x, residuals, rank, info = qr.solve(target, np.ones((2, m, n), "float32"), np.ones((2, m, k), "float32"))
    assert not x.any()
    assert (residuals == m).all()
    assert (rank == min(m, n, 1)).all()
    assert not info.any()


@qr.on([qr.FUSED[0], qr.STAGED[0]])
def test_x_alone(target, dtype, m, n):
    a, b = problems(dtype, m, n, [3, 2])
    x = target.blank((2, n, 2), dtype)
    target.call(LSTSQ, target.place(a), target.place(b), x, None, None, None)
    assert same_bits(x.read(), qr.solve(target, a, b).x)


def test_bad_arguments_are_refused(target):
    a, b = np.ones((4, 3, 2), "float32"), np.ones((4, 3), "float32")
    with pytest.raises(Refused, match=r"SHAPE.*For a batch of vectors, add a last axis"):
        qr.solve(target, a, b)
    for rtol in (-1, np.nan):
        with pytest.raises(Refused, match=r"ARGUMENT.*options.rtol is"):
            qr.solve(target, a, b[0], rtol)
