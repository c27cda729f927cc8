"""An operation as one function offers it, with its plans."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

from . import _abi, _errors, _native, _plans
from ._frameworks.base import READERS, Addressable, Array, Framework
from ._promotion import promote
from ._table import TABLE

#: Takes the operation, the framework, one of its arrays or None, and the user's inputs and options. Gives
#: arrays of that framework in the dtypes that the library takes, and the options to go with them.
Convert: TypeAlias = Callable[..., tuple[Sequence[Array], Sequence[Any]]]

KEPT_PLANS = 256
_every_cache: list[dict[Hashable, _native.Plan]] = []


class FailedError(Exception):
    """Under the policy `WAIT`, an item's `info` is not zero."""


def _any_failure(position: int, arrays: tuple[Array, ...]) -> Exception | None:
    return FailedError() if arrays[position].any() else None


def forget_plans() -> None:
    for plans in _every_cache:
        plans.clear()


class Function:
    """`result` is the named tuple that it returns, or else how many results it has: the operation's first."""

    def __init__(self, name: str, result: Any = 1, convert: Convert = promote) -> None:
        self.operation = operation = TABLE[name]
        self.convert = convert
        self.result_type = None if isinstance(result, int) else result
        fields = ("out",) * result if self.result_type is None else result._fields
        self.results = operation.results[: len(fields)]
        #: What `out=` can hold, and its names in messages.
        self.outs = () if operation.is_in_place else self.results
        self.out_names: tuple[str, ...] = fields[: len(self.outs)]
        flags = [(x.position, f"conjugate_{x.name}") for x in operation.inputs]
        names = operation.option_names
        self._conjugations = [(position, names.index(flag)) for position, flag in flags if flag in names]
        self.plans: dict[Hashable, _native.Plan] = {}
        _every_cache.append(self.plans)
        self._caller = _native.Caller(
            plans=self.plans,
            readers=READERS,
            default_errors=_errors.default.get,
            outs=[x.position for x in self.outs],
            results=[x.position for x in self.results],
            pack=functools.partial(tuple.__new__, self.result_type or tuple) if len(fields) > 1 else None,
            heeds_autocast=operation.has_shapes,
            heeds_determinism="deterministic" in operation.option_names,
        )
        self.attempt = self._caller.attempt
        #: As `attempt`, less `out`, for inputs that need a gradient. The first such call sets it.
        self.attempt_tracked: Callable[..., Any] | None = None

    def checked(self, framework: Framework, options: Sequence[Any]) -> tuple[Any, ...]:
        values = []
        for position, value in enumerate(options):
            option = self.operation.options[position]
            is_open = option.kind == _abi.OPTION_INTEGER and framework.is_symbolic(value)
            values.append(value if is_open else option.checked(value))
        return tuple(values)

    def implied(self, framework: Addressable, options: tuple[Any, ...]) -> tuple[Any, ...]:
        """With what the framework's own settings ask for."""
        if "deterministic" not in self.operation.option_names or not framework.is_deterministic():
            return options
        position = self.operation.option_names.index("deterministic")
        return (*options[:position], True, *options[position + 1 :])

    def describable(
        self, framework: Addressable, inputs: Sequence[Array], options: tuple[Any, ...]
    ) -> tuple[list[Array], tuple[Any, ...]]:
        """Copies the inputs that no descriptor can describe, unless an option can conjugate them instead."""
        arrays, values = list(inputs), list(options)
        for position, option in self._conjugations:
            if (plain := framework.without_conjugation(arrays[position])) is not None:
                arrays[position], values[option] = plain, not values[option]
        return [x if x is None else framework.describable(x) for x in arrays], tuple(values)

    def run(
        self,
        framework: Addressable,
        inputs: Sequence[Array],
        options: tuple[Any, ...],
        outs: Sequence[Array | None],
        policy: str,
    ) -> Any:
        """Takes arrays that descriptors can describe, and checked options."""
        make = functools.partial(self._make, framework, inputs, options, outs)
        return self._caller.run(framework.reader, tuple(inputs), options, outs, policy, make)

    def _make(
        self,
        framework: Addressable,
        inputs: Sequence[Array],
        options: tuple[Any, ...],
        outs: Sequence[Array | None],
        key: Hashable,
        policy: str,
    ) -> _native.Plan:
        operation, options, then = self.operation, self.implied(framework, options), None
        arrays: dict[int, Array | None] = dict.fromkeys(x.position for x in self.results)
        arrays |= {position: x for position, x in enumerate(inputs) if x is not None}
        arrays |= {x.position: out for x, out in zip(self.outs, outs, strict=False)}
        # A monitor holds some failing item, and a message names the first. Indices can be checked again.
        if policy == "raise" and operation.info and not operation.checks_indices:
            arrays.setdefault(operation.info.position)
        if policy == "raise" and "check_only" in operation.option_names and self.may_fail(inputs, options):
            then = _plans.make(operation, framework, arrays, options, "ignore", lambda _: None)
            options = (*options, True)
        explain = functools.partial(self._explain, framework, options)
        if policy == _plans.WAIT and operation.info:
            explain = functools.partial(_any_failure, operation.info.position)
        plan = _plans.make(operation, framework, arrays, options, policy, explain, then)
        if len(self.plans) >= KEPT_PLANS:
            for oldest in list(self.plans)[: KEPT_PLANS // 4]:
                self.plans.pop(oldest, None)
        self.plans[key] = plan
        return plan

    def may_fail(self, inputs: Sequence[Array], options: tuple[Any, ...]) -> bool:
        """False only where no data can give a fault."""
        if not self.operation.checks_indices:
            return self.operation.info is not None
        mode = options[self.operation.option_names.index("mode")]
        return mode == "raise" or (mode != "fill" and 0 in inputs[0].shape)

    def _explain(
        self, framework: Addressable, options: tuple[Any, ...], arrays: tuple[Array, ...]
    ) -> Exception | None:
        operation = self.operation
        assert operation.info
        info = arrays[operation.info.position]
        if info is None:
            info = self._with_info.run(framework, arrays[: len(operation.inputs)], options, (), "ignore")[-1]
        # The operation that passes on another's `info` is told that one's code.
        fault = _errors.first_fault(operation.code or options[0], framework.to_numpy(info))
        return _errors.unless_warning(fault and framework.adapt(fault))

    @functools.cached_property
    def _with_info(self) -> "Function":
        return Function(self.operation.name, len(self.operation.results))

    def unpack(self, out: Any) -> list[Array | None]:
        """`out=`, with an entry for each of `outs`."""
        if out is None or self.result_type is None:
            return [out] * len(self.outs)
        if not isinstance(out, (tuple, list)) or len(out) != len(self.outs):
            names = ", ".join(self.out_names)
            raise TypeError(f"out must be a tuple of {len(self.outs)} arrays (or None for any): {names}")
        return list(out)

    def pack(self, results: Sequence[Array]) -> Any:
        return results[0] if self.result_type is None else self.result_type(*results)
