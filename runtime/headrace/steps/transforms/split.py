from typing import Any

from headrace.language.expression import Expression
from headrace.spec.steps import pure
from headrace.steps.core.base import Transform
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.errors import BadMessage
from headrace.steps.core.evaluation import attempt, evaluate, spread


class Split(Transform[pure.Split]):
    expands = True

    def __init__(self, spec: pure.Split) -> None:
        super().__init__(spec)
        self._items = Expression(spec.items)

    def apply(self, chunk: Chunk, context: Context) -> Chunk:
        chunk, values = evaluate(self._items, chunk, context)
        return spread(*attempt(lambda index: self._as_list(values[index]), chunk, context))

    def _as_list(self, value: Any) -> list[Any]:
        if isinstance(value, list):
            return value
        raise BadMessage(f"`items` must give a list, and `{self.spec.items}` does not")
