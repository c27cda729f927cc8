"""What the SVD's operations report, what they refuse, and where they may be captured."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from batchla._abi import INFO_NONFINITE, INFO_OVERFLOW, Launch
from support import matrices, run_python, svd
from support.svd import PINV, POLAR_FACTOR, SVD, assert_decomposes, decompose, on_each_path
from support.target import Refused


def is_nan(x):
    return np.isnan(x.astype(np.complex128)).all()


@on_each_path
def test_nan_and_inf_fail_alone(target, dtype, m, n):
    a = svd.random(0, (5, m, n), dtype)
    a[1, -1, 0], a[3, 0, -1] = np.nan, complex(0, -np.inf) if a.dtype.kind == "c" else -np.inf
    expected = [[0, 0], [INFO_NONFINITE, 0]] * 2 + [[0, 0]]
    monitor = target.monitor()
    result = decompose(target, a, launch=Launch(monitor=monitor.address, tag=5))
    assert_decomposes(a[::2], [part[::2] for part in result])
    fault = monitor.take()
    assert (fault.operation, fault.code, fault.tag, fault.item % 2) == (7, INFO_NONFINITE, 5, 1)
    others = [decompose(target, a, u=False, vh=False), svd.pseudo_invert(target, a), svd.polar(target, a)]
    for *parts, info in (result, *others):
        assert_array_equal(info, expected)
        for part in (part for part in parts if part is not None):
            assert is_nan(part[1::2])
            assert np.isfinite(part[::2].astype(np.complex128)).all()


@pytest.mark.sanitize
@svd.cases(
    [("float32", 3, 2), ("float32", 8, 9), ("float64", 32, 2), ("float64", 67, 65), ("complex64", 9, 300)]
)
def test_a_failure_spoils_the_whole_of_a_full_factor(target, dtype, m, n):
    a = svd.random(1, (2, m, n), dtype)
    a[0, 0, 0], a[1, 1:] = np.nan, 0
    result = decompose(target, a, full=True)
    assert all(is_nan(part[0]) for part in result[:3])
    assert_decomposes(a[1], [part[1] for part in result])


def test_small_cases_that_other_libraries_miss(target):
    for a in ([[4, np.nan], [1, 3]], np.diag([1, np.inf, 2])):
        assert_array_equal(decompose(target, np.float32(a)).info, [INFO_NONFINITE, 0])


@pytest.mark.slow
def test_a_large_matrix_of_nan(gpu):
    result = decompose(gpu, np.full((2048, 2048), np.nan, np.float32))
    assert_array_equal(result.info, [INFO_NONFINITE, 0])
    assert is_nan(result.U)


@on_each_path
def test_a_result_that_is_too_large_is_an_overflow(target, dtype, m, n):
    limits = matrices.limits(dtype)
    a = np.stack([np.full((m, n), float(limits.max)), np.eye(m, n), np.eye(m, n) * float(limits.tiny) / 8])
    a = a.astype(dtype)
    *parts, info = decompose(target, a)
    assert_array_equal(info, [[0, INFO_OVERFLOW], [0, 0], [0, 0]])
    assert all(is_nan(part[0]) for part in parts)
    assert_array_equal(parts[1][2], a[2, 0, 0].real)
    x, info = svd.pseudo_invert(target, a)
    assert_array_equal(info, [[0, 0], [0, 0], [0, INFO_OVERFLOW]])
    assert is_nan(x[2])
    assert_array_equal(svd.polar(target, a).info, 0)


def refusal(target, operation, *specs, **options):
    tensors = [spec and target.blank(spec[1:], spec[0]) for spec in specs]
    with pytest.raises(Refused) as caught:
        target.call(operation, *tensors, **options)
    assert all(tensor.is_untouched() for tensor in tensors if tensor)
    return str(caught.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": ("float32", 5)}, "INVALID_SHAPE: a has shape [5]; expected at least 2 dimensions"),
        ({"a": ("int32", 5, 3)}, "INVALID_DTYPE: a has dtype int32; expected float16"),
        ({"u": ("float32", 5, 4)}, "u has shape [5, 4]; expected [5, 3] (thin) or [5, 5] (full)"),
        ({"u": ("float64", 5, 3)}, "u has dtype float64; expected float32"),
        ({"vh": ("float32", 3, 5)}, "vh has shape [3, 5]; expected [3, 3]"),
        ({"s": ("complex64", 3)}, "s has dtype complex64; expected float32"),
        ({"s": ("float32", 5)}, "s has shape [5]; expected [3]"),
        ({"s": None}, "s is NULL"),
        ({"info": ("int32", 1)}, "info has shape [1]; expected [2]"),
    ],
)
def test_svd_names_what_is_wrong(target, change, message):
    good = {"a": ("float32", 5, 3), "u": ("float32", 5, 3), "s": ("float32", 3), "vh": ("float32", 3, 3)}
    assert message in refusal(target, SVD, *{**good, "info": None, **change}.values())


def test_the_products_name_what_is_wrong(target):
    tall, square, unitary = ("float32", 5, 3), ("float32", 3, 3), ("complex64", 3, 3)
    for operation, spec, options, message in [
        (PINV, tall, {}, "out has shape [5, 3]; expected [3, 5]"),
        (PINV, square, {"has_rtol": 1, "rtol": -1}, "options.rtol is -1; expected"),
        (PINV, square, {"has_rtol": 1, "rtol": np.nan}, "options.rtol is NaN; expected"),
        (PINV, square, {"rtol": 0.5}, "options.rtol is 0.5; expected has_rtol = 1"),
        (PINV, square, {"reserved": 1}, "options.reserved is 1; expected 0"),
        (POLAR_FACTOR, square, {"rotation": 2}, "options.rotation is 2; expected 0 or 1"),
        (POLAR_FACTOR, tall, {"rotation": 1}, "expected square matrices for a rotation"),
        (POLAR_FACTOR, unitary, {"rotation": 1}, "expected a real type for a rotation"),
    ]:
        assert message in refusal(target, operation, spec, spec, None, **options)
    a = target.place(np.eye(3, dtype=np.float32))
    with pytest.raises(Refused, match="OVERLAP"):
        target.call(POLAR_FACTOR, a, a, None)


def test_a_missing_vendor_library_is_named(cuda):
    code = f"""
