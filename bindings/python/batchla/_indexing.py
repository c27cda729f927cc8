"""Diagonals, searches, and moving or adding slices by index."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from . import _index_arguments as _arguments
from ._call import call
from ._errors import Errors
from ._frameworks.base import Array
from ._function import Function

Mode: TypeAlias = Literal["raise", "fill", "wrap", "clip"]
Side: TypeAlias = Literal["left", "right"]


class TakeResult(NamedTuple):
    values: Array
    #: int64 of shape (2,): how many indices are out of range, and the flat position of the first, or -1.
    info: Array


class IndexAddResult(NamedTuple):
    target: Array
    #: As in TakeResult.
    info: Array


_DIAGONAL = Function("diagonal", 1, _arguments.as_arrays)
_DIAG_EMBED = Function("diag_embed", 1, _arguments.as_arrays)
_SEARCHSORTED = Function("searchsorted", 1, _arguments.for_search)
_GATHER = Function("take", 1, _arguments.for_sorter)
_TAKE = Function("take", 1, _arguments.for_take)
_TAKE_EX = Function("take", TakeResult, _arguments.for_take)
_INDEX_ADD = Function("index_add", 1, _arguments.for_adding)
_INDEX_ADD_EX = Function("index_add", IndexAddResult, _arguments.for_adding)


def diagonal(a: Any, offset: int = 0, *, out: Array | None = None) -> Array:
    """Copies a diagonal of each matrix. Unlike NumPy's, it takes the last two axes and gives a new array.

    Parameters
    ----------
    a : array_like, shape (..., m, n)
        The matrices.
    offset : int
        Which diagonal. Positive ones lie above the main one.
    out : array, optional
        Takes the result.

    Returns
    -------
    diagonal : array, shape (..., length)
        A diagonal beyond the matrix has length 0.

    Examples
    --------
    >>> batchla.diagonal([[1, 2, 3], [4, 5, 6]], 1).tolist()
    [2, 6]
    """
    return call(_DIAGONAL, (a,), (offset,), out)


def diag_embed(
    v: Any, offset: int = 0, *, shape: Sequence[int] | None = None, out: Array | None = None
) -> Array:
    """Makes matrices that are zero but for one diagonal.

    Parameters
    ----------
    v : array_like, shape (..., length)
        The entries. A diagonal that is longer ends in zeros.
    offset : int
        Which diagonal. Positive ones lie above the main one.
    shape : sequence of int, optional
        (m, n), or the shape of the result. By default it is that of `out`, or the smallest square that fits.
    out : array, optional
        Takes the result.

    Returns
    -------
    matrices : array, shape (..., m, n)
        They have the dtype of `v`.

    Examples
    --------
    >>> batchla.diag_embed([1, 2], 1).tolist()
    [[0, 1, 0], [0, 0, 2], [0, 0, 0]]
    """
    rows, columns = (-1, -1) if shape is None and out is None else _arguments.matrix_shape(v, shape, out)
    return call(_DIAG_EMBED, (v,), (offset, rows, columns), out)


def _sorted_by(sorter: Any, a: Any, errors: Errors | None) -> Any:
    """`take` checks each entry of `sorter` as it gathers."""
    try:
        # No plan has these options, so every call is converted.
        values = call(_GATHER, (a, sorter), (None, None, "raise"), None, errors)
    except IndexError as error:
        error.args = (f"searchsorted: sorter has an entry that is negative or past the end. {error}",)
        raise
    # Lists are yet to join the keys' framework.
    return values.tolist() if all(isinstance(x, (list, tuple)) for x in (a, sorter)) else values


def searchsorted(
    a: Any,
    v: Any,
    side: Side = "left",
    sorter: Any = None,
    *,
    out_dtype: Any = None,
    out: Array | None = None,
    errors: Errors | None = None,
) -> Array:
    """Finds where each key would be inserted into a sorted array.

    Parameters
    ----------
    a : array_like, shape (n,) or (..., n)
        Ascending, with NaN last, unless there is a `sorter`.
    v : array_like
        The keys: of any shape for a 1-D `a`, else a row (..., k) for each array. Any two integer or float
        types compare exactly.
    side : {"left", "right"}
        Whether a key goes before its equals or after them.
    sorter : array_like, optional
        The indices that sort each array, in the shape of `a`.
    out_dtype : dtype, optional
        int64, which is the default, or int32.
    out : array, optional
        Takes the result.
    errors : {"raise", "defer", "ignore"}, optional
        How a fault is reported; see `errstate`.

    Returns
    -------
    places : array
        A number from 0 to n for each key.

    Raises
    ------
    IndexError
        If an entry of `sorter` is not from 0 to n - 1.

    Examples
    --------
    >>> batchla.searchsorted([10, 20, 30], [20, 35]).tolist()
    [1, 3]
    """
    if sorter is not None:
        a = _sorted_by(sorter, a, errors)
    is_narrow = (out_dtype is not None or out is not None) and _arguments.is_int32(out_dtype, out)
    return call(_SEARCHSORTED, (a, v), (side, is_narrow), out, errors or "ignore")


def take(
    a: Any,
    indices: Any,
    axis: int | None = None,
    *,
    batch_dims: int = 0,
    mode: Mode = "raise",
    out: Array | None = None,
    errors: Errors | None = None,
) -> Array:
    """Copies the slices that indices name along an axis.

    Parameters
    ----------
    a : array_like
        The table.
    indices : array_like
        Integers of any type and shape.
    axis : int, optional
        The axis that is indexed. By default, all but the batch axes are flattened into one.
    batch_dims : int
        So many leading axes pair up with those of `indices`, so that each row has its own indices.
    mode : {"raise", "fill", "wrap", "clip"}
        In "raise" and "fill" a negative index counts from the end, and one out of range gives zeros; in
        "raise" it is also a fault. "wrap" takes indices modulo the length, and "clip" moves them to the
        nearer end.
    out : array, optional
        Takes the result.
    errors : {"raise", "defer", "ignore"}, optional
        How a fault is reported; see `errstate`.

    Returns
    -------
    values : array
        Its shape is that of `a`, with `axis` replaced by the axes of `indices` after the batch axes.

    Raises
    ------
    IndexError
        If an index is out of range in mode "raise".

    Examples
    --------
    >>> batchla.take([[1, 2], [3, 4], [5, 6]], [2, 0], axis=0).tolist()
    [[5, 6], [1, 2]]
    """
    axis = _arguments.flat_axis(a, batch_dims) if axis is None else axis
    return call(_TAKE, (a, indices), (axis, batch_dims, mode), out, errors)


def take_ex(
    a: Any,
    indices: Any,
    axis: int | None = None,
    *,
    batch_dims: int = 0,
    mode: Mode = "raise",
    out: Sequence[Array | None] | None = None,
) -> TakeResult:
    """`take` with a count of the bad indices. It never waits or raises for the data.

    Parameters
    ----------
    a : array_like
        The table.
    indices : array_like
        Integers of any type and shape.
    axis : int, optional
        The axis that is indexed. By default, all but the batch axes are flattened into one.
    batch_dims : int
        So many leading axes pair up with those of `indices`, so that each row has its own indices.
    mode : {"raise", "fill", "wrap", "clip"}
        In "raise" and "fill" a negative index counts from the end, and one out of range gives zeros; in
        "raise" it is also a fault. "wrap" takes indices modulo the length, and "clip" moves them to the
        nearer end.
    out : tuple of array or None, optional
        Takes the results, in order.

    Returns
    -------
    values : array
        Its shape is that of `a`, with `axis` replaced by the axes of `indices` after the batch axes.
    info : array, shape (2,)
        int64: how many indices are out of range, and the row-major position of the first, or -1.

    Examples
    --------
    >>> values, info = batchla.take_ex([10, 20, 30], [2, 0, 7])
    >>> values.tolist(), info.tolist()
    ([30, 10, 0], [1, 2])
    """
    axis = _arguments.flat_axis(a, batch_dims) if axis is None else axis
    return call(_TAKE_EX, (a, indices), (axis, batch_dims, mode), out)


def index_add(
    target: Array,
    indices: Any,
    source: Any,
    axis: int = 0,
    *,
    batch_dims: int = 0,
    mode: Mode = "raise",
    deterministic: bool = False,
    errors: Errors | None = None,
) -> Array:
    """Adds each slice of `source` to the slice of `target` that its index names: the adjoint of `take`.

    Parameters
    ----------
    target : array
        It is changed in place, unless it is a JAX array.
    indices : array_like
        Integers of any type and shape.
    source : array_like
        It broadcasts to the shape that `take` would give. Halves are summed in float32, and rounded once.
    axis : int
        The axis that is indexed.
    batch_dims : int
        So many leading axes pair up with those of `indices`, so that each row has its own indices.
    mode : {"raise", "fill", "wrap", "clip"}
        In "raise" and "fill" a negative index counts from the end, and one out of range is skipped; in
        "raise" it is also a fault. "wrap" takes indices modulo the length, and "clip" moves them to the
        nearer end.
    deterministic : bool
        Every run on a GPU then gives the same bits, as every run on the CPU does anyway. For tensors,
        PyTorch's ``use_deterministic_algorithms(True)`` implies it.
    errors : {"raise", "defer", "ignore"}, optional
        How a fault is reported; see `errstate`.

    Returns
    -------
    target : array
        The same array, or in JAX a new one.

    Raises
    ------
    IndexError
        If an index is out of range in mode "raise". A call that raises has added nothing.

    Examples
    --------
    >>> batchla.index_add(np.zeros(3), [2, 0, 2], [1, 2, 4]).tolist()
    [2.0, 0.0, 5.0]
    """
    return call(_INDEX_ADD, (target, indices, source), (axis, batch_dims, mode, deterministic), None, errors)


def index_add_ex(
    target: Array,
    indices: Any,
    source: Any,
    axis: int = 0,
    *,
    batch_dims: int = 0,
    mode: Mode = "raise",
    deterministic: bool = False,
) -> IndexAddResult:
    """`index_add` with a count of the bad indices. It never waits or raises for the data.

    Parameters
    ----------
    target : array
        It is changed in place, unless it is a JAX array.
    indices : array_like
        Integers of any type and shape.
    source : array_like
        It broadcasts to the shape that `take` would give. Halves are summed in float32, and rounded once.
    axis : int
        The axis that is indexed.
    batch_dims : int
        So many leading axes pair up with those of `indices`, so that each row has its own indices.
    mode : {"raise", "fill", "wrap", "clip"}
        In "raise" and "fill" a negative index counts from the end, and one out of range is skipped; in
        "raise" it is also a fault. "wrap" takes indices modulo the length, and "clip" moves them to the
        nearer end.
    deterministic : bool
        Every run on a GPU then gives the same bits, as every run on the CPU does anyway. For tensors,
        PyTorch's ``use_deterministic_algorithms(True)`` implies it.

    Returns
    -------
    target : array
        The same array, or in JAX a new one.
    info : array, shape (2,)
        int64: how many indices are out of range, and the row-major position of the first, or -1.

    Examples
    --------
    >>> target, info = batchla.index_add_ex(np.zeros(3), [2, 7], [1, 2])
    >>> target.tolist(), info.tolist()
    ([0.0, 0.0, 1.0], [1, 1])
    """
    return call(_INDEX_ADD_EX, (target, indices, source), (axis, batch_dims, mode, deterministic), None)
