"""The real NVRTC compiles each case's kernels for each generation of GPU. The emulated driver plays the GPU,
so the plans are the ones that those GPUs get."""

import pytest

from cases import CASES
from reliability import under_nvrtc
from support import run_python
from support.driver import EMULATED_GPUS


def compile_with_nvrtc(gpu, cache, statement, path=None):
    code = f"from support.target import Target; target = Target('emulator', {EMULATED_GPUS.index(gpu)}); "
    run_python(code + statement, BATCHLA_NVRTC_PATH=path, BATCHLA_CACHE_DIR=cache)
    images = [entry.read_bytes() for entry in cache.iterdir()]
    assert images
    return images


@pytest.mark.slow
@pytest.mark.emulator
@pytest.mark.parametrize("gpu", [*EMULATED_GPUS[:2], pytest.param(EMULATED_GPUS[2], marks=pytest.mark.sweep)])
@pytest.mark.parametrize("name", CASES)
def test_nvrtc_compiles(name, gpu, tmp_path):
    statement = f"from cases.{name} import CASE; CASE.load_kernels(target)"
    images = compile_with_nvrtc(gpu, tmp_path, statement)
    assert all(f"-arch {gpu}".encode() in image for image in images)


@pytest.mark.slow
@pytest.mark.emulator
@pytest.mark.parametrize("gpu", [EMULATED_GPUS[0], pytest.param(EMULATED_GPUS[1], marks=pytest.mark.sweep)])
def test_nvrtc_compiles_the_fused_gradients(gpu, tmp_path):
    images = compile_with_nvrtc(
        gpu, tmp_path, "from support import gradients; gradients.load_kernels(target)"
    )
    assert all(f"-arch {gpu}".encode() in image for image in images)


@pytest.mark.emulator
@pytest.mark.parametrize(
    "statement",
    [
        pytest.param(
            "from support import inverse; inverse.load_kernels(target, [('float32', 225)])", id="blocked"
        ),
        pytest.param(
            "from support import gradients; gradients.load_kernels(target)",
            id="gradients",
            marks=pytest.mark.sweep,
        ),
        *(
            pytest.param(
                f"from cases.{name} import CASE; CASE.load_kernels(target)", id=name, marks=pytest.mark.sweep
            )
            for name in CASES
        ),
    ],
)
def test_an_old_nvrtc_compiles(statement, tmp_path):
    """PyTorch's wheels for CUDA 12.1 bring this one, whose C++ differs."""
    compile_with_nvrtc("sm_90", tmp_path, statement, path=str(under_nvrtc.install("12.1")))


@pytest.mark.emulator
def test_a_gpu_that_is_newer_than_the_compiler_gets_ptx(tmp_path):
    statement = "from support import inverse; inverse.load_kernels(target, [('float32', 3)])"
    (image,) = compile_with_nvrtc("future", tmp_path, statement)
    assert b".entry run" in image


@pytest.mark.emulator
def test_pips_nvrtc_works_from_its_path_alone(tmp_path):
    """As for a C program: nothing has preloaded the file of built-ins that lies beside it."""
    find = "from cuda.pathfinder import load_nvidia_dynamic_lib as load; print(load('nvrtc').abs_path)"
    statement = "from support import inverse; inverse.load_kernels(target, [('float32', 3)])"
    assert len(compile_with_nvrtc("sm_90", tmp_path, statement, path=run_python(find))) == 1
