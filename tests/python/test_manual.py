"""The manual's Python runs, and prints what it says. Its C, C++ and CMake are in tests/shipping."""

import pytest

from support import manual, run_python
from support.enabled import needs_enable


def run_sessions(page, language):
    """A page's blocks share their names, in a new process: earlier tensors change what `check` raises."""
    text = "\n".join(manual.blocks(page, language))
    code = f"""
import doctest, sys
session = doctest.DocTestParser().get_doctest({text!r}, {{}}, {page!r}, {page!r}, 0)
runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
failed, attempted = runner.run(session, out=sys.stderr.write)
assert attempted > 0 and failed == 0
"""
    run_python(code, PYTHONWARNINGS="error::RuntimeWarning")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[needs_enable] if page == "docs/enable.md" else [])
        for page in manual.pages_with("pycon")
    ],
)
def test_on_the_cpu(page):
    run_sessions(page, "pycon")


@pytest.mark.gpu
@pytest.mark.parametrize("page", manual.pages_with("pycon gpu"))
def test_on_a_gpu(page):
    run_sessions(page, "pycon gpu")


def test_no_code_goes_unrun():
    assert manual.pages_with("python") == [], "write Python as a pycon session"
    assert manual.pages_with("c") == ["docs/cublas.md"], "only test_cublas.py compiles a page's C"


@pytest.mark.parametrize("module", ["batchla", pytest.param("batchla.torch", marks=needs_enable)])
def test_the_examples_in_the_docstrings(module):
    code = f"""
import doctest, sys
import batchla, numpy
runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
public = [getattr({module}, name) for name in {module}.__all__]
for function in (one for one in public if not isinstance(one, type)):
    (session,) = doctest.DocTestFinder().find(function, globs=dict(batchla=batchla, np=numpy))
    failed, attempted = runner.run(session, out=sys.stderr.write)
    assert attempted > 0 and failed == 0, function
"""
    run_python(code, PYTHONWARNINGS="error::RuntimeWarning")
