"""What is particular to CuPy."""

import importlib

import pytest
from numpy.testing import assert_array_equal

import batchla
from support import matrices
from support.matrices import P_INVERSE, P
from support.sizes import STAGED_ORDER

pytestmark = pytest.mark.gpu


@pytest.fixture
def cupy():
    return importlib.import_module("cupy")


def test_negative_strides(cupy):
    assert_array_equal(batchla.inv(cupy.array(P)[:, ::-1]).get(), P_INVERSE[::-1])


@pytest.mark.parametrize("n", [3, STAGED_ORDER])
def test_a_capture_defers_its_faults(cupy, n):
    values, inverse = (cupy.array(x) for x in matrices.scaled_permutation(n, "float32"))
    a, out = cupy.zeros_like(values), cupy.zeros_like(values)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        batchla.inv(a, out=out)
        graph = stream.end_capture()
        graph.launch()
        a[...] = values
        graph.launch()
        assert_array_equal(out.get(), inverse.get())
    with pytest.raises(batchla.LinAlgError, match="pivot 1"):
        batchla.check()
