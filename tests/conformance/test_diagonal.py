"""`batchla_diagonal` and `batchla_diag_embed`."""

import numpy as np
import pytest

from support import indexing
from support.indexing import DIAG_EMBED, DIAGONAL, assert_same_bits, diag_embed, diagonal, whole_numbers


def numpy_embed(v, matrix, offset):
    out, along = np.zeros((*v.shape[:-1], *matrix), v.dtype), np.arange(v.shape[-1])
    out[..., along + max(-offset, 0), along + max(offset, 0)] = v
    return out


@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", indexing.COPIED)
def test_any_shape_offset_and_strides(target, dtype):
    rng = np.random.default_rng(0)
    for _ in range(40):
        matrix, offset = indexing.shape(rng, 2, (1, 2, 3, 4, 9, 33)), int(rng.integers(-4, 5))
        a = whole_numbers(rng, (*indexing.shape(rng, rng.integers(3)), *matrix), dtype)
        expected = np.diagonal(a, offset, -2, -1)
        assert_same_bits(diagonal(target, a, offset, indexing.layouts(rng)), expected)
        v = expected[..., : rng.choice([None, -1])]
        embedded = diag_embed(target, v, matrix, offset, indexing.layouts(rng))
        assert_same_bits(embedded, numpy_embed(v, matrix, offset))


@pytest.mark.parametrize("layout", ["contiguous", "misaligned", "transposed", "padded"])
@pytest.mark.parametrize(
    ("count", "matrix", "offset", "dtype"),
    [
        (70_001, (1, 1), 0, "bool"),
        (40_001, (3, 3), 0, "float32"),
        (3, (150, 211), 7, "complex128"),
        (2, (5000, 2), -4998, "bfloat16"),
    ],
)
def test_outputs_of_many_blocks(target, count, matrix, offset, dtype, layout):
    a = whole_numbers(np.random.default_rng(1), (count, *matrix), dtype)
    v = diagonal(target, a, offset, [layout] * 2)
    assert_same_bits(v, np.diagonal(a, offset, -2, -1))
    assert_same_bits(diag_embed(target, v, matrix, offset, [layout] * 2), numpy_embed(v, matrix, offset))


@pytest.mark.parametrize("size", [3, 6, 12, 15])
def test_elements_of_any_size(target, size):
    v = np.random.default_rng(2).integers(1, 256, (700, 3, size), np.uint8)
    placed = [target.place(v), target.blank((700, 3, 3, size), "uint8"), target.blank(v.shape, "uint8")]
    for x in placed:
        x.tensor.ndim -= 1
        x.tensor.dtype.bits, x.tensor.strides = 8 * size, None
    target.call(DIAG_EMBED, *placed[:2])
    target.call(DIAGONAL, *placed[1:])
    assert_same_bits(placed[1].read(), v[:, None] * np.eye(3, dtype=np.uint8)[..., None])
    assert_same_bits(placed[2].read(), v)


@pytest.mark.parametrize("offset", [-2, 0, 3])
def test_the_two_are_adjoint(target, offset):
    rng = np.random.default_rng(3)
    x = whole_numbers(rng, (5, 6, 7), "int64")
    of_x = diagonal(target, x, offset)
    y = whole_numbers(rng, of_x.shape, "int64")
    assert np.vdot(of_x, y) == np.vdot(x, diag_embed(target, y, (6, 7), offset)) != 0


@pytest.mark.parametrize(
    ("offset", "expected"), [(4, [4]), (9, []), (-2, []), (-(2**63), []), (2**63 - 1, [])]
)
def test_offsets_at_and_beyond_the_edge(target, offset, expected):
    assert diagonal(target, np.arange(10).reshape(2, 5), offset).tolist() == expected
    embedded = diag_embed(target, np.int64(expected), (2, 5), offset)
    assert embedded.tolist() == [[0, 0, 0, 0, sum(expected)], [0] * 5]


def test_a_vector_in_a_tall_matrix(target):
    assert diag_embed(target, np.float32([5, 6]), (7, 2)).tolist() == [[5, 0], [0, 6]] + [[0, 0]] * 5


def test_broadcast_inputs(target):
    v, a = np.broadcast_to(np.float32(7), (4, 3)), np.broadcast_to(np.float32([1, 2, 3]), (4, 3, 3))
    assert_same_bits(diag_embed(target, v, (3, 3), 0, [(0, 0), "contiguous"]), numpy_embed(v, (3, 3), 0))
    assert diagonal(target, a, 0, [(0, 0, 1), "contiguous"]).tolist() == [[1, 2, 3]] * 4
