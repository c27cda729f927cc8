"""One suite, three targets. The emulated driver takes the real one's place for a whole process, so
`pytest` runs the CPU and the GPU, and `pytest --emulator` runs the emulator."""

import functools
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
os.environ.setdefault("BATCHLA_LIBRARY", str(ROOT / "target/release/libbatchla.so"))
os.environ.setdefault("BATCHLA_CACHE_DIR", str(ROOT / "build/kernels"))
# Test processes already fill the cores, and idle BLAS threads spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption("--emulator", action="store_true", help="run the emulator's tests, and no others")
    parser.addoption("--sweep", action="store_true", help="run the long sweeps, and no others")


def pytest_configure(config):
    if config.getoption("emulator"):
        from support import driver

        os.environ.update(driver.EMULATOR_ENVIRONMENT)


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("slow_to_emulate") and item.get_closest_marker("emulator"):
            item.add_marker("sweep")
    for name in ("emulator", "sweep"):
        items[:] = [item for item in items if bool(item.get_closest_marker(name)) == config.getoption(name)]


def pytest_runtest_setup(item):
    from support import driver

    if item.get_closest_marker("gpu") and not driver.has_gpu():
        if os.environ.get("BATCHLA_REQUIRE_GPU") == "1":
            pytest.fail("BATCHLA_REQUIRE_GPU=1, but there is no GPU")
        pytest.skip("no GPU")


@functools.cache
def _target(name):
    from support.target import Target

    return Target(name)


_CUDA = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("emulator", "gpu")]


@pytest.fixture(params=["cpu", *_CUDA])
def target(request):
    return _target(request.param)


@pytest.fixture(params=_CUDA)
def cuda(request):
    return _target(request.param)


@pytest.fixture(params=_CUDA[:1])
def emulator(request):
    return _target(request.param)


@pytest.fixture(params=_CUDA[1:])
def gpu(request):
    return _target(request.param)
