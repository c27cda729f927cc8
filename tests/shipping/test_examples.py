"""The examples that need an installed library or a cluster."""

import os
import re
import sys
import sysconfig
from pathlib import Path

import pytest

from shipping.commands import INVERSE_SVD, attempt, build, exports, run
from support import ROOT

EXAMPLES = ROOT / "examples"
#: Where pip puts CUDA's headers and libraries.
CUDA = Path(sysconfig.get_path("purelib")) / "nvidia/cu13"


def test_c(prefix):
    assert run(build("cc -std=c99", EXAMPLES / "inverse_svd.c", prefix)) == INVERSE_SVD


def test_every_function(prefix):
    source = EXAMPLES / "every_function.c"
    assert run(build("cc -std=c99 -fsanitize=address", source, prefix)).endswith(": success\n")
    wanted = {name for name in exports(prefix / "lib/libbatchla.so") if not name.endswith("_workspace_size")}
    assert wanted - set(re.findall(r"(batchla_\w+)\(", source.read_text())) == set()


def test_block_jacobi(prefix):
    """Jacobi's method without blocks takes over 100 iterations."""
    said = run(build("cc -std=c99 -fsanitize=address", EXAMPLES / "block_jacobi.c", prefix))
    assert re.fullmatch(r"\d+ rows in 3000 blocks: \d iterations\n", said)


def test_fortran(prefix):
    said = run(build("gfortran -std=f2018 -O2", EXAMPLES / "newton.f90", prefix))
    assert re.fullmatch(r"after \d steps the last cell has 2.000000 3.000000\n", said)


def test_bare_ctypes(prefix):
    assert run(sys.executable, "-IS", EXAMPLES / "bare_ctypes.py", LD_LIBRARY_PATH=prefix / "lib") == (
        "inverse [1.0, -0.5, -1.0, 1.0] info [0, 0]\ninverse [nan, nan, nan, nan] info [2, 0]\n"
    )


@pytest.fixture
def graph(prefix):
    cuda = ("-isystem", CUDA / "include", CUDA / "lib/libcudart.so.13", f"-Wl,-rpath,{CUDA}/lib")
    return build("c++ -std=c++17", EXAMPLES / "graph.cpp", prefix, *cuda)


def test_the_graph_example_builds_and_explains_a_missing_gpu(graph):
    done = attempt(graph, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 1
    assert done.stderr.startswith(("the NVIDIA driver (libcuda.so.1) was not found", "no usable GPU"))


@pytest.mark.gpu
def test_the_graph_example(graph):
    assert run(graph, BATCHLA_NVRTC_PATH=CUDA / "lib/libnvrtc.so.13").splitlines() == [
        "the inverse of matrix 777 has norm 0.5",
        "inv: item 777 of the call tagged 1 is singular: pivot 2 is exactly zero",
        "the inverse of matrix 777 has norm 1",
    ]


def test_dask():
    package = {"PYTHONPATH": ROOT / "bindings/python", "BATCHLA_LIBRARY": os.environ["BATCHLA_LIBRARY"]}
    inverted, failed = run(sys.executable, EXAMPLES / "dask_blocks.py", **package).splitlines()
    assert inverted.startswith("Inverted 400,000 matrices in 8 blocks")
    assert failed == (
        "LinAlgError at (123456,), in the block that starts at 100000: "
        "inv: the matrix at batch index 23456 is singular: pivot 2 is exactly zero"
    )
