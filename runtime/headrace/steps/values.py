from headrace.spec.steps import pure
from headrace.steps.base import Transform
from headrace.steps.chunk import Chunk
from headrace.steps.context import Context
from headrace.steps.evaluation import spread


class Values(Transform[pure.Values]):
    expands = True

    def apply(self, chunk: Chunk, context: Context) -> Chunk:
        return spread(chunk, [self.spec.items] * len(chunk.messages))
