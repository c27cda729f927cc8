"""The real NVRTC compiles each kernel family for each generation of GPU. The emulated driver plays the GPU,
so the plans are the ones that those GPUs get."""

import numpy as np
import pytest

from batchla import _abi
from support import run_python
from support.driver import EMULATED_GPUS
from support.inverse import INV
from support.sizes import PATHS
from support.target import Target


def load_every_family(ordinal):
    target = Target("emulator", ordinal)

    def described(dtype, *shape):
        return _abi.tensor(target.device, dtype, shape, np.cumprod([1, *shape[:0:-1]])[::-1])

    for dtype, n in PATHS[:1] if EMULATED_GPUS[ordinal] == "future" else [("float32", 0), *PATHS]:
        a = described(dtype, 1000, n, n)
        target.workspace_size(INV, a, a, None)


@pytest.mark.slow
@pytest.mark.emulator
@pytest.mark.parametrize("name", EMULATED_GPUS)
def test_nvrtc_compiles(name, tmp_path):
    code = f"from conformance.test_nvrtc import *; load_every_family({EMULATED_GPUS.index(name)})"
    run_python(code, BATCHLA_NVRTC_PATH=None, BATCHLA_CACHE_DIR=tmp_path)
    images = [entry.read_bytes() for entry in tmp_path.iterdir()]
    assert images
    # A GPU that is newer than the compiler gets PTX.
    mark = b".entry run" if name == "future" else f"-arch {name}".encode()
    assert all(mark in image for image in images)
