"""The manual's builds, against a prefix that has moved since it was installed."""

import os
import shutil

import pytest

import batchla
from shipping.commands import INVERSE_SVD, attempt, build, cmake_project, run
from support import ROOT, manual

MAJOR, MINOR = map(int, batchla.__version__.split(".")[:2])


def follow_the_manual(containing, prefix):
    return run("sh", "-ec", manual.block("docs/install.md", "sh", containing), PREFIX=prefix)


def test_pkg_config(prefix):
    shutil.copy(ROOT / "examples/inverse_svd.c", ".")
    assert follow_the_manual("pkg-config", prefix) == INVERSE_SVD
    assert f"libbatchla.so.{MAJOR} => {prefix}/" in run("ldd", "inverse_svd")
    version = run("pkg-config", "--modversion", "batchla", PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
    assert version == f"{batchla.__version__}\n"


@pytest.mark.parametrize("kind", ["batchla::batchla", "batchla::batchla_static"])
def test_cmake(prefix, kind):
    cmake_project("batchla::batchla", kind)
    assert follow_the_manual('-DCMAKE_PREFIX_PATH="$PREFIX"', prefix).endswith(INVERSE_SVD)
    assert ("libbatchla" in run("ldd", "build/inverse_svd")) == (kind == "batchla::batchla")


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ("", True),
        (f"{MAJOR}", True),
        (f"{batchla.__version__} EXACT", True),
        (f"{MAJOR}...{batchla.__version__}", True),
        (f"{MAJOR}...<{batchla.__version__}", False),
        (f"{MAJOR}.{MINOR + 1}", False),
        (f"{MAJOR + 1}", False),
    ],
)
def test_cmake_versions(prefix, wanted, found, tmp_path):
    find = f"find_package(batchla {wanted} REQUIRED)\n"
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.19)\nproject(p NONE)\n{find * 2}"
    )
    done = attempt("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert (done.returncode == 0) == found, done.stderr
    assert found or f"version: {batchla.__version__}" in done.stderr


def test_the_cpp_layer(prefix):
    program = build("c++ -std=c++17 -fsanitize=address,undefined", ROOT / "tests/c/layer.cpp", prefix)
    assert run(program, UBSAN_OPTIONS="halt_on_error=1") == f"{batchla.__version__}\n"


@pytest.mark.parametrize("page", manual.pages_with("cpp"))
def test_the_manuals_cpp(prefix, page, tmp_path):
    (tmp_path / "page.cpp").write_text(manual.block(page, "cpp"))
    assert run(build("c++ -std=c++17", "page.cpp", prefix)) == manual.block(page, "text")


def test_destdir_stages_the_same_files(prefix, tmp_path):
    run("make", "-C", ROOT, "install", f"DESTDIR={tmp_path}/stage", "PREFIX=/opt/batchla")
    assert run("diff", "-r", "--no-dereference", "stage/opt/batchla", prefix) == ""
    assert os.readlink(prefix / f"lib/libbatchla.so.{MAJOR}") == f"libbatchla.so.{batchla.__version__}"
