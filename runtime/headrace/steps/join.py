from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from headrace.language.expression import Expression
from headrace.language.values import identity
from headrace.spec.steps import pure
from headrace.steps.base import AsyncStep, Chunks
from headrace.steps.chunk import CHUNK_SIZE, Chunk
from headrace.steps.context import Context
from headrace.steps.evaluation import as_object, attempt, check_held, evaluate


@dataclass
class _Right:
    by_key: dict[Hashable, list[Any]] = field(default_factory=dict)
    size: int = 0


class Join(AsyncStep[pure.Join]):
    """The engine gives all of RIGHT to `hold` before it gives any of LEFT to `process`."""

    def __init__(self, spec: pure.Join) -> None:
        super().__init__(spec)
        self._left = Expression(spec.left)
        self._right = Expression(spec.right)
        self._unmatched = [None] if spec.type == "Left" else []

    def hold(self, chunk: Chunk, context: Context) -> None:
        right = context.local(_Right)
        if self.spec.into is None:
            chunk = _objects(chunk, "the RIGHT message", context)
        chunk, keys = evaluate(self._right, chunk, context)
        for key, message in zip(keys, chunk.messages, strict=True):
            if key is not None:
                right.by_key.setdefault(identity(key), []).append(message)
                right.size += 1
        check_held(
            right.size, "RIGHT messages", "name the smaller input last in `from`, or look up with `sql`"
        )

    async def process(self, chunk: Chunk, context: Context) -> Chunks:
        matches, into = context.local(_Right).by_key, self.spec.into
        chunk, keys = evaluate(self._left, _objects(chunk, "the LEFT message", context), context)
        rows, indexes = [], []
        for index, (key, left) in enumerate(zip(keys, chunk.messages, strict=True)):
            for right in matches.get(identity(key), self._unmatched):
                rows.append(left | {into: right} if into else left | (right or {}) | left)
                indexes.append(index)
                if len(rows) == CHUNK_SIZE:
                    yield chunk.derive(rows, indexes)
                    rows, indexes = [], []
        yield chunk.derive(rows, indexes)


def _objects(chunk: Chunk, what: str, context: Context) -> Chunk:
    return attempt(lambda index: as_object(chunk.messages[index], what), chunk, context)[0]
