"""`batchla_take`, and the index rules that it shares with `batchla_index_add`."""

import numpy as np
import pytest

from batchla import _abi
from support import indexing
from support.indexing import MODES, TAKE, assert_same_bits, index_add, numpy_take, take, whole_numbers


def assert_like_numpy(target, a, indices, layouts=indexing.PLAIN, **options):
    values, info = take(target, a, indices, layouts=layouts, **options)
    expected, expected_info = numpy_take(a, indices, **options)
    assert_same_bits(values, expected)
    assert info == expected_info


@pytest.mark.sanitize
@pytest.mark.parametrize("index_dtype", indexing.INTEGERS)
def test_any_shape_strides_type_and_mode(target, index_dtype):
    rng = np.random.default_rng(indexing.INTEGERS.index(index_dtype))
    for dtype in indexing.COPIED * 6:
        shape, indices, options = indexing.random_selection(rng, index_dtype)
        assert_like_numpy(target, whole_numbers(rng, shape, dtype), indices, indexing.layouts(rng), **options)


@pytest.mark.parametrize("layout", ["contiguous", "misaligned", "padded"])
@pytest.mark.parametrize(("width", "count"), [(1, 300_001), (6, 5000), (100, 999), (4096, 20), (1001, 30)])
def test_rows_of_every_alignment(target, width, count, layout):
    rng = np.random.default_rng(width)
    a, indices = whole_numbers(rng, (50, width), "float16"), rng.integers(-55, 55, count)
    assert_like_numpy(target, a, indices, (layout, "contiguous", "contiguous"))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64"])
def test_the_extremes_of_an_index(target, dtype, mode):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    indices = np.array([low, low + 1, high // 2 + 1, high - 1, high], dtype)
    for length in (0, 1, 7, 128):
        assert_like_numpy(target, np.arange(1, length + 1), indices, mode=mode)


def test_negative_indices_count_from_the_end(target):
    table, indices = np.float32([10, 20, 30]), np.int64([-1, -3, -4, -(2**63)])
    values, info = take(target, table, indices)
    assert (values.tolist(), info) == ([30, 10, 0, 0], [2, 2])
    for deterministic in (False, True):
        sums, info = index_add(target, table, indices, np.float32([1, 2, 3, 4]), deterministic=deterministic)
        assert (sums.tolist(), info) == ([12, 20, 31], [2, 2])


@pytest.mark.sanitize
@pytest.mark.parametrize("width", [2, 0])
@pytest.mark.parametrize(("code", "deterministic"), [(13, False), (14, False), (14, True)])
def test_a_bad_index_is_a_fault_and_the_next_call_works(target, code, deterministic, width):
    table, monitor = np.arange(4 * width, dtype=np.float32).reshape(4, width), target.monitor()

    def run(indices, mode="raise"):
        launch, indices = _abi.Launch(monitor=monitor.address, tag=9), np.int64(indices)
        if code == 13:
            result, info = take(target, table, indices, mode, launch=launch)
            assert_same_bits(result, numpy_take(table, indices, mode)[0])
        else:
            arguments = table, indices, table[1:], mode
            result, info = index_add(target, *arguments, launch=launch, deterministic=deterministic)
            assert_same_bits(result, indexing.numpy_index_add(*arguments)[0])
        fault = monitor.take()
        return info, fault and (
            fault.severity,
            fault.operation,
            fault.stage,
            fault.code,
            fault.item,
            fault.tag,
        )

    assert run([1, 4, 2]) == ([1, 1], (_abi.SEVERITY_ERROR, code, 0, _abi.INFO_BAD_INDEX, 1, 9))
    assert run([1, 3, 2]) == run([1, 4, 2], "wrap") == run([1, 4, 2], "clip") == ([0, -1], None)
    assert run([1, 4, 2], "fill") == ([1, 1], None)


def test_broadcast_indices_count_once_for_each_position(target):
    a, indices = np.arange(12).reshape(3, 4).T, np.broadcast_to(np.int64(5), (4,))
    assert_like_numpy(target, a, indices, ("transposed", (0,), "contiguous"), axis=1, batch_dims=1)


def test_each_row_takes_what_its_own_search_found(target):
    rng = np.random.default_rng(1)
    a, keys = np.sort(rng.random((1024, 63), np.float32)), rng.random((1024, 128), np.float32)
    places = indexing.searchsorted(target, a, keys)
    values, _ = take(target, a, places, "clip", axis=1, batch_dims=1)
    assert_same_bits(values, np.take_along_axis(a, (a[:, None, :62] < keys[..., None]).sum(-1), 1))


def test_elements_of_twelve_bytes(target):
    a = np.arange(15, dtype=np.int32).reshape(5, 3)
    placed, out = target.place(a), target.blank((2, 3), "int32")
    for x in (placed, out):
        x.tensor.ndim, x.tensor.dtype.bits, x.tensor.strides = 1, 96, None
    target.call(TAKE, placed, target.place(np.int64([4, 1])), out, None)
    assert_same_bits(out.read(), a[[4, 1]])


@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
def test_a_table_larger_than_the_caches(target, index_dtype):
    rng = np.random.default_rng(2)
    a, indices = rng.random(1_100_000, np.float32), rng.integers(1_100_000, size=1003).astype(index_dtype)
    assert_like_numpy(target, a, indices)
    indices[[500, 999]] = -1, 2**31 - 1
    assert_like_numpy(target, a, indices)
