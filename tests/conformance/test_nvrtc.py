"""The real NVRTC compiles each kernel family for each generation of GPU. The emulated driver plays the GPU,
so the plans are the ones that those GPUs get."""

import pytest

from support import run_python
from support.driver import EMULATED_GPUS

#: Modules of `support` with a `load_kernels(target)` that reaches each of their kernels.
FAMILIES = ["inverse", "svd"]


def compile_with_nvrtc(gpu, cache, statement):
    code = f"from support.target import Target; target = Target('emulator', {EMULATED_GPUS.index(gpu)}); "
    run_python(code + statement, BATCHLA_NVRTC_PATH=None, BATCHLA_CACHE_DIR=cache)
    images = [entry.read_bytes() for entry in cache.iterdir()]
    assert images
    return images


@pytest.mark.slow
@pytest.mark.emulator
@pytest.mark.parametrize("gpu", EMULATED_GPUS[:3])
@pytest.mark.parametrize("family", FAMILIES)
def test_nvrtc_compiles(family, gpu, tmp_path):
    images = compile_with_nvrtc(gpu, tmp_path, f"from support import {family}; {family}.load_kernels(target)")
    assert all(f"-arch {gpu}".encode() in image for image in images)


@pytest.mark.emulator
def test_a_gpu_that_is_newer_than_the_compiler_gets_ptx(tmp_path):
    statement = "from support import inverse; inverse.load_kernels(target, [('float32', 3)])"
    (image,) = compile_with_nvrtc("future", tmp_path, statement)
    assert b".entry run" in image
