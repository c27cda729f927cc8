"""`cudaDeviceReset`, as test fixtures call it. Each test has a process of its own."""

import textwrap

import pytest

from support import run_python

PRELUDE = """
import ctypes, gc
import numpy as np
from batchla import _abi, _handles
from support.capi import TAKE
from support import inverse, lu, matrices, sizes
from support.target import Target

def new_target():
    _handles.handle.cache_clear()
    return Target(name)

def use(target):
    monitor, a = target.monitor(), target.place(np.stack([matrices.P, 0 * matrices.P]))
    target.call(inverse.INV, a, a, None, launch=_abi.Launch(monitor=monitor.address))
    return a.read()[0, 0, 2], monitor.take().item

def reset(target):
    gc.collect()
    target.driver.reset()

def said(status):
    return f"{_abi.Status(status).name}: {_abi.last_error()}"
"""


def run(target, code):
    return run_python(f"name = {target.name!r}\n{PRELUDE}{textwrap.dedent(code)}").splitlines()


@pytest.mark.slow
def test_a_new_handle_works(cuda):
    code = """
        values, inverted = matrices.scaled_permutation(sizes.VENDOR_ORDER, sizes.VENDOR_DTYPE)
        b = np.ones((len(values), 1), values.dtype)
        for _ in range(3):
            target = new_target()
            print(*use(target), np.array_equal(lu.solve(target, values, b)[0], inverted @ b))
            assert _abi.destroy(target.handle) == 0
            reset(target)
    """
    assert run(cuda, code) == ["0.125 1 True"] * 3


def test_what_outlives_it_gives_a_status_and_can_be_destroyed(cuda):
    code = """
        old, monitor, fault = new_target(), ctypes.c_void_p(), _abi.Fault()
        assert _abi.monitor_create(old.handle, monitor) == 0
        use(old)
        a, none = old.described("float32", 0, 3, 3), old.described("int32", 0)
        arguments = inverse.INV.arguments([a, a, None])

        def use_the_old():
            print(said(inverse.INV.run(old.handle, *arguments, None)))
            print(said(inverse.INV.run(old.handle, *arguments, _abi.Launch(monitor=monitor))))
            print(said(inverse.INV.workspace_size(old.handle, *arguments, ctypes.c_size_t())))
            print(said(TAKE.run(old.handle, *TAKE.arguments([none, none, none, None]), None)))
            print(said(_abi.monitor_create(old.handle, ctypes.c_void_p())))
            print(said(_abi.monitor_poll(monitor, fault)))
            print(said(_abi.monitor_take(monitor, fault)))

        reset(old)
        use_the_old()
        new = new_target()
        use_the_old()
        print(said(inverse.INV.run(new.handle, *arguments, _abi.Launch(monitor=monitor))))
        print(_abi.monitor_destroy(monitor), _abi.destroy(old.handle), *use(new))
    """
    handle, monitor = (
        f"INVALID_DEVICE: the GPU was reset after this {what} was made. Destroy it, and make a new one"
        for what in ("handle", "monitor")
    )
    assert run(cuda, code) == ([handle] * 5 + [monitor] * 2) * 2 + [monitor, "0 0 0.125 1"]


def test_it_costs_no_new_kernels_and_spares_other_gpus(emulator):
    code = """
        other, target = Target(name, 1), Target(name)
        use(other), use(target)
        loaded = target.driver.counter("libraries").value
        reset(target)
        print(*use(other), *use(new_target()), target.driver.counter("libraries").value - loaded)
    """
    assert run(emulator, code) == ["0.125 1 0.125 1 0"]
