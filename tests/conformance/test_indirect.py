"""Operands that are arrays of pointers, `info` with one slot, read-only tensors and the descriptor makers."""

import ctypes
from ctypes import POINTER, c_int64, c_void_p

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from batchla import _abi
from batchla._table import TABLE
from cases import HEAVY_JOBS, JOBS
from support import lu, matrices, svd
from support.accuracy import same_bits
from support.capi import INV, LU_FACTOR, LU_SOLVE, SOLVE
from support.indirect import BYTE_OFFSET, Indirect
from support.inverse import invert
from support.jobs import Output
from support.matrices import P_INVERSE, P
from support.sizes import VENDOR_DTYPE, VENDOR_ORDER, batch_for, on_each_path
from support.target import Refused, Target, succeed

MATRIX_JOBS = [job for job in (*JOBS, *HEAVY_JOBS) if TABLE[job.operation.name].has_shapes]
INDEXING_JOBS = [job for job in JOBS if job not in MATRIX_JOBS]


def each(jobs):
    return pytest.mark.parametrize("job", jobs, ids=lambda job: job.name)


def spoiled_tensors(job):
    tensors = job.tensors(job.batch)
    if job.spoil:
        job.spoil(tensors, 1)
    return tensors


def place(target, x):
    return x if x is None else target.place(np.ones(*x) if isinstance(x, Output) else x)


def outcome(target, job, placed):
    """Every tensor afterwards, and the fault."""
    monitor = target.monitor()
    target.call(job.operation, *placed, launch=_abi.Launch(monitor=monitor.address), **job.options)
    values = [x.read() for x in placed if x]
    return values, [(fault.operation, fault.stage, fault.code, fault.item) for fault in monitor.take_all()]


@each(MATRIX_JOBS)
@pytest.mark.sanitize
def test_any_operands_may_be_indirect(target, job):
    tensors, indirect = spoiled_tensors(job), Indirect(target)
    expected, faults = outcome(target, job, [place(target, x) for x in tensors])
    batched = [i for i, x in enumerate(tensors) if x is not None and x.shape[:1] in ((job.batch,), (1,))]
    assert batched
    for chosen in (batched, batched[::2], batched[1::2]):
        placed = [place(indirect if i in chosen else target, x) for i, x in enumerate(tensors)]
        actual, actual_faults = outcome(target, job, placed)
        assert all(map(same_bits, actual, expected)), chosen
        assert actual_faults == faults


def eliminations(target, a, b, layout):
    layouts = {"layouts": (layout, layout)}
    factors = lu.lu_factor(target, a, **layouts)
    return [
        *invert(target, a, layout, layout),
        *lu.solve(target, a, b, **layouts),
        *factors,
        *lu.lu_solve(target, *factors[:2], b, adjoint=1, **layouts),
        *lu.slogdet(target, a, **layouts),
    ]


@on_each_path
@pytest.mark.sanitize
def test_each_path_of_elimination_gives_the_strided_calls_bits(target, dtype, n):
    rng, count = np.random.default_rng(n), batch_for(n) // 2 + 1
    a, b = (matrices.gaussian(rng, (count, n, k), dtype).astype(dtype) for k in (n, 2))
    a[1, :, 1] = 0
    expected = eliminations(target, a, b, "contiguous")
    for layout in ("contiguous", "transposed", "reversed")[: 3 if n < 33 else 2]:
        assert all(map(same_bits, eliminations(Indirect(target), a, b, layout), expected)), layout


@pytest.mark.slow
def test_the_vendors_lu_gives_the_strided_calls_bits(gpu):
    rng = np.random.default_rng(0)
    a, b = (matrices.gaussian(rng, (1, VENDOR_ORDER, k), VENDOR_DTYPE) for k in (VENDOR_ORDER, 2))
    assert all(map(same_bits, *(eliminations(one, a, b, "contiguous") for one in (gpu, Indirect(gpu)))))


@svd.cases(svd.PATHS, svd.LARGE_PATHS, marks=[pytest.mark.sanitize])
def test_each_path_of_the_svd_gives_the_strided_calls_bits(target, dtype, m, n):
    a = matrices.gaussian(np.random.default_rng(m), (35 if m * n < 100 else 2, m, n), dtype).astype(dtype)
    for function in (svd.decompose, svd.pseudo_invert, svd.polar):
        assert all(map(same_bits, function(Indirect(target), a), function(target, a)))


