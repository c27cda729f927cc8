"""The sizes that the LU family is tested at."""

import itertools

import pytest

from .matrices import DTYPES

#: From this order, single precision leaves the fused kernels for those that need a workspace.
STAGED_ORDER = 225

#: One size for each kernel and each way of laying a matrix over its threads.
PATHS = [
    ("float32", 3),
    ("float32", 8),
    ("float32", 13),
    ("float32", 32),
    ("float32", 65),
    ("float32", 129),
    ("float32", STAGED_ORDER),
    ("float64", 4),
    ("float64", 24),
    ("float64", 58),
    ("complex64", 3),
    ("complex64", 16),
    ("complex128", 9),
    ("complex128", 128),
    ("float16", 5),
    ("bfloat16", 17),
]

#: Both sides of each boundary in the tuning tables. An emulated kernel takes a second to compile.
EDGES = {
    "float16": [1, 8, 33, 128, 200],
    "bfloat16": [2, 12],
    "float32": [1, 2, 4, 6, 7, 9, 10, 11, 16, 17, 21, 25, 40, 41, 49, 76, 77, 81, 97, 105, 128, 161, 224],
    "float64": [1, 5, 8, 13, 17, 32, 33, 35, 54, 55, 64, 65, 67, 81, 97, 113, 129, 160, 161],
    "complex64": [1, 8, 32, 63, 150],
    "complex128": [1, 4, 5, 17, 33, 96, 97],
}

#: Each kind of kernel, with the types spread over them.
KERNELS = [("float32", 3), ("bfloat16", 17), ("complex64", 16), ("float64", 50), ("complex128", 200)]

#: From this order, a lone matrix of this type goes to cuSOLVER. Those of narrower types must be larger.
VENDOR_ORDER, VENDOR_DTYPE = 1536, "complex128"

on_each_path = pytest.mark.parametrize(("dtype", "n"), PATHS)


def batch_for(n):
    """More than one block's worth, and not a whole number of blocks."""
    return 259 if n <= 8 else 35 if n <= 24 else 7 if n <= 65 else 3


def _at_sizes(is_chosen):
    """Parametrises `target`, `dtype` and `n`: the paths, and those that `is_chosen(target, dtype, n)`."""
    cases = []
    for name, dtype, n in itertools.product(("cpu", "emulator", "gpu"), DTYPES, range(1, STAGED_ORDER + 1)):
        is_path = (dtype, n) in PATHS
        marks = [] if name == "cpu" else [getattr(pytest.mark, name)]
        marks += [pytest.mark.sanitize] if is_path else [pytest.mark.slow]
        marks += [pytest.mark.sweep] if name == "emulator" and n > 65 and not is_path else []
        if is_path or is_chosen(name, dtype, n):
            cases.append(pytest.param(name, dtype, n, marks=marks))
    return pytest.mark.parametrize(("target", "dtype", "n"), cases, indirect=["target"])


def _is_edge(name, dtype, n):
    return n in EDGES[dtype] or (name == "cpu" and n <= 42)


#: On a GPU every size up to 130 in single and double precision; elsewhere the edges.
at_every_size = _at_sizes(
    lambda name, dtype, n: _is_edge(name, dtype, n) or (name == "gpu" and dtype in DTYPES[2:4] and n <= 130)
)
#: The emulator takes only single precision's edges here, since each costs several kernels.
at_edges = _at_sizes(
    lambda name, dtype, n: _is_edge(name, dtype, n) and (name != "emulator" or dtype == "float32")
)
