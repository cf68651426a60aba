from headrace.spec.steps import pure
from headrace.steps.core.base import Transform
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.evaluation import spread


class Values(Transform[pure.Values]):
    expands = True

    def apply(self, chunk: Chunk, context: Context) -> Chunk:
        return spread(chunk, [self.spec.items] * len(chunk.messages))