@pytest.mark.sanitize
def test_in_place_means_the_same_array(target):
    a = Indirect(target).place(np.stack([P, 2 * P]))
    target.call(INV, a, a, None)
    assert_array_equal(a.read(), [P_INVERSE, P_INVERSE / 2])


def test_one_array_may_lead_to_several_operands_of_each_item(target):
    """A record for each item holds a matrix, and then room for its inverse."""
    records = Indirect(target).place(np.stack([[P, 0 * P], [2 * P, 0 * P]]))
    a, out = (described(records, shape=(2, 3, 3), byte_offset=BYTE_OFFSET + start) for start in (0, P.nbytes))
    target.call(INV, a, out, None)
    assert_array_equal(records.read()[:, 1], [P_INVERSE, P_INVERSE / 2])


def test_an_indirect_operand_broadcasts_over_other_batch_axes(target):
    a, b = np.stack([P, 2 * P]), np.arange(18, dtype=P.dtype).reshape(3, 2, 3, 1)
    x = target.blank(b.shape, b.dtype)
    target.call(SOLVE, Indirect(target).place(a), target.place(b), x, None)
    assert same_bits(x.read(), lu.solve(target, a, b)[0])


def test_empty_operands_need_no_pointers(target):
    info = target.place(np.ones((4, 2), np.int32))
    a = _abi.tensor((target.device[0] | _abi.INDIRECT, 0), "float32", (4, 0, 0), (1, 0, 1))
    target.call(INV, a, a, info)
    assert not info.read().any()


def described(placed, shape=None, strides=None, **fields):
    """Its descriptor with changes. With no strides, the pointers and the entries lie side by side."""
    x = _abi.Tensor.from_buffer_copy(placed.tensor)
    if shape is not None:
        x.ndim, x.shape, x.strides = len(shape), (c_int64 * len(shape))(*shape), None
    if strides is not None:
        x.strides = (c_int64 * len(strides))(*strides)
    for name, value in fields.items():
        setattr(x, name, value)
    return x


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("a", lambda a, out: {"data": None}, "ARGUMENT: a.data is NULL"),
        ("a", lambda a, out: {"data": a.address + 4}, "ARGUMENT: a starts at .* expected a multiple of 8"),
        ("a", lambda a, out: {"shape": ()}, r"SHAPE: a is an array of pointers of shape \[\]"),
        ("a", lambda a, out: {"shape": (3, 3)}, r"SHAPE: a is .* of shape \[3, 3\]; expected one batch axis"),
        ("a", lambda a, out: {"shape": (1, 2, 3, 3)}, "SHAPE: a is .* expected one batch axis"),
        ("out", lambda a, out: {"strides": (0, 3, 1)}, "OVERLAP: out overlaps itself"),
        ("out", lambda a, out: {"strides": (1, 2, 1)}, "OVERLAP: out overlaps itself"),
        ("out", lambda a, out: {"data": a.address, "strides": (1, 1, 3)}, "OVERLAP: out overlaps a"),
        (
            "out",
            lambda a, out: {"data": a.address, "byte_offset": BYTE_OFFSET + 4},
            "OVERLAP: out overlaps a",
        ),
    ],
)
def test_misuse_that_the_host_can_see_is_refused(target, name, change, message):
    indirect = Indirect(target)
    placed = {"a": indirect.place(np.stack([P, P])), "out": indirect.blank((2, 3, 3), P.dtype)}
    with pytest.raises(Refused, match=message):
        target.call(INV, *(placed | {name: described(placed[name], **change(**placed))}).values(), None)
    assert all(x.is_untouched() for x in placed.values())


def test_no_output_may_lie_on_the_pointers(target):
    a, info = Indirect(target).place(np.stack([P, P])), target.described("int32", 2)
    info.data = a.address
    with pytest.raises(Refused, match="OVERLAP: info overlaps a"):
        target.call(INV, a, a, info)


@pytest.mark.parametrize(
    ("change", "message"), [(lambda p: 0, "is NULL"), (lambda p: p + 1, "is 0x.* multiple")]
)
def test_the_cpu_checks_each_pointer(change, message):
    cpu = Target("cpu")
    a = Indirect(cpu).place(np.stack([P, P, P]))
    pointers = a.pointers.read()
    pointers[2] = change(pointers[2])
    a.pointers.write(pointers)
    with pytest.raises(Refused, match=f"ARGUMENT: pointer 2 of a {message}"):
        cpu.call(INV, a, a, None)
    assert a.is_untouched()


