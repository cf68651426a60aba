from collections.abc import Hashable

from headrace.language.expression import Expression
from headrace.language.values import identity
from headrace.spec.steps import pure
from headrace.steps.base import Transform
from headrace.steps.chunk import Chunk
from headrace.steps.context import Context
from headrace.steps.evaluation import check_held, evaluate


class Dedupe(Transform[pure.Dedupe]):
    def __init__(self, spec: pure.Dedupe) -> None:
        super().__init__(spec)
        self._key = Expression(spec.key)

    def apply(self, chunk: Chunk, context: Context) -> Chunk:
        chunk, keys = evaluate(self._key, chunk, context)
        seen, firsts = context.local(set[Hashable]), []
        for index, key in enumerate(map(identity, keys)):
            if key not in seen:
                seen.add(key)
                firsts.append(index)
        check_held(len(seen), "keys", "split the input, or let a table's key drop the repeats")
        return chunk.pick(firsts)
