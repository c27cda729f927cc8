"""Each Python function, with a few items of input that give the same results on every back end."""

import numpy as np

import batchla

#: Odd, so that an offset which wraps at a power of two lands on another item.
PERIOD = 7

#: By name: a function of arrays that all have the batch as their first axis, and the arrays' names.
FUNCTIONS = {
    "inv": (batchla.inv, "a"),
    "solve": (batchla.solve, "a b"),
    "lu_factor": (batchla.lu_factor, "a"),
    "lu_solve": (batchla.lu_solve, "lu pivots b"),
    "det": (batchla.det, "a"),
    "slogdet": (batchla.slogdet, "a"),
    "svd": (lambda a: batchla.svd(a, full_matrices=False), "a"),
    "pinv": (batchla.pinv, "a"),
    "polar_factor": (batchla.polar_factor, "a"),
    "diagonal": (batchla.diagonal, "lu"),
    "diag_embed": (batchla.diag_embed, "row"),
    "searchsorted": (lambda a, v: batchla.searchsorted(a, v, out_dtype="int32"), "row keys"),
    "take": (lambda a, indices: batchla.take(a, indices, 1, batch_dims=1), "row indices"),
    "index_add": (
        lambda a, indices, source: batchla.index_add(2 * a, indices, source, 1, batch_dims=1),
        "row indices keys",
    ),
}


def inputs(name, m, n, dtype="float32"):
    """The matrices are permutations times distinct numbers near 1."""
    rng, items = np.random.default_rng(n), np.arange(PERIOD)[:, None]
    diagonal = np.eye(m, n) * np.geomspace(0.5, 2, n) * (1 + items[..., None] / 256)
    row = np.arange(n) + items + 1
    arrays = {
        "a": np.stack([rng.permutation(matrix) for matrix in diagonal]).astype(dtype),
        "lu": diagonal.astype(dtype),
        "pivots": np.full((PERIOD, n), n, np.int32),
        "b": row[..., None].astype(dtype),
        "row": row.astype(dtype),
        "keys": (3 * items % PERIOD + 1).astype(dtype),
        "indices": (items % min(n, 100)).astype(np.int8),
    }
    return [arrays[argument] for argument in FUNCTIONS[name][1].split()]


def results(name, arrays):
    result = FUNCTIONS[name][0](*arrays)
    return list(result) if isinstance(result, tuple) else [result]


def assert_as_on_the_cpu(name, arrays, actual):
    """`arrays` are NumPy's, and `actual` the results in any framework."""
    for result, expected in zip(actual, results(name, arrays), strict=True):
        tolerance = 4e-3 if expected.dtype == np.float16 else 1e-4
        np.testing.assert_allclose(result.tolist(), expected, tolerance, tolerance, err_msg=name)
