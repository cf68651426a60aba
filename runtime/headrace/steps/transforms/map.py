from headrace.language.expression import Fields
from headrace.spec.steps import pure
from headrace.steps.core.base import Transform
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.evaluation import evaluate


class Map(Transform[pure.Map]):
    def __init__(self, spec: pure.Map) -> None:
        super().__init__(spec)
        self._fields = Fields(spec.fields)

    def apply(self, chunk: Chunk, context: Context) -> Chunk:
        chunk, rows = evaluate(self._fields, chunk, context)
        return Chunk(rows, chunk.origins)
