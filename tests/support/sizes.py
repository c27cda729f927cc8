"""The sizes that the LU family is tested at."""

import pytest

from .matrices import DTYPES

#: One size for each kernel and each way of laying a matrix over its threads.
PATHS = [
    ("float32", 3),
    ("float32", 8),
    ("float32", 13),
    ("float32", 32),
    ("float32", 65),
    ("float32", 129),
    ("float64", 4),
    ("float64", 24),
    ("float64", 50),
    ("complex64", 3),
    ("complex64", 16),
    ("complex128", 9),
    ("complex128", 128),
    ("float16", 5),
    ("bfloat16", 17),
]

#: Both sides of each boundary in the tuning tables. An emulated kernel takes a second to compile.
EDGES = {
    "float16": [1, 8, 33, 128],
    "bfloat16": [2, 12],
    "float32": [1, 2, 4, 6, 7, 9, 12, 16, 17, 24, 25, 33, 48, 49, 64, 96, 97, 128],
    "float64": [1, 5, 8, 9, 16, 17, 32, 33, 64, 65, 97, 128, 129],
    "complex64": [1, 8, 32, 63],
    "complex128": [1, 4, 5, 17, 33, 96, 97],
}

on_each_path = pytest.mark.parametrize(("dtype", "n"), PATHS)


def at_every_size(test):
    """Parametrises `target`, `dtype` and `n`: every size up to 130, or on the emulator the edges."""
    cases = []
    for name in ("cpu", "emulator", "gpu"):
        for dtype in DTYPES:
            for n in range(1, 131):
                is_path, is_edge = (dtype, n) in PATHS, n in EDGES[dtype]
                marks = [] if name == "cpu" else [getattr(pytest.mark, name)]
                marks += [pytest.mark.sanitize] if is_path else [pytest.mark.slow]
                if is_path or is_edge or name == "gpu" or (name == "cpu" and n <= 50):
                    cases.append(pytest.param(name, dtype, n, marks=marks))
    return pytest.mark.parametrize(("target", "dtype", "n"), cases, indirect=["target"])(test)
