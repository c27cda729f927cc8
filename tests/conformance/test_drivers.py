"""Drivers and installations other than the usual one."""

import subprocess
import textwrap

import pytest

from support import ROOT, driver, run_python
from support.inverse import INV
from support.matrices import P
from support.target import Refused

CREATE = """
import ctypes
from batchla import _abi
print(_abi.Status(_abi.create(_abi.Device(2, 0), ctypes.c_void_p())).name, _abi.last_error())
"""


def build_library(path, soname, source="", *link):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-xnone", f"-Wl,-soname,{soname},--no-as-needed", *link]
    subprocess.run([*command, "-o", path], input=source, text=True, check=True)


def emulating(code, **counters):
    """`code`, under an emulated driver with these settings."""
    lines = ["import ctypes", f"library = ctypes.CDLL('{driver.EMULATOR}/libcuda.so.1')"]
    lines += [f"ctypes.c_int.in_dll(library, 'emulator_{name}').value = {n}" for name, n in counters.items()]
    return "\n".join([*lines, textwrap.dedent(code)])


@pytest.fixture
def stubs(tmp_path):
    """As in the toolkit."""
    source = "".join(
        f"int cu{name}() {{ return 34; }}" for name in ("Init", "DriverGetVersion", "GetErrorString")
    )
    build_library(tmp_path / "libcuda.so", "libcuda.so.1", source)
    return tmp_path


@pytest.mark.emulator
@pytest.mark.parametrize("order", [1, -1])
def test_the_toolkits_stubs_do_not_hide_the_driver(stubs, order):
    assert (
        run_python(CREATE, LD_LIBRARY_PATH=":".join(map(str, [stubs, driver.EMULATOR][::order]))) == "SUCCESS"
    )


def test_a_stub_under_the_drivers_own_name_is_named(stubs):
    (stubs / "libcuda.so.1").symlink_to("libcuda.so")
    said = run_python(CREATE, LD_LIBRARY_PATH=stubs)
    assert f"{stubs}/libcuda.so.1 is the CUDA toolkit's stub" in said
    assert "Take its folder off LD_LIBRARY_PATH" in said
    report = run_python("from batchla.__main__ import main; main()", LD_LIBRARY_PATH=stubs)
    assert "libcuda.so.1 is the CUDA toolkit's stub. Take its folder off LD_LIBRARY_PATH" in report


def test_a_driver_that_lacks_our_functions_is_called_old(tmp_path):
    source = "int cuInit() { return 0; } int cuDriverGetVersion(int* version) { *version = 11080; return 0; }"
    build_library(tmp_path / "libcuda.so.1", "libcuda.so.1", source)
    said = run_python(CREATE, LD_LIBRARY_PATH=tmp_path)
    assert said.startswith("UNAVAILABLE the NVIDIA driver supports CUDA 11.8. Upgrade it")


@pytest.mark.emulator
@pytest.mark.slow
def test_a_cuda_12_driver_gets_the_cuda_12_wheels(tmp_path):
    """PyTorch has brought CUDA 13's. These pass everything on to the emulator."""
    wheels = [
        tmp_path / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
        tmp_path / "nvidia/cusolver/lib/libcusolver.so.11",
    ]
    for wheel in wheels:
        build_library(wheel, wheel.name, "", driver.EMULATOR / wheel.stem)
    code = """
        from cuda.pathfinder import load_nvidia_dynamic_lib
        from batchla import __main__, _handles
        from support import lu, matrices, sizes
        from support.target import Target

        assert ".so.13" in load_nvidia_dynamic_lib("nvrtc").abs_path
        target = Target("emulator")
        a, inverse = matrices.scaled_permutation(sizes.VENDOR_ORDER, sizes.VENDOR_DTYPE)
        _handles.preload_vendors()
        assert (lu.solve(target, a, a[:, :1])[0] == inverse @ a[:, :1]).all()
        for name in ("NVRTC", "cuSOLVER", "cuBLAS"):
            print(__main__._find(name, "batchla[cu12]"))
    """
    lines = run_python(
        emulating(code, version=12080),
        PYTHONPATH=f"{ROOT}/bindings/python:{ROOT}/tests:{tmp_path}",
        BATCHLA_NVRTC_PATH=None,
        BATCHLA_CUSOLVER_PATH=None,
    ).splitlines()
    assert lines[:2] == list(map(str, wheels))
    assert lines[2].startswith("not found. For large SVDs, install the extra batchla[cu12]")


@pytest.mark.emulator
def test_a_gpu_with_no_memory_pools_works_but_for_a_capture_with_no_workspace():
    code = """
        import threading
        import numpy as np, pytest
        from batchla._abi import Launch
        from support import matrices, sizes
        from support.inverse import INV
        from support.target import Refused, Target

        target, n = Target("emulator"), sizes.STAGED_ORDER
        values, inverse = matrices.scaled_permutation(n, "float32")
        a, out, stream = target.place(values), target.blank((n, n), "float32"), target.driver.new_stream()
        before, size = target.driver.memory_in_use(), target.workspace_size(INV, a, out, None)
        released = ctypes.c_uint32()
        target.driver("cuStreamWaitValue32_v2", stream, ctypes.byref(released), 1, 0)
        threading.Timer(0.2, setattr, (released, "value", 1)).start()
        target.call(INV, a, out, None, launch=Launch(stream=stream))
        print(np.array_equal(out.read(), inverse), target.driver.memory_in_use() - before)

        with target.driver.setting("capturing", 1):
            with pytest.raises(Refused, match=f"UNSUPPORTED.*Pass launch.workspace, of {size} bytes"):
                target.call(INV, a, a, None, launch=Launch(stream=stream))
            assert a.is_untouched()
            launch = Launch(stream=stream, workspace=target.allocate(size, a), workspace_size=size)
            target.call(INV, a, a, None, launch=launch)
        print(np.array_equal(a.read(), inverse))
    """
    assert run_python(emulating(code, has_memory_pools=0)).splitlines() == ["True 0", "True"]


@pytest.mark.parametrize("code", [226, 917, 123_456])
def test_a_result_that_cuda_12_lacks_is_reported(emulator, code):
    a = emulator.place(P)
    with emulator.driver.setting("launch_result", code), pytest.raises(Refused) as refusal:
        emulator.call(INV, a, a, None)
    assert str(refusal.value).startswith(f"CUDA_ERROR: cuLaunchKernelEx failed with CUDA error {code}")
