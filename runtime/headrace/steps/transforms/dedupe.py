from collections.abc import Hashable
from dataclasses import dataclass, field

from headrace.language.expression import Expression
from headrace.language.values import identity
from headrace.spec.steps import pure
from headrace.steps.core.base import Transform
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.evaluation import evaluate
from headrace.steps.core.memory import ENTRY_BYTES, check_held, footprint


@dataclass
class _Seen:
    keys: set[Hashable] = field(default_factory=set)
    size: int = 0


class Dedupe(Transform[pure.Dedupe]):
    def __init__(self, spec: pure.Dedupe) -> None:
        super().__init__(spec)
        self._key = Expression(spec.key)

    def apply(self, chunk: Chunk, context: Context) -> Chunk:
        chunk, keys = evaluate(self._key, chunk, context)
        seen, firsts = context.local(_Seen), []
        for index, key in enumerate(map(identity, keys)):
            if key not in seen.keys:
                seen.keys.add(key)
                seen.size += ENTRY_BYTES + footprint(key)
                firsts.append(index)
        check_held(seen.size, self.spec, "keys", "let a table's key drop the repeats")
        return chunk.pick(firsts)
