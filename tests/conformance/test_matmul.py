"""`batchla_matmul`. Small whole numbers make the sums exact, so most results are compared exactly."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.capi import MATMUL
from support.matrices import DTYPES, eps, gaussian, real_dtype
from support.target import LAYOUTS, Refused

#: m, k and n for each kernel of a GPU.
WHOLE, THIN, TILED = (5, 6, 7), (3, 70, 5), (33, 130, 18)
PATHS = [WHOLE, THIN, TILED]


def integers(dtype, *shapes):
    rng = np.random.default_rng(0)
    return [np.asarray(np.round(gaussian(rng, shape, dtype))).astype(dtype) for shape in shapes]


def wide(x):
    return x.astype("complex128" if x.dtype.kind == "c" else "float64")


def factor(alpha):
    return {"has_alpha": 1, "alpha": alpha.real, "alpha_imag": alpha.imag}


def matmul(target, a, b, add=None, layouts=("contiguous",) * 4, **options):
    out = target.blank(np.matmul(wide(a), wide(b)).shape, a.dtype, layouts[3])
    inputs = [x if x is None else target.place(x, y) for x, y in zip((a, b, add), layouts, strict=False)]
    target.call(MATMUL, *inputs, out, **options)
    assert all(x.is_untouched() for x in inputs if x)
    return out.read()


def check(target, a, b, add=None, layouts=("contiguous",) * 4, alpha=1, conjugate_a=0, conjugate_b=0):
    options = {"conjugate_a": conjugate_a, "conjugate_b": conjugate_b} | (factor(alpha) if alpha != 1 else {})
    left, right = (wide(x).conj() if flag else wide(x) for x, flag in ((a, conjugate_a), (b, conjugate_b)))
    expected = np.asarray(alpha * (left @ right) + (0 if add is None else wide(add))).astype(a.dtype)
    assert_array_equal(wide(matmul(target, a, b, add, layouts, **options)), wide(expected), strict=True)


def operands(dtype, m, k, n, count=3):
    return integers(dtype, (count, m, k), (count, k, n), (count, m, n))


@pytest.mark.sanitize
@pytest.mark.parametrize("shape", PATHS, ids=str)
@pytest.mark.parametrize("dtype", DTYPES)
def test_each_type(target, dtype, shape):
    a, b, add = operands(dtype, *shape, count=37 if shape == WHOLE else 3)
    check(target, a, b, add)
    check(target, a, b, add, ["misaligned"] * 4, alpha=-0.5)


@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_lone_item_has_the_bits_that_it_has_in_a_batch_that_fills_the_gpu(target, dtype):
    """Their tiles differ."""
    count, rng = 3 if target.name == "emulator" else 200, np.random.default_rng(2)
    check(target, *operands(dtype, *TILED, count=count), ["transposed"] * 4)
    a, b = (gaussian(rng, (count, *shape), dtype).astype(dtype) for shape in (TILED[:2], TILED[1:]))
    assert matmul(target, a, b)[-1].tobytes() == matmul(target, a[-1], b[-1]).tobytes()


@pytest.mark.parametrize("shape", PATHS, ids=str)
@pytest.mark.parametrize("dtype", ["float16", "float32", "complex128"])
def test_sums_are_accurate_and_the_same_anywhere_in_a_batch(target, dtype, shape):
    (m, k, n), rng = shape, np.random.default_rng(1)
    a, b, add = (gaussian(rng, size, dtype).astype(dtype) for size in ((m, k), (k, n), (m, n)))
    count = 67 if shape == WHOLE else 5
    out = matmul(target, *(np.tile(x, (count, 1, 1)) for x in (a, b, add)))
    assert len({item.tobytes() for item in out}) == 1
    exact, size = wide(a) @ wide(b) + wide(add), abs(wide(a)) @ abs(wide(b)) + abs(wide(add))
    assert np.all(
        abs(wide(out[0]) - exact) <= (k + 2) * eps(real_dtype(dtype)) * size + eps(dtype) * abs(exact)
    )


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "shape",
    [
        *[(1, 1, 1), (3, 3, 1), (4, 4, 4), (16, 1, 16), (12, 16, 20), (32, 32, 1), (63, 5, 61), (64, 64, 64)],
        *[(65, 64, 64), (128, 8, 128), (129, 8, 9), (129, 7, 9), (129, 8, 8), (130, 33, 70), (1, 3, 300)],
        *[(3, 4, 4), (7, 19, 1), (5, 9, 11), (16, 16, 16), (16, 17, 16), (5, 14, 3)],
        *[(16, 65, 32), (16, 65, 33), (111, 111, 111), (112, 128, 112), (24, 4096, 12)],
        *[(65, 31, 1), (65, 32, 1), (2, 255, 2), (2, 256, 2), (2, 4095, 2), (2, 4096, 5)],
    ],
    ids=str,
)
def test_both_sides_of_each_change_of_path(target, shape):
    check(target, *operands("float32", *shape, count=131 if max(shape) <= 16 else 3)[:2])


@pytest.mark.parametrize("shape", PATHS, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_strides(target, layout, shape):
    m, k, n = shape
    check(target, *integers("float32", (2, 3, m, k), (2, 3, k, n), (2, 3, m, n)), [layout] * 4)


@pytest.mark.sanitize
@pytest.mark.parametrize("shape", [(16, 16, 12), (70, 40, 2), TILED], ids=str)
@pytest.mark.parametrize("position", range(4))
def test_one_operand_transposed(target, position, shape):
    layouts = ["transposed" if i == position else "contiguous" for i in range(4)]
    a, b, add = operands("float32", *shape, count=9)
    check(target, a, b, add if position == 2 else None, layouts)


@pytest.mark.parametrize("shape", PATHS, ids=str)
def test_batch_axes_and_add_broadcast(target, shape):
    m, k, n = shape
    for shapes in [
        [(m, k), (35, k, n), (m, n)],
        [(35, m, k), (1, k, n), (n,)],
        [(3, 1, m, k), (2, k, n), (3, 1, m, 1)],
        [(2, m, k), (2, k, n), ()],
    ]:
        check(target, *integers("float32", *shapes))


@pytest.mark.parametrize("k", [3, 300])
def test_vectors(target, k):
    for shapes in [
        [(k,), (k,), ()],
        [(k,), (4, k, 2), (2,)],
        [(k,), (4, k, 2), (4, 1)],
        [(4, 2, k), (k,), (2,)],
        [(4, 2, k), (k,), (4, 1)],
    ]:
        check(target, *integers("float64", *shapes))


def test_empty(target):
    for count, m, k, n in [(0, 2, 3, 4), (2, 0, 3, 4), (2, 3, 4, 0), (2, 3, 0, 4)]:
        a, b, add = operands("float32", m, k, n, count)
        check(target, a, b)
        assert_array_equal(matmul(target, a, b, add, **factor(np.inf)), add)


@pytest.mark.sanitize
@pytest.mark.parametrize("shape", PATHS, ids=str)
def test_out_may_be_add(target, shape):
    a, b, add = operands("float32", *shape)
    out = target.place(add)
    target.call(MATMUL, target.place(a), target.place(b), out, out)
    assert_array_equal(out.read(), a @ b + add)


@pytest.mark.parametrize("shape", PATHS, ids=str)
@pytest.mark.parametrize(("conjugate_a", "conjugate_b"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_conjugates_and_a_complex_factor(target, conjugate_a, conjugate_b, shape):
    a, b, add = operands("complex64", *shape)
    check(target, a, b, add, alpha=2 - 0.5j, conjugate_a=conjugate_a, conjugate_b=conjugate_b)
    check(target, a, b, None, ["transposed"] * 4, conjugate_a=conjugate_a, conjugate_b=conjugate_b)


@pytest.mark.parametrize("shape", PATHS, ids=str)
def test_nan_spoils_only_its_own_row(target, shape):
    a, b, add = operands("float32", *shape)
    a[1, 0, 0] = np.nan
    check(target, a, b, add)


def test_it_needs_no_workspace(target):
    for m, k, n in PATHS:
        a, b, add = (target.described("float32", 10**6, *size) for size in ((m, k), (k, n), (m, n)))
        assert target.workspace_size(MATMUL, a, b, add, add) == 0


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ([(), (3,), None, ()], {}, r"SHAPE: a has shape \[\]"),
        ([(3,), (), None, ()], {}, r"SHAPE: b has shape \[\]"),
        ([(2, 3), (4, 5), None, (2, 5)], {}, r"SHAPE: b has shape \[4, 5\].* a, of shape \[2, 3\]"),
        ([(3,), (4,), None, ()], {}, r"SHAPE: b has shape \[4\].* a, of shape \[3\]"),
        ([(2, 1, 1), (3, 1, 1), None, (3, 1, 1)], {}, r"SHAPE: b has batch.*\[3, 1, 1\] and \[2, 1, 1\]"),
        ([(2, 3), (3, 5), (1, 2, 5), (2, 5)], {}, r"SHAPE: add has shape \[1, 2, 5\].*\[2, 5\]"),
        ([(1, 3), (3, 5), (2, 5), (1, 5)], {}, "SHAPE: add has shape"),
        ([(2, 3), (3,), None, (2, 1)], {}, r"SHAPE: out has shape \[2, 1\]; expected \[2\]"),
        ([(3,), (3,), None, ()], factor(1j), "ARGUMENT: options.alpha_imag is 1"),
        ([(3,), (3,), None, ()], {"alpha": 2}, "ARGUMENT: options.alpha is 2"),
        ([(3,), (3,), None, ()], {"conjugate_b": 2}, "ARGUMENT: options.conjugate_b is 2"),
        ([(3,), (3,), None, ()], {"reserved": 1}, "ARGUMENT: options.reserved"),
    ],
)
def test_refusals(target, shapes, options, message):
    tensors = [shape if shape is None else target.described("float32", *shape) for shape in shapes]
    with pytest.raises(Refused, match=message):
        target.workspace_size(MATMUL, *tensors, **options)


@pytest.mark.parametrize(("position", "name"), [(0, "a"), (1, "b"), (2, "add"), (3, "out")])
def test_a_wrong_dtype(target, position, name):
    tensors = [target.described("int32" if i == position else "float32", 2, 2) for i in range(4)]
    with pytest.raises(Refused, match=f"DTYPE: {name} has dtype int32"):
        target.workspace_size(MATMUL, *tensors)


def test_out_overlaps_nothing_else(target):
    a, b, add = (target.place(x) for x in operands("float32", 2, 2, 2))
    shifted = target.described("float32", 2)
    shifted.data = add.address
    for tensors, name in [((a, b, None, a), "a"), ((a, b, None, b), "b"), ((a, b, shifted, add), "add")]:
        with pytest.raises(Refused, match=f"out overlaps {name};"):
            target.call(MATMUL, *tensors)
