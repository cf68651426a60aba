from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from headrace.language.errors import EvaluationError, brief
from headrace.language.expression import Fields
from headrace.language.operators import add, divide, less
from headrace.language.values import identity, text
from headrace.spec.steps import pure
from headrace.steps.core.base import Transform
from headrace.steps.core.chunk import CHUNK_SIZE, Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.errors import BadMessage
from headrace.steps.core.evaluation import attempt, evaluate
from headrace.steps.core.memory import ENTRY_BYTES, check_held, footprint


def _number(value: Any) -> Any:
    if type(value) in (int, float, Decimal):
        return value
    raise EvaluationError(f"{brief(text(value))} is not a number; text becomes one with decimal() or int()")


def _mean(state: tuple[Any, int]) -> Any:
    total, count = state
    return divide(float(total) if type(total) is int else total, count) if count else None


def _unlink(newest: tuple[Any, ...]) -> list[Any]:
    values = []
    while newest:
        value, newest = newest
        values.append(value)
    return values[::-1]


class _Function(NamedTuple):
    """A fold. Its states are never changed in place, so a bad message can leave its group as it was."""

    start: Any
    step: Callable[[Any, Any], Any]
    result: Callable[[Any], Any] = lambda state: state
    takes_null: bool = False


_FUNCTIONS = {
    "sum": _Function(0, lambda total, value: add(total, _number(value))),
    "count": _Function(0, lambda count, _value: count + 1),
    "min": _Function(None, lambda least, value: value if least is None or less(value, least) else least),
    "max": _Function(None, lambda most, value: value if most is None or less(most, value) else most),
    "avg": _Function((0, 0), lambda state, value: (add(state[0], _number(value)), state[1] + 1), _mean),
    "collect": _Function((), lambda newest, value: (value, newest), _unlink, takes_null=True),
}


@dataclass
class _Groups:
    by_key: dict[Hashable, list[Any]] = field(default_factory=dict)  # the states, and after them the keys
    size: int = 0


class Aggregate(Transform[pure.Aggregate]):
    def __init__(self, spec: pure.Aggregate) -> None:
        super().__init__(spec)
        sources = {name: getattr(measure, measure.function) for name, measure in spec.fields.items()}
        self._fields = Fields(spec.group_by | sources)
        self._keys = list(spec.group_by)
        self._functions = {name: _FUNCTIONS[measure.function] for name, measure in spec.fields.items()}
        self._folds = [
            (place, name, function.step, function.takes_null)
            for place, (name, function) in enumerate(self._functions.items())
        ]
        self._empty = [function.start for function in self._functions.values()]
        self._collected = [name for name, measure in spec.fields.items() if measure.collect]

    def apply(self, chunk: Chunk, context: Context) -> Chunk:
        groups = context.local(_Groups)
        chunk, rows = evaluate(self._fields, chunk, context)
        attempt(lambda index: self._add(groups, rows[index]), chunk, context)
        check_held(groups.size, self.spec, "groups", "aggregate in a database")
        return Chunk([])

    def _add(self, groups: _Groups, row: dict[str, Any]) -> None:
        keys = [row[name] for name in self._keys]
        group = tuple(map(identity, keys))
        known = groups.by_key.get(group)
        states = known.copy() if known else self._empty + keys
        for place, name, step, takes_null in self._folds:
            if (value := row[name]) is not None or takes_null:
                try:
                    states[place] = step(states[place], value)
                except EvaluationError as error:
                    raise BadMessage(f"field {name!r}: {error}") from None
        groups.by_key[group] = states
        if not known:
            groups.size += ENTRY_BYTES + footprint(group) + footprint(states)
        elif self._collected:
            groups.size += footprint([row[name] for name in self._collected])

    def finish(self, context: Context) -> Iterator[Chunk]:
        rows = map(self._row, context.local(_Groups).by_key.values())
        while messages := list(islice(rows, CHUNK_SIZE)):
            yield Chunk(messages)

    def _row(self, states: list[Any]) -> dict[str, Any]:
        row = dict(zip(self._keys, states[len(self._functions) :], strict=True))
        for place, (name, function) in enumerate(self._functions.items()):
            row[name] = function.result(states[place])
        return row