@each(INDEXING_JOBS)
def test_indexing_refuses_pointers(target, job):
    placed = [place(target, x) for x in job.tensors(job.batch)]
    placed[0].tensor.device.device_type |= _abi.INDIRECT
    with pytest.raises(Refused, match=r"DEVICE: .* takes no array of pointers"):
        target.call(job.operation, *placed, **job.options)


@each(JOBS)
def test_only_inputs_may_be_read_only(target, job):
    tensors = job.tensors(job.batch)
    for position, operand in enumerate(TABLE[job.operation.name].operands[: len(tensors)]):
        placed = [place(target, x) for x in tensors]
        if not placed[position]:
            continue
        placed[position].tensor.device.device_type |= _abi.READ_ONLY
        if operand.role == _abi.ROLE_INPUT:
            target.call(job.operation, *placed, **job.options)
            continue
        with pytest.raises(Refused, match=r"ARGUMENT: .* is marked BATCHLA_READ_ONLY"):
            target.call(job.operation, *placed, **job.options)
        assert all(x.is_untouched() for x in placed if x)


@each([job for job in MATRIX_JOBS if job.operation.tensors[-1] == "info"])
@pytest.mark.sanitize
def test_one_slot_of_info_has_the_error_and_never_a_warning(target, job):
    *tensors, info = spoiled_tensors(job)
    (*expected, slots), faults = outcome(target, job, [place(target, x) for x in (*tensors, info)])
    errors = np.where(slots[..., 0] != 0, slots[..., 0], np.minimum(slots[..., 1], 0))
    for one in (target, Indirect(target)):
        placed = [*(place(target, x) for x in tensors), one.place(np.ones(info.shape[:-1], np.int32))]
        actual, actual_faults = outcome(target, job, placed)
        assert all(map(same_bits, actual, [*expected, errors]))
        assert actual_faults == faults


def test_info_of_a_lone_matrix_may_be_a_scalar_but_no_other_shape(target):
    a, b, info = target.place(0 * P), target.place(P), target.blank((), "int32")
    target.call(SOLVE, a, b, b, info)
    assert info.read() == 1
    with pytest.raises(Refused, match=r"info has shape \[1\]; expected \[2\]"):
        target.call(SOLVE, a, b, b, target.blank((1,), "int32"))


class Descriptor(ctypes.Structure):
    _fields_ = (("tensor", _abi.Tensor), ("shape", c_int64 * 3), ("strides", c_int64 * 3))


def make(name, target, address, dtype, *sizes):
    parameters = (POINTER(Descriptor), c_void_p, _abi.Device, _abi.DType, *[c_int64] * len(sizes))
    function, made = _abi.declare(name, *parameters), Descriptor()
    succeed(function(made, address, _abi.Device(*target.device), _abi.DType(*_abi.DTYPES[dtype], 1), *sizes))
    return made


def test_the_descriptor_makers(target):
    values = np.float64([P, 0 * P])
    placed = [
        target.place(values, (17, 1, 5)),
        target.blank((2, 3), "int32", (4, 1)),
        target.blank((2,), "int32"),
    ]
    a = make("column_major", target, placed[0].address, "float64", 2, 3, 3, 5, 17)
    pivots = make("vectors", target, placed[1].address, "int32", 2, 3, 4)
    info = make("scalars", target, placed[2].address, "int32", 2)
    target.call(LU_FACTOR, a, a, pivots, info)
    factors, swaps, slots, _ = lu.lu_factor(target, values)
    assert all(map(same_bits, [x.read() for x in placed], [factors, swaps, slots[:, 0]]))

    sides = target.place(np.float64([P[:, :2]] * 2), (8, 1, 4))
    b = make("column_major", target, sides.address, "float64", 2, 3, 2, 4, 8)
    target.call(LU_SOLVE, a, pivots, b, b, None)
    np.testing.assert_allclose(sides.read()[0], np.eye(3, 2), atol=1e-14)
    with pytest.raises(Refused, match="SHAPE: leading_dimension is 2; expected at least the 3 rows"):
        make("column_major", target, None, "float64", 2, 3, 3, 2, 9)
