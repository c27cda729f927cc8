"""The manual's Python runs, and prints what it says. Its C, C++ and CMake are in tests/shipping."""

import doctest

import pytest

from support import manual


def run_sessions(page, language):
    """A page's blocks share their names."""
    session = doctest.DocTestParser().get_doctest("\n".join(manual.blocks(page, language)), {}, page, page, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(session)
    assert attempted > 0
    assert failed == 0


@pytest.mark.parametrize("page", manual.pages_with("pycon"))
def test_on_the_cpu(page):
    run_sessions(page, "pycon")


@pytest.mark.gpu
@pytest.mark.parametrize("page", manual.pages_with("pycon gpu"))
def test_on_a_gpu(page):
    run_sessions(page, "pycon gpu")


def test_no_code_goes_unrun():
    assert manual.pages_with("python") == manual.pages_with("c") == [], "write Python as a pycon session"
