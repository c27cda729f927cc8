"""The CUDA driver, real or emulated, through ctypes: the suite needs no framework to reach a GPU."""

import contextlib
import ctypes
import functools
import gc
from ctypes import byref, c_size_t, c_void_p

from . import ROOT

EMULATOR = ROOT / "build/emulator"
EMULATOR_ENVIRONMENT = {
    "BATCHLA_NVRTC_PATH": str(EMULATOR / "libnvrtc.so"),
    "BATCHLA_CUSOLVER_PATH": str(EMULATOR / "libcusolver.so"),
    "BATCHLA_CACHE_DIR": str(EMULATOR / "kernels"),
}
#: The emulator's devices, by ordinal.
EMULATED_GPUS = ("sm_90", "sm_75", "sm_120", "future")


@functools.cache
def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


class Driver:
    def __init__(self, emulated, ordinal=0):
        self.path = str(EMULATOR / "libcuda.so") if emulated else "libcuda.so.1"
        self.library = ctypes.CDLL(self.path)
        self.call("cuInit", 0)
        self.context = self.make("cuDevicePrimaryCtxRetain", ordinal, in_context=False)

    def call(self, name, *arguments):
        result = getattr(self.library, name)(*arguments)
        assert result == 0, f"{name} gave {result}"

    def __call__(self, name, *arguments):
        """Calls with the context current, and leaves the thread as it was."""
        with self.current():
            self.call(name, *arguments)

    def make(self, name, *arguments, in_context=True):
        made = c_void_p()
        (self if in_context else self.call)(name, byref(made), *arguments)
        return made

    @contextlib.contextmanager
    def current(self):
        self.call("cuCtxPushCurrent_v2", self.context)
        try:
            yield
        finally:
            self.call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def allocate(self, size):
        return self.make("cuMemAlloc_v2", c_size_t(size)).value

    def free(self, address):
        self("cuMemFree_v2", c_void_p(address))

    def copy(self, to, source, size):
        self("cuCtxSynchronize")
        self("cuMemcpy", c_void_p(to), c_void_p(source), c_size_t(size))
        self("cuCtxSynchronize")

    def new_stream(self):
        return self.make("cuStreamCreate", 1)

    def capture(self, stream, body):
        """Captures `body()` in the strictest mode, and gives a function that replays it."""
        graph = c_void_p()
        gc.collect()  # Freeing an earlier test's memory would break the capture.
        self("cuStreamBeginCapture_v2", stream, 0)
        try:
            body()
        finally:
            self("cuStreamEndCapture", stream, byref(graph))
        executable = self.make("cuGraphInstantiateWithFlags", graph, ctypes.c_uint64(0))
        return lambda: self("cuGraphLaunch", executable, stream)

    def counter(self, name):
        """One of the emulator's."""
        return ctypes.c_int.in_dll(self.library, f"emulator_{name}")
