from collections.abc import Iterator
from typing import Any

from headrace.spec.steps import pure
from headrace.steps.core.base import Transform
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context


class Batch(Transform[pure.Batch]):
    def apply(self, chunk: Chunk, context: Context) -> Chunk:
        held, size = context.local(list[Any]), self.spec.size
        held += chunk.messages
        full = [held[start : start + size] for start in range(0, len(held) - size + 1, size)]
        del held[: len(full) * size]
        return Chunk(full)

    def finish(self, context: Context) -> Iterator[Chunk]:
        if held := context.local(list[Any]):
            yield Chunk([held])
