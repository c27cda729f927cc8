"""Repeats a call without the Python that worked out its shapes and types, which costs more than the launch.

A call's signature is its function, its plain values, and all that its arrays show but their addresses. A call
can be repeated if it gave the library all of the caller's arrays, and beside them only newly allocated ones.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from operator import itemgetter
from typing import Any

from . import _errors
from ._call import Call, remember
from ._frameworks import is_array

_PLAIN_VALUES = frozenset((type(None), bool, int, str))
#: By the type of an argument. A float is told from the integer that it equals.
_SIGNERS: dict[type, Callable[[Any], Hashable]] = {float: lambda x: (x,)}


def _picker(places: Sequence[int]) -> Callable[[Sequence[Any]], Sequence[Any]]:
    """`itemgetter` gives a sequence only for several places, or for a slice."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


def _recogniser(call: Call, keywords: dict[str, Any], values: Sequence[Any]) -> Callable[..., bool] | None:
    """A test for a call like this one, in less time than a signature takes to make."""
    arrays_of = _picker([place for place, x in enumerate(values) if is_array(x)])
    plain_of = _picker([place for place, x in enumerate(values) if not is_array(x)])
    are_alike = call.framework.recogniser(arrays_of(values))
    if are_alike is None:
        return None
    policy = _errors.policy
    form, plain = [policy(None), *keywords, *map(type, values)], plain_of(values)
    return lambda keywords, values: (
        [policy(None), *keywords, *map(type, values)] == form
        and plain_of(values) == plain
        and are_alike(arrays_of(values))
    )


class Replay:
    """Arrays are known by their place: among the call's values, then among those that it allocates."""

    def __init__(self, call: Call, keywords: dict[str, Any], values: Sequence[Any], result: Any) -> None:
        """Raises KeyError if the call made an array in any other way."""
        framework, device = call.framework, call.device
        self._prepared, self._monitor, self._raises = call.prepared, call.monitor, call.raises
        self._allocators = [framework.allocator(x, device) for x in call.allocated]
        places = {id(x): place for place, x in enumerate((*values, *call.allocated))}
        self._slots = call.prepared.slots(places[id(x)] for x in call.arrays if x is not None)
        self._outs = [places[id(out)] for out, _ in call.outs]
        self._info = places[id(call.own_info)] if call.raises else 0
        self._kind = type(result) if isinstance(result, tuple) else None
        self._results = [places[id(x)] for x in (result if self._kind else (result,))]
        is_direct = framework.guard(device)
        #: Whether the state of the thread, beyond its `errstate`, is as it was.
        self.applies: Callable[[], bool] = (
            (lambda: is_direct() and not framework.is_capturing(device)) if call.raises else is_direct
        )
        # A call that raises also waits, which costs more than its signature.
        self.recognises = None if call.raises else _recogniser(call, keywords, values)

    def run(self, values: Sequence[Any]) -> Any:
        arrays, prepared = [*values], self._prepared
        for allocate in self._allocators:
            arrays.append(allocate())
        prepared.enqueue(self._slots, arrays, self._monitor)
        for place in self._outs:
            prepared.framework.written(arrays[place], arrays[place])
        if self._raises:
            prepared.raise_faults(self._monitor, arrays[self._info], stacklevel=3)
        if self._kind is None:
            return arrays[self._results[0]]
        return tuple.__new__(self._kind, map(arrays.__getitem__, self._results))


class _ThreadState(threading.local):
    def __init__(self) -> None:
        #: By signature, and each function's latest by its name too.
        self.replays: dict[Hashable, Replay] = {}


_state = _ThreadState()


def _signature(name: str, keywords: dict[str, Any], values: Sequence[Any]) -> Hashable:
    """None for arguments that have none, such as lists and sparse tensors."""
    parts: list[Hashable] = [name, _errors.policy(None), tuple(keywords)]
    try:
        for x in values:
            parts.append(x if type(x) in _PLAIN_VALUES else _SIGNERS[type(x)](x))
    except (KeyError, RuntimeError):
        return None
    return tuple(parts)


def find(name: str, keywords: dict[str, Any], values: Sequence[Any]) -> Replay | None:
    replays = _state.replays
    latest = replays.get(name)
    if latest and latest.recognises and latest.recognises(keywords, values) and latest.applies():
        return latest
    try:
        replay = replays.get(_signature(name, keywords, values))
    except TypeError:  # A tracer's symbolic sizes have no hash.
        return None
    if replay is None or not replay.applies():
        return None
    if replay.recognises:
        remember(replays, name, replay)
    return replay


def learn(name: str, keywords: dict[str, Any], values: Sequence[Any], call: Call, result: Any) -> None:
    arrays = [x for x in values if is_array(x)]
    # An array that was given twice leaves it open which argument went where, and one that did not reach the
    # library, such as an `offset`, was read for its contents.
    passed = set(map(id, arrays)).intersection(map(id, call.arrays))
    if not call.is_repeatable or len(passed) < len(arrays):
        return
    try:
        replay = Replay(call, keywords, values, result)
    except KeyError:
        return
    _SIGNERS.update((type(x), call.framework.signature) for x in arrays)
    if signature := _signature(name, keywords, values):
        remember(_state.replays, signature, replay)