import numpy as np
from support import svd, target
try:
    svd.decompose(target.Target({cuda.name!r}), np.eye(513, dtype="D"))
except target.Refused as refusal:
    print(refusal)
"""
    said = run_python(code, BATCHLA_CUSOLVER_PATH="/no/such/file")
    assert said.startswith("UNAVAILABLE: cuSOLVER could not be loaded from BATCHLA_CUSOLVER_PATH")


def buffers(gpu, dtype, m, n):
    k = min(m, n)
    shapes = [
        ((m, n), dtype),
        ((m, k), dtype),
        ((k,), svd.value_dtype(dtype)),
        ((k, n), dtype),
        ((2,), "int32"),
    ]
    return [gpu.blank(*shape) for shape in shapes]


@pytest.mark.parametrize(
    ("dtype", "m", "n"), [*svd.PATHS, ("float32", 4096, 64), ("float64", 128, 128), ("float32", 900, 300)]
)
def test_our_own_kernels_can_be_captured(gpu, dtype, m, n):
    (a, *outputs), stream = buffers(gpu, dtype, m, n), gpu.driver.new_stream()
    replay = gpu.driver.capture(stream, lambda: gpu.call(SVD, a, *outputs, launch=Launch(stream=stream)))
    values = svd.random(2, (m, n), dtype)
    a.write(values)
    replay()
    assert_decomposes(values, [output.read() for output in outputs])


def test_cusolver_is_refused_under_a_capture_which_stays_valid(gpu):
    large, small, stream = (
        buffers(gpu, "complex128", 513, 513),
        buffers(gpu, "float32", 3, 3),
        gpu.driver.new_stream(),
    )

    def body():
        with pytest.raises(Refused, match=r"UNSUPPORTED: launch\.stream is being captured"):
            gpu.call(SVD, *large, launch=Launch(stream=stream))
        gpu.call(SVD, *small, launch=Launch(stream=stream))

    small[0].write(matrices.P)
    gpu.driver.capture(stream, body)()
    assert_array_equal(small[2].read(), [8, 4, 2])
    assert all(tensor.is_untouched() for tensor in large)
