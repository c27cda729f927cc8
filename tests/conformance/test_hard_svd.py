"""Hard matrices at the shapes where they need special care from the SVD."""

import numpy as np
import pytest

from cases.svd import thin
from cases.svdvals import values
from support import hard, svd
from support.svd import cases


@cases([], [("float64", 128, 128), ("complex128", 128, 128)])
def test_blocks_of_ones_have_the_rank_of_their_count(target, dtype, m, n):
    i, j = np.indices((m, n))
    a = (i // 21 == j // 21).astype(dtype)
    for vectors in (True, False):
        s = svd.decompose(target, a, u=vectors, vh=vectors).S
        np.testing.assert_allclose(s, [21] * 6 + [2] + [0] * 121, atol=1e-12)
    np.testing.assert_allclose(svd.pseudo_invert(target, a).pinv, a / a.sum(0) ** 2, atol=1e-13)


@cases([], [("float64", 257, 257), ("float64", 385, 65), ("complex128", 193, 193)])
def test_a_shift_whose_least_value_underflows(target, dtype, m, n):
    thin(target, ["shift"], np.eye(m, n, 1, dtype)[None])


@cases([], [("float32", 131, 65)])
def test_a_tall_matrix_of_tenths(target, dtype, m, n):
    thin(target, range(40), np.full((40, m, n), 0.1, dtype))


@pytest.mark.sweep
@cases([], [], [("float32", 300, 300), ("complex64", 190, 200), ("float64", 200, 200)])
def test_each_matrix_alone(target, dtype, m, n):
    """A lone matrix is shared among the most blocks."""
    for name, a in zip(*hard.matrices(m, n, dtype), strict=True):
        thin(target, [name], a[None])
        values(target, [name], a[None])
