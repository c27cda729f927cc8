"""Runs commands as a user would."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT, manual

STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror")

#: What examples/inverse_svd.c prints.
INVERSE_SVD = """\
singular values 4 2, inverse's trace 0
singular values 3 0, pivot 2 is zero
singular values 8 2, inverse's trace 0.625
"""


def attempt(*command, **environment):
    """The tools of this Python's environment come first on PATH, and nothing leads to the checkout."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("BATCHLA_", "PYTHON"))}
    clean["PATH"] = f"{Path(sys.executable).parent}:{clean['PATH']}"
    clean |= {name: str(value) for name, value in environment.items()}
    return subprocess.run(command, env=clean, capture_output=True, text=True, timeout=1200)


def run(*command, **environment):
    done = attempt(*command, **environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(compiler, source, prefix, *more):
    """Compiles one file against a prefix, with every warning an error, and gives the program."""
    flags = run("pkg-config", "--cflags", "--libs", "batchla", PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
    run(
        *compiler.split(), *STRICT, source, *flags.split(), f"-Wl,-rpath,{prefix}/lib", *more, "-o", "program"
    )
    return "./program"


def exports(library):
    table = ["--dynamic"] * (library.suffix != ".a")
    return set(run("nm", *table, "--extern-only", "--defined-only", "--format=just-symbols", library).split())


def cmake_project(old="", new=""):
    """Writes the manual's project into the current folder, with one change."""
    project = manual.block("docs/install.md", "cmake")
    assert old in project
    Path("CMakeLists.txt").write_text(project.replace(old, new))
    shutil.copy(ROOT / "examples/inverse_svd.c", ".")
