"""`batchla_searchsorted`."""

import bisect
import math

import ml_dtypes
import numpy as np
import pytest

from support import indexing
from support.indexing import INTEGERS, REALS, SEARCHSORTED, SIDES, assert_same_bits, searchsorted

INF, NAN = math.inf, math.nan


def comparable(x):
    """NumPy does not sort bfloat16's NaN last."""
    return x.astype("float32") if x.dtype == "bfloat16" else x


def draw(rng, shape, dtype, spread=60):
    """With ties, and with the type's extremes."""
    if dtype in INTEGERS:
        extremes = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    else:
        extremes = np.array([-INF, -0.0, INF, NAN], dtype)
    with np.errstate(over="ignore"):
        ordinary = np.asarray(rng.integers(-spread, spread, shape)).astype(dtype)
    return np.where(rng.random(shape) < 0.05, rng.choice(extremes, shape), ordinary)


def ascending(x):
    return np.sort(comparable(x)).astype(x.dtype)


def numpy_search(a, keys, side, dtype="int64"):
    out, a, keys = np.empty(keys.shape, dtype), comparable(a), comparable(keys)
    for row in np.ndindex(a.shape[:-1]):
        out[row] = np.searchsorted(a[row], keys[row], side)
    return out


def many_keys(target, nodes):
    """Enough for every multiprocessor to stage a tree of this many nodes."""
    return (160 if target.name == "gpu" else 2) * max(nodes, 8192) + 77


@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", INTEGERS + REALS)
def test_any_shape_and_strides(target, dtype):
    rng = np.random.default_rng(0)
    for _ in range(25):
        batch = indexing.shape(rng, rng.integers(3))
        a = ascending(draw(rng, (*batch, *indexing.shape(rng, 1, (1, 2, 3, 31, 64, 200))), dtype))
        keys = draw(
            rng, (*batch, *indexing.shape(rng, 1 if batch else rng.integers(3), (1, 2, 5, 37))), dtype
        )
        side, out = str(rng.choice(SIDES)), str(rng.choice(["int32", "int64"]))
        found = searchsorted(target, a, keys, side, out, indexing.layouts(rng))
        assert_same_bits(found, numpy_search(a, keys, side, out))


