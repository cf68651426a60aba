from collections.abc import Hashable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from headrace.language.expression import Expression
from headrace.language.values import identity
from headrace.spec.steps import pure
from headrace.steps.core.base import AsyncStep, Chunks
from headrace.steps.core.chunk import CHUNK_SIZE, Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.evaluation import as_object, attempt, evaluate_in_parts
from headrace.steps.core.memory import ENTRY_BYTES, check_held, footprint

_NUMBERS = {int, float, Decimal}


@dataclass
class _Right:
    by_key: dict[Hashable, list[Any]] = field(default_factory=dict)
    size: int = 0
    key_types: set[type] = field(default_factory=set)
    warned: bool = False


class Join(AsyncStep[pure.Join]):
    """The engine gives all of RIGHT to `hold` before it gives any of LEFT to `process`."""

    def __init__(self, spec: pure.Join) -> None:
        super().__init__(spec)
        self._left = Expression(spec.left)
        self._right = Expression(spec.right)
        self._unmatched = [None] if spec.type == "Left" else []

    async def hold(self, chunk: Chunk, context: Context) -> Chunks:
        right = context.local(_Right)
        if self.spec.into is None:
            chunk = _objects(chunk, "the RIGHT message", context)
        for part, keys in evaluate_in_parts(self._right, chunk, context):
            for key, message in zip(keys, part.messages, strict=True):
                if key is not None:
                    right.by_key.setdefault(identity(key), []).append(message)
                    right.key_types.add(type(key))
                    right.size += 2 * ENTRY_BYTES + footprint(key) + footprint(message)  # A key has a list.
            check_held(right.size, self.spec, "RIGHT messages", "name the smaller input last in `from`")
            yield Chunk([])

    async def process(self, chunk: Chunk, context: Context) -> Chunks:
        matches, into = context.local(_Right).by_key, self.spec.into
        chunk = _objects(chunk, "the LEFT message", context)
        for part, keys in evaluate_in_parts(self._left, chunk, context):
            _warn_of_mixed_keys(keys, context)
            rows, indexes = [], []
            for index, (key, left) in enumerate(zip(keys, part.messages, strict=True)):
                for right in matches.get(identity(key), self._unmatched):
                    rows.append(left | {into: right} if into else left | (right or {}) | left)
                    indexes.append(index)
                    if len(rows) == CHUNK_SIZE:
                        yield part.derive(rows, indexes)
                        rows, indexes = [], []
            yield part.derive(rows, indexes)


def _warn_of_mixed_keys(left_keys: list[Any], context: Context) -> None:
    """Logs once if one side's keys are text and the other's numbers, as when CSV meets a database."""
    held = context.local(_Right)
    left, right = set(map(type, left_keys)), held.key_types
    mixed = (str in left and right <= _NUMBERS) or (left & _NUMBERS and right == {str})
    if mixed and right and not held.warned:
        held.warned = True
        context.log(
            "one side's keys are text and the other's numbers, which never match; use int() or string()"
        )


def _objects(chunk: Chunk, what: str, context: Context) -> Chunk:
    return attempt(lambda index: as_object(chunk.messages[index], what), chunk, context)[0]
