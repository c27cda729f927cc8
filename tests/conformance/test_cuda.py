"""The CUDA back end's own duties: contexts, memory, captures, and finding and running the compiler."""

import ctypes
import os
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from batchla import _abi
from batchla._abi import Launch
from support import driver, matrices, run_python
from support.inverse import INV, invert
from support.matrices import P_INVERSE, P
from support.sizes import STAGED_ORDER
from support.target import Refused, Target


def current_context(target):
    return target.driver.make("cuCtxGetCurrent", in_context=False).value


def test_a_call_leaves_the_threads_context_as_it_was(cuda):
    before = current_context(cuda)
    invert(cuda, P)
    assert current_context(cuda) == before


def test_a_call_works_under_another_devices_context(emulator):
    other = driver.Driver(emulated=True, ordinal=1)
    a, out = emulator.place(P), emulator.blank((3, 3), "float32")
    with other.current():
        emulator.call(INV, a, out, None)
        assert current_context(emulator) == other.context.value
    assert np.array_equal(out.read(), P_INVERSE)


def test_info_may_live_in_pinned_host_memory(cuda):
    pinned = cuda.driver.make("cuMemHostAlloc", ctypes.c_size_t(8), 0)
    info = _abi.tensor((3, 0), "int32", (2,), (1,))
    info.data = pinned
    for target, diagonal, slots in ((cuda, [3, 0, 5], [2, 0]), (Target("cpu"), [3, 1, 0], [3, 0])):
        a = target.place(np.diag(np.float32(diagonal)))
        target.call(INV, a, a, info)
        target.wait()
        assert list((ctypes.c_int32 * 2).from_address(pinned.value)) == slots
    cuda.driver("cuMemFreeHost", pinned)


def test_the_librarys_own_workspace_is_freed_and_its_lack_is_a_status(emulator):
    values, inverse = matrices.scaled_permutation(STAGED_ORDER, "float32")
    a, out = emulator.place(values), emulator.blank(values.shape, "float32")
    small, full = emulator.place(P), emulator.driver.counter("out_of_memory")
    full.value = 1
    try:
        emulator.call(INV, small, small, None)
        with pytest.raises(Refused, match="OUT_OF_MEMORY"):
            emulator.call(INV, a, out, None)
    finally:
        full.value = 0
    assert out.is_untouched()
    assert np.array_equal(small.read(), P_INVERSE)
    before = emulator.driver.counter("allocations").value
    emulator.call(INV, a, out, None)
    assert emulator.driver.counter("allocations").value == before
    assert np.array_equal(out.read(), inverse)


@pytest.mark.parametrize("n", [3, 32, STAGED_ORDER])
def test_every_kernel_can_be_captured(gpu, n):
    values, inverse = matrices.scaled_permutation(n, "float32")
    a, out, stream = gpu.place(0 * values), gpu.blank((n, n), "float32"), gpu.driver.new_stream()
    replay = gpu.driver.capture(stream, lambda: gpu.call(INV, a, out, None, launch=Launch(stream=stream)))
    a.write(values)
    replay()
    assert np.array_equal(out.read(), inverse)


def test_another_threads_capture_does_not_stop_the_allocation_of_workspace(gpu):
    values, inverse = matrices.scaled_permutation(STAGED_ORDER, "float32")
    a, out = gpu.place(values), gpu.blank(values.shape, "float32")
    launch = Launch(stream=gpu.driver.new_stream())
    with ThreadPoolExecutor(1) as pool:
        gpu.driver.capture(
            gpu.driver.new_stream(), lambda: pool.submit(gpu.call, INV, a, out, None, launch=launch).result()
        )
    assert np.array_equal(out.read(), inverse)


@pytest.mark.gpu
def test_the_first_handle_and_the_first_compile_may_happen_in_a_capture(tmp_path):
    code = """
        import numpy as np
        from batchla._abi import Launch, tensor
        from support.driver import Driver
        from support.inverse import INV
        from support.target import Target

        driver, values, kept = Driver(emulated=False), np.float32([4, 0]), []
        a, stream = tensor((2, 0), "float32", (2, 1, 1), (1, 1, 1)), driver.new_stream()
        a.data = driver.allocate(8)
        driver.copy(a.data, values.ctypes.data, 8)

        def body():
            gpu = Target("gpu")
            kept.append(gpu.monitor())
            gpu.call(INV, a, a, None, launch=Launch(stream=stream, monitor=kept[0].address))

        driver.capture(stream, body)()
        driver.copy(values.ctypes.data, a.data, 8)
        print(*values, kept[0].poll().item)
    """
    assert run_python(textwrap.dedent(code), BATCHLA_CACHE_DIR=tmp_path) == "0.25 nan 1"


CREATE = """
import ctypes, numpy, batchla
from batchla import _abi
print(_abi.create(_abi.Device(2, 0), ctypes.c_void_p()), batchla.inv([[4.0]]), _abi.last_error())
"""


def test_with_no_gpu_the_cpu_works_and_a_cuda_handle_says_why():
    said = run_python(CREATE, CUDA_VISIBLE_DEVICES="")
    assert said.startswith("8 [[0.25]] ")
    assert "Install a driver" in said or "Check nvidia-smi" in said


def test_a_missing_compiler_is_named_with_the_remedy(emulator):
    create = f"import ctypes; ctypes.CDLL({emulator.driver.path!r})" + CREATE
    said = run_python(create, BATCHLA_NVRTC_PATH="/no/such/file")
    assert said.startswith("8 [[0.25]] NVRTC could not be loaded from BATCHLA_NVRTC_PATH=/no/such/file")
    assert "NVRTC has no nvrtcVersion" in run_python(create, BATCHLA_NVRTC_PATH=emulator.driver.path)
    said = run_python(create, BATCHLA_NVRTC_PATH=None, LD_LIBRARY_PATH=None)
    assert "pip install nvidia-cuda-nvrtc" in said or said == "0 [[0.25]]"  # the system may have one


@pytest.mark.slow
def test_a_second_process_uses_the_disk_cache_and_survives_damage(cuda, tmp_path):
    code = f"""
        from support import inverse, matrices, target
        print(inverse.invert(target.Target({cuda.name!r}), matrices.P).inverse[0, 2])
    """

    def run():
        assert run_python(textwrap.dedent(code), BATCHLA_CACHE_DIR=tmp_path) == "0.125"
        (entry,) = tmp_path.iterdir()
        return entry, entry.stat().st_mtime_ns

    entry, written = run()
    assert run() == (entry, written)
    os.truncate(entry, 100)
    assert run()[0].stat().st_size > 100