@pytest.mark.parametrize(
    ("dtype", "length", "nodes", "layout"),
    [
        ("float32", 1, 1, "contiguous"),
        pytest.param("float32", 255, 256, "reversed", marks=pytest.mark.sanitize),
        ("float32", 256, 256, "contiguous"),
        ("float32", 32_768, 32_768, "contiguous"),
        pytest.param("float32", 32_769, 8192, "contiguous", marks=pytest.mark.sanitize),
        ("float32", 40_003, 8192, "misaligned"),
        ("float32", 262_147, 8192, "contiguous"),
        ("float64", 70_001, 8192, "every_third"),
        ("uint64", 65_536, 16_384, "contiguous"),
        ("bfloat16", 50_001, 4096, "contiguous"),
        ("int8", 140_001, 8192, "contiguous"),
    ],
)
def test_many_keys_in_one_array(target, dtype, length, nodes, layout):
    rng = np.random.default_rng(length)
    a, keys = (draw(rng, (n,), dtype, length) for n in (length, many_keys(target, nodes)))
    # Both with and without a last value that every key is below.
    for side, values in zip(SIDES, (a, np.where(a < length // 2, a, a.dtype.type(0))), strict=True):
        values = ascending(values)
        found = searchsorted(target, values, keys, side, layouts=(layout, "contiguous", "contiguous"))
        assert_same_bits(found, numpy_search(values, keys, side))


@pytest.mark.parametrize("length", [100, 33_001])
def test_just_enough_keys_to_stage(target, length):
    rng, count = np.random.default_rng(length), (132 if target.name == "gpu" else 2) * 3072 + 1
    a, keys = ascending(draw(rng, (length,), "float32", length)), draw(rng, (count,), "float32", length)
    assert_same_bits(searchsorted(target, a, keys), numpy_search(a, keys, "left"))


@pytest.mark.parametrize(
    ("arrays", "length", "rows", "layout"),
    [((3,), 100, (3,), "padded"), ((2,), 33_001, (2,), "contiguous"), ((), 99, (4001,), "padded")],
)
def test_many_keys_in_rows(target, arrays, length, rows, layout):
    rng = np.random.default_rng(1)
    a = ascending(draw(rng, (*arrays, length), "float32", length))
    keys = draw(rng, (*rows, many_keys(target, 8192) * 3 // 2 // rows[0]), "float32", length)
    found = searchsorted(target, a, keys, "right", "int32", [layout] * 3)
    assert_same_bits(found, numpy_search(a, keys, "right", "int32"))


@pytest.mark.parametrize("per_row", [1, 3, 129])
def test_many_rows(target, per_row):
    rng, rows = np.random.default_rng(2), many_keys(target, 0) // 4 // per_row + 1
    a, keys = np.sort(rng.random((rows, 9), np.float32)), rng.random((rows, per_row), np.float32)
    assert_same_bits(searchsorted(target, a, keys), (a[:, None] < keys[..., None]).sum(-1))


def test_only_many_keys_pay_for_staging(cuda):
    def workspace(keys):
        tensors = [cuda.described(*x) for x in (("float32", 1 << 20), ("float32", keys), ("int64", keys))]
        return cuda.workspace_size(SEARCHSORTED, *tensors)

    assert workspace(2048) == 0 < workspace(1 << 25) < 1 << 20


@pytest.mark.sanitize
def test_an_unsorted_array_gives_places_within_it(target):
    rng = np.random.default_rng(3)
    a = draw(rng, (32_771,), "float32")
    for count in (100, many_keys(target, 8192)):
        found = searchsorted(target, a, draw(rng, (count,), "float32"))
        assert 0 <= found.min() < found.max() <= len(a)


def edges(dtype):
    """Values of a type that lie at, or beside, the edges of any type."""
    whole = [
        s * 2**p + d
        for p in (0, 7, 8, 11, 15, 24, 31, 32, 53, 60, 63, 64)
        for s in (1, -1)
        for d in range(-2, 3)
    ]
    if dtype in INTEGERS:
        return np.array(sorted({x for x in whole if np.iinfo(dtype).min <= x <= np.iinfo(dtype).max}), dtype)
    limits = [ml_dtypes.finfo(real) for real in REALS]
    floats = [
        0.0,
        0.1,
        0.5,
        127.5,
        INF,
        *(float(x) for info in limits for x in (info.max, info.smallest_subnormal)),
    ]
    with np.errstate(over="ignore"):
        return ascending(np.array([*map(float, whole), *floats, *(-x for x in floats), NAN]).astype(dtype))


@pytest.mark.parametrize(
    ("dtype", "key_dtype"),
    [
        ("float32", "float32"),
        ("float32", "float64"),
        ("float64", "float16"),
        ("float16", "bfloat16"),
        ("uint64", "int64"),
        ("int64", "uint64"),
        ("int8", "int64"),
        ("uint32", "int8"),
        ("float32", "int64"),
        ("float64", "uint64"),
        ("bfloat16", "int16"),
        ("int64", "float64"),
        ("uint64", "float32"),
        ("int32", "float32"),
        ("uint8", "float16"),
    ],
)
def test_any_two_types_compare_exactly(target, dtype, key_dtype):
    a, keys = edges(dtype), edges(key_dtype)
    # Python compares its integers and floats exactly.
    values, exact_keys = ([(x != x, x if x == x else 0) for x in comparable(y).tolist()] for y in (a, keys))
    for side, search in zip(SIDES, (bisect.bisect_left, bisect.bisect_right), strict=True):
        assert searchsorted(target, a, keys, side).tolist() == [search(values, key) for key in exact_keys]


@pytest.mark.parametrize(
    ("a", "keys", "left", "right"),
    [
        ([2, 5, INF, NAN, NAN], [3, INF, NAN], [1, 2, 3], [1, 3, 5]),
        ([10, 20, 20, 20, 30], [10, 20, 30], [0, 1, 4], [1, 4, 5]),
        ([-INF, -0.0, 0.0, -0.0], [-INF, 0.0, -0.0], [0, 1, 1], [1, 4, 4]),
        ([], [1, NAN], [0, 0], [0, 0]),
    ],
)
def test_known_answers_into_every_third_slot(target, a, keys, left, right):
    layouts = ("contiguous", "contiguous", "every_third")
    found = [searchsorted(target, np.float32(a), np.float32(keys), side, layouts=layouts) for side in SIDES]
    assert [places.tolist() for places in found] == [left, right]


def test_an_array_past_32_bits(target):
    a, out = target.place(np.float32([5])), target.blank((2,), "int64")
    a.tensor.shape[0], a.tensor.strides[0] = 2**33 + 1, 0
    target.call(SEARCHSORTED, a, target.place(np.float32([5, 6])), out)
    assert out.read().tolist() == [0, 2**33 + 1]
