from headrace.language.expression import Fields
from headrace.spec.steps import pure
from headrace.steps.core.base import Transform
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.evaluation import as_object, attempt, evaluate


class Set(Transform[pure.Set]):
    def __init__(self, spec: pure.Set) -> None:
        super().__init__(spec)
        self._fields = Fields(spec.fields)
        self._removed = [name for name in spec.remove if name not in spec.fields]

    def apply(self, chunk: Chunk, context: Context) -> Chunk:
        chunk, changes = evaluate(self._fields, chunk, context)
        messages = chunk.messages
        chunk, rows = attempt(lambda index: as_object(messages[index]) | changes[index], chunk, context)
        for name in self._removed:
            for row in rows:
                row.pop(name, None)
        return Chunk(rows, chunk.origins)
