from itertools import compress

from headrace.language.expression import Condition
from headrace.spec.steps import pure
from headrace.steps.core.base import Transform
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.evaluation import evaluate


class Filter(Transform[pure.Filter]):
    def __init__(self, spec: pure.Filter) -> None:
        super().__init__(spec)
        self._when = Condition(spec.when)

    def apply(self, chunk: Chunk, context: Context) -> Chunk:
        chunk, results = evaluate(self._when, chunk, context)
        if all(results):
            return chunk
        context.send_to_else(lambda: chunk.pick(index for index, passes in enumerate(results) if not passes))
        return chunk.derive(list(compress(chunk.messages, results)), compress(range(len(results)), results))
